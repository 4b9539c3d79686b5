//! A secure computation that goes wrong stops, at its line, before it prints what that affects.

use std::fmt::Write;
use std::fs;
use std::io::Read;
use std::process::{Command, Stdio};

use rivus::interp::Inputs;
use rivus::ir::Graph;
use rivus::mpc::{self, Options, Protocol, Trust};

use crate::files::{fixtures, snapshot};
use crate::parties::Parties;

/// The graph of a `main` with this body, on one line.
fn main_of(body: &str) -> Graph {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("test.c");
    fs::write(&path, format!("#include \"rivus.h\"\nint main(void) {{ {body} }}")).unwrap();
    crate::mpc::optimized(&crate::mpc::read(&path))
}

/// The runs that a fixture asks for, in lines like ` * 1 2 | 3`, each as the parties' values.
fn runs(source: &str) -> impl Iterator<Item = Vec<Vec<i64>>> {
    let values = |party: &str| party.split_whitespace().map(|it| it.parse().unwrap()).collect();
    let lines = source.lines().filter_map(|line| line.strip_prefix(" * "));
    lines.map(move |line| line.split('|').map(values).collect())
}

/// Hands `check` each run of each fixture, with what the simulator prints and its error.
fn each_run(mut check: impl FnMut(&str, &mpc::Program, &[Vec<i64>], String, Option<mpc::Error>)) {
    for (path, source) in fixtures("mpc/stops") {
        let plain = crate::mpc::read(&path);
        let graph = crate::mpc::optimized(&plain);
        let program = mpc::compile(&graph, &Options::default()).unwrap().with_source(&plain);
        for values in runs(&source) {
            let mut printed = Vec::new();
            let error = program.simulate(Inputs::from_values(&values), &mut printed).err();
            let name = path.file_name().unwrap().to_str().unwrap();
            check(name, &program, &values, String::from_utf8(printed).unwrap(), error);
        }
    }
}

#[test]
fn the_simulator_stops_just_where_the_c_goes_wrong() {
    let mut log = String::new();
    each_run(|name, _, values, printed, error| {
        writeln!(log, "{name} {values:?}: {}", printed.replace('\n', " ").trim_end()).unwrap();
        error.iter().for_each(|error| writeln!(log, "  {error}").unwrap());
    });
    snapshot("mpc", "stops", &log);
}

#[test]
fn a_bound_that_ranges_prove_costs_nothing() {
    for header in ["; i < n; i++", "; i != n; i++", "; n--;", "; n; n >>= 1"] {
        let source = |bound| {
            format!(
                "unsigned n = rv_input_u8(0) & 15, i = 0, s = 0; for ({header}) {{ rv_loop_bound({bound}); s += 3; }} rv_output(s);"
            )
        };
        let stops = |bound| {
            mpc::compile(&main_of(&source(bound)), &Options::default())
                .unwrap()
                .listing()
                .contains("crash")
        };
        assert_eq!([stops(15), stops(3)], [false, true], "{header}");
    }
}

#[test]
fn independent_stops_share_their_rounds() {
    let rounds = |count: u32| {
        let graph = main_of(&format!(
            "int a[8] = {{rv_input_u8(1)}}; for (int i = 0; i < {count}; i++) {{ \
             int s = 0; for (unsigned x = rv_input_u8(0); x; x >>= 1) {{ rv_loop_bound(5); s++; }} \
             rv_output(a[rv_reveal(s + 3)]); }}"
        ));
        mpc::compile(&graph, &Options::default()).unwrap().report().rounds
    };
    assert!(rounds(32) <= rounds(1) + 6, "{} against {}", rounds(32), rounds(1));
}

#[test]
fn a_party_must_exist() {
    let graph = main_of("rv_output_to(3, rv_input_i32(0) + rv_input_i32(3));");
    let (mut options, mut printed) = (Options::default(), Vec::new());
    let inputs = Inputs::from_values(&[vec![1], vec![], vec![], vec![4]]);
    mpc::compile(&graph, &options).unwrap().simulate(inputs, &mut printed).unwrap();
    assert_eq!(printed, b"5\n");
    options.protocol = Protocol::Rep3;
    assert!(mpc::compile(&graph, &options).unwrap_err().message().ends_with("from 0 to 2"));
}

