//! Gives every object a memory, and every memory its word, its order and its contents.
//!
//! An outside object has a port of its own, unless it is in the one shared memory. Objects on the
//! chip share a RAM only if one access may reach either. A pointer is the *tag* of its memory, and
//! an offset. The shared memory has the tag 0, so its pointers are plain addresses, and null is
//! one.

mod hazards;
mod homes;
mod numbers;
mod objects;
mod reach;
mod skew;
mod strays;

use hashbrown::{HashMap, HashSet};

use self::homes::contents;
pub(super) use self::homes::has_initial_value;
pub(super) use self::numbers::Numbering;
pub(super) use self::objects::{Object, Objects};
pub(super) use self::reach::{Reach, is_restricted};
use self::skew::Skews;
use super::library::{Library, library};
use super::symbol_name;
use crate::analysis::Ranges;
use crate::analysis::dependence::Span;
use crate::analysis::memory::{Touch, stated_alignment, touches};
use crate::error::{Error, Result};
pub(super) use crate::interp::little_endian;
use crate::ir::{Graph, Node, NodeKind, Op, Traits, Type, TypeKind, Types, Value, deeper};

/// The bytes in the widest word.
const WIDEST: u64 = 8;

/// Where a memory is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Place {
    /// Behind a pointer parameter.
    Parameter,
    /// In a variable that other code uses too.
    Global,
    /// Outside, with every object that must have an address there.
    Shared,
    /// What is printed is stored here, at the number of its message.
    Console,
    #[default]
    Chip,
    /// On the chip, with a port that serves other code between calls.
    Hosted,
}

/// A global in a memory.
#[derive(Clone, Debug)]
pub(super) struct Variable {
    /// What the source calls it, and what the graph does.
    pub name: String,
    pub symbol: String,
    pub start: u64,
    pub size: u64,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Memory {
    pub name: String,
    pub place: Place,
    pub tag: u32,
    /// The indices of the parameters that point into it.
    pub parameters: Vec<usize>,
    pub variables: Vec<Variable>,
    /// The bytes up to the end of its last variable or local array.
    pub size: u64,
    /// What those hold at first. Outside the chip, zeros at the end may be left out.
    pub contents: Vec<u8>,
    /// Whether it is one small variable, which a reset restores at once.
    pub is_registers: bool,
    /// The bytes in a word.
    pub word: u64,
    /// The bits of a word's index that can be set.
    pub address_bits: u32,
    /// The group whose accesses keep their order with its own, if they need any.
    pub group: Option<usize>,
    /// Whether even its reads keep their order with all else in the group.
    pub is_volatile: bool,
    /// How many stores may be announced and not yet committed. With none, each is one step.
    pub queue: u32,
}

impl Memory {
    pub fn is_outside(&self) -> bool {
        !matches!(self.place, Place::Chip | Place::Hosted)
    }

    /// Whether it is on the chip, and keeps what is written to it from call to call.
    pub fn has_state(&self) -> bool {
        self.place == Place::Hosted
            || self.place == Place::Chip && self.group.is_some() && !self.variables.is_empty()
    }

