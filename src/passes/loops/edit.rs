//! Edits that the loop passes share.

use hashbrown::HashSet;

use crate::analysis::CountedLoop;
use crate::ir::{
    BinaryOp, Condition, Flags, Graph, Logic, Node, Op, Region, Substitution, Type, Use, Value,
    Words,
};

/// The nodes and arguments of one region that some of its values are computed from.
#[derive(Default)]
pub(super) struct Slice {
    pub nodes: HashSet<Node>,
    pub arguments: HashSet<Value>,
}

impl Slice {
    pub(super) fn of(graph: &Graph, values: impl IntoIterator<Item = Value>) -> Slice {
        Slice::search(graph, values, |_| true, |_| None)
    }

    /// Follows the operands that `is_needed` picks, and the value, if any, that `beyond` gives for
    /// each argument that it reaches.
    pub(super) fn search(
        graph: &Graph,
        values: impl IntoIterator<Item = Value>,
        is_needed: impl Fn(Value) -> bool,
        beyond: impl Fn(Value) -> Option<Value>,
    ) -> Slice {
        let (mut slice, mut pending) = (Slice::default(), Vec::from_iter(values));
        while let Some(value) = pending.pop() {
            match graph.producer(value) {
                Some(node) if slice.nodes.insert(node) => {
                    pending.extend(graph.inputs(node).filter(|&input| is_needed(input)))
                }
                None if slice.arguments.insert(value) => pending.extend(beyond(value)),
                _ => {}
            }
        }
        slice
    }

    /// Copies its nodes from their region into another. `copies` must have its arguments.
    pub(super) fn copy(
        &self,
        graph: &mut Graph,
        [from, into]: [Region; 2],
        copies: &mut Substitution,
    ) {
        for node in graph.top_down(from).into_iter().filter(|node| self.nodes.contains(node)) {
            graph.copy_node(node, into, copies);
        }
    }
}

/// What the arguments of a loop are in its first iteration.
pub(super) fn initial_values(graph: &Graph, theta: Node) -> Substitution {
    graph.loop_vars(theta).map(|var| (var.argument, var.initial)).collect()
}

/// Adds an empty loop with the notes and the place of `model`.
pub(super) fn add_loop_like(graph: &mut Graph, model: Node, region: Region) -> Node {
    let theta = graph.add_theta(region);
    graph.inherit(theta, model).expect("both are in the graph");
    theta
}

/// Adds a variable to `theta`, and returns its index and its argument.
pub(super) fn add_variable(graph: &mut Graph, theta: Node, initial: Value) -> (usize, Value) {
    let index = graph.add_entry(theta, initial);
    (index, graph.loop_var(theta, index).argument)
}

/// Puts a loop like `model` around `theta`, with the same variables. The caller gives it a test.
pub(super) fn wrap(graph: &mut Graph, theta: Node, model: Node) -> Node {
    let wrapper = add_loop_like(graph, model, graph.parent(theta));
    graph.move_node(theta, graph.body(wrapper));
    for var in graph.loop_vars(theta).collect::<Vec<_>>() {
        let (index, argument) = add_variable(graph, wrapper, var.initial);
        graph.set_origin(Use::Input(theta, index as u32), argument);
        graph.divert(var.output, graph.output(wrapper, index));
        if !var.is_invariant() {
            graph.set_next(wrapper, index, var.output);
        }
    }
    wrapper
}

/// Whether [`repeats`] can tell. The distance of two pointers would make their objects escape.
pub(super) fn is_measurable(graph: &Graph, counted: &CountedLoop) -> bool {
    counted.count.is_some() || graph.types().width(graph.ty(counted.start)).is_some()
}

/// How often `theta` repeats, as an `i64` ahead of it. That is one less than its count, which may
/// not fit.
pub(super) fn repeats(graph: &mut Graph, theta: Node, counted: &CountedLoop) -> Value {
    let region = graph.parent(theta);
    if let Some(count) = counted.count {
        return graph.add_int(region, Type::I64, i128::from(count) - 1);
    }
    let mut copies = initial_values(graph, theta);
    Slice::of(graph, counted.compared).copy(graph, [graph.body(theta), region], &mut copies);
    let [first, bound] = counted.compared.map(|value| copies[&value]);

    let mut logic = Logic::new(graph, region);
    let (low, high) = if counted.step > 0 { (first, bound) } else { (bound, first) };
    let distance = logic.op(BinaryOp::Sub, high, low);
    let is_strict = !counted.condition.holds(std::cmp::Ordering::Equal);
    let room = logic.with(BinaryOp::Sub, distance, u8::from(is_strict));
    let room = logic.fit(room, 64);
    let steps = logic.with(BinaryOp::UDiv, room, counted.step.unsigned_abs());
    let repeats = logic.with(BinaryOp::Add, steps, 1);
    let goes_on = logic.compare(counted.condition, &first, &bound);
    logic.gated(goes_on, repeats)
}

/// Makes `theta` repeat so many times, by a counter of its own. The old test is left unused.
pub(super) fn recount(graph: &mut Graph, theta: Node, repeats: Value) {
    let zero = graph.add_int(graph.parent(theta), Type::I64, 0);
    let (index, done) = add_variable(graph, theta, zero);
    let mut logic = Logic::new(graph, graph.body(theta));
    let one = logic.int(64, 1);
    let next = logic.node(Op::Binary(BinaryOp::Add), Flags::NUW, &[done, one])[0];
    let again = logic.compare(Condition::Ult, &done, &repeats);
    graph.set_next(theta, index, next);
    graph.set_repeat(theta, again);
}
