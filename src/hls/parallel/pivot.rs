//! A cell that every iteration of an innermost loop reads, and that at most one of them writes.
//!
//! In `for (j = 0; j < n; j++) a[j] -= a[k] * b[j]`, each lane would have to wait for the store of the
//! one before. But `a[k]` is the same up to iteration `k`, and again after it. So the loop is run in two
//! parts, which each read it once: that is index-set splitting.

use hashbrown::HashMap;

use super::survey::{Access, Survey, is_made_outside};
use crate::analysis::Dependences;
use crate::analysis::affine::{Affine, Atom};
use crate::analysis::nest::holds;
use crate::ir::Node;

pub(super) struct Pivot {
    pub load: Node,
    /// The number of the iteration that may write the cell, after it has read it. The loop need not
    /// have that one.
    pub iteration: Affine,
}

/// Those of the innermost loops that start at a fixed place.
pub(super) fn all(survey: &Survey) -> HashMap<Node, Pivot> {
    let mut dependences = Dependences::new(&survey.graph, &survey.ranges);
    let is_apt = |it: &&Node| survey.freedoms.contains_key(*it) && !survey.firsts.contains_key(*it);
    let leaves = survey.leaves.iter().filter(is_apt);
    leaves.filter_map(|&it| Some((it, find(survey, &mut dependences, it)?))).collect()
}

fn find(survey: &Survey, dependences: &mut Dependences, theta: Node) -> Option<Pivot> {
    let (graph, order) = (&survey.graph, survey.graph.top_down(survey.graph.body(theta)));
    let writes = |&node: &Node| survey.uses(node).iter().any(|it| it.1);
    let stores: Vec<Node> = graph.within(theta).filter(writes).collect();
    let pivot = |(at, &load): (usize, &Node)| {
        let read = survey.accesses.get(&load).filter(|it| !it.touch.writes)?;
        let is_fixed = read.at.offset.atoms().all(|it| it != Atom::Iteration(theta));
        let is_rival = |&&store: &&Node| is_fixed && dependences.may_meet(theta, &[load], &[store]);
        let [&store] = Vec::from_iter(stores.iter().filter(is_rival))[..] else { return None };
        let is_later = graph.ancestors(store).any(|it| order[at..].contains(&it));
        let iteration = meeting(theta, read, survey.accesses.get(&store)?)?;
        let is_known = !holds(graph, theta, read.at.base)
            && is_made_outside(graph, theta, &read.at.offset)
            && is_made_outside(graph, theta, &iteration);
        (is_later && is_known).then_some(Pivot { load, iteration })
    };
    order.iter().enumerate().find_map(pivot)
}

/// The only iteration of `theta` in which `written`, which moves, can touch `read`, which does not.
fn meeting(theta: Node, read: &Access, written: &Access) -> Option<Affine> {
    let own = Atom::Iteration(theta);
    let step = written.at.offset.coefficient(own);
    let start = written.at.offset.clone().plus(-step, &Affine::of(own, 1))?;
    let distance = read.at.offset.clone().plus(-1, &start)?;
    let is_apt = read.at.base == written.at.base
        && read.at.is_exact
        && written.at.is_exact
        && step.abs() >= read.touch.size?.max(written.touch.size?).into()
        && distance.terms().iter().all(|(term, factor)| term.scale.is_none() && factor % step == 0);
    is_apt.then(|| distance.over(step))
}
