//! Compiles a C function to an elastic circuit in Verilog, and simulates it against the C.
//!
//! The steps are: `prepare` the function; give each object a `memory`; `lower` pointers, structs
//! and cheap branches to integers and selects; choose the `dividers`; `schedule` each node into a
//! clock cycle; `bind` it to a port or an operator; make the graph `elastic`; `check` it; and write
//! the `verilog`.
//!
//! ```
//! use rivus::hls;
//!
//! let program = rivus::text::parse("sum.rvsdg", "rvsdg 1
//!     lambda @sum(%a: ptr) -> i32 {
//!       _, %sum, %mem = theta [%i = i32 0, %sum = i32 0, %mem] {
//!         %at = gep inbounds i32, %a, %i
//!         %x, %mem = load i32, %at, %mem
//!         %sum = add %sum, %x
//!         %i = add nsw %i, 1
//!         %more = icmp slt %i, 100
//!         repeat %more
//!       }
//!       yield %sum, %mem, %io
//!     }")?;
//! let mut kernel = hls::isolate(&program, "sum")?;
//! hls::pipeline().run(&mut kernel)?;
//! let circuit = hls::compile(kernel, "sum", &hls::Options::default())?;
//!
//! assert!(circuit.verilog().contains("module sum ("));
//! assert_eq!(circuit.report().loops[0].interval, 1);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod accept;
mod audit;
mod bind;
mod check;
mod cosim;
mod dividers;
mod draft;
mod driver;
mod elastic;
mod estimate;
mod fields;
mod graphs;
mod interface;
mod library;
mod lower;
mod memory;
mod options;
mod outcome;
mod overlap;
mod parallel;
mod phases;
mod pragmas;
mod prepare;
mod quotas;
mod reals;
mod report;
mod schedule;
mod tasks;
mod thrift;
mod timing;
mod trips;
mod verilog;
mod wrap;

pub use self::cosim::{Bench, Simulation, Simulator, TestBench};
pub use self::estimate::Estimate;
pub use self::interface::{Interface, Interfaces};
pub use self::options::Options;
pub use self::outcome::{Choice, Outcome, Tile, Weighed};
pub use self::prepare::{Failure, isolate, isolate_with, pipeline};
pub use self::report::{LoopReport, MemoryReport, Overlap, Report};
pub use crate::device::{Device, DeviceError};
pub use crate::error::Error;

use self::draft::{Draft, Top};
use self::graphs::{functions, instances, module_name, symbol_name, tidy, type_text};
use self::memory::Memories;
use self::timing::Clock;
use crate::ir::{Graph, verify};

/// A function as hardware.
#[derive(Debug)]
pub struct Circuit {
    graph: Graph,
    /// The name of the function, and its type as text.
    top: String,
    signature: String,
    boundary: verilog::Boundary,
    memories: Memories,
    verilog: verilog::Verilog,
    report: Report,
    warnings: Vec<Error>,
    /// What its pragmas promise, for a simulation to check.
    claims: Vec<pragmas::Claim>,
}

impl Circuit {
    /// The circuit as a graph of its modules, the top one first, with hardware loops and operations.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The name of the top module: that by which the function was asked for, made safe.
    pub fn name(&self) -> &str {
        &self.boundary.module
    }

    /// The circuit in Verilog-2005, with all the modules that it needs.
    pub fn verilog(&self) -> &str {
        &self.verilog.text
    }

    /// The first contents of the variables outside it that do not start as zeros: for each such
    /// memory the name of a file, and its text for `$readmemh`.
    pub fn contents(&self) -> impl Iterator<Item = (String, String)> {
        self.memories.list.iter().zip(&self.boundary.memories).filter_map(|(memory, usage)| {
            let name = self.boundary.contents_file(memory, usage)?;
            Some((name, memory.words().map(|word| format!("{word:x}\n")).collect()))
        })
    }

    /// If it is called through AXI4-Lite, a C header with its registers and a driver.
    pub fn driver(&self) -> Option<String> {
        Some(driver::write(&self.boundary, self.boundary.registers.as_ref()?, &self.memories))
    }

    /// Its loops, memories, operators and buffers.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// For each pragma that it does not meet, the line and the reason.
    pub fn warnings(&self) -> &[Error] {
        &self.warnings
    }

    /// The names of the memories, in the order of the numbers that the graph gives them.
    pub(crate) fn memory_names(&self) -> impl Iterator<Item = &str> {
        self.memories.list.iter().map(|memory| memory.name.as_str())
    }
}

/// Compiles the function `top` of a valid graph. The graph says how each parameter and variable
/// is reached, as [`isolate`] leaves it.
pub fn compile(mut kernel: Graph, top: &str, options: &Options) -> Result<Circuit, Error> {
    Options::check_latency(options.memory_latency)?;
    options.port_bits.map(Options::check_port_bits).transpose()?;
    Clock::new(&options.device, options.clock_period)?;
    let (function, failures) = prepare::finish(&mut kernel, top)?;
    let (draft, search) = parallel::run(kernel, &Top { name: top, function, failures }, options)?;
    let Draft { kernel, graph, memories, boundary, loops, overlap, estimate, .. } = draft;
    verify(&graph).map_err(Error::bug)?;
    check::check(&graph)?;

    let verilog = verilog::write(&graph, &memories, &boundary, options);
    let mut report = Report::new(&graph, &memories, &boundary, (loops, estimate), options);
    (report.interface, report.modules) =
        (interface::chosen(&kernel).to_string(), verilog.modules.clone());
    report.overlap = overlap;
    report.search = search;
    report.ordered_sums = reals::ordered_sums(&kernel);
    report.shared_because = prepare::reason_for_sharing(&kernel).map(str::to_owned);
    let (top, signature) = (top.to_owned(), type_text(&kernel, function));
    let (warnings, claims) = (pragmas::warnings(&kernel), pragmas::Claim::all(&kernel));
    Ok(Circuit { graph, top, signature, boundary, memories, verilog, report, warnings, claims })
}
