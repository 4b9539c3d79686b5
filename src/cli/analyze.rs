//! `rivus analyze`.

use std::path::Path;

use rivus::analysis::LoopReport;
use rivus::ir::Graph;
use rivus::passes::{Level, Pipeline};

use super::input::Input;
use super::{Result, examples, output};

/// Show each loop: whether its iterations can run side by side, and if not, why
#[derive(clap::Args)]
#[command(after_help = examples(&["rivus analyze kernel.c", "rivus analyze kernel.ll --json"]))]
pub struct Analyze {
    #[command(flatten)]
    input: Input,
    /// The passes to run first [default: those of -O2, but no loop is unrolled]
    #[arg(short, long = "passes", value_name = "PASSES")]
    pipeline: Option<Pipeline>,
    /// Write JSON instead of text
    #[arg(long)]
    json: bool,
}

impl Analyze {
    pub fn run(self) -> Result {
        let mut graph = self.input.load()?;
        if graph.is_hardware() {
            return Err(Graph::NOT_A_PROGRAM.into());
        }
        self.pipeline.unwrap_or_else(keeping_loops).run(&mut graph)?;
        let report = LoopReport::new(&graph);
        if self.json {
            output::write_json(Path::new("-"), &report)
        } else {
            output::print(report.to_string())
        }
    }
}

fn keeping_loops() -> Pipeline {
    let all = Pipeline::new(Level::O2);
    let kept = all.passes().iter().filter(|pass| pass.name() != "unroll");
    kept.copied().fold(Pipeline::default(), Pipeline::then)
}
