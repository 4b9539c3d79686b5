//! Keeps a cell in a register while a loop runs, also if only some iterations access it.
//!
//! The pass `loop-cells` must leave `if (c) *count += 1` alone, since the cell may not exist. Here
//! the first access that runs fetches the cell, and it is written back only if it was changed. The
//! cell and those two flags are `alloca`s, for `promote` to make variables of.

use hashbrown::{DefaultHashBuilder, HashSet};
use indexmap::IndexMap;

use super::library;
use crate::analysis::Ranges;
use crate::analysis::dependence::DependenceTest;
use crate::analysis::memory::{Pointers, Touch, touches};
use crate::hls::nest::{holds, only_var, varies};
use crate::ir::{Access, Graph, Location, Node, Op, Region, Router, Type, Use, Value, Values};

/// Loops with more nodes are left to those inside them, which keeps a deep nest linear.
const MOST_NODES: usize = 4096;
/// The most cells of one loop that are checked against its other accesses.
const MOST_CELLS: usize = 32;

struct Cell {
    theta: Node,
    pointer: Value,
    ty: Type,
    align: u32,
    accesses: Vec<Touch>,
    /// Whether the first iteration is sure to access it.
    is_sure: bool,
}

pub(super) fn run(graph: &mut Graph) {
    let (ranges, pointers) = (Ranges::new(graph), Pointers::new(graph));
    let test = DependenceTest::new(graph, &ranges);
    let mut finder = Finder { graph, pointers, test, taken: HashSet::new() };
    let thetas = graph.nodes_within(graph.root()).filter(|&node| graph.is_theta(node));
    let cells: Vec<Cell> = thetas.flat_map(|theta| finder.cells(theta)).collect();
    let mut lifter = Lifter { graph, router: Router::default(), location: None };
    cells.iter().for_each(|cell| lifter.lift(cell));
}

struct Finder<'a> {
    graph: &'a Graph,
    pointers: Pointers,
    test: DependenceTest<'a>,
    /// The accesses that a loop further out takes care of.
    taken: HashSet<Node>,
}

impl Finder<'_> {
    fn cells(&mut self, theta: Node) -> Vec<Cell> {
        let graph = self.graph;
        let nodes: Vec<Node> = graph.nodes_within(graph.body(theta)).take(MOST_NODES).collect();
        let calls = |&node: &Node| {
            matches!(graph.op(node), Some(Op::Call(_))) && library(graph, node).is_none()
        };
        if nodes.len() == MOST_NODES
            || nodes.iter().any(calls)
            || only_var(graph, theta, Type::MEM).is_none()
        {
            return Vec::new();
        }
        let free = nodes.into_iter().filter(|node| !self.taken.contains(node));
        let all: Vec<Touch> = free.flat_map(|node| touches(graph, node)).collect();
        let mut groups: IndexMap<Value, Vec<Touch>, DefaultHashBuilder> = IndexMap::default();
        for touch in all.iter().filter(|touch| !holds(graph, theta, graph.source(touch.pointer))) {
            groups.entry(graph.source(touch.pointer)).or_default().push(*touch);
        }
        let cells = groups.into_values().filter_map(|accesses| cell(graph, theta, accesses));
        let cells: Vec<Cell> =
            cells.take(MOST_CELLS).filter(|cell| self.is_alone(cell, &all)).collect();
        self.taken.extend(cells.iter().flat_map(|cell| &cell.accesses).map(|touch| touch.node));
        cells
    }

    /// Whether no other access of the loop writes the cell, nor reads it if it changes.
    fn is_alone(&mut self, cell: &Cell, all: &[Touch]) -> bool {
        let (graph, theta) = (self.graph, cell.theta);
        let own = self.test.span(cell.pointer, graph.types().store_size(cell.ty) as i64);
        let target = self.pointers.target(cell.pointer);
        let mut rivals = all.iter().filter(|other| {
            graph.source(other.pointer) != cell.pointer
                && (other.writes || cell.is_written())
                && self.pointers.target(other.pointer).may_overlap(target)
        });
        // The cell's span is from outside the loop, so every iteration has a later one for it.
        rivals.all(|other| {
            let span = other.size.map(|size| self.test.span(other.pointer, size));
            span.is_some_and(|span| {
                span.base() == own.base()
                    && !self.test.may_meet(theta, [&span, &own], &|atom| varies(graph, theta, atom))
            })
        })
    }
}

/// The cell of these accesses, if they are plain and alike, and a register pays.
fn cell(graph: &Graph, theta: Node, accesses: Vec<Touch>) -> Option<Cell> {
    let plain = |touch: &Touch| match *graph.op(touch.node).filter(|_| !touch.ordered)? {
        Op::Load(ty, access) => Some((ty, access.align)),
        Op::Store(access) => Some((graph.ty(graph.input(touch.node, 1)), access.align)),
        _ => None,
    };
    let kinds: Vec<(Type, u32)> = accesses.iter().map(plain).collect::<Option<_>>()?;
    let (ty, align) = (kinds[0].0, kinds.iter().map(|kind| kind.1).min()?);
    let is_scalar = ty == Type::PTR || graph.types().width(ty).is_some();
    let is_sure = accesses.iter().any(|touch| {
        graph.parent(touch.node) == graph.body(theta)
            && graph.anchor(touch.node).is_none_or(|io| graph.producer(io).is_none())
    });
    let pointer = graph.source(accesses[0].pointer);
    let cell = Cell { theta, pointer, ty, align, accesses, is_sure };
    let pays = cell.accesses.iter().any(|touch| !touch.writes) && (is_sure || cell.is_written());
    (is_scalar && pays && kinds.iter().all(|kind| kind.0 == ty)).then_some(cell)
}

