//! Inlining: replaces a direct call by the callee's body.
//!
//! A function with one call and no other use is moved there, callers first, so that a chain of them
//! moves each node once. Other functions are copied, callees first, where the copy is expected to
//! cost little more than the call once its constant arguments are folded in.

use hashbrown::HashSet;

use super::calls::{Callers, address_for, bounded};
use super::cost::cost;
use super::effects::callee_traits;
use super::motion::{add_undef, functions, replace, splice};
use super::notes::has_features_of;
use crate::ir::{Graph, Node, NodeKind, Op, Region, Router, Traits, Use, Value, Values};

/// What a copy may cost beyond the call that it replaces.
const ALLOWANCE: usize = 3;
/// Bigger functions are not copied unless they ask for it.
const MAX_COPY: usize = 200;
/// How many nodes the pass may add for functions that ask to be inlined.
const MAX_GROWTH: usize = 1 << 22;
/// Calls in deeper regions stay, which keeps the graph within what every format accepts.
const MAX_DEPTH: usize = 1000;

pub(super) fn run(graph: &mut Graph) {
    let limit = graph.node_count() + MAX_GROWTH;
    Inliner::new(graph, false, limit).run();
}

/// Inlines every direct call that is not recursive and can be inlined, whatever `NO_INLINE` and
/// `INTERPOSABLE` say. Returns whether that took at most `max_nodes`.
pub(super) fn all(graph: &mut Graph, max_nodes: usize) -> bool {
    Inliner::new(graph, true, max_nodes).run()
}

struct Inliner<'a> {
    graph: &'a mut Graph,
    is_forced: bool,
    max_nodes: usize,
    bounded: HashSet<Node>,
    router: Router,
}

impl<'a> Inliner<'a> {
    fn new(graph: &'a mut Graph, is_forced: bool, max_nodes: usize) -> Self {
        Inliner { bounded: bounded(graph), graph, is_forced, max_nodes, router: Router::default() }
    }

    /// Returns whether the graph stayed within its limit.
    fn run(&mut self) -> bool {
        let mut callees = functions(self.graph);
        callees.retain(|&callee| self.is_candidate(callee));
        let mut shared = Vec::new();
        for callee in callees.into_iter().rev() {
            match Callers::of(self.graph, callee) {
                Callers { calls, escapes: false } if calls.len() == 1 => {
                    self.inline(calls[0], callee, true);
                }
                _ => shared.push(callee),
            }
        }
        shared.into_iter().rev().all(|callee| self.copy_to_callers(callee))
    }

    fn is_candidate(&self, callee: Node) -> bool {
        let graph = &*self.graph;
        let symbol = graph.symbol(callee).expect("a function has a symbol");
        let mut forbidding = Traits::RETURNS_TWICE | Traits::FIXED_FRAME;
        forbidding.set(Traits::NO_INLINE | Traits::INTERPOSABLE, !self.is_forced);
        let is_variadic = graph.types().signature(symbol.ty).is_some_and(|s| s.variadic);
        // The frame of these must end when they return.
        let needs_frame = |node: Node| match graph.op(node) {
            Some(Op::Alloca { .. }) if self.is_forced => false,
            Some(Op::Alloca { .. }) => {
                graph.inputs(node).len() > 0 || graph.parent(node) != graph.body(callee)
            }
            Some(Op::Call(_)) => callee_traits(graph, node).contains(Traits::RETURNS_TWICE),
            _ => false,
        };
        !symbol.traits.intersects(forbidding)
            && !is_variadic
            && !self.bounded.contains(&callee)
            && (!self.is_forced || graph.parent(callee) == graph.root())
            && !graph.nodes_within(graph.body(callee)).any(needs_frame)
    }

    fn copy_to_callers(&mut self, callee: Node) -> bool {
        let graph = &*self.graph;
        let Callers { calls, escapes } = Callers::of(graph, callee);
        if calls.is_empty()
            || calls.iter().any(|&call| graph.enclosing_symbol(call) == Some(callee))
        {
            return true;
        }
        let nodes: Vec<Node> = graph.nodes_within(graph.body(callee)).collect();
        let size: usize = nodes.iter().map(|&node| cost(graph, node)).sum();
        let asks = graph.symbol(callee).is_some_and(|s| s.traits.contains(Traits::ALWAYS_INLINE));
        let chosen = if self.is_forced || asks {
            calls
        } else if size <= MAX_COPY {
            worthwhile(graph, callee, calls, if escapes { 0 } else { size })
        } else {
            return true;
        };
        chosen.into_iter().all(|call| {
            let fits = self.graph.node_count() + nodes.len() <= self.max_nodes;
            if fits {
                self.inline(call, callee, false);
            }
            fits
        })
    }

