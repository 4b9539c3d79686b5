//! Fork-joins: counted loops, seen as threads that run side by side.
//!
//! The fork is the theta's entry, with a thread id and a count, and the join is its exit. Every
//! other variable that changes is a *reduce*, and its [`ReduceKind`] says how much the threads
//! must wait for each other. The *plan* groups the reduces into [`Stage`]s, which can run one after
//! another, each over all threads.

mod cone;
mod footprint;
mod kind;
mod operator;
mod recurrence;
mod stages;
mod states;
mod updates;
mod variables;

use hashbrown::HashMap;

use super::calls::lambdas;
use super::dependence::DependenceTest;
use super::memory::{Effects, Pointers};
use super::{CountedLoop, Ranges};
use crate::ir::{Graph, LoopVar, Node, Type};
use cone::{Cone, Order};
use stages::Planner;
use states::MemoryTest;

pub(crate) use footprint::{Footprint, footprints};
pub use kind::{Dependence, Extremum, Fold, ReduceKind, Scatter, Stage, StageKind};
pub use operator::{Operator, Tie};
pub use recurrence::Recurrence;
pub(crate) use recurrence::{Family, Nested};

/// The fork-joins of a graph.
#[derive(Clone, Debug, Default)]
pub struct ForkJoins {
    all: Vec<ForkJoin>,
    indices: HashMap<Node, usize>,
    /// The stages of the loops that are not counted.
    others: HashMap<Node, Vec<Stage>>,
    /// The variables of inner loops that can start from neutral values.
    pub(crate) nested: Vec<Nested>,
}

/// A counted theta.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ForkJoin {
    /// The loop. Its entry is the fork, and its exit the join.
    pub theta: Node,
    /// Its thread id and count.
    pub counted: CountedLoop,
    /// The variables that change, other than the thread id, in the order of their indices.
    pub reduces: Vec<Reduce>,
    /// The same variables in groups, each after those that it depends on.
    pub stages: Vec<Stage>,
    /// The nodes in it, at any depth: those that depend on the thread id, and the reduces' cycles.
    pub nodes: Vec<Node>,
    /// The updates of memory that collide only with their like, even if other accesses keep their
    /// order.
    pub(crate) updates: Vec<updates::Update>,
}

/// A variable that passes from thread to thread.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reduce {
    /// Its index among the theta's variables.
    pub var: usize,
    /// Its type, which may be a state.
    pub ty: Type,
    /// How it passes.
    pub kind: ReduceKind,
    /// The nodes, at any depth, that both depend on it and feed its next value.
    pub cycle: Vec<Node>,
}

impl ForkJoins {
    /// Finds and classifies every fork-join. Loops are expected as `-O2` leaves them: tested at
    /// the end, with scalars in variables instead of memory. A circuit has none.
    pub fn new(graph: &Graph) -> ForkJoins {
        if graph.is_hardware() {
            ForkJoins::default()
        } else {
            ForkJoins::of_thetas(graph, |_| true)
        }
    }

    /// Those of the loops that are `wanted`, in a graph that may have hardware operations, but whose
    /// loops are still thetas.
    pub(crate) fn of_thetas(graph: &Graph, wanted: impl Fn(Node) -> bool) -> ForkJoins {
        let mut order = Order::default();
        for lambda in lambdas(graph) {
            order.add(graph, graph.body(lambda));
        }
        let (ranges, pointers) = (Ranges::new(graph), Pointers::new(graph));
        let (effects, dependence) =
            (Effects::new(graph, &pointers), DependenceTest::new(graph, &ranges));
        let ranges = &ranges;
        let memory = MemoryTest {
            graph,
            order: &order,
            ranges,
            pointers,
            effects,
            dependence,
            updates: Vec::new(),
        };
        let mut planner = Planner { memory, inner: HashMap::new() };
        let mut found = ForkJoins::default();
        for &theta in order.thetas.iter().rev().filter(|&&it| wanted(it)) {
            match CountedLoop::new(graph, theta) {
                Some(counted) => found.all.push(ForkJoin::new(&mut planner, theta, counted)),
                None => {
                    let cones = cones(graph, &order, theta, None);
                    found.others.insert(theta, planner.plan(theta, None, &cones).0);
                }
            }
        }
        found.all.reverse();
        let firsts = planner.inner.into_iter().filter(|((_, var), nested)| nested.vars[0] == *var);
        found.nested = firsts.map(|(_, nested)| nested).collect();
        found.nested.sort_by_key(|nested| (nested.theta, nested.vars[0]));
        found.indices = found.all.iter().map(|fork_join| fork_join.theta).zip(0..).collect();
        found
    }

