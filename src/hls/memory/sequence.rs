//! Shows that the accesses of a stream or a queue need no address.

use hashbrown::HashMap;

use super::{Layout, Memories};
use crate::analysis::affine::{Affine, Atom, Forms, Term};
use crate::analysis::memory::{Touch, touches};
use crate::analysis::{CountedLoop, Ranges};
use crate::error::{Error, Result};
use crate::hls::interface::Protocol;
use crate::ir::{Graph, Node, Op, Region, Value, deeper};

pub(super) fn check(
    graph: &Graph,
    ranges: &Ranges,
    accesses: &[Touch],
    layout: &Layout,
    memories: &Memories,
) -> Result {
    let streams = memories.list.iter().enumerate().filter(|it| it.1.protocol == Protocol::Stream);
    for (number, memory) in streams.filter(|it| it.1.is_outside()) {
        let own: Vec<&Touch> =
            accesses.iter().filter(|it| layout.memories(it.pointer).contains(&number)).collect();
        let refuse = |node: Node, problem: &str| {
            Error::new(format!("`{}` cannot be a stream: {problem}", memory.name))
                .at_node(graph, node)
        };
        let is_load = |touch: &Touch| matches!(graph.op(touch.node), Some(Op::Load(..)));
        for touch in &own {
            let is_plain = is_load(touch) || matches!(graph.op(touch.node), Some(Op::Store(_)));
            if !is_plain
                || layout.memories(touch.pointer).len() > 1
                || memory.stream.is_some() && !touch.ordered
            {
                return Err(refuse(touch.node, "it is not read or written one value at a time"));
            }
            if is_load(touch) != is_load(own[0]) {
                return Err(refuse(touch.node, "it is both read and written"));
            }
        }
        if memory.stream.is_none() {
            let body = graph.body(layout.functions[0]);
            let base = graph.arguments(body)[memory.parameters[0]];
            let is_call = |&node: &Node| {
                let callee = layout.callee(graph, node);
                callee.is_some_and(|it| it.read.union(&it.written).any(|&it| it == number))
            };
            let calls = graph.nodes_within(body).filter(is_call);
            let nodes: Vec<Node> = own.iter().map(|it| it.node).chain(calls).collect();
            let sequence = Sequence { base, start: Affine::default(), step: memory.word as i64 };
            let (forms, holders) = (&mut Forms::new(graph, ranges), &holders(graph, &nodes));
            let mut walk = Walk { graph, forms, sequence: &sequence, holders, order: 0 };
            walk.region(body, Some(Affine::default())).map_err(|node| {
                refuse(node, "this may not be the element after the last one")
                    .with_help("use each element once and in order, in loops of known lengths")
            })?;
        }
    }
    Ok(())
}

/// Whole elements, each beside the one before.
#[derive(PartialEq)]
pub(in crate::hls) struct Sequence {
    base: Value,
    start: Affine,
    /// The bytes in one. It is negative if they go down.
    pub step: i64,
}

impl Sequence {
    /// The one that `accesses` of `size` bytes make in a pass through `region`, if any, once each of
    /// their [`runs`] is sorted.
    pub fn of(
        graph: &Graph,
        forms: &mut Forms,
        region: Region,
        accesses: &[Node],
        size: i64,
    ) -> Option<Sequence> {
        let holders = holders(graph, accesses);
        [size, -size].into_iter().find_map(|step| {
            let mut first_in =
                |region| Some(runs(graph, forms, region, &holders, step).first()?[0]);
            let mut path = vec![first_in(region)?];
            while let Some(inner) =
                graph.regions(path[path.len() - 1]).iter().find_map(|&it| first_in(it))
            {
                path.push(inner);
            }
            let at = forms.address(graph.input(path[path.len() - 1], 0));
            let stays =
                |term: Term, _| !matches!(term.atom, Atom::Iteration(it) if path.contains(&it));
            let sequence = Sequence { base: at.base, start: at.offset.partition(stays).0, step };
            let mut walk =
                Walk { graph, forms, sequence: &sequence, holders: &holders, order: step };
            walk.region(region, Some(sequence.start.clone())).is_ok().then_some(sequence)
        })
    }
}

