//! Takes a branch that never changes out of its loop, by making a copy of the loop for each way.

use super::edit::duplicate;
use super::judge::Gate;
use crate::ir::{Graph, Node, Op, Type, Use, Value};
use crate::passes::motion::{inside_out, replace};

/// The most that a body may cost to be copied.
const MAX_BODY: usize = 120;

/// A loop is copied once in a run. The new branch may then leave the loop around it in turn.
pub(crate) fn run(graph: &mut Graph, functions: &[Node]) {
    let gate = Gate::new(graph);
    for theta in inside_out(graph, functions) {
        if graph.is_theta(theta)
            && gate.copy_cost(graph, theta, MAX_BODY).is_some()
            && let Some((gamma, index)) = steady_branch(graph, theta)
        {
            unswitch(graph, theta, gamma, index);
        }
    }
}

/// The outermost gamma in `theta` whose predicate is one of its invariant variables, and which.
fn steady_branch(graph: &Graph, theta: Node) -> Option<(Node, usize)> {
    let body = graph.body(theta);
    let variable = |predicate: Value| {
        let mut way_out = std::iter::successors(Some(predicate), |&it| graph.outer(it));
        let argument = way_out.find(|&it| graph.region_of(it) == body)?;
        graph.outer(argument).filter(|&it| graph.constant(graph.source(it)).is_none())?;
        Some(graph.entry_input(argument)?.1)
    };
    let is_two_way = |&node: &Node| graph.is_gamma(node) && graph.regions(node).len() == 2;
    let mut gammas = graph.nodes_within(body).filter(is_two_way);
    gammas.find_map(|gamma| Some((gamma, variable(graph.input(gamma, 0))?)))
}

/// Each copy gets a constant for the variable, which `fold` then carries to the branch.
fn unswitch(graph: &mut Graph, theta: Node, branch: Node, index: usize) {
    let mut predicate = graph.input(theta, index);
    // The loop may never have come to branch on a poison.
    let is_silent =
        graph.loop_vars(theta).all(|it| graph.ty(it.next) != Type::IO || it.is_invariant());
    if !(is_silent && graph.parent(branch) == graph.body(theta)) {
        predicate = graph.add_value(graph.parent(theta), Op::Freeze, &[predicate]);
    }
    let (gamma, copies) = duplicate(graph, theta, predicate);
    for (copy, arm) in copies.into_iter().zip(0..) {
        let (region, before) = (graph.parent(copy), graph.input(copy, index));
        let known = graph.add_int(region, graph.ty(before), arm);
        graph.set_origin(Use::Input(copy, index as u32), known);
    }
    let outputs = graph.outputs(gamma).to_vec();
    replace(graph, theta, &outputs);
}
