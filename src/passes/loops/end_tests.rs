//! Makes a loop with a constant count test its counter for equality.
//!
//! A code generator can then test an address instead, or count down, and so drop the counter.

use crate::analysis::{Bound, CountedLoop};
use crate::ir::{Condition, Flags, Graph, Node, Op, Use};
use crate::passes::motion::inside_out;

pub(crate) fn run(graph: &mut Graph, functions: &[Node]) {
    for theta in inside_out(graph, functions) {
        if let Some(test) = meeting_test(graph, theta) {
            graph.set_op(test, Op::Compare(Condition::Ne));
            graph.set_flags(test, Flags::empty());
        }
    }
}

/// The test of a loop whose counter stops on the bound itself, and only there.
fn meeting_test(graph: &Graph, theta: Node) -> Option<Node> {
    let counted = CountedLoop::new(graph, theta)?;
    let (var, test) = (graph.loop_var(theta, counted.thread), graph.producer(graph.repeat(theta))?);
    let Bound::Constant(bound) = &counted.bound else { return None };
    let start = graph.constant_bits(graph.source(counted.start))?.to_i64()?;
    let last = i128::from(start) + i128::from(counted.count?) * i128::from(counted.step);
    let is_only_test = graph.users(graph.repeat(theta)) == [Use::Result(graph.body(theta), 0)];
    let is_ordered = graph.op(test) == Some(&Op::Compare(counted.condition))
        && counted.reach()?.is_strict
        && graph.input(test, 0) == var.next;
    (is_only_test && is_ordered && last == bound.to_i64()?.into()).then_some(test)
}
