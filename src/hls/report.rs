//! What a circuit is made of, and how fast its loops are.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use super::bind::Binding;
use super::estimate::Estimate;
use super::interface::Protocol;
use super::memory::{Banking, Memories, Memory, Place};
use super::outcome::Outcome;
use super::prepare::Failure;
use super::schedule::{Cause, Limit, Schedule};
use super::timing::{is_wiring, width};
use super::verilog::Boundary;
use super::{Options, functions, instances, trips};
use crate::analysis::CountedLoop;
use crate::diagnostic::counted;
use crate::ir::{BinaryOp, Graph, Hardware, Node, Op, source_name};

/// The figures of a circuit. Its JSON has these keys.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// The name of the top module.
    pub module: String,
    /// The modules of its functions and dividers, the top function's first, once for each instance.
    pub modules: Vec<String>,
    /// The name of the device.
    pub device: String,
    /// That of the interface of the ports that no pragma names.
    pub interface: String,
    /// What it will take of the device, and how long.
    pub estimate: Estimate,
    /// The cycles of all calls together, for whoever has simulated them to fill in.
    pub cycles: Option<u64>,
    /// The number of those calls.
    pub calls: Option<u64>,
    /// The nanoseconds that the logic of a cycle is cut for.
    pub clock_period: f64,
    /// The latency that the buffers are sized for.
    pub memory_latency: u32,
    /// How closely calls follow each other, if they overlap.
    pub overlap: Option<Overlap>,
    /// The loops, each before those inside it.
    pub loops: Vec<LoopReport>,
    /// What was chosen for the loops, and from which designs.
    pub search: Outcome,
    /// The memories that the circuit accesses.
    pub memories: Vec<MemoryReport>,
    /// The first reason for which objects are in one shared memory, if any are.
    pub shared_because: Option<String>,
    /// The lines of the loops that would be faster if their sums of floats could be regrouped.
    pub ordered_sums: Vec<u32>,
    /// The places at which a call may fail. If there are any, the module has the port `error`.
    pub failures: Vec<Failure>,
    /// How many there are of each operation of logic. Multipliers and dividers count as their
    /// parts, and a shared operator counts once.
    pub operators: BTreeMap<String, u64>,
    /// The number of buffers, with those for the answers of memories.
    pub buffers: u64,
    /// The bits that buffers and latches hold.
    pub buffer_bits: u64,
}

/// The calls of a circuit in which they overlap.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Overlap {
    /// The cycles from one start to the next, counted as for a loop.
    pub interval: u64,
    /// What keeps the interval above 1, in words.
    pub limit: Option<String>,
    /// The cycles of a call with no other about, if every loop has a known count.
    pub latency: Option<u64>,
}

impl Overlap {
    pub(super) fn of(graph: &Graph, memories: &Memories, schedule: &Schedule) -> Option<Overlap> {
        let pace = &schedule.plans[schedule.overlap?.0].pace;
        let limit = pace.limit.map(|limit| describe(graph, memories, limit));
        Some(Overlap {
            interval: pace.interval,
            limit,
            latency: pace.duration.map(|it| it.saturating_add(1)),
        })
    }
}

/// One loop of a circuit.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct LoopReport {
    /// Its line in the source.
    pub line: Option<u32>,
    /// How many loops are around it.
    pub depth: u32,
    /// How often it runs, if that is a constant.
    pub iterations: Option<u64>,
    /// The cycles from the start of one iteration to the next, if each branch takes its slowest
    /// arm and no addresses collide. An inner loop of unknown length counts as one iteration.
    pub interval: u64,
    /// What keeps the interval above 1, in words.
    pub limit: Option<String>,
    /// The cycles that one iteration takes, without the repeats of inner loops.
    pub latency: u32,
    /// Whether nothing in it ever waits, so that it has no handshakes.
    pub is_static: bool,
    /// Whether it is a plain loop that runs only for calls past the sizes of the parallel design.
    pub is_fallback: bool,
    /// The memories in which it compares addresses at run time.
    pub checked: Vec<String>,
    /// The rank of the innermost loop of the source that it is made from.
    #[serde(skip)]
    pub(super) leaf: Option<usize>,
    /// The memory whose port sets its interval.
    #[serde(skip)]
    pub(super) port: Option<usize>,
}

