//! `rivus mpc`, on a workload that needs no clang.

use std::fs;
use std::path::Path;

use crate::common::{project, rivus};

const AUCTION: &str = "fixtures/mpc/workloads/auction";

/// The exit status, standard output and standard error of a run on `inputs`.
fn auction(out: &Path, inputs: &Path, extra: &[&str]) -> (Option<i32>, String, String) {
    let (source, out, inputs) =
        (format!("{AUCTION}/auction.ll"), out.to_str().unwrap(), inputs.to_str().unwrap());
    let run = rivus(&[&["mpc", &source, "-o", out, "--run", "--inputs", inputs], extra].concat());
    (
        run.status.code(),
        String::from_utf8(run.stdout).unwrap(),
        String::from_utf8(run.stderr).unwrap(),
    )
}

#[test]
fn compiles_runs_and_reports() {
    let out = tempfile::tempdir().unwrap();
    let (report, listing) = (out.path().join("report.json"), out.path().join("auction.s"));
    let extra = ["--report", report.to_str().unwrap(), "--asm", listing.to_str().unwrap()];
    let (status, printed, summary) = auction(out.path(), Path::new(AUCTION), &extra);
    assert_eq!(
        (status, printed),
        (Some(0), fs::read_to_string(project(AUCTION).join("expected.txt")).unwrap())
    );

    let report: serde_json::Value = serde_json::from_slice(&fs::read(report).unwrap()).unwrap();
    assert!(summary.starts_with(&format!("rounds: {}, ", report["rounds"])), "{summary}");
    assert!(summary.contains("auction.c:16"), "{summary}");
    assert!(report["registers"]["sb"].as_u64().unwrap() > 0);
    let schedule = fs::read_to_string(out.path().join("Programs/Schedules/auction.sch")).unwrap();
    assert!(schedule.contains(&format!("auction-0:{}\n", report["instructions"])), "{schedule}");
    let ands =
        fs::read_to_string(listing).unwrap().lines().filter(|line| line.contains(" ands ")).count();
    assert_eq!(report["rounds"], ands + 2, "one round of inputs, one of outputs, and the gates");
}

#[test]
fn bad_inputs_are_named_and_leave_no_stale_tape() {
    let folder = tempfile::tempdir().unwrap();
    let (out, tape) = (folder.path(), folder.path().join("Programs/Bytecode/auction-0.bc"));
    fs::create_dir_all(tape.parent().unwrap()).unwrap();
    fs::write(&tape, "old").unwrap();
    fs::copy(project(AUCTION).join("Input-P0-0"), out.join("Input-P0-0")).unwrap();
    let mut messages = String::new();
    for contents in [None, Some("1 2 3\n"), Some("1\n2 -3\n")] {
        contents.inspect(|contents| fs::write(out.join("Input-P1-0"), contents).unwrap());
        let (status, printed, message) = auction(out, out, &[]);
        assert_eq!((status, printed.as_str()), (Some(1), ""));
        messages += &message.replace(out.to_str().unwrap(), "DIR");
    }
    crate::common::snapshot("mpc", "bad-inputs", &messages);
    let after_failure = fs::read(&tape).unwrap();
    assert_eq!(auction(out, Path::new(AUCTION), &[]).0, Some(0));
    assert_eq!(after_failure, fs::read(tape).unwrap());
}

#[test]
fn a_compile_that_fails_puts_the_old_schedule_aside() {
    let folder = tempfile::tempdir().unwrap();
    let (out, source) = (folder.path(), folder.path().join("auction.ll"));
    assert_eq!(auction(out, Path::new(AUCTION), &[]).0, Some(0));
    let schedule = out.join("Programs/Schedules/auction.sch");
    let old = fs::read(&schedule).unwrap();
    fs::write(&source, "define").unwrap();
    let run = rivus(&["mpc", source.to_str().unwrap(), "-o", out.to_str().unwrap()]);
    assert_eq!((run.status.code(), schedule.exists()), (Some(1), false));
    assert_eq!(fs::read(schedule.with_added_extension("stale")).unwrap(), old);
}
