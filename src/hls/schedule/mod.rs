//! Cuts each region into a pipeline: gives every node a clock cycle.
//!
//! The cycles in which something happens are the region's *stages*. A token moves through them in
//! order, and waits wherever it must, so the cycles decide only how fast the circuit is. A gamma or
//! theta is a pipeline of its own: it starts in one stage, and its outputs come back in up to three
//! later ones. What a pass needs from the pass before is a [`Span`].
//!
//! A loop is *regular* if nothing in it can take a varying time. Its accesses then also keep clear of
//! each other's ports modulo its interval, so that it needs no handshake at all.

mod calls;
mod forwarding;
mod likely;
mod orders;
mod pace;
mod place;
mod ports;
mod teams;
mod turns;

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashSet;
use slotmap::SecondaryMap;

use self::likely::Likely;
use self::orders::Accesses;
pub(super) use self::pace::{Limit, Pace};
use self::place::Placer;
pub(super) use self::place::{CALLING, Slack};
use super::functions;
use super::memory::Memories;
use super::pragmas;
use super::quotas::{Quota, quotas};
use super::timing::{Clock, shareable};
use crate::analysis::Ranges;
use crate::ir::{Graph, Hardware, LoopVar, Node, Region, Value, deeper};

/// The most stages in which the outputs of one gamma or theta come back.
const MOST_EXITS: usize = 3;

#[derive(Default)]
pub(super) struct Schedule {
    /// The cycle of its region in which each node runs or starts.
    pub cycles: SecondaryMap<Node, u32>,
    /// The first cycle in which each value is at hand.
    pub ready: SecondaryMap<Value, u32>,
    pub plans: SecondaryMap<Region, Plan>,
    /// For each gamma, theta and call, earliest first. The last is where its pipeline ends.
    pub exits: SecondaryMap<Node, Vec<Exit>>,
    /// The loads that forward.
    pub forwarding: HashSet<Node>,
    /// Which port each load of a block RAM takes. Stores take the second.
    pub ports: SecondaryMap<Node, u32>,
    /// For the nodes that may share an operator.
    pub slacks: SecondaryMap<Node, Slack>,
    /// For the body of each pipelined function, the picoseconds into its last cycle of its result.
    pub units: SecondaryMap<Region, u32>,
    /// If calls of the top function overlap, its body and the interval that would do.
    pub overlap: Option<(Region, u32)>,
    /// The slots of each queue between tasks, and the cycles for which each task is likely to wait
    /// at its queues.
    pub depths: BTreeMap<usize, u32>,
    pub lags: SecondaryMap<Node, f64>,
    /// The picoseconds of the longest path between registers.
    pub longest: u32,
}

/// The pipeline of one region.
#[derive(Default)]
pub(super) struct Plan {
    /// The cycle of each stage. The first is 0.
    pub stages: Vec<u32>,
    pub spans: Vec<Span>,
    pub pace: Pace,
    pub likely: Likely,
    /// The interval of a regular loop.
    pub beat: Option<u32>,
    /// The least interval in which all get a turn at the operators that it may have.
    rationed: u32,
    /// The last cycle in which each group of memories is accessed, within any gamma or theta too.
    accesses: BTreeMap<usize, Accesses>,
}

/// The stages from cycle `first` to cycle `last`, which hold only so many tokens at a time.
#[derive(Clone, Copy, Debug)]
pub(super) struct Span {
    pub first: u32,
    pub last: u32,
    pub tokens: u32,
    pub cause: Cause,
}

impl Span {
    fn cycles(&self) -> u32 {
        self.last - self.first + 1
    }
}

/// What one pass needs from the pass before.
#[derive(Clone, Copy, Debug)]
pub(super) enum Cause {
    /// Whether to run at all.
    Test,
    /// The value of this variable.
    Variable(LoopVar),
    /// That its accesses of this group are done.
    Order(usize),
    /// That it is done with the divider of this call.
    Divider(Node),
    /// What it leaves in the register of this `hw.keep`.
    Register(Node),
    /// That it is done, if it is a call.
    Done,
    /// That it has taken the time that `pipeline` asks for.
    Asked,
    /// That it is done with the operators that the two share.
    Operators,
}

/// Outputs of a gamma or theta that come back together.
pub(super) struct Exit {
    /// The cycle inside by which they are all there.
    pub cycle: u32,
    /// How many cycles after the node's own they can be used.
    pub delay: u32,
    pub outputs: Vec<usize>,
}

pub(super) fn schedule(graph: &Graph, memories: &Memories, clock: Clock) -> Schedule {
    let (ranges, groups) = (Ranges::new(graph), orders::groups(graph, memories));
    let may_share =
        graph.nodes_within(graph.root()).filter_map(|it| shareable(graph, it)).nth(1).is_some();
    let context =
        Context { graph, memories, ranges, groups, clock, may_share, quotas: quotas(graph) };
    let mut schedule = Schedule::default();
    schedule
        .units
        .extend(graph.nodes_within(graph.root()).filter_map(|it| Some((unit(graph, it)?, 0))));
    for function in functions(graph).into_iter().rev() {
        let (body, repeats) = (graph.body(function), context.overlaps(graph.body(function)));
        let ordered = (0..memories.groups).filter(|_| repeats).collect();
        context.region(&mut schedule, body, &ordered, repeats);
        schedule.overlap = memories.overlap.filter(|_| repeats).map(|interval| (body, interval));
    }
    schedule
}

