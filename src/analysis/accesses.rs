//! Which accesses to memory may change places.

use super::Ranges;
use super::dependence::{DependenceTest, Relation, Span, after};
use super::memory::{Effects, Footprint, Pointers, Target, Touch, touches};
use super::nest::{holds, varies};
use crate::ir::{Graph, Node, Value};

/// The most accesses in one part of a loop, since every pair is tested.
const ACCESSES: usize = 128;

/// Answers questions of aliasing and dependence. Where it cannot tell, the answer is yes.
///
/// A node stands for its own accesses, those of all that it holds, and those of what it calls. Only
/// memory counts: other order shows in the edges.
pub struct Dependences<'a> {
    graph: &'a Graph,
    pointers: Pointers,
    effects: Effects,
    test: DependenceTest<'a>,
    /// Nothing is known of a circuit, whose memories go by number.
    is_circuit: bool,
}

impl<'a> Dependences<'a> {
    /// Analyzes the whole graph, whose `ranges` these are.
    pub fn new(graph: &'a Graph, ranges: &'a Ranges) -> Self {
        let (pointers, test) = (Pointers::new(graph), DependenceTest::new(graph, ranges));
        let (effects, is_circuit) = (Effects::new(graph, &pointers), graph.is_hardware());
        Dependences { graph, effects, pointers, test, is_circuit }
    }

    /// Whether two pointers of one function may point into the same object.
    pub fn may_alias(&self, a: Value, b: Value) -> bool {
        let graph = self.graph;
        let function = |value| graph.enclosing_symbol(graph.owner(graph.region_of(value))?);
        self.is_circuit
            || function(a) != function(b)
            || self.pointers.target(a).may_overlap(self.pointers.target(b))
    }

    /// Whether two nodes of one region may share a byte that one of them writes, in one run of it.
    pub fn may_conflict(&mut self, a: Node, b: Node) -> bool {
        let are_neighbours = a != b && self.graph.parent(a) == self.graph.parent(b);
        let both = self.accesses(&[a]).zip(self.accesses(&[b])).filter(|_| are_neighbours);
        both.is_none_or(|(a, b)| a.may_conflict(&b))
    }

    /// Whether `late`, in one iteration of `theta`, may share a byte with `early` in an earlier
    /// one, which one of them writes. All those nodes are inside the loop.
    pub fn is_carried(&mut self, theta: Node, early: &[Node], late: &[Node]) -> bool {
        let graph = self.graph;
        let is_inside = |&node: &Node| graph.ancestors(node).skip(1).any(|it| it == theta);
        let is_apt = graph.is_theta(theta) && early.iter().chain(late).all(is_inside);
        let both = self.accesses(early).zip(self.accesses(late)).filter(|_| is_apt);
        both.is_none_or(|(early, late)| self.must_follow(theta, [&early, &late], None))
    }

    /// The same, for only those iterations that are in this `relation`.
    pub(crate) fn is_carried_where(
        &mut self,
        theta: Node,
        [early, late]: [&[Node]; 2],
        relation: &Relation,
    ) -> bool {
        let (graph, conditions) = (self.graph, [&after(1, theta), relation]);
        let is_inside = |atom| varies(graph, theta, atom);
        self.accesses(early).zip(self.accesses(late)).is_none_or(|(early, late)| {
            early.any_conflict(&late, |x, y| {
                x.base() != y.base()
                    || holds(graph, theta, x.base())
                    || self.test.may_meet_where(&conditions, [x, y], &is_inside)
            })
        })
    }

    /// Whether `a` and `b` may share a byte that one of them writes, in any iterations of `theta`.
    pub(crate) fn may_meet(&mut self, theta: Node, a: &[Node], b: &[Node]) -> bool {
        let (graph, Some((a, b))) = (self.graph, self.accesses(a).zip(self.accesses(b))) else {
            return true;
        };
        let is_inside = |atom| varies(graph, theta, atom);
        a.any_conflict(&b, |x, y| {
            x.base() != y.base()
                || holds(graph, theta, x.base())
                || [[x, y], [y, x]]
                    .into_iter()
                    .any(|it| self.test.may_meet_after(0, theta, it, &is_inside))
        })
    }

