//! Splits each function's memory state into independent ones, so that two accesses are ordered
//! only if they may overlap.
//!
//! A *part* is an object, or a whole class if the function also reaches it through a pointer of
//! unknown origin. Part 0 is all other memory. An access takes the state of its part, and a call
//! the join of the parts that it may touch. The old edges are left for `dne`.

use std::cmp::Reverse;

use hashbrown::{DefaultHashBuilder, HashMap, HashSet};
use indexmap::IndexMap;

use super::edit::name_of;
use crate::analysis::memory::{Class, Effects, Pointers, Target, touches};
use crate::ir::{Graph, Name, Node, Op, Region, Traits, Type, Use, Value, Values, deeper};
use crate::passes::effects::callee_traits;
use crate::passes::motion::functions;

/// The most states of one function. Each costs a port at every gamma and theta that touches it.
const PARTS: usize = 16;

/// A set of parts, a bit for each.
type Parts = u16;

pub(crate) fn run(graph: &mut Graph) {
    let pointers = Pointers::new(graph);
    let effects = Effects::new(graph, &pointers);
    for function in functions(graph) {
        let body = graph.body(function);
        let partition = Partition::new(graph, &pointers, body);
        if partition.targets.len() < 2 {
            continue;
        }
        let mut threader = Threader { touched: HashMap::new(), names: partition.names(graph) };
        threader.survey(graph, body, &|node| partition.touched(graph, &effects, node));

        let index = graph.results(body).len() - 2;
        let first = graph.arguments(body).iter().copied().find(|&a| graph.ty(a) == Type::MEM);
        let mut states =
            split(graph, first.expect("a function takes memory"), threader.names.len());
        threader.region(graph, body, &mut states);
        let last = graph.add_value(body, Op::Join, &states);
        graph.set_origin(Use::Result(body, index as u32), last);
    }
}

struct Partition<'a> {
    pointers: &'a Pointers,
    /// The classes that are one part as a whole.
    merged: HashSet<Class>,
    /// The parts from 1 on, each with a target that covers it.
    targets: IndexMap<(Class, Option<Node>), Target, DefaultHashBuilder>,
}

impl<'a> Partition<'a> {
    fn new(graph: &Graph, pointers: &'a Pointers, body: Region) -> Self {
        let touches = graph.nodes_within(body).flat_map(|node| touches(graph, node));
        let all: Vec<Target> = touches.map(|touch| pointers.target(touch.pointer)).collect();
        let merged = all.iter().filter(|t| t.object().is_none()).map(|t| t.class).collect();
        let mut partition = Partition { pointers, merged, targets: IndexMap::default() };
        let mut counts: HashMap<_, usize> = HashMap::new();
        for target in all {
            let key = partition.key(target);
            *counts.entry(key).or_default() += 1;
            if key.1 == target.object() {
                partition.targets.insert(key, target);
            }
        }
        partition.targets.sort_by_cached_key(|key, _| Reverse(counts[key]));
        partition.targets.truncate(PARTS - 1);
        partition
    }

    fn key(&self, target: Target) -> (Class, Option<Node>) {
        (target.class, target.object().filter(|_| !self.merged.contains(&target.class)))
    }

    fn names(&self, graph: &Graph) -> Vec<Option<Name>> {
        let objects = self.targets.keys().map(|key| name_of(graph, graph.output(key.1?, 0)));
        [None].into_iter().chain(objects).collect()
    }

