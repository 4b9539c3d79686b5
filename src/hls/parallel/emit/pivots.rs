//! An innermost loop with lanes, in two parts around its pivot.
//!
//! The strip that holds the pivot belongs to both, so that each lane keeps its bank.

use super::structure::Count;
use super::{Emitter, Mask, Slot};
use crate::analysis::affine::Affine;
use crate::hls::parallel::pivot::Pivot;
use crate::ir::{Intrinsic, LoopVar, Node, Op};

type Variables<'v> = (&'v [LoopVar], &'v [Slot]);

impl Emitter<'_> {
    pub(super) fn around_pivot(&mut self, theta: Node, pivot: &Pivot, variables: Variables) {
        let (strip, last) = (self.design.shapes[&theta].strip(), self.translate(&pivot.iteration));
        let (zero, whole) = (Affine::default(), self.count(theta, &Affine::default(), strip));
        let trips = (whole.trips / strip as f64 + 1.0) / 2.0;

        let weighed = self.spell(&Affine::default().add(whole.weight, &last), true);
        let ends = [whole.limit.expect("a loop with lanes has a bound"), weighed];
        let limit = Some(self.new.value(Op::Intrinsic(Intrinsic::SMin), &ends));
        let (count, has_any) = (Count { limit, trips, ..whole }, self.holds(&last));
        self.only_if(has_any, |this| {
            this.part((theta, pivot.load), (&zero, &count), variables, |it| {
                last.clone().add(-1, it)
            });
        });

        let next = self.at_least_zero(&last.clone().shifted(1), whole.last);
        let has_any = self.has_iteration(theta, &next);
        self.only_if(has_any, |this| {
            let first = this.rounded_down(&next, strip, whole.last);
            let count = Count { trips, ..this.count(theta, &first, strip) };
            let is_after = |it: &Affine| it.clone().add(-1, &last).shifted(-1);
            this.part((theta, pivot.load), (&first, &count), variables, is_after);
        });
    }

    /// Runs strips from iteration `first` on, with `load` done ahead of them. A lane takes part if
    /// what `margin` makes of its iteration is at least 0.
    fn part(
        &mut self,
        (theta, load): (Node, Node),
        (first, count): (&Affine, &Count),
        variables: Variables,
        margin: impl Fn(&Affine) -> Affine,
    ) {
        let cell = self.slot_of(self.survey.accesses[&load].ty, "pivot", &[]);
        self.move_cell(load, &cell, false);
        self.scope.cells.insert(load, cell);
        let shape = self.design.shapes[&theta];
        self.together(theta, count, variables, |this, counter| {
            this.scope.strips.push(theta);
            let iteration = first.clone().add(1, &counter).add(1, &this.add_axes(theta, shape));
            this.scope.masks.push(Mask::Bound(theta, margin(&iteration)));
            this.add_masks(theta, first, iteration, shape);
        });
        self.scope.cells.remove(&load);
    }
}
