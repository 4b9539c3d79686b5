//! Loads that follow each other on one state could come in any order. They are set side by side
//! while the graph is ranked, and then chained in the order that they have been given.

use hashbrown::HashMap;

use crate::ir::{Graph, Node, Op, Use};

/// The input of a load that takes the memory state, and the output that gives it.
const STATE: usize = 1;

/// Makes the loads of each run read the state before it, and returns the `join` that ends each.
pub(super) fn unchain(graph: &mut Graph, nodes: &[Node]) -> Vec<Node> {
    let next = |&load: &Node| match *graph.users(graph.output(load, STATE)) {
        [Use::Input(user, _)] if is_plain_load(graph, user) => Some(user),
        _ => None,
    };
    let is_first = |&load: &Node| {
        let before = graph.producer(graph.input(load, STATE));
        !before.is_some_and(|it| is_plain_load(graph, it) && next(&it).is_some())
    };
    let firsts = nodes.iter().copied().filter(|&it| is_plain_load(graph, it) && is_first(&it));
    let runs: Vec<Vec<Node>> =
        firsts.map(|first| std::iter::successors(Some(first), next).collect()).collect();
    runs.iter().filter(|run| run.len() > 1).map(|run| set_side_by_side(graph, run)).collect()
}

fn set_side_by_side(graph: &mut Graph, run: &[Node]) -> Node {
    let states: Vec<_> = run.iter().map(|&load| graph.output(load, STATE)).collect();
    let (before, users) = (graph.input(run[0], STATE), graph.users(states[run.len() - 1]).to_vec());
    run.iter().for_each(|&load| graph.set_origin(Use::Input(load, STATE as u32), before));
    let join = graph.add_op(graph.parent(run[0]), Op::Join, &states);
    users.into_iter().for_each(|user| graph.set_origin(user, graph.output(join, 0)));
    join
}

/// Undoes [`unchain`], with the loads of each run as they come in `order`.
pub(super) fn chain(graph: &mut Graph, joins: Vec<Node>, order: Vec<Node>) {
    let positions: HashMap<Node, usize> = order.into_iter().zip(0..).collect();
    for join in joins {
        let mut run: Vec<Node> = graph.inputs(join).filter_map(|it| graph.producer(it)).collect();
        run.sort_by_key(|load| positions[load]);
        for pair in run.windows(2) {
            graph.set_origin(Use::Input(pair[1], STATE as u32), graph.output(pair[0], STATE));
        }
        graph.divert(graph.output(join, 0), graph.output(run[run.len() - 1], STATE));
        graph.remove_node(join);
    }
}

fn is_plain_load(graph: &Graph, node: Node) -> bool {
    matches!(graph.op(node), Some(Op::Load(_, access)) if !access.is_ordered())
}
