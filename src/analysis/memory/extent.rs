//! The bytes that an access may touch, as far as the ranges of its indices tell.

use super::Touch;
use crate::analysis::Ranges;
use crate::ir::{Graph, Node, Op, TypeKind, Value};

/// How many steps of an address are followed.
const MOST_STEPS: usize = 16;
/// No object is this large, and no offset within it wraps around.
const FARTHEST: i128 = 1 << 40;

/// The bytes from `start` up to `end`, counted from some pointer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Extent {
    pub start: i128,
    pub end: i128,
}

impl Extent {
    pub const EVERYWHERE: Extent = Extent { start: -FARTHEST, end: FARTHEST };

    /// The pointer that `touch` starts from, and the bytes beyond it. With `trusts_arrays`, a
    /// subscript is taken to stay within its array.
    pub fn of(
        graph: &Graph,
        ranges: &Ranges,
        touch: &Touch,
        trusts_arrays: bool,
    ) -> Option<(Value, Extent)> {
        let (mut base, mut extent) =
            (graph.source(touch.pointer), Extent { start: 0, end: touch.size?.into() });
        for _ in 0..MOST_STEPS {
            let Some((gep, address)) =
                graph.producer(base).and_then(|n| Some((n, graph.address(n)?)))
            else {
                break;
            };
            extent = extent.shifted(address.offset.into());
            for (index, stride) in address.terms {
                let (mut low, mut high) = ranges.facts(index)?.range(true);
                if let Some(length) = array_length(graph, gep, index).filter(|_| trusts_arrays) {
                    (low, high) = (low.max(0), high.min(i128::from(length) - 1));
                }
                extent.start = extent.start.saturating_add(low.saturating_mul(stride.into()));
                extent.end = extent.end.saturating_add(high.saturating_mul(stride.into()));
            }
            if extent.start >= extent.end || extent.start <= -FARTHEST || extent.end >= FARTHEST {
                return None;
            }
            base = graph.source(address.base);
        }
        Some((base, extent))
    }

    pub fn shifted(self, bytes: i128) -> Extent {
        Extent { start: self.start + bytes, end: self.end + bytes }
    }

    pub fn hull(self, other: Extent) -> Extent {
        Extent { start: self.start.min(other.start), end: self.end.max(other.end) }
    }

    pub fn meets(self, other: Extent) -> bool {
        self.start < other.end && other.start < self.end
    }
}

/// The length of the array in which `index`, the last of a `gep`, picks an element.
fn array_length(graph: &Graph, gep: Node, index: Value) -> Option<u64> {
    let (&Op::Gep(whole), count) = (graph.op(gep)?, graph.inputs(gep).len()) else { return None };
    let is_last = graph.inputs(gep).position(|input| input == index) == Some(count - 1);
    let inner = |ty, step: Value| {
        let field = graph.constant_bits(graph.source(step)).and_then(|field| field.to_u64());
        Some(graph.types().element(ty, field.unwrap_or(0))?.0)
    };
    let array = graph.inputs(gep).take(count - 1).skip(2).try_fold(whole, inner)?;
    match *graph.types().kind(array) {
        TypeKind::Array(length, _) if is_last && count > 2 => Some(length),
        _ => None,
    }
}
