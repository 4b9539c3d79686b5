//! The README and the tutorials are right: their commands run, and print what they show.
//!
//! `INSTA_UPDATE=always` writes what the commands print now into the pages. Read the difference,
//! since the text around a command speaks of its output.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, iter};

use crate::files::project;

/// A last line that stands for the rest of an output.
const ELLIPSIS: &str = "...\n";
/// The variable that names a built MP-SPDZ. Only an ignored test runs the commands that use it.
const MP_SPDZ: &str = "RIVUS_MP_SPDZ";

fn read(path: &str) -> String {
    fs::read_to_string(project(path)).unwrap()
}

/// The contents of each fenced block in that language.
fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

/// Runs a line of the shell, which must succeed, and gives all that it prints.
fn run(folder: &Path, line: &str) -> String {
    run_expecting(true, folder, line)
}

fn run_expecting(success: bool, folder: &Path, line: &str) -> String {
    let built = Path::new(env!("CARGO_BIN_EXE_rivus")).parent().unwrap().to_owned();
    let path = env::var_os("PATH").unwrap();
    let path = env::join_paths(iter::once(built).chain(env::split_paths(&path))).unwrap();
    fs::create_dir_all(project("target")).unwrap();
    // One pipe takes both streams, in the order that a terminal shows.
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("exec 2>&1\n{line}")]).env("PATH", path).current_dir(folder);
    let output = shell.output().unwrap();
    let printed = String::from_utf8(output.stdout).unwrap();
    assert_eq!(output.status.success(), success, "{line}\n{printed}");
    printed
}

/// `examples/fuse.rs` stands in for the reader's crate. With these features, rivus is built already.
fn run_the_example() -> String {
    let (cargo, manifest) = (env!("CARGO"), project("Cargo.toml"));
    format!("'{cargo}' run --manifest-path '{}' -F tool-tests --example fuse", manifest.display())
}

/// Runs the commands of a `console` block, and gives the block as it should be.
fn replay(folder: &Path, session: &str, has_mp_spdz: bool) -> String {
    let mut lines = session.split_inclusive('\n').peekable();
    let mut replayed = String::new();
    while let Some(first) = lines.next() {
        let mut command = first.strip_prefix("$ ").expect("a session starts with `$`").to_owned();
        while command.ends_with("\\\n") {
            command += lines.next().unwrap();
        }
        let shown: Vec<&str> =
            iter::from_fn(|| lines.next_if(|it| !it.starts_with("$ "))).collect();
        let is_skipped = command.contains(MP_SPDZ) && !has_mp_spdz;
        let success = !shown.iter().any(|line| line.starts_with("error: "));
        let line = command.replace("cargo run", &run_the_example());
        let mut printed =
            if is_skipped { shown.concat() } else { run_expecting(success, folder, &line) };
        if let [kept @ .., ELLIPSIS] = shown.as_slice() {
            printed = printed.split_inclusive('\n').take(kept.len()).chain([ELLIPSIS]).collect();
        }
        replayed += &format!("$ {command}{printed}");
    }
    replayed
}

/// Checks each `console` block of a page, in order and in one folder.
fn follow(path: &str, folder: &Path, has_mp_spdz: bool) {
    let page = read(path);
    let sessions = blocks(&page, "console");
    assert!(!sessions.is_empty(), "{path} has no commands");
    for session in sessions {
        let replayed = replay(folder, session, has_mp_spdz);
        if env::var("INSTA_UPDATE").is_ok_and(|mode| mode == "always") {
            fs::write(project(path), read(path).replacen(session, &replayed, 1)).unwrap();
        } else {
            assert!(replayed == session, "{path} shows\n{session}\nbut that gives\n{replayed}");
        }
    }
}

/// Follows a tutorial in a copy of its folder of examples, from which its C must be quoted.
fn follow_tutorial(name: &str, has_mp_spdz: bool) {
    let (path, copy) = (format!("docs/tutorials/{name}.md"), tempfile::tempdir().unwrap());
    let sources = run(&project("examples").join(name), "cat *.[ch]");
    for quoted in blocks(&read(&path), "c") {
        assert!(sources.contains(quoted), "examples/{name} does not have\n{quoted}");
    }
    run(&project("examples").join(name), &format!("cp -R . '{}'", copy.path().display()));
    follow(&path, copy.path(), has_mp_spdz);
}

