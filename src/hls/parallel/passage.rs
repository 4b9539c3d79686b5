//! Two ways for lanes to go through an inner loop in which they depend on each other.
//!
//! *Skewed,* each lane starts some iterations after the one before, so the strip is a wavefront:
//! `a[i][j] = a[i - 1][j + 1] + a[i][j - 1]`. *Split,* they go together only as far as the first lane's
//! loop does, and each then does its rest in turn: `for (j = 0; j < i; j++) x[i] -= l[i][j] * x[j]`.

use crate::analysis::Dependences;
use crate::analysis::affine::{Affine, Atom};
use crate::ir::Node;

/// Stencils reach only a few cells ahead, and a greater skew leaves most of a strip idle.
const MOST_SKEW: u64 = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Passage {
    /// By so many iterations.
    Skewed(u64),
    Split,
}

/// The least skew after which no lane of `theta` depends on what another does in the same step of
/// `inner`, or in a later one.
pub(super) fn skew(dependences: &mut Dependences, theta: Node, inner: Node) -> Option<Passage> {
    let is_enough = |&skew: &u64| {
        let step = Affine::of(Atom::Iteration(inner), 1)
            .add(skew.into(), &Affine::of(Atom::Iteration(theta), 1));
        let is_no_later = [step.clone(), Affine::default().add(-1, &step)];
        !dependences.is_carried_where(theta, [&[inner], &[inner]], &is_no_later)
    };
    (0..=MOST_SKEW).find(is_enough).map(Passage::Skewed)
}

/// Whether the loop `rest[0]` grows with `theta`, and those of its iterations that an earlier lane has
/// too depend on nothing that this lane does in the `rest` of the body.
pub(super) fn can_split(
    dependences: &mut Dependences,
    theta: Node,
    rest: &[Node],
    bound: &Affine,
) -> bool {
    let (own, inner) = (Atom::Iteration(theta), rest[0]);
    let (growth, others) = bound.partition(|term, _| term.atom == own);
    growth.coefficient(own) > 0
        && bound.coefficient(Atom::Iteration(inner)) == -1
        && !dependences.is_carried_where(theta, [rest, &[inner]], &[growth, others])
}
