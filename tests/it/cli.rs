//! The command line: its help, its streams, its exit codes, and what it does with bad input.

use std::fs;
use std::io::Write;
use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

const LLVM: &str =
    "define i8 @half(i8 %x) {\n  %dead = mul i8 %x, %x\n  %y = sdiv i8 %x, 2\n  ret i8 %y\n}\n";

const ECHO: &str = "rvsdg 1
import @rv_input_u8: fn(i32) -> i8
import @rv_output: fn(i64)
lambda @main() -> i32 {
  %last, %mem, %io = theta [%x = i8 0, %mem, %io] {
    %x, %mem, %io = call @rv_input_u8(1), %mem, %io
    %wide = zext %x to i64
    %mem, %io = call @rv_output(%wide), %mem, %io
    %more = icmp ugt %x, 1
    repeat %more
  }
  %status = zext %last to i32
  yield %status, %mem, %io
}";

/// A folder to run commands in, with `half.ll` and `echo.rvsdg`.
struct Folder(TempDir);

impl Folder {
    fn new() -> Folder {
        let folder = Folder(tempfile::tempdir().unwrap());
        folder.write("half.ll", LLVM);
        folder.write("echo.rvsdg", ECHO);
        folder
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.0.path().join(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_rivus"));
        command.args(line.split(' ')).current_dir(self.0.path()).env("PATH", "");
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    fn pipe(&self, line: &str, input: &str) -> Output {
        let mut child = self.command(line).spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        child.wait_with_output().unwrap()
    }

    /// The standard output of a command that succeeds and says nothing else.
    #[track_caller]
    fn ok(&self, line: &str) -> String {
        let output = self.pipe(line, "");
        assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), ""));
        text(&output.stdout).to_owned()
    }

    #[track_caller]
    fn fails(&self, line: &str, status: i32, message: &str) {
        let output = self.pipe(line, "");
        let said = text(&output.stderr);
        assert!(said.starts_with("error: ") && said.contains(message), "{said}");
        assert_eq!(output.status.code(), Some(status));
    }
}

fn text(bytes: &[u8]) -> &str {
    std::str::from_utf8(bytes).unwrap()
}

#[test]
fn the_extension_picks_the_format() {
    let folder = Folder::new();
    assert_eq!(folder.ok("opt half.ll -O0 -o a.rvsdg"), "");
    assert!(folder.read("a.rvsdg").contains("%dead = mul %x, %x"));
    assert_eq!(folder.ok("opt a.rvsdg -p dne --verify-each --stats s.json -o b.ll"), "");
    assert!(folder.read("b.ll").contains("sdiv i8 %x, 2") && !folder.read("b.ll").contains("mul"));
    assert!(folder.read("s.json").contains("\"dne\""));
    assert_eq!(folder.ok("opt half.ll -O0"), folder.read("a.rvsdg"));
    assert_eq!(folder.ok("opt a.rvsdg -p dne --emit ll"), folder.read("b.ll"));
}

#[test]
fn standard_input_takes_either_format() {
    let folder = Folder::new();
    let graph = folder.ok("opt half.ll -O0");
    for input in [LLVM, &format!("; a comment\n\n{graph}")] {
        assert_eq!(text(&folder.pipe("opt - -O0", input).stdout), graph);
    }
}

#[test]
fn a_comment_may_hold_any_byte() {
    let folder = Folder::new();
    folder.write("latin.ll", [b"; caf\xe9\n", LLVM.as_bytes()].concat());
    assert_eq!(folder.ok("opt latin.ll"), folder.ok("opt half.ll"));
}

