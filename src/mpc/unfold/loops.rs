//! Thetas: unrolled while their condition is known, and to their bound once it is secret.

use super::branch::Outcome;
use super::script::{Script, Step};
use super::value::Val;
use super::{Flow, Frame, Stop, Unfolder, Vals};
use crate::ir::Int;
use crate::mpc::circuit::Word;

/// How long a loop on a secret is given to end by a public test.
const MOST_UNBOUNDED_ITERATIONS: u64 = 1 << 16;
/// How many choices deep a loop's condition is taken apart.
const REACH: u32 = 12;

#[derive(Clone, Copy, Default)]
pub(super) struct LoopState {
    /// How many iterations are over. In a loop on the tape this stays as it was.
    done: u64,
    bound: Option<u64>,
    /// Whether this iteration has compared known values, and so may be on its way to an end.
    has_public_test: bool,
}

impl Unfolder<'_> {
    pub(super) fn theta(&mut self, step: &Step, body: &Script, values: Vals) -> Flow<Vals> {
        let outer = self.innermost_loop.replace(LoopState::default());
        let outcome = match self.fork_join(step, body, &values, false) {
            Some(outputs) => Ok(outputs),
            None => self.unroll(step, body, values),
        };
        self.innermost_loop = outer;
        outcome
    }

    /// Runs one iteration, and returns whether to repeat and the next values.
    pub(super) fn iterate(
        &mut self,
        step: &Step,
        body: &Script,
        values: &[Val],
    ) -> Flow<(Val, Vals)> {
        self.state().has_public_test = false;
        values.iter().for_each(|value| self.vouch(value));
        let mut results = self.run(body, values)?;
        self.at(step);
        self.check_size()?;
        Ok((results.remove(0), results))
    }

    fn unroll(&mut self, step: &Step, body: &Script, mut values: Vals) -> Flow<Vals> {
        let mut meter = self.meter(step.node, self.count(step.node, &values));
        loop {
            let (repeat, next) = self.iterate(step, body, &values)?;
            self.state().done += 1;
            match self.repeats(&repeat)? {
                Word::ZERO => return Ok(next),
                Word::ONE => values = next,
                again if self.circuit[again].public => {
                    let copies = self.most_copies(&meter);
                    return self.roll_if(step, body, again, (&repeat, next), copies);
                }
                again => return self.run_to_bound(step, body, again, repeat, next),
            }
            if self.is_heavy(&meter)
                && let Some(outputs) = self.fork_join(step, body, &values, true)
            {
                return Ok(outputs);
            }
            if let Some(cut) = self.cut(&mut meter)? {
                match self.roll(step, body, &values, cut) {
                    Err(Stop::Error(_) | Stop::Trap(_)) => meter.must_unroll(),
                    outcome => return outcome,
                }
            }
        }
    }

    pub(super) fn repeats(&mut self, repeat: &Val) -> Flow<Word> {
        if *repeat == Val::Undef {
            return Err(self.trap("a loop's condition was never set"));
        }
        self.condition(repeat)
    }

    /// Runs the rest of a loop whose condition is secret. Each iteration goes on from the last as
    /// if the loop had not ended, so only the results wait for the conditions.
    fn run_to_bound(
        &mut self,
        step: &Step,
        body: &Script,
        again: Word,
        repeat: Val,
        next: Vals,
    ) -> Flow<Vals> {
        let state = *self.state();
        let outcomes = self.with_spills(|this| {
            let mark = this.memory.mark();
            this.innermost_loop = Some(state);
            let outcomes = this.within(Frame::Guard(again), |this| {
                this.secret_iterations(step, body, again, (repeat.clone(), next.clone()))
            });
            this.memory.undo(mark);
            outcomes
        })?;
        self.at(step);
        self.apply(step, next, outcomes)
    }

    fn secret_iterations(
        &mut self,
        step: &Step,
        body: &Script,
        mut again: Word,
        mut last: (Val, Vals),
    ) -> Flow<Vec<Outcome>> {
        let (mut outcomes, mut active) = (Vec::new(), Word::ONE);
        let bound = self.state().bound;
        let mut meter = self.meter(step.node, bound);
        meter.must_unroll();
        while again != Word::ZERO && self.may_go_on(again)? {
            active = self.circuit.and(active, again);
            *self.frames.last_mut().expect("the loop has a frame") = Frame::Guard(active);
            self.assume(again);
            let (values, mark) = (self.on_repeat(&last.0, &last.1)?, self.memory.mark());
            last = match self.attempt(|this| this.iterate(step, body, &values)) {
                Err(Stop::Trap(_)) if self.lanes.shape.is_empty() || self.is_past_bound() => break,
                outcome => outcome?,
            };
            self.state().done += 1;
            outcomes.push(Outcome {
                condition: active,
                results: last.1.clone(),
                writes: self.memory.written_since(mark),
            });
            again = self.repeats(&last.0)?;
            if !self.state().has_public_test {
                self.cut(&mut meter)?;
            }
        }
        Ok(outcomes)
    }

    fn may_go_on(&mut self, again: Word) -> Flow<bool> {
        let LoopState { done, bound, has_public_test } = *self.state();
        match bound {
            // A loop that tests at its head starts once more than its body runs.
            Some(bound) => {
                self.trusts_bounds |= done > bound;
                Ok(done <= bound)
            }
            None if (has_public_test || again == Word::ONE) && done < MOST_UNBOUNDED_ITERATIONS => {
                Ok(true)
            }
            None => Err(self.unbounded()),
        }
    }

    pub(super) fn unbounded(&self) -> Stop {
        let help = "write `rv_loop_bound(N);` at the top of its body, where N is the most times that the body can run";
        self.refuse("how often this loop runs depends on a secret, and it has no bound", help)
    }

    /// What the next values are, given that the loop repeats.
    pub(super) fn on_repeat(&mut self, repeat: &Val, next: &[Val]) -> Flow<Vals> {
        next.iter().map(|value| self.given(repeat, value, REACH)).collect()
    }

    fn given(&mut self, repeat: &Val, value: &Val, reach: u32) -> Flow<Val> {
        if repeat.known().is_some_and(Int::is_zero) {
            return Ok(Val::Undef);
        }
        match (self.choice(repeat), self.choice(value)) {
            (Some(repeat), Some(choice)) if repeat.condition == choice.condition && reach > 0 => {
                let (yes, no) = (
                    self.given(&repeat.yes, &choice.yes, reach - 1)?,
                    self.given(&repeat.no, &choice.no, reach - 1)?,
                );
                if (&yes, &no) == (&choice.yes, &choice.no) {
                    Ok(value.clone())
                } else {
                    self.choose(choice.condition, &yes, &no, None)
                }
            }
            _ => Ok(self.resolve(value).clone()),
        }
    }

    /// `rv_loop_bound`: the program does not get here in an iteration past the bound.
    pub(super) fn promise_bound(&mut self, bound: u64) -> Flow<()> {
        let Some(state) = &mut self.innermost_loop else { return Ok(()) };
        state.bound = Some(bound);
        if self.is_past_bound() {
            self.trusts_bounds = true;
            return Err(self.trap(format!(
                "the loop's body runs more than the {bound} times that `rv_loop_bound` promises"
            )));
        }
        Ok(())
    }

    fn is_past_bound(&self) -> bool {
        self.innermost_loop
            .is_some_and(|state| state.bound.is_some_and(|bound| state.done >= bound))
    }

    pub(super) fn note_public_test(&mut self) {
        if let Some(state) = &mut self.innermost_loop {
            state.has_public_test = true;
        }
    }

    fn state(&mut self) -> &mut LoopState {
        self.innermost_loop.as_mut().expect("a loop is running")
    }
}
