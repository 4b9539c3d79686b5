//! Unrolls short loops of plain logic, which then take a cycle or two in all.

use crate::analysis::CountedLoop;
use crate::analysis::induction::known_int;
use crate::ir::{BinaryOp, Graph, Node, Op, Value};

/// The most operations that an unrolled loop may have.
const BUDGET: u64 = 256;

pub(super) fn run(graph: &mut Graph) {
    let thetas: Vec<Node> =
        graph.nodes_within(graph.root()).filter(|&n| graph.is_theta(n)).collect();
    for theta in thetas.into_iter().rev() {
        let Some(count) = CountedLoop::new(graph, theta).and_then(|counted| counted.count) else {
            continue;
        };
        if size(graph, theta).is_none_or(|size| size.saturating_mul(count) > BUDGET) {
            continue;
        }
        let mut variables: Vec<Value> = graph.inputs(theta).collect();
        for _ in 0..count {
            variables =
                graph.copy_region(graph.body(theta), graph.parent(theta), &variables).split_off(1);
        }
        for (index, last) in variables.into_iter().enumerate() {
            graph.divert(graph.output(theta, index), last);
        }
        graph.remove_node(theta);
    }
}

/// The operations in the loop, unless one needs a memory, a multiplier or a divider.
fn size(graph: &Graph, theta: Node) -> Option<u64> {
    let mut size = 1;
    for node in graph.nodes_within(graph.body(theta)) {
        let is_power =
            |v| known_int(graph, v).and_then(|k| k.to_u64()).is_some_and(u64::is_power_of_two);
        size += match graph.op(node) {
            Some(Op::Const(..) | Op::Cast(..)) => 0,
            Some(&Op::Binary(op)) if op == BinaryOp::Mul || op.is_division() => {
                is_power(graph.input(node, 1)).then_some(1)?
            }
            Some(op) => op.is_pure().then_some(1)?,
            None => graph.is_gamma(node).then_some(1)?,
        };
    }
    Some(size)
}
