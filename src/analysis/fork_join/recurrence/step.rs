//! What one iteration does to some variables, as terms over them and over operands.

use super::prove::Prover;
use super::read::{Operand, Reader, Source};
use super::summary::Nested;
use super::terms::{Expr, Term, Terms};
use crate::analysis::Facts;
use crate::analysis::flow::passed_from;
use crate::ir::{Condition, Node, Value, Words};

/// The most cases that guards split a step into.
const MOST_CASES: usize = 32;

/// One variable of a step.
pub(super) struct State {
    /// It has no facts, so that no term relies on them.
    pub leaf: Term,
    /// What it starts as.
    pub initial: Option<Facts>,
    /// What it is between iterations.
    pub reached: Option<Facts>,
}

/// The guards that hold or not in one case, and the next values there.
pub(super) type Case = (Vec<(Term, bool)>, Vec<Term>);

pub(super) struct Step {
    pub terms: Terms,
    pub prover: Prover,
    pub state: Vec<State>,
    pub next: Vec<Term>,
    pub operands: Vec<Operand>,
    /// The inner loops whose outputs are among the operands.
    pub nested: Vec<Nested>,
}

impl Step {
    /// The step that takes `state` to `next`, or the node that no term describes. What can be
    /// computed from the values in `known` is not an operand of its own.
    pub(super) fn new(
        source: Source,
        state: &[Value],
        next: &[Value],
        known: &[Value],
    ) -> Result<Step, Node> {
        let mut reader = Reader::new(source, known);
        let mut states = Vec::new();
        for (&value, &next) in state.iter().zip(next) {
            let leaf = reader.state(value)?;
            let facts = |value: Value| source.ranges.facts(value);
            let initial = passed_from(source.graph, value).first().copied().and_then(facts);
            let reached = facts(value).zip(facts(next)).map(|(now, next)| now.join(next));
            states.push(State { leaf, initial, reached });
        }
        let mut nexts = Vec::new();
        for (state, &next) in states.iter().zip(next) {
            nexts.push(reader.assigned(next, state.leaf)?);
        }
        let Reader { mut terms, operands, nested, is_frozen, .. } = reader;
        let next = terms.replace(&nexts, (&[], &[]), !is_frozen);
        Ok(Step { terms, prover: Prover::new(true), state: states, next, operands, nested })
    }

    pub(super) fn leaves(&self) -> Vec<Term> {
        self.state.iter().map(|state| state.leaf).collect()
    }

    /// Whether it computes with floats, of which nothing can be proved.
    pub(super) fn has_floats(&self) -> bool {
        self.terms
            .within(&self.next)
            .into_iter()
            .any(|it| matches!(self.terms.expr(it), Expr::Float(..)))
    }

    /// The next values from `state`, which the loop itself need never reach.
    pub(super) fn after(&mut self, state: &[Term]) -> Vec<Term> {
        let leaves = self.leaves();
        self.terms.replace(&self.next, (&leaves, state), false)
    }

    /// Whether `a` and `b` are equal, one by one, wherever the bit `given` is set.
    pub(super) fn are_equal(&mut self, given: Term, a: &[Term], b: &[Term]) -> bool {
        let always = self.terms.int(1, 1);
        a.iter().zip(b).all(|(a, b)| {
            let is_equal = self.terms.compare(Condition::Eq, a, b);
            let goal = self.terms.select(&given, &is_equal, &always);
            self.prover.proves(&self.terms, goal)
        })
    }

    pub(super) fn are_always_equal(&mut self, a: &[Term], b: &[Term]) -> bool {
        let always = self.terms.int(1, 1);
        self.are_equal(always, a, b)
    }

    /// Splits `next` on its free bits, until none is left.
    pub(super) fn cases(&mut self, next: &[Term]) -> Option<Vec<Case>> {
        let (mut cases, mut pending) = (Vec::new(), vec![(Vec::new(), next.to_vec())]);
        while let Some((guards, next)) = pending.pop() {
            let mut frontier = self.terms.frontier(&next).into_iter();
            let Some(guard) = frontier.find(|&term| self.terms.width(term) == 1) else {
                cases.push((guards, next));
                continue;
            };
            if cases.len() + pending.len() >= MOST_CASES {
                return None;
            }
            for holds in [false, true] {
                let bit = self.terms.constant(holds.into());
                let next = self.terms.replace(&next, (&[guard], &[bit]), true);
                pending.push(([&guards[..], &[(guard, holds)]].concat(), next));
            }
        }
        Some(cases)
    }

    /// The one of `values` whose case it is.
    pub(super) fn choose(&mut self, cases: &[Case], values: &[Term]) -> Term {
        let [first, .., last] = cases else { return values[0] };
        let depth = first.0.iter().zip(&last.0).take_while(|(a, b)| a == b).count();
        let split = cases.partition_point(|case| case.0[depth].1);
        let yes = self.choose(&cases[..split], &values[..split]);
        let no = self.choose(&cases[split..], &values[split..]);
        self.terms.select(&first.0[depth].0, &yes, &no)
    }
}
