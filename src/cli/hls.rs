//! `rivus hls`.

use std::path::{Path, PathBuf};

use clap::builder::TypedValueParser;
use clap::value_parser;
use rivus::hls::{self, Bench, Circuit, Device, Interface, Interfaces, Options, Report, Simulator};
use rivus::interp::Inputs;
use rivus::ir::Graph;
use rivus::text;

use super::input::{self, Input};
use super::opt::Passes;
use super::{Result, examples, one_of, output, page, scratch, usage};

const LATENCIES: std::ops::RangeInclusive<i64> = 1..=Options::MAX_LATENCY as i64;

/// Without `--cosim`, `main` gets so many steps to make the calls for the test bench.
const SAMPLE_STEPS: u64 = 20_000_000;

/// Compile a function to a pipelined circuit in Verilog
#[derive(clap::Args)]
#[command(after_help = examples(&[
    "rivus hls fir.c --top fir -o out",
    "rivus hls fir.c --top fir -o out --device xilinx7 --clock-period 10 --interface axi",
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
    /// The folder that gets F.v, its test bench and its driver
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The chip: ice40, ecp5, xilinx7, or a file that describes one
    #[arg(long, value_name = "NAME|FILE", default_value = "ice40")]
    device: String,
    /// How memories are reached, where no `#pragma HLS interface` says otherwise
    #[arg(long, default_value_t = Interface::default(), value_parser = one_of::<Interface>())]
    interface: Interface,
    /// Give the outside memories words of N bits, which may hold several elements: 8, 16, ... 1024
    #[arg(long, value_name = "N", value_parser = value_parser!(u32).try_map(Options::check_port_bits))]
    port_bits: Option<u32>,
    /// Chain no more logic in a cycle than takes this long on the device
    #[arg(long, value_name = "NS", default_value_t = Options::default().clock_period, value_parser = period)]
    clock_period: f64,
    /// Size the buffers for memories that answer in N cycles; on a bus, 1 stands for 50
    #[arg(long, value_name = "N", default_value_t = Options::default().memory_latency, value_parser = value_parser!(u32).range(LATENCIES))]
    memory_latency: u32,
    /// Spend up to N DSP blocks on making the loops faster
    #[arg(long, value_name = "N")]
    max_dsps: Option<u64>,
    /// Spend up to N LUTs on that
    #[arg(long, value_name = "N")]
    max_luts: Option<u64>,
    /// Let `reset` restore the arrays on the chip too, a word in each cycle
    #[arg(long)]
    reset_ram: bool,
    /// Let sums and products of floats be regrouped, as -ffast-math does
    #[arg(long)]
    reassociate: bool,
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
    #[arg(long, requires = "cosim", value_parser = one_of::<Simulator>())]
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

fn device(name: &str) -> Result<Device> {
    match Device::named(name) {
        Some(device) => Ok(device),
        None if Path::new(name).exists() => Ok(Device::parse(name, &input::read(name.as_ref())?)?),
        None => {
            let names = Vec::from_iter(Device::names()).join(", ");
            Err(usage(format!("--device `{name}` is no file, and none of {names}")))
        }
    }
}

impl Hls {
    pub fn run(self) -> Result {
        Inputs::files_in(&self.cosim.inputs).for_each(|path| output::protect(&path));
        let mut options = Options::default();
        options.device = device(&self.device)?;
        (options.clock_period, options.memory_latency) = (self.clock_period, self.memory_latency);
        options.rewrites = !self.passes.leaves_out("rewrite");
        (options.max_dsps, options.max_luts) = (self.max_dsps, self.max_luts);
        options.resets_ram = self.reset_ram;
        options.port_bits = self.port_bits;

        let (program, interfaces) = self.load()?;
        let mut kernel = hls::isolate_with(&program, &self.top, &interfaces)?;
        let mut page = self.html.is_some().then(|| page::new(&self.input.path));
        let pipeline = hls::pipeline().device(options.device.clone());
        self.passes.run_or(pipeline, &mut kernel, page.as_mut())?;
        let circuit = hls::compile(kernel, &self.top, &options)?;
        circuit.warnings().iter().for_each(output::warn);

        // A circuit that fails its simulation is written too, to be looked into.
        let stem = self.write(&circuit)?;
        if let Some(mut page) = page {
            let default = || self.output.join(format!("{stem}.html"));
            page.circuit(&circuit);
            output::write(&self.html.clone().flatten().unwrap_or_else(default), page.html())?;
        }
        let mut report = circuit.report().clone();
        self.cosim.run(&circuit, &program, &self.output, &mut report)?;
        self.report.iter().try_for_each(|path| output::write_json(path, &report))?;
        let reached = report.estimate.clock_period;
        output::note(report);
        if reached > self.clock_period {
            output::warn(format_args!(
                "a period of {} ns cannot be met: one step that is not cut further takes {reached} ns",
                self.clock_period
            ));
        }
        Ok(())
    }

