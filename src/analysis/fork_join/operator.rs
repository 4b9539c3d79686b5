//! The operators that fold one word into another.

use num_bigint::BigInt;

use crate::analysis::Facts;
use crate::ir::eval::float;
use crate::ir::{BinaryOp, Condition, FloatKind, FloatOp, Int, Intrinsic, Op, Words};

/// An associative and commutative operation. Sums and products of integers wrap. Those of floats
/// are associative only where the program allows that.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs, reason = "these are LLVM's operations of the same names")]
#[non_exhaustive]
pub enum Operator {
    Add,
    Mul,
    And,
    Or,
    Xor,
    SMin,
    SMax,
    UMin,
    UMax,
    FAdd(FloatKind),
    FMul(FloatKind),
}

impl Operator {
    const ALL: [Operator; 9] = {
        use Operator::*;
        [Add, Mul, And, Or, Xor, SMin, SMax, UMin, UMax]
    };

    pub(super) const ORDERS: [Operator; 4] =
        [Operator::SMin, Operator::SMax, Operator::UMin, Operator::UMax];

    /// The operation that computes it.
    pub fn op(self) -> Op {
        match self {
            Operator::Add => Op::Binary(BinaryOp::Add),
            Operator::Mul => Op::Binary(BinaryOp::Mul),
            Operator::And => Op::Binary(BinaryOp::And),
            Operator::Or => Op::Binary(BinaryOp::Or),
            Operator::Xor => Op::Binary(BinaryOp::Xor),
            Operator::SMin => Op::Intrinsic(Intrinsic::SMin),
            Operator::SMax => Op::Intrinsic(Intrinsic::SMax),
            Operator::UMin => Op::Intrinsic(Intrinsic::UMin),
            Operator::UMax => Op::Intrinsic(Intrinsic::UMax),
            Operator::FAdd(_) => Op::Float(FloatOp::FAdd),
            Operator::FMul(_) => Op::Float(FloatOp::FMul),
        }
    }

    /// The operand that leaves the other as it is.
    pub fn identity(self, width: u32) -> Int {
        let sign = || BigInt::from(1) << width.saturating_sub(1);
        match self {
            Operator::Add | Operator::Or | Operator::Xor | Operator::UMax => Int::new(width, 0),
            Operator::Mul => Int::new(width, 1),
            // Only -0 leaves both zeros as they are.
            Operator::FAdd(_) => Int::from_big(width, &sign()),
            // A pair of doubles starts with the greater.
            Operator::FMul(FloatKind::DoubleDouble) => Int::new(width, 1f64.to_bits().into()),
            Operator::FMul(kind) => {
                float::from_integer(kind, &true.into(), false).expect("it has a 1")
            }
            Operator::And | Operator::UMin => Int::new(width, -1),
            Operator::SMin => Int::from_big(width, &(sign() - 1)),
            Operator::SMax => Int::from_big(width, &sign()),
        }
    }

    /// The kind of its operands, if they are floats.
    pub(crate) fn float(self) -> Option<FloatKind> {
        if let Operator::FAdd(kind) | Operator::FMul(kind) = self { Some(kind) } else { None }
    }

    pub(super) fn of(op: BinaryOp) -> Option<Operator> {
        Operator::ALL.into_iter().find(|operator| operator.op() == Op::Binary(op))
    }

    /// The minimum or maximum that takes an operand of which `order` holds against the other.
    pub(super) fn picking(order: Condition) -> Option<Operator> {
        let suits = |beats: Condition| [beats, beats.swapped().negated()].contains(&order);
        Operator::ORDERS.into_iter().find(|operator| operator.beats().is_some_and(suits))
    }

    /// For a minimum or maximum, what holds of an operand that is better than the other.
    pub(super) fn beats(self) -> Option<Condition> {
        match self {
            Operator::SMin => Some(Condition::Slt),
            Operator::SMax => Some(Condition::Sgt),
            Operator::UMin => Some(Condition::Ult),
            Operator::UMax => Some(Condition::Ugt),
            _ => None,
        }
    }

    /// For a minimum or maximum, the one of `values` that beats none of the others.
    pub(super) fn worst(self, values: Facts) -> Option<Int> {
        let (low, high) = values.range(self.beats()?.is_signed());
        let is_min = matches!(self, Operator::SMin | Operator::UMin);
        Some(Int::new(values.width(), if is_min { high } else { low }))
    }

    pub(crate) fn apply<W: Words>(self, words: &mut W, a: &W::Word, b: &W::Word) -> W::Word {
        match (self.op(), self.float()) {
            (Op::Binary(op), _) => return words.binary(op, a, b),
            (Op::Float(op), Some(kind)) => return words.float(op, kind, a, b),
            _ => {}
        }
        let wins = words.compare(self.beats().expect("the others are minima and maxima"), b, a);
        words.select(&wins, b, a)
    }
}

/// Which of several equal candidates wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Tie {
    /// The earliest; the initial value comes before all.
    First,
    /// The latest.
    Last,
}
