//! Runs a stretch of straight-line code along the axes.
//!
//! A node is *lazy* if it only computes from counters, and from data that the strip never writes.
//! It is made again wherever it is needed, and takes no slot. If it is dear and the same all along
//! an axis, it is made once, ahead of that axis.

use indexmap::IndexSet;

use super::{Axis, Emitter, Mask, Slot};
use crate::analysis::affine::{Affine, Atom};
use crate::analysis::nest::holds;
use crate::hls::trips;
use crate::ir::{BinaryOp, Node, Op, Region, Use, Value, deeper};

pub(super) struct Stretch {
    /// The old region, and those of its nodes that are not lazy, in order.
    pub region: Region,
    pub nodes: Vec<Node>,
    /// The slots that it sets at its end, each to what an old use gets.
    pub sets: Vec<(Use, Slot)>,
    /// The lazy values that it makes for later stretches.
    kept: Vec<Value>,
}

impl Stretch {
    pub fn new(region: Region) -> Stretch {
        Stretch { region, nodes: Vec::new(), sets: Vec::new(), kept: Vec::new() }
    }
}

/// What each lane does.
#[derive(Clone)]
pub(super) struct Work {
    pub region: Region,
    pub nodes: Vec<Node>,
    pub sets: Vec<(Value, Slot)>,
    /// A slot that it sets to true.
    pub flag: Option<Slot>,
    /// How often it runs, beside the busiest code.
    pub share: f64,
}

impl Work {
    /// Whether it makes values ahead of an axis. All lanes then do so side by side.
    fn is_ahead(&self) -> bool {
        self.share.is_infinite()
    }
}

/// What some work needs first: values from slots, and lazy nodes in order.
#[derive(Default)]
struct Needs {
    stored: IndexSet<Value>,
    lazy: IndexSet<Node>,
}

