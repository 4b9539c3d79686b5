//! What the tests of every topic share.

use std::fs;
use std::path::{Path, PathBuf};

use rivus::ir::Graph;

/// `relative`, under the top of the project.
pub fn project(relative: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
}

/// The graph in `text`, which may leave out the version line.
#[track_caller]
pub fn parse(text: &str) -> Graph {
    let has_version = text.lines().any(|line| line.contains("rvsdg 1"));
    let version = if has_version { "" } else { "rvsdg 1 " };
    match rivus::text::parse("test.rvsdg", &format!("{version}{text}")) {
        Ok(graph) => graph,
        Err(error) => panic!("{error}"),
    }
}

/// The path from the top of the project, and the text, of each file directly in `fixtures/<topic>`.
pub fn fixtures(topic: &str) -> Vec<(PathBuf, String)> {
    let folder = Path::new("fixtures").join(topic);
    let entries = fs::read_dir(project(&folder)).unwrap().map(Result::unwrap);
    let mut files: Vec<_> = entries
        .filter(|entry| entry.path().is_file())
        .map(|entry| (folder.join(entry.file_name()), fs::read_to_string(entry.path()).unwrap()))
        .collect();
    assert!(!files.is_empty(), "there are no fixtures in {}", folder.display());
    files.sort();
    files
}

/// Compares what `check` makes of each of [`fixtures`] with `snapshots/<topic>/<stem>.snap`.
pub fn each_fixture(topic: &str, check: impl Fn(&Path, &str) -> String) {
    for (path, text) in fixtures(topic) {
        println!("checking {}", path.display());
        snapshot(topic, &path.file_stem().unwrap().to_string_lossy(), &check(&path, &text));
    }
}

/// Compares `text` with `snapshots/<topic>/<name>.snap`.
pub fn snapshot(topic: &str, name: &str, text: &str) {
    insta::with_settings!({
        snapshot_path => project("snapshots").join(topic),
        prepend_module_to_snapshot => false,
        omit_expression => true,
    }, {
        insta::assert_snapshot!(name, text);
    });
}
