//! What a circuit takes of a real chip: shared operators, the estimate, and Yosys's own count.

use std::fs;
use std::process::Command;

use rivus::hls::Circuit;

use super::command::functions;
use super::{Trial, assert_clean, read};
use crate::files::project;

#[test]
fn operators_and_functions_are_shared_as_the_comments_say() {
    let path = project("fixtures/hls/sharing.c");
    let program = read(&path);
    let kernels = functions(&path).into_iter().filter_map(|(name, _, text)| {
        Some((name, text.split("{ /* ").nth(1)?.split(" */").next()?.to_owned()))
    });
    let kernels: Vec<_> = kernels.collect();
    assert_eq!(kernels.len(), 11);
    for (name, expected) in kernels {
        let circuit = Trial::XILINX.compile(&program, &name).unwrap();
        let summary = circuit.report().to_string();
        let says = |end: &str| summary.contains(&format!(" {expected}{end}"));
        assert!(["\n", ",", " "].into_iter().any(says), "{name}: {summary}");
        assert_clean(&circuit);
        Trial::XILINX
            .simulate(&circuit, &program)
            .unwrap_or_else(|error| panic!("{name}: {error}"));
        let stalling = Trial { built_for: 2, latency: 3, stalls: Some(1), ..Trial::PLAIN };
        stalling.run(&program, &name).unwrap_or_else(|error| panic!("{name}: {error}"));
    }
}

/// The LUTs and the DSP blocks.
fn synthesize(circuit: &Circuit) -> [u64; 2] {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("kernel.v"), circuit.verilog()).unwrap();
    let script = "synth_xilinx -flatten -top kernel; tee -o cells.json stat -json";
    let status =
        Command::new("yosys").args(["-qp", script, "kernel.v"]).current_dir(&folder).status();
    assert!(status.unwrap().success());
    let text = fs::read_to_string(folder.path().join("cells.json")).unwrap();
    let rows = text.split("\"design\"").last().unwrap().lines().filter_map(|line| {
        let (cell, count) = line.trim().trim_end_matches(',').split_once("\": ")?;
        Some((&cell[1..], count.parse::<u64>().ok()?))
    });
    [&["LUT", "INV", "SRL"][..], &["DSP"]].map(|kinds| {
        rows.clone()
            .filter(|row| kinds.iter().any(|it| row.0.starts_with(it)))
            .map(|row| row.1)
            .sum()
    })
}

#[test]
fn small_kernels_are_lean_and_as_estimated() {
    for row in fs::read_to_string(project("fixtures/hls/lean/targets.csv")).unwrap().lines().skip(1)
    {
        let (name, bounds) = row.split_once(',').unwrap();
        let program = read(&project(format!("fixtures/hls/lean/{name}.c")));
        let circuit = Trial::XILINX.compile(&program, "kernel").unwrap();
        let (cycles, [luts, dsps]) =
            (Trial::XILINX.simulate(&circuit, &program).unwrap().0, synthesize(&circuit));
        let bounds = bounds.split(',').map(|bound| bound.parse::<u64>().unwrap());
        assert!(
            luts > 0 && bounds.zip([cycles, luts, dsps]).all(|(most, own)| own <= most),
            "{name}: {cycles} {luts} {dsps}"
        );
        let estimate = &circuit.report().estimate;
        assert_eq!((estimate.dsps, estimate.cycles), (dsps, Some(cycles)), "{name}");
        assert!(estimate.luts.abs_diff(luts) <= 20 + luts / 4, "{name}: {estimate}, but {luts}");
    }
}

#[test]
fn a_regular_loop_has_no_ready_signal() {
    let circuit =
        Trial::XILINX.compile(&read(&project("fixtures/hls/lean/matvec.c")), "kernel").unwrap();
    assert!(circuit.report().loops[1].is_static);
    let text = rivus::text::print(circuit.graph());
    // Only the outer loop's first stage waits, for the inner loop.
    assert_eq!(
        ["hw.buffer", "hw.stage", "hw.credit", "slots 0"].map(|it| text.matches(it).count()),
        [0, 1, 0, 2]
    );
}

#[test]
fn a_recurrence_through_a_product_is_cut_into_digits() {
    let program = read(&project("fixtures/hls/recurrences.c"));
    for top in ["filter", "generator", "hash", "guarded", "coupled"] {
        for trial in [Trial::XILINX, Trial { stalls: Some(1), ..Trial::PLAIN }] {
            let circuit = trial.compile(&program, top).unwrap();
            assert_eq!(circuit.report().loops[0].interval, 1, "{top} on {}", trial.device);
            trial.simulate(&circuit, &program).unwrap();
        }
    }
}
