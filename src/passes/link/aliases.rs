//! Gives the users of an alias the address that it names.

use crate::analysis::closed::check;
use crate::ir::{Graph, Node, NodeKind, Use, Value};

pub(super) fn resolve(graph: &mut Graph) {
    let mut aliases = graph.symbol_nodes();
    aliases.retain(|&it| matches!(graph.kind(it), NodeKind::Alias(_)) && check(graph, it).is_ok());
    if aliases.is_empty() {
        return;
    }
    // An alias of an alias is a user like any other, so the order does not matter.
    graph.relink(|graph| {
        for alias in aliases {
            while let Some((user, input)) = next_user(graph, alias) {
                substitute(graph, alias, user, input);
            }
        }
    });
}

/// A symbol with a body that takes `alias`, and its input. An alias of itself names nothing.
fn next_user(graph: &Graph, alias: Node) -> Option<(Node, usize)> {
    let address = graph.output(alias, 0);
    if graph.inputs(alias).any(|input| input == address) {
        return None;
    }
    graph.users(address).iter().find_map(|&user| match user {
        Use::Input(node, input) if !graph.regions(node).is_empty() => Some((node, input as usize)),
        _ => None,
    })
}

fn substitute(graph: &mut Graph, alias: Node, user: Node, input: usize) {
    let (body, mut named) = (graph.body(user), graph.inputs(alias).collect::<Vec<Value>>());
    for address in &mut named {
        let entry = graph.add_entry(user, *address);
        *address = graph.entry_argument(body, entry);
    }
    let address = graph.copy_region(graph.body(alias), body, &named)[0];
    graph.divert(graph.entry_argument(body, input), address);
    let argument = graph.arguments(body).len() - graph.inputs(user).len() + input;
    graph.retain_inputs(user, |index| index != input);
    graph.retain_arguments(body, |index| index != argument);
}
