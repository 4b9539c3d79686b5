//! Which functions are only ever called by name.

use super::flow::passed_to;
use crate::ir::{Graph, Node, NodeKind, Op, Traits, Use};

/// The lambda that `call` is sure to run, with parameters of the types that it passes.
pub(crate) fn known_callee(graph: &Graph, call: Node) -> Option<Node> {
    let callee = graph.callee(call)?;
    let NodeKind::Lambda(symbol) = graph.kind(callee) else { return None };
    let suits = graph.op(call) == Some(&Op::Call(symbol.ty));
    (suits && !symbol.traits.contains(Traits::INTERPOSABLE)).then_some(callee)
}

/// Whether `lambda` is exported or has its address taken, so that not all its calls are known.
pub(crate) fn has_unknown_callers(graph: &Graph, lambda: Node) -> bool {
    let mut pending = vec![graph.output(lambda, 0)];
    while let Some(address) = pending.pop() {
        for &user in graph.users(address) {
            match user {
                Use::Input(call, 0) if known_callee(graph, call) == Some(lambda) => {}
                Use::Input(node, _) if !graph.regions(node).is_empty() => {
                    pending.extend(passed_to(graph, user));
                }
                Use::Result(region, _) => match graph.owner(region).map(|node| graph.kind(node)) {
                    Some(NodeKind::Phi) => pending.extend(passed_to(graph, user)),
                    Some(NodeKind::Theta) if passed_to(graph, user)[1] == address => {
                        pending.push(passed_to(graph, user)[0]);
                    }
                    _ => return true,
                },
                Use::Input(..) => return true,
            }
        }
    }
    false
}

/// All functions, each after those that it calls unless they are recursive.
pub(crate) fn lambdas(graph: &Graph) -> Vec<Node> {
    let mut nodes = graph.symbol_nodes();
    nodes.retain(|&node| matches!(graph.kind(node), NodeKind::Lambda(_)));
    nodes
}
