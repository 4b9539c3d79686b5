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
mod interface;
mod library;
mod lower;
mod memory;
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
pub use self::outcome::{Choice, Outcome, Tile, Weighed};
pub use self::prepare::{Failure, isolate, isolate_with, pipeline};
pub use self::report::{LoopReport, MemoryReport, Overlap, Report};
pub use crate::device::{Device, DeviceError};
pub use crate::error::Error;

use self::draft::{Draft, Top};
use self::memory::{Memories, Memory};
use self::timing::Clock;
use crate::ir::{Graph, Hardware, Node, source_name, verify};
use crate::passes::{CostModel, Pass, Pipeline};

/// What a circuit is built for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The chip, whose delays and sizes decide how operators are built and shared.
    pub device: Device,
    /// The nanoseconds of logic that may be chained in a cycle.
    pub clock_period: f64,
    /// The cycles in which an outside memory answers. Buffers are sized for it; the circuit is
    /// right at any other latency too, unless the memory is a block RAM.
    pub memory_latency: u32,
    /// Whether the lowered logic is rewritten for area and delay, with the proved rules.
    pub rewrites: bool,
    /// Whether a reset restores the arrays on the chip too, a word in each cycle.
    pub resets_ram: bool,
    /// The bits in a word of the outside memories, if not those of their widest accesses: a power
    /// of two within [`Options::PORT_BITS`].
    pub port_bits: Option<u32>,
    /// The most DSP blocks. With this budget or the next, loops get as many lanes as fit and pay.
    pub max_dsps: Option<u64>,
    /// The most LUTs.
    pub max_luts: Option<u64>,
}

impl Options {
    /// The longest [`Options::memory_latency`].
    pub const MAX_LATENCY: u32 = 1000;
    /// What [`Options::clock_period`] may be.
    pub const PERIODS: std::ops::RangeInclusive<f64> = 1.0..=1e6;
    /// The least and the greatest [`Options::port_bits`], which are those of AXI.
    pub const PORT_BITS: std::ops::RangeInclusive<u32> = 8..=1024;

    /// Gives `bits` back if [`Options::port_bits`] may be that.
    pub fn check_port_bits(bits: u32) -> Result<u32, Error> {
        let (least, most) = Options::PORT_BITS.into_inner();
        let is_fine = bits.is_power_of_two() && Options::PORT_BITS.contains(&bits);
        is_fine.then_some(bits).ok_or_else(|| {
            Error::new(format!("the bits of a port are a power of two from {least} to {most}"))
        })
    }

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
        Options {
            device: Device::default(),
            clock_period: 20.0,
            memory_latency: 1,
            rewrites: true,
            resets_ram: false,
            port_bits: None,
            max_dsps: None,
            max_luts: None,
        }
    }
}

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
        driver::write(&self.boundary, self.boundary.registers.as_ref()?, &self.memories).ok()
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

/// Runs passes that take a load or store of a numbered memory for an effect like any other.
fn tidy(graph: &mut Graph, device: &Device, passes: &[Pass]) {
    Pipeline::of(passes)
        .cost_model(CostModel::Hardware)
        .device(device.clone())
        .on_hardware()
        .run(graph)
        .expect("nothing is verified or inlined");
}

/// The functions of a lowered graph or a circuit: the top one, and each other after its callers.
fn functions(graph: &Graph) -> Vec<Node> {
    graph.results(graph.root()).filter_map(|export| graph.producer(export)).collect()
}

/// For each function of a circuit, the calls that each of its instances serves.
fn instances(graph: &Graph) -> Vec<Vec<Vec<Node>>> {
    let mut instances = vec![vec![Vec::new()]; graph.results(graph.root()).len()];
    for node in graph.nodes_within(graph.root()) {
        let (own, copy) = match graph.hardware(node) {
            Some(Hardware::Call { function, .. }) => (&mut instances[function as usize], 0),
            Some(Hardware::Pipe { function, copy, .. }) => {
                (&mut instances[function as usize], copy as usize)
            }
            _ => continue,
        };
        own.resize(own.len().max(copy + 1), Vec::new());
        own[copy].push(node);
    }
    instances
}

/// What the source calls a function of a circuit.
fn module_name(graph: &Graph, function: Node) -> String {
    let symbol = symbol_name(graph, function);
    source_name(symbol.rsplit_once('.').map_or(symbol, |(name, _)| name)).into_owned()
}

/// The name of a function or variable.
fn symbol_name(graph: &Graph, node: Node) -> &str {
    graph.symbol(node).map_or("", |symbol| graph.text(symbol.name))
}

/// The type of a function or variable, in a form that two graphs can compare.
fn type_text(graph: &Graph, node: Node) -> String {
    graph.symbol(node).map_or(String::new(), |symbol| graph.types().display(symbol.ty).to_string())
}
