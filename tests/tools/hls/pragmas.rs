//! What each pragma does to a circuit, and what is said of those that do nothing.

use std::fmt::Write;
use std::fs;

use rivus::hls::Error;
use rivus::llvm;

use super::{Trial, assert_clean, read};
use crate::files::{project, snapshot};

fn brief(error: &Error) -> String {
    format!("line {}: {}", error.line().map_or(0, |it| it.line), error.message())
}

/// The snapshot has what each function that `main` calls becomes. A second circuit, with other
/// ports, another device and stalls, must be right too.
fn check(file: &str) {
    let path = project(format!("fixtures/hls/directives/{file}"));
    let (program, pragmas) = (read(&path), llvm::Clang::default().pragmas(&path).unwrap());
    let (source, mut all) = (fs::read_to_string(&path).unwrap(), String::new());
    let (functions, main) = source.split_once("int main").unwrap();
    let heads = functions.lines().filter(|it| it.starts_with(char::is_alphabetic));
    let names = heads.filter_map(|it| it.split_once('(')?.0.rsplit(' ').next());
    for top in names.filter(|it| main.contains(&format!(" {it}("))) {
        let (circuit, warnings) = Trial::XILINX.follow(&program, top, &pragmas).unwrap();
        let outcome = Trial::XILINX.simulate(&circuit, &program);
        let (report, estimate) = (circuit.report(), &circuit.report().estimate);
        let cycles = outcome.as_ref().map_or_else(brief, |it| format!("{} cycles", it.0));
        let (dsps, rams, estimated) = (estimate.dsps, estimate.rams, estimate.cycles);
        writeln!(all, "{top}: {cycles}; {dsps} DSPs, {rams} RAMs, estimated {estimated:?}")
            .unwrap();
        let on_chip = report.memories.iter().filter(|it| it.words.is_some());
        let styles = circuit.verilog().lines().filter(|it| it.contains("_style"));
        let lines = (report.loops.iter().map(ToString::to_string))
            .chain(on_chip.map(ToString::to_string))
            .chain(styles.map(|it| it.trim().to_owned()))
            .chain(report.modules[1..].iter().map(|it| format!("module {it}")))
            .chain(warnings.iter().chain(circuit.warnings()).map(brief));
        lines.for_each(|line| writeln!(all, "  {line}").unwrap());
        if top == "media" {
            assert_clean(&circuit);
        }

        let rough = Trial { built_for: 3, latency: 2, stalls: Some(1), ..Trial::PLAIN };
        let other = rough.simulate(&rough.follow(&program, top, &pragmas).unwrap().0, &program);
        assert_eq!(other.err(), outcome.err(), "{top}");
    }
    snapshot("hls", &format!("pragmas-{}", file.split('.').next().unwrap()), &all);
}

#[test]
fn loops_are_unrolled_and_pipelined() {
    check("loops.c");
}

#[test]
fn operators_and_functions_are_limited_and_bound() {
    check("operators.c");
}

#[test]
fn arrays_are_stored_as_asked_and_promises_are_checked() {
    check("arrays.c");
}

#[test]
fn every_spelling_is_read_or_warned_of() {
    check("spellings.cpp");
}

#[test]
fn a_loop_that_no_pass_has_unrolled_gets_a_warning() {
    let path = project("fixtures/hls/directives/loops.c");
    let (program, pragmas) = (read(&path), llvm::Clang::default().pragmas(&path).unwrap());
    let trial = Trial { optimized: false, ..Trial::PLAIN };
    let circuit = trial.follow(&program, "in_full", &pragmas).unwrap().0;
    assert_eq!(
        Vec::from_iter(circuit.warnings().iter().map(brief)),
        ["line 10: this pragma cannot be met: the passes that unroll loops have been left out"]
    );
}
