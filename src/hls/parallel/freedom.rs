//! Whether the iterations of a loop may run as lanes, in lockstep.
//!
//! Lanes keep their order within each stretch of straight-line code. So an innermost loop can always
//! have them. They go through an inner loop together only if none overtakes another there, and
//! nothing that a later lane does ahead of that loop may depend on what an earlier one does behind it.

use std::collections::BTreeSet;

use hashbrown::{HashMap, HashSet};

use super::passage::{self, Passage};
use crate::analysis::affine::Affine;
use crate::analysis::memory::{is_plain_load, touches};
use crate::analysis::nest::varies;
use crate::analysis::{Dependences, ForkJoins, Recurrence, Stage};
use crate::ir::{Graph, Node, Op, Region, Type, TypeKind, Use, Value, deeper};
use crate::passes::loops::surface::expose;

/// Lanes of a larger loop would be past any budget.
const MOST_NODES: usize = 4096;

pub(super) struct Freedom {
    /// The loops of its body, and the branches around such, through which the lanes may go together.
    pub sunk: HashSet<Node>,
    /// Those in which a lane uses what the one before left. Turns would only wait for each other there.
    pub chained: HashSet<Node>,
    /// The first of those, if the lanes can go through it only in this way, or if only then can they
    /// take turns in a chained one.
    detour: Option<(Node, Passage)>,
    /// The loads in it of what it never writes.
    pub steady: HashSet<Node>,
    /// Its reduces and scans of integers.
    pub folds: Vec<Fold>,
}

impl Freedom {
    /// Whether the iterations of a strip go through `node` together, if it `has_turns`.
    pub fn sinks(&self, node: Node, has_turns: bool) -> bool {
        let waits = has_turns && self.chained.contains(&node);
        self.sunk.contains(&node) && (!waits || self.passage(node, has_turns).is_some())
    }

    /// How they do, unless that is in step from its start to its end.
    pub fn passage(&self, node: Node, has_turns: bool) -> Option<Passage> {
        let (_, passage) = self.detour.filter(|it| it.0 == node)?;
        (has_turns || !self.chained.contains(&node)).then_some(passage)
    }

    /// Whether they cannot go into any inner loop in step.
    pub fn needs_detour(&self) -> bool {
        self.detour.is_some() && self.chained.is_empty()
    }

    /// The loop that is split, if one is.
    pub fn split(&self) -> Option<Node> {
        self.detour.filter(|it| it.1 == Passage::Split).map(|it| it.0)
    }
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
    /// As in the survey.
    pub firsts: &'a HashMap<Node, Affine>,
    pub conditions: &'a HashMap<Region, Vec<Affine>>,
}

/// The way of the lanes through a loop's body, with the arms of a branch one after the other.
#[derive(Default)]
struct Course {
    nodes: Vec<Node>,
    /// The places among those at which all lanes meet.
    cuts: BTreeSet<usize>,
    sunk: HashSet<Node>,
}

impl Course {
    /// It leads into the loops of `theta`'s body that it `enters`.
    fn new(graph: &Graph, theta: Node, enters: &mut dyn FnMut(Node) -> bool) -> Course {
        let mut course = Course::default();
        course.follow(graph, graph.body(theta), enters);
        course
    }

    fn follow(&mut self, graph: &Graph, region: Region, enters: &mut dyn FnMut(Node) -> bool) {
        for node in graph.top_down(region) {
            let (mut cuts, before) = (vec![self.nodes.len()], self.sunk.len());
            if is_branch(graph, node) && has_loop(graph, node) {
                for &arm in graph.regions(node) {
                    deeper(|| self.follow(graph, arm, enters));
                    cuts.push(self.nodes.len());
                }
            } else {
                self.nodes.push(node);
                cuts.push(self.nodes.len());
            }
            if self.sunk.len() > before || graph.is_theta(node) && enters(node) {
                self.sunk.insert(node);
                self.cuts.extend(cuts);
            }
        }
    }

