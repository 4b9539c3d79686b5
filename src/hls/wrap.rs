//! Gives a meaning to what C leaves undefined and programs often rely on: that of common processors.

use super::timing::is_shift;
use crate::ir::{BinaryOp, Flags, Graph, Logic, Node, Op, Use};

/// Makes each shift of 32 or 64 bits take its amount modulo that. It is also the smallest shifter.
pub(super) fn shifts(graph: &mut Graph) {
    let width = |graph: &Graph, node: Node| match graph.op(node)? {
        &Op::Binary(op) if is_shift(op) => graph.types().width(graph.ty(graph.input(node, 1))),
        _ => None,
    };
    for node in graph.nodes_within(graph.root()).collect::<Vec<_>>() {
        let Some(bits @ (32 | 64)) = width(graph, node) else { continue };
        let (amount, region) = (graph.input(node, 1), graph.parent(node));
        if graph.constant_bits(amount).and_then(|it| it.to_u64()).is_none_or(|it| it >= bits.into())
        {
            let masked = Logic::new(graph, region).with(BinaryOp::And, amount, bits - 1);
            graph.set_origin(Use::Input(node, 1), masked);
        }
    }
}

/// `program` with that, and as if it were compiled with `-fwrapv`.
pub(super) fn all(program: &Graph) -> Graph {
    let mut wrapping = program.clone();
    for node in program.nodes_within(program.root()).filter(|&node| program.op(node).is_some()) {
        wrapping.set_flags(node, program.flags(node) - Flags::NSW);
    }
    shifts(&mut wrapping);
    wrapping
}
