//! Classifies the reduces that are states.

use hashbrown::{HashMap, HashSet};

use super::cone::{Cone, Order, is_orderly};
use super::kind::{Dependence, ReduceKind, Scatter};
use super::updates::{Update, Updates};
use crate::analysis::Ranges;
use crate::analysis::affine::Atom;
use crate::analysis::dependence::{DependenceTest, Span};
use crate::analysis::memory::{Effects, Pointers, Target, TargetSet, Touch, touches};
use crate::ir::{Graph, Node, Op, Type, Use, Value};

/// The most pairs of a write and an access that are tested for one reduce.
const PAIRS: usize = 1 << 17;

/// The I/O state is sequential if the body has an effect on it.
pub(super) fn io_kind(graph: &Graph, cone: &Cone) -> ReduceKind {
    let (builtins, others): (Vec<Node>, _) =
        io_effects(graph, cone).into_iter().partition(|&node| is_orderly(graph, node));
    let first = others.first().or(builtins.first());
    first.map_or(ReduceKind::Parallel, |&node| ReduceKind::Sequential(Dependence::Effect(node)))
}

/// The nodes that have an effect on the I/O state, in order.
pub(super) fn io_effects(graph: &Graph, cone: &Cone) -> Vec<Node> {
    let is_continued =
        |&state: &Value| graph.ty(state) == Type::IO && !graph.users(state).is_empty();
    let mut nodes = state_users(graph, cone, Type::IO);
    nodes.retain(|&node| {
        graph.op(node) != Some(&Op::Progress) && graph.outputs(node).iter().any(is_continued)
    });
    nodes
}

/// The simple nodes that take a state of the cone, in order.
fn state_users(graph: &Graph, cone: &Cone, ty: Type) -> Vec<Node> {
    let mut seen = HashSet::new();
    let states = cone.values.iter().filter(|&&value| graph.ty(value) == ty);
    let users = states.flat_map(|&state| graph.users(state)).filter_map(|&user| match user {
        Use::Input(node, _) => graph.op(node).map(|_| node),
        Use::Result(..) => None,
    });
    users.filter(|&node| seen.insert(node)).collect()
}

struct Site {
    touch: Touch,
    target: Target,
    /// There is none if the length is not a constant.
    span: Option<Span>,
}

pub(super) struct MemoryTest<'a> {
    pub graph: &'a Graph,
    pub order: &'a Order,
    pub ranges: &'a Ranges,
    pub pointers: Pointers,
    pub effects: Effects,
    pub dependence: DependenceTest<'a>,
    /// The updates found since this was last emptied.
    pub updates: Vec<Update>,
}

