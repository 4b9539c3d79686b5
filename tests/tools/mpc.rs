//! `rivus mpc` on C programs.

use std::fmt::Write;
use std::fs;
use std::path::{Path, PathBuf};

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rivus::interp::{Inputs, Interpreter};
use rivus::ir::Graph;
use rivus::mpc::{self, Options, Protocol, Trust};
use rivus::{generate, llvm};

use crate::files::{fixtures, project, snapshot};
use crate::parties::Parties;

const PROTOCOLS: [Protocol; 2] = [Protocol::Generic, Protocol::Rep3];

pub fn read(path: &Path) -> Graph {
    llvm::read("clang's output", &llvm::Clang::default().compile(path).unwrap()).unwrap().graph
}

pub fn optimized(graph: &Graph) -> Graph {
    let mut graph = graph.clone();
    mpc::pipeline().run(&mut graph).unwrap();
    graph
}

pub fn options(protocol: Protocol) -> Options {
    let mut options = Options::default();
    (options.protocol, options.check_allocation) = (protocol, false);
    options
}

pub fn interpret(graph: &Graph, inputs: Inputs) -> String {
    let mut out = Vec::new();
    Interpreter::new(graph).inputs(inputs).run("main", &[], &mut out).unwrap();
    String::from_utf8(out).unwrap()
}

pub fn simulate(program: &mpc::Program, inputs: Inputs) -> Result<String, mpc::Error> {
    let mut out = Vec::new();
    program.simulate(inputs, &mut out).map(|_| String::from_utf8(out).unwrap())
}

pub fn workloads() -> Vec<(String, PathBuf)> {
    let folders = fs::read_dir(project("fixtures/mpc/workloads")).unwrap().map(Result::unwrap);
    let mut found: Vec<_> =
        folders.map(|folder| (folder.file_name().into_string().unwrap(), folder.path())).collect();
    found.sort();
    found
}

/// Values for two parties, in the range that the program's first comment gives.
pub fn values(source: &str, seed: u64) -> [Vec<i64>; 2] {
    let range = source.split_once("Inputs ").unwrap().1.split_once(". */").unwrap().0;
    let [least, greatest] =
        <[&str; 2]>::from(range.split_once(" to ").unwrap()).map(|n| n.parse::<i64>().unwrap());
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    [0; 2].map(|_| (0..5000).map(|_| rng.random_range(least..=greatest)).collect())
}

/// The snapshot holds the rounds, so that a change in them is seen and judged.
#[test]
fn workloads_print_what_the_c_prints() {
    let mut rounds = String::new();
    for (name, folder) in workloads() {
        let graph = optimized(&read(&folder.join(format!("{name}.c"))));
        for protocol in PROTOCOLS {
            let program = mpc::compile(&graph, &options(protocol)).unwrap();
            let printed = simulate(&program, Inputs::from_folder(&folder)).unwrap();
            assert_eq!(printed, fs::read_to_string(folder.join("expected.txt")).unwrap(), "{name}");
            writeln!(rounds, "{name} {protocol}: {}", program.report().rounds).unwrap();
        }
    }
    snapshot("mpc", "workload-rounds", &rounds);
}

#[test]
fn programs_agree_with_the_interpreter_however_they_are_lowered() {
    let mut rounds = String::new();
    for (path, source) in fixtures("mpc/programs") {
        let (name, plain) = (path.file_stem().unwrap().display(), read(&path));
        let graph = optimized(&plain);
        let [mut vectors, mut rolled] = PROTOCOLS.map(options);
        (vectors.vector_threshold, rolled.unroll_budget) = (0, 100);
        let ways = [
            ("optimized", &graph, options(Protocol::Rep3)),
            ("plain", &plain, options(Protocol::Generic)),
            ("vectors", &graph, vectors),
            ("rolled", &graph, rolled),
        ];
        // Scalar by scalar, the widest program would take most of the tests' time.
        for (way, graph, options) in
            ways.into_iter().filter(|way| way.0 != "plain" || !source.contains("wide"))
        {
            let program = mpc::compile(graph, &options)
                .unwrap_or_else(|error| panic!("{name}, {way}: {error}"));
            for inputs in (0..4).map(|seed| Inputs::from_values(&values(&source, seed))) {
                assert_eq!(
                    simulate(&program, inputs.clone()).unwrap(),
                    interpret(&plain, inputs),
                    "{name}, {way}"
                );
            }
            if way == "optimized" {
                writeln!(rounds, "{name}: {}", program.report().rounds).unwrap();
            }
        }
    }
    snapshot("mpc", "program-rounds", &rounds);
}

