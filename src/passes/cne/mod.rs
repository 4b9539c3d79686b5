//! Common node elimination: marks which values are congruent, then diverts each to one leader.
//!
//! [`terms`] restates a function as equations that ignore its regions, [`partition`] finds their
//! congruence classes, and [`divert`] edits the graph. Nothing is removed; `dne` does that.

mod divert;
mod partition;
mod terms;

use hashbrown::HashMap;

use super::statistics::Phases;
use crate::ir::{Graph, Node, NodeKind};

pub(super) fn run(graph: &mut Graph, functions: &[Node], phases: &mut Phases) {
    phases.time("mark", || merge_contexts(graph));
    let (mut term_of, mut levels) = (terms::TermOf::new(), divert::Levels::new());
    for &function in functions {
        let (terms, classes) = phases.time("mark", || {
            let terms = terms::Terms::of(graph, function, &mut term_of);
            let classes = partition::classes(&terms);
            (terms, classes)
        });
        phases.time("divert", || {
            let marks = divert::Marks { term_of: &term_of, terms: &terms, classes: &classes };
            divert::run(graph, function, marks, &mut levels);
        });
    }
}

/// Merges the context variables that have one origin.
fn merge_contexts(graph: &mut Graph) {
    let mut nodes: Vec<Node> = graph.nodes(graph.root()).collect();
    let mut next = 0;
    while let Some(&node) = nodes.get(next) {
        next += 1;
        let Some(&body) = graph.regions(node).first() else { continue };
        if matches!(graph.kind(node), NodeKind::Phi) {
            nodes.extend(graph.nodes(body));
        }
        let mut first = HashMap::new();
        let inputs = graph.inputs(node).len();
        for input in 0..inputs {
            let argument = graph.entry_argument(body, input);
            let leader = *first.entry(graph.input(node, input)).or_insert(argument);
            if leader != argument {
                graph.divert(argument, leader);
            }
        }
    }
}
