//! Steps a loop's counters ahead of its early exits.
//!
//! In `for (; i < n; i++) if (a[i]) break;` the next `i` depends on `a[i]`, though it is `i + 1`
//! whenever the loop goes on. Computed so, it stays known or public past a secret exit. What it is
//! at the exit becomes a variable of its own.

use crate::analysis::paths::Paths;
use crate::ir::{Constant, Graph, Node, Op, Region, Substitution, Value};
use crate::passes::motion::all_loops;

/// The most operations in a row that a step may take.
const DEEPEST_STEP: u32 = 4;

pub(crate) fn run(graph: &mut Graph) {
    for theta in all_loops(graph) {
        if graph.is_theta(theta) {
            counters(graph, theta);
        }
    }
}

/// Does so for one loop.
pub(crate) fn counters(graph: &mut Graph, theta: Node) {
    steps(graph, theta).into_iter().for_each(|(index, step)| advance(graph, theta, index, step));
}

/// The variables that a gamma gives, each with a value that it equals on every path that repeats.
fn steps(graph: &Graph, theta: Node) -> Vec<(usize, Value)> {
    let is_chosen = |next: Value| graph.producer(next).is_some_and(|node| graph.is_gamma(node));
    let mut paths = None;
    let step = |index: usize| {
        let mut values =
            paths.get_or_insert_with(|| Paths::new(graph, theta)).next_values(index)?;
        values.retain(|&value| graph.constant(value) != Some(&Constant::Undef));
        let (&first, body) = (values.first()?, graph.body(theta));
        let is_step = |&value: &Value| are_same_step(graph, body, [first, value], DEEPEST_STEP);
        (graph.constant(first).is_none() && values.iter().all(is_step)).then_some((index, first))
    };
    let vars =
        graph.loop_vars(theta).filter(|var| !graph.ty(var.next).is_state() && is_chosen(var.next));
    vars.map(|var| var.index).filter_map(step).collect()
}

/// Whether two values are computed alike from the arguments of `body`, by operations that cannot
/// trap.
fn are_same_step(graph: &Graph, body: Region, values: [Value; 2], depth: u32) -> bool {
    let [a, b] = values.map(|value| outermost(graph, body, value));
    let (Some(x), Some(y)) = (graph.producer(a), graph.producer(b)) else { return a == b };
    let operands = || std::iter::zip(graph.inputs(x), graph.inputs(y));
    graph.is_speculatable(x)
        && (graph.op(x), graph.flags(x), graph.inputs(x).len())
            == (graph.op(y), graph.flags(y), graph.inputs(y).len())
        && graph.outputs(x).len() == 1
        && operands().all(|(a, b)| depth > 0 && are_same_step(graph, body, [a, b], depth - 1))
}

/// What `value` is passed in from, up to `body`.
fn outermost(graph: &Graph, body: Region, mut value: Value) -> Value {
    while let Some(outer) = graph.outer(value).filter(|_| graph.region_of(value) != body) {
        value = outer;
    }
    value
}

fn advance(graph: &mut Graph, theta: Node, index: usize, step: Value) {
    let var = graph.loop_var(theta, index);
    if !graph.users(var.output).is_empty() {
        let unset = Op::Const(graph.ty(var.output), Constant::Undef);
        let unset = graph.add_value(graph.parent(theta), unset, &[]);
        let at_exit = graph.add_entry(theta, unset);
        graph.set_next(theta, at_exit, var.next);
        graph.divert(var.output, graph.output(theta, at_exit));
    }
    let next = copy_to(graph, graph.body(theta), step);
    graph.set_next(theta, index, next);
}

fn copy_to(graph: &mut Graph, body: Region, value: Value) -> Value {
    let value = outermost(graph, body, value);
    let Some(node) = graph.producer(value).filter(|&node| graph.parent(node) != body) else {
        return value;
    };
    let operands: Vec<Value> = graph.inputs(node).collect();
    let mut copies: Substitution =
        operands.into_iter().map(|it| (it, copy_to(graph, body, it))).collect();
    let copy = graph.copy_node(node, body, &mut copies);
    graph.output(copy, 0)
}
