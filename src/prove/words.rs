//! The operators that rules and programs are explained in, on words of 1 to 64 bits.
//!
//! They are total, as in SMT-LIB: a division by 0 and a shift by the width or more have a value.
//! A truth value is a word of one bit.

use crate::ir::{BinaryOp, Condition, Int, Words, mask};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Operator {
    Binary(BinaryOp),
    Compare(Condition),
    Select,
    /// Truncates, or extends with zeros.
    Resize,
    /// Truncates, or extends with the sign.
    SignExtend,
    /// Whether the unsigned product wraps.
    ProductWraps,
    AtMostOneBit,
    LeadingZeros,
    TrailingZeros,
}

/// A word whose bits are known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Known {
    pub width: u32,
    pub bits: u64,
}

impl Known {
    pub(crate) fn new(width: u32, bits: u64) -> Known {
        Known { width, bits: bits & mask(width) }
    }

    pub(crate) fn of(int: &Int) -> Option<Known> {
        Some(Known { width: int.width(), bits: int.to_u64().filter(|_| int.width() <= 64)? })
    }

    pub(crate) fn int(self) -> Int {
        Int::new(self.width, self.bits.into())
    }

    pub(crate) fn signed(self) -> i64 {
        (self.bits as i64) << (64 - self.width) >> (64 - self.width)
    }
}

impl Operator {
    pub(crate) fn arity(self) -> usize {
        match self {
            Operator::Select => 3,
            Operator::Binary(_) | Operator::Compare(_) | Operator::ProductWraps => 2,
            _ => 1,
        }
    }

    pub(crate) fn evaluate(self, width: u32, operands: &[Known]) -> Known {
        let (a, b) = (operands[0], operands[1 % operands.len()]);
        let bits = match self {
            Operator::Binary(op) => binary(op, a, b),
            Operator::Compare(condition) if condition.is_signed() => {
                condition.holds(a.signed().cmp(&b.signed())).into()
            }
            Operator::Compare(condition) => condition.holds(a.bits.cmp(&b.bits)).into(),
            Operator::Select => operands[2 - a.bits as usize].bits,
            Operator::Resize => a.bits,
            Operator::SignExtend => a.signed() as u64,
            Operator::ProductWraps => {
                a.bits.checked_mul(b.bits).is_none_or(|product| product > mask(a.width)).into()
            }
            Operator::AtMostOneBit => (a.bits.count_ones() <= 1).into(),
            Operator::LeadingZeros => (a.bits.leading_zeros() - (64 - a.width)).into(),
            Operator::TrailingZeros => a.bits.trailing_zeros().min(a.width).into(),
        };
        Known::new(width, bits)
    }
}

fn binary(op: BinaryOp, a: Known, b: Known) -> u64 {
    let (x, y, amount) = (a.bits, b.bits, b.bits.min(64) as u32);
    match op {
        BinaryOp::Add => x.wrapping_add(y),
        BinaryOp::Sub => x.wrapping_sub(y),
        BinaryOp::Mul => x.wrapping_mul(y),
        BinaryOp::UDiv => x.checked_div(y).unwrap_or(u64::MAX),
        BinaryOp::URem => x.checked_rem(y).unwrap_or(x),
        BinaryOp::SDiv if y == 0 => (if a.signed() < 0 { 1 } else { -1i64 }) as u64,
        BinaryOp::SDiv => a.signed().wrapping_div(b.signed()) as u64,
        BinaryOp::SRem if y == 0 => x,
        BinaryOp::SRem => a.signed().wrapping_rem(b.signed()) as u64,
        BinaryOp::Shl => x.unbounded_shl(amount),
        BinaryOp::LShr => x.unbounded_shr(amount),
        BinaryOp::AShr => a.signed().unbounded_shr(amount) as u64,
        BinaryOp::And => x & y,
        BinaryOp::Or => x | y,
        BinaryOp::Xor => x ^ y,
    }
}

/// Words of some kind: known ones for applying a rule, and terms for proving it.
///
/// A term's width may be only a name, so nothing computes with one: `size` gives it as a word.
pub(crate) trait Algebra {
    type Word: Copy;

    fn int(&mut self, width: u32, bits: u64) -> Self::Word;
    fn width(&self, word: Self::Word) -> u32;
    fn apply(&mut self, operator: Operator, width: u32, operands: &[Self::Word]) -> Self::Word;

    fn truth(&mut self, holds: bool) -> Self::Word {
        self.int(1, holds.into())
    }

    fn op(&mut self, op: BinaryOp, a: Self::Word, b: Self::Word) -> Self::Word {
        self.apply(Operator::Binary(op), self.width(a), &[a, b])
    }

    fn op_with(&mut self, op: BinaryOp, a: Self::Word, bits: u64) -> Self::Word {
        let b = self.int(self.width(a), bits);
        self.op(op, a, b)
    }

    fn test(&mut self, condition: Condition, a: Self::Word, b: Self::Word) -> Self::Word {
        self.apply(Operator::Compare(condition), 1, &[a, b])
    }

    fn test_with(&mut self, condition: Condition, a: Self::Word, bits: u64) -> Self::Word {
        let b = self.int(self.width(a), bits);
        self.test(condition, a, b)
    }

    fn choose(&mut self, condition: Self::Word, yes: Self::Word, no: Self::Word) -> Self::Word {
        self.apply(Operator::Select, self.width(yes), &[condition, yes, no])
    }

