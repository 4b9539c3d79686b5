//! What `dependence` takes away from the hazards. `--cosim` checks that it is so.

use crate::hls::pragmas::{Promise, promises};
use crate::ir::{Graph, Node};

/// Whether `load` is promised not to read what `store` wrote in the same iteration.
pub(super) fn are_apart_within(graph: &Graph, store: Node, load: Node) -> bool {
    let mut loops = graph.ancestors(load).filter(|&it| graph.is_theta(it));
    loops.any(|theta| {
        promises(graph, theta, [store, load]).any(|it| it == Promise::Within)
            && graph.ancestors(store).any(|it| it == theta)
    })
}

/// Whether it is promised not to read what `store` wrote in any earlier iteration of `theta`.
pub(super) fn are_apart_across(graph: &Graph, theta: Node, store: Node, load: Node) -> bool {
    promises(graph, theta, [store, load]).any(|it| it == Promise::Across(None))
}

/// The fewest iterations of `theta` that it is promised to be behind what it reads of `store`.
pub(super) fn least_distance(graph: &Graph, theta: Node, store: Node, load: Node) -> Option<u32> {
    let distance = |promise| if let Promise::Across(distance) = promise { distance } else { None };
    promises(graph, theta, [store, load]).filter_map(distance).max()
}
