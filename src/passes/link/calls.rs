//! What the steps of linking do to calls of library functions.

use crate::analysis::calls::Callers;
use crate::ir::{Graph, Node, NodeKind, Value};
use crate::passes::motion::{add_undef, replace};

/// The direct calls of each imported function for whose name `classify` has an answer.
pub(super) fn calls_of<T: Clone>(
    graph: &Graph,
    classify: impl Fn(&str) -> Option<T>,
) -> Vec<(Node, T)> {
    let is_import =
        |&node: &Node| matches!(graph.kind(node), NodeKind::Import(_)) && graph.is_function(node);
    let imports = graph.symbol_nodes().into_iter().filter(is_import);
    let known = imports.filter_map(|import| Some((import, classify(graph.symbol_name(import))?)));
    let calls = |(import, kind): (Node, T)| {
        Callers::of(graph, import).calls.into_iter().map(move |it| (it, kind.clone()))
    };
    known.flat_map(calls).collect()
}

/// The arguments of `call`, and its memory and I/O states.
pub(super) fn operands(graph: &Graph, call: Node) -> (Vec<Value>, [Value; 2]) {
    let inputs: Vec<Value> = graph.inputs(call).skip(1).collect();
    let (arguments, states) = inputs.split_last_chunk().expect("a call has states");
    (arguments.to_vec(), *states)
}

/// Removes `call`. Its users get `result`, or else 0, and these states.
pub(super) fn settle(graph: &mut Graph, call: Node, result: Option<Value>, states: [Value; 2]) {
    let ty = Some(graph.ty(graph.output(call, 0))).filter(|ty| !ty.is_state());
    let result = ty.map(|ty| match result.filter(|&it| graph.ty(it) == ty) {
        Some(result) => result,
        None if graph.types().width(ty).is_some() => graph.add_int(graph.parent(call), ty, 0),
        None => add_undef(graph, graph.parent(call), ty),
    });
    replace(graph, call, &result.into_iter().chain(states).collect::<Vec<_>>());
}
