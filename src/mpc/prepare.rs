//! Brings a graph into the form that unfolding needs, whatever passes have run, and unfolds it.
//!
//! A loop with an early exit is best left as it is if the exit is public, and only unfolding can
//! tell that. So unfolding gives up at a long loop that a secret ends. That loop is rewritten with a
//! flag, and unfolding starts again. If it gives up there once more, the loop is put back.

use super::circuit::Circuit;
use super::unfold::{self, Failure, Searches, Unjoined, has_lanes};
use super::{Error, Options, accept, wide};
use crate::analysis::ForkJoins;
use crate::ir::{Graph, Node};
use crate::passes::catalog::DNE;
use crate::passes::loops::surface::{self, reloads, searches, strides};
use crate::passes::loops::{advance, carry};
use crate::passes::{Pipeline, link};

pub(super) struct Unfolded {
    pub graph: Graph,
    pub plans: ForkJoins,
    pub circuit: Circuit,
    pub unjoined: Vec<Unjoined>,
}

pub(super) fn unfold(graph: &Graph, options: &Options) -> Result<Unfolded, Error> {
    let plain = prepared(graph, options)?;
    let open = plain.nodes_within(plain.root()).filter(|&it| searches::may_be_search(&plain, it));
    let mut searches = Searches { open: open.collect(), restated: Vec::new() };
    loop {
        let Some((graph, plans)) = planned(&plain, &searches.restated) else {
            searches.restated.pop();
            continue;
        };
        match unfold::unfold(&graph, &plans, &searches, options) {
            Ok((circuit, unjoined)) => return Ok(Unfolded { graph, plans, circuit, unjoined }),
            Err(Failure::Search(theta)) => {
                let is_first_failure = searches.open.remove(&theta);
                if is_first_failure {
                    searches.restated.push(theta);
                } else {
                    searches.restated.retain(|&it| it != theta);
                }
            }
            Err(Failure::Error(error)) => return Err(error),
        }
    }
}

fn prepared(graph: &Graph, options: &Options) -> Result<Graph, Error> {
    let mut graph = accept::linked(graph)?;
    wide::split(&mut graph)?;
    link::heap::localize(&mut graph);
    reloads::run(&mut graph);
    carry::run_on_recurrences(&mut graph, options.vector_threshold);
    strides::run(&mut graph);
    Pipeline::of(&[DNE]).run(&mut graph)?;
    advance::run(&mut graph);
    Ok(graph)
}

/// `plain` and its plans, if the loops that are `restated` can then run on vectors.
fn planned(plain: &Graph, restated: &[Node]) -> Option<(Graph, ForkJoins)> {
    let mut graph = plain.clone();
    restated.iter().try_for_each(|&theta| searches::restate(&mut graph, theta))?;
    let plans = surface::run(&mut graph);
    let pays = |&theta: &Node| plans.get(theta).is_some_and(|plan| has_lanes(&graph, plan));
    restated.iter().all(pays).then_some((graph, plans))
}
