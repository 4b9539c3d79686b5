//! What depends on a loop variable within one iteration, and what of that feeds its next value.

use std::ops::Range;

use hashbrown::HashSet;
use slotmap::SecondaryMap;

use crate::analysis::flow::{decider, passed_from, passed_to};
use crate::ir::{Builtin, Def, Graph, Library, Node, Op, Region, Type, Use, Value, deeper};

/// One order of all values of all functions, in which a value follows those that it is computed
/// from, except along a loop's back edge.
#[derive(Default)]
pub(super) struct Order {
    positions: SecondaryMap<Value, usize>,
    bodies: SecondaryMap<Node, Range<usize>>,
    /// The nodes that do more than compute and read, or that hold one that does, and whether
    /// one of those is no call of `rivus.h`.
    effectful: SecondaryMap<Node, bool>,
    /// Each after the ones around it.
    pub thetas: Vec<Node>,
}

impl Order {
    /// Numbers the values of `region`. If it has effects, tells whether they may be on memory.
    pub(super) fn add(&mut self, graph: &Graph, region: Region) -> Option<bool> {
        self.number(graph.arguments(region));
        let mut effects = None;
        for node in graph.top_down(region) {
            let start = self.positions.len();
            let is_effectful = match graph.op(node) {
                Some(Op::Load(_, access)) => access.is_ordered(),
                Some(Op::Split(_) | Op::Join | Op::Alloca { .. }) | None => false,
                Some(op) => !op.is_pure(),
            };
            let mut own = is_effectful.then(|| builtin(graph, node).is_none());
            if graph.is_theta(node) {
                self.thetas.push(node);
            }
            for &inner in graph.regions(node) {
                own = own.max(deeper(|| self.add(graph, inner)));
                self.bodies.insert(node, start..self.positions.len());
            }
            self.effectful.extend(own.map(|own| (node, own)));
            effects = effects.max(own);
            self.number(graph.outputs(node));
        }
        effects
    }

    pub(super) fn is_inside(&self, value: Value, theta: Node) -> bool {
        self.positions.get(value).is_some_and(|position| self.bodies[theta].contains(position))
    }

    /// The nodes that define `values` or take them in, each once and in order, without `theta`.
    pub(super) fn nodes(&self, graph: &Graph, theta: Node, values: &[Value]) -> Vec<Node> {
        let holder = |&value: &Value| match graph.def(value) {
            Def::Output(node, _) => Some(node),
            Def::Argument(region, _) => graph.owner(region).filter(|&owner| owner != theta),
        };
        self.sorted(graph, values.iter().filter_map(holder).collect())
    }

    pub(super) fn sorted(&self, graph: &Graph, mut nodes: Vec<Node>) -> Vec<Node> {
        let position = |node: Node| match self.bodies.get(node) {
            Some(body) => body.start,
            None => self.positions[graph.output(node, 0)],
        };
        nodes.sort_unstable_by_key(|&node| (position(node), node));
        nodes.dedup();
        nodes
    }

    /// Whether an operand or predicate of `node` matters to `output`. Where something is read
    /// makes no difference to the state after it.
    fn affects(&self, graph: &Graph, node: Node, cause: Value, output: Value) -> bool {
        graph.ty(cause).is_state()
            || !graph.ty(output).is_state()
            || self.effectful.contains_key(node)
    }

    /// Like [`Order::affects`], for data alone: what a state carries is followed by its object.
    fn feeds(&self, graph: &Graph, node: Node, cause: Value, output: Value) -> bool {
        !graph.ty(cause).is_state()
            && match graph.ty(output) {
                Type::MEM => self.effectful.get(node) == Some(&true),
                Type::IO => self.effectful.contains_key(node),
                _ => true,
            }
    }

    /// Whether `a` comes before `b`. Both are simple nodes.
    pub(super) fn precedes(&self, graph: &Graph, a: Node, b: Node) -> bool {
        self.positions[graph.output(a, 0)] < self.positions[graph.output(b, 0)]
    }

    fn number(&mut self, values: &[Value]) {
        for &value in values {
            self.positions.insert(value, self.positions.len());
        }
    }
}

