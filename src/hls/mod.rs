//! Compiles a C function to an elastic circuit in Verilog, and simulates it against the C.
//!
//! The steps are: `prepare` the function; give each object a `memory`; `lower` pointers, structs
//! and cheap branches to integers and selects; `schedule` each node into a clock cycle; make the
//! graph `elastic`; `check` it; and write the `verilog`.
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
mod check;
mod cosim;
mod elastic;
mod fields;
mod library;
mod lower;
mod memory;
mod prepare;
mod report;
mod schedule;
mod timing;
mod verilog;

pub use self::cosim::{Bench, Simulation, Simulator};
pub use self::prepare::{Failure, isolate, pipeline};
pub use self::report::{LoopReport, MemoryReport, Report};
pub use crate::error::Error;

use self::memory::{Memories, Memory};
use self::timing::Clock;
use crate::ir::{Graph, Node, verify};
use crate::passes::catalog::{CNE, DNE};
use crate::passes::{CostModel, Pass, Pipeline};

/// What a circuit is built for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The nanoseconds of logic that may be chained in a cycle, as estimated for an iCE40 HX.
    pub clock_period: f64,
    /// The cycles in which an outside memory answers. Buffers are sized for it; the circuit is
    /// right at any other latency too.
    pub memory_latency: u32,
    /// Whether the lowered logic is rewritten for area and delay, with the proved rules.
    pub rewrites: bool,
    /// Whether a reset restores the arrays on the chip too, a word in each cycle.
    pub resets_ram: bool,
}

impl Options {
    /// The longest [`Options::memory_latency`].
    pub const MAX_LATENCY: u32 = 1000;
    /// What [`Options::clock_period`] may be.
    pub const PERIODS: std::ops::RangeInclusive<f64> = 1.0..=1e6;

    /// Whether a reset gives `memory` its first contents again.
    fn restores(&self, memory: &Memory) -> bool {
        memory.has_state() && (memory.is_registers || self.resets_ram)
    }

    /// Whether that takes a cycle for each word.
    fn sweeps(&self, memory: &Memory) -> bool {
        self.restores(memory) && !memory.is_registers
    }

    fn check_latency(cycles: u32) -> Result<(), Error> {
        let is_fine = (1..=Options::MAX_LATENCY).contains(&cycles);
        is_fine.then_some(()).ok_or_else(|| {
            Error::new(format!("a memory's latency is 1 to {}", Options::MAX_LATENCY))
        })
    }
}

impl Default for Options {
    fn default() -> Self {
        Options { clock_period: 20.0, memory_latency: 1, rewrites: true, resets_ram: false }
    }
}

/// A function as hardware.
#[derive(Debug)]
pub struct Circuit {
    graph: Graph,
    /// The name of the function, and its type as text.
    top: String,
    signature: String,
    interface: verilog::Interface,
    memories: Memories,
    verilog: verilog::Verilog,
    report: Report,
}

impl Circuit {
    /// The circuit as a graph of one function, with hardware loops and operations.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// The name of the top module: that by which the function was asked for, made safe.
    pub fn name(&self) -> &str {
        &self.interface.module
    }

    /// The circuit in Verilog-2005, with all the modules that it needs.
    pub fn verilog(&self) -> &str {
        &self.verilog.text
    }

    /// The first contents of the variables outside it that do not start as zeros: for each such
    /// memory the name of a file, and its text for `$readmemh`.
    pub fn contents(&self) -> impl Iterator<Item = (String, String)> {
        self.memories.list.iter().zip(&self.interface.memories).filter_map(|(memory, usage)| {
            let name = self.interface.contents_file(memory, usage)?;
            Some((name, memory.words().map(|word| format!("{word:x}\n")).collect()))
        })
    }

    /// Its loops, memories, operators and buffers.
    pub fn report(&self) -> &Report {
        &self.report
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
    let clock = Clock::new(options.clock_period)?;
    let (function, failures) = prepare::finish(&mut kernel, top)?;
    let (mut memories, layout) = memory::plan(&kernel, function)?;
    let (mut graph, lowered) =
        lower::lower(&kernel, function, &mut memories, &layout, clock, options.rewrites);
    let schedule = schedule::schedule(&graph, lowered, &memories, clock, options.memory_latency);
    let loops = report::loops(&graph, lowered, &memories, &schedule);

    let circuit = elastic::convert(&mut graph, lowered, &mut memories, &schedule);
    tidy(&mut graph, &[CNE, DNE]);
    verify(&graph).map_err(Error::bug)?;
    check::check(&graph, circuit)?;

    let interface =
        verilog::Interface::new(top, &kernel, function, (&graph, circuit), &memories, failures);
    let verilog = verilog::write(&graph, circuit, &memories, &interface, options);
    let mut report = Report::new((&graph, circuit), &memories, &interface, loops, options);
    report.shared_because = prepare::reason_for_sharing(&kernel).map(str::to_owned);
    let (top, signature) = (top.to_owned(), type_text(&kernel, function));
    Ok(Circuit { graph, top, signature, interface, memories, verilog, report })
}

/// Runs passes that take a load or store of a numbered memory for an effect like any other.
fn tidy(graph: &mut Graph, passes: &[Pass]) {
    Pipeline::of(passes)
        .cost_model(CostModel::Hardware)
        .on_hardware()
        .run(graph)
        .expect("nothing is verified or inlined");
}

/// The name of a function or variable.
fn symbol_name(graph: &Graph, node: Node) -> &str {
    graph.symbol(node).map_or("", |symbol| graph.text(symbol.name))
}

/// The type of a function or variable, in a form that two graphs can compare.
fn type_text(graph: &Graph, node: Node) -> String {
    graph.symbol(node).map_or(String::new(), |symbol| graph.types().display(symbol.ty).to_string())
}
