//! Loops that run in strips, and the loops and branches that the lanes of a strip go through together.

use super::lanes::Stretch;
use super::structure::Count;
use super::{Axis, Emitter, Mask, Slot, place};
use crate::analysis::affine::{Affine, Atom};
use crate::hls::parallel::design::Shape;
use crate::hls::parallel::freedom::is_branch;
use crate::hls::parallel::passage::Passage;
use crate::hls::trips;
use crate::ir::{Graph, LoopVar, Node, Region, Use, Value, deeper};

/// Whether all that becomes of `var` is that it goes through a variable of an inner loop.
fn is_handed_on(graph: &Graph, var: &LoopVar) -> bool {
    let &[Use::Input(inner, index)] = graph.users(var.argument) else { return false };
    graph.outputs(inner).get(index as usize) == Some(&var.next)
}

impl Emitter<'_> {
    pub(super) fn has_strips(&self, node: Node) -> bool {
        self.design.shapes.contains_key(&node) || self.slide(node).is_some()
    }

    /// The outermost loop of some that run in lockstep.
    pub(super) fn strips(&mut self, theta: Node) {
        let outer = (self.scope.slots.clone(), self.scope.leader.replace(theta));
        let vars = self.carried(theta);
        let own: Vec<Slot> = vars.iter().map(|var| self.slot(var.argument, &[])).collect();
        for (var, slot) in vars.iter().zip(&own) {
            let initial = self.get(var.initial);
            self.write(slot, initial);
        }
        // Only a loop that leads has no other lanes, which might each have a cell of their own.
        let is_alone = self.scope.strips.is_empty() && self.slide(theta).is_none();
        match self.pivots.get(&theta).filter(|_| is_alone) {
            Some(pivot) => self.around_pivot(theta, pivot, (&vars, &own)),
            None => self.sunk_body(theta, &vars, &own),
        }
        for (var, slot) in vars.iter().zip(&own) {
            let output = self.read(slot);
            self.define(var.output, output);
        }
        (self.scope.slots, self.scope.leader) = outer;
    }

    /// Runs all of `region` but for its last stretch, which it gives.
    fn lockstep(&mut self, region: Region) -> Stretch {
        let (old, mut stretch) = (self.old, Stretch::new(region));
        for node in old.top_down(region) {
            if !self.is_sunk(node) {
                stretch.nodes.extend((!self.judge(node)).then_some(node));
                continue;
            }
            let mut ahead = std::mem::replace(&mut stretch, Stretch::new(region));
            self.keep_dear_inputs(node, &mut ahead);
            deeper(|| {
                if old.is_theta(node) {
                    self.sunk_loop(node, ahead)
                } else {
                    self.sunk_branch(node, ahead)
                }
            });
        }
        stretch
    }

    /// The loop whose body has `node`, if that runs in strips, and whether those have turns.
    fn owner(&self, node: Node) -> Option<(Node, bool)> {
        let around = self.survey.loops_around(node).find(|&it| it != node)?;
        Some((around, self.design.shapes.get(&around)?.turns > 1))
    }

    fn passage(&self, theta: Node) -> Option<Passage> {
        let (owner, has_turns) = self.owner(theta)?;
        self.survey.freedoms[&owner].passage(theta, has_turns)
    }

    fn is_sunk(&self, node: Node) -> bool {
        let (old, survey) = (self.old, self.survey);
        let is_free = self
            .owner(node)
            .is_none_or(|(it, has_turns)| survey.freedoms[&it].sinks(node, has_turns));
        is_free
            && match old.op(node) {
                Some(_) => false,
                None if old.is_theta(node) => {
                    survey.bound(node).is_some_and(|it| self.can_spell(it))
                }
                None => survey.holds_loop(node) && is_branch(old, node),
            }
    }

    /// The slot for an output of a gamma or theta, which may be that of the value that it becomes.
    fn output_slot(&mut self, output: Value, named: Value) -> Slot {
        let axes = self.scope.axes.clone();
        let slot =
            self.scope.slots.get(&output).cloned().unwrap_or_else(|| self.slot(named, &axes));
        self.scope.slots.insert(output, slot.clone());
        slot
    }

    /// Lets a loop whose output is used only as `result` work in the slot that this goes to.
    fn share_slot(&mut self, result: Value, slot: &Slot) {
        let theta =
            self.old.producer(result).filter(|&it| self.old.is_theta(it) && self.is_sunk(it));
        if theta.is_some() && self.origin(result) == result && self.old.users(result).len() == 1 {
            self.scope.slots.insert(result, slot.clone());
        }
    }

    fn sunk_loop(&mut self, theta: Node, mut ahead: Stretch) {
        let vars = self.carried(theta);
        let slots: Vec<Slot> =
            vars.iter().map(|it| self.output_slot(it.output, it.argument)).collect();
        let uses = vars.iter().map(|var| Use::Input(theta, var.index as u32));
        ahead.sets.extend(uses.zip(slots.clone()));
        self.stretch(ahead);
        match self.passage(theta) {
            Some(Passage::Split) => self.split_loop(theta, &vars, slots),
            _ => self.sunk_body(theta, &vars, &slots),
        }
    }

    fn sunk_body(&mut self, theta: Node, vars: &[LoopVar], slots: &[Slot]) {
        let shape = self.design.shapes.get(&theta).copied().unwrap_or(Shape::PLAIN);
        let first = self.first_iteration(theta, shape);
        let count = Count {
            trips: self.likely_strips(theta, &first, shape),
            ..self.count(theta, &first, shape.strip())
        };
        let is_outermost = self.scope.axes.is_empty();
        self.together(theta, &count, (vars, slots), |this, counter| {
            let start = first.clone().add(1, &counter);
            this.scope.strips.extend(this.has_strips(theta).then_some(theta));
            let lane = this.add_axes(theta, shape);
            if is_outermost {
                this.open_strip_tiles(theta, &start, &lane, shape);
            }
            this.add_masks(theta, &first, start.add(1, &lane), shape);
        });
    }

    /// Adds a loop in which all lanes go through the body of `theta`. `begin` gets its counter, and
    /// says which iteration each lane is in. The axes, masks and tiles that it adds end with the body.
    pub(super) fn together(
        &mut self,
        theta: Node,
        count: &Count,
        (vars, slots): (&[LoopVar], &[Slot]),
        begin: impl FnOnce(&mut Self, Affine),
    ) {
        let (old, body) = (self.old, self.old.body(theta));
        let (axes, masks) = (self.scope.axes.clone(), self.scope.masks.clone());
        let (strips, tiles) = (self.scope.strips.len(), self.scope.tiles.len());
        self.new.location = old.location(theta);
        self.repeat(Some(theta), count, &[], |this, counter, _| {
            begin(this, counter);
            for (var, slot) in vars.iter().zip(slots) {
                this.scope.slots.insert(var.argument, slot.clone());
                if is_handed_on(old, var) && !this.has_strips(theta) {
                    this.share_slot(var.next, slot);
                }
            }
            this.feed_windows(theta);
            let mut last = this.lockstep(body);
            let uses = vars.iter().map(|var| Use::Result(body, var.index as u32 + 1));
            last.sets.extend(uses.zip(slots.to_vec()));
            this.stretch(last);
            this.catch_up();
            (this.scope.axes, this.scope.masks) = (axes, masks);
            this.scope.strips.truncate(strips);
            while this.scope.tiles.len() > tiles {
                this.close_tile(tiles);
            }
            Vec::new()
        });
    }

    /// The number of the iteration that a lane starts at, which may be one before its first. Lanes
    /// go by their counters, and a strip starts at a multiple of its lanes, so that each has its bank.
    fn first_iteration(&mut self, theta: Node, shape: Shape) -> Affine {
        if let Some(slide) = self.slide(theta) {
            return Affine::constant(-i128::from(slide.lead));
        }
        if let Some(Passage::Skewed(skew)) = self.passage(theta) {
            let (owner, _) = self.owner(theta).expect("it has a passage");
            let axes = self.scope.axes.iter().filter(|it| it.theta == owner);
            return Affine::default().add(-i128::from(skew), &place(axes));
        }
        let Some(own) = self.survey.firsts.get(&theta).filter(|it| self.can_spell(it)) else {
            return Affine::default();
        };
        let (first, lanes) = (self.translate(own), i128::from(shape.lanes));
        let soonest = self.extreme(&first, &self.scope.axes, false);
        if lanes == 1 {
            return soonest.add(-1, &first);
        }
        let (low, high) = own.range(|atom| self.survey.range(atom)).expect("a first has a range");
        let floor = low.div_euclid(lanes) * lanes;
        let above = self.at_least_zero(&soonest.shifted(-floor), None);
        self.rounded_down(&above, shape.lanes, Some(high - floor)).shifted(floor).add(-1, &first)
    }

    /// The greatest or the least that a new form is along `axes`.
    pub(super) fn extreme(&self, form: &Affine, axes: &[Axis], is_greatest: bool) -> Affine {
        form.substituted(|atom| {
            let last = axes.iter().find(|axis| axis.atom == atom)?.count - 1;
            let (lowest, highest) = if form.coefficient(atom) > 0 { (0, last) } else { (last, 0) };
            Some(Affine::constant(if is_greatest { highest } else { lowest }.into()))
        })
    }

    fn likely_strips(&mut self, theta: Node, first: &Affine, shape: Shape) -> f64 {
        let (own, strip) = (trips::of(self.old, theta), shape.strip() as f64);
        if !self.survey.is_triangular(theta) {
            let soonest = self.extreme(first, &self.scope.axes, false).as_constant().unwrap_or(0);
            return ((own - soonest as f64) / strip).ceil();
        }
        self.scope.iterations.insert(theta, Affine::default());
        let room = self.translate(self.survey.bound(theta).expect("it is triangular"));
        let spread =
            |axis: &Axis| (room.coefficient(axis.atom).abs() * i128::from(axis.count - 1)) as f64;
        let unaligned = if first.as_constant().is_some() { 0.0 } else { shape.lanes as f64 - 1.0 };
        // On average, half as many lanes are idle as can be.
        let most_idle = self.scope.axes.iter().map(spread).sum::<f64>() + unaligned + strip - 1.0;
        (own + most_idle / 2.0) / strip
    }

    /// Gives the place of an iteration in its strip.
    pub(super) fn add_axes(&mut self, theta: Node, shape: Shape) -> Affine {
        for (count, is_turns) in
            [(shape.turns, true), (shape.lanes, false)].into_iter().filter(|it| it.0 > 1)
        {
            let atom = self.unknown(i128::from(count) - 1);
            self.scope.axes.push(Axis { theta, atom, count, is_turns });
        }
        self.scope.axes.sort_by_key(|axis| !axis.is_turns);
        place(self.scope.axes.iter().filter(|it| it.theta == theta))
    }

    /// Keeps out the lanes whose `iteration` is none of the old loop's.
    pub(super) fn add_masks(
        &mut self,
        theta: Node,
        first: &Affine,
        iteration: Affine,
        shape: Shape,
    ) {
        let bound = self.survey.bound(theta).expect("a loop in lockstep has a bound");
        self.scope.iterations.insert(theta, first.clone());
        let (room, weight) = (self.translate(bound), -bound.coefficient(Atom::Iteration(theta)));
        let is_even = match room.as_constant() {
            Some(room) => (room / weight + 1) % i128::from(shape.strip()) == 0,
            None => {
                shape.strip() == 1
                    && self.scope.axes.iter().all(|it| room.coefficient(it.atom) == 0)
            }
        };
        self.scope.iterations.insert(theta, iteration.clone());
        let head = (first.as_constant() != Some(0)).then_some(iteration);
        let tail = (!is_even).then(|| self.translate(bound));
        self.scope.masks.extend(head.into_iter().chain(tail).map(|form| Mask::Bound(theta, form)));
    }

    fn sunk_branch(&mut self, gamma: Node, ahead: Stretch) {
        let (old, predicate) = (self.old, self.origin(self.old.input(gamma, 0)));
        let data = old.outputs(gamma).iter().enumerate().filter(|it| !old.ty(*it.1).is_state());
        let slots: Vec<(usize, Slot)> =
            data.map(|(at, &it)| (at, self.output_slot(it, it))).collect();
        self.stretch(ahead);
        let arm = |this: &mut Self, index: usize| {
            let arm = old.regions(gamma)[index];
            slots.iter().for_each(|(at, slot)| this.share_slot(old.result(arm, *at), slot));
            let mut last = this.lockstep(arm);
            last.sets.extend(
                slots.iter().map(|(at, slot)| (Use::Result(arm, *at as u32), slot.clone())),
            );
            this.stretch(last);
            Vec::new()
        };
        // What is put off must not be left inside a branch.
        let is_split = |it: Node| self.passage(it) == Some(Passage::Split);
        if !old.within(gamma).any(is_split)
            && let Some(predicate) = self.common(predicate)
        {
            self.branch(predicate, arm);
            return;
        }
        for index in 0..2 {
            self.scope.masks.push(Mask::Arm(predicate, index == 1));
            arm(self, index);
            self.scope.masks.pop();
        }
    }
}
