//! Inlining: replaces a direct call by the callee's body.
//!
//! A function with one call and no other use is moved there, callers first, so that a chain of them
//! moves each node once. Other functions are copied, callees first, where the copy is expected to
//! cost little more than the call once its constant arguments are folded in.

use hashbrown::{DefaultHashBuilder, HashMap, HashSet};
use indexmap::IndexSet;

use super::attributes::{can_host, forbids_copies, is_plain_call};
use super::calls::{Callers, address_for, bounded, is_discardable};
use super::cost::cost;
use super::effects::callee_traits;
use super::motion::{add_undef, functions, replace, splice};
use crate::analysis::calls::{lambdas, recursive};
use crate::analysis::closed::may_inline;
use crate::ir::{Attribute, Graph, Node, NodeKind, Op, Region, Router, Traits, Use, Value, Values};

/// What a copy may cost beyond the call that it replaces.
const ALLOWANCE: usize = 3;
/// Bigger functions are not copied unless they ask for it.
const MAX_COPY: usize = 200;
/// How many nodes the pass may add for functions that ask to be inlined.
const MAX_GROWTH: usize = 1 << 22;
/// Calls in deeper regions stay, since each region on the way needs ports for what the callee uses.
const MAX_DEPTH: usize = 100;
/// How many bytes a frame may gain. Slots that took turns on the stack all stay once inlined.
const FRAME_GROWTH: u64 = 256 << 10;
/// The same for a recursive function, whose frame may be on the stack many times.
const RECURSIVE_FRAME_GROWTH: u64 = 256;

pub(super) fn run(graph: &mut Graph) {
    let limit = graph.node_count() + MAX_GROWTH;
    Inliner::new(graph, false, limit).run();
}

/// Inlines every direct call that is not recursive and can be inlined, whatever the callee's
/// linkage and wishes. Returns whether that took at most `max_nodes`.
pub(super) fn all(graph: &mut Graph, max_nodes: usize) -> bool {
    Inliner::new(graph, true, max_nodes).run()
}

struct Inliner<'a> {
    graph: &'a mut Graph,
    is_forced: bool,
    max_nodes: usize,
    bounded: HashSet<Node>,
    /// The functions that may be inlined, callees first. Unless forced, only they take others in.
    open: IndexSet<Node, DefaultHashBuilder>,
    /// The bytes that each caller's frame has gained.
    gained: HashMap<Node, u64>,
    /// The functions that have moved to their only call.
    moved: HashSet<Node>,
    router: Router,
}

impl<'a> Inliner<'a> {
    fn new(graph: &'a mut Graph, is_forced: bool, max_nodes: usize) -> Self {
        let (bounded, gained, moved) = (bounded(graph), HashMap::new(), HashSet::new());
        let open = match is_forced {
            true => {
                let recursive = recursive(graph);
                lambdas(graph).into_iter().filter(|it| !recursive.contains(it)).collect()
            }
            false => functions(graph).into_iter().collect(),
        };
        Inliner {
            graph,
            is_forced,
            max_nodes,
            bounded,
            open,
            gained,
            moved,
            router: Router::default(),
        }
    }

    /// Returns whether the graph stayed within its limit.
    fn run(&mut self) -> bool {
        // A discardable export is no reason to keep a function, so it does not count as a use.
        let root = self.graph.root();
        let exports: Vec<Value> = self.graph.results(root).collect();
        let counts: Vec<bool> = exports.iter().map(|&it| !is_discardable(self.graph, it)).collect();
        self.graph.retain_results(root, |index| counts[index]);
        let fits = self.inline_calls();
        self.graph.retain_results(root, |_| false);
        for export in exports {
            if !self.graph.symbol_node(export).is_some_and(|node| self.moved.contains(&node)) {
                self.graph.push_result(root, export);
            }
        }
        fits
    }

