//! Loops that stay on the tape.
//!
//! The body is unfolded once, for any iteration. A variable that changes is carried in a cell of
//! the machine's memory. Which variables change, and whether they are public, is found by trying:
//! each starts as its initial value, and is widened until the body's results fit.

use num_integer::Integer;

use super::address::{Index, Pointer};
use super::branch::Outcome;
use super::budget::Cut;
use super::joins::Joins;
use super::script::{Script, Step};
use super::spill::Class;
use super::value::Val;
use super::{Flow, Frame, Stop, Unfolder, Vals};
use crate::mpc::circuit::{ArrayId, Op, Word};

/// A revealed count is worked off by several loops. Each has this many times the iterations of the
/// next in a trip.
const RUNG: u64 = 4;

/// How a variable is carried.
#[derive(Clone, Debug, PartialEq)]
struct Carried {
    class: Class,
    /// For a pointer, the place and the stride that the cell counts from and in.
    origin: Option<(Pointer, i64)>,
}

/// The body of a loop on the tape.
pub(super) trait Trip<'a>: Fn(&mut Unfolder<'a>, Vals) -> Flow<(Word, Vals)> {}

impl<'a, T: Fn(&mut Unfolder<'a>, Vals) -> Flow<(Word, Vals)>> Trip<'a> for T {}

impl<'a> Unfolder<'a> {
    /// Runs the rest of a loop on the tape, if the revealed bit `again` is set. A counted loop
    /// takes trips of up to `most_copies` iterations while it can, and then ever shorter ones.
    pub(super) fn roll_if(
        &mut self,
        step: &Step,
        body: &Script,
        again: Word,
        (repeat, next): (&Val, Vals),
        most_copies: u64,
    ) -> Flow<Vals> {
        self.run_if(step, again, &next, |this| {
            let mut values = this.on_repeat(repeat, &next)?;
            for copies in (1..=most_copies.max(1).ilog(RUNG)).rev().map(|rung| RUNG.pow(rung)) {
                let (cut, fits) = (
                    Cut { copies, trips: None, leaves_rest: true },
                    this.outlasts(step, body, &values, copies)?,
                );
                if fits != Word::ZERO {
                    values = this
                        .run_if(step, fits, &values, |this| this.roll(step, body, &values, cut))?;
                }
            }
            this.roll(step, body, &values, Cut { copies: 1, trips: None, leaves_rest: false })
        })
    }

    fn run_if(
        &mut self,
        step: &Step,
        bit: Word,
        otherwise: &Vals,
        body: impl Fn(&mut Self) -> Flow<Vals>,
    ) -> Flow<Vals> {
        let conditions = [self.circuit.not(bit), bit];
        self.arms(step, &conditions, true, &|this, arm| match arm {
            0 => Ok(otherwise.clone()),
            _ => body(this),
        })
    }

    /// A public bit that is set only if the loop goes on past `count` iterations from `values`.
    fn outlasts(&mut self, step: &Step, body: &Script, values: &[Val], count: u64) -> Flow<Word> {
        let (left, count) =
            (self.count_word(step, body, values)?, self.circuit.constant(count.into()));
        Ok(left.map_or(Word::ZERO, |left| self.circuit.less(count, left)))
    }

    /// Makes a loop of several iterations, of which only the last can be the loop's last.
    pub(super) fn roll(
        &mut self,
        step: &Step,
        body: &Script,
        initial: &[Val],
        cut: Cut,
    ) -> Flow<Vals> {
        self.loop_on_tape(step, initial, cut.trips, |this, values| {
            let (mut last, mut joins) = ((Val::Undef, values), Joins::new(Some(cut.copies)));
            for _ in 0..cut.copies {
                last = this.iterate_joined(step, body, &last.1, &mut joins)?;
            }
            this.settle(step, &mut last.1, &mut joins)?;
            let again = match cut.leaves_rest {
                true => this.outlasts(step, body, &last.1, cut.copies)?,
                false => this.repeats(&last.0)?,
            };
            Ok((again, last.1))
        })
    }

