//! Orders in which to visit nodes and regions.
//!
//! Each returns a list, so the caller may edit the graph as it goes. The orders depend only on the
//! edges and on the order in which nodes were made.

use super::graph::RegionData;
use super::{Graph, Node, Region};

/// The stack that one level of a recursion may take, which is much in a debug build.
const RED_ZONE: usize = 256 << 10;
/// The bytes of a new piece of stack.
const STACK_PIECE: usize = 4 << 20;

/// Runs one level of a recursion over nested regions, on a new piece of stack if need be.
pub(crate) fn deeper<T>(level: impl FnOnce() -> T) -> T {
    let (mut level, mut result) = (Some(level), None);
    with_room(&mut || result = level.take().map(|level| level()));
    result.expect("the level has run")
}

/// Not generic, so that the switch of stacks is compiled once.
fn with_room(level: &mut dyn FnMut()) {
    stacker::maybe_grow(RED_ZONE, STACK_PIECE, level)
}

impl Graph {
    /// The nodes of `region`, each after those that it uses, and otherwise oldest first.
    pub fn top_down(&self, region: Region) -> Vec<Node> {
        let RegionData { nodes, order, .. } = &self.regions[region];
        if nodes.len() <= 1 {
            return self.nodes(region).collect();
        }
        order.get_or_init(|| self.sorted(region)).clone()
    }

    fn sorted(&self, region: Region) -> Vec<Node> {
        let list = &self.regions[region].nodes;
        let mut seen = vec![false; list.len()];
        let mut first_visit = |node: Node| {
            let data = &self.nodes[node];
            data.parent == region && !std::mem::replace(&mut seen[data.position as usize], true)
        };
        let (mut order, mut path) = (Vec::with_capacity(list.len()), Vec::new());
        for start in self.nodes(region) {
            if first_visit(start) {
                path.push((start, self.inputs(start)));
            }
            while let Some((node, inputs)) = path.last_mut() {
                match inputs
                    .find_map(|origin| self.producer(origin).filter(|&node| first_visit(node)))
                {
                    Some(producer) => path.push((producer, self.inputs(producer))),
                    None => {
                        order.push(*node);
                        path.pop();
                    }
                }
            }
        }
        order
    }

    /// The nodes of `region`, each before those that it uses.
    pub fn bottom_up(&self, region: Region) -> Vec<Node> {
        let mut order = self.top_down(region);
        order.reverse();
        order
    }

    /// `region` and all regions inside it, each before those that it holds.
    pub fn regions_within(&self, region: Region) -> Vec<Region> {
        let (mut order, mut pending) = (Vec::new(), vec![region]);
        while let Some(region) = pending.pop() {
            order.push(region);
            pending.extend(self.nodes(region).flat_map(|node| self.regions(node)).rev());
        }
        order
    }

    /// All nodes in `region` at any depth, region by region.
    pub fn nodes_within(&self, region: Region) -> impl Iterator<Item = Node> {
        self.regions_within(region).into_iter().flat_map(|region| self.nodes(region))
    }

    /// `node`, then all that it holds.
    pub(crate) fn within(&self, node: Node) -> impl Iterator<Item = Node> {
        [node].into_iter().chain(self.regions(node).iter().flat_map(|&it| self.nodes_within(it)))
    }

    /// `node`, then the nodes around it, innermost first.
    pub fn ancestors(&self, node: Node) -> impl Iterator<Item = Node> {
        std::iter::successors(Some(node), |&node| self.owner(self.parent(node)))
    }

    /// How many nodes are around `region`.
    pub(super) fn depth(&self, region: Region) -> usize {
        self.owner(region).map_or(0, |owner| self.ancestors(owner).count())
    }

    /// How deeply regions nest in `node`.
    pub(super) fn height(&self, node: Node) -> usize {
        let inner = self.regions(node).iter().flat_map(|&region| self.nodes(region));
        let below = inner.map(|node| deeper(|| self.height(node))).max();
        usize::from(!self.regions(node).is_empty()) + below.unwrap_or(0)
    }

    /// The function or variable that `node` is part of.
    pub fn enclosing_symbol(&self, node: Node) -> Option<Node> {
        self.ancestors(node).find(|&node| self.symbol(node).is_some())
    }
}
