//! Division that rounds toward zero, as in C.

use super::arithmetic::REACH;
use super::{Circuit, Extremum, Logic, Op, Range, Word};

/// Two signed numbers of this width are equal if they are modulo 2^64.
const WIDEST_EXACT: u32 = 63;

impl Circuit {
    /// The quotient and the remainder of two exact values. A divisor of 0 gives garbage.
    pub(crate) fn divide(&mut self, a: Word, b: Word) -> (Word, Word) {
        let (a_negative, b_negative) = (self.less(a, Word::ZERO), self.less(b, Word::ZERO));
        if let Some(divisor) =
            self.value(b).filter(|&divisor| divisor > 0 && divisor.count_ones() == 1)
        {
            return self.divide_by_power(a, a_negative, divisor.ilog2());
        }
        let (a_size, b_size) = (self.magnitude(a, a_negative), self.magnitude(b, b_negative));
        let (quotient, remainder) = self.divide_unsigned(a_size, b_size);
        let differ = self.logic(Logic::Xor, a_negative, b_negative);
        (self.negated_if(differ, quotient), self.negated_if(a_negative, remainder))
    }

    fn divide_by_power(&mut self, a: Word, negative: Word, shift: u32) -> (Word, Word) {
        let Range { lo, hi } = self[a].range;
        let mask = (1 << shift) - 1;
        let promise = Range::settle(lo, hi.max(mask), None);
        let raised = self.linear(0, &[(1, a), (mask, negative)], Some(promise));
        let quotient = self.slice(raised, shift, 64, self[raised].range.is_signed());
        let remainder = match shift {
            0 => Word::ZERO,
            _ if lo >= 0 => self.wrap(a, shift, false),
            _ => self.linear(
                0,
                &[(1, a), (-1 << shift, quotient)],
                Some(Range { lo: -mask, hi: mask }),
            ),
        };
        (quotient, remainder)
    }

    fn magnitude(&mut self, word: Word, negative: Word) -> Word {
        let Range { lo, hi } = self[word].range;
        let size = self.negated_if(negative, word);
        self.restrict(size, Range { lo: lo.max(-hi).max(0), hi: hi.max(-lo) })
    }

    fn negated_if(&mut self, negate: Word, word: Word) -> Word {
        let negated = self.linear(0, &[(-1, word)], None);
        self.select(negate, negated, word)
    }

    fn divide_unsigned(&mut self, a: Word, b: Word) -> (Word, Word) {
        let public = self[a].public && self[b].public;
        let b = if public { self.at_least_one(b) } else { b };
        let (x, y) = (self[a].range, self[b].range);
        if x.hi < y.lo.max(1) || y.hi == 0 {
            return (Word::ZERO, a);
        }
        let quotients = Range { lo: x.lo / y.hi, hi: x.hi / y.lo.max(1) };
        let remainders = Range { lo: 0, hi: x.hi.min(y.hi - 1) };
        let quotient = if public {
            self.public_quotient(a, b, quotients)
        } else {
            self.add(Op::Quotient(a, b), quotients)
        };
        if !public && self.value(b).is_none() {
            return (quotient, self.add(Op::Remainder(a, b), remainders));
        }
        let earlier = self
            .unreduced(a, b, REACH)
            .filter(|&other| !self[other].range.is_signed() && self[other].time < self[a].time);
        let remainder = match earlier {
            Some(other) => {
                let quotients = Range { lo: 0, hi: self[other].range.hi / y.lo };
                let quotient = self.add(Op::Quotient(other, b), quotients);
                self.left_over(other, b, quotient)
            }
            None => self.left_over(a, b, quotient),
        };
        (quotient, self.restrict(remainder, remainders))
    }

    fn left_over(&mut self, a: Word, b: Word, quotient: Word) -> Word {
        let taken = self.mul(quotient, b, None);
        self.minus(a, taken)
    }

    /// A word with the same remainder by a constant as `word`, in which earlier remainders by it
    /// are not taken. A chain such as `h = (h * 31 + x) % m` then divides only as often as it must
    /// to stay exact.
    fn unreduced(&mut self, word: Word, modulus: Word, reach: u32) -> Option<Word> {
        let is_exact = |range: Range| range.fits(WIDEST_EXACT, true);
        let node = &self[word];
        if reach == 0 || node.public || !is_exact(node.range) || self.value(modulus).is_none() {
            return None;
        }
        let mut op = node.op.clone();
        let bounds = self.bounds(&op)?;
        for quotient in op.operands() {
            if let Op::Quotient(dividend, divisor) = self[quotient].op
                && divisor == modulus
                && let remainder = self.left_over(dividend, divisor, quotient)
                && self[remainder].op == op
            {
                return Some(dividend);
            }
        }
        // Wrapping around would change the remainder.
        if !is_exact(bounds) {
            return None;
        }
        op.map_operands(|operand| self.unreduced(operand, modulus, reach - 1).unwrap_or(operand));
        let bounds = self.bounds(&op).filter(|&bounds| is_exact(bounds))?;
        let made = match op {
            Op::Mul(a, b) => self.mul(a, b, None),
            Op::Sum { constant, ref terms } => {
                let terms: Vec<_> =
                    terms.iter().map(|term| (term.scale.into(), term.word)).collect();
                self.linear(constant.into(), &terms, None)
            }
            _ => return None,
        };
        Some(self.restrict(made, bounds))
    }

    /// The machine stops at a divisor of 0, even in an arm that is only selected away.
    fn at_least_one(&mut self, word: Word) -> Word {
        self.extremum(Extremum::Max, word, Word::ONE)
    }

    /// The machine divides signed numbers. So divide half of `a`, then find the last bit by
    /// comparing.
    fn public_quotient(&mut self, a: Word, b: Word, range: Range) -> Word {
        let (half, low) = (self.slice(a, 1, 63, false), self.wrap(b, 63, false));
        let safe = self.at_least_one(low);
        let rough = self.add(Op::Quotient(half, safe), Range { lo: 0, hi: self[half].range.hi });
        let is_huge = self.slice(b, 63, 1, false);
        let rough = self.select(is_huge, Word::ZERO, rough);
        let taken = self.mul(rough, b, None);
        let rest = self.linear(0, &[(1, a), (-2, taken)], None);
        let rest = self.restrict(rest, Range { lo: 0, hi: self[a].range.hi });
        let done = self.less(rest, b);
        let quotient = self.linear(1, &[(2, rough), (-1, done)], None);
        self.restrict(quotient, range)
    }
}
