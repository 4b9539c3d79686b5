//! What one pass through a region must finish before the next may begin it.
//!
//! Writes stay in order. So do the reads and announcements of a memory with a queue; without one, a
//! write only waits for earlier reads. A gamma or theta that alone accesses a memory sees to all
//! that inside, so the iterations of an outer loop can follow each other into it without a gap.

use std::collections::{BTreeMap, BTreeSet};

use slotmap::SecondaryMap;

use super::{Cause, Context, Schedule, callee};
use crate::hls::functions;
use crate::hls::memory::Memories;
use crate::ir::{Graph, Hardware, Node, Region, Value};

/// When the last read and the last write of a group happen, if there are any.
pub(super) type Accesses = [Option<u32>; 2];
const READ: usize = 0;
const WRITE: usize = 1;

/// For each group, the nodes of a region that access it, and how long after their start.
pub(super) type Members = BTreeMap<usize, Vec<(Node, Accesses)>>;

/// Something in a region that has a cycle.
#[derive(Clone, Copy, Debug)]
pub(super) enum Event {
    Start,
    End,
    Cycle(u32),
    Value(Value),
    /// So many cycles after this node's.
    Node(Node, u32),
}

/// Each of `firsts` waits for all the `lasts` of the pass that is `distance` earlier.
#[derive(Clone)]
pub(super) struct Recurrence {
    pub firsts: Vec<Event>,
    pub lasts: Vec<Event>,
    pub distance: u32,
    pub cause: Cause,
}

/// The groups that each node accesses.
pub(super) fn groups(graph: &Graph, memories: &Memories) -> SecondaryMap<Node, BTreeSet<usize>> {
    let mut groups: SecondaryMap<Node, BTreeSet<usize>> = SecondaryMap::new();
    let regions = functions(graph).into_iter().flat_map(|it| graph.regions_within(graph.body(it)));
    for node in regions.rev().flat_map(|region| graph.nodes(region)) {
        let own = graph.hardware(node).and_then(|op| match op {
            Hardware::Call { function, .. } => memories.calls.get(&function).copied(),
            _ => memories.list[op.memory()? as usize].group,
        });
        let inner = graph.regions(node).iter().copied().chain(callee(graph, node));
        let inner = inner.flat_map(|inner| graph.nodes(inner));
        let all = inner.flat_map(|inner| &groups[inner]).copied().chain(own).collect();
        groups.insert(node, all);
    }
    groups
}

pub(super) fn last_accesses(schedule: &Schedule, members: &Members) -> BTreeMap<usize, Accesses> {
    let last = |nodes: &[(Node, Accesses)], kind: usize| {
        nodes.iter().filter_map(|&(node, delays)| Some(schedule.cycles[node] + delays[kind]?)).max()
    };
    members
        .iter()
        .map(|(&group, nodes)| (group, [READ, WRITE].map(|kind| last(nodes, kind))))
        .collect()
}

pub(super) fn is_turn(graph: &Graph, node: Node) -> bool {
    matches!(graph.hardware(node), Some(Hardware::Turn(_)))
}

