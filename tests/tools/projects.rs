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
    check_programs("--clang-arg -stdlib=libc++ --clang clang-19", |name| name == "sorts.cpp");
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
        (Shell::new(), fs::read_to_string(project("docs/front-ends.md")).unwrap());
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
