//! What a call of the top function needs from the one before, where calls overlap.
//!
//! Besides the order of each memory, that is its registers. And it writes outside only once the call
//! before is done, so that whoever takes a result finds the memories as that call has left them.

use std::collections::BTreeSet;

use super::orders::{Event, Recurrence};
use super::{Cause, Context};
use crate::hls::functions;
use crate::ir::{Hardware, Node, Region};

impl Context<'_> {
    /// Whether `region` is the body of a top function whose calls overlap.
    pub(super) fn overlaps(&self, region: Region) -> bool {
        self.memories.overlap.is_some() && region == self.graph.body(functions(self.graph)[0])
    }

    pub(super) fn between_calls(&self, body: Region) -> Vec<Recurrence> {
        let graph = self.graph;
        let keeps = graph.nodes(body).filter(|&it| graph.hardware(it) == Some(Hardware::Keep));
        let registers = keeps.map(|keep| {
            let register = Event::Value(graph.input(keep, 1));
            (vec![register], Event::Node(keep, 0), Cause::Register(keep))
        });
        let written = self.written_outside();
        let writers = graph
            .nodes(body)
            .filter(|&it| !self.groups[it].is_disjoint(&written) && self.may_write(it));
        let writes = (writers.map(|it| Event::Node(it, 0)).collect(), Event::End, Cause::Done);
        let all = registers.chain([writes]).filter(|it| !it.0.is_empty());
        all.map(|(firsts, last, cause)| Recurrence {
            firsts,
            lasts: vec![last],
            distance: 1,
            cause,
        })
        .collect()
    }

    /// The groups of the outside memories that are written.
    fn written_outside(&self) -> BTreeSet<usize> {
        let group = |node: Node| match self.graph.hardware(node)? {
            Hardware::Store(memory) | Hardware::Commit(memory) => {
                Some(&self.memories.list[memory as usize]).filter(|it| it.is_outside())?.group
            }
            _ => None,
        };
        self.graph.nodes_within(self.graph.root()).filter_map(group).collect()
    }

    /// Whether `node` is, or may hold, a write of an outside memory.
    fn may_write(&self, node: Node) -> bool {
        let graph = self.graph;
        let inner = graph.regions(node).iter().flat_map(|&it| graph.nodes_within(it));
        inner.chain([node]).any(|it| match graph.hardware(it) {
            Some(Hardware::Store(memory) | Hardware::Commit(memory)) => {
                self.memories.list[memory as usize].is_outside()
            }
            op => matches!(op, Some(Hardware::Call { .. })),
        })
    }
}
