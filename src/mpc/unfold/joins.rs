//! The reduces and scans of a loop that is unrolled.
//!
//! The summaries of its iterations are merged like the digits of a counter. A reduce joins what is
//! left when the loop ends, which makes a tree. A scan applies the last run to the values before
//! it.

use super::integer::Typed;
use super::script::{Script, Step};
use super::value::Val;
use super::{Flow, Unfolder, Vals};
use crate::analysis::{Operator, Recurrence, Stage, StageKind};
use crate::mpc::circuit::Op;

/// For each stage, the runs that the iterations so far have been merged into, the longest first.
pub(super) struct Joins {
    runs: Vec<Vec<Run>>,
    /// How many iterations are to come before it is settled, or 0 if that is not known.
    left: u64,
}

impl Joins {
    pub(super) fn new(count: Option<u64>) -> Joins {
        Joins { runs: Vec::new(), left: count.unwrap_or(0) }
    }
}

struct Run {
    count: u64,
    summary: Vec<Typed>,
    before: Vec<Typed>,
}

impl Unfolder<'_> {
    /// Like [`Unfolder::iterate`], but a reduce has its next values only once it is settled.
    pub(super) fn iterate_joined(
        &mut self,
        step: &Step,
        body: &Script,
        values: &[Val],
        joins: &mut Joins,
    ) -> Flow<(Val, Vals)> {
        let stages = self.fork_joins.stages(step.node);
        if self.options.in_order || !stages.iter().any(|stage| stage.kind.recurrence().is_some()) {
            return self.iterate(step, body, values);
        }
        let mut operands = self.iterate_for(step, body, values, &body.operands)?;
        let mut next = operands.pop().expect("the results come last");
        let repeat = next.remove(0);
        joins.runs.resize_with(stages.len(), Vec::new);
        joins.left = joins.left.saturating_sub(1);
        for ((stage, operands), runs) in stages.iter().zip(operands).zip(&mut joins.runs) {
            let Some(recurrence) = stage.kind.recurrence() else { continue };
            // Sums and what is public cost no rounds, and a loop that a secret ends relies on its
            // choices.
            let node = |value: &Val| match *self.merged(value) {
                Val::Word(word) => Some(&self.circuit[word]),
                _ => None,
            };
            let is_public = |value: &Val| node(value).is_none_or(|it| it.public);
            let is_sum =
                |value: &Val| node(value).is_some_and(|it| matches!(it.op, Op::Sum { .. }));
            let is_free = |&var: &usize| {
                is_public(&next[var])
                    || (recurrence.operator() == Some(Operator::Add) && is_sum(&next[var]))
            };
            if runs.is_empty() && (!is_public(&repeat) || stage.vars.iter().all(is_free)) {
                continue;
            }
            let run = Run {
                count: 1,
                summary: self.lift(recurrence, &operands)?,
                before: self.state_of(step, stage, values),
            };
            self.push_run(recurrence, runs, run)?;
            let last = &runs[runs.len() - 1];
            // A chain of one operator on integers is balanced later, by when its operands arrive.
            // Of a reduce, the short runs come first and are applied at once, while the long ones
            // are still joined.
            let is_reduce = matches!(stage.kind, StageKind::Reduce(_));
            let is_due = is_reduce
                && !recurrence.replays()
                && runs.len() == 1
                && joins.left > 0
                && joins.left.is_multiple_of(2 * last.count);
            let is_over = recurrence.operator().is_some_and(|it| it.float().is_none()) || is_due;
            let is_late = is_reduce && !is_over;
            let after = match is_late {
                true => last.before.clone(),
                false => {
                    self.expand(|words| recurrence.apply(words, &last.summary, &last.before))?
                }
            };
            stage.vars.iter().zip(after).for_each(|(&var, (value, _))| next[var] = value);
            if is_over {
                runs.clear();
            }
        }
        Ok((repeat, next))
    }

    fn push_run(&mut self, recurrence: &Recurrence, runs: &mut Vec<Run>, mut run: Run) -> Flow<()> {
        while let Some(earlier) = runs.pop_if(|earlier| earlier.count == run.count) {
            let summary =
                self.expand(|words| recurrence.combine(words, &earlier.summary, &run.summary))?;
            run = Run { count: 2 * run.count, summary, before: earlier.before };
        }
        runs.push(run);
        Ok(())
    }

    /// Gives the reduces among `values` what the iterations so far make of them.
    pub(super) fn settle(
        &mut self,
        step: &Step,
        values: &mut [Val],
        joins: &mut Joins,
    ) -> Flow<()> {
        for (stage, mut runs) in
            self.fork_joins.stages(step.node).iter().zip(std::mem::take(&mut joins.runs))
        {
            let (StageKind::Reduce(recurrence), Some(last)) = (&stage.kind, runs.pop()) else {
                continue;
            };
            let all = self.expand(|words| {
                runs.iter().rfold(last.summary, |later, run| {
                    recurrence.combine(words, &run.summary, &later)
                })
            })?;
            let after = self.apply_parts(recurrence, &[all], &last.before)?;
            stage.vars.iter().zip(after).for_each(|(&var, (value, _))| values[var] = value);
        }
        Ok(())
    }

    /// The variables after the iterations of `parts`, in turn.
    pub(super) fn apply_parts(
        &mut self,
        recurrence: &Recurrence,
        parts: &[Vec<Typed>],
        before: &[Typed],
    ) -> Flow<Vec<Typed>> {
        let is_scalar = parts.iter().flatten().all(
            |it| !matches!(*self.merged(&it.0), Val::Word(word) if self.circuit[word].lanes > 1),
        );
        self.expand(|words| match parts {
            // Several steps in a row would each wait for their comparisons. Here it is done only
            // once.
            [earlier, later] if recurrence.replays() && is_scalar => {
                words.compare_early();
                let both = recurrence.combine(words, earlier, later);
                recurrence.apply(words, &both, before)
            }
            _ => parts
                .iter()
                .fold(before.to_vec(), |state, part| recurrence.apply(words, part, &state)),
        })
    }

    /// The summary of the iteration that has these operands.
    pub(super) fn lift(&mut self, recurrence: &Recurrence, operands: &[Val]) -> Flow<Vec<Typed>> {
        let width =
            |&operand| self.number_width(self.graph.ty(operand)).expect("an operand is a number");
        let operands: Vec<Typed> =
            operands.iter().cloned().zip(recurrence.operands.iter().map(width)).collect();
        self.expand(|words| recurrence.lift(words, &operands))
    }

    pub(super) fn state_of(&self, step: &Step, stage: &Stage, values: &[Val]) -> Vec<Typed> {
        stage
            .vars
            .iter()
            .map(|&var| (values[var].clone(), self.variable_width(step, var)))
            .collect()
    }
}
