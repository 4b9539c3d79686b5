//! Sorts, shuffles, accesses in bulk, and what a deployment needs.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::process::Command;

use rivus::interp::Inputs;
use rivus::ir::Graph;
use rivus::llvm::{self, Purpose};
use rivus::mpc::{self, Options, Protocol, Report, Trust, bristol};

use crate::files::{project, snapshot};
use crate::mpc::{interpret, optimized, options, simulate, succeed, values};
use crate::parties::Parties;

fn path(file: &str) -> std::path::PathBuf {
    project(format!("fixtures/tables/{file}"))
}

/// `defines` have spaces between them.
fn read(file: &str, defines: &str) -> Graph {
    let mut clang = llvm::Clang::default();
    clang.defines = defines.split_whitespace().map(str::to_owned).collect();
    clang.purpose = Purpose::Execute;
    let text = clang.compile(&path(file)).unwrap();
    llvm::read_all(&[("clang's output", &text)], Purpose::Execute).unwrap().graph
}

fn inputs(file: &str) -> [Vec<i64>; 2] {
    let source = fs::read_to_string(path(file)).unwrap();
    [0, 1].map(|party| (0..3).flat_map(|seed| values(&source, seed)[party].clone()).collect())
}

fn agrees(file: &str, defines: &str, options: &Options) -> Report {
    let (plain, inputs) = (read(file, defines), Inputs::from_values(&inputs(file)));
    let graph = optimized(&plain);
    let program =
        mpc::compile(&graph, options).unwrap_or_else(|error| panic!("{defines}: {error}"));
    assert_eq!(simulate(&program, inputs.clone()).unwrap(), interpret(&plain, inputs), "{defines}");
    program.report()
}

/// Only a sort that opens something has a length that chance decides.
#[test]
fn qsort_takes_any_comparison_and_opens_only_for_one_of_keys() {
    let rep3 = options(Protocol::Rep3);
    for order in -1..=9 {
        agrees("sorts.c", &format!("N=4 ORDER={order}"), &options(Protocol::Generic));
        let report = agrees("sorts.c", &format!("N=70 ORDER={order}"), &rep3);
        assert_eq!(report.exact, order >= 8, "{order}");
        assert!(report.rounds < 160 || order >= 8, "{order}: {}", report.rounds);
    }
    let [mut malicious, mut unmerged] = [Protocol::Generic; 2].map(options);
    (malicious.trust, unmerged.merge, unmerged.max_registers) = (Trust::Nothing, false, Some(512));
    [malicious, unmerged].iter().for_each(|it| _ = agrees("sorts.c", "N=20 ORDER=2", it));
}

#[test]
fn the_sorts_of_cpp_are_sorts_of_keys_too() {
    agrees("sorts.cpp", "N=5", &options(Protocol::Rep3));
    let report = agrees("sorts.cpp", "N=300", &options(Protocol::Rep3));
    assert!(report.rounds < 500 && report.tape_bytes < 1 << 20, "{report}");
}

#[test]
fn a_bristol_circuit_sorts_by_a_network() {
    for defines in ["N=9 ORDER=2", "N=66 ORDER=1", "N=5 ORDER=8"] {
        let (graph, mut inputs) =
            (read("sorts.c", defines), Inputs::from_values(&inputs("sorts.c")));
        let (expected, mut printed) = (interpret(&graph, inputs.clone()), Vec::new());
        let circuit = bristol::compile(&optimized(&graph), &bristol::Options::default()).unwrap();
        circuit.evaluate(&mut inputs, &mut printed).unwrap();
        assert_eq!(String::from_utf8(printed).unwrap(), expected, "{defines}");
    }
    let draws =
        bristol::compile(&read("draws.c", "N=2 BITS=1 COUNT=2"), &bristol::Options::default());
    assert!(draws.is_err_and(|error| error.message().contains("a random number")));
}

