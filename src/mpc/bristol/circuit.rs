//! A compiled circuit: its file, its figures, and a run in the clear.

use std::{fmt, io};

use super::layout::{Layout, OUTPUT_BITS};
use super::netlist::Netlist;
use super::report::Report;
use crate::interp::{Inputs, show_real};
use crate::ir::{Graph, Notation};
use crate::mpc::Error;
use crate::mpc::program::{interpret, overflow};

/// A circuit, which displays as its file in Bristol Fashion.
#[derive(Debug)]
pub struct Circuit {
    netlist: Netlist,
    layout: Layout,
}

impl Circuit {
    pub(super) fn new(netlist: Netlist, layout: Layout) -> Circuit {
        Circuit { netlist, layout }
    }

    /// What it costs, and what its inputs and outputs are.
    pub fn report(&self) -> Report {
        Report::new(&self.netlist, &self.layout)
    }

    /// Evaluates the gates in the clear, and prints the outputs as the program would. A run that
    /// stops is an error, and prints nothing.
    pub fn evaluate(&self, inputs: &mut Inputs, out: &mut dyn io::Write) -> Result<(), Error> {
        let wires = self.netlist.evaluate(self.read(inputs)?);
        let word = |bits: &[bool]| bits.iter().rfold(0, |high, &bit| high << 1 | u64::from(bit));
        let words = Vec::from_iter(wires.chunks(OUTPUT_BITS).map(word));
        if let Some(&number @ 1..) = words.get(self.layout.outputs.len()) {
            return Err(self.layout.stops[number as usize - 1].clone());
        }
        let mut outputs = self.layout.outputs.iter().zip(words);
        outputs
            .try_for_each(|(&notation, bits)| writeln!(out, "{}", show(bits, notation)))
            .map_err(|error| Error::new(format!("cannot write the output: {error}")))
    }

    /// Has the interpreter look for undefined behaviour in `source`, which no circuit notices.
    /// `reals` is what [`to_fixed`](crate::mpc::to_fixed) made that of, if it did. Returns whether
    /// the run was within the interpreter's limits.
    pub fn check(source: &Graph, reals: Option<&Graph>, inputs: &Inputs) -> Result<bool, Error> {
        let ends = |graph| interpret(graph, inputs, &mut Vec::new()).map(|(_, ends)| ends);
        match reals {
            Some(reals) => Ok(ends(reals)? & ends(source).map_err(overflow)?),
            None => ends(source),
        }
    }

    fn read(&self, inputs: &mut Inputs) -> Result<Vec<bool>, Error> {
        let mut wires = Vec::new();
        for (&party, fields) in &self.layout.inputs {
            for field in fields {
                let bits = inputs
                    .read_bits(party, field.width.into(), field.signed, field.notation)
                    .map_err(|error| Error::new(error.to_string()))?;
                wires.extend((0..field.width).map(|place| bits >> place & 1 == 1));
            }
        }
        Ok(wires)
    }
}

fn show(bits: u64, notation: Notation) -> String {
    match notation {
        Notation::Integer => bits.cast_signed().to_string(),
        Notation::Fixed(point) => show_real(bits.cast_signed() as f64 / (1u64 << point) as f64),
        Notation::Float => show_real(f64::from_bits(bits)),
    }
}

impl fmt::Display for Circuit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{} {}", self.netlist.lines.len(), self.netlist.wires())?;
        let outputs = vec![OUTPUT_BITS; self.netlist.outputs / OUTPUT_BITS];
        for widths in [self.layout.input_widths(), outputs] {
            write!(f, "{}", widths.len())?;
            widths.iter().try_for_each(|width| write!(f, " {width}"))?;
            writeln!(f)?;
        }
        write!(f, "\n{}", self.netlist)
    }
}
