//! Whole projects through the command: several files, C++ and its library, other targets, MLIR.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::files::{fixtures, project, snapshot};

const FILTER: &str = "filter/filter.cpp filter/weights.c filter/bench.cpp";
const FILTERED: &str = "63 15\n126 14\n2\n";

/// Runs commands in `fixtures/projects`. `OUT` in one is a folder for what it writes.
struct Shell(TempDir);

impl Shell {
    fn new() -> Shell {
        Shell(TempDir::new().unwrap())
    }

    /// Whether the words of `line` succeed, and their output and messages.
    fn attempt(&self, line: &str) -> (bool, String, String) {
        let mut words =
            line.split(' ').map(|it| it.replace("OUT", &self.0.path().to_string_lossy()));
        let program = words.next().unwrap();
        let mut command =
            Command::new(if program == "rivus" { env!("CARGO_BIN_EXE_rivus") } else { &program });
        command.args(words).current_dir(project("fixtures/projects")).env("RIVUS_INPUTS", ".");
        let output =
            command.output().unwrap_or_else(|error| panic!("this test needs `{program}`: {error}"));
        let [out, messages] =
            [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        (output.status.success(), out, messages)
    }

    #[track_caller]
    fn run(&self, line: &str) -> String {
        let (is_done, out, messages) = self.attempt(line);
        assert!(is_done, "{line}\n{messages}");
        out
    }

    /// The interpreter and both back ends print `expected`.
    #[track_caller]
    fn check(&self, input: &str, expected: &str) {
        for command in
            ["run", "mpc -o OUT --run", "hls -o OUT --top kernel --cosim --simulator icarus"]
        {
            let line = format!("rivus {command} {input} --inputs .");
            assert_eq!(self.run(&line), expected, "{line}");
        }
    }

    /// The ports of the module in `file` that carry arguments and the result.
    fn ports(&self, file: &str) -> String {
        let verilog = fs::read_to_string(self.0.path().join(file)).unwrap();
        let head = verilog.lines().take_while(|line| !line.starts_with(");"));
        let is_shown = |line: &&str| {
            ["module", "_in,", "result", "_answer_data"].iter().any(|it| line.contains(it))
        };
        head.filter(is_shown).map(|line| format!("{line}\n")).collect()
    }
}

/// Each of these programs against its native build.
fn check_programs(options: &str, is_chosen: impl Fn(&str) -> bool) {
    let shell = Shell::new();
    for (path, _) in fixtures("projects/programs") {
        let name = path.file_name().unwrap().to_str().unwrap();
        if is_chosen(name) {
            shell.run(&format!("clang++-19 -w -I../../include programs/{name} -o OUT/native"));
            shell.check(format!("programs/{name} {options}").trim_end(), &shell.run("OUT/native"));
        }
    }
}

#[test]
fn cpp_and_its_library_do_as_they_do_natively() {
    check_programs("", |_| true);
}

#[test]
fn so_they_do_with_other_targets_and_libraries() {
    check_programs("--clang-arg -m32", |name| ["heap.cpp", "structs.cpp"].contains(&name));
    check_programs("--clang-arg -stdlib=libc++ --clang clang-19", |name| name == "heap.cpp");
    check_programs("--clang clang-14 --clang-arg -std=c++17", |name| name == "structs.cpp");
}

#[test]
fn ports_are_the_same_in_every_calling_convention() {
    let (shell, mut all) = (Shell::new(), Vec::new());
    for target in
        ["x86_64-linux", "i686-linux", "arm64-apple-macos", "armv7-none-eabi", "riscv32", "wasm32"]
    {
        let options = format!("--clang-arg=--target={target} --clang-arg=-ffreestanding");
        let line = format!("rivus hls conventions.c --top kernel -o OUT --cosim {options}");
        assert_eq!(shell.run(&line), "4\n6\n8\n", "{target}");
        all.push(shell.ports("kernel.v"));
    }
    all.iter().for_each(|ports| assert_eq!(ports, &all[0]));
    shell.run("rivus hls programs/structs.cpp --top kernel -o OUT");
    snapshot("projects", "ports", &(all.remove(0) + &shell.ports("kernel.v")));
}

#[test]
fn files_are_linked_in_every_command() {
    let shell = Shell::new();
    assert_eq!(shell.run(&format!("rivus run {FILTER} --clang-arg -std=c++20")), FILTERED);
    assert!(shell.run(&format!("rivus analyze {FILTER}")).contains("dsp::fir\n"));
    for version in [14, 19] {
        shell.run(&format!("rivus opt {FILTER} --clang clang-{version} -o OUT/all.ll"));
        shell.run(&format!("llvm-as-{version} OUT/all.ll"));
        shell.run(&format!("clang++-{version} -w OUT/all.ll -o OUT/all"));
        assert_eq!(shell.run("OUT/all"), FILTERED);
    }
    shell.run("rivus opt filter/weights.c -o OUT/weights.rvsdg");
    let files = FILTER.replace("filter/weights.c", "OUT/weights.rvsdg");
    for (top, module) in [("fir(dsp::Sample)", "fir"), ("dsp::fir(std::array<int,4>&)", "dsp_fir")]
    {
        assert_eq!(shell.run(&format!("rivus hls {files} --top {top} -o OUT --cosim")), FILTERED);
        assert!(shell.ports(&format!("{module}.v")).starts_with(&format!("module {module} (")));
    }
    assert_eq!(shell.run(&format!("rivus run {FILTER} --entry weight -3")), "3\n");
}

#[test]
fn messages_speak_of_the_source() {
    let shell = Shell::new();
    let lines = [
        &format!("hls {FILTER} --top fir -o OUT"),
        &format!("run {FILTER} faulty/library.cpp"),
        "run filter/filter.cpp filter/bench.cpp",
        "hls faulty/library.cpp --top average -o OUT",
        "hls faulty/library.cpp --top grow -o OUT",
        "hls faulty/library.cpp --top kept -o OUT",
        "hls faulty/library.cpp --top chained -o OUT",
        "hls faulty/library.cpp --top call -o OUT",
        "hls faulty/library.cpp --top cal -o OUT",
        "run faulty/library.cpp --inputs .",
        "mpc faulty/library.cpp -o OUT",
        "mpc faulty/library.cpp -o OUT -O0",
        "opt faulty/library.cpp -o OUT/a.ll",
    ];
    let said = |line| format!("$ {line}\n{}\n", shell.attempt(&format!("rivus {line}")).2);
    snapshot("projects", "messages", &lines.map(said).concat());
}

#[test]
fn mlir_comes_in_as_the_manual_says() {
    let (shell, manual) =
        (Shell::new(), fs::read_to_string(project("docs/reference/front-ends.md")).unwrap());
    let manual = manual.replace(" \\\n    ", " ");
    for (name, expected) in [("dot", "513\n"), ("matmul", "679\n")] {
        for line in manual.lines().filter(|line| line.starts_with("mlir-")) {
            let line = line.replace("kernel.mlir", &format!("{name}.mlir"));
            shell.run(
                &line.replace("lowered.", "OUT/lowered.").replace("kernel.ll", "OUT/kernel.ll"),
            );
        }
        shell.check("OUT/kernel.ll mlir-bench.c", expected);
    }
}

#[test]
fn rust_functions_go_by_their_paths() {
    let shell = Shell::new();
    let flags = "--crate-type=lib -Cpanic=abort -Copt-level=1 -Clink-dead-code -g --emit=llvm-ir";
    shell.run(&format!("rustc {flags} checksum.rs -o OUT/checksum.ll"));
    shell.run("rivus hls OUT/checksum.ll --top sums::weighted -o OUT");
    assert!(shell.ports("sums_weighted.v").contains("words_answer_data"));
}

#[test]
fn rust_copies_slices_with_debug_assertions() {
    let shell = Shell::new();
    let flags = "--edition 2024 --crate-type=lib -Cpanic=abort -Copt-level=0 --emit=llvm-ir";
    shell.run(&format!("rustc {flags} slices.rs -o OUT/slices.ll"));
    shell.check("OUT/slices.ll", "3421\n");
}

#[test]
fn our_algorithms_agree_with_the_librarys() {
    let shell = Shell::new();
    let printed = |options: &str| {
        shell.run(&format!("clang++-19 {options} every_length.cpp -o OUT/native"));
        shell.run("OUT/native")
    };
    let expected = printed("-std=c++11");
    for options in ["-std=c++11", "-std=c++20 -stdlib=libc++"] {
        assert!(printed(&format!("{options} -I../../include/std")) == expected, "{options}");
    }
}

#[test]
fn a_test_bench_prints_with_cout() {
    let (shell, file) = (Shell::new(), "../interp/streams/printing.cpp");
    shell.run(&format!("clang++-19 {file} -o OUT/native"));
    assert_eq!(shell.run(&format!("rivus run {file}")), shell.run("OUT/native"));
}

/// What the command prints, and its error.
fn outcome(shell: &Shell, line: &str) -> String {
    let (_, out, messages) = shell.attempt(&format!("rivus {line} -o OUT --inputs ."));
    let error = messages.find("error: ").map_or("", |start| &messages[start..]);
    format!("$ {line}\n{out}{error}\n")
}

#[test]
fn a_path_that_never_returns_stops_both_back_ends_at_its_line() {
    let (shell, mut log) = (Shell::new(), String::new());
    for how in 0..=5 {
        let level = if how % 2 == 0 { "" } else { " -O0" };
        for command in ["mpc --run", "hls --top kernel --cosim --stalls 1"] {
            log += &outcome(&shell, &format!("{command} failing/checks.cpp -DHOW={how}{level}"));
        }
    }
    let verilog = fs::read_to_string(shell.0.path().join("kernel.v")).unwrap();
    log.extend(verilog.split_inclusive('\n').filter(|line| line.contains(" error")));
    snapshot("projects", "failures", &log);
}

#[test]
fn rust_works_at_every_level_and_panics_at_its_line() {
    let shell = Shell::new();
    let compile = |options: &str| {
        let flags = "--edition 2024 --crate-type=lib -Cpanic=abort -Cdebuginfo=1 --emit=llvm-ir";
        shell.run(&format!("rustc {flags} {options} failing/ranks.rs -o OUT/ranks.ll"));
    };
    for level in ["0", "1", "2", "3", "z"] {
        compile(&format!("-Copt-level={level}"));
        // The magnitudes add up to 558, and 4 is above six of the numbers.
        shell.check("OUT/ranks.ll", "145\n");
    }
    compile("-Copt-level=1 --cfg panics");
    let commands = ["mpc --run", "hls --top kernel --cosim"];
    snapshot(
        "projects",
        "panics",
        &commands.map(|it| outcome(&shell, &format!("{it} OUT/ranks.ll"))).concat(),
    );
}

#[test]
fn the_types_of_vitis_give_the_bits_that_xilinx_headers_do() {
    let shell = Shell::new();
    shell.run("clang++-19 -I../../include/vendor ../vendor/numbers.cpp -o OUT/numbers");
    assert_eq!(
        shell.run("OUT/numbers"),
        fs::read_to_string(project("fixtures/vendor/numbers.txt")).unwrap()
    );
}

#[test]
fn a_kernel_for_vitis_has_ports_of_its_widths() {
    let shell = Shell::new();
    shell.run("clang++-19 -I../../include/vendor ../vendor/filter.cpp -o OUT/native");
    let printed =
        shell.run("rivus hls ../vendor/filter.cpp --top kernel -o OUT --cosim --simulator icarus");
    assert_eq!(printed, shell.run("OUT/native"));
    snapshot("projects", "vitis-ports", &shell.ports("kernel.v"));
}

#[test]
fn ap_int_takes_the_logic_of_bit_int() {
    let shell = Shell::new();
    for name in ["sum", "dot", "byte"] {
        let [own, plain] = ["ap", "plain"].map(|kind| {
            let line = format!("rivus hls ../vendor/twins.cpp --clang clang-19 --top {kind}_{name} -o OUT --report -");
            serde_json::from_str::<serde_json::Value>(&shell.run(&line)).unwrap()["operators"].clone()
        });
        assert_eq!(own, plain, "{name}");
    }
    let wide =
        shell.run("rivus hls ../vendor/twins.cpp --clang clang-19 --top ap_wide -o OUT --report -");
    assert!(wide.contains("\"memories\": []") && wide.contains("\"add\": 1"), "{wide}");
}