/// The body of the function that `node` calls.
pub(super) fn callee(graph: &Graph, node: Node) -> Option<Region> {
    let Hardware::Call { function, .. } = graph.hardware(node)? else { return None };
    body(graph, function)
}

/// The body of the pipelined function that `node` uses.
pub(super) fn unit(graph: &Graph, node: Node) -> Option<Region> {
    let Hardware::Pipe { function, .. } = graph.hardware(node)? else { return None };
    body(graph, function)
}

fn body(graph: &Graph, function: u32) -> Option<Region> {
    Some(graph.body(graph.producer(graph.result(graph.root(), function as usize))?))
}

struct Context<'a> {
    graph: &'a Graph,
    memories: &'a Memories,
    ranges: Ranges,
    /// The groups of memories that each node accesses, itself or inside.
    groups: SecondaryMap<Node, BTreeSet<usize>>,
    clock: Clock<'a>,
    /// Whether there are several products or shifts.
    may_share: bool,
    quotas: Vec<Quota>,
}

impl Context<'_> {
    /// `ordered` are the groups whose accesses the region keeps in order from one pass to the next.
    fn region(
        &self,
        schedule: &mut Schedule,
        region: Region,
        ordered: &BTreeSet<usize>,
        repeats: bool,
    ) {
        let graph = self.graph;
        let delegated = self.delegated(region, ordered);
        for node in graph.nodes(region).filter(|&node| graph.op(node).is_none()) {
            let inside = if graph.is_theta(node) {
                &self.groups[node]
            } else {
                &(&self.groups[node] & &delegated)
            };
            for &inner in graph.regions(node) {
                deeper(|| self.region(schedule, inner, inside, repeats || graph.is_theta(node)));
            }
            let exits = self.exits(schedule, node, if repeats { MOST_EXITS } else { 1 });
            schedule.exits.insert(node, exits);
        }
        for (call, body) in graph.nodes(region).filter_map(|it| Some((it, callee(graph, it)?))) {
            let cycle = schedule.plans[body].last_cycle();
            schedule
                .exits
                .insert(call, vec![Exit { cycle, delay: cycle + 1, outputs: vec![0, 1] }]);
        }
        self.teams(region).iter().for_each(|team| self.size_team(schedule, team));
        let members = self.members(schedule, region);
        let mut recurrences =
            self.recurrences(schedule, region, &members, &(ordered - &delegated), repeats);
        if self.overlaps(region) {
            recurrences.extend(self.between_calls(region));
        }
        let mut place = |least: u32| {
            let mut plan =
                Placer::new(self, schedule, region, repeats, least).run(recurrences.clone());
            plan.accesses = orders::last_accesses(schedule, &members);
            plan.pace = self.pace(schedule, region, &plan);
            plan
        };
        let asked = self.asked_interval(region);
        let mut plan = place(asked);
        // What waits in the stages that fill the interval makes it longer than was asked.
        if asked > 1 && plan.pace.interval > asked.into() {
            plan = place(1);
        }
        plan.likely = self.likely(schedule, region, &plan);
        schedule.plans.insert(region, plan);
    }

    /// The least interval that a pragma wants of a loop, or of calls that overlap.
    fn asked_interval(&self, region: Region) -> u32 {
        let own = || pragmas::interval(self.graph, self.graph.owner(region)?);
        self.memories.overlap.filter(|_| self.overlaps(region)).or_else(own).unwrap_or(1)
    }

    fn exits(&self, schedule: &Schedule, node: Node, most: usize) -> Vec<Exit> {
        let (graph, regions) = (self.graph, self.graph.regions(node));
        // The stage that starts a loop waits until the last test, so delays count from there.
        let test = if graph.is_theta(node) { schedule.ready[graph.repeat(node)] } else { 0 };
        let ready = |output: usize| {
            let result =
                |&region: &Region| graph.result(region, output + usize::from(graph.is_theta(node)));
            regions.iter().map(|region| schedule.ready[result(region)]).fold(test, u32::max)
        };
        let is_used = |&index: &usize| !graph.users(graph.output(node, index)).is_empty();
        let used: Vec<usize> = (0..graph.outputs(node).len()).filter(is_used).collect();
        let end = regions.iter().map(|&it| schedule.plans[it].last_cycle()).fold(0, u32::max);
        let early: BTreeSet<u32> =
            used.iter().map(|&output| ready(output)).filter(|&cycle| cycle < end).collect();

        let exit = |cycle| Exit { cycle, delay: cycle - test + 1, outputs: Vec::new() };
        let mut exits: Vec<Exit> =
            early.into_iter().take(most - 1).chain([end]).map(exit).collect();
        for output in used {
            let index = exits.partition_point(|exit| exit.cycle < ready(output));
            exits[index].outputs.push(output);
        }
        exits
    }
}

impl Plan {
    pub fn last_cycle(&self) -> u32 {
        self.stages.last().copied().unwrap_or(0)
    }

    /// The index of the last stage that is no later than `cycle`.
    pub fn stage(&self, cycle: u32) -> usize {
        self.stages.partition_point(|&stage| stage <= cycle) - 1
    }
}
