//! LLVM's pure integer intrinsics, each defined once in terms of plain arithmetic.
//!
//! The evaluator runs these definitions on constants, and the back ends on their own words.

use smallvec::{SmallVec, smallvec};

use super::BinaryOp::{Add, And, LShr, Mul, Or, Shl, Sub, URem, Xor};
use super::Condition::{Eq, Ne, Sgt, Slt, Ugt, Ult};
use super::{BinaryOp, Condition, FloatKind, FloatOp, Int};

/// A pure function on integers of one width, named as in LLVM.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Intrinsic {
    /// `a, b ->` the signed minimum.
    SMin,
    /// `a, b ->` the signed maximum.
    SMax,
    /// `a, b ->` the unsigned minimum.
    UMin,
    /// `a, b ->` the unsigned maximum.
    UMax,
    /// `a ->` its magnitude.
    Abs,
    /// `a ->` how many bits are set.
    CtPop,
    /// `a ->` how many leading bits are 0.
    Ctlz,
    /// `a ->` how many trailing bits are 0.
    Cttz,
    /// `a ->` its bytes in reverse.
    BSwap,
    /// `a ->` its bits in reverse.
    BitReverse,
    /// `high, low, amount ->` the high half of both shifted left.
    Fshl,
    /// `high, low, amount ->` the low half of both shifted right.
    Fshr,
    /// `a, b ->` the signed sum, clamped.
    #[strum(serialize = "sadd.sat")]
    SAddSat,
    /// `a, b ->` the unsigned sum, clamped.
    #[strum(serialize = "uadd.sat")]
    UAddSat,
    /// `a, b ->` the signed difference, clamped.
    #[strum(serialize = "ssub.sat")]
    SSubSat,
    /// `a, b ->` the unsigned difference, clamped.
    #[strum(serialize = "usub.sat")]
    USubSat,
    /// `a, b -> sum, i1`: whether it wrapped as signed.
    #[strum(serialize = "sadd.with.overflow")]
    SAddOverflow,
    /// `a, b -> sum, i1`: whether it wrapped as unsigned.
    #[strum(serialize = "uadd.with.overflow")]
    UAddOverflow,
    /// `a, b -> difference, i1`: whether it wrapped as signed.
    #[strum(serialize = "ssub.with.overflow")]
    SSubOverflow,
    /// `a, b -> difference, i1`: whether it wrapped as unsigned.
    #[strum(serialize = "usub.with.overflow")]
    USubOverflow,
    /// `a, b -> product, i1`: whether it wrapped as signed.
    #[strum(serialize = "smul.with.overflow")]
    SMulOverflow,
    /// `a, b -> product, i1`: whether it wrapped as unsigned.
    #[strum(serialize = "umul.with.overflow")]
    UMulOverflow,
}

/// Wrapping integer arithmetic on some representation of words. The definitions below never
/// shift by the width or more, nor divide by 0.
pub(crate) trait Words {
    type Word: Clone;

    fn constant(&mut self, value: Int) -> Self::Word;
    fn binary(&mut self, op: BinaryOp, a: &Self::Word, b: &Self::Word) -> Self::Word;
    fn compare(&mut self, condition: Condition, a: &Self::Word, b: &Self::Word) -> Self::Word;
    fn select(&mut self, condition: &Self::Word, yes: &Self::Word, no: &Self::Word) -> Self::Word;
    fn resize(&mut self, a: &Self::Word, width: u32, signed: bool) -> Self::Word;

    /// The same on the bits of two floats, for words that the plan of a loop runs on.
    fn float(&mut self, op: FloatOp, _: FloatKind, _: &Self::Word, _: &Self::Word) -> Self::Word {
        unreachable!("only a plan has an `{op}`")
    }
}

impl Intrinsic {
    /// The number of operands.
    pub fn arity(self) -> usize {
        use Intrinsic::*;
        match self {
            Abs | CtPop | Ctlz | Cttz | BSwap | BitReverse => 1,
            Fshl | Fshr => 3,
            _ => 2,
        }
    }

    /// Whether there is a second output, which tells of overflow.
    pub fn reports_overflow(self) -> bool {
        self.checked().is_some()
    }