/// The values of one iteration that depend on a variable's argument.
pub(super) struct Cone {
    /// All of them, in order.
    pub values: Vec<Value>,
    /// Those that also feed the variable's next value, in order.
    pub cycle: Vec<Value>,
}

impl Cone {
    pub(super) fn new(graph: &Graph, order: &Order, theta: Node, index: usize) -> Cone {
        let var = graph.loop_var(theta, index);
        let affects = |node, cause, output| order.affects(graph, node, cause, output);
        let members = Reach::by(graph, theta, vec![var.argument], &affects).members;
        let (mut feeding, mut pending) = (HashSet::new(), vec![var.next]);
        while let Some(value) = pending.pop() {
            if members.contains(&value) && feeding.insert(value) && value != var.argument {
                pending.extend(passed_from(graph, value));
                let Some(node) = graph.producer(value) else { continue };
                let operands = graph.op(node).into_iter().flat_map(|_| graph.inputs(node));
                let causes = operands.chain(decider(graph, value));
                pending.extend(causes.filter(|&cause| order.affects(graph, node, cause, value)));
            }
        }
        let mut values: Vec<Value> = members.iter().copied().collect();
        values.sort_unstable_by_key(|&value| order.positions[value]);
        let cycle = values.iter().copied().filter(|value| feeding.contains(value)).collect();
        Cone { values, cycle }
    }
}

/// The values of one iteration that are computed from some others.
#[derive(Default)]
pub(super) struct Reach {
    pub members: HashSet<Value>,
    /// The variables whose next value is a member, in order.
    pub readers: Vec<usize>,
}

/// Whether an operand or predicate of a node matters to one of its outputs.
type Matters<'a> = &'a dyn Fn(Node, Value, Value) -> bool;

impl Reach {
    /// Follows data from `seeds` into the states, but not out of them again.
    pub(super) fn new(graph: &Graph, order: &Order, theta: Node, seeds: Vec<Value>) -> Reach {
        let feeds = |node: Node, cause: Value, output: Value| {
            let is_passed = graph.ty(cause).is_state() && graph.ty(cause) == graph.ty(output);
            is_passed || order.feeds(graph, node, cause, output)
        };
        Reach::by(graph, theta, seeds, &feeds)
    }

    fn by(graph: &Graph, theta: Node, mut pending: Vec<Value>, matters: Matters) -> Reach {
        let (mut reach, body) = (Reach::default(), graph.body(theta));
        while let Some(value) = pending.pop() {
            if !reach.members.insert(value) {
                continue;
            }
            for &user in graph.users(value) {
                match user {
                    Use::Result(region, result) if region == body => {
                        reach.readers.extend((result as usize).checked_sub(1));
                    }
                    _ => push_dependents(graph, matters, value, user, &mut pending),
                }
            }
        }
        reach.readers.sort_unstable();
        reach
    }
}

/// The function of `rivus.h` that `node` calls.
pub(super) fn builtin(graph: &Graph, node: Node) -> Option<Builtin> {
    Builtin::imported_by(graph, graph.callee(node)?)
}

fn push_dependents(
    graph: &Graph,
    matters: Matters,
    value: Value,
    user: Use,
    into: &mut Vec<Value>,
) {
    let node = match user {
        Use::Input(node, _) if graph.op(node).is_some() => node,
        Use::Input(node, 0) if graph.is_gamma(node) => node,
        Use::Result(region, 0) if graph.owner(region).is_some_and(|n| graph.is_theta(n)) => {
            graph.owner(region).expect("a theta holds the region")
        }
        _ => return into.extend(passed_to(graph, user)),
    };
    into.extend(graph.outputs(node).iter().filter(|&&output| {
        matters(node, value, output)
            && (graph.op(node).is_some() || decider(graph, output).is_some())
    }));
}

/// Whether `node` is a call that needs nothing of other iterations but its place in their order.
pub(super) fn is_orderly(graph: &Graph, node: Node) -> bool {
    builtin(graph, node).is_some() || Library::fails(graph, node)
}
