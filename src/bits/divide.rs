//! Unsigned division.

use super::{Bit, Gates, Heap, Number};

impl Gates {
    /// The quotient and remainder, by long division. A divisor of 0 gives some bits or other.
    pub(crate) fn divide(&mut self, dividend: &[Bit], divisor: &[Bit]) -> (Vec<Bit>, Vec<Bit>) {
        self.divide_in_digits(dividend, divisor, 1)
    }

    /// Finds `step` bits of the quotient at a time, by trying every digit at once. Two take half
    /// the rounds of one, for half as many gates again.
    pub(crate) fn divide_in_digits(
        &mut self,
        dividend: &[Bit],
        divisor: &[Bit],
        step: usize,
    ) -> (Vec<Bit>, Vec<Bit>) {
        let multiples: Vec<_> =
            (1..1 << step).map(|digit| self.multiple(divisor, digit, step)).collect();
        let (mut quotient, mut rest) = (Vec::new(), Vec::new());
        for next in dividend.chunks(step).rev() {
            let before = [next, &rest].concat();
            let mut digit = vec![Bit::FALSE; next.len()];
            rest = before[..before.len().min(divisor.len())].to_vec();
            // A multiple fits only if the one below does, so each adds its change from that one.
            let mut below = before.clone();
            for (times, multiple) in (1..1 << next.len()).zip(&multiples) {
                let (fits, difference) = self.take_away(&before, multiple);
                for (place, bit) in rest.iter_mut().enumerate() {
                    let differs = self.xor(difference[place], below[place]);
                    let change = self.and(fits, differs);
                    *bit = self.xor(*bit, change);
                }
                for bit in digit.iter_mut().take(usize::trailing_zeros(times) as usize + 1) {
                    *bit = self.xor(*bit, fits);
                }
                below = difference;
            }
            quotient.splice(..0, digit);
        }
        (quotient, rest)
    }

    fn multiple(&mut self, bits: &[Bit], times: i128, more_bits: usize) -> Vec<Bit> {
        let mut product = Heap::new(bits.len() + more_bits);
        product.add(&Number::unsigned(bits.to_vec()), times);
        product.sum(self)
    }

    /// Whether `b` is at most `a`, and then `a - b`. `b` has at least as many bits.
    fn take_away(&mut self, a: &[Bit], b: &[Bit]) -> (Bit, Vec<Bit>) {
        let negated: Vec<Bit> = b.iter().map(|&bit| !bit).collect();
        let (low, high) = negated.split_at(a.len());
        let difference = self.add(a, low, Bit::TRUE, true);
        let is_small = self.all(high.iter().copied());
        (self.and(is_small, difference[a.len()]), difference)
    }

    /// The quotient of at most 64 bits by a constant, as a product with its reciprocal.
    pub(crate) fn divide_by(&mut self, dividend: &Number, divisor: u64) -> Vec<Bit> {
        // Rounded up to this many places, the reciprocal errs by less than one in `divisor`.
        let (width, divisor) = (dividend.bits.len(), u128::from(divisor));
        let places = width + divisor.next_power_of_two().ilog2() as usize;
        let reciprocal = u128::MAX.unbounded_shr(128 - places as u32) / divisor + 1;
        let mut product = Heap::new((places + width).saturating_sub(divisor.ilog2() as usize));
        product.add(dividend, reciprocal as i128);
        product.sum(self).into_iter().skip(places).collect()
    }
}