/// One memory of a circuit.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct MemoryReport {
    /// What the names of its signals start with.
    pub name: String,
    /// `parameter`, `global`, `shared` or `console` if it is behind ports, and `ram`, `rom`,
    /// `queue` or `registers` on the chip.
    pub kind: &'static str,
    /// `handshake`, `bram`, `wire`, `axi` or `stream`.
    pub interface: &'static str,
    /// How many ports it has.
    pub ports: usize,
    /// The bits in a word.
    pub word_bits: u32,
    /// Its size, if it is on the chip. That of a queue is its depth.
    pub words: Option<u64>,
    /// How many banks it is split into. The size and the accesses are those of all together.
    pub banks: u64,
    /// How many copies of each there are, so that more loads can run at once.
    pub copies: u64,
    /// How many loads share its ports.
    pub loads: usize,
    /// How many stores share its write port.
    pub stores: usize,
    /// The slots in its queue of stores.
    pub queue: u32,
    /// Whether it lets loops run side by side: as a queue, or else as two buffers that take turns.
    pub overlaps: bool,
    /// What a pointer to it holds in its upper 32 bits.
    pub tag: u32,
    /// Whether it is on the chip, with a port for other code.
    pub hosted: bool,
    /// If it is on the chip and keeps its contents from call to call, whether a reset restores
    /// them.
    pub restored: Option<bool>,
    /// The globals in it, each with the offset of its first byte.
    pub variables: BTreeMap<String, u64>,
    /// For each address of the console: the function that prints, then its strings.
    pub messages: Vec<Vec<String>>,
}

/// Describes the thetas of the source, which are scheduled and not yet converted.
pub(super) fn loops(
    graph: &Graph,
    memories: &Memories,
    schedule: &Schedule,
    binding: &Binding,
) -> Vec<LoopReport> {
    let own = functions(graph).into_iter().take(1 + memories.calls.len());
    let (mut loops, mut pending) = (Vec::new(), Vec::from_iter(own.rev().map(|it| (it, 0))));
    while let Some((node, depth)) = pending.pop() {
        let inner = graph.regions(node).iter().flat_map(|&region| graph.top_down(region));
        pending.extend(inner.rev().map(|inner| (inner, depth + u32::from(graph.is_theta(node)))));
        if graph.is_theta(node) {
            let plan = &schedule.plans[graph.body(node)];
            loops.push(LoopReport {
                line: graph.location(node).map(|location| location.line),
                depth,
                iterations: CountedLoop::new(graph, node).and_then(|counted| counted.count),
                interval: plan.pace.interval,
                limit: plan.pace.limit.map(|limit| describe(graph, memories, limit)),
                latency: plan.stages.last().map_or(0, |last| last + 1),
                is_static: binding.beats.contains_key(graph.body(node)),
                is_fallback: trips::is_fallback(graph, node),
                checked: checked(graph, node, memories),
                leaf: trips::rank(graph, node),
                port: plan.pace.limit.and_then(|it| {
                    if let Limit::Port(it, _) = it { Some(it as usize) } else { None }
                }),
            });
        }
    }
    loops
}

