//! Edits that change the type of a function.

use crate::ir::{Def, Graph, Node, Op, Signature, Type, TypeKind, Value};

/// Has a function that nothing calls return `value` of its body, or nothing.
pub(super) fn set_result(graph: &mut Graph, function: Node, value: Option<Value>) {
    let body = graph.body(function);
    let states: Vec<Value> = graph.results(body).filter(|&it| graph.ty(it).is_state()).collect();
    graph.retain_results(body, |_| false);
    value.into_iter().chain(states).for_each(|result| graph.push_result(body, result));
    let result = value.map(|value| graph.ty(value));
    retype(graph, function, |signature| signature.result = result);
}

pub(super) fn drop_parameter(graph: &mut Graph, parameter: Value) -> Option<()> {
    let Def::Argument(body, index) = graph.def(parameter) else { return None };
    let (function, index) = (graph.owner(body)?, index as usize);
    if !graph.users(parameter).is_empty() {
        return None;
    }
    let old = Op::Call(graph.symbol(function)?.ty);
    let is_call = |&it: &Node| graph.op(it) == Some(&old) && graph.callee(it) == Some(function);
    let calls: Vec<Node> = graph.nodes_within(graph.root()).filter(is_call).collect();
    graph.retain_arguments(body, |other| other != index);
    let ty = retype(graph, function, |signature| _ = signature.params.remove(index));
    for call in calls {
        graph.retain_inputs(call, |input| input != index + 1);
        graph.set_op(call, Op::Call(ty));
    }
    Some(())
}

fn retype(graph: &mut Graph, function: Node, change: impl FnOnce(&mut Signature)) -> Type {
    let signature = graph.symbol(function).and_then(|symbol| graph.types().signature(symbol.ty));
    let mut signature = signature.expect("the node is a function").clone();
    change(&mut signature);
    let ty = graph.types_mut().intern(TypeKind::Function(signature));
    graph.symbol_mut(function).expect("a function has a symbol").ty = ty;
    ty
}
