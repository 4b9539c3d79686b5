//! Keeps a cell in a variable while a loop runs: it is loaded before, and stored after if the loop
//! changes it.
//!
//! The address must not change, and nothing else in the loop may write the cell, nor read it if it
//! changes. The accesses are pointed at a new `alloca`, which is then promoted.

use hashbrown::{DefaultHashBuilder, HashMap, HashSet};
use indexmap::IndexMap;

use crate::analysis::memory::{Effects, Footprint, Place, Places, Pointers, Touch, touches};
use crate::ir::{Access, Graph, LoopVar, Node, Op, Region, Router, Type, Use, Value, Values};
use crate::passes::memory::edit::{displace, name_of};
use crate::passes::memory::initializer::variable;
use crate::passes::memory::promote::promote;
use crate::passes::memory::table::Bytes;
use crate::passes::motion::functions;

/// Bigger loops are left to the loops inside them, which keeps a deep nest linear.
const NODES: usize = 4096;
/// The most cells of one loop that are checked against its other accesses.
const CELLS: usize = 128;

pub(crate) fn run(graph: &mut Graph) {
    let pointers = Pointers::new(graph);
    let effects = Effects::new(graph, &pointers);
    for function in functions(graph) {
        let (places, router) = (Places::default(), Router::default());
        let mut lifter = Lifter {
            pointers: &pointers,
            effects: &effects,
            places,
            router,
            lifted: HashSet::new(),
        };
        let thetas = small_loops(graph, function);
        let allocas: Vec<Node> =
            thetas.into_iter().flat_map(|theta| lifter.theta(graph, theta)).collect();
        promote(graph, function, &allocas);
    }
}

/// All that a loop does to memory.
#[derive(Default)]
struct Survey {
    regions: HashSet<Region>,
    sites: Vec<(Touch, Bytes)>,
    calls: Footprint,
}

/// A cell that can stay in a variable.
struct Cell {
    /// The address is `pointer`, which is from outside the loop, plus `offset`.
    pointer: Value,
    offset: i64,
    ty: Type,
    align: u32,
    accesses: Vec<Node>,
    is_written: bool,
}

struct Lifter<'a> {
    pointers: &'a Pointers,
    effects: &'a Effects,
    places: Places,
    router: Router,
    /// The accesses that a loop further out has taken care of.
    lifted: HashSet<Node>,
}

impl Lifter<'_> {
    /// Returns the new `alloca`s.
    fn theta(&mut self, graph: &mut Graph, theta: Node) -> Vec<Node> {
        let Some(memory) = only_var(graph, theta, Type::MEM) else { return Vec::new() };
        let survey = self.survey(graph, theta);
        let mut groups: IndexMap<Place, Vec<usize>, DefaultHashBuilder> = IndexMap::default();
        for (index, (_, bytes)) in survey.sites.iter().enumerate() {
            groups.entry(bytes.place).or_default().push(index);
        }
        let cells =
            groups.values().take(CELLS).filter_map(|group| self.cell(graph, theta, &survey, group));
        let cells: Vec<Cell> = cells.collect();
        cells.iter().map(|cell| self.lift(graph, theta, memory.index, cell)).collect()
    }

    fn survey(&mut self, graph: &Graph, theta: Node) -> Survey {
        let (mut survey, mut pending) = (Survey::default(), vec![graph.body(theta)]);
        while let Some(region) = pending.pop() {
            survey.regions.insert(region);
            for node in graph.nodes(region).filter(|node| !self.lifted.contains(node)) {
                pending.extend(graph.regions(node));
                self.effects.beyond_operands(graph, node).inspect(|call| survey.calls.add(call));
                for touch in touches(graph, node) {
                    survey
                        .sites
                        .push((touch, Bytes::of(graph, self.pointers, &mut self.places, &touch)));
                }
            }
        }
        survey
    }

    fn cell(&self, graph: &Graph, theta: Node, survey: &Survey, group: &[usize]) -> Option<Cell> {
        let (first, bytes) = &survey.sites[group[0]];
        let base = bytes.place.base;
        let plain =
            self.places.is_plain(base).then(|| (self.places.pointer(base), bytes.place.offset));
        let mut addresses = [(graph.source(first.pointer), 0)].into_iter().chain(plain);
        let (pointer, offset) =
            addresses.find(|a| !survey.regions.contains(&graph.region_of(a.0)))?;

        let accesses: Vec<Node> = group.iter().map(|&index| survey.sites[index].0.node).collect();
        let (ty, mut align) = plain_access(graph, first.node)?;
        for &access in &accesses {
            align = align.min(plain_access(graph, access).filter(|other| other.0 == ty)?.1);
        }
        let is_written = group.iter().any(|&index| survey.sites[index].0.writes);
        let range = bytes.range()?;
        let interferes = |(touch, other): &(Touch, Bytes)| {
            let overlaps = match other.range().filter(|_| other.place.base == base) {
                Some(other) => other.start < range.end && range.start < other.end,
                None => other.target.may_overlap(bytes.target),
            };
            overlaps && other.place != bytes.place && (is_written || touch.writes)
        };
        let calls_interfere = survey.calls.writes.may_overlap(bytes.target)
            || (is_written && survey.calls.reads.may_overlap(bytes.target));
        if calls_interfere || survey.sites.iter().any(interferes) {
            return None;
        }

        // The new load must not trap, and the new store must not be one that a thread could miss.
        let always =
            || accesses.iter().filter(|&&access| graph.parent(access) == graph.body(theta));
        let runs_first =
            |&access: &Node| graph.anchor(access).is_none_or(|io| graph.producer(io).is_none());
        if !always().any(runs_first) {
            // What an access promises of its address holds only if it runs.
            let (size, start) = extent(graph, plain?.0)?;
            (0 <= range.start && range.end as u64 <= size).then_some(())?;
            align = 1 << (start | u64::from(align) | range.start as u64).trailing_zeros();
        }
        let is_private = bytes.target.is_local && bytes.target.class != self.pointers.escaped();
        let can_store =
            is_private || always().any(|&access| matches!(graph.op(access), Some(Op::Store(_))));
        (can_store || !is_written).then_some(Cell {
            pointer,
            offset,
            ty,
            align,
            accesses,
            is_written,
        })
    }

    fn lift(&mut self, graph: &mut Graph, theta: Node, memory: usize, cell: &Cell) -> Node {
        let (region, io) = (graph.parent(theta), only_var(graph, theta, Type::IO));
        let pointer =
            self.router.route(graph, cell.pointer, region).expect("the pointer is from outside");
        let address = displace(graph, pointer, cell.offset);
        let alloca = graph.add_op(region, Op::Alloca { ty: cell.ty, align: cell.align }, &[]);
        let slot = graph.output(alloca, 0);
        graph.set_name(slot, name_of(graph, cell.pointer));
        for &access in &cell.accesses {
            let inner = self
                .router
                .route(graph, slot, graph.parent(access))
                .expect("the access is in the loop");
            graph.set_origin(Use::Input(access, 0), inner);
            self.lifted.insert(access);
        }

        let (_, state) =
            copy(graph, cell, [slot, address], graph.input(theta, memory), io.map(|io| io.initial));
        graph.set_origin(Use::Input(theta, memory as u32), state);
        if cell.is_written {
            let after = graph.output(theta, memory);
            let (load, state) = copy(graph, cell, [address, slot], after, io.map(|io| io.output));
            graph.divert(after, state);
            graph.set_origin(Use::Input(load, 1), after);
        }
        alloca
    }
}

