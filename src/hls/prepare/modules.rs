//! Chooses the functions that stay whole, each as one module that serves all its calls in turn.
//!
//! A function is judged twice: roughly before it is optimized, so that it is optimized only once,
//! and again when its size is known.

use hashbrown::HashMap;

use super::inlining::Wishes;
use super::refuse::needs_inlining;
use crate::analysis::calls::{Callers, lambdas};
use crate::analysis::closed::may_inline;
use crate::analysis::memory::touches;
use crate::hls::interface::has_wire;
use crate::hls::library::is_allocation;
use crate::hls::tasks::dataflow;
use crate::ir::{BinaryOp, Graph, Node, NodeKind, Op, Traits, Type};
use crate::passes::{KEPT, Pass, is_kept};

/// Below this many operations, a copy is no dearer than the choice among the callers' arguments.
const SMALL: u64 = 48;
/// What all the further copies must add up to, if each would gain by its constant arguments, or keep
/// a local in registers.
const SMALL_IF_SPECIAL: u64 = 200;
/// What a loop's control, a product and a quotient count as.
const LOOP: u64 = 8;
const PRODUCT: u64 = 4;
const QUOTIENT: u64 = 24;
/// With more accesses than this, its ports keep a function from being pipelined anyway.
const FEW_ACCESSES: u64 = 16;

pub(super) const KEEP: Pass =
    Pass::plain("modules", "keeps big functions whole", |graph| choose(graph, Stage::Rough));
pub(super) const REVIEW: Pass = Pass::plain("modules", "lets small functions be inlined", review);

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Rough,
    Exact,
}

/// A function with all that it calls.
#[derive(Clone, Copy, Default)]
struct Bulk {
    size: u64,
    accesses: u64,
    has_loop: bool,
    /// Whether it does what no module can.
    is_unfit: bool,
}

pub(super) fn review(graph: &mut Graph) {
    choose(graph, Stage::Exact);
}

fn choose(graph: &mut Graph, stage: Stage) {
    let (functions, mut bulks) = (lambdas(graph), HashMap::new());
    for &function in &functions {
        bulks.insert(function, bulk(graph, graph.nodes_within(graph.body(function)), &bulks));
    }
    // Blocks, scalar outputs and calls through pointers are followed only within one function.
    let needs_all = has_wire(graph)
        || graph.nodes_within(graph.root()).any(|node| {
            matches!(graph.op(node), Some(Op::Call(_)))
                && (graph.callee(node).is_none() || is_allocation(graph, node))
        });
    let (mut copies, mut wishes) = (HashMap::<Node, u64>::new(), Wishes::new(graph));
    for &function in functions.iter().rev() {
        let Callers { calls, escapes } = Callers::of(graph, function);
        let of_caller =
            |&call: &Node| graph.enclosing_symbol(call).and_then(|it| copies.get(&it)).copied();
        let count = calls.iter().filter_map(of_caller).fold(0, u64::saturating_add);
        let is_open = stage == Stage::Rough || is_kept(graph, function);
        let obstacle = match () {
            _ if needs_all => Some(
                "a circuit with `malloc`, a call through a pointer or a scalar output is one module",
            ),
            _ if escapes => Some("the address of the function is used"),
            _ if !is_fit(graph, function, &calls, &bulks) => {
                Some("the function can be built only where it is called")
            }
            _ => (!is_open).then_some("the function has been made part of its callers"),
        };
        let asked = (count > 0)
            .then(|| wishes.settle(graph, function, (&calls, count), obstacle))
            .flatten();
        let stays = asked.unwrap_or_else(|| {
            obstacle.is_none() && count > 1 && pays(graph, function, &calls, &bulks, stage)
        });
        copies.insert(function, if stays { 1 } else { count.max(1) });
        match stays {
            true => graph.set_note(function, KEPT, "").expect("the function is in the graph"),
            false => graph.remove_note(function, KEPT),
        }
    }
}

/// Whether `function` can be a module.
fn is_fit(graph: &Graph, function: Node, calls: &[Node], bulks: &HashMap<Node, Bulk>) -> bool {
    let symbol = graph.symbol(function).expect("it is a function");
    !bulks[&function].is_unfit
        && graph.parent(function) == graph.root()
        && !symbol.traits.intersects(Traits::ALWAYS_INLINE | Traits::FIXED_FRAME)
        && graph.types().signature(symbol.ty).is_some_and(|it| !it.variadic)
        && calls.iter().all(|&call| may_inline(graph, call, function))
}

fn bulk(graph: &Graph, nodes: impl Iterator<Item = Node>, known: &HashMap<Node, Bulk>) -> Bulk {
    let own = |node: Node| match graph.op(node) {
        _ if needs_inlining(graph, node) => Bulk { is_unfit: true, ..Bulk::default() },
        Some(Op::Const(..) | Op::Cast(..) | Op::Alloca { .. }) => Bulk::default(),
        Some(Op::Call(_)) => match graph.callee(node) {
            Some(callee) if let Some(&bulk) = known.get(&callee) => bulk,
            callee => {
                let is_import =
                    callee.is_some_and(|it| matches!(graph.kind(it), NodeKind::Import(_)));
                Bulk { size: 1, is_unfit: !is_import, ..Bulk::default() }
            }
        },
        Some(Op::Binary(BinaryOp::Mul)) => Bulk { size: PRODUCT, ..Bulk::default() },
        Some(Op::Binary(op)) if op.is_division() => Bulk { size: QUOTIENT, ..Bulk::default() },
        _ => Bulk {
            size: if graph.is_theta(node) { LOOP } else { 1 },
            accesses: touches(graph, node).len() as u64,
            has_loop: graph.is_theta(node),
            is_unfit: false,
        },
    };
    nodes.map(own).fold(Bulk::default(), |all, own| Bulk {
        size: all.size.saturating_add(own.size),
        accesses: all.accesses.saturating_add(own.accesses),
        has_loop: all.has_loop || own.has_loop,
        is_unfit: all.is_unfit || own.is_unfit,
    })
}

fn pays(
    graph: &Graph,
    function: Node,
    calls: &[Node],
    bulks: &HashMap<Node, Bulk>,
    stage: Stage,
) -> bool {
    // Tasks that shared it would wait for each other.
    let parts = graph.nodes(graph.body(function)).chain(calls.iter().copied());
    if !dataflow(graph, parts).is_empty() {
        return false;
    }
    let own = bulks[&function];
    if own.size < SMALL || stage == Stage::Rough {
        return own.size >= SMALL;
    }
    // One call at a time would cost such a loop its interval.
    let is_pipelined = |&call: &Node| {
        let around = graph.ancestors(call).find(|&node| graph.is_theta(node));
        around.is_some_and(|it| !bulk(graph, graph.nodes_within(graph.body(it)), bulks).has_loop)
    };
    let is_special = |&call: &Node| {
        graph.inputs(call).skip(1).any(|argument| {
            let source = graph.source(argument);
            match graph.producer(source).and_then(|node| graph.op(node)) {
                Some(&Op::Alloca { ty, .. }) => {
                    graph.types().size(ty) <= 2 * graph.types().size(Type::I64)
                }
                _ => graph.constant_bits(source).is_some(),
            }
        })
    };
    (own.accesses > FEW_ACCESSES || !calls.iter().any(is_pipelined))
        && (own.size.saturating_mul(calls.len() as u64 - 1) >= SMALL_IF_SPECIAL
            || !calls.iter().all(is_special))
}
