//! The `.rvsdg` text.

use rivus::generate::{Options, program};
use rivus::ir::{Graph, limits};
use rivus::text::{parse, print};

use crate::common::{self, each_fixture, fixtures, run, seeds};

#[track_caller]
fn round_trip(graph: &Graph) -> String {
    let text = print(graph);
    let again = common::parse(&text);
    assert_eq!(print(&again), text);
    assert_eq!((again.node_count(), again.use_count()), (graph.node_count(), graph.use_count()));
    text
}

fn refusal(text: &str) -> String {
    parse("test.rvsdg", text).map(|_| ()).unwrap_err().to_string()
}

/// These files are as version 1 prints them, and must always be read.
#[test]
fn printed_text_is_kept_byte_for_byte() {
    for (_, text) in fixtures("text/version-1") {
        similar(&round_trip(&common::parse(&text)), &text);
    }
}

#[track_caller]
fn similar(found: &str, expected: &str) {
    found.lines().zip(expected.lines()).for_each(|(found, expected)| assert_eq!(found, expected));
    assert_eq!(found, expected);
}

#[test]
fn shorthands_are_spelled_out() {
    each_fixture("text/short", |_, text| round_trip(&common::parse(text)));
}

/// Each line of a fixture is a file of its own.
#[test]
fn mistakes_are_shown_in_place() {
    each_fixture("text/bad", |_, lines| {
        lines.lines().map(|line| refusal(&format!("rvsdg 1\n{line}")) + "\n\n").collect()
    });
}

#[test]
fn the_version_is_checked() {
    assert!(refusal("").contains("expected the version line `rvsdg 1`"));
    assert!(refusal("rvsdg 2").contains("reads version 1, not 2"));
}

#[test]
fn spacing_does_not_matter() {
    for (_, text) in fixtures("text/version-1") {
        let windows = format!("\u{feff}{}", text.replace('\n', " \t\r\n\r\n").trim_end());
        assert_eq!(print(&common::parse(&windows)), text);
        assert_eq!(print(&common::parse(&text.replace('\n', " "))), text);
    }
}

#[test]
fn no_truncation_panics() {
    for (_, text) in fixtures("text/version-1") {
        for (end, _) in text.char_indices().step_by(11) {
            if let Err(error) = parse("cut.rvsdg", &text[..end]) {
                assert!(error.to_string().contains("cut.rvsdg:"));
            }
        }
    }
}

fn nested_loops(regions: usize) -> String {
    let (open, close) =
        ("_ = theta [%c] { ".repeat(regions - 1), "repeat %c } ".repeat(regions - 1));
    format!("rvsdg 1 lambda @f(%c: i1) {{ {open}{close} yield %mem, %io }}")
}

#[test]
fn regions_nest_up_to_the_limit_in_linear_space() {
    let text = round_trip(&common::parse(&nested_loops(limits::REGION_DEPTH)));
    assert!(text.len() < 300 * limits::REGION_DEPTH);
    assert!(refusal(&nested_loops(limits::REGION_DEPTH + 1)).contains("more than 10000 deep"));
}

#[test]
fn types_nest_up_to_the_limit() {
    let nested = |depth: usize| {
        let (ty, open, close) = ("[1 x ".repeat(depth), "[".repeat(depth), "]".repeat(depth));
        format!("rvsdg 1 delta @g: {ty}i8{close} = {open}7{close}")
    };
    round_trip(&common::parse(&nested(limits::TYPE_DEPTH)));
    assert!(refusal(&nested(limits::TYPE_DEPTH + 1)).contains("more than 256 deep"));
    assert!(refusal(&nested(100_000)).contains("more than 256 deep"));
    let named: String = (0..300).map(|n| format!("type $t{} = {{$t{n}}}\n", n + 1)).collect();
    assert!(refusal(&format!("rvsdg 1 type $t0 = opaque {named}")).contains("more than 256 deep"));
}

#[test]
fn a_long_string_needs_no_stack() {
    let text = format!(r#"delta @g: [400000 x i8] = "{}""#, r"a\n".repeat(200_000));
    round_trip(&common::parse(&text));
}

#[test]
fn random_graphs_come_back_with_their_meaning() {
    seeds(40, |seed| {
        let graph = program(seed, &Options::default()).graph;
        assert_eq!(run(&common::parse(&round_trip(&graph))), run(&graph));
    });
}
