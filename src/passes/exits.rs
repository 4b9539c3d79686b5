//! Works out where a counted loop leaves its counters, so that a loop that only counts can go.

use super::CostModel;
use super::loops::edit::{Slice, initial_values, is_measurable, repeats};
use super::motion::inside_out;
use crate::analysis::{CountedLoop, constant_step};
use crate::ir::{BinaryOp, Graph, Logic, LoopVar, Node, Op, Type, Value};

/// A count that is known only at run time takes products, which only a processor has to spare.
pub(super) fn run(graph: &mut Graph, functions: &[Node], model: CostModel) {
    for theta in inside_out(graph, functions) {
        let Some(counted) = CountedLoop::new(graph, theta) else { continue };
        if let Some(count) = counted.count {
            (0..graph.outputs(theta).len()).for_each(|index| close(graph, theta, index, count));
        }
        if model == CostModel::Instructions && is_measurable(graph, &counted) {
            close_all(graph, theta, &counted);
        }
    }
}

/// Replaces the output of a variable with a constant step by `initial + step * count`.
fn close(graph: &mut Graph, theta: Node, index: usize, count: u64) {
    let var = graph.loop_var(theta, index);
    let (region, ty) = (graph.parent(theta), graph.ty(var.output));
    if graph.types().width(ty).is_some()
        && !graph.users(var.output).is_empty()
        && let Some(step) = constant_step(graph, theta, index)
    {
        let gain = graph.add_int(region, ty, i128::from(step.offset) * i128::from(count));
        let last = graph.add_value(region, Op::Binary(BinaryOp::Add), &[var.initial, gain]);
        graph.divert(var.output, last);
    }
}

/// Does the same for any count and any steady step, if that leaves the loop without a use.
fn close_all(graph: &mut Graph, theta: Node, counted: &CountedLoop) -> Option<()> {
    let is_used = |var: &LoopVar| !var.is_invariant() && !graph.users(var.output).is_empty();
    let steps =
        graph.loop_vars(theta).filter(is_used).map(|it| Some((it, step(graph, theta, it)?)));
    let steps = steps.collect::<Option<Vec<_>>>().filter(|steps| !steps.is_empty())?;
    let (region, repeats) = (graph.parent(theta), repeats(graph, theta, counted));
    for (var, step) in steps {
        let step = match step {
            Step::Bytes(bytes) => graph.add_int(region, Type::I64, bytes.into()),
            Step::Sum(step, slice) => {
                let mut copies = initial_values(graph, theta);
                slice.copy(graph, [graph.body(theta), region], &mut copies);
                copies[&step]
            }
        };
        let mut logic = Logic::new(graph, region);
        let count = logic.with(BinaryOp::Add, repeats, 1);
        let count = logic.fit(count, logic.width(step));
        let gain = logic.op(BinaryOp::Mul, count, step);
        let is_pointer = logic.graph.ty(var.initial) == Type::PTR;
        let sum = if is_pointer { Op::Gep(Type::I8) } else { Op::Binary(BinaryOp::Add) };
        let last = logic.value(sum, &[var.initial, gain]);
        graph.divert(var.output, last);
    }
    Some(())
}

/// What each iteration adds to a variable.
enum Step {
    Bytes(i64),
    /// An integer, and the nodes that compute it from what does not change.
    Sum(Value, Slice),
}

fn step(graph: &Graph, theta: Node, var: LoopVar) -> Option<Step> {
    if graph.ty(var.next) == Type::PTR {
        return constant_step(graph, theta, var.index).map(|step| Step::Bytes(step.offset));
    }
    graph.types().width(graph.ty(var.next)).filter(|&width| width <= 64)?;
    let sum = graph.producer(var.next)?;
    if graph.op(sum)? != &Op::Binary(BinaryOp::Add) {
        return None;
    }
    let step = graph.input(sum, 1 - graph.inputs(sum).position(|it| it == var.argument)?);
    let slice = Slice::of(graph, [step]);
    let is_steady = slice.arguments.iter().all(|&it| graph.outer(it).is_some());
    (is_steady && slice.is_speculatable(graph)).then_some(Step::Sum(step, slice))
}
