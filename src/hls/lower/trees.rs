//! Makes trees of the long sums that unrolling leaves, or that are in a call which overlaps others.
//!
//! In a chain, each term would wait for its turn in registers of its own.

use crate::ir::BinaryOp::{self, Add, And, Or, Sub, Xor};
use crate::ir::{Graph, Logic, Node, Op, Use, Value};

/// A chain of fewer terms is short enough, and DSP blocks may take in its sums.
const MANY_TERMS: usize = 16;

pub(super) fn run(graph: &mut Graph) {
    let is_last =
        |&node: &Node| operator(graph, node).is_some() && !goes_on(graph, graph.output(node, 0));
    for last in Vec::from_iter(graph.nodes_within(graph.root()).filter(is_last)) {
        let (op, [mut added, subtracted]) =
            (operator(graph, last).expect("it has one"), terms(graph, last));
        if added.len() + subtracted.len() < MANY_TERMS {
            continue;
        }
        // What the iteration or the call before has left comes last.
        let is_left = |&it: &Value| graph.producer(it).is_none() && graph.outer(it).is_none();
        let first = added.remove(added.iter().position(is_left).unwrap_or(0));
        let (location, region) = (graph.location(last), graph.parent(last));
        let mut logic = Logic::new(graph, region);
        logic.location = location;
        let [more, less] = [&added, &subtracted].map(|it| logic.tree(op, it));
        let whole = match (more, less) {
            (Some(more), Some(less)) => {
                let change = logic.op(Sub, more, less);
                logic.op(op, first, change)
            }
            (Some(more), None) => logic.op(op, first, more),
            (None, less) => less.map_or(first, |less| logic.op(Sub, first, less)),
        };
        graph.divert(graph.output(last, 0), whole);
    }
}

/// That of an associative node. A difference counts as a sum.
fn operator(graph: &Graph, node: Node) -> Option<BinaryOp> {
    match *graph.op(node)? {
        Op::Binary(Add | Sub) => Some(Add),
        Op::Binary(op @ (And | Or | Xor)) if graph.flags(node).is_empty() => Some(op),
        _ => None,
    }
}

/// Whether `value` is only a step on the way of a chain.
fn goes_on(graph: &Graph, value: Value) -> bool {
    let own = graph.producer(value).and_then(|it| operator(graph, it));
    matches!(*graph.users(value), [Use::Input(user, _)] if own.is_some() && operator(graph, user) == own)
}

/// What the chain that ends in `last` adds, and what it subtracts, from its start on.
fn terms(graph: &Graph, last: Node) -> [Vec<Value>; 2] {
    let operands = |node: Node, is_negative: bool| {
        let subtracts = graph.op(node) == Some(&Op::Binary(Sub));
        [(graph.input(node, 1), is_negative != subtracts), (graph.input(node, 0), is_negative)]
    };
    let (mut terms, mut pending) = ([Vec::new(), Vec::new()], operands(last, false).to_vec());
    while let Some((value, is_negative)) = pending.pop() {
        match graph.producer(value).filter(|_| goes_on(graph, value)) {
            Some(node) => pending.extend(operands(node, is_negative)),
            None => terms[usize::from(is_negative)].push(value),
        }
    }
    terms
}
