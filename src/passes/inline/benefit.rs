//! Which calls are worth a copy of their callee.
//!
//! A copy may cost what the call did, and more the more often it is likely to run. What its
//! constant arguments fold away is not counted.

use hashbrown::HashSet;

use crate::analysis::calls::{callees_first, recursive};
use crate::ir::{CastOp, Graph, Node, NodeKind, Op, Region, Value};
use crate::passes::cost::cost;

/// A longer argument is copied by a call, whose cost does not grow.
const MOST_COPIED_BYTES: u64 = 256;
/// How far out a loop around a call is looked for.
const REACH: usize = 32;

/// What a copy may cost beyond its call, by how often the call is likely to run.
#[derive(Clone, Copy)]
pub(in crate::passes) struct Allowance {
    elsewhere: usize,
    /// In a function that is recursive, or that a loop calls.
    in_busy_function: usize,
    in_loop: usize,
    /// The greatest recursive function that takes in a copy of itself.
    pub(super) recursive: usize,
}

impl Allowance {
    /// For small code.
    pub(in crate::passes) const MODEST: Allowance =
        Allowance { elsewhere: 2, in_busy_function: 20, in_loop: 45, recursive: 0 };
    /// For fast code.
    pub(in crate::passes) const GENEROUS: Allowance =
        Allowance { elsewhere: 35, in_busy_function: 60, in_loop: 150, recursive: 60 };
}

/// What it is worth that the callee sees which slot an argument points to, or which function.
const SLOT_BONUS: usize = 10;
const FUNCTION_BONUS: usize = 60;
/// Between these numbers of nodes, allowances shrink as a program grows: less of it is busy.
const SMALL_PROGRAM: usize = 12_000;
const LARGE_PROGRAM: usize = 48_000;
/// Bigger functions are not copied unless they ask for it.
const MAX_COPY: usize = 400;

pub(super) struct Benefit {
    pub allowance: Allowance,
    busy: HashSet<Node>,
}

impl Benefit {
    pub(super) fn new(graph: &Graph, allowance: Allowance) -> Benefit {
        let mut busy = recursive(graph);
        for function in callees_first(graph).into_iter().rev() {
            let mut pending = vec![(graph.body(function), busy.contains(&function))];
            while let Some((region, is_busy)) = pending.pop() {
                for node in graph.nodes(region) {
                    let is_busy = is_busy || graph.is_theta(node);
                    pending.extend(graph.regions(node).iter().map(|&inner| (inner, is_busy)));
                    busy.extend(is_busy.then(|| graph.callee(node)).flatten());
                }
            }
        }
        let share = |most: usize| {
            most * SMALL_PROGRAM / graph.node_count().clamp(SMALL_PROGRAM, LARGE_PROGRAM)
        };
        let allowance = Allowance {
            elsewhere: share(allowance.elsewhere).max(Allowance::MODEST.elsewhere),
            in_busy_function: share(allowance.in_busy_function),
            in_loop: share(allowance.in_loop),
            ..allowance
        };
        Benefit { allowance, busy }
    }

    /// The calls to inline, each with what it adds: all of them, if the callee `can_go` and that
    /// makes the program no bigger, and otherwise those that pay by themselves.
    pub(super) fn choose(
        &self,
        graph: &Graph,
        callee: Node,
        calls: Vec<Node>,
        can_go: bool,
    ) -> Vec<(Node, usize)> {
        let (body, size) = (graph.body(callee), size(graph, callee));
        if size > MAX_COPY {
            return Vec::new();
        }
        let growth = |call: Node| {
            let is_known = |&(_, operand): &(&Value, Value)| graph.constant(operand).is_some();
            let parameters = graph.arguments(body).iter().zip(graph.inputs(call).skip(1));
            let mut known: HashSet<Value> = parameters.filter(is_known).map(|it| *it.0).collect();
            let left = if known.is_empty() { size } else { remaining(graph, body, &mut known) };
            (call, left.saturating_sub(weight(graph, call)))
        };
        let mut calls: Vec<(Node, usize)> = calls.into_iter().map(growth).collect();
        if !can_go || calls.iter().map(|it| it.1).sum::<usize>() > size {
            calls.retain(|&(call, growth)| growth <= self.allowed(graph, call));
        }
        calls
    }

