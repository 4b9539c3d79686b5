//! Spells out a `memcpy` or `memset` of a local as a loop, so that it can be a task.

use super::locals::Local;
use crate::analysis::induction::known_int;
use crate::analysis::memory::{Touch, stated_alignment};
use crate::ir::{Access, BinaryOp, Condition, Flags, Graph, Logic, Node, Op, Value, Words};
use crate::passes::motion::replace;

/// A shorter copy is over before a queue could gain anything.
const LEAST_COUNT: i64 = 8;

/// Those among the accesses of `local` that may take one of its elements at a time, with that size.
pub(super) fn of(graph: &Graph, local: &Local) -> Vec<(Node, i64)> {
    let is_copy = |it: &&Touch| {
        matches!(graph.op(it.node), Some(Op::MemCopy { overlap: false, .. } | Op::MemSet { .. }))
    };
    let (copies, others): (Vec<&Touch>, Vec<&Touch>) = local.touches.iter().partition(is_copy);
    let Some(size @ (1 | 2 | 4 | 8)) = others.first().and_then(|it| it.size) else {
        return Vec::new();
    };
    let is_apt = |it: &&Touch| {
        !it.ordered && it.size.is_some_and(|all| all % size == 0 && all / size >= LEAST_COUNT)
    };
    let is_handed_on = local.sides(graph).is_some() && copies.iter().all(is_apt);
    copies.iter().filter(|_| is_handed_on).map(|it| (it.node, size)).collect()
}

pub(super) fn spell(graph: &mut Graph, copy: Node, size: i64) {
    let operands: Vec<Value> = graph.inputs(copy).collect();
    let &[to, from, length, memory, ..] = &operands[..] else { unreachable!("a copy has these") };
    let [writing, reading] =
        [0, 1].map(|it| Access::plain(stated_alignment(graph, copy, it).min(size as u64) as u32));
    let (region, is_fill) = (graph.parent(copy), matches!(graph.op(copy), Some(Op::MemSet { .. })));
    let count = known_int(graph, length).and_then(|it| it.to_i64());
    let count = count.expect("its size is known") / size;

    let mut logic = Logic::new(graph, region);
    let (zero, theta) = (logic.int(64, 0), logic.graph.add_theta(region));
    logic.location = logic.graph.location(copy);
    logic.graph.set_location(theta, logic.location);
    let [index, state] = [zero, memory].map(|it| logic.graph.add_entry(theta, it));
    let [done, memory] = [index, state].map(|it| logic.graph.loop_var(theta, it).argument);
    logic.region = logic.graph.body(theta);
    let ty = logic.int_type(8 * size as u32);
    let element =
        |logic: &mut Logic, base| logic.node(Op::Gep(ty), Flags::INBOUNDS, &[base, done])[0];
    let (value, memory) = if is_fill {
        let byte = logic.fit(from, 8 * size as u32);
        (logic.with(BinaryOp::Mul, byte, (u64::MAX / 255) >> (64 - 8 * size)), memory)
    } else {
        let source = element(&mut logic, from);
        let outputs = logic.node(Op::Load(ty, reading), Flags::empty(), &[source, memory]);
        (outputs[0], outputs[1])
    };
    let (target, one, count) = (element(&mut logic, to), logic.int(64, 1), logic.int(64, count));
    let memory = logic.value(Op::Store(writing), &[target, value, memory]);
    let next = logic.node(Op::Binary(BinaryOp::Add), Flags::NSW, &[done, one])[0];
    let goes_on = logic.compare(Condition::Slt, &next, &count);
    graph.set_repeat(theta, goes_on);
    graph.set_next(theta, index, next);
    graph.set_next(theta, state, memory);
    let output = graph.output(theta, state);
    replace(graph, copy, &[output]);
}
