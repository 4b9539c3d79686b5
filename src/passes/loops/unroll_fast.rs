//! Unrolls loops for a processor, on which a loop's own step, test and jump take time.

use super::edit::{add_variable, is_entered, repeats};
use super::judge::{Gate, is_innermost};
use super::unroll::{by_factor, in_full};
use crate::analysis::CountedLoop;
use crate::ir::{
    BinaryOp, Condition, Graph, Logic, Node, Op, Region, Substitution, Traits, Type, Use, Value,
    Words,
};
use crate::passes::effects::callee_traits;
use crate::passes::motion::{inside_out, replace};

/// The most that a loop may cost once it is unrolled in full, and once it is by a factor.
const MAX_FULL: u64 = 320;
const MAX_PARTIAL: u64 = 96;
/// More copies save hardly any more of the counting.
const MAX_FACTOR: u64 = 8;
/// A smaller body counts as this much, which limits the copies of a tiny one.
const LEAST_BODY: usize = 4;
/// A count that is not known may well be small, and what the factor leaves over is slow.
const MAX_BLIND_FACTOR: u64 = 4;

pub(crate) fn run_in_full(graph: &mut Graph, functions: &[Node]) {
    let gate = Gate::new(graph);
    for theta in inside_out(graph, functions) {
        if let Some((counted, cost)) = gate.admit(graph, theta, MAX_FULL as usize)
            && let Some(count) = counted.count
            && count.saturating_mul(cost.max(LEAST_BODY) as u64) <= MAX_FULL
            && is_innermost(graph, theta)
        {
            in_full(graph, theta, count);
        }
    }
}

pub(crate) fn run_by_factor(graph: &mut Graph, functions: &[Node]) {
    let gate = Gate::new(graph);
    for theta in inside_out(graph, functions) {
        let Some((counted, cost)) = gate.admit(graph, theta, MAX_PARTIAL as usize / 2) else {
            continue;
        };
        if !is_innermost(graph, theta) || calls_out(graph, theta) {
            continue;
        }
        let most = (MAX_PARTIAL / cost.max(1) as u64).min(MAX_FACTOR);
        match counted.count {
            Some(count) if count >= 2 * most => {
                let factor = (most.div_ceil(2)..=most).rev().min_by_key(|it| count % it);
                by_factor(graph, theta, Some(count), factor.unwrap_or(most));
            }
            None if is_cheap_to_count(graph, theta, &counted) => {
                with_remainder(graph, theta, &counted, 1 << most.min(MAX_BLIND_FACTOR).ilog2());
            }
            _ => {}
        }
    }
}

/// Whether the count takes no division. A long stride with no guard is the mark of a loop that is
/// written to run once or twice.
pub(crate) fn is_cheap_to_count(graph: &Graph, theta: Node, counted: &CountedLoop) -> bool {
    let stride = counted.step.unsigned_abs();
    let walks_array = counted.condition == Condition::Ne || is_entered(graph, theta, counted);
    stride == 1 || stride.is_power_of_two() && walks_array
}

/// Whether the loop makes a call that costs more than unrolling would save.
fn calls_out(graph: &Graph, theta: Node) -> bool {
    let is_instruction = |call: Node| {
        graph.callee(call).is_some_and(|it| graph.symbol_name(it).starts_with("llvm."))
            && callee_traits(graph, call).contains(Traits::NO_IO)
    };
    let mut nodes = graph.nodes(graph.body(theta));
    nodes.any(|node| matches!(graph.op(node), Some(Op::Call(_))) && !is_instruction(node))
}

/// Runs whole groups of `factor` iterations, a power of two, in one loop and the rest in another.
/// Gives those two.
pub(crate) fn with_remainder(
    graph: &mut Graph,
    theta: Node,
    counted: &CountedLoop,
    factor: u64,
) -> [Node; 2] {
    let (region, repeats) = (graph.parent(theta), repeats(graph, theta, counted));
    let mut logic = Logic::new(graph, region);
    // A count of 2^64 wraps to 0 here, and the counter that goes down from it comes round again.
    let count = logic.with(BinaryOp::Add, repeats, 1);
    let least = logic.int(64, factor - 1);
    let has_groups = logic.compare(Condition::Uge, &repeats, &least);
    let initial: Vec<Value> = graph.inputs(theta).collect();
    let (groups, between) = guarded_copy(graph, theta, has_groups, &initial);

    let (run, guard) =
        (graph.parent(groups), graph.ancestors(groups).nth(1).expect("it has a guard"));
    let always = graph.add_int(graph.regions(guard)[0], Type::I1, 1);
    let mut logic = Logic::new(graph, run);
    let [grouped, rest] = [-i128::from(factor), i128::from(factor) - 1]
        .map(|mask| logic.with(BinaryOp::And, count, mask));
    let zero = logic.int(64, 0);
    let has_rest = logic.compare(Condition::Ne, &rest, &zero);
    let has_rest = graph.add_exit(guard, &[always, has_rest]);
    let (rest, last) = guarded_copy(graph, theta, has_rest, &between);
    count_down(graph, groups, grouped, factor, graph.body(theta));
    replace(graph, theta, &last);
    [groups, rest]
}

/// Adds a copy of `theta` that starts from `initial` if `condition` holds. Returns it, and the
/// variables afterwards.
fn guarded_copy(
    graph: &mut Graph,
    theta: Node,
    condition: Value,
    initial: &[Value],
) -> (Node, Vec<Value>) {
    let gamma = graph.add_gamma(graph.parent(theta), condition);
    initial.iter().for_each(|&value| _ = graph.add_entry(gamma, value));
    let [skip, run] = [0, 1].map(|arm| graph.regions(gamma)[arm]);
    let copy = graph.copy_node(theta, run, &mut Substitution::new());
    let pass_on = |index: usize| {
        graph.set_origin(Use::Input(copy, index as u32), graph.arguments(run)[index]);
        if graph.loop_var(copy, index).is_invariant() {
            return initial[index];
        }
        graph.add_exit(gamma, &[graph.arguments(skip)[index], graph.output(copy, index)])
    };
    (copy, (0..initial.len()).map(pass_on).collect())
}

/// Makes `theta` do `total` iterations of `model`, its own body's twin, `factor` at a time.
fn count_down(graph: &mut Graph, theta: Node, total: Value, factor: u64, model: Region) {
    let body = graph.body(theta);
    let mut next: Vec<Value> = graph.results(body).skip(1).collect();
    for _ in 1..factor {
        next = graph.copy_region(model, body, &next).split_off(1);
    }
    next.into_iter().enumerate().for_each(|(index, next)| graph.set_next(theta, index, next));
    let (index, left) = add_variable(graph, theta, total);
    let zero = graph.add_int(body, Type::I64, 0);
    let mut logic = Logic::new(graph, body);
    let left = logic.with(BinaryOp::Add, left, -i128::from(factor));
    let again = logic.compare(Condition::Ne, &left, &zero);
    graph.set_next(theta, index, left);
    graph.set_repeat(theta, again);
}
