//! Unsigned division.

use super::{Bit, Gates, Heap, Number};

impl Gates {
    /// The quotient and remainder, by long division. A divisor of 0 gives some bits or other.
    pub(crate) fn divide(&mut self, dividend: &[Bit], divisor: &[Bit]) -> (Vec<Bit>, Vec<Bit>) {
        let negated: Vec<Bit> = divisor.iter().map(|&bit| !bit).chain([Bit::TRUE]).collect();
        let (mut quotient, mut rest) = (Vec::new(), Vec::new());
        for &bit in dividend.iter().rev() {
            rest.insert(0, bit);
            // While the rest is short, the divisor's upper bits need only be clear.
            let (low, high) = negated.split_at(rest.len());
            let difference = self.add(&rest, low, Bit::TRUE, true);
            let small = self.all(high.iter().copied());
            let fits = self.and(small, difference[rest.len()]);
            rest.truncate(divisor.len());
            for (bit, &less) in rest.iter_mut().zip(&difference) {
                *bit = self.select(fits, less, *bit);
            }
            quotient.push(fits);
        }
        quotient.reverse();
        (quotient, rest)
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