/// For each node that is or holds an access, one of those.
pub(super) type Holders = HashMap<Node, Node>;

pub(super) fn holders(graph: &Graph, accesses: &[Node]) -> Holders {
    let held = |&access: &Node| graph.ancestors(access).map(move |holder| (holder, access));
    accesses.iter().rev().flat_map(held).collect()
}

/// The `holders` in `region`, from the top down. Accesses with no gamma or theta between them are one
/// run, in which they go up or down as the sign of `order` says. With 0 they stay as they are.
pub(super) fn runs(
    graph: &Graph,
    forms: &mut Forms,
    region: Region,
    holders: &Holders,
    order: i64,
) -> Vec<Vec<Node>> {
    let own =
        Vec::from_iter(graph.top_down(region).into_iter().filter(|it| holders.contains_key(it)));
    let runs = own.chunk_by(|&a, &b| order != 0 && graph.op(a).and(graph.op(b)).is_some());
    let sorted = |run: &[Node]| {
        let mut run = run.to_vec();
        run.sort_by_key(|&it| {
            forms.address(graph.input(it, 0)).offset.coefficient(Atom::One) * i128::from(order)
        });
        run
    };
    runs.map(sorted).collect()
}

struct Walk<'a, 'f> {
    graph: &'a Graph,
    forms: &'a mut Forms<'f>,
    sequence: &'a Sequence,
    holders: &'a Holders,
    /// That of its [`runs`].
    order: i64,
}

/// The offset of the next element, if it is known.
type Next = Option<Affine>;

impl Walk<'_, '_> {
    /// Fails with the first node that may be out of turn.
    fn region(&mut self, region: Region, mut next: Next) -> Result<Next, Node> {
        let graph = self.graph;
        for node in runs(graph, self.forms, region, self.holders, self.order).concat() {
            next = match self.holders[&node] {
                access if graph.is_theta(node) => deeper(|| self.theta(node, access, next))?,
                _ if graph.is_gamma(node) => {
                    let arms = graph
                        .regions(node)
                        .iter()
                        .map(|&arm| deeper(|| self.region(arm, next.clone())));
                    let ends: Vec<Next> = arms.collect::<Result<_, _>>()?;
                    ends[0].clone().filter(|_| ends.iter().all(|end| *end == ends[0]))
                }
                _ => {
                    let offset =
                        self.offset(node).filter(|it| Some(it) == next.as_ref()).ok_or(node)?;
                    offset.plus(self.sequence.step.into(), &Affine::constant(1))
                }
            };
        }
        Ok(next)
    }

    /// Each iteration must end where the next one starts.
    fn theta(&mut self, theta: Node, access: Node, next: Next) -> Result<Next, Node> {
        let (iteration, next) = (Atom::Iteration(theta), next.ok_or(access)?);
        let stride = self.offset(access).ok_or(access)?.coefficient(iteration);
        let start = next.clone().plus(stride, &Affine::of(iteration, 1)).ok_or(access)?;
        let end = self.region(self.graph.body(theta), Some(start.clone()))?;
        if end.is_none() || end != start.plus(stride, &Affine::constant(1)) {
            return Err(access);
        }
        let count = CountedLoop::new(self.graph, theta).and_then(|counted| counted.count);
        Ok(count.and_then(|count| next.plus(stride, &Affine::constant(count.into()))))
    }

    /// Where an access of one whole element is.
    fn offset(&mut self, node: Node) -> Option<Affine> {
        let touch = touches(self.graph, node).pop()?;
        let place = self.forms.address(touch.pointer);
        (place.base == self.sequence.base && touch.size == Some(self.sequence.step.abs()))
            .then_some(place.offset)
    }
}
