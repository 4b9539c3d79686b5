//! Compiles a program to a circuit in Bristol Fashion, with as few ANDs as it can.
//!
//! The graph is unfolded into words, as for a tape. Nothing is revealed, so every branch, loop and
//! address is known, and the words are run once on bits that are constants or gates. That network
//! is shrunk, and its wires are numbered.
//!
//! ```
//! use rivus::{interp::Inputs, llvm, mpc::bristol};
//!
//! let graph = llvm::read("richer.ll", r#"
//!     declare i32 @rv_input_i32(i32)
//!     declare void @rv_output(i64)
//!     define i32 @main() {
//!       %a = call i32 @rv_input_i32(i32 0)
//!       %b = call i32 @rv_input_i32(i32 1)
//!       %less = icmp slt i32 %a, %b
//!       %party = zext i1 %less to i64
//!       call void @rv_output(i64 %party)
//!       ret i32 0
//!     }"#)?.graph;
//! let circuit = bristol::compile(&graph, &bristol::Options::default())?;
//! assert_eq!(circuit.report().ands, 32);
//!
//! let mut printed = Vec::new();
//! circuit.evaluate(&mut Inputs::from_values(&[vec![-5], vec![7]]), &mut printed)?;
//! assert_eq!(printed, b"1\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod circuit;
mod layout;
mod lower;
mod netlist;
mod report;

pub use self::circuit::Circuit;
use self::lower::Network;
use self::netlist::Netlist;
pub use self::report::{Input, Report, Values};
use super::{Error, prepare, sort};
use crate::ir::Graph;

/// By default a circuit stays within the memory of a small machine.
const MAX_GATES: u32 = 1 << 25;
/// More than for a tape, since a circuit has no loops and gains nothing by repeating one.
const UNROLL_BUDGET: u64 = 1 << 23;
/// A circuit of more gates takes too long for a second try.
const MOST_GATES_MADE_TWICE: u32 = 1 << 20;

/// How to compile.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The most gates that may be made, with those that are dropped later.
    pub max_gates: u32,
    /// Roughly how many operations a loop is unfolded into at once. A longer one is unfolded in
    /// part and repeated, which knows less about the ranges of its variables.
    pub unroll_budget: u64,
    /// Whether loops are regrouped and run on vectors, as for a tape. That mostly takes more ANDs.
    /// Without a choice, a small circuit is made both ways.
    pub regroup: Option<bool>,
}

impl Default for Options {
    fn default() -> Self {
        Options { max_gates: MAX_GATES, unroll_budget: UNROLL_BUDGET, regroup: None }
    }
}

/// Compiles the function `main` of a valid graph. [`pipeline`](super::pipeline) suits it too.
pub fn compile(graph: &Graph, options: &Options) -> Result<Circuit, Error> {
    if graph.is_hardware() {
        return Err(Error::new(Graph::NOT_A_PROGRAM));
    }
    let (first, made) = attempt(graph, options)?;
    // On vectors, a stop would also clear the outputs of the iterations before it.
    let ands = |circuit: &Circuit| {
        let report = circuit.report();
        report.stops.is_empty().then_some(report.ands)
    };
    if options.regroup.is_some() || made > MOST_GATES_MADE_TWICE || ands(&first).is_none() {
        return Ok(first);
    }
    let regrouped = Options { max_gates: made, regroup: Some(true), ..*options };
    Ok(match attempt(graph, &regrouped) {
        Ok((second, _)) if ands(&second).is_some_and(|it| Some(it) < ands(&first)) => second,
        _ => first,
    })
}

/// The circuit, and how many gates were made for it.
fn attempt(graph: &Graph, options: &Options) -> Result<(Circuit, u32), Error> {
    let in_order = options.regroup != Some(true);
    let unfolding = super::Options {
        unroll_budget: options.unroll_budget,
        vector_threshold: if in_order { u64::MAX } else { 0 },
        for_gates: true,
        in_order,
        ..super::Options::default()
    };
    let words =
        sort::expand(prepare::unfold(graph, &unfolding)?.circuit, None).with_fewer_truncations();
    let Network { gates, inputs, outputs, layout } =
        lower::lower(graph, &words, options.max_gates)?;
    drop(words);
    let (shrunk, outputs) = gates.shrunk(&inputs, &outputs);
    Ok((Circuit::new(Netlist::new(&shrunk, inputs.len(), &outputs), layout), gates.len() as u32))
}
