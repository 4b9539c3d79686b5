//! Steps a counter one iteration ahead where the step and the test do not fit in one cycle.
//!
//! `i + 1 < n` then compares a register, while the adder beside it works on `i + 2`.

use hashbrown::HashMap;

use crate::analysis::Ranges;
use crate::hls::timing::Clock;
use crate::ir::{BinaryOp, Graph, Logic, LoopVar, Op, Value};

pub(super) fn run(graph: &mut Graph, clock: Clock) {
    let ranges = Ranges::new(graph);
    let thetas = graph.nodes_within(graph.root()).filter(|&node| graph.is_theta(node));
    let mut slow = Vec::new();
    for theta in thetas {
        let remaining = delays_to(graph, &ranges, clock, graph.repeat(theta));
        let is_slow = |var: &LoopVar| {
            remaining
                .get(&var.argument)
                .is_some_and(|delay| clock.start() + delay + clock.lut() > clock.period)
        };
        let tested =
            graph.loop_vars(theta).filter(|var| remaining.contains_key(&var.next) && is_slow(var));
        slow.extend(tested.filter_map(|var| Some((theta, var, step(graph, var)?))));
    }
    for (theta, var, (op, step)) in slow {
        let outside = graph.parent(theta);
        let mut logic = Logic::new(graph, outside);
        let second = logic.op(op, logic.graph.input(theta, var.index), step);
        let index = logic.graph.add_entry(theta, second);
        let ahead = logic.graph.loop_var(theta, index).argument;
        let next = logic.within(logic.graph.body(theta), |logic| logic.op(op, ahead, step));
        graph.set_name(ahead, graph.name(var.next));
        graph.divert(var.next, ahead);
        graph.set_next(theta, index, next);
    }
}

/// How long logic takes from each value of its region to `end`.
pub(super) fn delays_to(
    graph: &Graph,
    ranges: &Ranges,
    clock: Clock,
    end: Value,
) -> HashMap<Value, u32> {
    let mut remaining = HashMap::from([(end, 0u32)]);
    for node in graph
        .bottom_up(graph.region_of(end))
        .into_iter()
        .filter(|&node| graph.op(node).is_some_and(Op::is_pure))
    {
        if let Some(&after) = remaining.get(&graph.output(node, 0)) {
            let total = after + clock.delay(graph, ranges, node);
            for input in graph.inputs(node) {
                remaining
                    .entry(input)
                    .and_modify(|known| *known = total.max(*known))
                    .or_insert(total);
            }
        }
    }
    remaining
}

/// What is added to the variable or taken from it, if that is a constant or comes from outside.
fn step(graph: &Graph, var: LoopVar) -> Option<(BinaryOp, Value)> {
    let node = graph.producer(var.next)?;
    let Some(&Op::Binary(op @ (BinaryOp::Add | BinaryOp::Sub))) = graph.op(node) else {
        return None;
    };
    let step = graph.input(node, 1);
    let step = graph.outer(step).or(graph.constant(step).map(|_| step))?;
    (graph.input(node, 0) == var.argument).then_some((op, step))
}
