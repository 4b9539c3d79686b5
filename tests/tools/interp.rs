//! The interpreter against native runs of the same C.

use std::fs;
use std::path::Path;
use std::process::Command;

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn c_programs_print_what_they_do_natively() {
    let folder = tempfile::tempdir().unwrap();
    let native = folder.path().join("native");
    for name in ["calls.c", "formats.c", "library.c"] {
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/interp/c").join(name);
        output(Command::new("cc").arg(&source).args(["-w", "-lm", "-o"]).arg(&native));
        let expected = output(&mut Command::new(&native));
        let found = output(Command::new(env!("CARGO_BIN_EXE_rivus")).arg("run").arg(&source));
        assert_eq!(found, expected, "{name}");
    }
}

#[test]
fn files_are_read_but_written_only_in_memory() {
    const GOLDEN: &str = "1\n4\n9\n";
    let folder = tempfile::tempdir().unwrap();
    let (native, golden) = (folder.path().join("native"), folder.path().join("golden.dat"));
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/interp/streams/files.cpp");
    fs::write(&golden, GOLDEN).unwrap();
    let mut rivus = Command::new(env!("CARGO_BIN_EXE_rivus"));
    let found = output(rivus.arg("run").arg(&source).current_dir(&folder));
    assert_eq!(fs::read_to_string(&golden).unwrap(), GOLDEN);
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    output(Command::new("clang++-19").arg(&source).arg("-o").arg(&native));
    assert_eq!(found, output(Command::new(&native).env("LC_ALL", "C").current_dir(&folder)));
}

#[test]
fn no_command_is_run() {
    let folder = tempfile::tempdir().unwrap();
    for command in ["touch made", "diff a b > made", "diff a b; touch made"] {
        let text =
            format!("int system(const char *); int main() {{ return system({command:?}); }}");
        fs::write(folder.path().join("a.c"), text).unwrap();
        let mut rivus = Command::new(env!("CARGO_BIN_EXE_rivus"));
        let messages = rivus.args(["run", "a.c"]).current_dir(&folder).output().unwrap().stderr;
        assert!(String::from_utf8_lossy(&messages).contains("cannot be run"), "{command}");
        assert!(!folder.path().join("made").exists());
    }
}
