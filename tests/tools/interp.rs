//! The interpreter against native runs of the same C.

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