impl MemoryTest<'_> {
    pub(super) fn kind(&mut self, theta: Node, cone: &Cone) -> ReduceKind {
        let conflicts = self.sites(theta, cone).and_then(|sites| self.conflicts(theta, &sites));
        conflicts.unwrap_or_else(ReduceKind::Sequential)
    }

    /// The nodes that may read what the loop has written, in their own iteration or an earlier one.
    pub(super) fn fed(&mut self, theta: Node, cone: &Cone, kind: &ReduceKind) -> Vec<Node> {
        let graph = self.graph;
        let nodes = state_users(graph, cone, Type::MEM);
        let mut by_calls = TargetSet::default();
        let calls = nodes.iter().filter_map(|&node| self.effects.beyond_operands(graph, node));
        calls.for_each(|call| by_calls.add(&call.writes));
        let touched = nodes.iter().flat_map(|&node| touches(graph, node));
        let sites: Vec<Site> = touched.map(|touch| self.site(touch)).collect();
        let writes: Vec<&Site> = sites.iter().filter(|site| site.touch.writes).collect();
        if writes.len() * sites.len() > PAIRS {
            return nodes;
        }
        let mut fed: Vec<Node> = Vec::new();
        for read in sites.iter().filter(|site| site.touch.reads) {
            let mut feeds = |write: &&Site| {
                let (from, to) = (write.touch.node, read.touch.node);
                let mut around = graph.ancestors(to).take_while(|&node| node != theta);
                let share_loop =
                    |node| graph.is_theta(node) && graph.ancestors(from).any(|it| it == node);
                write.target.may_overlap(read.target)
                    && (!self.order.precedes(graph, to, from)
                        || around.any(share_loop)
                        || (*kind != ReduceKind::Parallel
                            && self.conflict(theta, write, read, 1).is_some()))
            };
            if by_calls.may_overlap(read.target) || writes.iter().any(&mut feeds) {
                fed.push(read.touch.node);
            }
        }
        let is_fed = |reads: &TargetSet| {
            !by_calls.is_empty() || writes.iter().any(|write| reads.may_overlap(write.target))
        };
        let reads = |node: Node| self.effects.beyond_operands(graph, node).map(|call| &call.reads);
        fed.extend(
            nodes
                .into_iter()
                .filter(|&node| reads(node).is_some_and(|it| !it.is_empty() && is_fed(it))),
        );
        fed
    }

    fn site(&mut self, touch: Touch) -> Site {
        let span = touch.size.map(|size| self.dependence.span(touch.pointer, size));
        Site { touch, target: self.pointers.target(touch.pointer), span }
    }

    /// The accesses that may conflict with another iteration's, if all of them are plain.
    fn sites(&mut self, theta: Node, cone: &Cone) -> Result<Vec<Site>, Dependence> {
        let graph = self.graph;
        let nodes = state_users(graph, cone, Type::MEM);
        let (mut sites, mut read_by_calls) = (Vec::new(), Vec::<(Node, TargetSet)>::new());
        for node in nodes {
            let beyond = self.effects.beyond_operands(graph, node);
            let touches = touches(graph, node);
            if touches.iter().any(|t| t.ordered) || beyond.is_some_and(|f| !f.writes.is_empty()) {
                return Err(Dependence::Effect(node));
            }
            read_by_calls.extend(beyond.filter(|f| !f.reads.is_empty()).map(|f| (node, f.reads)));
            for touch in touches {
                let site = self.site(touch);
                // What the body allocates is new in each iteration, unless a variable carries it.
                let is_new = |base: Value| {
                    site.target.object().is_some_and(|object| graph.output(object, 0) == base)
                        && self.order.is_inside(base, theta)
                };
                let is_private = site.span.as_ref().is_some_and(|span| is_new(span.base()));
                sites.push((site, is_private));
            }
        }
        let shared = sites.iter().filter(|(_, is_private)| !is_private);
        let shared: HashSet<_> = shared.map(|(site, _)| site.target.class).collect();
        sites.retain(|(site, _)| shared.contains(&site.target.class));
        for (site, _) in sites.iter().filter(|(site, _)| site.touch.writes) {
            if let Some(call) = read_by_calls.iter().find(|call| call.1.may_overlap(site.target)) {
                return Err(Dependence::Aliasing(site.touch.node, call.0));
            }
        }
        Ok(sites.into_iter().map(|(site, _)| site).collect())
    }

    fn conflicts(&mut self, theta: Node, sites: &[Site]) -> Result<ReduceKind, Dependence> {
        let writes = sites.iter().enumerate().filter(|(_, site)| site.touch.writes);
        if writes.clone().count() * sites.len() > PAIRS {
            return Err(Dependence::TooManyAccesses);
        }
        let MemoryTest { graph, order, ranges, ref pointers, .. } = *self;
        let updates = Updates { graph, order, ranges, pointers, theta };
        let stores = writes.clone().filter_map(|(_, site)| updates.of(site.touch.node));
        let known: HashMap<Node, Update> =
            stores.flat_map(|it| [(it.load, it), (it.store, it)]).collect();
        let (mut first, mut pairs, mut spoiled) = (None, Vec::new(), Vec::new());
        for (index, write) in writes {
            // A pair of writes is tested once. Reads come first: they explain more.
            let reads = sites.iter().filter(|other| !other.touch.writes);
            for other in reads.chain(sites[index..].iter().filter(|other| other.touch.writes)) {
                let both = [write, other].map(|site| known.get(&site.touch.node).copied());
                let matters = first.is_none() || both != [None, None];
                let Some(dependence) =
                    matters.then(|| self.conflict(theta, write, other, 1)).flatten()
                else {
                    continue;
                };
                match both {
                    [Some(a), Some(b)] if (a.operator, a.ty) == (b.operator, b.ty) => {
                        pairs.push([a, b])
                    }
                    _ => {
                        spoiled.extend(both.into_iter().flatten());
                        first = first.or(Some(dependence));
                    }
                }
            }
        }
        // Updates that collide are put off, so not even their own iteration may look at the cell.
        let colliding: HashSet<Node> = pairs.iter().flatten().map(|it| it.store).collect();
        for write in sites.iter().filter(|site| colliding.contains(&site.touch.node)) {
            let own = known[&write.touch.node];
            let is_like = |it: &Update| (it.operator, it.ty) == (own.operator, own.ty);
            let mut others =
                sites.iter().filter(|it| !known.get(&it.touch.node).is_some_and(is_like));
            if let Some(dependence) = others.find_map(|it| self.conflict(theta, write, it, 0)) {
                spoiled.push(own);
                first = first.or(Some(dependence));
            }
        }
        let found = unspoiled(pairs, spoiled);
        self.updates.extend(&found);
        first.map_or(Ok(()), Err)?;
        let Some(&Update { operator, .. }) = found.first() else { return Ok(ReduceKind::Parallel) };
        let (updates, operators) =
            found.iter().map(|it| ((it.load, it.store), it.operator)).unzip();
        Ok(ReduceKind::Scatter(Scatter { operator, updates, operators }))
    }

    /// Why the two may meet, `lag` or more iterations apart.
    fn conflict(&mut self, theta: Node, a: &Site, b: &Site, lag: i128) -> Option<Dependence> {
        if !a.target.may_overlap(b.target) {
            return None;
        }
        let (graph, order) = (self.graph, self.order);
        let spans = a.span.as_ref().zip(b.span.as_ref());
        let Some((x, y)) =
            spans.filter(|(x, y)| x.base() == y.base() && !order.is_inside(x.base(), theta))
        else {
            return Some(Dependence::Aliasing(a.touch.node, b.touch.node));
        };
        let is_inside = |atom: Atom| match atom {
            Atom::One => false,
            Atom::Iteration(other) => {
                other == theta || order.is_inside(graph.output(other, 0), theta)
            }
            Atom::Value(value, _) => order.is_inside(value, theta),
        };
        let (a, b) = (a.touch.node, b.touch.node);
        let mut orders =
            [([x, y], a, b), ([y, x], b, a)].into_iter().take(if x == y { 1 } else { 2 });
        let (_, earlier, later) =
            orders.find(|order| self.dependence.may_meet_after(lag, theta, order.0, &is_inside))?;
        Some(Dependence::Memory { earlier, later })
    }
}

/// The updates in colliding `pairs`, without those that are `spoiled` or collide with such a one.
fn unspoiled(mut pairs: Vec<[Update; 2]>, mut spoiled: Vec<Update>) -> Vec<Update> {
    while let Some(update) = spoiled.pop() {
        spoiled.extend(pairs.extract_if(.., |pair| pair.contains(&update)).flatten());
    }
    let mut seen = HashSet::new();
    pairs.into_iter().flatten().filter(|update| seen.insert(update.store)).collect()
}
