//! Compiles a program to a circuit in Bristol Fashion, with as few ANDs as it can.
//!
//! The graph is unfolded into words, as for a tape. Nothing is revealed, so every branch, loop and
//! address is known, and the words are run once on bits that are constants or gates. That network is
//! shrunk, and its wires are numbered.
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
use self::netlist::Netlist;
pub use self::report::{Input, Report, Values};
use super::{Error, prepare};
use crate::ir::Graph;

/// How to compile.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The most gates that may be made, with those that are dropped later.
    pub max_gates: u32,
    /// Roughly how many operations a loop is unfolded into at once. A longer one is unfolded in
    /// part and repeated, which knows less about the ranges of its variables.
    pub unroll_budget: u64,
    /// With a number, loops are regrouped as for a tape, and run on vectors from so many iterations.
    /// That unfolds faster, and mostly takes more ANDs.
    pub vector_threshold: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        Options { max_gates: 1 << 25, unroll_budget: 1 << 23, vector_threshold: None }
    }
}

impl Options {
    fn for_unfolding(&self) -> super::Options {
        super::Options {
            unroll_budget: self.unroll_budget,
            vector_threshold: self.vector_threshold.unwrap_or(u64::MAX),
            for_gates: true,
            in_order: self.vector_threshold.is_none(),
            ..super::Options::default()
        }
    }
}

/// Compiles the function `main` of a valid graph. [`pipeline`](super::pipeline) suits it too.
pub fn compile(graph: &Graph, options: &Options) -> Result<Circuit, Error> {
    if graph.is_hardware() {
        return Err(Error::new(Graph::NOT_A_PROGRAM));
    }
    let words = prepare::unfold(graph, &options.for_unfolding())?.circuit.with_fewer_truncations();
    let network = lower::lower(graph, &words, options.max_gates)?;
    drop(words);
    let (gates, outputs) = network.gates.shrunk(&network.inputs, &network.outputs);
    drop(network.gates);
    Ok(Circuit::new(Netlist::new(&gates, network.inputs.len(), &outputs), network.layout))
}
