//! Finds the loops of a function, and first gives each of them a single entry.
//!
//! A cycle with several entries gets a new header. Every edge to one of the entries goes there
//! instead and sets a selector, on which the header branches. No block is copied.

use hashbrown::HashMap;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;
use petgraph::unionfind::UnionFind;

use super::cfg::{Block, Edge, Function, Operand};
use super::share::{MOST_JOINS, Shared};
use crate::ir::Graph;
use crate::llvm::flow::Flow;
use crate::llvm::notes;

/// A loop is known by its header.
pub(super) struct Loops {
    pub flow: Flow,
    pub is_header: Vec<bool>,
    /// The innermost loop around each block. For a header, that is the loop around its own.
    pub around: Vec<Option<usize>>,
}

impl Loops {
    pub fn find(graph: &mut Graph, function: &mut Function, mut flow: Flow) -> Loops {
        let is_natural = |&block: &usize| {
            let mut sources = flow.predecessors[block].iter();
            sources.all(|&(from, _)| !flow.goes_back(from, block) || flow.dominates(block, from))
        };
        if !flow.order.iter().all(is_natural) {
            unify_entries(graph, function, &flow);
            flow = function.flow();
        }
        let count = function.blocks.len();
        let (mut is_header, mut around) = (vec![false; count], vec![None; count]);
        // Inner loops come first, and then count as their header alone.
        let mut merged = UnionFind::<usize>::new(count);
        let mut outermost: Vec<usize> = (0..count).collect();
        let sources = |block: usize| flow.predecessors[block].iter().map(|&(from, _)| from);
        for &header in flow.order.iter().rev() {
            let mut pending: Vec<usize> =
                sources(header).filter(|&from| flow.goes_back(from, header)).collect();
            is_header[header] = !pending.is_empty();
            while let Some(block) = pending.pop() {
                let block = outermost[merged.find_mut(block)];
                if merged.union(block, header) {
                    outermost[merged.find_mut(header)] = header;
                    around[block] = Some(header);
                    pending.extend(sources(block));
                }
            }
        }
        Loops { flow, is_header, around }
    }

    /// The innermost loop that `block` is part of.
    pub fn innermost(&self, block: usize) -> Option<usize> {
        if self.is_header[block] { Some(block) } else { self.around[block] }
    }
}

/// The blocks that one new header leads to.
struct Dispatch {
    entries: Vec<usize>,
    /// The rank of the first block of the outermost cycle.
    start: usize,
}

/// Peels strongly connected components from the outside in: without its entries, what is left of
/// one falls into the components of the next level.
///
/// A level shares the header of the one around it if both need one, since each header costs ports
/// all through its loop. No value may have to pass the header for that, so it is done only where no
/// block of the outer cycle dominates an inner entry.
fn unify_entries(graph: &mut Graph, function: &mut Function, flow: &Flow) {
    let (mut component_of, mut components) = (vec![0; function.blocks.len()], 0);
    let mut dispatches = Vec::<Dispatch>::new();
    let mut pending = vec![(flow.order.clone(), None::<usize>)];
    while let Some((blocks, around)) = pending.pop() {
        for mut cycle in cycles(function, &blocks) {
            components += 1;
            cycle.sort_by_key(|&block| flow.rank[block]);
            for &block in &cycle {
                component_of[block] = components;
            }
            let (entries, inside): (Vec<usize>, Vec<usize>) = cycle.iter().partition(|&&block| {
                flow.predecessors[block].iter().any(|&(from, _)| component_of[from] != components)
            });
            let dispatch = (entries.len() > 1).then(|| {
                let start = flow.rank[cycle[0]];
                let dominator = flow.rank[flow.dominator[cycle[0]]];
                let shared = around.filter(|&outer| dominator < dispatches[outer].start);
                let index = shared.unwrap_or_else(|| {
                    dispatches.push(Dispatch { entries: Vec::new(), start });
                    dispatches.len() - 1
                });
                dispatches[index].entries.extend(entries);
                index
            });
            pending.push((inside, dispatch));
        }
    }
    for Dispatch { entries, .. } in dispatches {
        add_header(graph, function, flow, &entries);
    }
}

/// The strongly connected components with more than one block, among `blocks`.
fn cycles(function: &Function, blocks: &[usize]) -> Vec<Vec<usize>> {
    let mut edges = DiGraph::<usize, ()>::new();
    let nodes: HashMap<_, _> = blocks.iter().map(|&block| (block, edges.add_node(block))).collect();
    for block in blocks {
        let targets = function.blocks[*block].edges.iter();
        for &target in targets.filter_map(|edge| nodes.get(&edge.target)) {
            edges.add_edge(nodes[block], target, ());
        }
    }
    let components = kosaraju_scc(&edges).into_iter().filter(|component| component.len() > 1);
    components.map(|component| component.into_iter().map(|node| edges[node]).collect()).collect()
}

fn add_header(graph: &mut Graph, function: &mut Function, flow: &Flow, entries: &[usize]) {
    let (header, selector) =
        (function.blocks.len(), function.selector(graph.types_mut(), entries.len()));
    let mut shared = Shared::default();
    for (arm, &entry) in entries.iter().enumerate() {
        if entries.len() > MOST_JOINS {
            shared.use_for(function, entry, &flow.predecessors[entry]);
        }
        let arm = function.arm(selector, arm);
        for &(from, edge) in &flow.predecessors[entry] {
            let edge = &mut function.blocks[from].edges[edge];
            edge.target = header;
            // The phis of an inner level's entry are written only within the loop.
            edge.copies.iter().for_each(|(to, _)| function.variables[to.index()].is_cell = true);
            edge.copies.push((selector, arm));
        }
    }
    let mut block = Block {
        predicate: Some(Operand::Var(selector)),
        edges: entries.iter().map(|&entry| Edge::to(entry)).collect(),
        location: function.blocks[entries[0]].location,
        ..Block::default()
    };
    block.hints.notes = graph.intern_notes(&[(notes::IRREDUCIBLE, "")]);
    block.is_made_up = true;
    function.blocks.push(block);
}
