//! Gives the leave that `-fassociative-math` does.

use crate::ir::{Flags, FloatOp, Graph, MathCall, Node, Op};

/// Lets the back ends regroup every sum and product of floats, which changes how they round.
pub fn reassociate(graph: &mut Graph) {
    let is_groupable = |&node: &Node| match graph.op(node) {
        Some(Op::Float(FloatOp::FAdd | FloatOp::FSub | FloatOp::FMul)) => true,
        _ => {
            graph.callee(node).and_then(|it| MathCall::named(graph.symbol_name(it)))
                == Some(MathCall::MultiplyAdd)
        }
    };
    for node in Vec::from_iter(graph.nodes_within(graph.root()).filter(is_groupable)) {
        graph.set_flags(node, graph.flags(node) | Flags::REASSOC);
    }
}
