//! Shows that the accesses of a stream need no address.

use super::{Layout, Memories, Memory};
use crate::analysis::affine::{Affine, Atom, Forms};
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
    for (number, memory) in
        memories.list.iter().enumerate().filter(|it| it.1.protocol == Protocol::Stream)
    {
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
            let mut walk =
                Walk { graph, forms: Forms::new(graph, ranges), layout, memory, number, base };
            walk.region(body, Some(Affine::default())).map_err(|node| {
                refuse(node, "this may not be the element after the last one")
                    .with_help("use each element once and in order, in loops of known lengths")
            })?;
        }
    }
    Ok(())
}

struct Walk<'a> {
    graph: &'a Graph,
    forms: Forms<'a>,
    layout: &'a Layout,
    memory: &'a Memory,
    number: usize,
    base: Value,
}

/// The offset of the next element, if it is known.
type Next = Option<Affine>;

impl Walk<'_> {
    /// Fails with the first node that may be out of turn.
    fn region(&mut self, region: Region, mut next: Next) -> Result<Next, Node> {
        let graph = self.graph;
        for node in graph.top_down(region) {
            next = match self.first_access(node) {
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
                    offset.plus(self.memory.word.into(), &Affine::constant(1))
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

    /// `node`, or one inside it, that touches the stream.
    fn first_access(&self, node: Node) -> Option<Node> {
        let (graph, layout) = (self.graph, self.layout);
        let inner = graph.regions(node).iter().flat_map(|&region| graph.nodes_within(region));
        [node].into_iter().chain(inner).find(|&node| {
            let callee = layout.callee(graph, node);
            callee.is_some_and(|it| it.read.union(&it.written).any(|&it| it == self.number))
                || touches(graph, node)
                    .iter()
                    .any(|it| layout.memories(it.pointer).contains(&self.number))
        })
    }

    /// Where an access of one whole element is.
    fn offset(&mut self, node: Node) -> Option<Affine> {
        let touch = touches(self.graph, node).pop()?;
        let place = self.forms.address(touch.pointer);
        (place.base == self.base && touch.size == Some(self.memory.word as i64))
            .then_some(place.offset)
    }
}
