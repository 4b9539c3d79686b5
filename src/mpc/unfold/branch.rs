//! Gammas.
//!
//! Unless its predicate is known, each arm runs in turn on the memory as it was. The results and
//! the cells that were written are then selected by the arms' conditions. On a revealed predicate,
//! an arm that calls or loops is also jumped over on the tape; what it made reaches the selects
//! through the machine's memory.

use std::num::NonZero;

use hashbrown::HashMap;
use indexmap::IndexMap;

use super::address::{Index, ObjectId, Pointer};
use super::script::{Gamma, Step};
use super::value::{Cell, Choice, Field, Piece, Val};
use super::{Flow, Frame, Stop, Unfolder, Vals};
use crate::ir::{Int, deeper};
use crate::mpc::circuit::{ArrayId, Op, Word};
use crate::mpc::tape::Rivals;

/// How many choices deep a predicate is taken apart.
const REACH: u32 = 6;

/// What a piece of the program gives and writes, and the bit that says whether it counts.
pub(super) struct Outcome {
    pub condition: Word,
    pub results: Vals,
    pub writes: Vec<(ObjectId, Piece)>,
}

/// Where an arm that is jumped over has left the words that it made.
type Saved = IndexMap<Word, ArrayId>;

impl Unfolder<'_> {
    pub(super) fn gamma(&mut self, step: &Step, gamma: &Gamma, operands: &[Val]) -> Flow<Vals> {
        let (predicate, entries) = (&operands[0], &operands[1..]);
        if let Some(arm) = predicate.known().and_then(Int::to_u64) {
            return self.run(&gamma.arms[arm as usize], entries);
        }
        if *predicate == Val::Undef {
            return Err(self.trap("a branch on a value that was never set"));
        }
        let width = if gamma.arms.len() == 2 { 1 } else { 32 };
        let mut conditions = Vec::new();
        for (arm, script) in (0..).zip(&gamma.arms) {
            match self.picks(predicate, arm, width, REACH)? {
                Word::ONE => return self.run(script, entries),
                condition => conditions.push(condition),
            }
        }
        self.arms(step, &conditions, gamma.is_heavy, &|this, arm| {
            this.run(&gamma.arms[arm], entries)
        })
    }

    /// Whether `predicate` picks `arm`. Told in terms of the choices behind it, the answer lets
    /// the arm undo those choices in other values.
    fn picks(&mut self, predicate: &Val, arm: i128, width: u32, reach: u32) -> Flow<Word> {
        let predicate = self.resolve(predicate).clone();
        let bit = match self.choice(&predicate).filter(|_| width > 1 && reach > 0) {
            Some(choice) => {
                let (yes, no) = (
                    self.picks(&choice.yes, arm, width, reach - 1)?,
                    self.picks(&choice.no, arm, width, reach - 1)?,
                );
                self.circuit.select(choice.condition, yes, no)
            }
            None => {
                let (predicate, arm) =
                    (self.exact(&predicate, width, false)?, self.circuit.constant(arm));
                self.circuit.equal(predicate, arm)
            }
        };
        Ok(self.decide(bit))
    }

    /// Runs an arm for each of `conditions`, of which one is set, and selects among the outcomes.
    pub(super) fn arms(
        &mut self,
        step: &Step,
        conditions: &[Word],
        is_heavy: bool,
        arm: &dyn Fn(&mut Self, usize) -> Flow<Vals>,
    ) -> Flow<Vals> {
        let outcomes = self.with_spills(|this| {
            let (mut outcomes, mut traps) = (Vec::new(), Vec::new());
            let rivals = NonZero::new(this.circuit.len() as u32);
            for (index, &condition) in
                conditions.iter().enumerate().filter(|&(_, &condition)| condition != Word::ZERO)
            {
                this.at(step);
                let jumps = is_heavy && this.circuit[condition].public && !this.lanes.are_open();
                let body = |this: &mut Self| arm(this, index);
                let outcome = if jumps {
                    this.jumped_arm(condition, rivals, body)
                } else {
                    this.guarded_arm(condition, body).map(|outcome| (outcome, Saved::new()))
                };
                match outcome {
                    Ok(outcome) => outcomes.push(outcome),
                    // Among many lanes, the arm may be sound in all that take it.
                    Err(Stop::Trap(trap)) if this.lanes.shape.is_empty() || trap.is_checked => {
                        if !jumps {
                            this.rule_out(condition, &trap)?;
                        }
                        traps.push(trap);
                    }
                    Err(stop) => return Err(stop),
                }
            }
            match traps.into_iter().max_by_key(|trap| trap.is_checked) {
                // Taken up after the last arm, the values of all can share their rounds.
                _ if !outcomes.is_empty() => outcomes
                    .into_iter()
                    .map(|(outcome, saved)| this.restored(outcome, saved))
                    .collect(),
                Some(trap) => Err(Stop::Trap(trap)),
                None => Err(this.trap("no arm of a branch can be taken")),
            }
        })?;
        self.at(step);
        self.merge(step, outcomes)
    }

    fn merge(&mut self, step: &Step, mut outcomes: Vec<Outcome>) -> Flow<Vals> {
        if let [only] = &mut outcomes[..] {
            only.condition = Word::ONE;
        }
        let first = outcomes[0].results.clone();
        self.apply(step, first, outcomes)
    }

    /// Lets each outcome in turn replace `results` and the cells that it wrote, if it counts.
    pub(super) fn apply(
        &mut self,
        step: &Step,
        mut results: Vals,
        outcomes: Vec<Outcome>,
    ) -> Flow<Vals> {
        let width = |output: &crate::ir::Value| self.number_width(self.graph.ty(*output));
        let widths: Vec<_> = self.graph.outputs(step.node).iter().map(width).collect();
        for Outcome { condition, results: new, writes } in outcomes {
            for ((result, new), &width) in results.iter_mut().zip(&new).zip(&widths) {
                *result = self.choose(condition, new, result, width)?;
            }
            for (object, (offset, cell)) in writes {
                if self.is_written_back(object) {
                    self.memory.write(object, offset, cell);
                } else if !self.store_in_window(condition, object, &cell.value)? {
                    self.store_cell(
                        condition,
                        &Val::Pointer(Pointer::new(object, offset as i64)),
                        &cell,
                    )?;
                }
            }
        }
        Ok(results)
    }

    fn guarded_arm(
        &mut self,
        condition: Word,
        body: impl FnOnce(&mut Self) -> Flow<Vals>,
    ) -> Flow<Outcome> {
        self.attempt(|this| this.isolated(Frame::Guard(condition), condition, body))
    }

    /// Runs `body` where `condition` is set, and takes its writes back out of memory.
    fn isolated(
        &mut self,
        frame: Frame,
        condition: Word,
        body: impl FnOnce(&mut Self) -> Flow<Vals>,
    ) -> Flow<Outcome> {
        let mark = self.memory.mark();
        let results = self.within(frame, |this| {
            this.assume(condition);
            body(this)
        });
        let writes = self.memory.written_since(mark);
        self.memory.undo(mark);
        // The next arm must see these, since it may write the same vectors back.
        for (object, (offset, cell)) in &writes {
            if self.is_written_back(*object) {
                self.memory.write(*object, *offset, cell.clone());
            }
        }
        Ok(Outcome { condition, results: results?, writes })
    }

    fn jumped_arm(
        &mut self,
        condition: Word,
        rivals: Rivals,
        body: impl FnOnce(&mut Self) -> Flow<Vals>,
    ) -> Flow<(Outcome, Saved)> {
        let start = self.circuit.len();
        self.circuit.statement(Op::If(condition, rivals));
        let mut outcome = match self.isolated(Frame::If, condition, body) {
            Ok(outcome) => outcome,
            Err(stop) => {
                if let Stop::Trap(trap) = &stop {
                    self.rule_out(Word::ONE, trap)?;
                }
                self.circuit.statement(Op::EndIf);
                return Err(stop);
            }
        };
        let mut saved = Saved::new();
        self.map_outcome(&mut outcome, &mut |this, word| {
            if word.index() >= start {
                saved.entry(word).or_insert_with(|| this.save(word));
            }
            word
        })?;
        self.circuit.statement(Op::EndIf);
        Ok((outcome, saved))
    }

    fn restored(&mut self, mut outcome: Outcome, saved: Saved) -> Flow<Outcome> {
        if saved.is_empty() {
            return Ok(outcome);
        }
        let load =
            |(word, array)| (word, self.circuit.load(array, Word::ZERO, self.circuit[word].lanes));
        let loaded: HashMap<Word, Word> = saved.into_iter().map(load).collect();
        self.map_outcome(&mut outcome, &mut |_, word| *loaded.get(&word).unwrap_or(&word))?;
        Ok(outcome)
    }

    pub(super) fn save(&mut self, value: Word) -> ArrayId {
        let lanes = self.circuit[value].lanes;
        let array = self.circuit.add_array(self.class(value).array(lanes));
        self.circuit.store(array, Word::ZERO, value, lanes);
        array
    }

    fn map_outcome(
        &mut self,
        outcome: &mut Outcome,
        map: &mut dyn FnMut(&mut Self, Word) -> Word,
    ) -> Flow<()> {
        let cells = outcome.writes.iter_mut().map(|(_, (_, cell))| &mut cell.value);
        outcome
            .results
            .iter_mut()
            .chain(cells)
            .try_for_each(|value| self.map_words(value, map).map(|new| *value = new))
    }

    pub(super) fn map_words(
        &mut self,
        value: &Val,
        map: &mut dyn FnMut(&mut Self, Word) -> Word,
    ) -> Flow<Val> {
        Ok(match self.merged(value).clone() {
            Val::Word(word) => Val::Word(map(self, word)),
            Val::Pointer(pointer) => {
                let moved = |moved: Pointer, index: Index| {
                    let word = map(self, index.word);
                    self.moved(moved, word, index.stride)
                };
                Val::Pointer(
                    pointer.indices().fold(Pointer::new(pointer.object, pointer.offset), moved),
                )
            }
            Val::Record(fields) => {
                let field = |field: &Field| {
                    let value = self.map_words(&field.cell.value, map)?;
                    Ok(Field { cell: Cell { value, ..field.cell.clone() }, ..*field })
                };
                Val::Record(fields.iter().map(field).collect::<Flow<_>>()?)
            }
            Val::Aggregate(elements) => Val::Aggregate(
                elements.iter().map(|element| self.map_words(element, map)).collect::<Flow<_>>()?,
            ),
            value => match self.choice(&value) {
                Some(mut choice) => {
                    (choice.condition, choice.yes) =
                        (map(self, choice.condition), deeper(|| self.map_words(&choice.yes, map))?);
                    choice.no = deeper(|| self.map_words(&choice.no, map))?;
                    self.record(Choice { unless: None, ..choice })
                }
                None => value,
            },
        })
    }

    /// Whether `bit` is set, and the guards of all frames but the first `depth`.
    pub(super) fn guards_since(&mut self, depth: usize, bit: Word) -> Word {
        self.guards_in(depth.min(self.frames.len())..self.frames.len(), bit)
    }

    pub(super) fn guards_in(&mut self, frames: std::ops::Range<usize>, bit: Word) -> Word {
        let guards =
            self.frames.get(frames).into_iter().flatten().filter_map(|frame| frame.guard());
        guards.fold(bit, |all, guard| self.circuit.and(all, guard))
    }

    /// The bits on which it depends whether the present place counts. It runs in any case.
    pub(super) fn guards(&self) -> impl Iterator<Item = Word> {
        self.frames.iter().filter_map(|frame| frame.guard())
    }
}
