//! Reduce cycles and the nodes in a fork-join, against reachability in a plain list of edges.

use std::collections::{BTreeSet, HashSet};

use rivus::analysis::ForkJoins;
use rivus::generate::{self, Options};
use rivus::ir::{Def, Graph, Node, Op, Value};
use rivus::passes::Pipeline;

use crate::common::seeds;

/// Every pair of values in the body of `theta` of which the second depends directly on the first.
fn edges(graph: &Graph, theta: Node) -> Vec<(Value, Value)> {
    let mut edges = Vec::new();
    for node in graph.nodes_within(graph.body(theta)) {
        let (inputs, outputs): (Vec<Value>, _) =
            (graph.inputs(node).collect(), graph.outputs(node));
        let mut all = graph.regions(node).iter().flat_map(|&r| graph.nodes_within(r)).chain([node]);
        let has_effects = all.any(|node| match graph.op(node) {
            Some(Op::Load(_, access)) => access.is_ordered(),
            op => op.is_some_and(|op| {
                !op.is_pure() && !matches!(op, Op::Split(_) | Op::Join | Op::Alloca { .. })
            }),
        });
        let mut decides = Vec::new();
        if graph.is_theta(node) {
            for var in graph.loop_vars(node) {
                edges.extend([
                    (var.initial, var.argument),
                    (var.next, var.argument),
                    (var.next, var.output),
                ]);
                decides.extend((!var.is_invariant()).then_some((graph.repeat(node), var.output)));
            }
        } else if graph.is_gamma(node) {
            for &arm in graph.regions(node) {
                edges.extend(inputs[1..].iter().copied().zip(graph.arguments(arm).iter().copied()));
                edges.extend(graph.results(arm).zip(outputs.iter().copied()));
            }
            for (index, &output) in outputs.iter().enumerate() {
                let origin = |&arm| graph.outer(graph.result(arm, index));
                let origins: HashSet<_> = graph.regions(node).iter().map(origin).collect();
                decides.extend(
                    (origins.len() > 1 || origins.contains(&None)).then_some((inputs[0], output)),
                );
            }
        } else {
            decides
                .extend(inputs.iter().flat_map(|&from| outputs.iter().map(move |&to| (from, to))));
        }
        decides.retain(|&(from, to)| {
            has_effects || graph.ty(from).is_state() || !graph.ty(to).is_state()
        });
        edges.extend(decides);
    }
    edges
}

fn reachable(edges: impl Iterator<Item = (Value, Value)> + Clone, start: Value) -> HashSet<Value> {
    let mut found = HashSet::from([start]);
    loop {
        let before = found.len();
        for (from, to) in edges.clone() {
            if found.contains(&from) {
                found.insert(to);
            }
        }
        if found.len() == before {
            return found;
        }
    }
}

fn nodes<'a>(
    graph: &Graph,
    theta: Node,
    values: impl Iterator<Item = &'a Value>,
) -> BTreeSet<Node> {
    let holder = |&value: &Value| match graph.def(value) {
        Def::Output(node, _) => Some(node),
        Def::Argument(region, _) => graph.owner(region),
    };
    values.filter_map(holder).filter(|&node| node != theta).collect()
}

#[test]
fn cycles_members_and_nesting_follow_their_definitions() {
    let checked = std::cell::Cell::new(0);
    seeds(48, |seed| {
        let mut graph = generate::program(seed, &Options::default()).graph;
        "fold, invert, fold, dne".parse::<Pipeline>().unwrap().run(&mut graph).unwrap();
        let fork_joins = ForkJoins::new(&graph);
        for fork_join in fork_joins.iter() {
            let (theta, edges) = (fork_join.theta, edges(&graph, fork_join.theta));
            let after = |index: usize| {
                reachable(edges.iter().copied(), graph.loop_var(theta, index).argument)
            };
            let mut members = nodes(&graph, theta, after(fork_join.counted.thread).iter());
            for var in graph.loop_vars(theta) {
                let is_reduce = !var.is_invariant() && var.index != fork_join.counted.thread;
                assert_eq!(fork_join.reduce(var.index).is_some(), is_reduce);
                let Some(reduce) = fork_join.reduce(var.index) else { continue };
                let before = reachable(edges.iter().map(|&(from, to)| (to, from)), var.next);
                let cycle = nodes(&graph, theta, after(var.index).intersection(&before));
                assert_eq!(BTreeSet::from_iter(reduce.cycle.clone()), cycle);
                members.extend(cycle);
                checked.set(checked.get() + 1);
            }
            assert_eq!(BTreeSet::from_iter(fork_joins.nodes_in(&graph, theta).unwrap()), members);
            assert_eq!(fork_joins.around(&graph, theta).next().unwrap().theta, theta);
            let function = graph.enclosing_symbol(theta).unwrap();
            let all = fork_joins.nodes_in(&graph, function).unwrap();
            assert!(members.iter().all(|member| all.contains(member)));
            assert!(
                members.iter().all(|&n| fork_joins.around(&graph, n).any(|f| f.theta == theta))
            );
        }
    });
    assert!(checked.get() > 100, "only {} reduces", checked.get());
}
