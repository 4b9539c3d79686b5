//! Pointers and variables: which ports they get, and that the circuit relies on no more than C
//! says.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use rivus::hls::Circuit;
use rivus::ir::Graph;
use rivus::llvm;

use super::command::functions;
use super::{Trial, assert_clean};
use crate::files::{project, snapshot};

const SOURCE: &str = "fixtures/hls/ports.c";

fn program(arguments: &[&str]) -> Graph {
    let mut clang = llvm::Clang::default();
    clang.arguments = arguments.iter().map(|&argument| argument.into()).collect();
    llvm::read("clang's output", &clang.compile(&project(SOURCE)).unwrap()).unwrap().graph
}

fn kernels() -> impl Iterator<Item = String> {
    let all = functions(&project(SOURCE)).into_iter();
    all.filter(|(_, _, text)| !text.starts_with('#')).map(|(name, ..)| name)
}

/// The head of the Verilog, and the first contents that go with it.
fn interface(circuit: &Circuit) -> String {
    let comments = circuit.verilog().lines().skip(1).take_while(|line| line.starts_with("//"));
    let mut text: String = comments.map(|line| format!("  {}\n", &line[3..])).collect();
    for (name, words) in circuit.contents() {
        writeln!(text, "  {name}: {}", words.trim_end().replace('\n', " ")).unwrap();
    }
    circuit
        .report()
        .shared_because
        .iter()
        .for_each(|why| writeln!(text, "  because {why}").unwrap());
    text
}

#[test]
fn every_use_of_a_pointer_is_as_in_c() {
    let (program, mut interfaces) = (program(&["-DBENCH"]), String::new());
    let rough = Trial { optimized: false, built_for: 2, stalls: Some(5), ..Trial::PLAIN };
    for name in kernels() {
        let circuit = Trial::PLAIN.compile(&program, &name).unwrap();
        for outcome in [Trial::PLAIN.simulate(&circuit, &program), rough.run(&program, &name)] {
            outcome.unwrap_or_else(|error| panic!("{name}: {error}"));
        }
        write!(interfaces, "{name}\n{}", interface(&circuit)).unwrap();
    }
    snapshot("hls", "ports", &interfaces);
}

#[test]
fn so_it_is_with_pointers_of_32_bits() {
    let program = program(&["-DBENCH", "-m32"]);
    for name in kernels() {
        Trial::PLAIN.run(&program, &name).unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}

#[test]
fn a_test_bench_changes_the_module_only_by_the_overlap_that_it_shows() {
    let programs = [program(&[]), program(&["-DBENCH"])];
    for name in kernels() {
        let [alone, tested] = programs.each_ref().map(|p| Trial::PLAIN.compile(p, &name).unwrap());
        assert_eq!(alone.verilog() != tested.verilog(), name.starts_with("overlap"), "{name}");
    }
}

#[test]
fn shared_memories_and_host_ports_are_clean_and_run_in_verilator() {
    let program = program(&["-DBENCH"]);
    for name in ["rows", "flag", "tally"] {
        assert_clean(&Trial::PLAIN.compile(&program, name).unwrap());
    }
    Trial { simulator: rivus::hls::Simulator::Verilator, ..Trial::PLAIN }
        .run(&program, "tally")
        .unwrap();
}

#[test]
fn reset_restores_every_scalar_and_on_request_every_array() {
    for (flags, after_reset) in [(&[][..], "135462"), (&["--reset-ram"], "135240")] {
        let folder = tempfile::tempdir().unwrap();
        let run = |program: &str, arguments: &[&str]| {
            let output =
                Command::new(program).args(arguments).current_dir(&folder).output().unwrap();
            assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
            String::from_utf8(output.stdout).unwrap()
        };
        for name in ["reset.c", "reset.v"] {
            fs::copy(project(format!("fixtures/hls/{name}")), folder.path().join(name)).unwrap();
        }
        let arguments = [&["hls", "reset.c", "--top", "kernel", "-o", "."], flags].concat();
        run(env!("CARGO_BIN_EXE_rivus"), &arguments);
        run("verilator", &["--lint-only", "kernel.v"]);
        run("iverilog", &["reset.v", "kernel.v"]);
        assert_eq!(run("vvp", &["-n", "a.out"]), format!("135240\n246351\n{after_reset}\n"));
    }
}
