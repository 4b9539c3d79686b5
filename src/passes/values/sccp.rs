//! Sparse conditional constant propagation, on the facts of [`Ranges`].
//!
//! Each value that can be only one number becomes a constant, and operations that the ranges or
//! known bits show to do nothing are bypassed. `fold` then removes the arms that are never picked.

use crate::analysis::induction::extended;
use crate::analysis::{Analyses, Facts, Ranges};
use crate::ir::{BinaryOp, CastOp, Condition, Graph, Intrinsic, Node, Op, Use, Value, Values};

pub(crate) fn run(graph: &mut Graph, functions: &[Node], analyses: &Analyses) {
    let ranges = analyses.ranges(graph);
    let mut pending: Vec<_> = functions.iter().map(|&f| graph.body(f)).collect();
    while let Some(region) = pending.pop() {
        // Users come first, so that they still see the operands that the facts are about.
        for node in graph.bottom_up(region) {
            pending.extend(graph.regions(node).iter().filter(|&&inner| ranges.may_pick(inner)));
            if matches!(graph.op(node), Some(Op::Const(..))) {
                continue;
            }
            for output in Values::from_slice(graph.outputs(node)) {
                replace_constant(graph, ranges, output);
            }
            if let Some(same) = same_value(graph, ranges, node) {
                graph.divert(graph.output(node, 0), same);
            } else if let Some(op) = unsigned_division(graph, ranges, node) {
                graph.set_op(node, Op::Binary(op));
            }
        }
        for argument in graph.arguments(region).to_vec() {
            replace_constant(graph, ranges, argument);
        }
    }
}

fn replace_constant(graph: &mut Graph, ranges: &Ranges, value: Value) {
    let Some(constant) = ranges.facts(value).and_then(|facts| facts.constant()) else { return };
    // What an arm only passes on must stay the same value as in the other arms.
    let computes = |&user: &Use| match user {
        Use::Input(node, index) => graph.op(node).is_some() || (index == 0 && graph.is_gamma(node)),
        Use::Result(region, index) => {
            index == 0 && graph.owner(region).is_some_and(|n| graph.is_theta(n))
        }
    };
    let is_passed_in = graph.outer(value).is_some();
    let users: Vec<Use> =
        graph.users(value).iter().copied().filter(|u| !is_passed_in || computes(u)).collect();
    if !users.is_empty() {
        let constant =
            graph.add_value(graph.region_of(value), Op::int(graph.ty(value), constant), &[]);
        users.into_iter().for_each(|user| graph.set_origin(user, constant));
    }
}

/// An earlier value that the output of `node` always equals.
fn same_value(graph: &Graph, ranges: &Ranges, node: Node) -> Option<Value> {
    let op = graph.op(node)?;
    let operand =
        |index: usize| Some(graph.input(node, index)).and_then(|v| Some((v, ranges.facts(v)?)));
    let always =
        |condition: Condition, a: Facts, b: Facts| Facts::compare(condition, a, b) == Some(true);
    let either = |keeps: &dyn Fn(Facts, Facts) -> bool| {
        let (a, b) = (operand(0)?, operand(1)?);
        [(a, b), (b, a)].into_iter().find(|(a, b)| keeps(a.1, b.1)).map(|(a, _)| a.0)
    };
    match op {
        Op::Binary(BinaryOp::And) => either(&|a, b| a.possible_ones() & !b.ones() == 0),
        Op::Binary(BinaryOp::Or) => either(&|a, b| b.possible_ones() & !a.ones() == 0),
        Op::Binary(op @ (BinaryOp::URem | BinaryOp::SRem)) => {
            let ((value, a), (_, b)) = (operand(0)?, operand(1)?);
            let ((low, high), (least, _)) = (a.range(op.is_signed()), b.range(op.is_signed()));
            (-least < low && high < least).then_some(value)
        }
        Op::Intrinsic(Intrinsic::SMin) => either(&|a, b| always(Condition::Sle, a, b)),
        Op::Intrinsic(Intrinsic::SMax) => either(&|a, b| always(Condition::Sge, a, b)),
        Op::Intrinsic(Intrinsic::UMin) => either(&|a, b| always(Condition::Ule, a, b)),
        Op::Intrinsic(Intrinsic::UMax) => either(&|a, b| always(Condition::Uge, a, b)),
        Op::Intrinsic(Intrinsic::Abs) => operand(0).filter(|a| a.1.is_non_negative()).map(|a| a.0),
        Op::Cast(_, ty) => {
            let (narrow, signed) = extended(graph, graph.output(node, 0))?;
            let cut = graph
                .producer(narrow)
                .filter(|&n| matches!(graph.op(n), Some(Op::Cast(CastOp::Trunc, _))))?;
            let wide = Some(graph.input(cut, 0)).filter(|&wide| graph.ty(wide) == *ty)?;
            (ranges.facts(wide)?.significant_bits(signed) <= ranges.facts(narrow)?.width())
                .then_some(wide)
        }
        _ => None,
    }
}

/// The cheaper operation that a signed division is, if neither operand is negative.
fn unsigned_division(graph: &Graph, ranges: &Ranges, node: Node) -> Option<BinaryOp> {
    let op = match graph.op(node)? {
        Op::Binary(BinaryOp::SDiv) => BinaryOp::UDiv,
        Op::Binary(BinaryOp::SRem) => BinaryOp::URem,
        _ => return None,
    };
    graph
        .inputs(node)
        .take(2)
        .all(|v| ranges.facts(v).is_some_and(|f| f.is_non_negative()))
        .then_some(op)
}
