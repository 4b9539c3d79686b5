//! Fork-joins on vectors: the body runs once, with a lane for each iteration.
//!
//! The thread id is a public vector, and so is all that follows from it: addresses, and conditions,
//! which act as masks. The plan of the analysis says how each variable passes between lanes.
//!
//! Here it is decided whether a loop runs so. `strips` cuts it to size and `stages` runs its plan,
//! with the joins of `tree`. Its accesses go through `window`, `scatter`, `table` and `bulk` to
//! `columns`, and `conflicts` tests those that the analysis could not. `scratch` gives lanes arrays
//! of their own, and `parties` has its inputs and outputs.

mod bulk;
mod columns;
mod conflicts;
mod draws;
mod lanes;
mod parties;
mod scatter;
mod scratch;
mod stages;
mod strips;
mod table;
mod tree;
mod window;

pub(super) use self::lanes::{Lanes, Mark};
pub(super) use self::scratch::Scratch;
use self::stages::Nest;
use super::script::{Action, Script, Step};
use super::value::Val;
use super::{Flow, Stop, Unfolder, Vals};
use crate::analysis::{ForkJoin, Operator, StageKind};
use crate::ir::{Graph, Node, deeper};
use crate::mpc::circuit::Word;

/// An inner reduce that is shorter than this is unrolled, which keeps each operand contiguous.
const SHORTEST_JOIN: u64 = 16;

impl<'a> Unfolder<'a> {
    /// The plan of a theta, unless it is known not to run on vectors here.
    pub(super) fn lane_plan(&self, theta: Node) -> Option<&'a ForkJoin> {
        let has_failed = self.scalar_loops.contains_key(&(theta, self.lanes.shape.len()));
        let plan = self.fork_joins.get(theta).filter(|_| !self.options.in_order);
        plan.filter(|plan| has_lanes(self.graph, plan) && !has_failed)
    }

    /// Runs a theta on vectors, if its plan allows and that pays.
    pub(super) fn fork_join(
        &mut self,
        step: &Step,
        body: &Script,
        values: &[Val],
    ) -> Flow<Option<Vals>> {
        let Some(plan) = self.lane_plan(step.node) else { return Ok(None) };
        let nest = Nest { step, body, plan };
        let Some(count) =
            self.count_word(step, body, values)?.filter(|&count| self.pays(nest, count))
        else {
            return Ok(None);
        };
        match self.with_scratch(nest, values, count) {
            Ok(outputs) => Ok(Some(outputs)),
            Err(stop @ (Stop::Spill(_) | Stop::Wide(_))) => Err(stop),
            // It had better have the vectors to itself.
            Err(stop)
                if self.lanes.are_open()
                    && is_proved(plan)
                    && self.circuit[count].range.lo
                        > self.lanes.count().max(SHORTEST_JOIN as u32).into() =>
            {
                Err(stop)
            }
            // An error comes up again in the iteration that is to blame.
            Err(stop) => {
                let why = match stop {
                    Stop::Scalar(why) => why.to_owned(),
                    Stop::Error(error) => error.message().to_owned(),
                    Stop::Trap(trap) => trap.error.message().to_owned(),
                    _ => "a loop inside it has to stay on the tape".to_owned(),
                };
                self.scalar_loops.insert((step.node, self.lanes.shape.len()), why);
                Ok(None)
            }
        }
    }

    /// Narrow loops are unrolled: their operations still share rounds, and each is simplified and
    /// timed for itself.
    fn pays(&self, Nest { body, plan, .. }: Nest, count: Word) -> bool {
        let count = self.circuit[count].range.hi as u64;
        match self.lanes.are_open() {
            _ if count < 2 => false,
            false => {
                // Unrolled, any update but a sum waits for the one before it.
                let would_wait = plan.updates.iter().any(|it| it.operator != Operator::Add);
                self.heavy_loops.contains(&plan.theta)
                    || (count >= SHORTEST_JOIN && would_wait)
                    || count.saturating_mul(self.breadth(body)) >= self.options.vector_threshold
            }
            true => {
                count >= SHORTEST_JOIN
                    || plan.stages.iter().all(|stage| stage.kind.recurrence().is_none())
            }
        }
    }

    /// How many lanes the fork-joins inside `script` may add.
    fn breadth(&self, script: &Script) -> u64 {
        let inner = |step: &Step| match &step.action {
            Action::Theta(body) => {
                let count = self.fork_joins.get(step.node).and_then(|found| found.counted.count);
                count.unwrap_or(1).saturating_mul(deeper(|| self.breadth(body)))
            }
            _ => 1,
        };
        script.steps.iter().map(inner).fold(1, u64::max)
    }
}

/// Whether nothing but addresses, which are tested once they are known, may keep the lanes in
/// order. A variable that passes through such memory has no recurrence in the plan, and so does
/// too.
pub(in crate::mpc) fn has_lanes(graph: &Graph, plan: &ForkJoin) -> bool {
    let is_state = |&var: &usize| graph.ty(graph.input(plan.theta, var)).is_state();
    plan.stages.iter().all(|stage| match &stage.kind {
        StageKind::Sequential(why) => why.is_about_addresses() && stage.vars.iter().all(is_state),
        _ => true,
    })
}

fn is_proved(plan: &ForkJoin) -> bool {
    !plan.stages.iter().any(|stage| matches!(stage.kind, StageKind::Sequential(_)))
}
