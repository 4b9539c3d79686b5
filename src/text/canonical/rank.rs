//! Numbers the parts of a graph by its structure alone.
//!
//! A walk from the symbols, in the order of their names, follows each part's edges in their order,
//! and numbers the parts as it meets them. That leaves two choices: among commutative operands, and
//! among the parts that nothing needs. Those go by *colours*, hashes of ever more of a part's
//! surroundings, below it and above it in turn. Parts that tie in all are as good as
//! interchangeable.

use std::ops::Index;

use hashbrown::HashMap;
use indexmap::IndexMap;
use smallvec::SmallVec;

use crate::ir::{Graph, Node, NodeKind, Op, Region, Value, deeper};
use crate::text::Brief;

/// The two bits of a label from here up tell its class.
const CLASS_SHIFT: u32 = 62;
/// Sets the label of a part that has its rank apart from any rank alone.
const RANKED: u64 = 1 << 48;
/// How often colours spread down and up again. Each time takes them once more around a loop.
const ROUNDS: usize = 4;

/// How far from twins a number may be, and still tell them apart.
const NEAR: u32 = 6;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Node(Node),
    Value(Value),
    /// An input of a node that holds regions. Of a theta, it stands for the whole variable.
    Entry(Node, usize),
}

pub(super) struct Ranks {
    ranks: HashMap<Part, usize>,
    operands: HashMap<Node, Vec<Value>>,
}

impl Ranks {
    pub(super) fn new(graph: &Graph) -> Ranks {
        let mut lister = Lister { graph, brief: Brief::new(graph), parts: IndexMap::new() };
        lister.region(graph.root());
        let parts = lister.parts;
        let mut walk = Walk::new(&parts);
        let mut symbols = graph.symbol_nodes();
        symbols.sort_by_key(|&symbol| graph.symbol_name(symbol));
        let number = |part: Part| parts.get_index_of(&part).expect("every part is listed");
        walk.visit(symbols.iter().map(|&it| number(Part::Value(graph.output(it, 0)))), false);
        walk.visit_the_rest();

        let mut operands = HashMap::new();
        for (&part, vertex) in parts.keys().zip(&walk.vertices) {
            if let (Part::Node(node), true) = (part, vertex.commutes) {
                let values = vertex.needs.iter().filter_map(|&it| match parts.get_index(it)?.0 {
                    &Part::Value(value) => Some(value),
                    _ => None,
                });
                operands.insert(node, values.collect());
            }
        }
        Ranks { ranks: parts.into_keys().zip(walk.ranks.into_iter().flatten()).collect(), operands }
    }

    /// The operands of a commutative node, in their order.
    pub(super) fn operands(&self, node: Node) -> Option<&[Value]> {
        self.operands.get(&node).map(Vec::as_slice)
    }
}

impl Index<Part> for Ranks {
    type Output = usize;

    fn index(&self, part: Part) -> &usize {
        &self.ranks[&part]
    }
}

/// A part, with its edges to others.
struct Vertex<T> {
    /// What the part is by itself. Operands are sorted by this first.
    label: u64,
    /// Parts that are listed before this one.
    needs: SmallVec<[T; 2]>,
    commutes: bool,
    /// What comes back to it around a loop or a recursion.
    back: Option<T>,
    /// The node that it is inside.
    owner: Option<T>,
}

/// Lists each part after those that it needs.
struct Lister<'g> {
    graph: &'g Graph,
    brief: Brief<'g>,
    parts: IndexMap<Part, Vertex<Part>>,
}

