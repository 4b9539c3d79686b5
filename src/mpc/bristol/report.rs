//! What a circuit costs, and how its values are laid out.

use std::fmt;

use serde::Serialize;

use super::layout::Layout;
use super::netlist::{Line, Netlist};
use crate::ir::Notation;
use crate::mpc::Error;
use crate::mpc::circuit::Field;

/// The most items of one list in the summary.
const ITEMS_SHOWN: usize = 8;

/// The figures and the layout of a circuit.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The AND gates.
    pub ands: usize,
    /// The XOR gates.
    pub xors: usize,
    /// The INV gates.
    pub inversions: usize,
    /// The file's inputs, in order.
    pub inputs: Vec<Input>,
    /// The program's outputs, in order. Each value is an output of the file, with 64 bits.
    pub outputs: Vec<Values>,
    /// Why a run may stop. If there is a reason, the file has one more output: the number from 1 of
    /// the first that holds, or else 0.
    pub stops: Vec<String>,
}

/// What one party gives.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Input {
    /// Its number in the program.
    pub party: u32,
    /// The wires of all its values.
    pub bits: usize,
    /// Those, in the order that the program reads them.
    pub values: Vec<Values>,
}

/// Values of one type in a row.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Values {
    /// How many.
    pub count: usize,
    /// Such as `u8`, `i64`, `f32`, or `i32/2^16` in fixed point.
    pub r#type: String,
}

impl Report {
    pub(super) fn new(netlist: &Netlist, layout: &Layout) -> Report {
        let count = |is: fn(&&Line) -> bool| netlist.lines.iter().filter(is).count();
        let input = |((&party, fields), bits): ((&u32, &Vec<Field>), usize)| Input {
            party,
            bits,
            values: runs(fields),
        };
        let output = |&notation: &Notation| Field { width: 64, signed: true, notation };
        let stop = |error: &Error| match error.line() {
            Some(line) => format!("{line}: {}", error.message()),
            None => error.message().to_owned(),
        };
        Report {
            ands: count(|line| matches!(line, Line::And(..))),
            xors: count(|line| matches!(line, Line::Xor(..))),
            inversions: count(|line| matches!(line, Line::Inv(_))),
            inputs: layout.inputs.iter().zip(layout.input_widths()).map(input).collect(),
            outputs: runs(&Vec::from_iter(layout.outputs.iter().map(output))),
            stops: layout.stops.iter().map(stop).collect(),
        }
    }
}

fn runs(fields: &[Field]) -> Vec<Values> {
    let name = |Field { width, signed, notation }| match notation {
        Notation::Integer => format!("{}{width}", if signed { 'i' } else { 'u' }),
        Notation::Fixed(point) => format!("i{width}/2^{point}"),
        Notation::Float => format!("f{width}"),
    };
    let values = |run: &[Field]| Values { count: run.len(), r#type: name(run[0]) };
    fields.chunk_by(Field::eq).map(values).collect()
}

fn list(runs: &[Values]) -> String {
    let shown = runs.iter().take(ITEMS_SHOWN).map(|it| format!("{} {}", it.count, it.r#type));
    let more = (runs.len() > ITEMS_SHOWN).then(|| "and more, which `--report` lists".to_owned());
    Vec::from_iter(shown.chain(more)).join(", ")
}

/// A summary of a few lines.
impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Report { ands, xors, inversions, .. } = self;
        writeln!(f, "ANDs: {ands}, XORs: {xors}, INVs: {inversions}")?;
        for (number, Input { party, bits, values }) in self.inputs.iter().enumerate() {
            writeln!(f, "input {number}, of party {party}, {bits} bits: {}", list(values))?;
        }
        if !self.outputs.is_empty() {
            writeln!(f, "outputs, 64 bits each: {}", list(&self.outputs))?;
        }
        if !self.stops.is_empty() {
            writeln!(f, "one more output, of 64 bits, is 0 unless the run stops:")?;
        }
        (1..).zip(&self.stops).try_for_each(|(number, why)| writeln!(f, "{number:>8}  {why}"))
    }
}
