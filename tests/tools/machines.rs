//! The number of parties, the network, and what a run is expected to cost.

use std::fs;
use std::path::Path;
use std::process::Command;

use rivus::interp::Inputs;
use rivus::ir::Graph;
use rivus::mpc::{self, Estimate, Network, Options, Protocol, Trust};

use crate::files::project;
use crate::mpc::{all_values, optimized, options, read, workloads};
use crate::parties::{Parties, Run};

/// Party 0 gives a count, and party 1 a value for each of as many steps.
const OPEN_ENDED: &str = "int count = rv_reveal(rv_input_i32(0)); int64_t product = 1;
    while (count-- > 0) product = product * product + (product * rv_input_i32(1) > 5);
    rv_output(product);";

fn write_main(folder: &Path, body: &str) -> std::path::PathBuf {
    let path = folder.join("main.c");
    fs::write(&path, format!("#include \"rivus.h\"\nint main(void) {{\n{body}\n}}\n")).unwrap();
    path
}

fn main_of(body: &str) -> Graph {
    optimized(&read(&write_main(tempfile::tempdir().unwrap().path(), body)))
}

fn among(parties: Option<u32>, trust: Trust) -> Options {
    let mut options = options(Protocol::Generic);
    (options.parties, options.trust) = (parties, trust);
    options
}

fn estimate(graph: &Graph, options: &Options) -> Estimate {
    mpc::compile(graph, options).unwrap().report().estimate
}

fn simulated(program: &mpc::Program, values: &[Vec<i64>]) -> Estimate {
    program.simulate(Inputs::from_values(values), &mut Vec::new()).unwrap().estimate
}

#[test]
fn the_parties_decide_the_machine() {
    let [two, four] =
        [1, 3].map(|last| main_of(&format!("rv_output_to({last}, rv_input_i32(0));")));
    for (graph, given, trust, parties, machine, is_known) in [
        (&two, None, Trust::Protocol, 3, "replicated-ring-party.x", true),
        (&two, None, Trust::Nothing, 3, "malicious-rep-ring-party.x", true),
        (&two, Some(2), Trust::Protocol, 2, "semi2k-party.x", true),
        (&four, None, Trust::Nothing, 4, "rep4-ring-party.x", true),
        (&four, Some(5), Trust::Nothing, 5, "spdz2k-party.x", false),
    ] {
        let found = estimate(graph, &among(given, trust));
        assert_eq!(
            (found.parties, found.machine, found.bytes.is_some()),
            (parties, machine, is_known)
        );
    }
}

#[test]
fn what_no_machine_is_like_is_refused() {
    let graph = main_of("rv_output(rv_input_i32(0));\nrv_output(rv_input_i32(2));");
    let error = |change: fn(&mut Options)| {
        let mut options = Options::default();
        change(&mut options);
        mpc::compile(&graph, &options).unwrap_err().to_string()
    };
    let absent = error(|it| it.parties = Some(2));
    assert!(absent.contains("from 0 to 1") && absent.contains("main.c:4"), "{absent}");
    assert!(error(|it| it.parties = Some(1)).contains("from 2 to 64"));
    assert!(error(|it| (it.parties, it.protocol) = (Some(4), Protocol::Rep3)).contains("needs 3"));
    let unknown = error(|it| it.network = Some(Network { latency: f64::NAN, bandwidth: 1.0 }));
    assert!(unknown.contains("latency"));
}

#[test]
fn the_command_takes_the_parties_and_the_network() {
    let folder = tempfile::tempdir().unwrap();
    let source = write_main(folder.path(), "rv_output(rv_input_i32(0) < rv_input_i32(1));");
    for party in 0..4 {
        fs::write(folder.path().join(format!("Input-P{party}-0")), party.to_string()).unwrap();
    }
    let flags = "-o . --run --inputs . --report r.json --parties 3 --latency 500 --bandwidth 8";
    let mut command = Command::new(env!("CARGO_BIN_EXE_rivus"));
    command.arg("mpc").arg(source).args(flags.split(' ')).current_dir(&folder);
    let done = command.output().unwrap();
    let summary = String::from_utf8(done.stderr).unwrap();
    assert_eq!(done.stdout, b"1\n", "{summary}");
    assert!(summary.contains("Input-P3-0 is not read: the run has only 3 parties"), "{summary}");

    let report: serde_json::Value =
        serde_json::from_slice(&fs::read(folder.path().join("r.json")).unwrap()).unwrap();
    let [parties, rounds, bytes, seconds] =
        ["parties", "run_rounds", "bytes", "seconds"].map(|key| report[key].as_f64().unwrap());
    assert_eq!(parties, 3.0);
    assert!((seconds - (rounds / 2.0 + bytes / 1e6)).abs() < 1e-9);
    assert!(summary.contains(&format!("{rounds} rounds, 1 kB, {seconds:.1} s")), "{summary}");
}

