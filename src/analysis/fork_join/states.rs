//! Classifies the reduces that are states.

use hashbrown::HashSet;

use super::cone::{Cone, Order};
use super::{Dependence, Operator, ReduceKind, Scatter};
use crate::analysis::affine::Atom;
use crate::analysis::dependence::{DependenceTest, Span};
use crate::analysis::memory::{Effects, Pointers, Target, TargetSet, Touch, touches};
use crate::ir::{CastOp, Graph, Node, Op, Type, Use, Value};

/// The most pairs of a write and an access that are tested for one reduce.
const PAIRS: usize = 1 << 17;

/// The I/O state is sequential if the body has an effect on it.
pub(super) fn io_kind(graph: &Graph, cone: &Cone) -> ReduceKind {
    let mut nodes = state_users(graph, cone, Type::IO).into_iter();
    let is_continued =
        |&state: &Value| graph.ty(state) == Type::IO && !graph.users(state).is_empty();
    let has_effect = |&node: &Node| {
        graph.op(node) != Some(&Op::Progress) && graph.outputs(node).iter().any(is_continued)
    };
    nodes
        .find(has_effect)
        .map_or(ReduceKind::Parallel, |node| ReduceKind::Sequential(Dependence::Effect(node)))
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
    pub pointers: Pointers,
    pub effects: Effects,
    pub dependence: DependenceTest<'a>,
}

impl MemoryTest<'_> {
    pub(super) fn kind(&mut self, theta: Node, cone: &Cone) -> ReduceKind {
        let conflicts = self.sites(theta, cone).and_then(|sites| self.conflicts(theta, &sites));
        conflicts.unwrap_or_else(ReduceKind::Sequential)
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
                let target = self.pointers.target(touch.pointer);
                // What the body allocates is new in each iteration, unless a variable carries it.
                let span = touch.size.map(|size| self.dependence.span(touch.pointer, size));
                let is_new = |base: Value| {
                    target.object().is_some_and(|object| graph.output(object, 0) == base)
                        && self.order.is_inside(base, theta)
                };
                let is_private = span.as_ref().is_some_and(|span| is_new(span.base()));
                sites.push((Site { touch, target, span }, is_private));
            }
        }
        let shared: HashSet<_> = sites.iter().filter(|s| !s.1).map(|s| s.0.target.class).collect();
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
        let (mut scatter, mut shape) = (None::<Scatter>, None);
        for (index, write) in writes {
            // A pair of writes is tested once. Reads come first: they explain more.
            let reads = sites.iter().filter(|other| !other.touch.writes);
            for other in reads.chain(sites[index..].iter().filter(|other| other.touch.writes)) {
                let Some(dependence) = self.conflict(theta, write, other) else { continue };
                for node in [write.touch.node, other.touch.node] {
                    let found = update(self.graph, node).filter(|&(operator, (load, _))| {
                        let this = (operator, self.graph.ty(self.graph.output(load, 0)));
                        *shape.get_or_insert(this) == this
                    });
                    let Some((operator, pair)) = found else { return Err(dependence) };
                    let updates = &mut scatter
                        .get_or_insert(Scatter { operator, updates: Vec::new() })
                        .updates;
                    if !updates.contains(&pair) {
                        updates.push(pair);
                    }
                }
            }
        }
        Ok(scatter.map_or(ReduceKind::Parallel, ReduceKind::Scatter))
    }

    fn conflict(&mut self, theta: Node, a: &Site, b: &Site) -> Option<Dependence> {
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
            orders.find(|order| self.dependence.may_meet(theta, order.0, &is_inside))?;
        Some(Dependence::Memory { earlier, later })
    }
}

/// The load and store of the `*p = *p op x` that `access` is one of.
fn update(graph: &Graph, access: Node) -> Option<(Operator, (Node, Node))> {
    let load = match graph.op(access)? {
        Op::Load(..) => access,
        Op::Store(_) => loads_before(graph, access)
            .find(|&load| applied(graph, load).is_some_and(|(_, store)| store == access))?,
        _ => return None,
    };
    let (operator, store) = applied(graph, load)?;
    let Op::Load(ty, how) = graph.op(load)? else { return None };
    let is_whole =
        graph.ty(graph.input(store, 1)) == *ty && u64::from(how.align) >= graph.types().size(*ty);
    let is_adjacent = loads_before(graph, store).any(|other| other == load);
    (is_whole && is_adjacent && graph.input(load, 0) == graph.input(store, 0))
        .then_some((operator, (load, store)))
}

/// The loads between `store` and the write before it, latest first.
fn loads_before(graph: &Graph, store: Node) -> impl Iterator<Item = Node> {
    let load =
        |state: Value| graph.producer(state).filter(|&n| matches!(graph.op(n), Some(Op::Load(..))));
    std::iter::successors(load(graph.input(store, 2)), move |&node| load(graph.input(node, 1)))
}

/// The one operator that the value of `load` goes through, and the store that it ends in.
fn applied(graph: &Graph, load: Node) -> Option<(Operator, Node)> {
    let mut value = graph.output(load, 0);
    let width = graph.types().width(graph.ty(value))?;
    let (mut operator, mut is_cast) = (None, false);
    loop {
        let &[Use::Input(node, index)] = graph.users(value) else { return None };
        match graph.op(node)? {
            Op::Store(_) if index == 1 => {
                return operator
                    .filter(|o: &Operator| !is_cast || o.order().is_none())
                    .map(|o| (o, node));
            }
            Op::Cast(CastOp::Trunc | CastOp::ZExt | CastOp::SExt, ty)
                if graph.types().width(*ty)? >= width =>
            {
                is_cast = true;
            }
            op => {
                let this = Operator::applied(op, index as usize)?;
                operator = Some(this).filter(|&this| operator.is_none_or(|other| other == this));
                operator?;
            }
        }
        value = graph.output(node, 0);
    }
}
