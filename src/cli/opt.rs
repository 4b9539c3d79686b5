//! `rivus opt`, and the choice of passes that other commands share.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use rivus::ir::Graph;
use rivus::passes::{CostModel, Level, Pass, Pipeline, UnknownPass};
use rivus::report::{self, Page};
use rivus::{llvm, text};

use super::input::Input;
use super::{Result, examples, one_of, output, page, usage};

/// Optimize a program, and write it as LLVM IR, .rvsdg text or a picture
#[derive(clap::Args)]
#[command(after_help = examples(&[
    "rivus opt kernel.c -o kernel.ll",
    "rivus opt kernel.c -o kernel.html",
    "rivus opt kernel.ll -p cne,dne --print-after cne",
]))]
pub struct Opt {
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    passes: Passes,
    /// Where to write; the extension picks the format [default: standard output]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    /// The format to write, whatever the extension [default: rvsdg]
    #[arg(long, value_name = "FORMAT")]
    emit: Option<Format>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    /// LLVM IR
    Ll,
    /// The graph as text
    Rvsdg,
    /// The same for comparing: in a fixed order, without lines, names and the target's strings
    Canonical,
    /// A picture for Graphviz
    Dot,
    /// A picture
    Svg,
    /// A page with a picture of each pass's work
    #[value(alias = "htm")]
    Html,
}

/// The arguments that choose and watch the passes.
#[derive(clap::Args)]
pub struct Passes {
    /// How hard to optimize; 3 is for speed on a processor, and is 2 for a back end [default: 2]
    #[arg(short = 'O', value_name = "LEVEL", value_parser = clap::value_parser!(u8).range(0..=3))]
    level: Option<u8>,
    /// The passes to run instead, with commas between them; `rivus passes` lists them
    #[arg(short, long = "passes", value_name = "PASSES", conflicts_with = "level")]
    #[arg(value_parser = pipeline)]
    pipeline: Option<Pipeline>,
    /// Leave these passes out
    #[arg(long, value_name = "PASSES", value_delimiter = ',')]
    without: Vec<String>,
    /// Prove the rules in FILE, and give them to the pass `rewrite`
    #[arg(long, value_name = "FILE")]
    rules: Vec<PathBuf>,
    /// What `rewrite` and the passes on loops make small [default: the command's target, or with -p
    /// instructions]
    #[arg(long, value_name = "MODEL", value_parser = one_of::<CostModel>())]
    cost: Option<CostModel>,
    /// Verify the graph after every pass
    #[arg(long)]
    pub verify_each: bool,
    /// Check that each pass keeps what the functions mean, and name the one that does not
    #[arg(long)]
    validate: bool,
    /// Print the graph to standard error after each run of these passes
    #[arg(long, value_name = "PASSES", value_delimiter = ',')]
    print_after: Vec<String>,
    /// Print the graph to standard error after every pass
    #[arg(long, conflicts_with = "print_after")]
    print_after_all: bool,
    /// Write each pass's sizes and times to FILE, as JSON
    #[arg(long, value_name = "FILE")]
    stats: Option<PathBuf>,
}

impl Opt {
    pub fn run(self) -> Result {
        let path = self.output.as_deref().unwrap_or(Path::new("-"));
        let format = self.emit.map_or_else(|| Format::of(path), Ok)?;
        let mut graph = match format {
            Format::Ll | Format::Rvsdg | Format::Canonical => self.input.load()?,
            Format::Dot | Format::Svg | Format::Html => self.input.load_with_lines()?,
        };
        let mut page = matches!(format, Format::Html).then(|| page::new(&self.input.path));
        let level = if self.passes.level == Some(3) { Level::O3 } else { Level::O2 };
        self.passes.run_or(Pipeline::new(level), &mut graph, page.as_mut())?;
        let text = match format {
            Format::Ll => llvm::write(&graph)?,
            Format::Rvsdg => text::print(&graph),
            Format::Canonical => text::canonical(&graph),
            Format::Dot => report::dot(&graph),
            Format::Svg => report::svg(&graph),
            Format::Html => page.map(Page::html).unwrap_or_default(),
        };
        // The process is about to end, which frees a big graph far sooner than dropping it does.
        std::mem::forget(graph);
        output::write(path, text)
    }
}

impl Format {
    fn of(path: &Path) -> Result<Format> {
        let Some(extension) = path.extension() else { return Ok(Format::Rvsdg) };
        Format::from_str(&extension.to_string_lossy(), true).map_err(|_| {
            usage(format!(
                "{} ends in none of .ll, .rvsdg, .dot, .svg and .html; say which with --emit",
                path.display()
            ))
        })
    }
}

/// Reads a list of passes. LLVM's spelling, `-passes=LIST`, arrives as `-p asses=LIST`.
pub fn pipeline(names: &str) -> std::result::Result<Pipeline, UnknownPass> {
    names.strip_prefix("asses=").unwrap_or(names).parse()
}

fn runs(pipeline: &Pipeline, name: &str) -> bool {
    pipeline.passes().iter().any(|pass| pass.name() == name)
}

impl Passes {
    /// Whether `--without` names this pass.
    pub fn leaves_out(&self, name: &str) -> bool {
        self.without.iter().any(|it| it == name)
    }

    /// Runs the chosen passes, where `full` is what the command means by `-O2` or more. A `page`
    /// gets the graph before them, between them and after them.
    pub fn run_or(&self, full: Pipeline, graph: &mut Graph, mut page: Option<&mut Page>) -> Result {
        let mut pipeline = self.pipeline.clone().unwrap_or(match self.level {
            Some(0) => Pipeline::new(Level::O0),
            Some(1) => Pipeline::new(Level::O1),
            _ => full,
        });
        // A back end's own passes have names only in its pipeline.
        for name in
            self.without.iter().chain(&self.print_after).filter(|name| !runs(&pipeline, name))
        {
            name.parse::<Pass>().map_err(|unknown| usage(unknown.to_string()))?;
        }
        pipeline = self.without.iter().map(String::as_str).fold(pipeline, Pipeline::without);
        if let Some(idle) = self.print_after.iter().find(|name| !runs(&pipeline, name)) {
            return Err(usage(format!("--print-after names `{idle}`, which does not run")));
        }
        if !runs(&pipeline, "rewrite") && !self.rules.is_empty() {
            return Err(usage("--rules is for the pass `rewrite`, which does not run"));
        }
        if self.cost.is_some() && !pipeline.passes().iter().any(Pass::weighs_costs) {
            return Err(usage("--cost is for `rewrite` and the passes on loops, which do not run"));
        }
        pipeline = self.cost.into_iter().fold(pipeline, Pipeline::cost_model);
        for path in &self.rules {
            pipeline = pipeline.rules(super::rules::prove(path)?);
        }
        page.iter_mut().for_each(|page| page.graph("Input", graph));
        let statistics = pipeline
            .verify_each(self.verify_each)
            .validate(self.validate)
            .run_watched(graph, |pass, graph| {
                page.iter_mut().for_each(|page| page.pass(pass, graph));
                if self.print_after_all || self.print_after.iter().any(|name| name == pass.name) {
                    output::note(format_args!("; after {}\n{}\n", pass.name, text::print(graph)));
                }
            })?;
        if self.validate {
            super::check::report_validation(&statistics);
        }
        page.iter_mut().for_each(|page| page.graph("Optimized", graph));
        self.stats.iter().try_for_each(|path| output::write_json(path, &statistics))
    }
}
