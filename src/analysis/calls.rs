//! Who calls whom.

use hashbrown::{HashMap, HashSet};

use super::flow::passed_to;
use crate::ir::{Definition, Graph, Node, NodeKind, Op, Use, cycles};

/// The lambda that `call` is sure to run, with parameters of the types that it passes.
pub(crate) fn known_callee(graph: &Graph, call: Node) -> Option<Node> {
    let callee = graph.callee(call)?;
    let NodeKind::Lambda(symbol) = graph.kind(callee) else { return None };
    let suits = graph.op(call) == Some(&Op::Call(symbol.ty));
    (suits && graph.definition(callee) == Definition::Exact).then_some(callee)
}

/// The uses of a function's address.
#[derive(Debug, Default)]
pub(crate) struct Callers {
    /// The direct calls that have the function's own type.
    pub calls: Vec<Node>,
    /// Whether there is any other use, such as an export.
    pub escapes: bool,
}

impl Callers {
    /// Follows the address of the symbol `function` to all its uses.
    pub(crate) fn of(graph: &Graph, function: Node) -> Callers {
        let call = graph.symbol(function).map(|symbol| Op::Call(symbol.ty));
        let (mut callers, mut pending) = (Callers::default(), vec![graph.output(function, 0)]);
        while let Some(address) = pending.pop() {
            for &user in graph.users(address) {
                let ports = passed_to(graph, user);
                match (user, &ports[..]) {
                    (Use::Input(node, 0), _) if graph.op(node) == call.as_ref() => {
                        callers.calls.push(node)
                    }
                    (Use::Input(..), &[first, ..]) if graph.outer(first).is_some() => {
                        pending.extend(ports)
                    }
                    // The result of an invariant variable, or else of a phi.
                    (Use::Result(..), &[output, argument]) if argument == address => {
                        pending.push(output)
                    }
                    (Use::Result(..), &[_, argument]) if graph.entry_input(argument).is_none() => {
                        pending.extend(ports)
                    }
                    _ => callers.escapes = true,
                }
            }
        }
        callers
    }
}

/// Whether `lambda` may be run by a call that is not [known](known_callee) to run it.
pub(crate) fn has_unknown_callers(graph: &Graph, lambda: Node) -> bool {
    let callers = Callers::of(graph, lambda);
    callers.escapes || callers.calls.iter().any(|&call| known_callee(graph, call) != Some(lambda))
}

/// The functions that call themselves by name, directly or through others. The rest of a phi's
/// functions only stand in a table that they use.
pub(crate) fn recursive(graph: &Graph) -> HashSet<Node> {
    let mut functions = lambdas(graph);
    functions.retain(|&function| graph.parent(function) != graph.root());
    let numbers: HashMap<Node, usize> = functions.iter().copied().zip(0..).collect();
    let callees = |&function: &Node| {
        let callees = graph.nodes_within(graph.body(function)).filter_map(|it| graph.callee(it));
        callees.filter_map(|callee| numbers.get(&callee).copied()).collect()
    };
    let cycles = cycles(&functions.iter().map(callees).collect::<Vec<_>>());
    cycles.into_iter().flatten().map(|number| functions[number]).collect()
}

/// Like [`lambdas`], and within a phi too each comes after those that it calls, but for recursion.
pub(crate) fn callees_first(graph: &Graph) -> Vec<Node> {
    let callees = |function: Node| {
        let body = (graph.parent(function) != graph.root()).then(|| graph.body(function));
        let callees = body
            .into_iter()
            .flat_map(|it| graph.nodes_within(it))
            .filter_map(|it| graph.callee(it));
        callees.filter(|&it| matches!(graph.kind(it), NodeKind::Lambda(_)))
    };
    let (mut order, mut seen, mut path) = (Vec::new(), HashSet::new(), Vec::new());
    for start in lambdas(graph) {
        path.extend(seen.insert(start).then(|| (start, callees(start))));
        while let Some((function, rest)) = path.last_mut() {
            match rest.find(|&callee| seen.insert(callee)) {
                Some(callee) => path.push((callee, callees(callee))),
                None => {
                    order.push(*function);
                    path.pop();
                }
            }
        }
    }
    order
}

/// All functions, each after those that it calls unless they are recursive.
pub(crate) fn lambdas(graph: &Graph) -> Vec<Node> {
    let mut nodes = graph.symbol_nodes();
    nodes.retain(|&node| matches!(graph.kind(node), NodeKind::Lambda(_)));
    nodes
}
