//! Runs a program's `main` as the test bench of its circuit.
//!
//! The interpreter runs the program as it was read, and records each call of the top function with
//! its memory before and after. One run of a simulator then replays all the calls in order.
//! If a signed overflow leaves nothing to compare with, the program runs again and wraps around.

mod bench;
mod models;
mod overlap;
mod promises;
mod record;
mod simulator;
mod space;
mod verdict;

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use self::record::{Call, Recorder, open_memories};
pub use self::simulator::Simulator;
use self::simulator::folder_error;
use super::memory::{Place, bus_latency};
use super::prepare::with_ports;
use super::reals;
use super::{Circuit, Options, type_text, wrap};
use crate::error::{Error, Result};
use crate::interp::{self, Inputs, Interpreter, Watch};
use crate::ir::Graph;

/// With more steps of the interpreter than this, times nodes of the circuit, Verilator is sooner
/// done.
const LONG_RUN: u64 = 200_000_000;

/// A test bench that is written but not run takes no more calls once its memories add up to this.
const SAMPLE_BYTES: u64 = 1 << 21;
/// What a call counts as besides.
const CALL_BYTES: u64 = 256;

/// The calls of one run, and how it ended.
type Recording = (Vec<Call>, Result<interp::Exit, interp::Error>);

/// How a circuit is simulated.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Bench {
    /// By default Icarus for a short run and Verilator for a long one, of those that are installed.
    pub simulator: Option<Simulator>,
    /// The cycles in which memories answer, if not those that the circuit was built for. A block
    /// RAM keeps its own.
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
    /// That of a handshake, and that of a bus.
    fn latencies(&self, circuit: &Circuit) -> [u32; 2] {
        let built = circuit.report.memory_latency;
        [built, bus_latency(built)].map(|own| self.memory_latency.unwrap_or(own))
    }
}

/// A test bench for a circuit, with the calls that `main` makes.
pub struct TestBench<'a> {
    circuit: &'a Circuit,
    bench: &'a Bench,
    folder: TempDir,
    calls: Vec<Call>,
    exit: Result<interp::Exit, interp::Error>,
    printed: Vec<u8>,
    wraps: bool,
}

