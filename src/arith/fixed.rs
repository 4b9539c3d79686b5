//! Quotients, roots and the elementary functions in fixed point, in few rounds.
//!
//! Every word has 64 bits and a sign. A number is looked at bit by bit only once, to find its size.
//! All else is sums and products, which the ring does by itself: powers come from a tree, and a
//! polynomial is truncated once. What would overflow breaks the promise of a rescaling.

use num_traits::ToPrimitive;

use super::formula::{Formula, Target};
use super::series::{Big, polynomial};
use super::word::{Word, formula, places};
use crate::ir::Math;

/// The most bits in what is rescaled. The ring has four more, so that several can be added first.
pub(crate) const ROOM: u32 = 60;

/// Numbers of so many `bits`, of which `point` follow the point.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Fixed {
    pub bits: u32,
    pub point: u32,
}

/// A function that takes more than one step.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FixedFunction {
    Divide,
    /// 1 / (1 + e^x), which never overflows as its steps would.
    Logistic,
    Math(Math),
}

impl<'d> Word<'d> {
    fn rescaled(self, by: u32, bits: u32) -> Word<'d> {
        self.make(|it| it.rescale(&self.id, by, bits))
    }

    /// The product of the `factors` whose bits in this word are set.
    fn product_of(self, factors: impl Fn(u32) -> i128) -> Word<'d> {
        let chosen = |place: u32| self.bit(place).pick(self.number(64, factors(place)), 1);
        let mut level: Vec<Word<'d>> = (0..self.width()).map(chosen).collect();
        while level.len() > 1 {
            level =
                level.chunks(2).map(|pair| pair[1..].iter().fold(pair[0], |a, &b| a * b)).collect();
        }
        level[0]
    }

    fn power_of_two(self) -> Word<'d> {
        self.product_of(|place| 1 << (1 << place))
    }
}

fn constant(value: &Big, point: u32) -> i128 {
    value.scaled(point).to_i128().expect("the constant is small")
}

