//! The README is right: its commands run, and print what it shows.

use std::fs;
use std::process::Command;

use crate::files::project;

fn read(path: &str) -> String {
    fs::read_to_string(project(path)).unwrap()
}

/// Runs a command line of the README at the top of the project, and gives all that it prints.
fn run(line: &str) -> String {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rivus"));
    fs::create_dir_all(project("target")).unwrap();
    // One file takes both streams, in the order that a terminal shows.
    let terminal = tempfile::NamedTempFile::new().unwrap();
    let stream = || terminal.as_file().try_clone().unwrap();
    command.args(line.split(' ')).current_dir(project("")).stdout(stream()).stderr(stream());
    let status = command.status().unwrap();
    let printed = fs::read_to_string(terminal.path()).unwrap();
    assert!(status.success(), "rivus {line}\n{printed}");
    printed
}

#[test]
fn the_example_prints_what_is_shown() {
    let readme = read("README.md");
    assert!(readme.contains(&read("examples/best.c")));
    let session = readme.split_once("```console\n$ rivus ").unwrap().1.split_once("```").unwrap().0;
    let (line, shown) = session.split_once('\n').unwrap();
    assert_eq!(run(line), shown);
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
        run(&line);
    }
}

#[test]
fn the_example_rule_adds_to_the_built_in_ones() {
    assert!(run("opt examples/own.c").contains("xor"));
    assert!(!run("opt examples/own.c --rules examples/own.opt").contains("xor"));
}

#[test]
fn ci_runs_its_tests() {
    let (readme, script) = (read("README.md"), read(".ci/run"));
    let tests: Vec<_> = readme.lines().filter(|line| line.starts_with("    cargo test")).collect();
    assert_eq!(tests.len(), 2);
    for test in tests {
        assert!(script.lines().any(|line| line == test.trim()), "{test}");
    }
}

#[test]
fn links_lead_to_files() {
    let pages = fs::read_dir(project("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = pages.filter(|page| page.extension().is_some_and(|extension| extension == "md"));
    for page in pages.chain([project("README.md")]) {
        for link in fs::read_to_string(&page).unwrap().split("](").skip(1) {
            let file = link.split([')', '#']).next().unwrap();
            let is_here = file.is_empty() || page.with_file_name(file).is_file();
            assert!(is_here || file.starts_with("https:"), "{}: {file}", page.display());
        }
    }
}
