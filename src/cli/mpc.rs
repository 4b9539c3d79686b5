//! `rivus mpc`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::value_parser;
use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};
use rivus::interp::Inputs;
use rivus::ir::Graph;
use rivus::mpc::{self, Options, Program, Protocol, Report, Trust, bristol};
use rivus::passes;

use super::input::Input;
use super::machine::Machine;
use super::opt::Passes;
use super::{Result, TICK, examples, one_of, output, page};

/// The arguments that only a tape has a use for.
const FOR_TAPES: [&str; 12] = [
    "output",
    "protocol",
    "malicious",
    "trust_inputs",
    "asm",
    "html",
    "max_parallel",
    "no_merge",
    "max_registers",
    "no_remat",
    "unroll_budget",
    "max_lanes",
];

/// Compile a secure computation to bytecode for MP-SPDZ, or to a Bristol circuit
#[derive(clap::Args)]
#[command(after_help = examples(&[
    "rivus mpc auction.c -o out --run --inputs Player-Data",
    "rivus mpc auction.c -o MP-SPDZ --protocol rep3",
    "rivus mpc auction.c -o out --html auction.html",
    "rivus mpc auction.c --bristol auction.txt",
]))]
pub struct Mpc {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    passes: Passes,
    /// The folder that gets Programs/Schedules/STEM.sch and Programs/Bytecode/STEM-0.bc
    #[arg(short, long, value_name = "DIR", required_unless_present = "bristol")]
    output: Option<PathBuf>,
    /// Write no tape, but a circuit in Bristol Fashion with few ANDs, for garbled-circuit engines
    #[arg(long, value_name = "FILE", conflicts_with_all = FOR_TAPES)]
    bristol: Option<PathBuf>,
    /// Refuse a circuit that takes more than N gates to make
    #[arg(long, value_name = "N", conflicts_with = "output")]
    #[arg(default_value_t = bristol::Options::default().max_gates)]
    #[arg(value_parser = value_parser!(u32).range(1..=1 << 29))]
    max_gates: u32,
    /// Which machines the tape is for: any of MP-SPDZ's ring machines, or three-party replicated
    #[arg(long, default_value_t, value_parser = one_of::<Protocol>())]
    protocol: Protocol,
    /// Compile for machines with active security: all parties cast each input to its type
    #[arg(long)]
    malicious: bool,
    /// Check no input, as MP-SPDZ does; a party that gives a value outside its type can learn
    /// secrets
    #[arg(long, conflicts_with = "malicious")]
    trust_inputs: bool,
    /// Compute with reals in fixed point, with BITS after the point: far fewer rounds, but not C's
    /// results
    #[arg(long, value_name = "BITS")]
    fixed: Option<u32>,
    /// Let sums and products of floats be regrouped, as -ffast-math does
    #[arg(long)]
    reassociate: bool,
    /// Simulate the tape or the circuit in the clear, and print what it prints
    #[arg(long)]
    run: bool,
    /// The folder with each party N's values, in Input-PN-0
    #[arg(long, value_name = "DIR", default_value = "Player-Data", requires = "run")]
    inputs: PathBuf,
    /// Write the figures to FILE, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Write the tape as assembly to FILE; give it after IN [default: standard output]
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    asm: Option<PathBuf>,
    /// Write a page with the rounds, their dependences and the passes; give it after IN [default:
    /// DIR/STEM.html]
    #[arg(long, value_name = "FILE")]
    html: Option<Option<PathBuf>>,
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    limits: Limits,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Scheduling and allocation")]
struct Limits {
    /// Put at most N values in one round
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(1..))]
    max_parallel: Option<u32>,
    /// Give each instruction that communicates a round of its own, for comparison
    #[arg(long)]
    no_merge: bool,
    /// Use at most N registers of each class
    #[arg(long, value_name = "N")]
    max_registers: Option<u32>,
    /// Spill even what could be computed again, for comparison
    #[arg(long)]
    no_remat: bool,
    /// Keep a loop on the tape if unrolling it would take more than about N operations
    #[arg(long, value_name = "N", default_value_t = Options::default().unroll_budget)]
    unroll_budget: u64,
    /// Run a loop in strips if its vectors would have more than N lanes, to bound the parties'
    /// memory
    #[arg(long, value_name = "N", default_value_t = Options::default().max_lanes)]
    #[arg(value_parser = value_parser!(u32).range(2..))]
    max_lanes: u32,
}

