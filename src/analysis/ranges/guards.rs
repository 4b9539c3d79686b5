//! What the value of a predicate says about the integers that it was computed from.

use smallvec::SmallVec;

use super::{Facts, Solver, join, picked_arms};
use crate::analysis::induction::{extended, negated};
use crate::ir::{BinaryOp, Int, Op, Type, Value};

/// How many conjunctions deep a predicate is read.
const DEPTH: u32 = 3;

/// Narrower facts on some values of the predicate's region.
#[derive(Clone, Default)]
pub(super) struct Guard(SmallVec<[(Value, Facts); 4]>);

impl Guard {
    pub(super) fn narrow(&self, value: Value, facts: Facts) -> Facts {
        let about = self.0.iter().filter(|entry| entry.0 == value);
        about.fold(facts, |facts, entry| facts.meet(entry.1).unwrap_or(facts))
    }
}

impl Solver<'_> {
    /// For each value of `predicate`, what then holds, or `None` if it cannot be.
    pub(super) fn guards(&self, predicate: Value) -> SmallVec<[Option<Guard>; 2]> {
        let graph = self.graph;
        let Some(facts) = self.operand(predicate) else { return SmallVec::new() };
        let arms = graph.types().arms(graph.ty(predicate)).unwrap_or(0);
        let mut guards: SmallVec<[Option<Guard>; 2]> = (0..arms)
            .map(|arm| {
                let mut guard = Guard::default();
                let picked = Facts::exactly(&Int::new(facts.width(), arm.into()))?;
                self.assume(&mut guard, predicate, picked, DEPTH).map(|()| guard)
            })
            .collect();
        self.narrow_keys(predicate, &mut guards);
        guards
    }

    /// Gives each arm of a `match` the keys that pick it.
    fn narrow_keys(&self, predicate: Value, guards: &mut [Option<Guard>]) -> Option<()> {
        let node = self.graph.producer(predicate)?;
        let Op::Match(table) = self.graph.op(node)? else { return None };
        let key = self.graph.input(node, 0);
        let facts = self.operand(key)?;
        let mut keys = vec![None; guards.len()];
        for (case, arm) in table.cases.iter().filter(|(case, _)| facts.contains(case)) {
            keys[*arm as usize] = join(keys[*arm as usize], Facts::exactly(case));
        }
        if picked_arms(table, facts).any(|arm| arm == table.default) {
            keys[table.default as usize] = Some(facts);
        }
        for (slot, keys) in guards.iter_mut().zip(keys) {
            *slot = slot
                .take()
                .and_then(|mut guard| self.assume(&mut guard, key, keys?, 1).map(|()| guard));
        }
        Some(())
    }

    /// Notes that `value` is in `facts`, and what follows. It fails if that is impossible.
    fn assume(&self, guard: &mut Guard, value: Value, facts: Facts, depth: u32) -> Option<()> {
        let graph = self.graph;
        let facts = guard.narrow(value, self.operand(value)?).meet(facts)?;
        let Some(node) = graph.producer(value) else {
            guard.0.push((value, facts));
            return Some(());
        };
        if graph.constant(value).is_none() {
            guard.0.push((value, facts));
        }
        if let Some((narrow, signed)) = extended(graph, value).filter(|_| depth > 0) {
            let facts = self.operand(narrow)?.within(signed, facts.range(signed))?;
            return self.assume(guard, narrow, facts, depth - 1);
        }
        let is_truth = graph.ty(value) == Type::I1 && depth > 0;
        let Some(holds) = facts.constant().filter(|_| is_truth).map(|bit| !bit.is_zero()) else {
            return Some(());
        };
        if let Some(operand) = negated(graph, value) {
            return self.assume(guard, operand, Facts::exactly(&(!holds).into())?, depth - 1);
        }
        match graph.op(node) {
            Some(&Op::Compare(condition)) => {
                let condition = if holds { condition } else { condition.negated() };
                let (a, b) = (graph.input(node, 0), graph.input(node, 1));
                let Some((x, y)) = self.operand(a).zip(self.operand(b)) else { return Some(()) };
                self.assume(guard, a, x.given(condition, y)?, 1)?;
                self.assume(guard, b, y.given(condition.swapped(), x)?, 1)
            }
            Some(&Op::Binary(op)) if op == if holds { BinaryOp::And } else { BinaryOp::Or } => {
                graph.inputs(node).try_for_each(|part| self.assume(guard, part, facts, depth - 1))
            }
            _ => Some(()),
        }
    }
}
