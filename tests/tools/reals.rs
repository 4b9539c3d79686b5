//! Floats, fixed point and wide integers on secrets. `hls/reals.rs` has the circuits.

use std::fs;
use std::process::Command;

use rivus::interp::Inputs;
use rivus::ir::Graph;
use rivus::mpc::{self, Options, Protocol, Trust};
use rivus::{llvm, passes};

use crate::files::{project, snapshot};
use crate::mpc::{interpret, optimized, options, simulate, succeed, values};
use crate::parties::Parties;

pub const FLOAT: [&str; 2] = ["REAL=float", "BITS=uint32_t"];
pub const DOUBLE: [&str; 2] = ["REAL=double", "BITS=uint64_t"];

pub fn read(name: &str, defines: &[&str]) -> Graph {
    let mut clang = llvm::Clang::default();
    clang.defines = defines.iter().map(|it| it.to_string()).collect();
    let text = clang.compile(&project(format!("fixtures/reals/{name}.c"))).unwrap();
    llvm::read("clang's output", &text).unwrap().graph
}

fn inputs(name: &str, seed: u64) -> [Vec<i64>; 2] {
    values(&fs::read_to_string(project(format!("fixtures/reals/{name}.c"))).unwrap(), seed)
}

/// Gives the rounds.
fn agrees(name: &str, plain: &Graph, options: &Options) -> u64 {
    let graph = optimized(plain);
    let program = mpc::compile(&graph, options).unwrap_or_else(|error| panic!("{name}: {error}"));
    for inputs in (0..3).map(|seed| Inputs::from_values(&inputs(name, seed))) {
        assert_eq!(simulate(&program, inputs.clone()).unwrap(), interpret(plain, inputs), "{name}");
    }
    program.report().rounds
}

#[test]
fn gates_give_the_bits_of_the_c() {
    for (defines, protocol) in [(FLOAT, Protocol::Generic), (DOUBLE, Protocol::Rep3)] {
        agrees("secret_operators", &read("secret_operators", &defines), &options(protocol));
    }
    let scalar = read("secret_operators", &[FLOAT[0], FLOAT[1], "CASES=1"]);
    agrees("secret_operators", &scalar, &options(Protocol::Rep3));
}

#[test]
fn floats_and_wide_integers_are_right_however_they_are_lowered() {
    let [mut vectors, mut rolled, mut malicious, mut limited] = [Protocol::Rep3; 4].map(options);
    (vectors.vector_threshold, rolled.unroll_budget) = (0, 100);
    (malicious.trust, limited.max_registers) = (Trust::Nothing, Some(256));
    let ways = [options(Protocol::Generic), vectors, rolled, malicious, limited];
    let records = read("records", &[]);
    ways.iter().for_each(|options| _ = agrees("records", &records, options));
    agrees("wide", &read("wide", &[]), &options(Protocol::Rep3));
}

/// These sums of small integers are exact in any order.
#[test]
fn a_sum_is_a_tree_only_where_that_is_allowed() {
    let options = options(Protocol::Rep3);
    let ordered = agrees("sum", &read("sum", &[]), &options);
    for count in ["N=32", "N=1000"] {
        let mut graph = read("sum", &[count]);
        passes::reassociate(&mut graph);
        let loose = agrees("sum", &graph, &options);
        assert!(2 * loose < ordered, "{count}: {loose} against {ordered}");
    }
}

const FIRST: &str = "1.5 -2.25 9.61 0.001 -7 3e0 +4.125 .5";
const SECOND: &str = "0.1 0.2 0.3 -0.4 0.5 6 0.7 0.8";

fn fixed(first: &str, flags: &[&str]) -> (bool, String, String) {
    run("fixed.c", first, flags)
}

/// Whether `rivus mpc --run` succeeds on a fixture, what it prints and what it says.
fn run(file: &str, first: &str, flags: &[&str]) -> (bool, String, String) {
    let folder = tempfile::tempdir().unwrap();
    for (party, text) in [first, SECOND].iter().enumerate() {
        fs::write(folder.path().join(format!("Input-P{party}-0")), text).unwrap();
    }
    fs::copy(project(format!("fixtures/reals/{file}")), folder.path().join(file)).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_rivus"));
    command.args(["mpc", file, "-o.", "--run", "--inputs=."]).args(flags);
    let output = command.current_dir(&folder).output().unwrap();
    let [printed, said] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
    (output.status.success(), printed, said)
}

