//! Makes a local array of each block of the heap whose size is a constant, and that is done with before
//! its function returns or its call comes round again.

use hashbrown::HashSet;

use super::calls::{calls_of, operands, settle};
use crate::analysis::flow::passed_to;
use crate::analysis::induction::known_int;
use crate::ir::{BinaryOp, CastOp, Graph, Library, Node, Op, Router, Type, TypeKind, Use, Value};
use crate::passes::Pass;

/// What `malloc` promises.
pub(super) const ALIGN: u32 = 16;
/// A larger block stays on the heap.
const LARGEST: u64 = 1 << 30;

/// It sees through no call, so it follows inlining, and `promote`, which takes a `std::vector` apart.
pub(crate) const HEAP: Pass =
    Pass::plain("heap", "makes local arrays of blocks of a known size", localize);

pub(crate) fn localize(graph: &mut Graph) {
    let allocates = |name: &str| match Library::named(name)? {
        Library::Allocate if name != Library::EXIT_ENTRY => Some(false),
        Library::AllocateZeros => Some(true),
        _ => None,
    };
    for (call, is_zeroed) in calls_of(graph, allocates) {
        let (arguments, [memory, _]) = operands(graph, call);
        let times = |size: u64, &it: &Value| size.checked_mul(known_int(graph, it)?.to_u64()?);
        let size = arguments.iter().try_fold(1, times).filter(|&size| size <= LARGEST);
        // Without its state, nothing could order the zeros.
        let is_apt = graph.ty(graph.output(call, 0)) == Type::PTR
            && !(is_zeroed && graph.constant(memory).is_some());
        if let Some(size) = size.filter(|_| is_apt)
            && let Some(frees) = frees_if_local(graph, call)
        {
            frees.into_iter().for_each(|free| settle(graph, free, None, operands(graph, free).1));
            put_in_frame(graph, call, size, is_zeroed);
        }
    }
}

/// The calls that may free the block of `call`, if one array can serve each time that it runs.
fn frees_if_local(graph: &Graph, call: Node) -> Option<Vec<Node>> {
    let block = graph.output(call, 0);
    let loops: Vec<Node> = graph.ancestors(call).filter(|&it| !graph.is_gamma(it)).collect();
    let (mut seen, mut pending) = (HashSet::<Value>::from_iter([block]), vec![block]);
    let (mut frees, mut may_outlive) = (Vec::new(), false);
    while let Some(value) = pending.pop() {
        for &user in graph.users(value) {
            let mut reached = Vec::new();
            match user {
                Use::Input(node, input) if let Some(op) = graph.op(node) => match op {
                    _ if is_free(graph, node) => frees.push(node),
                    Op::Compare(_) | Op::Load(..) | Op::MemCopy { .. } | Op::MemSet { .. } => {}
                    Op::Store(_) if input == 0 => {}
                    Op::Binary(BinaryOp::Sub)
                        if graph.inputs(node).all(|it| is_address(graph, it)) => {}
                    _ if op.is_pure() => reached.extend(graph.outputs(node)),
                    _ => may_outlive = true,
                },
                // It is returned, or goes on to the next iteration of a loop around the call.
                Use::Result(region, _)
                    if graph.owner(region).is_some_and(|it| loops.contains(&it)) =>
                {
                    may_outlive = true;
                }
                _ => reached.extend(passed_to(graph, user)),
            }
            pending.extend(reached.into_iter().filter(|&it| seen.insert(it)));
        }
    }
    let is_certain =
        |&free: &Node| graph.parent(free) == graph.parent(call) && graph.input(free, 1) == block;
    let mut unique = HashSet::new();
    frees.retain(|&free| unique.insert(free));
    (!may_outlive || frees.iter().any(is_certain)).then_some(frees)
}

fn is_free(graph: &Graph, node: Node) -> bool {
    graph.callee(node).and_then(|callee| Library::imported_by(graph, callee)) == Some(Library::Free)
}

fn is_address(graph: &Graph, number: Value) -> bool {
    let op = graph.producer(graph.source(number)).and_then(|node| graph.op(node));
    matches!(op, Some(Op::Cast(CastOp::PtrToInt | CastOp::PtrToAddr, _)))
}

fn put_in_frame(graph: &mut Graph, call: Node, size: u64, is_zeroed: bool) {
    let Some(function) = graph.enclosing_symbol(call) else { return };
    let ty = graph.types_mut().intern(TypeKind::Array(size.max(1), Type::I8));
    let array = graph.add_op(graph.body(function), Op::Alloca { ty, align: ALIGN }, &[]);
    let (name, region) = (graph.intern("heap"), graph.parent(call));
    graph.set_location(array, graph.location(call));
    graph.set_name(graph.output(array, 0), Some(name));
    let block = Router::default().route(graph, graph.output(array, 0), region);
    let (block, [mut memory, io]) =
        (block.expect("the call is in the function"), operands(graph, call).1);
    if is_zeroed {
        let (zero, size) =
            (graph.add_int(region, Type::I8, 0), graph.add_int(region, Type::I64, size.into()));
        let clear =
            graph.add_op(region, Op::MemSet { volatile: false }, &[block, zero, size, memory]);
        graph.state_alignment(clear, &[0], ALIGN.into());
        graph.set_location(clear, graph.location(call));
        memory = graph.output(clear, 0);
    }
    settle(graph, call, Some(block), [memory, io]);
}
