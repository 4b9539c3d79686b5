//! Exponentials, logarithms, powers and the hyperbolic functions.
//!
//! Each is worked out to [`GUARD`] more bits than its format has, and rounded once. Near a zero, a
//! function is its argument times a smooth ratio, so that it keeps its relative precision.

use super::exact::fraction_mask;
use super::format::{Float, Format, Special};
use super::real::{EXPONENT, Real};
use super::series::{Big, approximate};
use super::word::Word;

/// The steps of a function together lose about four of these.
const GUARD: u32 = 8;

impl Format {
    pub(super) fn working(self) -> u32 {
        self.precision + GUARD
    }

    /// What a power needs of its exponent: those bits after the point, and all before it.
    fn for_exponent(self) -> u32 {
        self.working() + self.exponent
    }
}

/// `function`, which is from 1/4 to 4, of the fraction `x`.
pub(super) fn smooth<'d>(x: Word<'d>, bits: u32, function: impl Fn(&Big) -> Big) -> Real<'d> {
    let (word, point) = approximate(x, bits, function);
    Real::near(word, point, 4)
}

/// 2^`t`. Far beyond the format's range, it stops growing and shrinking.
fn power_of_two(format: Format, t: Real<'_>) -> Real<'_> {
    let (point, whole) = (format.working(), format.exponent + 1);
    let t = t.fixed(format.exponent, point).fit(whole + point).negated_if(t.negative);
    let power = smooth(t.fit(point), point, Big::exp2);
    Real { exponent: power.exponent + t.high(whole).signed(EXPONENT), ..power }
}

/// `base`^`x`, where the base is 2^`log2`.
fn power<'d>(format: Format, x: Real<'d>, log2: &Big) -> Real<'d> {
    let width = format.for_exponent();
    power_of_two(format, x.about_times(x.constant(log2, width), width))
}

