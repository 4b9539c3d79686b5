//! The follower's loops. Each must run in step with one of the leader's.
//!
//! Each variable is guessed to refine something that the leader's loop carries: a variable, or a
//! cell of memory. If that holds at the start and one iteration keeps it, it always holds. The two
//! memories may differ in some places, whose contents then count as unknown.

use std::rc::Rc;

use super::guess::Guesses;
use super::shape::Shape;
use super::trace::{Cycle, State};
use super::{Position, Progress, Result, Stuck, Walker, stuck};
use crate::prove::model::{Place, Word};
use crate::prove::solve::Term;
use crate::prove::words::Algebra;

/// How many of the leader's loops are tried.
const MOST_LOOPS: usize = 3;
/// How many are looked at, for the likeliest of them.
const MOST_SIBLINGS: usize = 96;
/// How often an iteration may fail before its end for another guess to be made.
const MOST_FAILURES: usize = 2;

impl Walker<'_> {
    pub(super) fn follow_loop(&mut self, shape: &Shape, initial: &[Word]) -> Result<Vec<Word>> {
        let (cycles, mut sketch) = (self.counterparts(shape), None);
        let (state, matched, mut first) = (self.state, self.matched.len(), None::<Stuck>);
        for cycle in cycles {
            match self.induct(shape, initial, &cycle, &mut sketch) {
                Ok(outputs) => return Ok(outputs),
                Err(stuck) => _ = first.get_or_insert(stuck),
            }
            self.state = state;
            self.matched.truncate(matched);
        }
        first.map_or_else(|| stuck(shape.theta, "a loop has no counterpart"), Err)
    }

    /// The leader's loops that `shape` may be, the likeliest first.
    fn counterparts(&mut self, shape: &Shape) -> Vec<Rc<Cycle>> {
        let cycle = |&at: &usize| &self.trace.cycles[at];
        let is_free =
            |it: &&Rc<Cycle>| it.parent == self.at.within && !self.matched.contains(&it.number);
        let kept = self.index.cycles.get(&(self.at.frame, shape.theta)).map(cycle).filter(is_free);
        if let Some(kept) = kept.filter(|_| self.programs.is_edit) {
            return vec![kept.clone()];
        }
        let siblings = self.index.by_parent.get(&self.at.within).into_iter().flatten();
        let possible = siblings
            .map(cycle)
            .filter(is_free)
            .filter(|it| self.judge.plainly(it.guard) != Some(false));
        let mut cycles: Vec<Rc<Cycle>> = possible.take(MOST_SIBLINGS).cloned().collect();
        cycles.sort_by_cached_key(|it| (it.state.initial != self.state, it.guard != self.at.guard));
        cycles.truncate(MOST_LOOPS);
        cycles
    }

    fn induct(
        &mut self,
        shape: &Shape,
        initial: &[Word],
        cycle: &Cycle,
        sketch: &mut Option<Cycle>,
    ) -> Result<Vec<Word>> {
        let (theta, entry, states) = (shape.theta, self.state, cycle.state);
        // Until now the leader's unknowns have stood for the last iteration.
        let mut inputs =
            initial.iter().flat_map(|it| it.parts()).chain([entry.memory, entry.io, self.at.guard]);
        if inputs.any(|term| self.judge.model.varies(term, cycle.number)) {
            return stuck(theta, "a loop has no counterpart");
        }
        let has_io = states.again.io != states.initial.io || states.last.io != states.initial.io;
        let writes = cycle.start.written < cycle.end.written;
        self.judge.stand_at(entry.io, cycle.start.facts);
        if !self.judge.holds(cycle.guard) || has_io && !self.judge.same(states.initial.io, entry.io)
        {
            return stuck(theta, "a loop may run at another time");
        }
        // A loop that is only promised to end may not, where the leader never gets to it.
        if !(self.judge.has_come(states.initial.io) || self.ends(cycle, entry.io, cycle.end.facts))
        {
            return stuck(theta, "a loop that may be endless runs ahead of a call");
        }
        self.judge.stand_at(entry.io, cycle.start.facts);
        let mut apart = self.judge.differences(states.initial.memory, entry.memory);
        let keeps_memory = !writes && !apart.is_empty();
        let mut guesses = self.guess(shape, initial, cycle, sketch)?;
        self.matched.insert(cycle.number);
        let (matched, mut failures) = (self.matched.len(), Vec::new());
        let progress = if cycle.may_hang { Progress::Counts } else { Progress::Void };
        let at = Position { within: cycle.number, progress, horizon: cycle.end, ..self.at };
        loop {
            self.matched.truncate(matched);
            let iteration = self.moved(at, |this| {
                let memory = if keeps_memory {
                    entry.memory
                } else {
                    this.spoiled(states.head.memory, &apart)
                };
                let head = State { memory, io: if has_io { states.head.io } else { entry.io } };
                (this.state, this.at.entered) = (head, head.io);
                let again = State {
                    memory: if keeps_memory { memory } else { states.again.memory },
                    io: if has_io { states.again.io } else { head.io },
                };
                this.step(shape, cycle, again, &guesses)
            });
            let Iteration { next, wrong, places } = match iteration {
                Ok(iteration) => iteration,
                Err(stuck) => {
                    failures.push(stuck);
                    let doubtful = guesses.iter_mut().find(|guesses| guesses.len() > 1);
                    let Some(guesses) = doubtful.filter(|_| failures.len() <= MOST_FAILURES) else {
                        return Err(failures.swap_remove(0));
                    };
                    guesses.pop();
                    continue;
                }
            };
            let mut has_grown = false;
            for place in places {
                let place = self.judge.model.in_all_iterations(place, cycle.number);
                has_grown |= place.is_some_and(|place| self.judge.model.include(&mut apart, place));
                if keeps_memory {
                    return stuck(theta, "a loop may write what it did not write before");
                }
            }
            if wrong.is_empty() && !has_grown {
                return Ok(self.leave_loop(cycle, next, has_io));
            }
            // A wrong guess may make right ones look wrong. Those that have another go first.
            let doubtful = wrong.iter().any(|&index| guesses[index].len() > 1);
            wrong.iter().for_each(|&it| {
                _ = (!doubtful || guesses[it].len() > 1).then(|| guesses[it].pop())
            });
        }
    }

    /// Runs one iteration on the guesses, and holds its end against the leader's.
    fn step(
        &mut self,
        shape: &Shape,
        cycle: &Cycle,
        again: State,
        guesses: &[Guesses],
    ) -> Result<Iteration> {
        let mut head = Vec::new();
        for (&value, guesses) in shape.values.iter().zip(guesses) {
            let (ty, model) = (self.graph().ty(value), &mut self.judge.model);
            head.push(guesses.last().map(|guess| guess.head).unwrap_or_else(|| {
                let (unknown, sort, iteration) =
                    (model.unknown(), model.sort(self.side, ty), model.iteration(cycle.number));
                model.anything(unknown, sort, &[iteration])
            }));
        }
        let (repeat, next) = self.iterate(shape, &head)?;
        let state = self.state;
        self.require(shape.theta, "a loop may repeat at other times", |it| {
            it.same(cycle.repeat, repeat.bits)
        })?;
        self.require(shape.theta, "the effects of a loop may differ", |judge| {
            judge.under(cycle.repeat, |judge| judge.same(again.io, state.io))
        })?;
        let (mut wrong, mut places) = (Vec::new(), Vec::new());
        let both = self.judge.model.and(cycle.repeat, repeat.bits);
        if self.judge.enter(both) {
            for (index, (&word, guesses)) in next.iter().zip(guesses).enumerate() {
                let word = Word::of(word.parts().map(|term| self.judge.settled(term)));
                let is_wrong = guesses.last().is_some_and(|it| !self.judge.refines(it.again, word));
                wrong.extend(is_wrong.then_some(index));
            }
            places = self.judge.differences(again.memory, state.memory);
        }
        self.judge.leave();
        Ok(Iteration { next: (repeat.bits, next), wrong, places })
    }

    /// The outputs, which are what the last iteration ends with.
    fn leave_loop(
        &mut self,
        cycle: &Cycle,
        (repeat, next): (Term, Vec<Word>),
        has_io: bool,
    ) -> Vec<Word> {
        let any = self.judge.model.or(cycle.repeat, repeat);
        let stops = self.judge.model.not(any);
        let is_possible = self.judge.enter(stops);
        let mut settle = |term: Term| if is_possible { self.judge.settled(term) } else { term };
        let outputs = next.iter().map(|word| Word::of(word.parts().map(&mut settle))).collect();
        self.state = State { memory: settle(self.state.memory), io: settle(self.state.io) };
        let (io, last) = (self.state.io, cycle.state.last);
        if has_io && self.ask().same(last.io, io) {
            self.state.io = last.io;
        }
        self.adopt_memory(last.memory);
        self.judge.leave();
        outputs
    }
}

struct Iteration {
    /// Whether to repeat, and the next values.
    next: (Term, Vec<Word>),
    /// The variables whose guesses it does not keep.
    wrong: Vec<usize>,
    /// Where the memories may differ after it.
    places: Vec<Place>,
}
