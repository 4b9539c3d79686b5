//! Invariant value redirection: takes a value around the gamma or theta that only passes it on.
//!
//! States are treated like any value. A loop that may be endless changes its I/O state, so it
//! stays.

use super::motion::{constant_op, inside_out, is_undefined};
use crate::analysis::poison::may_stand_for;
use crate::ir::{Constant, Graph, Node, Value};

pub(super) fn run(graph: &mut Graph, functions: &[Node]) {
    for node in inside_out(graph, functions) {
        redirect(graph, node);
    }
}

/// Redirects the users of each output of a gamma or theta that is known without running it.
pub(super) fn redirect(graph: &mut Graph, node: Node) {
    if graph.is_theta(node) {
        (0..graph.outputs(node).len()).for_each(|index| settle(graph, node, index));
    }
    for index in 0..graph.outputs(node).len() {
        let output = graph.output(node, index);
        if graph.users(output).is_empty() {
            continue;
        }
        let known = if graph.is_theta(node) {
            final_value(graph, node, index)
        } else {
            common_result(graph, node, index)
        };
        if let Some(known) = known {
            graph.divert(output, known);
        }
    }
}

/// Makes a loop variable invariant if all that it is ever given is its initial value.
fn settle(graph: &mut Graph, theta: Node, index: usize) {
    let var = graph.loop_var(theta, index);
    let next = graph.outer(var.next).unwrap_or(var.next);
    if !var.is_invariant()
        && (is_same(graph, next, var.initial) || may_stand_for(graph, var.initial, next))
    {
        graph.set_next(theta, index, var.argument);
    }
}

fn final_value(graph: &mut Graph, theta: Node, index: usize) -> Option<Value> {
    let (next, outside) = (graph.loop_var(theta, index).next, graph.parent(theta));
    if next == graph.repeat(theta) && graph.outer(next).is_none() {
        return Some(graph.add_int(outside, graph.ty(next), 0));
    }
    graph.outer(next).or_else(|| graph.copy_constant(next, outside))
}

/// An arm that leaves the output undefined agrees with any other that is no worse.
fn common_result(graph: &mut Graph, gamma: Node, index: usize) -> Option<Value> {
    let outside = graph.parent(gamma);
    let results = graph.regions(gamma).iter().map(|&arm| graph.result(arm, index));
    let mut results = results.map(|result| graph.outer(result).unwrap_or(result));
    let first = (results.clone().find(|&result| !is_undefined(graph, result)))
        .or_else(|| results.clone().find(|&it| graph.constant(it) == Some(&Constant::Undef)))
        .or_else(|| results.clone().next())?;
    if !results.all(|other| is_same(graph, first, other) || may_stand_for(graph, first, other)) {
        return None;
    }
    if graph.region_of(first) == outside {
        Some(first)
    } else {
        graph.copy_constant(first, outside)
    }
}

fn is_same(graph: &Graph, a: Value, b: Value) -> bool {
    a == b || constant_op(graph, a).is_some_and(|a| Some(a) == constant_op(graph, b))
}