/// Where rounds are nearly free, sorting pays at a size that is quick to run.
#[test]
fn accesses_in_bulk_are_sorted_where_that_pays() {
    let mut near = options(Protocol::Rep3);
    near.network = Some(mpc::Network { latency: 0.001, bandwidth: 1.0 });
    for access in 0..7 {
        let small =
            agrees("bulk.c", &format!("N=600 SIZE=16 ACCESS={access}"), &options(Protocol::Rep3));
        // The compaction goes into an array of N.
        assert_eq!(small.exact, access != 3, "{access}");
        let report = agrees("bulk.c", &format!("N=6000 SIZE=4000 ACCESS={access}"), &near);
        assert!(
            !report.exact && (report.rounds < 40 || ![3, 6].contains(&access)),
            "{access}: {report}"
        );
    }
}

#[test]
fn a_reused_array_and_a_constant_table_go_on_vectors() {
    let rounds = |defines| agrees("boxes.c", defines, &options(Protocol::Rep3)).rounds;
    assert!(rounds("N=1000 CARRY=0") <= rounds("N=1 CARRY=0") + 6);
    assert!(rounds("N=40 CARRY=1") > 200);
}

/// What each of many runs prints.
fn draws(defines: &str, trust: Trust, runs: usize) -> Vec<Vec<i64>> {
    let (graph, mut options) = (optimized(&read("draws.c", defines)), options(Protocol::Rep3));
    options.trust = trust;
    let program = mpc::compile(&graph, &options).unwrap();
    let run = |_| {
        simulate(&program, Inputs::default())
            .unwrap()
            .lines()
            .map(|it| it.parse().unwrap())
            .collect()
    };
    (0..runs).map(run).collect()
}

/// The simulator draws anew each time, so the bounds are wide: chance passes them once in 10^9 runs.
#[test]
fn numbers_and_orders_are_uniform() {
    [Trust::Protocol, Trust::Nothing].into_iter().for_each(are_uniform);
}

fn are_uniform(trust: Trust) {
    let (mut numbers, mut orders) = (HashMap::<_, u32>::new(), HashMap::<_, u32>::new());
    for run in draws("N=4 BITS=3 COUNT=3", trust, 600) {
        run[..4].iter().for_each(|&number| *numbers.entry(number).or_default() += 1);
        *orders.entry(run[4..].to_vec()).or_default() += 1;
    }
    assert!(
        (0..8).all(|it| (190..420).contains(&numbers[&it])) && numbers.len() == 8,
        "{numbers:?}"
    );
    assert!(
        orders.len() == 6 && orders.iter().all(|it| it.0[3] == 3 && (45..170).contains(it.1)),
        "{orders:?}"
    );
    let mut long = draws("N=600 BITS=64 COUNT=600", trust, 1).remove(0);
    assert!(
        !long[600..].is_sorted()
            && long[..600].iter().any(|&it| it < 0)
            && !long[..600].contains(&8)
    );
    long[600..].sort();
    assert!(long[600..].iter().copied().eq(0..600));
}

/// Runs a program in `folder`, natively or as `rivus` with these words. Gives what it prints or says.
fn run_in(
    folder: &Path,
    source: &Path,
    words: &[&str],
    files: [&str; 3],
) -> Result<String, String> {
    for (name, text) in ["Public-Input", "Input-P0-0", "Input-P1-0"].into_iter().zip(files) {
        fs::write(folder.join(name), text).unwrap();
    }
    let mut command = Command::new(env!("CARGO_BIN_EXE_rivus"));
    if let ["native", defines @ ..] = words {
        let mut clang = Command::new(if source.extension().unwrap() == "c" {
            "clang-19"
        } else {
            "clang++-19"
        });
        clang
            .arg(source)
            .args(defines)
            .arg("-I")
            .arg(project("include"))
            .arg("-o")
            .arg(folder.join("native"));
        assert!(clang.status().unwrap().success());
        command = Command::new(folder.join("native"));
    } else {
        command.args(words).arg("--inputs=.").arg(source);
    }
    let output = command.env("RIVUS_INPUTS", ".").current_dir(folder).output().unwrap();
    let [printed, said] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    if output.status.success() { Ok(printed) } else { Err(said) }
}

