//! Gives every object a memory, and every memory its word, its order and its contents.
//!
//! An outside object has a port of its own, unless it is in the one shared memory. Objects on the
//! chip share a RAM only if one access may reach either. A pointer is the *tag* of its memory, and
//! an offset. The shared memory has the tag 0, so its pointers are plain addresses, and null is
//! one.

mod banks;
mod bundles;
mod callees;
mod console;
mod cuts;
mod fifos;
mod hazards;
mod homes;
mod numbers;
mod objects;
mod packing;
mod promises;
mod reach;
mod registers;
mod scratch;
mod sequence;
mod skew;
mod storage;
mod strays;
mod table;
mod words;

use hashbrown::{HashMap, HashSet};

pub(super) use self::banks::{Bank, Banking};
use self::bundles::Bundles;
pub(super) use self::bundles::{Bundle, Lane};
pub(super) use self::callees::Callee;
pub(super) use self::cuts::{Cut, Digit};
pub(super) use self::fifos::Fifo;
pub(super) use self::homes::{has_initial_value, node_name};
pub(super) use self::numbers::Numbering;
pub(super) use self::objects::{Object, Objects};
pub(super) use self::reach::{Reach, is_restricted};
pub(super) use self::registers::overlap;
pub(super) use self::scratch::Scratch;
pub(super) use self::sequence::Sequence;
use self::skew::Skews;
pub(super) use self::storage::settle_storage;
pub(super) use self::table::{Memories, Memory, Place, Variable};
use super::Options;
use super::interface::{self, Protocol, Queue};
use crate::analysis::Ranges;
use crate::analysis::calls::lambdas;
use crate::analysis::dependence::Span;
use crate::analysis::memory::{Touch, touches};
use crate::error::{Error, Result};
pub(super) use crate::interp::little_endian;
use crate::ir::{Graph, Node, Type, TypeKind, Types, Value, deeper};

/// The bytes in the widest word that a memory gets unasked.
pub(super) const WIDEST: u64 = 8;
/// The cycles in which a bus is taken to answer, unless the user knows better.
const BUS_LATENCY: u32 = 50;
/// What gathering requests into bursts, and keeping them in order, may add to that.
const BURSTING: u32 = 40;

/// What lowering must know of the function's pointers and accesses.
pub(super) struct Layout {
    /// The top function, and then those that stay whole, each after its callers.
    pub functions: Vec<Node>,
    callees: HashMap<Node, Callee>,
    objects: Objects,
    /// For each object, the number and the tag of its memory, and its offset there.
    homes: Vec<(usize, u32, u64)>,
    skews: Skews,
    pub bundles: Bundles,
    /// For each `memcpy` and `memset`, the bytes that it moves at a time.
    pub steps: HashMap<Node, u64>,
    /// For each call that prints, its address in the console.
    pub messages: HashMap<Node, usize>,
    /// The reads that may hit an earlier store which is still queued.
    pub checked: HashSet<Node>,
    /// For each loop, the memories that it reads only when earlier iterations have written them,
    /// and how much earlier the latest of those is.
    pub drained: HashMap<Node, Vec<(usize, u32)>>,
    /// Where the accesses of split memories go, by the node, the pointer and the memory.
    routes: HashMap<(Node, Value, usize), banks::Route>,
    pub scratches: Vec<Scratch>,
    /// For the accesses of arrays that are queues, those that are made in their place.
    pub turns: HashMap<Node, Vec<Node>>,
    /// The bytes that each plain load and store touches.
    spans: HashMap<Node, Span>,
}

impl Layout {
    /// The memories that `pointer` may lead to.
    pub fn memories(&self, pointer: Value) -> Vec<usize> {
        let mut memories: Vec<usize> =
            self.objects.targets(pointer).into_iter().map(|o| self.homes[o].0).collect();
        memories.sort_unstable();
        memories.dedup();
        memories
    }

    /// The memories that `touch` may use, with banks in the place of one that is split.
    pub fn banks(&self, touch: &Touch) -> Vec<usize> {
        let own = |memory: usize| match self.routes.get(&(touch.node, touch.pointer, memory)) {
            Some(route) => route.banks.iter().map(|bank| bank.memory).collect(),
            None => vec![memory],
        };
        self.memories(touch.pointer).into_iter().flat_map(own).collect()
    }

    /// Where `node` goes with `pointer` in `memory`, if that is split.
    pub fn route(&self, node: Node, pointer: Value, memory: usize) -> Option<&banks::Route> {
        self.routes.get(&(node, pointer, memory))
    }

