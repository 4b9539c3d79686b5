//! Finds the locals that can be queues.
//!
//! In one region, some phases must only write, and then the others only read. If both start at the
//! same element, go on in the same direction and make as many accesses, then the reads give the
//! values in the order in which they were written, and none is left over.

use super::length::Length;
use super::locals::Local;
use crate::analysis::affine::Forms;
use crate::analysis::memory::Touch;
use crate::analysis::nest::are_alike;
use crate::hls::memory::{Fifo, Sequence, is_number};
use crate::hls::phases::Phase;
use crate::hls::pragmas;
use crate::ir::{Graph, Node, Op};

/// The queue that an array can be, or why there is none.
pub(super) fn of_array(
    graph: &Graph,
    forms: &mut Forms,
    local: &Local,
) -> Result<Fifo, &'static str> {
    let sides = local
        .sides(graph)
        .filter(|sides| sides.iter().all(|side| side.iter().any(|phase| phase.repeats(graph))));
    let sides = sides.ok_or("is not just written by one loop and then read by another")?;
    let is_split =
        pragmas::partitions(graph, local.node).or(pragmas::reshapes(graph, local.node)).is_some();
    if is_split && pragmas::stream(graph, local.node).is_none() {
        return Err("is to be split into banks");
    }
    let is_plain = |touch: &Touch| match graph.op(touch.node) {
        Some(Op::Load(..)) => !touch.ordered && is_number(graph, graph.output(touch.node, 0)),
        Some(Op::Store(_)) => !touch.ordered && is_number(graph, graph.input(touch.node, 1)),
        _ => false,
    };
    let size = local.touches[0].size.filter(|_| local.touches.iter().all(is_plain));
    let size = size.ok_or("is not used one number at a time")?;
    let [written, read] =
        sides.map(|it| Sequence::of(graph, forms, local.region, &accesses(it), size));
    let sequence = written
        .filter(|it| Some(it) == read.as_ref())
        .ok_or("is not read once and in the order in which it is written")?;
    let length = balance(graph, forms, local).ok_or("may not be read as far as it is written")?;
    let length = length.as_constant().unwrap_or(local.size / size as u64).clamp(1, u32::MAX.into());
    Ok(Fifo {
        bits: 8 * size as u32,
        step: sequence.step,
        length: length as u32,
        asked: asked(graph, local),
        local: local.node,
        ..Fifo::default()
    })
}

/// The queue of an `hls::stream`, with what the passes have left of its accesses.
pub(super) fn of_stream(graph: &Graph, forms: &mut Forms, local: &Local) -> Option<Fifo> {
    let (fifo, sides) = (Fifo::of(graph, local.node)?, local.sides(graph));
    let is_read_out = match sides.filter(|_| fifo.has_end) {
        Some(sides) => is_closed(graph, sides.map(|it| &it[it.len() - 1])),
        None => balance(graph, forms, local).is_some(),
    };
    let written = sides.and_then(|it| Length::of(graph, forms, local.region, &accesses(it[0])));
    let count = written.and_then(|it| u32::try_from(it.as_constant()?).ok());
    Some(Fifo {
        length: count.unwrap_or(fifo.length).max(1),
        asked: asked(graph, local),
        may_be_left: !is_read_out,
        is_ordered: sides.is_none(),
        ..fifo
    })
}

/// Whether the loop that reads up to the mark of the end runs just when that is written. A failure
/// may skip either. `phases` are those two.
fn is_closed(graph: &Graph, phases: [&Phase; 2]) -> bool {
    let [mark, drain] = phases.map(|phase| {
        let outside = graph.owner(graph.parent(phase.node));
        Vec::from_iter(graph.ancestors(phase.accesses[0]).take_while(|&it| Some(it) != outside))
    });
    let guard = |pair: &[Node]| {
        graph
            .is_gamma(pair[1])
            .then(|| (graph.input(pair[1], 0), graph.arm_index(graph.parent(pair[0]))))
    };
    let is_same = |(own, other): (&[Node], &[Node])| {
        guard(own).zip(guard(other)).is_some_and(|(a, b)| a.1 == b.1 && are_alike(graph, a.0, b.0))
    };
    phases.iter().all(|it| it.accesses.len() == 1)
        && drain.len() == mark.len() + 1
        && graph.is_theta(drain[1])
        && mark.windows(2).zip(drain[1..].windows(2)).all(is_same)
}

/// How many values each pass through its region writes, if it is sure to read as many afterwards.
pub(in crate::hls) fn balance(graph: &Graph, forms: &mut Forms, local: &Local) -> Option<Length> {
    let [written, read] =
        local.sides(graph)?.map(|it| Length::of(graph, forms, local.region, &accesses(it)));
    written.filter(|it| read.is_some_and(|read| it.equals(graph, &read)))
}

fn accesses(side: &[Phase]) -> Vec<Node> {
    side.iter().flat_map(|it| &it.accesses).copied().collect()
}

fn asked(graph: &Graph, local: &Local) -> Option<u32> {
    pragmas::stream(graph, local.node)?.depth
}
