//! The notation in which formulas are written.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Neg, Not, Shl, Shr, Sub};

use num_bigint::BigInt;

use super::formula::{Draft, Formula, Id, Target};
use crate::ir::{BinaryOp, Condition, Int, Words};

/// An integer of some width, in a formula that is being made. Its operators wrap around.
#[derive(Clone, Copy)]
pub(super) struct Word<'d> {
    pub draft: &'d Draft,
    pub id: Id,
}

/// The formula that `define` spells out, for inputs of these widths.
pub(super) fn formula(
    inputs: &[u32],
    define: impl for<'d> FnOnce(&[Word<'d>]) -> Word<'d>,
) -> Formula {
    Formula::new(inputs, |draft, ids| {
        vec![define(&Vec::from_iter(ids.into_iter().map(|id| Word { draft, id }))).id]
    })
}

/// The bits of `parts` side by side, the first highest.
pub(super) fn join<'d>(parts: impl IntoIterator<Item = Word<'d>>) -> Word<'d> {
    let both = |high: Word<'d>, low: Word<'d>| {
        high.make(|it| it.join((&high.id, high.width()), (&low.id, low.width())))
    };
    parts.into_iter().reduce(both).expect("there is a part")
}

/// A word, or a number that takes the width of the word beside it.
pub(super) trait Beside<'d> {
    fn beside(self, other: Word<'d>) -> Word<'d>;
}

impl<'d> Beside<'d> for Word<'d> {
    fn beside(self, _: Word<'d>) -> Word<'d> {
        self
    }
}

impl<'d> Beside<'d> for i128 {
    fn beside(self, other: Word<'d>) -> Word<'d> {
        other.number(other.width(), self)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {$(
        impl<'d, T: Beside<'d>> $trait<T> for Word<'d> {
            type Output = Word<'d>;

            #[track_caller]
            fn $method(self, other: T) -> Word<'d> {
                self.binary(BinaryOp::$op, other.beside(self))
            }
        }
    )*};
}

operators!(Add add Add, Sub sub Sub, Mul mul Mul);
operators!(BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor);

impl<'d> Not for Word<'d> {
    type Output = Word<'d>;

    fn not(self) -> Word<'d> {
        self ^ -1
    }
}

impl<'d> Neg for Word<'d> {
    type Output = Word<'d>;

    fn neg(self) -> Word<'d> {
        self.like(0) - self
    }
}

impl<'d> Shl<u32> for Word<'d> {
    type Output = Word<'d>;

    fn shl(self, by: u32) -> Word<'d> {
        self.binary(BinaryOp::Shl, self.like(by.into()))
    }
}

impl<'d> Shr<u32> for Word<'d> {
    type Output = Word<'d>;

    fn shr(self, by: u32) -> Word<'d> {
        self.binary(BinaryOp::LShr, self.like(by.into()))
    }
}

impl<'d> Word<'d> {
    pub fn make(self, step: impl FnOnce(&mut &'d Draft) -> Id) -> Word<'d> {
        Word { id: step(&mut { self.draft }), ..self }
    }

    pub fn width(self) -> u32 {
        self.draft.width(self.id)
    }

    /// A constant in the same formula.
    pub fn number(self, width: u32, value: i128) -> Word<'d> {
        self.make(|it| it.constant(Int::new(width, value)))
    }

    pub fn big(self, width: u32, value: &BigInt) -> Word<'d> {
        self.make(|it| it.constant(Int::from_big(width, value)))
    }

