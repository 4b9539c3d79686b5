//! Naming, running and watching passes.

use std::fmt::Write;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use rivus::ir::{Graph, Op};
use rivus::passes::{Change, Level, Pass, Pipeline, PipelineError};
use rivus::text::print;

use super::program;
use crate::common::parse;

fn names(pipeline: &Pipeline) -> Vec<&str> {
    pipeline.passes().iter().map(Pass::name).collect()
}

#[test]
fn a_list_names_passes_and_levels() {
    assert_eq!(names(&" cne , dne".parse().unwrap()), ["cne", "dne"]);
    assert_eq!(names(&"O2".parse().unwrap()), names(&Pipeline::new(Level::O2)));
    assert!(names(&Pipeline::new(Level::O0)).is_empty());
    assert!(!names(&Pipeline::new(Level::O2)).contains(&"unroll-partial"));
    assert!(!names(&Pipeline::new(Level::O2).without("unroll")).contains(&"unroll"));
    let error = "cne,gvn".parse::<Pipeline>().unwrap_err().to_string();
    assert!(
        error.starts_with("there is no pass called `gvn`; the passes are cne, dne,"),
        "{error}"
    );
}

#[test]
fn a_pass_of_ones_own_can_hold_state_and_fail() {
    let left = AtomicU32::new(2);
    let tired = Pass::new("tired", "runs once", move |_| match left.fetch_sub(1, Relaxed) {
        2 => Ok(()),
        _ => Err("once is enough"),
    });
    let pipeline = Pipeline::default().then(tired.clone()).then(tired).then("dne".parse().unwrap());
    let mut ran = Vec::new();
    let error = pipeline.run_watched(&mut Graph::default(), |pass, _| ran.push(pass.name));
    assert_eq!(error.unwrap_err().to_string(), "the pass `tired` failed: once is enough");
    assert_eq!(ran, ["tired"]);
}

#[test]
fn statistics_give_sizes_and_phases() {
    let mut graph = parse(
        "lambda @f(%a: i32) -> i32 {
            %x = mul %a, %a  %y = mul %a, %a  %r = add %x, %y  yield %r, %mem, %io
        } export @f",
    );
    let statistics = "cne,dne".parse::<Pipeline>().unwrap().run(&mut graph).unwrap();
    let rows = statistics.passes.iter().map(|pass| {
        let phases: Vec<_> = pass.phases.iter().map(|phase| phase.name).collect();
        let sizes = [pass.before.nodes, pass.before.inputs, pass.after.nodes, pass.after.inputs];
        format!("{} {sizes:?} {phases:?}", pass.name)
    });
    assert_eq!(
        rows.collect::<Vec<_>>(),
        [r#"cne [4, 10, 4, 10] ["mark", "divert"]"#, r#"dne [4, 10, 3, 8] ["mark", "sweep"]"#]
    );
}

/// Each function calls the one before it twice, and the first calls itself.
fn doubling(depth: usize) -> Graph {
    let mut text = "phi (@f0) {
        lambda @f0() no_inline { %mem, %io = call @f0(), %mem, %io  yield %mem, %io }
    }"
    .to_owned();
    for level in 1..=depth {
        let call = format!("%mem, %io = call @f{}(), %mem, %io", level - 1);
        writeln!(text, "lambda @f{level}() no_inline {{ {call} {call} yield %mem, %io }}").unwrap();
    }
    parse(&format!("{text} export @f{depth}"))
}

#[test]
fn a_back_end_can_inline_all_but_recursion_within_a_budget() {
    let pipeline = "inline,dne".parse::<Pipeline>().unwrap().inline_all(1000).verify_each(true);
    let mut graph = doubling(4);
    pipeline.run(&mut graph).unwrap();
    let is_call = |&node: &_| matches!(graph.op(node), Some(Op::Call(_)));
    assert_eq!(graph.symbol_nodes().len(), 2);
    assert_eq!(graph.nodes_within(graph.root()).filter(is_call).count(), 16 + 1);

    let error = pipeline.run(&mut doubling(60)).unwrap_err();
    assert!(matches!(error, PipelineError::TooBig { max_nodes: 1000, .. }), "{error}");
}

const TWO_FUNCTIONS: &str = "
    lambda @busy(%a: i32) -> i32 { %x = mul %a, 1  %r = add %x, 0  yield %r, %mem, %io }
    lambda @idle(%a: i32) -> i32 { %r = mul %a, %a  yield %r, %mem, %io }
    export @busy  export @idle";

#[test]
fn a_pass_is_spared_the_functions_that_it_has_seen() {
    let pipeline: Pipeline = "fold, dne, fold, dne, fold".parse().unwrap();
    let statistics = pipeline.run(&mut parse(TWO_FUNCTIONS)).unwrap();
    let rows: Vec<_> = statistics.passes.iter().map(|it| (it.changed, it.skipped)).collect();
    assert_eq!(rows, [(true, 0), (false, 0), (false, 1), (false, 2), (false, 2)]);
}

/// A pipeline of one pass has no history, and so skips nothing.
#[test]
fn skipping_changes_no_result_and_no_edit_goes_unnoticed() {
    for seed in 0..12 {
        let (mut together, mut apart) = (program(seed).graph, program(seed).graph);
        let pipeline: Pipeline = "O2, O1".parse().unwrap();
        pipeline.run(&mut together).unwrap();
        for pass in pipeline.passes() {
            let before = print(&apart);
            let statistics = Pipeline::default().then(pass.clone()).run(&mut apart).unwrap();
            assert!(statistics.passes[0].changed || print(&apart) == before, "{pass:?}");
        }
        assert_eq!(together.node_count(), apart.node_count(), "seed {seed}");
    }
}

#[test]
fn an_observer_sees_each_change_and_can_stop_the_run() {
    let seen = Arc::new(Mutex::new(Vec::new()));
    let log = Arc::clone(&seen);
    let observer = move |change: &Change| {
        let symbol = |&node| change.after.text(change.after.symbol(node).unwrap().name);
        let symbols: Vec<&str> = change.symbols.iter().map(symbol).collect();
        let sizes = [change.before, change.after].map(Graph::node_count);
        log.lock().unwrap().push(format!("{} {symbols:?} {sizes:?}", change.pass));
        if change.pass == "own" { Err("not so") } else { Ok(()) }
    };
    let own = Pass::new("own", "does nothing", |_| Ok::<(), String>(()));
    let pipeline = "dne, fold, fold".parse::<Pipeline>().unwrap().then(own.clone()).then(own);
    let error = pipeline.observe(observer).run(&mut parse(TWO_FUNCTIONS)).unwrap_err();
    assert_eq!(error.to_string(), "after the pass `own`: not so");
    assert_eq!(
        *seen.lock().unwrap(),
        [r#"fold ["busy"] [7, 3]"#, r#"own ["busy", "idle"] [3, 3]"#]
    );
}
