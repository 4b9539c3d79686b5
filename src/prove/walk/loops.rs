//! The leader's loops. One iteration runs on unknowns, which afterwards stand for the last one.
//!
//! At first all that starts equal is taken to stay equal, and memory not to change. Each round
//! gives up what the iteration contradicts, until it contradicts nothing.

use std::rc::Rc;

use hashbrown::HashMap;

use super::shape::Shape;
use super::trace::{Course, Cycle, State, Variable};
use super::{Position, Progress, Result, Walker};
use crate::ir::Condition::{Eq, Sgt, Slt, Ugt, Ult};
use crate::prove::judge::Fact;
use crate::prove::model::{Function, Loop, NAME, Place, Sort, Word};
use crate::prove::solve::{Form, Term};
use crate::prove::words::{Algebra, Operator};

/// What is still believed of a loop. It is kept while outer loops go through their rounds.
#[derive(Clone)]
pub(super) struct Belief {
    number: Loop,
    /// For the I/O state and each part of each variable: the first that it equals, unless it is
    /// invariant.
    classes: Vec<Option<u32>>,
    written: Vec<Place>,
    may_hang: bool,
}

fn flatten(io: Term, words: &[Word]) -> Vec<Term> {
    [io].into_iter().chain(words.iter().flat_map(|word| word.parts())).collect()
}

fn words(terms: &[Term]) -> impl Iterator<Item = Word> {
    terms[1..].as_chunks().0.iter().copied().map(Word::of)
}

/// Splits the classes by `terms`. What `is_steady` stays invariant. Tells whether any changed.
fn refine(classes: &mut [Option<u32>], terms: &[Term], is_steady: impl Fn(usize) -> bool) -> bool {
    let (mut firsts, mut has_changed) = (HashMap::new(), false);
    for (index, class) in classes.iter_mut().enumerate() {
        if class.is_some() || !is_steady(index) {
            let first = Some(*firsts.entry((*class, terms[index])).or_insert(index as u32));
            has_changed |= std::mem::replace(class, first) != first;
        }
    }
    has_changed
}

