//! A recurrence, as functions on summaries of runs of iterations.

use super::super::operator::{Operator, Tie};
use super::terms::Function;
use crate::ir::{Int, Node, Value, Words};

/// How some variables pass through a loop whose iterations can be summarized in any grouping.
///
/// An iteration is *lifted* to a summary, neighbouring summaries are *combined*, and a summary is
/// *applied* to the values that the variables really have before its first iteration.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Recurrence {
    /// The values of the body that an iteration's summary is made from. None of them depends on
    /// these variables.
    pub(crate) operands: Vec<Value>,
    /// Those that are computed only in some states, each with the gamma that decides on that.
    pub(crate) hidden: Vec<(Value, Node)>,
    pub(crate) family: Family,
    /// The inner loops that must start from their neutral values, for their outputs to be operands.
    pub(crate) nested: Vec<Nested>,
    pub(crate) restart: Option<Restart>,
    /// Whether it adds or subtracts one term in an iteration, and never wraps as a signed number.
    pub(crate) is_exact: bool,
    pub(super) lift: Function,
    pub(super) combine: Function,
    pub(super) apply: Function,
    pub(super) identity: Vec<Int>,
    pub(super) is_commutative: bool,
}

/// What a summary holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Family {
    /// One operand of the operator.
    Fold(Operator),
    /// A matrix and an offset.
    Linear,
    /// A factor and an offset, modulo a constant.
    Modular,
    /// A mask and the bits to flip.
    Bitwise,
    /// The latest value that was assigned.
    Latest,
    /// An offset and bounds.
    Clamp,
    /// The next state for each of so many.
    Table(usize),
    /// The operands of so many iterations.
    Best(usize, Tie),
}

impl Recurrence {
    /// The most iterations that one summary may stand for. A loop may have any number.
    pub(crate) const LONGEST_RUN: u64 = 1 << 30;

    /// The summary of the iteration that has these operands.
    pub(crate) fn lift<W: Words>(&self, words: &mut W, operands: &[W::Word]) -> Vec<W::Word> {
        self.lift.run(words, [operands, &[]])
    }

    /// The summary of one run and then another.
    pub(crate) fn combine<W: Words>(
        &self,
        words: &mut W,
        earlier: &[W::Word],
        later: &[W::Word],
    ) -> Vec<W::Word> {
        self.combine.run(words, [earlier, later])
    }

    /// The summary of no iterations.
    pub(crate) fn identity<W: Words>(&self, words: &mut W) -> Vec<W::Word> {
        self.identity.iter().map(|value| words.constant(value.clone())).collect()
    }

    /// The variables after the run, from what they are before it.
    pub(crate) fn apply<W: Words>(
        &self,
        words: &mut W,
        summary: &[W::Word],
        state: &[W::Word],
    ) -> Vec<W::Word> {
        self.apply.run(words, [summary, state])
    }

    /// Whether applying a summary takes several steps of the loop, one after another.
    pub(crate) fn replays(&self) -> bool {
        matches!(self.family, Family::Best(2.., _))
    }

    /// The bits in each word of a summary.
    pub fn summary_widths(&self) -> Vec<u32> {
        self.identity.iter().map(Int::width).collect()
    }

    /// Whether the iterations may be combined in any order.
    pub fn is_commutative(&self) -> bool {
        self.is_commutative
    }

    /// The operator, if a summary is one word that it both combines and applies.
    pub fn operator(&self) -> Option<Operator> {
        if let Family::Fold(operator) = self.family { Some(operator) } else { None }
    }
}

/// The loop may start from `neutral` values, if it drops its flags and what it gives is then
/// merged into the true initial values.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Restart {
    pub neutral: Vec<Int>,
    /// The position of the variable that `operator` folds. The others are its payloads.
    pub key: usize,
    pub operator: Operator,
    pub tie: Tie,
    /// Whether this holds only because the variable is 0 or 1.
    pub is_flag: bool,
}

impl Restart {
    pub(crate) fn merge<W: Words>(
        &self,
        words: &mut W,
        earlier: &[W::Word],
        later: &[W::Word],
    ) -> Vec<W::Word> {
        let (Some(beats), [_, _, ..]) = (self.operator.beats(), earlier) else {
            return vec![self.operator.apply(words, &earlier[0], &later[0])];
        };
        let (held, rival) =
            if self.tie == Tie::First { (earlier, later) } else { (later, earlier) };
        let wins = words.compare(beats, &rival[self.key], &held[self.key]);
        rival.iter().zip(held).map(|(rival, held)| words.select(&wins, rival, held)).collect()
    }
}

/// Variables of a loop that can be restarted, and that nothing else in it reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Nested {
    pub theta: Node,
    pub vars: Vec<usize>,
    pub restart: Restart,
    /// All other values that decide what they become.
    pub reads: Vec<Value>,
    /// The simple nodes that are computed from them.
    pub nodes: Vec<Node>,
    /// Whether they are integers, and nothing can trap if they start otherwise.
    pub is_speculatable: bool,
}
