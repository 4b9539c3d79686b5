//! The binary formats of IEEE 754: taking a float apart, and rounding a result to one.
//!
//! Every NaN that arithmetic gives is quiet and has no payload. It is negative unless a NaN among
//! the operands is positive, which is what x86 gives in all common cases.

use super::real::{EXPONENT, Real};
use super::word::{Word, join};
use crate::ir::{Flags, FloatKind};

/// A format, and what the program promises never to compute with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Format {
    pub(super) exponent: u32,
    /// The bits of a significand, with the hidden one.
    pub(super) precision: u32,
    has_nan: bool,
    has_infinity: bool,
}

/// The fields of a float.
#[derive(Clone, Copy)]
pub(super) struct Float<'d> {
    pub format: Format,
    pub negative: Word<'d>,
    /// All but the sign.
    pub magnitude: Word<'d>,
}

/// When a result is no finite number.
#[derive(Clone, Copy)]
pub(super) struct Special<'d> {
    pub is_infinite: Word<'d>,
    /// This one counts first.
    pub is_nan: Word<'d>,
    nan_is_negative: Word<'d>,
}

impl<'d> Special<'d> {
    /// NaN if any of `operands` is.
    pub fn of(operands: &[Float<'d>]) -> Special<'d> {
        let no = operands[0].negative.truth(false);
        operands.iter().fold(Special::none(no), |all, it| Special {
            is_nan: all.is_nan | it.is_nan(),
            nan_is_negative: all.nan_is_negative & (it.negative | !it.is_nan()),
            ..all
        })
    }

    pub fn none(near: Word<'d>) -> Special<'d> {
        let no = near.truth(false);
        Special { is_infinite: no, is_nan: no, nan_is_negative: !no }
    }

    pub fn or_nan(self, when: Word<'d>) -> Special<'d> {
        Special { is_nan: self.is_nan | when, ..self }
    }

    pub fn or_infinite(self, when: Word<'d>) -> Special<'d> {
        Special { is_infinite: self.is_infinite | when, ..self }
    }
}

impl Format {
    pub(crate) fn new(kind: FloatKind, flags: Flags) -> Option<Format> {
        let (exponent, precision) = match kind {
            FloatKind::Half => (5, 11),
            FloatKind::BFloat => (8, 8),
            FloatKind::Float => (8, 24),
            FloatKind::Double => (11, 53),
            FloatKind::X87 | FloatKind::Fp128 | FloatKind::DoubleDouble => return None,
        };
        let [has_nan, has_infinity] = [Flags::NNAN, Flags::NINF].map(|it| !flags.contains(it));
        Some(Format { exponent, precision, has_nan, has_infinity })
    }

    pub(crate) fn width(self) -> u32 {
        self.exponent + self.precision
    }

    /// The magnitudes of the least normal number and of infinity.
    pub(crate) fn limits(self) -> (i128, i128) {
        (self.power(1 - self.bias()), self.power(1 + self.bias()))
    }

    pub(super) fn bias(self) -> i128 {
        (1 << (self.exponent - 1)) - 1
    }

    /// The magnitude of 2^`power`.
    pub(super) fn power(self, power: i128) -> i128 {
        (self.bias() + power) << (self.precision - 1)
    }

    pub(super) fn unpack(self, bits: Word<'_>) -> Float<'_> {
        Float { format: self, negative: bits.top(), magnitude: bits.fit(self.width() - 1) }
    }

    /// The nearest float to `real`, and the even one of two.
    pub(super) fn round<'d>(self, real: Real<'d>, special: Special<'d>) -> Word<'d> {
        let biased = real.exponent + self.bias();
        let (bits, below) = (real.significand.sticky(self.precision + 2), -(biased - 1));
        let is_tiny = biased.less(1);
        let bits = bits.shifted_out(is_tiny.pick(below, 0));
        let field = (is_tiny | real.is_zero())
            .pick(biased.number(self.exponent, 0), biased.fit(self.exponent));
        let overflows = !real.is_zero() & !biased.less(2 * self.bias() + 1);
        self.pack(real.negative, field, bits, special.or_infinite(overflows))
    }

    /// Rounds a significand that has two more bits, the second sticky. A carry goes on into the
    /// `field`.
    pub(super) fn pack<'d>(
        self,
        negative: Word<'d>,
        field: Word<'d>,
        bits: Word<'d>,
        special: Special<'d>,
    ) -> Word<'d> {
        let rounds_up = bits.bit(1) & (bits.bit(0) | bits.bit(2));
        let magnitude = join([field, bits.bits(2, self.precision - 1)]);
        self.unless(special, negative, magnitude + rounds_up.fit(magnitude.width()))
    }

    /// The float with this sign and magnitude, unless it is `special`.
    pub(super) fn unless<'d>(
        self,
        special: Special<'d>,
        negative: Word<'d>,
        magnitude: Word<'d>,
    ) -> Word<'d> {
        let is_nan = special.is_nan & negative.truth(self.has_nan);
        let is_special = is_nan | special.is_infinite & negative.truth(self.has_infinity);
        let other = join([negative.number(self.exponent, -1), is_nan.high(self.precision - 1)]);
        join([is_nan.pick(special.nan_is_negative, negative), is_special.pick(other, magnitude)])
    }
}

impl<'d> Float<'d> {
    pub fn bits(self) -> Word<'d> {
        join([self.negative, self.magnitude])
    }

    pub fn field(self) -> Word<'d> {
        self.magnitude.high(self.format.exponent)
    }

    fn fraction(self) -> Word<'d> {
        self.magnitude.fit(self.format.precision - 1)
    }

    /// Whether it is 0 or subnormal.
    pub fn is_small(self) -> Word<'d> {
        !self.field().any()
    }

    pub fn is_zero(self) -> Word<'d> {
        self.is_small() & !self.fraction().any()
    }

    pub fn is_nan(self) -> Word<'d> {
        self.field().all() & self.fraction().any() & self.negative.truth(self.format.has_nan)
    }

    /// Whether it is infinite or NaN.
    pub fn is_special(self) -> Word<'d> {
        self.field().all() & self.negative.truth(self.format.has_infinity || self.format.has_nan)
    }

    /// With the hidden bit.
    pub fn significand(self) -> Word<'d> {
        join([!self.is_small(), self.fraction()])
    }

    /// The biased exponent of that bit.
    pub fn scale(self) -> Word<'d> {
        self.field() | self.is_small().fit(self.format.exponent)
    }

    /// Its value, unless it is subnormal. What is special counts as a number that is just too
    /// great.
    pub fn normal(self) -> Real<'d> {
        let exponent = self.scale().fit(EXPONENT) - self.format.bias();
        Real { negative: self.negative, exponent, significand: self.significand() }
    }

    /// The same, for any float.
    pub fn real(self) -> Real<'d> {
        let (normal, raised) =
            (self.normal(), Real::of(self.significand(), self.format.precision - 1));
        Real {
            exponent: normal.exponent + raised.exponent,
            significand: raised.significand,
            ..normal
        }
    }

    /// Itself if `test` is set, and else `other`.
    pub fn or_else(self, test: Word<'d>, other: Float<'d>) -> Float<'d> {
        let negative = test.pick(self.negative, other.negative);
        Float { negative, magnitude: test.pick(self.magnitude, other.magnitude), ..self }
    }
}