    /// Runs the rest of a loop that a secret may end, for as long as its public tests let it go on.
    /// Beside the variables it carries their values at the real end, and whether that is to come.
    pub(super) fn roll_guarded(
        &mut self,
        step: &Step,
        body: &Script,
        again: Word,
        (repeat, next): &(Val, Vals),
        copies: u64,
    ) -> Flow<Vals> {
        let (count, start) = (next.len(), self.circuit.len());
        let initial =
            [&self.if_repeated(again, repeat, next)?[..], next, &[self.of_word(again, 1)]].concat();
        let trip = |this: &mut Self, all: Vals| {
            let (mut values, mut results) =
                (Vals::from(&all[..count]), Vals::from(&all[count..2 * count]));
            let mut active = this.condition(&all[2 * count])?;
            for _ in 0..copies {
                let (repeat, next) =
                    this.within(Frame::Guard(active), |this| this.iterate(step, body, &values))?;
                let again = this.repeats(&repeat)?;
                values = this.if_repeated(again, &repeat, &next)?;
                let outcome = Outcome { condition: active, results: next, writes: Vec::new() };
                results = this.apply(step, results, vec![outcome])?;
                active = this.circuit.and(active, again);
            }
            // A test that is the same in every trip does not end the loop.
            let mut tests = this.circuit.public_conjuncts(active);
            tests
                .retain(|&test| test == Word::ZERO || this.circuit.reads_memory_since(test, start));
            values.extend(results.into_iter().chain([this.of_word(active, 1)]));
            Ok((this.circuit.all(tests).unwrap_or(active), values))
        };
        let tests = self.circuit.public_conjuncts(again);
        let may_go_on = self.circuit.all(tests).unwrap_or(Word::ONE);
        self.run_if(step, may_go_on, next, |this| {
            match this.loop_on_tape(step, &initial, None, trip) {
                Err(Stop::Secret) => Err(this.unbounded()),
                ends => Ok(ends?[count..2 * count].into()),
            }
        })
    }

    /// What the next values are if `again` is set.
    fn if_repeated(&mut self, again: Word, repeat: &Val, next: &[Val]) -> Flow<Vals> {
        self.within(Frame::Guard(again), |this| {
            this.assume(again);
            this.on_repeat(repeat, next)
        })
    }

    /// Makes a loop whose `trip` takes the variables, and gives whether to repeat and their next
    /// values.
    pub(super) fn loop_on_tape(
        &mut self,
        step: &Step,
        initial: &[Val],
        trips: Option<u64>,
        trip: impl Trip<'a>,
    ) -> Flow<Vals> {
        let mut carried: Vec<Option<Carried>> = vec![None; initial.len()];
        loop {
            let outcome =
                self.with_spills(|this| this.try_loop(step, initial, &mut carried, trips, &trip));
            if !matches!(outcome, Err(Stop::Widen)) {
                return outcome;
            }
        }
    }

    fn try_loop(
        &mut self,
        step: &Step,
        initial: &[Val],
        carried: &mut [Option<Carried>],
        trips: Option<u64>,
        trip: impl Trip<'a>,
    ) -> Flow<Vals> {
        self.at(step);
        let cell = |carried: &Option<Carried>| {
            carried.as_ref().map(|carried| self.circuit.add_array(carried.class.array(1)))
        };
        let cells: Vec<Option<ArrayId>> = carried.iter().map(cell).collect();
        self.put(step, carried, &cells, initial)?;
        self.circuit.statement(Op::Loop(trips));
        let again = self.within(Frame::Loop, |this| {
            let values = this.get(carried, &cells, initial);
            let (again, next) = trip(this, values)?;
            this.widen(step, carried, initial, &next)?;
            this.put(step, carried, &cells, &next)?;
            Ok(again)
        })?;
        if !self.circuit[again].public {
            return Err(Stop::Secret);
        }
        if again == Word::ONE {
            return Err(Stop::Endless);
        }
        self.circuit.statement(Op::Repeat(again));
        Ok(self.get(carried, &cells, initial))
    }

