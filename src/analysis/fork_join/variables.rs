//! Which variables of a loop read which, and the order that this gives their groups.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::cone::{Cone, Order, Reach, builtin, is_orderly};
use super::kind::ReduceKind;
use super::states::{MemoryTest, io_effects, io_kind};
use crate::analysis::Step;
use crate::analysis::counted::nested_step;
use crate::analysis::induction::invariant_step;
use crate::ir::{Builtin, Graph, LoopVar, Node, Op, Type, Value};

/// The most groups that go ahead of one, so that others can follow it.
const MOST_DELAYS: usize = 16;

/// The variables that change, each named by its position in `vars`.
pub(super) struct Variables<'a> {
    pub graph: &'a Graph,
    pub vars: &'a [(LoopVar, Cone)],
    /// The kind of each that needs no recurrence.
    pub alone: Vec<Option<ReduceKind>>,
    /// What is computed from each, or for a state from what it carries.
    pub reaches: Vec<Reach>,
    /// Those whose next values depend on each.
    pub readers: Vec<BTreeSet<usize>>,
    /// For each, an input that is read only if it says so.
    steers: Vec<Option<Node>>,
    /// Those whose next values are computed from inputs.
    input_readers: BTreeSet<usize>,
}

impl<'a> Variables<'a> {
    pub(super) fn new<'m: 'a>(
        memory: &mut MemoryTest<'m>,
        theta: Node,
        vars: &'a [(LoopVar, Cone)],
    ) -> Self {
        let (alone, reaches) =
            vars.iter().map(|(var, cone)| alone(memory, theta, var, cone)).unzip();
        let (readers, steers, input_readers) = Default::default();
        let mut all =
            Variables { graph: memory.graph, vars, alone, reaches, readers, steers, input_readers };
        all.readers = all.reaches.iter().map(|reach| all.positions(reach)).collect();
        all.follow_inputs(memory.order, theta);
        all
    }

    /// Whoever decides whether an input is read decides what all later ones are.
    fn follow_inputs(&mut self, order: &Order, theta: Node) {
        let graph = self.graph;
        let states = self.vars.iter().filter(|(var, _)| graph.ty(var.argument) == Type::IO);
        let mut inputs: Vec<Node> = states.flat_map(|(_, cone)| io_effects(graph, cone)).collect();
        inputs.retain(|&node| matches!(builtin(graph, node), Some(Builtin::Input { .. })));
        self.input_readers =
            self.positions(&Reach::new(graph, order, theta, outputs(graph, &inputs)));
        let test =
            |node| if graph.is_gamma(node) { graph.input(node, 0) } else { graph.repeat(node) };
        let mut deciders: HashMap<Value, Node> = HashMap::new();
        for &input in inputs.iter().rev() {
            let around = graph.ancestors(input).skip(1).take_while(|&node| node != theta);
            deciders.extend(around.map(test).chain([graph.input(input, 1)]).map(|it| (it, input)));
        }
        for (reach, readers) in self.reaches.iter().zip(&mut self.readers) {
            let decided = deciders.iter().filter(|it| reach.members.contains(it.0));
            let input = decided.map(|it| *it.1).min();
            readers.extend(input.iter().flat_map(|_| &self.input_readers));
            self.steers.push(input);
        }
    }

    /// An input that `group` decides on, if the group also reads inputs.
    pub(super) fn steered_input(&self, group: &[usize]) -> Option<Node> {
        let reads = group.iter().any(|position| self.input_readers.contains(position));
        group.iter().find_map(|&position| self.steers[position]).filter(|_| reads)
    }

    pub(super) fn indices(&self, group: &[usize]) -> Vec<usize> {
        group.iter().map(|&position| self.vars[position].0.index).collect()
    }

    fn positions(&self, reach: &Reach) -> BTreeSet<usize> {
        let find = |index: &usize| self.vars.binary_search_by_key(index, |(var, _)| var.index).ok();
        reach.readers.iter().filter_map(find).collect()
    }

    /// The variables that depend on each other, each group before those that it reads. States come
    /// as late in the loop as they can.
    pub(super) fn groups(&self) -> Vec<Vec<usize>> {
        let mut flow = DiGraph::<(), ()>::new();
        let nodes: Vec<NodeIndex> = self.vars.iter().map(|_| flow.add_node(())).collect();
        for (from, readers) in nodes.iter().zip(&self.readers) {
            flow.extend_with_edges(readers.iter().map(|&reader| (*from, nodes[reader])));
        }
        let sorted =
            |group: Vec<NodeIndex>| group.iter().map(|it| it.index()).collect::<BTreeSet<_>>();
        let mut groups: Vec<Vec<usize>> =
            kosaraju_scc(&flow).into_iter().map(|it| sorted(it).into_iter().collect()).collect();
        // How many states stand before each group, itself included, and how many groups.
        let mut depths = vec![(0, 0); self.vars.len()];
        for group in groups.iter().rev() {
            let before = group.iter().map(|&position| depths[position]).max().unwrap_or_default();
            let own = (before.0 + usize::from(group.iter().any(|&it| self.is_state(it))), before.1);
            for &reader in group.iter().flat_map(|&position| &self.readers[position]) {
                depths[reader] = depths[reader].max((own.0, own.1 + 1));
            }
            group.iter().for_each(|&position| depths[position] = own);
        }
        groups.sort_by_key(|group| std::cmp::Reverse((depths[group[0]], group[0])));
        groups
    }

