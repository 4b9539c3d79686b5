//! The kinds of reduce: what the iterations of a fork-join need of each other.

use super::super::Step;
use crate::ir::{BinaryOp, Int, Intrinsic, Node, Op, extremes};

/// How a variable passes from one iteration to the next.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReduceKind {
    /// A state. No iteration touches memory that another one writes.
    Parallel,
    /// Data that the body never reads. The last iteration gives the output.
    Last,
    /// Data that gains the same in each iteration, so the body may read it freely.
    Induction(Step),
    /// Data that folds one contribution per iteration, and that nothing else reads.
    Associative(Fold),
    /// A minimum or maximum with payloads, or one of those payloads.
    Extremum(Extremum),
    /// Memory where iterations collide only in updates of the form `*p = *p op x`.
    Scatter(Scatter),
    /// Each iteration waits for the one before.
    Sequential(Dependence),
}

impl ReduceKind {
    /// `parallel`, `associative` or `sequential`.
    pub fn name(&self) -> &'static str {
        match self {
            ReduceKind::Parallel | ReduceKind::Last => "parallel",
            ReduceKind::Sequential(_) => "sequential",
            _ => "associative",
        }
    }

    /// The operator of an associative reduce.
    pub fn operator(&self) -> Option<Operator> {
        match self {
            ReduceKind::Induction(_) => Some(Operator::Add),
            ReduceKind::Associative(Fold { operator, .. })
            | ReduceKind::Extremum(Extremum { operator, .. })
            | ReduceKind::Scatter(Scatter { operator, .. }) => Some(*operator),
            _ => None,
        }
    }
}

/// An associative and commutative operation on integers. Sums and products wrap.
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
}

impl Operator {
    const ALL: [Operator; 9] = {
        use Operator::*;
        [Add, Mul, And, Or, Xor, SMin, SMax, UMin, UMax]
    };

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
        }
    }

    /// The operand that leaves the other as it is.
    pub fn identity(self, width: u32) -> Int {
        match self {
            Operator::Add | Operator::Or | Operator::Xor | Operator::UMax => Int::new(width, 0),
            Operator::Mul => Int::new(width, 1),
            Operator::And | Operator::UMin => Int::new(width, -1),
            Operator::SMin | Operator::SMax if width > 64 => {
                let least = num_bigint::BigInt::from(1) << (width - 1);
                Int::from_big(width, &(least - u8::from(self == Operator::SMin)))
            }
            Operator::SMin => Int::new(width, extremes(width, true).1),
            Operator::SMax => Int::new(width, extremes(width, true).0),
        }
    }

    /// The operator that `op` applies to its operand at `index`.
    pub(super) fn applied(op: &Op, index: usize) -> Option<Operator> {
        match (op, index) {
            (Op::Binary(BinaryOp::Sub), 0) => Some(Operator::Add),
            (Op::Binary(BinaryOp::Shl), 0) => Some(Operator::Mul),
            _ => Operator::ALL.into_iter().find(|operator| operator.op() == *op),
        }
    }

    /// For a minimum or maximum, whether it reads its operands as signed.
    pub(super) fn order(self) -> Option<bool> {
        match self {
            Operator::SMin | Operator::SMax => Some(true),
            Operator::UMin | Operator::UMax => Some(false),
            _ => None,
        }
    }
}

/// If the body turns `r` into `next(r)`, then `next(r) = r operator next(identity)`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fold {
    /// What combines the contributions.
    pub operator: Operator,
    /// The operator's identity; for a flag that is only ever 0 or 1, its identity on those.
    pub identity: Int,
}

/// A key that keeps the best candidate, and payloads that are assigned whenever it is.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Extremum {
    /// The index of the variable that is compared.
    pub key: usize,
    /// The indices of the variables that come along.
    pub payloads: Vec<usize>,
    /// A minimum or a maximum.
    pub operator: Operator,
    /// Whose payloads stay when keys are equal.
    pub tie: Tie,
    /// The comparisons of a candidate with the key, each with the result that takes the candidate.
    pub(crate) tests: Vec<(Node, bool)>,
    /// Whether an iteration has only one candidate.
    pub(crate) once: bool,
    /// Whether some other condition can pass a candidate over.
    pub(crate) guarded: bool,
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

/// Updates of memory that may be done in any order, as in a histogram.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Scatter {
    /// What each update applies.
    pub operator: Operator,
    /// The load and the store of each update. The loaded value has no other use.
    pub updates: Vec<(Node, Node)>,
}

/// Why a reduce is sequential.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Dependence {
    /// This node's effects keep their order, or are not known.
    Effect(Node),
    /// These accesses, one of them a write, may touch the same bytes in different iterations.
    #[non_exhaustive]
    Memory {
        /// The access of the earlier iteration.
        earlier: Node,
        /// The access of the later one.
        later: Node,
    },
    /// These accesses, one of them a write, go through pointers that may lead to the same object.
    Aliasing(Node, Node),
    /// There are too many accesses to test every pair.
    TooManyAccesses,
    /// The next value comes from this node, which no associative operator explains.
    Operation(Node),
    /// The next value does not come from the variable, but the next iteration reads it.
    Delayed,
    /// The variable and the one with this index depend on each other.
    Coupled(usize),
    /// The reduce would be associative, but its running value is needed too: a prefix scan.
    #[non_exhaustive]
    Observed {
        /// The index of a variable that needs it.
        by: usize,
        /// What the reduce would be.
        scan: Box<ReduceKind>,
    },
}
