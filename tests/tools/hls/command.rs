//! `rivus hls`: its report, its refusals, and what `--cosim` finds.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use rivus::text;
use serde_json::Value;
use tempfile::TempDir;

use super::{Trial, read};
use crate::files::{project, snapshot};

/// `rivus hls` on copy.c, in a folder of its own.
struct Copy {
    folder: TempDir,
    command: Command,
}

impl Copy {
    fn new(call: &str) -> Copy {
        let (folder, mut command) =
            (tempfile::tempdir().unwrap(), Command::new(env!("CARGO_BIN_EXE_rivus")));
        command.current_dir(&folder).arg("hls").arg(project("fixtures/hls/copy.c"));
        command.args(["--top", "kernel", "-o", "out", "--cosim", &format!("-DCALL={call}")]);
        Copy { folder, command }
    }

    /// What a run that must fail says.
    fn fault(mut self) -> String {
        let output = self.command.output().unwrap();
        assert_eq!((output.status.code(), &*output.stdout), (Some(1), &b""[..]));
        String::from_utf8(output.stderr).unwrap()
    }

    /// Puts a script in the place of `iverilog` that first spoils the circuit with `sed`.
    fn spoiled(mut self, edit: &str) -> Copy {
        let (script, path) = (self.folder.path().join("iverilog"), std::env::var("PATH").unwrap());
        let text = format!(
            "[ -f circuit.v ] && sed -i \"{edit}\" circuit.v\nPATH='{path}' exec iverilog \"$@\"\n"
        );
        // Another thread's child must not inherit the script while it is open for writing.
        fs::write(script.with_extension("txt"), format!("#!/bin/sh\n{text}")).unwrap();
        assert!(
            Command::new("cp")
                .arg(script.with_extension("txt"))
                .arg(&script)
                .status()
                .unwrap()
                .success()
        );
        fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();
        self.command.env("PATH", format!("{}:{path}", self.folder.path().display()));
        self
    }
}

#[track_caller]
fn assert_says(message: &str, expected: &str) {
    assert!(message.contains(expected), "{message}");
}

#[test]
fn the_back_ends_own_passes_can_be_watched_and_left_out() {
    let mut copy = Copy::new("0");
    copy.command.args(["--without", "heads", "--print-after", "carry"]);
    let said = String::from_utf8(copy.command.output().unwrap().stderr).unwrap();
    assert!(said.contains("; after carry"), "{said}");
    let mut copy = Copy::new("0");
    copy.command.args(["--without", "heads", "--print-after", "heads"]);
    let said = String::from_utf8(copy.command.output().unwrap().stderr).unwrap();
    assert!(said.contains("`heads`, which does not run"), "{said}");
}

#[test]
fn a_run_writes_its_files_and_prints_what_main_does() {
    let Copy { folder, mut command } = Copy::new("kernel(a, b, 8) + kernel(a, a + 4, 4)");
    let output = command
        .args(["--report", "r.json", "--vcd", "w.vcd", "--graph", "g.rvsdg"])
        .output()
        .unwrap();
    assert_eq!((output.status.code(), &*output.stdout), (Some(0), &b"212\n"[..]));
    let file = |name: &str| fs::read_to_string(folder.path().join(name)).unwrap();
    assert_says(&file("out/kernel.v"), "output wire [31:0] from_read_address");
    assert_says(&file("w.vcd"), "to_write_data");
    assert!(text::parse("g.rvsdg", &file("g.rvsdg")).unwrap().is_hardware());
    let report: Value = serde_json::from_str(&file("r.json")).unwrap();
    assert_eq!((&report["calls"], &report["loops"][0]["line"]), (&2.into(), &6.into()));
    snapshot("hls", "report", &(file("r.json") + &String::from_utf8(output.stderr).unwrap()));
}

#[test]
fn a_wrong_call_is_named() {
    for (call, expected) in [
        ("kernel(a, a + 1, 4)", "pointers overlap: `to[0]` and `from[1]` are one place"),
        ("kernel(a, b, 9)", "copy.c:6:39: in `kernel`: read of 4 bytes is out of bounds"),
        ("kernel(a, a + 1, 4)", "help: `to` and `from` are memories of their own"),
        ("kernel(a, 0, 1)", "in `kernel`: write of 4 bytes through a null pointer"),
        ("kernel(a, (int *)((char *)b + 1), 1)", "in `kernel`: an access is misaligned"),
        (
            "(__builtin_memset((int *)((char *)b + 2), 0, 4), 0)",
            "in `main`: an access is misaligned",
        ),
        ("0", "`main` never calls `kernel`"),
    ] {
        assert_says(&Copy::new(call).fault(), expected);
    }
}

