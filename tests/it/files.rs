//! Fixtures and snapshots, for both test binaries.

use std::fs;
use std::path::{Path, PathBuf};

/// `relative`, under the top of the project.
pub fn project(relative: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(relative)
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
