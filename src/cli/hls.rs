//! `rivus hls`.

use std::fs;
use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use rivus::hls::{self, Bench, Circuit, Options, Report, Simulator};
use rivus::interp::Inputs;
use rivus::ir::Graph;
use rivus::text;
use strum::VariantNames;

use super::input::Input;
use super::opt::Passes;
use super::{Result, examples, output, page, scratch};

const LATENCIES: std::ops::RangeInclusive<i64> = 1..=Options::MAX_LATENCY as i64;

/// Compile a function to a pipelined circuit in Verilog
#[derive(clap::Args)]
#[command(after_help = examples(&[
    "rivus hls fir.c --top fir -o out",
    "rivus hls fir.cpp bench.cpp --top dsp::fir -o out --cosim --clang-arg -std=c++20",
    "rivus hls fir.c --top fir -o out --cosim --memory-latency 10 --vcd fir.vcd",
]))]
pub struct Hls {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    passes: Passes,
    /// The function that becomes the top module; in C++, with as much of `ns::f<8>(int)` as tells it apart
    #[arg(long, value_name = "F")]
    top: String,
    /// The folder that gets F.v
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Chain no more logic in a cycle than takes this long on an iCE40 HX
    #[arg(long, value_name = "NS", default_value_t = Options::default().clock_period, value_parser = period)]
    clock_period: f64,
    /// Size the buffers for memories that answer in N cycles
    #[arg(long, value_name = "N", default_value_t = Options::default().memory_latency, value_parser = value_parser!(u32).range(LATENCIES))]
    memory_latency: u32,
    /// Let `reset` restore the arrays on the chip too, a word in each cycle
    #[arg(long)]
    reset_ram: bool,
    /// Write the circuit's figures to FILE, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Write the circuit's graph to FILE, as .rvsdg text
    #[arg(long, value_name = "FILE")]
    graph: Option<PathBuf>,
    /// Write a page with the circuit and the passes; give it after IN [default: DIR/F.html]
    #[arg(long, value_name = "FILE")]
    html: Option<Option<PathBuf>>,
    #[command(flatten)]
    cosim: Cosim,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Simulation")]
struct Cosim {
    /// Run `main`, simulate each call of F, and compare it with the C
    #[arg(long)]
    cosim: bool,
    /// The simulator [default: Icarus for a short run, Verilator for a long one]
    #[arg(long, requires = "cosim", value_parser = PossibleValuesParser::new(Simulator::VARIANTS).try_map(|name| name.parse::<Simulator>()))]
    simulator: Option<Simulator>,
    /// Let the memories answer in N cycles, whatever the circuit was built for
    #[arg(long, value_name = "N", requires = "cosim", value_parser = value_parser!(u32).range(LATENCIES))]
    simulated_latency: Option<u32>,
    /// Stall every port at random
    #[arg(long, value_name = "SEED", requires = "cosim")]
    stalls: Option<u32>,
    /// Write a waveform to FILE
    #[arg(long, value_name = "FILE", requires = "cosim")]
    vcd: Option<PathBuf>,
    /// The folder with the values for `rv_input_*`
    #[arg(long, value_name = "DIR", default_value = "Player-Data", requires = "cosim")]
    inputs: PathBuf,
    /// Give up after N steps of the interpreter
    #[arg(long, value_name = "N", default_value_t = Bench::default().step_limit, requires = "cosim")]
    max_steps: u64,
}

fn period(text: &str) -> std::result::Result<f64, String> {
    let (shortest, longest) = Options::PERIODS.into_inner();
    let period = text.parse().ok().filter(|period| Options::PERIODS.contains(period));
    period.ok_or(format!("give {shortest} to {longest} nanoseconds"))
}

impl Hls {
    pub fn run(self) -> Result {
        if self.cosim.cosim {
            Inputs::files_in(&self.cosim.inputs).for_each(|path| output::protect(&path));
        }
        let mut program = self.input.defining("__SYNTHESIS__").load_to_execute()?;
        // That macro is also how a file hides its test bench from a synthesis tool.
        if self.cosim.cosim && program.find_symbol("main").is_none() && self.input.path != *"-" {
            program = self.input.load_to_execute()?;
        }
        let mut kernel = hls::isolate(&program, &self.top)?;
        let mut page = self.html.is_some().then(|| page::new(&self.input.path));
        self.passes.run_or(hls::pipeline(), &mut kernel, page.as_mut())?;
        let mut options = Options::default();
        (options.clock_period, options.memory_latency) = (self.clock_period, self.memory_latency);
        options.rewrites = !self.passes.leaves_out("rewrite");
        options.resets_ram = self.reset_ram;
        let circuit = hls::compile(kernel, &self.top, &options)?;

        // A circuit that fails its simulation is written too, to be looked into.
        fs::create_dir_all(&self.output)
            .map_err(|error| format!("cannot make {}: {error}", self.output.display()))?;
        let stem = if self.top.chars().all(|c| c.is_alphanumeric() || c == '_') {
            &self.top
        } else {
            circuit.name()
        };
        output::write(&self.output.join(format!("{stem}.v")), circuit.verilog())?;
        circuit
            .contents()
            .try_for_each(|(name, text)| output::write(&self.output.join(name), text))?;
        self.graph.iter().try_for_each(|path| output::write(path, text::print(circuit.graph())))?;
        if let Some(mut page) = page {
            let default = || self.output.join(format!("{stem}.html"));
            page.circuit(&circuit);
            output::write(&self.html.clone().flatten().unwrap_or_else(default), page.html())?;
        }
        let mut report = circuit.report().clone();
        if self.cosim.cosim {
            self.cosim.run(&circuit, &program, &mut report)?;
        }
        self.report.iter().try_for_each(|path| output::write_json(path, &report))?;
        output::note(report);
        Ok(())
    }
}

impl Cosim {
    fn run(&self, circuit: &Circuit, program: &Graph, report: &mut Report) -> Result {
        self.vcd.iter().try_for_each(|path| output::check_target(path))?;
        scratch::open()?;
        let mut bench = Bench::default();
        bench.simulator = self.simulator;
        bench.memory_latency = self.simulated_latency;
        bench.stalls = self.stalls;
        bench.step_limit = self.max_steps;
        bench.waveform.clone_from(&self.vcd);
        bench.inputs = Inputs::from_folder(&self.inputs);

        let mut printed = Vec::new();
        let simulation = circuit.cosimulate(program, &bench, &mut printed);
        output::print(printed)?;
        let simulation = simulation?;
        (report.cycles, report.calls) = (Some(simulation.cycles), Some(simulation.calls));
        if simulation.wraps {
            output::warn(
                "the program has a signed overflow, which C leaves undefined; here it wraps around",
            );
        }
        super::run::check_status(simulation.exit.value)
    }
}
