//! Which memory each object lies in, where, and what that memory holds at first.

use hashbrown::HashMap;
use petgraph::unionfind::UnionFind;

use super::scratch::half;
use super::storage;
use super::{Layout, Memories, Memory, Numbering, Object, Objects, Place, Reach, Variable, WIDEST};
use crate::analysis::memory::Touch;
use crate::error::{Error, Result};
use crate::hls::symbol_name;
use crate::interp::initial_bytes;
use crate::ir::{Constant, Graph, Node, NodeKind, Op, Traits, TypeKind, source_name};

/// The most bytes in a memory on the chip, and in the shared one.
const MOST_BYTES: u64 = 1 << 24;
const MOST_SHARED_BYTES: u64 = 1 << 31;
/// A variable of up to this many bytes that is no array is kept in registers. Every integer is.
const MOST_REGISTER_BYTES: u64 = 128;

/// Gives each object its home.
pub(super) fn settle(
    graph: &Graph,
    function: Node,
    accesses: &[Touch],
    layout: &mut Layout,
    memories: &mut Memories,
) -> Result {
    let Layout { objects, homes, .. } = layout;
    let (company, mut numbers) = (company(graph, objects, accesses), HashMap::new());
    for (index, &object) in objects.list.iter().enumerate() {
        let name = object_name(graph, function, object);
        let number = *numbers.entry(company.find(index)).or_insert_with(|| {
            let (name, place) = match (objects.reach[index], object) {
                (Reach::Shared, _) => ("memory", Place::Shared),
                (_, Object::Parameter(_)) => (&*name, Place::Parameter),
                (Reach::Port, _) => (&*name, Place::Global),
                (Reach::Hosted, _) => (&*name, Place::Hosted),
                (Reach::Private, _) => (&*name, Place::Chip),
            };
            memories.add(name, place)
        });
        let memory = &mut memories.list[number];
        let start = match object {
            Object::Node(node) => {
                admit(graph, memory, node, name).map_err(|e| e.at_node(graph, node))?
            }
            Object::Parameter(index) => {
                memory.parameters.push(index);
                0
            }
        };
        Numbering::of(graph).check(&memory.name, memory.tag, memory.size)?;
        memory.is_registers = !memory.is_outside() && is_register(graph, object);
        memory.storage = storage::asked(graph, function, object).unwrap_or(memory.storage);
        homes.push((number, memory.tag, start));
    }
    fill(graph, layout, memories)
}

/// The sets of objects that lie in one memory.
fn company(graph: &Graph, objects: &Objects, accesses: &[Touch]) -> UnionFind<usize> {
    let mut company = UnionFind::new(objects.list.len());
    let mut unite =
        |all: Vec<usize>| all.windows(2).for_each(|pair| _ = company.union(pair[0], pair[1]));
    unite((0..objects.list.len()).filter(|&o| objects.reach[o] == Reach::Shared).collect());
    for touch in accesses {
        let mut inside = objects.targets(touch.pointer);
        inside.retain(|&o| {
            objects.reach[o] == Reach::Private && !is_register(graph, objects.list[o])
        });
        unite(inside);
    }
    company
}

fn is_register(graph: &Graph, object: Object) -> bool {
    let (Object::Node(node), types) = (object, graph.types()) else { return false };
    let NodeKind::Delta(symbol) = graph.kind(node) else { return false };
    !symbol.traits.contains(Traits::CONSTANT)
        && !matches!(types.kind(symbol.ty), TypeKind::Array(..))
        && types.size(symbol.ty) <= MOST_REGISTER_BYTES
}

/// Makes room for a symbol or an `alloca` at the end of `memory`, and gives its offset.
fn admit(graph: &Graph, memory: &mut Memory, node: Node, name: String) -> Result<u64> {
    let types = graph.types();
    let variable = graph.symbol(node).filter(|symbol| types.signature(symbol.ty).is_none());
    let (size, align) = match (graph.op(node), variable) {
        (Some(&Op::Alloca { ty, align }), _) => (types.size(ty), align),
        (_, Some(symbol)) => (types.size(symbol.ty), symbol.align),
        _ => (1, 1),
    };
    // Address 0 of the shared memory is null.
    let is_shared = memory.place == Place::Shared;
    let start = memory.size.max(is_shared.into()).next_multiple_of(WIDEST.max(align.into()));
    memory.size = start.saturating_add(half(graph, node).map_or(size, |half| 2 * half));
    let past = |limit: u64, place: &str| {
        Error::new(format!("`{name}` is past the limit of {limit} bytes for {place}"))
    };
    if !memory.is_outside() && memory.size > MOST_BYTES {
        return Err(past(MOST_BYTES, "a memory on the chip").with_help("pass it as a parameter"));
    }
    if is_shared && memory.size > MOST_SHARED_BYTES {
        return Err(past(MOST_SHARED_BYTES, "the shared memory"));
    }
    if is_shared && size == 0 && matches!(graph.kind(node), NodeKind::Import(_)) {
        let message = format!("`{name}` needs room in the shared memory, but has no size");
        return Err(Error::new(message).with_help("declare it with its length"));
    }
    memory.variables.extend(variable.map(|_| Variable {
        name,
        symbol: symbol_name(graph, node).into(),
        start,
        size,
    }));
    Ok(start)
}

fn fill(graph: &Graph, layout: &Layout, memories: &mut Memories) -> Result {
    for (&object, &(number, _, start)) in layout.objects.list.iter().zip(&layout.homes) {
        let (memory, start) = (&mut memories.list[number], start as usize);
        if !memory.is_outside() {
            memory.contents.resize(memory.size as usize, 0);
        }
        if let Object::Node(node) = object
            && has_initial_value(graph, node)
        {
            let own = contents(graph, layout, node)?;
            memory.contents.resize(memory.contents.len().max(start + own.len()), 0);
            memory.contents[start..][..own.len()].copy_from_slice(&own);
        }
    }
    Ok(())
}

/// Whether `node` is a variable that the program defines, as something other than zeros.
pub(in crate::hls) fn has_initial_value(graph: &Graph, node: Node) -> bool {
    matches!(graph.kind(node), NodeKind::Delta(_))
        && match graph.constant(graph.result(graph.body(node), 0)) {
            Some(Constant::Zero | Constant::Undef | Constant::Poison) => false,
            Some(Constant::Bits(bits)) => !bits.is_zero(),
            _ => true,
        }
}

pub(super) fn contents(graph: &Graph, layout: &Layout, delta: Node) -> Result<Vec<u8>> {
    let address = |input| graph.symbol_node(input).map_or(0, |node| layout.number(graph, node));
    Ok(initial_bytes(graph, delta, address)?)
}

fn object_name(graph: &Graph, function: Node, object: Object) -> String {
    match object {
        Object::Node(node) => node_name(graph, node),
        Object::Parameter(index) => {
            let name = graph.name(graph.arguments(graph.body(function))[index]);
            name.map_or(format!("arg{index}"), |name| graph.text(name).to_owned())
        }
    }
}

/// What the source calls a symbol or an `alloca`.
pub(in crate::hls) fn node_name(graph: &Graph, node: Node) -> String {
    match graph.symbol(node) {
        Some(_) => source_name(symbol_name(graph, node)).into(),
        None => graph.name(graph.output(node, 0)).map_or("local", |name| graph.text(name)).into(),
    }
}
