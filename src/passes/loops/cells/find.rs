//! Finds the cells that can stay in variables.

use hashbrown::{DefaultHashBuilder, HashMap, HashSet};
use indexmap::IndexMap;

use crate::analysis::dependence::DependenceTest;
use crate::analysis::memory::{Effects, Footprint, Place, Places, Pointers, Touch, touches};
use crate::analysis::nest::{holds, only_var, varies};
use crate::ir::{Graph, Node, Op, Region, Type, Value};
use crate::passes::memory::initializer::variable;
use crate::passes::memory::table::Bytes;

/// Bigger loops are left to the loops inside them, which keeps a deep nest linear.
const NODES: usize = 4096;
/// The most cells of one loop that are checked against its other accesses.
const CELLS: usize = 128;

/// A cell that can stay in a variable while `theta` runs.
pub(super) struct Cell {
    pub theta: Node,
    /// The address is `pointer`, which is from outside the loop, plus `offset`.
    pub pointer: Value,
    pub offset: i64,
    pub ty: Type,
    pub align: u32,
    pub accesses: Vec<Touch>,
    pub fetch: When,
    pub write_back: When,
    /// Whether its stores stay, and also set the variable.
    pub is_written_through: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum When {
    Never,
    IfNeeded,
    Always,
}

/// What it takes to find lazy cells.
pub(super) struct Lazy<'a> {
    pub is_inert: fn(&Graph, Node) -> bool,
    pub test: DependenceTest<'a>,
}

/// All that a loop does to memory.
#[derive(Default)]
struct Survey {
    regions: HashSet<Region>,
    sites: Vec<(Touch, Bytes)>,
    calls: Footprint,
}

pub(super) struct Finder<'a> {
    graph: &'a Graph,
    pointers: &'a Pointers,
    effects: &'a Effects,
    lazy: Option<Lazy<'a>>,
    writes_through: bool,
    places: Places,
    /// The accesses that a loop further out takes care of.
    taken: HashSet<Node>,
}

impl<'a> Finder<'a> {
    pub(super) fn new(
        graph: &'a Graph,
        pointers: &'a Pointers,
        effects: &'a Effects,
        lazy: Option<Lazy<'a>>,
        writes_through: bool,
    ) -> Self {
        let (places, taken) = (Places::default(), HashSet::new());
        Finder { graph, pointers, effects, lazy, writes_through, places, taken }
    }

    /// The cells of the loops of `function`, those of outer loops first.
    pub(super) fn cells(mut self, function: Node) -> Vec<Cell> {
        let (graph, mut cells) = (self.graph, Vec::new());
        let has_one_state = |&theta: &Node| only_var(graph, theta, Type::MEM).is_some();
        for theta in small_loops(graph, function).into_iter().filter(has_one_state) {
            let survey = self.survey(theta);
            let mut groups: IndexMap<Place, Vec<usize>, DefaultHashBuilder> = IndexMap::default();
            for (index, (_, bytes)) in survey.sites.iter().enumerate() {
                groups.entry(bytes.place).or_default().push(index);
            }
            for group in groups.values().take(CELLS) {
                if let Some(cell) = self.cell(theta, &survey, group) {
                    let gone =
                        cell.accesses.iter().filter(|it| !(it.writes && cell.is_written_through));
                    self.taken.extend(gone.map(|touch| touch.node));
                    cells.push(cell);
                }
            }
        }
        cells
    }

    fn survey(&mut self, theta: Node) -> Survey {
        let graph = self.graph;
        let (mut survey, mut pending) = (Survey::default(), vec![graph.body(theta)]);
        while let Some(region) = pending.pop() {
            survey.regions.insert(region);
            for node in graph.nodes(region).filter(|node| !self.taken.contains(node)) {
                pending.extend(graph.regions(node));
                if let Some(call) = self.effects.beyond_operands(graph, node)
                    && !self.lazy.as_ref().is_some_and(|lazy| (lazy.is_inert)(graph, node))
                {
                    survey.calls.add(call);
                }
                for touch in touches(graph, node) {
                    let bytes = Bytes::of(graph, self.pointers, &mut self.places, &touch);
                    survey.sites.push((touch, bytes));
                }
            }
        }
        survey
    }