impl Mpc {
    pub fn run(self) -> Result {
        if self.run {
            Inputs::files_in(&self.inputs).for_each(|path| output::protect(&path));
        }
        match (&self.bristol, &self.output) {
            (Some(file), _) => self.to_circuit(file),
            (None, Some(folder)) => self.to_tape(folder),
            (None, None) => unreachable!("one of them is required"),
        }
    }

    /// The program, and if that is in fixed point the one with floats.
    fn load(&self) -> Result<(Graph, Option<Graph>)> {
        let mut graph = self.input.load_to_execute()?;
        if self.reassociate {
            passes::reassociate(&mut graph);
        }
        Ok(match self.fixed {
            Some(bits) => (mpc::to_fixed(&graph, bits)?, Some(graph)),
            None => (graph, None),
        })
    }

    fn to_circuit(&self, file: &Path) -> Result {
        let (mut graph, original) = self.load()?;
        output::check_target(file)?;
        let (source, progress) = (self.run.then(|| graph.clone()), progress());
        let mut options = bristol::Options::default();
        options.max_gates = self.max_gates;
        self.passes.run_or(mpc::pipeline(), &mut graph, None)?;
        let circuit = bristol::compile(&graph, &options)?;
        drop(progress);
        let report = circuit.report();
        output::write(file, circuit.to_string())?;
        output::protect(file);
        self.report.iter().try_for_each(|path| output::write_json(path, &report))?;
        if let Some(source) = source {
            self.evaluate(&circuit, &source, original.as_ref())?;
        }
        output::note(report);
        Ok(())
    }

    fn evaluate(
        &self,
        circuit: &bristol::Circuit,
        source: &Graph,
        reals: Option<&Graph>,
    ) -> Result {
        let (mut inputs, mut printed) = (Inputs::from_folder(&self.inputs), Vec::new());
        let given = inputs.clone();
        circuit.evaluate(&mut inputs, &mut printed)?;
        let is_defined = bristol::Circuit::check(source, reals, &given)?;
        warn_of_run(&inputs, is_defined);
        output::print(printed)
    }

    fn to_tape(&self, folder: &Path) -> Result {
        let (mut graph, original) = self.load().inspect_err(|_| self.disown_tape(folder))?;
        let (source, progress) = (self.run.then(|| graph.clone()), progress());
        let mut page = self.html.is_some().then(|| page::new(&self.input.path));
        let compiled = self.passes.run_or(mpc::pipeline(), &mut graph, page.as_mut());
        let compiled = compiled.and_then(|()| Ok(mpc::compile(&graph, &self.options())?));
        drop(progress);
        let program = compiled.inspect_err(|_| self.disown_tape(folder))?;
        let program = program.with_source(source.as_ref().unwrap_or(&graph));
        let program = original.iter().fold(program, Program::with_reals);

        // The files do not depend on the inputs, so a run that fails leaves none that are stale.
        let (mut report, mut printed) = (program.report(), Vec::new());
        let outcome =
            if self.run { self.simulate(&program, &mut report, &mut printed) } else { Ok(()) };
        self.write_tape(folder, &program)?;
        self.asm.iter().try_for_each(|path| output::write(path, program.listing()))?;
        self.report.iter().try_for_each(|path| output::write_json(path, &report))?;
        if let Some(mut page) = page {
            let default = || folder.join(tape_name(&self.input.path) + ".html");
            page.rounds(&program);
            output::write(&self.html.clone().flatten().unwrap_or_else(default), page.html())?;
        }
        output::print(printed)?;
        outcome.map(|()| output::note(report))
    }

