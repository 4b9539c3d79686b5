//! Gives every object a memory, and every memory its word, its order and its contents.
//!
//! An outside object has a port of its own. Objects on the chip share a RAM only if one access may
//! reach either. A pointer is the number of its memory plus 1, which is its *tag*, and an offset.

mod hazards;
mod objects;
mod strays;

use hashbrown::{HashMap, HashSet};
use petgraph::unionfind::UnionFind;

pub(super) use self::objects::{Object, Objects};
use super::error::{Error, Result};
use super::prepare::{Library, library};
use super::symbol_name;
use crate::analysis::Ranges;
use crate::analysis::dependence::Span;
use crate::analysis::memory::{Touch, stated_alignment, touches};
use crate::interp::initial_bytes;
use crate::ir::{Graph, Node, NodeKind, Op, Traits, Type, TypeKind, Types, Value, deeper};

/// The bytes in the widest word.
const WIDEST: u64 = 8;
/// The most bytes in a memory on the chip.
const MOST_BYTES: u64 = 1 << 24;

/// Where a memory is.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// Behind the parameter at this index.
    Parameter(usize),
    /// In the variable of this name, which other code uses too.
    Global(String),
    /// What is printed is stored here, at the number of its message.
    Console,
    /// On the chip, with these first contents.
    Chip(Vec<u8>),
}

#[derive(Clone, Debug)]
pub(super) struct Memory {
    pub name: String,
    pub place: Place,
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
    fn new(name: String, place: Place) -> Memory {
        Memory { name, place, word: 0, address_bits: 1, group: None, is_volatile: false, queue: 0 }
    }

    /// Its bytes on the chip.
    pub fn size(&self) -> u64 {
        if let Place::Chip(bytes) = &self.place { bytes.len() as u64 } else { 0 }
    }