    fn inline(&mut self, call: Node, callee: Node, is_last: bool) {
        let graph = &mut *self.graph;
        let region = graph.parent(call);
        let reach = if self.is_forced { usize::MAX } else { MAX_DEPTH };
        let caller = graph.ancestors(call).take(reach).find(|&node| graph.symbol(node).is_some());
        let suits = |&caller: &Node| {
            caller != callee && (self.is_forced || has_features_of(graph, caller, callee))
        };
        let Some(caller) = caller.filter(suits) else { return };
        let context = graph.inputs(callee).map(|origin| address_for(graph, origin, caller));
        let Some(context) = context.collect::<Option<Vec<Value>>>() else { return };
        let mut arguments: Values = graph.inputs(call).skip(1).collect();
        for address in context {
            arguments.push(self.router.route(graph, address, region).expect("it is in scope"));
        }
        let body = graph.body(callee);
        let (results, mut allocas) = if is_last {
            let nodes = graph.nodes(body).collect();
            let results = splice(graph, body, region, &arguments);
            fill_with_nothing(graph, callee, &results);
            (results, nodes)
        } else {
            let mut copies = graph.arguments(body).iter().copied().zip(arguments).collect();
            let originals = graph.top_down(body).into_iter();
            let nodes: Vec<Node> =
                originals.map(|n| graph.copy_node(n, region, &mut copies)).collect();
            (graph.results(body).map(|result| copies[&result]).collect(), nodes)
        };
        allocas.retain(|&node| is_static_alloca(graph, node));
        // With no state to order its uses, each run of the code needs an allocation of its own.
        let is_ordered =
            graph.inputs(call).nth_back(1).is_some_and(|m| graph.constant(m).is_none());
        replace(graph, call, &results);
        for alloca in allocas.into_iter().filter(|_| is_ordered) {
            self.move_to_frame(alloca, caller);
        }
    }

    /// Makes one allocation serve every time that the inlined code runs.
    fn move_to_frame(&mut self, alloca: Node, caller: Node) {
        let graph = &mut *self.graph;
        let (region, pointer) = (graph.parent(alloca), graph.output(alloca, 0));
        let users: Vec<Use> = graph.users(pointer).to_vec();
        graph.move_node(alloca, graph.body(caller));
        let routed = self.router.route(graph, pointer, region).expect("the call was in the caller");
        users.into_iter().for_each(|user| graph.set_origin(user, routed));
    }
}

fn is_static_alloca(graph: &Graph, node: Node) -> bool {
    matches!(graph.op(node), Some(Op::Alloca { .. })) && graph.inputs(node).len() == 0
}

/// Keeps a function valid, until `dne`, after its body has moved away.
fn fill_with_nothing(graph: &mut Graph, function: Node, results: &[Value]) {
    for &result in results {
        let nothing = add_undef(graph, graph.body(function), graph.ty(result));
        graph.push_result(graph.body(function), nothing);
    }
}

/// The calls to inline: all of them, if that saves `freed` and pays, and otherwise the cheap ones.
fn worthwhile(graph: &Graph, callee: Node, calls: Vec<Node>, freed: usize) -> Vec<Node> {
    let estimate = |&call: &Node| {
        let is_known = |&(_, operand): &(&Value, Value)| graph.constant(operand).is_some();
        let parameters = graph.arguments(graph.body(callee)).iter().zip(graph.inputs(call).skip(1));
        let mut known = parameters.filter(is_known).map(|(&parameter, _)| parameter).collect();
        remaining_cost(graph, graph.body(callee), &mut known)
    };
    let costs: Vec<usize> = calls.iter().map(estimate).collect();
    let all_pay = costs.iter().sum::<usize>() <= freed + calls.len() * (1 + ALLOWANCE);
    let cheap = calls.into_iter().zip(costs).filter(|&(_, cost)| all_pay || cost <= 1 + ALLOWANCE);
    cheap.map(|(call, _)| call).collect()
}

/// What `region` is likely to cost once the `known` values are folded into it.
fn remaining_cost(graph: &Graph, region: Region, known: &mut HashSet<Value>) -> usize {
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
            inside += remaining_cost(graph, arm, known);
        }
        total += if folds { inside / arms.len().max(1) } else { inside + cost(graph, node) };
        for (index, &output) in graph.outputs(node).iter().enumerate().filter(|_| folds) {
            if arms.iter().all(|&arm| known.contains(&graph.result(arm, index))) {
                known.insert(output);
            }
        }
    }
    total
}
