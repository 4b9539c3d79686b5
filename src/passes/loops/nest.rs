//! Two loops, one directly inside the other, whose iterations may be taken in another order.
//!
//! An inner loop of run-time count stands behind a guard. If the guard never changes, the nest is
//! drafted once for each of its arms, and the draft is kept only if the nest is then reshaped.

use super::edit::{Slice, duplicate};
use super::judge::{Gate, Judge};
use crate::analysis::{Bound, CountedLoop, Operator, Ranges, ReduceKind};
use crate::ir::{Flags, Graph, LoopVar, Node, Op, Region, Type, Use, Value};
use crate::passes::motion::{all_loops, replace, splice};

/// A nest without I/O, whose inner loop has the same count in every iteration of the outer.
pub(crate) struct Nest {
    pub outer: Node,
    pub inner: Node,
    /// How the outer loop counts.
    pub counted: CountedLoop,
    pub(super) threaded: Vec<Threaded>,
    /// What the inner loop needs of the outer's body, in this iteration or a later one.
    pub(super) ahead: Slice,
    /// The rest of the outer body, without the inner loop, in order.
    pub(super) behind: Vec<Node>,
}

/// A variable that runs through all iterations of both loops, by its index in each. It is memory,
/// or data that the outer loop only hands on.
#[derive(Clone, Copy)]
pub(super) struct Threaded {
    pub outer: usize,
    pub inner: usize,
}

impl Nest {
    /// The nest of `outer`, if its body costs at most `limit`.
    pub(crate) fn of(graph: &Graph, gate: &Gate, outer: Node, limit: usize) -> Option<Nest> {
        let (counted, _) = gate.admit(graph, outer, limit)?;
        let body = graph.body(outer);
        let inner = only(graph.nodes(body).filter(|&node| graph.is_theta(node)))?;
        let (own, _) = gate.admit(graph, inner, limit)?;
        let has_steady_bound = match own.bound {
            Bound::Constant(_) => true,
            Bound::Input(at) => is_steady(graph, graph.input(inner, at)),
        };
        let is_rectangle = own.count.is_some() || is_steady(graph, own.start) && has_steady_bound;
        let states = |theta: Node| {
            graph.loop_vars(theta).filter(|v| graph.ty(v.next).is_state() && !v.is_invariant())
        };
        let is_memory = |var: &LoopVar| graph.ty(var.next) == Type::MEM;
        let mut threaded = match [outer, inner].map(|it| states(it).collect::<Vec<_>>()) {
            [a, b] if a.is_empty() && b.is_empty() => Vec::new(),
            [a, b] => {
                let [outer, inner] = [a, b].map(|vars| only(vars).filter(is_memory));
                vec![Threaded { outer: outer?.index, inner: inner?.index }]
            }
        };
        threaded.extend(graph.loop_vars(outer).filter_map(|var| handed_on(graph, inner, var)));

        let next = |argument| {
            let (_, index) = graph.entry_input(argument)?;
            threaded.iter().all(|it| it.outer != index).then(|| graph.loop_var(outer, index).next)
        };
        let ahead = Slice::search(graph, graph.inputs(inner), |_| true, next);
        let mut behind = graph.top_down(body);
        behind.retain(|node| *node != inner && !ahead.nodes.contains(node));
        let takes_early_memory = |value: Value| {
            graph.ty(value) == Type::MEM
                && graph.constant(value).is_none()
                && graph.producer(value).is_none_or(|node| ahead.nodes.contains(&node))
        };
        let late = behind.iter().flat_map(|&node| graph.inputs(node));
        let is_cut = !late.chain(states(outer).map(|var| var.next)).any(takes_early_memory);
        (is_rectangle && is_cut && !ahead.nodes.contains(&inner)).then_some(Nest {
            outer,
            inner,
            counted,
            threaded,
            ahead,
            behind,
        })
    }

    /// Whether several iterations of the outer loop may run in step: first what is ahead of the
    /// inner loop, then each iteration of that, then what is behind it.
    pub(crate) fn may_interleave(&self, judge: &mut Judge) -> bool {
        let ahead: Vec<Node> = self.ahead.nodes.iter().copied().collect();
        let parts =
            [&ahead[..], &[self.inner], &self.behind].map(|part| judge.dependences.accesses(part));
        let [Some(ahead), Some(inner), Some(behind)] = &parts else { return false };
        let overtaken = [[inner, ahead], [behind, ahead], [behind, inner]];
        self.threaded.iter().all(|it| self.commutes(judge, it.inner))
            && !overtaken
                .into_iter()
                .any(|pair| judge.dependences.must_follow(self.outer, pair, None))
            && !judge.dependences.must_follow(self.outer, [inner, inner], Some(self.inner))
    }

    /// Whether a variable of the inner loop is memory, or a fold that may be taken in any order.
    fn commutes(&self, judge: &Judge, index: usize) -> bool {
        let graph = judge.graph;
        // A choice may drop a poison that another order would keep.
        let may_drop = |&node: &Node| graph.op(node).is_none_or(|op| *op == Op::Select);
        graph.ty(graph.input(self.inner, index)) == Type::MEM
            || judge.plan(self.inner).and_then(|plan| plan.reduce(index)).is_some_and(|reduce| {
                matches!(&reduce.kind, ReduceKind::Associative(fold)
                    if matches!(fold.operator, Operator::Add | Operator::Xor)
                        || !reduce.cycle.iter().any(may_drop))
            })
    }

