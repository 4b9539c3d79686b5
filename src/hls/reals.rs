//! Makes the choices that C leaves open about floats, in the same way for a circuit and for the program
//! that it is simulated against.
//!
//! A sum that may be regrouped becomes several that take turns. Each then has the time to pass through
//! the adder, and the loop can start an addition in every second cycle.

use crate::analysis::{ForkJoins, Operator, Stage, StageKind};
use crate::ir::{Flags, FloatOp, Graph, Logic, Node, Op, Value, Words};
use crate::passes::catalog::*;
use crate::passes::link::reals::spell_out;
use crate::passes::loops::surface::expose;
use crate::passes::{Pipeline, reassociate};

/// So many partial sums cover the latency of an adder at any clock that the rest of a circuit meets.
const PARTIAL_SUMS: usize = 8;
/// In a shorter loop, adding them up would take what they save.
const LEAST_COUNT: u64 = 2 * PARTIAL_SUMS as u64;

/// The key of the module's note with the lines of the loops that would gain by that.
const ORDERED: &str = "hls.ordered";

pub(super) fn settle(program: &mut Graph) {
    spell_out(program);
    if sums(program).any(|node| program.flags(node).contains(Flags::REASSOC)) {
        for (theta, stage) in reduces(program) {
            interleave(program, theta, &stage);
        }
    }
}

/// The sums and products of floats that are in loops.
fn sums(graph: &Graph) -> impl Iterator<Item = Node> {
    graph.nodes_within(graph.root()).filter(|&node| {
        matches!(graph.op(node), Some(Op::Float(FloatOp::FAdd | FloatOp::FSub | FloatOp::FMul)))
            && graph.ancestors(node).any(|it| graph.is_theta(it))
    })
}

/// Brings the loops into shape, and gives their reduces of floats.
fn reduces(graph: &mut Graph) -> Vec<(Node, Stage)> {
    let passes = [FOLD, PROMOTE, INVERT, STATES, CNE, FORWARD, FOLD, HOIST, LOOP_CELLS, FOLD, DNE];
    Pipeline::of(&passes).run(graph).expect("nothing is verified or inlined");
    let plans = ForkJoins::new(graph);
    let is_long = |&theta: &Node| {
        plans.get(theta).is_none_or(|it| it.counted.count.is_none_or(|it| it >= LEAST_COUNT))
    };
    let thetas = graph.nodes_within(graph.root()).filter(|&it| graph.is_theta(it)).filter(is_long);
    let stages = thetas.flat_map(|theta| plans.stages(theta).iter().map(move |it| (theta, it)));
    stages.filter(|it| operator(it.1).is_some()).map(|it| (it.0, it.1.clone())).collect()
}

fn operator(stage: &Stage) -> Option<Operator> {
    let StageKind::Reduce(fold) = &stage.kind else { return None };
    fold.operator()
        .filter(|it| it.float().is_some() && fold.hidden.is_empty() && fold.nested.is_empty())
}

/// The variable becomes the first of a ring. Each iteration adds to it, and moves all up by one.
fn interleave(graph: &mut Graph, theta: Node, stage: &Stage) -> Option<()> {
    let (operator, fold) = (operator(stage)?, stage.kind.recurrence()?);
    let operands: Vec<Value> = fold.operands.iter().map(|&it| expose(graph, theta, it)).collect();
    let (var, outside) = (graph.loop_var(theta, stage.vars[0]), graph.parent(theta));
    let (ty, users) = (graph.ty(var.argument), graph.users(var.output).to_vec());
    let mut logic = Logic::new(graph, graph.body(theta));
    logic.location = logic.graph.location(theta);
    let operands: Vec<Value> = operands.into_iter().map(|it| logic.as_integer(it)).collect();
    let change = fold.lift(&mut logic, &operands)[0];
    let change = logic.recast(change, ty);
    // They are regrouped no further, but keep their other promises.
    let flags = logic.graph.producer(var.next).map_or(Flags::empty(), |it| logic.graph.flags(it))
        - Flags::REASSOC;
    let sum = logic.node(operator.op(), flags, &[var.argument, change])[0];

    logic.region = outside;
    let identity = logic.constant(operator.identity(operator.float()?.bits()));
    let identity = logic.recast(identity, ty);
    let mut ring = vec![var];
    for _ in 1..PARTIAL_SUMS {
        let index = logic.graph.add_entry(theta, identity);
        ring.push(logic.graph.loop_var(theta, index));
    }
    let nexts = ring[1..].iter().map(|it| it.argument).chain([sum]);
    ring.iter().zip(nexts).for_each(|(var, next)| logic.graph.set_next(theta, var.index, next));
    let mut level: Vec<Value> = ring.iter().map(|it| it.output).collect();
    while level.len() > 1 {
        level = level.chunks(2).map(|pair| logic.node(operator.op(), flags, pair)[0]).collect();
    }
    users.into_iter().for_each(|user| graph.set_origin(user, level[0]));
    Some(())
}

/// Notes in `kernel` which of its loops would gain if their sums could be regrouped.
pub(super) fn note_ordered_sums(kernel: &mut Graph) {
    if sums(kernel).next().is_none() {
        return;
    }
    let mut loose = kernel.clone();
    reassociate(&mut loose);
    let found = reduces(&mut loose);
    let lines = found.iter().filter_map(|it| Some(loose.location(it.0)?.line.to_string()));
    let notes = kernel.with_note(kernel.module_notes(), ORDERED, &Vec::from_iter(lines).join(" "));
    kernel.set_module_notes(notes);
}

/// Those lines.
pub(super) fn ordered_sums(kernel: &Graph) -> Vec<u32> {
    let text = kernel.note(kernel.module_notes(), ORDERED).unwrap_or_default();
    let lines: std::collections::BTreeSet<u32> =
        text.split(' ').filter_map(|it| it.parse().ok()).collect();
    lines.into_iter().collect()
}
