//! Fork-joins: counted loops, seen as threads that run side by side.
//!
//! The fork is the theta's entry, with a thread id and a count, and the join is its exit. Every
//! other variable that changes is a *reduce*, and its [`ReduceKind`] says how much the threads
//! must wait for each other.

mod classify;
mod cone;
mod extremum;
mod fold;
mod kind;
mod states;

use hashbrown::HashMap;

use super::calls::lambdas;
use super::dependence::DependenceTest;
use super::memory::{Effects, Pointers};
use super::{CountedLoop, Ranges};
use crate::ir::{Graph, Node, Type};
use cone::{Cone, Order};
use states::MemoryTest;

pub use kind::{Dependence, Extremum, Fold, Operator, ReduceKind, Scatter, Tie};

/// The fork-joins of a graph.
#[derive(Clone, Debug, Default)]
pub struct ForkJoins {
    all: Vec<ForkJoin>,
    indices: HashMap<Node, usize>,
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
    /// The nodes in it, at any depth: those that depend on the thread id, and the reduces' cycles.
    pub nodes: Vec<Node>,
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
    /// the end, with scalars in variables instead of memory.
    pub fn new(graph: &Graph) -> ForkJoins {
        let mut order = Order::default();
        for lambda in lambdas(graph) {
            order.add(graph, graph.body(lambda));
        }
        let (ranges, pointers) = (Ranges::new(graph), Pointers::new(graph));
        let (effects, dependence) =
            (Effects::new(graph, &pointers), DependenceTest::new(graph, &ranges));
        let mut memory = MemoryTest { graph, order: &order, pointers, effects, dependence };
        let counted = order.thetas.iter().filter_map(|&t| Some((t, CountedLoop::new(graph, t)?)));
        let all: Vec<ForkJoin> = counted
            .map(|(theta, counted)| ForkJoin::new(&mut memory, &ranges, theta, counted))
            .collect();
        ForkJoins { indices: all.iter().map(|fork_join| fork_join.theta).zip(0..).collect(), all }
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

    fn new(
        memory: &mut MemoryTest,
        ranges: &Ranges,
        theta: Node,
        counted: CountedLoop,
    ) -> ForkJoin {
        let (graph, order) = (memory.graph, memory.order);
        let changing =
            graph.loop_vars(theta).filter(|v| !v.is_invariant() && v.index != counted.thread);
        let cones: Vec<_> =
            changing.map(|var| (var, Cone::new(graph, order, theta, var.index))).collect();
        let kinds = classify::kinds(memory, ranges, theta, &cones);
        let reduces: Vec<Reduce> = std::iter::zip(&cones, kinds)
            .map(|((var, cone), kind)| {
                let cycle = order.nodes(graph, theta, &cone.cycle);
                Reduce { var: var.index, ty: graph.ty(var.argument), kind, cycle }
            })
            .collect();
        let mut nodes =
            order.nodes(graph, theta, &Cone::new(graph, order, theta, counted.thread).values);
        nodes.extend(reduces.iter().flat_map(|reduce| &reduce.cycle));
        ForkJoin { theta, counted, reduces, nodes: order.sorted(graph, nodes) }
    }
}
