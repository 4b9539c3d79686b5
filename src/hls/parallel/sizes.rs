//! Gives the top function a second body, for the calls whose sizes fit its arrays.
//!
//! In `for (j = 0; j < n; j++) a[i][j] = 0`, only an `n` within the length of a row keeps the rows
//! apart, and lets a tile hold them. Nothing relies on that: a call with a larger `n` runs the loops
//! as they were.

use std::collections::BTreeMap;

use crate::analysis::Ranges;
use crate::analysis::affine::{Affine, Atom, Forms};
use crate::analysis::dependence::DependenceTest;
use crate::analysis::nest::arms_around;
use crate::hls::trips;
use crate::ir::{
    BinaryOp, Condition, Graph, Intrinsic, Logic, Node, Op, Region, Substitution, Use, Value, Words,
};

/// The key of the module's note that gives the limits by name.
const NOTE: &str = "hls.sizes";
/// The bytes that an array of unknown length is taken to have, where that gets it a tile.
pub(super) const ROOM: u64 = 1 << 16;

/// The most that each parameter may be, by its index.
pub(super) type Limits = BTreeMap<usize, i128>;

/// `kernel` with the second body for its top `function`, if there are any `limits`.
pub(super) fn confined(kernel: &Graph, function: Node, limits: &Limits) -> Graph {
    let (mut graph, body) = (kernel.clone(), kernel.body(function));
    if !limits.is_empty() {
        let name = |index: usize| match kernel.name(kernel.arguments(body)[index]) {
            Some(name) => kernel.text(name).to_owned(),
            None => format!("parameter {}", index + 1),
        };
        let named = BTreeMap::from_iter(limits.iter().map(|(&index, &most)| (name(index), most)));
        let text = serde_json::to_string(&named).expect("it holds only names and numbers");
        let notes = graph.with_note(graph.module_notes(), NOTE, &text);
        graph.set_module_notes(notes);
        confine(&mut graph, body, limits);
    }
    graph
}

/// The limits that `kernel` has been confined to, by the names of the parameters.
pub(super) fn noted(kernel: &Graph) -> BTreeMap<String, u64> {
    let text = kernel.note(kernel.module_notes(), NOTE);
    text.and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default()
}

fn confine(graph: &mut Graph, body: Region, limits: &Limits) {
    let (nodes, results) = (graph.top_down(body), Vec::from_iter(graph.results(body)));
    let arguments = graph.arguments(body).to_vec();
    let (mut logic, mut confined, mut tests) =
        (Logic::new(graph, body), arguments.clone(), Vec::new());
    for (&index, &most) in limits {
        let most = logic.int(logic.width(arguments[index]), most);
        tests.push(logic.compare(Condition::Ule, &arguments[index], &most));
        confined[index] = logic.value(Op::Intrinsic(Intrinsic::UMin), &[arguments[index], most]);
    }
    let all_fit = logic.tree(BinaryOp::And, &tests).expect("there is a limit");
    let gamma = graph.add_gamma(body, all_fit);
    let arms = [0, 1].map(|arm| {
        let (region, mut copies) = (graph.regions(gamma)[arm], Substitution::new());
        for (&argument, &own) in arguments.iter().zip([&arguments, &confined][arm]) {
            let entry = graph.add_entry(gamma, own);
            copies.insert(argument, graph.entry_argument(region, entry));
        }
        nodes.iter().for_each(|&node| _ = graph.copy_node(node, region, &mut copies));
        results.iter().map(|result| copies[result]).collect::<Vec<_>>()
    });
    for (index, (&plain, &own)) in (0..).zip(arms[0].iter().zip(&arms[1])) {
        let output = graph.add_exit(gamma, &[plain, own]);
        graph.set_origin(Use::Result(body, index), output);
    }
    nodes.into_iter().rev().for_each(|node| graph.remove_node(node));
    let rare: Vec<Node> =
        graph.nodes_within(graph.regions(gamma)[0]).filter(|&it| graph.is_theta(it)).collect();
    rare.into_iter().for_each(|theta| trips::mark_as_fallback(graph, theta));
}

/// For each parameter that bounds a subscript, the most that keeps all within their arrays. An array
/// of unknown length counts only if a pointer into it `wants_room`.
pub(super) fn limits(
    (graph, ranges): (&Graph, &Ranges),
    function: Node,
    wants_room: &dyn Fn(Value) -> bool,
) -> Limits {
    let (body, mut limits) = (graph.body(function), Limits::new());
    let (mut forms, mut test) = (Forms::new(graph, ranges), DependenceTest::new(graph, ranges));
    for (gep, address) in graph.nodes_within(body).filter_map(|it| Some((it, graph.address(it)?))) {
        for (&(index, stride), length) in address.terms.iter().zip(address.lengths) {
            let room = ROOM.checked_div(stride).filter(|_| wants_room(graph.output(gep, 0)));
            let Some(length) = length.or(room) else { continue };
            let greatest = greatest(graph, &mut test, gep, forms.integer(index, true));
            greatest.inspect(|it| keep_below(&mut limits, (graph, body), it, length));
        }
    }
    limits
}

/// Adds the limit that keeps `form` below `length`, if one parameter in `body` decides that.
pub(super) fn keep_below(
    limits: &mut Limits,
    (graph, body): (&Graph, Region),
    form: &Affine,
    length: u64,
) {
    if let Some((parameter, most)) = limit(graph, body, form, length) {
        let own = limits.entry(parameter).or_insert(most);
        *own = most.min(*own);
    }
}

/// The most that `form` is over the loops around `node`, if there are any.
fn greatest(graph: &Graph, test: &mut DependenceTest, node: Node, form: Affine) -> Option<Affine> {
    let loops = Vec::from_iter(graph.ancestors(node).filter(|&it| graph.is_theta(it)));
    // A test for the edge, such as `j < n - 1` around `a[j + 1]`, says more than the loop's bound.
    let arms = arms_around(graph, graph.parent(node), graph.body(*loops.first()?));
    let guards = arms.filter_map(|(_, arm)| test.conditions(arm)).flatten();
    let mut bounds = guards.filter_map(|guard| form.clone().plus(1, &guard));
    if let Some(bound) = bounds.find(|it| form.iterates() && !it.iterates()) {
        return Some(bound);
    }
    loops.into_iter().try_fold(form, |form, theta| {
        let (own, factor) = (Atom::Iteration(theta), form.coefficient(Atom::Iteration(theta)));
        if factor <= 0 {
            return form.plus(-factor, &Affine::of(own, 1));
        }
        let bound = test.conditions(graph.body(theta))?.pop()?;
        let weight = Some(-bound.coefficient(own)).filter(|weight| factor % weight == 0)?;
        form.plus(factor / weight, &bound)
    })
}

/// The one parameter in `subscript`, and the most for which that stays below `length`.
fn limit(graph: &Graph, body: Region, subscript: &Affine, length: u64) -> Option<(usize, i128)> {
    let (varying, constant) = subscript.without_constant();
    let &[(term, factor @ 1..)] = varying.terms() else { return None };
    let (None, Atom::Value(value, _)) = (term.scale, term.atom) else { return None };
    let index = graph.arguments(body).iter().position(|&it: &Value| it == value)?;
    let (most, bits) =
        ((i128::from(length) - 1 - constant) / factor, graph.types().width(graph.ty(value))?);
    (0 < most && most.ilog2() < bits - 1).then_some((index, most))
}
