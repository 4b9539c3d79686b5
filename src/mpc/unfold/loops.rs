//! Thetas: unrolled while their condition is known, and to their bound once it is secret.

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::branch::Outcome;
use super::budget::Meter;
use super::joins::Joins;
use super::script::{Operand, Script, Step};
use super::stop::Trap;
use super::value::Val;
use super::{Flow, Frame, Stop, Unfolder, Unjoined, Vals};
use crate::ir::{Int, Node, deeper};
use crate::mpc::Error;
use crate::mpc::circuit::{Op, Word};

/// How long a loop on a secret is given to end by a public test.
const MOST_UNBOUNDED_ITERATIONS: u64 = 1 << 16;
/// The same if none of its counters is known. Ranges still end one that halves a word.
const MOST_UNCOUNTED_ITERATIONS: u64 = 64;
/// The most iterations in a trip of a loop that a revealed value or a secret may end. The last trip
/// runs them all, though they may not count.
const MOST_SPECULATIVE_COPIES: u64 = 16;

#[derive(Clone, Copy, Default)]
pub(super) struct LoopState {
    /// How many iterations are over. In a loop on the tape this stays as it was.
    done: u64,
    /// About how many it has, and how often the loops around it run it.
    count: u64,
    pub runs: u64,
    bound: Option<u64>,
    promised_at: Option<Node>,
    /// Whether this iteration has compared known values, and so may be on its way to an end.
    has_public_test: bool,
}

/// Whether unrolling gives up on a loop that turns out to be heavy.
#[derive(Clone, Copy, PartialEq)]
enum Weight {
    OnTrial,
    IsKnown,
}

