//! An integer as a row of bits.

use super::Bit;

/// An integer in two's complement, least significant bit first.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Number {
    pub bits: Vec<Bit>,
    /// Whether the last bit has a negative weight.
    pub signed: bool,
}

impl Number {
    pub(crate) fn unsigned(bits: Vec<Bit>) -> Number {
        Number { bits, signed: false }
    }

    pub(crate) fn constant(value: i128) -> Number {
        let signed = value < 0;
        let width = 128 - (if signed { !value } else { value }).leading_zeros() + u32::from(signed);
        Number {
            bits: (0..width).map(|index| Bit::from(value >> index & 1 == 1)).collect(),
            signed,
        }
    }

    /// The bit at `index`, of the endless row that extends this one.
    pub(crate) fn bit(&self, index: usize) -> Bit {
        let beyond = self.bits.last().filter(|_| self.signed);
        *self.bits.get(index).or(beyond).unwrap_or(&Bit::FALSE)
    }

    /// Each bit, with its place and whether its weight is negative.
    pub(crate) fn weighted(&self) -> impl Iterator<Item = (Bit, usize, bool)> {
        let bits = self.bits.iter().enumerate();
        bits.map(|(place, &bit)| (bit, place, self.signed && place + 1 == self.bits.len()))
    }

    /// The width at which both numbers can be read in one way, and whether that way is signed.
    pub(super) fn common_width(&self, other: &Number) -> (usize, bool) {
        let signed = self.signed || other.signed;
        let width = |number: &Number| number.bits.len() + usize::from(signed && !number.signed);
        (width(self).max(width(other)), signed)
    }
}
