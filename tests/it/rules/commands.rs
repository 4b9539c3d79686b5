//! What `rivus rules` prints for the files in `fixtures/rules`.

use serde_json::{Value, json};

use crate::common::{each_fixture, rivus};

fn transcript(arguments: &[&str]) -> String {
    let output = rivus(arguments);
    let [out, error] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    format!("{out}{error}status {}", output.status.code().unwrap())
}

fn records(line: &str) -> Vec<Value> {
    serde_json::from_slice(&rivus(&line.split(' ').collect::<Vec<_>>()).stdout).unwrap()
}

#[test]
fn verdicts() {
    each_fixture("rules/verify", |path, _| {
        transcript(&["rules", "verify", path.to_str().unwrap()])
    });
}

#[test]
fn the_first_version_of_the_language_keeps_its_meaning() {
    for (file, expected) in [("right", "correct"), ("wrong", "wrong")] {
        let verdicts = records(&format!("rules verify fixtures/rules/version-1/{file}.opt --json"));
        verdicts.iter().for_each(|rule| assert_eq!(rule["verdict"], expected, "{rule}"));
    }
}

#[test]
#[ignore = "slow"]
fn slow_rules_with_several_widths_or_products_are_proved_at_every_width() {
    let verdicts = records("rules verify fixtures/rules/hard.opt --json --budget 20000");
    let (wrong, right) = verdicts.split_last().unwrap();
    right.iter().for_each(|rule| assert_eq!(rule["verdict"], "correct", "{rule}"));
    assert!(wrong["counterexample"].as_str().unwrap().contains("i61 "), "{wrong}");
}

#[test]
fn composites() {
    each_fixture("rules/compose", |path, _| {
        transcript(&["rules", "compose", path.to_str().unwrap()])
    });
}

#[test]
fn replays() {
    each_fixture("rules/cycles", |path, _| {
        transcript(&["rules", "cycles", path.to_str().unwrap(), "--max-length", "3"])
    });
}

#[test]
fn each_probe_gets_its_true_answer() {
    for (name, length, cycles) in [
        ("copy", 2, true),
        ("countdown", 1, false),
        ("generic-icmp", 1, true),
        ("kept-flag", 2, true),
        ("literal", 2, true),
        ("one-use", 2, false),
        ("select-merge", 2, false),
        ("types", 2, false),
    ] {
        let found = records(&format!(
            "rules cycles fixtures/rules/cycles/{name}.opt --max-length {length} --json"
        ));
        let summary =
            |cycle: &Value| json!([cycle["rules"].as_array().unwrap().len(), cycle["verdict"]]);
        let expected = Vec::from_iter(cycles.then(|| json!([length, "cycle"])));
        assert_eq!(found.iter().map(summary).collect::<Vec<_>>(), expected, "{name}");
    }
}

#[test]
fn a_cycle_is_found_only_at_its_length() {
    let at = |length: u32| {
        records(&format!(
            "rules cycles fixtures/rules/cycles/three.opt --max-length {length} --json"
        ))
    };
    assert!(at(2).is_empty());
    assert_eq!(
        at(9)[0]["rules"],
        json!(["double-to-shift", "shift-to-product", "product-to-double"])
    );
}

#[test]
fn a_limit_gives_undecided_and_never_correct() {
    for limit in ["--budget 1", "--max-width 7"] {
        let verdicts =
            records(&format!("rules verify fixtures/rules/verify/right.opt --json {limit}"));
        let rule = verdicts.iter().find(|rule| rule["name"] == "every width").unwrap();
        assert_eq!(rule["verdict"], "undecided");
        assert!(rule["proved_width"].as_u64().unwrap() <= 7);
    }
}

#[test]
fn a_wrong_rule_is_refused_with_its_counterexample() {
    let program = "fixtures/passes/rewrite.rvsdg";
    let text = transcript(&["opt", program, "--rules", "fixtures/rules/verify/wrong.opt"]);
    assert!(
        text.starts_with(
            "error: fixtures/rules/verify/wrong.opt:3: the rule `rounds the other way` is wrong"
        ),
        "{text}"
    );
    assert!(text.contains("%r = ashr %x, 1") && text.ends_with("status 1"), "{text}");
    let text = transcript(&["opt", program, "--rules", "fixtures/rules/verify/unsupported.opt"]);
    assert!(text.contains("`forward` is unsupported") && text.ends_with("status 1"), "{text}");
    assert!(
        transcript(&["opt", program, "-O1", "--rules", "fixtures/rules/cycles/three.opt"])
            .ends_with("status 2")
    );
}

#[test]
fn the_flags_choose_the_model_or_leave_the_pass_out() {
    let count = |operation: &str, line: &str| {
        let arguments: Vec<&str> = line.split(' ').collect();
        transcript(&arguments).matches(&format!(" = {operation} ")).count()
    };
    assert_eq!(count("mul", "opt fixtures/passes/rewrite.rvsdg"), 1);
    assert_eq!(count("mul", "opt fixtures/passes/rewrite.rvsdg --without rewrite"), 2);
    assert_eq!(count("and", "opt fixtures/rules/models.rvsdg"), 2);
    assert_eq!(count("and", "opt fixtures/rules/models.rvsdg --cost mpc"), 1);
}

#[test]
fn the_hardware_back_end_leaves_the_pass_out_too() {
    let folder = tempfile::tempdir().unwrap();
    let (program, out) = (folder.path().join("f.rvsdg"), folder.path().to_str().unwrap());
    let body = "%p = mul %x, %y %q = mul %x, %z %r = add %p, %q yield %r, %mem, %io";
    let text = format!("rvsdg 1 lambda @f(%x: i4, %y: i4, %z: i4) -> i4 {{ {body} }} export @f");
    std::fs::write(&program, text).unwrap();
    let summary = |more: &[&str]| {
        transcript(&[&["hls", program.to_str().unwrap(), "--top", "f", "-o", out], more].concat())
    };
    assert!(summary(&[]).contains("1 mul"));
    assert!(summary(&["--without", "rewrite"]).contains("2 mul"));
}
