//! What passes that move code must know of calls and of functions' addresses.

use hashbrown::HashSet;

pub(super) use crate::analysis::calls::Callers;
use crate::ir::{Builtin, Graph, Node, Traits, Use, Value};

/// The loops that a call of `rv_loop_bound` bounds, and the functions that have one outside any
/// loop. Taking one of them apart would leave the call to bound some other loop.
pub(super) fn bounded(graph: &Graph) -> HashSet<Node> {
    let is_bound = |&node: &Node| Builtin::imported_by(graph, node) == Some(Builtin::LoopBound);
    let imports = graph.nodes(graph.root()).filter(is_bound);
    let calls = imports.flat_map(|import| Callers::of(graph, import).calls);
    calls.filter_map(|call| graph.ancestors(call).skip(1).find(|&n| !graph.is_gamma(n))).collect()
}

/// Whether `node` calls `rv_loop_bound`.
pub(super) fn is_loop_bound(graph: &Graph, node: Node) -> bool {
    graph.callee(node).and_then(|callee| Builtin::imported_by(graph, callee))
        == Some(Builtin::LoopBound)
}

/// A value in scope of `caller` for the symbol's address that `origin` is.
pub(super) fn address_for(graph: &Graph, origin: Value, caller: Node) -> Option<Value> {
    let symbol = graph.symbol_node(origin)?;
    let (region, address) = (graph.parent(symbol), graph.output(symbol, 0));
    let Some(phi) = graph.owner(region) else { return Some(address) };
    let index = graph.users(address).iter().find_map(|&user| match user {
        Use::Result(_, index) => Some(index as usize),
        Use::Input(..) => None,
    })?;
    let is_inside = graph.parent(caller) == region;
    Some(if is_inside { graph.arguments(region)[index] } else { graph.output(phi, index) })
}

/// Whether `export` may be dropped once nothing in the graph needs it.
pub(super) fn is_discardable(graph: &Graph, export: Value) -> bool {
    let symbol = graph.symbol_node(export).and_then(|node| graph.symbol(node));
    symbol.is_some_and(|symbol| symbol.traits.contains(Traits::DISCARDABLE))
}
