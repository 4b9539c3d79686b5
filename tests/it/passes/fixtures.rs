//! What each pass does, in `<pass>.rvsdg`, and must leave alone, in `<pass>-leaves.rvsdg`.
//!
//! A fixture's first line names the passes to run.

use rivus::ir::{Graph, Op};
use rivus::text::print;

use super::optimize;
use crate::common::{each_fixture, parse};

#[test]
fn each_pass_does_what_its_snapshots_show() {
    each_fixture("passes", |path, text| {
        let names = text.lines().next().and_then(|line| line.strip_prefix("; passes:")).unwrap();
        let (before, mut after) = (parse(text), parse(text));
        optimize(&mut after, names);
        let is_left_alone = print(&before) == print(&after);
        let must_leave = path.to_string_lossy().ends_with("-leaves.rvsdg");
        assert!(must_leave || !is_left_alone, "nothing changed");
        assert!(!must_leave || work(&before) == work(&after), "{}", print(&after));
        print(&after)
    });
}

/// How many nodes there are besides constants.
fn work(graph: &Graph) -> usize {
    let nodes = graph.nodes_within(graph.root());
    nodes.filter(|&node| !matches!(graph.op(node), Some(Op::Const(..)))).count()
}
