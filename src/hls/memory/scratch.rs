//! The arrays in which no iteration of a loop reads what an earlier one wrote, and how a kernel's graph
//! says so. That loop is the innermost one around all their accesses.

use std::collections::BTreeSet;

use super::{Layout, Memories, Object};
use crate::analysis::memory::Touch;
use crate::analysis::nest::is_around;
use crate::hls::phases::phases;
use crate::ir::{Graph, Node, Region};

/// Its text is empty, or the bytes in each of two halves that take turns.
const NOTE: &str = "hls.scratch";

/// Such an array, or one of its banks.
pub(in crate::hls) struct Scratch {
    pub memory: usize,
    /// The innermost region around the accesses of the array.
    pub region: Region,
}

impl Scratch {
    /// Notes that `local` is such an array.
    pub fn promise(kernel: &mut Graph, local: Node) {
        kernel.set_note(local, NOTE, "").expect("the local is in the graph");
    }

    pub fn is_promised(kernel: &Graph, local: Node) -> bool {
        kernel.note(kernel.notes(local), NOTE).is_some()
    }

    /// Notes that each pass through its region uses the other half.
    pub fn double(kernel: &mut Graph, local: Node, half: u64) {
        kernel.set_note(local, NOTE, &half.to_string()).expect("the local is in the graph");
    }
}

impl Layout {
    /// Whether no iteration of `theta` reads what an earlier one wrote in this memory.
    pub(super) fn is_fresh(&self, graph: &Graph, memory: usize, theta: Node) -> bool {
        let is_own =
            |it: &Scratch| it.memory == memory && is_around(graph, graph.body(theta), it.region);
        // A copy counts as a loop, but has no body.
        graph.op(theta).is_none() && self.scratches.iter().any(is_own)
    }
}

/// The bytes in each half of `local`, if it has two.
pub(super) fn half(kernel: &Graph, local: Node) -> Option<u64> {
    kernel.note(kernel.notes(local), NOTE)?.parse().ok()
}

pub(super) fn find(
    graph: &Graph,
    accesses: &[Touch],
    layout: &Layout,
    memories: &mut Memories,
) -> Vec<Scratch> {
    let mut found = Vec::new();
    for (index, (&object, &(whole, ..))) in
        layout.objects.list.iter().zip(&layout.homes).enumerate()
    {
        let Object::Node(local) = object else { continue };
        if !Scratch::is_promised(graph, local) || memories.list[whole].fifo.is_some() {
            continue;
        }
        let own: Vec<&Touch> =
            accesses.iter().filter(|it| layout.memories(it.pointer).contains(&whole)).collect();
        let is_alone = own.iter().all(|it| layout.objects.targets(it.pointer) == [index]);
        let nodes = Vec::from_iter(own.iter().map(|it| it.node));
        let Some((region, _)) = phases(graph, &nodes).filter(|_| is_alone) else { continue };
        for memory in BTreeSet::from_iter(own.iter().flat_map(|it| layout.banks(it)).chain([whole]))
        {
            memories.list[memory].is_double = half(graph, local).is_some();
            found.push(Scratch { memory, region });
        }
    }
    found
}
