//! The reducer, as a library and as `rivus reduce`.

use std::fs;
use std::path::Path;

use rivus::generate::{Options, program};
use rivus::ir::{BinaryOp, Graph, Op, verify};
use rivus::reduce::{Error, reduce};
use rivus::text::print;

use crate::common::{fixtures, parse, rivus};

const PROGRAM: &str = "rvsdg 1
    import @other: fn(i32) -> i32
    lambda @f(%x: i32, %y: i32) -> i32 {
      %z, %mem, %io = call @other(%x), %mem, %io
      %c = icmp slt %z, %y
      %r = gamma %c case 0 { %s = add %x, 7  yield %s } case 1 { %p = mul nsw %z, %y  yield %p }
      yield %r, %mem, %io
    }
    export @f";

fn products(graph: &Graph) -> impl Iterator<Item = rivus::ir::Node> {
    let is_product = |&node: &_| graph.op(node) == Some(&Op::Binary(BinaryOp::Mul));
    graph.nodes_within(graph.root()).filter(is_product)
}

#[test]
fn only_what_the_test_needs_is_left() {
    let in_a_loop = |graph: &Graph| {
        verify(graph).unwrap();
        products(graph).any(|node| graph.ancestors(node).any(|it| graph.is_theta(it)))
    };
    for seed in 0..3 {
        let (graph, mut sizes) = (program(seed, &Options::loops()).graph, Vec::new());
        let small = reduce(&graph, in_a_loop, |it| sizes.push(it.best.node_count())).unwrap();
        assert!(in_a_loop(&small) && small.node_count() <= 6, "{}", print(&small));
        assert!(sizes.is_sorted_by(|a, b| a >= b) && sizes.len() < 400, "{sizes:?}");
    }
}

#[test]
fn a_fault_may_need_dead_code() {
    let graph = parse(&PROGRAM.replace("%c = icmp", "%dead = mul %z, %z  %c = icmp"));
    let is_dead =
        |graph: &Graph| products(graph).any(|it| graph.users(graph.output(it, 0)).is_empty());
    assert_eq!(reduce(&graph, is_dead, |_| {}).unwrap().node_count(), 2);
}

/// A test that holds by chance leads the search through edits of every kind.
#[test]
fn every_candidate_of_every_kind_of_graph_is_valid() {
    let files = fixtures("text/version-1").into_iter().chain(fixtures("attributes"));
    for (_, text) in files.filter(|it| it.0.extension().is_some_and(|it| it == "rvsdg")) {
        let mut tests = 0;
        let by_chance = |graph: &Graph| {
            parse(&print(graph));
            tests += 1;
            tests % 7 == 1
        };
        reduce(&parse(&text), by_chance, |_| {}).unwrap();
    }
}

#[test]
fn a_test_must_hold_at_first() {
    assert!(matches!(reduce(&parse(PROGRAM), |_| false, |_| {}), Err(Error::NoFault { .. })));
}

/// Reduces [`PROGRAM`] in `folder`. Gives the exit status, the messages and the output, if any.
fn command(folder: &Path, out: &str, arguments: &[&str]) -> (i32, String, Option<String>) {
    let [input, out] = ["in put.rvsdg", out].map(|name| folder.join(name).display().to_string());
    fs::write(&input, PROGRAM).unwrap();
    let done = rivus(&[&["reduce", &input, "-o", &out], arguments].concat());
    let messages = String::from_utf8(done.stderr).unwrap();
    (done.status.code().unwrap(), messages, fs::read_to_string(out).ok())
}

#[test]
fn the_command_gives_its_test_the_format_of_its_output() {
    let folder = tempfile::tempdir().unwrap();
    let (status, messages, text) = command(folder.path(), "out.rvsdg", &["--test", "grep -q mul"]);
    assert_eq!((status, parse(&text.unwrap()).node_count()), (0, 2), "{messages}");
    assert!(messages.contains("nodes left after") && messages.contains("reduced 8 nodes to 2"));

    let test = r#"cat "$1" | grep -q 'mul nsw i32'"#;
    let text = command(folder.path(), "out.ll", &["--test", test]).2.unwrap();
    assert!(text.contains("mul nsw i32") && !text.contains("call"), "{text}");
}

#[test]
fn the_command_says_why_it_cannot_start() {
    let folder = tempfile::tempdir().unwrap();
    for (out, test, message) in [
        (
            "out.ll",
            "echo fine; exit 3 #",
            "must exit with 0, and ends with exit status: 3\n  | fine",
        ),
        ("out.ll", "no-such-program", "cannot run the test: the shell cannot start it"),
        ("out.ll", "sleep 100 #", "does not end within 500ms on the unreduced program"),
        ("nowhere/out.ll", "true", "there is no folder"),
    ] {
        let (status, messages, text) =
            command(folder.path(), out, &["--test", test, "--timeout", "0.5"]);
        assert!(status == 1 && messages.contains(message) && text.is_none(), "{messages}");
    }
    let (status, messages, text) = command(folder.path(), "in put.rvsdg", &["--test", "true"]);
    assert!(status == 1 && messages.contains("would replace the input"), "{messages}");
    assert_eq!(text.unwrap(), PROGRAM);
}

/// The reader of a pipe sees its end only once the sleeper that holds it is gone.
#[test]
fn a_candidate_that_hangs_is_ended_and_passed_over() {
    let folder = tempfile::tempdir().unwrap();
    let pipe = folder.path().join("pipe");
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    let test = format!(
        "grep -q mul \"$1\" || if mkdir '{0}.once'; then (sleep 1000 >'{0}'; :); else false; fi",
        pipe.display()
    );
    let reader = std::thread::spawn(|| fs::read(pipe).unwrap());
    let (status, messages, text) = command(folder.path(), "out.rvsdg", &["--test", &test]);
    assert!(status == 0 && messages.contains("ran out of time on"), "{messages}");
    assert!(text.unwrap().contains("mul") && reader.join().unwrap().is_empty());
}
