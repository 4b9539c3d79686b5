//! Distribution: makes two loops of one, so that what need not wait leaves what must.
//!
//! The work of a loop is the stages of its plan, where memory counts as one piece for each node
//! that writes. Each new loop has a copy of the counters, pure nodes and loads that its work needs.
//! No value of an iteration is handed from one loop to the other, except through the program's
//! memory.

use hashbrown::HashSet;

use super::edit::{Slice, add_loop_like, add_variable};
use super::judge::{Gate, Judge, MAX_BODY, is_innermost, waits};
use crate::analysis::{Accesses, Ranges, ReduceKind, StageKind};
use crate::ir::{Graph, Node, Op, Region, Substitution, Type, Value};
use crate::passes::CostModel;
use crate::passes::motion::{add_undef, all_loops, replace};

/// The most pieces of work in a loop, since every pair is compared.
const PIECES: usize = 64;

/// Splits each innermost loop into the work that the target can run side by side, and the rest.
pub(crate) fn run(graph: &mut Graph, model: CostModel) {
    let (gate, ranges) = (Gate::new(graph), Ranges::new(graph));
    let mut judge = Judge::new(graph, &ranges);
    let choose = |theta: Node| {
        gate.admit(graph, theta, MAX_BODY)?;
        is_innermost(graph, theta)
            .then(|| Split::find(&mut judge, theta, |kind| waits(kind, model)))?
    };
    let splits: Vec<Split> = all_loops(graph).into_iter().filter_map(choose).collect();
    splits.iter().for_each(|split| _ = split.distribute(graph));
}

/// A legal way to make two loops of a counted one.
pub(crate) struct Split {
    theta: Node,
    /// What the first loop has of the body, and what the second has.
    parts: [Slice; 2],
}

/// A stage's variables or a node that writes, with all that it needs.
struct Piece {
    values: Vec<Value>,
    /// What it gives of the nodes and variables that only one loop can have.
    claims: HashSet<Value>,
    waits: bool,
}

impl Split {
    /// Parts the stages that `waits` picks, and the writes that carry a dependence, from the
    /// others.
    pub(crate) fn find(
        judge: &mut Judge,
        theta: Node,
        waits: impl Fn(&StageKind) -> bool,
    ) -> Option<Split> {
        let graph = judge.graph;
        let is_memory = |value: &Value| graph.ty(*value) == Type::MEM;
        let mut accessing = Vec::new();
        for node in graph.top_down(graph.body(theta)) {
            match graph.inputs(node).filter(is_memory).count() {
                0 => {}
                1 => accessing.push((node, judge.dependences.accesses(&[node])?)),
                _ => return None,
            }
        }
        let mut pieces = pieces(judge, theta, &accessing, waits)?;
        for _ in 0..pieces.len() {
            let waiting = pieces.iter().filter(|piece| piece.waits);
            let claimed: HashSet<Value> = waiting.flat_map(|it| &it.claims).copied().collect();
            pieces.iter_mut().for_each(|piece| piece.waits |= !piece.claims.is_disjoint(&claimed));
        }
        let (waiting, free): (Vec<Piece>, Vec<Piece>) = pieces.into_iter().partition(|it| it.waits);
        if waiting.is_empty() || free.is_empty() {
            return None;
        }

        // Whatever is no piece, such as a last value, stays with the work that waits.
        let free = needs(graph, theta, free.into_iter().flat_map(|piece| piece.values));
        let rest = graph.loop_vars(theta).map(|var| var.argument);
        let rest = rest.filter(|it| !is_memory(it) && !free.arguments.contains(it));
        let waiting = needs(graph, theta, waiting.into_iter().flat_map(|it| it.values).chain(rest));
        let [ours, theirs] = [&free, &waiting].map(|it| claims(judge, theta, &accessing, it));
        if !ours.is_disjoint(&theirs) {
            return None;
        }
        if may_precede(judge, theta, &accessing, [&free, &waiting]) {
            return Some(Split { theta, parts: [free, waiting] });
        }
        may_precede(judge, theta, &accessing, [&waiting, &free])
            .then_some(Split { theta, parts: [waiting, free] })
    }

    /// Puts the two loops in the place of the old one, and returns them.
    pub(crate) fn distribute(&self, graph: &mut Graph) -> [Node; 2] {
        let theta = self.theta;
        let mut outputs: Vec<Value> = graph.inputs(theta).collect();
        let loops = self.parts.each_ref().map(|part| {
            let copy = add_loop_like(graph, theta, graph.parent(theta));
            let (vars, mut copies) = (Vec::from_iter(graph.loop_vars(theta)), Substitution::new());
            for var in &vars {
                let is_memory = graph.ty(var.next) == Type::MEM;
                let initial = if is_memory { outputs[var.index] } else { var.initial };
                copies.insert(var.argument, add_variable(graph, copy, initial).1);
            }
            for node in graph.top_down(graph.body(theta)) {
                if part.nodes.contains(&node) {
                    graph.copy_node(node, graph.body(copy), &mut copies);
                } else {
                    bypass(graph, node, graph.body(copy), &mut copies);
                }
            }
            graph.set_repeat(copy, copies[&graph.repeat(theta)]);
            for var in vars.iter().filter(|var| !var.is_invariant()) {
                if part.arguments.contains(&var.argument) || graph.ty(var.next) == Type::MEM {
                    graph.set_next(copy, var.index, copies[&var.next]);
                    outputs[var.index] = graph.output(copy, var.index);
                }
            }
            copy
        });
        replace(graph, theta, &outputs);
        loops
    }
}

