//! The constants and the polynomials of the elementary functions, worked out when a formula is
//! made.
//!
//! They come from power series on long integers, so nothing depends on the host's library.

use std::ops::{Add, Div, Mul, Sub};

use num_bigint::BigInt;
use num_traits::{Signed, Zero};

use super::word::Word;

/// The bits after the point. Interpolation loses some ten for each degree.
const POINT: u32 = 192;

/// A real number, far more exact than any float.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Big(BigInt);

macro_rules! operators {
    ($($trait:ident $method:ident |$a:ident, $b:ident| $result:expr),*) => {$(
        impl $trait for &Big {
            type Output = Big;

            fn $method(self, other: &Big) -> Big {
                let ($a, $b) = (&self.0, &other.0);
                Big($result)
            }
        }
    )*};
}

operators!(
    Add add |a, b| a + b,
    Sub sub |a, b| a - b,
    Mul mul |a, b| (a * b) >> POINT,
    Div div |a, b| (a << POINT) / b
);

impl Big {
    pub fn ratio(numerator: i64, denominator: i64) -> Big {
        Big((BigInt::from(numerator) << POINT) / denominator)
    }

    pub fn whole(number: i64) -> Big {
        Big::ratio(number, 1)
    }

    /// The nearest integer to it times 2^`point`.
    pub fn scaled(&self, point: u32) -> BigInt {
        ((&self.0 >> (POINT - point - 1)) + 1) >> 1
    }

    pub fn inverse(&self) -> Big {
        &Big::whole(1) / self
    }

    pub fn sqrt(&self) -> Big {
        Big((&self.0 << POINT).sqrt())
    }

    /// The sum of terms that start with 1. The `n`th is the last times itself times `ratio(n)`.
    fn series(&self, ratio: impl Fn(i64) -> (i64, i64)) -> Big {
        let (mut sum, mut term) = (Big::whole(0), Big::whole(1));
        for (numerator, denominator) in (1..).map(ratio) {
            if term.0.is_zero() {
                break;
            }
            sum.0 += &term.0;
            term = Big((&term * self).0 * numerator / denominator);
        }
        sum
    }

    pub fn pi() -> Big {
        Big(Big::whole(1).atan_ratio().0 * 4)
    }

    pub fn exp2(&self) -> Big {
        (self * &Big::whole(2).ln()).series(|n| (1, n))
    }

    /// (e^x - 1) / x.
    pub fn expm1_ratio(&self) -> Big {
        self.series(|n| (1, n + 1))
    }

    /// ln(x) / (x - 1).
    pub fn ln_ratio(&self) -> Big {
        let (one, two) = (Big::whole(1), Big::whole(2));
        let s = &(self - &one) / &(self + &one);
        &(&(&s * &s).series(|n| (2 * n - 1, 2 * n + 1)) * &two) / &(self + &one)
    }

    pub fn ln(&self) -> Big {
        &self.ln_ratio() * &(self - &Big::whole(1))
    }

    /// sin(x) / x.
    pub fn sin_ratio(&self) -> Big {
        (self * self).series(|n| (-1, 2 * n * (2 * n + 1)))
    }

    /// atan(x) / x, by Euler's series.
    pub fn atan_ratio(&self) -> Big {
        let square = self * self;
        let more = &square + &Big::whole(1);
        &(&square / &more).series(|n| (2 * n, 2 * n + 1)) / &more
    }
}

/// 2 / pi, times 2^`point`.
pub(super) fn two_over_pi(point: u32) -> BigInt {
    let exact = point + u64::BITS;
    let (mut half_pi, mut term, mut n) = (BigInt::ZERO, BigInt::from(1) << exact, 0u32);
    while !term.is_zero() {
        n += 1;
        half_pi += &term;
        term = term * n / (2 * n + 1);
    }
    (BigInt::from(1) << (point + exact)) / half_pi
}

/// The coefficients, the constant first, of a polynomial that is within 2^-`bits` of `function`
/// from 0 to 1, and meets it at both ends. It has the least degree from `degree` on.
pub(super) fn polynomial(function: &dyn Fn(&Big) -> Big, bits: u32, degree: usize) -> Vec<Big> {
    let fits = |degree: i64| {
        let nodes: Vec<Big> = (0..=degree).map(|at| crowded(at, degree)).collect();
        let coefficients = interpolate(&nodes, nodes.iter().map(function).collect());
        let is_close = |x: Big| {
            let value = coefficients.iter().rfold(Big::whole(0), |sum, it| &(&sum * &x) + it);
            ((&value - &function(&x)).0.abs() >> (POINT - bits)).is_zero()
        };
        let mut between = (0..degree).map(|at| crowded(2 * at + 1, 2 * degree));
        between.all(is_close).then_some(coefficients)
    };
    (degree.max(1) as i64..).find_map(fits).expect("the function is smooth")
}

/// The point `at` of those from 0 to `last`, which crowd at both ends much as Chebyshev's do.
fn crowded(at: i64, last: i64) -> Big {
    Big::ratio(at * at * (3 * last - 2 * at), last.pow(3))
}

/// By Newton's divided differences.
fn interpolate(nodes: &[Big], mut values: Vec<Big>) -> Vec<Big> {
    for order in 1..nodes.len() {
        for at in (order..nodes.len()).rev() {
            values[at] = &(&values[at] - &values[at - 1]) / &(&nodes[at] - &nodes[at - order]);
        }
    }
    for order in (0..nodes.len() - 1).rev() {
        for at in order..nodes.len() - 1 {
            values[at] = &values[at] - &(&nodes[order] * &values[at + 1]);
        }
    }
    values
}

/// The bits before the point in what [`approximate`] gives.
const WHOLE: u32 = 2;

/// `function`, which is from 0 to 4, of the fraction `x`: a word, and its bits after the point. It
/// is right to `bits` of them. The highest bits of `x` pick a polynomial for the others.
pub(super) fn approximate<'d>(
    x: Word<'d>,
    bits: u32,
    function: impl Fn(&Big) -> Big,
) -> (Word<'d>, u32) {
    let (point, picking) = (bits + 3, if bits > 24 { 5 } else { 3 });
    let (x, mut degree) = (x.high(x.width().clamp(picking + 1, point)), 1);
    let piece = |index: i64| {
        let on_piece = |x: &Big| function(&(&(x + &Big::whole(index)) / &Big::whole(1 << picking)));
        let coefficients = polynomial(&on_piece, bits + 1, degree);
        degree = coefficients.len() - 1;
        coefficients.iter().map(|it| it.scaled(point)).collect()
    };
    let pieces: Vec<Vec<BigInt>> = (0..1 << picking).map(piece).collect();
    let (index, rest) = (x.high(picking), x.fit(x.width() - picking));
    let step = |later: Option<Word<'d>>, power: usize| {
        // Each product is rounded down, which adds a unit to the bound.
        let bound =
            |piece: &Vec<BigInt>| piece.iter().skip(power).map(|it| it.abs() + 1).sum::<BigInt>();
        let width = pieces.iter().map(|it| bound(it).bits()).max().unwrap_or(0) as u32 + 1;
        let own = index
            .look_up(width, pieces.iter().map(|it| it.get(power).cloned().unwrap_or_default()));
        Some(later.map_or(own, |later| {
            let rest = rest.high(rest.width().min(later.width()));
            let whole = later.width() + rest.width();
            own + (later.signed(whole) * rest.fit(whole)).high(later.width()).signed(width)
        }))
    };
    let sum = (0..=degree).rev().fold(None, step).expect("there is a coefficient");
    (sum.fit(WHOLE + point), point)
}