    fn checked(self) -> Option<(BinaryOp, bool)> {
        Some(match self {
            Intrinsic::SAddOverflow => (Add, true),
            Intrinsic::UAddOverflow => (Add, false),
            Intrinsic::SSubOverflow => (Sub, true),
            Intrinsic::USubOverflow => (Sub, false),
            Intrinsic::SMulOverflow => (Mul, true),
            Intrinsic::UMulOverflow => (Mul, false),
            _ => return None,
        })
    }

    /// Computes the outputs from operands of `width` bits.
    pub(crate) fn expand<W: Words>(
        self,
        words: &mut W,
        width: u32,
        operands: &[W::Word],
    ) -> SmallVec<[W::Word; 2]> {
        let mut at = AtWidth { words, width };
        let (a, b) = (&operands[0], &operands[1 % operands.len()]);
        if let Some((op, signed)) = self.checked() {
            return at.checked(op, signed, a, b).into();
        }
        smallvec![match self {
            Intrinsic::SMin => at.pick(Slt, a, b),
            Intrinsic::SMax => at.pick(Sgt, a, b),
            Intrinsic::UMin => at.pick(Ult, a, b),
            Intrinsic::UMax => at.pick(Ugt, a, b),
            Intrinsic::Abs => at.abs(a),
            Intrinsic::CtPop => at.count_ones(a),
            Intrinsic::Ctlz => at.count_zeros(LShr, a),
            Intrinsic::Cttz => at.count_zeros(Shl, a),
            Intrinsic::BSwap => at.reverse(8, a),
            Intrinsic::BitReverse => at.reverse(1, a),
            Intrinsic::Fshl => at.funnel([Shl, LShr], a, b, &operands[2]),
            Intrinsic::Fshr => at.funnel([LShr, Shl], b, a, &operands[2]),
            Intrinsic::SAddSat => at.saturating(Add, true, a, b),
            Intrinsic::UAddSat => at.saturating(Add, false, a, b),
            Intrinsic::SSubSat => at.saturating(Sub, true, a, b),
            Intrinsic::USubSat => at.saturating(Sub, false, a, b),
            _ => unreachable!("the checked operations are handled above"),
        }]
    }
}

struct AtWidth<'a, W> {
    words: &'a mut W,
    width: u32,
}

