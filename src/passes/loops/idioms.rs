//! Replaces the stores of a loop that fill or copy an array by one `memset` or `memcpy` ahead of
//! it.

use super::edit::{Slice, initial_values, repeats};
use super::judge::Gate;
use crate::analysis::affine::{Atom, Forms};
use crate::analysis::memory::{Pointers, Touch, touches};
use crate::analysis::nest::{holds, is_regular, only_var};
use crate::analysis::{Analyses, CountedLoop};
use crate::ir::{Attribute, BinaryOp, Constant, Graph, Logic, Node, Op, Type, Use, Value, Values};
use crate::passes::memory::edit::{is_plain_bytes, remove_access};
use crate::passes::motion::inside_out;

/// The most that a body may cost, since each of its accesses is compared with each other.
const MAX_BODY: usize = 64;

pub(crate) fn run(graph: &mut Graph, functions: &[Node], analyses: &Analyses) {
    // The library's own functions are such loops, and must not come to call themselves.
    let may_call = |&function: &Node| {
        let mut attributes = graph.attributes(function).whole();
        !attributes.any(|it| matches!(it, Attribute::NoBuiltins(_)))
            && !matches!(graph.symbol_name(function), "memset" | "memcpy" | "memmove" | "bzero")
    };
    let functions: Vec<Node> = functions.iter().copied().filter(may_call).collect();
    let (gate, mut found) = (Gate::new(graph), Vec::new());
    for theta in inside_out(graph, &functions) {
        if let Some((counted, _)) = gate.admit(graph, theta, MAX_BODY)
            && let Some(accesses) = accesses(graph, theta)
            && accesses.iter().any(|it| source(graph, it).is_some())
        {
            let forms = Forms::new(graph, analyses.ranges(graph));
            let mut finder = Finder { graph, theta, pointers: analyses.pointers(graph), forms };
            let sweeps = accesses.iter().filter_map(|store| finder.sweep(store, &accesses));
            found.extend(sweeps.map(|sweep| (theta, counted.clone(), sweep)));
        }
    }
    found.iter().for_each(|(theta, counted, sweep)| replace(graph, *theta, counted, sweep));
}

/// A store that writes each byte of an array once.
struct Sweep {
    store: Node,
    source: Source,
    /// How far it moves in each iteration: its size, or the opposite.
    stride: i64,
}

#[derive(Clone, Copy)]
enum Source {
    Byte(u8),
    /// A byte from outside the loop.
    Input(Value),
    Load(Node),
}

/// The accesses of a loop that has no other effect, and makes each once in every iteration.
fn accesses(graph: &Graph, theta: Node) -> Option<Vec<Touch>> {
    only_var(graph, theta, Type::MEM)?;
    let (body, mut accesses) = (graph.body(theta), Vec::new());
    for node in graph.nodes_within(body) {
        match graph.op(node) {
            Some(Op::Load(_, access) | Op::Store(access)) if !access.is_ordered() => {
                let is_first = graph.anchor(node).is_none_or(|io| graph.outer(io).is_some());
                if graph.parent(node) != body || !is_first {
                    return None;
                }
                accesses.extend(touches(graph, node));
            }
            Some(op) if op.is_pure() => {}
            None if graph.is_gamma(node) => {}
            _ => return None,
        }
    }
    Some(accesses)
}

/// What a store writes, if a `memset` or `memcpy` could.
fn source(graph: &Graph, store: &Touch) -> Option<Source> {
    let value = store.writes.then(|| graph.input(store.node, 1))?;
    let ty = graph.ty(value);
    if !is_plain_bytes(graph, ty) && ty != Type::PTR {
        return None;
    }
    match (graph.constant(graph.source(value)), graph.producer(value)) {
        (Some(Constant::Zero), _) => Some(Source::Byte(0)),
        (Some(Constant::Bits(bits)), _) => {
            let repeats = (8..bits.width()).all(|bit| bits.bit(bit) == bits.bit(bit % 8));
            repeats.then_some(Source::Byte(bits.resize(8, false).to_u64()? as u8))
        }
        (_, Some(node)) => {
            matches!(graph.op(node), Some(Op::Load(..))).then_some(Source::Load(node))
        }
        (_, None) => graph.outer(value).filter(|_| ty == Type::I8).map(Source::Input),
    }
}

struct Finder<'a> {
    graph: &'a Graph,
    theta: Node,
    pointers: &'a Pointers,
    forms: Forms<'a>,
}

impl Finder<'_> {
    fn sweep(&mut self, store: &Touch, all: &[Touch]) -> Option<Sweep> {
        let (source, stride) = (source(self.graph, store)?, self.stride(store)?);
        if let Source::Load(load) = source {
            let load = all.iter().find(|it| it.node == load)?;
            if self.stride(load)? != stride || !self.is_undisturbed(load, all) {
                return None;
            }
        }
        self.is_undisturbed(store, all).then_some(Sweep { store: store.node, source, stride })
    }

    fn stride(&mut self, touch: &Touch) -> Option<i64> {
        let (graph, address) = (self.graph, self.forms.address(touch.pointer));
        let stride = i64::try_from(address.offset.coefficient(Atom::Iteration(self.theta))).ok()?;
        let is_dense = stride.checked_abs() == touch.size
            && graph.ty(touch.pointer) == Type::PTR
            && !holds(graph, self.theta, address.base)
            && is_regular(graph, self.theta, &address.offset)
            && Slice::of(graph, [touch.pointer]).is_speculatable(graph);
        is_dense.then_some(stride)
    }

    fn is_undisturbed(&self, own: &Touch, all: &[Touch]) -> bool {
        let target = self.pointers.target(own.pointer);
        let mut rivals = all.iter().filter(|it| it.node != own.node && (it.writes || own.writes));
        !rivals.any(|it| self.pointers.target(it.pointer).may_overlap(target))
    }
}

fn replace(graph: &mut Graph, theta: Node, counted: &CountedLoop, sweep: &Sweep) {
    let (region, repeats) = (graph.parent(theta), repeats(graph, theta, counted));
    let lowest = |graph: &mut Graph, access: Node| {
        let (pointer, mut copies) = (graph.input(access, 0), initial_values(graph, theta));
        Slice::of(graph, [pointer]).copy(graph, [graph.body(theta), region], &mut copies);
        let mut logic = Logic::new(graph, region);
        let travel = logic.with(BinaryOp::Mul, repeats, sweep.stride.min(0));
        logic.value(Op::Gep(Type::I8), &[copies[&pointer], travel])
    };
    let (to, fill) = (lowest(graph, sweep.store), Op::MemSet { volatile: false });
    let (op, from) = match sweep.source {
        Source::Byte(byte) => (fill, graph.add_int(region, Type::I8, byte.into())),
        Source::Input(byte) => (fill, byte),
        Source::Load(load) => {
            (Op::MemCopy { overlap: false, volatile: false }, lowest(graph, load))
        }
    };
    let mut logic = Logic::new(graph, region);
    let count = logic.with(BinaryOp::Add, repeats, 1);
    let length = logic.with(BinaryOp::Mul, count, sweep.stride.abs());
    let memory = only_var(graph, theta, Type::MEM).expect("the loop has one state");
    let anchor = graph.anchor(sweep.store).and_then(|io| graph.outer(io));
    let operands: Values = [to, from, length, memory.initial].into_iter().chain(anchor).collect();
    let node = graph.add_op(region, op, &operands);
    graph.set_location(node, graph.location(sweep.store));
    graph.set_origin(Use::Input(theta, memory.index as u32), graph.output(node, 0));
    remove_access(graph, sweep.store);
}