    /// Its first contents, word by word.
    pub fn words(&self) -> impl Iterator<Item = u64> {
        self.contents.chunks(self.word as usize).map(little_endian)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Memories {
    pub list: Vec<Memory>,
    pub groups: usize,
    /// For each address of the console: the function that prints, then its strings.
    pub messages: Vec<Vec<Vec<u8>>>,
}

impl Memories {
    fn add(&mut self, name: &str, place: Place) -> usize {
        let tag = if place == Place::Shared { 0 } else { self.list.len() as u32 + 1 };
        self.list.push(Memory {
            name: name.into(),
            place,
            tag,
            address_bits: 1,
            ..Memory::default()
        });
        self.list.len() - 1
    }

    pub fn shared(&self) -> Option<&Memory> {
        self.list.iter().find(|memory| memory.place == Place::Shared)
    }

    /// Whether the parameter at `index` is an address in the shared memory, which a call is given.
    pub fn is_address(&self, index: usize) -> bool {
        self.shared().is_some_and(|memory| memory.parameters.contains(&index))
    }
}

/// What lowering must know of the function's pointers and accesses.
pub(super) struct Layout {
    objects: Objects,
    /// For each object, the number and the tag of its memory, and its offset there.
    homes: Vec<(usize, u32, u64)>,
    skews: Skews,
    /// For each `memcpy` and `memset`, the bytes that it moves at a time.
    pub steps: HashMap<Node, u64>,
    /// For each call that prints, its address in the console.
    pub messages: HashMap<Node, usize>,
    /// The reads that may hit an earlier store which is still queued.
    pub checked: HashSet<Node>,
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
        alignment(stated, self.skews.of(pointer))
    }
}

pub(super) fn plan(graph: &Graph, function: Node) -> Result<(Memories, Layout)> {
    let ranges = Ranges::new(graph);
    let objects = Objects::new(graph, &ranges, function);
    let nodes: Vec<Node> = graph.nodes_within(graph.body(function)).collect();
    let accesses: Vec<Touch> = nodes.iter().flat_map(|&node| touches(graph, node)).collect();
    strays::refuse(graph, &objects, &nodes, &accesses)?;
    let skews = Skews::new(graph, &ranges, &objects, &nodes);
    let (homes, steps, messages, checked, spans) = Default::default();
    let mut layout = Layout { objects, homes, skews, steps, messages, checked, spans };
    let mut memories = Memories::default();
    homes::settle(graph, function, &accesses, &mut layout, &mut memories)?;
    choose_words(graph, &ranges, &accesses, &mut layout, &mut memories);
    open_console(graph, &nodes, &mut layout, &mut memories)?;
    choose_groups(&accesses, &layout, &mut memories);
    hazards::find(graph, &ranges, function, &mut layout, &mut memories);
    Ok((memories, layout))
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

/// The largest power of two, up to the widest word, that divides both numbers.
pub(super) fn alignment(align: u64, offset: u64) -> u64 {
    1 << (align | offset | WIDEST).trailing_zeros()
}

/// A word is as wide as the widest aligned load or store. A copy moves a word at a time, or less.
fn choose_words(
    graph: &Graph,
    ranges: &Ranges,
    accesses: &[Touch],
    layout: &mut Layout,
    memories: &mut Memories,
) {
    let (types, list) = (graph.types(), &mut memories.list);
    let mut copies = Vec::new();
    for touch in accesses {
        let (ty, access) = match graph.op(touch.node) {
            Some(&Op::Load(ty, access)) => (ty, access),
            Some(&Op::Store(access)) => (graph.ty(graph.input(touch.node, 1)), access),
            _ => {
                copies.push(touch);
                continue;
            }
        };
        let align = layout.alignment(touch.pointer, access.align.into());
        let piece = |(ty, offset)| alignment(align, offset).min(1 << types.store_size(ty).ilog2());
        let widest = scalars(types, ty).into_iter().map(piece).max().unwrap_or(1);
        for number in layout.memories(touch.pointer) {
            list[number].word = list[number].word.max(widest);
        }
    }
    for touch in &copies {
        let zeros = ranges.facts(graph.input(touch.node, 2)).map_or(0, |length| length.zeros());
        let operand = usize::from(!touch.writes);
        let words = layout.memories(touch.pointer).into_iter().map(|number| list[number].word);
        let align = layout.alignment(touch.pointer, stated_alignment(graph, touch.node, operand));
        let step = words.fold(alignment(align, !zeros), alignment);
        layout
            .steps
            .entry(touch.node)
            .and_modify(|other| *other = step.min(*other))
            .or_insert(step);
    }
    let is_typed: Vec<bool> = list.iter().map(|memory| memory.word > 0).collect();
    for touch in copies {
        for number in layout.memories(touch.pointer).into_iter().filter(|&n| !is_typed[n]) {
            list[number].word = list[number].word.max(layout.steps[&touch.node]);
        }
    }
    list.iter_mut().for_each(|memory| memory.word = memory.word.max(1));
}

/// Adds the console as the last memory, if anything is printed.
fn open_console(
    graph: &Graph,
    nodes: &[Node],
    layout: &mut Layout,
    memories: &mut Memories,
) -> Result {
    let mut numbers = HashMap::new();
    for &call in nodes.iter().filter(|&&node| library(graph, node) == Some(Library::Print)) {
        let callee = graph.callee(call).expect("a library function has a symbol");
        let mut message = vec![symbol_name(graph, callee).as_bytes().to_vec()];
        for argument in graph.inputs(call).skip(1).filter(|&value| !graph.ty(value).is_state()) {
            let is_number = graph.types().width(graph.ty(argument)).is_some_and(|bits| bits <= 64);
            let is_constant = |&node: &Node| match graph.kind(node) {
                NodeKind::Delta(symbol) => symbol.traits.contains(Traits::CONSTANT),
                _ => false,
            };
            match graph.symbol_node(argument).filter(is_constant) {
                Some(string) => {
                    message.push(
                        contents(graph, layout, string)?
                            .into_iter()
                            .take_while(|&byte| byte != 0)
                            .collect(),
                    );
                }
                None if is_number => {}
                None => {
                    return Err(Error::new("hardware prints only integers and string literals")
                        .at_node(graph, call));
                }
            }
        }
        let number = *numbers.entry(message.clone()).or_insert_with(|| {
            memories.messages.push(message);
            memories.messages.len() - 1
        });
        layout.messages.insert(call, number);
    }
    if !memories.messages.is_empty() {
        let console = memories.add("console", Place::Console);
        memories.list[console].word = WIDEST;
    }
    Ok(())
}

/// Each memory that is written is a group. If an access outside is volatile, all the outside
/// memories are one.
fn choose_groups(accesses: &[Touch], layout: &Layout, memories: &mut Memories) {
    let Memories { list, groups, .. } = memories;
    let mut is_written: Vec<bool> =
        list.iter().map(|memory| memory.place == Place::Console).collect();
    let mut is_volatile = false;
    for touch in accesses {
        for number in layout.memories(touch.pointer) {
            is_written[number] |= touch.writes;
            is_volatile |= touch.ordered && list[number].is_outside();
        }
    }
    *groups = usize::from(is_volatile);
    for (memory, is_written) in list.iter_mut().zip(is_written) {
        memory.is_volatile = is_volatile && memory.is_outside();
        if memory.is_volatile {
            memory.group = Some(0);
        } else if is_written {
            memory.group = Some(*groups);
            *groups += 1;
        }
    }
}
