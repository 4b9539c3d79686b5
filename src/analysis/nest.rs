//! What a loop holds, and what comes into it from outside.

use super::Ranges;
use super::affine::{Affine, Atom, Forms};
use crate::ir::{CastOp, Flags, Graph, LoopVar, Node, Op, Region, Type, Value};

/// How many operations deep two values are compared. The work doubles with each.
const DEPTH: u32 = 5;

/// Whether `value` is computed inside `theta`, or is one of its variables.
pub(crate) fn holds(graph: &Graph, theta: Node, value: Value) -> bool {
    let owner = graph.owner(graph.region_of(value));
    owner.is_some_and(|owner| graph.ancestors(owner).any(|node| node == theta))
}

/// Whether `atom` may change while `theta` runs.
pub(crate) fn varies(graph: &Graph, theta: Node, atom: Atom) -> bool {
    match atom {
        Atom::One => false,
        Atom::Iteration(other) => graph.ancestors(other).any(|node| node == theta),
        Atom::Value(value, _) => holds(graph, theta, value),
    }
}

/// Whether only iterations change `offset` while `theta` runs, and its own by a constant step.
pub(crate) fn is_regular(graph: &Graph, theta: Node, offset: &Affine) -> bool {
    offset.terms().iter().all(|(term, _)| match term.atom {
        _ if term.scale.is_some_and(|scale| varies(graph, theta, scale)) => false,
        Atom::Iteration(own) if own == theta => term.scale.is_none(),
        Atom::Iteration(_) => true,
        atom => !varies(graph, theta, atom),
    })
}

/// The variable of this type, if the loop has just one.
pub(crate) fn only_var(graph: &Graph, theta: Node, ty: Type) -> Option<LoopVar> {
    let mut vars = graph.loop_vars(theta).filter(|var| graph.ty(var.argument) == ty);
    vars.next().filter(|_| vars.next().is_none())
}

/// Whether `outer` is `inner`, or is around it.
pub(crate) fn is_around(graph: &Graph, outer: Region, inner: Region) -> bool {
    let mut around = graph.owner(inner).into_iter().flat_map(|owner| graph.ancestors(owner));
    outer == inner || around.any(|node| graph.parent(node) == outer)
}

/// The gammas and their arms from `inner` out to `outer`, which is around it.
pub(crate) fn arms_around(
    graph: &Graph,
    inner: Region,
    outer: Region,
) -> impl Iterator<Item = (Node, Region)> {
    let with_owner = move |arm: Region| Some((graph.owner(arm).filter(|_| arm != outer)?, arm));
    std::iter::successors(with_owner(inner), move |&(gamma, _)| with_owner(graph.parent(gamma)))
}

/// Whether `a` and `b` are one value, or are computed alike in a few operations, in any regions.
pub(crate) fn are_alike(graph: &Graph, a: Value, b: Value) -> bool {
    are_alike_within(graph, a, b, DEPTH)
}

/// Whether two pointers are the same in one iteration of every loop, however they are spelled.
pub(crate) fn is_same_address(graph: &Graph, ranges: &Ranges, a: Value, b: Value) -> bool {
    let mut forms = Forms::new(graph, ranges);
    are_alike(graph, a, b) || forms.address(a).distance_to(&forms.address(b)) == Some(0)
}

fn are_alike_within(graph: &Graph, a: Value, b: Value, depth: u32) -> bool {
    let (a, b) = (graph.source(a), graph.source(b));
    // An index is read as signed, whatever its width.
    let operand = |node: Node, value: Value| {
        let cast = graph
            .producer(graph.source(value))
            .filter(|_| matches!(graph.op(node), Some(Op::Gep(_))));
        let keeps_value = |&cast: &Node| match graph.op(cast) {
            Some(Op::Cast(CastOp::ZExt, _)) => graph.flags(cast).contains(Flags::NNEG),
            op => matches!(op, Some(Op::Cast(CastOp::SExt, _))),
        };
        cast.filter(keeps_value).map_or(value, |cast| graph.input(cast, 0))
    };
    let have_same_parts = |(x, y): (Node, Node)| {
        graph.op(x).is_some_and(|op| op.is_pure() && *op != Op::Freeze && graph.op(y) == Some(op))
            && graph.outputs(x).len() == 1
            && graph.inputs(x).len() == graph.inputs(y).len()
            && graph
                .inputs(x)
                .zip(graph.inputs(y))
                .all(|(a, b)| are_alike_within(graph, operand(x, a), operand(y, b), depth - 1))
    };
    a == b || (depth > 0 && graph.producer(a).zip(graph.producer(b)).is_some_and(have_same_parts))
}
