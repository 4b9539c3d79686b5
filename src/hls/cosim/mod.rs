//! Runs a program's `main` as the test bench of its circuit.
//!
//! The interpreter runs the program as it was read, and records each call of the top function with
//! its memory before and after. One run of a simulator then replays all the calls in order.
//! If a signed overflow leaves nothing to compare with, the program runs again and wraps around.

mod bench;
mod record;
mod simulator;
mod space;
mod verdict;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use self::record::{Call, Recorder, open_memories};
pub use self::simulator::Simulator;
use self::simulator::folder_error;
use super::memory::Place;
use super::prepare::with_ports;
use super::{Circuit, Options, type_text};
use crate::error::{Error, Result};
use crate::interp::{self, Inputs, Interpreter, Watch};
use crate::ir::{Flags, Graph};

/// With more steps of the interpreter than this, times nodes of the circuit, Verilator is sooner
/// done.
const LONG_RUN: u64 = 200_000_000;

/// The calls of one run, and how it ended.
type Recording = (Vec<Call>, std::result::Result<interp::Exit, interp::Error>);

/// How a circuit is simulated.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Bench {
    /// By default Icarus for a short run and Verilator for a long one, of those that are installed.
    pub simulator: Option<Simulator>,
    /// The cycles in which memories answer, if not those that the circuit was built for.
    pub memory_latency: Option<u32>,
    /// A seed with which every port stalls at random.
    pub stalls: Option<u32>,
    /// Where a waveform is written, as a VCD file, even if the circuit is wrong.
    pub waveform: Option<PathBuf>,
    /// What the program reads with `rv_input_*`.
    pub inputs: Inputs,
    /// The most steps that the interpreter takes.
    pub step_limit: u64,
}

impl Default for Bench {
    fn default() -> Self {
        let (simulator, memory_latency, stalls, waveform, inputs) = Default::default();
        Bench { simulator, memory_latency, stalls, waveform, inputs, step_limit: 1_000_000_000 }
    }
}

impl Bench {
    fn latency(&self, circuit: &Circuit) -> u32 {
        self.memory_latency.unwrap_or(circuit.report.memory_latency)
    }
}

/// A simulation in which the circuit did all that the program did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Simulation {
    /// How often the top function was called.
    pub calls: u64,
    /// The cycles of all calls, each from the one after its start to the one in which it is done.
    pub cycles: u64,
    /// What `main` returned, or gave to `exit`.
    pub exit: interp::Exit,
    /// Whether the program overflows where C leaves that undefined, and was taken to wrap around.
    pub wraps: bool,
}

impl Circuit {
    /// Runs the `main` of `program`, which this circuit was isolated from, and simulates each call
    /// of the top function. The error names the first difference. If there is none, `out` gets what
    /// `main` prints.
    pub fn cosimulate(
        &self,
        program: &Graph,
        bench: &Bench,
        out: &mut dyn Write,
    ) -> Result<Simulation> {
        Options::check_latency(bench.latency(self))?;
        let folder = tempfile::Builder::new().prefix("rivus-").tempdir().map_err(folder_error)?;
        let folder = folder.path();
        let (path, mut printed) = (folder.join("calls.hex"), Vec::new());
        let mut recording = self.record_calls(program, bench, &path, &mut printed)?;
        let (first, mut wraps) = (poisoned(&recording), false);
        if first > 0 {
            printed.clear();
            recording = self.record_calls(&wrapping(program), bench, &path, &mut printed)?;
            wraps = poisoned(&recording) < first;
        }
        let (calls, exit) = match recording {
            (calls, Err(error)) if calls.last().is_none_or(|call| !call.fails) => {
                return Err(error.into());
            }
            recording => recording,
        };
        if calls.is_empty() {
            return Err(Error::new(format!(
                "`main` never calls `{}`, so there is nothing to simulate",
                self.top
            )));
        }

        let work: u64 = calls
            .iter()
            .map(|call| {
                call.steps.saturating_mul(self.graph.node_count() as u64) + 200 * call.bytes
            })
            .sum();
        let simulator = Simulator::choose(bench.simulator, work > LONG_RUN)?;
        let bytes = calls.iter().map(|call| call.bytes).max().unwrap_or(0);
        fs::write(folder.join("circuit.v"), self.verilog()).map_err(folder_error)?;
        fs::write(folder.join("bench.v"), bench::write(self, bench, bytes))
            .map_err(folder_error)?;
        let log =
            simulator.run(folder, &format!("{}_bench", self.name()), bench.waveform.is_some())?;
        if let Some(path) = &bench.waveform {
            let copied = fs::copy(folder.join("waves.vcd"), path);
            copied
                .map_err(|error| Error::new(format!("cannot write {}: {error}", path.display())))?;
        }
        let (cycles, error) = verdict::judge(self, &calls, &log).map_err(|error| match wraps {
            true if error.help().is_none() => {
                error.with_help("the program has a signed overflow, which C leaves undefined")
            }
            _ => error,
        })?;
        out.write_all(&printed)
            .map_err(|error| Error::new(format!("cannot write the output: {error}")))?;
        let agrees =
            || format!("so does call {} of the circuit, whose `error` is {error}", calls.len());
        let exit = exit.map_err(|failure| Error::from(failure).with_help(agrees()))?;
        Ok(Simulation { calls: calls.len() as u64, cycles, exit, wraps })
    }

