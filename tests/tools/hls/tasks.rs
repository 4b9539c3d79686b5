//! Loops that run side by side, through queues and through buffers that take turns.

use std::fs;
use std::process::Command;

use rivus::ir::{Node, Op};

use super::overlap::{XILINX, hls, run};
use super::{Trial, network, read, seeds};
use crate::files::project;

const SIMULATE: &str = "--cosim --simulator icarus";
const PORTS: [&str; 3] = ["--memory-latency 4", "--interface bram", "--interface axi"];

/// Each top function of the fixtures, with the cycles and the texts that the comment beside it gives.
fn tops() -> Vec<(&'static str, String, u64, Vec<String>)> {
    let of = |file: &'static str| {
        let top = |line: &str| {
            let (head, comment) = line.split_once("{ // ")?;
            let (name, (cycles, texts)) =
                (head.split([' ', '(', ')']).nth(1)?, comment.split_once(": ")?);
            Some((
                file,
                name.to_owned(),
                cycles.parse().ok()?,
                texts.split(" | ").map(Into::into).collect(),
            ))
        };
        Vec::from_iter(fs::read_to_string(project(file)).unwrap().lines().filter_map(top))
    };
    ["fixtures/hls/tasks.c", "fixtures/hls/tasks.cpp"].into_iter().flat_map(of).collect()
}

#[test]
fn loops_overlap_where_they_can() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(tops().len(), 26);
    for (file, top, most, texts) in tops() {
        let said = hls(
            &folder,
            &project(file),
            &format!("--top {top} {XILINX} --interface bram {SIMULATE}"),
        );
        let cycles = said.split(" cycles in 3 calls").next().unwrap().rsplit(' ').next().unwrap();
        assert!(cycles.parse::<u64>().unwrap() <= most, "{said}");
        assert!(texts.iter().all(|text| said.contains(text)), "{texts:?}: {said}");
        assert_eq!(
            said.contains("warning"),
            texts.iter().any(|it| it.contains("be met")),
            "{said}"
        );
        run(&folder, "verilator", &["--lint-only", &format!("{top}.v")]);
    }
}

#[test]
fn they_stay_right_under_stalls() {
    let folder = tempfile::tempdir().unwrap();
    let is_plain = |texts: &[String]| texts[0].starts_with("ram");
    for (seed, (file, top, ..)) in tops().into_iter().filter(|it| !is_plain(&it.3)).enumerate() {
        hls(
            &folder,
            &project(file),
            &format!("--top {top} {} {SIMULATE} --stalls {seed}", PORTS[seed % 3]),
        );
    }
}

#[test]
fn the_report_has_the_depths_and_the_estimate_the_overlap() {
    let folder = tempfile::tempdir().unwrap();
    for (top, name, kind, words) in
        [("uneven", "right", "queue", 32), ("reversed", "tile", "ram", 96)]
    {
        let flags =
            format!("--top {top} {XILINX} --interface bram {SIMULATE} --report report.json");
        hls(&folder, &project("fixtures/hls/tasks.c"), &flags);
        let text = fs::read_to_string(folder.path().join("report.json")).unwrap();
        let report: serde_json::Value = serde_json::from_str(&text).unwrap();
        let memory =
            report["memories"].as_array().unwrap().iter().find(|it| it["name"] == name).unwrap();
        assert!(
            memory["kind"] == kind && memory["words"] == words && memory["overlaps"] == true,
            "{memory}"
        );
        let [all, each] =
            [&report["cycles"], &report["estimate"]["cycles"]].map(|it| it.as_u64().unwrap());
        assert!(each.abs_diff(all / 3) <= each / 20, "{each}, {all}");
    }
}

#[test]
fn a_scratch_array_takes_turns() {
    let program = read(&project("fixtures/hls/tasks.c"));
    let cycles = |is_promised: bool| {
        let mut kernel = rivus::hls::isolate(&program, "promised").unwrap();
        rivus::hls::pipeline().run(&mut kernel).unwrap();
        let is_local = |&it: &Node| is_promised && matches!(kernel.op(it), Some(Op::Alloca { .. }));
        for tile in Vec::from_iter(kernel.nodes_within(kernel.root()).filter(is_local)) {
            kernel.set_note(tile, "hls.scratch", "").unwrap();
        }
        let circuit = rivus::hls::compile(kernel, "promised", &Default::default()).unwrap();
        Trial { stalls: Some(1), ..Trial::PLAIN }.simulate(&circuit, &program).unwrap();
        Trial { latency: 1, ..Trial::PLAIN }.simulate(&circuit, &program).unwrap().0
    };
    let [plain, promised] = [false, true].map(cycles);
    assert!(3 * promised < 2 * plain, "{promised}, {plain}");
}

/// The writer must not be left waiting at a queue that nobody reads any more. To read too much waits.
#[test]
fn a_reader_that_fails_is_found() {
    let folder = tempfile::tempdir().unwrap();
    let source = fs::read_to_string(project("fixtures/hls/tasks.cpp")).unwrap();
    for (top, [sound, faulty], help) in [
        ("checked", ["!= 7", "!= 45"], "so does call 1 of the circuit"),
        ("leaves", ["n / 2", "n + 1"], "the C fails too"),
    ] {
        fs::write(folder.path().join("fails.cpp"), source.replace(sound, faulty)).unwrap();
        let flags = format!("hls fails.cpp --top {top} -o . {SIMULATE}");
        let mut command = Command::new(env!("CARGO_BIN_EXE_rivus"));
        let output = command.args(flags.split(' ')).current_dir(&folder).output().unwrap();
        let said = String::from_utf8(output.stderr).unwrap();
        assert!(said.contains(help), "{said}");
    }
}

#[test]
fn random_networks_never_deadlock() {
    let folder = tempfile::tempdir().unwrap();
    let mut said = String::new();
    for seed in seeds(0..10) {
        let path = folder.path().join(format!("seed{seed}.{}", ["c", "cpp"][seed as usize % 2]));
        fs::write(&path, network::program(seed)).unwrap();
        let stalls = if seed % 5 < 3 { format!(" --stalls {seed}") } else { String::new() };
        let chip = if seed % 7 < 4 { XILINX } else { "--device ecp5" };
        said += &hls(
            &folder,
            &path,
            &format!("--top kernel {chip} {} {SIMULATE}{stalls}", PORTS[seed as usize % 3]),
        );
    }
    let counts = ["side by side", "take turns"].map(|it| said.matches(it).count());
    assert!(counts[0] > 0 && counts[1] > 0, "{counts:?}");
}