pub(super) fn describe(graph: &Graph, memories: &Memories, limit: Limit) -> String {
    match limit {
        Limit::Span(Cause::Test) => "the test for whether to repeat".to_owned(),
        Limit::Span(Cause::Asked) => "its pragma".to_owned(),
        Limit::Span(Cause::Operators) => "the operators that it may have".to_owned(),
        Limit::Span(Cause::Variable(var)) => {
            let place = graph.producer(var.next).and_then(|node| graph.location(node));
            let name = graph.name(var.argument).map(|name| format!(" of `{}`", graph.text(name)));
            let line = place.map(|place| format!(" through line {}", place.line));
            format!("a recurrence{}{}", name.unwrap_or_default(), line.unwrap_or_default())
        }
        Limit::Span(Cause::Register(keep)) => {
            let name = graph.name(graph.input(keep, 1)).map_or("a variable", |it| graph.text(it));
            format!("a recurrence of `{name}`")
        }
        Limit::Span(Cause::Done) => "the writes outside, which wait for the call before".to_owned(),
        Limit::Span(Cause::Divider(call)) => match graph.location(call) {
            Some(location) => format!("the divider at line {}", location.line),
            None => "a divider".to_owned(),
        },
        Limit::Span(Cause::Order(group))
            if let Some((&function, _)) = memories.calls.iter().find(|it| *it.1 == group) =>
        {
            let name = source_name(graph.symbol_name(functions(graph)[function as usize]));
            format!("the calls of `{name}`, which is one module")
        }
        Limit::Span(Cause::Order(group)) => {
            match memories.list.iter().find(|memory| memory.group == Some(group)) {
                Some(memory)
                    if !memory.is_volatile
                        || memory.fifo.is_some()
                        || memory.protocol == Protocol::Stream =>
                {
                    format!("the order of the accesses of `{}`", memory.name)
                }
                _ => "the order of volatile accesses".to_owned(),
            }
        }
        Limit::Port(memory, reads) => {
            format!("{reads} accesses of one port of `{}`", memories.list[memory as usize].name)
        }
        Limit::Inner(theta) => match graph.location(theta) {
            Some(location) => format!("the inner loop at line {}", location.line),
            None => "an inner loop".to_owned(),
        },
    }
}

fn checked(graph: &Graph, theta: Node, memories: &Memories) -> Vec<String> {
    let numbers =
        graph.nodes_within(graph.body(theta)).filter_map(|node| match graph.hardware(node)? {
            Hardware::Load { memory, check: Some(_), .. } => Some(memory as usize),
            _ => None,
        });
    let numbers: std::collections::BTreeSet<usize> = numbers.collect();
    numbers.into_iter().map(|number| memories.list[number].name.clone()).collect()
}

impl Report {
    pub(super) fn new(
        graph: &Graph,
        memories: &Memories,
        boundary: &Boundary,
        (loops, estimate): (Vec<LoopReport>, Estimate),
        options: &Options,
    ) -> Report {
        let (mut operators, mut buffers, mut buffer_bits) = (BTreeMap::new(), 0, 0);
        let mut units = hashbrown::HashSet::new();
        let placed = functions(graph).into_iter().zip(instances(graph));
        let bodies = placed.flat_map(|(function, own)| vec![graph.body(function); own.len()]);
        for node in bodies.flat_map(|body| graph.nodes_within(body)) {
            let slots = match graph.op(node) {
                Some(Op::Hardware(
                    Hardware::Buffer(slots)
                    | Hardware::Hold(slots)
                    | Hardware::Load { slots: slots @ 1.., .. },
                )) => *slots,
                Some(Op::Hardware(Hardware::Stage | Hardware::Latch)) => 1,
                op => {
                    let name = match op {
                        Some(Op::Hardware(Hardware::Product(_))) => Some(BinaryOp::Mul.into()),
                        Some(&Op::Hardware(Hardware::Share { unit, op, .. })) => {
                            units.insert(unit).then(|| op.into())
                        }
                        Some(Op::ExtractLane) => Some("table"),
                        None | Some(Op::Hardware(_)) => None,
                        Some(op) => (!is_wiring(graph, node)).then(|| op.name()),
                    };
                    name.into_iter()
                        .for_each(|it| *operators.entry(it.to_owned()).or_default() += 1);
                    continue;
                }
            };
            let bits: u32 =
                graph.outputs(node)[1..].iter().map(|&wire| width(graph, graph.ty(wire))).sum();
            buffers += u64::from(graph.hardware(node) != Some(Hardware::Latch));
            buffer_bits += u64::from(bits) * u64::from(slots);
        }
        Report {
            module: boundary.module.clone(),
            modules: Vec::new(),
            device: options.device.name().to_owned(),
            interface: String::new(),
            estimate,
            cycles: None,
            calls: None,
            clock_period: options.clock_period,
            memory_latency: options.memory_latency,
            overlap: None,
            loops,
            search: Outcome::default(),
            memories: memory_reports(memories, boundary, options),
            shared_because: None,
            ordered_sums: Vec::new(),
            failures: boundary.failures.clone(),
            operators,
            buffers,
            buffer_bits,
        }
    }
}