    fn convert(&mut self, a: Self::Word, width: u32, signed: bool) -> Self::Word {
        self.apply(if signed { Operator::SignExtend } else { Operator::Resize }, width, &[a])
    }

    /// The number `width`, in that many bits.
    fn size(&mut self, width: u32) -> Self::Word {
        let zero = self.int(width, 0);
        self.apply(Operator::LeadingZeros, width, &[zero])
    }

    /// The least signed number.
    fn least(&mut self, width: u32) -> Self::Word {
        let ones = self.int(width, u64::MAX);
        let greatest = self.op_with(BinaryOp::LShr, ones, 1);
        self.not(greatest)
    }

    fn not(&mut self, a: Self::Word) -> Self::Word {
        self.op_with(BinaryOp::Xor, a, u64::MAX)
    }

    fn and(&mut self, a: Self::Word, b: Self::Word) -> Self::Word {
        self.op(BinaryOp::And, a, b)
    }

    fn or(&mut self, a: Self::Word, b: Self::Word) -> Self::Word {
        self.op(BinaryOp::Or, a, b)
    }

    fn all(&mut self, truths: &[Self::Word]) -> Self::Word {
        let start = self.truth(true);
        truths.iter().fold(start, |all, &next| self.and(all, next))
    }

    fn implies(&mut self, premises: &[Self::Word], conclusions: &[Self::Word]) -> Self::Word {
        let (premise, conclusion) = (self.all(premises), self.all(conclusions));
        let fails = self.not(premise);
        self.or(fails, conclusion)
    }

    fn negate(&mut self, a: Self::Word) -> Self::Word {
        let zero = self.int(self.width(a), 0);
        self.op(BinaryOp::Sub, zero, a)
    }

    fn negate_if(&mut self, condition: Self::Word, a: Self::Word) -> Self::Word {
        let negated = self.negate(a);
        self.choose(condition, negated, a)
    }

    fn is_negative(&mut self, a: Self::Word) -> Self::Word {
        self.test_with(Condition::Slt, a, 0)
    }

    fn magnitude(&mut self, a: Self::Word) -> Self::Word {
        let is_negative = self.is_negative(a);
        self.negate_if(is_negative, a)
    }

    /// Whether the exact sum, difference, product or left shift fits.
    fn fits(&mut self, op: BinaryOp, signed: bool, a: Self::Word, b: Self::Word) -> Self::Word {
        let result = self.op(op, a, b);
        match (op, signed) {
            (BinaryOp::Add, false) => self.test(Condition::Uge, result, a),
            (BinaryOp::Sub, false) => self.test(Condition::Uge, a, b),
            (BinaryOp::Add | BinaryOp::Sub, true) => {
                let [a, b, result] = [a, b, result].map(|word| self.is_negative(word));
                let alike = if op == BinaryOp::Add { Condition::Eq } else { Condition::Ne };
                let (may_wrap, keeps) =
                    (self.test(alike, a, b), self.test(Condition::Eq, a, result));
                self.implies(&[may_wrap], &[keeps])
            }
            (BinaryOp::Mul, false) => {
                let wraps = self.apply(Operator::ProductWraps, 1, &[a, b]);
                self.not(wraps)
            }
            (BinaryOp::Mul, true) => {
                let signs = [a, b].map(|word| self.is_negative(word));
                let is_negative = self.test(Condition::Ne, signs[0], signs[1]);
                let (a, b, limit) =
                    (self.magnitude(a), self.magnitude(b), self.least(self.width(a)));
                let (exact, size) = (self.fits(op, false, a, b), self.op(op, a, b));
                let [reaches, below] =
                    [Condition::Ule, Condition::Ult].map(|test| self.test(test, size, limit));
                let within = self.choose(is_negative, reaches, below);
                self.and(exact, within)
            }
            _ => {
                let back = self.op(if signed { BinaryOp::AShr } else { BinaryOp::LShr }, result, b);
                self.test(Condition::Eq, back, a)
            }
        }
    }
}

/// The algebra of [`Known`] words.
pub(crate) struct Numbers;

impl Algebra for Numbers {
    type Word = Known;

    fn int(&mut self, width: u32, bits: u64) -> Known {
        Known::new(width, bits)
    }

    fn width(&self, word: Known) -> u32 {
        word.width
    }

    fn apply(&mut self, operator: Operator, width: u32, operands: &[Known]) -> Known {
        operator.evaluate(width, operands)
    }
}

/// Lets the IR's definitions of its intrinsics run in an algebra.
pub(crate) struct Expander<'a, A>(pub &'a mut A);

impl<A: Algebra> Words for Expander<'_, A> {
    type Word = A::Word;

    fn constant(&mut self, value: Int) -> A::Word {
        let bits = value.to_u64().expect("these intrinsics keep to their operands' width");
        self.0.int(value.width(), bits)
    }

    fn binary(&mut self, op: BinaryOp, a: &A::Word, b: &A::Word) -> A::Word {
        self.0.op(op, *a, *b)
    }

    fn compare(&mut self, condition: Condition, a: &A::Word, b: &A::Word) -> A::Word {
        self.0.test(condition, *a, *b)
    }

    fn select(&mut self, condition: &A::Word, yes: &A::Word, no: &A::Word) -> A::Word {
        self.0.choose(*condition, *yes, *no)
    }

    fn resize(&mut self, a: &A::Word, width: u32, signed: bool) -> A::Word {
        self.0.convert(*a, width, signed)
    }
}
