//! `rivus mpc`.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::value_parser;
use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};
use rivus::interp::Inputs;
use rivus::mpc::{self, Options, Program, Protocol};
use strum::VariantNames;

use super::input::Input;
use super::opt::Passes;
use super::{Result, examples, output, page};

/// Compile a secure computation to bytecode for MP-SPDZ
#[derive(clap::Args)]
#[command(after_help = examples(&[
    "rivus mpc auction.c -o out --run --inputs Player-Data",
    "rivus mpc auction.c -o MP-SPDZ --protocol rep3",
    "rivus mpc auction.c -o out --html auction.html",
]))]
pub struct Mpc {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    passes: Passes,
    /// The folder that gets Programs/Schedules/STEM.sch and Programs/Bytecode/STEM-0.bc
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Which machines the tape is for: any of MP-SPDZ's ring machines, or three-party replicated
    #[arg(long, default_value_t, value_parser = PossibleValuesParser::new(Protocol::VARIANTS).try_map(|name| name.parse::<Protocol>()))]
    protocol: Protocol,
    /// Simulate the tape in the clear, and print what it prints
    #[arg(long)]
    run: bool,
    /// The folder with each party N's values, in Input-PN-0
    #[arg(long, value_name = "DIR", default_value = "Player-Data", requires = "run")]
    inputs: PathBuf,
    /// Write the tape's figures to FILE, as JSON
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// Write the tape as assembly to FILE; give it after IN [default: standard output]
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "-")]
    asm: Option<PathBuf>,
    /// Write a page with the rounds, their dependences and the passes; give it after IN [default: DIR/STEM.html]
    #[arg(long, value_name = "FILE")]
    html: Option<Option<PathBuf>>,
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
}

impl Mpc {
    pub fn run(self) -> Result {
        let mut graph = self.input.load_with_lines()?;
        let progress = progress();
        let mut page = self.html.is_some().then(|| page::new(&self.input.path));
        self.passes.run_or(mpc::pipeline(), &mut graph, page.as_mut())?;
        let program = mpc::compile(&graph, &self.options())?;
        drop(progress);

        // Bad inputs show in the run, so it comes before anything is replaced.
        let (mut report, mut printed) = (program.report(), Vec::new());
        if self.run {
            let outcome = program.simulate(Inputs::from_folder(&self.inputs), &mut printed);
            report.rounds = outcome.inspect_err(|_| drop(output::print(&printed)))?.rounds;
        }
        self.write_tape(&program)?;
        self.asm.iter().try_for_each(|path| output::write(path, program.listing()))?;
        self.report.iter().try_for_each(|path| output::write_json(path, &report))?;
        if let Some(mut page) = page {
            let default = || self.output.join(tape_name(&self.input.path) + ".html");
            page.rounds(&program);
            output::write(&self.html.clone().flatten().unwrap_or_else(default), page.html())?;
        }
        output::print(printed)?;
        output::note(report);
        Ok(())
    }

    fn options(&self) -> Options {
        let (mut options, limits) = (Options::default(), &self.limits);
        options.protocol = self.protocol;
        options.max_parallel = limits.max_parallel;
        options.merge = !limits.no_merge;
        options.max_registers = limits.max_registers;
        options.remat = !limits.no_remat;
        options.unroll_budget = limits.unroll_budget;
        options.check_allocation |= self.passes.verify_each;
        options.trace = self.html.is_some();
        options
    }

    fn write_tape(&self, program: &Program) -> Result {
        let name = tape_name(&self.input.path);
        let write = |folder: &str, file: String, contents: &[u8]| {
            let folder = self.output.join("Programs").join(folder);
            fs::create_dir_all(&folder)
                .map_err(|error| format!("cannot make {}: {error}", folder.display()))?;
            output::write(&folder.join(file), contents)
        };
        write("Bytecode", format!("{name}-0.bc"), program.bytecode())?;
        write("Schedules", format!("{name}.sch"), program.schedule(&name).as_bytes())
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
    bar.enable_steady_tick(Duration::from_millis(250));
    bar
}