fn memory_reports(
    memories: &Memories,
    boundary: &Boundary,
    options: &Options,
) -> Vec<MemoryReport> {
    let texts = |message: &Vec<Vec<u8>>| {
        message.iter().map(|text| String::from_utf8_lossy(text).into()).collect()
    };
    let pairs = || memories.list.iter().zip(&boundary.memories);
    // The head of a queue counts as a part of its tail.
    let whole = |memory: &Memory| memory.fifo.map(|it| memories.fifos[it].tail).or(memory.whole);
    let all = pairs().enumerate().filter(|it| whole(it.1.0).is_none_or(|whole| whole == it.0)).map(
        |(number, (memory, usage))| {
            let parts = || {
                pairs()
                    .enumerate()
                    .filter(move |it| whole(it.1.0).unwrap_or(it.0) == number)
                    .map(|it| it.1)
            };
            let stores = parts().map(|it| it.1.stores.len()).sum();
            let fifo = memory.fifo.map(|it| &memories.fifos[it]);
            let kind = match memory.place {
                _ if fifo.is_some() => "queue",
                Place::Parameter => "parameter",
                Place::Global => "global",
                Place::Shared => "shared",
                Place::Console => "console",
                _ if memory.is_held => "registers",
                Place::Chip if stores == 0 => "rom",
                Place::Chip | Place::Hosted => "ram",
            };
            MemoryReport {
                name: usage.stem.clone(),
                kind,
                interface: memory.protocol.into(),
                ports: match memory.protocol {
                    Protocol::Bram => {
                        (0..2).filter(|&port| parts().any(|it| it.1.uses_port(it.0, port))).count()
                    }
                    _ => 1,
                },
                word_bits: fifo.map_or(8 * memory.word as u32, |it| it.bits),
                words: (!memory.is_outside())
                    .then(|| fifo.map_or(memory.size.div_ceil(memory.word), |it| it.depth.into())),
                banks: memory.banking.as_ref().map_or(1, Banking::banks),
                copies: memory.banking.as_ref().map_or(1, |it| it.copies),
                loads: parts().map(|it| it.1.loads.len()).sum(),
                stores,
                queue: parts().map(|it| it.0.store_slots).sum(),
                overlaps: fifo.map_or(memory.is_double, |it| !it.is_ordered),
                tag: memory.tag,
                hosted: memory.place == Place::Hosted,
                restored: parts().find(|it| it.0.has_state()).map(|it| it.0.is_restored(options)),
                variables: memory.variables.iter().map(|v| (v.name.clone(), v.start)).collect(),
                messages: memories
                    .messages
                    .iter()
                    .filter(|_| memory.place == Place::Console)
                    .map(texts)
                    .collect(),
            }
        },
    );
    all.filter(|memory| memory.loads + memory.stores > 0 || memory.kind == "registers").collect()
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.module)?;
        if let Some((cycles, calls)) = self.cycles.zip(self.calls) {
            write!(f, ": {} in {}, as in C", counted(cycles, "cycle"), counted(calls, "call"))?;
        }
        writeln!(f)?;
        if let Some(Overlap { interval, limit, .. }) = &self.overlap {
            let cause = limit.as_ref().map(|it| format!(", set by {it}")).unwrap_or_default();
            writeln!(f, "  calls overlap: interval {interval}{cause}")?;
        }
        self.loops.iter().try_for_each(|each| writeln!(f, "  {each}"))?;
        self.search.fmt(f)?;
        for line in &self.ordered_sums {
            writeln!(
                f,
                "  the loop at line {line} keeps the order of a sum or product of floats; `--reassociate` would speed it up"
            )?;
        }
        self.memories.iter().try_for_each(|memory| writeln!(f, "  {memory}"))?;
        self.shared_because
            .iter()
            .try_for_each(|why| writeln!(f, "  one memory is shared: {why}"))?;
        self.failures.iter().try_for_each(|failure| writeln!(f, "  error {failure}"))?;
        let operators: Vec<String> =
            self.operators.iter().map(|(name, count)| format!("{count} {name}")).collect();
        writeln!(
            f,
            "  operators: {}",
            if operators.is_empty() { "none".into() } else { operators.join(", ") }
        )?;
        if let [_, others @ ..] = &self.modules[..]
            && !others.is_empty()
        {
            let copies = others.chunk_by(|a, b| a == b).map(|same| match same {
                [only] => only.clone(),
                _ => format!("{} of {}", same.len(), same[0]),
            });
            writeln!(f, "  modules: {}", Vec::from_iter(copies).join(", "))?;
        }
        writeln!(f, "  buffers: {}, of {} in all", self.buffers, counted(self.buffer_bits, "bit"))?;
        writeln!(f, "  estimate for {}: {}", self.device, self.estimate)
    }
}

