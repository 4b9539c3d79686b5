//! Integers of any fixed width.

use std::fmt;

use num_bigint::{BigInt, BigUint};
use num_traits::{One, ToPrimitive};

/// The lowest `bits` bits of a word.
pub(crate) fn mask(bits: u32) -> u64 {
    u64::MAX.unbounded_shr(64 - bits)
}

/// The least and greatest number of `width` bits.
pub(crate) fn extremes(width: u32, signed: bool) -> (i128, i128) {
    let low = if signed { -(1 << (width - 1)) } else { 0 };
    (low, low + (1 << width) - 1)
}

/// A pattern of bits. Operations decide whether it is signed.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Int(Repr);

/// Up to 64 bits are always `Small`, and the bits above the width are always 0.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Repr {
    Small(u32, u64),
    Big(u32, Box<BigUint>),
}

impl Int {
    /// The widest integer, as in LLVM.
    pub const MAX_WIDTH: u32 = 1 << 23;

    /// `value` modulo 2 to the `width`.
    pub fn new(width: u32, value: i128) -> Int {
        if width <= 64 {
            Int(Repr::Small(width, value as u64 & mask(width)))
        } else {
            Int::from_big(width, &value.into())
        }
    }

    /// A decimal or hexadecimal (`0x`) number that fits `width` bits, as signed or as unsigned.
    pub fn parse(width: u32, text: &str) -> Option<Int> {
        let (negative, digits) = text.strip_prefix('-').map_or((false, text), |rest| (true, rest));
        let (radix, digits) = digits.strip_prefix("0x").map_or((10, digits), |rest| (16, rest));
        if digits.trim_start_matches('0').len() > width as usize / 3 + 1 {
            return None;
        }
        let size = BigInt::from(BigUint::parse_bytes(digits.as_bytes(), radix)?);
        let value = if negative { -size } else { size };
        Some(Int::from_big(width, &value)).filter(|bits| bits.to_big(negative) == value)
    }

    pub(crate) fn from_big(width: u32, value: &BigInt) -> Int {
        let mask: BigInt = (BigInt::one() << width) - 1;
        let bits = (value & mask).into_parts().1;
        match bits.to_u64() {
            Some(bits) if width <= 64 => Int(Repr::Small(width, bits)),
            _ => Int(Repr::Big(width, Box::new(bits))),
        }
    }

    /// The number of bits.
    pub fn width(&self) -> u32 {
        let (Repr::Small(width, _) | Repr::Big(width, _)) = self.0;
        width
    }

    /// The unsigned value, if it fits.
    pub fn to_u64(&self) -> Option<u64> {
        match &self.0 {
            Repr::Small(_, bits) => Some(*bits),
            Repr::Big(_, bits) => bits.to_u64(),
        }
    }

    /// The signed value, if it fits.
    pub fn to_i64(&self) -> Option<i64> {
        match self.0 {
            Repr::Small(width, bits) => {
                Some((bits as i64).unbounded_shl(64 - width).unbounded_shr(64 - width))
            }
            Repr::Big(..) => self.to_big(true).to_i64(),
        }
    }

    pub(crate) fn to_big(&self, signed: bool) -> BigInt {
        let unsigned: BigInt = match &self.0 {
            Repr::Small(_, bits) => (*bits).into(),
            Repr::Big(_, bits) => (**bits).clone().into(),
        };
        if signed && self.is_negative() {
            unsigned - (BigInt::one() << self.width())
        } else {
            unsigned
        }
    }

    /// The bit of weight 2 to the `index`.
    pub fn bit(&self, index: u32) -> bool {
        match &self.0 {
            Repr::Small(_, bits) => bits.unbounded_shr(index) & 1 == 1,
            Repr::Big(_, bits) => bits.bit(index.into()),
        }
    }

    /// Whether no bit is set.
    pub fn is_zero(&self) -> bool {
        self.to_u64() == Some(0)
    }

    /// Whether the top bit is set.
    pub fn is_negative(&self) -> bool {
        self.bit(self.width().wrapping_sub(1))
    }

    /// Truncates to `width`, or extends with zeros or, if `signed`, with the top bit.
    pub fn resize(&self, width: u32, signed: bool) -> Int {
        let small =
            if signed { self.to_i64().map(i128::from) } else { self.to_u64().map(i128::from) };
        small.map_or_else(|| Int::from_big(width, &self.to_big(signed)), |n| Int::new(width, n))
    }
}

impl From<bool> for Int {
    fn from(bit: bool) -> Int {
        Int::new(1, bit.into())
    }
}

/// Signed decimal, except that a single bit is 0 or 1.
impl fmt::Display for Int {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.to_i64() {
            Some(bit) if self.width() == 1 => (-bit).fmt(f),
            Some(small) => small.fmt(f),
            None => self.to_big(true).fmt(f),
        }
    }
}

impl fmt::Debug for Int {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "i{} {self}", self.width())
    }
}
