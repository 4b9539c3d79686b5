//! The edits that come before a survey, and the passes that tidy up after a design.

use super::survey::Survey;
use crate::analysis::CountedLoop;
use crate::analysis::affine::Atom;
use crate::analysis::induction::known_int;
use crate::hls::pragmas;
use crate::ir::{BinaryOp, Graph, Int, Node, Op};
use crate::passes::catalog::*;
use crate::passes::loops::unroll;
use crate::passes::{CostModel, Pass, Pipeline};

/// The most iterations, and nodes, in the loops over one window.
const LARGEST_WINDOW: u64 = 1024;
const MOST_NODES: u64 = 1 << 14;

fn run(graph: &mut Graph, passes: &[Pass]) {
    Pipeline::of(passes)
        .cost_model(CostModel::Hardware)
        .run(graph)
        .expect("nothing is verified or inlined");
}

/// Turns the slots of a design into values where they can be.
pub(super) fn tidy(graph: &mut Graph) {
    run(graph, &[DNE, FOLD, PROMOTE, FOLD, CNE, DNE, HOIST, FOLD, CNE, DNE]);
}

/// `kernel` with the cells that are read again a few iterations later passed on in registers. Lanes
/// do better without, since they would hand those from one to the next.
pub(super) fn carried(kernel: &Graph) -> Graph {
    let mut graph = kernel.clone();
    run(&mut graph, &[CARRY, FOLD, CNE, DNE]);
    graph
}

/// How many multipliers, dividers and operators for floats the innermost loops of `kernel` take.
pub(super) fn operators(kernel: &Graph) -> usize {
    let is_leaf = |&node: &Node| {
        kernel.is_theta(node) && !kernel.within(node).skip(1).any(|it| kernel.is_theta(it))
    };
    let is_operator = |&node: &Node| {
        let known = |index: usize| known_int(kernel, kernel.input(node, index));
        match kernel.op(node) {
            Some(Op::Binary(BinaryOp::Mul)) => known(0).or(known(1)).is_none(),
            Some(Op::Binary(op)) if op.is_division() => {
                !known(1).and_then(Int::to_u64).is_some_and(u64::is_power_of_two)
            }
            op => matches!(op, Some(Op::Float(_) | Op::Math(_))),
        }
    };
    let leaves = kernel.nodes_within(kernel.root()).filter(is_leaf);
    leaves.flat_map(|leaf| kernel.within(leaf)).filter(is_operator).count()
}

/// The kernel with its loops over sliding windows unrolled, if it has any.
pub(super) fn unroll_windows(survey: &Survey) -> Option<Graph> {
    let loops: Vec<_> = survey.leaves.iter().flat_map(|&leaf| window_loops(survey, leaf)).collect();
    let mut graph = (!loops.is_empty()).then(|| survey.graph.clone())?;
    loops.into_iter().for_each(|(theta, count)| unroll::in_full(&mut graph, theta, count));
    let cells = [HOIST, LOOP_CELLS, FOLD, CNE, DNE];
    run(
        &mut graph,
        &[&[FOLD, DNE, PROMOTE, SCCP, FOLD, GLOBALS, CNE, FORWARD], &cells[..], &cells].concat(),
    );
    Some(graph)
}

/// `leaf` and the loops around it, with their counts, up to the last that steps through an array
/// just as one further out does.
fn window_loops(survey: &Survey, leaf: Node) -> Vec<(Node, u64)> {
    let (graph, around) = (&survey.graph, Vec::from_iter(survey.loops_around(leaf)));
    let (mut loops, mut cells) = (Vec::new(), 1u64);
    for (depth, &theta) in around.iter().enumerate() {
        let is_alone = graph.within(theta).filter(|&it| graph.is_theta(it)).count() == depth + 1;
        let count = CountedLoop::new(graph, theta).and_then(|it| it.count);
        let Some(count) = count.filter(|_| is_alone && !pragmas::is_directed(graph, theta)) else {
            break;
        };
        cells = cells.saturating_mul(count);
        if cells > LARGEST_WINDOW || cells * graph.within(theta).count() as u64 > MOST_NODES {
            break;
        }
        loops.push((theta, count));
    }
    let loads =
        graph.within(leaf).filter_map(|it| survey.accesses.get(&it)).filter(|it| !it.touch.writes);
    let offsets: Vec<_> = loads.map(|it| &it.at.offset).collect();
    // Of two loops that step alike, the inner one is in the window and the outer one slides it.
    let slides = |theta: Node, others: &[Node]| {
        offsets.iter().any(|offset| {
            let step = |theta| {
                offset
                    .terms()
                    .iter()
                    .find(|it| it.0.atom == Atom::Iteration(theta))
                    .map(|it| (it.0.scale, it.1.abs()))
            };
            step(theta).is_some() && others.iter().any(|&other| step(other) == step(theta))
        })
    };
    let last = (0..loops.len()).rposition(|at| slides(loops[at].0, &around[at + 1..]));
    loops.truncate(last.map_or(0, |last| last + 1));
    loops
}
