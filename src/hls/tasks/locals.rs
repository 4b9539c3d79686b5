//! The objects on the chip that only the circuit can reach, each with all its accesses.

use std::collections::BTreeMap;

use crate::analysis::Ranges;
use crate::analysis::memory::{Touch, touches};
use crate::hls::memory::{Object, Objects, Reach, overlap};
use crate::hls::phases::{Phase, phases};
use crate::hls::pragmas;
use crate::ir::{Graph, Node, Op, Region};

/// One whose accesses are all in one function, and can reach nothing else.
pub(in crate::hls) struct Local {
    /// An `alloca`, or a variable.
    pub node: Node,
    pub size: u64,
    pub touches: Vec<Touch>,
    /// The innermost region that holds them all.
    pub region: Region,
    pub phases: Vec<Phase>,
    /// Whether it is in the top function, and the calls of that overlap.
    pub overlaps: bool,
}

pub(in crate::hls) fn locals(graph: &Graph, ranges: &Ranges, top: Node) -> Vec<Local> {
    let objects = Objects::new(graph, ranges, top);
    let nodes = objects.functions.iter().flat_map(|&it| graph.nodes_within(graph.body(it)));
    let mut all = BTreeMap::<usize, Vec<Touch>>::new();
    for touch in nodes.flat_map(|node| touches(graph, node)) {
        objects
            .targets(touch.pointer)
            .into_iter()
            .for_each(|it| all.entry(it).or_default().push(touch));
    }
    let local = |(index, touches): (usize, Vec<Touch>)| {
        let Object::Node(node) = objects.list[index] else { return None };
        let is_alone = touches.iter().all(|it| objects.targets(it.pointer).len() == 1);
        if !is_alone || objects.reach[index] != Reach::Private {
            return None;
        }
        let ty = match graph.op(node) {
            Some(&Op::Alloca { ty, .. }) => ty,
            _ => graph.symbol(node)?.ty,
        };
        let (region, phases) = phases(graph, &Vec::from_iter(touches.iter().map(|it| it.node)))?;
        let overlaps =
            graph.enclosing_symbol(touches[0].node) == Some(top) && overlap(graph, top).is_some();
        Some(Local { node, size: graph.types().size(ty), touches, region, phases, overlaps })
    };
    all.into_iter().filter_map(local).collect()
}

impl Local {
    /// The phases that only write it, and then those that only read it, if there are both and no others.
    pub fn sides(&self, graph: &Graph) -> Option<[&[Phase]; 2]> {
        let (writers, readers) = self.phases.split_at(self.leading_writers(graph).len());
        let is_apt = !writers.is_empty() && !readers.is_empty();
        (is_apt && readers.iter().all(|it| self.only(graph, it, false)))
            .then_some([writers, readers])
    }

    pub fn leading_writers(&self, graph: &Graph) -> &[Phase] {
        &self.phases[..self.phases.iter().take_while(|it| self.only(graph, it, true)).count()]
    }

    /// Whether `phase` does nothing but write it, or else nothing but read it.
    pub fn only(&self, graph: &Graph, phase: &Phase, writes: bool) -> bool {
        let is_write = |it: &Touch| it.writes && !matches!(graph.op(it.node), Some(Op::Load(..)));
        self.touches_in(std::slice::from_ref(phase)).all(|it| is_write(it) == writes)
    }

    pub fn touches_in<'s>(&'s self, phases: &[Phase]) -> impl Iterator<Item = &'s Touch> + use<'s> {
        let nodes: hashbrown::HashSet<Node> =
            phases.iter().flat_map(|it| &it.accesses).copied().collect();
        self.touches.iter().filter(move |it| nodes.contains(&it.node))
    }
}

/// The function and the loops around `accesses`, as far as `dataflow` speaks of them.
pub(in crate::hls) fn dataflow(graph: &Graph, accesses: impl Iterator<Item = Node>) -> Vec<Node> {
    let around: indexmap::IndexSet<Node> = accesses.flat_map(|it| graph.ancestors(it)).collect();
    around.into_iter().filter(|&it| pragmas::is_dataflow(graph, it)).collect()
}