    /// The accesses of `nodes` and all that they hold, unless one is volatile or atomic.
    pub(crate) fn accesses(&mut self, nodes: &[Node]) -> Option<Accesses> {
        if self.is_circuit {
            return None;
        }
        let (graph, mut accesses) = (self.graph, Accesses::default());
        let regions = nodes.iter().flat_map(|&node| graph.regions(node));
        for node in regions.flat_map(|&it| graph.nodes_within(it)).chain(nodes.iter().copied()) {
            self.effects.beyond_operands(graph, node).inspect(|call| accesses.calls.add(call));
            for touch in touches(graph, node) {
                if touch.ordered || accesses.sites.len() == ACCESSES {
                    return None;
                }
                let span = touch.size.map(|size| self.test.span(touch.pointer, size));
                let target = self.pointers.target(touch.pointer);
                accesses.sites.push(Site { touch, target, span });
            }
        }
        Some(accesses)
    }

    /// Whether it may matter if `late` overtakes what `early` does in an earlier iteration of
    /// `theta`. With `inner`, a loop around both, it overtakes only the later iterations of that.
    pub(crate) fn must_follow(
        &mut self,
        theta: Node,
        [early, late]: [&Accesses; 2],
        inner: Option<Node>,
    ) -> bool {
        let graph = self.graph;
        let is_inside = |atom| varies(graph, theta, atom);
        early.any_conflict(late, |x, y| {
            x.base() != y.base()
                || holds(graph, theta, x.base())
                || (self.test.may_meet(theta, [x, y], &is_inside)
                    && inner.is_none_or(|inner| self.test.may_meet(inner, [y, x], &is_inside)))
        })
    }
}

/// What a part of a loop's body does to memory.
#[derive(Default)]
pub(crate) struct Accesses {
    sites: Vec<Site>,
    calls: Footprint,
}

struct Site {
    touch: Touch,
    target: Target,
    /// There is none if the length is not a constant.
    span: Option<Span>,
}

impl Site {
    fn may_conflict(&self, other: &Site) -> bool {
        (self.touch.writes || other.touch.writes) && self.target.may_overlap(other.target)
    }
}

impl Accesses {
    pub(crate) fn writes(&self) -> bool {
        !self.calls.writes.is_empty() || self.sites.iter().any(|site| site.touch.writes)
    }

    /// Whether the order of these and `other` may matter within one iteration.
    pub(crate) fn may_conflict(&self, other: &Accesses) -> bool {
        self.any_conflict(other, |x, y| !x.is_beside(y))
    }

    /// Whether the two may share a byte that one writes. `may_meet` tells for a pair of spans.
    fn any_conflict(
        &self,
        other: &Accesses,
        mut may_meet: impl FnMut(&Span, &Span) -> bool,
    ) -> bool {
        let mut conflict = |a: &Site, b: &Site| {
            let spans = a.span.as_ref().zip(b.span.as_ref());
            a.may_conflict(b) && spans.is_none_or(|(x, y)| may_meet(x, y))
        };
        self.has_call_against(other)
            || other.has_call_against(self)
            || self.sites.iter().any(|a| other.sites.iter().any(|b| conflict(a, b)))
    }

    /// Whether a call of these may disturb, or be disturbed by, anything of `other`.
    fn has_call_against(&self, other: &Accesses) -> bool {
        let Footprint { reads, writes } = &self.calls;
        let has_calls = !(other.calls.reads.is_empty() && other.calls.writes.is_empty());
        (has_calls && !writes.is_empty())
            || other.sites.iter().any(|site| {
                writes.may_overlap(site.target)
                    || (site.touch.writes && reads.may_overlap(site.target))
            })
    }
}
