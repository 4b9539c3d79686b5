//! What a node does to the states that it takes.

use crate::ir::{Attribute, Builtin, Graph, Node, NodeKind, Op, Traits, Value};

/// What is known of the function that `call` calls.
pub(super) fn callee_traits(graph: &Graph, call: Node) -> Traits {
    let site = graph.attributes(call);
    let mut traits = graph.callee(call).map_or(Traits::empty(), |callee| {
        let declared = graph.symbol(callee).map_or(Traits::empty(), |symbol| symbol.traits);
        graph.attributes(callee).restrict(match graph.kind(callee) {
            // Its attributes are only in its text.
            NodeKind::Foreign(_) => declared - Traits::NO_IO,
            _ if Builtin::imported_by(graph, callee).is_some() => {
                (declared | Traits::NO_READ | Traits::NO_WRITE) - Traits::NO_IO
            }
            _ => declared,
        })
    });
    if site.has(Attribute::ReturnsTwice) {
        traits |= Traits::RETURNS_TWICE;
    }
    site.restrict(traits)
}

/// Whether `node` takes states but changes none: a plain load, or a call that at most reads.
/// Without its value it is not needed.
pub(super) fn only_observes(graph: &Graph, node: Node) -> bool {
    match graph.op(node) {
        Some(Op::Load(_, access)) => !access.is_ordered(),
        Some(Op::Call(_)) => {
            let traits = callee_traits(graph, node);
            traits.contains(Traits::NO_WRITE | Traits::NO_IO)
                && !traits.intersects(Traits::ALLOCATES | Traits::RETURNS_TWICE)
        }
        _ => false,
    }
}

/// The input of the simple `node` that its output `state` continues.
pub(super) fn state_before(graph: &Graph, node: Node, state: Value) -> Value {
    let before = graph.inputs(node).rfind(|&input| graph.ty(input) == graph.ty(state));
    before.expect("a node takes each state that it gives")
}

/// Routes the states around a simple node.
pub(super) fn bypass_states(graph: &mut Graph, node: Node) {
    for index in 0..graph.outputs(node).len() {
        let output = graph.output(node, index);
        if graph.ty(output).is_state() {
            graph.divert(output, state_before(graph, node, output));
        }
    }
}
