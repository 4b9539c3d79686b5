//! Routes states around what does not need them.
//!
//! Callees come first, so what a function is seen not to do is known at its calls. A call that
//! touches no memory leaves the memory state, and one that always returns and does nothing visible
//! keeps the I/O state only as an anchor. A counted loop is finite, and loses its `progress`.

use super::branch::drop_progress;
use super::effects::{callee_traits, state_before};
use super::invariant::redirect;
use super::motion::add_undef;
use crate::analysis::CountedLoop;
use crate::ir::{Definition, Graph, Node, NodeKind, Op, Region, Traits, Type, Use, Value, deeper};

const NO_MEMORY: Traits = Traits::NO_READ.union(Traits::NO_WRITE);

pub(super) fn run(graph: &mut Graph, functions: &[Node]) {
    for &function in functions {
        let body = graph.body(function);
        let mut traits = visit(graph, body);
        let io = graph.results(body).next_back().expect("a function gives the I/O state");
        traits.set(Traits::NO_IO, graph.producer(io).is_none());
        let is_exact = graph.definition(function) == Definition::Exact;
        let symbol = graph.symbol(function).expect("a function has a symbol");
        if is_exact && !symbol.traits.contains(Traits::FIXED_FRAME) {
            graph.add_traits(function, traits);
        }
    }
}

/// Returns what `region` does not do to memory that its function's callers can reach.
fn visit(graph: &mut Graph, region: Region) -> Traits {
    let mut traits = NO_MEMORY;
    for node in graph.top_down(region) {
        traits &= match graph.op(node) {
            Some(Op::Call(_)) => call(graph, node),
            Some(op) => access(graph, node, op),
            None => deeper(|| structure(graph, node)),
        };
    }
    traits
}

fn structure(graph: &mut Graph, node: Node) -> Traits {
    let regions = graph.regions(node).to_vec();
    let traits =
        regions.into_iter().fold(NO_MEMORY, |traits, region| traits & visit(graph, region));
    if graph.is_theta(node) && CountedLoop::new(graph, node).is_some() {
        drop_progress(graph, graph.body(node));
    }
    redirect(graph, node);
    traits
}

fn call(graph: &mut Graph, call: Node) -> Traits {
    let traits = callee_traits(graph, call);
    if traits.intersects(Traits::RETURNS_TWICE | Traits::ALLOCATES) {
        return Traits::empty();
    }
    let &[.., memory, io] = graph.outputs(call) else { unreachable!("a call gives both states") };
    if traits.contains(Traits::NO_IO) {
        graph.divert(io, state_before(graph, call, io));
    }
    let before = state_before(graph, call, memory);
    if traits.contains(NO_MEMORY) && graph.constant(before).is_none() && !orders_locals(graph, call)
    {
        graph.divert(memory, before);
        let nothing = add_undef(graph, graph.parent(call), Type::MEM);
        let input = graph.inputs(call).len() as u32 - 2;
        graph.set_origin(Use::Input(call, input), nothing);
    }
    traits
}

/// Whether the callee uses the memory state for its own variables, as it still must once inlined.
fn orders_locals(graph: &Graph, call: Node) -> bool {
    let body = graph.callee(call).and_then(|callee| graph.regions(callee).first());
    let memory = body.and_then(|&body| graph.results(body).nth_back(1));
    memory.is_some_and(|memory| graph.producer(memory).is_some())
}

fn access(graph: &Graph, node: Node, op: &Op) -> Traits {
    let touch = |input: usize, lost: Traits| match object(graph, graph.input(node, input)) {
        Some(NodeKind::Simple(Op::Alloca { .. })) => NO_MEMORY,
        Some(NodeKind::Delta(symbol)) if symbol.traits.contains(Traits::CONSTANT) => NO_MEMORY,
        _ => NO_MEMORY - lost,
    };
    match op {
        Op::Load(..) if op.takes_anchor() => touch(0, Traits::NO_READ),
        Op::Store(_) | Op::MemSet { .. } if op.takes_anchor() => touch(0, Traits::NO_WRITE),
        Op::MemCopy { .. } if op.takes_anchor() => {
            touch(0, Traits::NO_WRITE) & touch(1, Traits::NO_READ)
        }
        Op::Alloca { .. } | Op::Split(_) | Op::Join | Op::Progress | Op::Unreachable => NO_MEMORY,
        _ if op.is_pure() => NO_MEMORY,
        _ => Traits::empty(),
    }
}

/// What defines the object that `pointer` points into, if a few steps show it.
fn object(graph: &Graph, mut pointer: Value) -> Option<&NodeKind> {
    /// How many addresses and regions are looked through, which keeps the pass linear.
    const REACH: usize = 64;
    for _ in 0..REACH {
        pointer = match graph.producer(pointer) {
            Some(node) if matches!(graph.op(node), Some(Op::Gep(_))) => graph.input(node, 0),
            Some(node) => return Some(graph.kind(node)),
            None => graph.outer(pointer)?,
        };
    }
    None
}
