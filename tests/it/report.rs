//! Pictures, read as text. `tests/tools/report` shows them to a browser and to Graphviz.

use std::fmt::Write;
use std::fs;

use rivus::generate::{self, Options};
use rivus::ir::{Graph, Op};
use rivus::report::{self, Page};
use serde_json::Value;

use crate::common::{parse, project, rivus, seeds, snapshot};

fn fixture(name: &str) -> Graph {
    parse(&fs::read_to_string(project("fixtures/report").join(name)).unwrap())
}

/// What the page's script gets.
fn data(html: &str) -> Value {
    let (_, rest) = html.split_once("type=\"application/json\">").unwrap();
    serde_json::from_str(rest.split_once("</script>").unwrap().0).unwrap()
}

/// The label of each item whose class starts with `class`.
fn labels<'a>(markup: &'a str, class: &str) -> Vec<&'a str> {
    let label = |item: &'a str| item.split_once("</text>").unwrap().0.rsplit_once('>').unwrap().1;
    markup.split(&format!("<g class='{class}")).skip(1).map(label).collect()
}

/// A function of `length` additions in a chain, where each also uses a much earlier one.
fn chain(length: usize) -> Graph {
    let mut text = "lambda @f(%0: i32) -> i32 {\n".to_owned();
    for index in 0..length {
        writeln!(text, "%{} = add %{index}, %{}", index + 1, index / 64 * 32).unwrap();
    }
    parse(&format!("{text} yield %{length}, %mem, %io }} export @f"))
}

#[test]
fn the_readme_picture_is_current() {
    let drawn = rivus(&["opt", "-O0", "fixtures/report/best.rvsdg", "--emit", "svg"]).stdout;
    assert!(
        drawn == fs::read(project("docs/pictures/best.svg")).unwrap(),
        "run: rivus opt -O0 fixtures/report/best.rvsdg -o docs/pictures/best.svg"
    );
}

#[test]
fn dot_nests_the_regions() {
    snapshot("report", "nested-dot", &report::dot(&fixture("nested.rvsdg")));
}

#[test]
fn fork_joins_cycles_and_states_stand_out() {
    let svg = report::svg(&fixture("nested.rvsdg"));
    assert_eq!(svg.matches("<g class='open fork-join").count(), 1);
    assert!(svg.contains(">fork-join, 8 threads<") && svg.contains(">theta<"));
    assert_eq!(labels(&svg, "operation associative"), ["add"]);
    assert_eq!(labels(&svg, "operation parallel"), ["load"]);
    assert!(svg.contains("associative reduce: add"));
    assert_eq!(svg.matches("class='wire io'").count(), 1);
    assert!(svg.contains("class='wire memory'") && svg.contains("class='wire value associative'"));
}

#[test]
fn a_circuit_shows_its_parts_and_both_ends_of_each_back_edge() {
    let svg = report::svg(&fixture("circuit.rvsdg"));
    let sorted = |class| {
        let mut found = labels(&svg, class);
        found.sort();
        found
    };
    assert_eq!(sorted("operation handshake"), ["branch", "fork", "sink", "sink", "take"]);
    assert_eq!(sorted("operation register"), ["buffer[2]", "credit", "latch"]);
    assert_eq!(sorted("operation access"), ["load m0 ·, 1"]);
    for edge in [">↺1 back<", ">↺2 more<", ">↺3 link<"] {
        assert_eq!(svg.matches(edge).count(), 2, "{edge}");
    }
    assert!(svg.contains("class='wire channel'") && !svg.contains("class='wire io'"));
}

#[test]
fn every_operation_is_drawn_once() {
    seeds(12, |seed| {
        let graph = generate::program(seed, &Options::default()).graph;
        let ops = graph.nodes_within(graph.root()).filter_map(|node| graph.op(node));
        let mut expected: Vec<_> =
            ops.filter(|op| !matches!(op, Op::Const(..))).map(Op::name).collect();
        let svg = report::svg(&graph);
        let names =
            labels(&svg, "operation").into_iter().filter_map(|label| label.split(' ').next());
        let mut drawn: Vec<_> = names.filter(|&name| name != "const").collect();
        expected.sort();
        drawn.sort();
        assert_eq!(drawn, expected);
    });
}

#[test]
fn a_long_region_goes_on_sheets_of_its_own() {
    let svg = report::svg(&chain(400));
    assert_eq!(labels(&svg, "operation").len(), 400);
    let parts = labels(&svg, "closed part");
    assert_eq!(parts.len(), 3);
    for part in parts {
        let (name, sheet) = (part.split(" · ").next().unwrap(), part.rsplit(' ').next().unwrap());
        assert!(svg.contains(&format!(">Sheet {sheet}: {name}<")), "{part}");
    }
}

