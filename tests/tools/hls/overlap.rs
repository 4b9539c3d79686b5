//! Calls of the top function that overlap.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::{Trial, kernel, seeds};
use crate::files::project;

pub(super) const XILINX: &str = "--device xilinx7 --clock-period 10";

pub(super) fn run(folder: &TempDir, program: &str, arguments: &[&str]) -> String {
    let output = Command::new(program).args(arguments).current_dir(folder).output().unwrap();
    let said = String::from_utf8([output.stderr, output.stdout].concat()).unwrap();
    assert!(output.status.success(), "{arguments:?}: {said}");
    said
}

pub(super) fn hls(folder: &TempDir, source: &Path, flags: &str) -> String {
    let start = ["hls", source.to_str().unwrap(), "-o", "."].into_iter();
    run(folder, env!("CARGO_BIN_EXE_rivus"), &Vec::from_iter(start.chain(flags.split(' '))))
}

/// Each top function of the fixture, with the cycles and the text that its comment gives.
fn tops() -> Vec<(String, u64, String)> {
    let source = fs::read_to_string(project("fixtures/hls/overlap.cpp")).unwrap();
    let top = |line: &str| {
        let (head, comment) = line.split_once("{ // ")?;
        let (name, (cycles, text)) = (head.split([' ', '(']).nth(1)?, comment.split_once(": ")?);
        Some((name.to_owned(), cycles.parse().ok()?, text.to_owned()))
    };
    source.lines().filter_map(top).collect()
}

#[test]
fn calls_follow_each_other_as_closely_as_they_can() {
    let (folder, source) = (tempfile::tempdir().unwrap(), project("fixtures/hls/overlap.cpp"));
    assert_eq!(tops().len(), 13);
    for (top, most, text) in tops() {
        let flags = format!("--top {top} {XILINX} --interface bram --cosim --simulator icarus");
        let said = hls(&folder, &source, &flags);
        let cycles = said.split(" cycles in 40 calls").next().unwrap().rsplit(' ').next().unwrap();
        assert!(cycles.parse::<u64>().unwrap() <= most && said.contains(&text), "{said}");
        assert_eq!(said.contains("cannot be met: the interval"), top == "slow", "{said}");
        run(&folder, "verilator", &["--lint-only", &format!("{top}.v")]);
    }
}

#[test]
fn they_stay_in_order_under_stalls() {
    let (folder, source) = (tempfile::tempdir().unwrap(), project("fixtures/hls/overlap.cpp"));
    for (seed, (top, ..)) in tops().into_iter().enumerate() {
        let ports = ["--interface bram", "--memory-latency 4"][seed % 2];
        hls(
            &folder,
            &source,
            &format!("--top {top} {ports} --cosim --simulator icarus --stalls {seed}"),
        );
    }
    hls(&folder, &source, "--top hosted --cosim --simulator verilator --stalls 1");
}

#[test]
fn axi_makes_one_call_at_a_time() {
    let (folder, source) = (tempfile::tempdir().unwrap(), project("fixtures/hls/overlap.cpp"));
    let said = hls(&folder, &source, "--top filter --interface axi --cosim --simulator icarus");
    assert!(
        said.contains("calls cannot overlap, since AXI4-Lite") && said.contains("cpp:13"),
        "{said}"
    );
}

#[test]
fn a_reset_ends_all_calls_and_restores_the_registers() {
    let (folder, source) = (tempfile::tempdir().unwrap(), project("fixtures/hls/overlap.cpp"));
    hls(&folder, &source, "--top hosted");
    run(&folder, "iverilog", &["hosted.v", project("fixtures/hls/overlap.v").to_str().unwrap()]);
    let said = run(&folder, "vvp", &["-n", "a.out"]);
    assert!(said.starts_with("3 6 9 idle 0, idle 1, 3 6 9 \n"), "{said}");
}

/// The random kernels, called again and again with nothing changed in between.
#[test]
fn random_calls_do_what_the_c_does() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("calls.c");
    for seed in seeds(0..4) {
        let pragma = if seed % 3 == 0 { "dataflow" } else { "pipeline" };
        let source = kernel::program(seed, false)
            .replace("uint32_t x = k,", &format!("#pragma HLS {pragma}\nuint32_t x = k,"))
            .replace("call < 3", "call < 8")
            .replace("call * 7 % 9", "call * 7 % 8")
            .replace("i < 64;", "i < 64 && call % 5 == 0;")
            .replace("a + call,", "a + call / 4,")
            .replace("seed >> 8", "seed >> call")
            .replace(
                "return x + y",
                "static uint16_t few[4];\nfor (int j = 0; j < n % 4; j++) few[j] += y + few[3 - j];\nreturn few[k & 3] + x + y",
            );
        fs::write(&path, source).unwrap();
        let Trial { period, built_for, latency, stalls, .. } = Trial::random(seed);
        let ports = ["handshake", "bram"][seed as usize / 2 % 2];
        let flags = format!(
            "--top kernel --interface {ports} --clock-period {period} --memory-latency {built_for} \
             --cosim --simulator icarus --simulated-latency {latency}{}",
            stalls.map(|it| format!(" --stalls {it}")).unwrap_or_default()
        );
        println!("seed {seed}");
        assert!(hls(&folder, &path, &flags).contains("calls overlap"));
    }
}
