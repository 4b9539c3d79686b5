//! If-conversion: replaces a two-way gamma whose arms are cheap and harmless by selects.

use super::cost::cost;
use super::invariant::redirect;
use super::motion::{inside_out, replace, splice};
use crate::ir::{Def, Graph, Node, Op, TypeKind, Value, Values};

/// The most that the arms together may cost, now that both always run.
const MAX_COST: usize = 6;

pub(super) fn run(graph: &mut Graph, functions: &[Node]) {
    for node in inside_out(graph, functions) {
        redirect(graph, node);
        if graph.is_gamma(node) && is_convertible(graph, node) {
            convert(graph, node);
        }
    }
}

fn is_convertible(graph: &Graph, gamma: Node) -> bool {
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
        graph.is_speculatable(node) && total <= MAX_COST
    };
    arms.len() == 2
        && !is_selector(graph, graph.input(gamma, 0))
        && graph.outputs(gamma).iter().all(is_selectable)
        && arms.iter().flat_map(|&arm| graph.nodes(arm)).all(is_harmless)
}

/// Whether an earlier gamma or theta gives `predicate` as a constant on some path. That path then
/// jumps straight to its arm, which is cheaper than any select.
fn is_selector(graph: &Graph, predicate: Value) -> bool {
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
