//! `rivus check` and `--validate`.
//!
//! A fixture is two programs in one: a line with `-` is only in the first, and one with `+` only in
//! the second. The name of each function starts with its verdict.

use std::fs;

use rivus::ir::{BinaryOp, Builder, Graph, Op};
use rivus::passes::{Level, Pass, Pipeline, PipelineError};
use rivus::prove::{self, Verdict};
use serde_json::{Value, json};

use crate::common::{each_fixture, parse, rivus};

fn programs(diff: &str) -> [String; 2] {
    [('-', '+'), ('+', '-')].map(|(own, other)| {
        let line = |line: &str| {
            format!("{}\n", if line.starts_with(other) { "" } else { line.trim_start_matches(own) })
        };
        diff.lines().map(line).collect()
    })
}

/// The exit status and both streams of `rivus check` on two `.ll` texts.
fn check(texts: [&str; 2], flags: &[&str]) -> (i32, String, String) {
    let folder = tempfile::tempdir().unwrap();
    let paths =
        ["before.ll", "after.ll"].map(|name| folder.path().join(name).to_str().unwrap().to_owned());
    paths.iter().zip(texts).for_each(|(path, text)| fs::write(path, text).unwrap());
    let output = rivus(&[&["check", &paths[0], &paths[1]], flags].concat());
    let text = |bytes| {
        String::from_utf8(bytes).unwrap().replace(&format!("{}/", folder.path().display()), "")
    };
    (output.status.code().unwrap(), text(output.stdout), text(output.stderr))
}

#[test]
#[ignore = "slow"]
fn slow_each_function_gets_the_verdict_in_its_name() {
    each_fixture("prove", |_, diff| {
        let [before, after] = programs(diff);
        let (status, out, errors) = check([&before, &after], &[]);
        let verdicts = out
            .lines()
            .filter(|line| !line.starts_with(' '))
            .map(|line| line.split_once(": ").unwrap());
        let odd = Vec::from_iter(
            verdicts
                .filter(|(name, verdict)| !verdict.starts_with(name.split('_').next().unwrap())),
        );
        assert!(odd.is_empty() && status == 1, "{odd:?}\n{out}{errors}");
        out + &errors
    });
}

#[test]
fn each_program_refines_itself() {
    for (path, diff) in crate::common::fixtures("prove") {
        for text in programs(&diff) {
            let graph = rivus::llvm::read("self.ll", &text).unwrap().graph;
            for finding in prove::check(&graph, &graph).unwrap() {
                assert_eq!(
                    finding.verdict,
                    Verdict::Proved,
                    "{} in {}",
                    finding.function,
                    path.display()
                );
            }
        }
    }
}

#[test]
fn json_lists_the_verdicts_and_only_a_wrong_one_fails() {
    let texts = ["add i8 %x, %x", "shl i8 %x, 1", "shl i8 %x, 2"]
        .map(|op| format!("define i8 @f(i8 %x) {{\n%y = {op}\nret i8 %y\n}}"));
    let (status, out, _) = check([&texts[0], &texts[1]], &["--json"]);
    assert_eq!(
        (status, out.parse::<Value>().unwrap()),
        (0, json!([{"function": "f", "verdict": "proved"}]))
    );

    let (status, out, _) = check([&texts[0], &texts[2]], &["--json"]);
    let found = &out.parse::<Value>().unwrap()[0];
    let x: i8 =
        found["inputs"][0].as_str().unwrap().strip_prefix("%x = ").unwrap().parse().unwrap();
    assert_eq!((status, &found["verdict"]), (1, &json!("wrong")));
    assert_eq!(
        [&found["before"], &found["after"]],
        [1, 2].map(|by| json!(format!("returns {}", x << by))).each_ref()
    );

    let wide = texts.map(|text| text.replace("i8", "i80"));
    let (status, out, _) = check([&wide[0], &wide[1]], &["--json"]);
    assert_eq!((status, &out.parse::<Value>().unwrap()[0]["verdict"]), (0, &json!("tested")));
}