    /// The stages of any loop, counted or not.
    pub(crate) fn stages(&self, theta: Node) -> &[Stage] {
        self.get(theta).map(|it| &it.stages).or(self.others.get(&theta)).map_or(&[], Vec::as_slice)
    }

    pub(crate) fn stages_mut(&mut self, theta: Node) -> &mut [Stage] {
        let counted = self.indices.get(&theta).map(|&index| &mut self.all[index].stages);
        counted.or(self.others.get_mut(&theta)).map_or(&mut [], Vec::as_mut_slice)
    }

    /// The fork-join that `theta` is, if it is counted.
    pub fn get(&self, theta: Node) -> Option<&ForkJoin> {
        self.indices.get(&theta).map(|&index| &self.all[index])
    }

    /// All of them, each after those around it.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &ForkJoin> {
        self.all.iter()
    }

    /// The fork-joins around `node`, innermost first. A join is inside its own.
    pub fn around<'a>(
        &'a self,
        graph: &'a Graph,
        node: Node,
    ) -> impl Iterator<Item = &'a ForkJoin> {
        graph.ancestors(node).filter_map(|node| self.get(node))
    }

    /// The nodes in a fork-join, given by its theta, or in a function, which has all its nodes.
    pub fn nodes_in(&self, graph: &Graph, node: Node) -> Option<Vec<Node>> {
        match self.get(node) {
            Some(fork_join) => Some(fork_join.nodes.clone()),
            None => {
                graph.symbol(node).and_then(|symbol| graph.types().signature(symbol.ty))?;
                Some(graph.nodes_within(*graph.regions(node).first()?).collect())
            }
        }
    }
}

impl ForkJoin {
    /// The reduce that variable `index` is. The thread id and the invariants are none.
    pub fn reduce(&self, index: usize) -> Option<&Reduce> {
        let found = self.reduces.binary_search_by_key(&index, |reduce| reduce.var);
        found.ok().map(|position| &self.reduces[position])
    }

    /// Whether the threads need nothing of each other.
    pub fn is_parallel(&self) -> bool {
        use ReduceKind::{Induction, Last, Parallel};
        self.reduces.iter().all(|reduce| matches!(reduce.kind, Parallel | Last | Induction(_)))
    }

    fn new(planner: &mut Planner, theta: Node, counted: CountedLoop) -> ForkJoin {
        let (graph, order) = (planner.memory.graph, planner.memory.order);
        let cones = cones(graph, order, theta, Some(counted.thread));
        planner.memory.updates.clear();
        let (stages, kinds) = planner.plan(theta, Some(&counted), &cones);
        let updates = std::mem::take(&mut planner.memory.updates);
        let reduces: Vec<Reduce> = std::iter::zip(&cones, kinds)
            .map(|((var, cone), kind)| {
                let cycle = order.nodes(graph, theta, &cone.cycle);
                Reduce { var: var.index, ty: graph.ty(var.argument), kind, cycle }
            })
            .collect();
        let mut nodes =
            order.nodes(graph, theta, &Cone::new(graph, order, theta, counted.thread).values);
        nodes.extend(reduces.iter().flat_map(|reduce| &reduce.cycle));
        ForkJoin { theta, counted, reduces, stages, nodes: order.sorted(graph, nodes), updates }
    }
}

/// The variables that change, other than the thread id.
fn cones(graph: &Graph, order: &Order, theta: Node, thread: Option<usize>) -> Vec<(LoopVar, Cone)> {
    let changing = graph.loop_vars(theta).filter(|v| !v.is_invariant() && Some(v.index) != thread);
    changing.map(|var| (var, Cone::new(graph, order, theta, var.index))).collect()
}
