//! Floats in circuits.

use std::process::Command;

use rivus::hls::Interface;
use rivus::passes;

use super::{Trial, assert_clean};
use crate::files::project;
use crate::reals::{DOUBLE, FLOAT, read};

/// What the program prints when the processor and its library compute.
fn native(name: &str, defines: &[&str]) -> String {
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join(name);
    let mut clang = Command::new("clang-19");
    clang.arg(project(format!("fixtures/reals/{name}.c"))).args(["-lm", "-o"]).arg(&program);
    assert!(clang.args(defines.iter().map(|it| format!("-D{it}"))).status().unwrap().success());
    String::from_utf8(Command::new(program).output().unwrap().stdout).unwrap()
}

#[test]
fn circuits_give_the_bits_of_the_processor() {
    for (name, defines) in [("operators", &FLOAT[..]), ("operators", &DOUBLE), ("functions", &[])] {
        let (_, printed) = Trial::XILINX.run(&read(name, defines), "kernel").unwrap();
        assert_eq!(printed, native(name, defines), "{name} {defines:?}");
    }
}

#[test]
fn operators_are_shared_whatever_stalls() {
    let program = read("kernels", &[]);
    let stalling = Trial { stalls: Some(1), built_for: 3, latency: 2, ..Trial::PLAIN };
    let on_a_bus = Trial { device: "ecp5", interface: Interface::Axi, ..stalling };
    for trial in [Trial::XILINX, stalling, on_a_bus] {
        let circuit = trial.compile(&program, "phases").unwrap();
        assert!(circuit.verilog().contains("module phases_fadd64"), "{trial:?}");
        assert_clean(&circuit);
        trial.simulate(&circuit, &program).unwrap();
    }
}

#[test]
fn a_sum_keeps_its_order_unless_the_source_allows_otherwise() {
    let mut program = read("kernels", &[]);
    let pace = |program: &_, top| {
        let circuit = Trial::XILINX.compile(program, top).unwrap();
        Trial::XILINX.simulate(&circuit, program).unwrap();
        let report = circuit.report();
        (report.loops[0].interval, report.ordered_sums.clone())
    };
    assert_eq!(pace(&program, "sum"), (4, vec![9]));
    assert_eq!(pace(&program, "loose"), (2, vec![]));
    passes::reassociate(&mut program);
    assert_eq!(pace(&program, "sum"), (2, vec![]));
}

#[test]
fn an_adder_takes_five_cycles() {
    assert_eq!(Trial::XILINX.run(&read("kernels", &[]), "add").unwrap().0, 5);
}