#[test]
fn each_network_gets_the_plan_that_is_faster_on_it() {
    for name in ["histogram", "biometric"] {
        let graph = optimized(&read(&project(format!("fixtures/mpc/workloads/{name}/{name}.c"))));
        let networks = [(50.0, 100.0), (0.01, 1.0)];
        let [far, narrow] = networks.map(|(latency, bandwidth)| {
            let mut options = options(Protocol::Generic);
            options.network = Some(Network { latency, bandwidth });
            estimate(&graph, &options)
        });
        assert!(far.run_rounds < narrow.run_rounds, "{name}: {far:?}, {narrow:?}");
        assert!(narrow.bytes < far.bytes, "{name}: {far:?}, {narrow:?}");
    }
}

#[test]
fn a_loop_counts_as_it_ran() {
    let figures = |it: Estimate| [it.run_rounds, it.bytes].map(Option::unwrap);
    let values = |count| [vec![count], vec![3; 200]];
    let graph = main_of(OPEN_ENDED);
    let program = mpc::compile(&graph, &options(Protocol::Rep3)).unwrap();
    let [few, many] = [20, 200].map(|count| figures(simulated(&program, &values(count))));
    assert!(many[0] > 8 * few[0] && many[1] > 3 * few[1], "{few:?}, {many:?}");

    // With a known count, the tape's structure tells all that a run does.
    let graph = main_of(&OPEN_ENDED.replace("rv_reveal(rv_input_i32(0))", "200"));
    let mut rolled = options(Protocol::Generic);
    rolled.unroll_budget = 2_000;
    let program = mpc::compile(&graph, &rolled).unwrap();
    assert!(program.listing().contains("jmpnz"));
    assert_eq!(figures(program.report().estimate), figures(simulated(&program, &values(0))));
}

fn assert_is_close(name: &str, estimate: Estimate, run: &Run) {
    assert!(run.is_ok, "{name}: {}", run.log);
    let (rounds, bytes) = run.cost();
    for (expected, real) in [(estimate.run_rounds, rounds), (estimate.bytes, bytes)] {
        let is_close = expected.unwrap().abs_diff(real) <= real / 10;
        assert!(is_close, "{name}: {rounds} rounds and {bytes} bytes, for {estimate:?}");
    }
}

#[test]
#[ignore = "needs RIVUS_MP_SPDZ"]
fn real_parties_report_what_was_estimated() {
    let graphs = workloads()
        .into_iter()
        .map(|(name, folder)| (optimized(&read(&folder.join(format!("{name}.c")))), name, folder));
    let graphs = Vec::from_iter(graphs);
    let [three, four] = [3, 4].map(|parties| among(Some(parties), Trust::Nothing));
    for options in [options(Protocol::Generic), options(Protocol::Rep3), three, four] {
        for (graph, name, folder) in &graphs {
            let program = mpc::compile(graph, &options).unwrap();
            let estimate = program.report().estimate;
            let parties = Parties::among(estimate.machine, estimate.parties);
            let run = parties.run(&program, &all_values(Inputs::from_folder(folder)), &[]);
            assert_is_close(name, estimate, &run);
            assert_eq!(run.printed, fs::read_to_string(folder.join("expected.txt")).unwrap());
        }
    }
}

#[test]
#[ignore = "needs RIVUS_MP_SPDZ"]
fn real_parties_report_what_was_simulated() {
    let (graph, parties) = (main_of(OPEN_ENDED), Parties::new("replicated-ring-party.x"));
    let program = mpc::compile(&graph, &options(Protocol::Generic)).unwrap();
    for count in [0, 3, 700] {
        let values = [vec![count], vec![3; 700]];
        assert_is_close(
            "the loop",
            simulated(&program, &values),
            &parties.run(&program, &values, &[]),
        );
    }
}

#[test]
#[ignore = "needs RIVUS_MP_SPDZ"]
fn another_number_of_parties_stops_before_any_input() {
    let graph = main_of("rv_output(rv_input_i32(0));");
    let program = mpc::compile(&graph, &among(Some(2), Trust::Protocol)).unwrap();
    let run = Parties::new("replicated-ring-party.x").run(&program, &[], &[]);
    assert!(!run.is_ok);
    assert_eq!(run.printed.trim(), "error: the program was compiled for 2 parties");
}
