//! The kinds of stage and of reduce: what the iterations of a fork-join need of each other.

use super::super::Step;
use super::operator::{Operator, Tie};
use super::recurrence::Recurrence;
use crate::ir::{Int, Node};

/// Variables of a loop that depend on each other, or that are one recurrence.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Stage {
    /// Their indices among the theta's variables, in order.
    pub vars: Vec<usize>,
    /// What the iterations need of each other, once the earlier stages are done.
    pub kind: StageKind,
}

/// How the iterations of a stage can run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StageKind {
    /// Side by side: an induction, a last value, or a state without conflicts.
    Map,
    /// As a tree, since only the final values are needed.
    Reduce(Recurrence),
    /// As prefixes, since a later stage reads the running values.
    Scan(Recurrence),
    /// In any order, though they may update the same cells.
    Scatter(Scatter),
    /// Side by side, as long as the calls of `rivus.h` keep their order.
    Effects,
    /// One after another.
    Sequential(Dependence),
}

impl StageKind {
    /// `map`, `reduce`, `scan`, `scatter`, `effects` or `sequential`.
    pub fn name(&self) -> &'static str {
        match self {
            StageKind::Map => "map",
            StageKind::Reduce(_) => "reduce",
            StageKind::Scan(_) => "scan",
            StageKind::Scatter(_) => "scatter",
            StageKind::Effects => "effects",
            StageKind::Sequential(_) => "sequential",
        }
    }

    pub(crate) fn recurrence_mut(&mut self) -> Option<&mut Recurrence> {
        if let StageKind::Reduce(own) | StageKind::Scan(own) = self { Some(own) } else { None }
    }

    /// The recurrence of a reduce or a scan.
    pub fn recurrence(&self) -> Option<&Recurrence> {
        match self {
            StageKind::Reduce(recurrence) | StageKind::Scan(recurrence) => Some(recurrence),
            _ => None,
        }
    }
}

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
    /// Data in any other recurrence that nothing else reads. Its stage has that recurrence.
    Summarized,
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
}

/// Updates of memory that may be done in any order, as in a histogram.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Scatter {
    /// What the first update applies.
    pub operator: Operator,
    /// The load and the store of each update. The loaded value has no other use. If it is the
    /// operator's identity, the store writes what the iteration contributes, or does not happen.
    pub updates: Vec<(Node, Node)>,
    /// What each update applies. Updates that may collide have the same operator and type.
    pub operators: Vec<Operator>,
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
    /// The next value comes from this node, which no recurrence explains.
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

impl Dependence {
    /// Whether it may go away once the addresses are known.
    pub(crate) fn is_about_addresses(&self) -> bool {
        matches!(
            self,
            Dependence::Memory { .. } | Dependence::Aliasing(..) | Dependence::TooManyAccesses
        )
    }
}
