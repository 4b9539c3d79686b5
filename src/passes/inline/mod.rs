//! Inlining: replaces a direct call by the callee's body.
//!
//! A function with one call and no other use is moved there, callers first, so that a chain of them
//! moves each node once. Other functions are copied, callees first, where [`benefit`] says so.

mod benefit;

use hashbrown::{DefaultHashBuilder, HashMap, HashSet};
use indexmap::IndexSet;

pub(super) use self::benefit::Allowance;
use self::benefit::{Benefit, size};
use super::attributes::{can_host, forbids_copies, is_plain_but_for_copies, only_takes_copies};
use super::calls::{Callers, address_for, bounded, is_discardable};
use super::effects::callee_traits;
use super::link::copy_argument;
use super::motion::{add_undef, functions, replace, splice};
use crate::analysis::calls::{callees_first, lambdas, recursive};
use crate::analysis::closed::may_inline;
use crate::ir::{Attribute, Graph, Node, Op, Router, Substitution, Traits, Use, Value, Values};

/// The key of a note on a function that a back end keeps whole, and that [`all`] leaves.
pub(crate) const KEPT: &str = "rivus.kept";

pub(crate) fn is_kept(graph: &Graph, function: Node) -> bool {
    graph.note(graph.notes(function), KEPT).is_some()
}

/// How much a function may grow in one run by copies that do not ask for it.
const MAX_GAIN: usize = 3000;
/// How many nodes the pass may add for functions that ask to be inlined.
const MAX_GROWTH: usize = 1 << 22;
/// Calls in deeper regions stay, since each region on the way needs ports for what the callee uses.
const MAX_DEPTH: usize = 100;
/// How many bytes a frame may gain. Slots that took turns on the stack all stay once inlined.
const FRAME_GROWTH: u64 = 256 << 10;
/// The same for a recursive function, whose frame may be on the stack many times.
const RECURSIVE_FRAME_GROWTH: u64 = 256;

pub(super) fn run(graph: &mut Graph, allowance: Allowance) {
    let limit = graph.node_count() + MAX_GROWTH;
    Inliner::new(graph, false, limit, allowance).run();
}

/// Inlines every direct call that is not recursive and can be inlined, whatever the callee's
/// linkage and wishes. Returns whether that took at most `max_nodes`.
pub(super) fn all(graph: &mut Graph, max_nodes: usize) -> bool {
    Inliner::new(graph, true, max_nodes, Allowance::MODEST).run()
}

struct Inliner<'a> {
    graph: &'a mut Graph,
    is_forced: bool,
    max_nodes: usize,
    benefit: Benefit,
    bounded: HashSet<Node>,
    /// The functions that may be inlined, callees first. Unless forced, only they take others in.
    open: IndexSet<Node, DefaultHashBuilder>,
    /// The bytes that each caller's frame has gained.
    gained: HashMap<Node, u64>,
    /// The instructions that each caller has gained by copies.
    grown: HashMap<Node, usize>,
    /// The functions that have moved to their only call.
    moved: HashSet<Node>,
    router: Router,
}

