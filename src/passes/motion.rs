//! Edits that carry nodes from one region to another, and others that several passes share.

pub(super) use super::attributes::functions;
use crate::ir::{Constant, Graph, Node, Op, Region, Type, Value, Values};

/// The nodes of the functions that passes may change, each before those that it holds.
pub(super) fn all_nodes(graph: &Graph) -> Vec<Node> {
    functions(graph).into_iter().flat_map(|it| graph.nodes_within(graph.body(it))).collect()
}

/// Every gamma and theta of `functions`, each after those that it holds or uses.
pub(super) fn inside_out(graph: &Graph, functions: &[Node]) -> Vec<Node> {
    let mut order = Vec::new();
    let mut pending = functions.to_vec();
    while let Some(node) = pending.pop() {
        if graph.is_gamma(node) || graph.is_theta(node) {
            order.push(node);
        }
        for &region in graph.regions(node) {
            let holds_regions = |&node: &Node| graph.op(node).is_none();
            if graph.nodes(region).any(|node| holds_regions(&node)) {
                pending.extend(graph.top_down(region).into_iter().filter(holds_regions));
            }
        }
    }
    order.reverse();
    order
}

/// Every theta that passes may change, each after those that it holds or uses.
pub(super) fn all_loops(graph: &Graph) -> Vec<Node> {
    let mut order = inside_out(graph, &functions(graph));
    order.retain(|&node| graph.is_theta(node));
    order
}

/// Moves the nodes of `from` into `into`, with `arguments` in place of its arguments, and returns
/// what its results were. `from` is left with none, so the caller removes or repairs its owner.
pub(super) fn splice(graph: &mut Graph, from: Region, into: Region, arguments: &[Value]) -> Values {
    for (index, &argument) in arguments.iter().enumerate() {
        graph.divert(graph.arguments(from)[index], argument);
    }
    for node in graph.nodes(from).collect::<Vec<_>>() {
        graph.move_node(node, into);
    }
    let results = graph.results(from).collect();
    graph.retain_results(from, |_| false);
    results
}

/// Removes `node`, and gives its users `outputs` instead.
pub(crate) fn replace(graph: &mut Graph, node: Node, outputs: &[Value]) {
    for (index, &output) in outputs.iter().enumerate() {
        graph.divert(graph.output(node, index), output);
    }
    graph.remove_node(node);
}

/// The operation that defines `value`, if it is a constant of its own region.
pub(crate) fn constant_op(graph: &Graph, value: Value) -> Option<&Op> {
    graph.op(graph.producer(value)?).filter(|op| matches!(op, Op::Const(..)))
}

/// Adds a value that may be anything.
pub(crate) fn add_undef(graph: &mut Graph, region: Region, ty: Type) -> Value {
    graph.add_value(region, Op::Const(ty, Constant::Undef), &[])
}

/// Adds a value that nothing will read. Unlike `undef`, it gives way to any other.
pub(crate) fn add_unread(graph: &mut Graph, region: Region, ty: Type) -> Value {
    graph.add_value(region, Op::Const(ty, Constant::Poison), &[])
}

/// Whether `value` is data that the program may not rely on.
pub(super) fn is_undefined(graph: &Graph, value: Value) -> bool {
    matches!(graph.constant(value), Some(Constant::Undef | Constant::Poison))
        && !graph.ty(value).is_state()
}

/// The arm that `predicate` picks, if it is a constant.
pub(super) fn known_arm(graph: &Graph, predicate: Value) -> Option<usize> {
    Some(graph.constant_bits(predicate)?.to_u64()? as usize)
}
