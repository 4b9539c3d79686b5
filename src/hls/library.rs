//! The few library functions that a circuit can call.

use crate::ir::{self, Graph, Node};

/// What a call of an imported function comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Library {
    /// Nothing: it is a hint. Its result, if any, is 0.
    Hint,
    /// Its first argument.
    Identity,
    /// The magnitude of its argument.
    Abs,
    Print,
}

pub(super) fn library(graph: &Graph, call: Node) -> Option<Library> {
    let callee = graph.callee(call)?;
    Some(match ir::Library::imported_by(graph, callee)? {
        ir::Library::Print => Library::Print,
        ir::Library::Abs if keeps_an_integer(graph, call) => Library::Abs,
        ir::Library::Hint => Library::Hint,
        ir::Library::Identity if graph.inputs(call).len() > 3 => Library::Identity,
        _ => return None,
    })
}

fn keeps_an_integer(graph: &Graph, call: Node) -> bool {
    let ty = graph.ty(graph.output(call, 0));
    graph.types().width(ty).is_some() && graph.ty(graph.input(call, 1)) == ty
}