    /// The parts that the simple `node` must be ordered with.
    fn touched(&self, graph: &Graph, effects: &Effects, node: Node) -> Parts {
        let Some(input) = memory_input(graph, node) else { return 0 };
        let footprint = effects.beyond_operands(graph, node);
        match (graph.op(node), footprint) {
            (Some(Op::Split(_) | Op::Join), _) => 0,
            (Some(Op::Call(_)), _)
                if graph.constant(graph.source(graph.input(node, input))).is_some() =>
            {
                0
            }
            (Some(Op::Call(_)), Some(footprint))
                if !callee_traits(graph, node).contains(Traits::RETURNS_TWICE) =>
            {
                let parts =
                    self.targets.values().zip(1..).filter(|part| footprint.may_overlap(*part.0));
                parts.fold(1, |parts, (_, part)| parts | 1 << part)
            }
            (Some(Op::Alloca { .. }), _) | (_, Some(_)) => {
                Parts::MAX >> (PARTS - 1 - self.targets.len())
            }
            _ => touches(graph, node).iter().fold(0, |parts, touch| {
                let key = self.key(self.pointers.target(touch.pointer));
                parts | 1 << self.targets.get_index_of(&key).map_or(0, |index| index + 1)
            }),
        }
    }
}

struct Threader {
    touched: HashMap<Node, Parts>,
    names: Vec<Option<Name>>,
}

impl Threader {
    fn survey(&mut self, graph: &Graph, region: Region, simple: &dyn Fn(Node) -> Parts) -> Parts {
        graph.nodes(region).fold(0, |all, node| {
            let parts = match graph.op(node) {
                Some(_) => simple(node),
                None => graph
                    .regions(node)
                    .iter()
                    .fold(0, |all, &inner| all | deeper(|| self.survey(graph, inner, simple))),
            };
            self.touched.extend((parts != 0).then_some((node, parts)));
            all | parts
        })
    }

    /// Threads `states`, of which those that `region` touches are its own values.
    fn region(&self, graph: &mut Graph, region: Region, states: &mut Values) {
        for node in graph.top_down(region) {
            let Some(&touched) = self.touched.get(&node) else { continue };
            let parts: Vec<usize> =
                (0..states.len()).filter(|part| touched >> part & 1 == 1).collect();
            let before: Values = parts.iter().map(|&part| states[part]).collect();
            let after = match graph.op(node) {
                Some(_) => thread_simple(graph, node, &before),
                None => deeper(|| self.structure(graph, node, &parts, states)),
            };
            std::iter::zip(parts, after).for_each(|(part, state)| states[part] = state);
        }
    }

    fn structure(&self, graph: &mut Graph, node: Node, parts: &[usize], states: &Values) -> Values {
        let inputs: Vec<usize> =
            parts.iter().map(|&part| graph.add_entry(node, states[part])).collect();
        let mut ends = Vec::new();
        for region in graph.regions(node).to_vec() {
            let mut inner = states.clone();
            for (&part, &input) in parts.iter().zip(&inputs) {
                inner[part] = graph.entry_argument(region, input);
                graph.set_name(inner[part], self.names[part]);
            }
            self.region(graph, region, &mut inner);
            ends.push(inner);
        }
        let output = |(&part, input): (&usize, usize)| {
            let results: Values = ends.iter().map(|end| end[part]).collect();
            if graph.is_gamma(node) {
                return graph.add_exit(node, &results);
            }
            graph.set_next(node, input, results[0]);
            graph.output(node, input)
        };
        parts.iter().zip(inputs).map(output).collect()
    }
}

fn thread_simple(graph: &mut Graph, node: Node, before: &[Value]) -> Values {
    let joined = match *before {
        [only] => only,
        _ => graph.add_value(graph.parent(node), Op::Join, before),
    };
    let input = memory_input(graph, node).expect("the node touches memory");
    graph.set_origin(Use::Input(node, input as u32), joined);
    let after = graph.outputs(node).iter().copied().find(|&output| graph.ty(output) == Type::MEM);
    split(graph, after.expect("a node gives the memory that it takes"), before.len())
}

fn split(graph: &mut Graph, state: Value, parts: usize) -> Values {
    if parts == 1 {
        return Values::from_slice(&[state]);
    }
    let split = graph.add_op(graph.region_of(state), Op::Split(parts as u32), &[state]);
    graph.outputs(split).into()
}

fn memory_input(graph: &Graph, node: Node) -> Option<usize> {
    graph.inputs(node).position(|input| graph.ty(input) == Type::MEM)
}