/// The work of `theta`. `accessing` has the nodes of its body that take memory.
fn pieces(
    judge: &mut Judge,
    theta: Node,
    accessing: &[(Node, Accesses)],
    waits: impl Fn(&StageKind) -> bool,
) -> Option<Vec<Piece>> {
    let graph = judge.graph;
    let mut work = Vec::new();
    for stage in judge.plan(theta)?.stages.iter().filter(|it| it.kind != StageKind::Map) {
        let arguments = stage.vars.iter().map(|&index| graph.loop_var(theta, index).argument);
        let values: Vec<Value> = arguments.filter(|&it| graph.ty(it) != Type::MEM).collect();
        work.extend((!values.is_empty()).then(|| (values, waits(&stage.kind))));
    }
    let writers = accessing.iter().filter(|(_, accesses)| accesses.writes());
    work.extend(writers.map(|&(node, _)| (graph.outputs(node).to_vec(), false)));
    if work.len() > PIECES {
        return None;
    }
    let piece = |(values, waits): (Vec<Value>, bool)| {
        let slice = needs(graph, theta, values.iter().copied());
        let own = judge.dependences.accesses(&Vec::from_iter(slice.nodes.iter().copied()))?;
        let waits = waits || judge.dependences.must_follow(theta, [&own, &own], None);
        Some(Piece { values, claims: claims(judge, theta, accessing, &slice), waits })
    };
    work.into_iter().map(piece).collect()
}

/// What a loop needs to compute `values` and to count, but for the memory state.
fn needs(graph: &Graph, theta: Node, values: impl Iterator<Item = Value>) -> Slice {
    let is_needed = |value: Value| graph.ty(value) != Type::MEM || graph.constant(value).is_some();
    let next = |argument| Some(graph.loop_var(theta, graph.entry_input(argument)?.1).next);
    Slice::search(graph, values.chain([graph.repeat(theta)]), is_needed, next)
}

/// A value for each write of `slice`, each of its variables that is more than a counter, and each
/// `freeze`, whose copies could differ.
fn claims(
    judge: &Judge,
    theta: Node,
    accessing: &[(Node, Accesses)],
    slice: &Slice,
) -> HashSet<Value> {
    let graph = judge.graph;
    let reduces = judge.plan(theta).into_iter().flat_map(|plan| &plan.reduces);
    let variables = reduces
        .filter(|reduce| !matches!(reduce.kind, ReduceKind::Induction(_)))
        .map(|reduce| graph.loop_var(theta, reduce.var).argument)
        .filter(|argument| slice.arguments.contains(argument));
    let writers = accessing.iter().filter(|(node, it)| it.writes() && slice.nodes.contains(node));
    let freezes = |&&node: &&Node| {
        let held = graph.regions(node).iter().flat_map(|&arm| graph.nodes_within(arm));
        held.chain([node]).any(|it| graph.op(it) == Some(&Op::Freeze))
    };
    let nodes = writers.map(|(node, _)| node).chain(slice.nodes.iter().filter(freezes));
    variables.chain(nodes.map(|&node| graph.output(node, 0))).collect()
}

/// Whether all accesses of `first` may come before all of `second`.
fn may_precede(
    judge: &mut Judge,
    theta: Node,
    accessing: &[(Node, Accesses)],
    [first, second]: [&Slice; 2],
) -> bool {
    let of = |part: &Slice| {
        let all = accessing.iter().enumerate().filter(|(_, it)| part.nodes.contains(&it.0));
        all.map(|(position, (_, accesses))| (position, accesses)).collect::<Vec<_>>()
    };
    let (first, second) = (of(first), of(second));
    first.iter().all(|&(own, a)| {
        second.iter().all(|&(other, b)| {
            !((other < own && a.may_conflict(b))
                || judge.dependences.must_follow(theta, [b, a], None))
        })
    })
}

/// Takes the memory state of a copy around a node that the copy does not have.
fn bypass(graph: &mut Graph, node: Node, into: Region, copies: &mut Substitution) {
    let is_memory = |value: &Value| graph.ty(*value) == Type::MEM;
    let before = graph.inputs(node).find(is_memory);
    for output in graph.outputs(node).iter().copied().filter(is_memory).collect::<Vec<_>>() {
        let state = before.map_or_else(|| add_undef(graph, into, Type::MEM), |it| copies[&it]);
        copies.insert(output, state);
    }
}
