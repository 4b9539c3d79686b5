//! Where the accesses of one object part: the innermost region that holds them all.

use hashbrown::HashMap;

use crate::ir::{Graph, Node, Op, Region};

/// A node of that region, with the accesses that it is or holds.
pub(super) struct Phase {
    pub node: Node,
    pub accesses: Vec<Node>,
}

/// The region, and its phases from the top down. There is none for accesses in several functions.
pub(super) fn phases(graph: &Graph, accesses: &[Node]) -> Option<(Region, Vec<Phase>)> {
    let holder = |access: Node, region: Region| {
        graph.ancestors(access).find(|&it| graph.parent(it) == region)
    };
    let around = graph.ancestors(*accesses.first()?).take_while(|&it| graph.symbol(it).is_none());
    let region = around
        .map(|node| graph.parent(node))
        .find(|&region| accesses.iter().all(|&it| holder(it, region).is_some()))?;
    let mut held = HashMap::<Node, Vec<Node>>::new();
    for &access in accesses {
        held.entry(holder(access, region)?).or_default().push(access);
    }
    let phase = |node| Some(Phase { node, accesses: held.remove(&node)? });
    Some((region, graph.top_down(region).into_iter().filter_map(phase).collect()))
}

impl Phase {
    /// Whether one of its accesses is a copy, or is in a loop within it.
    pub fn repeats(&self, graph: &Graph) -> bool {
        let outside = graph.owner(graph.parent(self.node));
        let around =
            |&access: &Node| graph.ancestors(access).take_while(move |&it| Some(it) != outside);
        self.accesses.iter().flat_map(around).any(|it| {
            graph.is_theta(it)
                || matches!(graph.op(it), Some(Op::MemCopy { .. } | Op::MemSet { .. }))
        })
    }
}
