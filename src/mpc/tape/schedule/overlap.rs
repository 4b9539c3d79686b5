//! Finds the earlier memory accesses that an access must follow.
//!
//! Listing them all would be quadratic. So a segment tree over the addresses keeps the accesses,
//! and a list that is asked for collapses into one join node of the dependence graph. An access
//! then costs a logarithmic number of edges, and still follows only those that it overlaps.

use std::ops::Range;

use smallvec::SmallVec;

use crate::mpc::tape::code::Access;

type Nodes = SmallVec<[u32; 4]>;

/// Each field has the loads, then the stores.
#[derive(Clone, Default)]
struct Segment {
    /// The accesses that cover the segment, but not its parent.
    covering: [Nodes; 2],
    /// Those, and the accesses that cover only part of it.
    touching: [Nodes; 2],
}

pub(super) struct Overlaps {
    /// Where accesses start and end, as an array's number and an offset, in order.
    bounds: Vec<(u32, u32)>,
    /// The root is at 1, and the children of `i` are at `2i` and `2i + 1`.
    segments: Vec<Segment>,
}

impl Overlaps {
    pub(super) fn new(accesses: impl Iterator<Item = Access>) -> Self {
        let mut bounds: Vec<_> = accesses.flat_map(|access| ends(&access)).collect();
        bounds.sort_unstable();
        bounds.dedup();
        Overlaps {
            segments: vec![Segment::default(); 2 * bounds.len().next_power_of_two()],
            bounds,
        }
    }

    /// Adds to `found` nodes that stand for all recorded accesses in conflict with `access`.
    pub(super) fn conflicts(
        &mut self,
        access: &Access,
        found: &mut Vec<u32>,
        mut join: impl FnMut(&[u32]) -> u32,
    ) {
        self.visit(access, |segment, covered| {
            let lists = if covered { &mut segment.touching } else { &mut segment.covering };
            for nodes in &mut lists[usize::from(!access.writes)..] {
                if nodes.len() > 1 {
                    *nodes = Nodes::from_elem(join(nodes), 1);
                }
                found.extend_from_slice(nodes);
            }
        });
    }

    pub(super) fn record(&mut self, access: &Access, node: u32) {
        let side = usize::from(access.writes);
        self.visit(access, |segment, covered| {
            segment.touching[side].push(node);
            if covered {
                segment.covering[side].push(node);
            }
        });
    }

    /// Calls `each` on the largest segments that `access` covers, and on those above them.
    fn visit(&mut self, access: &Access, mut each: impl FnMut(&mut Segment, bool)) {
        let [from, to] = ends(access).map(|end| self.bounds.partition_point(|&bound| bound < end));
        let mut work = SmallVec::<[(usize, Range<usize>); 32]>::new();
        work.push((1, 0..self.segments.len() / 2));
        while let Some((index, span)) = work.pop() {
            if span.end <= from || to <= span.start {
                continue;
            }
            let covered = from <= span.start && span.end <= to;
            each(&mut self.segments[index], covered);
            if !covered {
                let middle = span.start.midpoint(span.end);
                work.extend([(2 * index, span.start..middle), (2 * index + 1, middle..span.end)]);
            }
        }
    }
}

fn ends(access: &Access) -> [(u32, u32); 2] {
    [(access.array.0, access.offsets.start), (access.array.0, access.offsets.end)]
}
