//! Marks the calls that end a function without a frame, so that a code generator can jump instead.

use super::attributes::is_plain_call;
use super::effects::callee_traits;
use crate::ir::{Def, Graph, Node, Op, Traits};

pub(super) fn run(graph: &mut Graph, functions: &[Node]) {
    for &function in functions {
        if !has_frame(graph, function) {
            last_calls(graph, function).into_iter().for_each(|call| graph.mark_tail(call));
        }
    }
}

/// Whether a callee might see, or come back to, something on the function's own stack.
pub(super) fn has_frame(graph: &Graph, function: Node) -> bool {
    let needs_frame = |node: Node| match graph.op(node) {
        Some(Op::Call(_)) => callee_traits(graph, node).contains(Traits::RETURNS_TWICE),
        op => matches!(op, Some(Op::Alloca { .. } | Op::Opaque(..))),
    };
    graph.symbol(function).is_some_and(|it| it.traits.contains(Traits::FIXED_FRAME))
        || graph.nodes_within(graph.body(function)).any(needs_frame)
}

/// The calls that give the function its result or its final memory, through gammas at most.
fn last_calls(graph: &Graph, function: Node) -> Vec<Node> {
    let (mut calls, mut pending) =
        (Vec::new(), Vec::from_iter(graph.results(graph.body(function))));
    while let Some(value) = pending.pop() {
        let Def::Output(node, index) = graph.def(value) else { continue };
        if graph.is_gamma(node) {
            pending.extend(graph.regions(node).iter().map(|&it| graph.result(it, index as usize)));
        } else if matches!(graph.op(node), Some(Op::Call(_))) && is_plain_call(graph, node) {
            calls.push(node);
        }
    }
    calls
}
