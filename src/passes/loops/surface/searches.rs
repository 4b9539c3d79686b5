//! Restates the early exits of a counted loop as a flag, so that the loop has a plan.
//!
//! The body then runs to the end of the count, as if the loop had not been left. Only its stores
//! and its results look at the flag. The caller must see to it that no load there goes wrong.

use crate::analysis::flow::passed_from;
use crate::analysis::induction::{known_int, without_negation};
use crate::analysis::memory::is_plain_load;
use crate::analysis::{CountedLoop, Ranges};
use crate::ir::{BinaryOp, Graph, Logic, Node, Op, Type, Use, Value};
use crate::passes::loops::edit::add_variable;
use crate::passes::loops::speculate::Speculator;

/// How deeply the conditions of a loop's test may nest.
const DEEPEST: u32 = 8;

/// Whether `theta` is not counted, and does nothing that cannot be done too often or be guarded.
pub(crate) fn may_be_search(graph: &Graph, theta: Node) -> bool {
    let is_harmless = |node: Node| match graph.op(node) {
        None => {
            graph.is_gamma(node)
                || CountedLoop::new(graph, node).is_some_and(|it| it.count.is_some())
        }
        Some(Op::Store(access)) => !access.is_ordered(),
        Some(op) => op.is_pure() || *op == Op::Progress || is_plain_load(graph, node),
    };
    graph.is_theta(theta)
        && CountedLoop::new(graph, theta).is_none()
        && graph.nodes_within(graph.body(theta)).all(is_harmless)
}

/// Makes `theta` counted, if one of the conditions on which it repeats does that. If none does, the
/// graph is of no further use.
pub(crate) fn restate(graph: &mut Graph, theta: Node) -> Option<()> {
    let (body, repeat) = (graph.body(theta), graph.repeat(theta));
    let test = counting_test(graph, theta)?;
    graph.set_repeat(theta, test);
    let vars = Vec::from_iter(graph.loop_vars(theta));
    let yes = graph.add_int(graph.parent(theta), Type::I1, 1);
    let (flag, is_running) = add_variable(graph, theta, yes);
    let goes_on = logic_in(graph, theta).op(BinaryOp::And, is_running, repeat);
    graph.set_next(theta, flag, goes_on);
    for var in vars {
        if !var.is_invariant()
            && !graph.ty(var.next).is_state()
            && !graph.users(var.output).is_empty()
        {
            let (index, kept) = add_variable(graph, theta, var.initial);
            let next = logic_in(graph, theta).choose(is_running, var.next, kept);
            graph.set_next(theta, index, next);
            graph.divert(var.output, graph.output(theta, index));
        }
    }
    let stores = graph.nodes_within(body).filter(|&it| matches!(graph.op(it), Some(Op::Store(_))));
    Vec::from_iter(stores).into_iter().for_each(|store| guard(graph, store, is_running));
    Some(())
}

fn logic_in(graph: &mut Graph, theta: Node) -> Logic<'_> {
    let (body, location) = (graph.body(theta), graph.location(theta));
    let mut logic = Logic::new(graph, body);
    logic.location = location;
    logic
}

/// A value of the body that holds whenever the loop repeats, and by which alone it would be
/// counted.
fn counting_test(graph: &mut Graph, theta: Node) -> Option<Value> {
    let (ranges, region, mut needed) = (Ranges::new(graph), graph.body(theta), Vec::new());
    conditions(graph, graph.repeat(theta), true, DEEPEST, &mut needed);
    let counting = |(value, holds): (Value, bool)| {
        let copy = Speculator { graph, ranges: &ranges, region, given: None }.copy(value, None)?;
        let test = if holds { copy } else { logic_in(graph, theta).with(BinaryOp::Xor, copy, 1) };
        graph.set_repeat(theta, test);
        Some((CountedLoop::new(graph, theta)?.count.unwrap_or(u64::MAX), test))
    };
    needed.into_iter().filter_map(counting).min_by_key(|it| it.0).map(|it| it.1)
}

/// Adds the truth values, each with what it must be, without which `value` is not `holds`.
fn conditions(
    graph: &Graph,
    value: Value,
    holds: bool,
    depth: u32,
    found: &mut Vec<(Value, bool)>,
) {
    let (value, holds) = without_negation(graph, graph.source(value), holds);
    let Some(node) = graph.producer(value).filter(|_| depth > 0) else { return };
    let input = |index: usize| graph.input(node, index);
    let fails = |arm: Value| known_int(graph, arm) == Some(&(!holds).into());
    let by_arms = |no: Value, yes: Value| match (fails(no), fails(yes)) {
        (true, false) => vec![(input(0), true), (yes, holds)],
        (false, true) => vec![(input(0), false), (no, holds)],
        _ => Vec::new(),
    };
    let needs_both = if holds { BinaryOp::And } else { BinaryOp::Or };
    let parts = match graph.op(node) {
        Some(Op::Compare(_)) => return found.push((value, holds)),
        Some(&Op::Binary(op)) if op == needs_both => {
            vec![(input(0), holds), (input(1), holds)]
        }
        Some(Op::Select) => by_arms(input(2), input(1)),
        None if let &[no, yes] = &passed_from(graph, value)[..] => by_arms(no, yes),
        _ => Vec::new(),
    };
    parts.into_iter().for_each(|(part, holds)| conditions(graph, part, holds, depth - 1, found));
}

/// Makes `store` happen only if `condition` holds.
fn guard(graph: &mut Graph, store: Node, condition: Value) {
    let region = graph.parent(store);
    let condition = Logic::new(graph, region).here(condition);
    let (gamma, inputs) = (graph.add_gamma(region, condition), Vec::from_iter(graph.inputs(store)));
    inputs.iter().for_each(|&input| _ = graph.add_entry(gamma, input));
    let ([skip, arm], state) = ([0, 1].map(|it| graph.regions(gamma)[it]), graph.output(store, 0));
    let users = graph.users(state).to_vec();
    graph.move_node(store, arm);
    for index in 0..inputs.len() {
        graph.set_origin(Use::Input(store, index as u32), graph.arguments(arm)[index]);
    }
    let merged = graph.add_exit(gamma, &[graph.arguments(skip)[2], state]);
    users.into_iter().for_each(|user| graph.set_origin(user, merged));
}
