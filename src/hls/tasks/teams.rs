//! Makes one node of each task in a lowered graph, and finds the queues whose tasks cannot start
//! together.
//!
//! A task is all in a region that uses one end of a queue, with whatever lies between. Only now is
//! every other reason to wait an edge: a scalar, a memory, a shared function, a port or a failure.
//! Each task gets a *wave*, which is later than that of any task that it waits for in such a way. A
//! queue stays if its two tasks are in one wave.

use std::collections::{BTreeMap, BTreeSet};

use hashbrown::HashMap;
use indexmap::IndexMap;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use crate::hls::memory::Memories;
use crate::hls::phases::{Phase, phases};
use crate::ir::{Graph, Node, Region, Router, Type, Use, Value};
use crate::passes::motion::add_undef;

/// A queue by its number, with the nodes that write it and those that read it.
struct Link {
    number: usize,
    ends: [Vec<Node>; 2],
}

/// Gives the numbers of the queues that cannot stay. The graph is of use only if there are none.
pub(super) fn form(graph: &mut Graph, memories: &Memories) -> BTreeSet<usize> {
    let (mut refused, mut tasks) = (BTreeSet::new(), Vec::new());
    for (region, links) in links(graph, memories, &mut refused) {
        let parts = Parts::new(graph, region, &links);
        let waves = parts.waves(graph, &links);
        let is_cut = |link: &&Link| {
            let [writer, reader] = parts.of_link(link);
            writer == reader || waves[writer] != waves[reader]
        };
        refused.extend(links.iter().filter(is_cut).map(|link| link.number));
        let own = BTreeSet::from_iter(links.iter().flat_map(|link| parts.of_link(link)));
        tasks.extend(own.into_iter().map(|part| parts.list[part].clone()));
    }
    tasks.retain(|task| refused.is_empty() && (task.len() > 1 || graph.op(task[0]).is_some()));
    tasks.iter().for_each(|task| enclose(graph, task));
    refused
}

/// Those of each region. A queue that lacks an end is `refused`.
fn links(
    graph: &Graph,
    memories: &Memories,
    refused: &mut BTreeSet<usize>,
) -> IndexMap<Region, Vec<Link>> {
    let memory = |node: Node| Some(graph.hardware(node)?.memory()? as usize);
    let mut accesses = BTreeMap::<usize, Vec<Node>>::new();
    for node in graph.nodes_within(graph.root()) {
        let number = memory(node).and_then(|it| memories.list[it].fifo);
        number.into_iter().for_each(|number| accesses.entry(number).or_default().push(node));
    }
    let mut links = IndexMap::<Region, Vec<Link>>::new();
    for (number, accesses) in accesses.into_iter().filter(|it| !memories.fifos[it.0].is_ordered) {
        let fifo = &memories.fifos[number];
        let link = phases(graph, &accesses).map(|(region, phases)| {
            let ends = [fifo.tail, fifo.head].map(|end| {
                let uses = |it: &&Phase| it.accesses.iter().any(|&it| memory(it) == Some(end));
                Vec::from_iter(phases.iter().filter(uses).map(|phase| phase.node))
            });
            (region, Link { number, ends })
        });
        match link.filter(|(_, link)| link.ends.iter().all(|end| !end.is_empty())) {
            Some((region, link)) => links.entry(region).or_default().push(link),
            None => _ = refused.insert(number),
        }
    }
    links
}

/// The nodes of a region, with those of each task together.
struct Parts {
    /// Each comes after those that it waits for, and those whose queues it reads.
    list: Vec<Vec<Node>>,
    homes: HashMap<Node, usize>,
}

