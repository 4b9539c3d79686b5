//! Fits a fork-join to vectors, whose lengths the machine must know beforehand.
//!
//! One that would take too much memory becomes a loop on the tape over strips. One whose count is
//! revealed becomes a ladder of branches, each for four times the lanes of the last, of which a
//! mask leaves as many as are needed.

use super::stages::Nest;
use crate::analysis::Recurrence;
use crate::mpc::circuit::{Extremum, Op, Range, Word};
use crate::mpc::unfold::value::Val;
use crate::mpc::unfold::{Flow, Stop, Unfolder, Vals};

/// The most lanes in a nest, counting those that a matrix product never spells out.
pub(super) const MOST_LANES: u64 = Recurrence::LONGEST_RUN;
/// The ratio of the lanes of two branches. A greater one wastes lanes, and a lesser one tape.
const RUNG: usize = 4;
/// The lanes of the first branch, and of the last, beyond which a revealed count runs in strips.
const LOWEST_RUNG: u32 = 16;
const HIGHEST_RUNG: u32 = 1 << 18;
/// Strips may be shorter by one part in so many, if they then leave no rest.
const STRIP_SLACK: u64 = 8;

impl Unfolder<'_> {
    /// Runs the `count` iterations that are left.
    pub(super) fn strips(&mut self, nest: Nest, values: &[Val], count: Word) -> Flow<Vals> {
        if self.lanes.are_open() {
            let lanes = self.capacity(count)?;
            self.check_lanes(u64::from(self.lanes.count()) * lanes)?;
            return self.run_stages(nest, values, lanes as u32, count);
        }
        let known = self.circuit.value(count).map(|count| count as u64);
        let mut most = known.map_or(HIGHEST_RUNG, |count| count.min(MOST_LANES) as u32);
        loop {
            let outcome = self.with_spills(|this| match known {
                Some(count) => this.even_strips(nest, values, count, most),
                None => this.ladder(nest, values, count, most),
            });
            let Err(Stop::Wide(excess)) = outcome else { return outcome };
            most = (f64::from(most) / excess).min(f64::from(most - 1)) as u32;
            if most < 2 {
                return Err(Stop::Scalar(
                    "one iteration alone fills the memory that `--max-lanes` allows",
                ));
            }
        }
    }

    /// Has the outermost fork-join take fewer lanes, if `lanes` are too many.
    pub(super) fn check_lanes(&self, lanes: u64) -> Flow<()> {
        if lanes > MOST_LANES { Err(Stop::Wide(lanes as f64 / MOST_LANES as f64)) } else { Ok(()) }
    }

    /// The lanes for an inner fork-join, whose count may differ between the outer ones.
    fn capacity(&mut self, count: Word) -> Flow<u64> {
        let active = self.active();
        let needed = self.circuit.select(active, count, Word::ONE);
        let known = self
            .circuit
            .known_lanes(needed)
            .and_then(|all| all.iter().map(|&count| count as u64).max());
        let most = self.circuit[count].range.hi as u64;
        let lanes = known
            .or((most <= HIGHEST_RUNG.into()).then_some(most))
            .filter(|&lanes| lanes <= MOST_LANES);
        Ok(lanes
            .ok_or(Stop::Scalar("its count is revealed, and so is that of the loop around it"))?
            .max(2))
    }

    fn even_strips(&mut self, nest: Nest, values: &[Val], count: u64, most: u32) -> Flow<Vals> {
        let even = count.div_ceil(count.div_ceil(most.into()));
        // Strips that leave no rest halve the tape.
        let lanes = (even - even / STRIP_SLACK..=even)
            .rev()
            .find(|&lanes| count.is_multiple_of(lanes))
            .unwrap_or(even);
        // The short strip comes first, since the loop over the others runs to the end.
        let (trips, rest, lanes) = (count / lanes, count % lanes, lanes as u32);
        let values = match rest {
            0 => values.into(),
            1 => self.iterate(nest.step, nest.body, values)?.1,
            _ => self.even_strips(nest, values, rest, most)?,
        };
        let all = self.circuit.constant(lanes.into());
        match trips {
            1 => self.strip(nest, &values, lanes, all),
            _ => self.strip_loop(nest, &values, lanes, Some(trips)),
        }
    }

    fn ladder(&mut self, nest: Nest, values: &[Val], count: Word, most: u32) -> Flow<Vals> {
        let top = self.circuit[count].range.hi.min(most.into()) as u32;
        let lower = (LOWEST_RUNG.ilog2()..31).step_by(RUNG.ilog2() as usize).map(|log| 1 << log);
        let rungs: Vec<u32> = lower.take_while(|&lanes| 2 * lanes <= top).chain([top]).collect();
        let mut is_above = Word::ONE;
        let condition = |&lanes: &u32| {
            let limit = self.circuit.constant(lanes.into());
            let exceeds = if lanes == top { Word::ZERO } else { self.circuit.less(limit, count) };
            let fits = self.circuit.not(exceeds);
            self.circuit.and(std::mem::replace(&mut is_above, exceeds), fits)
        };
        let conditions: Vec<Word> = rungs.iter().map(condition).collect();
        self.arms(nest.step, &conditions, true, &|this, rung| {
            let (lanes, start) = (rungs[rung], this.circuit.len());
            let outcome = match lanes == top && this.circuit[count].range.hi > top.into() {
                true => this.strip_loop(nest, values, lanes, None),
                false => {
                    let count = this.at_most(count, lanes);
                    this.strip(nest, values, lanes, count)
                }
            };
            match outcome {
                // A trap would rule the rung out, though it may be sound in the lanes that count.
                Err(Stop::Trap(_)) => Err(Stop::Scalar("one of its iterations may go wrong")),
                Ok(_) if !this.has_rounds_since(start) => Err(Stop::Scalar("it takes no rounds")),
                outcome => outcome,
            }
        })
    }

    /// A loop on the tape that takes `lanes` iterations in a trip. Unless the trips are known, the
    /// last may take fewer.
    fn strip_loop(
        &mut self,
        nest: Nest,
        values: &[Val],
        lanes: u32,
        trips: Option<u64>,
    ) -> Flow<Vals> {
        self.loop_on_tape(nest.step, values, trips, |this, values| {
            let left = this
                .count_word(nest.step, nest.body, &values)?
                .ok_or(Stop::Scalar("its test is too odd to be cut into strips"))?;
            let all = this.circuit.constant(lanes.into());
            let count = if trips.is_some() { all } else { this.at_most(left, lanes) };
            Ok((this.circuit.less(all, left), this.strip(nest, &values, lanes, count)?))
        })
    }

    fn at_most(&mut self, count: Word, lanes: u32) -> Word {
        let limit = self.circuit.constant(lanes.into());
        let count = self.circuit.extremum(Extremum::Min, count, limit);
        self.circuit.restrict(count, Range { lo: 1, hi: lanes.into() })
    }

    /// Runs an outermost fork-join, if the parties can hold its vectors.
    fn strip(&mut self, nest: Nest, values: &[Val], lanes: u32, count: Word) -> Flow<Vals> {
        let start = self.circuit.len();
        self.lanes.in_use = Some(count);
        let outputs = self.run_stages(nest, values, lanes, count)?;
        self.finish_parties()?;
        self.lanes = Default::default();
        let (widest, most) = (self.widest_since(start), self.options.max_lanes);
        if widest > most {
            Err(Stop::Wide(f64::from(widest) / f64::from(most)))
        } else {
            Ok(outputs)
        }
    }

    /// The most lanes of a new word that is joined or printed. Any other is either unused, or
    /// stored in an array that the program itself has asked for.
    fn widest_since(&self, start: usize) -> u32 {
        let circuit = &self.circuit;
        let consumed = |word: Word| {
            let node = &circuit[word];
            let is_consumed = move |it: &Word| {
                circuit[*it].lanes > node.lanes || matches!(node.op, Op::Reveal { .. })
            };
            node.op.operands().filter(is_consumed)
        };
        let words =
            circuit.words_from(start).flat_map(consumed).filter(|word| word.index() >= start);
        words.map(|word| circuit[word].lanes).fold(0, u32::max)
    }
}