#[test]
fn bad_input_is_named_and_leaves_the_output_alone() {
    let folder = Folder::new();
    folder.write("out.ll", "precious");
    folder.write("syntax.ll", LLVM.replace("sdiv i8 %x,", "sdiv i8 %x"));
    folder.write("type.rvsdg", ECHO.replace("ugt %x, 1", "ugt %x, %wide"));
    folder.write("binary.ll", b"BC\xc0\xde\xff");
    folder.write("wide.ll", b"\xff\xfe;\0");
    folder.write("latin.ll", b"; caf\xe9\n@x = global [2 x i8] c\";\xe9\"");
    folder.write("code.c", "int x;");
    fs::File::create(folder.0.path().join("huge.ll")).unwrap().set_len((1 << 30) + 1).unwrap();
    for (file, message) in [
        ("syntax.ll", "syntax.ll:3:19"),
        ("syntax.ll", "%y = sdiv i8 %x 2"),
        ("type.rvsdg", "type.rvsdg:9:13"),
        ("type.rvsdg", "%more = icmp ugt %x, %wide"),
        ("binary.ll", "is LLVM bitcode"),
        ("wide.ll", "is in UTF-16"),
        ("latin.ll", "line 2, column 25 has the byte 0xe9"),
        ("huge.ll", "longer than the limit"),
        ("missing.ll", "cannot read missing.ll"),
        ("missing.c", "cannot read missing.c"),
        ("code.c", "apt install clang"),
    ] {
        folder.fails(&format!("opt {file} -o out.ll"), 1, message);
        assert_eq!(folder.read("out.ll"), "precious");
    }
    folder.fails("opt half.ll -o nowhere/out.ll", 1, "cannot write nowhere/out.ll");
}

#[test]
fn bad_usage_has_status_2() {
    let folder = Folder::new();
    folder.fails("opt half.ll -p nothing", 2, "no pass called `nothing`");
    folder.fails("opt half.ll -p dne --print-after cne", 2, "`cne`, which does not run");
    folder.fails("opt half.ll -O1 -p dne", 2, "cannot be used with");
    folder.fails("opt half.ll -O7", 2, "0..=3");
    folder.fails("opt half.ll -o out.exe", 2, "ends in none of .ll, .rvsdg, .dot, .svg and .html");
    folder.fails("run half.ll --entry half", 2, "takes (i8), and is given 0");
    folder.fails("run half.ll --entry half 256", 2, "`256` is no number of type i8");
}

#[cfg(unix)]
#[test]
fn links_and_permissions_survive_a_replacement() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = Folder::new();
    let [file, link] = ["file.rvsdg", "link.rvsdg"].map(|name| folder.0.path().join(name));
    folder.write("file.rvsdg", "old");
    fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&file, &link).unwrap();
    folder.ok("opt half.ll -o link.rvsdg");
    assert!(link.is_symlink() && folder.read("file.rvsdg").starts_with("rvsdg 1"));
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_closed_pipe_is_a_quiet_end() {
    let folder = Folder::new();
    folder.write("Input-P1-0", "0");
    for line in ["opt -", "run - --inputs .", "analyze -", "opt - -O0 --stats - -o kept.ll"] {
        let mut child = folder.command(line).spawn().unwrap();
        drop(child.stdout.take());
        child.stdin.take().unwrap().write_all(ECHO.as_bytes()).unwrap();
        let output = child.wait_with_output().unwrap();
        assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), ""));
    }
    assert!(folder.read("kept.ll").contains("@main"));

    folder.write("zero.ll", "define i32 @main() {\n  ret i32 0\n}");
    for (line, status) in [
        ("--help", 0),
        ("passes", 0),
        ("completions zsh", 0),
        ("opt half.ll --print-after-all", 0),
        ("mpc zero.ll -o . --asm --report kept.json", 0),
        ("opt missing.ll", 1),
    ] {
        let (reader, closed) = std::io::pipe().unwrap();
        drop(reader);
        let mut command = folder.command(line);
        let ended = command.stdout(closed.try_clone().unwrap()).stderr(closed).status().unwrap();
        assert_eq!(ended.code(), Some(status), "{line}");
    }
    assert!(folder.read("kept.json").contains("rounds"));
}

