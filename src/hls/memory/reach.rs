//! How code outside the circuit gets at an object, and how a kernel's graph says so.

use crate::ir::{Attribute, Graph, Node, NodeKind, Subject, Traits};

const NOTE: &str = "hls.reach";

/// The way to an object from outside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub(in crate::hls) enum Reach {
    /// There is none: it is on the chip, for the circuit alone.
    Private,
    /// It is on the chip, with a port that serves other code between calls.
    Hosted,
    /// It is a memory of its own, outside.
    Port,
    /// It is in the one outside memory in which pointers are plain addresses.
    Shared,
}

impl Reach {
    /// That of a symbol or an `alloca`: as it is marked, or else as its linkage says.
    pub fn of(graph: &Graph, node: Node, is_exported: bool) -> Reach {
        let is_open = match graph.kind(node) {
            NodeKind::Delta(symbol) => is_exported && !symbol.traits.contains(Traits::CONSTANT),
            NodeKind::Import(symbol) => graph.types().signature(symbol.ty).is_none(),
            _ => false,
        };
        let marked = graph.note(graph.notes(node), NOTE).and_then(|text| text.parse().ok());
        marked.unwrap_or(if is_open { Reach::Port } else { Reach::Private })
    }

    /// Marks a variable, which the graph must also export or import.
    pub fn mark(self, graph: &mut Graph, variable: Node) {
        graph.set_note(variable, NOTE, self.into()).expect("the variable is in the graph");
    }
}

/// Whether the parameter at `index` is `restrict`.
pub(in crate::hls) fn is_restricted(graph: &Graph, function: Node, index: usize) -> bool {
    graph.attributes(function).part_has(Subject::Parameter(index), Attribute::NoAlias)
}
