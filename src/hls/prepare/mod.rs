//! Cuts the top function out of its program, and optimizes it for hardware.

mod failures;
mod heap;
mod hook;
mod indirect;
mod inlining;
mod local_streams;
mod modules;
mod overlap;
mod ports;
mod refuse;
mod scalars;
mod sharing;
mod streams;
mod unroll;
mod variables;

pub use self::failures::Failure;
use self::heap::HEAP;
pub(super) use self::ports::reason_for_sharing;
use self::variables::Exposure;
use super::interface::Interfaces;
use super::library::library;
use super::pragmas::{self, Attached};
use super::{accept, fields, reals, wrap};
use crate::analysis::calls::lambdas;
use crate::analysis::closed::check_symbols;
use crate::error::{Error, Result};
use crate::ir::{Graph, Node, NodeKind, Op, Traits, Value};
use crate::passes::catalog::*;
use crate::passes::loops::{carry, cells};
use crate::passes::{CostModel, Pass, Pipeline, is_kept};

/// The most nodes that a function may have once every call is inlined.
const MOST_NODES: usize = 1 << 20;

/// How deeply calls through pointers may nest.
const MOST_INDIRECTIONS: usize = 4;

/// No library function that a circuit can call touches a variable.
const LAZY_CELLS: Pass =
    Pass::plain("lazy-cells", "keeps the cells of a loop in registers", |graph| {
        cells::run_lazily(graph, |graph, node| {
            matches!(graph.op(node), Some(Op::Call(_))) && library(graph, node).is_some()
        });
    });

/// What only loads share is left to the search, which may have lanes or line buffers for it.
const RECURRENCES: Pass = Pass::plain(
    "carry",
    "passes the cells that a loop writes on in variables",
    carry::run_on_stores,
);

/// What pragmas need of the code, once it is inlined and before the other passes reshape it.
const AHEAD: Pass = Pass::plain("pragmas", "keeps what pragmas speak of in sight", |graph| {
    // The later passes say so if there is too much to inline.
    if pragmas::has_any(graph)
        && Pipeline::of(&[INLINE, FOLD, DNE, PROMOTE, MERGE, INVERT, DNE])
            .inline_all(MOST_NODES)
            .run(graph)
            .is_ok()
    {
        unroll::advance_counters(graph);
        pragmas::pin_products(graph);
    }
});

/// The passes that suit [`compile`](super::compile), which is right after any others too.
pub fn pipeline() -> Pipeline {
    let tidy = [HEADS, CNE, FORWARD, DNE, SELECT, HOIST, LOOP_CELLS, DSE, FOLD, CNE, DNE];
    let unroll =
        [UNROLL, FOLD, DNE, PROMOTE, SCCP, FOLD, GLOBALS, CNE, FORWARD, HOIST, FOLD, CNE, DNE];
    let cells = [LAZY_CELLS, PROMOTE, SCCP, FOLD, FORWARD, SELECT, FOLD, CNE, DNE];
    let carry = [RECURRENCES, FOLD, CNE, DNE];
    let (first, second) = (
        [SCALARIZE, FIELDS, DNE, modules::KEEP, AHEAD],
        [modules::REVIEW, INLINE, DNE, scalars::SCALARS],
    );
    let heap = [HEAP, FOLD, PROMOTE, unroll::ASKED];
    let parts = [&first, O2, &second, O2, &heap, &tidy, &unroll, &cells, &carry];
    Pipeline::of(&parts.concat()).cost_model(CostModel::Hardware).inline_all(MOST_NODES)
}

/// A copy of a valid `program` that holds only the function `top` and what it needs.
///
/// It exports the variables that other code can reach. Each pointer parameter is `restrict` in it,
/// and so a memory of its own, unless `top` depends on its address or a call in `program` may let
/// it overlap.
pub fn isolate(program: &Graph, top: &str) -> Result<Graph> {
    isolate_with(program, top, &Interfaces::default())
}

