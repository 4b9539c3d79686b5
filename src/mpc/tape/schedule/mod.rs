//! Orders each basic block into rounds, with the local instructions between them.

mod graph;
mod overlap;
mod place;
mod rounds;
mod trace;

use std::ops::Range;

use self::graph::Graph;
pub(crate) use self::trace::{Round, Trace};
use super::assemble::Assembler;
use super::code::Code;
use super::op::Op;

/// What the scheduler knows of a vector.
#[derive(Clone, Copy, Default)]
struct Vector {
    /// The node that writes it, plus one, if that is in the current block.
    writer: u32,
    /// The last instruction that reads it.
    last_reader: u32,
    /// The last time at which a node of the current block reads it.
    last_read: u32,
}

/// Hands `code`, which has `vectors` vectors, to `out` in the order of execution.
pub(super) fn schedule(code: &Code, vectors: usize, out: &mut Assembler<'_>) {
    let mut vectors = vec![Vector::default(); vectors];
    for (index, inst) in code.iter().enumerate() {
        inst.args.iter().for_each(|arg| vectors[arg.vector()].last_reader = index as u32);
    }
    let mut start = 0;
    for (index, inst) in code.iter().enumerate() {
        // Variables are set last in their block, when their old values have been read.
        if inst.op.is_control() || inst.op == Op::Assign {
            schedule_block(code, start..index, &mut vectors, out);
            out.local(inst);
            start = index + 1;
        }
    }
    schedule_block(code, start..code.len(), &mut vectors, out);
}

/// Hands `code` to `out` as it stands, with a round for each instruction that communicates.
pub(super) fn keep_order(code: &Code, out: &mut Assembler<'_>) {
    for inst in code.iter() {
        match inst.kind() {
            Some(_) => out.round(&mut vec![inst], inst.site),
            None => out.local(inst),
        }
    }
}

fn schedule_block(
    code: &Code,
    block: Range<usize>,
    vectors: &mut [Vector],
    out: &mut Assembler<'_>,
) {
    if block.is_empty() {
        return;
    }
    let graph = Graph::new(code, block.clone(), vectors);
    let (rounds, urgency) = rounds::assign(&graph);
    let times = place::times(&graph, &rounds, block.end, vectors);

    // A node that depends on nothing, such as a constant or a draw, comes just before its user.
    let is_free = |node: usize| graph.kinds[node].is_none() && graph.before.of(node).is_empty();
    let mut done = vec![false; graph.len()];
    let mut emit = |node: usize, out: &mut Assembler<'_>| {
        if !std::mem::replace(&mut done[node], true)
            && let Some(inst) = graph.inst(node)
        {
            out.local(inst);
        }
    };
    let by_time =
        graph::Lists::group(times.iter().enumerate().map(|(node, &time)| (time, node as u32)), 0);
    let mut members = Vec::new();
    for time in 0..by_time.len() {
        let nodes = by_time.of(time).iter().map(|&node| node as usize);
        for node in nodes.clone().filter(|&node| !is_free(node) || graph.after.of(node).is_empty())
        {
            let sources = graph.before.of(node).iter().map(|&source| source as usize);
            sources.filter(|&source| is_free(source)).for_each(|source| emit(source, out));
            match graph.kinds[node] {
                Some(_) => members.extend(graph.inst(node)),
                None => emit(node, out),
            }
        }
        if !members.is_empty() {
            let urgent = nodes.max_by_key(|&node| urgency[node]).and_then(|node| graph.inst(node));
            out.round(&mut members, urgent.map_or(0, |inst| inst.site));
            members.clear();
        }
    }
    for result in block.flat_map(|index| code.get(index).results) {
        vectors[result.vector()].writer = 0;
    }
}
