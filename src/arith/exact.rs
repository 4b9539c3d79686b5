//! The operations whose results IEEE 754 fixes to the last bit.

use super::format::{Float, Format, Special};
use super::real::{EXPONENT, Real, sum};
use super::word::{Word, join, places};
use crate::ir::BinaryOp::{LShr, Shl};
use crate::ir::{FloatCondition, Math};

/// Operands are not normalized, and the sum only as far as its exponent allows. So subnormal
/// numbers take no shifter of their own.
pub(super) fn add<'d>(a: Float<'d>, b: Float<'d>) -> Word<'d> {
    let (format, width) = (a.format, a.format.precision + 3);
    let (swaps, subtracts) = (a.magnitude.below(b.magnitude), a.negative ^ b.negative);
    let either = |of_b: Word<'d>, of_a: Word<'d>| swaps.pick(of_b, of_a);
    let (scale, gap) =
        (either(b.scale(), a.scale()), either(b.scale() - a.scale(), a.scale() - b.scale()));
    let [big, small] =
        [(b, a), (a, b)].map(|it| either(it.0.significand(), it.1.significand()).high(width));
    let sum = sum(big, small.shifted_out(gap), subtracts);

    let stop = sum.like(1 << width).shifted(LShr, scale.clamped(places(width + 2)));
    let zeros = (sum | stop).leading_zeros();
    let raised = sum.shifted(Shl, zeros);
    let field = raised.top().pick(scale + 1 - zeros.fit(format.exponent), 0);
    let cancels = subtracts & a.magnitude.equals(b.magnitude);
    let special = Special::of(&[a, b])
        .or_nan(subtracts & a.is_special() & b.is_special())
        .or_infinite(a.is_special() | b.is_special() | sum.top() & scale.equals(-2));
    format.pack(either(b.negative, a.negative) & !cancels, field, raised.sticky(width - 1), special)
}

/// What is added in place of subtracting `a`. A NaN keeps its sign.
pub(super) fn opposite(a: Float<'_>) -> Float<'_> {
    Float { negative: a.negative ^ !a.is_nan(), ..a }
}

/// Only one factor is normalized, since the product of two subnormal numbers rounds to 0.
pub(super) fn multiply<'d>(a: Float<'d>, b: Float<'d>) -> Word<'d> {
    let (small, other) = (a.or_else(a.is_small(), b), b.or_else(a.is_small(), a));
    let product = small.real().times(other.normal(), a.format.precision + 1);
    a.format.round(product, special_product(a, b, Special::of(&[a, b])))
}

fn special_product<'d>(a: Float<'d>, b: Float<'d>, special: Special<'d>) -> Special<'d> {
    let is_infinite = a.is_special() | b.is_special();
    special.or_nan(is_infinite & (a.is_zero() | b.is_zero())).or_infinite(is_infinite)
}

pub(super) fn multiply_add<'d>(a: Float<'d>, b: Float<'d>, c: Float<'d>) -> Word<'d> {
    let product = a.real().times(b.real(), 2 * a.format.precision - 2);
    let special = special_product(a, b, Special::of(&[a, b, c]));
    let clashes = special.is_infinite & c.is_special() & (product.negative ^ c.negative);
    let sum = product.plus(c.real());
    let negative =
        special.is_infinite.pick(product.negative, c.is_special().pick(c.negative, sum.negative));
    a.format.round(sum.with_sign(negative), special.or_nan(clashes).or_infinite(c.is_special()))
}

pub(super) fn divide<'d>(a: Float<'d>, b: Float<'d>) -> Word<'d> {
    let quotient = a.real().over(b.real(), a.format.precision + 1);
    let significand = b.is_special().pick(quotient.significand.like(0), quotient.significand);
    let special = Special::of(&[a, b])
        .or_nan(a.is_special() & b.is_special() | a.is_zero() & b.is_zero())
        .or_infinite(a.is_special() | b.is_zero());
    a.format.round(Real { significand, ..quotient }, special)
}

pub(super) fn root(a: Float<'_>) -> Word<'_> {
    let (format, root) = (a.format, a.real().root(a.format.precision + 1));
    let field =
        a.is_zero().pick(a.field().like(0), (root.exponent + format.bias()).fit(format.exponent));
    let special = Special::of(&[a]).or_nan(a.negative & !a.is_zero()).or_infinite(a.is_special());
    format.pack(a.negative, field, root.significand, special)
}

/// C's `fmod`. The gap between the exponents becomes a power of two modulo the divisor, by
/// squaring.
pub(super) fn remainder<'d>(a: Float<'d>, b: Float<'d>) -> Word<'d> {
    let (Format { exponent, precision, .. }, x, y) = (a.format, a.real(), b.real());
    let (gap, divisor) = (x.exponent - y.exponent, y.significand | 1 << (precision - 1));
    let reduced = |number: Word<'d>| number.divide(divisor, precision + 1)[1];
    let squarings = exponent + 1 - precision.ilog2();
    let first = divisor.like(1).shifted(Shl, gap.bits(squarings, precision.ilog2()));
    let power = (0..squarings).rev().fold(first, |power, place| {
        let square = power.times(power).fit(2 * precision + 1);
        reduced(gap.bit(place).pick(square << 1, square))
    });
    let rest = Real::of(reduced(x.significand.times(power)), precision - 1);
    let rest = Real { negative: a.negative, exponent: rest.exponent + y.exponent, ..rest };
    let special = Special::of(&[a, b]).or_nan(a.is_special() | b.is_zero());
    a.format.round(x.or_else(a.magnitude.below(b.magnitude), rest), special)
}

/// Whether `a` is less than `b`, if -0 is less than 0 and neither is NaN.
fn precedes<'d>(a: Float<'d>, b: Float<'d>) -> Word<'d> {
    let key = |it: Float<'d>| {
        join([!it.negative, it.magnitude ^ it.negative.signed(it.magnitude.width())])
    };
    key(a).below(key(b))
}

