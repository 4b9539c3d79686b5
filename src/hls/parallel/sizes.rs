//! Gives the top function a second body, for the calls whose sizes fit its arrays.
//!
//! In `for (j = 0; j < n; j++) a[i][j] = 0`, only an `n` within the length of a row keeps the rows
//! apart, and lets a tile hold them. Nothing relies on that: a call with a larger `n` runs the loops
//! as they were.

use std::collections::BTreeMap;

use crate::analysis::Ranges;
use crate::analysis::affine::{Affine, Atom, Forms};
use crate::analysis::dependence::DependenceTest;
use crate::hls::trips;
use crate::ir::{
    BinaryOp, Condition, Graph, Intrinsic, Logic, Node, Op, Region, Substitution, Use, Value, Words,
};

/// Tells whether `function` has such sizes.
pub(super) fn confine(graph: &mut Graph, function: Node) -> bool {
    let (body, limits) = (graph.body(function), limits(graph, function));
    if limits.is_empty() {
        return false;
    }
    let (nodes, results) = (graph.top_down(body), Vec::from_iter(graph.results(body)));
    let arguments = graph.arguments(body).to_vec();
    let (mut logic, mut confined, mut tests) =
        (Logic::new(graph, body), arguments.clone(), Vec::new());
    for (index, most) in limits {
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
    for index in 0..results.len() {
        let output = graph.add_exit(gamma, &[arms[0][index], arms[1][index]]);
        graph.set_origin(Use::Result(body, index as u32), output);
    }
    nodes.into_iter().rev().for_each(|node| graph.remove_node(node));
    let rare: Vec<Node> =
        graph.nodes_within(graph.regions(gamma)[0]).filter(|&it| graph.is_theta(it)).collect();
    rare.into_iter().for_each(|theta| trips::mark(graph, theta, 0.0));
    true
}

/// For each parameter that bounds a subscript, the most that keeps all within their arrays.
fn limits(graph: &Graph, function: Node) -> BTreeMap<usize, i128> {
    let (ranges, body, mut limits) = (Ranges::new(graph), graph.body(function), BTreeMap::new());
    let (mut forms, mut test) = (Forms::new(graph, &ranges), DependenceTest::new(graph, &ranges));
    for (gep, address) in graph.nodes_within(body).filter_map(|it| Some((it, graph.address(it)?))) {
        for (&(index, _), length) in address.terms.iter().zip(address.lengths) {
            let greatest = greatest(graph, &mut test, gep, forms.integer(index, true));
            if let Some((parameter, most)) =
                length.and_then(|it| limit(graph, body, &greatest?, it))
            {
                limits
                    .entry(parameter)
                    .and_modify(|it: &mut i128| *it = most.min(*it))
                    .or_insert(most);
            }
        }
    }
    limits
}

/// The most that `form` is over the loops around `node`.
fn greatest(graph: &Graph, test: &mut DependenceTest, node: Node, form: Affine) -> Option<Affine> {
    graph.ancestors(node).filter(|&it| graph.is_theta(it)).try_fold(form, |form, theta| {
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