impl Parts {
    fn new(graph: &Graph, region: Region, links: &[Link]) -> Parts {
        let mut order = DiGraph::<Node, ()>::new();
        let indices: HashMap<Node, NodeIndex> =
            graph.top_down(region).into_iter().map(|it| (it, order.add_node(it))).collect();
        let mut edge = |from: Node, to: Node| _ = order.add_edge(indices[&from], indices[&to], ());
        for node in graph.nodes(region) {
            graph.inputs(node).filter_map(|it| graph.producer(it)).for_each(|it| edge(it, node));
        }
        for Link { ends, .. } in links {
            edge(ends[0][0], ends[1][0]);
            for pair in ends.iter().flat_map(|end| end.windows(2)) {
                edge(pair[0], pair[1]);
                edge(pair[1], pair[0]);
            }
        }
        let sorted = |mut part: Vec<NodeIndex>| {
            part.sort_unstable();
            Vec::from_iter(part.into_iter().map(|it| order[it]))
        };
        let cycles = kosaraju_scc(&order);
        let list: Vec<Vec<Node>> = cycles.into_iter().rev().map(sorted).collect();
        let homes = list.iter().enumerate().flat_map(|(at, it)| it.iter().map(move |&it| (it, at)));
        Parts { homes: homes.collect(), list }
    }

    fn of_link(&self, link: &Link) -> [usize; 2] {
        link.ends.each_ref().map(|end| self.homes[&end[0]])
    }

    /// Each is as early as it can be, and then as late as the readers of its queues let it.
    fn waves(&self, graph: &Graph, links: &[Link]) -> Vec<u32> {
        let links: Vec<[usize; 2]> = links.iter().map(|link| self.of_link(link)).collect();
        let is_task = |part: usize| links.iter().any(|link| link.contains(&part));
        // From one part to a later one, and by how many waves at least.
        let mut edges: Vec<_> = links.iter().map(|&[from, to]| (from, to, 0)).collect();
        for (to, part) in self.list.iter().enumerate() {
            let makers = part.iter().flat_map(|&it| graph.inputs(it));
            let makers = makers.filter_map(|it| Some(self.homes[&graph.producer(it)?]));
            edges.extend(makers.map(|from| (from, to, u32::from(is_task(from)))));
        }
        edges.retain(|&(from, to, _)| from != to);
        edges.sort_unstable();
        let mut waves = vec![0; self.list.len()];
        edges.iter().for_each(|&(from, to, gap)| waves[to] = waves[to].max(waves[from] + gap));
        let is_pinned = |part: usize| is_task(part) && links.iter().all(|link| link[0] != part);
        (0..waves.len()).filter(|&it| !is_pinned(it)).for_each(|it| waves[it] = u32::MAX);
        for &(from, to, gap) in edges.iter().rev() {
            waves[from] = waves[from].min(waves[to] - gap);
        }
        waves
    }
}

/// Moves `nodes`, which go from the top down, into the one arm of a gamma that runs. They are then a
/// pipeline of their own.
fn enclose(graph: &mut Graph, nodes: &[Node]) {
    let region = graph.parent(nodes[0]);
    let yes = graph.add_int(region, Type::I1, 1);
    let gamma = graph.add_gamma(region, yes);
    graph.set_location(gamma, graph.location(nodes[0]));
    let ([idle, arm], mut router) = ([0, 1].map(|it| graph.regions(gamma)[it]), Router::default());
    nodes.iter().for_each(|&node| graph.move_node(node, arm));
    for &node in nodes {
        for (index, origin) in (0..).zip(Vec::from_iter(graph.inputs(node))) {
            let inner = router.route(graph, origin, arm).expect("the value is in scope");
            graph.set_origin(Use::Input(node, index), inner);
        }
    }
    let outputs: Vec<Value> = nodes.iter().flat_map(|&it| graph.outputs(it)).copied().collect();
    for output in outputs {
        let mut users = graph.users(output).to_vec();
        users.retain(|&user| !matches!(user, Use::Input(node, _) if graph.parent(node) == arm));
        if !users.is_empty() {
            let ty = graph.ty(output);
            let none =
                if ty.is_state() { add_undef(graph, idle, ty) } else { graph.add_int(idle, ty, 0) };
            let exit = graph.add_exit(gamma, &[none, output]);
            users.into_iter().for_each(|user| graph.set_origin(user, exit));
        }
    }
}
