//! Places each local instruction between the rounds.
//!
//! It can run at any time from the arrival of its arguments to its first use. Running late shortens
//! the lives of its results, and lengthens those of the arguments that nothing else keeps alive.
//! Each goes to the end that holds fewer registers for less time. No round moves.

use super::Vector;
use super::graph::Graph;

/// Returns the time of each node. Round `r` is at `2r - 1`, and local nodes are at even times.
pub(super) fn times(
    graph: &Graph<'_>,
    rounds: &[u32],
    block_end: usize,
    vectors: &mut [Vector],
) -> Vec<u32> {
    let end = 2 * rounds.iter().copied().max().unwrap_or(0);
    let mut times = vec![0u32; graph.len()];
    for node in 0..graph.len() {
        let arrivals = graph.before.of(node).iter().map(|&source| times[source as usize]);
        times[node] = match rounds[node] {
            0 => arrivals.max().unwrap_or(0).next_multiple_of(2),
            round => 2 * round - 1,
        };
        note_reads(graph, node, times[node], vectors);
    }
    for node in (0..graph.len()).rev().filter(|&node| rounds[node] == 0) {
        let uses = graph.after.of(node).iter().map(|&user| times[user as usize]);
        let (earliest, latest) = (times[node], uses.min().unwrap_or(end) & !1);
        if latest == earliest {
            continue;
        }
        let Some(inst) = graph.inst(node) else {
            times[node] = latest;
            continue;
        };
        let held =
            |cells: u32, since: u32| u64::from(cells) * u64::from(latest.saturating_sub(since));
        let saved: u64 = inst.results.iter().map(|result| held(result.cells(), earliest)).sum();
        let cost = inst.args.iter().map(|arg| {
            let Vector { writer, last_reader, last_read } = vectors[arg.vector()];
            // What comes from nothing moves along, and what outlives the block stays anyway.
            let moves = |writer: usize| rounds[writer] == 0 && graph.before.of(writer).is_empty();
            let stays = writer == 0 || last_reader as usize >= block_end;
            if stays || moves(writer as usize - 1) { 0 } else { held(arg.cells(), last_read) }
        });
        if saved > cost.sum() {
            times[node] = latest;
            note_reads(graph, node, latest, vectors);
        }
    }
    times
}

fn note_reads(graph: &Graph<'_>, node: usize, time: u32, vectors: &mut [Vector]) {
    for arg in graph.inst(node).map_or(&[][..], |inst| inst.args) {
        let last = &mut vectors[arg.vector()].last_read;
        *last = time.max(*last);
    }
}
