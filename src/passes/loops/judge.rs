//! Which loops may be reshaped, and which of their accesses may change places.

use std::cell::OnceCell;

use hashbrown::HashSet;

use crate::analysis::affine::{Atom, Forms, Term};
use crate::analysis::dependence::{DependenceTest, Span};
use crate::analysis::memory::{Effects, Footprint, Pointers, Target, Touch, touches};
use crate::analysis::nest::{holds, varies};
use crate::analysis::{CountedLoop, ForkJoin, ForkJoins, Ranges, StageKind};
use crate::ir::{Attribute, Graph, Node, Value};
use crate::passes::CostModel;
use crate::passes::calls::bounded;
use crate::passes::cost::copy_cost;

/// The most that a body may cost to be reshaped.
pub(super) const MAX_BODY: usize = 1024;
/// The most accesses in one part of a loop, since every pair is tested.
const ACCESSES: usize = 128;
/// The bytes of a cache line. A longer stride is no worse.
const LINE: i128 = 64;

/// Whether each iteration of such a stage waits for the one before, on the target of `model`.
pub(super) fn waits(kind: &StageKind, model: CostModel) -> bool {
    match kind {
        StageKind::Map | StageKind::Reduce(_) => false,
        StageKind::Scan(_) | StageKind::Scatter(_) | StageKind::Effects => model != CostModel::Mpc,
        StageKind::Sequential(_) => true,
    }
}

/// Admits the counted loops that have no pragma, no `rv_loop_bound` and nothing that must stay unique.
pub(crate) struct Gate {
    bounded: HashSet<Node>,
}

impl Gate {
    pub(crate) fn new(graph: &Graph) -> Gate {
        Gate { bounded: bounded(graph) }
    }

    /// The loop that `node` is and the cost of its body, unless that is over `limit`.
    pub(crate) fn admit(
        &self,
        graph: &Graph,
        node: Node,
        limit: usize,
    ) -> Option<(CountedLoop, usize)> {
        let counted = CountedLoop::new(graph, node)?;
        if graph.attributes(node).has(Attribute::Pragma) || self.bounded.contains(&node) {
            return None;
        }
        Some((counted, copy_cost(graph, graph.nodes(graph.body(node)), limit)?))
    }
}

/// What a part of a loop's body does to memory.
#[derive(Default)]
pub(super) struct Accesses {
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
    pub(super) fn writes(&self) -> bool {
        !self.calls.writes.is_empty() || self.sites.iter().any(|site| site.touch.writes)
    }

    /// Whether the order of these and `other` may matter within one iteration.
    pub(super) fn may_conflict(&self, other: &Accesses) -> bool {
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

/// The analyses of one graph that the loop passes ask.
pub(crate) struct Judge<'a> {
    pub graph: &'a Graph,
    pointers: Pointers,
    effects: Effects,
    test: DependenceTest<'a>,
    forms: Forms<'a>,
    plans: OnceCell<ForkJoins>,
}

impl<'a> Judge<'a> {
    pub(crate) fn new(graph: &'a Graph, ranges: &'a Ranges) -> Self {
        let pointers = Pointers::new(graph);
        Judge {
            graph,
            effects: Effects::new(graph, &pointers),
            pointers,
            test: DependenceTest::new(graph, ranges),
            forms: Forms::new(graph, ranges),
            plans: OnceCell::new(),
        }
    }

    pub(super) fn plan(&self, theta: Node) -> Option<&ForkJoin> {
        self.plans.get_or_init(|| ForkJoins::new(self.graph)).get(theta)
    }

    /// Whether some iteration of `theta` waits for the one before.
    pub(super) fn waits(&self, theta: Node, model: CostModel) -> bool {
        self.plan(theta)
            .is_none_or(|plan| plan.stages.iter().any(|stage| waits(&stage.kind, model)))
    }

    /// The accesses of `nodes` and all that they hold, unless one is volatile or atomic.
    pub(super) fn accesses(&mut self, nodes: &[Node]) -> Option<Accesses> {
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
    pub(super) fn must_follow(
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

    /// For each access in `inner`, how far it moves in an iteration of each of `loops`, up to a line.
    pub(super) fn strides(&mut self, inner: Node, loops: [Node; 2]) -> Vec<(Touch, [i128; 2])> {
        let graph = self.graph;
        let all = graph.nodes_within(graph.body(inner)).flat_map(|node| touches(graph, node));
        all.map(|it| (it, loops.map(|theta| self.stride(it.pointer, theta, inner)))).collect()
    }

    fn stride(&mut self, pointer: Value, theta: Node, inner: Node) -> i128 {
        let (graph, address) = (self.graph, self.forms.address(pointer));
        let step = |&(Term { scale, atom }, coefficient): &(Term, i128)| match atom {
            Atom::Iteration(own) if own == theta => scale.map_or(coefficient.abs(), |_| LINE),
            Atom::Value(value, _) if holds(graph, inner, value) => LINE,
            _ => 0,
        };
        match holds(graph, inner, address.base) {
            true => LINE,
            false => address.offset.terms().iter().map(step).sum::<i128>().min(LINE),
        }
    }
}