fn assert_near(printed: &str, tolerance: f64) {
    let [exp, log] = [(-2.25f64).exp(), 9.61f64.ln()];
    let expected = [20.3701, 9.61, 0.2883, -2.0 / 3.0, 3.1, exp, log, 0.817574, -2.0];
    let numbers = Vec::from_iter(printed.lines().map(|it| it.parse::<f64>().unwrap()));
    assert_eq!(numbers.len(), expected.len(), "{printed}");
    for (number, expected) in numbers.into_iter().zip(expected) {
        assert!((number - expected).abs() < tolerance, "{number} for {expected}");
    }
}

#[test]
fn fixed_point_is_near_and_says_how_near() {
    for flags in [&["--protocol=rep3"][..], &[], &["--malicious"]] {
        let (is_ok, printed, said) = fixed(FIRST, &[flags, &["--fixed=16"]].concat());
        assert!(is_ok, "{said}");
        assert_near(&printed, 5e-4);
        assert_eq!(said.matches("from that of floats").count(), 8, "{said}");
    }
}

#[test]
fn fixed_point_names_an_overflow_and_a_bad_input() {
    let messages = [
        ("9.61", "30000", "--fixed=16"),
        ("9.61", "32768", "--fixed=16"),
        ("9.61", "9,61", "--fixed=16"),
        ("9.61", "nan", "--fixed=16"),
        ("9.61", "9.61", "--fixed=30"),
    ];
    let messages = messages.map(|(old, new, flag)| {
        let (is_ok, _, said) = fixed(&FIRST.replace(old, new), &[flag]);
        assert!(!is_ok, "{new}");
        said
    });
    snapshot("mpc", "fixed-refusals", &messages.join("\n"));
}

fn corner(case: u32, count: u32) -> (bool, String, String) {
    let defines = [format!("-DCASE={case}"), format!("-DCOUNT={count}")];
    let flags = [&defines[0], &defines[1], "--fixed=16", "--protocol=rep3"];
    run("corners.c", &"30000 ".repeat(100), &flags)
}

#[test]
fn fixed_point_keeps_long_sums_small_factors_and_structs() {
    let sums = [7, 40, 41].map(|count| (0, count, 27000.0 * f64::from(count)));
    for (case, count, expected) in sums.into_iter().chain([(1, 0, 0.03), (2, 0, 7502.0)]) {
        let (is_ok, printed, said) = corner(case, count);
        assert!(is_ok, "{said}");
        let number: f64 = printed.trim().parse().unwrap();
        assert!((number / expected - 1.0).abs() < 1e-3, "{number} for {expected}");
    }
}

#[test]
fn fixed_point_refuses_what_it_cannot_hold() {
    for (case, cause) in [(3, "the bits or the class"), (4, "overflows"), (5, "overflows")] {
        let (is_ok, _, said) = corner(case, 0);
        assert!(!is_ok && said.contains(cause), "{case}: {said}");
    }
}

#[test]
#[ignore = "needs RIVUS_MP_SPDZ"]
fn real_parties_compute_with_reals() {
    let parties = Parties::new("replicated-ring-party.x");
    let numbers =
        |text: &str| Vec::from_iter(text.lines().map(|it| it.parse::<f64>().unwrap() as f32));
    for (name, defines) in [("secret_operators", &DOUBLE[..]), ("records", &[]), ("wide", &[])] {
        let (graph, values) = (optimized(&read(name, defines)), inputs(name, 0));
        let expected = interpret(&graph, Inputs::from_values(&values));
        for protocol in [Protocol::Generic, Protocol::Rep3] {
            let program = mpc::compile(&graph, &options(protocol)).unwrap();
            let (printed, _) = succeed(&parties, &program, &values);
            assert!(printed == expected || name == "records", "{name}");
            assert_eq!(numbers(&printed), numbers(&expected), "{name}");
        }
    }
}
