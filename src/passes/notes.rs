//! The few notes that an edit can make false: those on a signature's parts, and on tail calls.

use crate::ir::{Graph, Node, Op, Region};

/// Drops the claim that calls in `body` leave the frame alone, which fails once frames are joined.
pub(super) fn forget_tail_calls(graph: &mut Graph, body: Region) {
    let is_marked = |&node: &Node| {
        matches!(graph.op(node), Some(Op::Call(_)))
            && graph.note(graph.notes(node), "tail").is_some()
    };
    for call in graph.nodes_within(body).filter(is_marked).collect::<Vec<_>>() {
        rename(graph, call, |key| (key != "tail").then(|| key.to_owned()));
    }
}

/// Follows a change of signature, on a function or a call. `kept` lists the old parameters.
pub(super) fn renumber(graph: &mut Graph, node: Node, kept: &[usize], keeps_result: bool) {
    rename(graph, node, |key| match key.strip_prefix("param").and_then(|n| n.parse().ok()) {
        Some(old) => kept.binary_search(&old).ok().map(|new| format!("param{new}")),
        None => (keeps_result || key != "result").then(|| key.to_owned()),
    });
}

fn rename(graph: &mut Graph, node: Node, new_key: impl Fn(&str) -> Option<String>) {
    let notes = graph.read_notes(graph.notes(node));
    let owned: Vec<_> =
        notes.filter_map(|(key, text)| Some((new_key(key)?, text.to_owned()))).collect();
    let pairs: Vec<_> = owned.iter().map(|(key, text)| (key.as_str(), text.as_str())).collect();
    let notes = graph.intern_notes(&pairs);
    graph.set_notes(node, notes);
}