fn natural(format: Format, x: Real<'_>) -> Real<'_> {
    power(format, x, &Big::whole(2).ln().inverse())
}

/// The base-2 logarithm of `base`, or of e.
fn log2_of(base: Option<i64>) -> Big {
    &base.map_or(Big::whole(1), |base| Big::whole(base).ln()) / &Big::whole(2).ln()
}

/// An exponential to this base, or to e.
pub(super) fn exp(a: Float<'_>, base: Option<i64>) -> Word<'_> {
    let result = match base {
        Some(2) => power_of_two(a.format, a.real()),
        _ => power(a.format, a.real(), &log2_of(base)),
    };
    a.format.round(result, Special::of(&[a]))
}

fn less_one(format: Format, x: Real<'_>) -> Real<'_> {
    let (width, half) = (format.working(), Big::ratio(1, 2));
    let offset = x.fixed(0, width).negated_if(x.negative) ^ 1 << (width - 1);
    let near = x.about_times(smooth(offset, width, |u| (u - &half).expm1_ratio()), width);
    near.or_else(x.exponent.less(-1) | x.is_zero(), natural(format, x).plus(-x.one()).rough(width))
}

pub(super) fn expm1(a: Float<'_>) -> Word<'_> {
    a.format.round(less_one(a.format, a.real()), Special::of(&[a]))
}

pub(super) fn tanh(a: Float<'_>) -> Word<'_> {
    let (e, width) = (less_one(a.format, a.real().abs().scaled(1)), a.format.working());
    let ratio = e.over(e.plus(e.one().scaled(1)).rough(width), width);
    a.format.round(ratio.with_sign(a.negative), Special::of(&[a]))
}

pub(super) fn sinh(a: Float<'_>) -> Word<'_> {
    let (e, width) = (less_one(a.format, a.real().abs()), a.format.working());
    let twice = e.plus(e.over(e.plus(e.one()).rough(width), width));
    a.format.round(twice.scaled(-1).with_sign(a.negative), Special::of(&[a]))
}

pub(super) fn cosh(a: Float<'_>) -> Word<'_> {
    let e = natural(a.format, a.real().abs());
    a.format.round(e.plus(e.one().over(e, a.format.working())).scaled(-1), Special::of(&[a]))
}

/// Of the magnitude of `x`, to so many significant bits. The significand is brought between 3/4 and
/// 3/2, so that its logarithm cannot cancel the exponent.
fn log2(x: Real<'_>, bits: u32) -> Real<'_> {
    let (width, is_high) = (x.width(), x.significand.bit(x.width() - 2));
    let significand = x.significand.fit(width + 1);
    let excess = (is_high.pick(significand, significand << 1) - (1 << width)).fit(width);
    let (least, ln2) = (Big::ratio(3, 4), Big::whole(2).ln());
    let (ratio, point) =
        approximate(excess + (1 << (width - 2)), bits, |u| &(u + &least).ln_ratio() / &ln2);
    let (point, whole) = (point + width, x.exponent + is_high.fit(EXPONENT));
    let part = (excess.signed(point + 1) * ratio.fit(point + 1)).signed(EXPONENT + point);
    Real::of_signed(whole.high(EXPONENT + point) + part, point).rough(bits)
}

fn log_to<'d>(format: Format, x: Real<'d>, base: Option<i64>) -> Real<'d> {
    let (log2, width) = (log2(x, format.working()), format.working());
    match base {
        Some(2) => log2,
        _ => log2.about_times(x.constant(&log2_of(base).inverse(), width), width),
    }
}

/// The logarithm of `x`, which `a` has given, with all that is special.
fn finish_log<'d>(a: Float<'d>, x: Real<'d>, log: Real<'d>) -> Word<'d> {
    let special = Special::of(&[a]).or_nan(x.negative & !x.is_zero());
    let log = log.with_sign(log.negative | x.is_zero());
    a.format.round(log, special.or_infinite(a.is_special() | x.is_zero()))
}

/// A logarithm to this base, or to e.
pub(super) fn log(a: Float<'_>, base: Option<i64>) -> Word<'_> {
    finish_log(a, a.real(), log_to(a.format, a.real(), base))
}

pub(super) fn log1p(a: Float<'_>) -> Word<'_> {
    let (x, precision) = (a.real(), a.format.precision);
    // The sum is exact unless `x` is so small as to be the answer, or so great that 1 is nothing.
    let sum = x.rough(2 * precision + 1).plus(x.one()).rough(2 * precision + 2);
    let is_tiny = x.exponent.less(-1 - i128::from(precision)) | x.is_zero();
    finish_log(a, sum, x.or_else(is_tiny, log_to(a.format, sum, None)))
}

pub(super) fn pow<'d>(a: Float<'d>, b: Float<'d>) -> Word<'d> {
    let (format, width) = (a.format, a.format.for_exponent());
    let t = log2(a.real(), width).about_times(b.real(), width);
    let (is_unit, mask) = (a.magnitude.equals(format.power(0)), fraction_mask(b));
    let is_whole = !b.field().below(format.bias()) & !(b.magnitude & mask).any();
    let has_units = b.field().below(format.bias() + i128::from(format.precision));
    let is_odd = is_whole & has_units & (b.magnitude & (mask + 1)).any();

    let is_extreme = (a.is_zero() | a.is_special() | b.is_special()) & !is_unit & !b.is_zero();
    let grows = a.magnitude.below(format.power(0)) ^ !b.negative;
    let t = t.one().scaled(format.exponent.into()).with_sign(!grows).or_else(is_extreme, t);
    let is_imaginary = a.negative & !a.is_zero() & !a.is_special() & !is_whole;
    let mut special = Special::of(&[a, b]).or_nan(is_imaginary);
    special.is_nan = special.is_nan & !b.is_zero() & !(is_unit & !a.negative);
    format.round(power_of_two(format, t).with_sign(a.negative & is_odd), special)
}

pub(super) fn cbrt(a: Float<'_>) -> Word<'_> {
    let (x, width) = (a.real(), a.format.for_exponent());
    let third = log2(x, width).about_times(x.constant(&Big::ratio(1, 3), width), width);
    let root = power_of_two(a.format, third);
    let root = x.or_else(x.is_zero(), root.with_sign(a.negative));
    a.format.round(root, Special::of(&[a]).or_infinite(a.is_special()))
}