    /// The function that `node` calls, if it stays whole.
    pub fn callee(&self, graph: &Graph, node: Node) -> Option<&Callee> {
        self.callees.get(&graph.callee(node)?)
    }

    /// The tag and offset of an `alloca`, a parameter or a symbol.
    pub fn address(&self, value: Value) -> (u32, u64) {
        let (_, tag, offset) = self.homes[self.objects.targets(value)[0]];
        (tag, offset)
    }

    /// The address of a symbol as a number.
    fn number(&self, graph: &Graph, symbol: Node) -> u64 {
        let home = self.objects.list.get_index_of(&Object::Node(symbol)).map(|o| self.homes[o]);
        home.map_or(0, |(_, tag, offset)| Numbering::of(graph).base(tag) + offset)
    }

    /// How well `pointer` is aligned in its memory, if C says that its address is to `stated`
    /// bytes.
    pub fn alignment(&self, pointer: Value, stated: u64) -> u64 {
        alignment(stated | WIDEST, self.skews.of(pointer)).max(self.bundles.alignment(pointer))
    }
}

pub(super) fn plan(graph: &Graph, function: Node, options: &Options) -> Result<(Memories, Layout)> {
    let (ranges, latency) = (Ranges::new(graph), options.memory_latency);
    let objects = Objects::new(graph, &ranges, function);
    let mut functions = lambdas(graph);
    functions.retain(|it| objects.functions.contains(it));
    functions.reverse();
    let nodes: Vec<Node> =
        functions.iter().flat_map(|&it| graph.nodes_within(graph.body(it))).collect();
    let accesses: Vec<Touch> = nodes.iter().flat_map(|&node| touches(graph, node)).collect();
    strays::refuse(graph, &objects, &nodes, &accesses)?;
    let skews = Skews::new(graph, &ranges, &objects, &nodes);
    let (callees, homes, steps, messages, checked, drained, routes, spans) = Default::default();
    let mut layout = Layout {
        functions,
        callees,
        objects,
        homes,
        skews,
        bundles: Bundles::default(),
        steps,
        messages,
        checked,
        drained,
        routes,
        scratches: Vec::new(),
        turns: HashMap::new(),
        spans,
    };
    let mut memories = Memories { overlap: overlap(graph, function), ..Memories::default() };
    homes::settle(graph, function, &accesses, &mut layout, &mut memories)?;
    words::choose(graph, &ranges, &accesses, &layout, &mut memories);
    fifos::open(graph, &layout, &mut memories);
    registers::hold(graph, &ranges, &accesses, &layout, &mut memories);
    packing::reshape(graph, &accesses, &layout, &mut memories);
    banks::split(graph, &ranges, &accesses, &mut layout, &mut memories);
    console::open(graph, &nodes, &mut layout, &mut memories)?;
    memories.list.iter_mut().try_for_each(|memory| connect(graph, memory, latency))?;
    if let Some(bits) = options.port_bits {
        packing::pack_ports(graph, &ranges, &accesses, (&layout, &mut memories), bits);
    }
    check_volatile(graph, &accesses, &layout, &memories)?;
    choose_groups(graph, &accesses, &layout, &mut memories);
    fifos::order(&mut memories);
    layout.turns = fifos::turns(graph, &ranges, &accesses, &layout, &memories);
    layout.scratches = scratch::find(graph, &accesses, &layout, &mut memories);
    layout.bundles = bundles::find(graph, &ranges, &accesses, &layout, &memories);
    layout.steps = words::copy_steps(graph, &ranges, &accesses, &layout, &memories.list);
    layout.callees = callees::survey(graph, &layout, &mut memories);
    sequence::check(graph, &ranges, &accesses, &layout, &memories)?;
    hazards::find(graph, &ranges, &mut layout, &mut memories);
    Ok((memories, layout))
}

/// No bus answers in one cycle, so that stands for the default.
pub(super) fn bus_latency(latency: u32) -> u32 {
    if latency > 1 { latency } else { BUS_LATENCY }
}