impl fmt::Display for LoopReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:1$}loop", "", 2 * self.depth as usize)?;
        self.line.iter().try_for_each(|line| write!(f, " at line {line}"))?;
        f.write_str(if self.is_fallback { ", for other sizes" } else { "" })?;
        write!(f, ": latency {}, interval {}", self.latency, self.interval)?;
        self.limit.iter().try_for_each(|limit| write!(f, ", set by {limit}"))?;
        f.write_str(if self.is_static { "; no handshakes" } else { "" })?;
        self.checked.iter().try_for_each(|name| write!(f, "; compares addresses in `{name}`"))
    }
}

impl fmt::Display for MemoryReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}: ", self.kind, self.name)?;
        self.words.iter().try_for_each(|words| write!(f, "{words} x "))?;
        write!(f, "{} bits", self.word_bits)?;
        if self.loads + self.stores > 0 {
            let (loads, stores) = (self.loads as u64, self.stores as u64);
            write!(f, ", {}, {}", counted(loads, "load"), counted(stores, "store"))?;
        }
        match (self.interface, self.ports) {
            _ if self.kind == "queue" => Ok(()),
            ("bram", 2) => f.write_str(", two ports"),
            ("wire" | "stream", _) => write!(f, ", a {}", self.interface),
            _ => Ok(()),
        }?;
        if self.banks > 1 {
            write!(f, ", {} banks", self.banks)?;
        }
        if self.copies > 1 {
            write!(f, ", {} copies", self.copies)?;
        }
        if self.queue > 0 {
            write!(f, ", a queue of {}", self.queue)?;
        }
        match (self.kind, self.overlaps) {
            ("queue", true) => f.write_str("; its loops run side by side"),
            ("queue", false) => f.write_str("; its loops run one after another"),
            (_, true) => f.write_str("; two buffers that take turns"),
            _ => Ok(()),
        }?;
        if self.hosted {
            f.write_str(", a host port")?;
        }
        if self.restored == Some(false) { f.write_str("; not restored by reset") } else { Ok(()) }
    }
}
