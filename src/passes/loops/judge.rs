//! Which loops may be reshaped, and what a new shape would gain.

use std::cell::OnceCell;

use hashbrown::HashSet;

use crate::analysis::affine::{Atom, Forms, Term};
use crate::analysis::memory::{Touch, touches};
use crate::analysis::nest::holds;
use crate::analysis::{CountedLoop, Dependences, ForkJoin, ForkJoins, Ranges, StageKind};
use crate::ir::{Attribute, Graph, Node, Value};
use crate::passes::CostModel;
use crate::passes::calls::bounded;
use crate::passes::cost::copy_cost;

/// The most that a body may cost to be reshaped.
pub(super) const MAX_BODY: usize = 1024;
/// The bytes of a cache line. A longer stride is no worse.
const LINE: i128 = 64;

/// Whether each iteration of such a stage waits for the one before, on the target of `model`.
pub(super) fn waits(kind: &StageKind, model: CostModel) -> bool {
    match kind {
        StageKind::Map | StageKind::Reduce(_) => false,
        StageKind::Scan(_) | StageKind::Scatter(_) | StageKind::Effects => model != CostModel::Mpc,
        StageKind::Sequential(_) => true,
    }
}

pub(super) fn is_innermost(graph: &Graph, theta: Node) -> bool {
    !graph.nodes_within(graph.body(theta)).any(|node| graph.is_theta(node))
}

/// Admits the counted loops that have no pragma, no `rv_loop_bound` and nothing that must stay
/// unique.
pub(crate) struct Gate {
    bounded: HashSet<Node>,
}

impl Gate {
    pub(crate) fn new(graph: &Graph) -> Gate {
        Gate { bounded: bounded(graph) }
    }

    /// The loop that `node` is and the cost of its body, unless that is over `limit`.
    pub(crate) fn admit(
        &self,
        graph: &Graph,
        node: Node,
        limit: usize,
    ) -> Option<(CountedLoop, usize)> {
        Some((CountedLoop::new(graph, node)?, self.copy_cost(graph, node, limit)?))
    }

    /// The cost of the body of any loop that may be copied, unless that is over `limit`.
    pub(crate) fn copy_cost(&self, graph: &Graph, theta: Node, limit: usize) -> Option<usize> {
        if graph.attributes(theta).has(Attribute::Pragma) || self.bounded.contains(&theta) {
            return None;
        }
        copy_cost(graph, graph.nodes(graph.body(theta)), limit)
    }
}

/// The analyses of one graph that the loop passes ask.
pub(crate) struct Judge<'a> {
    pub graph: &'a Graph,
    pub dependences: Dependences<'a>,
    forms: Forms<'a>,
    plans: OnceCell<ForkJoins>,
}

impl<'a> Judge<'a> {
    pub(crate) fn new(graph: &'a Graph, ranges: &'a Ranges) -> Self {
        Judge {
            graph,
            dependences: Dependences::new(graph, ranges),
            forms: Forms::new(graph, ranges),
            plans: OnceCell::new(),
        }
    }

    pub(super) fn plan(&self, theta: Node) -> Option<&ForkJoin> {
        self.plans.get_or_init(|| ForkJoins::new(self.graph)).get(theta)
    }

    /// Whether some iteration of `theta` waits for the one before.
    pub(super) fn waits(&self, theta: Node, model: CostModel) -> bool {
        self.plan(theta)
            .is_none_or(|plan| plan.stages.iter().any(|stage| waits(&stage.kind, model)))
    }

    /// For each access in `inner`, how far it moves in an iteration of each of `loops`, up to a
    /// line.
    pub(super) fn strides(&mut self, inner: Node, loops: [Node; 2]) -> Vec<(Touch, [i128; 2])> {
        let graph = self.graph;
        let all = graph.nodes_within(graph.body(inner)).flat_map(|node| touches(graph, node));
        all.map(|it| (it, loops.map(|theta| self.stride(it.pointer, theta, inner)))).collect()
    }

    fn stride(&mut self, pointer: Value, theta: Node, inner: Node) -> i128 {
        let (graph, address) = (self.graph, self.forms.address(pointer));
        let step = |&(Term { scale, atom }, coefficient): &(Term, i128)| match atom {
            Atom::Iteration(own) if own == theta => scale.map_or(coefficient.abs(), |_| LINE),
            Atom::Value(value, _) if holds(graph, inner, value) => LINE,
            _ => 0,
        };
        match holds(graph, inner, address.base) {
            true => LINE,
            false => address.offset.terms().iter().map(step).sum::<i128>().min(LINE),
        }
    }
}