    fn simulate(&self, program: &Program, report: &mut Report, printed: &mut Vec<u8>) -> Result {
        let mut inputs = Inputs::from_folder(&self.inputs).saving(true);
        let (run, deviations) = program.simulate_reals(&mut inputs, printed)?;
        for mpc::Deviation { line, greatest, .. } in deviations {
            let place = line.map_or("an output".to_owned(), |it| format!("the output at {it}"));
            output::note(format_args!("{place} is at most {greatest:.1e} from that of floats\n"));
        }
        warn_of_run(&inputs, run.is_defined);
        (report.rounds, report.estimate) = (run.rounds, run.estimate);
        Ok(())
    }

    fn options(&self) -> Options {
        let (mut options, limits) = (Options::default(), &self.limits);
        options.protocol = self.protocol;
        if self.malicious || self.trust_inputs {
            options.trust = if self.malicious { Trust::Nothing } else { Trust::Inputs };
        }
        self.machine.describe(&mut options);
        options.max_parallel = limits.max_parallel;
        options.merge = !limits.no_merge;
        options.max_registers = limits.max_registers;
        options.remat = !limits.no_remat;
        options.unroll_budget = limits.unroll_budget;
        options.max_lanes = limits.max_lanes;
        options.check_allocation |= self.passes.verify_each;
        options.trace = self.html.is_some();
        options
    }

    /// The bytecode's file, and the schedule's.
    fn tape_files(&self, folder: &Path) -> [PathBuf; 2] {
        let (folder, name) = (folder.join("Programs"), tape_name(&self.input.path));
        [format!("Bytecode/{name}-0.bc"), format!("Schedules/{name}.sch")]
            .map(|file| folder.join(file))
    }

    fn write_tape(&self, folder: &Path, program: &Program) -> Result {
        let schedule = program.schedule(&tape_name(&self.input.path));
        for (path, contents) in
            self.tape_files(folder).iter().zip([program.bytecode(), schedule.as_bytes()])
        {
            output::create_folder(path.parent().unwrap_or(path))?;
            output::write(path, contents)?;
        }
        Ok(())
    }

    /// After a compile that fails, no party may take the old tape for this source's. It is not
    /// lost.
    fn disown_tape(&self, folder: &Path) {
        let [_, schedule] = self.tape_files(folder);
        let aside = schedule.with_added_extension("stale");
        if fs::rename(&schedule, &aside).is_ok() {
            output::warn(format_args!(
                "the schedule of an earlier compile is now {}",
                aside.display()
            ));
        }
    }
}

fn warn_of_run(inputs: &Inputs, is_defined: bool) {
    inputs.warnings().iter().for_each(output::warn);
    if !is_defined {
        output::warn(
            "the run is past the interpreter's limits, so undefined behaviour would go unnoticed",
        );
    }
}

/// The file's stem, without what would end the name for MP-SPDZ.
fn tape_name(path: &Path) -> String {
    let stem = path
        .file_stem()
        .filter(|_| path != "-")
        .map_or("stdin".into(), |stem| stem.to_string_lossy());
    stem.replace(|c: char| c.is_whitespace() || c == ':', "_")
}

/// Shows on a terminal, once a second has passed, that work goes on.
fn progress() -> ProgressBar {
    let show = |state: &ProgressState, out: &mut dyn std::fmt::Write| {
        if state.elapsed() >= Duration::from_secs(1) {
            let _ = write!(out, "compiling: {} s", state.elapsed().as_secs());
        }
    };
    let style = ProgressStyle::with_template("{late}")
        .expect("the template is valid")
        .with_key("late", show);
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(TICK);
    bar
}
