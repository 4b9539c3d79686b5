//! What the tests of every topic share.

use std::path::Path;
use std::process::{Command, Output};

use proptest::test_runner::{Config, RngSeed, TestRunner};
use rivus::interp::{Inputs, Interpreter};
use rivus::ir::Graph;

pub use crate::files::{fixtures, project, snapshot};

/// The graph in `text`, which may leave out the version line.
#[track_caller]
pub fn parse(text: &str) -> Graph {
    let has_version = text.lines().any(|line| line.contains("rvsdg 1"));
    let version = if has_version { "" } else { "rvsdg 1 " };
    match rivus::text::parse("test.rvsdg", &format!("{version}{text}")) {
        Ok(graph) => graph,
        Err(error) => panic!("{error}"),
    }
}

/// Compares what `check` makes of each of [`fixtures`] with `snapshots/<topic>/<stem>.snap`.
pub fn each_fixture(topic: &str, check: impl Fn(&Path, &str) -> String) {
    for (path, text) in fixtures(topic) {
        println!("checking {}", path.display());
        snapshot(topic, &path.file_stem().unwrap().to_string_lossy(), &check(&path, &text));
    }
}

/// What `main` prints, then a line `=> value` with its result or `error: ...`.
pub fn run(graph: &Graph) -> String {
    run_with(graph, Inputs::default())
}

/// Like [`run`], with the parties' inputs.
pub fn run_with(graph: &Graph, inputs: Inputs) -> String {
    let mut out = Vec::new();
    let outcome =
        Interpreter::new(graph).inputs(inputs).step_limit(50_000_000).run("main", &[], &mut out);
    let end = match outcome {
        Ok(exit) => exit.value.map_or(String::new(), |value| format!("=> {value}\n")),
        Err(error) => format!("error: {error}\n"),
    };
    String::from_utf8_lossy(&out).into_owned() + &end
}

/// Runs the `rivus` command at the top of the project.
pub fn rivus(arguments: &[&str]) -> Output {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rivus"));
    command.args(arguments).current_dir(project("")).output().unwrap()
}

/// This many cases, the same ones each time. `PROPTEST_CASES` asks for more.
pub fn config(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub fn runner(cases: u32) -> TestRunner {
    TestRunner::new(config(cases))
}

/// Checks a property of `cases` seeds, and names the seed that breaks it.
#[track_caller]
pub fn seeds(cases: u32, check: impl Fn(u64)) {
    use proptest::prelude::{Strategy, any};
    let outcome = runner(cases).run(&any::<u64>().no_shrink(), |seed| {
        check(seed);
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
}
