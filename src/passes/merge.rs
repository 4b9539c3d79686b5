//! Merges a gamma into an earlier one whose choice settles its own.
//!
//! That is so if both have one predicate, or if the later one's predicate is an output for which
//! each arm of the earlier one gives a constant. No code is copied, and no node changes its guard.

use hashbrown::HashMap;
use slotmap::SecondaryMap;

use super::cost::copy_cost;
use super::motion::{known_arm, replace, splice};
use crate::ir::{Def, Graph, Node, Region, Value, Values};

/// How many nodes to look at to show that nothing stands between two gammas.
const REACH: usize = 64;

pub(super) fn run(graph: &mut Graph, functions: &[Node]) {
    let mut pending: Vec<Region> = functions.iter().map(|&f| graph.body(f)).collect();
    let mut ranks = Ranks::new();
    while let Some(region) = pending.pop() {
        if graph.nodes(region).filter(|&node| graph.is_gamma(node)).nth(1).is_some() {
            merge_in(graph, region, &mut ranks);
        }
        pending.extend(graph.nodes(region).flat_map(|node| graph.regions(node)));
    }
}

/// No node ranks below one that it uses.
type Ranks = SecondaryMap<Node, usize>;

fn merge_in(graph: &mut Graph, region: Region, ranks: &mut Ranks) {
    let mut latest: HashMap<Value, Node> = HashMap::new();
    for (rank, node) in graph.top_down(region).into_iter().enumerate() {
        ranks.insert(node, rank);
        if !graph.is_gamma(node) {
            continue;
        }
        let predicate = graph.input(node, 0);
        let twin =
            latest.get(&predicate).map(|&first| (first, (0..graph.regions(node).len()).collect()));
        match correlated(graph, node).or(twin) {
            Some((first, picks)) if make_adjacent(graph, first, node, ranks) => {
                merge(graph, first, node, &picks);
            }
            _ => _ = latest.insert(predicate, node),
        }
    }
}

/// The gamma that gives the predicate of `second`, and the arm of `second` that each of its arms
/// picks. Only an arm with no code may be picked twice.
fn correlated(graph: &Graph, second: Node) -> Option<(Node, Vec<usize>)> {
    let Def::Output(first, index) = graph.def(graph.input(second, 0)) else { return None };
    let mut is_taken = vec![false; graph.regions(second).len()];
    let pick = |&arm: &Region| {
        let pick = known_arm(graph, graph.result(arm, index as usize))?;
        let is_empty = || copy_cost(graph, graph.nodes(graph.regions(second)[pick]), 0).is_some();
        (!std::mem::replace(&mut is_taken[pick], true) || is_empty()).then_some(pick)
    };
    let arms = graph.is_gamma(first).then(|| graph.regions(first))?;
    Some((first, arms.iter().map(pick).collect::<Option<_>>()?))
}

/// Whether all that `second` uses either is `first` or can run before it. If so, it now ranks so.
fn make_adjacent(graph: &Graph, first: Node, second: Node, ranks: &mut Ranks) -> bool {
    let rank = ranks[first];
    let producers = |node: Node| graph.inputs(node).filter_map(|input| graph.producer(input));
    let mut pending: Vec<Node> = producers(second).filter(|&node| node != first).collect();
    let mut between = Vec::new();
    while let Some(node) = pending.pop() {
        if node == first || between.len() > REACH {
            return false;
        }
        if ranks[node] >= rank && !between.contains(&node) {
            between.push(node);
            pending.extend(producers(node));
        }
    }
    between.into_iter().for_each(|node| ranks[node] = rank);
    true
}

fn merge(graph: &mut Graph, first: Node, second: Node, picks: &[usize]) {
    let arms = graph.regions(first).to_vec();
    let mut arguments = vec![Values::new(); arms.len()];
    for origin in graph.inputs(second).skip(1).collect::<Values>() {
        let is_inside = graph.producer(origin) == Some(first) || graph.constant(origin).is_some();
        let entry = (!is_inside).then(|| graph.add_entry(first, origin));
        for (&arm, arguments) in arms.iter().zip(&mut arguments) {
            arguments.push(match (entry, graph.def(origin)) {
                (Some(entry), _) => graph.entry_argument(arm, entry),
                (None, Def::Output(node, index)) if node == first => {
                    graph.result(arm, index as usize)
                }
                _ => graph.copy_constant(origin, arm).expect("it is a constant"),
            });
        }
    }
    let mut uses_left = vec![0; graph.regions(second).len()];
    picks.iter().for_each(|&pick| uses_left[pick] += 1);
    let mut results: Vec<Values> = Vec::new();
    for ((&arm, &pick), arguments) in arms.iter().zip(picks).zip(&arguments) {
        let from = graph.regions(second)[pick];
        uses_left[pick] -= 1;
        results.push(match uses_left[pick] {
            0 => splice(graph, from, arm, arguments),
            _ => graph.copy_region(from, arm, arguments).into(),
        });
    }
    let add_exit = |index: usize| {
        let exit = graph.add_exit(first, &results.iter().map(|r| r[index]).collect::<Values>());
        graph.set_name(exit, graph.name(graph.output(second, index)));
        exit
    };
    let outputs: Values = (0..results[0].len()).map(add_exit).collect();
    replace(graph, second, &outputs);
}