    /// A constant of the same width.
    pub fn like(self, value: i128) -> Word<'d> {
        value.beside(self)
    }

    pub fn truth(self, value: bool) -> Word<'d> {
        self.number(1, value.into())
    }

    #[track_caller]
    pub fn binary(self, op: BinaryOp, other: Word<'d>) -> Word<'d> {
        Word { id: { self.draft }.binary(op, &self.id, &other.id), ..self }
    }

    #[track_caller]
    pub fn compare(self, condition: Condition, other: impl Beside<'d>) -> Word<'d> {
        Word { id: { self.draft }.compare(condition, &self.id, &other.beside(self).id), ..self }
    }

    pub fn equals(self, other: impl Beside<'d>) -> Word<'d> {
        self.compare(Condition::Eq, other)
    }

    /// Whether it is less, as an unsigned number.
    pub fn below(self, other: impl Beside<'d>) -> Word<'d> {
        self.compare(Condition::Ult, other)
    }

    /// Whether it is less, as a signed number.
    pub fn less(self, other: impl Beside<'d>) -> Word<'d> {
        self.compare(Condition::Slt, other)
    }

    pub fn any(self) -> Word<'d> {
        if self.width() == 1 { self } else { self.compare(Condition::Ne, 0) }
    }

    pub fn all(self) -> Word<'d> {
        self.equals(-1)
    }

    /// `yes` if this bit is set, and else `no`.
    #[track_caller]
    pub fn pick(self, yes: Word<'d>, no: impl Beside<'d>) -> Word<'d> {
        Word { id: { self.draft }.select(&self.id, &yes.id, &no.beside(yes).id), ..self }
    }

    /// Truncated, or extended with zeros.
    pub fn fit(self, width: u32) -> Word<'d> {
        self.make(|it| it.resize(&self.id, width, false))
    }

    /// Truncated, or extended with its sign.
    pub fn signed(self, width: u32) -> Word<'d> {
        self.make(|it| it.resize(&self.id, width, true))
    }

    pub fn bits(self, start: u32, count: u32) -> Word<'d> {
        (self >> start).fit(count)
    }

    pub fn bit(self, place: u32) -> Word<'d> {
        self.bits(place, 1)
    }

    /// Its highest bit.
    pub fn top(self) -> Word<'d> {
        self.high(1)
    }

    /// Its highest `count` bits, with zeros below if it has fewer.
    pub fn high(self, count: u32) -> Word<'d> {
        match self.width().checked_sub(count) {
            Some(start) => self.bits(start, count),
            None => join([self, self.number(count - self.width(), 0)]),
        }
    }

    /// The same, but the lowest bit is *sticky*: it is also set if any that is dropped is.
    pub fn sticky(self, count: u32) -> Word<'d> {
        match self.width() > count {
            true => join([self.high(count - 1), self.fit(self.width() - count + 1).any()]),
            false => self.high(count),
        }
    }

    pub fn negated_if(self, bit: Word<'d>) -> Word<'d> {
        (self ^ bit.signed(self.width())) + bit.fit(self.width())
    }

    /// The whole product of two unsigned numbers.
    pub fn times(self, other: Word<'d>) -> Word<'d> {
        let width = self.width() + other.width();
        self.fit(width) * other.fit(width)
    }

    /// The unsigned quotient, which must fit in so many `bits`, and the remainder.
    pub fn divide(self, by: Word<'d>, bits: u32) -> [Word<'d>; 2] {
        let both = self.make(|it| it.divide((&self.id, self.width()), (&by.id, by.width()), bits));
        [both.fit(bits), both.high(by.width())]
    }

    /// The one of `rows` that it picks, in so many bits.
    pub fn look_up(self, width: u32, rows: impl IntoIterator<Item = BigInt>) -> Word<'d> {
        let mut rows: Vec<Int> = rows.into_iter().map(|row| Int::from_big(width, &row)).collect();
        rows.resize(1 << self.width(), Int::new(width, 0));
        self.make(|it| it.table((&self.id, self.width()), &rows))
    }

    /// Shifted by any `amount` that fits in as many bits as count its places.
    pub fn shifted(self, op: BinaryOp, amount: Word<'d>) -> Word<'d> {
        let span = self.width().max(1 << amount.width());
        self.fit(span).binary(op, amount.fit(span)).fit(self.width())
    }

    /// An unsigned number in `bits`, or the greatest there if it does not fit.
    pub fn clamped(self, bits: u32) -> Word<'d> {
        match self.width() > bits {
            true => self.fit(bits) | self.high(self.width() - bits).any().signed(bits),
            false => self,
        }
    }

    /// Shifted right by any unsigned `amount`, with the lowest bit sticky.
    pub fn shifted_out(self, amount: Word<'d>) -> Word<'d> {
        let amount = amount.clamped(places(self.width()));
        // Counting needs no amount, so it is done by the time that is.
        let (is_zero, zeros) = self.count_zeros(false);
        let width = zeros.width().max(amount.width());
        let is_lost = !is_zero & zeros.fit(width).below(amount.fit(width));
        self.shifted(BinaryOp::LShr, amount) | is_lost.fit(self.width())
    }

    /// How many bits lead up to the highest that is set. For 0 it is any number.
    pub fn leading_zeros(self) -> Word<'d> {
        self.count_zeros(true).1
    }

    /// Whether it is 0, and else its zeros at one end.
    fn count_zeros(self, from_top: bool) -> (Word<'d>, Word<'d>) {
        let (width, bits) = (self.width(), places(self.width()));
        if width == 1 {
            return (!self, self.like(0));
        }
        let half = 1 << (bits - 1);
        let halves = match from_top {
            true => [self.high(half), self.fit(width - half)],
            false => [self.fit(half), self.high(width - half)],
        };
        let [(is_empty, near), (is_also_empty, far)] = halves.map(|it| it.count_zeros(from_top));
        let count = match bits {
            1 => is_empty,
            _ => join([is_empty, is_empty.pick(far.fit(bits - 1), near)]),
        };
        (is_empty & is_also_empty, count)
    }
}

/// The bits that count the places of a word of this width.
pub(super) fn places(width: u32) -> u32 {
    width.next_power_of_two().ilog2().max(1)
}