impl<W: Words> AtWidth<'_, W> {
    fn number(&mut self, value: impl Into<i128>) -> W::Word {
        self.words.constant(Int::new(self.width, value.into()))
    }

    fn with(&mut self, op: BinaryOp, a: &W::Word, value: impl Into<i128>) -> W::Word {
        let value = self.number(value);
        self.words.binary(op, a, &value)
    }

    fn is_negative(&mut self, a: &W::Word) -> W::Word {
        let zero = self.number(0);
        self.words.compare(Slt, a, &zero)
    }

    fn pick(&mut self, condition: Condition, a: &W::Word, b: &W::Word) -> W::Word {
        let holds = self.words.compare(condition, a, b);
        self.words.select(&holds, a, b)
    }

    fn abs(&mut self, a: &W::Word) -> W::Word {
        let (negative, zero) = (self.is_negative(a), self.number(0));
        let negated = self.words.binary(Sub, &zero, a);
        self.words.select(&negative, &negated, a)
    }

    fn count_ones(&mut self, a: &W::Word) -> W::Word {
        (0..self.width).fold(self.number(0), |count, index| {
            let shifted = self.with(LShr, a, index);
            let bit = self.with(And, &shifted, 1);
            self.words.binary(Add, &count, &bit)
        })
    }

    /// Spreads each set bit in the direction of `shift`, and counts what stays clear.
    fn count_zeros(&mut self, shift: BinaryOp, a: &W::Word) -> W::Word {
        let mut spread = a.clone();
        for step in 0..self.width.next_power_of_two().ilog2() {
            let shifted = self.with(shift, &spread, 1u32 << step);
            spread = self.words.binary(Or, &spread, &shifted);
        }
        let clear = self.with(Xor, &spread, -1);
        self.count_ones(&clear)
    }

    fn reverse(&mut self, unit: u32, a: &W::Word) -> W::Word {
        (0..self.width / unit).fold(self.number(0), |reversed, index| {
            let shifted = self.with(LShr, a, index * unit);
            let part = self.with(And, &shifted, (1u32 << unit) - 1);
            let placed = self.with(Shl, &part, self.width - (index + 1) * unit);
            self.words.binary(Or, &reversed, &placed)
        })
    }

    fn funnel(
        &mut self,
        shifts: [BinaryOp; 2],
        main: &W::Word,
        fill: &W::Word,
        by: &W::Word,
    ) -> W::Word {
        if self.width == 1 {
            return main.clone();
        }
        let by = self.with(URem, by, self.width);
        let kept = self.words.binary(shifts[0], main, &by);
        // Two steps, because one could be as long as the width.
        let (last, stepped) = (self.number(self.width - 1), self.with(shifts[1], fill, 1));
        let rest = self.words.binary(Sub, &last, &by);
        let filled = self.words.binary(shifts[1], &stepped, &rest);
        self.words.binary(Or, &kept, &filled)
    }

    /// The wrapped result, and whether the exact one differs.
    fn checked(&mut self, op: BinaryOp, signed: bool, a: &W::Word, b: &W::Word) -> [W::Word; 2] {
        let result = self.words.binary(op, a, b);
        let wrapped = match (op, signed) {
            (Add, false) => self.words.compare(Ult, &result, a),
            (Sub, false) => self.words.compare(Ult, a, b),
            (Add | Sub, true) => {
                let (fell, negative) = (self.words.compare(Slt, &result, a), self.is_negative(b));
                let zero = self.number(0);
                let should_fall =
                    if op == Add { negative } else { self.words.compare(Sgt, b, &zero) };
                self.words.compare(Ne, &fell, &should_fall)
            }
            // A back end has no words of twice this width.
            (_, false) if self.width > 32 => self.product_wraps(a, b),
            (_, true) if self.width > 32 => self.signed_product_wraps(a, b),
            _ => {
                let [a, b, result] =
                    [a, b, &result].map(|x| self.words.resize(x, 2 * self.width, signed));
                let exact = self.words.binary(op, &a, &b);
                self.words.compare(Ne, &exact, &result)
            }
        };
        [result, wrapped]
    }

    /// Unless the leading zeros already tell, `a` times half of `b` is exact, and tells.
    fn product_wraps(&mut self, a: &W::Word, b: &W::Word) -> W::Word {
        let [a_zeros, b_zeros] = [a, b].map(|x| self.count_zeros(LShr, x));
        let (zeros, least) =
            (self.words.binary(Add, &a_zeros, &b_zeros), self.number(self.width - 1));
        let is_long = self.words.compare(Ult, &zeros, &least);
        let (half, odd) = (self.with(LShr, b, 1), self.with(And, b, 1));
        let [half, rest] = [half, odd].map(|part| self.words.binary(Mul, a, &part));
        let (is_large, even) = (self.is_negative(&half), self.with(Shl, &half, 1));
        let [_, carries] = self.checked(Add, false, &even, &rest);
        let either = self.words.binary(Or, &is_long, &is_large);
        self.words.binary(Or, &either, &carries)
    }

    /// A negative product may be one greater in magnitude than a positive one.
    fn signed_product_wraps(&mut self, a: &W::Word, b: &W::Word) -> W::Word {
        let (signs, ones) = (self.words.binary(Xor, a, b), self.number(-1));
        let [greatest, differ] =
            [(&ones, 1), (&signs, self.width - 1)].map(|(x, by)| self.with(LShr, x, by));
        let limit = self.words.binary(Add, &greatest, &differ);
        let [a, b] = [a, b].map(|x| self.abs(x));
        let [magnitude, wraps] = self.checked(Mul, false, &a, &b);
        let exceeds = self.words.compare(Ugt, &magnitude, &limit);
        self.words.binary(Or, &wraps, &exceeds)
    }

    fn saturating(&mut self, op: BinaryOp, signed: bool, a: &W::Word, b: &W::Word) -> W::Word {
        let [result, wrapped] = self.checked(op, signed, a, b);
        let limit = if signed {
            // A signed result that wrapped has the wrong sign.
            let (one, zero) = (self.number(1), self.number(0));
            let least = self.with(Shl, &one, self.width - 1);
            let greatest = self.with(Xor, &least, -1);
            let sign = self.words.binary(And, &result, &least);
            let fell = self.words.compare(Eq, &sign, &zero);
            self.words.select(&fell, &least, &greatest)
        } else {
            self.number(if op == Add { -1 } else { 0 })
        };
        self.words.select(&wrapped, &limit, &result)
    }
}