#[test]
fn every_command_has_examples() {
    let folder = Folder::new();
    let (mut pending, mut seen) = (vec![String::new()], 0);
    while let Some(command) = pending.pop() {
        let help = folder.ok(&format!("{command}--help"));
        let examples = help.split_once("Examples:").map_or("", |(_, examples)| examples);
        assert!(examples.contains(&format!("  rivus {}", command.trim())), "{help}");
        let rows = help.lines().skip_while(|&line| line != "Commands:").skip(1);
        let names = rows.map_while(|row| row.split_whitespace().next());
        pending
            .extend(names.filter(|&name| name != "help").map(|name| format!("{command}{name} ")));
        seen += 1;
    }
    assert!(seen >= 7);
    assert_eq!(folder.ok("--version"), format!("rivus {}\n", env!("CARGO_PKG_VERSION")));
    assert!(folder.ok("completions bash").contains("--print-after"));
}

#[test]
fn passes_are_listed_and_a_mistyped_one_is_guessed() {
    let folder = Folder::new();
    let list = folder.ok("passes");
    assert!(list.lines().any(|row| row.starts_with("dne ") && row.contains("removes")));
    let level = list.lines().find_map(|row| row.strip_prefix("O1 = ")).unwrap();
    assert_eq!(folder.ok(&format!("opt echo.rvsdg -p {level}")), folder.ok("opt echo.rvsdg -O1"));
    for (typed, meant) in [("inlien", "inline"), ("CNE", "cne"), ("loop_cell", "loop-cells")] {
        folder.fails(
            &format!("opt half.ll -p dne,{typed}"),
            2,
            &format!("did you mean `{meant}`?"),
        );
    }
    folder.fails("opt half.ll --without inlien", 2, "did you mean `inline`?");
    folder.fails("opt half.ll --print-after O2", 2, "that is a level");
    assert_eq!(folder.ok("opt half.ll -passes=cne,O0"), folder.ok("opt half.ll -p cne"));
    folder.fails("opt half.ll -p vectorize", 2, "the passes are cne, dne");
}

#[test]
fn print_after_shows_the_graph_at_that_point() {
    let folder = Folder::new();
    let [shared, swept] = ["cne", "cne,dne"].map(|p| folder.ok(&format!("opt half.ll -p {p}")));
    assert_ne!(shared, swept);
    let one = folder.pipe("opt half.ll -p cne,dne --print-after cne", "");
    assert_eq!(
        (text(&one.stdout), text(&one.stderr)),
        (&*swept, &*format!("; after cne\n{shared}\n"))
    );
    let all = folder.pipe("opt half.ll -p cne,dne --print-after-all", "");
    assert_eq!(text(&all.stderr), format!("; after cne\n{shared}\n; after dne\n{swept}\n"));
}

#[test]
fn colour_is_for_terminals_unless_forced() {
    let folder = Folder::new();
    for line in ["--help", "opt missing.ll", "opt half.ll -o x.exe"] {
        for force in ["", "1"] {
            let mut command = folder.command(line);
            let output =
                command.env_remove("NO_COLOR").env("CLICOLOR_FORCE", force).output().unwrap();
            let is_coloured = [output.stdout, output.stderr].concat().contains(&0x1b);
            assert_eq!(is_coloured, force == "1", "{line}");
        }
    }
}

#[test]
fn programs_may_be_untidy() {
    let folder = Folder::new();
    for (clean, untidy) in [("half.ll", "HALF.LL"), ("echo.rvsdg", "Echo.Rvsdg")] {
        let text = folder.read(clean).replace("  ", "\t").replace('\n', " \r\n\r\n");
        folder.write(untidy, format!("\u{feff}{text}"));
        assert_eq!(folder.ok(&format!("opt {untidy}")), folder.ok(&format!("opt {clean}")));
    }
}

