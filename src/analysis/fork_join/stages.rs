//! Groups the variables of a loop into stages, and gives each stage and variable its kind.

use std::collections::BTreeSet;

use hashbrown::HashMap;
use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::cone::{Cone, Reach, builtin};
use super::kind::{Dependence, Extremum, Fold, ReduceKind, Stage, StageKind};
use super::recurrence::{Found, Group, Nested, Recurrence, Source, holder};
use super::states::{MemoryTest, io_effects, io_kind};
use crate::analysis::counted::nested_step;
use crate::analysis::induction::invariant_step;
use crate::analysis::{CountedLoop, Step};
use crate::ir::{Builtin, Graph, LoopVar, Node, Op, Type, Value};

/// The most variables in one recurrence.
const LARGEST_GROUP: usize = 64;
/// The most groups that are tried, one by one, as followers of a minimum or maximum.
const MOST_FOLLOWERS: usize = 16;

/// Plans loops, the inner ones first.
pub(super) struct Planner<'a> {
    pub memory: MemoryTest<'a>,
    pub inner: HashMap<(Node, usize), Nested>,
}

/// Variables are named by their position in `vars`, except in what is handed out.
struct Loop<'a> {
    planner: &'a Planner<'a>,
    graph: &'a Graph,
    theta: Node,
    count: u64,
    vars: &'a [(LoopVar, Cone)],
    /// The kind of each variable that needs no recurrence.
    alone: Vec<Option<ReduceKind>>,
    /// What is computed from each variable, or for a state from what it carries.
    reaches: Vec<Reach>,
    /// The variables whose next values depend on each.
    readers: Vec<BTreeSet<usize>>,
    /// For each variable, an input that it both decides on and depends on.
    steered: Vec<Option<Node>>,
}