    fn record_calls(
        &self,
        program: &Graph,
        bench: &Bench,
        path: &Path,
        out: &mut dyn Write,
    ) -> Result<Recording> {
        let lacks = |name: &str| {
            Error::new(format!("the simulation needs `{name}`, which the program lacks"))
        };
        let function = program.find_function(&self.top).map_err(|_| lacks(&self.top))?;
        program.find_symbol("main").ok_or_else(|| lacks("main"))?;
        let is_spread = type_text(program, function) != self.signature;
        let spread = is_spread.then(|| with_ports(program, &self.top)).transpose()?;
        let (program, function) = spread.as_ref().map_or((program, function), |it| (&it.0, it.1));
        let open = open_memories(self).flat_map(|(_, memory)| &memory.variables);
        // What a constructor allocates is a variable only in the circuit.
        let globals = open.map(|variable| program.find_symbol(&variable.symbol));
        let private = self.memories.list.iter().filter(|m| m.place == Place::Chip && m.has_state());
        let keepers =
            private.flat_map(|m| &m.variables).filter_map(|v| program.find_symbol(&v.symbol));
        if type_text(program, function) != self.signature {
            return Err(Error::new(format!(
                "the program's `{}` has another type than the circuit's",
                self.top
            )));
        }
        let file = BufWriter::new(File::create(path).map_err(folder_error)?);
        let (mut calls, mut recorder) =
            (Vec::new(), Recorder::new(self, bench.latency(self), file));
        let mut report = |observed| {
            calls.push(recorder.record(observed).map_err(|error| {
                interp::Error::new(
                    interp::ErrorKind::Output,
                    format!("cannot record the call: {error}"),
                )
            })?);
            Ok(())
        };
        let watch = Watch {
            function,
            globals: globals.collect(),
            keepers: self.memories.shared().map(|_| keepers.collect()),
            report: &mut report,
        };
        let exit = Interpreter::new(program)
            .inputs(bench.inputs.clone())
            .step_limit(bench.step_limit)
            .watch(watch)
            .run("main", &[], out);
        recorder.out.flush().map_err(folder_error)?;
        Ok((calls, exit))
    }
}

/// How much poison spoils a run: the calls that leave some, or the most if it ends the run.
fn poisoned((calls, exit): &Recording) -> usize {
    match exit {
        Err(error) if error.kind() == interp::ErrorKind::Poison => usize::MAX,
        Err(_) => 0,
        Ok(_) => calls.iter().filter(|call| call.is_poisoned).count(),
    }
}

/// `program` as if it were compiled with `-fwrapv`.
fn wrapping(program: &Graph) -> Graph {
    let mut wrapping = program.clone();
    for node in program.nodes_within(program.root()).filter(|&node| program.op(node).is_some()) {
        wrapping.set_flags(node, program.flags(node) - Flags::NSW);
    }
    wrapping
}
