//! Loops that the lanes of a strip go through together only as far as all of them do.
//!
//! What is left of the loop, and every stretch after it, waits for the end of the strip's body. There
//! each lane does all of that before the next one starts.

use super::lanes::Work;
use super::structure::Count;
use super::{Emitter, Mask, Slot};
use crate::analysis::affine::Affine;
use crate::ir::{BinaryOp, LoopVar, Node, Value};

/// What each lane has yet to do.
pub(super) struct Deferred {
    theta: Node,
    /// The iteration that it goes on from, and how many it is likely to have left.
    first: Affine,
    trips: f64,
    slots: Vec<Slot>,
    masks: Vec<Mask>,
    pub stretches: Vec<(Vec<Mask>, Work)>,
}

impl Emitter<'_> {
    /// Runs the iterations of `theta` that all lanes have, and puts the others off.
    pub(super) fn split_loop(&mut self, theta: Node, vars: &[LoopVar], slots: Vec<Slot>) {
        let (outer, count) = (self.scope.slots.clone(), self.count(theta, &Affine::default(), 1));
        let room = self.translate(self.survey.bound(theta).expect("a split loop has a bound"));
        let last = self.extreme(&room, &self.scope.axes, false);
        let spread = self.extreme(&room, &self.scope.axes, true).add(-1, &last);
        let trips = spread.as_constant().expect("they differ only along the axes") as f64 / 2.0;
        let limit = self.limit(&last, count.last);
        let common = Count { limit: Some(limit), trips: (count.trips - trips).max(1.0), ..count };
        let mut tests = self.shared_arms();
        tests.push(self.holds(&last));
        let has_any = self.new.tree(BinaryOp::And, &tests).expect("there is a test");
        self.only_if(has_any, |this| {
            this.together(theta, &common, (vars, &slots), |this, iteration| {
                this.scope.iterations.insert(theta, iteration);
            });
        });
        let (first, masks) =
            (self.at_least_zero(&last.shifted(1), count.last), self.scope.masks.clone());
        self.scope.slots = outer;
        self.scope.deferred =
            Some(Deferred { theta, first, trips, slots, masks, stretches: Vec::new() });
    }

    /// Whether the lanes are in each arm around, of the branches on which all of them agree.
    fn shared_arms(&mut self) -> Vec<Value> {
        let masks = self.scope.masks.clone();
        let is_taken = |mask: Mask| {
            let Mask::Arm(predicate, is_true) = mask else { return None };
            let own = self.common(predicate)?;
            Some(if is_true { own } else { self.new.not(own) })
        };
        masks.into_iter().filter_map(is_taken).collect()
    }

    /// Does what was put off, for one lane after the other.
    pub(super) fn catch_up(&mut self) {
        let Some(deferred) = self.scope.deferred.take() else { return };
        self.each_place(0, &mut |this| {
            this.masked(&deferred.masks, &mut |this| this.finish_loop(&deferred));
            for (masks, work) in &deferred.stretches {
                this.masked(masks, &mut |this| this.lane(work));
            }
        });
    }

    /// Loops over all places along the axes from that at `index` on.
    fn each_place(&mut self, index: usize, work: &mut dyn FnMut(&mut Self)) {
        let Some(&axis) = self.scope.axes.get(index) else { return work(self) };
        let count = self.count_to(axis.count, 1);
        self.new.location = self.old.location(axis.theta);
        self.repeat(None, &count, &[], |this, counter, _| {
            this.scope.places.insert(axis.atom, counter);
            this.each_place(index + 1, work);
            Vec::new()
        });
        self.scope.places.remove(&axis.atom);
    }

    fn finish_loop(&mut self, Deferred { theta, first, trips, slots, .. }: &Deferred) {
        let (old, theta) = (self.old, *theta);
        let has_any = self.has_iteration(theta, first);
        self.only_if(has_any, |this| {
            let given = old.loop_vars(theta).filter(|it| it.is_invariant()).map(|it| it.initial);
            this.provide_values(given);
            let initial: Vec<Value> = slots.iter().map(|slot| this.read(slot)).collect();
            let outputs = this.within_lane(|this| {
                let count = Count { trips: *trips, ..this.count(theta, first, 1) };
                this.loop_from(theta, (first, &count), &initial)
            });
            slots.iter().zip(outputs).for_each(|(slot, output)| this.write(slot, output));
        });
    }
}
