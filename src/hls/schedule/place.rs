//! Places the nodes of one region in time, chaining as much logic as a cycle holds.
//!
//! Each node goes as early as it can. A recurrence that is longer than the interval being tried has
//! its start put off, and all is placed again; the least interval at which that settles is kept.
//! Then logic moves back to where it is used, if that leaves fewer bits to carry along.

use std::collections::BTreeSet;

use hashbrown::HashMap;

use super::forwarding::Forwarding;
use super::orders::{Event, Recurrence};
use super::{Context, Plan, Schedule, Span};
use crate::hls::timing::{self, LUT, PORT, START, width};
use crate::ir::{Graph, Hardware, Node, Op, Region, Use, Value};

/// An interval is given up after so many rounds of putting off.
const ROUNDS: usize = 16;

/// When, within its cycle, a state is ready. After a read, another may follow in the same cycle.
const SETTLED: u32 = 0;
const READING: u32 = 1;
const WRITING: u32 = 2;

/// When the word that a memory gives can be used, within its cycle.
const ANSWER: u32 = START + LUT;
const FORWARDED: u32 = ANSWER + 4 * LUT;

/// A cycle, and picoseconds into it.
type Time = (u32, u32);

pub(super) struct Placer<'a> {
    context: &'a Context<'a>,
    graph: &'a Graph,
    schedule: &'a mut Schedule,
    region: Region,
    /// Whether the region is in a loop.
    repeats: bool,
    /// The nodes from the top down, each with the delay of its logic.
    order: Vec<(Node, u32)>,
    times: HashMap<Value, Time>,
    forwardings: Vec<Forwarding>,
    /// The cycles to which nodes and loop variables have been put off.
    held_nodes: HashMap<Node, u32>,
    held_variables: HashMap<Value, u32>,
}

impl<'a> Placer<'a> {
    pub fn new(
        context: &'a Context<'a>,
        schedule: &'a mut Schedule,
        region: Region,
        repeats: bool,
    ) -> Self {
        let graph = context.graph;
        let timed = |node| (node, timing::delay(graph, &context.ranges, node));
        let order = graph.top_down(region).into_iter().map(timed).collect();
        let forwardings = context.forwardings(region);
        schedule.forwarding.extend(forwardings.iter().flat_map(|forwarding| &forwarding.loads));
        let (times, held_nodes, held_variables) = Default::default();
        Placer {
            context,
            graph,
            schedule,
            region,
            repeats,
            order,
            times,
            forwardings,
            held_nodes,
            held_variables,
        }
    }

    pub fn run(mut self, recurrences: &[Recurrence]) -> Plan {
        self.settles(recurrences, u32::MAX);
        let longest =
            recurrences.iter().map(|r| self.span(r)).map(|span| span.last - span.first + 1);
        let (mut low, mut high) = (1, longest.max().unwrap_or(1));
        while low < high {
            let middle = low.midpoint(high);
            if self.settles(recurrences, middle) { high = middle } else { low = middle + 1 }
        }
        self.settles(recurrences, high);
        self.postpone();
        for forwarding in &self.forwardings {
            if self.early_commits(forwarding).next().is_some() {
                forwarding.loads.iter().for_each(|load| _ = self.schedule.forwarding.remove(load));
            }
        }

        let cycles = self.order.iter().map(|&(node, _)| self.schedule.cycles[node]);
        let mut stages: BTreeSet<u32> =
            self.times.values().map(|time| time.0).chain(cycles).collect();
        for &(node, _) in &self.order {
            let exits = self.schedule.exits.get(node).into_iter().flatten();
            stages.extend(exits.map(|exit| self.schedule.cycles[node] + exit.delay));
        }
        stages.insert(0);
        self.schedule.ready.extend(self.times.iter().map(|(&value, time)| (value, time.0)));
        let spans = recurrences.iter().map(|recurrence| self.span(recurrence)).collect();
        Plan { stages: stages.into_iter().collect(), spans, ..Plan::default() }
    }

