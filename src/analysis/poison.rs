//! Which values cannot be poison.
//!
//! `undef` may be replaced by any number, but poison is worse than every number. So only such a
//! value can stand for `undef`.

use crate::ir::{Attribute, BinaryOp, CastOp, Constant, Def, Graph, NodeKind, Op, Subject, Value};

/// How many operations to look through.
const DEPTH: u32 = 4;

/// Whether `value` may take the place of `other`, because that is poison, or is `undef` while
/// `value` is no worse.
pub(crate) fn may_stand_for(graph: &Graph, value: Value, other: Value) -> bool {
    match graph.constant(other).filter(|_| !graph.ty(other).is_state()) {
        Some(Constant::Poison) => true,
        Some(Constant::Undef) => is_never_poison(graph, value, DEPTH),
        _ => false,
    }
}

fn is_never_poison(graph: &Graph, value: Value, depth: u32) -> bool {
    let value = graph.source(value);
    let is_defined = |node, subject| graph.attributes(node).part_has(subject, Attribute::NoUndef);
    let node = match graph.def(value) {
        _ if graph.symbol_node(value).is_some() => return true,
        Def::Output(node, _) => node,
        Def::Argument(region, index) => {
            return graph.owner(region).is_some_and(|owner| {
                matches!(graph.kind(owner), NodeKind::Lambda(_))
                    && is_defined(owner, Subject::Parameter(index as usize))
            });
        }
    };
    let makes_none = match graph.op(node) {
        Some(Op::Const(_, constant)) => return !constant.holds_poison(),
        Some(Op::Freeze | Op::Alloca { .. }) => return true,
        Some(Op::Call(_)) => return is_defined(node, Subject::Result),
        Some(Op::Binary(op)) => !matches!(op, BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr),
        Some(Op::Cast(op, _)) => !matches!(op, CastOp::FpToSi | CastOp::FpToUi),
        Some(Op::Compare(_) | Op::Select | Op::Gep(_)) => true,
        _ => false,
    };
    let mut operands = graph.inputs(node).filter(|&input| !graph.ty(input).is_state());
    makes_none
        && depth > 0
        && graph.flags(node).is_empty()
        && operands.all(|operand| is_never_poison(graph, operand, depth - 1))
}
