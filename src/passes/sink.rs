//! Sinks a pure node into the one arm of a gamma that uses it, so that the other arms skip it.
//!
//! Nothing sinks into a loop, where it would run more often.

use crate::ir::{Graph, Node, Op, Region, Router, Use};

/// Finding the one arm takes a look at each, so wider gammas are left alone.
const MAX_ARMS: usize = 64;

pub(super) fn run(graph: &mut Graph, functions: &[Node]) {
    let mut pending: Vec<Region> = functions.iter().map(|&f| graph.body(f)).collect();
    while let Some(region) = pending.pop() {
        if graph.nodes(region).any(|node| graph.is_gamma(node)) {
            let mut router = Router::sharing();
            for node in graph.bottom_up(region) {
                if let Some(arm) = only_arm(graph, node) {
                    graph.sink(node, arm, &mut router);
                }
            }
        }
        pending.extend(graph.nodes(region).flat_map(|node| graph.regions(node)));
    }
}

/// The one arm that uses the node's value.
fn only_arm(graph: &Graph, node: Node) -> Option<Region> {
    let is_movable = graph.op(node).is_some_and(|op| op.is_pure() && !matches!(op, Op::Const(..)));
    let (true, &[output]) = (is_movable, graph.outputs(node)) else { return None };
    let &[Use::Input(gamma, input @ 1..)] = graph.users(output) else { return None };
    if !graph.is_gamma(gamma) || graph.regions(gamma).len() > MAX_ARMS {
        return None;
    }
    let users = |arm: Region| graph.users(graph.entry_argument(arm, input as usize));
    let mut arms = graph.regions(gamma).iter().copied().filter(|&arm| !users(arm).is_empty());
    let arm = arms.next().filter(|_| arms.next().is_none())?;
    // An arm with nothing in it costs no jump.
    let has_code = graph.nodes(arm).any(|node| !matches!(graph.op(node), Some(Op::Const(..))));
    has_code.then_some(arm)
}
