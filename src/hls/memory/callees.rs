//! What a call of each function that stays whole may touch.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::{Layout, Memories};
use crate::analysis::memory::touches;
use crate::ir::{Graph, Node, Op};

/// A function with all that it calls.
#[derive(Clone, Debug, Default)]
pub(in crate::hls) struct Callee {
    /// Its place among the circuit's functions.
    pub number: u32,
    pub read: BTreeSet<usize>,
    pub written: BTreeSet<usize>,
    /// The groups whose order it takes part in. Its own keeps its calls apart.
    pub groups: BTreeSet<usize>,
    pub may_hang: bool,
}

/// Also gives each function its group.
pub(super) fn survey(
    graph: &Graph,
    layout: &Layout,
    memories: &mut Memories,
) -> HashMap<Node, Callee> {
    let mut callees = HashMap::<Node, Callee>::new();
    for (number, &function) in layout.functions.iter().enumerate().skip(1).rev() {
        let mut own = Callee { number: number as u32, ..Callee::default() };
        for node in graph.nodes_within(graph.body(function)) {
            for touch in touches(graph, node) {
                let reached = layout.banks(&touch);
                if touch.writes { &mut own.written } else { &mut own.read }.extend(reached);
            }
            own.written
                .extend(layout.messages.contains_key(&node).then(|| memories.list.len() - 1));
            own.may_hang |= graph.op(node) == Some(&Op::Progress);
            if let Some(inner) = graph.callee(node).and_then(|callee| callees.get(&callee)) {
                own.read.extend(&inner.read);
                own.written.extend(&inner.written);
                own.groups.extend(&inner.groups);
                own.may_hang |= inner.may_hang;
            }
        }
        let groups = own.read.union(&own.written).filter_map(|&it| memories.list[it].group);
        own.groups.extend(groups.chain([memories.groups]));
        memories.calls.insert(own.number, memories.groups);
        memories.groups += 1;
        callees.insert(function, own);
    }
    callees
}
