//! Gives each reduce of a fork-join its kind, taking into account which ones read each other.

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::cone::Cone;
use super::extremum::Matcher;
use super::states::{MemoryTest, io_kind};
use super::{Dependence, Fold, ReduceKind, fold};
use crate::analysis::counted::nested_step;
use crate::analysis::induction::invariant_step;
use crate::analysis::{Ranges, Step};
use crate::ir::{Graph, LoopVar, Node, Type};

/// The kind of each of `vars`, which are in the order of their indices.
pub(super) fn kinds(
    memory: &mut MemoryTest,
    ranges: &Ranges,
    theta: Node,
    vars: &[(LoopVar, Cone)],
) -> Vec<ReduceKind> {
    let graph = memory.graph;
    let alone = |(var, cone): &(LoopVar, Cone)| match graph.ty(var.argument) {
        Type::MEM => Some(memory.kind(theta, cone)),
        Type::IO => Some(io_kind(graph, cone)),
        _ => nested_step(graph, theta, var.index)
            .map(|step| Step::Constant(step.offset))
            .or_else(|| invariant_step(graph, theta, var.index))
            .map(ReduceKind::Induction)
            .or_else(|| cone.readers.is_empty().then_some(ReduceKind::Last)),
    };
    let kinds: Vec<Option<ReduceKind>> = vars.iter().map(alone).collect();
    let mut classifier = Classifier { graph, ranges, vars, kinds };
    classifier.separate_coupled();
    for position in 0..vars.len() {
        classifier.try_extremum(position);
    }
    (0..vars.len()).map(|position| classifier.finish(position)).collect()
}

/// Variables are named by their position in `vars`, except in what is handed out.
struct Classifier<'a> {
    graph: &'a Graph,
    ranges: &'a Ranges,
    vars: &'a [(LoopVar, Cone)],
    kinds: Vec<Option<ReduceKind>>,
}

impl Classifier<'_> {
    /// The other reduces whose next value depends on this one.
    fn readers(&self, position: usize) -> Vec<usize> {
        let find = |index: &usize| self.vars.binary_search_by_key(index, |(var, _)| var.index).ok();
        self.vars[position].1.readers.iter().filter_map(find).filter(|&r| r != position).collect()
    }

    /// Data that comes back to a variable through others makes it sequential.
    fn separate_coupled(&mut self) {
        let mut flow = DiGraph::<(), ()>::new();
        let nodes: Vec<NodeIndex> = self.vars.iter().map(|_| flow.add_node(())).collect();
        for (position, (var, _)) in self.vars.iter().enumerate() {
            let is_io = self.graph.ty(var.argument) == Type::IO;
            if !is_io && self.kinds[position] != Some(ReduceKind::Parallel) {
                flow.extend_with_edges(
                    self.readers(position).iter().map(|&r| (nodes[position], nodes[r])),
                );
            }
        }
        for mut group in kosaraju_scc(&flow).into_iter().filter(|group| group.len() > 1) {
            group.sort_unstable();
            for (member, other) in group.iter().zip(group.iter().cycle().skip(1)) {
                let coupled = Dependence::Coupled(self.vars[other.index()].0.index);
                self.kinds[member.index()].get_or_insert(ReduceKind::Sequential(coupled));
            }
        }
    }

    fn try_extremum(&mut self, position: usize) -> Option<()> {
        let (key, cone) = Some(&self.vars[position]).filter(|_| self.kinds[position].is_none())?;
        let mut matcher = Matcher::new(self.graph, *key, cone)?;
        let (payloads, mut observers): (Vec<usize>, Vec<usize>) =
            self.readers(position).into_iter().partition(|&reader| {
                let (var, cone) = &self.vars[reader];
                self.kinds[reader].is_none() && matcher.add_payload(var, cone)
            });
        observers.extend(payloads.iter().flat_map(|&payload| self.readers(payload)));
        let extremum = matcher.finish()?;
        let kind = if payloads.is_empty() {
            let identity =
                extremum.operator.identity(self.graph.types().width(self.graph.ty(key.next))?);
            ReduceKind::Associative(Fold { operator: extremum.operator, identity })
        } else {
            ReduceKind::Extremum(extremum)
        };
        let kind = self.unless_observed(kind, &observers);
        for member in payloads.into_iter().chain([position]) {
            self.kinds[member] = Some(kind.clone());
        }
        Some(())
    }

    fn finish(&self, position: usize) -> ReduceKind {
        if let Some(kind) = self.kinds[position].clone() {
            return kind;
        }
        let (var, cone) = &self.vars[position];
        if cone.cycle.is_empty() {
            return ReduceKind::Sequential(Dependence::Delayed);
        }
        let fold = fold::by_operator(self.graph, var, cone)
            .or_else(|node| fold::as_flag(self.graph, self.ranges, var, cone).ok_or(node));
        match fold {
            Ok(fold) => {
                self.unless_observed(ReduceKind::Associative(fold), &self.readers(position))
            }
            Err(node) => ReduceKind::Sequential(Dependence::Operation(node)),
        }
    }

    fn unless_observed(&self, kind: ReduceKind, observers: &[usize]) -> ReduceKind {
        // A state that only passes through a call says less than the effect on another does.
        let is_idle = |observer: &&usize| self.kinds[**observer] == Some(ReduceKind::Parallel);
        let telling = observers.iter().find(|observer| !is_idle(observer));
        let Some(&observer) = telling.or(observers.first()) else { return kind };
        let by = self.vars[observer].0.index;
        ReduceKind::Sequential(Dependence::Observed { by, scan: Box::new(kind) })
    }
}
