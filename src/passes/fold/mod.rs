//! Constant folding and peepholes, in one walk from the top down.
//!
//! The walk also folds the branches and redirects the invariants that it meets, because each of
//! the three uncovers work for the others. Most peepholes are rules of the library. Those that
//! its language cannot say, such as on addresses or on any width, are in a file for each topic.
//! Each gives the value that replaces a node, and never leaves more nodes alive than it found.

mod addresses;
mod arithmetic;
mod bits;
mod casts;
mod choices;
mod comparisons;
mod differences;
mod library;
mod simplify;
mod site;

use hashbrown::HashSet;

use self::site::Site;
use super::calls::bounded;
use super::statistics::Firings;
use super::{branch, invariant};
use crate::ir::{Graph, Node, Region, Values, deeper};

pub(super) fn run(graph: &mut Graph, functions: &[Node], firings: &mut Firings) {
    let bounded = bounded(graph);
    for &function in functions {
        fold_region(graph, graph.body(function), &bounded, firings);
    }
}

/// Folds everything in `region`. `bounded` holds the loops that must stay loops.
fn fold_region(graph: &mut Graph, region: Region, bounded: &HashSet<Node>, firings: &mut Firings) {
    let mut pending = graph.bottom_up(region);
    while let Some(node) = pending.pop() {
        if !graph.has_node(node) {
            continue;
        }
        if graph.op(node).is_some() {
            fold_node(graph, node, firings);
            continue;
        }
        let mut freed = branch::dissolve(graph, node, bounded);
        if freed.is_none() {
            branch::inform(graph, node);
            for index in 0..graph.regions(node).len() {
                deeper(|| fold_region(graph, graph.regions(node)[index], bounded, firings));
            }
            invariant::redirect(graph, node);
            freed = branch::dissolve(graph, node, bounded);
        }
        pending.extend(freed.into_iter().flatten().rev());
    }
}

/// What is replaced goes at once, so that the rules can tell which values have one user.
fn fold_node(graph: &mut Graph, node: Node, firings: &mut Firings) {
    let Some(outputs) = Site::simplify(graph, node, firings) else { return };
    for (index, &output) in outputs.iter().enumerate() {
        let old = graph.output(node, index);
        if graph.name(output).is_none() && graph.constant(output).is_none() {
            graph.set_name(output, graph.name(old));
        }
        graph.divert(old, output);
    }
    let mut pending = vec![node];
    while let Some(node) = pending.pop() {
        let is_dead = graph.has_node(node)
            && graph.op(node).is_some_and(|op| op.is_pure())
            && graph.outputs(node).iter().all(|&output| graph.users(output).is_empty());
        if is_dead {
            let inputs: Values = graph.inputs(node).collect();
            pending.extend(inputs.into_iter().filter_map(|input| graph.producer(input)));
            graph.remove_node(node);
        }
    }
}
