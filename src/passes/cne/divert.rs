//! Moves the users of each value to the leader of its class.
//!
//! The leader is the first member met that is in scope, in an order that respects the edges, so no
//! cycle can form. Constants are the exception: each region keeps its own. States are never moved.

use hashbrown::HashMap;
use slotmap::SecondaryMap;

use super::partition::Class;
use super::terms::{TermOf, Terms};
use crate::ir::{Flags, Graph, Node, Op, Region, Router, Value, deeper};

/// What marking found.
#[derive(Clone, Copy)]
pub(super) struct Marks<'a> {
    pub term_of: &'a TermOf,
    pub terms: &'a Terms,
    pub classes: &'a [Class],
}

/// For each node, twice the gammas and thetas on the longest path to it, and 1 if it is one itself.
pub(super) type Levels = SecondaryMap<Node, u32>;

pub(super) fn run(graph: &mut Graph, function: Node, marks: Marks<'_>, levels: &mut Levels) {
    let mut classes = vec![ClassState::default(); marks.classes.len()];
    for (data, &class) in marks.terms.data.iter().zip(marks.classes) {
        if data.node.is_some_and(|node| matches!(graph.op(node), Some(Op::Const(..)))) {
            classes[class as usize].constant = data.node;
        }
    }
    let (body, router) = (graph.body(function), Router::default());
    let mut diverter = Diverter { graph, marks, levels, classes, shadowed: Vec::new(), router };
    diverter.region(body);
    diverter.intersect_flags();
}

#[derive(Clone, Default)]
struct ClassState {
    /// The member that is in scope.
    leader: Option<Value>,
    /// A member that is a constant.
    constant: Option<Node>,
    /// Whether one member now stands for another.
    merged: bool,
}

struct Diverter<'a> {
    graph: &'a mut Graph,
    marks: Marks<'a>,
    levels: &'a mut Levels,
    classes: Vec<ClassState>,
    /// The leaders to restore on leaving a region.
    shadowed: Vec<(usize, Option<Value>)>,
    router: Router,
}

