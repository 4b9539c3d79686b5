//! Compiles a program to bytecode for MP-SPDZ, in as few rounds of communication as it can.
//!
//! The steps are: `unfold` the graph into a circuit of whole words, `shorten` its longest path,
//! `plan` which words live in the ring and which in bits, `emit` the machine's instructions, and
//! schedule, allocate and encode that `tape`.
//!
//! ```
//! use rivus::{interp::Inputs, llvm, mpc};
//!
//! let mut graph = llvm::read("richer.ll", r#"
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
//! mpc::pipeline().run(&mut graph)?;
//! let program = mpc::compile(&graph, &mpc::Options::default())?;
//!
//! let mut printed = Vec::new();
//! program.simulate(Inputs::from_values(&[vec![-5], vec![7]]), &mut printed)?;
//! assert_eq!(printed, b"1\n");
//! assert_eq!(program.report().rounds, 8);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod accept;
pub mod bristol;
mod charges;
mod circuit;
mod emit;
mod fixed;
mod machine;
mod options;
mod plan;
mod prepare;
mod program;
mod report;
mod sequential;
mod shorten;
mod sort;
mod stops;
mod tape;
#[cfg(test)]
mod tests;
mod unfold;
mod wide;

pub use self::charges::Estimate;
pub use self::fixed::to_fixed;
pub use self::options::{Network, Options, Protocol, Trust};
pub use self::program::{Deviation, Program, Run};
pub use self::report::{Report, RoundsAt};
pub use self::sequential::SequentialLoop;
pub(crate) use self::tape::{Kind as RoundKind, Round, Trace};
pub use crate::error::Error;
use crate::ir::{Graph, Location};
use crate::passes::catalog::{SCALARIZE, SELECT, UNROLL};
use crate::passes::{CostModel, Level, Pipeline};

/// The passes that suit [`compile`], which is right after any others too.
///
/// They leave loops and branches standing: the lowering unrolls and selects by itself, and learns
/// from the structure as it does.
pub fn pipeline() -> Pipeline {
    Pipeline::of(&[&[accept::LINK, SCALARIZE], Pipeline::new(Level::O2).passes()].concat())
        .without(UNROLL.name())
        .without(SELECT.name())
        .cost_model(CostModel::Mpc)
        .inline_all(accept::MOST_NODES)
}

/// Compiles the function `main` of a valid graph.
pub fn compile<'g>(graph: &'g Graph, options: &Options) -> Result<Program<'g>, Error> {
    if graph.is_hardware() {
        return Err(Error::new(Graph::NOT_A_PROGRAM));
    }
    options.check()?;
    let prepare::Unfolded { graph: prepared, plans, circuit, unjoined } =
        prepare::unfold(graph, options)?;
    let machine = machine::Machine::new(options);
    let circuit = sort::expand(circuit, Some(&machine));
    let mut circuit =
        shorten::shorten(stops::settle(shorten::reuse_openings(circuit))).with_fewer_truncations();
    let plan = plan::Plan::new(&mut circuit, &machine);
    let tape = emit::emit(graph, &circuit, &plan, &machine).map_err(|word| {
        let message =
            format!("the program takes more than {} instructions", emit::MOST_INSTRUCTIONS);
        Error::new(message).at(circuit[word].location.map(|location| graph.resolve(location)))
    })?;
    drop((circuit, plan));
    let compiled = tape.compile(&options.for_tape()).map_err(|error| explain(graph, &error))?;
    let loops = sequential::explain(&prepared, &plans, &unjoined, &compiled.figures.critical_path);
    Ok(Program::new(graph, compiled, machine, loops))
}

fn explain(graph: &Graph, error: &tape::Error) -> Error {
    let at = |location: Option<Location>| {
        Error::new(error.to_string()).at(location.map(|at| graph.resolve(at)))
    };
    match *error {
        tape::Error::Leak { location, .. } | tape::Error::Malformed { location, .. } => {
            at(location).with_help("this is a bug in rivus")
        }
        tape::Error::TooManyPieces { location } => at(location),
        tape::Error::TooFewRegisters { .. } | tape::Error::TooLarge { .. } => at(None),
    }
}
