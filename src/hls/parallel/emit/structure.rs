//! Nodes, loops and branches that run once where they stand: outside all strips, or within one lane.

use super::{Emitter, Mask, WIDTH};
use crate::analysis::affine::{Affine, Atom};
use crate::hls::trips;
use crate::ir::{
    BinaryOp, Condition, Flags, Intrinsic, LoopVar, Node, Op, Region, Substitution, Type, Value,
    Values, Words, deeper,
};

/// The lanes past the end of a strip never make a loop this many times as long.
const FAR: i128 = 64;

/// How a new loop counts: from 0 in steps, while `weight` times the counter is at most `limit`.
pub(super) struct Count {
    pub step: u64,
    pub weight: i128,
    pub limit: Option<Value>,
    /// The most that the counter can be, and the likely number of iterations.
    pub last: Option<i128>,
    pub trips: f64,
}

impl Emitter<'_> {
    pub(super) fn region(&mut self, region: Region) {
        let nodes = self.old.top_down(region);
        for (at, &node) in nodes.iter().enumerate() {
            self.open_tiles(nodes.split_at(at));
            self.node(node);
            self.close_tiles(node);
        }
    }

    pub(super) fn node(&mut self, node: Node) {
        let old = self.old;
        self.new.location = old.location(node);
        match old.op(node) {
            Some(Op::Const(..) | Op::Split(_) | Op::Join) => {}
            Some(_) => self.copy(node),
            None if self.is_untouched(node) => self.copy(node),
            None if old.is_gamma(node) => deeper(|| self.gamma(node)),
            None if self.has_strips(node) => deeper(|| self.strips(node)),
            None => deeper(|| self.theta(node)),
        }
    }

    /// Whether a gamma or theta can stay as it is.
    fn is_untouched(&self, node: Node) -> bool {
        let is_changed = |it: Node| self.has_strips(it) || self.is_for_tile(it);
        self.scope.strips.is_empty() && !self.old.within(node).any(is_changed)
    }

    fn copy(&mut self, node: Node) {
        let (old, mut copies) = (self.old, Substitution::new());
        let address = self.address_of(node);
        for (index, input) in old.inputs(node).enumerate() {
            let new = address.filter(|_| index == 0).unwrap_or_else(|| self.get(input));
            copies.insert(input, self.new.here(new));
        }
        self.new.graph.copy_node(node, self.new.region, &mut copies);
        // A state that a node does not hand on may come out of it all the same.
        let takes = |ty: Type| old.inputs(node).any(|it| old.ty(it) == ty);
        let mut states = Values::new();
        for (index, &output) in old.outputs(node).iter().enumerate() {
            match old.ty(output) {
                _ if old.is_theta(node) && old.loop_var(node, index).is_invariant() => {}
                Type::MEM if takes(Type::MEM) => states.push(copies[&output]),
                Type::IO if takes(Type::IO) && !old.users(output).is_empty() => {
                    self.io = copies[&output]
                }
                _ => _ = self.scope.values.insert(output, copies[&output]),
            }
        }
        self.memory = match states[..] {
            [] => self.memory,
            [only] => only,
            _ => self.new.value(Op::Join, &states),
        };
    }

    fn gamma(&mut self, gamma: Node) {
        let old = self.old;
        let data: Vec<usize> = (0..old.outputs(gamma).len())
            .filter(|&it| !old.ty(old.output(gamma, it)).is_state())
            .collect();
        let predicate = self.get(old.input(gamma, 0));
        let outputs = self.branch(predicate, |this, arm| {
            let arm = old.regions(gamma)[arm];
            this.region(arm);
            data.iter().map(|&index| this.get(old.result(arm, index))).collect()
        });
        for (&index, output) in data.iter().zip(outputs) {
            self.define(old.output(gamma, index), output);
        }
    }

    pub(super) fn define(&mut self, old: Value, new: Value) {
        self.name_after(new, old);
        self.scope.values.insert(old, new);
    }

    /// The variables of `theta` that its forms do not make needless.
    pub(super) fn carried(&self, theta: Node) -> Vec<LoopVar> {
        let old = self.old;
        let data =
            old.loop_vars(theta).filter(|it| !it.is_invariant() && !old.ty(it.next).is_state());
        data.filter(|it| self.counter(it.argument).is_none() || !old.users(it.output).is_empty())
            .collect()
    }

    fn theta(&mut self, theta: Node) {
        let (vars, first) = (self.carried(theta), Affine::default());
        let initial: Vec<Value> = vars.iter().map(|var| self.get(var.initial)).collect();
        let count = self.count(theta, &first, 1);
        let outputs = self.loop_from(theta, (&first, &count), &initial);
        vars.iter().zip(outputs).for_each(|(var, new)| self.define(var.output, new));
    }

    /// Runs `theta` from its iteration `first` on, and gives the last values of what it carries.
    pub(super) fn loop_from(
        &mut self,
        theta: Node,
        (first, count): (&Affine, &Count),
        initial: &[Value],
    ) -> Vec<Value> {
        let (old, vars) = (self.old, self.carried(theta));
        self.repeat(Some(theta), count, initial, |this, counter, arguments| {
            this.scope.iterations.insert(theta, counter.add(1, first));
            vars.iter().zip(arguments).for_each(|(var, &new)| this.define(var.argument, new));
            this.region(old.body(theta));
            let nexts = vars.iter().map(|var| var.next);
            nexts
                .chain(count.limit.is_none().then(|| old.repeat(theta)))
                .map(|it| this.get(it))
                .collect()
        })
    }

    /// How a new loop counts whose first iteration is number `first` of the old `theta`. It goes on
    /// while any lane does.
    pub(super) fn count(&mut self, theta: Node, first: &Affine, step: u64) -> Count {
        let bound = self.survey.bound(theta).filter(|bound| self.can_spell(bound));
        self.scope.iterations.insert(theta, first.clone());
        let room = bound.map(|bound| self.translate(bound));
        let soonest = first.range(|atom| self.scope.ranges.get(&atom).copied());
        let last = self
            .survey
            .range(Atom::Iteration(theta))
            .zip(soonest)
            .map(|(own, first)| own.1 - first.0);
        let weight = bound.map_or(1, |bound| -bound.coefficient(Atom::Iteration(theta)));
        let furthest = room.map(|room| self.extreme(&room, &self.scope.axes, true));
        let limit = furthest.map(|room| self.limit(&room, last.map(|last| last * weight)));
        Count { step, weight, limit, last, trips: trips::of(self.old, theta) }
    }

    /// Computes the `room` of a loop, which is at `most` this in each lane that runs it. In a lane
    /// that a branch keeps out it may be anything, and the others must not wait for that.
    pub(super) fn limit(&mut self, room: &Affine, most: Option<i128>) -> Value {
        let own = self.spell(room, true);
        let has_branch = self.scope.masks.iter().any(|it| matches!(it, Mask::Arm(..)));
        let range = room.range(|atom| self.scope.ranges.get(&atom).copied());
        // The cut hides the form from the dependence test, so it must spare much.
        let is_far = |&most: &i128| range.is_none_or(|it| it.1 > FAR * (most + 1));
        let Some(most) = most.filter(is_far).filter(|_| has_branch) else { return own };
        let most = self.new.int(WIDTH, most.min(i64::MAX.into()));
        self.new.value(Op::Intrinsic(Intrinsic::SMin), &[own, most])
    }

    /// The count of a loop over `length` places, so many at a time.
    pub(super) fn count_to(&mut self, length: u64, step: u64) -> Count {
        let last = i128::from(length) - 1;
        let limit = Some(self.new.int(WIDTH, last));
        Count { step, weight: 1, limit, last: Some(last), trips: length.div_ceil(step) as f64 }
    }

    /// Adds a loop in the place of `model`. `body` gets the counter and the variables, and gives
    /// their next values, and then the test if the count has no limit.
    pub(super) fn repeat(
        &mut self,
        model: Option<Node>,
        count: &Count,
        initial: &[Value],
        body: impl FnOnce(&mut Self, Affine, &[Value]) -> Vec<Value>,
    ) -> Vec<Value> {
        let (outside, io, zero) = (self.new.region, self.io, self.new.int(WIDTH, 0));
        let theta = self.new.graph.add_theta(outside);
        self.new.graph.set_location(theta, self.new.location);
        model
            .inspect(|&model| self.new.graph.inherit(theta, model).expect("both are in the graph"));
        trips::mark(self.new.graph, theta, count.trips);
        for &value in [zero, self.memory, io].iter().chain(initial) {
            let origin = self.new.here(value);
            self.new.graph.add_entry(theta, origin);
        }
        self.scope.outsides.extend(model.map(|model| (model, outside)));
        self.new.region = self.new.graph.body(theta);
        let arguments = self.new.graph.arguments(self.new.region).to_vec();
        let counter = Atom::Value(arguments[0], true);
        self.scope.ranges.extend(count.last.map(|last| (counter, (0, last))));
        (self.memory, self.io) = (arguments[1], arguments[2]);

        let mut nexts = body(self, Affine::of(counter, 1), &arguments[3..]);
        let step = self.new.int(WIDTH, count.step);
        let later = self.new.node(
            Op::Binary(BinaryOp::Add),
            Flags::NSW | Flags::NUW,
            &[arguments[0], step],
        )[0];
        let test = count.limit.map_or_else(
            || nexts.pop(),
            |limit| {
                let weighed = if count.weight == 1 {
                    later
                } else {
                    self.new.with(BinaryOp::Mul, later, count.weight)
                };
                Some(self.new.compare(Condition::Sle, &weighed, &limit))
            },
        );
        let test = self.new.here(test.expect("a loop with no limit has a test"));
        self.new.graph.set_repeat(theta, test);
        for (index, &next) in [later, self.memory, self.io].iter().chain(&nexts).enumerate() {
            let next = self.new.here(next);
            self.new.graph.set_next(theta, index, next);
        }
        let outputs = self.new.graph.outputs(theta).to_vec();
        self.io = if self.io == arguments[2] { io } else { outputs[2] };
        (self.new.region, self.memory) = (outside, outputs[1]);
        outputs[3..][..initial.len()].to_vec()
    }

    /// Adds a gamma. `arm` gives the results of each arm.
    pub(super) fn branch(
        &mut self,
        predicate: Value,
        mut arm: impl FnMut(&mut Self, usize) -> Vec<Value>,
    ) -> Vec<Value> {
        let (outside, io, predicate) = (self.new.region, self.io, self.new.here(predicate));
        let gamma = self.new.graph.add_gamma(outside, predicate);
        self.new.graph.set_location(gamma, self.new.location);
        for state in [self.memory, io] {
            let origin = self.new.here(state);
            self.new.graph.add_entry(gamma, origin);
        }
        let (mut results, mut does_io) = (Vec::new(), false);
        for (index, region) in self.new.graph.regions(gamma).to_vec().into_iter().enumerate() {
            let states = [0, 1].map(|it| self.new.graph.arguments(region)[it]);
            (self.new.region, [self.memory, self.io]) = (region, states);
            let values = [arm(self, index), vec![self.memory, self.io]].concat();
            does_io |= self.io != states[1];
            results.push(values.into_iter().map(|it| self.new.here(it)).collect::<Vec<_>>());
        }
        self.new.region = outside;
        let exit = |index: usize| {
            let values: Values = results.iter().map(|arm| arm[index]).collect();
            self.new.graph.add_exit(gamma, &values)
        };
        let mut outputs: Vec<Value> =
            (0..results[0].len() - usize::from(!does_io)).map(exit).collect();
        self.io = if does_io { outputs.pop().expect("it is the last") } else { io };
        self.memory = outputs.pop().expect("memory is an output");
        outputs
    }

    /// Does `work` only if `condition` holds.
    pub(super) fn only_if(&mut self, condition: Value, work: impl FnOnce(&mut Self)) {
        let mut work = Some(work);
        self.branch(condition, |this, arm| {
            work.take_if(|_| arm == 1).into_iter().for_each(|work| work(this));
            Vec::new()
        });
    }
}