impl Planner<'_> {
    /// The stages, and the kind of each of `vars`, which are in the order of their indices.
    pub(super) fn plan(
        &mut self,
        theta: Node,
        counted: Option<&CountedLoop>,
        vars: &[(LoopVar, Cone)],
    ) -> (Vec<Stage>, Vec<ReduceKind>) {
        let (graph, count) =
            (self.memory.graph, counted.map_or(u64::MAX, |it| self.most(theta, it)));
        let (alone, reaches) =
            vars.iter().map(|(var, cone)| self.variable(theta, var, cone)).unzip();
        let (readers, steered) = (Vec::new(), vec![None; vars.len()]);
        let mut body =
            Loop { planner: self, graph, theta, count, vars, alone, reaches, readers, steered };
        body.connect();
        let (mut stages, mut kinds, mut nested) = (Vec::new(), body.alone.clone(), Vec::new());
        let mut groups = body.groups();
        while let Some(mut group) = body.take_ready(&mut groups) {
            let (kind, reads) = body.stage(&mut group, &mut groups);
            for (&position, kind) in group.iter().zip(body.reduces(&group, &kind)) {
                kinds[position].get_or_insert(kind);
            }
            nested.extend(body.nested(&group, &kind, reads));
            stages.push(Stage { vars: body.indices(&group), kind });
        }
        for nested in nested {
            self.inner.extend(nested.vars.iter().map(|&var| ((theta, var), nested.clone())));
        }
        (stages, kinds.into_iter().flatten().collect())
    }

    /// The most iterations that a counted loop can have.
    fn most(&self, theta: Node, counted: &CountedLoop) -> u64 {
        let thread = self.memory.graph.loop_var(theta, counted.thread).argument;
        let spans = self
            .memory
            .ranges
            .facts(thread)
            .into_iter()
            .flat_map(|it| [it.range(true), it.range(false)]);
        let steps =
            spans.map(|(low, high)| (high - low) / i128::from(counted.step).abs().max(1) + 1).min();
        counted.count.or_else(|| steps?.try_into().ok()).unwrap_or(u64::MAX)
    }

    fn variable(&mut self, theta: Node, var: &LoopVar, cone: &Cone) -> (Option<ReduceKind>, Reach) {
        let (graph, order) = (self.memory.graph, self.memory.order);
        let (kind, sources) = match graph.ty(var.argument) {
            Type::MEM => {
                let kind = self.memory.kind(theta, cone);
                let fed = self.memory.fed(theta, cone, &kind);
                (kind, fed)
            }
            Type::IO => {
                let mut effects = io_effects(graph, cone);
                effects.retain(|&node| builtin(graph, node).is_none());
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
}

/// The data that `nodes` give.
fn outputs(graph: &Graph, nodes: &[Node]) -> Vec<Value> {
    let all = nodes.iter().flat_map(|&node| graph.outputs(node));
    all.copied().filter(|&output| !graph.ty(output).is_state()).collect()
}

impl Loop<'_> {
    fn indices(&self, group: &[usize]) -> Vec<usize> {
        group.iter().map(|&position| self.vars[position].0.index).collect()
    }

    fn positions(&self, reach: &Reach) -> BTreeSet<usize> {
        let find = |index: &usize| self.vars.binary_search_by_key(index, |(var, _)| var.index).ok();
        reach.readers.iter().filter_map(find).collect()
    }

    /// Finds who reads whom. Whoever decides whether an input is read decides what all later ones are.
    fn connect(&mut self) {
        let (graph, theta) = (self.graph, self.theta);
        self.readers = self.reaches.iter().map(|reach| self.positions(reach)).collect();
        let states = self.vars.iter().filter(|(var, _)| graph.ty(var.argument) == Type::IO);
        let mut inputs: Vec<Node> = states.flat_map(|(_, cone)| io_effects(graph, cone)).collect();
        inputs.retain(|&node| matches!(builtin(graph, node), Some(Builtin::Input { .. })));
        let read = Reach::new(graph, self.planner.memory.order, theta, outputs(graph, &inputs));
        let readers = self.positions(&read);
        let mut deciders: HashMap<Value, Node> = HashMap::new();
        for &input in inputs.iter().rev() {
            let around = graph.ancestors(input).skip(1).take_while(|&node| node != theta);
            let test =
                |node| if graph.is_gamma(node) { graph.input(node, 0) } else { graph.repeat(node) };
            deciders.extend(around.map(test).chain([graph.input(input, 1)]).map(|it| (it, input)));
        }
        for position in 0..self.vars.len() {
            let decided =
                deciders.iter().filter(|it| self.reaches[position].members.contains(it.0));
            if let Some(&input) = decided.map(|it| it.1).min() {
                self.readers[position].extend(&readers);
                self.steered[position] = readers.contains(&position).then_some(input);
            }
        }
    }

    /// The variables that depend on each other, each group before those that it reads. States come
    /// as late in the loop as they can.
    fn groups(&self) -> Vec<Vec<usize>> {
        let mut flow = DiGraph::<(), ()>::new();
        let nodes: Vec<NodeIndex> = self.vars.iter().map(|_| flow.add_node(())).collect();
        for (from, readers) in nodes.iter().zip(&self.readers) {
            flow.extend_with_edges(readers.iter().map(|&reader| (*from, nodes[reader])));
        }
        let sorted =
            |group: Vec<NodeIndex>| group.iter().map(|it| it.index()).collect::<BTreeSet<_>>();
        let groups: Vec<Vec<usize>> =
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
        let mut groups = groups;
        groups.sort_by_key(|group| std::cmp::Reverse((depths[group[0]], group[0])));
        groups
    }

    /// The next group. One that data reads waits for what those readers also need, if that is not
    /// read in turn, so that they can follow it.
    fn take_ready(&self, groups: &mut Vec<Vec<usize>>) -> Option<Vec<usize>> {
        let mut next = groups.pop()?;
        for _ in 0..MOST_FOLLOWERS {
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

    fn is_state(&self, position: usize) -> bool {
        self.graph.ty(self.vars[position].0.argument).is_state()
    }

    /// The kind of `group`, which may take in some of the `later` groups, and what its step reads.
    fn stage(
        &self,
        group: &mut Vec<usize>,
        later: &mut Vec<Vec<usize>>,
    ) -> (StageKind, Vec<Value>) {
        if let Some(kind) = self.settled(group) {
            return (kind, Vec::new());
        }
        let mut found = match self.search(group, |group| group.recognize()) {
            Ok(found) => found,
            Err(node) => return (StageKind::Sequential(self.obstacle(group, node)), Vec::new()),
        };
        if found.0.is_contest() {
            found = self.take_followers(group, later).unwrap_or(found);
        }
        let is_read =
            self.observer(group).is_some() || self.holds(group, self.graph.repeat(self.theta));
        (if is_read { StageKind::Scan(found.0) } else { StageKind::Reduce(found.0) }, found.1)
    }

    /// The kind of a group that needs no recurrence, or can have none.
    fn settled(&self, group: &[usize]) -> Option<StageKind> {
        let own = |position: &usize| match self.alone[*position].as_ref()? {
            ReduceKind::Sequential(dependence) => Some(dependence.clone()),
            _ => None,
        };
        if let &[position] = group {
            return match self.alone[position].clone() {
                Some(ReduceKind::Scatter(scatter)) => Some(StageKind::Scatter(scatter)),
                Some(ReduceKind::Sequential(Dependence::Effect(node)))
                    if builtin(self.graph, node).is_some() =>
                {
                    Some(StageKind::Effects)
                }
                Some(kind) if self.steered[position].is_none() || own(&position).is_some() => Some(
                    own(&position)
                        .filter(|_| kind != ReduceKind::Parallel)
                        .map_or(StageKind::Map, StageKind::Sequential),
                ),
                _ => self.steered[position]
                    .map(|input| StageKind::Sequential(Dependence::Effect(input))),
            };
        }
        let steered =
            group.iter().find_map(|&position| self.steered[position]).map(Dependence::Effect);
        let is_mixed =
            group.len() > LARGEST_GROUP || group.iter().any(|&it| self.alone[it].is_some());
        let coupled = is_mixed.then(|| Dependence::Coupled(self.vars[group[1]].0.index));
        let steers = || group.iter().find_map(|&position| self.steering(position));
        steered
            .or_else(|| group.iter().find_map(own))
            .or(coupled)
            .or_else(steers)
            .map(StageKind::Sequential)
    }

    /// A variable that has readers only through the inputs that it decides on is not computed from
    /// operands alone, once they feed it in turn.
    fn steering(&self, position: usize) -> Option<Dependence> {
        let direct = self.positions(&self.reaches[position]);
        let other = self.readers[position].difference(&direct).next()?;
        Some(Dependence::Coupled(self.vars[*other].0.index))
    }

    fn holds(&self, group: &[usize], value: Value) -> bool {
        group.iter().any(|&position| self.reaches[position].members.contains(&value))
    }

    fn search<T>(&self, group: &[usize], search: impl FnOnce(&Group) -> T) -> T {
        let (graph, Planner { memory, inner }) = (self.graph, self.planner);
        let (region, holds) = (graph.body(self.theta), |value| self.holds(group, value));
        let states: Vec<usize> = (0..self.vars.len()).filter(|&it| self.is_state(it)).collect();
        let is_original = &|value| !self.holds(&states, value);
        let source =
            Source { graph, ranges: memory.ranges, region, holds: &holds, is_original, inner };
        let vars = group.iter().map(|&position| self.vars[position].0);
        let (state, next) = vars.map(|var| (var.argument, var.next)).unzip();
        search(&Group { source, state, next, count: self.count })
    }

    /// Adds the later groups that only follow the winners of `group`: payloads and runners-up.
    fn take_followers(&self, group: &mut Vec<usize>, later: &mut Vec<Vec<usize>>) -> Option<Found> {
        let (mut found, mut failures) = (None, 0);
        for index in (0..later.len()).rev() {
            let reads = |from: &[usize]| {
                from.iter().any(|&it| later[index].iter().any(|own| self.readers[it].contains(own)))
            };
            if !reads(group) || self.settled(&later[index]).is_some() {
                continue;
            }
            let mut needs =
                later.iter().enumerate().filter(|&(other, it)| other != index && reads(it));
            let mut both = [&group[..], &later[index]].concat();
            both.sort_unstable();
            if both.len() > LARGEST_GROUP || failures == MOST_FOLLOWERS || needs.next().is_some() {
                continue;
            }
            match self.search(&both, |group| group.recognize_best()) {
                Some(wider) => {
                    (*group, found) = (both, Some(wider));
                    later.remove(index);
                }
                None => failures += 1,
            }
        }
        found
    }

    /// Why a group of data has no recurrence, given the node that could not be read, if any.
    fn obstacle(&self, group: &[usize], node: Option<Node>) -> Dependence {
        let (graph, (var, cone)) = (self.graph, &self.vars[group[0]]);
        if let Some(&other) = group.get(1) {
            return Dependence::Coupled(self.vars[other].0.index);
        }
        let is_telling = |&node: &Node| {
            !matches!(
                graph.op(node),
                None | Some(Op::Cast(..) | Op::Binary(crate::ir::BinaryOp::Add))
            )
        };
        let mut cycle = cone.cycle.iter().map(|&value| holder(graph, value));
        Dependence::Operation(
            node.or_else(|| cycle.find(is_telling)).unwrap_or(holder(graph, var.next)),
        )
    }

    /// A variable outside `group` that reads it.
    fn observer(&self, group: &[usize]) -> Option<usize> {
        let readers = group.iter().flat_map(|&position| &self.readers[position]);
        // A state that only passes through a call says less than the effect on another does.
        let is_idle = |&reader: &usize| self.alone[reader] == Some(ReduceKind::Parallel);
        readers.copied().filter(|reader| !group.contains(reader)).min_by_key(is_idle)
    }

    /// The kind of each variable of a stage, unless it has one alone.
    fn reduces(&self, group: &[usize], kind: &StageKind) -> Vec<ReduceKind> {
        let indices = self.indices(group);
        let each = |at: usize| match (kind, self.observer(group)) {
            (StageKind::Sequential(_), _) if group.len() > 1 => {
                ReduceKind::Sequential(Dependence::Coupled(indices[(at + 1) % group.len()]))
            }
            (StageKind::Sequential(dependence), _) => ReduceKind::Sequential(dependence.clone()),
            _ if group.len() == 1 && self.vars[group[0]].1.cycle.is_empty() => {
                ReduceKind::Sequential(Dependence::Delayed)
            }
            (_, observer) => {
                let own =
                    kind.recurrence().map_or(ReduceKind::Parallel, |it| unobserved(it, &indices));
                let Some(by) = observer.map(|it| self.vars[it].0.index) else { return own };
                ReduceKind::Sequential(Dependence::Observed { by, scan: Box::new(own) })
            }
        };
        (0..group.len()).map(each).collect()
    }

    /// The stage as a loop around this one may take it.
    fn nested(&self, group: &[usize], kind: &StageKind, reads: Vec<Value>) -> Option<Nested> {
        let (graph, theta) = (self.graph, self.theta);
        graph.ancestors(theta).skip(1).find(|&node| graph.is_theta(node))?;
        let (restart, mut reads) = match (kind, &self.alone[group[0]]) {
            (StageKind::Reduce(recurrence), _) => (recurrence.restart.clone()?, reads),
            (StageKind::Map, Some(ReduceKind::Induction(_))) => {
                let is_read =
                    self.observer(group).is_some() || self.holds(group, graph.repeat(theta));
                let is_number =
                    graph.types().width(graph.ty(self.vars[group[0]].0.argument)).is_some();
                let (found, reads) = (is_number && !is_read)
                    .then(|| self.search(group, |it| it.recognize().ok()))??;
                (found.restart?, reads)
            }
            _ => return None,
        };
        reads.push(graph.repeat(theta));
        let members = group.iter().flat_map(|&position| &self.reaches[position].members);
        let mut nodes: Vec<Node> = members.filter_map(|&value| graph.producer(value)).collect();
        let is_decided =
            |&&node: &&Node| graph.is_gamma(node) && self.holds(group, graph.input(node, 0));
        let arms = nodes.iter().filter(is_decided).flat_map(|&gamma| graph.regions(gamma));
        let mut guarded =
            arms.flat_map(|&arm| graph.nodes_within(arm)).chain(nodes.iter().copied());
        let is_used = |node: Node| {
            graph
                .outputs(node)
                .iter()
                .any(|&it| !graph.ty(it).is_state() && !graph.users(it).is_empty())
        };
        let is_speculatable = guarded
            .all(|node| graph.op(node).is_none() || graph.is_speculatable(node) || !is_used(node))
            && group
                .iter()
                .all(|&it| graph.types().width(graph.ty(self.vars[it].0.argument)).is_some());
        nodes.retain(|&node| graph.op(node).is_some());
        Some(Nested { theta, vars: self.indices(group), restart, reads, nodes, is_speculatable })
    }
}

/// The kind of the variables of a reduce.
fn unobserved(recurrence: &Recurrence, vars: &[usize]) -> ReduceKind {
    let Some(restart) = &recurrence.restart else { return ReduceKind::Summarized };
    let (key, operator, tie) = (vars[restart.key], restart.operator, restart.tie);
    if let [identity] = &restart.neutral[..] {
        return ReduceKind::Associative(Fold { operator, identity: identity.clone() });
    }
    let payloads = vars.iter().copied().filter(|&var| var != key).collect();
    ReduceKind::Extremum(Extremum { key, payloads, operator, tie })
}
