//! Simplifies what passes between a function and its calls.
//!
//! A result that is a constant or a parameter is known to every caller. If all the calls are known
//! too, a parameter that always gets one constant or symbol is replaced by it, and parameters and
//! results that are not used leave the signature.

use super::attributes::is_plain_call;
use super::calls::{Callers, address_for};
use super::motion::constant_op;
use crate::ir::{Def, Definition, Graph, Node, Op, Router, Signature, Traits, Value};

pub(super) fn run(graph: &mut Graph, functions: &[Node]) {
    let mut router = Router::default();
    let is_plain = |&function: &Node| {
        let unknown = Traits::FIXED_FRAME | Traits::RETURNS_TWICE;
        graph.symbol(function).is_some_and(|symbol| !symbol.traits.intersects(unknown))
            && graph.definition(function) == Definition::Exact
            && !signature(graph, function).variadic
    };
    let functions: Vec<Node> = functions.iter().copied().filter(is_plain).collect();
    let mut closed = Vec::new();
    // Constants flow from callers to callees, and deadness the other way.
    for &function in functions.iter().rev() {
        let Callers { calls, escapes } = Callers::of(graph, function);
        if !calls.iter().all(|&call| is_plain_call(graph, call)) {
            continue;
        }
        if !escapes && !calls.is_empty() {
            for index in 0..signature(graph, function).params.len() {
                specialize(graph, function, &calls, index, &mut router);
            }
        }
        closed.push((function, calls, escapes));
    }
    for (function, calls, escapes) in closed.into_iter().rev() {
        forward_result(graph, function, &calls);
        if !escapes {
            trim(graph, function, &calls);
        }
    }
}

fn signature(graph: &Graph, function: Node) -> &Signature {
    let ty = graph.symbol(function).and_then(|symbol| graph.types().signature(symbol.ty));
    ty.expect("a function has a signature")
}

/// Replaces a parameter for which every call passes the same thing, or the parameter itself.
fn specialize(
    graph: &mut Graph,
    function: Node,
    calls: &[Node],
    index: usize,
    router: &mut Router,
) {
    let body = graph.body(function);
    let parameter = graph.arguments(body)[index];
    let passed = calls.iter().map(|&call| graph.source(graph.input(call, index + 1)));
    let mut passed = passed.filter(|&value| value != parameter);
    let Some(first) = passed.next().filter(|_| !graph.users(parameter).is_empty()) else { return };
    let is_same = |other: Value| match constant_op(graph, first) {
        Some(constant) => constant_op(graph, other) == Some(constant),
        None => other == first,
    };
    if !passed.all(is_same) {
        return;
    }
    // The function must not come to depend on a symbol that depends on it.
    let is_independent =
        |node: Node| graph.inputs(node).len() == 0 && graph.parent(node) == graph.root();
    let symbol = graph.symbol_node(first).filter(|&symbol| is_independent(symbol));
    let known = match symbol.and_then(|_| address_for(graph, first, function)) {
        Some(address) => router.route(graph, address, body),
        None => graph.copy_constant(first, body),
    };
    if let Some(known) = known {
        graph.divert(parameter, known);
    }
}

fn forward_result(graph: &mut Graph, function: Node, calls: &[Node]) {
    if signature(graph, function).result.is_none() {
        return;
    }
    let result = graph.result(graph.body(function), 0);
    for &call in calls {
        let output = graph.output(call, 0);
        let known = match graph.def(result) {
            _ if graph.users(output).is_empty() => None,
            Def::Argument(_, index) if graph.entry_input(result).is_none() => {
                Some(graph.input(call, index as usize + 1))
            }
            _ => graph.copy_constant(result, graph.parent(call)),
        };
        if let Some(known) = known {
            graph.divert(output, known);
        }
    }
}

fn trim(graph: &mut Graph, function: Node, calls: &[Node]) {
    let (body, old) = (graph.body(function), signature(graph, function).clone());
    let is_used = |value: Value| !graph.users(value).is_empty();
    let drops_result =
        old.result.is_some() && !calls.iter().any(|&call| is_used(graph.output(call, 0)));
    if drops_result {
        graph.retain_results(body, |index| index > 0);
    }
    let kept: Vec<usize> = (0..old.params.len())
        .filter(|&i| !graph.users(graph.arguments(body)[i]).is_empty())
        .collect();
    if !drops_result && kept.len() == old.params.len() {
        return;
    }
    let keeps = |index: usize| index >= old.params.len() || kept.binary_search(&index).is_ok();
    let params: Vec<_> = kept.iter().map(|&index| old.params[index]).collect();
    let ty = graph.types_mut().function(&params, old.result.filter(|_| !drops_result));
    graph.retain_arguments(body, keeps);
    graph.symbol_mut(function).expect("a function has a symbol").ty = ty;
    graph.renumber_attributes(function, &kept, !drops_result);
    for &call in calls {
        graph.set_op(call, Op::Call(ty));
        graph.retain_inputs(call, |index| index == 0 || keeps(index - 1));
        graph.retain_outputs(call, |index| index > 0 || !drops_result);
        graph.renumber_attributes(call, &kept, !drops_result);
    }
}