    fn get(
        &mut self,
        carried: &[Option<Carried>],
        cells: &[Option<ArrayId>],
        initial: &[Val],
    ) -> Vals {
        let value = |(index, fixed): (usize, &Val)| {
            let Some((carried, array)) = carried[index].as_ref().zip(cells[index]) else {
                return fixed.clone();
            };
            let word = self.circuit.load(array, Word::ZERO, 1);
            match &carried.origin {
                Some((origin, stride)) => Val::Pointer(origin.with(
                    origin.offset,
                    None,
                    Some(Index { word, stride: *stride }),
                )),
                None => Val::Word(word),
            }
        };
        initial.iter().enumerate().map(value).collect()
    }

    fn put(
        &mut self,
        step: &Step,
        carried: &[Option<Carried>],
        cells: &[Option<ArrayId>],
        values: &[Val],
    ) -> Flow<()> {
        for (index, value) in values.iter().enumerate() {
            let Some((carried, array)) = carried[index].as_ref().zip(cells[index]) else {
                continue;
            };
            let value = self.carried_word(value, carried, self.variable_width(step, index))?;
            self.circuit.store(array, Word::ZERO, value, 1);
        }
        Ok(())
    }

    /// Makes room for the `next` values, and stops the attempt if there was none.
    fn widen(
        &mut self,
        step: &Step,
        carried: &mut [Option<Carried>],
        initial: &[Val],
        next: &[Val],
    ) -> Flow<()> {
        let mut fits = true;
        for (index, old) in carried.iter_mut().enumerate() {
            let values = [&initial[index], &next[index]];
            if old.is_none() && (values[0] == values[1] || *values[1] == Val::Undef) {
                continue;
            }
            let mut new = old.clone().unwrap_or(Carried { class: Class::LEAST, origin: None });
            for pointer in values.into_iter().filter_map(|value| self.as_pointer(value)) {
                let (origin, stride) =
                    new.origin.get_or_insert((Pointer::new(pointer.object, pointer.offset), 0));
                *stride = stride.gcd(&pointer.stride_from(origin.offset));
            }
            new.origin.iter_mut().for_each(|(_, stride)| *stride = (*stride).max(1));
            let width = self.variable_width(step, index);
            for value in values {
                let word = self.carried_word(value, &new, width)?;
                if !new.class.holds(self.class(word)) {
                    new.class = new.class.join(self.class(word), width);
                }
            }
            fits &= old.replace(new.clone()) == Some(new);
        }
        if fits { Ok(()) } else { Err(Stop::Widen) }
    }

    fn carried_word(&mut self, value: &Val, carried: &Carried, width: u32) -> Flow<Word> {
        match (&carried.origin, self.as_pointer(value)) {
            _ if *value == Val::Undef => Ok(Word::ZERO),
            (Some((origin, stride)), Some(pointer)) if pointer.object == origin.object => {
                Ok(self.index_from(&pointer, origin.offset, *stride))
            }
            (None, None) if self.is_number(value) => {
                // Wrapping a public word is free, and keeps its range that of its type.
                let word = self.word(value)?;
                Ok(if self.circuit[word].public {
                    self.circuit.wrap(word, width, width > 1)
                } else {
                    word
                })
            }
            _ => Err(self.unsupported(
                "a struct, or a pointer into changing objects, as a variable of a loop whose \
                 count is known only at run time",
            )),
        }
    }

    /// The bits of a variable. Past the loop's own come those that `roll_guarded` adds.
    pub(super) fn variable_width(&self, step: &Step, index: usize) -> u32 {
        let outputs = self.graph.outputs(step.node);
        let output = outputs.iter().chain(outputs).nth(index);
        let bits = output.map_or(Some(1), |&output| self.graph.types().bits(self.graph.ty(output)));
        bits.map_or(64, |bits| bits.min(64) as u32)
    }
}
