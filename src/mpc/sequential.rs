//! Explains the loops that cost rounds because their iterations run one after another.

use hashbrown::HashSet;

use super::unfold::Unjoined;
use crate::analysis::{self, Dependence, ForkJoins};
use crate::ir::{Graph, Location};

/// A loop is costly if it has this many iterations, this many rounds, and this part of all.
const LEAST_ITERATIONS: u64 = 8;
const LEAST_ROUNDS: u64 = 64;
const LEAST_SHARE: u64 = 10;

/// A loop whose iterations wait for each other.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct SequentialLoop {
    /// The file and line, if the graph knows them.
    pub line: Option<String>,
    /// The rounds that wait for the lines in it.
    pub rounds: u64,
    /// What keeps its iterations in order.
    pub reason: String,
    /// What to write instead.
    pub help: &'static str,
}

/// The costly ones of `loops`, the costliest first. `path` has the rounds of each line.
pub(super) fn explain(
    graph: &Graph,
    plans: &ForkJoins,
    loops: &[Unjoined],
    path: &[(Option<Location>, u64)],
) -> Vec<SequentialLoop> {
    let least = LEAST_ROUNDS.max(path.iter().map(|it| it.1).sum::<u64>() / LEAST_SHARE);
    let costly = |it: &Unjoined| {
        let (reason, help) = reason(graph, plans, it)?;
        let nodes = graph.nodes_within(graph.body(it.theta)).chain([it.theta]);
        let inside: HashSet<Location> = nodes
            .filter_map(|node| Some(Location { column: 0, ..graph.location(node)? }))
            .collect();
        let rounds = path
            .iter()
            .filter(|it| it.0.is_some_and(|at| inside.contains(&at)))
            .map(|it| it.1)
            .sum();
        let line = graph.source_line(it.theta).map(|line| line.to_string());
        // Where the count is revealed, a single trip is all that was counted.
        (rounds >= least || (it.count.is_none() && rounds > 0)).then_some(SequentialLoop {
            line,
            rounds,
            reason,
            help,
        })
    };
    let long = loops.iter().filter(|it| it.count.is_none_or(|count| count >= LEAST_ITERATIONS));
    let mut found: Vec<SequentialLoop> = long.filter_map(costly).collect();
    found.sort_by_key(|it| std::cmp::Reverse(it.rounds));
    found
}

fn reason(graph: &Graph, plans: &ForkJoins, unjoined: &Unjoined) -> Option<(String, &'static str)> {
    let Some(plan) = plans.get(unjoined.theta) else {
        let help = "if its iterations do not need each other, step a counter to a bound that is fixed when it starts";
        return Some((
            "its count does not follow from a counter with a constant step".into(),
            help,
        ));
    };
    let Some((dependence, reason)) = analysis::why_sequential(graph, plan) else {
        return Some((
            unjoined.obstacle?.into(),
            "move that to a loop of its own, and pass what it needs in an array",
        ));
    };
    let help = match dependence {
        Dependence::Effect(_) => {
            "move that call to a loop of its own, and pass what it needs in an array"
        }
        _ if dependence.is_about_addresses() => {
            "write the results to another array than is read, or keep a running value in a variable"
        }
        _ => {
            "a sum, a minimum or maximum, the best few, a clamp, a linear step or a state with few values would become a tree"
        }
    };
    Some((reason, help))
}