    fn load(&self) -> Result<(Graph, Interfaces)> {
        let mut input = self.input.defining("__SYNTHESIS__");
        let mut program = input.load_to_execute()?;
        // That macro is also how a file hides its test bench from a synthesis tool.
        if self.cosim.cosim && program.find_symbol("main").is_none() && self.input.path != *"-" {
            input = self.input.clone();
            program = input.load_to_execute()?;
        }
        if self.reassociate {
            rivus::passes::reassociate(&mut program);
        }
        let mut interfaces = Interfaces::new(self.interface);
        interfaces
            .follow(&program, &self.top, &input.pragmas()?)?
            .into_iter()
            .for_each(output::warn);
        Ok((program, interfaces))
    }

    /// Gives the stem of the Verilog's file.
    fn write<'a>(&'a self, circuit: &'a Circuit) -> Result<&'a str> {
        output::create_folder(&self.output)?;
        let is_plain = self.top.chars().all(|c| c.is_alphanumeric() || c == '_');
        let stem = if is_plain { &self.top } else { circuit.name() };
        output::write(&self.output.join(format!("{stem}.v")), circuit.verilog())?;
        let driver = circuit.driver().map(|text| (format!("{}_driver.h", circuit.name()), text));
        let mut files = circuit.contents().chain(driver);
        files.try_for_each(|(name, text)| output::write(&self.output.join(name), text))?;
        self.graph.iter().try_for_each(|path| output::write(path, text::print(circuit.graph())))?;
        Ok(stem)
    }
}

impl Cosim {
    /// Writes the test bench into `folder` if there is a `main`, and runs it if that is asked for.
    fn run(
        &self,
        circuit: &Circuit,
        program: &Graph,
        folder: &Path,
        report: &mut Report,
    ) -> Result {
        if !self.cosim && program.find_symbol("main").is_none() {
            return Ok(());
        }
        self.vcd.iter().try_for_each(|path| output::check_target(path))?;
        scratch::open()?;
        let mut bench = Bench::default();
        bench.simulator = self.simulator;
        bench.memory_latency = self.simulated_latency;
        bench.stalls = self.stalls;
        bench.step_limit = if self.cosim { self.max_steps } else { SAMPLE_STEPS };
        bench.waveform.clone_from(&self.vcd);
        bench.inputs = Inputs::from_folder(&self.inputs);

        let recorded = match self.cosim {
            true => circuit.test_bench(program, &bench)?,
            false => match circuit.sample_bench(program, &bench) {
                Ok(recorded) => recorded,
                Err(error) => {
                    output::warn(format_args!("there is no test bench: {}", error.message()));
                    return Ok(());
                }
            },
        };
        recorded
            .files()?
            .into_iter()
            .try_for_each(|(name, text)| output::write(&folder.join(name), text))?;
        if !self.cosim {
            return Ok(());
        }
        let mut printed = Vec::new();
        let simulation = recorded.simulate(&mut printed);
        output::print(printed)?;
        let simulation = simulation?;
        (report.cycles, report.calls) = (Some(simulation.cycles), Some(simulation.calls));
        if simulation.wraps {
            output::warn(
                "the program has a signed overflow or too long a shift, which C leaves undefined; here it wraps around",
            );
        }
        super::run::check_status(simulation.exit.value)
    }
}