/// Adds a load and a store after `state`. Returns the load, and the state after the store.
fn copy(
    graph: &mut Graph,
    cell: &Cell,
    [to, from]: [Value; 2],
    state: Value,
    anchor: Option<Value>,
) -> (Node, Value) {
    let (region, access) = (graph.region_of(to), Access::plain(cell.align));
    let anchored = |operands: &[Value]| operands.iter().copied().chain(anchor).collect::<Values>();
    let load = graph.add_op(region, Op::Load(cell.ty, access), &anchored(&[from, state]));
    let operands = anchored(&[to, graph.output(load, 0), graph.output(load, 1)]);
    let store = graph.add_op(region, Op::Store(access), &operands);
    for node in [load, store] {
        graph.set_location(node, graph.location(cell.accesses[0]));
    }
    (load, graph.output(store, 0))
}

fn only_var(graph: &Graph, theta: Node, ty: Type) -> Option<LoopVar> {
    let mut vars = graph.loop_vars(theta).filter(|var| graph.ty(var.argument) == ty);
    vars.next().filter(|_| vars.next().is_none())
}

/// The type and alignment of a load or store that is neither volatile nor atomic.
fn plain_access(graph: &Graph, node: Node) -> Option<(Type, u32)> {
    let (ty, access) = match *graph.op(node)? {
        Op::Load(ty, access) => (ty, access),
        Op::Store(access) => (graph.ty(graph.input(node, 1)), access),
        _ => return None,
    };
    (!access.is_ordered() && graph.types().size(ty) > 0).then_some((ty, access.align))
}

/// The size and alignment of the global or `alloca` whose address `pointer` is.
fn extent(graph: &Graph, pointer: Value) -> Option<(u64, u64)> {
    let (ty, align) = match variable(graph, pointer) {
        Some(delta) => graph.symbol(delta).map(|symbol| (symbol.ty, symbol.align))?,
        None => match graph.producer(pointer).filter(|&node| graph.inputs(node).len() == 0) {
            Some(node) if let Some(&Op::Alloca { ty, align }) = graph.op(node) => (ty, align),
            _ => return None,
        },
    };
    let types = graph.types();
    Some((types.size(ty), if align == 0 { types.align(ty) } else { align.into() }))
}

/// The loops of `function` that have at most [`NODES`] nodes, each before those that it holds.
fn small_loops(graph: &Graph, function: Node) -> Vec<Node> {
    let regions = graph.regions_within(graph.body(function));
    let mut sizes: HashMap<Region, usize> = HashMap::new();
    for &region in regions.iter().rev() {
        let inside = |node: Node| graph.regions(node).iter().map(|r| sizes[r]).sum::<usize>();
        sizes.insert(region, graph.nodes(region).map(|node| 1 + inside(node)).sum());
    }
    let nodes = regions.iter().flat_map(|&region| graph.nodes(region));
    nodes.filter(|&node| graph.is_theta(node) && sizes[&graph.body(node)] <= NODES).collect()
}
