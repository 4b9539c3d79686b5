//! Whether the edges of a function put its effects in one order.
//!
//! A proof follows the nodes top down, as the interpreter does. That speaks for every schedule only
//! if each effect takes the state that the one before it gave.

use hashbrown::{HashMap, HashSet};

use super::{AFTER, Programs};
use crate::analysis::flow::passed_from;
use crate::ir::{Graph, Node, Op, Region, Type, Value, deeper};

impl Programs<'_> {
    /// Whether the edges order all that matters in a `function` of the second program.
    pub(in crate::prove) fn is_ordered(&self, function: Node) -> bool {
        let (graph, body) = (self.graphs[AFTER], self.graphs[AFTER].body(function));
        let [memory, io] = self.effects_within(body);
        [(Type::MEM, memory), (Type::IO, io)].into_iter().all(|(state, effects)| {
            let mut chain = Chain { graph, state, effects, ages: HashMap::new(), now: 1, last: 1 };
            chain
                .ages
                .extend(chain.states(graph.arguments(body).iter().copied()).map(|it| (it, 1)));
            chain.region(body) && chain.states(graph.results(body)).all(|it| chain.is_current(it))
        })
    }

    /// The nodes that need the memory state, and those that need the I/O state. What only reads
    /// needs none if its value is of no use.
    fn effects_within(&self, body: Region) -> [HashSet<Node>; 2] {
        let graph = self.graphs[AFTER];
        let (mut memory, mut io, mut readers) = (HashSet::new(), HashSet::new(), Vec::new());
        for node in graph.nodes_within(body) {
            let Some(op) = graph.op(node).filter(|op| !op.is_pure()) else { continue };
            let (reads, writes, has_io) = match op {
                Op::Split(_) | Op::Join => continue,
                Op::Alloca { .. } => (false, graph.inputs(node).len() > 0, false),
                Op::Progress | Op::Unreachable => (false, false, true),
                Op::Load(..) if op.takes_anchor() => (true, false, false),
                _ if op.takes_anchor() => (false, true, false),
                _ => {
                    let effects = self.effects(AFTER, node);
                    (!effects.reads.is_empty(), !effects.writes.is_empty(), effects.has_io)
                }
            };
            io.extend(has_io.then_some(node));
            memory.extend((writes || reads && has_io).then_some(node));
            readers.extend(reads.then_some(node));
        }
        let needed = needed(graph, body, memory.iter().chain(&io).copied());
        memory.extend(readers.into_iter().filter(|node| needed.contains(node)));
        [memory, io]
    }
}

/// The nodes that the result of `body` and these `effects` depend on, other than through states.
fn needed(graph: &Graph, body: Region, effects: impl Iterator<Item = Node>) -> HashSet<Node> {
    let (mut needed, mut seen) = (HashSet::new(), HashSet::new());
    let (mut nodes, mut values): (Vec<_>, Vec<_>) =
        (effects.collect(), graph.results(body).collect());
    loop {
        if let Some(value) = values.pop() {
            if !graph.ty(value).is_state() && seen.insert(value) {
                values.extend(passed_from(graph, value));
                nodes.extend(graph.producer(value));
            }
            continue;
        }
        let Some(node) = nodes.pop() else { return needed };
        if graph.symbol(node).is_some() || !needed.insert(node) {
            continue;
        }
        nodes.extend(graph.owner(graph.parent(node)));
        match graph.op(node) {
            Some(_) => values.extend(graph.inputs(node)),
            None if graph.is_theta(node) => values.push(graph.repeat(node)),
            None => values.push(graph.input(node, 0)),
        }
    }
}

struct Chain<'g> {
    graph: &'g Graph,
    state: Type,
    effects: HashSet<Node>,
    /// For each state, the last effect that it is known to follow.
    ages: HashMap<Value, u32>,
    now: u32,
    last: u32,
}

impl<'g> Chain<'g> {
    fn states<I>(&self, values: I) -> impl Iterator<Item = Value> + use<'g, I>
    where
        I: Iterator<Item = Value>,
    {
        let (graph, state) = (self.graph, self.state);
        values.filter(move |&value| graph.ty(value) == state)
    }

    fn is_current(&self, state: Value) -> bool {
        self.ages.get(&state) == Some(&self.now)
    }

    fn advance(&mut self) {
        self.last += 1;
        self.now = self.last;
    }

    fn set(&mut self, state: Value, is_current: bool) {
        if self.graph.ty(state) == self.state {
            self.ages.insert(state, if is_current { self.now } else { 0 });
        }
    }

    fn region(&mut self, region: Region) -> bool {
        self.graph.top_down(region).into_iter().all(|node| match self.graph.op(node) {
            Some(op) => op.is_pure() || self.simple(node),
            None if self.graph.is_gamma(node) => deeper(|| self.gamma(node)),
            None => deeper(|| self.theta(node)),
        })
    }

    fn simple(&mut self, node: Node) -> bool {
        let is_current = self.states(self.graph.inputs(node)).any(|it| self.is_current(it));
        let is_effect = self.effects.contains(&node);
        if is_effect {
            self.advance();
        }
        self.graph.outputs(node).iter().for_each(|&output| self.set(output, is_current));
        is_current || !is_effect
    }

    fn gamma(&mut self, gamma: Node) -> bool {
        let (graph, start) = (self.graph, self.now);
        let (mut are_current, mut has_effects) = (vec![true; graph.outputs(gamma).len()], false);
        for &arm in graph.regions(gamma) {
            self.now = start;
            for (entry, &argument) in graph.inputs(gamma).skip(1).zip(graph.arguments(arm)) {
                self.set(argument, graph.ty(entry) == self.state && self.is_current(entry));
            }
            if !self.region(arm) {
                return false;
            }
            has_effects |= self.now != start;
            for (all, result) in are_current.iter_mut().zip(graph.results(arm)) {
                *all &= graph.ty(result) == self.state && self.is_current(result);
            }
        }
        self.now = start;
        if has_effects {
            self.advance();
        }
        graph.outputs(gamma).iter().zip(are_current).for_each(|(&it, is)| self.set(it, is));
        true
    }

    fn theta(&mut self, theta: Node) -> bool {
        let (graph, state, start) = (self.graph, self.state, self.now);
        let variables: Vec<_> =
            graph.loop_vars(theta).filter(|it| graph.ty(it.next) == state).collect();
        let mut are_current: Vec<_> =
            variables.iter().map(|it| self.is_current(it.initial)).collect();
        let mut is_stale = true;
        while std::mem::take(&mut is_stale) {
            self.now = start;
            variables.iter().zip(&are_current).for_each(|(it, &is)| self.set(it.argument, is));
            if !self.region(graph.body(theta)) {
                return false;
            }
            for (variable, is_current) in variables.iter().zip(&mut are_current) {
                if *is_current && !self.is_current(variable.next) {
                    (*is_current, is_stale) = (false, true);
                }
            }
        }
        variables.iter().for_each(|it| self.set(it.output, self.is_current(it.next)));
        true
    }
}