impl Walker<'_> {
    pub(super) fn lead_loop(&mut self, shape: &Shape, initial: &[Word]) -> Result<Vec<Word>> {
        let cycle = self.summarize(shape, initial)?;
        let (outputs, claim) = (
            cycle.variables.iter().map(|it| it.words.last).collect(),
            self.judge.model.not(cycle.repeat),
        );
        self.state = cycle.state.last;
        self.judge.facts.push(Fact { guard: self.at.guard, time: self.state.io, claim });
        self.trace.cycles.push(Rc::new(cycle));
        Ok(outputs)
    }

    pub(super) fn summarize(&mut self, shape: &Shape, initial: &[Word]) -> Result<Cycle> {
        let (graph, site, entry) = (self.graph(), (self.at.frame, shape.theta), self.state);
        let sorts: Vec<Sort> =
            shape.values.iter().map(|&it| self.judge.model.sort(self.side, graph.ty(it))).collect();
        let (first, start) = (flatten(entry.io, initial), self.marks());
        let mut belief =
            self.beliefs.remove(&(self.side, site, self.at.within)).unwrap_or_else(|| {
                let number = self.judge.model.add_loop(self.at.within);
                Belief {
                    number,
                    classes: vec![None; first.len()],
                    written: Vec::new(),
                    may_hang: false,
                }
            });
        loop {
            refine(&mut belief.classes, &first, |_| true);
            let (head, memory) = self.head(&belief, &first, &sorts, entry.memory);
            self.state = State { memory, io: head[0] };
            self.reserve_facts(initial.len());
            let progress = if belief.may_hang { Progress::Counts } else { Progress::Doubted };
            let (at, outer) = (
                Position { within: belief.number, progress, ..self.at },
                std::mem::take(&mut self.has_doubted),
            );
            let (repeat, next) =
                self.moved(at, |this| this.iterate(shape, &Vec::from_iter(words(&head))))?;
            let has_doubted = std::mem::replace(&mut self.has_doubted, outer);
            let mut next = flatten(self.state.io, &next);
            next.push(self.state.memory);
            let stop = self.judge.model.not(repeat.bits);
            let (again, last) = (self.settle(repeat.bits, &next), self.settle(stop, &next));
            let is_stale = again.as_ref().is_some_and(|again| {
                refine(&mut belief.classes, again, |index| again[index] == first[index])
                    | self.note_writes(&mut belief, start.written)
            });
            if !is_stale {
                let [again, last] = [
                    again.unwrap_or_else(|| [&head[..], &[memory]].concat()),
                    last.unwrap_or(next),
                ];
                let terms = Course {
                    initial: &first[..],
                    head: &head[..],
                    again: &again[..],
                    last: &last[..],
                };
                let variables = (0..sorts.len()).map(|index| {
                    let words = terms.map(|terms| Word::of(terms[1..].as_chunks().0[index]));
                    Variable { value: shape.values[index], sort: sorts[index], words }
                });
                let state = |terms: &[Term]| State { memory: terms[first.len()], io: terms[0] };
                let cycle = Cycle {
                    site,
                    number: belief.number,
                    parent: self.at.within,
                    guard: self.at.guard,
                    variables: variables.collect(),
                    state: Course {
                        initial: entry,
                        head: State { memory, io: head[0] },
                        again: state(&again),
                        last: state(&last),
                    },
                    repeat: repeat.bits,
                    may_hang: belief.may_hang,
                    start,
                    end: self.marks(),
                };
                if !has_doubted || self.ends(&cycle, head[0], usize::MAX) {
                    self.beliefs.insert((self.side, site, self.at.within), belief);
                    return Ok(cycle);
                }
                belief.may_hang = true;
            }
            self.rewind(start);
        }
    }

    /// The terms and the memory with which an iteration starts.
    fn head(
        &mut self,
        belief: &Belief,
        first: &[Term],
        sorts: &[Sort],
        memory: Term,
    ) -> (Vec<Term>, Term) {
        let (model, mut head) = (&mut self.judge.model, first.to_vec());
        for (index, class) in
            belief.classes.iter().enumerate().filter_map(|(index, &it)| Some((index, it?)))
        {
            head[index] = model.call(
                Function::Variable(belief.number, class),
                model.width(first[index]),
                &[],
            );
            if class == 0 || (class - 1) % 4 == 0 && sorts[class as usize / 4] == Sort::Io {
                head[index] = model.call(
                    Function::Event { may_free: true },
                    NAME,
                    &[first[index], head[index]],
                );
            }
        }
        let iteration = model.iteration(belief.number);
        (head, model.change(memory, &belief.written, iteration))
    }

    /// What `terms` are if `condition` holds, unless that plainly cannot be.
    pub(super) fn settle(&mut self, condition: Term, terms: &[Term]) -> Option<Vec<Term>> {
        let is_possible = self.judge.enter(condition);
        let terms =
            is_possible.then(|| terms.iter().map(|&term| self.judge.settled(term)).collect());
        self.judge.leave();
        terms
    }

    /// Adds what was written since `from` to the belief. Tells whether any of it is new.
    fn note_writes(&mut self, belief: &mut Belief, from: usize) -> bool {
        let (model, mut is_new) = (&mut self.judge.model, false);
        for &place in &self.trace.written[from..] {
            if let Some(place) = model.in_all_iterations(place, belief.number) {
                is_new |= model.include(&mut belief.written, place);
            }
        }
        is_new
    }

    /// Whether a variable always moves one way, or in odd steps until it equals a bound. That goes
    /// by the facts below `horizon` that hold at this `time`.
    pub(super) fn ends(&mut self, cycle: &Cycle, time: Term, horizon: usize) -> bool {
        self.judge.stand_at(time, horizon);
        self.judge.forget();
        cycle.variables.iter().filter(|it| matches!(it.sort, Sort::Bits(_))).any(|variable| {
            let (Course { head, again, .. }, model) = (variable.words, &mut self.judge.model);
            let Some(step) = model.distance(again.bits, head.bits).filter(|&step| step != 0) else {
                return false;
            };
            if let Some(Form::Apply(Operator::Compare(Eq), [a, b, _])) =
                model.terms.as_not(cycle.repeat).map(|it| model.terms[it])
                && step % 2 == 1
                && [(a, b), (b, a)].into_iter().any(|(counter, bound)| {
                    model.distance(counter, head.bits).is_some()
                        && !model.varies(bound, cycle.number)
                })
            {
                return true;
            }
            // Once it is poison it stays so, and then the next iteration must not get far.
            let is_fatal = again.defined != self.judge.model.yes && self.judge.holds(head.defined);
            let goes_on = if is_fatal {
                self.judge.model.and(cycle.repeat, again.defined)
            } else {
                cycle.repeat
            };
            let is_rising = step >> (self.judge.model.width(head.bits) - 1) == 0;
            (if is_rising { [Sgt, Ugt] } else { [Slt, Ult] }).into_iter().any(|order| {
                let moves = self.judge.model.test(order, again.bits, head.bits);
                self.judge.under(goes_on, |judge| judge.holds(moves))
            })
        })
    }
}
