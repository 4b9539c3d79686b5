//! Honours or refuses what a program says beside its operations: attributes, linkages and
//! constructors.

use crate::error::{Error, Result};
use crate::ir::{Graph, Node, Refusal};
use crate::passes::link;

/// Makes the program whole, with the variables of `top` as its constructors leave them.
pub(super) fn link(graph: &mut Graph, top: Node) -> Result {
    link::close(graph, link::Objects::AreUnknown);
    link::construct(graph, top).map_err(refused)?;
    link::forget_exit_handlers(graph);
    Ok(())
}

pub(super) fn refused(Refusal { what, line }: Refusal) -> Error {
    Error::new(format!("{what} cannot become hardware")).at(line)
}
