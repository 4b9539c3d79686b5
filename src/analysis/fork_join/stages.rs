//! Gives each stage of a loop, and each variable in it, its kind.

use hashbrown::HashMap;

use super::cone::{Cone, is_orderly};
use super::kind::{Dependence, Extremum, Fold, ReduceKind, Stage, StageKind};
use super::recurrence::{Found, Group, Nested, Recurrence, Source, holder};
use super::states::MemoryTest;
use super::variables::Variables;
use crate::analysis::CountedLoop;
use crate::ir::{BinaryOp, Graph, LoopVar, Node, Op, Value};

/// The most variables in one recurrence.
const LARGEST_GROUP: usize = 64;
/// The most groups that are tried, one by one, as followers of a minimum or maximum.
const MOST_FOLLOWERS: usize = 16;

/// Plans loops, the inner ones first.
pub(super) struct Planner<'a> {
    pub memory: MemoryTest<'a>,
    pub inner: HashMap<(Node, usize), Nested>,
}

/// Variables are named by their position in `all`, except in what is handed out.
struct Loop<'a> {
    planner: &'a Planner<'a>,
    graph: &'a Graph,
    theta: Node,
    /// The most iterations that it can have.
    count: u64,
    all: Variables<'a>,
}

impl Planner<'_> {
    /// The stages, and the kind of each of `vars`, which are in the order of their indices.
    pub(super) fn plan(
        &mut self,
        theta: Node,
        counted: Option<&CountedLoop>,
        vars: &[(LoopVar, Cone)],
    ) -> (Vec<Stage>, Vec<ReduceKind>) {
        let count = counted.map_or(u64::MAX, |counted| self.most(theta, counted));
        let all = Variables::new(&mut self.memory, theta, vars);
        let (mut stages, mut kinds, mut nested) = (Vec::new(), all.alone.clone(), Vec::new());
        let mut groups = all.groups();
        let body = Loop { planner: self, graph: all.graph, theta, count, all };
        while let Some(mut group) = body.all.take_ready(&mut groups) {
            let (kind, reads) = body.stage(&mut group, &mut groups);
            for (&position, kind) in group.iter().zip(body.reduces(&group, &kind)) {
                kinds[position].get_or_insert(kind);
            }
            nested.extend(body.nested(&group, &kind, reads));
            stages.push(Stage { vars: body.all.indices(&group), kind });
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
}

impl Loop<'_> {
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
        let kind = if self.is_read(group) { StageKind::Scan } else { StageKind::Reduce };
        (kind(found.0), found.1)
    }

    /// Whether the running values of `group` are needed.
    fn is_read(&self, group: &[usize]) -> bool {
        self.all.observer(group).is_some() || self.all.holds(group, self.graph.repeat(self.theta))
    }

    /// The kind of a group that needs no recurrence, or can have none.
    fn settled(&self, group: &[usize]) -> Option<StageKind> {
        let kinds: Vec<_> = group.iter().filter_map(|&it| self.all.alone[it].as_ref()).collect();
        let dependence = kinds.iter().find_map(|kind| match kind {
            ReduceKind::Sequential(dependence) => Some(dependence.clone()),
            _ => None,
        });
        let steered = self.all.steered_input(group).map(Dependence::Effect);
        Some(match (group, &kinds[..], steered.or(dependence)) {
            ([_], [ReduceKind::Sequential(Dependence::Effect(node))], _)
                if is_orderly(self.graph, *node) =>
            {
                StageKind::Effects
            }
            (.., Some(dependence)) => StageKind::Sequential(dependence),
            ([_], [ReduceKind::Scatter(scatter)], _) => StageKind::Scatter(scatter.clone()),
            ([_], [_], _) => StageKind::Map,
            (_, [], _) if group.len() <= LARGEST_GROUP => return None,
            _ => StageKind::Sequential(self.obstacle(group, None)),
        })
    }

    fn search<T>(&self, group: &[usize], search: impl FnOnce(&Group) -> T) -> T {
        let (graph, Planner { memory, inner }) = (self.graph, self.planner);
        let (region, holds) = (graph.body(self.theta), |value| self.all.holds(group, value));
        let states: Vec<usize> =
            (0..self.all.vars.len()).filter(|&it| self.all.is_state(it)).collect();
        let is_original = &|value| !self.all.holds(&states, value);
        let source =
            Source { graph, ranges: memory.ranges, region, holds: &holds, is_original, inner };
        let vars = group.iter().map(|&position| self.all.vars[position].0);
        let (state, next) = vars.map(|var| (var.argument, var.next)).unzip();
        search(&Group { source, state, next, count: self.count })
    }

    /// Adds the later groups that only follow the winners of `group`: payloads and runners-up.
    fn take_followers(&self, group: &mut Vec<usize>, later: &mut Vec<Vec<usize>>) -> Option<Found> {
        let (mut found, mut failures) = (None, 0);
        for index in (0..later.len()).rev() {
            let reads = |from: &[usize]| {
                from.iter()
                    .any(|&it| later[index].iter().any(|own| self.all.readers[it].contains(own)))
            };
            if !reads(group) {
                continue;
            }
            let mut needs =
                later.iter().enumerate().filter(|&(other, it)| other != index && reads(it));
            let mut both = [&group[..], &later[index]].concat();
            both.sort_unstable();
            if self.settled(&both).is_some() || failures == MOST_FOLLOWERS || needs.next().is_some()
            {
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
        let (graph, (var, cone)) = (self.graph, &self.all.vars[group[0]]);
        if let Some(&other) = group.get(1) {
            return Dependence::Coupled(self.all.vars[other].0.index);
        }
        let is_telling = |&node: &Node| {
            !matches!(graph.op(node), None | Some(Op::Cast(..) | Op::Binary(BinaryOp::Add)))
        };
        let mut cycle = cone.cycle.iter().map(|&value| holder(graph, value));
        Dependence::Operation(
            node.or_else(|| cycle.find(is_telling)).unwrap_or(holder(graph, var.next)),
        )
    }

    /// The kind of each variable of a stage, unless it has one alone.
    fn reduces(&self, group: &[usize], kind: &StageKind) -> Vec<ReduceKind> {
        let indices = self.all.indices(group);
        let each = |at: usize| match (kind, self.all.observer(group)) {
            (StageKind::Sequential(_), _) if group.len() > 1 => {
                ReduceKind::Sequential(Dependence::Coupled(indices[(at + 1) % group.len()]))
            }
            (StageKind::Sequential(dependence), _) => ReduceKind::Sequential(dependence.clone()),
            _ if group.len() == 1 && self.all.vars[group[0]].1.cycle.is_empty() => {
                ReduceKind::Sequential(Dependence::Delayed)
            }
            (_, observer) => {
                let own =
                    kind.recurrence().map_or(ReduceKind::Parallel, |it| unobserved(it, &indices));
                let Some(by) = observer.map(|it| self.all.vars[it].0.index) else { return own };
                ReduceKind::Sequential(Dependence::Observed { by, scan: Box::new(own) })
            }
        };
        (0..group.len()).map(each).collect()
    }

    /// The stage as a loop around this one may take it.
    fn nested(&self, group: &[usize], kind: &StageKind, reads: Vec<Value>) -> Option<Nested> {
        let (graph, theta) = (self.graph, self.theta);
        graph.ancestors(theta).skip(1).find(|&node| graph.is_theta(node))?;
        let (restart, mut reads) = match (kind, &self.all.alone[group[0]]) {
            (StageKind::Reduce(recurrence), _) => (recurrence.restart.clone()?, reads),
            (StageKind::Map, Some(ReduceKind::Induction(_))) => {
                if !self.is_integer(group[0]) || self.is_read(group) {
                    return None;
                }
                let (found, reads) = self.search(group, |it| it.recognize().ok())?;
                (found.restart?, reads)
            }
            _ => return None,
        };
        reads.push(graph.repeat(theta));
        let members = group.iter().flat_map(|&position| &self.all.reaches[position].members);
        let mut nodes: Vec<Node> = members.filter_map(|&value| graph.producer(value)).collect();
        let is_speculatable = self.is_speculatable(group, &nodes);
        nodes.retain(|&node| graph.op(node).is_some());
        Some(Nested {
            theta,
            vars: self.all.indices(group),
            restart,
            reads,
            nodes,
            is_speculatable,
        })
    }

    /// Whether `group` is of integers, and nothing can trap in `nodes` or the arms that it decides.
    fn is_speculatable(&self, group: &[usize], nodes: &[Node]) -> bool {
        let graph = self.graph;
        let is_decided =
            |node: Node| graph.is_gamma(node) && self.all.holds(group, graph.input(node, 0));
        let arms =
            nodes.iter().filter(|&&node| is_decided(node)).flat_map(|&gamma| graph.regions(gamma));
        let mut all = arms.flat_map(|&arm| graph.nodes_within(arm)).chain(nodes.iter().copied());
        let is_used =
            |&value: &Value| !graph.ty(value).is_state() && !graph.users(value).is_empty();
        let may_trap = |node: Node| graph.op(node).is_some() && !graph.is_speculatable(node);
        group.iter().all(|&position| self.is_integer(position))
            && !all.any(|node| may_trap(node) && graph.outputs(node).iter().any(is_used))
    }

    fn is_integer(&self, position: usize) -> bool {
        self.graph.types().width(self.graph.ty(self.all.vars[position].0.argument)).is_some()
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
