//! The little that passes know of notes: a signature's parts, loop pragmas and attributes.
//!
//! Keys that start with `param.N` belong to parameter N, and those that start with `result` to the
//! result.

use crate::analysis::calls::attribute_value;
pub(super) use crate::analysis::calls::has_attribute;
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

/// Whether `caller` may use every processor feature that `callee` may, and vectors as wide.
pub(super) fn has_features_of(graph: &Graph, caller: Node, callee: Node) -> bool {
    let features = |function: Node| {
        let list = attribute_value(graph, function, "target-features").unwrap_or_default();
        list.split(',').filter(|feature| feature.starts_with('+'))
    };
    // LLVM handles vectors of up to 256 bits whatever a function asks for.
    let width = |function: Node| {
        let bits = attribute_value(graph, function, "min-legal-vector-width")?;
        bits.parse::<u32>().ok().map(|bits| bits.max(256))
    };
    graph.notes(caller) == graph.notes(callee)
        || (features(callee).all(|needed| features(caller).any(|feature| feature == needed))
            && width(caller).is_none_or(|bits| width(callee) <= Some(bits)))
}