impl Lister<'_> {
    fn add(&mut self, part: Part, label: u64, needs: &[Part]) -> &mut Vertex<Part> {
        let vertex =
            Vertex { label, needs: needs.into(), commutes: false, back: None, owner: None };
        self.parts.entry(part).or_insert(vertex)
    }

    fn region(&mut self, region: Region) {
        let (graph, arm) = (self.graph, self.graph.arm_index(region) as u64);
        let owner = graph.owner(region);
        for (&argument, index) in graph.arguments(region).iter().zip(0..) {
            let entry = graph.entry_input(argument).map(|(node, input)| Part::Entry(node, input));
            let is_recursive = entry.is_none() && graph.holds_symbols(region);
            let label = if entry.is_some() || is_recursive { 1 << 32 | arm } else { index as u64 };
            let vertex = self.add(Part::Value(argument), label, entry.as_slice());
            vertex.back = is_recursive.then(|| Part::Value(graph.result(region, index)));
            vertex.owner = owner.map(Part::Node);
        }
        for node in graph.top_down(region) {
            self.entries(node);
            graph.regions(node).iter().for_each(|&inner| deeper(|| self.region(inner)));
            let (label, needs) = (mix(self.label(node), arm), self.needs(node));
            let vertex = self.add(Part::Node(node), label, &needs);
            vertex.commutes =
                graph.op(node).is_some_and(|op| op.is_commutative() || *op == Op::Join);
            vertex.owner = owner.map(Part::Node);
            self.outputs(node, label);
        }
    }

    fn entries(&mut self, node: Node) {
        let graph = self.graph;
        let inputs = graph.inputs(node).enumerate().filter(|_| !graph.regions(node).is_empty());
        for (index, origin) in inputs.skip(graph.is_gamma(node).into()) {
            let vertex = self.add(Part::Entry(node, index), 0, &[Part::Value(origin)]);
            vertex.back =
                graph.is_theta(node).then(|| Part::Value(graph.loop_var(node, index).next));
            vertex.owner = Some(Part::Node(node));
        }
    }

    fn needs(&self, node: Node) -> Vec<Part> {
        let graph = self.graph;
        let values = match (graph.kind(node), graph.regions(node)) {
            (_, []) => graph.inputs(node).collect(),
            (NodeKind::Gamma, _) => vec![graph.input(node, 0)],
            (NodeKind::Theta, _) => vec![graph.repeat(node)],
            (NodeKind::Phi, _) => vec![],
            _ => graph.results(graph.body(node)).collect(),
        };
        values.into_iter().map(Part::Value).collect()
    }

    fn outputs(&mut self, node: Node, label: u64) {
        let graph = self.graph;
        for (index, &output) in graph.outputs(node).iter().enumerate() {
            let own: Vec<Value> = match graph.kind(node) {
                NodeKind::Gamma | NodeKind::Phi => {
                    graph.regions(node).iter().map(|&it| graph.result(it, index)).collect()
                }
                NodeKind::Theta => {
                    let var = graph.loop_var(node, index);
                    vec![var.argument, var.next]
                }
                _ => vec![],
            };
            // Parameters sort first and constants last, as people write them.
            let class = 2 + u64::from(graph.constant(output).is_some());
            let hash = mix(label, if own.is_empty() { index as u64 } else { 0 });
            let label = class << CLASS_SHIFT | hash >> (u64::BITS - CLASS_SHIFT);
            let needs = [Part::Node(node)].into_iter().chain(own.into_iter().map(Part::Value));
            self.add(Part::Value(output), label, &needs.collect::<Vec<_>>());
        }
    }

    /// A hash of what the text says of `node`, since the graph's own numbers depend on its history.
    fn label(&mut self, node: Node) -> u64 {
        let graph = self.graph;
        let text = match graph.kind(node) {
            NodeKind::Simple(op) => self.brief.typed(node, op),
            NodeKind::Gamma => "gamma".to_owned(),
            NodeKind::Theta => "theta".to_owned(),
            _ => graph.symbol_name(node).to_owned(),
        };
        let notes = graph.read_notes(graph.notes(node)).flat_map(|(key, text)| [key, text]);
        notes.chain([&*text]).flat_map(str::bytes).fold(0, |hash, byte| mix(hash, byte.into()))
    }
}

/// Parts by their positions in the list.
struct Walk {
    vertices: Vec<Vertex<usize>>,
    colours: Vec<[u64; 1 + 2 * ROUNDS]>,
    users: Vec<SmallVec<[usize; 2]>>,
    ranks: Vec<Option<usize>>,
    visited: usize,
}

impl Walk {
    fn new(parts: &IndexMap<Part, Vertex<Part>>) -> Walk {
        let number = |part: &Part| parts.get_index_of(part).expect("every part is listed");
        let numbered = |vertex: &Vertex<Part>| Vertex {
            label: vertex.label,
            needs: vertex.needs.iter().map(number).collect(),
            commutes: vertex.commutes,
            back: vertex.back.as_ref().map(number),
            owner: vertex.owner.as_ref().map(number),
        };
        let vertices: Vec<_> = parts.values().map(numbered).collect();
        let mut users = vec![SmallVec::new(); parts.len()];
        for (user, vertex) in vertices.iter().enumerate() {
            vertex.needs.iter().chain(&vertex.back).for_each(|&used| users[used].push(user));
        }
        let colours = vec![Default::default(); parts.len()];
        let mut walk =
            Walk { vertices, colours, users, ranks: vec![None; parts.len()], visited: 0 };
        walk.colour();
        walk
    }

