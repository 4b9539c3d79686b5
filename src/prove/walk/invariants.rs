//! Ranges of the leader's loop variables. The analysis proposes them, and induction proves them.

use super::Walker;
use super::trace::Cycle;
use crate::analysis::Facts;
use crate::ir::BinaryOp::And;
use crate::ir::Condition::{self, Eq, Sge, Sle, Uge, Ule};
use crate::prove::judge::{Effort, Fact};
use crate::prove::model::{Sort, Word};
use crate::prove::solve::Term;
use crate::prove::words::Algebra;

/// One thing that may hold of a number.
#[derive(Clone, Copy)]
enum Bound {
    Compares(Condition, u64),
    /// These bits have this value.
    Bits(u64, u64),
    IsDefined,
}

impl Walker<'_> {
    /// Makes room at the start of an iteration for a fact on each variable.
    pub(super) fn reserve_facts(&mut self, count: usize) {
        let fact = Fact { guard: self.at.guard, time: self.state.io, claim: self.judge.model.yes };
        (0..count)
            .filter(|_| self.tactic.effort > Effort::Light)
            .for_each(|_| self.judge.facts.push(fact));
    }

    /// Assumes all bounds, and drops those that are not kept until the rest prove each other.
    pub(super) fn prove_ranges(&mut self) {
        let (cycles, mut claims) = (self.trace.cycles.clone(), Vec::new());
        for cycle in &cycles {
            for (index, variable) in cycle.variables.iter().enumerate() {
                let is_number = matches!(variable.sort, Sort::Bits(_))
                    && variable.words.head != variable.words.initial;
                if let Some(facts) =
                    self.programs.ranges().facts(variable.value).filter(|_| is_number)
                {
                    claims.push((cycle, index, bounds(facts)));
                }
            }
        }
        let mut is_stale = true;
        while std::mem::take(&mut is_stale) {
            for (cycle, index, bounds) in &claims {
                let head = cycle.variables[*index].words.head;
                let all: Vec<Term> = bounds.iter().map(|&bound| self.claim(bound, head)).collect();
                let claim = self.judge.model.all(&all);
                self.judge.facts.set_claim(cycle.start.facts + index, claim);
            }
            self.judge.forget();
            for (cycle, index, bounds) in &mut claims {
                let count = bounds.len();
                bounds.retain(|&bound| self.is_kept(cycle, *index, bound));
                is_stale |= bounds.len() < count;
            }
        }
    }

    fn is_kept(&mut self, cycle: &Cycle, index: usize, bound: Bound) -> bool {
        let words = cycle.variables[index].words;
        let repeats = self.judge.model.and(cycle.guard, cycle.repeat);
        let steps = [
            (cycle.guard, words.initial, cycle.state.initial.io, cycle.start.facts),
            (repeats, words.again, cycle.state.again.io, cycle.end.facts),
        ];
        let effort = std::mem::replace(&mut self.judge.effort, Effort::Fair);
        let is_kept = steps.into_iter().all(|(guard, word, now, horizon)| {
            let claim = self.claim(bound, word);
            self.judge.stand_at(now, horizon);
            self.judge.under(guard, |judge| judge.holds(claim))
        });
        self.judge.effort = effort;
        is_kept
    }

    fn claim(&mut self, bound: Bound, word: Word) -> Term {
        let model = &mut self.judge.model;
        let holds = match bound {
            Bound::IsDefined => return word.defined,
            Bound::Compares(condition, bits) => model.test_with(condition, word.bits, bits),
            Bound::Bits(mask, bits) => {
                let masked = model.op_with(And, word.bits, mask);
                model.test_with(Eq, masked, bits)
            }
        };
        let is_proper = model.is_proper(word);
        model.choose(is_proper, holds, model.yes)
    }
}

fn bounds(facts: Facts) -> Vec<Bound> {
    let (any, mut bounds) = (Facts::any(facts.width()), Vec::new());
    let is_signed = facts.range(true).0 < 0 && facts.range(true).1 >= 0 || facts.is_non_negative();
    let ((low, high), (least, greatest)) = (facts.range(is_signed), any.range(is_signed));
    let [above, below] = if is_signed { [Sge, Sle] } else { [Uge, Ule] };
    bounds.extend((low > least).then_some(Bound::Compares(above, low as u64)));
    bounds.extend((high < greatest).then_some(Bound::Compares(below, high as u64)));
    // The high bits follow from the range.
    let known = facts.zeros() | facts.ones();
    let spread = facts.range(false).0 as u64 ^ facts.range(false).1 as u64;
    let mask = known & u64::MAX.unbounded_shr(spread.leading_zeros());
    bounds.extend((mask != 0).then_some(Bound::Bits(mask, facts.ones() & mask)));
    bounds.extend((!bounds.is_empty()).then_some(Bound::IsDefined));
    bounds
}
