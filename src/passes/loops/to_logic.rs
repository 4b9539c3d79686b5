//! Picks the short loops that, once unrolled, need no memory of their own, and no multiplier or divider.
//!
//! Besides plain logic, such a loop may read a constant table, which folds away; access a small
//! local array, which becomes registers; and read a window that the loop around it slides along,
//! which `carry` turns into a shift register. An array needs all its loops unrolled, and a window
//! all those inside the sliding one, so candidates are struck out until the rest agree.

use hashbrown::{HashMap, HashSet};

use crate::analysis::affine::{Affine, Atom, Forms, Located};
use crate::analysis::induction::known_int;
use crate::analysis::memory::{Pointers, Touch, touches};
use crate::analysis::nest::{holds, is_regular};
use crate::analysis::{CountedLoop, Ranges};
use crate::ir::{Attribute, BinaryOp, Graph, Node, NodeKind, Op, Traits, Use, Value};
use crate::passes::motion::all_nodes;

/// The most operations that an unrolled loop may have.
const BUDGET: u64 = 256;
/// What a product with a constant counts as: it is a few adders.
const PRODUCT: u64 = 4;
/// The most bytes in an array that becomes registers.
const SMALL_ARRAY: u64 = 128;
/// The most loads that one access of a window may become.
const LARGEST_WINDOW: u64 = 32;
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
        let fates: HashSet<Fate> = weigher.accesses.values().copied().collect();
        loops.retain(|&(theta, _)| !fates.contains(&Fate::Window(theta)));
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
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Fate {
    Constant,
    Register,
    /// It is part of the window that this loop slides.
    Window(Node),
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
            _ => self.slider(site).map(Fate::Window),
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

    /// The loop that slides a window over an array, if this load is in loops that read the window.
    fn slider(&self, Site { touch, base, offset }: &Site) -> Option<Node> {
        let graph = self.graph;
        let step = |theta: Node| offset.coefficient(Atom::Iteration(theta)).abs();
        let (mut around, mut steps, mut loads) =
            (graph.ancestors(touch.node).skip(1), Vec::new(), 1);
        let slider = loop {
            let theta = around.next().filter(|&node| graph.is_theta(node))?;
            if step(theta) != 0 && steps.contains(&step(theta)) {
                break theta;
            }
            steps.push(step(theta));
            loads = Some(loads * self.counts.get(&theta)?).filter(|&all| all <= LARGEST_WINDOW)?;
        };
        let target = self.pointers.target(touch.pointer);
        let is_harmless = |node: Node| {
            let mut stores = touches(graph, node).into_iter().filter(|touch| touch.writes);
            (!graph.is_theta(node) || self.counts.contains_key(&node))
                && !matches!(graph.op(node), Some(Op::Call(_)))
                && stores.all(|store| !self.pointers.target(store.pointer).may_overlap(target))
        };
        let slides = !holds(graph, slider, *base)
            && is_regular(graph, slider, offset)
            && graph.nodes_within(graph.body(slider)).all(is_harmless);
        slides.then_some(slider)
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
                (op == BinaryOp::Mul && (has_constant || self.is_index(node))).then_some(PRODUCT)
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

    /// Whether a product finds the row of a window, as in `a[(y + dy) * width + x]`. Its copies
    /// then leave the sliding loop.
    fn is_index(&self, product: Node) -> bool {
        let (graph, mut pending) = (self.graph, vec![self.graph.output(product, 0)]);
        for _ in 0..LARGEST_WINDOW {
            let Some(value) = pending.pop() else { return true };
            for &user in graph.users(value) {
                match user {
                    Use::Input(node, _) if self.accesses.contains_key(&node) => {
                        if graph.input(node, 0) != value {
                            return false;
                        }
                    }
                    Use::Input(node, _) if graph.op(node).is_some() => {
                        pending.extend(graph.outputs(node))
                    }
                    Use::Input(node, index) if graph.is_theta(node) => {
                        pending.push(graph.loop_var(node, index as usize).argument)
                    }
                    Use::Result(..) if graph.outer(value).is_some() => {}
                    _ => return false,
                }
            }
        }
        false
    }
}
