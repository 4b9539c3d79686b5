//! Arithmetic with the fewest and gates, whatever its depth.
//!
//! All of it rests on a full adder with one and gate. A comparison builds the very carries of the
//! subtraction, so a program that does both pays for one.

use std::collections::VecDeque;

use super::{Bit, Gates, Number};

impl Gates {
    /// The sum and the carry.
    fn full_adder(&mut self, a: Bit, b: Bit, c: Bit) -> (Bit, Bit) {
        let (x, y) = (self.xor(a, c), self.xor(b, c));
        let outvoted = self.and(x, y);
        (self.xor(x, b), self.xor(c, outvoted))
    }

    /// The lowest bit of the sum of `column` and `one`, and the carries into the next column.
    pub(super) fn add_column(&mut self, mut column: Vec<Bit>, one: bool) -> (Bit, Vec<Bit>) {
        column.retain(|&bit| bit != Bit::FALSE);
        let (mut queue, mut carries) = without_pairs(&column);
        // Last in line, a constant may meet a single bit, which takes no and gate.
        let mut last = Some(Bit::TRUE).filter(|_| one);
        while queue.len() + usize::from(last.is_some()) > 1 {
            let mut next = || queue.pop_front().or_else(|| last.take()).unwrap_or(Bit::FALSE);
            let (sum, carry) = self.full_adder(next(), next(), next());
            queue.push_back(sum);
            carries.push(carry);
        }
        (queue.pop_front().or(last).unwrap_or(Bit::FALSE), carries)
    }

    /// `a - b` for rows of one length, and whether that borrows.
    fn subtract(&mut self, a: &[Bit], b: &[Bit]) -> (Vec<Bit>, Bit) {
        let mut carry = Bit::TRUE;
        let place = |(&a, &b): (&Bit, &Bit)| {
            let sum;
            (sum, carry) = self.full_adder(a, !b, carry);
            sum
        };
        (a.iter().zip(b).map(place).collect(), !carry)
    }

    pub(crate) fn frugal_less(&mut self, a: &Number, b: &Number) -> Bit {
        let (width, signed) = a.common_width(b);
        let [a, b] = [a, b].map(|number| {
            Vec::from_iter(
                (0..width).map(|at| number.bit(at).negated_if(signed && at + 1 == width)),
            )
        });
        self.subtract(&a, &b).1
    }

    /// The unsigned quotient and remainder. A divisor of 0 gives some bits or other.
    pub(crate) fn frugal_divide(&mut self, dividend: &[Bit], divisor: &[Bit]) -> [Vec<Bit>; 2] {
        // Whether the divisor has no bit from each place up.
        let mut is_short = vec![Bit::TRUE; divisor.len() + 2];
        for (place, &bit) in divisor.iter().enumerate().rev() {
            is_short[place] = self.and(is_short[place + 1], !bit);
        }
        let padded = [divisor, &[Bit::FALSE]].concat();
        let (mut quotient, mut rest) = (Vec::new(), Vec::new());
        for &next in dividend.iter().rev() {
            rest.insert(0, next);
            let (difference, borrows) = self.subtract(&rest, &padded[..rest.len()]);
            let fits = self.and(is_short[rest.len()], !borrows);
            let kept = difference.into_iter().zip(rest).take(divisor.len());
            rest = kept.map(|(less, same)| self.select(fits, less, same)).collect();
            quotient.insert(0, fits);
        }
        [quotient, rest]
    }
}

/// The bits of `column` in their order, but for those that stand there twice: they are carries.
fn without_pairs(column: &[Bit]) -> (VecDeque<Bit>, Vec<Bit>) {
    let mut places = Vec::from_iter(0..column.len());
    places.sort_by_key(|&at| column[at]);
    let (mut singles, mut pairs) = (Vec::new(), Vec::new());
    for run in places.chunk_by(|&a, &b| column[a] == column[b]) {
        singles.extend(run.first().filter(|_| run.len() % 2 == 1));
        pairs.extend(std::iter::repeat_n(column[run[0]], run.len() / 2));
    }
    singles.sort_unstable();
    (singles.into_iter().map(|at: usize| column[at]).collect(), pairs)
}