impl Unfolder<'_> {
    pub(super) fn theta(&mut self, step: &Step, body: &Script, values: Vals) -> Flow<Vals> {
        let runs = self.innermost_loop.map_or(1, |outer| outer.runs.saturating_mul(outer.count));
        let outer =
            self.innermost_loop.replace(LoopState { runs, count: 1, ..LoopState::default() });
        let (start, outcome) = (self.circuit.len(), self.lower_loop(step, body, values));
        self.innermost_loop = outer;
        let is_stop = |word: Word| matches!(self.circuit[word].op, Op::Stop(..));
        // What goes wrong past the exit of a search must neither stop the parties nor rule out an
        // arm.
        if self.searches.restated.contains(&step.node)
            && (matches!(outcome, Err(Stop::Trap(_) | Stop::Error(_)))
                || self.circuit.words_from(start).any(is_stop))
        {
            return Err(self.give_up_for(step.node));
        }
        if let Err(Stop::Endless) = outcome {
            self.at(step);
            return Err(
                self.refuse("this loop never ends", "give it a condition that can become false")
            );
        }
        outcome
    }

    fn lower_loop(&mut self, step: &Step, body: &Script, values: Vals) -> Flow<Vals> {
        if let Some(outputs) = self.fork_join(step, body, &values)? {
            return Ok(outputs);
        }
        if self.lanes.are_open()
            || self.lane_plan(step.node).is_none()
            || self.heavy_loops.contains(&step.node)
        {
            return self.unroll(step, body, values, Weight::IsKnown);
        }
        // The first iterations tell what the loop weighs. They are taken back only if that is much.
        let state = *self.state();
        let light =
            self.attempt(|this| match this.unroll(step, body, values.clone(), Weight::OnTrial) {
                Err(Stop::Heavy) => Err(Stop::Heavy),
                outcome => Ok(outcome),
            });
        light.unwrap_or_else(|_| {
            self.heavy_loops.insert(step.node);
            self.innermost_loop = Some(state);
            self.lower_loop(step, body, values)
        })
    }

    /// Runs one iteration, and returns whether to repeat and the next values.
    pub(super) fn iterate(
        &mut self,
        step: &Step,
        body: &Script,
        values: &[Val],
    ) -> Flow<(Val, Vals)> {
        let mut results = self.iterate_for(step, body, values, &[])?.remove(0);
        Ok((results.remove(0), results))
    }

    /// Runs one iteration for the `wanted` values, which its results follow.
    pub(super) fn iterate_for(
        &mut self,
        step: &Step,
        body: &Script,
        values: &[Val],
        wanted: &[Vec<Operand>],
    ) -> Flow<SmallVec<[Vals; 1]>> {
        self.state().has_public_test = false;
        let results = self.run_for(body, values, wanted)?;
        self.at(step);
        self.check_size()?;
        Ok(results)
    }

    fn unroll(
        &mut self,
        step: &Step,
        body: &Script,
        mut values: Vals,
        weight: Weight,
    ) -> Flow<Vals> {
        let count = self.count(step, body, &values);
        self.state().count = count.unwrap_or(1);
        let (mut meter, mut joins) = (self.meter(step.node, count), Joins::new(count));
        loop {
            let (repeat, mut next) = self.iterate_joined(step, body, &values, &mut joins)?;
            self.state().done += 1;
            let again = self.repeats(&repeat)?;
            if again != Word::ONE {
                self.settle(step, &mut next, &mut joins)?;
                let done = self.state().done;
                let is_open = again != Word::ZERO && self.circuit[again].public;
                self.note_unjoined(
                    step,
                    (!is_open).then_some(done),
                    &meter,
                    is_open || self.has_waited(&meter),
                );
                return self.go_on_if(step, body, again, (repeat, next), &meter);
            }
            values = next;
            if weight == Weight::OnTrial && self.is_heavy(&meter) {
                return Err(Stop::Heavy);
            }
            if let Some(cut) = self.cut(&mut meter)? {
                self.settle(step, &mut values, &mut joins)?;
                self.note_unjoined(step, count, &meter, true);
                match self.roll(step, body, &values, cut) {
                    Err(Stop::Error(_) | Stop::Trap(_) | Stop::Secret) => meter.must_unroll(),
                    outcome => return outcome,
                }
            }
        }
    }

    /// Runs the rest of a loop if `again` is set, which is not known to be.
    fn go_on_if(
        &mut self,
        step: &Step,
        body: &Script,
        again: Word,
        (repeat, next): (Val, Vals),
        meter: &Meter,
    ) -> Flow<Vals> {
        if again == Word::ZERO {
            return Ok(next);
        }
        if self.circuit[again].public {
            if self.lanes.are_open() {
                return Err(Stop::Scalar(
                    "a loop inside it has a count that is not known at compile time",
                ));
            }
            let (copies, state) = (self.most_copies(meter), *self.state());
            match self.roll_if(step, body, again, (&repeat, next.clone()), copies) {
                Err(Stop::Secret) => self.innermost_loop = Some(state),
                outcome => return outcome,
            }
        }
        self.run_to_bound(step, body, again, repeat, next)
    }

    fn note_unjoined(&mut self, step: &Step, count: Option<u64>, meter: &Meter, has_waited: bool) {
        let (theta, weight) = (step.node, self.weight_since(meter));
        let new = Unjoined { theta, count, has_waited, weight, is_search: false, obstacle: None };
        let known = self.unjoined.entry(theta).or_insert(new);
        known.count = known.count.zip(count).map(|(a, b)| a.max(b));
        (known.has_waited, known.weight) =
            (known.has_waited | has_waited, known.weight.max(weight));
    }

    pub(super) fn repeats(&mut self, repeat: &Val) -> Flow<Word> {
        if *repeat == Val::Undef {
            return Err(self.trap("a loop's condition was never set"));
        }
        self.condition(repeat)
    }

    /// Runs the rest of a loop that a secret may end: to its bound, or until a public test ends it.
    /// If that takes too long to unroll, it stays on the tape.
    fn run_to_bound(
        &mut self,
        step: &Step,
        body: &Script,
        again: Word,
        repeat: Val,
        next: Vals,
    ) -> Flow<Vals> {
        let last = (repeat, next);
        let may_roll = self.lanes.shape.is_empty();
        // The body of a loop on the tape is unfolded several times.
        let known = self
            .long_loops
            .get(&step.node)
            .filter(|_| may_roll && self.frames.contains(&Frame::Loop));
        let copies = match known {
            Some(&copies) => copies,
            None => match self.unroll_to_bound(step, body, again, &last, may_roll) {
                Err(Stop::Long { copies }) => *self.long_loops.entry(step.node).or_insert(copies),
                outcome => return outcome,
            },
        };
        match self.attempt(|this| this.roll_guarded(step, body, again, &last, copies)) {
            Err(Stop::Error(_) | Stop::Trap(_) | Stop::Endless) => {
                self.unroll_to_bound(step, body, again, &last, false)
            }
            outcome => outcome,
        }
    }

    /// Each iteration goes on from the last as if the loop had not ended, so only the results wait
    /// for the conditions.
    fn unroll_to_bound(
        &mut self,
        step: &Step,
        body: &Script,
        again: Word,
        last: &(Val, Vals),
        may_roll: bool,
    ) -> Flow<Vals> {
        let state = *self.state();
        let outcomes = self.with_spills(|this| {
            let mark = this.memory.mark();
            let outcomes = this.within(Frame::Guard(again), |this| {
                this.secret_iterations(step, body, again, last.clone(), may_roll)
            });
            this.memory.undo(mark);
            this.innermost_loop = Some(state);
            outcomes
        })?;
        self.at(step);
        self.apply(step, last.1.clone(), outcomes)
    }

    fn secret_iterations(
        &mut self,
        step: &Step,
        body: &Script,
        mut again: Word,
        mut last: (Val, Vals),
        may_roll: bool,
    ) -> Flow<Vec<Outcome>> {
        let (mut outcomes, mut active, mut earlier) = (Vec::new(), Word::ONE, Vals::new());
        let bound = self.state().bound;
        let mut meter = self.meter(step.node, bound);
        meter.must_unroll();
        while again != Word::ZERO {
            active = self.circuit.and(active, again);
            *self.frames.last_mut().expect("the loop has a frame") = Frame::Guard(active);
            self.assume(again);
            let (values, mark) = (self.on_repeat(&last.0, &last.1)?, self.memory.mark());
            let counts =
                std::iter::zip(&values, &earlier).any(|(new, old)| new != old && is_known(new));
            let is_long =
                self.state().done >= self.options.vector_threshold || self.is_long(&meter);
            if is_long && self.searches.open.contains(&step.node) {
                return Err(self.give_up_for(step.node));
            }
            self.check_end(again, &meter, may_roll, counts)?;
            earlier.clone_from(&values);
            last = match self.attempt(|this| this.iterate_within_bound(step, body, &values)) {
                Err(Stop::Trap(trap)) if self.lanes.shape.is_empty() || trap.is_checked => {
                    self.rule_out(again, &trap)?;
                    break;
                }
                outcome => outcome?,
            };
            self.state().done += 1;
            outcomes.push(Outcome {
                condition: active,
                results: last.1.clone(),
                writes: self.memory.written_since(mark),
            });
            again = self.repeats(&last.0)?;
            if self.state().has_public_test {
                meter.count_iteration();
            } else {
                // It must be unrolled, so this never cuts it, but refuses it if it is too big.
                self.cut(&mut meter)?;
            }
        }
        let done = self.state().done;
        self.note_unjoined(step, Some(done), &meter, false);
        let unjoined = &mut self.unjoined[&step.node];
        (unjoined.is_search, unjoined.has_waited) = (true, false);
        Ok(outcomes)
    }

    fn iterate_within_bound(
        &mut self,
        step: &Step,
        body: &Script,
        values: &[Val],
    ) -> Flow<(Val, Vals)> {
        match *self.state() {
            // A loop that tests at its head starts once more than its body runs.
            LoopState { done, bound: Some(bound), .. } if done > bound => {
                Err(self.broken_bound(bound))
            }
            _ => self.iterate(step, body, values),
        }
    }

    /// Gives up on a loop that has no bound, unless a public test may soon end it. Only if it
    /// `counts` in known values is that worth the whole budget.
    fn check_end(&mut self, again: Word, meter: &Meter, may_roll: bool, counts: bool) -> Flow<()> {
        let LoopState { done, bound, has_public_test, .. } = *self.state();
        let may_end =
            (has_public_test || self.circuit[again].public) && done < MOST_UNBOUNDED_ITERATIONS;
        let is_long = self.is_long(meter) || (!counts && done > MOST_UNCOUNTED_ITERATIONS);
        if bound.is_some() || (may_end && !(may_roll && is_long)) {
            return Ok(());
        }
        if !may_roll {
            return Err(self.unbounded());
        }
        let is_revealed = !self.circuit.public_conjuncts(again).is_empty();
        let most = if is_revealed { MOST_SPECULATIVE_COPIES } else { u64::MAX };
        Err(Stop::Long { copies: self.most_copies(meter).clamp(1, most) })
    }

    pub(super) fn unbounded(&self) -> Stop {
        let help = "write `rv_loop_bound(N);` at the top of its body, where N is the most times \
                    that the body can run";
        self.refuse("how often this loop runs depends on a secret, and it has no bound", help)
    }

    /// What the next values are, given that the loop repeats.
    pub(super) fn on_repeat(&mut self, repeat: &Val, next: &[Val]) -> Flow<Vals> {
        let mut known = HashMap::new();
        next.iter().map(|value| self.given(repeat, value, &mut known)).collect()
    }

    fn given(
        &mut self,
        repeat: &Val,
        value: &Val,
        known: &mut HashMap<[u32; 2], Val>,
    ) -> Flow<Val> {
        if repeat.known().is_some_and(Int::is_zero) {
            return Ok(Val::Undef);
        }
        let (&Val::Choice(a), &Val::Choice(b)) = (repeat, value) else {
            return Ok(self.resolve(value).clone());
        };
        if let Some(known) = known.get(&[a, b]) {
            return Ok(known.clone());
        }
        let [repeat, choice] = [a, b].map(|index| self.choices[index as usize].clone());
        if repeat.condition != choice.condition {
            return Ok(self.resolve(value).clone());
        }
        let yes = deeper(|| self.given(&repeat.yes, &choice.yes, known))?;
        let no = deeper(|| self.given(&repeat.no, &choice.no, known))?;
        let value = match (&yes, &no) == (&choice.yes, &choice.no) {
            true => value.clone(),
            false => self.choose(choice.condition, &yes, &no, None)?,
        };
        Ok(known.entry([a, b]).or_insert(value).clone())
    }

    /// `rv_loop_bound`: the program does not get here in an iteration past the bound.
    pub(super) fn promise_bound(&mut self, bound: u64) -> Flow<()> {
        let Some(state) = &mut self.innermost_loop else { return Ok(()) };
        (state.bound, state.promised_at) = (Some(bound), Some(self.node));
        if state.done >= bound { Err(self.broken_bound(bound)) } else { Ok(()) }
    }

    fn broken_bound(&self, bound: u64) -> Stop {
        let call = self.innermost_loop.and_then(|state| state.promised_at);
        let message = format!(
            "the loop's body runs more than the {bound} times that `rv_loop_bound` promises"
        );
        let error = Error::new(message).at(call.and_then(|call| self.graph.source_line(call)));
        Stop::Trap(Box::new(Trap { error: error.with_help("raise the bound"), is_checked: true }))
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

fn is_known(value: &Val) -> bool {
    match value {
        Val::Pointer(pointer) => pointer.is_fixed(),
        _ => value.known().is_some(),
    }
}
