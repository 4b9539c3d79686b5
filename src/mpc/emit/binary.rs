//! Operations on words in bits. A vector has one gate for each bit, across all its lanes.

use super::Emitter;
use crate::bits::{Bit, Heap, Number};
use crate::mpc::circuit::{Logic, Op, Read, Term, Word};
use crate::mpc::tape::{Input, Reg};

impl Emitter<'_> {
    pub(super) fn number(&self, word: Word) -> Number {
        self.circuit.value(word).map_or_else(|| self.numbers[&word].clone(), Number::constant)
    }

    /// The round in which all bits are ready.
    pub(super) fn ready(&self, number: &Number) -> u32 {
        number.bits.iter().map(|&bit| self.gates.time(bit)).fold(0, u32::max)
    }

    pub(super) fn in_bits(&mut self, word: Word) -> Vec<Bit> {
        let (node, width) = (&self.circuit[word], self.plan.width(self.circuit, word) as usize);
        let places = 0..width;
        let bits = match node.op {
            Op::Sum { constant, ref terms } => self.binary_sum(constant, terms, width),
            Op::Mul(a, b) => {
                self.binary_sum(0, &[Term { scale: 1, word: a, times: Some(b) }], width)
            }
            Op::Slice { of, shift, .. } => {
                let of = self.number(of);
                places.map(|place| of.bit(shift as usize + place)).collect()
            }
            Op::Logic(logic, a, b) => {
                let [a, b] = [a, b].map(|word| self.number(word));
                places.map(|place| self.logic(logic, a.bit(place), b.bit(place))).collect()
            }
            Op::Less(a, b) => vec![self.gates.less(&self.number(a), &self.number(b))],
            Op::Equal(a, b) => vec![self.gates.equal(&self.number(a), &self.number(b))],
            Op::Quotient(a, b) if let Some(divisor) = self.circuit.value(b) => {
                self.gates.divide_by(&self.number(a), divisor as u64)
            }
            Op::Quotient(a, b) | Op::Remainder(a, b) => {
                let [a, b] = [a, b].map(|word| self.number(word).bits);
                let (quotient, remainder) = self.gates.divide_in_digits(&a, &b, 2);
                if let Op::Quotient(..) = node.op { quotient } else { remainder }
            }
            Op::Select(bit, yes, no) => {
                let [bit, yes, no] = [bit, yes, no].map(|word| self.number(word));
                places
                    .map(|place| self.gates.select(bit.bit(0), yes.bit(place), no.bit(place)))
                    .collect()
            }
            Op::Pick(ref pairs) => self.pick(pairs, width),
            Op::Input(Read { party, field, .. }, _) => {
                self.binary_input(field.input(party), node.lanes)
            }
            Op::View(..) | Op::Concat(_) | Op::Gather(..) => self.move_bits(word, width),
            ref op => unreachable!("the plan does not put {op:?} in bits"),
        };
        bits.into_iter().chain(std::iter::repeat(Bit::FALSE)).take(width).collect()
    }

    fn logic(&mut self, logic: Logic, a: Bit, b: Bit) -> Bit {
        match logic {
            Logic::And => self.gates.and(a, b),
            Logic::Or => self.gates.or(a, b),
            Logic::Xor => self.gates.xor(a, b),
        }
    }

    fn binary_sum(&mut self, constant: i64, terms: &[Term], width: usize) -> Vec<Bit> {
        // A sum of one bit has two values, and a product with one bit is a mask: neither carries.
        if let [Term { scale, word, times }] = *terms {
            let [a, b] = [word, times.unwrap_or(Word::ONE)]
                .map(|word| (self.circuit.is_bit(word), self.number(word)));
            let ((has_bit, bit), (is_bit, other)) = if a.0 { (a, b) } else { (b, a) };
            if has_bit && is_bit {
                let bit = self.gates.and(bit.bit(0), other.bit(0));
                let [yes, no] = [constant.wrapping_add(scale), constant]
                    .map(|value| Number::constant(value.into()));
                return (0..width)
                    .map(|place| self.gates.select(bit, yes.bit(place), no.bit(place)))
                    .collect();
            }
            if has_bit && (scale, constant) == (1, 0) {
                return (0..width)
                    .map(|place| self.gates.and(bit.bit(0), other.bit(place)))
                    .collect();
            }
        }
        let mut heap = Heap::new(width);
        heap.add(&Number::constant(constant.into()), 1);
        for term in terms {
            let [a, b] = [term.word, term.times.unwrap_or(Word::ONE)].map(|word| self.number(word));
            heap.add_product(&mut self.gates, &a, &b, term.scale.into());
        }
        heap.sum(&mut self.gates)
    }

    fn pick(&mut self, pairs: &[(Word, Word)], width: usize) -> Vec<Bit> {
        let mut bits = vec![Bit::FALSE; width];
        for &(chosen, word) in pairs {
            let (chosen, number) = (self.number(chosen).bit(0), self.number(word));
            for (place, bit) in bits.iter_mut().enumerate() {
                let share = self.gates.and(chosen, number.bit(place));
                *bit = self.gates.xor(*bit, share);
            }
        }
        bits
    }

    fn binary_input(&mut self, input: Input, lanes: u32) -> Vec<Bit> {
        let values: Vec<Reg> = (0..lanes).map(|_| self.tape.input_bits(input)).collect();
        let places =
            if lanes == 1 { self.tape.decompose(values[0]) } else { self.tape.transpose(&values) };
        places.into_iter().map(|reg| self.leaf(reg, 1)).collect()
    }
}
