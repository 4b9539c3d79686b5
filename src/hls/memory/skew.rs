//! How far each pointer may be from a word's boundary.
//!
//! The words of a port count from where its pointer points, which may be any byte. So an access
//! that is aligned in C is aligned in such a memory only if its offset from that pointer is too.

use hashbrown::HashMap;

use super::{Objects, Reach, WIDEST, holds_pointer};
use crate::analysis::Ranges;
use crate::analysis::flow::passed_to;
use crate::ir::{CastOp, Graph, Node, Op, Use, Value};

/// For each pointer, a number that every power of two divides which divides all its offsets.
pub(super) struct Skews(HashMap<Value, u64>);

impl Skews {
    pub fn new(graph: &Graph, ranges: &Ranges, objects: &Objects, nodes: &[Node]) -> Skews {
        let own = |&node: &Node| Some((graph.output(node, 0), own_skew(graph, ranges, node)?));
        let mut pending: Vec<(Value, u64)> = nodes.iter().filter_map(own).collect();
        let is_load = |node: &&Node| matches!(graph.op(**node), Some(Op::Load(..)));
        let loaded = nodes.iter().filter(is_load).map(|&load| graph.output(load, 0));
        // All pointers in memory count as one.
        let (mut skews, mut stored) = (HashMap::new(), 0);
        while let Some((value, skew)) = pending.pop() {
            let is_in_port =
                objects.named(value).any(|object| objects.reach[object] == Reach::Port);
            let known = skews.get(&value).copied().unwrap_or(0);
            let more = skew & (WIDEST - 1) & !known;
            if more == 0 || !is_in_port || !holds_pointer(graph, value) {
                continue;
            }
            skews.insert(value, known | more);
            pending.extend(objects.passed_on(value).iter().map(|&to| (to, more)));
            for &user in graph.users(value) {
                let next = match user {
                    Use::Input(node, index) if let Some(op) = graph.op(node) => match op {
                        Op::Store(_) if index == 1 && more & !stored != 0 => {
                            stored |= more;
                            loaded.clone().collect()
                        }
                        Op::Load(..) => Vec::new(),
                        _ => vec![graph.output(node, 0)],
                    },
                    _ => passed_to(graph, user).to_vec(),
                };
                pending.extend(next.into_iter().map(|to| (to, more)));
            }
        }
        Skews(skews)
    }

    pub fn of(&self, pointer: Value) -> u64 {
        self.0.get(&pointer).copied().unwrap_or(0)
    }
}

/// What `node` itself adds to the pointer that it gives.
fn own_skew(graph: &Graph, ranges: &Ranges, node: Node) -> Option<u64> {
    if let Some(Op::Cast(CastOp::IntToPtr, _)) = graph.op(node) {
        return Some(1);
    }
    let address = graph.address(node)?;
    let step = |&(index, stride): &(Value, u64)| {
        let zeros = ranges.facts(index).map_or(0, |facts| facts.zeros());
        stride << zeros.trailing_ones().min(WIDEST.ilog2())
    };
    Some(address.terms.iter().map(step).fold(address.offset as u64, |all, step| all | step))
}