const WAYS: [&[&str]; 3] = [&["native"], &["run"], &["mpc", "-o.", "--run"]];
const LEDGER: [([&str; 3], &str); 3] = [
    (
        ["0 5", "5 -300 7 9 11", ""],
        "run 1: 5 payments, 100% in\nmedian 7\nfirst account -289, or 18446744073709551327\n",
    ),
    (["1 0", "", ""], "run 2: 0 payments, 100% in\nfirst account -289, or 18446744073709551327\n"),
    (["1 2", "400 296", ""], "run 3: 2 payments, 100% in\nmedian 400\nfirst account 7, or 7\n"),
];

#[test]
fn each_way_to_run_loads_what_another_has_stored() {
    for first in 0..3 {
        let folder = tempfile::tempdir().unwrap();
        let run = |way: &[&str], files| run_in(folder.path(), &path("ledger.c"), way, files);
        for (at, (files, expected)) in LEDGER.into_iter().enumerate() {
            assert_eq!(run(WAYS[(first + at) % 3], files).unwrap(), expected);
        }
        let stored = fs::read(folder.path().join("Stored")).unwrap();
        let other = run(&[WAYS[first], &["-DACCOUNTS=3"]].concat(), ["1 0", "", ""]).unwrap_err();
        assert!(other.contains("another"), "{other}");
        let long = run(WAYS[first], ["1 101", "", ""]).unwrap_err();
        assert!(long.contains("outside"), "{long}");
        assert_eq!(
            fs::read(folder.path().join("Stored")).unwrap(),
            stored,
            "a failed run stores nothing"
        );
    }
}

/// Users' shares are stored behind these tags.
#[test]
fn what_is_stored_keeps_its_form() {
    let folder = tempfile::tempdir().unwrap();
    run_in(folder.path(), &path("ledger.c"), WAYS[1], LEDGER[0].0).unwrap();
    snapshot("mpc", "stored", &fs::read_to_string(folder.path().join("Stored")).unwrap());
}

#[test]
fn an_array_may_have_a_public_length() {
    let (folder, numbers) = (tempfile::tempdir().unwrap(), "5 -3 8 0 -9 4 4 ".repeat(12));
    for count in ["0", "37", "80"] {
        let run = |way| {
            run_in(folder.path(), &path("lengths.cpp"), way, [count, &numbers, &numbers]).unwrap()
        };
        assert_eq!(run(WAYS[2]), run(WAYS[0]), "{count}");
    }
}

#[test]
fn the_example_adds_a_little_noise() {
    let (folder, old) = (tempfile::tempdir().unwrap(), "70 ".repeat(200));
    let printed =
        run_in(folder.path(), &project("examples/noise.c"), WAYS[2], ["200 2", &old, "66 65"])
            .unwrap();
    let count: i32 = printed.trim().strip_prefix("about ").unwrap().parse().unwrap();
    assert!((201 - 40..=201 + 40).contains(&count), "{count}");
}

#[test]
fn what_cannot_be_done_is_refused_at_its_line() {
    let message = |case: u32| {
        let graph = optimized(&read("refused.c", &format!("CASE={case}")));
        let error = mpc::compile(&graph, &Options::default()).err().unwrap();
        format!("{}: {}\n", error.line().unwrap().line, error.message())
    };
    snapshot("mpc", "table-refusals", &String::from_iter((0..=10).map(message)));
}

#[test]
#[ignore = "needs RIVUS_MP_SPDZ"]
fn real_parties_sort() {
    let mut malicious = options(Protocol::Generic);
    malicious.trust = Trust::Nothing;
    for (machine, options) in [
        ("replicated-ring-party.x", options(Protocol::Rep3)),
        ("malicious-rep-ring-party.x", malicious),
    ] {
        for order in [2, 5, 8] {
            let (graph, values) =
                (optimized(&read("sorts.c", &format!("N=200 ORDER={order}"))), inputs("sorts.c"));
            let (printed, _) =
                succeed(&Parties::new(machine), &mpc::compile(&graph, &options).unwrap(), &values);
            assert_eq!(
                printed,
                interpret(&graph, Inputs::from_values(&values)),
                "{machine} {order}"
            );
        }
    }
}
