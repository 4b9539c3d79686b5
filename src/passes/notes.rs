//! The little that passes know of notes: those on a signature's parts, and those on loops.
//!
//! Keys that start with `param.N` belong to parameter N, and those that start with `result` to the
//! result.

use crate::ir::{Graph, Node};

/// Follows a change of signature, on a function or a call. `kept` lists the old parameters.
pub(super) fn renumber(graph: &mut Graph, node: Node, kept: &[usize], keeps_result: bool) {
    let rename = |key: &str| {
        let mut parts: Vec<String> = key.split('.').map(str::to_owned).collect();
        match (&*parts[0], parts.get(1).and_then(|index| index.parse().ok())) {
            ("result", _) if !keeps_result => return None,
            ("param", Some(old)) => parts[1] = kept.binary_search(&old).ok()?.to_string(),
            _ => {}
        }
        Some(parts.join("."))
    };
    let notes = graph.read_notes(graph.notes(node));
    let owned: Vec<_> =
        notes.filter_map(|(key, text)| Some((rename(key)?, text.to_owned()))).collect();
    let pairs: Vec<_> = owned.iter().map(|(key, text)| (key.as_str(), text.as_str())).collect();
    let notes = graph.intern_notes(&pairs);
    graph.set_notes(node, notes);
}

/// Whether the source asks for something to be done to this loop.
pub(super) fn has_pragma(graph: &Graph, theta: Node) -> bool {
    graph.note(graph.notes(theta), "loop").is_some()
}