impl<'a> Inliner<'a> {
    fn new(graph: &'a mut Graph, is_forced: bool, max_nodes: usize, allowance: Allowance) -> Self {
        let (bounded, gained, moved) = (bounded(graph), HashMap::new(), HashSet::new());
        let open = match is_forced {
            true => {
                let recursive = recursive(graph);
                lambdas(graph).into_iter().filter(|it| !recursive.contains(it)).collect()
            }
            false => {
                let open: HashSet<Node> = functions(graph).into_iter().collect();
                callees_first(graph).into_iter().filter(|it| open.contains(it)).collect()
            }
        };
        Inliner {
            benefit: Benefit::new(graph, allowance),
            grown: HashMap::new(),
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
                    self.inline(calls[0], callee, None);
                }
                _ => shared.push(callee),
            }
        }
        shared.into_iter().rev().all(|callee| self.copy_to_callers(callee))
    }

    fn is_candidate(&self, callee: Node) -> bool {
        let graph = &*self.graph;
        let symbol = graph.symbol(callee).expect("a function has a symbol");
        let mut forbidding = Traits::RETURNS_TWICE;
        forbidding.set(Traits::FIXED_FRAME, !only_takes_copies(graph, callee));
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
            && !is_kept(graph, callee)
            && !self.bounded.contains(&callee)
            && !graph.nodes_within(graph.body(callee)).any(needs_frame)
    }

    fn copy_to_callers(&mut self, callee: Node) -> bool {
        let graph = &*self.graph;
        let Callers { calls, escapes } = Callers::of(graph, callee);
        let is_own = |&call: &Node| graph.enclosing_symbol(call) == Some(callee);
        if calls.is_empty() {
            return true;
        }
        let nodes: Vec<Node> = graph.nodes_within(graph.body(callee)).collect();
        let is_call = |node: Node| matches!(graph.op(node), Some(Op::Call(_)));
        if !self.is_forced && nodes.iter().any(|&it| is_call(it) && forbids_copies(graph, it)) {
            return true;
        }
        let own: Vec<Node> = calls.iter().copied().filter(is_own).collect();
        if !own.is_empty() {
            self.copy_to_itself(callee, &own);
            return true;
        }
        let (forced, others): (Vec<Node>, Vec<Node>) =
            calls.into_iter().partition(|&call| self.must_inline(call, callee));
        let stays =
            escapes || others.iter().any(|&call| graph.attributes(call).has(Attribute::NoInline));
        let chosen = self.benefit.choose(graph, callee, others, !stays);
        forced.into_iter().map(|call| (call, 0)).chain(chosen).all(|(call, growth)| {
            let fits = self.graph.node_count() + nodes.len() <= self.max_nodes;
            if fits {
                self.inline(call, callee, Some(growth));
            }
            fits
        })
    }

    /// Gives each of a function's `calls` of itself a copy of the function as it is now.
    fn copy_to_itself(&mut self, function: Node, calls: &[Node]) {
        let size = size(self.graph, function);
        if size * calls.len() <= 2 * self.benefit.allowance.recursive {
            let (region, mut copies) = (self.graph.parent(function), Substitution::new());
            let model = self.graph.copy_node(function, region, &mut copies);
            calls.iter().for_each(|&call| self.inline(call, model, Some(size)));
            self.graph.remove_node(model);
        }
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
        let is_allowed = is_plain_but_for_copies(graph, call, callee)
            && (is_ordered(graph, call) || graph.attributes(call).copied().is_empty())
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

    /// Copies the callee, which adds about `growth` instructions, or else moves it.
    fn inline(&mut self, call: Node, callee: Node, growth: Option<usize>) {
        let frame = frame_size(self.graph, callee);
        let Some(caller) = self.host(call, callee, frame) else { return };
        let (grown, added) = (self.grown.entry(caller).or_default(), growth.unwrap_or(0));
        if *grown + added > MAX_GAIN {
            return;
        }
        *grown += added;
        let graph = &mut *self.graph;
        let region = graph.parent(call);
        let context = graph.inputs(callee).map(|origin| address_for(graph, origin, caller));
        let Some(context) = context.collect::<Option<Vec<Value>>>() else { return };
        let gained = self.gained.entry(caller).or_default();
        *gained = gained.saturating_add(frame);
        let copied = graph.attributes(call).copied().to_vec().into_iter();
        let slots: Vec<Node> = copied.filter_map(|it| copy_argument(graph, call, it)).collect();
        let mut arguments: Values = graph.inputs(call).skip(1).collect();
        for address in context {
            arguments.push(self.router.route(graph, address, region).expect("it is in scope"));
        }
        let body = graph.body(callee);
        let (results, mut allocas) = if growth.is_none() {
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
        allocas.extend(slots);
        allocas.retain(|&node| is_static_alloca(graph, node));
        // With no state to order its uses, each run of the code needs an allocation of its own.
        let is_ordered = is_ordered(graph, call);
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

/// Whether `call` has a place in the memory state.
fn is_ordered(graph: &Graph, call: Node) -> bool {
    graph.inputs(call).nth_back(1).is_some_and(|memory| graph.constant(memory).is_none())
}

fn is_static_alloca(graph: &Graph, node: Node) -> bool {
    matches!(graph.op(node), Some(Op::Alloca { .. })) && graph.inputs(node).len() == 0
}

/// The bytes of the slots that `function` always has, and of its `byval` parameters.
fn frame_size(graph: &Graph, function: Node) -> u64 {
    let size = |node: Node| match graph.op(node) {
        Some(&Op::Alloca { ty, .. }) => graph.types().size(ty),
        _ => 0,
    };
    let copies = graph.attributes(function).copied().iter().map(|it| it.size);
    graph.nodes(graph.body(function)).map(size).chain(copies).fold(0, u64::saturating_add)
}

/// Keeps a function valid, until `dne`, after its body has moved away.
fn fill_with_nothing(graph: &mut Graph, function: Node, results: &[Value]) {
    for &result in results {
        let nothing = add_undef(graph, graph.body(function), graph.ty(result));
        graph.push_result(graph.body(function), nothing);
    }
}