    /// Drops the promises of the folds that run through both loops: in another order they may wrap.
    pub(super) fn loosen_folds(&self, graph: &mut Graph) {
        let arguments =
            self.threaded.iter().map(|it| graph.loop_var(self.inner, it.inner).argument);
        let mut pending: Vec<Value> = arguments.filter(|&it| !graph.ty(it).is_state()).collect();
        let (body, mut seen) = (graph.body(self.inner), hashbrown::HashSet::new());
        while let Some(value) = pending.pop() {
            for &user in graph.users(value) {
                if let Use::Input(node, _) = user
                    && seen.insert(node)
                {
                    pending
                        .extend(graph.outputs(node).iter().filter(|&&it| !graph.ty(it).is_state()));
                }
            }
        }
        for node in graph.nodes(body).filter(|node| seen.contains(node)).collect::<Vec<_>>() {
            let held = graph.regions(node).iter().flat_map(|&region| graph.nodes_within(region));
            for node in held.chain([node]).collect::<Vec<_>>() {
                if matches!(graph.op(node), Some(Op::Binary(_) | Op::Cast(..))) {
                    graph.set_flags(node, Flags::empty());
                }
            }
        }
    }
}

/// Calls `reshape` with each innermost nest that `choose` picks.
pub(super) fn reshape_each(
    graph: &mut Graph,
    limit: usize,
    choose: impl Fn(&mut Judge, &Nest) -> bool,
    reshape: impl Fn(&mut Graph, &Nest),
) {
    let (gate, mut found) = (Gate::new(graph), Vec::new());
    let holds_one_loop = |&theta: &Node| {
        gate.admit(graph, theta, limit).is_some()
            && only(graph.nodes_within(graph.body(theta)).filter(|&it| graph.is_theta(it)))
                .is_some()
    };
    for theta in all_loops(graph).into_iter().filter(holds_one_loop).collect::<Vec<_>>() {
        found.push((theta, unswitch(graph, theta)));
    }
    if found.is_empty() {
        return;
    }
    let ranges = Ranges::new(graph);
    let mut judge = Judge::new(graph, &ranges);
    let chosen = found.iter().map(|&(theta, draft)| {
        let outer = draft.map_or(theta, |(_, copy)| copy);
        Nest::of(judge.graph, &gate, outer, limit).filter(|nest| choose(&mut judge, nest))
    });
    let chosen: Vec<Option<Nest>> = chosen.collect();
    for ((theta, draft), nest) in found.into_iter().zip(chosen) {
        match (draft, &nest) {
            (Some((gamma, _)), Some(_)) => {
                let outputs = graph.outputs(gamma).to_vec();
                replace(graph, theta, &outputs);
            }
            (Some((gamma, _)), None) => graph.remove_node(gamma),
            (None, _) => {}
        }
        nest.inspect(|nest| reshape(graph, nest));
    }
}

/// If a steady guard stands around the inner loop, adds a gamma with a copy of `theta` for each of
/// its two arms. Returns that gamma, and the copy that has the inner loop.
fn unswitch(graph: &mut Graph, theta: Node) -> Option<(Node, Node)> {
    let loops_in = |graph: &Graph, arm: Region| graph.nodes(arm).any(|it| graph.is_theta(it));
    let guard_of = |graph: &Graph, theta: Node| {
        let mut gammas = graph.nodes(graph.body(theta)).filter(|&node| graph.is_gamma(node));
        gammas.find(|&gamma| graph.regions(gamma).iter().any(|&arm| loops_in(graph, arm)))
    };
    let guard = guard_of(graph, theta).filter(|&guard| graph.regions(guard).len() == 2)?;
    let busy = usize::from(loops_in(graph, graph.regions(guard)[1]));
    let (gamma, copies) = duplicate(graph, theta, graph.outer(graph.input(guard, 0))?);
    for (arm, copy) in copies.into_iter().enumerate() {
        let guard = guard_of(graph, copy).expect("the copy has the guard");
        let entries: Vec<Value> = graph.inputs(guard).skip(1).collect();
        let results = splice(graph, graph.regions(guard)[arm], graph.body(copy), &entries);
        replace(graph, guard, &results);
    }
    Some((gamma, copies[busy]))
}

/// `var` as a threaded one, if it is data that goes through `inner` and nowhere else.
fn handed_on(graph: &Graph, inner: Node, var: LoopVar) -> Option<Threaded> {
    let &[Use::Input(node, index)] = graph.users(var.argument) else { return None };
    let is_handed_on = node == inner
        && !graph.ty(var.next).is_state()
        && var.next == graph.output(inner, index as usize)
        && graph.users(var.next).len() == 1;
    is_handed_on.then_some(Threaded { outer: var.index, inner: index as usize })
}

/// Whether a value of a loop's body is a constant, or comes from outside.
pub(super) fn is_steady(graph: &Graph, value: Value) -> bool {
    graph.outer(value).is_some() || graph.constant(value).is_some()
}

fn only<T>(items: impl IntoIterator<Item = T>) -> Option<T> {
    let mut items = items.into_iter();
    items.next().filter(|_| items.next().is_none())
}
