//! The little that passes know of notes: a signature's parts, loop pragmas and processor features.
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

/// Whether `caller` may use every processor feature that `callee` may.
pub(super) fn has_features_of(graph: &Graph, caller: Node, callee: Node) -> bool {
    let features = |function: Node| {
        let attributes = graph.note(graph.notes(function), "attributes").unwrap_or_default();
        let list = attributes.split_once("\"target-features\"=\"").map_or("", |(_, rest)| rest);
        let list = list.split('"').next().unwrap_or_default();
        list.split(',').filter(|feature| feature.starts_with('+'))
    };
    graph.notes(caller) == graph.notes(callee)
        || features(callee).all(|needed| features(caller).any(|feature| feature == needed))
}
