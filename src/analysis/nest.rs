//! What a loop holds, and what comes into it from outside.

use super::affine::{Affine, Atom};
use crate::ir::{Graph, LoopVar, Node, Type, Value};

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
