//! Moves an operation that ends every arm of a gamma behind it, where one copy serves them all.
//!
//! The copies may differ in one operand, which the gamma then gives instead of the result. Calls
//! stay in their arms.

use super::motion::{add_undef, constant_op, inside_out};
use crate::ir::{Flags, Graph, Node, Op, Use, Value, Values};

pub(super) fn run(graph: &mut Graph, functions: &[Node]) {
    for gamma in inside_out(graph, functions) {
        let mut exit = 0;
        // Each move adds exits for the operands, which are tried in turn.
        while graph.is_gamma(gamma) && exit < graph.outputs(gamma).len() {
            if let Some(copies) = common_tail(graph, gamma, exit) {
                factor(graph, gamma, exit, &copies);
            }
            exit += 1;
        }
    }
}

/// The node of each arm that gives `exit` and nothing else, if they are alike enough.
fn common_tail(graph: &Graph, gamma: Node, exit: usize) -> Option<Vec<Node>> {
    let mut results = graph.regions(gamma).iter().map(|&arm| graph.result(arm, exit)).peekable();
    let first = graph.producer(*results.peek()?)?;
    let op = graph.op(first)?;
    let is_movable = match op {
        Op::Const(..) => false,
        _ => op.is_pure() || matches!(op, Op::Store(_)),
    };
    if !is_movable || graph.users(graph.output(gamma, exit)).is_empty() {
        return None;
    }
    let copy = |result: Value| {
        let is_alike = |&node: &Node| {
            (graph.op(node), graph.notes(node)) == (Some(op), graph.notes(first))
                && graph
                    .inputs(node)
                    .map(|v| graph.ty(v))
                    .eq(graph.inputs(first).map(|v| graph.ty(v)))
        };
        let is_alone =
            |&node: &Node| graph.outputs(node).len() == 1 && graph.users(result).len() == 1;
        graph.producer(result).filter(is_alike).filter(is_alone)
    };
    let copies: Vec<Node> = results.map(copy).collect::<Option<_>>()?;
    let is_data = |&index: &usize| !graph.ty(graph.input(first, index)).is_state();
    let inputs = graph.inputs(first).len();
    let mut differing = (0..inputs).filter(is_data).filter(|&i| !is_shared(graph, &copies, i));
    // Analyses and back ends do better with the address, field or amount that they can see.
    let may_differ = |index: usize| match op {
        Op::Store(_) => index == 1,
        Op::Gep(_) => index == 1 && inputs == 2,
        Op::Binary(op) if index == 1 => op.is_commutative(),
        _ => !matches!(op, Op::Intrinsic(_)),
    };
    (differing.next().is_none_or(may_differ) && differing.next().is_none()).then(|| copies.clone())
}

/// Whether all the copies read, at `index`, one constant or one value from outside.
fn is_shared(graph: &Graph, copies: &[Node], index: usize) -> bool {
    let key = |&copy: &Node| {
        let operand = graph.input(copy, index);
        (graph.outer(operand), constant_op(graph, operand))
    };
    let first = key(&copies[0]);
    first != (None, None) && copies.iter().all(|copy| key(copy) == first)
}

fn factor(graph: &mut Graph, gamma: Node, exit: usize, copies: &[Node]) {
    let (outside, first) = (graph.parent(gamma), copies[0]);
    let flags = copies.iter().fold(Flags::all(), |flags, &copy| flags & graph.flags(copy));
    let mut operands: Values = graph.inputs(first).collect();
    for (index, operand) in operands.iter_mut().enumerate() {
        *operand = if is_shared(graph, copies, index) {
            let shared = graph.outer(*operand).or_else(|| graph.copy_constant(*operand, outside));
            shared.expect("a shared operand is known outside")
        } else {
            let results: Values = copies.iter().map(|&copy| graph.input(copy, index)).collect();
            graph.add_exit(gamma, &results)
        };
    }
    for &copy in copies {
        let (arm, ty) = (graph.parent(copy), graph.ty(graph.output(copy, 0)));
        let nothing = add_undef(graph, arm, ty);
        graph.set_origin(Use::Result(arm, exit as u32), nothing);
    }
    copies[1..].iter().for_each(|&copy| graph.remove_node(copy));
    graph.move_node(first, outside);
    graph.set_flags(first, flags);
    for (operand, index) in operands.into_iter().zip(0..) {
        graph.set_origin(Use::Input(first, index), operand);
    }
    graph.divert(graph.output(gamma, exit), graph.output(first, 0));
}
