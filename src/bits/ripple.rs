//! Circuits that work from the lowest bit up, for proofs.
//!
//! They are deep, but they have few gates, and each is a prefix of the same circuit on wider words.
//! So what is found out about one width serves the next.

use super::{Bit, Gates, Heap};

impl Gates {
    /// `a + b`, or with `subtract` `a - b`, modulo 2 to their length.
    pub(crate) fn ripple(&mut self, a: &[Bit], b: &[Bit], subtract: bool) -> Vec<Bit> {
        let mut carry = Bit::from(subtract);
        let place = |(&a, &b): (&Bit, &Bit)| {
            let b = b.negated_if(subtract);
            let odd = self.xor(a, b);
            let sum = self.xor(odd, carry);
            carry = self.majority(a, b, carry);
            sum
        };
        a.iter().zip(b).map(place).collect()
    }

    pub(crate) fn ripple_less(&mut self, a: &[Bit], b: &[Bit], signed: bool) -> Bit {
        a.iter().zip(b).enumerate().fold(Bit::FALSE, |less, (place, (&x, &y))| {
            let is_sign = signed && place + 1 == a.len();
            self.majority(x.negated_if(!is_sign), y.negated_if(is_sign), less)
        })
    }

    pub(crate) fn ripple_equal(&mut self, a: &[Bit], b: &[Bit]) -> Bit {
        a.iter().zip(b).fold(Bit::TRUE, |equal, (&a, &b)| {
            let differs = self.xor(a, b);
            self.and(equal, !differs)
        })
    }

    /// `a * b` modulo 2 to their length.
    pub(crate) fn ripple_product(&mut self, a: &[Bit], b: &[Bit]) -> Vec<Bit> {
        let mut sum = vec![Bit::FALSE; a.len()];
        for (place, &digit) in b.iter().enumerate().filter(|(_, digit)| **digit != Bit::FALSE) {
            let row: Vec<Bit> = a[..a.len() - place].iter().map(|&a| self.and(a, digit)).collect();
            let upper = self.ripple(&sum[place..], &row, false);
            sum[place..].copy_from_slice(&upper);
        }
        sum
    }

    /// `a * factor` modulo 2 to the length of `a`.
    pub(crate) fn ripple_scale(&mut self, a: &[Bit], factor: u64) -> Vec<Bit> {
        let mut sum = vec![Bit::FALSE; a.len()];
        for (place, subtract) in Heap::digits(factor.into()).filter(|digit| digit.0 < a.len()) {
            let upper = self.ripple(&sum[place..], a, subtract);
            sum[place..].copy_from_slice(&upper);
        }
        sum
    }

    fn majority(&mut self, a: Bit, b: Bit, c: Bit) -> Bit {
        let (both, either) = (self.and(a, b), self.or(a, b));
        let carried = self.and(either, c);
        self.or(both, carried)
    }
}