    fn allowed(&self, graph: &Graph, call: Node) -> usize {
        if is_last_words(graph, call) {
            return 0;
        }
        let mut around = graph.ancestors(call).skip(1).take(REACH);
        let base = match around.find(|&node| !graph.is_gamma(node)) {
            Some(node) if graph.is_theta(node) => self.allowance.in_loop,
            Some(node) if self.busy.contains(&node) => self.allowance.in_busy_function,
            _ => self.allowance.elsewhere,
        };
        let bonus = |argument: Value| match graph.producer(graph.source(argument)) {
            Some(node) if matches!(graph.op(node), Some(Op::Alloca { .. })) => SLOT_BONUS,
            _ if graph.symbol_node(argument).is_some_and(|it| graph.is_function(it)) => {
                FUNCTION_BONUS
            }
            _ => 0,
        };
        base + graph.inputs(call).skip(1).map(bonus).sum::<usize>()
    }
}

/// Whether `call` is on a way that never returns, such as the report of an error.
fn is_last_words(graph: &Graph, call: Node) -> bool {
    let mut nodes = graph.nodes(graph.parent(call)).rev().take(REACH);
    graph.owner(graph.parent(call)).is_some_and(|owner| graph.is_gamma(owner))
        && nodes.any(|node| graph.op(node) == Some(&Op::Unreachable))
}

/// About how many machine instructions `function` has.
pub(super) fn size(graph: &Graph, function: Node) -> usize {
    graph.nodes_within(graph.body(function)).map(|node| weight(graph, node)).sum()
}

/// Like [`cost`], for a processor: an access takes a constant offset along, and a call has to
/// place its arguments.
fn weight(graph: &Graph, node: Node) -> usize {
    match graph.op(node) {
        Some(Op::Call(_)) => {
            let words = graph
                .attributes(node)
                .copied()
                .iter()
                .map(|it| it.size.min(MOST_COPIED_BYTES) as usize / 8);
            graph.inputs(node).len() - 1 + words.sum::<usize>()
        }
        Some(Op::Cast(CastOp::Trunc | CastOp::PtrToInt | CastOp::IntToPtr, _)) => 0,
        Some(Op::Gep(_)) if graph.inputs(node).skip(1).all(|it| graph.constant(it).is_some()) => 0,
        Some(_) => cost(graph, node),
        None => graph.regions(node).len(),
    }
}

/// What `region` is likely to weigh once the `known` values are folded into it.
fn remaining(graph: &Graph, region: Region, known: &mut HashSet<Value>) -> usize {
    let mut total = 0;
    for node in graph.top_down(region) {
        let is_known = |value: Value| known.contains(&value) || graph.ty(value).is_state();
        let folds = match graph.kind(node) {
            NodeKind::Simple(op) => op.is_pure() && graph.inputs(node).all(is_known),
            NodeKind::Gamma => is_known(graph.input(node, 0)),
            _ => false,
        };
        let arms = graph.regions(node);
        let mut inside = 0;
        for &arm in arms {
            for &argument in graph.arguments(arm) {
                if graph.outer(argument).is_some_and(|origin| known.contains(&origin)) {
                    known.insert(argument);
                }
            }
            inside += remaining(graph, arm, known);
        }
        total += if folds { inside / arms.len().max(1) } else { inside + weight(graph, node) };
        for (index, &output) in graph.outputs(node).iter().enumerate().filter(|_| folds) {
            if arms.iter().all(|&arm| known.contains(&graph.result(arm, index))) {
                known.insert(output);
            }
        }
    }
    total
}
