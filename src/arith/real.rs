//! Real numbers of any precision: what floats are between unpacking and rounding.

use std::ops::Neg;

use super::series::Big;
use super::word::{Word, join, places};
use crate::ir::BinaryOp::{AShr, LShr, Shl};

/// The bits of an exponent, which hold any that a product or quotient of doubles can have.
pub(super) const EXPONENT: u32 = 16;

/// A finite number. The highest bit of its significand stands for 2^`exponent`, and is set unless
/// the number is 0.
#[derive(Clone, Copy)]
pub(super) struct Real<'d> {
    pub negative: Word<'d>,
    pub exponent: Word<'d>,
    pub significand: Word<'d>,
}

impl<'d> Neg for Real<'d> {
    type Output = Real<'d>;

    fn neg(self) -> Real<'d> {
        self.with_sign(!self.negative)
    }
}

impl<'d> Real<'d> {
    /// The unsigned `word`, of which so many bits follow the point.
    pub fn of(word: Word<'d>, point: u32) -> Real<'d> {
        Real::near(word, point, word.width())
    }

    /// The same, if it is 0 or one of its highest `lead` bits is set.
    pub fn near(word: Word<'d>, point: u32, lead: u32) -> Real<'d> {
        let zeros = word.high(lead).leading_zeros();
        let highest = i128::from(word.width()) - 1 - i128::from(point);
        Real {
            negative: word.truth(false),
            exponent: word.number(EXPONENT, highest) - zeros.fit(EXPONENT),
            significand: word.shifted(Shl, zeros),
        }
    }

    pub fn of_signed(word: Word<'d>, point: u32) -> Real<'d> {
        Real::of(word.negated_if(word.top()), point).with_sign(word.top())
    }

    /// A positive constant in the same formula, rounded to so many bits.
    pub fn constant(self, value: &Big, width: u32) -> Real<'d> {
        let point = width + 2;
        let real = Real::of(self.negative.big(point + 8, &value.scaled(point)), point);
        real.rough(width)
    }

    pub fn one(self) -> Real<'d> {
        Real::of(self.negative.truth(true), 0)
    }

    pub fn width(self) -> u32 {
        self.significand.width()
    }

    pub fn is_zero(self) -> Word<'d> {
        !self.significand.top()
    }

    pub fn with_sign(self, negative: Word<'d>) -> Real<'d> {
        Real { negative, ..self }
    }

    pub fn abs(self) -> Real<'d> {
        self.with_sign(self.negative.truth(false))
    }

    /// Times 2^`power`.
    pub fn scaled(self, power: i128) -> Real<'d> {
        Real { exponent: self.exponent + power, ..self }
    }

    /// With so many bits, and no trace of the others.
    pub fn rough(self, width: u32) -> Real<'d> {
        Real { significand: self.significand.high(width), ..self }
    }

    /// Itself if `test` is set, and else `other`.
    pub fn or_else(self, test: Word<'d>, other: Real<'d>) -> Real<'d> {
        let width = self.width().max(other.width());
        Real {
            negative: test.pick(self.negative, other.negative),
            exponent: test.pick(self.exponent, other.exponent),
            significand: test.pick(self.significand.high(width), other.significand.high(width)),
        }
    }

    /// Whether its magnitude is less than that of `other`.
    pub fn is_below(self, other: Real<'d>) -> Word<'d> {
        let width = self.width().max(other.width());
        let key = |it: Real<'d>| {
            let rising = it.exponent ^ 1 << (EXPONENT - 1);
            join([!it.is_zero(), rising, it.significand.high(width)])
        };
        key(self).below(key(other))
    }

    /// The sum, with two more bits than the operands and a sticky one. An exact 0 is positive,
    /// unless both are negative.
    pub fn plus(self, other: Real<'d>) -> Real<'d> {
        let (swaps, width) = (self.is_below(other), self.width().max(other.width()) + 3);
        let (big, small) = (other.or_else(swaps, self), self.or_else(swaps, other));
        let aligned = small.significand.high(width).shifted_out(big.exponent - small.exponent);
        let sum = sum(big.significand.high(width), aligned, self.negative ^ other.negative);
        let real = Real::of(sum, width - 1);
        Real {
            negative: sum.any().pick(big.negative, self.negative & other.negative),
            exponent: big.exponent + real.exponent,
            ..real
        }
    }

    /// The product, with at least `width` bits that are right and then a sticky one.
    pub fn times(self, other: Real<'d>, width: u32) -> Real<'d> {
        let product = self.significand.times(other.significand).sticky(width + 2);
        self.combined(other, self.exponent + other.exponent, product)
    }

    /// The product, within a few units of the last of `width` bits.
    pub fn about_times(self, other: Real<'d>, width: u32) -> Real<'d> {
        let [a, b] = [self, other].map(|it| it.significand.high(it.width().min(width)));
        self.combined(other, self.exponent + other.exponent, a.times(b).high(width + 1))
    }

    /// The quotient, as [`Real::times`] gives a product. A divisor of 0 counts as a tiny one.
    pub fn over(self, other: Real<'d>, width: u32) -> Real<'d> {
        let common = self.width().max(other.width());
        let divisor = other.significand.high(common) | 1 << (common - 1);
        let [quotient, rest] = self.significand.high(common + width).divide(divisor, width + 1);
        self.combined(other, self.exponent - other.exponent - 1, join([quotient, rest.any()]))
    }

    /// A product or quotient whose second bit stands for 2^`exponent`.
    fn combined(self, other: Real<'d>, exponent: Word<'d>, bits: Word<'d>) -> Real<'d> {
        Real {
            negative: self.negative ^ other.negative,
            exponent: exponent + bits.top().fit(EXPONENT),
            significand: bits.top().pick(bits, bits << 1),
        }
    }

    /// The square root of its magnitude, digit by digit, with `width` bits and then a sticky one.
    pub fn root(self, width: u32) -> Real<'d> {
        let even = self.significand.fit(self.width() + 1);
        let radicand = self.exponent.bit(0).pick(even << 1, even).high(2 * width);
        let (mut root, mut rest) = (even.truth(false), even.truth(false));
        for place in (0..width).rev() {
            let trial = join([rest, radicand.bits(2 * place, 2)]);
            let difference = trial.fit(trial.width() + 1)
                - join([root, root.number(2, 1)]).fit(trial.width() + 1);
            rest =
                difference.top().pick(trial, difference.fit(trial.width())).fit(root.width() + 1);
            root = join([root, !difference.top()]);
        }
        let exponent = self.exponent.binary(AShr, self.exponent.like(1));
        Real { exponent, significand: join([root.fit(width), rest.any()]), ..self }
    }

    /// Its magnitude with so many bits before and after the point, rounded down. One that is too
    /// great becomes the greatest.
    pub fn fixed(self, whole: u32, point: u32) -> Word<'d> {
        let width = whole + point;
        let amount = self.exponent.like(i128::from(whole) - 1) - self.exponent;
        let shifted = self.significand.high(width).shifted(LShr, amount.clamped(places(width + 1)));
        shifted | (amount.top() & !self.is_zero()).signed(width)
    }
}

/// `big` plus or minus `small`, with one more bit, through a single adder.
pub(super) fn sum<'d>(big: Word<'d>, small: Word<'d>, subtracts: Word<'d>) -> Word<'d> {
    let width = big.width() + 1;
    let flipped = small.fit(width) ^ subtracts.signed(width);
    (join([big.fit(width), subtracts]) + join([flipped, subtracts])).high(width)
}