/// A simulation in which the circuit did all that the program did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Simulation {
    /// How often the top function was called.
    pub calls: u64,
    /// The cycles of all calls, each from the one after its start to the one in which it is done.
    /// One in which several calls are under way counts once.
    pub cycles: u64,
    /// What `main` returned, or gave to `exit`.
    pub exit: interp::Exit,
    /// Whether the program overflows or shifts so far that C leaves it undefined, and was taken to wrap around.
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
        self.test_bench(program, bench)?.simulate(out)
    }

    /// The first half of [`Circuit::cosimulate`]: runs `main`, and records each call.
    pub fn test_bench<'a>(&'a self, program: &Graph, bench: &'a Bench) -> Result<TestBench<'a>> {
        promises::check(program, &self.claims, &bench.inputs, bench.step_limit)?;
        self.record(program, bench, None)
    }

    /// The same for as many of the first calls as `main` makes before it fails or takes too long.
    pub fn sample_bench<'a>(&'a self, program: &Graph, bench: &'a Bench) -> Result<TestBench<'a>> {
        self.record(program, bench, Some(SAMPLE_BYTES))
    }

    fn record<'a>(
        &'a self,
        program: &Graph,
        bench: &'a Bench,
        sample: Option<u64>,
    ) -> Result<TestBench<'a>> {
        Options::check_latency(bench.latencies(self)[0])?;
        let folder = tempfile::Builder::new().prefix("rivus-").tempdir().map_err(folder_error)?;
        let mut settled = program.clone();
        reals::settle(&mut settled);
        let program = &settled;
        let (path, mut printed) = (folder.path().join(self.vectors_file()), Vec::new());
        let mut recording = self.record_calls(program, (bench, sample), &path, &mut printed)?;
        let (first, mut wraps) = (poisoned(&recording), false);
        if first > 0 {
            printed.clear();
            recording =
                self.record_calls(&wrap::all(program), (bench, sample), &path, &mut printed)?;
            wraps = poisoned(&recording) < first;
        }
        match recording {
            (calls, Err(error))
                if calls.last().is_none_or(|call| !call.fails && sample.is_none()) =>
            {
                Err(error.into())
            }
            (calls, _) if calls.is_empty() => Err(Error::new(format!(
                "`main` never calls `{}`, so there is nothing to simulate",
                self.top
            ))),
            (calls, exit) => {
                Ok(TestBench { circuit: self, bench, folder, calls, exit, printed, wraps })
            }
        }
    }

    fn vectors_file(&self) -> String {
        format!("{}_calls.hex", self.name())
    }

    fn record_calls(
        &self,
        program: &Graph,
        (bench, mut room): (&Bench, Option<u64>),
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
            (Vec::new(), Recorder::new(self, bench.latencies(self)[1], file));
        let mut report = |observed| {
            let stop = |why: String| interp::Error::new(interp::ErrorKind::Output, why);
            let call = recorder
                .record(observed)
                .map_err(|error| stop(format!("cannot record the call: {error}")))?;
            room = room.map(|room| room.saturating_sub(call.bytes + CALL_BYTES));
            calls.push(call);
            if room == Some(0) { Err(stop("the sample is complete".to_owned())) } else { Ok(()) }
        };
        let watch = Watch {
            function,
            globals: globals.collect(),
            keepers: self.memories.shared().map(|_| keepers.collect()),
            given: Default::default(),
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

impl TestBench<'_> {
    /// The names and texts of the bench and of its vectors. Any simulator runs them with the circuit,
    /// and prints `PASS` or `FAIL`.
    pub fn files(&self) -> Result<[(String, String); 2]> {
        let (name, vectors) = (self.circuit.name(), self.circuit.vectors_file());
        let calls = fs::read_to_string(self.folder.path().join(&vectors)).map_err(folder_error)?;
        Ok([(format!("{name}_bench.v"), self.verilog()), (vectors, calls)])
    }

    fn verilog(&self) -> String {
        bench::write(self.circuit, self.bench, &self.calls)
    }

    /// The second half of [`Circuit::cosimulate`].
    pub fn simulate(self, out: &mut dyn Write) -> Result<Simulation> {
        let (TestBench { circuit, bench, calls, wraps, .. }, folder) = (&self, self.folder.path());
        let work = |call: &Call| {
            call.steps.saturating_mul(circuit.graph.node_count() as u64) + 200 * call.bytes
        };
        let simulator =
            Simulator::choose(bench.simulator, calls.iter().map(work).sum::<u64>() > LONG_RUN)?;
        fs::write(folder.join("circuit.v"), circuit.verilog()).map_err(folder_error)?;
        fs::write(folder.join("bench.v"), self.verilog()).map_err(folder_error)?;
        let log = simulator.run(
            folder,
            &format!("{}_bench", circuit.name()),
            bench.waveform.is_some(),
        )?;
        if let Some(path) = &bench.waveform {
            let copied = fs::copy(folder.join("waves.vcd"), path);
            copied
                .map_err(|error| Error::new(format!("cannot write {}: {error}", path.display())))?;
        }
        let (cycles, error) = verdict::judge(circuit, calls, &log).map_err(|error| match wraps {
            true if error.help().is_none() => {
                error.with_help("the program has a signed overflow or too long a shift, which C leaves undefined")
            }
            _ if let (None, Err(failure)) = (error.help(), &self.exit) => {
                // A queue between tasks waits where a stream in C fails.
                error.with_help(format!("the C fails too: {failure}"))
            }
            _ => error,
        })?;
        // The two judge apart, and must agree.
        if !log.contains("\nPASS") {
            return Err(Error::bug(
                "the test bench finds a fault in the circuit that rivus does not",
            ));
        }
        out.write_all(&self.printed)
            .map_err(|error| Error::new(format!("cannot write the output: {error}")))?;
        let (calls, wraps) = (calls.len() as u64, *wraps);
        let agrees = format!("so does call {calls} of the circuit, whose `error` is {error}");
        let exit = self.exit.map_err(|failure| Error::from(failure).with_help(agrees))?;
        Ok(Simulation { calls, cycles, exit, wraps })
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
