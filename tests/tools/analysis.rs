//! `rivus analyze` on C. The name of each function in the fixtures says what its loops must be.

use std::collections::BTreeMap;
use std::process::Command;

use rivus::passes::{Level, Pipeline};
use serde_json::Value;

/// The loops of each function of a fixture, in order.
fn loops(file: &str) -> BTreeMap<String, Vec<Value>> {
    loops_after(file, &[])
}

fn loops_after(file: &str, options: &[&str]) -> BTreeMap<String, Vec<Value>> {
    let mut command = Command::new(env!("CARGO_BIN_EXE_rivus"));
    command.current_dir(env!("CARGO_MANIFEST_DIR")).args(["analyze", "--json"]).args(options);
    let output = command.arg(format!("fixtures/analyze/c/{file}")).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let report: Value = serde_json::from_slice(&output.stdout).unwrap();
    let mut functions: BTreeMap<String, Vec<Value>> = BTreeMap::new();
    for entry in report["fork_joins"].as_array().unwrap() {
        assert!(entry["line"].as_u64() > Some(0));
        let function = entry["function"].as_str().unwrap().to_owned();
        functions.entry(function).or_default().push(entry.clone());
    }
    functions
}

#[test]
fn loops_over_memory_have_the_kinds_in_their_names() {
    let functions = loops("memory.c");
    assert_eq!(functions.len(), 24);
    for (name, loops) in functions {
        let kinds: Vec<&str> = loops.iter().map(|entry| entry["kind"].as_str().unwrap()).collect();
        let is_kind = |word: &&str| ["parallel", "associative", "sequential"].contains(word);
        assert_eq!(kinds, name.split('_').take_while(is_kind).collect::<Vec<_>>(), "{name}");
    }
}

#[test]
fn reduces_have_the_operators_in_their_names() {
    let functions = loops("scalars.c");
    assert_eq!(functions.len(), 28);
    for (name, entry) in functions.iter().flat_map(|(name, all)| all.iter().map(move |e| (name, e)))
    {
        let expected = name.split('_').next().unwrap();
        let reduces = entry["reduces"].as_array().unwrap();
        let operator = reduces.iter().find_map(|reduce| reduce["operator"].as_str());
        let found = if entry["kind"] == "sequential" { Some("sequential") } else { operator };
        assert_eq!(found.unwrap_or("summarized"), expected, "{name}");
        assert_ne!(entry["kind"], "parallel", "{name}");
        for tie in ["first", "last"].into_iter().filter(|tie| name.contains(tie)) {
            assert!(entry.to_string().contains(&format!("the {tie} of equals")), "{name}");
        }
    }
}

#[test]
fn stages_have_the_kinds_in_their_names() {
    let o2 = Pipeline::new(Level::O2).without("unroll");
    let mut wrong = Vec::new();
    for (spelling, pipeline) in [("gammas", o2.clone().without("select")), ("selects", o2)] {
        let names = pipeline.passes().iter().map(|pass| pass.name()).chain(["surface", "dne"]);
        let functions = loops_after("recurrences.c", &["-p", &Vec::from_iter(names).join(",")]);
        assert!(functions.len() > 50);
        for (name, loops) in functions {
            let Some((expected, _)) = name.split_once("__") else { continue };
            let stages = loops.iter().flat_map(|entry| entry["stages"].as_array().unwrap());
            let kinds = stages.map(|stage| stage["kind"].as_str().unwrap());
            let found = Vec::from_iter(kinds.filter(|&kind| kind != "map")).join("_");
            wrong.extend((found != expected).then(|| format!("{name} with {spelling}: {found}")));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn footprints_have_strides_and_reuse() {
    let functions = loops("footprints.c");
    let spelled = |access: &Value| {
        let keys = ["access", "object", "stride", "reuse"];
        keys.map(|key| access[key].to_string().replace('"', "")).join(" ")
    };
    let found = |name: &str, index: usize| {
        let mut all = Vec::from_iter(
            functions[name][index]["footprints"].as_array().unwrap().iter().map(spelled),
        );
        all.sort();
        all
    };
    assert_eq!(found("window", 0), ["load a 4 3", "load a 4 null", "store b -8 null"]);
    assert_eq!(found("gather", 0), ["load a 4 null", "load b null null", "store a 4 null"]);
    assert_eq!(found("rows", 0), ["load a 0 1", "store grid 40 null"]);
    assert_eq!(found("rows", 1), ["load a 4 null", "store grid 4 null"]);
}

#[test]
fn variables_have_their_c_names() {
    let names = |entry: &Value| {
        let reduces = entry["reduces"].as_array().unwrap().iter().map(|it| &it["variable"]);
        let names = [&entry["thread"]].into_iter().chain(reduces).map(|it| it.as_str().unwrap());
        names.filter(|&name| name != "memory").collect::<Vec<_>>().join(", ")
    };
    let found: Vec<String> = loops("names.c")["names"].iter().map(names).collect();
    assert_eq!(found, ["i, sum", "i, x1", "p", "k, point 1, point 2", "i, hash"]);
}