#[test]
fn what_would_leak_or_cannot_be_done_is_refused_at_its_line() {
    let mut messages = String::new();
    for (path, _) in fixtures("mpc/refused") {
        let plain = read(&path);
        let [error, unoptimized] = [&optimized(&plain), &plain].map(|graph| {
            let inputs = Inputs::from_values(&[vec![100], vec![100]]);
            mpc::compile(graph, &options(Protocol::Rep3))
                .and_then(|program| simulate(&program, inputs))
                .unwrap_err()
        });
        assert_eq!(error.message(), unoptimized.message());
        writeln!(messages, "{error}\n").unwrap();
    }
    snapshot("mpc", "refused", &messages);
}

/// What party 0 of `replicated-ring-party.x` prints, and its log.
pub fn succeed(parties: &Parties, program: &mpc::Program, values: &[Vec<i64>]) -> (String, String) {
    let run = parties.run(program, values, &[]);
    assert!(run.is_ok, "{}", run.log);
    (run.printed, run.log)
}

/// With `--nocapture`, this shows the rounds and the traffic that the manual gives.
#[test]
#[ignore = "needs RIVUS_MP_SPDZ"]
fn real_parties_run_the_workloads() {
    let [parties, malicious] =
        ["replicated-ring-party.x", "malicious-rep-ring-party.x"].map(Parties::new);
    for (name, folder) in workloads() {
        let graph = optimized(&read(&folder.join(format!("{name}.c"))));
        let values = all_values(Inputs::from_folder(&folder));
        for (parties, protocol, trust) in [
            (&parties, Protocol::Rep3, Trust::Protocol),
            (&parties, Protocol::Rep3, Trust::Inputs),
            (&parties, Protocol::Generic, Trust::Protocol),
            (&malicious, Protocol::Generic, Trust::Nothing),
        ] {
            let mut options = options(protocol);
            options.trust = trust;
            let (printed, log) =
                succeed(parties, &mpc::compile(&graph, &options).unwrap(), &values);
            assert_eq!(printed, fs::read_to_string(folder.join("expected.txt")).unwrap(), "{name}");
            let after = |words: &str| log.split_once(words).unwrap().1.split(' ').next().unwrap();
            let (rounds, traffic) = (after("in ~"), after("Global data sent = "));
            println!("{name}, {protocol}, trusting {trust:?}: {rounds} rounds, {traffic} MB");
        }
    }
}

pub fn all_values(mut inputs: Inputs) -> [Vec<i64>; 3] {
    [0, 1, 2].map(|party| std::iter::from_fn(|| inputs.read(party, 64, true).ok()).collect())
}

#[test]
#[ignore = "needs RIVUS_MP_SPDZ"]
fn real_parties_run_the_programs() {
    let parties = Parties::new("replicated-ring-party.x");
    for (path, source) in fixtures("mpc/programs") {
        let (graph, values) = (optimized(&read(&path)), values(&source, 0));
        let mut limited = options(Protocol::Rep3);
        limited.max_registers = Some(64);
        for options in PROTOCOLS.map(options).into_iter().chain([limited]) {
            let (printed, _) = succeed(&parties, &mpc::compile(&graph, &options).unwrap(), &values);
            assert_eq!(
                printed,
                interpret(&graph, Inputs::from_values(&values)),
                "{}",
                path.display()
            );
        }
    }
}

#[test]
#[ignore = "needs RIVUS_MP_SPDZ"]
fn real_parties_run_random_programs() {
    let parties = Parties::new("replicated-ring-party.x");
    for seed in 0..300 {
        let mut shape = generate::Options::mpc();
        shape.reveal = seed % 3 == 0;
        let generate::Program { graph, inputs, .. } = generate::program(seed, &shape);
        let values = all_values(inputs.clone());
        let (expected, graph) = (interpret(&graph, inputs.clone()), optimized(&graph));
        let program = mpc::compile(&graph, &options(PROTOCOLS[seed as usize % 2])).unwrap();
        assert_eq!(simulate(&program, inputs).unwrap(), expected, "seed {seed}, simulated");
        assert_eq!(succeed(&parties, &program, &values).0, expected, "seed {seed}");
    }
}
