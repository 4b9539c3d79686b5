//! How much code a piece of graph stands for, in instructions.

use super::attributes;
use crate::ir::{Graph, Node, Op, Region};

/// What `node` costs, without the nodes that it holds.
pub(super) fn cost(graph: &Graph, node: Node) -> usize {
    match graph.op(node) {
        Some(Op::Const(..) | Op::Match(_) | Op::Split(_) | Op::Join | Op::Progress) => 0,
        Some(_) => 1,
        None => {
            let is_data = |output: &&_| !graph.ty(**output).is_state();
            let merged = if graph.is_theta(node) {
                graph.loop_vars(node).filter(|v| !v.is_invariant() && is_data(&&v.output)).count()
            } else {
                graph.outputs(node).iter().filter(is_data).count()
            };
            graph.regions(node).len() + 1 + merged
        }
    }
}

/// What `nodes` cost with all that they hold, unless it is over `limit` or they hold what must not
/// be copied. The work is bounded by the limit, and not by their size.
pub(super) fn copy_cost(
    graph: &Graph,
    nodes: impl IntoIterator<Item = Node>,
    limit: usize,
) -> Option<usize> {
    let (mut total, mut pending) = (0, Vec::<Region>::new());
    let mut add = |node: Node, pending: &mut Vec<Region>| {
        total += cost(graph, node);
        // Inline assembly may define labels, and an allocation has an identity.
        let is_unique = match graph.op(node) {
            Some(Op::Call(_)) => attributes::is_unique(graph, node),
            op => matches!(op, Some(Op::Opaque(..) | Op::Alloca { .. })),
        };
        (total <= limit && !is_unique).then(|| pending.extend(graph.regions(node)))
    };
    nodes.into_iter().try_for_each(|node| add(node, &mut pending))?;
    while let Some(region) = pending.pop() {
        graph.nodes(region).try_for_each(|node| add(node, &mut pending))?;
    }
    Some(total)
}
