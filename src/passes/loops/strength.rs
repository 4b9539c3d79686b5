//! Replaces the product of a counter and a steady factor, such as `row * width`, by a running sum.

use crate::analysis::induction::{Displaced, constant_step, known_int};
use crate::analysis::nest::holds;
use crate::ir::{BinaryOp, Graph, Int, Logic, Node, Op, Value};
use crate::passes::motion::all_nodes;

/// A constant with no more signed digits than this is cheaper as shifts and adders.
const FEW_DIGITS: u32 = 3;

pub(crate) fn run(graph: &mut Graph) {
    let is_product = |&node: &Node| graph.op(node) == Some(&Op::Binary(BinaryOp::Mul));
    let products: Vec<Node> = all_nodes(graph).into_iter().filter(is_product).collect();
    for product in products {
        let [a, b] = [0, 1].map(|index| graph.source(graph.input(product, index)));
        let sum = running_sum(graph, a, b).or_else(|| running_sum(graph, b, a));
        if let Some(sum) = sum {
            let sum = Logic::new(graph, graph.parent(product)).here(sum);
            graph.divert(graph.output(product, 0), sum);
        }
    }
}

/// The signed digits of `k` are the bits in which it differs from three times itself.
fn is_few_adders(factor: &Int) -> bool {
    factor.to_i64().map(i128::from).is_none_or(|k| (k ^ (3 * k)).count_ones() <= FEW_DIGITS)
}

/// A new variable that is `counter * factor`. The counter must start from a constant, or its first
/// product would need the multiplier still.
fn running_sum(graph: &mut Graph, counter: Value, factor: Value) -> Option<Value> {
    let counter = Displaced::of(graph, counter);
    let (theta, index) =
        graph.entry_input(graph.source(counter.base)).filter(|e| graph.is_theta(e.0))?;
    let step = constant_step(graph, theta, index)?.offset;
    let start = known_int(graph, graph.input(theta, index))?.to_i64()?;
    if holds(graph, theta, factor) || known_int(graph, factor).is_some_and(is_few_adders) {
        return None;
    }
    let mut logic = Logic::new(graph, graph.parent(theta));
    logic.location = logic.graph.location(theta);
    let first = logic.with(BinaryOp::Mul, factor, i128::from(start) + i128::from(counter.offset));
    let stride = logic.with(BinaryOp::Mul, factor, step);
    let index = logic.graph.add_entry(theta, first);
    let sum = logic.graph.loop_var(theta, index).argument;
    let next = logic.within(logic.graph.body(theta), |logic| logic.op(BinaryOp::Add, sum, stride));
    graph.set_next(theta, index, next);
    Some(sum)
}
