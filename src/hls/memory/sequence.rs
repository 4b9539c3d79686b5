//! Shows that the accesses of a stream or a queue need no address.

use hashbrown::{HashMap, HashSet};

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
                || memory.queued.is_some() && !touch.ordered
            {
                return Err(refuse(touch.node, "it is not read or written one value at a time"));
            }
            if is_load(touch) != is_load(own[0]) {
                return Err(refuse(touch.node, "it is both read and written"));
            }
        }
        if memory.queued.is_none() {
            let body = graph.body(layout.functions[0]);
            let base = graph.arguments(body)[memory.parameters[0]];
            let is_call = |&node: &Node| {
                let callee = layout.callee(graph, node);
                callee.is_some_and(|it| it.read.union(&it.written).any(|&it| it == number))
            };
            let calls = graph.nodes_within(body).filter(is_call);
            let nodes: Vec<Node> = own.iter().map(|it| it.node).chain(calls).collect();
            let sequence = Sequence { base, start: Affine::default(), step: memory.word.into() };
            sequence.follow(graph, &mut Forms::new(graph, ranges), body, &nodes).map_err(
                |node| {
                    refuse(node, "this may not be the element after the last one")
                        .with_help("use each element once and in order, in loops of known lengths")
                },
            )?;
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
    step: i128,
}

impl Sequence {
    /// The one that `accesses` of `size` bytes make in a pass through `region`, if any.
    pub fn of(
        graph: &Graph,
        forms: &mut Forms,
        region: Region,
        accesses: &[Node],
        size: i64,
    ) -> Option<Sequence> {
        let holders: HashSet<Node> = accesses.iter().flat_map(|&it| graph.ancestors(it)).collect();
        let first_in = |region| graph.top_down(region).into_iter().find(|it| holders.contains(it));
        let inner = |&node: &Node| graph.regions(node).iter().find_map(|&it| first_in(it));
        let path: Vec<Node> = std::iter::successors(first_in(region), inner).collect();
        let at = forms.address(touches(graph, *path.last()?).pop()?.pointer);
        let stays = |term: Term, _| !matches!(term.atom, Atom::Iteration(it) if path.contains(&it));
        let start = at.offset.partition(stays).0;
        [size, -size]
            .map(|step| Sequence { base: at.base, start: start.clone(), step: step.into() })
            .into_iter()
            .find(|it| it.follow(graph, forms, region, accesses).is_ok())
    }

    /// Fails with the first of `accesses` that may be out of turn.
    fn follow(
        &self,
        graph: &Graph,
        forms: &mut Forms,
        region: Region,
        accesses: &[Node],
    ) -> Result<(), Node> {
        let held = |&access: &Node| graph.ancestors(access).map(move |holder| (holder, access));
        let holders = accesses.iter().rev().flat_map(held).collect();
        Walk { graph, forms, sequence: self, holders }
            .region(region, Some(self.start.clone()))
            .map(drop)
    }
}

struct Walk<'a, 'f> {
    graph: &'a Graph,
    forms: &'a mut Forms<'f>,
    sequence: &'a Sequence,
    /// For each node that is or holds an access, one of those.
    holders: HashMap<Node, Node>,
}

/// The offset of the next element, if it is known.
type Next = Option<Affine>;

impl Walk<'_, '_> {
    /// Fails with the first node that may be out of turn.
    fn region(&mut self, region: Region, mut next: Next) -> Result<Next, Node> {
        let graph = self.graph;
        for node in graph.top_down(region) {
            next = match self.holders.get(&node).copied() {
                None => next,
                Some(access) if graph.is_theta(node) => deeper(|| self.theta(node, access, next))?,
                Some(_) if graph.is_gamma(node) => {
                    let arms = graph
                        .regions(node)
                        .iter()
                        .map(|&arm| deeper(|| self.region(arm, next.clone())));
                    let ends: Vec<Next> = arms.collect::<Result<_, _>>()?;
                    ends[0].clone().filter(|_| ends.iter().all(|end| *end == ends[0]))
                }
                Some(_) => {
                    let offset =
                        self.offset(node).filter(|it| Some(it) == next.as_ref()).ok_or(node)?;
                    offset.plus(self.sequence.step, &Affine::constant(1))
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
        (end.is_some() && end == start.plus(stride, &Affine::constant(1)))
            .then_some(())
            .ok_or(access)?;
        let count = CountedLoop::new(self.graph, theta).and_then(|counted| counted.count);
        Ok(count.and_then(|count| next.plus(stride, &Affine::constant(count.into()))))
    }

    /// Where an access of one whole element is.
    fn offset(&mut self, node: Node) -> Option<Affine> {
        let touch = touches(self.graph, node).pop()?;
        let place = self.forms.address(touch.pointer);
        (place.base == self.sequence.base && touch.size == Some(self.sequence.step.abs() as i64))
            .then_some(place.offset)
    }
}