    fn only_loop(&self, graph: &Graph) -> Option<Node> {
        match Vec::from_iter(self.nodes.iter().filter(|&&it| has_loop(graph, it)))[..] {
            [&only] => Some(only),
            _ => None,
        }
    }
}

/// Whether `node` is a gamma with two arms. Lanes go through no other together.
pub(super) fn is_branch(graph: &Graph, node: Node) -> bool {
    graph.is_gamma(node) && graph.ty(graph.input(node, 0)) == Type::I1
}

fn has_loop(graph: &Graph, node: Node) -> bool {
    graph.within(node).any(|it| graph.is_theta(it))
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
        let course = Course::new(graph, theta, &mut |inner| self.can_jam(theta, inner));
        let (sunk, chained, detour) = if self.can_follow(theta, &course) {
            let is_chained =
                |&it: &Node| graph.is_theta(it) && self.dependences.is_carried(theta, &[it], &[it]);
            let chained: HashSet<Node> = course.sunk.iter().copied().filter(is_chained).collect();
            let only = course.only_loop(graph).filter(|it| chained.contains(it));
            let skewed = |inner| Some((inner, passage::skew(&mut self.dependences, theta, inner)?));
            (course.sunk, chained, only.and_then(skewed))
        } else {
            let (course, detour) = self.detour(theta, &course)?;
            (course.sunk, HashSet::new(), Some(detour))
        };
        Some(Freedom { sunk, chained, detour, steady, folds: self.folds(theta) })
    }

    /// Whether the lanes of `theta` may take `course`, which must lead into a loop if there is one.
    fn can_follow(&mut self, theta: Node, course: &Course) -> bool {
        let graph = self.graph;
        let order = graph.top_down(graph.body(theta));
        let Some(last) = order.iter().rposition(|node| course.sunk.contains(node)) else {
            return !order.iter().any(|&node| has_loop(graph, node));
        };
        let mut parts = course.cuts.iter().map(|&at| course.nodes.split_at(at));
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
        !is_overtaken && carried.all(|var| graph.users(var.argument).iter().all(is_late))
    }

    /// A way into the first loop on the `barred` course, and the course that goes with it.
    fn detour(&mut self, theta: Node, barred: &Course) -> Option<(Course, (Node, Passage))> {
        let graph = self.graph;
        let at = barred.nodes.iter().position(|&it| has_loop(graph, it))?;
        let inner = Some(barred.nodes[at]).filter(|&it| graph.is_theta(it))?;
        let bound = self.conditions.get(&graph.body(inner))?.first()?;
        let mut course = Course::new(graph, theta, &mut |it| it == inner);
        if course.only_loop(graph).is_some()
            && self.can_follow(theta, &course)
            && let Some(passage) = passage::skew(&mut self.dependences, theta, inner)
        {
            return Some((course, (inner, passage)));
        }
        // Behind a split, the lanes never meet again.
        course.cuts.retain(|&cut| cut <= at);
        let can_split =
            passage::can_split(&mut self.dependences, theta, &course.nodes[at..], bound);
        (can_split && self.can_follow(theta, &course)).then_some((course, (inner, Passage::Split)))
    }

    /// Whether the lanes of `theta` can go through the loop `inner` together. If that is innermost,
    /// a lane may use what an earlier one did in the same iteration of it, or in an earlier one.
    fn can_jam(&mut self, theta: Node, inner: Node) -> bool {
        let graph = self.graph;
        let is_innermost = !graph.nodes(graph.body(inner)).any(|it| has_loop(graph, it));
        let mut start = self.firsts.get(&inner).into_iter().flat_map(Affine::atoms);
        let keeps_order = is_innermost && !start.any(|atom| varies(graph, theta, atom));
        self.dependences.accesses(&[inner]).is_some_and(|own| {
            !self.dependences.must_follow(theta, [&own, &own], keeps_order.then_some(inner))
        })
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
