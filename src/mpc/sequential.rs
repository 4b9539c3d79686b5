//! Explains the loops that cost rounds or tape because their iterations run one after another.

use hashbrown::HashSet;

use super::unfold::Unjoined;
use crate::analysis::{self, Dependence, ForkJoins};
use crate::ir::{Graph, Location, Node, Op};
use crate::passes::reassociate;

/// A loop is costly if it has this many iterations, this many rounds, and this part of all.
const LEAST_ITERATIONS: u64 = 8;
const LEAST_ROUNDS: u64 = 64;
const LEAST_SHARE: u64 = 10;
/// Or else if it has this many iterations, and was unrolled to this many operations.
const BULKY: (u64, u64) = (64, 1 << 13);

/// A loop whose iterations wait for each other.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct SequentialLoop {
    /// The file and line, if the graph knows them.
    pub line: Option<String>,
    /// The rounds that wait for the lines in it.
    pub rounds: u64,
    /// About how many operations it was unrolled to, if that makes much of the tape.
    pub operations: Option<u64>,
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
        // Accesses to the machine's memory wait for each other where unfolding does not see it.
        let waits =
            it.has_waited || it.count.is_some_and(|count| count >= BULKY.0 && rounds >= count);
        let operations = (it.count >= Some(BULKY.0) && it.weight >= BULKY.1).then_some(it.weight);
        // Where the count is revealed, a single trip is all that was counted.
        let is_slow = waits && rounds >= least || (it.count.is_none() && rounds > 0);
        (is_slow || operations.is_some()).then_some(SequentialLoop {
            line,
            rounds,
            operations,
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
    if unjoined.is_search {
        let help = "a loop of a known count that only searches, sums or stores would become a tree";
        return Some(("a secret decides when it ends".into(), help));
    }
    let Some(plan) = plans.get(unjoined.theta) else {
        let help = "if its iterations do not need each other, step a counter to a bound that is \
                    fixed when it starts";
        return Some((
            "its count does not follow from a counter with a constant step".into(),
            help,
        ));
    };
    let Some((dependence, reason)) = analysis::why_sequential(graph, plan) else {
        return Some((
            unjoined.obstacle.clone()?,
            "move that to a loop of its own, and pass what it needs in an array",
        ));
    };
    let help = match dependence {
        Dependence::Effect(_) => {
            "move that call to a loop of its own, and pass what it needs in an array"
        }
        _ if is_ordered_sum(graph, unjoined.theta) => {
            "floats are added in the order of the source; `--reassociate` would allow a tree, and \
             `--fixed` a sum that costs nothing"
        }
        _ if dependence.is_about_addresses() => {
            "write the results to another array than is read, or keep a running value in a variable"
        }
        _ => {
            "a sum, a minimum or maximum, the best few, a clamp, a linear step or a state with few \
             values would become a tree"
        }
    };
    let tried = unjoined.obstacle.iter().map(|obstacle| format!("; on vectors, {obstacle}"));
    Some((reason + &String::from_iter(tried), help))
}

/// Whether the loop would have a reduce of floats, if they could be regrouped.
fn is_ordered_sum(graph: &Graph, theta: Node) -> bool {
    let is_float = |node| matches!(graph.op(node), Some(Op::Float(_)));
    graph.nodes_within(graph.body(theta)).any(is_float) && {
        let mut loose = graph.clone();
        reassociate(&mut loose);
        let plans = ForkJoins::new(&loose);
        plans
            .stages(theta)
            .iter()
            .any(|it| it.kind.recurrence().and_then(|it| it.operator()?.float()).is_some())
    }
}
