//! Drops a load in a loop that only repeats an earlier one under another spelling of its address.

use crate::analysis::Ranges;
use crate::analysis::memory::is_plain_load;
use crate::analysis::nest::is_same_address;
use crate::ir::{Graph, Logic, Node};
use crate::passes::motion::all_nodes;

/// How many loads and branches may stand between the two.
const FARTHEST: usize = 16;

pub(crate) fn run(graph: &mut Graph) {
    let ranges = Ranges::new(graph);
    let is_in_loop = |&node: &Node| graph.ancestors(node).any(|it| graph.is_theta(it));
    let loads =
        all_nodes(graph).into_iter().filter(|&it| is_plain_load(graph, it)).filter(is_in_loop);
    let pairs = Vec::from_iter(loads.filter_map(|it| Some((it, first_of(graph, &ranges, it)?))));
    for &(load, first) in &pairs {
        let value = graph.output(first, 0);
        let value = Logic::new(graph, graph.parent(load)).here(value);
        graph.divert(graph.output(load, 0), value);
    }
    for (load, _) in pairs {
        if graph.users(graph.output(load, 0)).is_empty() {
            graph.divert(graph.output(load, 1), graph.input(load, 1));
            graph.remove_node(load);
        }
    }
}

/// The earliest load of the same cell that leads up to `load`, with no write between.
fn first_of(graph: &Graph, ranges: &Ranges, load: Node) -> Option<Node> {
    let before = |&state: &_| match graph.producer(state) {
        Some(node) => is_plain_load(graph, node).then(|| graph.input(node, 1)),
        None => graph.entry_input(state).filter(|it| graph.is_gamma(it.0)).and(graph.outer(state)),
    };
    let is_twin = |&other: &Node| {
        is_plain_load(graph, other)
            && graph.ty(graph.output(other, 0)) == graph.ty(graph.output(load, 0))
            && is_same_address(graph, ranges, graph.input(other, 0), graph.input(load, 0))
    };
    let states = std::iter::successors(Some(graph.input(load, 1)), before).take(FARTHEST);
    states.filter_map(|state| graph.producer(state)).filter(is_twin).last()
}