#[test]
fn a_comment_ends_at_any_kind_of_line_end() {
    let folder = Folder::new();
    for name in ["half.ll", "echo.rvsdg"] {
        let clean = folder.ok(&format!("opt {name}"));
        folder.write(name, folder.read(name).replace('\n', " ; remark\r"));
        assert_eq!(folder.ok(&format!("opt {name}")), clean);
    }
}

#[test]
fn run_prints_a_functions_result() {
    let folder = Folder::new();
    assert_eq!(folder.ok("run half.ll --entry half -7"), "-3\n");
    folder.fails("run half.ll", 1, "no function `main`");
    folder.fails("run half.ll --entry half 1 --max-steps 1", 1, "--max-steps");
}

#[test]
fn input_files_may_be_untidy() {
    let folder = Folder::new();
    let warning = |text: &str| format!("warning: ./Input-P1-0:{text}\n");
    for (inputs, said) in [
        ("255 7 0", String::new()),
        ("\r\n 255\t+007\r\n\r\n0\r\n", String::new()),
        ("\u{feff}255 7 0", warning("1:1: MP-SPDZ would refuse a byte order mark (U+FEFF)")),
        ("255\u{a0}\n7 0", warning("1:4: MP-SPDZ would refuse a space outside ASCII (U+00A0)")),
        ("255 7 0\n8 9", warning("2:1: the program reads only 3 of the 5 values of party 1")),
    ] {
        folder.write("Input-P1-0", inputs);
        let run = folder.pipe("run echo.rvsdg --inputs .", "");
        assert_eq!((text(&run.stdout), text(&run.stderr)), ("255\n7\n0\n", &*said));
        assert!(run.status.success());
    }
}

#[test]
fn no_output_replaces_an_input() {
    let folder = Folder::new();
    let rule = "%r = add %x, 0\n=>\n%r = %x\n";
    folder.write("own.opt", rule);
    folder.write("Input-P1-0", "1");
    fs::hard_link(folder.0.path().join("half.ll"), folder.0.path().join("same.ll")).unwrap();
    folder.write("zero.ll", "define i32 @main() { ret i32 0 }");
    for line in [
        "opt half.ll -o half.ll",
        "opt half.ll -o ./same.ll",
        "opt half.ll --stats half.ll",
        "opt half.ll --rules own.opt --stats own.opt",
        "mpc zero.ll -o . --asm zero.ll",
        "mpc zero.ll -o . --run --inputs . --report Input-P1-0",
        "hls zero.ll --top main -o . --graph zero.ll",
        "hls zero.ll --top main -o . --cosim --vcd zero.ll",
    ] {
        folder.fails(line, 1, "would replace the input");
    }
    assert_eq!(
        [folder.read("half.ll"), folder.read("own.opt"), folder.read("Input-P1-0")],
        [LLVM, rule, "1"]
    );
}

#[test]
fn a_bad_input_file_is_named_with_the_position() {
    let folder = Folder::new();
    folder.fails("run echo.rvsdg --inputs .", 1, "cannot read party 1's input ./Input-P1-0");
    for (inputs, message) in [
        ("5 6", "echo.rvsdg:6:21: in `main`: ./Input-P1-0 is too short: the program needs value 3"),
        (
            "5\n  256",
            "Input-P1-0:2:3: value 2 of party 1, `256`, is outside the range of u8, 0 to 255",
        ),
        ("-1", "outside the range of u8"),
        (&"9".repeat(99), "outside the range of u8"),
        ("5 2.0", "Input-P1-0:1:3: value 2 of party 1, `2.0`, is not a decimal integer"),
        ("5,6", "holds a comma"),
        ("1\u{a0}000", "holds a no-break"),
        ("1\u{202f}000", "holds a no-break"),
        ("1", "the program ends with status 1"),
    ] {
        folder.write("Input-P1-0", inputs);
        folder.fails("run echo.rvsdg --inputs .", 1, message);
    }
}