#[test]
fn functions_that_differ_in_name_or_type_are_refused() {
    let function = |name: &str, ty: &str| format!("define void @{name}({ty} %x) {{\nret void\n}}");
    let refusal = |after: String| {
        let (status, out, errors) = check([&function("f", "i8"), &after], &[]);
        assert_eq!((status, &*out), (1, ""));
        errors
            .strip_prefix("error: cannot compare before.ll with after.ll: ")
            .unwrap()
            .trim_end()
            .to_owned()
    };
    assert_eq!(
        refusal(function("g", "i8")),
        "the programs do not have the same functions: \
         only the first defines `f`, and only the second defines `g`"
    );
    assert_eq!(
        refusal(function("f", "i16")),
        "`f` has the type fn(i8) in the first program, but fn(i16) in the second"
    );
    assert_eq!(
        refusal(function("f", "i8").replace("define", "define internal")),
        "only the first program exports `f`"
    );
}

#[test]
fn a_dropped_state_edge_is_no_proof() {
    let program = |state: &str| {
        parse(&format!(
            "lambda @f(%p: ptr) -> i8 {{
        %v, %read = load i8, %p, %mem, %io
        %mem = store %p, i8 1, {state}, %io
        yield %v, %mem, %io }}"
        ))
    };
    let verdict =
        |after: &str| prove::check(&program("%read"), &program(after)).unwrap().remove(0).verdict;
    assert_eq!(verdict("%read"), Verdict::Proved);
    assert!(
        matches!(verdict("%mem"), Verdict::Tested(tests) if tests.reason.contains("chain of states"))
    );
}

/// Takes signed divisions for unsigned ones.
fn careless(graph: &mut Graph) -> Result<(), Box<dyn std::error::Error + Send + Sync>> {
    for node in Vec::from_iter(graph.nodes_within(graph.root())) {
        if graph.op(node) == Some(&Op::Binary(BinaryOp::SDiv)) {
            let (a, b) = (graph.input(node, 0), graph.input(node, 1));
            let quotient = Builder::beside(graph, node)?.binary(BinaryOp::UDiv, a, b)?;
            graph.replace(graph.output(node, 0), quotient)?;
        }
    }
    Ok(())
}

#[test]
fn validation_names_the_pass_at_fault() {
    let pipeline = "cne, dne"
        .parse::<Pipeline>()
        .unwrap()
        .then(Pass::new("careless", "divides", careless))
        .validate(true);
    let program = |operand: &str| {
        parse(&format!(
            "lambda @third(%x: i8) -> i8 {{
        %low = and %x, 127  %y = sdiv {operand}, 3  yield %y, %mem, %io }} export @third"
        ))
    };

    let statistics = pipeline.run(&mut program("%low")).unwrap();
    let findings = &statistics.passes.last().unwrap().findings;
    assert_eq!((&*findings[0].function, &findings[0].verdict), ("third", &Verdict::Proved));

    let error = pipeline.run(&mut program("%x")).unwrap_err();
    assert!(
        matches!(&error, PipelineError::Wrong { pass: "careless", finding, .. } if finding.function == "third")
    );
    assert!(error.to_string().contains("%x = -"), "{error}");
}

#[test]
fn the_passes_are_proved_on_their_own_fixtures() {
    let (mut proved, mut all) = (0, 0);
    for (_, text) in crate::common::fixtures("passes")
        .into_iter()
        .filter(|it| it.0.extension().unwrap() == "rvsdg")
    {
        let statistics = Pipeline::new(Level::O2).validate(true).run(&mut parse(&text)).unwrap();
        let findings = Vec::from_iter(statistics.passes.iter().flat_map(|pass| &pass.findings));
        proved += findings.iter().filter(|it| it.verdict == Verdict::Proved).count();
        all += findings.len();
    }
    assert!(10 * proved >= 9 * all && all > 100, "{proved} of {all}");
}
