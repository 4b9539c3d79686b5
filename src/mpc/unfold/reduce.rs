//! Joins: from a value in each lane to one for the whole fork-join.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::affine::Strides;
use super::oblivious::Places;
use super::pointer::Pointer;
use super::value::Val;
use super::{Flow, Frame, Stop, Unfolder};
use crate::analysis::{self, Operator, Tie};
use crate::ir::{BinaryOp, Flags, Intrinsic, Type};
use crate::mpc::circuit::{Extremum, View, Word};

/// What all lanes together do to a cell. It is applied when the fork-join ends.
#[derive(Clone)]
pub(super) struct Update {
    place: Pointer,
    operator: Operator,
    width: u32,
    operand: Word,
}

impl Unfolder<'_> {
    pub(super) fn last_lane(&mut self, value: &Val) -> Flow<Val> {
        let (lanes, count) = (self.lanes.count(), self.lanes.shape[self.lanes.shape.len() - 1]);
        match *self.merged(value) {
            Val::Word(word) if self.circuit[word].lanes == lanes => Ok(Val::Word(
                self.circuit.view(word, View::run((count - 1).into(), lanes / count, count.into())),
            )),
            Val::Word(word) => Ok(Val::Word(word)),
            Val::Known(_) | Val::Undef => Ok(value.clone()),
            _ => Err(Stop::Scalar),
        }
    }

    /// Folds the lanes of `parts` into `initial`.
    pub(super) fn join(
        &mut self,
        operator: Operator,
        width: u32,
        initial: &Val,
        parts: &Val,
    ) -> Flow<Val> {
        let parts = self.word(parts)?;
        let total = self.total(operator, width, parts, &self.lanes.shape.clone())?;
        self.combine(operator, width, initial, &self.of_word(total, width))
    }

    /// Whether `bit` is set in any lane of all the fork-joins that are running.
    pub(super) fn in_any_lane(&mut self, bit: Word) -> Flow<Word> {
        self.total(Operator::Or, 1, bit, &[self.lanes.count()])
    }

    /// Folds `parts` over the last axis of `shape`. Only a sum may have others.
    fn total(&mut self, operator: Operator, width: u32, parts: Word, shape: &[u32]) -> Flow<Word> {
        if operator == Operator::Add {
            return Ok(self.circuit.total(parts, shape));
        }
        let combine = |this: &mut Self, a: &[Word], b: &[Word]| {
            let [a, b] = [a, b].map(|side| this.of_word(side[0], width));
            let both = this.combine(operator, width, &a, &b)?;
            Ok(vec![this.word(&both)?])
        };
        Ok(self.halve(vec![parts], combine)?[0])
    }

    /// Sets the key and the payloads among `values` to those of the lane that wins, if one does.
    pub(super) fn join_extremum(
        &mut self,
        reduce: &analysis::Extremum,
        widths: &[Option<u32>],
        values: &mut [Val],
        parts: &[Val],
    ) -> Flow<()> {
        let (extremum, signed) = match reduce.operator {
            Operator::SMin | Operator::UMin => (Extremum::Min, reduce.operator == Operator::SMin),
            operator => (Extremum::Max, operator == Operator::SMax),
        };
        let width = widths[reduce.key].ok_or(Stop::Scalar)?;
        // Halves do not keep the order of the lanes, so each takes its number along.
        let mut entrant = vec![
            self.circuit.lane_numbers(self.lanes.count()),
            self.exact(&parts[reduce.key], width, signed)?,
        ];
        let (numbered, carried): (Vec<usize>, Vec<usize>) =
            reduce.payloads.iter().partition(|&&payload| matches!(parts[payload], Val::Affine(_)));
        for &payload in &carried {
            entrant.push(self.word(&parts[payload])?);
        }
        let on_tie = if reduce.tie == Tie::First { Extremum::Min } else { Extremum::Max };
        let winner = self.halve(entrant, |Unfolder { circuit, .. }, a, b| {
            let is_tied = circuit.equal(a[1], b[1]);
            let (breaks, beats) =
                (circuit.beats(on_tie, a[0], b[0]), circuit.beats(extremum, a[1], b[1]));
            let wins = circuit.select(is_tied, breaks, beats);
            Ok(a.iter().zip(b).map(|(&a, &b)| circuit.select(wins, a, b)).collect())
        })?;
        let held = self.exact(&values[reduce.key], width, signed)?;
        let takes = match reduce.tie {
            Tie::First => self.circuit.beats(extremum, winner[1], held),
            Tie::Last => {
                let stays = self.circuit.beats(extremum, held, winner[1]);
                self.circuit.not(stays)
            }
        };
        let mut won: Vec<_> =
            [reduce.key].into_iter().chain(carried).zip(winner[1..].to_vec()).collect();
        for var in numbered {
            if let Val::Affine(affine) = &parts[var] {
                let term = (affine.strides.0[0].into(), winner[0]);
                won.push((var, self.circuit.linear(affine.base.into(), &[term], None)));
            }
        }
        for (var, word) in won {
            values[var] = self.choose(takes, &Val::Word(word), &values[var], widths[var])?;
        }
        Ok(())
    }

    /// Combines the lanes of `words`, two by two in any order, until one is left.
    fn halve(
        &mut self,
        mut words: Vec<Word>,
        mut combine: impl FnMut(&mut Self, &[Word], &[Word]) -> Flow<Vec<Word>>,
    ) -> Flow<Vec<Word>> {
        let (mut left, mut singles) = (self.lanes.count(), BinaryHeap::new());
        let arrival = |this: &Self, words: Vec<Word>| {
            Reverse((words.iter().map(|&word| this.circuit[word].time).max(), words))
        };
        while left > 0 {
            let part = |this: &mut Self, start: u32, count: u32| -> Vec<Word> {
                let view = |&word: &Word| {
                    let all = this.circuit.spread(word, left);
                    this.circuit.view(all, View::run(start.into(), count, 1))
                };
                words.iter().map(view).collect()
            };
            // Halves that are whole words of lanes need no bits moved. What is left over goes singly.
            let half = left / 128 * 64;
            for lane in 2 * half..left {
                let single = part(self, lane, 1);
                singles.push(arrival(self, single));
            }
            if half > 0 {
                let [low, high] = [0, half].map(|start| part(self, start, half));
                words = combine(self, &low, &high)?;
            }
            left = half;
        }
        loop {
            let Reverse((_, a)) = singles.pop().expect("a fork-join has lanes");
            let Some(Reverse((_, b))) = singles.pop() else { return Ok(a) };
            let both = combine(self, &a, &b)?;
            singles.push(arrival(self, both));
        }
    }

    /// `*address = *address operator part` in every lane, though lanes may collide.
    pub(super) fn update_in_lanes(
        &mut self,
        operator: Operator,
        address: &Val,
        part: &Val,
        ty: Type,
    ) -> Flow<()> {
        let (types, lanes) = (self.graph.types(), self.lanes.count());
        let width = types.width(ty).filter(|&width| u64::from(width) == 8 * types.store_size(ty));
        let outermost = self.frames.iter().position(|&frame| frame == Frame::Lanes).unwrap_or(0);
        let pointer = self.as_pointer(address).filter(|pointer| {
            pointer.strides() == Strides::default()
                && self.memory[pointer.object].depth <= outermost
        });
        let (pointer, width) = pointer.zip(width).ok_or(Stop::Scalar)?;
        let places = match pointer.index() {
            Some(index) => self.places(&pointer, index, types.store_size(ty))?,
            None => Places::only(pointer),
        };
        let guard = self.guards_since(outermost, Word::ONE);
        let [part, identity] = self.words(part, &Val::Known(operator.identity(width)))?;
        for (at, place) in places.pointers.iter().enumerate() {
            let (high, low) = places.halves(at);
            let low = self.circuit.and(low, guard);
            let partly = self.circuit.select(low, part, identity);
            let mut parts = self.circuit.select(high, partly, identity);
            if self.circuit[parts].lanes > 1 {
                parts = self.circuit.spread(parts, lanes);
            }
            let operand = self.total(operator, width, parts, &[lanes])?;
            self.lanes.updates.push(Update { place: place.clone(), operator, width, operand });
        }
        Ok(())
    }

    pub(super) fn apply_update(&mut self, update: Update) -> Flow<()> {
        let Update { place, operator, width, operand } = update;
        let old = self.load_at(&place, u64::from(width / 8))?;
        let new = self.combine(operator, width, &old, &self.of_word(operand, width))?;
        self.store_if(Word::ONE, &place, &new, u64::from(width / 8))
    }

    fn combine(&mut self, operator: Operator, width: u32, a: &Val, b: &Val) -> Flow<Val> {
        let op = match operator {
            Operator::Add => Ok(BinaryOp::Add),
            Operator::Mul => Ok(BinaryOp::Mul),
            Operator::And => Ok(BinaryOp::And),
            Operator::Or => Ok(BinaryOp::Or),
            Operator::Xor => Ok(BinaryOp::Xor),
            Operator::SMin => Err(Intrinsic::SMin),
            Operator::SMax => Err(Intrinsic::SMax),
            Operator::UMin => Err(Intrinsic::UMin),
            Operator::UMax => Err(Intrinsic::UMax),
        };
        match op {
            Ok(op) => self.binary(op, Flags::empty(), width, a, b),
            Err(function) => {
                Ok(self.intrinsic(function, width, &[a.clone(), b.clone()])?.remove(0))
            }
        }
    }
}
