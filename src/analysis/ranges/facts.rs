//! What is known of one integer: an unsigned range, a signed range, and single bits.

use crate::analysis::counted::read;
use crate::ir::{Int, extremes, mask};

/// The least and the greatest of some numbers.
pub(crate) type Interval = (i128, i128);

/// A set of integers of one width, at most 64 bits. Its three views tighten each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    width: u32,
    zeros: u64,
    ones: u64,
    unsigned: (u64, u64),
    signed: (i64, i64),
}

impl Facts {
    /// Every integer of `width` bits.
    pub(crate) fn any(width: u32) -> Facts {
        let (low, high) = extremes(width, true);
        let signed = (low as i64, high as i64);
        Facts { width, zeros: 0, ones: 0, unsigned: (0, mask(width)), signed }
    }

    /// Just `value`, if it has at most 64 bits.
    pub(crate) fn exactly(value: &Int) -> Option<Facts> {
        let (width, bits, signed) = (value.width(), value.to_u64()?, value.to_i64()?);
        let (zeros, unsigned) = (!bits & mask(width.min(64)), (bits, bits));
        (width <= 64).then_some(Facts {
            width,
            zeros,
            ones: bits,
            unsigned,
            signed: (signed, signed),
        })
    }

    /// The number of bits.
    pub fn width(&self) -> u32 {
        self.width
    }

    /// The bits that are always 0.
    pub fn zeros(&self) -> u64 {
        self.zeros
    }

    /// The bits that are always 1.
    pub fn ones(&self) -> u64 {
        self.ones
    }

    /// The least and greatest value, read as signed or unsigned.
    pub fn range(&self, signed: bool) -> (i128, i128) {
        if signed {
            (self.signed.0.into(), self.signed.1.into())
        } else {
            (self.unsigned.0.into(), self.unsigned.1.into())
        }
    }

    /// The only value, if there is just one.
    pub fn constant(&self) -> Option<Int> {
        (self.unsigned.0 == self.unsigned.1).then(|| Int::new(self.width, self.unsigned.0.into()))
    }

    /// Whether `value` is in the set.
    pub fn contains(&self, value: &Int) -> bool {
        let within = |signed: bool| {
            let (low, high) = self.range(signed);
            read(value, signed).is_some_and(|number| (low..=high).contains(&number))
        };
        let suits = |bits: u64| bits & self.zeros == 0 && bits & self.ones == self.ones;
        within(true) && within(false) && value.to_u64().is_some_and(suits)
    }

    /// The fewest bits from which extension, with the sign or with zeros, gives every value back.
    pub fn significant_bits(&self, signed: bool) -> u32 {
        let length = |number: i128| 128 - (number ^ (number >> 127)).leading_zeros();
        let (low, high) = self.range(signed);
        (length(low).max(length(high)) + u32::from(signed)).max(1)
    }

    pub(crate) fn is_non_negative(&self) -> bool {
        self.signed.0 >= 0
    }

    /// The bits that may be 1.
    pub(crate) fn possible_ones(&self) -> u64 {
        !self.zeros & mask(self.width)
    }

    /// The values within `interval`, if there are any.
    pub(crate) fn within(self, signed: bool, interval: Interval) -> Option<Facts> {
        self.clamped(signed, interval)?.tightened()
    }

    /// The values with these bits, if there are any.
    pub(crate) fn with_bits(mut self, zeros: u64, ones: u64) -> Option<Facts> {
        self.zeros |= zeros & mask(self.width);
        self.ones |= ones & mask(self.width);
        self.tightened()
    }

    /// The values in both sets, if there are any.
    pub(crate) fn meet(self, other: Facts) -> Option<Facts> {
        let both = self.clamped(true, other.range(true))?.clamped(false, other.range(false))?;
        both.with_bits(other.zeros, other.ones)
    }

    /// A set that holds both.
    pub(crate) fn join(self, other: Facts) -> Facts {
        Facts {
            width: self.width,
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
            unsigned: (
                self.unsigned.0.min(other.unsigned.0),
                self.unsigned.1.max(other.unsigned.1),
            ),
            signed: (self.signed.0.min(other.signed.0), self.signed.1.max(other.signed.1)),
        }
    }

    /// A set that holds both, with room to spare on each side where `other` goes further.
    pub(crate) fn widen(self, other: Facts) -> Facts {
        let (mut wide, any) = (self.join(other), Facts::any(self.width));
        // A second value is often the last, as for a flag.
        if self.constant().is_some() {
            return wide;
        }
        if wide.signed.0 < self.signed.0 {
            wide.signed.0 = if wide.signed.0 >= 0 { 0 } else { any.signed.0 };
        }
        if wide.signed.1 > self.signed.1 {
            wide.signed.1 = any.signed.1;
        }
        // A carry would take the higher bits one round at a time.
        let settled = mask((wide.zeros | wide.ones).trailing_ones());
        (wide.zeros, wide.ones) = (wide.zeros & settled, wide.ones & settled);
        wide.unsigned = any.unsigned;
        wide.tightened().unwrap_or(any)
    }

    pub(super) fn clamped(mut self, signed: bool, (low, high): Interval) -> Option<Facts> {
        let (least, greatest) = self.range(signed);
        let (low, high) = (low.max(least), high.min(greatest));
        if signed {
            self.signed = (low as i64, high as i64);
        } else {
            self.unsigned = (low as u64, high as u64);
        }
        (low <= high).then_some(self)
    }

    /// Carries what each view knows over to the others.
    fn tightened(mut self) -> Option<Facts> {
        let (sign, modulus) = (1u64 << (self.width - 1), 1i128 << self.width);
        let as_signed = |bits: u64| i128::from(bits) - if bits & sign == 0 { 0 } else { modulus };
        let (least, greatest) = (self.ones, self.possible_ones());
        let open_sign = sign & greatest & !least;
        self = self.clamped(false, (least.into(), greatest.into()))?;
        self =
            self.clamped(true, (as_signed(least | open_sign), as_signed(greatest & !open_sign)))?;

        // Each half of the circle is an interval in both readings.
        let half = |low: i128, high: i128, shift: i128| {
            let (signed, unsigned) = (self.range(true), self.range(false));
            let low = low.max(signed.0).max(unsigned.0 - shift);
            let high = high.min(signed.1).min(unsigned.1 - shift);
            (low <= high).then_some(((low, high), (low + shift, high + shift)))
        };
        let (signed, unsigned) = match (half(-modulus, -1, modulus), half(0, modulus, 0)) {
            (Some(((least, _), (_, highest))), Some(((_, greatest), (lowest, _)))) => {
                ((least, greatest), (lowest, highest))
            }
            (below, above) => below.or(above)?,
        };
        self = self.clamped(true, signed)?.clamped(false, unsigned)?;

        let (low, high) = self.unsigned;
        let shared = !mask(64 - (low ^ high).leading_zeros()) & mask(self.width);
        (self.zeros, self.ones) = (self.zeros | !low & shared, self.ones | low & shared);
        (self.zeros & self.ones == 0).then_some(self)
    }
}
