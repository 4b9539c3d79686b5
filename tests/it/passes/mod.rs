//! The passes and the pipeline.

mod counters;
mod fixtures;
mod growth;
mod loops;
mod miscompiles;
mod oracle;
mod pipeline;
mod properties;
mod rules;

use rivus::generate::{self, Options, Program};
use rivus::interp::{ErrorKind, Inputs, Interpreter};
use rivus::ir::{Graph, Int};
use rivus::passes::Pipeline;

/// Runs the passes with these names, and verifies the graph after each.
#[track_caller]
fn optimize(graph: &mut Graph, names: &str) {
    let pipeline: Pipeline = names.parse().unwrap();
    if let Err(error) = pipeline.verify_each(true).run(graph) {
        panic!("{error}");
    }
}

/// What `main` prints, and how it ends.
fn behaviour(graph: &Graph, inputs: &Inputs) -> (String, Result<Option<Int>, ErrorKind>) {
    let mut printed = Vec::new();
    let interpreter = Interpreter::new(graph).inputs(inputs.clone()).step_limit(1_000_000);
    let end = { interpreter }.run("main", &[], &mut printed);
    (String::from_utf8(printed).unwrap(), end.map(|exit| exit.value).map_err(|error| error.kind()))
}

fn program(seed: u64) -> Program {
    generate::program(seed, &Options::default())
}
