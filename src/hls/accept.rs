//! Honours or refuses what a program says beside its operations: attributes, linkages and
//! constructors.

use super::error::{Error, Result};
use crate::ir::{Graph, Node, Refusal};
use crate::passes::link;

/// Makes the program whole, with the variables of `top` as its constructors leave them.
pub(super) fn link(graph: &mut Graph, top: Node) -> Result {
    link::close(graph);
    Ok(link::construct(graph, top)?)
}

impl From<Refusal> for Error {
    fn from(Refusal { what, line }: Refusal) -> Error {
        Error::new(format!("{what} cannot become hardware")).on(line)
    }
}
