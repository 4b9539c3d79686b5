//! Block RAM ports, AXI and streams, and what else is in the output folder.

use std::fs;
use std::process::Command;

use rivus::hls::{Interface, Simulator};
use tempfile::TempDir;

use super::command::functions;
use super::{Trial, assert_clean, read};
use crate::files::{fixtures, project};

/// Whether a command works in `folder`, and all that it says.
fn run(folder: &TempDir, program: &str, arguments: &[&str]) -> (bool, String) {
    let output = Command::new(program).args(arguments).current_dir(folder).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

fn hls(folder: &TempDir, source: &str, flags: &str) -> (bool, String) {
    let source = project(format!("fixtures/{source}"));
    let start = ["hls", source.to_str().unwrap(), "-o", "."].into_iter();
    run(folder, env!("CARGO_BIN_EXE_rivus"), &Vec::from_iter(start.chain(flags.split(' '))))
}

#[track_caller]
fn assert_works((works, said): (bool, String)) -> String {
    assert!(works, "{said}");
    said
}

#[test]
fn integer_c_is_covered_on_block_rams_and_on_a_bus() {
    let bus = Trial {
        interface: Interface::Axi,
        device: "ecp5",
        built_for: 4,
        latency: 6,
        stalls: Some(8),
        ..Trial::PLAIN
    };
    for (path, _) in fixtures("hls/programs") {
        let program = read(&project(&path));
        for trial in [Trial::XILINX, bus] {
            trial
                .run(&program, "kernel")
                .unwrap_or_else(|error| panic!("{path:?}, {trial:?}: {error}"));
        }
    }
}

#[test]
fn a_bus_is_clean_and_runs_in_verilator() {
    let program = read(&project("fixtures/hls/kernels/histogram.c"));
    let trial = Trial {
        interface: Interface::Axi,
        simulator: Simulator::Verilator,
        stalls: Some(3),
        ..Trial::XILINX
    };
    let circuit = trial.compile(&program, "kernel").unwrap();
    assert_clean(&circuit);
    trial.simulate(&circuit, &program).unwrap();
}

#[test]
fn pragmas_choose_port_by_port() {
    let (folder, mut all) =
        (tempfile::tempdir().unwrap(), functions(&project("fixtures/hls/pragmas.c")));
    let main = all.pop().unwrap().2;
    assert_eq!(all.len(), 10);
    for (name, line, text) in all {
        let (works, said) =
            hls(&folder, "hls/pragmas.c", &format!("--top {name} --cosim --stalls 1"));
        assert_eq!(works, main.contains(&name), "{said}");
        assert!(
            said.contains(text.split("/* ").nth(1).unwrap().split(" */").next().unwrap()),
            "{said}"
        );
        let names_line =
            (line + 1..line + 4).any(|line| said.contains(&format!("pragmas.c:{line}")));
        assert_eq!(names_line, !works || name.starts_with("unknown"), "{said}");
    }
    let verilog = fs::read_to_string(folder.path().join("each_its_own.v")).unwrap();
    for port in
        ["in_tdata", "[15:0] out_tdata", "table_a_word", "m_axi_far_araddr", "s_axi_control_wdata"]
    {
        assert!(verilog.split(");").next().unwrap().contains(port), "{port}");
    }
}

#[test]
fn a_pragma_that_has_no_effect_gets_a_warning() {
    let folder = tempfile::tempdir().unwrap();
    let source = "static int twice(int x) {\n#pragma HLS inlin off\nreturn 2 * x; }\n\
        int kernel(int x) {\n#pragma HLS PIPELINE II=0\nreturn twice(x); }";
    std::fs::write(folder.path().join("own.c"), source).unwrap();
    let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_rivus"));
    let output = command
        .args(["hls", "own.c", "--top=kernel", "-o."])
        .current_dir(&folder)
        .output()
        .unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(
        output.status.success() && said.matches("this pragma is left out").count() == 2,
        "{said}"
    );
    assert!(said.contains("own.c:2") && said.contains("own.c:5"), "{said}");
}

#[test]
fn a_pragma_belongs_to_its_own_function_and_reaches_fields() {
    let folder = tempfile::tempdir().unwrap();
    let source = "int before(int *a) { return a[1]; }
        struct span { int *data; long length; };
        int last(struct span a) {
        #pragma HLS interface m_axi port=a
          return a.data[a.length];
        }";
    fs::write(folder.path().join("two.c"), source).unwrap();
    for (top, is_on_bus) in [("before", false), ("last", true)] {
        assert_works(run(
            &folder,
            env!("CARGO_BIN_EXE_rivus"),
            &["hls", "two.c", "-o.", "--top", top],
        ));
        let verilog = fs::read_to_string(folder.path().join(format!("{top}.v"))).unwrap();
        assert_eq!(verilog.contains("m_axi_"), is_on_bus, "{top}");
    }
}

#[test]
fn a_reply_may_wait_for_its_request() {
    let folder = tempfile::tempdir().unwrap();
    assert_works(hls(&folder, "hls/packets.cpp", "--top ask --interface bram"));
    let server = project("fixtures/hls/server.v");
    assert_works(run(&folder, "iverilog", &["ask.v", server.to_str().unwrap()]));
    assert_eq!(assert_works(run(&folder, "vvp", &["-n", "a.out"])).lines().next(), Some("126"));
    let refusal = hls(&folder, "hls/packets.cpp", "--top either --interface bram").1;
    assert!(refusal.contains("not chosen at run time"), "{refusal}");
}

#[test]
fn an_hls_stream_is_a_port() {
    let folder = tempfile::tempdir().unwrap();
    for (source, top) in [
        ("hls/packets.cpp", "packets"),
        ("hls/packets.cpp", "drain"),
        ("vendor/filter.cpp", "kernel"),
    ] {
        let said = assert_works(hls(
            &folder,
            source,
            &format!("--top {top} --interface bram --cosim --stalls 2 --simulator icarus"),
        ));
        assert!(said.contains(", a stream"), "{said}");
    }
}

#[test]
fn the_test_bench_checks_a_circuit_without_rivus() {
    let folder = tempfile::tempdir().unwrap();
    let verdict = || {
        assert_works(run(&folder, "iverilog", &["kernel.v", "kernel_bench.v"]));
        run(&folder, "vvp", &["-n", "a.out"]).1.lines().last().unwrap().to_owned()
    };
    for interface in ["handshake", "bram", "axi"] {
        assert_works(hls(
            &folder,
            "hls/lean/dot16.c",
            &format!("--top kernel --interface {interface}"),
        ));
        assert_eq!(verdict(), "PASS: 1 calls");
        let path = folder.path().join("kernel.v");
        fs::write(
            &path,
            fs::read_to_string(&path).unwrap().replace("assign result = ", "assign result = 1 + "),
        )
        .unwrap();
        assert_eq!(verdict(), "FAIL in call 1");
    }
}

#[test]
fn the_driver_sets_and_reads_the_registers() {
    let folder = tempfile::tempdir().unwrap();
    assert_works(hls(&folder, "hls/bus.c", "--top histogram --interface axi"));
    let source = project("fixtures/hls/driver.c");
    assert_works(run(
        &folder,
        "cc",
        &["-Wall", "-Wextra", "-Werror", "-I.", source.to_str().unwrap()],
    ));
    let said = assert_works(run(&folder, folder.path().join("a.out").to_str().unwrap(), &[]));
    assert_eq!(said, "0=1 10=7 14=1 18=5 1c=2000 4 900000000 7\n");
}

#[test]
fn a_device_is_built_in_or_a_file() {
    let folder = tempfile::tempdir().unwrap();
    let with = |flags: &str| hls(&folder, "hls/lean/dot16.c", &format!("--top kernel {flags}"));
    assert!(
        with("--device virtex").1.contains("`virtex` is no file, and none of ice40, ecp5, xilinx7")
    );
    let own = fs::read_to_string(project("src/device/xilinx7.json")).unwrap();
    for (old, new, expected) in [
        ("[ 25, 18 ]", "[ 9, 9 ]", "estimate for own.json"),
        (
            "[ 25, 18 ]",
            "[ 25, 1 ]",
            "own.json describes no device: 1 is not from 8 to 64 at line 6",
        ),
        ("\"lut\"", "\"luts\"", "unknown field `luts`"),
        ("\"bits\": 16", "\"bits\": 2", "two widths or more, in rising order"),
    ] {
        fs::write(
            folder.path().join("own.json"),
            format!("\u{feff}{}", own.replace(old, new).replace('\n', "\r\n")),
        )
        .unwrap();
        let (works, said) = with("--device own.json --cosim");
        assert!(said.contains(expected) && works == expected.starts_with("estimate"), "{said}");
    }
    assert!(with("--device xilinx7 --clock-period 2").1.contains("a period of 2 ns cannot be met"));
}
