//! Works out where a counted loop leaves its counters, so that a loop that only counts can go.

use super::motion::inside_out;
use crate::analysis::{CountedLoop, constant_step};
use crate::ir::{BinaryOp, Graph, Node, Op};

pub(super) fn run(graph: &mut Graph, functions: &[Node]) {
    for node in inside_out(graph, functions) {
        if graph.is_theta(node)
            && let Some(count) = CountedLoop::new(graph, node).and_then(|counted| counted.count)
        {
            (0..graph.outputs(node).len()).for_each(|index| close(graph, node, index, count));
        }
    }
}

/// Replaces the output of a variable with a constant step by `initial + step * count`.
fn close(graph: &mut Graph, theta: Node, index: usize, count: u64) {
    let var = graph.loop_var(theta, index);
    let (region, ty) = (graph.parent(theta), graph.ty(var.output));
    if graph.types().width(ty).is_some()
        && !graph.users(var.output).is_empty()
        && let Some(step) = constant_step(graph, theta, index)
    {
        let gain = graph.add_int(region, ty, i128::from(step.offset) * i128::from(count));
        let last = graph.add_value(region, Op::Binary(BinaryOp::Add), &[var.initial, gain]);
        graph.divert(var.output, last);
    }
}