impl Fixed {
    pub(crate) fn formula(self, function: FixedFunction) -> Option<Formula> {
        let (ln2, one) = (Big::whole(2).ln(), Big::whole(1));
        let unary = |define: &dyn for<'d> Fn(Word<'d>) -> Word<'d>| {
            Some(formula(&[64], |it| define(it[0].rescaled(0, self.bits))))
        };
        let binary = |define: for<'d> fn(Fixed, Word<'d>, Word<'d>) -> Word<'d>| {
            Some(formula(&[64; 2], |it| {
                define(self, it[0].rescaled(0, self.bits), it[1].rescaled(0, self.bits))
            }))
        };
        let FixedFunction::Math(math) = function else {
            return match function {
                FixedFunction::Divide => binary(Fixed::divide),
                _ => unary(&|x| self.logistic(x, self.point)),
            };
        };
        match math {
            Math::Sqrt => unary(&|x| self.sqrt(x)),
            Math::Exp => unary(&|x| self.exp2(self.times(x, &ln2.inverse()), self.point)),
            Math::Exp2 => unary(&|x| self.exp2(self.times(x, &one), self.point)),
            Math::Log => unary(&|x| self.log(x, &ln2, self.point)),
            Math::Log2 => unary(&|x| self.log(x, &one, self.point)),
            Math::Log10 => unary(&|x| self.log(x, &(&ln2 / &Big::whole(10).ln()), self.point)),
            Math::Pow => binary(Fixed::pow),
            Math::Tanh => {
                unary(&|x| x.like(1 << self.point) - self.logistic(x * 2, self.point + 1))
            }
            Math::Sin => unary(&|x| self.sin(x, 0)),
            Math::Cos => unary(&|x| self.sin(x, 1)),
            _ => None,
        }
    }

    /// The bits after the point within a function.
    fn fine(self) -> u32 {
        (self.point + 4).min(self.finest())
    }

    /// The most that a factor of any number can have.
    fn finest(self) -> u32 {
        (ROOM - 2 - self.bits).max(self.point)
    }

    /// `x` times a constant near 1, with [`Fixed::fine`] bits after the point.
    fn times<'d>(self, x: Word<'d>, factor: &Big) -> Word<'d> {
        let (point, more) = (self.finest(), self.fine() - self.point);
        (x * constant(factor, point)).rescaled(point - more, self.bits + more + 2)
    }

    /// `function` of `x`, from 0 to 1 with `point` bits, right to `bits` and with twice `point`.
    fn polynomial<'d>(
        x: Word<'d>,
        point: u32,
        bits: u32,
        function: impl Fn(&Big) -> Big,
    ) -> Word<'d> {
        let coefficients = polynomial(&function, bits, 1);
        let mut powers = vec![x.like(1 << point), x];
        for degree in 2..coefficients.len() {
            powers
                .push((powers[degree / 2] * powers[degree.div_ceil(2)]).rescaled(point, point + 2));
        }
        let terms =
            powers.into_iter().zip(&coefficients).map(|(power, it)| power * constant(it, point));
        terms.fold(x.like(0), |sum, term| sum + term)
    }

    /// 2^`t`, which has [`Fixed::fine`] bits after the point, with `point` of them.
    fn exp2(self, t: Word<'_>, point: u32) -> Word<'_> {
        let (fine, bits) = (self.fine(), if point == self.point { self.bits } else { point + 2 });
        let raised = t + (i128::from(point + 1) << fine);
        let whole = raised.bits(fine, places(bits));
        let fraction = (raised - (whole.fit(64) << fine)).rescaled(0, fine + 2);
        let power =
            Fixed::polynomial(fraction, fine, self.point + 2, Big::exp2).rescaled(fine, fine + 3);
        raised.less(0).pick(t.like(0), (power * whole.power_of_two()).rescaled(fine + 1, bits))
    }

    /// 1 / (1 + e^`x`), with `point` bits after the point.
    fn logistic(self, x: Word<'_>, point: u32) -> Word<'_> {
        let (fine, t) = (self.fine(), self.times(x, &Big::whole(2).ln().inverse()));
        let small =
            self.exp2(x.less(0).pick(t, -t), self.point + 2) << (fine - fine.min(self.point + 2));
        let small = small.rescaled((self.point + 2).saturating_sub(fine), fine + 2);
        let part =
            Fixed::polynomial(small, fine, self.point + 1, |it| (it + &Big::whole(1)).inverse());
        let part = part.rescaled(2 * fine - point, point + 2);
        x.less(0).pick(part, part.like(1 << point) - part)
    }

    /// For a positive `x`: how many places it must rise to be the greatest of its size, 2 to that
    /// power, and what it then exceeds its highest bit by, with `point` bits.
    fn normalize(self, x: Word<'_>, point: u32) -> [Word<'_>; 3] {
        let (top, half) = (self.bits - 2, 1 << (self.bits - 1));
        let x = (x - 1 - half).rescaled(0, self.bits) + 1 + half;
        let zeros = x.fit(top + 1).leading_zeros();
        let factor = zeros.power_of_two().rescaled(0, self.bits);
        [zeros, factor, (x * factor - (1 << top)).rescaled(top - point, point + 2)]
    }

    /// A polynomial gives half the bits of the reciprocal, and a step of Newton's the rest.
    fn divide<'d>(self, a: Word<'d>, b: Word<'d>) -> Word<'d> {
        let (point, [a, size]) = (self.finest(), [a, b].map(|it| b.less(0).pick(-it, it)));
        let [_, factor, excess] = self.normalize(size, point);
        let guess =
            Fixed::polynomial(excess, point, point / 2, |it| (it + &Big::whole(1)).inverse());
        let guess = guess.rescaled(point, point + 2);
        let step = (guess.like(2 << (2 * point)) - guess * (excess + (1 << point)))
            .rescaled(point, point + 2);
        let reciprocal = (guess * step).rescaled(point, point + 2);
        let scaled = (a * factor).rescaled(self.bits - 3 - self.point, self.bits + 2);
        (scaled * reciprocal).rescaled(point + 1, self.bits)
    }

    fn sqrt(self, x: Word<'_>) -> Word<'_> {
        let (point, is_zero) = (self.finest(), x.equals(0));
        let [zeros, _, excess] = self.normalize(x, point);
        // The root's size is 2 to half this power, times that of the greatest number of one bit.
        let power = zeros.like(i128::from(self.bits) - 2) - zeros;
        let bits = (self.bits + self.point).div_ceil(2).min(point - 2);
        let root = Fixed::polynomial(excess, point, bits, |it| (it + &Big::whole(1)).sqrt());
        let root = root.rescaled(point, point + 2);
        let [even, odd] = [0, 1].map(|odd| {
            let two = Big::whole(1 << (odd + self.point % 2));
            x.like(constant(&two.sqrt(), point))
        });
        let root = (root * power.bit(0).pick(odd, even)).rescaled(point, point + 3);
        let size = power.high(power.width() - 1).power_of_two();
        is_zero.pick(x.like(0), (root * size).rescaled(point - self.point / 2, self.bits))
    }

    /// The base-2 logarithm times `unit`, with `point` bits after the point.
    fn log<'d>(self, x: Word<'d>, unit: &Big, point: u32) -> Word<'d> {
        let (fine, per_ln) = (self.finest(), unit / &Big::whole(2).ln());
        let [zeros, _, excess] = self.normalize(x, fine);
        let part =
            Fixed::polynomial(excess, fine, point + 1, |it| &(it + &Big::whole(1)).ln() * &per_ln);
        let whole = x.like(i128::from(self.bits) - 2 - i128::from(self.point)) - zeros.fit(64);
        (part + whole * constant(unit, 2 * fine)).rescaled(2 * fine - point, point + 7)
    }

    fn pow<'d>(self, x: Word<'d>, y: Word<'d>) -> Word<'d> {
        // Zero to a negative power must overflow, as the logarithm of a negative number does.
        let base = x.equals(0).pick(y.less(0).pick(x, x.like(1 << self.point)), x);
        let t = self.log(base, &Big::whole(1), self.fine()) * y;
        let power = self.exp2(t.rescaled(self.point, ROOM - self.point), self.point);
        (x.equals(0) & (-y).less(0)).pick(x.like(0), power)
    }

    /// Of `x` plus so many quarter turns.
    fn sin(self, x: Word<'_>, ahead: i128) -> Word<'_> {
        let (fine, pi) = (self.fine(), Big::pi());
        let halves = self.times(x, &pi.inverse()) + (ahead << (fine - 1));
        let sine = |it: &Big| &(it * &pi).sin_ratio() * &(it * &pi);
        let size = Fixed::polynomial(halves.fit(fine).fit(64), fine, self.point + 1, sine);
        let size = size.rescaled(2 * fine - self.point, self.point + 2);
        halves.bit(fine).pick(-size, size)
    }
}
