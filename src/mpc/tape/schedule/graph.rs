//! The dependence graph of a basic block.
//!
//! Edges lead from a vector's writer to its readers, between memory accesses that may overlap and
//! are not both loads, along each party's inputs, along printing and crashes, and from a crash to
//! the deliberate openings and indirect stores after it, which it may guard.

use std::ops::Range;

use hashbrown::HashMap;

use super::Vector;
use super::overlap::Overlaps;
use crate::mpc::tape::code::{Code, Inst};
use crate::mpc::tape::op::{Kind, Op};

/// A list of numbers for each of the keys 0, 1, 2 and so on.
pub(super) struct Lists {
    starts: Vec<u32>,
    items: Vec<u32>,
}

impl Lists {
    /// Sorts the items of `pairs` by their keys, of which there are at least `keys`.
    pub(super) fn group(pairs: impl Iterator<Item = (u32, u32)> + Clone, keys: usize) -> Lists {
        let mut starts = vec![0; keys + 2];
        pairs.clone().for_each(|(key, _)| {
            if starts.len() < key as usize + 3 {
                starts.resize(key as usize + 3, 0);
            }
            starts[key as usize + 2] += 1;
        });
        for key in 1..starts.len() {
            starts[key] += starts[key - 1];
        }
        let mut items = vec![0; starts.pop().unwrap_or(0) as usize];
        pairs.for_each(|(key, item)| {
            let next = &mut starts[key as usize + 1];
            items[*next as usize] = item;
            *next += 1;
        });
        Lists { starts, items }
    }

    pub(super) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub(super) fn of(&self, key: usize) -> &[u32] {
        &self.items[self.starts[key] as usize..self.starts[key + 1] as usize]
    }
}

/// The mark of a node that is no instruction. It only stands for the nodes before it.
const JOIN: u32 = u32::MAX;

/// Nodes are numbered so that every edge leads to a higher number.
pub(super) struct Graph<'a> {
    code: &'a Code,
    insts: Vec<u32>,
    /// The kind of round that each node needs, if it communicates.
    pub(super) kinds: Vec<Option<Kind>>,
    pub(super) before: Lists,
    pub(super) after: Lists,
}

impl<'a> Graph<'a> {
    pub(super) fn new(code: &'a Code, block: Range<usize>, vectors: &mut [Vector]) -> Self {
        let empty = || Lists { starts: vec![0], items: Vec::new() };
        let mut graph =
            Graph { code, insts: Vec::new(), kinds: Vec::new(), before: empty(), after: empty() };
        let mut overlaps =
            Overlaps::new(block.clone().filter_map(|index| code.get(index).access()));
        let mut last_input = HashMap::new();
        let (mut last_print, mut last_crash, mut last_public) = (None, None, None);
        let mut sources = Vec::new();
        for index in block {
            let inst = code.get(index);
            sources.clear();
            sources.extend(
                inst.args.iter().filter_map(|arg| vectors[arg.vector()].writer.checked_sub(1)),
            );
            if let Some(access) = inst.access() {
                overlaps.conflicts(&access, &mut sources, |nodes| graph.add(JOIN, None, nodes));
                overlaps.record(&access, graph.len() as u32);
            }
            let node = graph.len() as u32;
            match inst.op {
                Op::Input(input) => sources.extend(last_input.insert(input.party, node)),
                Op::PublicInput => sources.extend(last_public.replace(node)),
                Op::Recall => sources.extend(last_print.replace(node)),
                op if op.writes() => sources.extend(last_print.replace(node)),
                Op::Crash(_) => {
                    sources.extend(last_print.replace(node));
                    last_crash = Some(node);
                }
                Op::Scatter { .. } => sources.extend(last_crash),
                op if op.discloses() => sources.extend(last_crash),
                _ => {}
            }
            graph.add(index as u32, inst.kind(), &sources);
            inst.results.iter().for_each(|result| vectors[result.vector()].writer = node + 1);
        }
        let before = &graph.before;
        let edges = (0..graph.len())
            .flat_map(|node| before.of(node).iter().map(move |&from| (from, node as u32)));
        graph.after = Lists::group(edges, graph.len());
        graph
    }

    fn add(&mut self, inst: u32, kind: Option<Kind>, sources: &[u32]) -> u32 {
        self.before.items.extend_from_slice(sources);
        self.before.starts.push(self.before.items.len() as u32);
        self.insts.push(inst);
        self.kinds.push(kind);
        self.len() as u32 - 1
    }

    pub(super) fn len(&self) -> usize {
        self.insts.len()
    }

    #[inline]
    pub(super) fn inst(&self, node: usize) -> Option<Inst<'a>> {
        let index = self.insts[node];
        (index != JOIN).then(|| self.code.get(index as usize))
    }

    /// Whether the ends of an edge may lie in one round: a round of inputs keeps their order.
    #[inline]
    pub(super) fn may_share(&self, a: usize, b: usize) -> bool {
        self.kinds[a].is_some_and(Kind::is_input) && self.kinds[a] == self.kinds[b]
    }
}
