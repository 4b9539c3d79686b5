//! Which loads take the word of a colliding store when their answer comes, and need not wait.
//!
//! That saves a memory's latency at each collision. It needs the stores of later passes to be
//! written only after the answer is used, so the region must make all accesses of the memory
//! itself.

use std::collections::BTreeMap;

use super::{Context, callee};
use crate::hls::interface::Protocol;
use crate::ir::{Hardware, Node, Region};

/// A memory that answers sooner than this is asked again as quickly as a word is forwarded.
const SLOW: u32 = 3;

/// The checked loads of one memory in a region, and the stores that must come after their answers.
#[derive(Default)]
pub(super) struct Forwarding {
    pub loads: Vec<Node>,
    pub commits: Vec<Node>,
}

impl Context<'_> {
    pub(super) fn forwardings(&self, region: Region) -> Vec<Forwarding> {
        let (graph, mut found) = (self.graph, BTreeMap::<u32, Forwarding>::new());
        for node in graph.nodes(region) {
            match graph.hardware(node) {
                Some(Hardware::Load { memory, check: Some(_), .. }) => {
                    found.entry(memory).or_default().loads.push(node)
                }
                Some(Hardware::Commit(memory)) => {
                    found.entry(memory).or_default().commits.push(node)
                }
                _ => {}
            }
        }
        found.retain(|&memory, Forwarding { loads, commits }| {
            let memory = &self.memories.list[memory as usize];
            let mut inner = graph
                .nodes(region)
                .filter(|&node| graph.op(node).is_none() || callee(graph, node).is_some());
            let is_shared = inner
                .any(|node| memory.group.is_some_and(|group| self.groups[node].contains(&group)));
            memory.protocol == Protocol::Handshake
                && memory.latency >= SLOW
                && !is_shared
                && !loads.is_empty()
                && !commits.is_empty()
        });
        found.into_values().collect()
    }
}
