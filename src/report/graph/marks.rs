//! What stands out in a picture: the loops that are threads, the cycles of their reduces, and the
//! parts of a circuit.

use slotmap::SecondaryMap;

use crate::analysis::{ForkJoin, ForkJoins, Reduce, ReduceKind};
use crate::diagnostic::counted;
use crate::ir::{Graph, Hardware, Node, NodeKind};
use crate::report::scene::Mark;

/// The analysis lists a node once for each loop around it. It is left out if, on average over the
/// nodes, those loops are more than this many.
const MEAN_DEPTH: usize = 32;

pub(super) struct Marks {
    fork_joins: ForkJoins,
    /// For each node on a cycle, the worst reduce of the innermost fork-join that has it on one.
    /// In a circuit, the kind of each part.
    nodes: SecondaryMap<Node, Mark>,
}

impl Marks {
    pub(super) fn new(graph: &Graph) -> Marks {
        if graph.is_hardware() {
            let marked =
                |node| Some((node, part(graph.hardware(node).filter(|it| !it.is_logic())?)));
            let nodes = graph.nodes_within(graph.root()).filter_map(marked).collect();
            return Marks { fork_joins: ForkJoins::default(), nodes };
        }
        let fork_joins =
            if is_shallow(graph) { ForkJoins::new(graph) } else { ForkJoins::default() };
        let mut nodes = SecondaryMap::new();
        for fork_join in fork_joins.iter() {
            let mut reduces: Vec<&Reduce> = fork_join.reduces.iter().collect();
            reduces.sort_by_key(|reduce| mark(reduce));
            for reduce in reduces {
                nodes.extend(reduce.cycle.iter().map(|&node| (node, mark(reduce))));
            }
        }
        Marks { fork_joins, nodes }
    }

    pub(super) fn of_node(&self, node: Node) -> Option<Mark> {
        self.nodes.get(node).copied()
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

fn part(op: Hardware) -> Mark {
    match op {
        Hardware::Buffer(_)
        | Hardware::Hold(_)
        | Hardware::Keep
        | Hardware::Stage
        | Hardware::Latch
        | Hardware::Credit(_) => Mark::Register,
        _ if op.memory().is_some() => Mark::Access,
        _ => Mark::Handshake,
    }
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
