//! Gates on numbered wires, as the file has them.
//!
//! The inputs are the first wires, each gate sets the next one, and the outputs are the last. Only
//! AND, XOR and INV are used, since not every reader knows the format's copies and constants.

use std::fmt;

use crate::bits::{Bit, Gate, Gates};

#[derive(Clone, Copy, Debug)]
pub(super) enum Line {
    And(u32, u32),
    Xor(u32, u32),
    Inv(u32),
}

#[derive(Debug)]
pub(super) struct Netlist {
    pub inputs: usize,
    pub lines: Vec<Line>,
    pub outputs: usize,
}

/// The wires of each gate, and of its negation once that is needed.
struct Numbering {
    netlist: Netlist,
    wires: Vec<(u32, Option<u32>)>,
}

impl Numbering {
    fn push(&mut self, line: Line) -> u32 {
        self.netlist.lines.push(line);
        self.netlist.wires() as u32 - 1
    }

    fn wire(&mut self, bit: Bit) -> u32 {
        let (plain, negated) = self.wires[bit.gate()];
        if !bit.is_negated() {
            return plain;
        }
        let negated = negated.unwrap_or_else(|| self.push(Line::Inv(plain)));
        *self.wires[bit.gate()].1.insert(negated)
    }
}

impl Netlist {
    /// What `outputs` need of `gates`, which start with the constant and at least one input.
    pub(super) fn new(gates: &Gates, inputs: usize, outputs: &[Bit]) -> Netlist {
        let netlist = Netlist { inputs, lines: Vec::new(), outputs: outputs.len() };
        let mut numbering = Numbering { netlist, wires: vec![(0, None); gates.len()] };
        for (index, uses) in gates.use_counts(outputs).into_iter().enumerate() {
            numbering.wires[index].0 = match gates.gate(index) {
                Gate::False => numbering.push(Line::Xor(0, 0)),
                Gate::Input { .. } => index as u32 - 1,
                _ if uses == 0 => continue,
                gate @ (Gate::And(a, b) | Gate::Xor(a, b)) => {
                    let line = if let Gate::And(..) = gate { Line::And } else { Line::Xor };
                    let [a, b] = [a, b].map(|bit| numbering.wire(bit));
                    numbering.push(line(a, b))
                }
            };
        }
        let zero = numbering.wire(Bit::FALSE);
        for bit in outputs {
            let wire = numbering.wires[bit.gate()].0;
            numbering.push(if bit.is_negated() { Line::Inv(wire) } else { Line::Xor(wire, zero) });
        }
        numbering.netlist
    }

    pub(super) fn wires(&self) -> usize {
        self.inputs + self.lines.len()
    }

    /// The output wires, for these input `wires`.
    pub(super) fn evaluate(&self, mut wires: Vec<bool>) -> Vec<bool> {
        for &line in &self.lines {
            wires.push(match line {
                Line::And(a, b) => wires[a as usize] & wires[b as usize],
                Line::Xor(a, b) => wires[a as usize] ^ wires[b as usize],
                Line::Inv(a) => !wires[a as usize],
            });
        }
        wires.split_off(wires.len() - self.outputs)
    }
}

/// The lines of the gates.
impl fmt::Display for Netlist {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.lines.iter().zip(self.inputs..).try_for_each(|(line, wire)| match line {
            Line::And(a, b) => writeln!(f, "2 1 {a} {b} {wire} AND"),
            Line::Xor(a, b) => writeln!(f, "2 1 {a} {b} {wire} XOR"),
            Line::Inv(a) => writeln!(f, "1 1 {a} {wire} INV"),
        })
    }
}
