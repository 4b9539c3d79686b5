//! Decides how each word is computed: in the ring or in bits, and how many of its bits.

mod cost;
pub(super) mod demand;
mod domains;
mod sums;
mod unary;

use super::circuit::{Circuit, Op, Word};
use super::machine::Machine;

/// How secrets are shared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Domain {
    Ring,
    Bits,
}

impl Domain {
    fn other(self) -> Domain {
        if self == Domain::Ring { Domain::Bits } else { Domain::Ring }
    }
}

/// How a word comes to be in a domain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Way {
    /// Its operation is done there.
    Native,
    /// It is converted from the other domain.
    Converted,
    /// A comparison in bits that converts only the difference of its operands in the ring.
    Difference,
}

pub(super) struct Plan {
    /// How many low bits of each word must be right. 0 means that it is not used.
    demand: Vec<u8>,
    is_unary: Vec<bool>,
    /// For each word and domain, how it gets there, if it has to.
    ways: Vec<[Option<Way>; 2]>,
}

/// For a machine that has no instruction for it.
fn truncate_in_bits(circuit: &mut Circuit) {
    if circuit.words().any(|word| matches!(circuit[word].op, Op::Truncate(..))) {
        *circuit = circuit.rebuild(|new, _, word, op| {
            let (&Op::Truncate(of, by), range) = (op, circuit[word].range) else { return None };
            let half = new.linear(1 << (by - 1), &[(1, of)], None);
            Some(new.slice(half, by, range.width(), range.is_signed()))
        });
    }
}

impl Plan {
    /// Also finishes the circuit, by gathering its sums.
    pub(super) fn new(circuit: &mut Circuit, machine: &Machine) -> Plan {
        if !machine.can_truncate {
            truncate_in_bits(circuit);
        }
        let is_unary = unary::choose(circuit);
        sums::gather(circuit, &is_unary);
        let demand = demand::demand(circuit, &is_unary);
        let model = cost::Model { circuit, demand: &demand, is_unary: &is_unary, machine };
        Plan { ways: domains::choose(&model), demand, is_unary }
    }

    /// Whether the operation of `word` counts in unary, if it is done in bits.
    pub(super) fn is_unary(&self, word: Word) -> bool {
        self.is_unary[word.index()]
    }

    pub(super) fn way(&self, word: Word, domain: Domain) -> Option<Way> {
        self.ways[word.index()][domain as usize]
    }

    /// How many low bits of `word` anything depends on.
    pub(super) fn demand(&self, word: Word) -> u8 {
        self.demand[word.index()]
    }

    /// How many bits stand for `word` in the binary domain.
    pub(super) fn width(&self, circuit: &Circuit, word: Word) -> u32 {
        demand::width(circuit, &self.demand, word)
    }
}