impl Diverter<'_> {
    /// Returns the nodes that lead their classes in `region`.
    fn region(&mut self, region: Region) -> Vec<Node> {
        let outer = self.shadowed.len();
        let order = self.order(region);
        for index in 0..self.graph.arguments(region).len() {
            self.visit(self.graph.arguments(region)[index], region);
        }
        let mut leaders = Vec::new();
        for node in order {
            if self.graph.is_theta(node) || self.graph.is_hardware_loop(node) {
                deeper(|| self.region(self.graph.body(node)));
            } else if self.graph.is_gamma(node) {
                for common in deeper(|| self.gamma(node)) {
                    self.visit_node(common, &mut leaders);
                }
            }
            self.visit_node(node, &mut leaders);
        }
        for (class, leader) in self.shadowed.drain(outer..).rev() {
            self.classes[class].leader = leader;
        }
        leaders
    }

    /// Puts each simple node ahead of the gammas and thetas that it does not depend on, so that
    /// they can use it.
    fn order(&mut self, region: Region) -> Vec<Node> {
        let graph = &*self.graph;
        let mut order = graph.top_down(region);
        if order.iter().any(|&node| graph.op(node).is_none()) {
            for &node in &order {
                let before = graph.inputs(node).filter_map(|input| graph.producer(input));
                let level = before.map(|node| self.levels[node].next_multiple_of(2)).max();
                self.levels.insert(node, level.unwrap_or(0) + u32::from(graph.op(node).is_none()));
            }
            order.sort_by_key(|&node| self.levels[node]);
        }
        order
    }

    /// Visits the arms, then lifts out and returns what every one of them computes.
    fn gamma(&mut self, gamma: Node) -> Vec<Node> {
        let mut first = Vec::new();
        let mut twins: HashMap<usize, Vec<Value>> = HashMap::new();
        let arms = self.graph.regions(gamma).len();
        for index in 0..arms {
            let leaders = self.region(self.graph.regions(gamma)[index]);
            if index == 0 {
                first = leaders;
            } else if !first.is_empty() {
                for output in leaders.into_iter().map(|node| self.graph.output(node, 0)) {
                    let class = self.class(output).expect("a leader has a class");
                    twins.entry(class).or_default().push(output);
                }
            }
        }
        first.retain(|&node| {
            let class = self.class(self.graph.output(node, 0)).expect("a leader has a class");
            let twins = twins.get(&class).filter(|twins| twins.len() == arms - 1);
            let outside = self.graph.parent(gamma);
            let Some(twins) = twins.filter(|_| self.graph.can_lift(node, outside)) else {
                return false;
            };
            let argument = self.graph.lift(node, outside)[0];
            let (_, input) = self.graph.entry_input(argument).expect("it is passed in");
            for &twin in twins {
                let arm = self.graph.region_of(twin);
                self.graph.divert(twin, self.graph.entry_argument(arm, input));
            }
            self.classes[class].merged = true;
            true
        });
        first
    }

    fn visit_node(&mut self, node: Node, leaders: &mut Vec<Node>) {
        let region = self.graph.parent(node);
        let mut leads = false;
        for index in 0..self.graph.outputs(node).len() {
            leads = self.visit(self.graph.output(node, index), region);
        }
        // A trap may move ahead of the gamma only if nothing in its arm comes before it.
        let graph = &*self.graph;
        let is_movable = graph.outputs(node).len() == 1
            && graph.op(node).is_some_and(|op| op.is_pure() && !matches!(op, Op::Const(..)))
            && !graph.is_held_back(node);
        if leads && is_movable {
            leaders.push(node);
        }
    }

    fn class(&self, value: Value) -> Option<usize> {
        let term = self.marks.term_of.get(value).filter(|_| !self.graph.ty(value).is_state())?;
        Some(self.marks.classes[*term as usize] as usize)
    }

    /// Diverts `value` if its class has a leader, and otherwise makes it the leader and says so.
    fn visit(&mut self, value: Value, region: Region) -> bool {
        let Some(class) = self.class(value) else { return false };
        let graph = &mut *self.graph;
        let ClassState { leader, constant, .. } = self.classes[class];
        let is_local = leader.is_some_and(|leader| graph.region_of(leader) == region);
        let stand_in = match (leader, constant) {
            (Some(leader), _) if is_local => leader,
            (_, Some(_)) if graph.constant(value).is_some() => value,
            (_, Some(_)) if graph.users(value).is_empty() => return false,
            (_, Some(constant)) => {
                let op = graph.op(constant).cloned().expect("a constant is a simple node");
                graph.add_value(region, op, &[])
            }
            (Some(leader), None) if graph.producer(value).is_some() => {
                if graph.users(value).is_empty() {
                    return false;
                }
                self.router.route(graph, leader, region).expect("the leader is in scope")
            }
            _ => value,
        };
        if !is_local {
            self.shadowed.push((class, self.classes[class].leader.replace(stand_in)));
        }
        if stand_in != value {
            graph.divert(value, stand_in);
            self.classes[class].merged = true;
        }
        stand_in == value
    }

    /// Leaves each merged class, and all that it is computed from, only the promises that all its
    /// members made.
    fn intersect_flags(&mut self) {
        let Marks { terms, classes, .. } = self.marks;
        let nodes =
            || terms.data.iter().zip(classes).filter_map(|(t, &c)| Some((t.node?, c as usize)));
        let mut common = vec![Flags::all(); classes.len()];
        nodes().for_each(|(node, class)| common[class] &= self.graph.flags(node));
        if nodes().all(|(node, class)| common[class] == self.graph.flags(node)) {
            return;
        }
        let mut members: Vec<u32> = (0..classes.len() as u32).collect();
        members.sort_unstable_by_key(|&term| classes[term as usize]);
        let mut pending: Vec<usize> =
            (0..classes.len()).filter(|&c| self.classes[c].merged).collect();
        while let Some(class) = pending.pop() {
            let class_of = |term: &u32| classes[*term as usize] as usize;
            let start = members.partition_point(|term| class_of(term) < class);
            for &term in members[start..].iter().take_while(|term| class_of(term) == class) {
                for operand in terms.operands(term).iter().map(class_of) {
                    if !std::mem::replace(&mut self.classes[operand].merged, true) {
                        pending.push(operand);
                    }
                }
            }
        }
        for (node, class) in nodes().filter(|&(_, class)| self.classes[class].merged) {
            self.graph.set_flags(node, self.graph.flags(node) & common[class]);
        }
    }
}
