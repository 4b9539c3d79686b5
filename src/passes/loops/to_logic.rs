//! Picks the short loops that, once unrolled, need no memory of their own, and no multiplier or divider.
//!
//! Besides plain logic, such a loop may read a constant table, which folds away, and access a small
//! local array, which becomes registers. An array needs all its loops unrolled, so candidates are
//! struck out until the rest agree.

use hashbrown::{HashMap, HashSet};

use crate::analysis::affine::{Affine, Atom, Forms, Located};
use crate::analysis::induction::known_int;
use crate::analysis::memory::{Pointers, Touch, touches};
use crate::analysis::{CountedLoop, Ranges};
use crate::ir::{Attribute, BinaryOp, Graph, Node, NodeKind, Op, Traits, Value};
use crate::passes::motion::all_nodes;

/// The most operations that an unrolled loop may have.
const BUDGET: u64 = 256;
/// What a product with a constant counts as: it is a few adders.
const PRODUCT: u64 = 4;
/// The most bytes in an array that becomes registers.
const SMALL_ARRAY: u64 = 128;
/// With more rounds of striking out than this, nothing is unrolled.
const ROUNDS: usize = 16;

/// The loops to unroll with their counts, each after those inside it.
pub(super) fn choose(graph: &Graph) -> Vec<(Node, u64)> {
    let (ranges, pointers) = (Ranges::new(graph), Pointers::new(graph));
    let mut forms = Forms::new(graph, &ranges);
    let nodes = all_nodes(graph);
    let site = |touch: Touch| {
        let Located { base, offset, .. } = forms.address(touch.pointer);
        Site { touch, base, offset }
    };
    let sites: Vec<Site> = nodes.iter().flat_map(|&node| touches(graph, node)).map(site).collect();
    let counted = |&node: &Node| {
        let count = graph.is_theta(node).then(|| CountedLoop::new(graph, node)?.count)??;
        (count <= BUDGET && !graph.attributes(node).has(Attribute::Pragma)).then_some((node, count))
    };
    let mut loops: Vec<(Node, u64)> = nodes.iter().rev().filter_map(counted).collect();
    for _ in 0..ROUNDS {
        let counts = loops.iter().copied().collect();
        let mut weigher = Weigher { graph, pointers: &pointers, counts, accesses: HashMap::new() };
        weigher.weigh_accesses(&sites);
        let (before, mut sizes) = (loops.len(), HashMap::new());
        loops.retain(|&(theta, count)| {
            let size = weigher.size(theta, &sizes).map(|size| size.saturating_mul(count));
            size.filter(|&size| size <= BUDGET).map(|size| sizes.insert(theta, size)).is_some()
        });
        if loops.len() == before {
            return loops;
        }
    }
    Vec::new()
}

struct Site {
    touch: Touch,
    base: Value,
    offset: Affine,
}

/// What becomes of an access.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Constant,
    Register,
}

struct Weigher<'a> {
    graph: &'a Graph,
    pointers: &'a Pointers,
    /// The loops that are still candidates.
    counts: HashMap<Node, u64>,
    /// The accesses that go away if all those are unrolled.
    accesses: HashMap<Node, Fate>,
}

impl Weigher<'_> {
    fn weigh_accesses(&mut self, sites: &[Site]) {
        let graph = self.graph;
        let object = |site: &Site| self.pointers.target(site.touch.pointer).object();
        let is_fixed = |site: &Site| {
            let is_direct =
                graph.symbol_node(site.base).or(graph.producer(site.base)) == object(site);
            is_direct
                && !site.touch.ordered
                && site.touch.size.is_some()
                && self.folds(&site.offset)
        };
        let indexed: HashSet<_> = sites.iter().filter(|site| !is_fixed(site)).map(object).collect();
        let fate = |site: &Site| match object(site).map(|node| (graph.kind(node), graph.op(node))) {
            _ if !matches!(graph.op(site.touch.node), Some(Op::Load(..) | Op::Store(_))) => None,
            Some((NodeKind::Delta(symbol), _)) if symbol.traits.contains(Traits::CONSTANT) => {
                is_fixed(site).then_some(Fate::Constant)
            }
            Some((_, Some(&Op::Alloca { ty, .. }))) if !indexed.contains(&object(site)) => {
                (graph.types().size(ty) <= SMALL_ARRAY).then_some(Fate::Register)
            }
            _ => None,
        };
        self.accesses =
            sites.iter().filter_map(|site| Some((site.touch.node, fate(site)?))).collect();
    }

    /// Whether `offset` is a constant in each copy.
    fn folds(&self, offset: &Affine) -> bool {
        offset.terms().iter().all(|(term, _)| match (term.scale, term.atom) {
            (None, Atom::Iteration(theta)) => self.counts.contains_key(&theta),
            (scale, atom) => scale.is_none() && atom == Atom::One,
        })
    }

    /// The operations in one iteration, given the `sizes` of the loops inside once unrolled.
    fn size(&self, theta: Node, sizes: &HashMap<Node, u64>) -> Option<u64> {
        let graph = self.graph;
        let (mut size, mut pending) = (1, vec![graph.body(theta)]);
        while let Some(region) = pending.pop() {
            for node in graph.nodes(region) {
                size += match graph.op(node) {
                    Some(op) => self.cost(node, op)?,
                    None if graph.is_theta(node) => *sizes.get(&node)?,
                    None => {
                        pending.extend(graph.regions(node));
                        1
                    }
                };
            }
        }
        Some(size)
    }

    fn cost(&self, node: Node, op: &Op) -> Option<u64> {
        let graph = self.graph;
        let number = || known_int(graph, graph.input(node, 1)).and_then(|k| k.to_u64());
        match *op {
            Op::Const(..) | Op::Cast(..) | Op::Gep(_) => Some(0),
            Op::Load(..) | Op::Store(_) => self.accesses.get(&node).map(|_| 0),
            Op::Binary(op) if op == BinaryOp::Mul || op.is_division() => {
                if number().is_some_and(u64::is_power_of_two) {
                    return Some(1);
                }
                let has_constant = graph.inputs(node).any(|factor| self.is_constant(factor));
                (op == BinaryOp::Mul && has_constant).then_some(PRODUCT)
            }
            _ => op.is_pure().then_some(1),
        }
    }

    /// Whether `value` is a constant in each copy: it is one now, or comes from a table.
    fn is_constant(&self, value: Value) -> bool {
        let (graph, mut value) = (self.graph, self.graph.source(value));
        while let Some(node) = graph.producer(value) {
            match graph.op(node) {
                Some(Op::Cast(..)) => value = graph.source(graph.input(node, 0)),
                Some(Op::Const(..)) => return true,
                _ => return self.accesses.get(&node) == Some(&Fate::Constant),
            }
        }
        false
    }
}
