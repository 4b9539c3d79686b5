//! Whether the iterations of a loop may run as lanes, in lockstep.
//!
//! Lanes keep their order within each stretch of straight-line code. So an innermost loop can always
//! have them. They go through an inner loop together only if they share no written byte in it, and
//! nothing that a later lane does ahead of that loop may depend on what an earlier one does behind it.

use hashbrown::HashSet;

use crate::analysis::memory::{is_plain_load, touches};
use crate::analysis::{Dependences, ForkJoins, Recurrence, Stage};
use crate::ir::{Graph, Node, Op, Type, TypeKind, Use, Value};
use crate::passes::loops::surface::expose;

/// Lanes of a larger loop would be past any budget.
const MOST_NODES: usize = 4096;

pub(super) struct Freedom {
    /// The loops of its body, and the branches around such, through which the lanes may go together.
    pub sunk: HashSet<Node>,
    /// The loads in it of what it never writes.
    pub steady: HashSet<Node>,
    /// Its reduces and scans of integers.
    pub folds: Vec<Fold>,
}

#[derive(Clone)]
pub(super) struct Fold {
    /// The indices of its variables.
    pub vars: Vec<usize>,
    pub recurrence: Recurrence,
}

/// The plans of the loops, with the operands of each recurrence in its loop's own body.
pub(super) fn plans(graph: &mut Graph) -> ForkJoins {
    let mut plans = ForkJoins::new(graph);
    for theta in plans.iter().map(|plan| plan.theta).collect::<Vec<_>>() {
        for recurrence in
            plans.stages_mut(theta).iter_mut().filter_map(|it| it.kind.recurrence_mut())
        {
            if recurrence.hidden.is_empty() && recurrence.nested.is_empty() {
                recurrence.operands.iter_mut().for_each(|it| *it = expose(graph, theta, *it));
            }
        }
    }
    plans
}

/// What the test needs to know besides the graph.
pub(super) struct Judge<'a> {
    pub graph: &'a Graph,
    pub dependences: Dependences<'a>,
    pub plans: &'a ForkJoins,
    /// Whether a loop variable follows from the numbers of iterations.
    pub is_counter: &'a dyn Fn(Value) -> bool,
}

impl Judge<'_> {
    pub fn freedom(&mut self, theta: Node) -> Option<Freedom> {
        let graph = self.graph;
        let nodes: Vec<Node> = is_plain(graph, theta).then(|| graph.within(theta).collect())?;
        let writes = |&node: &Node| touches(graph, node).iter().any(|touch| touch.writes);
        let stores: Vec<Node> = nodes.iter().copied().filter(writes).collect();
        let loads = nodes.iter().copied().filter(|&node| is_plain_load(graph, node));
        let steady =
            loads.filter(|&load| !self.dependences.may_meet(theta, &[load], &stores)).collect();
        Some(Freedom { sunk: self.sunk(theta)?, steady, folds: self.folds(theta) })
    }

    fn sunk(&mut self, theta: Node) -> Option<HashSet<Node>> {
        let graph = self.graph;
        let order = graph.top_down(graph.body(theta));
        let has_loop = |node: Node| graph.within(node).any(|it| graph.is_theta(it));
        let is_sunk = |node: &Node| {
            has_loop(*node) && !self.dependences.is_carried(theta, &[*node], &[*node])
        };
        let sunk: HashSet<Node> = order.iter().copied().filter(is_sunk).collect();
        let Some(last) = order.iter().rposition(|node| sunk.contains(node)) else {
            return (!order.iter().any(|&node| has_loop(node))).then_some(sunk);
        };
        let cuts =
            (0..order.len()).filter(|&at| sunk.contains(&order[at])).flat_map(|at| [at, at + 1]);
        let mut parts = cuts.map(|at| order.split_at(at));
        let is_overtaken =
            parts.any(|(ahead, behind)| self.dependences.is_carried(theta, behind, ahead));
        // A variable can pass from lane to lane only within the last stretch.
        let is_late =
            |user: &Use| !matches!(user, Use::Input(node, _) if order[..=last].contains(node));
        let mut carried = graph.loop_vars(theta).filter(|var| {
            !var.is_invariant()
                && !graph.ty(var.argument).is_state()
                && !(self.is_counter)(var.argument)
        });
        (!is_overtaken && carried.all(|var| graph.users(var.argument).iter().all(is_late)))
            .then_some(sunk)
    }

    fn folds(&self, theta: Node) -> Vec<Fold> {
        let graph = self.graph;
        let is_integer =
            |value: Value| graph.types().width(graph.ty(value)).is_some_and(|it| it <= 64);
        let fold = |stage: &Stage| {
            let recurrence = stage
                .kind
                .recurrence()
                .filter(|it| it.hidden.is_empty() && it.nested.is_empty())?;
            let mut variables = stage.vars.iter().map(|&var| graph.loop_var(theta, var).argument);
            let is_apt = variables.all(|it| is_integer(it) && !(self.is_counter)(it))
                && recurrence.operands.iter().all(|&it| is_integer(it));
            is_apt.then(|| Fold { vars: stage.vars.clone(), recurrence: recurrence.clone() })
        };
        self.plans.stages(theta).iter().filter_map(fold).collect()
    }
}

/// Whether a loop has no calls, arrays or I/O, and memory can hold each value that may pass from one
/// stretch of it to another.
pub(super) fn is_plain(graph: &Graph, theta: Node) -> bool {
    let is_leaf = !graph.within(theta).skip(1).any(|it| graph.is_theta(it));
    graph.within(theta).enumerate().all(|(count, node)| {
        let is_passed =
            |index: usize| graph.is_theta(node) && graph.loop_var(node, index).is_invariant();
        let is_fit = |(index, &output): (usize, &Value)| {
            let ty = graph.ty(output);
            ty == Type::MEM
                || has_bits(graph, ty)
                || is_passed(index)
                || is_leaf && node != theta && ty != Type::IO
        };
        count < MOST_NODES
            && !matches!(graph.op(node), Some(Op::Call(_) | Op::Alloca { .. }))
            && graph.outputs(node).iter().enumerate().all(is_fit)
    })
}

fn has_bits(graph: &Graph, ty: Type) -> bool {
    matches!(graph.types().kind(ty), TypeKind::Int(_) | TypeKind::Float(_)) || ty == Type::PTR
}
