//! The queues between tasks, and how a kernel's graph says which objects are such.
//!
//! Each end of a queue is a memory with a group of its own. Nothing then orders the task that reads
//! after the one that writes, except the queue itself.

use hashbrown::HashMap;
use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

use super::sequence::{holders, runs};
use super::{Layout, Memories, Memory, Object, Place};
use crate::analysis::Ranges;
use crate::analysis::affine::Forms;
use crate::analysis::memory::Touch;
use crate::ir::{Graph, Node, Region};

const NOTE: &str = "hls.fifo";

/// A queue on the chip.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(in crate::hls) struct Fifo {
    /// The bits of a value.
    pub bits: u32,
    /// If it is an array, the bytes from one element to the next.
    pub step: i64,
    /// With so many slots, the task that writes never has to wait.
    pub length: u32,
    /// The slots that a pragma asks for, and those that it has.
    pub asked: Option<u32>,
    pub depth: u32,
    /// Whether its highest bit marks the end of the values.
    pub has_end: bool,
    /// Whether the task that reads may end and leave values in it.
    pub may_be_left: bool,
    /// Whether its accesses keep the order of the program, as one group.
    pub is_ordered: bool,
    /// The local that it is, and the memories that are written and read.
    #[serde(skip)]
    pub local: Node,
    pub tail: usize,
    pub head: usize,
}

impl Fifo {
    pub fn of(kernel: &Graph, local: Node) -> Option<Fifo> {
        let fifo = serde_json::from_str(kernel.note(kernel.notes(local), NOTE)?).ok()?;
        Some(Fifo { local, ..fifo })
    }

    pub fn mark(&self, kernel: &mut Graph) {
        let text = serde_json::to_string(self).expect("it holds only numbers");
        kernel.set_note(self.local, NOTE, &text).expect("the local is in the graph");
    }
}

/// Makes the memory of each such object its tail, and adds its head.
pub(super) fn open(graph: &Graph, layout: &Layout, memories: &mut Memories) {
    for (&object, &(tail, ..)) in layout.objects.list.iter().zip(&layout.homes) {
        let Object::Node(local) = object else { continue };
        let Some(fifo) = Fifo::of(graph, local) else { continue };
        let name = memories.list[tail].name.clone();
        let head = memories.add(&format!("{name}_head"), Place::Chip);
        for end in [tail, head] {
            let Memory { fifo, word, size, contents, variables, .. } = &mut memories.list[end];
            (*fifo, *word, *size) = (Some(memories.fifos.len()), 1, 0);
            (*contents, *variables) = Default::default();
        }
        memories.fifos.push(Fifo { tail, head, depth: fifo.length, ..fifo });
    }
}

/// For each access of an array that is a queue, the accesses that are made in its place. The loads of a
/// run are all made at its first, and the stores at its last, in the order of their elements.
pub(super) fn turns(
    graph: &Graph,
    ranges: &Ranges,
    accesses: &[Touch],
    layout: &Layout,
    memories: &Memories,
) -> HashMap<Node, Vec<Node>> {
    let (mut forms, mut turns) = (Forms::new(graph, ranges), HashMap::new());
    let ends =
        memories.fifos.iter().filter(|it| it.step != 0).flat_map(|it| [(it, true), (it, false)]);
    for (fifo, writes) in ends {
        let is_own =
            |it: &&Touch| it.writes == writes && layout.memories(it.pointer) == [fifo.tail];
        let own: Vec<Node> = accesses.iter().filter(is_own).map(|it| it.node).collect();
        let holders = holders(graph, &own);
        for region in IndexSet::<Region>::from_iter(own.iter().map(|&it| graph.parent(it))) {
            let order = graph.top_down(region);
            for run in runs(graph, &mut forms, region, &holders, fifo.step) {
                let mut members = order.iter().filter(|it| run.contains(it));
                let leader = if writes { members.next_back() } else { members.next() };
                let leader = *leader.expect("a run has a member");
                turns.extend(run.iter().map(|&it| (it, Vec::new())));
                turns.insert(leader, run);
            }
        }
    }
    turns
}

/// Gives the two ends of an ordered queue one group.
pub(super) fn order(memories: &mut Memories) {
    for fifo in memories.fifos.iter().filter(|it| it.is_ordered) {
        memories.list[fifo.head].group = memories.list[fifo.tail].group;
    }
}
