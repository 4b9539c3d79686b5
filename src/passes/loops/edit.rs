//! Edits that the loop passes share.

use hashbrown::HashSet;

use crate::analysis::CountedLoop;
use crate::analysis::induction::bit_width;
use crate::analysis::nest::are_alike;
use crate::ir::{
    BinaryOp, CastOp, Condition, Flags, Graph, Logic, Node, Op, Region, Substitution, Type, Use,
    Value, Words,
};

/// The nodes and arguments of one region that some of its values are computed from.
#[derive(Default)]
pub(crate) struct Slice {
    pub nodes: HashSet<Node>,
    pub arguments: HashSet<Value>,
}

impl Slice {
    pub(crate) fn of(graph: &Graph, values: impl IntoIterator<Item = Value>) -> Slice {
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

    /// Whether its nodes may run where they would not have.
    pub(crate) fn is_speculatable(&self, graph: &Graph) -> bool {
        self.nodes.iter().all(|&node| graph.is_speculatable(node))
    }

    /// Copies its nodes from their region into another. `copies` must have its arguments.
    pub(crate) fn copy(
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
pub(crate) fn initial_values(graph: &Graph, theta: Node) -> Substitution {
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

/// Adds a gamma beside `theta` with a copy of it in each of two arms. Returns those three.
pub(super) fn duplicate(graph: &mut Graph, theta: Node, predicate: Value) -> (Node, [Node; 2]) {
    let gamma = graph.add_gamma(graph.parent(theta), predicate);
    let initial: Vec<Value> = graph.inputs(theta).collect();
    initial.iter().for_each(|&value| _ = graph.add_entry(gamma, value));
    let copies = [0, 1].map(|arm| {
        let region = graph.regions(gamma)[arm];
        let arguments = graph.arguments(region).iter().copied();
        graph.copy_node(theta, region, &mut initial.iter().copied().zip(arguments).collect())
    });
    for index in 0..initial.len() {
        graph.add_exit(gamma, &copies.map(|copy| graph.output(copy, index)));
    }
    (gamma, copies)
}

/// Whether [`repeats`] is harmless. The distance of two pointers makes their objects escape.
pub(crate) fn is_measurable(graph: &Graph, counted: &CountedLoop) -> bool {
    counted.count.is_some() || graph.types().width(graph.ty(counted.start)).is_some()
}

/// How often `theta` repeats, as an `i64` ahead of it. That is one less than its count, which may
/// not fit.
pub(crate) fn repeats(graph: &mut Graph, theta: Node, counted: &CountedLoop) -> Value {
    let region = graph.parent(theta);
    if let Some(count) = counted.count {
        return graph.add_int(region, Type::I64, i128::from(count) - 1);
    }
    let mut copies = initial_values(graph, theta);
    Slice::of(graph, counted.compared).copy(graph, [graph.body(theta), region], &mut copies);
    let [first, bound] = counted.compared.map(|value| copies[&value]);

    let start = graph.input(theta, counted.thread);
    let bits = bit_width(graph, first).expect("a counter is a number");
    let is_entered = is_entered(graph, theta, counted);
    let address = graph.types_mut().int(bits);
    let mut logic = Logic::new(graph, region);
    let [first, bound] = [if is_entered { start } else { first }, bound].map(|it| {
        match logic.graph.types().is_pointer(logic.graph.ty(it)) {
            true => logic.value(Op::Cast(CastOp::PtrToInt, address), &[it]),
            false => it,
        }
    });
    let (low, high) = if counted.step > 0 { (first, bound) } else { (bound, first) };
    let distance = logic.op(BinaryOp::Sub, high, low);
    if counted.condition == Condition::Ne && counted.step.abs() == 1 && !is_entered {
        return logic.fit(distance, 64);
    }
    let is_strict = !counted.condition.holds(std::cmp::Ordering::Equal);
    let room = logic.with(BinaryOp::Sub, distance, u8::from(is_strict));
    let room = logic.fit(room, 64);
    let steps = logic.with(BinaryOp::UDiv, room, counted.step.unsigned_abs());
    if is_entered {
        return steps;
    }
    let repeats = logic.with(BinaryOp::Add, steps, 1);
    let goes_on = logic.compare(counted.condition, &first, &bound);
    logic.gated(goes_on, repeats)
}

/// Whether the loop tests the next value of its counter, and a branch around it has made the same
/// test of the first. That is how `invert` leaves a loop.
pub(super) fn is_entered(graph: &Graph, theta: Node, counted: &CountedLoop) -> bool {
    /// How many regions out the branch is looked for.
    const REACH: usize = 8;
    let (var, bound) = (graph.loop_var(theta, counted.thread), counted.compared[1]);
    let is_guard = |node: Node| {
        let (arm, gamma) = (graph.parent(node), graph.owner(graph.parent(node))?);
        let predicate = graph.is_gamma(gamma).then(|| graph.source(graph.input(gamma, 0)))?;
        let test = graph.producer(predicate)?;
        let &Op::Compare(condition) = graph.op(test)? else { return None };
        let condition = if graph.arm_index(arm) == 1 { condition } else { condition.negated() };
        let [a, b] = [0, 1].map(|index| graph.input(test, index));
        let is_test = |condition: Condition, a: Value, b: Value| {
            condition == counted.condition
                && are_alike(graph, a, var.initial)
                && are_alike(graph, b, bound)
        };
        Some(is_test(condition, a, b) || is_test(condition.swapped(), b, a))
    };
    counted.compared[0] == var.next
        && graph.ancestors(theta).take(REACH).any(|node| is_guard(node) == Some(true))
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
