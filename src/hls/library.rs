//! The few calls that are left in a circuit once it is linked.

use crate::ir::{self, Graph, Node};

/// The function that is given the line at which a call has failed, or 0.
pub(super) const REPORT: &str = "rivus.error";
pub(super) const ERROR_BITS: u32 = 32;

/// What a call of an imported function comes to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Library {
    /// Nothing: it is a hint. Its result, if any, is 0.
    Hint,
    Print,
    /// It ends the call. Before the lowering, all such become one [`Library::Report`].
    Fail,
    Report,
}

pub(super) fn library(graph: &Graph, call: Node) -> Option<Library> {
    let callee = graph.callee(call)?;
    match ir::Library::imported_by(graph, callee) {
        Some(ir::Library::Print) => Some(Library::Print),
        Some(ir::Library::Hint) => Some(Library::Hint),
        Some(ir::Library::Fail | ir::Library::Exit) => Some(Library::Fail),
        _ => (graph.symbol_name(callee) == REPORT).then_some(Library::Report),
    }
}

/// Whether `node` takes or gives back memory at run time.
pub(super) fn is_allocation(graph: &Graph, node: Node) -> bool {
    use ir::Library::*;
    let function = graph.callee(node).and_then(|callee| ir::Library::imported_by(graph, callee));
    matches!(function, Some(Allocate | AllocateZeros | AllocateOtherwise | Free | Stack))
}

pub(super) fn fails(graph: &Graph, node: Node) -> bool {
    library(graph, node) == Some(Library::Fail)
}
