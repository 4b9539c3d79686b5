//! Folds gammas and thetas whose predicate is known, and tells each arm what its choice implies.

use hashbrown::HashSet;

use super::calls::bounded;
use super::effects::bypass_states;
use super::motion::{constant_op, is_undefined, known_arm, replace, splice};
use crate::ir::{Condition, Graph, Int, Node, Op, Region, Use, Value, Values};

pub(super) fn run(graph: &mut Graph, functions: &[Node]) {
    let bounded = bounded(graph);
    let mut pending = functions.to_vec();
    while let Some(node) = pending.pop() {
        if graph.op(node).is_some() {
            continue;
        }
        if let Some(nodes) = dissolve(graph, node, &bounded) {
            pending.extend(nodes.into_iter().rev());
            continue;
        }
        if graph.symbol(node).is_none() {
            inform(graph, node);
        }
        pending.extend(graph.regions(node).iter().flat_map(|&region| graph.bottom_up(region)));
    }
}

/// Replaces a gamma by the arm that it is known to pick, or a theta that never repeats by its
/// body. Returns the nodes that took its place, top down.
pub(super) fn dissolve(
    graph: &mut Graph,
    node: Node,
    bounded: &HashSet<Node>,
) -> Option<Vec<Node>> {
    let is_theta = graph.is_theta(node);
    let region = if is_theta {
        let runs_once = known_arm(graph, graph.repeat(node)) == Some(0) && !bounded.contains(&node);
        runs_once.then(|| graph.body(node))?
    } else if graph.is_gamma(node) {
        let predicate = graph.input(node, 0);
        let arm = known_arm(graph, predicate).or(is_undefined(graph, predicate).then_some(0))?;
        graph.regions(node)[arm]
    } else {
        return None;
    };
    if is_theta {
        drop_progress(graph, region);
    }
    let nodes = graph.top_down(region);
    let entries: Values = graph.inputs(node).skip(usize::from(!is_theta)).collect();
    let results = splice(graph, region, graph.parent(node), &entries);
    replace(graph, node, &results[usize::from(is_theta)..]);
    Some(nodes)
}

/// Removes what keeps the loop with this body from being taken for finite.
pub(super) fn drop_progress(graph: &mut Graph, body: Region) {
    let marks: Vec<Node> =
        graph.nodes(body).filter(|&n| graph.op(n) == Some(&Op::Progress)).collect();
    for mark in marks {
        bypass_states(graph, mark);
        graph.remove_node(mark);
    }
}

/// Gives the regions of a gamma or theta their own copies of the entries that are constants there.
pub(super) fn inform(graph: &mut Graph, node: Node) {
    let is_gamma = graph.is_gamma(node);
    let tested = is_gamma.then(|| tested_value(graph, node)).flatten();
    let inputs = graph.inputs(node).len();
    for input in usize::from(is_gamma)..inputs {
        let origin = graph.input(node, input);
        if !is_gamma && !graph.loop_var(node, input).is_invariant() {
            continue;
        }
        let ty = graph.ty(origin);
        if let Some(op) = constant_op(graph, origin).cloned() {
            for arm in 0..graph.regions(node).len() {
                let argument = graph.entry_argument(graph.regions(node)[arm], input);
                substitute(graph, argument, &op, is_gamma);
            }
        } else if is_gamma && origin == graph.input(node, 0) {
            let width = graph.types().bits(ty).expect("a predicate is a scalar") as u32;
            for arm in 0..graph.regions(node).len() {
                let argument = graph.entry_argument(graph.regions(node)[arm], input);
                substitute(graph, argument, &Op::int(ty, Int::new(width, arm as i128)), false);
            }
        } else if let Some((_, cases)) = tested.as_ref().filter(|(value, _)| *value == origin) {
            for (case, arm) in cases {
                let argument = graph.entry_argument(graph.regions(node)[*arm as usize], input);
                substitute(graph, argument, &Op::int(ty, case.clone()), false);
            }
        }
    }
}

/// The integer that a gamma tests, with each arm that only one value of it picks.
fn tested_value(graph: &Graph, gamma: Node) -> Option<(Value, Vec<(Int, u32)>)> {
    let test = graph.producer(graph.input(gamma, 0))?;
    let cases = match graph.op(test)? {
        &Op::Compare(condition @ (Condition::Eq | Condition::Ne)) => {
            let case = graph.constant_bits(graph.input(test, 1))?.clone();
            vec![(case, u32::from(condition == Condition::Eq))]
        }
        Op::Match(table) => {
            let mut ways = vec![0u32; graph.regions(gamma).len()];
            ways[table.default as usize] = 2;
            table.cases.iter().for_each(|&(_, arm)| ways[arm as usize] += 1);
            table.cases.iter().filter(|(_, arm)| ways[*arm as usize] == 1).cloned().collect()
        }
        _ => return None,
    };
    Some((graph.input(test, 0), cases))
}

/// Makes the nodes that read `argument` read `constant`. Results follow only if asked, since a
/// value that is seen to pass through costs nothing.
fn substitute(graph: &mut Graph, argument: Value, constant: &Op, results_too: bool) {
    let users = graph.users(argument).iter().copied();
    let users: Vec<Use> =
        users.filter(|user| results_too || matches!(user, Use::Input(..))).collect();
    if !users.is_empty() {
        let value = graph.add_value(graph.region_of(argument), constant.clone(), &[]);
        users.into_iter().for_each(|user| graph.set_origin(user, value));
    }
}