pub(super) fn compare<'d>(condition: FloatCondition, a: Float<'d>, b: Float<'d>) -> Word<'d> {
    let accepts = |bit: u8| a.negative.truth(condition as u8 >> bit & 1 == 1);
    let is_equal = a.bits().equals(b.bits()) | a.is_zero() & b.is_zero();
    let ordered = is_equal.pick(accepts(0), precedes(a, b).pick(accepts(2), accepts(1)));
    (a.is_nan() | b.is_nan()).pick(accepts(3), ordered)
}

/// The lesser or greater. A NaN wins only if it `spreads`.
pub(super) fn extremum<'d>(a: Float<'d>, b: Float<'d>, is_least: bool, spreads: bool) -> Word<'d> {
    let wins = if is_least { precedes(b, a) } else { precedes(a, b) };
    let chosen = b.or_else(a.is_nan() | wins & !b.is_nan(), a);
    let mut special = Special::of(&[a, b]);
    special.is_nan = if spreads { special.is_nan } else { a.is_nan() & b.is_nan() };
    a.format.unless(special, chosen.negative, chosen.magnitude)
}

/// For a float of 1 or more, the bits of its magnitude that follow the point.
pub(super) fn fraction_mask(a: Float<'_>) -> Word<'_> {
    let Format { precision, .. } = a.format;
    let whole = (a.field() - a.format.bias()).clamped(places(precision));
    a.field().number(precision - 1, -1).shifted(LShr, whole).fit(a.magnitude.width())
}

/// Rounds to a whole number, in the way of `function`.
pub(super) fn whole(function: Math, a: Float<'_>) -> Word<'_> {
    let (format, mask) = (a.format, fraction_mask(a));
    let (is_odd, half) = (((mask + 1) & a.magnitude).any(), format.power(-1));
    let away = |goes| (a.negative.like(0) | goes).pick(mask, 0);
    // What is added ahead of the cut, and whether a number below 1 becomes 1.
    let (added, becomes_one) = match function {
        Math::Floor => (away(a.negative), a.negative & !a.is_zero()),
        Math::Ceil => (away(!a.negative), !a.negative & !a.is_zero()),
        Math::Round => ((mask + 1) >> 1, !a.magnitude.below(half)),
        Math::RoundEven => {
            ((mask + is_odd.fit(mask.width())) >> 1, mask.like(half).below(a.magnitude))
        }
        _ => (mask.like(0), a.negative.like(0)),
    };
    let small = becomes_one.pick(mask.like(format.power(0)), 0);
    let magnitude = a.field().below(format.bias()).pick(small, (a.magnitude + added) & !mask);
    format.unless(Special::of(&[a]), a.negative, magnitude)
}

/// `a` times 2^`power`.
pub(super) fn scale<'d>(a: Float<'d>, power: Word<'d>) -> Word<'d> {
    let size = power.negated_if(power.top()).clamped(a.format.exponent + 1);
    let exponent = a.real().exponent + size.fit(EXPONENT).negated_if(power.top());
    a.format.round(Real { exponent, ..a.real() }, Special::of(&[a]).or_infinite(a.is_special()))
}

pub(super) fn reformat(a: Float<'_>, to: Format) -> Word<'_> {
    let special = Special::of(&[a]).or_infinite(a.is_special());
    if to.exponent < a.format.exponent {
        // What is subnormal rounds to 0, and needs no normalizing.
        return to.round(a.normal(), special);
    }
    to.round(a.real(), special)
}

pub(super) fn of_integer(number: Word<'_>, signed: bool, to: Format) -> Word<'_> {
    let real = if signed { Real::of_signed(number, 0) } else { Real::of(number, 0) };
    to.round(real, Special::none(number))
}

/// What does not fit is poison, and so may be anything.
pub(super) fn to_integer(a: Float<'_>, width: u32) -> Word<'_> {
    let real = a.normal();
    let amount = (real.exponent.like(i128::from(width) - 1) - real.exponent).fit(places(width));
    let size = real.significand.high(width).shifted(LShr, amount);
    real.exponent.top().pick(size.like(0), size).negated_if(a.negative)
}

/// The float for a `double` whose significand, exponent of its lowest bit and sign are given apart.
pub(super) fn of_parts<'d>(
    [significand, exponent, negative]: [Word<'d>; 3],
    to: Format,
) -> Word<'d> {
    let exponent = exponent.signed(EXPONENT) + i128::from(significand.width() - 1);
    to.round(Real { negative, exponent, significand }, Special::none(negative))
}
