//! What depends on a loop variable within one iteration, and what of that feeds its next value.

use std::ops::Range;

use hashbrown::HashSet;
use slotmap::SecondaryMap;

use crate::analysis::flow::{decider, passed_from, passed_to};
use crate::ir::{Def, Graph, Node, Op, Region, Use, Value, deeper};

/// One order of all values of all functions, in which a value follows those that it is computed
/// from, except along a loop's back edge.
#[derive(Default)]
pub(super) struct Order {
    positions: SecondaryMap<Value, usize>,
    bodies: SecondaryMap<Node, Range<usize>>,
    /// The nodes that do more than compute and read, or that hold one that does.
    effectful: SecondaryMap<Node, ()>,
    /// Each after the ones around it.
    pub thetas: Vec<Node>,
}

impl Order {
    /// Numbers the values of `region`, and tells whether it has effects.
    pub(super) fn add(&mut self, graph: &Graph, region: Region) -> bool {
        self.number(graph.arguments(region));
        let mut has_effects = false;
        for node in graph.top_down(region) {
            let start = self.positions.len();
            let mut is_effectful = match graph.op(node) {
                Some(Op::Load(_, access)) => access.is_ordered(),
                Some(Op::Split(_) | Op::Join | Op::Alloca { .. }) | None => false,
                Some(op) => !op.is_pure(),
            };
            if graph.is_theta(node) {
                self.thetas.push(node);
            }
            for &inner in graph.regions(node) {
                is_effectful |= deeper(|| self.add(graph, inner));
                self.bodies.insert(node, start..self.positions.len());
            }
            if is_effectful {
                self.effectful.insert(node, ());
            }
            has_effects |= is_effectful;
            self.number(graph.outputs(node));
        }
        has_effects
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

    fn number(&mut self, values: &[Value]) {
        for &value in values {
            self.positions.insert(value, self.positions.len());
        }
    }
}

/// The values of one iteration that depend on a variable's argument.
pub(super) struct Cone {
    members: HashSet<Value>,
    feeding: HashSet<Value>,
    /// The members, in order.
    pub values: Vec<Value>,
    /// Those that also feed the variable's next value, in order.
    pub cycle: Vec<Value>,
    /// The variables whose next value is a member, in order.
    pub readers: Vec<usize>,
}

impl Cone {
    pub(super) fn new(graph: &Graph, order: &Order, theta: Node, index: usize) -> Cone {
        let (var, body) = (graph.loop_var(theta, index), graph.body(theta));
        let (mut members, mut readers) = (HashSet::new(), Vec::new());
        let mut pending = vec![var.argument];
        while let Some(value) = pending.pop() {
            if !members.insert(value) {
                continue;
            }
            for &user in graph.users(value) {
                match user {
                    Use::Result(region, result) if region == body => {
                        readers.extend((result as usize).checked_sub(1));
                    }
                    _ => push_dependents(graph, order, value, user, &mut pending),
                }
            }
        }
        readers.sort_unstable();

        let mut feeding = HashSet::new();
        pending.push(var.next);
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
        Cone { members, feeding, values, cycle, readers }
    }

    pub(super) fn is_on_cycle(&self, value: Value) -> bool {
        self.feeding.contains(&value)
    }

    pub(super) fn holds(&self, value: Value) -> bool {
        self.members.contains(&value)
    }
}

fn push_dependents(graph: &Graph, order: &Order, value: Value, user: Use, into: &mut Vec<Value>) {
    let node = match user {
        Use::Input(node, _) if graph.op(node).is_some() => node,
        Use::Input(node, 0) if graph.is_gamma(node) => node,
        Use::Result(region, 0) if graph.owner(region).is_some_and(|n| graph.is_theta(n)) => {
            graph.owner(region).expect("a theta holds the region")
        }
        _ => return into.extend(passed_to(graph, user)),
    };
    into.extend(graph.outputs(node).iter().filter(|&&output| {
        order.affects(graph, node, value, output)
            && (graph.op(node).is_some() || decider(graph, output).is_some())
    }));
}
