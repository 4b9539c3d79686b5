//! Replaces intrinsics, products and quotients by what a device has.

use super::directed::Multipliers;
use super::products::Operand;
use super::quotients::divide;
use crate::analysis::Ranges;
use crate::hls::timing::Clock;
use crate::ir::{BinaryOp, Graph, Logic, Node, Op, Value, Values};

pub(super) fn expand(graph: &mut Graph, clock: Clock) {
    rewrite(graph, |logic, _, op, operands| {
        let Op::Intrinsic(function) = op else { return None };
        Some(function.expand(logic, logic.width(operands[0]), operands).into_iter().collect())
    });
    let (ranges, multipliers) = (Ranges::new(graph), Multipliers::new(graph, clock));
    rewrite(graph, |logic, node, op, operands| {
        let (&Op::Binary(op), &[a, b]) = (op, operands) else { return None };
        let [a, b] = [a, b].map(|value| Operand::new(logic.graph, &ranges, value));
        let result = match op {
            BinaryOp::Mul => multipliers.multiply(logic, node, [a, b]),
            _ if op.is_division() => divide(logic, clock, op, a, b),
            _ => return None,
        };
        Some(Values::from_slice(&[result]))
    });
}

/// Replaces each node for which `expand` gives new outputs.
fn rewrite(
    graph: &mut Graph,
    mut expand: impl FnMut(&mut Logic, Node, &Op, &[Value]) -> Option<Values>,
) {
    let regions = graph.regions_within(graph.root());
    let nodes: Vec<Node> = regions.into_iter().flat_map(|region| graph.bottom_up(region)).collect();
    for node in nodes {
        let Some(op) = graph.op(node).cloned() else { continue };
        let (operands, region, location): (Values, _, _) =
            (graph.inputs(node).collect(), graph.parent(node), graph.location(node));
        let mut logic = Logic::new(graph, region);
        logic.location = location;
        for (index, new) in
            expand(&mut logic, node, &op, &operands).into_iter().flatten().enumerate()
        {
            let old = graph.output(node, index);
            graph.set_name(new, graph.name(new).or(graph.name(old)));
            graph.divert(old, new);
        }
    }
}