    /// Numbers what `starts` need and, if it goes `both_ways`, what needs that.
    fn visit(&mut self, starts: impl DoubleEndedIterator<Item = usize>, both_ways: bool) {
        let mut pending: Vec<usize> = starts.rev().collect();
        while let Some(at) = pending.pop() {
            if self.ranks[at].is_some() {
                continue;
            }
            self.ranks[at] = Some(self.visited);
            self.visited += 1;
            if both_ways {
                pending.extend(self.sorted(&self.users[at]).into_iter().rev());
            }
            if self.vertices[at].commutes {
                self.vertices[at].needs = self.sorted(&self.vertices[at].needs);
            }
            let vertex = &self.vertices[at];
            pending.extend(vertex.needs.iter().chain(&vertex.back).chain(&vertex.owner).rev());
        }
    }

    /// `parts` by their colours. Twins go by what has been numbered near them, so that a choice
    /// between two is not made a second time, the other way.
    fn sorted(&self, parts: &[usize]) -> SmallVec<[usize; 2]> {
        let mut parts = SmallVec::from_slice(parts);
        parts.sort_by_key(|&it| self.colours[it]);
        let groups = parts.chunk_by_mut(|&a, &b| self.colours[a] == self.colours[b]);
        for twins in groups.filter(|twins| twins.len() > 1) {
            twins.sort_by_cached_key(|&it| self.nearby(it, NEAR));
        }
        parts
    }

    /// The number of `at` or else a hash of those that it needs, so many edges down.
    fn nearby(&self, at: usize, depth: u32) -> u64 {
        let needs = self.vertices[at].ports().filter(|_| depth > 0).take(NEAR as usize);
        let hashes = needs.map(|(port, it)| mix(self.nearby(it, depth - 1), port));
        self.ranks[at].map_or_else(|| hashes.fold(0, u64::wrapping_add), |rank| rank as u64)
    }

    /// Numbers the dead parts, which the numbers of the live ones help to tell apart.
    fn visit_the_rest(&mut self) {
        for (vertex, rank) in self.vertices.iter_mut().zip(&self.ranks) {
            // The high bits still put constants last.
            let class = vertex.label >> CLASS_SHIFT;
            rank.inspect(|&rank| vertex.label = class << CLASS_SHIFT | RANKED | rank as u64);
        }
        self.colour();
        let mut rest: Vec<usize> =
            (0..self.ranks.len()).filter(|&it| self.ranks[it].is_none()).collect();
        rest.sort_by_key(|&it| self.colours[it]);
        self.visit(rest.into_iter(), true);
    }

    fn colour(&mut self) {
        self.colours.iter_mut().zip(&self.vertices).for_each(|(colours, it)| colours[0] = it.label);
        for round in 0..ROUNDS {
            self.colour_by_needs(2 * round + 1);
            self.colour_by_users(2 * round + 2);
        }
    }

    fn colour_by_needs(&mut self, new: usize) {
        for (at, vertex) in self.vertices.iter().enumerate() {
            let needed = vertex.ports().map(|(port, it)| mix(self.colours[it][new], port));
            let around = vertex.around().map(|(port, it)| mix(self.colours[it][new - 1], port));
            let sum = needed.chain(around).fold(0, u64::wrapping_add);
            self.colours[at][new] = mix(self.colours[at][new - 1], sum);
        }
    }

    fn colour_by_users(&mut self, new: usize) {
        let mut sums = vec![0u64; self.vertices.len()];
        for (vertex, colours) in self.vertices.iter().zip(&self.colours) {
            for (port, it) in vertex.around() {
                sums[it] = sums[it].wrapping_add(mix(colours[new - 1], port));
            }
        }
        for (at, vertex) in self.vertices.iter().enumerate().rev() {
            self.colours[at][new] = mix(self.colours[at][new - 1], sums[at]);
            for (port, it) in vertex.ports() {
                sums[it] = sums[it].wrapping_add(mix(self.colours[at][new], port));
            }
        }
    }
}

impl Vertex<usize> {
    /// What it needs, each with a number for the way in which it does.
    fn ports(&self) -> impl Iterator<Item = (u64, usize)> {
        self.needs.iter().zip(2..).map(|(&it, port)| (if self.commutes { 2 } else { port }, it))
    }

    /// The same for the parts that may be listed after it.
    fn around(&self) -> impl Iterator<Item = (u64, usize)> {
        (0..).zip([self.back, self.owner]).filter_map(|(port, it)| Some((port, it?)))
    }
}

/// A hash of its own, since snapshots must outlast any version of a library.
fn mix(hash: u64, word: u64) -> u64 {
    let scramble = |x: u64| (x ^ x >> 31).wrapping_add(1).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    scramble(scramble(scramble(hash) ^ word))
}
