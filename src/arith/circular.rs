//! The trigonometric functions and their inverses, as exact as those in `exponential`.

use super::exponential::smooth;
use super::format::{Float, Special};
use super::real::Real;
use super::series::{Big, two_over_pi};
use super::word::{Word, places};
use crate::ir::BinaryOp::Shl;

/// No float comes closer to a multiple of pi / 2 than so many bits beyond its precision.
const CLOSEST: u32 = 10;
/// So many low bits of an exponent shift the digits of 2 / pi, and the others pick them.
const SHIFTING: u32 = 4;

/// The magnitude of `a` in quarter turns, modulo 4. Only those digits of 2 / pi take part that are
/// neither whole turns nor too small to matter, after Payne and Hanek.
fn quarters(a: Float<'_>) -> Word<'_> {
    let (x, precision) = (a.real(), a.format.precision);
    let point = a.format.working() + precision + CLOSEST + precision;
    let last = a.format.bias() as u32 + 1 + precision;
    let index = is_tiny(a)
        .pick(x.exponent.like(0), x.exponent + i128::from(precision))
        .fit(places(last + 1));
    let (step, steps) = (1 << SHIFTING, last >> SHIFTING);
    let digits = two_over_pi((steps + 1) * step + point - 2 * precision);
    let rows = (0..=steps).map(|row| &digits >> ((steps - row) * step));
    let row = index.high(index.width() - SHIFTING).look_up(point + 1 + step, rows);
    let window = row.shifted(Shl, index.fit(SHIFTING)).high(point + 2);
    (window * x.significand.fit(point + 2)).high(point + 2 - precision)
}

/// Whether `a` is its own sine and tangent.
fn is_tiny(a: Float<'_>) -> Word<'_> {
    a.real().exponent.less(-i128::from(a.format.precision)) | a.is_zero()
}

/// The sine of the magnitude of `a`, plus so many quarter turns.
fn sine(a: Float<'_>, ahead: i128) -> Real<'_> {
    let (quarters, width, half_pi) = (quarters(a), a.format.working(), &Big::pi() / &Big::whole(2));
    let (quadrant, point) = (quarters.high(2) + ahead, quarters.width() - 2);
    let part = quarters.fit(point) ^ quadrant.bit(0).signed(point);
    let ratio = smooth(part, width, |part| &(part * &half_pi).sin_ratio() * &half_pi);
    Real::of(part, point).about_times(ratio, width).with_sign(quadrant.bit(1))
}

/// An odd function that starts as its argument, given its value for the magnitude of `a`.
fn finish_odd<'d>(a: Float<'d>, value: Real<'d>) -> Word<'d> {
    let value = a.real().or_else(is_tiny(a), value.with_sign(value.negative ^ a.negative));
    a.format.round(value, Special::of(&[a]).or_nan(a.is_special()))
}

pub(super) fn sin(a: Float<'_>) -> Word<'_> {
    finish_odd(a, sine(a, 0))
}

pub(super) fn cos(a: Float<'_>) -> Word<'_> {
    a.format.round(sine(a, 1), Special::of(&[a]).or_nan(a.is_special()))
}

pub(super) fn tan(a: Float<'_>) -> Word<'_> {
    finish_odd(a, sine(a, 0).over(sine(a, 1), a.format.working()))
}

/// The angle of the point (`x`, `y`), to so many bits.
fn angle<'d>(y: Real<'d>, x: Real<'d>, width: u32) -> Real<'d> {
    let is_steep = x.is_below(y) & !y.is_zero();
    let slope = x.or_else(is_steep, y).over(y.or_else(is_steep, x), width);
    let rest = slope.about_times(smooth(slope.fixed(0, width), width, Big::atan_ratio), width);
    let (pi, zero) = (x.constant(&Big::pi(), width), Real::of(x.negative.truth(false), 0));
    let axis = pi.scaled(-1).or_else(is_steep, pi.or_else(x.negative, zero));
    axis.plus(rest.with_sign(is_steep ^ x.negative)).with_sign(y.negative)
}

/// Its value, where infinity dwarfs every number.
fn extended(a: Float<'_>) -> Real<'_> {
    let real = a.real();
    Real {
        exponent: a.is_special().pick(real.exponent.like(8 * a.format.bias()), real.exponent),
        ..real
    }
}

pub(super) fn atan2<'d>(y: Float<'d>, x: Float<'d>) -> Word<'d> {
    y.format.round(angle(extended(y), extended(x), y.format.working()), Special::of(&[y, x]))
}

pub(super) fn atan(a: Float<'_>) -> Word<'_> {
    a.format.round(angle(extended(a), a.real().one(), a.format.working()), Special::of(&[a]))
}

/// The inverse of the sine, or else of the cosine.
pub(super) fn arc(a: Float<'_>, of_sine: bool) -> Word<'_> {
    let (x, width) = (a.real(), a.format.working());
    let [less, more] = [-x, x].map(|it| it.rough(width).plus(x.one()));
    let other = less.about_times(more, width).root(width).abs();
    let angle = if of_sine { angle(x, other, width) } else { angle(other, x, width) };
    a.format.round(
        angle,
        Special::of(&[a]).or_nan(a.magnitude.like(a.format.power(0)).below(a.magnitude)),
    )
}

pub(super) fn hypot<'d>(a: Float<'d>, b: Float<'d>) -> Word<'d> {
    let width = a.format.working();
    let [x, y] = [a, b].map(|it| it.real().about_times(it.real(), width));
    let is_infinite = a.is_special() & !a.is_nan() | b.is_special() & !b.is_nan();
    let mut special = Special::of(&[a, b]).or_infinite(is_infinite);
    special.is_nan = special.is_nan & !is_infinite;
    a.format.round(x.plus(y).root(width), special)
}
