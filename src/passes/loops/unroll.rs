//! Unrolls counted loops: short ones in full, or any small one by a factor.
//!
//! A loop with a pragma or an `rv_loop_bound` is left to the back end.

use crate::analysis::CountedLoop;
use crate::ir::{Attribute, Graph, Node, Region, Value};
use crate::passes::branch::drop_progress;
use crate::passes::calls::bounded;
use crate::passes::cost::copy_cost;
use crate::passes::motion::{inside_out, replace};

/// What a loop costs beyond its body: the counter, its step, the test and two jumps.
const OVERHEAD: usize = 5;
/// What the step and the test cost; they fold away in a copy.
const COUNTING: usize = 2;
/// How much bigger a loop may get by being unrolled in full.
const MAX_GROWTH: usize = 4;
/// How many copies of its body a partly unrolled loop has.
const FACTOR: u64 = 4;
/// The most that a body may cost to be copied at all.
const MAX_BODY: usize = 64;

pub(crate) fn full(graph: &mut Graph) {
    for_each_counted(graph, |graph, theta, count, cost| {
        let size = cost.saturating_sub(COUNTING).max(1);
        let pays = count.is_some_and(|count| {
            count.saturating_mul(size as u64) <= (size + OVERHEAD + MAX_GROWTH) as u64
        });
        if let Some(count) = count.filter(|_| pays) {
            drop_progress(graph, graph.body(theta));
            let last = peel(graph, theta, count);
            replace(graph, theta, &last);
        }
    });
}

/// A constant count is first made a multiple of the factor. Otherwise each copy keeps its test.
pub(crate) fn partial(graph: &mut Graph) {
    for_each_counted(graph, |graph, theta, count, _| {
        if count.is_some_and(|count| count < 2 * FACTOR) {
            return;
        }
        let initial = peel(graph, theta, count.map_or(0, |count| count % FACTOR));
        let unrolled = graph.add_theta(graph.parent(theta));
        graph.set_notes(unrolled, graph.notes(theta));
        graph.set_location(unrolled, graph.location(theta));
        initial.into_iter().for_each(|value| _ = graph.add_entry(unrolled, value));
        let (from, body) = (graph.body(theta), graph.body(unrolled));
        let arguments = graph.arguments(body).to_vec();
        let results = repeat_body(graph, from, body, &arguments, FACTOR, count.is_none());
        graph.set_repeat(unrolled, results[0]);
        for (index, &next) in results[1..].iter().enumerate() {
            graph.set_next(unrolled, index, next);
        }
        let outputs = graph.outputs(unrolled).to_vec();
        replace(graph, theta, &outputs);
    });
}

/// Calls `unroll` with each counted loop that may be copied, its count and its body's cost.
fn for_each_counted(graph: &mut Graph, unroll: impl Fn(&mut Graph, Node, Option<u64>, usize)) {
    let bounded = bounded(graph);
    for theta in inside_out(graph) {
        if graph.is_theta(theta)
            && !graph.attributes(theta).has(Attribute::Pragma)
            && !bounded.contains(&theta)
            && let Some(counted) = CountedLoop::new(graph, theta)
            && let Some(cost) = copy_cost(graph, graph.nodes(graph.body(theta)), MAX_BODY)
        {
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