impl Cell {
    fn is_written(&self) -> bool {
        self.accesses.iter().any(|touch| touch.writes)
    }
}

/// A memory state, and the I/O state that anchors an access there.
#[derive(Clone, Copy)]
struct Point {
    state: Value,
    anchor: Option<Value>,
}

struct Lifter<'a> {
    graph: &'a mut Graph,
    router: Router,
    location: Option<Location>,
}

impl Lifter<'_> {
    fn lift(&mut self, cell: &Cell) {
        let (graph, theta) = (&mut *self.graph, cell.theta);
        self.location = graph.location(cell.accesses[0].node);
        let memory = only_var(graph, theta, Type::MEM).expect("the loop has one state");
        let io = only_var(graph, theta, Type::IO);
        let [slot, is_fetched, is_changed] = [cell.ty, Type::I1, Type::I1].map(|ty| {
            let align = graph.types().align(ty) as u32;
            graph.add_value(graph.parent(theta), Op::Alloca { ty, align }, &[])
        });
        graph.set_name(slot, graph.name(cell.pointer));

        let mut before = Point { state: memory.initial, anchor: io.map(|io| io.initial) };
        if cell.is_sure {
            before = self.copy(cell, [slot, cell.pointer], before);
        }
        before = self.set(is_fetched, cell.is_sure, before);
        before = self.set(is_changed, false, before);
        self.graph.set_origin(Use::Input(theta, memory.index as u32), before.state);

        for &Touch { node, writes, .. } in &cell.accesses {
            let input = 1 + usize::from(writes);
            let mut at =
                Point { state: self.graph.input(node, input), anchor: self.graph.anchor(node) };
            at = match writes {
                true => self.set(is_changed, true, at),
                false => self.copy_if((is_fetched, false), cell, [slot, cell.pointer], at),
            };
            at = self.set(is_fetched, true, at);
            let slot = self.bring(slot, self.graph.parent(node));
            self.graph.set_origin(Use::Input(node, 0), slot);
            self.graph.set_origin(Use::Input(node, input as u32), at.state);
        }

        let users = self.graph.users(memory.output).to_vec();
        let after = Point { state: memory.output, anchor: io.map(|io| io.output) };
        let after = self.copy_if((is_changed, true), cell, [cell.pointer, slot], after);
        users.into_iter().for_each(|user| self.graph.set_origin(user, after.state));
    }

    fn bring(&mut self, value: Value, region: Region) -> Value {
        self.router.route(self.graph, value, region).expect("the value is in scope")
    }

    /// Adds a load or store, and gives its first output and the point after it.
    fn access(&mut self, op: Op, operands: &[Value], at: Point) -> (Value, Point) {
        let region = self.graph.region_of(at.state);
        let operands = operands.iter().copied().chain([at.state]).chain(at.anchor);
        let operands: Values = operands.map(|operand| self.bring(operand, region)).collect();
        let node = self.graph.add_op(region, op, &operands);
        self.graph.set_location(node, self.location);
        let outputs = self.graph.outputs(node);
        (outputs[0], Point { state: outputs[outputs.len() - 1], ..at })
    }

    fn set(&mut self, flag: Value, truth: bool, at: Point) -> Point {
        let truth = self.graph.add_int(self.graph.region_of(at.state), Type::I1, truth.into());
        self.access(Op::Store(Access::plain(1)), &[flag, truth], at).1
    }

    fn copy(&mut self, cell: &Cell, [to, from]: [Value; 2], at: Point) -> Point {
        let align = cell.align.min(self.graph.types().align(cell.ty) as u32);
        let (value, at) = self.access(Op::Load(cell.ty, Access::plain(align)), &[from], at);
        self.access(Op::Store(Access::plain(align)), &[to, value], at).1
    }

    fn copy_if(&mut self, when: (Value, bool), cell: &Cell, ends: [Value; 2], at: Point) -> Point {
        let (flag, at) = self.access(Op::Load(Type::I1, Access::plain(1)), &[when.0], at);
        let gamma = self.graph.add_gamma(self.graph.region_of(flag), flag);
        let entry = self.graph.add_entry(gamma, at.state);
        let mut states =
            [0, 1].map(|arm| self.graph.entry_argument(self.graph.regions(gamma)[arm], entry));
        let state = &mut states[usize::from(when.1)];
        *state = self.copy(cell, ends, Point { state: *state, ..at }).state;
        Point { state: self.graph.add_exit(gamma, &states), ..at }
    }
}