#[test]
fn no_output_replaces_a_header() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("n.h"), "int n;").unwrap();
    fs::write(folder.path().join("k.c"), "#include \"n.h\"").unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_rivus"));
    let run = command.args(["opt", "k.c", "--stats", "n.h"]).current_dir(&folder).output().unwrap();
    assert_eq!(run.status.code(), Some(1));
    assert_eq!(fs::read_to_string(folder.path().join("n.h")).unwrap(), "int n;");
}

#[test]
fn an_interrupt_leaves_no_temporary_folder() {
    let (folder, temporary) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    let source = "#include <stdio.h>\nint main(void) { for (;;) puts(\"running\"); }";
    fs::write(folder.path().join("spin.c"), source).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_rivus"));
    command.args(["run", "spin.c"]).current_dir(&folder).env("TMPDIR", temporary.path());
    let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let left = || fs::read_dir(&temporary).unwrap().count();
    assert_eq!(left(), 1);
    let kill = Command::new("sh").args(["-c", "kill -INT $0", &child.id().to_string()]).status();
    assert!(kill.unwrap().success() && !child.wait().unwrap().success());
    assert_eq!(left(), 0);
}

#[test]
#[ignore = "needs RIVUS_MP_SPDZ"]
fn real_parties_stop_where_the_tape_does() {
    let parties = Parties::new("replicated-ring-party.x");
    each_run(|name, program, values, printed, error| {
        let run = parties.run(program, values, &[]);
        let is_unnoticed =
            |error: &mpc::Error| error.help().is_some_and(|help| help.contains("cannot notice"));
        match error {
            Some(error) if is_unnoticed(&error) => {}
            Some(error) => {
                let expected =
                    format!("{printed}error: {}: {}", error.line().unwrap(), error.message());
                assert_eq!((run.is_ok, run.printed.trim_end()), (false, &*expected), "{name}");
            }
            None => assert_eq!((run.is_ok, run.printed), (true, printed), "{name}"),
        }
    });
}

#[test]
#[ignore = "needs RIVUS_MP_SPDZ"]
fn real_parties_learn_nothing_from_a_bad_input_or_a_wrong_machine() {
    let graph = main_of(
        "uint64_t salary = rv_input_u32(1); for (int i = 0; i < 999; i++) rv_output(rv_input_u8(0) * salary >> 32);",
    );
    let compile = |protocol, trust| {
        let mut options = Options::default();
        (options.protocol, options.trust) = (protocol, trust);
        mpc::compile(&graph, &options).unwrap()
    };
    let values = |last: i64| [[vec![255; 998], vec![last]].concat(), vec![1_234_567]];
    let [honest, malicious] =
        ["replicated-ring-party.x", "malicious-rep-ring-party.x"].map(Parties::new);
    let is_silent = |run: crate::parties::Run, complaint: &str| {
        !run.is_ok
            && (run.log + &run.printed).contains(complaint)
            && run.printed.lines().count() <= 1
    };
    let (checked, zeros) = (compile(Protocol::Generic, Trust::Protocol), "0\n".repeat(999));
    assert_eq!(honest.run(&checked, &values(0), &[]).printed, zeros);
    for bad in [256, -1, 1 << 32] {
        assert!(is_silent(honest.run(&checked, &values(bad), &[]), "outside the range of u8"));
    }
    assert!(is_silent(honest.run(&checked, &values(0), &["-R", "128"]), "Cannot parse"));
    for tape in [checked, compile(Protocol::Rep3, Trust::Inputs)] {
        assert!(is_silent(
            malicious.run(&tape, &values(0), &[]),
            "requires a semi-honest protocol"
        ));
    }
    let cast = compile(Protocol::Generic, Trust::Nothing);
    assert_eq!(malicious.run(&cast, &values(-1), &[]).printed, zeros);
    let run = malicious.run(&cast, &values(1 << 32), &[]);
    assert!(run.printed == zeros || (!run.is_ok && run.printed.is_empty()));
}
