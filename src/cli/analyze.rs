//! `rivus analyze`.

use std::path::Path;

use rivus::analysis::LoopReport;
use rivus::passes::{Pipeline, PipelineError};

use super::input::Input;
use super::{Result, examples, output};

/// Show each loop: whether its iterations can run side by side, and if not, why
#[derive(clap::Args)]
#[command(after_help = examples(&["rivus analyze kernel.c", "rivus analyze kernel.ll --json"]))]
pub struct Analyze {
    #[command(flatten)]
    input: Input,
    /// The passes to run first [default: those of -O2 without `unroll`, then `surface`]
    #[arg(short, long = "passes", value_name = "PASSES", value_parser = super::opt::pipeline)]
    pipeline: Option<Pipeline>,
    /// Write JSON instead of text
    #[arg(long)]
    json: bool,
}

impl Analyze {
    pub fn run(self) -> Result {
        let mut graph = self.input.load_to_analyze()?;
        if graph.is_hardware() {
            return Err(PipelineError::Hardware.into());
        }
        self.pipeline.unwrap_or_else(Pipeline::for_analysis).run(&mut graph)?;
        let report = LoopReport::new(&graph);
        if self.json {
            output::write_json(Path::new("-"), &report)
        } else {
            output::print(report.to_string())
        }
    }
}
