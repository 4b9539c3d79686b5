//! Estimates of the rounds and bytes that each way of computing a word takes.

use super::{Domain, Way, demand};
use crate::bits::Heap;
use crate::device;
use crate::ir::{Notation, mask};
use crate::mpc::Trust;
use crate::mpc::circuit::{Circuit, Logic, Op, Place, Read, Term, Word};
use crate::mpc::machine::Machine;

/// About how many and gates a parallel prefix adder has for each bit and level.
const ANDS_PER_CARRY: f32 = 0.8;
/// What a step of long division takes, in adders: a subtraction, and a choice.
const ADDERS_PER_STEP: f32 = 1.5;
/// Each binary input takes 20 bytes of the tape, where any vector of the ring takes 24.
const MOST_BINARY_INPUTS: u32 = 1 << 13;

pub(super) struct Model<'a> {
    pub circuit: &'a Circuit,
    pub demand: &'a [u8],
    pub is_unary: &'a [bool],
    pub machine: &'a Machine,
}

/// When a word is ready, and what its own step sends for each lane.
pub(super) struct Estimate {
    pub time: f32,
    pub bytes: f32,
}

impl Model<'_> {
    pub(super) fn width(&self, word: Word) -> u32 {
        demand::width(self.circuit, self.demand, word).max(1)
    }

    /// What so many and gates send.
    fn ands(&self, count: f32) -> f32 {
        self.machine.prices.and * count
    }

    /// Converting `word`, which is ready at `time`, into `domain`.
    pub(super) fn conversion(&self, word: Word, domain: Domain, time: f32) -> Estimate {
        let width = self.width(word) as f32;
        match domain {
            _ if self.circuit[word].public => Estimate { time, bytes: 0.0 },
            Domain::Ring => Estimate { time: time + 1.0, bytes: self.machine.prices.dabit * width },
            Domain::Bits => self.decomposition(width, time, adder_ands(width)),
        }
    }

    /// Splitting a word of the ring into two rows of bits, then `ands` gates of an adder's depth.
    fn decomposition(&self, width: f32, time: f32, ands: f32) -> Estimate {
        let (prices, (made, waiting)) = (&self.machine.prices, self.machine.edabit_delay(width));
        let (time, bytes) = match self.machine.can_split {
            true => (time + f32::from(width > 1.0), self.ands(width)),
            false => (time.max(made) + 1.0, prices.opening + prices.edabit * width + waiting),
        };
        Estimate { time: time + levels(width), bytes: bytes + self.ands(ands) }
    }

    /// Doing the operation of `word` in `domain`, if it can be. `ready` tells of each operand.
    pub(super) fn operation(
        &self,
        word: Word,
        domain: Domain,
        way: Way,
        ready: impl Fn(Word) -> f32,
    ) -> Option<Estimate> {
        let node = &self.circuit[word];
        let time = node.op.operands().map(&ready).fold(0.0, f32::max);
        let (rounds, bytes) = match (way, domain, &node.op) {
            (Way::Difference, Domain::Bits, &(Op::Less(a, b) | Op::Equal(a, b)))
                if !node.public =>
            {
                let width = self.circuit.difference_range(a, b)?.width() as f32;
                return Some(self.decomposition(width, time, 2.0 * width));
            }
            (Way::Difference, ..) => return None,
            (_, _, Op::Const) => (0.0, 0.0),
            (_, Domain::Ring, _) => self.in_ring(word)?,
            _ if node.public => return None,
            _ if self.is_unary[word.index()] => return self.in_unary(word, ready),
            (_, _, Op::Sum { constant, terms }) => {
                return Some(self.binary_sum(word, *constant, terms, ready));
            }
            (_, _, &Op::Mul(a, b)) => {
                return Some(self.binary_sum(
                    word,
                    0,
                    &[Term { scale: 1, word: a, times: Some(b) }],
                    ready,
                ));
            }
            _ => self.in_bits(word).map(|(rounds, ands)| (rounds, self.ands(ands)))?,
        };
        Some(Estimate { time: time + rounds, bytes })
    }

    /// Rounds and bytes.
    fn in_ring(&self, word: Word) -> Option<(f32, f32)> {
        let is_secret = |word: Word| !self.circuit[word].public;
        let prices = &self.machine.prices;
        let sends = match &self.circuit[word].op {
            Op::Reveal { .. } => return Some((1.0, prices.opening)),
            Op::Matmul { .. } => true,
            _ if !is_secret(word) => false,
            Op::Input { .. } => return Some((1.0, prices.input)),
            Op::Truncate(..) => return Some((2.0, prices.truncation)),
            Op::Sum { terms, .. } => {
                terms.iter().any(|term| is_secret(term.word) && term.times.is_some_and(is_secret))
            }
            &Op::Mul(a, b) => is_secret(a) && is_secret(b),
            &Op::Select(condition, ..) => is_secret(condition),
            Op::Pick(pairs) => pairs.iter().any(|&(bit, word)| is_secret(bit) && is_secret(word)),
            Op::Slice { .. }
            | Op::Logic(..)
            | Op::Less(..)
            | Op::Equal(..)
            | Op::Quotient(..)
            | Op::Remainder(..) => return None,
            _ => false,
        };
        Some(if sends { (1.0, prices.product) } else { (0.0, 0.0) })
    }

    fn in_unary(&self, word: Word, ready: impl Fn(Word) -> f32) -> Option<Estimate> {
        let op = &self.circuit[word].op;
        let ands = self.circuit.unary_ands(op, self.circuit[word].range)? as f32;
        // An extremum does without its comparison.
        let operands = op.operands().skip(self.circuit.extremum_of(op).iter().count());
        let time = operands.map(ready).fold(0.0, f32::max) + ands.min(1.0);
        Some(Estimate { time, bytes: self.ands(ands) })
    }

    /// Rounds and and gates.
    fn in_bits(&self, word: Word) -> Option<(f32, f32)> {
        let (node, width) = (&self.circuit[word], self.width(word) as f32);
        let widest = node.op.operands().map(|operand| self.width(operand)).fold(1, u32::max) as f32;
        let is_secret = |word: Word| !self.circuit[word].public;
        Some(match &node.op {
            Op::Input(read, _) if read.field.notation != Notation::Integer => return None,
            // The machine takes values down to -2^64 for 64 bits, and gets their top bit wrong.
            Op::Input(read, _) if read.field.width == 64 && self.machine.trust != Trust::Inputs => {
                return None;
            }
            Op::Input(Read { field, place: Place::Alone, .. }, None)
                if node.lanes <= MOST_BINARY_INPUTS =>
            {
                (1.0, field.width.div_ceil(8) as f32 / self.ands(1.0))
            }
            // One column must not bring all others into bits.
            &Op::View(of, _) if matches!(self.circuit[of].op, Op::Shuffle(_)) => return None,
            Op::View(..) | Op::Concat(_) | Op::Gather(..) => (0.0, 0.0),
            Op::Slice { .. } | Op::Logic(Logic::Xor, ..) => (0.0, 0.0),
            &Op::Logic(_, a, b) if !is_secret(a) || !is_secret(b) => (0.0, 0.0),
            &Op::Select(condition, ..) if !is_secret(condition) => (0.0, 0.0),
            Op::Logic(..) | Op::Select(..) => (1.0, width),
            Op::Pick(pairs) => {
                let products = pairs.iter().filter(|&&(_, word)| is_secret(word)).count() as f32;
                (products.min(1.0), products * width)
            }
            &Op::Less(a, Word::ZERO) if self.circuit[a].range.is_signed() => (0.0, 0.0),
            Op::Less(..) => (levels(widest + 1.0), 2.0 * widest),
            Op::Equal(..) => (levels(widest), widest),
            &Op::Quotient(_, divisor) if self.circuit.value(divisor).is_some() => {
                (2.0 * levels(widest), widest * widest / 2.0)
            }
            Op::Quotient(..) | Op::Remainder(..) => (
                widest / 2.0 * (levels(widest) + 1.0),
                ADDERS_PER_STEP * widest * adder_ands(widest),
            ),
            _ => return None,
        })
    }

    /// Rows of bits go through a carry-save tree, whose depth grows with the logarithm of their
    /// number, a row that is one round late counting as two. Then comes an adder.
    fn binary_sum(
        &self,
        word: Word,
        constant: i64,
        terms: &[Term],
        ready: impl Fn(Word) -> f32,
    ) -> Estimate {
        let width = self.width(word);
        let mut rows: Vec<(f32, f32)> = Vec::new();
        let (mut ands, mut taken, mut overlaps) = (0.0, constant as u64, false);
        for term in terms {
            let (mut bits, mut time) = (self.width(term.word), ready(term.word));
            let (mut count, mut is_plain) = (1, !self.circuit[term.word].range.is_signed());
            if let Some(times) = term.times {
                (count, bits, time) = (
                    bits.min(self.width(times)),
                    bits.max(self.width(times)),
                    time.max(ready(times)) + 1.0,
                );
                is_plain &= count == 1 && !self.circuit[times].range.is_signed();
                ands += (count * bits) as f32;
            }
            for (shift, subtracts) in
                Heap::digits(term.scale.into()).filter(|digit| digit.0 < width as usize)
            {
                let places = mask(bits) << shift;
                overlaps |=
                    taken & places != 0 || subtracts || count > 1 || (!is_plain && terms.len() > 1);
                taken |= places;
                rows.push((time, count as f32));
                ands += (count * bits.min(width)) as f32;
            }
        }
        let latest = rows.iter().map(|row| row.0).fold(0.0, f32::max);
        let is_wiring = match terms {
            [term]
                if self.circuit.is_bit(term.word)
                    && term.times.is_none_or(|times| self.circuit.is_bit(times)) =>
            {
                true
            }
            [Term { scale: -1, times: None, .. }] => constant == -1,
            _ => !overlaps,
        };
        if is_wiring || width == 1 {
            let products = terms.iter().filter(|term| term.times.is_some()).count() as f32;
            return Estimate { time: latest, bytes: self.ands(products) * width as f32 };
        }
        let weight: f32 = rows.iter().map(|&(time, count)| count * (time - latest).exp2()).sum();
        let time = latest + (levels(weight) - 1.0).max(0.0) + levels(width as f32);
        Estimate { time, bytes: self.ands(ands + adder_ands(width as f32)) }
    }
}

/// The depth of a balanced tree on this many leaves.
fn levels(leaves: f32) -> f32 {
    device::levels(leaves.ceil() as u32, 2) as f32
}

fn adder_ands(width: f32) -> f32 {
    ANDS_PER_CARRY * width * levels(width)
}
