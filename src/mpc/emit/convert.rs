//! Conversions between the ring and bits.
//!
//! These make the only openings that the program did not ask for. Each is hidden by a mask that is
//! drawn for it alone and covers every bit that is opened, whatever the word holds.

use super::{Emitter, Timed};
use crate::bits::{Bit, Heap, Number};
use crate::mpc::circuit::{Op, Term, Word};
use crate::mpc::tape::{Class, Opening, Reg};

impl Emitter<'_> {
    pub(super) fn convert_to_bits(&mut self, word: Word) -> Vec<Bit> {
        let (reg, time, width) =
            (self.operand(word, 1), self.time(word), self.plan.width(self.circuit, word));
        self.summands(Timed { reg, time }, width).sum(&mut self.gates)
    }

    /// `a < b` is the sign of `a - b`, and `a = b` that it is 0. Neither needs its other bits.
    pub(super) fn compare_difference(&mut self, word: Word) -> Bit {
        let node = &self.circuit[word];
        let (Op::Less(a, b) | Op::Equal(a, b)) = node.op else {
            unreachable!("only a comparison has a difference")
        };
        let range = self.circuit.difference_range(a, b).expect("the plan has checked the range");
        let (reg, _) = self.sum(0, &[Term::scaled(1, a), Term::scaled(-1, b)], node.lanes);
        let summands =
            self.summands(Timed { reg, time: self.time(a).max(self.time(b)) }, range.width());
        match node.op {
            Op::Less(..) => {
                Number { bits: summands.sum(&mut self.gates), signed: range.is_signed() }.bit(64)
            }
            _ => summands.sums_to_zero(&mut self.gates),
        }
    }

    /// Rows of bits whose sum has the low `width` bits of a register of the ring.
    fn summands(&mut self, Timed { reg, time }: Timed, width: u32) -> Heap {
        let rows: Vec<(Vec<Reg>, u32)> = match self.machine.can_split {
            _ if reg.class() == Class::Clear => vec![(self.tape.clear_to_bits(reg, width), time)],
            true => {
                // Most machines with active security cannot split, so they must be asked for.
                if !self.machine.is_active() {
                    self.tape.require_semi_honest();
                }
                let places = self.tape.split(reg, width);
                (0..3)
                    .map(|share| (places.iter().map(|shares| shares[share]).collect(), time))
                    .collect()
            }
            false => {
                let (mask, mask_bits) = self.tape.edabit(width, reg.lanes());
                let masked = self.tape.sub(reg, mask);
                let opened =
                    self.open_shifted(masked, width, |tape, top| tape.open(top, Opening::Masked));
                vec![(self.tape.clear_to_bits(opened, width), time + 1), (mask_bits, 0)]
            }
        };
        let mut heap = Heap::new(width as usize);
        for (row, time) in rows {
            heap.add(
                &Number::unsigned(row.into_iter().map(|reg| self.leaf(reg, time)).collect()),
                1,
            );
        }
        heap
    }

    pub(super) fn convert_to_ring(&mut self, word: Word) -> Timed {
        let (number, lanes) = (self.number(word), self.circuit[word].lanes);
        let (mut constant, mut parts) = (0i64, Vec::new());
        for (bit, place, negative) in number.weighted() {
            let weight = (if negative { -1i64 } else { 1 }) << place;
            // `!bit` is `1 - bit`, so both share one conversion.
            let plain = bit.negated_if(bit.is_negated());
            constant = constant.wrapping_add(if bit.is_negated() { weight } else { 0 });
            if plain != Bit::FALSE {
                parts.push((
                    if bit.is_negated() { weight.wrapping_neg() } else { weight },
                    self.bit_to_ring(plain, lanes),
                ));
            }
        }
        let reg = self.weighted_sum(constant, &parts, lanes);
        Timed { reg: self.as_secret(reg), time: self.ready(&number) + 1 }
    }

    /// With `c = bit xor r` opened, `bit` is `c + r × (1 - 2c)`.
    fn bit_to_ring(&mut self, bit: Bit, lanes: u32) -> Reg {
        if let Some(&known) = self.wires.in_ring.get(&bit) {
            return known;
        }
        let wire = self.wire(bit, lanes);
        let tape = &mut self.tape;
        let (mask, mask_bit) = tape.dabit(lanes);
        let masked = tape.xor(wire, mask_bit);
        let opened = tape.open_bits(masked, Opening::Masked);
        let twice = tape.mul_constant(opened, -2);
        let sign = tape.add_constant(twice, 1);
        let signed_mask = tape.mul(mask, sign);
        *self.wires.in_ring.entry(bit).or_insert(tape.add(signed_mask, opened))
    }
}