    /// Takes the next of `groups`. One that may be a minimum or maximum lets others go first if its
    /// readers need them too, so that those can join it as payloads.
    pub(super) fn take_ready(&self, groups: &mut Vec<Vec<usize>>) -> Option<Vec<usize>> {
        let mut next = groups.pop()?;
        for _ in 0..MOST_DELAYS {
            let readers = |group: &[usize]| {
                group.iter().flat_map(|&it| self.readers[it].clone()).collect::<BTreeSet<_>>()
            };
            let own = readers(&next);
            let shares = |other: &Vec<usize>| {
                let is_ready = || {
                    let earlier = groups.iter().filter(|&it| it != other).flatten().chain(&next);
                    earlier.flat_map(|&it| &self.readers[it]).all(|it| !other.contains(it))
                };
                readers(other).intersection(&own).any(|&it| self.alone[it].is_none()) && is_ready()
            };
            let Some(index) =
                self.compares(&next).then(|| groups.iter().rposition(shares)).flatten()
            else {
                break;
            };
            if self.compares(&groups[index]) {
                break;
            }
            let first = groups.remove(index);
            groups.push(std::mem::replace(&mut next, first));
        }
        Some(next)
    }

    /// Whether a comparison may be on the cycle of `group`.
    fn compares(&self, group: &[usize]) -> bool {
        let cycle = group
            .iter()
            .filter(|&&it| self.alone[it].is_none())
            .flat_map(|&it| &self.vars[it].1.cycle);
        let mut ops = cycle.filter_map(|&value| self.graph.op(self.graph.producer(value)?));
        ops.any(|op| matches!(op, Op::Compare(_) | Op::Intrinsic(_)))
    }

    pub(super) fn is_state(&self, position: usize) -> bool {
        self.graph.ty(self.vars[position].0.argument).is_state()
    }

    pub(super) fn holds(&self, group: &[usize], value: Value) -> bool {
        group.iter().any(|&position| self.reaches[position].members.contains(&value))
    }

    /// A variable outside `group` that reads it.
    pub(super) fn observer(&self, group: &[usize]) -> Option<usize> {
        let readers = group.iter().flat_map(|&position| &self.readers[position]);
        // A state that only passes through a call says less than the effect on another does.
        let is_idle = |&reader: &usize| self.alone[reader] == Some(ReduceKind::Parallel);
        readers.copied().filter(|reader| !group.contains(reader)).min_by_key(is_idle)
    }
}

/// The kind of a variable that needs no recurrence, and what is computed from it.
fn alone(
    memory: &mut MemoryTest,
    theta: Node,
    var: &LoopVar,
    cone: &Cone,
) -> (Option<ReduceKind>, Reach) {
    let (graph, order) = (memory.graph, memory.order);
    let (kind, sources) = match graph.ty(var.argument) {
        Type::MEM => {
            let kind = memory.kind(theta, cone);
            let fed = memory.fed(theta, cone, &kind);
            (kind, fed)
        }
        Type::IO => {
            let mut effects = io_effects(graph, cone);
            effects.retain(|&node| !is_orderly(graph, node));
            (io_kind(graph, cone), effects)
        }
        _ => {
            let reach = Reach::new(graph, order, theta, vec![var.argument]);
            let is_unread =
                reach.readers.is_empty() && !reach.members.contains(&graph.repeat(theta));
            let kind = nested_step(graph, theta, var.index)
                .map(|step| Step::Constant(step.offset))
                .or_else(|| invariant_step(graph, theta, var.index))
                .map(ReduceKind::Induction)
                .or(is_unread.then_some(ReduceKind::Last));
            return (kind, reach);
        }
    };
    (Some(kind), Reach::new(graph, order, theta, outputs(graph, &sources)))
}

/// The data that `nodes` give.
fn outputs(graph: &Graph, nodes: &[Node]) -> Vec<Value> {
    let all = nodes.iter().flat_map(|&node| graph.outputs(node));
    all.copied().filter(|&output| !graph.ty(output).is_state()).collect()
}