impl Context<'_> {
    /// The groups of which each pass through `region` uses the other half.
    fn turning(&self, region: Region) -> BTreeSet<usize> {
        let graph = self.graph;
        let repeats =
            |it: Node| graph.is_theta(it) || graph.regions(it).iter().any(|&it| self.overlaps(it));
        let group = |node| match graph.hardware(node)? {
            Hardware::Turn(memory) if graph.ancestors(node).any(repeats) => {
                self.memories.list[memory as usize].group
            }
            _ => None,
        };
        graph.nodes(region).filter_map(group).collect()
    }

    /// Those of `ordered` that only one inner region accesses.
    pub(super) fn delegated(&self, region: Region, ordered: &BTreeSet<usize>) -> BTreeSet<usize> {
        let (graph, mut users) = (self.graph, BTreeMap::<usize, usize>::new());
        for node in graph.nodes(region) {
            for &group in &self.groups[node] {
                let uses =
                    |&&inner: &&Region| graph.nodes(inner).any(|n| self.groups[n].contains(&group));
                let inner = graph.regions(node).iter().filter(uses).count();
                *users.entry(group).or_default() += if inner == 1 { 1 } else { 2 };
            }
        }
        let drained = self.drained(region);
        let is_alone = |group: &usize| users.get(group) == Some(&1) && !drained.contains_key(group);
        let kept = self.turning(region);
        ordered.difference(&kept).copied().filter(is_alone).collect()
    }

    /// The groups that a pass reads only when an earlier one has written them, and how much earlier.
    fn drained(&self, region: Region) -> BTreeMap<usize, u32> {
        let group = |node| match self.graph.hardware(node)? {
            Hardware::Drain { memory, distance } => {
                Some((self.memories.list[memory as usize].group?, distance))
            }
            _ => None,
        };
        self.graph.nodes(region).filter_map(group).collect()
    }

    pub(super) fn members(&self, schedule: &Schedule, region: Region) -> Members {
        let mut members = Members::new();
        for node in self.graph.nodes(region) {
            for &group in &self.groups[node] {
                members.entry(group).or_default().push((node, self.delays(schedule, node, group)));
            }
        }
        members
    }

    /// How many cycles after its own `node` is known to be done with `group`.
    fn delays(&self, schedule: &Schedule, node: Node, group: usize) -> Accesses {
        match self.graph.hardware(node) {
            Some(Hardware::Load { memory, .. })
                if !self.memories.list[memory as usize].is_volatile =>
            {
                [Some(0), None]
            }
            Some(Hardware::Announce(_)) => [Some(0), None],
            Some(Hardware::Call { .. }) => [Some(schedule.exits[node][0].delay); 2],
            Some(_) => [None, Some(0)],
            None => [READ, WRITE].map(|kind| {
                let inner = self.graph.regions(node).iter().map(|&inner| &schedule.plans[inner]);
                let last = inner.filter_map(|plan| plan.accesses.get(&group)?[kind]).max()?;
                schedule.exits[node].iter().find(|exit| exit.cycle >= last).map(|exit| exit.delay)
            }),
        }
    }

    pub(super) fn recurrences(
        &self,
        schedule: &Schedule,
        region: Region,
        members: &Members,
        ordered: &BTreeSet<usize>,
        repeats: bool,
    ) -> Vec<Recurrence> {
        let (graph, mut all) = (self.graph, Vec::new());
        if let Some(theta) = graph.owner(region).filter(|&owner| graph.is_theta(owner)) {
            let mut add = |first, last, cause| {
                let (firsts, lasts) = (vec![first], vec![Event::Value(last)]);
                all.push(Recurrence { firsts, lasts, distance: 1, cause })
            };
            add(Event::Start, graph.repeat(theta), Cause::Test);
            for var in graph.loop_vars(theta).filter(|var| !var.is_invariant()) {
                if !graph.ty(var.argument).is_state() && !graph.users(var.argument).is_empty() {
                    add(Event::Value(var.argument), var.next, Cause::Variable(var));
                }
            }
        }
        for call in graph.nodes(region).filter(|&it| repeats && callee(graph, it).is_some()) {
            let [firsts, lasts] =
                [0, schedule.exits[call][0].delay].map(|it| vec![Event::Node(call, it)]);
            let is_divider = self.groups[call].is_empty();
            all.extend(is_divider.then_some(Recurrence {
                firsts,
                lasts,
                distance: 1,
                cause: Cause::Divider(call),
            }));
        }
        let (drained, turning) = (self.drained(region), self.turning(region));
        for (&group, nodes) in members.iter().filter(|(group, _)| ordered.contains(group)) {
            let is_queued =
                self.memories.list.iter().any(|m| m.group == Some(group) && m.store_slots > 0);
            let ends = |kind: usize| {
                nodes.iter().filter_map(move |&(node, delays)| Some((node, delays[kind]?)))
            };
            let halves = 1 + u32::from(turning.contains(&group));
            let pairs = [
                (WRITE, WRITE, 1),
                if is_queued { (READ, READ, 1) } else { (WRITE, READ, halves) },
            ];
            let draining = drained.get(&group).map(|&distance| (READ, WRITE, distance));
            for (waits, awaited, distance) in pairs.into_iter().chain(draining) {
                let firsts: Vec<Event> =
                    ends(waits).map(|(node, _)| Event::Node(node, 0)).collect();
                let lasts: Vec<Event> =
                    ends(awaited).map(|(node, delay)| Event::Node(node, delay)).collect();
                if !firsts.is_empty() && !lasts.is_empty() {
                    all.push(Recurrence { firsts, lasts, distance, cause: Cause::Order(group) });
                }
            }
        }
        all
    }
}
