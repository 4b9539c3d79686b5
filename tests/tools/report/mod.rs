//! Pictures, as Chromium and Graphviz show them.
//!
//! A page gets `visitor.js` appended, which uses it as a reader would and writes down what it finds.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::files::project;

const CHROMIUM: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --window-size=1400,900 \
    --virtual-time-budget=60000 --dump-dom";

fn output(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// Runs rivus in a new folder. The last argument is the file that it writes there.
fn draw(command: &str, input: impl AsRef<Path>, arguments: &str) -> (TempDir, PathBuf) {
    let (folder, mut rivus) =
        (tempfile::tempdir().unwrap(), Command::new(env!("CARGO_BIN_EXE_rivus")));
    output(rivus.arg(command).arg(project(input)).args(arguments.split(' ')).current_dir(&folder));
    let file = folder.path().join(arguments.rsplit(' ').next().unwrap());
    (folder, file)
}

/// The document that Chromium makes of `file`, once its scripts are done.
fn document(file: &Path) -> String {
    let (profile, mut chromium) = (tempfile::tempdir().unwrap(), Command::new("chromium"));
    chromium
        .args(CHROMIUM.split_whitespace())
        .arg(format!("--user-data-dir={}", profile.path().display()));
    // No name resolves, so neither the page nor the browser can reach a network.
    chromium.args(["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND"]);
    // Chromium's sandbox refuses to start as root.
    chromium.args((file.metadata().unwrap().uid() == 0).then_some("--no-sandbox"));
    output(chromium.arg(file))
}

/// What the function `visit` of `visitor.js` finds on the page.
fn visit((_folder, page): (TempDir, PathBuf), visit: &str) -> Value {
    let script =
        format!("<script>{{\n{}\nreport({visit});\n}}</script>", include_str!("visitor.js"));
    fs::write(&page, fs::read_to_string(&page).unwrap() + &script).unwrap();
    let document = document(&page);
    let (_, findings) = document.rsplit_once("<output>").expect("the visit comes to an end");
    let findings = findings.split_once("</output>").unwrap().0;
    serde_json::from_str(&findings.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&"))
        .unwrap()
}

#[test]
fn boxes_fold_and_passes_compare() {
    let page = draw("opt", "fixtures/report/nested.rvsdg", "-p cne,dne,dne -o page.html");
    let expected = json!({
        "opens": "Optimized",
        "wireStyles": 3,
        "tip": "%total = xor %total, %sum",
        "foldShrinks": true,
        "foldHides": true,
        "flawsWhenFolded": [],
        "unfoldRestores": true,
        "removed": ["mul"],
        "headings": [["Before", "After"], ["Unchanged"]],
    });
    assert_eq!(visit(page, "foldAndCompare"), expected);
}

#[test]
fn every_sheet_of_a_c_program_is_sound() {
    let page = draw("opt", "fixtures/llvm/programs/features.c", "-o page.html");
    let found = visit(page, "walkSheets");
    assert_eq!((&found["opensFolded"], &found["flaws"]), (&json!(true), &json!([])), "{found}");
    assert!(
        found["sheets"].as_u64().unwrap() > 10 && found["quotes"].as_u64().unwrap() > 100,
        "{found}"
    );
}

#[test]
fn a_part_is_followed_from_pass_to_pass() {
    let folder = tempfile::tempdir().unwrap();
    let (input, steps) =
        (folder.path().join("long.rvsdg"), "_ = mul %x, %x\n%x = add %x, %x\n".repeat(2000));
    let text =
        format!("rvsdg 1 lambda @f(%x: i8) -> i8 {{\n{steps} yield %x, %mem, %io }} export @f");
    fs::write(&input, text).unwrap();
    let found = visit(draw("opt", &input, "-p dne -o page.html"), "enterPart");
    assert_eq!(
        found,
        json!({ "opensSmall": true, "shared": true, "removed": ["mul"], "back": true })
    );
}

#[test]
fn the_rounds_are_a_timeline_and_a_graph() {
    let page =
        draw("mpc", "fixtures/mpc/workloads/relu_net/relu_net.c", "-o . --html relu_net.html");
    let found = visit(page, "readRounds");
    assert_eq!((&found["opens"], &found["flaws"]), (&json!("Rounds"), &json!([])), "{found}");
    for key in ["criticalCells", "criticalNodes", "sumOfRows"] {
        assert_eq!(found[key], found["rounds"], "{found}");
    }
    assert!(found["tip"].as_str().unwrap().contains("rv_input_"), "{found}");
}

#[test]
fn a_circuit_leads_back_to_its_source() {
    let page = draw("hls", "fixtures/report/total.rvsdg", "--top total -o . --html page.html");
    let expected = json!({
        "opens": "Circuit",
        "key": ["circuit"],
        "reads": ["%x, %mem = load i32, %at, %mem"],
        "flaws": [],
    });
    assert_eq!(visit(page, "readCircuit"), expected);
}

#[test]
fn names_stay_text() {
    const TITLE: &str = "lambda @\"</script><img src=x onerror=alert(1)>\"";
    let names = "fixtures/report/names.rvsdg";
    let found = visit(draw("opt", names, "-O0 -o page.html"), "readNames");
    assert_eq!(found["tags"], json!(["g", "path", "rect", "text"]), "{found}");
    assert_eq!((&found["title"], &found["flaws"]), (&json!(TITLE), &json!([])));
    assert!(found["quote"].as_str().unwrap().ends_with("; </script><!--<script><u>"), "{found}");

    let (_folder, svg) = draw("opt", names, "-O0 -o picture.svg");
    let svg = document(&svg);
    assert!(
        svg.contains("&lt;img src=x") && !svg.contains("<img") && !svg.contains("parsererror"),
        "{svg}"
    );

    let (_folder, dot) = draw("opt", names, "-O0 -o picture.dot");
    let drawn: Value =
        serde_json::from_str(&output(Command::new("dot").arg("-Tjson").arg(dot))).unwrap();
    let steps =
        drawn["objects"].as_array().unwrap().iter().filter_map(|each| each["_ldraw_"].as_array());
    let texts: Vec<_> = steps.flatten().filter_map(|step| step["text"].as_str()).collect();
    for text in [TITLE, r#"import @"\\N\"];x[\"""#, r#"alloca "<i>""#] {
        assert!(texts.contains(&text), "{text} is not in {texts:?}");
    }
}

#[test]
fn graphviz_draws_real_programs_without_complaint() {
    for (input, level) in [("fixtures/llvm/programs/features.c", 2), ("fixtures/llvm/loops.ll", 0)]
    {
        let (_folder, dot) = draw("opt", input, &format!("-O{level} -o picture.dot"));
        let drawn = Command::new("dot").arg("-Tsvg").arg(&dot).output().unwrap();
        assert_eq!(
            (drawn.status.code(), String::from_utf8_lossy(&drawn.stderr)),
            (Some(0), "".into())
        );
        let clusters = String::from_utf8_lossy(&drawn.stdout).matches("class=\"cluster\"").count();
        assert_eq!(clusters, fs::read_to_string(dot).unwrap().matches("subgraph").count());
    }
}
