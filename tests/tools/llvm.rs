//! The reader and the writer against clang and LLVM, versions 14 and 19.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use rivus::interp::Interpreter;
use rivus::ir::{Graph, verify};
use rivus::passes::{Level, Pipeline};
use rivus::{generate, llvm};
use tempfile::TempDir;

const UNOPTIMIZED: &str = "-O0 -Xclang -disable-O0-optnone";

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/llvm").join(name)
}

/// A folder in which programs are built and run.
struct Bench(TempDir);

impl Bench {
    fn new() -> Bench {
        Bench(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Runs the words of `command` on `file`.
    fn attempt(&self, command: &str, file: &Path) -> Output {
        let mut words = command.split_whitespace();
        let program = words.next().unwrap();
        let output = Command::new(program).args(words).arg(file).current_dir(&self.0).output();
        output.unwrap_or_else(|error| panic!("this test needs `{program}`: {error}"))
    }

    /// The same for a command that must succeed. Returns its standard output.
    fn tool(&self, command: &str, file: &Path) -> String {
        let Output { status, stdout, stderr } = self.attempt(command, file);
        assert!(
            status.success(),
            "{command} {}: {}",
            file.display(),
            String::from_utf8_lossy(&stderr)
        );
        String::from_utf8_lossy(&stdout).into_owned()
    }

    /// Has LLVM verify `module`, and returns its file.
    fn accepted(&self, version: u32, module: &str) -> PathBuf {
        let file = self.path("module.ll");
        fs::write(&file, module).unwrap();
        self.tool(&format!("llvm-as-{version} -o module.bc"), &file);
        file
    }

    /// What `module` prints and its exit status, when it is built and run.
    fn behaviour(&self, version: u32, module: &str) -> (String, Option<i32>) {
        self.tool(&format!("clang++-{version} -w -o program"), &self.accepted(version, module));
        let output = self.attempt("timeout 10", &self.path("program"));
        (String::from_utf8_lossy(&output.stdout).into_owned(), output.status.code())
    }

    fn check_round_trip(&self, version: u32, flags: &str, source: &Path) {
        let before = self.tool(&format!("clang-{version} -w {flags} -S -emit-llvm -o -"), source);
        let expected = self.behaviour(version, &before);
        assert!(!expected.0.is_empty(), "{} prints nothing", source.display());
        for level in [Level::O0, Level::O2, Level::O3] {
            let after = llvm::write(&optimized(&before, level)).unwrap();
            let case = format!("{}, clang-{version} {flags}, {level:?}", source.display());
            assert_eq!(self.behaviour(version, &after), expected, "{case}");
        }
    }
}

fn optimized(module: &str, level: Level) -> Graph {
    let mut graph = llvm::read("module.ll", module).unwrap_or_else(|error| panic!("{error}")).graph;
    verify(&graph).unwrap();
    Pipeline::new(level).run(&mut graph).unwrap();
    graph
}

#[test]
fn llvm_accepts_what_is_written_of_the_fixtures() {
    let bench = Bench::new();
    for path in fs::read_dir(fixture("")).unwrap().map(|entry| entry.unwrap().path()) {
        let Ok(source) = fs::read_to_string(&path) else { continue };
        let version = if path.ends_with("typed-pointers.ll") { 14 } else { 19 };
        bench.accepted(version, &source);
        for level in [Level::O0, Level::O2] {
            bench.accepted(version, &llvm::write(&optimized(&source, level)).unwrap());
        }
    }
}

#[test]
fn c_behaves_the_same() {
    for version in [14, 19] {
        for flags in [UNOPTIMIZED, "-O1 -Xclang -disable-llvm-passes -g", "-O3 -g"] {
            Bench::new().check_round_trip(version, flags, &fixture("programs/features.c"));
        }
    }
}

#[test]
fn cpp_behaves_the_same() {
    for (version, flags) in
        [(14, "-O0 -g"), (14, "-O2 -fno-exceptions"), (19, "-O0 -fno-exceptions"), (19, "-O2 -g")]
    {
        Bench::new().check_round_trip(version, flags, &fixture("programs/classes.cpp"));
    }
}

#[test]
fn csmith_programs_behave_the_same() {
    let bench = Bench::new();
    for seed in 1..=16 {
        bench.tool(&format!("csmith --seed {seed} --output"), &bench.path("random.c"));
        let (version, level) = ([19, 14][seed % 2], [UNOPTIMIZED, "-O2"][seed / 2 % 2]);
        bench.check_round_trip(
            version,
            &format!("{level} -I/usr/include/csmith"),
            &bench.path("random.c"),
        );
    }
}

#[test]
fn rustc_output_means_the_same() {
    let (bench, source) = (Bench::new(), fixture("programs/no_std.rs"));
    let main = "define i64 @main() {
          %values = alloca [4 x i64]
          store [4 x i64] [i64 1, i64 -1, i64 3, i64 4], ptr %values
          %hash = call i64 @run(ptr %values, i64 4, i64 9)
          ret i64 %hash
        }";
    // 4 + 9, 3 * 4, an overflow, and 1 * 4 are folded into the 1 that the reversal puts last.
    let expected = [13, 12, 4].into_iter().fold(1u64, |hash, value| hash.rotate_left(5) ^ value);
    for flags in ["-g", "-O"] {
        let rustc = format!(
            "rustc {flags} --edition 2024 --crate-type lib -C panic=abort --emit llvm-ir -o -"
        );
        let module = bench.tool(&rustc, &source) + main;
        for level in [Level::O0, Level::O2] {
            let graph = optimized(&llvm::write(&optimized(&module, level)).unwrap(), Level::O0);
            let exit = Interpreter::new(&graph).run("main", &[], &mut Vec::new()).unwrap();
            assert_eq!(exit.value.unwrap().to_u64(), Some(expected));
        }
    }
}

#[test]
fn generated_graphs_run_natively_as_they_are_interpreted() {
    let bench = Bench::new();
    let output = r#"
        @format = constant [6 x i8] c"%lld\0A\00"
        declare i32 @printf(ptr, ...)
        define void @rv_output(i64 %value) {
          call i32 (ptr, ...) @printf(ptr @format, i64 %value)
          ret void
        }"#;
    fs::write(bench.path("output.ll"), output).unwrap();
    // LLVM 19 cannot compile a wider funnel shift.
    let mut options = generate::Options::default();
    options.max_width = 128;
    for seed in 0..40 {
        let graph = generate::program(seed, &options).graph;
        let mut expected = Vec::new();
        Interpreter::new(&graph).run("main", &[], &mut expected).unwrap();
        let module = bench.accepted(19, &llvm::write(&graph).unwrap());
        let printed = bench.attempt("lli-19 -O0 --extra-module output.ll", &module).stdout;
        assert_eq!(String::from_utf8(printed), String::from_utf8(expected), "seed {seed}");
    }
}

#[test]
fn the_driver_passes_options_on_and_reads_bitcode() {
    let bench = Bench::new();
    fs::create_dir(bench.path("my headers")).unwrap();
    fs::write(bench.path("my headers/six.h"), "static int six(void) { return 6; }").unwrap();
    let source = "#include <rivus.h>\n#include <six.h>\nint main(void) { rv_output(six() * N); }";
    fs::write(bench.path("main.c"), source).unwrap();
    let mut clang = llvm::Clang::default();
    let refusal = clang.compile(&bench.path("main.c")).unwrap_err().to_string();
    assert!(refusal.contains("main.c:2:10") && refusal.contains("six.h"), "{refusal}");
    clang.include_dirs.push(bench.path("my headers"));
    clang.defines.push("N=7".to_owned());
    clang.path = Some("clang-19".into());
    let module = clang.compile(&bench.path("main.c")).unwrap();
    assert!(module.contains("call i32 @six") && !module.contains("noinline"), "{module}");
    fs::write(bench.path("seven.h"), "int seven(void) { return 7; }").unwrap();
    assert!(clang.compile(&bench.path("seven.h")).unwrap().contains("ret i32 7"));
    bench.accepted(19, &module);
    for module in [module, clang.compile(&bench.path("module.bc")).unwrap()] {
        let mut out = Vec::new();
        Interpreter::new(&optimized(&module, Level::O0)).run("main", &[], &mut out).unwrap();
        assert_eq!(out, b"42\n");
    }
}