/// Gives `memory` the protocol that the kernel asks for. Whether a wire will do shows only later.
fn connect(graph: &Graph, memory: &mut Memory, latency: u32) -> Result {
    let mut all = memory.parameters.iter().filter_map(|&it| interface::asked_of_array(graph, it));
    let (asked, general) = (all.next(), interface::general(graph));
    if all.any(|other| Some(other) != asked) {
        return Err(Error::new("pointers that share a memory ask for different interfaces")
            .with_help("give them the same `#pragma HLS interface`, or make them `restrict`"));
    }
    let own = memory.parameters.first().and_then(|&index| interface::asked(graph, index));
    memory.may_be_wire =
        !memory.is_packed && own.map_or(general != Protocol::Handshake, |it| it == Protocol::Wire);
    memory.protocol = match memory.place {
        _ if memory.fifo.is_some() => Protocol::Stream,
        Place::Chip | Place::Hosted => Protocol::Bram,
        Place::Console if general == Protocol::Axi => Protocol::Handshake,
        _ => asked.unwrap_or(general),
    };
    memory.latency = match memory.protocol {
        _ if !memory.is_outside() => 1,
        Protocol::Stream => 1,
        Protocol::Axi => BURSTING + bus_latency(latency),
        _ => latency,
    };
    memory.stream = memory.parameters.first().and_then(|&index| Queue::of(graph, index));
    memory.word = memory.stream.as_ref().map_or(memory.word, |queue| queue.word().into());
    memory.element = if memory.is_packed { memory.element } else { memory.word };
    Ok(())
}

/// Masters wait for each other's answers, but a port of another kind cannot wait for theirs.
fn check_volatile(
    graph: &Graph,
    accesses: &[Touch],
    layout: &Layout,
    memories: &Memories,
) -> Result {
    let reaches = |protocols: &[Protocol]| {
        let is_there = |&number: &usize| {
            let memory = &memories.list[number];
            memory.is_outside() && protocols.contains(&memory.protocol)
        };
        accesses.iter().find(|it| it.ordered && layout.memories(it.pointer).iter().any(is_there))
    };
    match reaches(&[Protocol::Axi]).and(reaches(&[Protocol::Bram, Protocol::Handshake])) {
        Some(touch) => {
            Err(Error::new("this volatile access cannot keep its order with those on the bus")
                .with_help("put its memory on the bus too")
                .at_node(graph, touch.node))
        }
        None => Ok(()),
    }
}

/// Whether `value` is a pointer, or a struct or array with one in it.
pub(super) fn holds_pointer(graph: &Graph, value: Value) -> bool {
    fn holds(types: &Types, ty: Type) -> bool {
        match types.kind(ty) {
            &TypeKind::Array(_, element) => deeper(|| holds(types, element)),
            TypeKind::Struct(record) => record.fields.iter().any(|&of| deeper(|| holds(types, of))),
            _ => ty == Type::PTR,
        }
    }
    holds(graph.types(), graph.ty(value))
}

/// Whether `value` is an integer or a float, which is just its bits.
pub(super) fn is_number(graph: &Graph, value: Value) -> bool {
    matches!(graph.types().kind(graph.ty(value)), TypeKind::Int(_) | TypeKind::Float(_))
}

/// The integers and pointers in a value of type `ty`, each with its offset in bytes.
pub(super) fn scalars(types: &Types, ty: Type) -> Vec<(Type, u64)> {
    if !matches!(types.kind(ty), TypeKind::Array(..) | TypeKind::Struct(_)) {
        return vec![(ty, 0)];
    }
    let elements = (0..).map_while(|index| types.element(ty, index));
    let inside = |(ty, start)| {
        deeper(|| scalars(types, ty)).into_iter().map(move |(ty, offset)| (ty, start + offset))
    };
    elements.flat_map(inside).collect()
}

/// The largest power of two that divides both numbers, of which the first is not 0.
pub(super) fn alignment(align: u64, offset: u64) -> u64 {
    1 << (align | offset).trailing_zeros()
}

/// Each memory that is written is a group, and so is each stream. If another access outside is
/// volatile, all the other outside memories are one.
fn choose_groups(graph: &Graph, accesses: &[Touch], layout: &Layout, memories: &mut Memories) {
    let Memories { list, groups, .. } = memories;
    let mut is_written: Vec<bool> =
        list.iter().map(|memory| memory.place == Place::Console).collect();
    let is_stream = |memory: &Memory| memory.protocol == Protocol::Stream;
    let mut is_volatile = false;
    for touch in accesses {
        for number in layout.banks(touch) {
            is_written[number] |= touch.writes;
            list[number].is_polled |= graph.ty(graph.output(touch.node, 0)) == Type::I1;
            is_volatile |= touch.ordered && list[number].is_outside() && !is_stream(&list[number]);
        }
    }
    *groups = usize::from(is_volatile);
    for (memory, is_written) in list.iter_mut().zip(is_written) {
        memory.is_volatile = is_stream(memory) || is_volatile && memory.is_outside();
        if memory.is_volatile && !is_stream(memory) {
            memory.group = Some(0);
        } else if is_written || is_stream(memory) {
            memory.group = Some(*groups);
            *groups += 1;
        }
    }
}
