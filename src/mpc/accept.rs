//! Honours or refuses what a program says beside its operations: attributes, linkages, and what
//! runs around `main`.

use crate::analysis::closed::check_symbols;
use crate::error::Error;
use crate::ir::{Graph, Op, Refusal};
use crate::passes::catalog::{DNE, INLINE, SCALARIZE};
use crate::passes::{Pass, Pipeline, link};

/// The most nodes that a graph may have once every call is inlined.
pub(super) const MOST_NODES: usize = 1 << 22;

/// Links ahead of the other passes, which then see through constructors and copied arguments. What
/// is refused stays as it is, for [`linked`] to report.
pub(super) const LINK: Pass =
    Pass::plain("link", "spells out constructors, aliases and `byval`", |graph| {
        link::close(graph, link::Objects::AreKnown);
        _ = link::around_main(graph);
    });

/// A copy of the program in which `main` is all that runs.
pub(super) fn linked(graph: &Graph) -> Result<Graph, Error> {
    let mut graph = graph.clone();
    link::close(&mut graph, link::Objects::AreKnown);
    link::around_main(&mut graph)?;
    Pipeline::of(&[SCALARIZE, DNE]).run(&mut graph)?;
    // A small struct of floats goes into a call as a vector.
    if graph.nodes_within(graph.root()).any(|it| graph.op(it) == Some(&Op::ExtractLane)) {
        Pipeline::of(&[INLINE, DNE, SCALARIZE, DNE]).inline_all(MOST_NODES).run(&mut graph)?;
    }
    graph.find_symbol("main").map_or(Ok(()), |main| check_symbols(&graph, main))?;
    Ok(graph)
}

impl From<Refusal> for Error {
    fn from(Refusal { what, line }: Refusal) -> Error {
        Error::new(format!("{what} is not supported in a secure computation")).at(line)
    }
}
