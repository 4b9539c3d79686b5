//! Turns a call through a pointer into a choice among direct calls, which can then be inlined.

use crate::analysis::Ranges;
use crate::hls::memory::{Object, Objects, Reach};
use crate::ir::{Condition, Graph, Node, Op, Router, Substitution, Use, Value, Values};

/// Resolves the calls in `function` whose callee cannot come from outside. Tells if there were any.
pub(super) fn resolve(graph: &mut Graph, function: Node) -> bool {
    let is_indirect =
        |&node: &Node| matches!(graph.op(node), Some(Op::Call(_))) && graph.callee(node).is_none();
    let calls: Vec<Node> = graph.nodes_within(graph.body(function)).filter(is_indirect).collect();
    if calls.is_empty() || graph.parent(function) != graph.root() {
        return false;
    }
    let objects = Objects::new(graph, &Ranges::new(graph), function);
    let plans: Vec<_> = calls
        .into_iter()
        .filter_map(|call| Some((call, callees(graph, &objects, call)?)))
        .collect();
    for (call, callees) in &plans {
        choose(graph, *call, callees);
    }
    !plans.is_empty()
}

/// The addresses of all functions of the call's type that the circuit names. What the other
/// indirect calls do with pointers is not known yet, so the pointer's own targets may be too few.
fn callees(graph: &Graph, objects: &Objects, call: Node) -> Option<Vec<Value>> {
    let pointer = graph.input(call, 0);
    let suits = |node: Node| {
        graph.symbol(node).is_some_and(|symbol| graph.op(call) == Some(&Op::Call(symbol.ty)))
    };
    let named = objects.list.iter().filter_map(|object| match *object {
        Object::Node(node) if suits(node) => Some(super::outermost_address(graph, node)),
        _ => None,
    });
    let is_foreign = objects.is_from_outside(pointer)
        || objects
            .targets(pointer)
            .into_iter()
            .any(|object| objects.reach[object] != Reach::Private);
    Some(named.collect::<Vec<_>>()).filter(|callees| !callees.is_empty() && !is_foreign)
}

/// Tests for each callee in turn. The last needs no test.
fn choose(graph: &mut Graph, mut call: Node, callees: &[Value]) {
    let mut router = Router::default();
    let mut aim = |graph: &mut Graph, call: Node, callee: Value| {
        router.route(graph, callee, graph.parent(call)).expect("a symbol is in scope")
    };
    let (&last, tested) = callees.split_last().expect("there is a callee");
    for &callee in tested {
        let (region, address) = (graph.parent(call), aim(graph, call, callee));
        let operands: Values = graph.inputs(call).collect();
        let is_it = graph.add_value(region, Op::Compare(Condition::Eq), &[operands[0], address]);
        let gamma = graph.add_gamma(region, is_it);
        operands.iter().for_each(|&operand| _ = graph.add_entry(gamma, operand));
        let [other, direct] = [0, 1].map(|index| {
            let arm = graph.regions(gamma)[index];
            let mut copies: Substitution =
                operands.iter().copied().zip(graph.arguments(arm).iter().copied()).collect();
            graph.copy_node(call, arm, &mut copies)
        });
        let address = aim(graph, direct, callee);
        graph.set_origin(Use::Input(direct, 0), address);
        for index in 0..graph.outputs(call).len() {
            let output =
                graph.add_exit(gamma, &[other, direct].map(|copy| graph.output(copy, index)));
            graph.divert(graph.output(call, index), output);
        }
        graph.remove_node(call);
        call = other;
    }
    let address = aim(graph, call, last);
    graph.set_origin(Use::Input(call, 0), address);
}
