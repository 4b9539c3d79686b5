//! How values cross the boundaries of regions.

use crate::ir::{Def, Graph, NodeKind, Use, Value, Values};

/// The values that become what `user` reads: arguments for an entry, and for a result the output
/// and the next iteration's argument. Predicates and operands pass nothing on.
pub(crate) fn passed_to(graph: &Graph, user: Use) -> Values {
    match user {
        Use::Input(node, 0) if graph.is_gamma(node) => Values::new(),
        Use::Input(node, index) => {
            // Entries are the last arguments.
            let from_end = graph.inputs(node).len() - index as usize;
            let mut ports = Values::new();
            for arguments in graph.regions(node).iter().map(|&region| graph.arguments(region)) {
                ports.push(arguments[arguments.len() - from_end]);
            }
            ports
        }
        Use::Result(region, index) => {
            let (Some(owner), index) = (graph.owner(region), index as usize) else {
                return Values::new();
            };
            let both = |index: usize| [graph.output(owner, index), graph.arguments(region)[index]];
            match graph.kind(owner) {
                NodeKind::Gamma => Values::from_slice(&[graph.output(owner, index)]),
                NodeKind::Theta if index > 0 => Values::from_slice(&both(index - 1)),
                NodeKind::Phi => Values::from_slice(&both(index)),
                _ => Values::new(),
            }
        }
    }
}

/// Those of [`passed_to`] that are new and always what `user` reads. There are none if one may be
/// something else, or if `user` is no port of a gamma or theta.
pub(crate) fn handed_on(graph: &Graph, user: Use) -> Option<Values> {
    let ports = passed_to(graph, user);
    match (user, &ports[..]) {
        (Use::Input(..), &[first, ..]) => graph.outer(first).map(|_| ports),
        (Use::Result(..), &[output, argument]) if argument == graph.origin(user) => {
            Some(Values::from_slice(&[output]))
        }
        _ => None,
    }
}

/// The values that a port of a gamma or theta may get its own from. Other values have none.
pub(crate) fn passed_from(graph: &Graph, value: Value) -> Values {
    match (graph.def(value), graph.entry_input(value)) {
        (_, Some((node, index))) if graph.is_theta(node) => {
            let var = graph.loop_var(node, index);
            Values::from_slice(&[var.initial, var.next])
        }
        (_, Some((node, index))) if graph.is_gamma(node) => {
            Values::from_slice(&[graph.input(node, index)])
        }
        (Def::Output(node, index), _) if graph.is_theta(node) => {
            Values::from_slice(&[graph.loop_var(node, index as usize).next])
        }
        (Def::Output(node, index), _) if graph.is_gamma(node) => {
            graph.regions(node).iter().map(|&arm| graph.result(arm, index as usize)).collect()
        }
        _ => Values::new(),
    }
}

/// The predicate that decides what the output of a gamma or theta is, unless it only passes on.
pub(crate) fn decider(graph: &Graph, value: Value) -> Option<Value> {
    let Def::Output(node, index) = graph.def(value) else { return None };
    if graph.is_theta(node) {
        return (!graph.loop_var(node, index as usize).is_invariant()).then(|| graph.repeat(node));
    }
    let mut origins = passed_from(graph, value).into_iter().map(|result| graph.outer(result));
    let first = origins.next()?;
    (first.is_none() || origins.any(|origin| origin != first)).then(|| graph.input(node, 0))
}
