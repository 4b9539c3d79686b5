//! What makes one graph smaller than another. Every candidate is, so the search ends.

use crate::ir::{Constant, Graph, Node, Notes, Op};

/// The fields are in the order of their weight.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Size {
    nodes: usize,
    uses: usize,
    details: u128,
}

impl Size {
    pub(super) fn of(graph: &Graph) -> Size {
        let details = graph.nodes_within(graph.root()).map(|node| details(graph, node));
        let details = details.sum::<u128>() + notes(graph, graph.module_notes());
        Size { nodes: graph.node_count(), uses: graph.use_count(), details }
    }
}

fn details(graph: &Graph, node: Node) -> u128 {
    let traits = graph.symbol(node).map_or(0, |symbol| symbol.traits.bits());
    let marks = graph.flags(node).bits().count_ones() + traits.count_ones();
    let arguments = graph.regions(node).iter().map(|&it| graph.arguments(it).len() as u128);
    let constant = if let Some(Op::Const(_, it)) = graph.op(node) { magnitude(it) } else { 0 };
    u128::from(marks + u32::from(graph.location(node).is_some()))
        + notes(graph, graph.notes(node))
        + arguments.sum::<u128>()
        + constant
}

fn notes(graph: &Graph, notes: Notes) -> u128 {
    graph.read_notes(notes).count() as u128
}

fn magnitude(constant: &Constant) -> u128 {
    match constant {
        Constant::Zero => 0,
        // More than 1, since a program is plainer without them.
        Constant::Poison | Constant::Undef => 4,
        Constant::Bits(bits) => match bits.to_i64() {
            Some(number) => 2 * u128::from(number.unsigned_abs()) + u128::from(number < 0),
            None => 1 << 65,
        },
        Constant::Bytes(bytes) => 1 + bytes.iter().map(|&byte| u128::from(byte)).sum::<u128>(),
        Constant::Elements(elements) => 1 + elements.iter().map(magnitude).sum::<u128>(),
    }
}
