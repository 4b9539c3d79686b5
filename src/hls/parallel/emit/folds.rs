//! Runs the lanes of a loop's own body, with a tree for each reduce and a parallel prefix for each scan.
//!
//! Each lane lifts its operands to a summary, and starts from the summaries before it, applied to the
//! variables as the strip found them. If nothing reads those running values, only the tree is left.

use super::lanes::Work;
use super::{Axis, Emitter, Slot};
use crate::analysis::affine::Affine;
use crate::hls::parallel::freedom::Fold;
use crate::ir::{Type, Value};

/// A fold while the lanes are written.
struct Running<'a> {
    fold: &'a Fold,
    /// The slots of its variables, and what they held before the first lane.
    slots: Vec<Slot>,
    before: Vec<Value>,
    /// For each lane so far, the summaries up to it from the start of its block of 1, 2, 4... lanes.
    summaries: Vec<Vec<Vec<Value>>>,
}

impl<'a> Emitter<'a> {
    /// `lane` writes the work of one.
    pub(super) fn folded(&mut self, axis: Axis, work: &Work, lane: impl Fn(&mut Self, &Work)) {
        let folds = self.survey.freedoms[&axis.theta].folds.iter();
        let mut folds: Vec<Running> = folds.map(|fold| self.start_fold(axis, fold)).collect();
        for place in 0..axis.count {
            self.scope.places.insert(axis.atom, Affine::constant(place.into()));
            let (mut work, ran) = (work.clone(), self.slot_of(Type::I1, "ran", &[]));
            let operands: Vec<Vec<Slot>> =
                folds.iter().map(|it| self.catch_operands(it.fold, &mut work)).collect();
            let no = self.new.int(1, 0);
            self.write(&ran, no);
            work.flag = Some(ran.clone());
            lane(self, &work);
            let ran = self.read(&ran);
            for (running, operands) in folds.iter_mut().zip(operands) {
                self.advance(running, &operands, ran);
            }
        }
    }

    fn start_fold(&mut self, axis: Axis, fold: &'a Fold) -> Running<'a> {
        let variables = fold.vars.iter().map(|&it| self.old.loop_var(axis.theta, it).argument);
        let slots: Vec<Slot> = variables.map(|it| self.scope.slots[&it].clone()).collect();
        let before = slots.iter().map(|slot| self.read(slot)).collect();
        Running { fold, slots, before, summaries: Vec::new() }
    }

    fn catch_operands(&mut self, fold: &Fold, work: &mut Work) -> Vec<Slot> {
        let catch = |&operand: &Value| {
            let slot = self.slot(operand, &[]);
            work.sets.push((self.origin(operand), slot.clone()));
            slot
        };
        fold.recurrence.operands.iter().map(catch).collect()
    }

    /// Sets the variables to what they are after one more lane, which did nothing unless it `ran`.
    fn advance(&mut self, running: &mut Running, operands: &[Slot], ran: Value) {
        let recurrence = &running.fold.recurrence;
        let operands: Vec<Value> = operands.iter().map(|slot| self.read(slot)).collect();
        let (own, none) =
            (recurrence.lift(&mut self.new, &operands), recurrence.identity(&mut self.new));
        let mut summary: Vec<Value> =
            own.into_iter().zip(none).map(|(own, none)| self.new.choose(ran, own, none)).collect();
        // As in Sklansky's network, each one bit of the lane's number takes in the block before it.
        let place = running.summaries.len();
        let mut blocks = vec![summary.clone()];
        for bit in 0..usize::BITS - place.leading_zeros() {
            if place >> bit & 1 == 1 {
                let earlier = &running.summaries[(place >> bit << bit) - 1][bit as usize];
                summary = recurrence.combine(&mut self.new, earlier, &summary);
            }
            blocks.push(summary.clone());
        }
        running.summaries.push(blocks);
        let after = recurrence.apply(&mut self.new, &summary, &running.before);
        running.slots.iter().zip(after).for_each(|(slot, value)| self.write(slot, value));
    }
}
