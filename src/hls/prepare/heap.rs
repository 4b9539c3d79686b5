//! Works toward a function in which every block of the heap has become an array.
//!
//! The loops that allocate are unrolled, so that each block has a call and a size of its own. What the
//! pass `heap` then cannot follow, because it is stored in another block or local, is followed here.

use hashbrown::HashSet;

use crate::analysis::calls::lambdas;
use crate::analysis::memory::touches;
use crate::analysis::{CountedLoop, Ranges};
use crate::hls::library::is_allocation;
use crate::hls::memory::{Object, Objects};
use crate::ir::{Graph, Node, Op};
use crate::passes::catalog::*;
use crate::passes::link::heap::{self, Block};
use crate::passes::loops::unroll;
use crate::passes::{Pass, Pipeline};

/// Each round may learn the sizes that follow from the last one's.
const ROUNDS: usize = 8;
/// The most nodes that unrolling one loop may make.
const MOST_NODES: u64 = 1 << 16;

pub(super) const HEAP: Pass = Pass::plain("heap", "makes arrays of blocks of a known size", settle);

pub(super) fn settle(graph: &mut Graph) {
    let tidy = [FOLD, DNE, PROMOTE, INVERT, SCCP, FOLD, DNE, CNE, FORWARD, FOLD, HOIST, DNE];
    let allocates =
        |graph: &Graph, region| graph.nodes_within(region).any(|it| is_allocation(graph, it));
    for round in 0..ROUNDS {
        let before = graph.node_count();
        heap::localize(graph);
        if !allocates(graph, graph.root()) {
            return;
        }
        for function in lambdas(graph) {
            if round > 0 && allocates(graph, graph.body(function)) {
                unroll_allocations(graph, function);
                localize_stored(graph, function);
            }
        }
        Pipeline::of(&tidy).run(graph).expect("nothing is verified or inlined");
        if round > 0 && graph.node_count() == before {
            return;
        }
    }
}

fn unroll_allocations(graph: &mut Graph, function: Node) {
    let calls = graph.nodes_within(graph.body(function)).filter(|&it| is_allocation(graph, it));
    let holding: HashSet<Node> = calls.flat_map(|call| graph.ancestors(call)).collect();
    let mut loops: Vec<Node> = graph.nodes_within(graph.body(function)).collect();
    loops.retain(|it| holding.contains(it) && graph.is_theta(*it));
    for theta in loops.into_iter().rev() {
        let size = graph.nodes_within(graph.body(theta)).count() as u64;
        let count = CountedLoop::new(graph, theta).and_then(|it| it.count);
        if let Some(count) = count.filter(|&count| count <= MOST_NODES / size) {
            unroll::in_full(graph, theta, count);
        }
    }
}

/// Takes each block that is allocated outside all loops, and that only locals and blocks point to.
fn localize_stored(graph: &mut Graph, function: Node) {
    let ranges = Ranges::new(graph);
    let objects = Objects::new(graph, &ranges, function);
    let bodies = objects.functions.iter().map(|&it| graph.body(it));
    let nodes: Vec<Node> = bodies.flat_map(|body| graph.nodes_within(body)).collect();
    let mut lasting: Vec<bool> = objects
        .list
        .iter()
        .map(|it| !matches!(*it, Object::Node(node) if graph.op(node).is_some()))
        .collect();
    objects.named(graph.result(graph.body(function), 0)).for_each(|it| lasting[it] = true);
    // What a lasting object may come to point to lasts too.
    let stored = |&node: &Node| match graph.op(node)? {
        Op::Store(_) => Some((node, objects.named(graph.input(node, 1)).collect())),
        Op::MemCopy { .. } => Some((node, objects.held(graph, &ranges, &touches(graph, node)[1]))),
        _ => None,
    };
    let mut stores: Vec<(Node, Vec<usize>)> = nodes.iter().filter_map(stored).collect();
    stores.retain(|(_, pointees)| !pointees.is_empty());
    let is_lasting = |lasting: &[bool], node: Node| {
        let to = graph.input(node, 0);
        objects.is_from_outside(to) || objects.named(to).any(|it| lasting[it])
    };
    while let Some(at) = stores.iter().position(|&(node, _)| is_lasting(&lasting, node)) {
        stores.swap_remove(at).1.into_iter().for_each(|it| lasting[it] = true);
    }

    let is_local = |&node: &Node| {
        let index = objects.list.get_index_of(&Object::Node(node));
        let owner = graph.ancestors(node).skip(1).find(|&it| !graph.is_gamma(it));
        owner == Some(function) && index.is_some_and(|it| !lasting[it])
    };
    let blocks: Vec<Block> =
        nodes.iter().copied().filter(is_local).filter_map(|it| Block::of(graph, it)).collect();
    // A block that is not freed harms nothing, so a `free` may go if it takes only what is local.
    let frees_a_local = |&node: &Node| {
        let pointer = || graph.input(node, 1);
        heap::is_free(graph, node)
            && !objects.is_from_outside(pointer())
            && objects.named(pointer()).all(|it| !lasting[it])
    };
    let frees: Vec<Node> = nodes.iter().copied().filter(frees_a_local).collect();
    frees.into_iter().for_each(|free| heap::drop_free(graph, free));
    blocks.into_iter().for_each(|block| block.put_in_frame(graph));
}