    fn inline_calls(&mut self) -> bool {
        let callees: Vec<Node> =
            self.open.iter().copied().filter(|&it| self.is_candidate(it)).collect();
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
        forbidding.set(Traits::NO_INLINE, !self.is_forced);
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
            && (self.is_forced || !graph.is_replaceable(callee))
            && !is_variadic
            && !self.bounded.contains(&callee)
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
        let is_call = |node: Node| matches!(graph.op(node), Some(Op::Call(_)));
        if !self.is_forced && nodes.iter().any(|&it| is_call(it) && forbids_copies(graph, it)) {
            return true;
        }
        let size: usize = nodes.iter().map(|&node| cost(graph, node)).sum();
        let (mut chosen, others): (Vec<Node>, Vec<Node>) =
            calls.into_iter().partition(|&call| self.must_inline(call, callee));
        if size <= MAX_COPY {
            let stays = escapes
                || others.iter().any(|&call| graph.attributes(call).has(Attribute::NoInline));
            chosen.extend(worthwhile(graph, callee, others, if stays { 0 } else { size }));
        }
        chosen.into_iter().all(|call| {
            let fits = self.graph.node_count() + nodes.len() <= self.max_nodes;
            if fits {
                self.inline(call, callee, false);
            }
            fits
        })
    }

    fn must_inline(&self, call: Node, callee: Node) -> bool {
        let traits = self.graph.symbol(callee).map_or(Traits::empty(), |symbol| symbol.traits);
        self.is_forced
            || traits.contains(Traits::ALWAYS_INLINE)
            || self.graph.attributes(call).has(Attribute::AlwaysInline)
    }

    /// The function that `call` is in, if it can take the body of `callee`, with its `frame`.
    fn host(&self, call: Node, callee: Node, frame: u64) -> Option<Node> {
        let graph = &*self.graph;
        let reach = if self.is_forced { usize::MAX } else { MAX_DEPTH };
        let caller =
            graph.ancestors(call).take(reach).find(|&node| graph.symbol(node).is_some())?;
        let is_recursive = graph.parent(caller) != graph.root();
        let room = if is_recursive { RECURSIVE_FRAME_GROWTH } else { FRAME_GROWTH };
        let fits = frame <= room.saturating_sub(self.gained.get(&caller).copied().unwrap_or(0));
        let is_allowed = is_plain_call(graph, call)
            && match self.is_forced {
                true => may_inline(graph, call, callee),
                false => {
                    self.open.contains(&caller)
                        && can_host(graph, caller, callee)
                        && !graph.attributes(call).has(Attribute::NoInline)
                }
            };
        (caller != callee && is_allowed && (fits || self.must_inline(call, callee)))
            .then_some(caller)
    }

    fn inline(&mut self, call: Node, callee: Node, is_last: bool) {
        let frame = frame_size(self.graph, callee);
        let Some(caller) = self.host(call, callee, frame) else { return };
        let graph = &mut *self.graph;
        let region = graph.parent(call);
        let context = graph.inputs(callee).map(|origin| address_for(graph, origin, caller));
        let Some(context) = context.collect::<Option<Vec<Value>>>() else { return };
        let gained = self.gained.entry(caller).or_default();
        *gained = gained.saturating_add(frame);
        let mut arguments: Values = graph.inputs(call).skip(1).collect();
        for address in context {
            arguments.push(self.router.route(graph, address, region).expect("it is in scope"));
        }
        let body = graph.body(callee);
        let (results, mut allocas) = if is_last {
            let nodes = graph.nodes(body).collect();
            let results = splice(graph, body, region, &arguments);
            fill_with_nothing(graph, callee, &results);
            self.moved.insert(callee);
            (results, nodes)
        } else {
            let mut copies = graph.arguments(body).iter().copied().zip(arguments).collect();
            let originals = graph.top_down(body).into_iter();
            let nodes: Vec<Node> =
                originals.map(|n| graph.copy_node(n, region, &mut copies)).collect();
            (graph.results(body).map(|result| copies[&result]).collect(), nodes)
        };
        graph.blame_caller(&allocas, call);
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

/// The bytes of the slots that `function` always has.
fn frame_size(graph: &Graph, function: Node) -> u64 {
    let size = |node: Node| match graph.op(node) {
        Some(&Op::Alloca { ty, .. }) => graph.types().size(ty),
        _ => 0,
    };
    graph.nodes(graph.body(function)).map(size).fold(0, u64::saturating_add)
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
