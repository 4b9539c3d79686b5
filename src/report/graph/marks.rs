//! What the fork-join analysis adds to a picture: which loops are threads, and their reduces.

use slotmap::SecondaryMap;

use crate::analysis::{ForkJoin, ForkJoins, Reduce, ReduceKind};
use crate::ir::{Graph, Node, NodeKind};
use crate::report::markup::counted;
use crate::report::scene::Mark;

/// The analysis lists a node once for each loop around it. It is left out if, on average over the
/// nodes, those loops are more than this many.
const MEAN_DEPTH: usize = 32;

pub(super) struct Marks {
    fork_joins: ForkJoins,
    /// For each node on a cycle, the worst reduce of the innermost fork-join that has it on one.
    cycles: SecondaryMap<Node, Mark>,
}

impl Marks {
    pub(super) fn new(graph: &Graph) -> Marks {
        let fork_joins =
            if is_shallow(graph) { ForkJoins::new(graph) } else { ForkJoins::default() };
        let mut cycles = SecondaryMap::new();
        for fork_join in fork_joins.iter() {
            let mut reduces: Vec<&Reduce> = fork_join.reduces.iter().collect();
            reduces.sort_by_key(|reduce| mark(reduce));
            for reduce in reduces {
                cycles.extend(reduce.cycle.iter().map(|&node| (node, mark(reduce))));
            }
        }
        Marks { fork_joins, cycles }
    }

    pub(super) fn of_node(&self, node: Node) -> Option<Mark> {
        self.cycles.get(node).copied()
    }

    pub(super) fn fork_join(&self, theta: Node) -> Option<&ForkJoin> {
        self.fork_joins.get(theta)
    }
}

fn is_shallow(graph: &Graph) -> bool {
    let (mut depths, mut sum) = (SecondaryMap::new(), 0);
    for node in graph.nodes_within(graph.root()) {
        let outer = graph.owner(graph.parent(node)).map_or(0, |owner| depths[owner]);
        depths.insert(node, outer + usize::from(matches!(graph.kind(node), NodeKind::Theta)));
        sum += outer;
    }
    sum <= MEAN_DEPTH * graph.node_count()
}

pub(super) fn mark(reduce: &Reduce) -> Mark {
    match reduce.kind {
        ReduceKind::Parallel | ReduceKind::Last => Mark::Parallel,
        ReduceKind::Sequential(_) => Mark::Sequential,
        _ => Mark::Associative,
    }
}

pub(super) fn title(fork_join: &ForkJoin) -> String {
    match fork_join.counted.count {
        Some(count) => format!("fork-join, {}", counted(count, "thread")),
        None => "fork-join".to_owned(),
    }
}

/// What the variable at `index` is to the threads.
pub(super) fn role(fork_join: &ForkJoin, index: usize) -> String {
    match fork_join.reduce(index).map(|reduce| (reduce.kind.name(), reduce.kind.operator())) {
        Some((kind, Some(operator))) => format!("{kind} reduce: {operator}"),
        Some((kind, None)) => format!("{kind} reduce"),
        None => "thread id".to_owned(),
    }
}
