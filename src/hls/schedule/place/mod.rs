//! Places the nodes of one region in time, chaining as much logic as a cycle holds.
//!
//! Each node goes as early as it can. A recurrence that is longer than the interval being tried has
//! its start put off, and all is placed again; the least interval at which that settles is kept.
//! Then logic moves back to where it is used, if that leaves fewer bits to carry along.

mod asked;
mod postpone;
mod rations;
mod slack;

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};

use self::rations::Rations;
pub(in crate::hls) use self::slack::Slack;
use super::forwarding::Forwarding;
use super::orders::{Event, Recurrence, is_turn};
use super::ports::Ports;
use super::teams::{self, Team};
use super::turns::Turns;
use super::{Context, Plan, Schedule, Span, callee, unit};
use crate::hls::interface::Protocol;
use crate::hls::memory::Memory;
use crate::hls::timing::{Clock, division_widths, registers, shareable, width};
use crate::ir::{BinaryOp, Graph, Hardware, Node, Op, Region, Value};

/// The cycles that a call of a divider takes before its first step.
pub(in crate::hls) const CALLING: u32 = 1;

/// Levels of LUTs: to choose among the accesses of a block RAM, or the callers of a function; to win
/// a port with a handshake and tell the stage; to take a word from a store; and to choose among the
/// users of a shared operator.
const CHOOSING: u32 = 2;
const WINNING: u32 = 3;
const FORWARDING: u32 = 4;
const SHARING: u32 = 2;

/// So many uses of a pipelined function share a copy, where they are not in a hurry.
const SPREAD: u32 = 16;

/// An interval is given up after so many rounds of putting off.
const ROUNDS: usize = 16;

/// When, within its cycle, a state is ready. After a read, another may follow in the same cycle.
const SETTLED: u32 = 0;
const READING: u32 = 1;
const WRITING: u32 = 2;

/// A cycle, and when within it: picoseconds for data, or one of those three phases for a state.
type Time = (u32, u32);

/// What products and shifts get, so that they can share an operator.
#[derive(Clone, Copy, PartialEq)]
enum Room {
    None,
    /// The time for the muxes ahead of it.
    Muxes,
    /// Also, each product starts its cycle, so that all have the same timing.
    Aligned,
}

