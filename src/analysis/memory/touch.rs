//! The bytes that a simple node reads or writes through its operands.

use smallvec::{SmallVec, smallvec};

use crate::analysis::induction::known_int;
use crate::ir::{Graph, Node, Op, Value};

/// Lengths beyond this count as unknown, so that sums of offsets cannot overflow.
const LONGEST: u64 = 1 << 40;

/// One access.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Touch {
    pub node: Node,
    pub pointer: Value,
    /// The number of bytes, if it is a constant.
    pub size: Option<i64>,
    pub reads: bool,
    pub writes: bool,
    /// A volatile or atomic access stays as it is, and counts as both reading and writing.
    pub ordered: bool,
}

/// The accesses of `node`, the written one first. Calls have none; see `Effects`.
pub(crate) fn touches(graph: &Graph, node: Node) -> SmallVec<[Touch; 2]> {
    let size_of = |value: Value| Some(graph.types().store_size(graph.ty(value)));
    let length = || known_int(graph, graph.input(node, 2))?.to_u64();
    let touch = |operand: usize, size: Option<u64>, writes: bool, ordered: bool| Touch {
        node,
        pointer: graph.input(node, operand),
        size: size.filter(|&size| size <= LONGEST).map(|size| size as i64),
        reads: !writes || ordered,
        writes: writes || ordered,
        ordered,
    };
    match graph.op(node) {
        Some(Op::Load(_, access)) => {
            smallvec![touch(0, size_of(graph.output(node, 0)), false, access.is_ordered())]
        }
        Some(Op::Store(access)) => {
            smallvec![touch(0, size_of(graph.input(node, 1)), true, access.is_ordered())]
        }
        Some(&Op::MemSet { volatile }) => smallvec![touch(0, length(), true, volatile)],
        Some(&Op::MemCopy { volatile, .. }) => {
            smallvec![touch(0, length(), true, volatile), touch(1, length(), false, volatile)]
        }
        Some(Op::AtomicRmw(..) | Op::CompareExchange { .. }) => {
            smallvec![touch(0, size_of(graph.input(node, 1)), true, true)]
        }
        _ => SmallVec::new(),
    }
}

/// The alignment that a `memcpy` or `memset` states for an operand.
pub(crate) fn stated_alignment(graph: &Graph, node: Node, operand: usize) -> u64 {
    graph.attributes(node).alignment(operand).unwrap_or(1)
}

/// Whether `node` is a load that is neither volatile nor atomic.
pub(crate) fn is_plain_load(graph: &Graph, node: Node) -> bool {
    matches!(graph.op(node), Some(Op::Load(_, access)) if !access.is_ordered())
}