/// Like [`isolate`], for a circuit with other ports than handshakes.
pub fn isolate_with(program: &Graph, top: &str, interfaces: &Interfaces) -> Result<Graph> {
    let (mut graph, function) = with_ports(program, top)?;
    Attached::new(program, find(program, top)?, interfaces.pragmas()).mark(&mut graph, function)?;
    reals::settle(&mut graph);
    interfaces.mark(&mut graph, function);
    accept::link(&mut graph, function)?;
    let program = &graph.clone();
    let exposure = Exposure::new(program, function);
    let root = graph.root();
    graph.retain_results(root, |_| false);
    for node in exposure.variables(program).into_iter().chain([function]) {
        graph.push_result(root, outermost_address(&graph, node));
    }
    for node in graph.symbol_nodes() {
        if let Some(symbol) = graph.symbol_mut(node) {
            symbol.traits.remove(Traits::DISCARDABLE);
        }
    }
    Pipeline::of(&[DNE]).run(&mut graph)?;
    wrap::shifts(&mut graph);
    reals::note_ordered_sums(&mut graph);
    streams::open(&mut graph, program, function)?;
    ports::decide(&mut graph, program, function, &exposure)?;
    Ok(graph)
}

/// A copy of `program`, and its function `top`, which there takes and gives what the circuit does.
pub(super) fn with_ports(program: &Graph, top: &str) -> Result<(Graph, Node)> {
    let (function, mut graph) = (find(program, top)?, program.clone());
    let spread = fields::spread(&mut graph, function);
    let function =
        spread.map_err(|error| Error::new(error.to_string()).at_node(program, function))?;
    Ok((graph, function))
}

/// Inlines what the passes have left, and refuses what no circuit can do. Also lists where it may fail.
pub(super) fn finish(graph: &mut Graph, top: &str) -> Result<(Node, Vec<Failure>)> {
    accept::link(graph, find(graph, top)?)?;
    modules::review(graph);
    let function = inline(graph, top)?;
    heap::settle(graph);
    check_symbols(graph, function).map_err(accept::refused)?;
    refuse::check(graph, function)?;
    let mut kept = lambdas(graph).into_iter().filter(|&it| is_kept(graph, it));
    kept.try_for_each(|it| refuse::check_body(graph, it))?;
    let failures = failures::confine(graph, function);
    if !failures.is_empty() {
        Pipeline::of(&[FOLD, DNE, CNE, SELECT, FOLD, DNE]).run(graph)?;
    }
    Ok((function, failures))
}

/// Inlines every call that can be, and gives the function `top`.
fn inline(graph: &mut Graph, top: &str) -> Result<Node> {
    let pipeline = Pipeline::of(&[INLINE, SCALARIZE, DNE]).inline_all(MOST_NODES);
    pipeline.run(graph)?;
    let function = find(graph, top)?;
    for _ in 0..MOST_INDIRECTIONS {
        if indirect::resolve(graph, function) {
            pipeline.run(graph)?;
        }
    }
    Ok(function)
}

fn find(graph: &Graph, top: &str) -> Result<Node> {
    if graph.is_hardware() {
        return Err(Error::new(Graph::NOT_A_PROGRAM));
    }
    let function = graph.find_function(top)?;
    if let NodeKind::Lambda(_) = graph.kind(function) {
        return Ok(function);
    }
    let problem = format!("`{top}` uses something that rivus cannot model, or is only an alias");
    Err(Error::new(problem).at_node(graph, function))
}

/// What the root region calls the symbol of `node`, which may stand in a phi.
fn outermost_address(graph: &Graph, node: Node) -> Value {
    let address = graph.output(node, 0);
    let Some(phi) = graph.owner(graph.parent(node)) else { return address };
    let index = graph.results(graph.body(phi)).position(|result| result == address);
    graph.output(phi, index.expect("a phi gives each of its symbols"))
}