pub(super) struct Placer<'a> {
    context: &'a Context<'a>,
    graph: &'a Graph,
    clock: Clock<'a>,
    schedule: &'a mut Schedule,
    region: Region,
    /// Whether the region is in a loop.
    repeats: bool,
    /// The interval that a pragma asks for, or 1.
    least: u32,
    is_regular: bool,
    ports: Ports,
    turns: Turns,
    rations: Rations,
    room: Room,
    /// The nodes from the top down, each with the delay of its logic.
    order: Vec<(Node, u32)>,
    times: HashMap<Value, Time>,
    /// The cycles in which calls of each function give their results.
    returns: HashSet<(Region, u32)>,
    forwardings: Vec<Forwarding>,
    teams: Vec<Team>,
    /// Whether buffers take turns in it.
    has_turns: bool,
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
        least: u32,
    ) -> Self {
        let (graph, clock) = (context.graph, context.clock);
        let timed = |node| (node, clock.delay(graph, &context.ranges, node));
        let accesses = graph.nodes(region).filter_map(|node| context.port_use(node));
        let teams = context.teams(region);
        let order = teams::top_down(graph, region, &teams).into_iter().map(timed).collect();
        let forwardings = context.forwardings(region);
        schedule.forwarding.extend(forwardings.iter().flat_map(|forwarding| &forwarding.loads));
        let (times, returns, held_nodes, held_variables) = Default::default();
        Placer {
            context,
            graph,
            clock,
            schedule,
            region,
            repeats,
            least,
            is_regular: context.is_regular(region),
            ports: Ports::new(accesses, |it| {
                context.memories.list[it as usize].ports(clock.device)
            }),
            turns: Turns::new(graph.nodes(region).filter_map(|it| unit(graph, it))),
            rations: Rations::default(),
            room: Room::None,
            order,
            times,
            returns,
            forwardings,
            teams,
            has_turns: graph.nodes(region).any(|it| is_turn(graph, it)),
            held_nodes,
            held_variables,
        }
    }

    pub fn run(mut self, mut recurrences: Vec<Recurrence>) -> Plan {
        self.follow_pragmas(&mut recurrences);
        let interval = self.least_interval(&recurrences);
        self.share_products(&mut recurrences, interval);
        let recurrences = &recurrences[..];
        self.take_turns(recurrences, interval);
        if self.context.may_share
            && !self.is_unit()
            && self.order.iter().any(|&(node, _)| shareable(self.graph, node).is_some())
        {
            // The last of these is as before, and so needs no more than the interval.
            for room in [Room::Aligned, Room::Muxes, Room::None] {
                self.room = room;
                if self.settles(recurrences, interval) {
                    break;
                }
            }
        }
        self.postpone();
        for forwarding in &self.forwardings {
            if self.early_commits(forwarding).next().is_some() {
                forwarding.loads.iter().for_each(|load| _ = self.schedule.forwarding.remove(load));
            }
        }
        self.schedule.ready.extend(self.times.iter().map(|(&value, time)| (value, time.0)));
        self.measure_slack();
        let spans = recurrences.iter().map(|recurrence| self.span(recurrence)).collect();
        let beat = self.is_regular.then_some(interval);
        Plan {
            stages: self.stages(),
            spans,
            beat,
            rationed: self.rations.interval(),
            ..Plan::default()
        }
    }

    /// Has the uses of each pipelined function take turns, as far as that keeps the interval.
    fn take_turns(&mut self, recurrences: &[Recurrence], interval: u32) {
        if !self.turns.has_rivals() {
            return;
        }
        // Outside an innermost loop, a few more cycles are little beside a copy.
        let has_loop = self.graph.nodes_within(self.region).any(|it| self.graph.is_theta(it));
        let most = if self.repeats && !has_loop { interval } else { SPREAD.max(interval) };
        let halved = std::iter::successors(Some(most), |it| Some(it / 2)).take_while(|&it| it > 1);
        for cycles in halved.map(Some).chain([None]) {
            self.turns.spread(cycles);
            if self.settles(recurrences, interval) {
                return;
            }
        }
    }

    fn is_unit(&self) -> bool {
        self.schedule.units.contains_key(self.region)
    }

    /// Leaves the nodes placed for it.
    fn least_interval(&mut self, recurrences: &[Recurrence]) -> u32 {
        self.settles(recurrences, u32::MAX);
        let lengths =
            recurrences.iter().map(|r| self.span(r)).map(|it| it.cycles().div_ceil(it.tokens));
        let mut low =
            if self.is_regular { self.ports.interval().max(self.rations.interval()) } else { 1 };
        let mut high = lengths.fold(low, u32::max);
        while low < high {
            let middle = low.midpoint(high);
            if self.settles(recurrences, middle) { high = middle } else { low = middle + 1 }
        }
        // Waiting for a port's turn may have made a recurrence longer.
        while !self.settles(recurrences, high) && self.is_regular {
            high += 1;
        }
        high
    }

    /// The cycles in which something happens. What comes after a fixed time, with no token, needs a
    /// stage for each cycle on its way.
    fn stages(&self) -> Vec<u32> {
        let (graph, schedule) = (self.graph, &*self.schedule);
        let mut stages: BTreeSet<u32> = self.times.values().map(|time| time.0).chain([0]).collect();
        for &(node, _) in &self.order {
            let (cycle, exits) =
                (schedule.cycles[node], schedule.exits.get(node).map_or(&[][..], |it| it));
            stages.extend(exits.iter().map(|exit| cycle + exit.delay).chain([cycle]));
            if matches!(self.context.port_use(node), Some((_, false)))
                || unit(graph, node).is_some()
            {
                stages.extend(cycle..self.times[&graph.output(node, 1)].0);
            }
            if self.repeats
                && graph.is_theta(node)
                && schedule.plans[graph.body(node)].beat.is_some()
            {
                stages.extend(exits.iter().flat_map(|exit| cycle..cycle + exit.delay));
            }
        }
        stages.extend(self.asked_stages());
        // A caller takes the results straight from registers.
        let is_callee = graph.owner(self.region).is_some_and(|owner| {
            graph.symbol(owner).is_some() && graph.output(owner, 0) != graph.result(graph.root(), 0)
        });
        for result in graph.results(self.region).filter(|_| is_callee && !self.is_unit()) {
            let (cycle, at) = self.times[&result];
            stages.insert(cycle + u32::from(at > self.earliest(result)));
        }
        let last = stages.last().copied().unwrap_or(0);
        if self.is_regular || self.is_unit() {
            (0..=last).collect()
        } else {
            stages.into_iter().collect()
        }
    }

    /// When, within its cycle, a value is ready that comes from a register.
    fn earliest(&self, value: Value) -> u32 {
        if self.graph.ty(value).is_state() { SETTLED } else { self.clock.start() }
    }

    fn starts_cycle(&self, node: Node) -> bool {
        self.room == Room::Aligned && shareable(self.graph, node) == Some(BinaryOp::Mul)
            || self.rations.muxes.contains_key(&node)
    }

    fn padded(&self, node: Node, delay: u32) -> u32 {
        let has_muxes = self.room != Room::None && shareable(self.graph, node).is_some();
        let usual = if has_muxes { SHARING * self.clock.lut() } else { 0 };
        delay + self.rations.muxes.get(&node).copied().unwrap_or(usual)
    }

    /// Places all nodes so that no recurrence takes more than `interval` cycles, if that works.
    fn settles(&mut self, recurrences: &[Recurrence], interval: u32) -> bool {
        self.held_nodes.clear();
        self.held_variables.clear();
        for _ in 0..ROUNDS.min(recurrences.len() + self.forwardings.len() + 2) {
            let modulus = Some(interval).filter(|&it| self.is_regular && it < u32::MAX);
            self.ports.clear(modulus);
            self.turns.clear(modulus);
            self.rations.clear(modulus);
            self.place_early();
            let early: Vec<_> =
                self.forwardings.iter().flat_map(|each| self.early_commits(each)).collect();
            let mut is_settled = early.is_empty();
            self.held_nodes.extend(early);
            for recurrence in recurrences {
                let time = interval.saturating_mul(recurrence.distance);
                let earliest = (self.span(recurrence).last + 1).saturating_sub(time);
                for &first in &recurrence.firsts {
                    if self.cycle(first) < earliest {
                        let held = match first {
                            Event::Start | Event::End | Event::Cycle(_) => return false,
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
            Event::End => self.stages().pop().unwrap_or(0),
            Event::Cycle(cycle) => cycle,
            Event::Value(value) => self.times[&value].0,
            Event::Node(node, delay) => self.schedule.cycles[node] + delay,
        }
    }

    fn span(&self, recurrence: &Recurrence) -> Span {
        let first = recurrence.firsts.iter().map(|&event| self.cycle(event)).min().unwrap_or(0);
        let last = recurrence.lasts.iter().map(|&event| self.cycle(event)).fold(first, u32::max);
        Span { first, last, tokens: recurrence.distance, cause: recurrence.cause }
    }

    fn place_early(&mut self) {
        self.returns.clear();
        let graph = self.graph;
        for &argument in graph.arguments(self.region) {
            let cycle = self.held_variables.get(&argument).copied().unwrap_or(0);
            self.times.insert(argument, (cycle, self.earliest(argument)));
        }
        for index in 0..self.order.len() {
            let (node, delay) = self.order[index];
            let cycle = match graph.op(node) {
                Some(Op::Hardware(Hardware::Pop { .. })) => self.pop(node),
                Some(Op::Hardware(op)) if op.memory().is_some() => self.access(node, *op),
                None | Some(Op::Hardware(Hardware::Call { .. })) => self.structure(node),
                _ if let Some(unit) = unit(graph, node) => self.operate(node, unit),
                Some(Op::Hardware(Hardware::Divide(_))) => self.division(node),
                Some(_) => self.logic(node, self.padded(node, delay)),
            };
            self.schedule.cycles.insert(node, cycle);
        }
    }

    fn logic(&mut self, node: Node, delay: u32) -> u32 {
        let output = self.graph.output(node, 0);
        let (cycle, at) =
            self.graph.inputs(node).map(|input| self.times[&input]).max().unwrap_or((0, SETTLED));
        let start = self.clock.start();
        let time = match at {
            _ if self.graph.ty(output).is_state() => (cycle, at),
            _ if at <= start => (cycle, start + delay),
            _ if self.starts_cycle(node) => (cycle + 1, start + delay),
            _ if delay == 0 || at + delay <= self.clock.period => (cycle, at + delay),
            _ => (cycle + 1, start + delay),
        };
        let time = match self.rations.muxes.contains_key(&node) {
            true => (self.turn(node, time.0), start + delay),
            false => time,
        };
        let held = registers(self.graph, node);
        self.times.insert(output, if held > 0 { (time.0 + held, start) } else { time });
        time.0
    }

    /// A division that is still whole takes as long as the quickest divider that works in steps.
    fn division(&mut self, node: Node) -> u32 {
        let cycle = self.rations.take(node, self.start(node, SETTLED));
        let done = cycle + self.division_latency(node);
        self.times.insert(self.graph.output(node, 0), (done, self.clock.start()));
        cycle
    }

    fn division_latency(&self, node: Node) -> u32 {
        let [length, bits] = division_widths(self.graph, node);
        length.div_ceil(self.clock.quotient_bits(bits)) + CALLING
    }

    /// A pipelined function takes its arguments into registers. Its result may come through a buffer.
    fn operate(&mut self, node: Node, unit: Region) -> u32 {
        let cycle = self.turns.take(unit, self.start(node, SETTLED));
        let cycle = self.rations.take(node, cycle);
        let (done, at) =
            (cycle + 1 + self.schedule.plans[unit].last_cycle(), self.schedule.units[unit]);
        let at = if self.is_regular { at } else { at + self.clock.lut() };
        self.times.insert(self.graph.output(node, 0), (cycle, SETTLED));
        self.times.insert(self.graph.output(node, 1), (done, at.min(self.clock.period)));
        cycle
    }

    fn access(&mut self, node: Node, op: Hardware) -> u32 {
        let (graph, memory) = (self.graph, self.context.memory(node).expect("it is an access"));
        let is_load = matches!(op, Hardware::Load { .. });
        let is_read = is_load && !memory.is_volatile;
        let mut cycle = self.start(
            node,
            if is_read || matches!(op, Hardware::Announce(_)) { READING } else { SETTLED },
        );
        if let Some((number, writes)) = self.context.port_use(node) {
            let port;
            (cycle, port) = self.ports.take(number, writes, cycle);
            self.schedule.ports.insert(node, port);
        }
        self.times.insert(graph.output(node, 0), (cycle, if is_read { READING } else { WRITING }));
        if is_load {
            self.times
                .insert(graph.output(node, 1), (cycle + memory.latency, self.answer(node, memory)));
        }
        cycle
    }

    /// The oldest word of a queue is there in the same cycle.
    fn pop(&mut self, node: Node) -> u32 {
        let (cycle, at) =
            (self.start(node, SETTLED), self.clock.start() + self.clock.device.ram().delay());
        self.times.insert(self.graph.output(node, 0), (cycle, WRITING));
        self.times.insert(self.graph.output(node, 1), (cycle, at));
        cycle
    }

    /// When the word that `load` gets can be used, within its cycle.
    fn answer(&self, load: Node, memory: &Memory) -> u32 {
        let (clock, forwards) = (self.clock, self.schedule.forwarding.contains(&load));
        clock.start()
            + match memory.is_prompt() {
                true => clock.device.ram().delay(),
                false => clock.lut() * (1 + if forwards { FORWARDING } else { 0 }),
            }
    }

    /// The first cycle in which a gamma, a theta or a call could start by itself.
    fn earliest_start(&self, node: Node) -> u32 {
        let (graph, mut cycle) = (self.graph, self.start(node, SETTLED));
        if !self.repeats && graph.is_theta(node) {
            // What is latched before the loop starts is steady, and need not be carried inside.
            let computed = graph
                .inputs(node)
                .filter(|&input| graph.producer(input).is_some() && self.carried_bits(input) > 0);
            cycle = computed.map(|input| self.times[&input].0 + 1).fold(cycle, u32::max);
        }
        // A loop holds its stage, and so would hold back the credits of the one that ends there.
        cycle + u32::from(self.has_turns && cycle > 0)
    }

    fn structure(&mut self, node: Node) -> u32 {
        let starts = teams::mates(&self.teams, &node).iter().map(|&it| self.earliest_start(it));
        let (graph, mut cycle) = (self.graph, starts.fold(0, u32::max));
        cycle = self.rations.take(node, cycle);
        // One cycle later, a division can have the divider that has just given its result.
        if let Some(body) = callee(graph, node).filter(|_| !self.repeats) {
            cycle += u32::from(self.returns.contains(&(body, cycle)));
            self.returns.insert((body, cycle + self.schedule.exits[node][0].delay));
        }
        for &output in graph.outputs(node) {
            self.times.insert(output, (cycle, SETTLED));
        }
        for exit in &self.schedule.exits[node] {
            for output in exit.outputs.iter().map(|&index| graph.output(node, index)) {
                // A function is free again only once its result is taken.
                let is_busy = graph.ty(output).is_state() && callee(graph, node).is_some();
                let at = if is_busy { WRITING } else { self.earliest(output) };
                self.times.insert(output, (cycle + exit.delay, at));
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
        let (period, start) = (self.clock.period, self.clock.start());
        self.lead(node, input).map_or(start, |lead| period.saturating_sub(lead).max(start))
    }

    /// How long it works on that wire, unless it needs the whole cycle.
    fn lead(&self, node: Node, input: usize) -> Option<u32> {
        let levels = match (self.graph.hardware(node), self.context.memory(node)) {
            (Some(Hardware::Pop { .. }), _) => return None,
            (Some(Hardware::Load { check: Some(_), .. }), _) => 2 * WINNING,
            (_, Some(memory)) if memory.protocol == Protocol::Axi => 2 * WINNING,
            (_, Some(memory)) if !memory.is_prompt() => WINNING,
            (Some(Hardware::Keep), _) => 0,
            (Some(_), _) => CHOOSING,
            (None, _) if self.graph.is_gamma(node) && input == 0 => WINNING + CHOOSING,
            (None, _) => return None,
        };
        Some(levels * self.clock.lut())
    }

    /// The bits of `value` that a buffer would hold.
    fn carried_bits(&self, value: Value) -> u32 {
        let is_fixed = self.graph.constant(self.graph.source(value)).is_some();
        if is_fixed { 0 } else { width(self.graph, self.graph.ty(value)) }
    }
}

impl<'a> Context<'a> {
    fn memory(&self, access: Node) -> Option<&'a Memory> {
        Some(&self.memories.list[self.graph.hardware(access)?.memory()? as usize])
    }

    /// The block RAM whose port `node` needs, and whether it writes.
    fn port_use(&self, node: Node) -> Option<(u32, bool)> {
        self.memory(node).filter(|memory| memory.is_prompt())?;
        match self.graph.hardware(node)? {
            Hardware::Load { memory, .. } => Some((memory, false)),
            Hardware::Store(memory) | Hardware::Commit(memory) => Some((memory, true)),
            _ => None,
        }
    }

    fn is_regular(&self, region: Region) -> bool {
        let graph = self.graph;
        let takes_fixed_time = |node: Node| match self.memory(node) {
            Some(memory) => memory.is_prompt() && memory.store_slots == 0,
            None => graph.op(node).is_some() && callee(graph, node).is_none(),
        };
        graph.owner(region).is_some_and(|it| graph.is_theta(it))
            && graph.nodes(region).all(takes_fixed_time)
    }
}
