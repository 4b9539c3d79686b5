//! Strip-mining: cuts a loop into an outer one over strips, and an inner one over a strip.
//!
//! The iterations keep their order and the body is not copied, so this is always legal.

use super::edit::{add_variable, is_measurable, recount, repeats, wrap};
use super::judge::{Gate, Judge, MAX_BODY, is_innermost};
use crate::analysis::{CountedLoop, Ranges};
use crate::ir::{BinaryOp, Condition, Graph, Intrinsic, Logic, Node, Op, Words};
use crate::passes::CostModel;
use crate::passes::motion::all_loops;

/// What a target holds at once: a few lines of a cache, lanes of a circuit, or a vector of secrets.
fn strip_length(model: CostModel) -> u64 {
    match model {
        CostModel::Instructions => 64,
        CostModel::Hardware => 16,
        CostModel::Mpc => 1 << 16,
    }
}

/// Cuts each innermost loop that may be longer than a strip, and whose iterations need not wait.
pub(crate) fn run(graph: &mut Graph, model: CostModel) {
    let length = strip_length(model);
    let (gate, ranges) = (Gate::new(graph), Ranges::new(graph));
    let judge = Judge::new(graph, &ranges);
    let choose = |theta: Node| {
        let (counted, _) = gate.admit(graph, theta, MAX_BODY)?;
        let is_long = counted.count.is_none_or(|count| count > length);
        (is_innermost(graph, theta) && is_long && !judge.waits(theta, model)).then_some(theta)
    };
    let chosen: Vec<_> = all_loops(graph).into_iter().filter_map(choose).collect();
    for theta in chosen {
        strip_mine(graph, theta, length);
    }
}

/// Makes `theta` run at most `length` iterations at a time, and returns the new loop around it.
/// Does nothing if its count cannot be computed ahead of it.
pub(crate) fn strip_mine(graph: &mut Graph, theta: Node, length: u64) -> Option<Node> {
    let counted = CountedLoop::new(graph, theta).filter(|it| is_measurable(graph, it))?;
    let total = repeats(graph, theta, &counted);
    let strips = wrap(graph, theta, theta);
    let (index, left) = add_variable(graph, strips, total);

    let mut logic = Logic::new(graph, graph.body(strips));
    let most = logic.int(64, length - 1);
    let own = match counted.count {
        Some(count) if count % length == 0 => most,
        _ => logic.value(Op::Intrinsic(Intrinsic::UMin), &[left, most]),
    };
    let again = logic.compare(Condition::Ugt, &left, &most);
    let later = logic.with(BinaryOp::Sub, left, length);
    graph.set_next(strips, index, later);
    graph.set_repeat(strips, again);
    recount(graph, theta, own);
    Some(strips)
}
