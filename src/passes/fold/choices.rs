//! Rules for `select`, and for operations on a choice among constants.

use super::site::Site;
use super::{comparisons, library};
use crate::analysis::poison::may_stand_for;
use crate::ir::BinaryOp::Xor;
use crate::ir::{Def, Flags, Node, Op, Type, Use, Value, Values};
use crate::passes::motion::{add_undef, is_undefined, known_arm};

/// An operation is not copied into more arms than this.
const MAX_ARMS: usize = 16;

pub(super) fn select(at: &mut Site, condition: Value, yes: Value, no: Value) -> Option<Value> {
    if yes == no || may_stand_for(at.graph, yes, no) {
        return Some(yes);
    }
    if may_stand_for(at.graph, no, yes) {
        return Some(no);
    }
    if let Some((kept, _)) =
        [(yes, no), (no, yes)].into_iter().find(|it| is_undefined(at.graph, it.1))
    {
        return Some(at.make(Op::Freeze, Flags::empty(), &[kept]));
    }
    if at.graph.ty(condition) != Type::I1 {
        return None;
    }
    if let Some(arm) = known_arm(at.graph, condition) {
        return Some([no, yes][arm]);
    }
    if let Some((inverse, -1)) = at.with_constant(Xor, condition) {
        return Some(at.make(Op::Select, at.flags, &[inverse, no, yes]));
    }
    // A second choice on the same condition is already made.
    let resolve = |value: Value, index: usize| match at.defined(value) {
        Some((node, Op::Select)) if at.graph.input(node, 0) == condition => {
            at.graph.input(node, index)
        }
        _ => value,
    };
    let resolved = [condition, resolve(yes, 1), resolve(no, 2)];
    if resolved != [condition, yes, no] {
        return Some(at.make(Op::Select, at.flags, &resolved));
    }
    at.width(yes)?;
    library::apply(at)
        .or_else(|| of_opposite(at, condition, yes, no))
        .or_else(|| of_tests(at, condition, yes, no))
}

/// Extends the opposite of a comparison, which may be one of addresses.
fn of_opposite(at: &mut Site, condition: Value, yes: Value, no: Value) -> Option<Value> {
    let (0, set @ (1 | -1)) = (at.signed(yes)?, at.signed(no)?) else { return None };
    at.as_comparison(condition).filter(|_| at.has_one_user(condition))?;
    let negated = at.not(condition);
    Some(at.resize(negated, at.ty, set < 0))
}

/// `&&` and `||` of two tests of one value.
fn of_tests(at: &mut Site, condition: Value, yes: Value, no: Value) -> Option<Value> {
    let (settled, other, goes_on) = match (at.signed(yes), at.signed(no)) {
        (Some(settled), None) => (settled != 0, no, false),
        (None, Some(settled)) => (settled != 0, yes, true),
        _ => return None,
    };
    // The result differs from `settled` only if the condition goes on and the other test does too.
    comparisons::both(at, [(condition, goes_on), (other, !settled)], !settled)
}

/// Applies the operation to each alternative of its first operand, where that folds it away.
pub(super) fn distribute(at: &mut Site) -> Option<Value> {
    let graph = &*at.graph;
    let (op, choice) = (graph.op(at.node)?, graph.input(at.node, 0));
    // A test or conversion may follow one unknown alternative into its arm, where it often cancels.
    let unknown_allowed = match op {
        Op::Compare(_) | Op::Cast(..) | Op::Match(_) => 1,
        Op::Binary(_) if graph.is_speculatable(at.node) => 0,
        _ => return None,
    };
    let is_known = |value: Value| graph.constant(value).is_some();
    let Def::Output(node, index) = graph.def(choice) else { return None };
    if !(graph.inputs(at.node).skip(1).all(is_known) && graph.regions(node).len() <= MAX_ARMS) {
        return None;
    }
    if graph.op(node) == Some(&Op::Select) && !matches!(op, Op::Match(_)) {
        let [condition, yes, no] = [0, 1, 2].map(|index| graph.input(node, index));
        if !(is_known(yes) && is_known(no) && graph.ty(condition) == Type::I1) {
            return None;
        }
        let operands = [condition, apply(at, yes), apply(at, no)];
        return Some(at.make(Op::Select, Flags::empty(), &operands));
    }
    let results = graph.regions(node).iter().map(|&arm| graph.result(arm, index as usize));
    let is_worth_it = graph.is_gamma(node)
        && at.has_one_user(choice)
        && results.filter(|&result| !is_known(result)).count() <= unknown_allowed;
    is_worth_it.then(|| apply_in_arms(at, node, index))
}

fn apply_in_arms(at: &mut Site, gamma: Node, index: u32) -> Value {
    let (outside, mut results) = (at.region, Values::new());
    for arm in at.graph.regions(gamma).to_vec() {
        // The old output is now dead, and must not count as a user.
        let result = at.graph.result(arm, index as usize);
        let nothing = add_undef(at.graph, arm, at.graph.ty(result));
        at.graph.set_origin(Use::Result(arm, index), nothing);
        at.region = arm;
        results.push(apply(at, result));
    }
    at.region = outside;
    at.graph.add_exit(gamma, &results)
}

/// The node's operation, with `first` for its first operand.
fn apply(at: &mut Site, first: Value) -> Value {
    let mut operands: Values = at.graph.inputs(at.node).collect();
    operands[0] = first;
    for operand in &mut operands[1..] {
        *operand = at.graph.copy_constant(*operand, at.region).expect("the others are constants");
    }
    let op = at.graph.op(at.node).cloned().expect("the node is simple");
    at.make(op, at.flags, &operands)
}