    pub fn is_outside(&self) -> bool {
        !matches!(self.place, Place::Chip(_))
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Memories {
    pub list: Vec<Memory>,
    pub groups: usize,
    /// For each address of the console: the function that prints, then its strings.
    pub messages: Vec<Vec<Vec<u8>>>,
    /// Whether pointers are read from or written to outside memories.
    pub shares_pointers: bool,
}

/// What lowering must know of the function's pointers and accesses.
pub(super) struct Layout {
    objects: Objects,
    /// For each object, its memory and its offset there.
    homes: Vec<(usize, u64)>,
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
        let (memory, offset) = self.homes[self.objects.targets(value)[0]];
        (memory as u32 + 1, offset)
    }

    /// The address of a symbol as a number: the tag times 2 to the 32, plus the offset.
    fn number(&self, symbol: Node) -> u64 {
        let index = self.objects.list.get_index_of(&Object::Node(symbol));
        index.map_or(0, |index| ((self.homes[index].0 as u64 + 1) << 32) + self.homes[index].1)
    }
}

pub(super) fn plan(graph: &Graph, function: Node) -> Result<(Memories, Layout)> {
    let objects = Objects::new(graph, function);
    let nodes: Vec<Node> = graph.nodes_within(graph.body(function)).collect();
    let accesses: Vec<Touch> = nodes.iter().flat_map(|&node| touches(graph, node)).collect();
    let (steps, messages, checked, spans) = Default::default();
    let mut layout = Layout { objects, homes: Vec::new(), steps, messages, checked, spans };
    let mut memories = Memories::default();
    strays::refuse(graph, function, &layout.objects, &nodes, &accesses)?;
    settle(graph, function, &accesses, &mut layout, &mut memories)?;
    fill(graph, &layout, &mut memories)?;
    let ranges = Ranges::new(graph);
    choose_words(graph, &ranges, &accesses, &mut layout, &mut memories);
    open_console(graph, &nodes, &mut layout, &mut memories)?;
    choose_groups(&accesses, &layout, &mut memories);
    hazards::find(graph, &ranges, function, &mut layout, &mut memories);
    memories.shares_pointers = accesses.iter().any(|touch| shares_pointer(graph, &layout, touch));
    Ok((memories, layout))
}

/// Gives each object its home.
fn settle(
    graph: &Graph,
    function: Node,
    accesses: &[Touch],
    layout: &mut Layout,
    memories: &mut Memories,
) -> Result {
    let Layout { objects, homes, .. } = layout;
    let mut sharing = UnionFind::<usize>::new(objects.list.len());
    for touch in accesses {
        let mut inside = objects.targets(touch.pointer);
        inside.retain(|&object| !objects.is_outside[object]);
        inside.windows(2).for_each(|pair| _ = sharing.union(pair[0], pair[1]));
    }
    let mut numbers = HashMap::new();
    for (index, &object) in objects.list.iter().enumerate() {
        let name = object_name(graph, function, object);
        let number = *numbers.entry(sharing.find(index)).or_insert_with(|| {
            let place = match object {
                Object::Parameter(index) => Place::Parameter(index),
                Object::Node(_) if objects.is_outside[index] => Place::Global(name.clone()),
                Object::Node(_) => Place::Chip(Vec::new()),
            };
            memories.list.push(Memory::new(name.clone(), place));
            memories.list.len() - 1
        });
        let (Place::Chip(bytes), Object::Node(node)) = (&mut memories.list[number].place, object)
        else {
            homes.push((number, 0));
            continue;
        };
        let size = match (graph.op(node), graph.kind(node)) {
            (Some(&Op::Alloca { ty, .. }), _) => graph.types().size(ty),
            (_, NodeKind::Delta(symbol)) => graph.types().size(symbol.ty),
            _ => 1,
        };
        let start = (bytes.len() as u64).next_multiple_of(WIDEST);
        if start.saturating_add(size) > MOST_BYTES {
            let message = format!(
                "`{name}` is past the limit of {MOST_BYTES} bytes for a memory on the chip"
            );
            return Err(Error::new(message).at(graph, node).with_help("pass it as a parameter"));
        }
        bytes.resize((start + size) as usize, 0);
        homes.push((number, start));
    }
    Ok(())
}

fn object_name(graph: &Graph, function: Node, object: Object) -> String {
    let (value, otherwise) = match object {
        Object::Node(node) if graph.symbol(node).is_some() => {
            return symbol_name(graph, node).into();
        }
        Object::Node(node) => (graph.output(node, 0), "local".to_owned()),
        Object::Parameter(index) => {
            (graph.arguments(graph.body(function))[index], format!("arg{index}"))
        }
    };
    graph.name(value).map_or(otherwise, |name| graph.text(name).to_owned())
}

fn contents(graph: &Graph, layout: &Layout, delta: Node) -> Result<Vec<u8>> {
    let address = |input| graph.symbol_node(input).map_or(0, |node| layout.number(node));
    Ok(initial_bytes(graph, delta, address)?)
}

fn fill(graph: &Graph, layout: &Layout, memories: &mut Memories) -> Result {
    for (&object, &(number, start)) in layout.objects.list.iter().zip(&layout.homes) {
        if let (Object::Node(node), Place::Chip(bytes)) = (object, &mut memories.list[number].place)
            && matches!(graph.kind(node), NodeKind::Delta(_))
        {
            let contents = contents(graph, layout, node)?;
            bytes[start as usize..][..contents.len()].copy_from_slice(&contents);
        }
    }
    Ok(())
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
        let piece = |(ty, offset)| {
            alignment(access.align.into(), offset).min(1 << types.store_size(ty).ilog2())
        };
        let widest = scalars(types, ty).into_iter().map(piece).max().unwrap_or(1);
        for number in layout.memories(touch.pointer) {
            list[number].word = list[number].word.max(widest);
        }
    }
    for touch in &copies {
        let zeros = ranges.facts(graph.input(touch.node, 2)).map_or(0, |length| length.zeros());
        let operand = usize::from(!touch.writes);
        let words = layout.memories(touch.pointer).into_iter().map(|number| list[number].word);
        let step =
            words.fold(alignment(stated_alignment(graph, touch.node, operand), !zeros), alignment);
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
                        .at(graph, call));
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
        memories
            .list
            .push(Memory { word: WIDEST, ..Memory::new("console".into(), Place::Console) });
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

fn shares_pointer(graph: &Graph, layout: &Layout, touch: &Touch) -> bool {
    let objects = &layout.objects;
    let holds_pointer = |value: Value| {
        scalars(graph.types(), graph.ty(value)).iter().any(|&(ty, _)| ty == Type::PTR)
    };
    let is_outside = || objects.targets(touch.pointer).into_iter().any(|o| objects.is_outside[o]);
    match graph.op(touch.node) {
        Some(Op::Load(..)) => {
            let value = graph.output(touch.node, 0);
            holds_pointer(value) && objects.is_from_outside(value)
        }
        Some(Op::Store(_)) => {
            let value = graph.input(touch.node, 1);
            objects.is_address(value) && is_outside()
        }
        _ => touch.writes && objects.copies_address(graph, touch.node) && is_outside(),
    }
}
