//! How often each loop is likely to repeat, as a note on it. Only the choice among designs goes by that.

use crate::analysis::CountedLoop;
use crate::ir::{Graph, Node};

const NOTE: &str = "hls.trips";
const RANK: &str = "hls.rank";
const FALLBACK: &str = "hls.fallback";

/// What a loop counts as if nothing hints at its length.
pub(super) const GUESS: f64 = 64.0;

/// The iterations of one run of `theta`, on average.
pub(super) fn of(graph: &Graph, theta: Node) -> f64 {
    let counted = || Some(CountedLoop::new(graph, theta)?.count? as f64);
    noted(graph, theta).or_else(counted).unwrap_or(GUESS)
}

pub(super) fn noted(graph: &Graph, theta: Node) -> Option<f64> {
    graph.note(graph.notes(theta), NOTE)?.parse().ok()
}

/// How often `node` runs in a call of its function, if every branch leads to it.
pub(super) fn runs(graph: &Graph, node: Node) -> f64 {
    let loops = graph.ancestors(node).skip(1).filter(|&it| graph.is_theta(it));
    loops.map(|theta| of(graph, theta)).product()
}

pub(super) fn mark(graph: &mut Graph, theta: Node, trips: f64) {
    graph.set_note(theta, NOTE, &format!("{trips:.2}")).expect("the loop is in the graph");
}

/// Whether `theta` runs only for the calls whose sizes the parallel design does not take.
pub(super) fn is_fallback(graph: &Graph, theta: Node) -> bool {
    graph.note(graph.notes(theta), FALLBACK).is_some()
}

pub(super) fn mark_as_fallback(graph: &mut Graph, theta: Node) {
    mark(graph, theta, 0.0);
    graph.set_note(theta, FALLBACK, "yes").expect("the loop is in the graph");
}

/// The place of the innermost loop that `theta` is made from, among the busiest of its kernel.
pub(super) fn rank(graph: &Graph, theta: Node) -> Option<usize> {
    graph.note(graph.notes(theta), RANK)?.parse().ok()
}

pub(super) fn set_rank(graph: &mut Graph, theta: Node, rank: Option<usize>) {
    let text = rank.map(|it| it.to_string()).unwrap_or_default();
    graph.set_note(theta, RANK, &text).expect("the loop is in the graph");
}

/// Gives a loop of a new graph the notes of the one that it is made from.
pub(super) fn copy((old, model): (&Graph, Node), (new, theta): (&mut Graph, Node)) {
    for (key, text) in
        old.read_notes(old.notes(model)).filter(|it| [NOTE, RANK, FALLBACK].contains(&it.0))
    {
        new.set_note(theta, key, text).expect("the loop is in the graph");
    }
}