    fn cell(&mut self, theta: Node, survey: &Survey, group: &[usize]) -> Option<Cell> {
        let (graph, (first, bytes)) = (self.graph, &survey.sites[group[0]]);
        let base = bytes.place.base;
        let plain =
            self.places.is_plain(base).then(|| (self.places.pointer(base), bytes.place.offset));
        let mut addresses = [(graph.source(first.pointer), 0)].into_iter().chain(plain);
        let (pointer, offset) =
            addresses.find(|a| !survey.regions.contains(&graph.region_of(a.0)))?;

        let accesses: Vec<Touch> = group.iter().map(|&index| survey.sites[index].0).collect();
        let (ty, mut align) = plain_access(graph, first.node)?;
        for access in &accesses {
            align = align.min(plain_access(graph, access.node).filter(|other| other.0 == ty)?.1);
        }
        let is_written = accesses.iter().any(|access| access.writes);
        let is_updated = is_written && accesses.iter().any(|access| !access.writes);
        let site = &survey.sites[group[0]];
        let is_alone = self.is_alone(theta, survey, site, is_written);
        let may_write_through = self.writes_through && is_updated;
        if !is_alone && (!may_write_through || !self.is_alone(theta, survey, site, false)) {
            return None;
        }

        // The new load must not trap, and the new store must not be one that a thread could miss.
        let always = || accesses.iter().filter(|it| graph.parent(it.node) == graph.body(theta));
        let is_sure = always().any(|it| !graph.is_held_back(it.node));
        // What an access promises of its address holds only if it runs.
        let known_align = || {
            let (range, (size, start)) = (bytes.range()?, extent(graph, plain?.0)?);
            (0 <= range.start && range.end as u64 <= size)
                .then(|| 1 << (start | u64::from(align) | range.start as u64).trailing_zeros())
        };
        let is_private = bytes.target.is_local && bytes.target.class != self.pointers.escaped();
        let can_store = !is_written || is_private || always().any(|access| access.writes);
        let eager_align = if is_sure { Some(align) } else { known_align() };
        let is_written_through = may_write_through && !(is_alone && can_store);
        let (align, fetch, write_back) = match eager_align.filter(|_| can_store) {
            _ if is_written_through => (eager_align?, When::Always, When::Never),
            Some(align) => (align, When::Always, When::Always),
            None => {
                let is_scalar = ty == Type::PTR || graph.types().width(ty).is_some();
                if self.lazy.is_none() || !is_scalar || !is_updated {
                    return None;
                }
                (align, if is_sure { When::Always } else { When::IfNeeded }, When::IfNeeded)
            }
        };
        let write_back = if is_written { write_back } else { When::Never };
        Some(Cell {
            theta,
            pointer,
            offset,
            ty,
            align,
            accesses,
            fetch,
            write_back,
            is_written_through,
        })
    }

    /// Whether nothing else in the loop writes the cell of `own`, nor reads it if it changes.
    fn is_alone(
        &mut self,
        theta: Node,
        survey: &Survey,
        (own, bytes): &(Touch, Bytes),
        is_written: bool,
    ) -> bool {
        let Some(range) = bytes.range() else { return false };
        let interferes = |(touch, other): &&(Touch, Bytes)| {
            let overlaps = match other.range().filter(|_| other.place.base == bytes.place.base) {
                Some(other) => other.start < range.end && range.start < other.end,
                None => other.target.may_overlap(bytes.target),
            };
            overlaps && other.place != bytes.place && (is_written || touch.writes)
        };
        let calls_interfere = survey.calls.writes.may_overlap(bytes.target)
            || (is_written && survey.calls.reads.may_overlap(bytes.target));
        let mut rivals = survey.sites.iter().filter(interferes);
        !calls_interfere
            && rivals.all(|(other, _)| self.may_touch(theta, other, own) == Some(false))
    }

    /// Whether `other` may touch the cell of `own`, if the dependence test can be asked.
    fn may_touch(&mut self, theta: Node, other: &Touch, own: &Touch) -> Option<bool> {
        let (graph, test) = (self.graph, &mut self.lazy.as_mut()?.test);
        // The cell's span is from outside the loop, so every iteration has a later one for it.
        let pointer = Some(graph.source(own.pointer)).filter(|&it| !holds(graph, theta, it))?;
        let (own, other) = (test.span(pointer, own.size?), test.span(other.pointer, other.size?));
        let is_inside = |atom| varies(graph, theta, atom);
        (other.base() == own.base()).then(|| test.may_meet(theta, [&other, &own], &is_inside))
    }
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
pub(crate) fn extent(graph: &Graph, pointer: Value) -> Option<(u64, u64)> {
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
