//! Where a function is called from.

use hashbrown::HashSet;

use crate::ir::{Builtin, Graph, Node, NodeKind, Op, Use, Value};

/// The uses of a function's address.
#[derive(Debug, Default)]
pub(super) struct Callers {
    /// The direct calls that have the function's own type.
    pub calls: Vec<Node>,
    /// Whether there is any other use, such as an export.
    pub escapes: bool,
}

impl Callers {
    /// Follows the address of the symbol `function` to all its uses.
    pub(super) fn of(graph: &Graph, function: Node) -> Callers {
        let call = graph.symbol(function).map(|symbol| Op::Call(symbol.ty));
        let mut callers = Callers::default();
        let mut pending = vec![graph.output(function, 0)];
        while let Some(address) = pending.pop() {
            for &user in graph.users(address) {
                match user {
                    Use::Input(node, 0) if graph.op(node) == call.as_ref() => {
                        callers.calls.push(node)
                    }
                    Use::Input(node, index) if graph.is_theta(node) => {
                        match graph.loop_var(node, index as usize) {
                            var if var.is_invariant() => pending.extend([var.argument, var.output]),
                            _ => callers.escapes = true,
                        }
                    }
                    Use::Input(node, index) if !graph.regions(node).is_empty() => {
                        let argument = |&region| graph.entry_argument(region, index as usize);
                        pending.extend(graph.regions(node).iter().map(argument));
                    }
                    Use::Input(..) => callers.escapes = true,
                    Use::Result(region, index) => {
                        let (index, arguments) = (index as usize, graph.arguments(region));
                        match graph.owner(region).map(|owner| (owner, graph.kind(owner))) {
                            Some((phi, NodeKind::Phi)) => {
                                pending.extend([arguments[index], graph.output(phi, index)]);
                            }
                            Some((_, NodeKind::Theta)) if arguments[index - 1] == address => {}
                            _ => callers.escapes = true,
                        }
                    }
                }
            }
        }
        callers
    }
}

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