impl Emitter<'_> {
    /// Whether the old `value`, which is its own origin, takes no work and no slot.
    fn is_given(&self, value: Value) -> bool {
        let old = self.old;
        old.ty(value).is_state()
            || old.constant(value).is_some()
            || self.counter(value).is_some()
            || self.scope.leader.is_none_or(|theta| !holds(old, theta, value))
    }

    /// The origins of what `node` reads. An address that is spelled from its form reads nothing.
    fn operands(&self, node: Node) -> Vec<Value> {
        let access = self.survey.accesses.get(&node);
        let is_spelled = access.is_some_and(|it| self.is_spelled(&it.at));
        self.old.inputs(node).skip(is_spelled.into()).map(|input| self.origin(input)).collect()
    }

    /// Finds out whether `node` is lazy. Those that it reads have been asked about.
    pub(super) fn judge(&mut self, node: Node) -> bool {
        let old = self.old;
        let freedom = self.scope.leader.and_then(|theta| self.survey.freedoms.get(&theta));
        let is_movable = old.is_speculatable(node) && old.op(node) != Some(&Op::Freeze)
            || freedom.is_some_and(|it| it.steady.contains(&node));
        let is_ready = |value: Value| {
            self.is_given(value) || old.producer(value).is_some_and(|it| self.is_lazy(it))
        };
        let is_lazy = is_movable && self.operands(node).into_iter().all(is_ready);
        self.scope.is_lazy.insert(node, is_lazy);
        is_lazy
    }

    fn is_lazy(&self, node: Node) -> bool {
        self.scope.is_lazy.get(&node) == Some(&true)
    }

    /// Whether a lazy node is worth a register to spare its copies.
    fn is_dear(&self, node: Node) -> bool {
        use BinaryOp::*;
        matches!(
            self.old.op(node),
            Some(
                Op::Load(..)
                    | Op::Float(_)
                    | Op::Math(_)
                    | Op::Binary(Mul | SDiv | UDiv | SRem | URem)
            )
        )
    }

    /// Without turns, lanes can keep in registers what the old loop computed ahead of `node`.
    pub(super) fn keep_dear_inputs(&self, node: Node, ahead: &mut Stretch) {
        if self.scope.axes.iter().any(|axis| axis.is_turns) {
            return;
        }
        for value in self.operands(node) {
            let needs = self.needs(&[], [value]);
            if needs.lazy.iter().any(|&it| self.is_dear(it)) && !ahead.kept.contains(&value) {
                ahead.kept.push(value);
            }
        }
    }

    fn needs(&self, nodes: &[Node], values: impl IntoIterator<Item = Value>) -> Needs {
        let mut needs = Needs::default();
        for value in nodes.iter().flat_map(|&node| self.operands(node)).chain(values) {
            self.need(value, nodes, &mut needs);
        }
        needs
    }

    fn need(&self, value: Value, own: &[Node], needs: &mut Needs) {
        match self.old.producer(value) {
            _ if self.is_given(value) => {}
            Some(node) if own.contains(&node) || needs.lazy.contains(&node) => {}
            _ if self.scope.slots.contains_key(&value) => _ = needs.stored.insert(value),
            Some(node) => {
                self.operands(node).into_iter().for_each(|it| deeper(|| self.need(it, own, needs)));
                needs.lazy.insert(node);
            }
            None => unreachable!("a variable has a form or a slot"),
        }
    }

    /// Whether the old `value` may differ along `axis`.
    fn varies(&mut self, value: Value, axis: Axis) -> bool {
        let moves =
            |this: &mut Self, form: &Affine| this.translate(form).atoms().any(|it| it == axis.atom);
        if let Some(at) = self.counter(value) {
            return moves(self, &at.offset);
        }
        match (self.scope.slots.get(&value), self.old.producer(value)) {
            _ if self.is_given(value) => false,
            (Some(slot), Some(node)) if self.is_lazy(node) => {
                slot.index.coefficient(axis.atom) != 0
            }
            (None, Some(node)) if self.is_lazy(node) => {
                let at = self.survey.accesses.get(&node).map(|it| &it.at.offset);
                at.is_some_and(|form| self.can_spell(form) && moves(self, form))
                    || self.operands(node).into_iter().any(|it| self.varies(it, axis))
            }
            _ => true,
        }
    }

    /// Computes the old `predicate`, if all lanes agree on it and that can do no harm.
    pub(super) fn common(&mut self, predicate: Value) -> Option<Value> {
        let needs = self.needs(&[], [predicate]);
        let is_safe =
            needs.stored.is_empty() && needs.lazy.iter().all(|&it| self.old.is_speculatable(it));
        // A mask may be all that keeps it from being poison.
        let is_sure = self.scope.masks.is_empty()
            || self.is_given(predicate) && self.counter(predicate).is_none();
        let axes = self.scope.axes.clone();
        (is_safe && !axes.into_iter().any(|axis| self.varies(predicate, axis))).then(|| {
            needs.lazy.into_iter().for_each(|node| self.node(node));
            let own = self.get(predicate);
            if is_sure { own } else { self.new.value(Op::Freeze, &[own]) }
        })
    }

    pub(super) fn stretch(&mut self, Stretch { region, nodes, sets, kept }: Stretch) {
        let (old, axes, masks) = (self.old, self.scope.axes.clone(), self.scope.masks.clone());
        let is_later = |user: &Use| {
            !sets.iter().any(|set| set.0 == *user)
                && !matches!(user, Use::Input(it, _) if nodes.contains(it))
        };
        let outputs = nodes.iter().flat_map(|&node| old.outputs(node)).copied();
        let outputs = outputs.filter(|&it| !old.ty(it).is_state() && self.origin(it) == it);
        let later: Vec<Value> =
            outputs.filter(|&it| old.users(it).iter().any(is_later)).chain(kept).collect();
        let exported: Vec<_> = later.into_iter().map(|it| (it, self.slot(it, &axes))).collect();
        let sets = sets.iter().map(|(user, slot)| (self.origin(old.origin(*user)), slot.clone()));
        let moved = sets.filter(|(value, slot)| self.scope.slots.get(value) != Some(slot));
        let sets: Vec<_> = moved.chain(exported.clone()).collect();
        if !(nodes.is_empty() && sets.is_empty()) {
            let work = Work { region, nodes, sets, flag: None, share: self.share(region) };
            match &mut self.scope.deferred {
                Some(deferred) => deferred.stretches.push((masks, work)),
                None => self.along(&axes, &masks, &work),
            }
        }
        self.scope.slots.extend(exported);
    }

    fn share(&self, region: Region) -> f64 {
        let (old, survey) = (self.old, self.survey);
        let owner = old.owner(region).expect("it is in a loop");
        let runs = if old.is_theta(owner) { survey.work(owner) } else { trips::runs(old, owner) };
        runs / survey.work(survey.leaves[0])
    }

    fn along(&mut self, axes: &[Axis], masks: &[Mask], work: &Work) {
        let Some((&axis, rest)) = axes.split_first() else {
            return self.masked(masks, &mut |this| this.lane(work));
        };
        let ahead = self.make_ahead(axis, rest, masks, work);
        let copies = self.copies(axis, work);
        let side_by_side = |this: &mut Self, first: Affine| {
            for copy in 0..copies {
                this.scope.places.insert(axis.atom, first.clone().shifted(copy.into()));
                this.along(rest, masks, work);
            }
        };
        if self.is_own_body(axis, work) && !work.is_ahead() {
            self.in_registers(axis.theta, work, |this, work| {
                this.folded(axis, work, |this, work| this.along(rest, masks, work))
            });
        } else if copies == axis.count && rest.is_empty() {
            self.with_cells(axis, (masks, work), |this| side_by_side(this, Affine::default()));
        } else if copies == axis.count {
            side_by_side(self, Affine::default());
        } else {
            let count = self.count_to(axis.count, copies);
            self.new.location = self.old.location(axis.theta);
            let rank = self.old.owner(work.region).and_then(|it| trips::rank(self.old, it));
            self.repeat(None, &count, &[], |this, counter, _| {
                let theta = this.new.graph.owner(this.new.region).expect("it is a loop's body");
                trips::set_rank(this.new.graph, theta, rank);
                side_by_side(this, counter);
                Vec::new()
            });
        }
        self.scope.places.remove(&axis.atom);
        ahead.into_iter().for_each(|value| _ = self.scope.slots.remove(&value));
    }

    /// Whether `axis` has the lanes of an innermost loop, and `work` is that loop's body.
    fn is_own_body(&self, axis: Axis, work: &Work) -> bool {
        !axis.is_turns
            && self.old.body(axis.theta) == work.region
            && !self.survey.holds_loop(axis.theta)
    }

    /// Has the lanes of `theta` hand its variables on in registers, although turns keep them in RAM.
    fn in_registers(&mut self, theta: Node, work: &Work, lanes: impl FnOnce(&mut Self, &Work)) {
        let (mut work, mut moved) = (work.clone(), Vec::new());
        for var in self.carried(theta) {
            let register = self.slot(var.argument, &[]);
            let home = self
                .scope
                .slots
                .insert(var.argument, register.clone())
                .expect("a variable has a slot");
            work.sets
                .iter_mut()
                .filter(|set| set.1 == home)
                .for_each(|set| set.1 = register.clone());
            let value = self.read(&home);
            self.write(&register, value);
            moved.push((var.argument, register, home));
        }
        lanes(self, &work);
        for (variable, register, home) in moved {
            let value = self.read(&register);
            self.write(&home, value);
            self.scope.slots.insert(variable, home);
        }
    }

    /// How many places of `axis` run side by side for `work`. A loop goes through the rest.
    fn copies(&self, axis: Axis, work: &Work) -> u64 {
        if axis.is_turns {
            return 1;
        }
        // Without turns the slots are registers, which a loop would have to pick among.
        let has_turns = self.scope.axes.iter().any(|it| it.is_turns);
        let is_operator = |&node: &Node| self.is_dear(node) && self.survey.uses(node).is_empty();
        let is_cheap = !has_turns && !work.nodes.iter().any(is_operator);
        let lanes = self.design.lanes_for(work.share, axis.count);
        if self.is_own_body(axis, work) || is_cheap || lanes == axis.count {
            return axis.count;
        }
        // More than one would only wait for the port.
        let is_outside = |&memory: &usize| self.survey.memories.list[memory].is_outside();
        let uses_port = |&node: &Node| {
            !self.is_in_tile(node) && self.survey.memories_of(node).iter().any(is_outside)
        };
        let needs = self.needs(&work.nodes, work.sets.iter().map(|set| set.0));
        if work.nodes.iter().chain(&needs.lazy).any(uses_port) { 1 } else { lanes }
    }

    /// Makes the dear values that do not change along `axis`, and gives those. Each gets a slot.
    fn make_ahead(&mut self, axis: Axis, rest: &[Axis], masks: &[Mask], work: &Work) -> Vec<Value> {
        let is_spread = rest.iter().all(|&it| self.copies(it, work) == it.count);
        let Some(masks) = self.for_any_place(masks, axis).filter(|_| is_spread) else {
            return Vec::new();
        };
        let needs = self.needs(&work.nodes, work.sets.iter().map(|set| set.0));
        let dear =
            needs.lazy.iter().filter(|&&it| self.is_dear(it)).map(|&it| self.old.output(it, 0));
        let mut steady: Vec<Value> = dear.collect();
        steady.retain(|&value| !self.varies(value, axis));
        let sets: Vec<_> = steady.iter().map(|&value| (value, self.slot(value, rest))).collect();
        if !sets.is_empty() {
            self.along(
                rest,
                &masks,
                &Work {
                    region: work.region,
                    nodes: Vec::new(),
                    sets: sets.clone(),
                    flag: None,
                    share: f64::INFINITY,
                },
            );
        }
        self.scope.slots.extend(sets);
        steady
    }

    /// Masks that let a lane run just if `masks` do at some place of `axis`, if there are such.
    pub(super) fn for_any_place(&mut self, masks: &[Mask], axis: Axis) -> Option<Vec<Mask>> {
        let mut others = Vec::new();
        for mask in masks {
            match mask {
                Mask::Arm(predicate, _) if self.varies(*predicate, axis) => return None,
                Mask::Bound(theta, form) if form.coefficient(axis.atom) != 0 => {
                    if *theta != axis.theta {
                        return None;
                    }
                    let is_axis = |atom: Atom| {
                        self.scope.axes.iter().any(|it| it.atom == atom && *it != axis)
                    };
                    let best = self.extreme(form, &[axis], true);
                    // Some place of a strip is always within its bounds.
                    others.extend(form.atoms().any(is_axis).then_some(Mask::Bound(*theta, best)));
                }
                other => others.push(other.clone()),
            }
        }
        Some(others)
    }

    /// Does `work` only if all `masks` let it.
    pub(super) fn masked(&mut self, masks: &[Mask], work: &mut dyn FnMut(&mut Self)) {
        let Some((mask, rest)) = masks.split_first() else { return work(self) };
        let condition = match mask {
            Mask::Bound(_, form) => self.holds(form),
            &Mask::Arm(predicate, is_true) => {
                self.provide(self.needs(&[], [predicate]));
                let own = self.get(predicate);
                if is_true { own } else { self.new.not(own) }
            }
        };
        self.only_if(condition, |this| this.masked(rest, work));
    }

    fn provide(&mut self, needs: Needs) {
        for value in needs.stored {
            let loaded = self.read(&self.scope.slots[&value].clone());
            self.scope.values.insert(value, loaded);
        }
        needs.lazy.into_iter().for_each(|node| self.node(node));
    }

    /// Makes old `values` from outside the stretch at hand.
    pub(super) fn provide_values(&mut self, values: impl Iterator<Item = Value>) {
        self.provide(self.needs(&[], values.map(|it| self.origin(it))));
    }

    /// Does `work` with no axes left to run along.
    pub(super) fn within_lane<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> T {
        let pending = (std::mem::take(&mut self.scope.axes), std::mem::take(&mut self.scope.masks));
        let result = work(self);
        (self.scope.axes, self.scope.masks) = pending;
        result
    }

    pub(super) fn lane(&mut self, work: &Work) {
        self.provide(self.needs(&work.nodes, work.sets.iter().map(|set| set.0)));
        self.within_lane(|this| work.nodes.iter().for_each(|&node| this.node(node)));
        for (value, slot) in &work.sets {
            let value = self.get(*value);
            self.write(slot, value);
        }
        if let Some(flag) = &work.flag {
            let yes = self.new.int(1, 1);
            self.write(flag, yes);
        }
    }
}