    /// Places all nodes so that no recurrence takes more than `interval` cycles, if that works.
    fn settles(&mut self, recurrences: &[Recurrence], interval: u32) -> bool {
        self.held_nodes.clear();
        self.held_variables.clear();
        for _ in 0..ROUNDS.min(recurrences.len() + self.forwardings.len() + 2) {
            self.place_early();
            let early: Vec<_> =
                self.forwardings.iter().flat_map(|each| self.early_commits(each)).collect();
            let mut is_settled = early.is_empty();
            self.held_nodes.extend(early);
            for recurrence in recurrences {
                let earliest = (self.span(recurrence).last + 1).saturating_sub(interval);
                for &first in &recurrence.firsts {
                    if self.cycle(first) < earliest {
                        let held = match first {
                            Event::Start => return false,
                            Event::Value(argument) => {
                                self.held_variables.entry(argument).or_default()
                            }
                            Event::Node(node, _) => self.held_nodes.entry(node).or_default(),
                        };
                        (*held, is_settled) = (earliest.max(*held), false);
                    }
                }
            }
            if is_settled {
                return true;
            }
        }
        false
    }

    /// The stores that do not yet come after the answers that may take their words, and when they
    /// would.
    fn early_commits<'s>(
        &'s self,
        forwarding: &'s Forwarding,
    ) -> impl Iterator<Item = (Node, u32)> + 's {
        let answers =
            forwarding.loads.iter().map(|&load| self.times[&self.graph.output(load, 1)].0);
        let cycle = answers.max().unwrap_or(0) + 1;
        forwarding
            .commits
            .iter()
            .filter(move |&&commit| self.schedule.cycles[commit] < cycle)
            .map(move |&commit| (commit, cycle))
    }

    fn cycle(&self, event: Event) -> u32 {
        match event {
            Event::Start => 0,
            Event::Value(value) => self.times[&value].0,
            Event::Node(node, delay) => self.schedule.cycles[node] + delay,
        }
    }

    fn span(&self, recurrence: &Recurrence) -> Span {
        let first = recurrence.firsts.iter().map(|&event| self.cycle(event)).min().unwrap_or(0);
        let last = recurrence.lasts.iter().map(|&event| self.cycle(event)).fold(first, u32::max);
        Span { first, last, cause: recurrence.cause }
    }

    fn place_early(&mut self) {
        let graph = self.graph;
        for &argument in graph.arguments(self.region) {
            let cycle = self.held_variables.get(&argument).copied().unwrap_or(0);
            self.times.insert(
                argument,
                (cycle, if graph.ty(argument).is_state() { SETTLED } else { START }),
            );
        }
        for index in 0..self.order.len() {
            let (node, delay) = self.order[index];
            let cycle = match graph.op(node) {
                Some(Op::Hardware(op)) if op.memory().is_some() => self.access(node, *op),
                Some(_) => self.logic(node, delay),
                None => self.structure(node),
            };
            self.schedule.cycles.insert(node, cycle);
        }
    }

    fn logic(&mut self, node: Node, delay: u32) -> u32 {
        let output = self.graph.output(node, 0);
        let (cycle, at) =
            self.graph.inputs(node).map(|input| self.times[&input]).max().unwrap_or((0, SETTLED));
        let time = match at {
            _ if self.graph.ty(output).is_state() => (cycle, at),
            ..=START => (cycle, START + delay),
            _ if delay == 0 || at + delay <= self.context.clock.period => (cycle, at + delay),
            _ => (cycle + 1, START + delay),
        };
        self.times.insert(output, time);
        time.0
    }

    fn access(&mut self, node: Node, op: Hardware) -> u32 {
        let (graph, memory) =
            (self.graph, &self.context.memories.list[op.memory().unwrap_or(0) as usize]);
        let is_load = matches!(op, Hardware::Load { .. });
        let is_read = is_load && !memory.is_volatile;
        let cycle = self.start(
            node,
            if is_read || matches!(op, Hardware::Announce(_)) { READING } else { SETTLED },
        );
        self.times.insert(graph.output(node, 0), (cycle, if is_read { READING } else { WRITING }));
        if is_load {
            let latency = if memory.is_outside() { self.context.latency } else { 1 };
            self.times.insert(
                graph.output(node, 1),
                (
                    cycle + latency,
                    if self.schedule.forwarding.contains(&node) { FORWARDED } else { ANSWER },
                ),
            );
        }
        cycle
    }

    fn structure(&mut self, node: Node) -> u32 {
        let (graph, mut cycle) = (self.graph, self.start(node, SETTLED));
        if !self.repeats && graph.is_theta(node) {
            // What is latched before the loop starts is steady, and need not be carried inside.
            let computed = graph
                .inputs(node)
                .filter(|&input| graph.producer(input).is_some() && self.carried_bits(input) > 0);
            cycle = computed.map(|input| self.times[&input].0 + 1).fold(cycle, u32::max);
        }
        for &output in graph.outputs(node) {
            self.times.insert(output, (cycle, SETTLED));
        }
        for exit in &self.schedule.exits[node] {
            for output in exit.outputs.iter().map(|&index| graph.output(node, index)) {
                self.times.insert(
                    output,
                    (cycle + exit.delay, if graph.ty(output).is_state() { SETTLED } else { START }),
                );
            }
        }
        cycle
    }

    /// The first cycle for a node with a handshake. Its states may be as unfinished as `tolerated`.
    fn start(&self, node: Node, tolerated: u32) -> u32 {
        let ready = |(index, input): (usize, Value)| {
            let (cycle, at) = self.times[&input];
            let limit = if self.graph.ty(input).is_state() {
                tolerated
            } else {
                self.deadline(node, index)
            };
            cycle + u32::from(at > limit)
        };
        self.graph
            .inputs(node)
            .enumerate()
            .map(ready)
            .chain(self.held_nodes.get(&node).copied())
            .max()
            .unwrap_or(0)
    }

    /// By when, within the cycle, a node with a handshake needs the wire at this input.
    fn deadline(&self, node: Node, input: usize) -> u32 {
        let taken = match self.graph.hardware(node) {
            Some(Hardware::Load { check: Some(_), .. }) => 2 * PORT,
            Some(_) => PORT,
            None if self.graph.is_gamma(node) && input == 0 => 2 * PORT,
            None => return START,
        };
        self.context.clock.period.saturating_sub(taken).max(START)
    }

    /// The bits of `value` that a buffer would hold.
    fn carried_bits(&self, value: Value) -> u32 {
        let is_fixed = self.graph.constant(self.graph.source(value)).is_some();
        if is_fixed { 0 } else { width(self.graph, self.graph.ty(value)) }
    }

    /// Whether `value` comes into a loop from the function's own region, where it is latched.
    fn is_steady(&self, value: Value) -> bool {
        let owner = self.graph.owner(self.graph.region_of(self.graph.source(value)));
        self.repeats && owner.is_some_and(|owner| self.graph.symbol(owner).is_some())
    }

    /// Moves logic, the muxes of variables and the answers of memories to their first use.
    fn postpone(&mut self) {
        let graph = self.graph;
        // By when each node of logic must have its inputs.
        let mut needs: HashMap<Node, u32> = HashMap::new();
        for index in (0..self.order.len()).rev() {
            let (node, delay) = self.order[index];
            match graph.op(node) {
                Some(Op::Hardware(Hardware::Load { .. }))
                    if !self.schedule.forwarding.contains(&node) =>
                {
                    _ = self.put_off(graph.output(node, 1), &needs, ANSWER)
                }
                Some(op) if op.is_pure() && !matches!(op, Op::Const(..)) => {
                    let output = graph.output(node, 0);
                    let taken: u32 = graph
                        .inputs(node)
                        .filter(|&input| !self.is_steady(input))
                        .map(|input| self.carried_bits(input))
                        .sum();
                    let arrival =
                        if taken <= self.carried_bits(output) { START + delay } else { u32::MAX };
                    let (cycle, deadline) = self.put_off(output, &needs, arrival);
                    self.schedule.cycles.insert(node, cycle);
                    needs.insert(node, deadline.saturating_sub(delay));
                }
                _ => {}
            }
        }
        if let Some(theta) = graph.owner(self.region).filter(|&owner| graph.is_theta(owner)) {
            for var in graph
                .loop_vars(theta)
                .filter(|var| !var.is_invariant() && !graph.ty(var.argument).is_state())
            {
                self.put_off(var.argument, &needs, START);
            }
        }
    }

    /// Moves `value` to the cycle of its first use, if it is in time there at `arrival`. Gives its
    /// cycle, and by when in that cycle it is needed.
    fn put_off(&mut self, value: Value, needs: &HashMap<Node, u32>, arrival: u32) -> Time {
        let (own, period) = (self.times[&value].0, self.context.clock.period);
        let need = |&user: &Use| match user {
            Use::Result(..) => (own, period),
            Use::Input(node, input) => match (self.schedule.cycles[node], needs.get(&node)) {
                (cycle, Some(&deadline)) => (cycle, deadline),
                (cycle, None) if self.graph.is_theta(node) && cycle > own => (own, period),
                (cycle, None) => (cycle, self.deadline(node, input as usize)),
            },
        };
        let (cycle, deadline) =
            self.graph.users(value).iter().map(need).min().unwrap_or((own, period));
        if cycle > own && arrival > deadline {
            return (own, period);
        }
        if cycle > own {
            self.times.insert(value, (cycle, arrival));
        }
        (cycle, deadline)
    }
}
