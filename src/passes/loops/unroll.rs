//! Unrolls counted loops: short ones in full, or any small one by a factor.
//!
//! A loop with a pragma or an `rv_loop_bound` is left to the back end.

use super::edit::add_loop_like;
use super::judge::Gate;
use super::to_logic;
use crate::ir::{Graph, Node, Region, Use, Value};
use crate::passes::CostModel;
use crate::passes::branch::drop_progress;
use crate::passes::motion::{all_loops, replace};

/// What a loop costs beyond its body: the counter, its step, the test and two jumps.
const OVERHEAD: usize = 5;
/// What the step and the test cost; they fold away in a copy.
const COUNTING: usize = 2;
/// How much bigger a loop may get by being unrolled in full.
const MAX_GROWTH: usize = 4;
/// On a processor, a loop with so few iterations spends much of its time on starting and counting.
const FEW: u64 = 3;
/// How many copies of its body a partly unrolled loop has.
const FACTOR: u64 = 4;
/// The most that a body may cost to be copied at all.
const MAX_BODY: usize = 64;

/// Unrolls in full where the code hardly grows; for a processor also where there are few
/// iterations, and for hardware where only logic is left.
pub(crate) fn run(graph: &mut Graph, model: CostModel) {
    for_each_counted(graph, |graph, theta, count, cost| {
        let size = cost.saturating_sub(COUNTING).max(1);
        let most = ((size + OVERHEAD + MAX_GROWTH) / size) as u64;
        let most = if model == CostModel::Instructions { most.max(FEW) } else { most };
        count.filter(|&count| count <= most).inspect(|&count| in_full(graph, theta, count));
    });
    if model == CostModel::Hardware {
        to_logic::choose(graph).into_iter().for_each(|(theta, count)| in_full(graph, theta, count));
    }
}

pub(crate) fn run_partial(graph: &mut Graph) {
    for_each_counted(graph, |graph, theta, count, _| {
        if count.is_none_or(|count| count >= 2 * FACTOR) {
            by_factor(graph, theta, count, FACTOR);
        }
    });
}

/// Replaces a loop by `count` copies of its body.
pub(crate) fn in_full(graph: &mut Graph, theta: Node, count: u64) {
    drop_progress(graph, graph.body(theta));
    let last = peel(graph, theta, count);
    replace(graph, theta, &last);
}

/// Gives a loop `factor` copies of its body. A constant count, which must be at least the factor,
/// is first made a multiple of it. Otherwise each copy keeps its test.
pub(crate) fn by_factor(graph: &mut Graph, theta: Node, count: Option<u64>, factor: u64) {
    let initial = peel(graph, theta, count.map_or(0, |count| count % factor));
    let unrolled = add_loop_like(graph, theta, graph.parent(theta));
    initial.into_iter().for_each(|value| _ = graph.add_entry(unrolled, value));
    let (from, body) = (graph.body(theta), graph.body(unrolled));
    let arguments = graph.arguments(body).to_vec();
    let results = repeat_body(graph, from, body, &arguments, factor, count.is_none());
    graph.set_repeat(unrolled, results[0]);
    for (index, &next) in results[1..].iter().enumerate() {
        graph.set_next(unrolled, index, next);
    }
    let outputs = graph.outputs(unrolled).to_vec();
    replace(graph, theta, &outputs);
}

/// Copies the first `count` iterations ahead of any loop. Each has its test, and all that follows
/// it is under that.
pub(crate) fn peel_with_tests(graph: &mut Graph, theta: Node, count: u64) {
    for _ in 0..count {
        let (region, initial) = (graph.parent(theta), Vec::from_iter(graph.inputs(theta)));
        let results = graph.copy_region(graph.body(theta), region, &initial);
        let gamma = graph.add_gamma(region, results[0]);
        let [stopped, going] = [0, 1].map(|arm| graph.regions(gamma)[arm]);
        graph.move_node(theta, going);
        for (index, &next) in results[1..].iter().enumerate() {
            let (entry, last) = (graph.add_entry(gamma, next), graph.output(theta, index));
            let users = graph.users(last).to_vec();
            graph.set_origin(Use::Input(theta, index as u32), graph.entry_argument(going, entry));
            let exit = graph.add_exit(gamma, &[graph.entry_argument(stopped, entry), last]);
            users.into_iter().for_each(|user| graph.set_origin(user, exit));
        }
    }
}

/// Calls `unroll` with each counted loop that may be copied, its count and its body's cost.
fn for_each_counted(graph: &mut Graph, unroll: impl Fn(&mut Graph, Node, Option<u64>, usize)) {
    let gate = Gate::new(graph);
    for theta in all_loops(graph) {
        if let Some((counted, cost)) = gate.admit(graph, theta, MAX_BODY) {
            unroll(graph, theta, counted.count, cost);
        }
    }
}

/// Copies the first `count` iterations ahead of the loop, and returns the variables after them.
fn peel(graph: &mut Graph, theta: Node, count: u64) -> Vec<Value> {
    let initial = graph.inputs(theta).collect();
    (0..count).fold(initial, |variables: Vec<Value>, _| {
        graph.copy_region(graph.body(theta), graph.parent(theta), &variables).split_off(1)
    })
}

/// Copies a loop's body `times` times, and returns the results of the last copy that runs.
fn repeat_body(
    graph: &mut Graph,
    body: Region,
    into: Region,
    variables: &[Value],
    times: u64,
    is_tested: bool,
) -> Vec<Value> {
    let results = graph.copy_region(body, into, variables);
    if times == 1 {
        return results;
    }
    if !is_tested {
        return repeat_body(graph, body, into, &results[1..], times - 1, false);
    }
    let gamma = graph.add_gamma(into, results[0]);
    results.iter().for_each(|&result| _ = graph.add_entry(gamma, result));
    let [stopped, going] = [0, 1].map(|arm| graph.arguments(graph.regions(gamma)[arm]).to_vec());
    let later = repeat_body(graph, body, graph.regions(gamma)[1], &going[1..], times - 1, true);
    stopped
        .into_iter()
        .zip(later)
        .map(|(stopped, later)| graph.add_exit(gamma, &[stopped, later]))
        .collect()
}
