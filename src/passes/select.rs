//! If-conversion: replaces a two-way gamma whose arms are cheap and harmless by selects.

use super::cost::cost;
use super::invariant::redirect;
use super::motion::{inside_out, replace, splice};
use crate::analysis::flow::passed_to;
use crate::ir::{BinaryOp, Def, Graph, Node, Op, TypeKind, Use, Value, Values};

/// The most that the arms together may cost, now that both always run.
const MAX_COST: usize = 6;
/// The same on a processor, where a select saves no more than a jump that is hard to predict.
const MAX_SHORT: usize = 2;

pub(super) fn run(graph: &mut Graph, functions: &[Node]) {
    convert_each(graph, functions, |graph, gamma| is_convertible(graph, gamma, MAX_COST));
}

/// Leaves a gamma whose choice a later branch makes again, since its arms can jump straight there.
pub(super) fn run_short(graph: &mut Graph, functions: &[Node]) {
    convert_each(graph, functions, |graph, gamma| {
        let outputs = graph.outputs(gamma).iter().filter(|&&it| !graph.users(it).is_empty());
        let is_foretold =
            |&output: &Value| is_selector(graph, output) && steers(graph, output, gamma, STEERING);
        is_convertible(graph, gamma, MAX_SHORT)
            && outputs.clone().count() <= MAX_SHORT
            && !outputs.clone().any(is_foretold)
            && !steers(graph, graph.input(gamma, 0), gamma, 1)
    });
}

/// How many ports and tests may lie between a value and a branch that it steers.
const STEERING: u32 = 6;
/// How many users of each value are looked at on the way, since they multiply.
const STEERED_USERS: usize = 4;

/// Whether a branch other than `own` goes by `value`.
fn steers(graph: &Graph, value: Value, own: Node, depth: u32) -> bool {
    let onward = |value: Value| depth > 0 && steers(graph, value, own, depth - 1);
    graph.users(value).iter().take(STEERED_USERS).any(|&user| match user {
        Use::Input(node, 0) if graph.is_gamma(node) => node != own,
        Use::Result(body, 0) if graph.owner(body).is_some_and(|it| graph.is_theta(it)) => true,
        Use::Input(node, _) => {
            let is_test = matches!(
                graph.op(node),
                Some(Op::Match(_) | Op::Compare(_) | Op::Binary(BinaryOp::Xor))
            );
            is_test && onward(graph.output(node, 0))
        }
        Use::Result(..) => passed_to(graph, user).first().is_some_and(|&output| onward(output)),
    })
}

fn convert_each(graph: &mut Graph, functions: &[Node], pays: impl Fn(&Graph, Node) -> bool) {
    for node in inside_out(graph, functions) {
        redirect(graph, node);
        if graph.is_gamma(node) && pays(graph, node) {
            convert(graph, node);
        }
    }
}

fn is_convertible(graph: &Graph, gamma: Node, limit: usize) -> bool {
    let arms = graph.regions(gamma);
    // A choice among arms is best left as the jump that it stands for.
    let is_selectable = |&output: &Value| {
        let kind = graph.types().kind(graph.ty(output));
        graph.users(output).is_empty()
            || !matches!(kind, TypeKind::Mem | TypeKind::Io | TypeKind::Control(_))
    };
    let mut total = 0;
    let is_harmless = |node: Node| {
        total += cost(graph, node);
        graph.is_speculatable(node) && total <= limit
    };
    arms.len() == 2
        && !is_selector(graph, graph.input(gamma, 0))
        && graph.outputs(gamma).iter().all(is_selectable)
        && arms.iter().flat_map(|&arm| graph.nodes(arm)).all(is_harmless)
}

/// Whether an earlier gamma or theta gives `predicate` as a constant on some path. That path then
/// jumps straight to its arm, which is cheaper than any select.
fn is_selector(graph: &Graph, predicate: Value) -> bool {
    /// How many values are looked at, which keeps the pass linear.
    const REACH: usize = 16;
    let mut pending = vec![predicate];
    for _ in 0..REACH {
        let Some(value) = pending.pop() else { break };
        if graph.constant(value).is_some() {
            return value != predicate;
        }
        if let Def::Output(node, index) = graph.def(value) {
            let index = index as usize + usize::from(graph.is_theta(node));
            pending.extend(graph.regions(node).iter().take(REACH).map(|&r| graph.result(r, index)));
        }
    }
    false
}

fn convert(graph: &mut Graph, gamma: Node) {
    let (region, inputs) = (graph.parent(gamma), graph.inputs(gamma).collect::<Values>());
    let [no, yes] =
        [0, 1].map(|arm| splice(graph, graph.regions(gamma)[arm], region, &inputs[1..]));
    let select = |index: usize| {
        let output = graph.output(gamma, index);
        if graph.users(output).is_empty() {
            return yes[index];
        }
        let node = graph.add_op(region, Op::Select, &[inputs[0], yes[index], no[index]]);
        graph.set_location(node, graph.location(gamma));
        graph.set_name(graph.output(node, 0), graph.name(output));
        graph.output(node, 0)
    };
    let outputs: Values = (0..yes.len()).map(select).collect();
    replace(graph, gamma, &outputs);
}
