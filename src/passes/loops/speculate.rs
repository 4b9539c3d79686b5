//! Computes a value further out than it stands, where that cannot trap.

use super::cells::extent;
use crate::analysis::memory::is_plain_load;
use crate::analysis::nest::{are_alike, is_around};
use crate::analysis::{Facts, Ranges};
use crate::ir::{CastOp, Flags, Graph, Logic, Node, Op, Region, Type, Use, Value, Values};

/// How many operations deep a value is copied.
const DEEPEST: u32 = 8;

/// Copies values into a region.
pub(super) struct Speculator<'a> {
    pub graph: &'a mut Graph,
    /// The ranges of the values that were there before.
    pub ranges: &'a Ranges,
    pub region: Region,
    /// A value, and what stands for it in the copies.
    pub given: Option<(Value, Value)>,
}

impl Speculator<'_> {
    /// `value` in the region. A load that it needs goes ahead of `gamma`, which holds it.
    pub(super) fn copy(&mut self, value: Value, gamma: Option<Node>) -> Option<Value> {
        self.copy_within(value, gamma, DEEPEST)
    }

    fn copy_within(&mut self, value: Value, gamma: Option<Node>, depth: u32) -> Option<Value> {
        let graph = &*self.graph;
        let node = graph.producer(value).filter(|&node| graph.is_speculatable(node));
        let is_at_hand = is_around(graph, graph.region_of(value), self.region);
        let found = match self.given {
            Some((old, new)) if old == value => Some(new),
            given => (is_at_hand && (given.is_none() || node.is_none())).then_some(value),
        };
        if let Some(found) = found {
            return Some(Logic::new(self.graph, self.region).here(found));
        }
        if let Some(outer) = graph.outer(value) {
            return self.copy_within(outer, gamma, depth);
        }
        let Some(node) = node else { return self.load(graph.producer(value)?, gamma?, depth) };
        let (op, location) = (graph.op(node)?.clone(), graph.location(node));
        let index = graph.outputs(node).iter().position(|&output| output == value)?;
        let inputs: Values = graph.inputs(node).filter(|&it| !graph.ty(it).is_state()).collect();
        let copy = |input| self.copy_within(input, gamma, depth.checked_sub(1)?);
        let operands: Values = inputs.into_iter().map(copy).collect::<Option<_>>()?;
        let mut logic = Logic::new(self.graph, self.region);
        logic.location = location;
        Some(logic.node(op, Flags::empty(), &operands)[index])
    }

    fn load(&mut self, load: Node, gamma: Node, depth: u32) -> Option<Value> {
        let graph = &*self.graph;
        let earlier = |node: Node| is_plain_load(graph, node).then(|| graph.input(node, 1));
        let mut state = earlier(load)?;
        while graph.region_of(state) != self.region {
            state = graph.outer(state).or_else(|| earlier(graph.producer(state)?))?;
        }
        let address = self.copy_within(graph.input(load, 0), Some(gamma), depth.checked_sub(1)?)?;
        if self.is_inside(load, address) != Some(true) {
            return None;
        }
        let copy = load_like(self.graph, load, address, state);
        for user in self.graph.users(state).to_vec() {
            if matches!(user, Use::Input(node, _) if node == gamma) {
                self.graph.set_origin(user, self.graph.output(copy, 1));
            }
        }
        Some(self.graph.output(copy, 0))
    }

    /// Whether `load` would be inside its object at `address`, if it always is or never is.
    pub(super) fn is_inside(&self, load: Node, mut address: Value) -> Option<bool> {
        let graph = &*self.graph;
        let Op::Load(ty, access) = *graph.op(load)? else { return None };
        let (mut low, mut high, mut steps) = (0i128, 0i128, 0);
        while let Some(step) =
            graph.producer(graph.source(address)).and_then(|it| graph.address(it))
        {
            (low, high) = (low + i128::from(step.offset), high + i128::from(step.offset));
            steps |= step.offset as u64;
            for (index, stride) in step.terms {
                let (least, greatest) = self.bounds(index)?;
                low = low.checked_add(least.checked_mul(stride.into())?)?;
                high = high.checked_add(greatest.checked_mul(stride.into())?)?;
                steps |= stride;
            }
            address = step.base;
        }
        let (size, align) = extent(graph, graph.source(address))?;
        let last = i128::from(size) - i128::from(graph.types().store_size(ty));
        let is_aligned = (steps | align) % u64::from(access.align.max(1)) == 0;
        let is_inside = low >= 0 && high <= last && is_aligned;
        let is_outside = (high < 0 || low > last) && low.max(-low).max(high) < i64::MAX.into();
        (is_inside || is_outside).then_some(is_inside)
    }

    /// The range of an index, given that what the region always loads with it is in bounds.
    fn bounds(&self, index: Value) -> Option<(i128, i128)> {
        let graph = &*self.graph;
        let implied = |load: Node| {
            let is_sure = !graph.is_held_back(load);
            let step = graph.address(graph.producer(graph.input(load, 0)).filter(|_| is_sure)?)?;
            let &[(own, stride @ 1..)] = &step.terms[..] else { return None };
            let size =
                extent(graph, graph.source(step.base)).filter(|_| are_alike(graph, own, index))?.0;
            let (start, stride) = (i128::from(step.offset), i128::from(stride));
            let is_exact =
                graph.flags(graph.producer(graph.input(load, 0))?).contains(Flags::INBOUNDS);
            is_exact.then(|| {
                (-start.div_euclid(stride), (i128::from(size) - 1 - start).div_euclid(stride))
            })
        };
        let loads = graph.nodes(self.region).filter(|&node| is_plain_load(graph, node));
        let own = self.facts(index)?.range(true);
        Some(loads.filter_map(implied).fold(own, |a, b| (a.0.max(b.0), a.1.min(b.1))))
    }

    /// The facts on an integer, which may be a copy.
    fn facts(&self, value: Value) -> Option<Facts> {
        let graph = &*self.graph;
        let computed = || {
            let Some(node) = graph.producer(value) else { return self.facts(graph.outer(value)?) };
            let operand = |index: usize| self.facts(graph.input(node, index));
            match *graph.op(node)? {
                Op::Const(_, ref constant) => Facts::exactly(constant.as_bits()?),
                Op::Binary(op) => Some(Facts::binary(op, Flags::empty(), operand(0)?, operand(1)?)),
                Op::Cast(op @ (CastOp::Trunc | CastOp::ZExt | CastOp::SExt), ty) => {
                    Some(operand(0)?.convert(op, graph.types().width(ty).filter(|&it| it <= 64)?))
                }
                _ => None,
            }
        };
        let any = || graph.types().width(graph.ty(value)).filter(|&it| it <= 64).map(Facts::any);
        self.ranges.facts(value).or_else(computed).or_else(any)
    }
}

/// Adds a load like `model`, which may run as soon as its region does.
pub(super) fn load_like(graph: &mut Graph, model: Node, address: Value, state: Value) -> Node {
    let op = graph.op(model).expect("a load is a simple node").clone();
    let region = graph.region_of(address);
    let anchor = graph.arguments(region).iter().copied().find(|&it| graph.ty(it) == Type::IO);
    let operands: Values = [address, state].into_iter().chain(anchor).collect();
    let load = graph.add_op(region, op, &operands);
    graph.set_location(load, graph.location(model));
    load
}
