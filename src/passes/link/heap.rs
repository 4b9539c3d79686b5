//! Makes an array of each block of the heap whose size is a constant, if one array can serve each
//! time that its call runs. It sees through no call, so it follows inlining, and `promote`, which
//! takes a `std::vector` apart.

use hashbrown::HashSet;

use super::calls::{calls_of, operands, settle};
use super::fresh_name;
use super::statics::runs_once;
use crate::analysis::flow::passed_to;
use crate::analysis::induction::known_int;
use crate::ir::{
    BinaryOp, CastOp, Constant, Graph, Library, Node, NodeKind, Op, Router, Symbol, Type, TypeKind,
    Use, Value,
};

/// What `malloc` promises.
pub(super) const ALIGN: u32 = 16;
/// A larger block stays on the heap.
const LARGEST: u64 = 1 << 30;

pub(crate) fn localize(graph: &mut Graph) {
    let allocates = |name: &str| {
        Library::named(name).filter(|it| matches!(it, Library::Allocate | Library::AllocateZeros))
    };
    for (call, _) in calls_of(graph, allocates) {
        let Some(block) = Block::of(graph, call) else { continue };
        if let Some(frees) = frees_if_local(graph, call) {
            frees.into_iter().for_each(|free| drop_free(graph, free));
            block.put_in_frame(graph);
        } else if runs_once(graph, call) {
            block.make_static(graph);
        }
    }
}

/// A call that allocates a constant number of bytes.
pub(crate) struct Block {
    call: Node,
    size: u64,
    is_zeroed: bool,
}

impl Block {
    pub(crate) fn of(graph: &Graph, call: Node) -> Option<Block> {
        let callee = graph.callee(call)?;
        let is_zeroed = match Library::imported_by(graph, callee)? {
            Library::Allocate if graph.symbol_name(callee) != Library::EXIT_ENTRY => false,
            Library::AllocateZeros => true,
            _ => return None,
        };
        let (arguments, [memory, _]) = operands(graph, call);
        let times = |size: u64, &it: &Value| size.checked_mul(known_int(graph, it)?.to_u64()?);
        let size = arguments.iter().try_fold(1, times).filter(|&size| size <= LARGEST)?;
        // Without its state, nothing could order the zeros.
        let is_ordered = !is_zeroed || graph.constant(memory).is_none();
        (is_ordered && graph.ty(graph.output(call, 0)) == Type::PTR).then_some(Block {
            call,
            size,
            is_zeroed,
        })
    }

    /// Makes it a local of its function. The caller has seen to the calls that free it.
    pub(crate) fn put_in_frame(self, graph: &mut Graph) {
        let Some(function) = graph.enclosing_symbol(self.call) else { return };
        let (ty, name) = (self.ty(graph), graph.intern("heap"));
        let array = graph.add_op(graph.body(function), Op::Alloca { ty, align: ALIGN }, &[]);
        graph.set_name(graph.output(array, 0), Some(name));
        self.replace_by(graph, array);
    }

    fn make_static(self, graph: &mut Graph) {
        let (ty, name) = (self.ty(graph), fresh_name(graph, "heap"));
        let symbol = Symbol { align: ALIGN, ..Symbol::new(graph.intern(&name), ty) };
        let array = graph.add_symbol(graph.root(), NodeKind::Delta, symbol);
        let zeros = graph.add_value(graph.body(array), Op::Const(ty, Constant::Zero), &[]);
        graph.push_result(graph.body(array), zeros);
        self.replace_by(graph, array);
    }

    fn ty(&self, graph: &mut Graph) -> Type {
        graph.types_mut().intern(TypeKind::Array(self.size.max(1), Type::I8))
    }

    fn replace_by(self, graph: &mut Graph, array: Node) {
        let (region, [mut memory, io]) = (graph.parent(self.call), operands(graph, self.call).1);
        graph.set_location(array, graph.location(self.call));
        let block = Router::default().route(graph, graph.output(array, 0), region);
        let block = block.expect("the array is further out");
        if self.is_zeroed {
            let (zero, size) = (
                graph.add_int(region, Type::I8, 0),
                graph.add_int(region, Type::I64, self.size.into()),
            );
            let clear =
                graph.add_op(region, Op::MemSet { volatile: false }, &[block, zero, size, memory]);
            graph.state_alignment(clear, &[0], ALIGN.into());
            graph.set_location(clear, graph.location(self.call));
            memory = graph.output(clear, 0);
        }
        settle(graph, self.call, Some(block), [memory, io]);
    }
}

pub(crate) fn drop_free(graph: &mut Graph, free: Node) {
    settle(graph, free, None, operands(graph, free).1);
}

/// The calls that may free the block of `call`, if it is done with before its function returns or
/// the call comes round again.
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

pub(crate) fn is_free(graph: &Graph, node: Node) -> bool {
    graph.callee(node).and_then(|callee| Library::imported_by(graph, callee)) == Some(Library::Free)
}

fn is_address(graph: &Graph, number: Value) -> bool {
    let op = graph.producer(graph.source(number)).and_then(|node| graph.op(node));
    matches!(op, Some(Op::Cast(CastOp::PtrToInt | CastOp::PtrToAddr, _)))
}