#[test]
fn deep_regions_take_no_stack_and_nest_shallowly() {
    const DEPTH: usize = 2000;
    let (open, close) = ("theta {\n".repeat(DEPTH), "repeat %c }\n".repeat(DEPTH));
    let graph = parse(&format!("lambda @f(%c: i1) {{ {open}{close} yield %mem, %io }}"));
    assert_eq!(report::dot(&graph).matches("subgraph").count(), DEPTH + 1);
    let svg = report::svg(&graph);
    assert_eq!(
        svg.matches("<g class='open loop").count() + svg.matches("<g class='closed loop").count(),
        DEPTH
    );
    let steps = svg
        .split('<')
        .map(|tag| i32::from(tag.starts_with("g ")) - i32::from(tag.starts_with("/g>")));
    let depths = steps.scan(0, |depth, step| Some(std::mem::replace(depth, *depth + step)));
    assert!(depths.max().unwrap() < 256, "XML parsers refuse more");
}

#[test]
fn a_full_picture_says_what_it_leaves_out() {
    let mut text = String::new();
    let (name, body) = ("n".repeat(300), "%x = freeze %x at \"FILE\":1\n".repeat(100));
    let body = body.replace("FILE", &"f".repeat(4000));
    for index in 0..40 {
        writeln!(text, "lambda @{name}{index}(%x: i8) {{ {body} yield %mem, %io }}").unwrap();
    }
    let graph = parse(&text);
    let svg = report::svg(&graph);
    let left_out = 40 - svg.matches(">Sheet ").count();
    assert!(svg.len() < 9 << 20 && svg.contains(&format!("leaves out {left_out} sheets")));

    let mut page = Page::new("full", |_| None);
    page.graph("Input", &graph);
    assert!(page.html().len() < 13 << 20);
}

#[test]
fn the_page_has_each_pass_and_stores_no_picture_twice() {
    let html = || {
        rivus(&["opt", "fixtures/report/nested.rvsdg", "-p", "cne,dne,dne", "--emit", "html"])
            .stdout
    };
    assert_eq!(html(), html());
    let data = data(&String::from_utf8(html()).unwrap());
    let views = data["views"].as_array().unwrap();
    assert_eq!(
        views.iter().map(|view| &view["name"]).collect::<Vec<_>>(),
        ["Input", "cne", "dne", "dne", "Optimized"]
    );
    let products = |view: &Value| {
        let markup = data["sheets"][view["sheet"].to_string()]["markup"].as_str().unwrap();
        markup.matches(">mul<").count()
    };
    assert_eq!(views.iter().map(products).collect::<Vec<_>>(), [2, 2, 1, 1, 1]);
    assert!(views[2]["after"]["nodes"].as_u64() < views[2]["before"]["nodes"].as_u64());
    assert_eq!(data["sheets"].as_object().unwrap().len(), 3);
}

#[test]
fn only_source_files_are_quoted() {
    let folder = tempfile::tempdir().unwrap();
    let [input, page] = ["in.rvsdg", "out.html"].map(|name| folder.path().join(name));
    fs::write(folder.path().join("kernel.c"), b"\xef\xbb\xbfone\r\n\ttwo\r\n// \xe9").unwrap();
    fs::write(folder.path().join("diary.txt"), "private").unwrap();
    let places = ["\"gone/kernel.c\":1", "\"kernel.c\":2", "\"kernel.c\":9", "\"diary.txt\":1"];
    let body = places.map(|place| format!("%x = freeze %x at {place}\n")).concat();
    fs::write(&input, format!("rvsdg 1\nlambda @f(%x: i8) {{\n{body} yield %mem, %io }}")).unwrap();
    assert!(
        rivus(&["opt", "-O0", input.to_str().unwrap(), "-o", page.to_str().unwrap()])
            .status
            .success()
    );
    let lines = &data(&fs::read_to_string(page).unwrap())["lines"];
    assert_eq!(*lines, serde_json::json!(["one", "two", "", "", "lambda @f(%x: i8) {"]));
}

#[test]
fn the_timeline_has_the_rounds_of_the_summary() {
    let out = tempfile::tempdir().unwrap();
    for extra in [&[][..], &["--no-merge"], &["--max-parallel", "1"]] {
        let command =
            ["mpc", "fixtures/report/products.rvsdg", "-o", out.path().to_str().unwrap(), "--html"];
        let summary = String::from_utf8(rivus(&[&command, extra].concat()).stderr).unwrap();
        let data = data(&fs::read_to_string(out.path().join("products.html")).unwrap());
        let view = data["views"].as_array().unwrap().last().unwrap();
        let rounds = view["drawing"]["markup"].as_str().unwrap().matches("'cell critical'").count();
        assert_eq!(rounds, if extra.is_empty() { 4 } else { 7 });
        assert!(summary.starts_with(&format!("rounds: {rounds},")), "{summary}");
    }
}

#[test]
fn the_circuits_page_lies_beside_its_verilog() {
    let out = tempfile::tempdir().unwrap();
    let (input, folder) = ("fixtures/report/total.rvsdg", out.path().to_str().unwrap());
    assert!(rivus(&["hls", input, "--top", "total", "-o", folder, "--html"]).status.success());
    let data = data(&fs::read_to_string(out.path().join("total.html")).unwrap());
    let view = data["views"].as_array().unwrap().last().unwrap();
    let markup = data["sheets"][view["sheet"].to_string()]["markup"].as_str().unwrap();
    assert_eq!([&view["kind"], &view["caption"]], ["circuit", "m0 is a"]);
    assert_eq!(labels(markup, "operation access").len(), 1);
}
