//! Lists the nodes of each region in an order that needs few registers. No edge changes.
//!
//! A step such as `i + 1` waits for its first user. Ahead of the loop's work it would keep the old
//! and the new counter alive at once. A node that joins two values stays, since it frees one.

use hashbrown::HashSet;

use crate::ir::{Graph, Node, Op, Region, Use, Value};

pub(super) fn run(graph: &mut Graph, functions: &[Node]) {
    let mut placed = HashSet::new();
    for &function in functions {
        for region in graph.regions_within(graph.body(function)) {
            let order = order(graph, region, &mut placed);
            if !graph.nodes(region).eq(order.iter().copied()) {
                order.into_iter().for_each(|node| graph.move_node(node, region));
            }
        }
    }
}

fn order(graph: &Graph, region: Region, placed: &mut HashSet<Node>) -> Vec<Node> {
    let (old, mut order, mut path) = (graph.top_down(region), Vec::new(), Vec::new());
    let eager = old.iter().copied().filter(|&node| !can_wait(graph, node));
    // A predicate comes first among the ports, and is best computed last.
    let ends = graph.results(region).rev().filter_map(|result| graph.producer(result));
    for start in eager.chain(ends).chain(old.iter().copied()) {
        path.extend(placed.insert(start).then(|| (start, graph.inputs(start).rev())));
        while let Some((node, inputs)) = path.last_mut() {
            match inputs.find_map(|it| graph.producer(it).filter(|&it| placed.insert(it))) {
                Some(producer) => path.push((producer, graph.inputs(producer).rev())),
                None => {
                    order.push(*node);
                    path.pop();
                }
            }
        }
    }
    order
}

fn can_wait(graph: &Graph, node: Node) -> bool {
    if !graph.is_speculatable(node) {
        return false;
    }
    let owner = graph.owner(graph.parent(node));
    let stays_alive = |&value: &Value| {
        graph.constant(value).is_some()
            || graph.outer(value).is_some() && owner.is_some_and(|it| graph.is_theta(it))
    };
    let is_test = matches!(graph.op(node), Some(Op::Compare(_) | Op::Match(_)))
        && matches!(graph.users(graph.output(node, 0)), [Use::Input(_, 0) | Use::Result(_, 0)]);
    is_test || graph.inputs(node).filter(|it| !stays_alive(it)).count() <= 1
}