#[test]
fn the_temporary_folder_may_have_a_space() {
    for simulator in ["icarus", "verilator"] {
        let Copy { folder, mut command } = Copy::new("kernel(a, b, 8)");
        fs::create_dir(folder.path().join("a b")).unwrap();
        command.env("TMPDIR", folder.path().join("a b")).args(["--simulator", simulator]);
        let output = command.output().unwrap();
        assert_eq!(output.stdout, b"108\n", "{}", String::from_utf8_lossy(&output.stderr));
    }
}

#[test]
fn an_endless_program_is_stopped() {
    let mut endless = Copy::new("({ while (1) {} 0; })");
    endless.command.args(["--max-steps", "1000"]);
    assert_says(&endless.fault(), "--max-steps allows more");
}

#[test]
fn a_wrong_circuit_is_named() {
    for (edit, expected) in [
        ("s/assign result = /&1 + /", "the circuit returns 109, and the C 108"),
        ("s/assign to_write_data = /&-/", "the circuit leaves -2 in `to[0]`, and the C 2"),
        ("s/assign to_write_address = /&1 + /", "writes `to[8]`, which is out of bounds"),
        ("s/assign from_read_address = /&-1 + /", "reads `from[-1]`, which is out of bounds"),
        ("s/assign to_write_data = /&1'bx + /", "the port `to_write_data` is unknown (X)"),
        ("s/assign has_room = /&0 \\& /", "the circuit is in deadlock"),
    ] {
        let fault = Copy::new("kernel(a, b, 8)").spoiled(edit).fault();
        assert_says(&fault, "in call 1 of `kernel`, ");
        assert_says(&fault, expected);
    }
}

#[test]
fn an_overflow_wraps_around_with_a_warning() {
    let output = Copy::new("(a[0] = 2147483647, kernel(a, b, 1), b[0])").command.output().unwrap();
    assert_eq!(output.stdout, b"-2147483648\n");
    assert_says(
        &String::from_utf8(output.stderr).unwrap(),
        "warning: the program has a signed overflow",
    );
}

#[test]
fn a_missing_simulator_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let program = text::print(&read(&project("fixtures/hls/programs/names.c")));
    fs::write(folder.path().join("names.rvsdg"), program).unwrap();
    let mut command = Command::new(env!("CARGO_BIN_EXE_rivus"));
    command.current_dir(&folder).env("PATH", "").args([
        "hls",
        "names.rvsdg",
        "--top",
        "kernel",
        "-o",
        ".",
        "--cosim",
    ]);
    let fault = Copy { folder, command }.fault();
    assert_says(&fault, "needs `iverilog` or `verilator`");
    assert_says(&fault, "apt install iverilog");
}

/// Each function that `path` defines, with its first line and its text.
pub fn functions(path: &Path) -> Vec<(String, usize, String)> {
    let (source, mut line) = (fs::read_to_string(path).unwrap(), 1);
    let function = |text: &str| {
        let first = line;
        line += text.lines().count() + 1;
        let name = text.split_once('(')?.0.rsplit([' ', '*']).next()?;
        Some((name.to_owned(), first, text.to_owned()))
    };
    source.split("\n\n").map(function).skip(1).flatten().collect()
}

#[test]
fn what_cannot_be_hardware_is_refused_at_its_line() {
    let path = project("fixtures/hls/refused.c");
    let (program, functions) = (read(&path), functions(&path));
    assert_eq!(functions.len(), 10);
    for (name, first, text) in functions {
        for optimized in [false, true] {
            let error =
                Trial { optimized, ..Trial::PLAIN }.compile(&program, &name).map(drop).unwrap_err();
            assert_says(
                error.message(),
                text.split("/* ").nth(1).unwrap().split(" */").next().unwrap(),
            );
            assert_eq!(error.line().map(|at| at.line as usize), Some(first + 1), "{name}");
        }
    }
}

#[test]
fn loops_have_the_intervals_in_their_names() {
    let path = project("fixtures/hls/loops.c");
    let (program, mut reports) = (read(&path), String::new());
    for (name, ..) in functions(&path) {
        let circuit = Trial::PLAIN.compile(&program, &name).unwrap();
        let (report, expected) = (circuit.report(), name.rsplit('_').next().unwrap());
        assert_eq!(report.loops.last().unwrap().interval.to_string(), expected, "{report}");
        reports += &report.to_string();
    }
    snapshot("hls", "loops", &reports);
}

#[test]
fn a_shorter_clock_cuts_logic_into_more_stages() {
    let program = read(&project("fixtures/hls/loops.c"));
    let latencies = [10.0, 20.0, 1000.0].map(|period| {
        let circuit = Trial { period, ..Trial::PLAIN }.compile(&program, "parallel_1").unwrap();
        circuit.report().loops[0].latency
    });
    assert!(latencies[0] > latencies[1] && latencies[1] > latencies[2], "{latencies:?}");
    assert_eq!(latencies[2], 11);
}