#[test]
fn the_join_prints_what_is_shown() {
    follow_tutorial("join", false);
}

#[test]
#[ignore = "needs RIVUS_MP_SPDZ"]
fn real_parties_run_the_join() {
    follow_tutorial("join", true);
}

#[test]
fn the_filter_prints_what_is_shown() {
    follow_tutorial("filter", false);
}

#[test]
fn the_transform_prints_what_is_shown() {
    follow_tutorial("transform", false);
}

#[test]
fn the_example_prints_what_is_shown() {
    assert_eq!(blocks(&read("README.md"), "c"), [read("examples/best.c")]);
    follow("README.md", &project(""), false);
}

#[test]
fn the_page_on_hardware_prints_what_is_shown() {
    follow("docs/reference/hardware.md", &project(""), false);
}

#[test]
fn the_written_headers_serve_a_native_build() {
    let folder = tempfile::tempdir().unwrap();
    let (source, inputs) = (project("examples/best.c"), project("fixtures/mpc/workloads/auction"));
    let (source, inputs) = (source.display(), inputs.display());
    let native =
        format!("rivus include h && cc -I h '{source}' && RIVUS_INPUTS='{inputs}' ./a.out");
    assert_eq!(run(folder.path(), &native), "41\n");
    run(folder.path(), &format!("diff -r h/vendor '{}'", project("include/vendor").display()));
}

#[test]
fn the_commands_run() {
    let readme = read("README.md");
    let in_table = |line: &str| Some(line.strip_prefix("| `rivus ")?.split_once('`')?.0.to_owned());
    let by_cargo = |line: &str| Some(line.strip_prefix("    cargo run -- ")?.to_owned());
    let lines: Vec<_> =
        readme.lines().filter_map(|line| in_table(line).or(by_cargo(line))).collect();
    assert!(lines.len() >= 7, "{lines:?}");
    for line in lines {
        run(&project(""), &format!("rivus {line}"));
    }
}

#[test]
fn the_example_rule_adds_to_the_built_in_ones() {
    let optimized = |flags| run(&project(""), &format!("rivus opt examples/own.c {flags}"));
    assert!(optimized("").contains("xor"));
    assert!(!optimized("--rules examples/own.opt").contains("xor"));
}

#[test]
fn ci_runs_its_tests() {
    let (readme, script) = (read("README.md"), read(".ci/run"));
    let tests: Vec<_> = readme.lines().filter(|line| line.starts_with("    cargo test")).collect();
    assert_eq!(tests.len(), 3);
    for test in tests {
        assert!(script.lines().any(|line| line == test.trim()), "{test}");
    }
}

fn pages_under(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let all = entries.flat_map(|path| if path.is_dir() { pages_under(&path) } else { vec![path] });
    all.filter(|path| path.extension().is_some_and(|extension| extension == "md")).collect()
}

/// Whether a page has the heading for which GitHub makes that anchor.
fn has_anchor(page: &Path, anchor: &str) -> bool {
    let text = fs::read_to_string(page).unwrap().to_lowercase();
    let mut headings = text.lines().filter_map(|line| line.strip_prefix('#')?.split_once(' '));
    let is_dropped = |letter: char| !letter.is_alphanumeric() && !" -_".contains(letter);
    headings.any(|(_, title)| title.replace(is_dropped, "").replace(' ', "-") == anchor)
}

#[test]
fn links_lead_to_files_and_headings() {
    let others = ["README.md", "CHANGELOG.md"].map(project);
    let mut broken = Vec::new();
    for page in pages_under(&project("docs")).into_iter().chain(others) {
        for rest in fs::read_to_string(&page).unwrap().split("](").skip(1) {
            let link = rest.split(')').next().unwrap();
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let is_here = target.is_file() && (anchor.is_empty() || has_anchor(&target, anchor));
            if !is_here && !link.starts_with("https:") {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn the_index_lists_every_page() {
    let index = read("docs/README.md");
    for page in pages_under(&project("docs")) {
        let link = page.strip_prefix(project("docs")).unwrap().to_str().unwrap();
        assert!(link == "README.md" || index.contains(&format!("]({link})")), "{link}");
    }
}
