//! Finds the loads, and the stores, that are sure to fall in one word of a packed memory.
//!
//! An address is the start of an object, an affine form that varies, and a constant. The *grain* is
//! the largest power of two, up to the word, that divides all that varies. Accesses that differ only
//! in their constants, and by those lie in one aligned block of a grain, are a *bundle*. Each is one
//! of its *lanes*.

use hashbrown::HashMap;

use super::{Layout, Memories, Object, alignment, scalars};
use crate::analysis::Ranges;
use crate::analysis::affine::{Affine, Atom, Forms, Located, Term};
use crate::analysis::dependence::{DependenceTest, Span};
use crate::analysis::memory::Touch;
use crate::ir::{Graph, Node, Op, Region, Value};

#[derive(Default)]
pub(in crate::hls) struct Bundles {
    list: Vec<Bundle>,
    lanes: HashMap<Node, Lane>,
    /// The bytes of each plain load and store of a packed memory.
    spans: HashMap<Node, Span>,
    /// What the offsets of the pointers into packed memories are multiples of.
    alignments: HashMap<Value, u64>,
}

pub(in crate::hls) struct Bundle {
    pub memory: usize,
    pub grain: u64,
    /// Its first lane, which stands for all of them wherever accesses are put in order.
    pub leader: Node,
    pub count: usize,
    /// The bytes from its lowest lane to its highest.
    hull: Span,
}

pub(in crate::hls) struct Lane {
    bundle: usize,
    /// Its first byte in the block.
    pub byte: u64,
    /// Its address in terms of values, with no iteration numbers.
    pub address: Located,
}

/// What the lanes of a bundle have in common.
#[derive(PartialEq, Eq, Hash)]
struct Key {
    /// The body of the loop or function that they are in.
    scope: Region,
    memory: usize,
    writes: bool,
    block: Affine,
}

impl Bundles {
    pub fn lane(&self, node: Node) -> Option<(&Bundle, &Lane)> {
        self.lanes.get(&node).map(|lane| (&self.list[lane.bundle], lane))
    }

    /// Whether `node` has company in its bundle.
    pub fn is_merged(&self, node: Node) -> bool {
        self.lane(node).is_some_and(|(bundle, _)| bundle.count > 1)
    }

    /// Whether another access takes the turn at the memory for `node`.
    pub fn follows(&self, node: Node) -> bool {
        self.lane(node).is_some_and(|(bundle, _)| bundle.leader != node)
    }

    /// The bytes that the bundle of `node` touches.
    pub fn hull(&self, node: Node) -> Option<Span> {
        self.lane(node).map(|(bundle, _)| bundle.hull.clone())
    }

    /// Whether two accesses of one memory may share a byte in one pass through their region.
    pub fn may_overlap(&self, a: Node, b: Node) -> bool {
        !self.spans.get(&a).zip(self.spans.get(&b)).is_some_and(|(a, b)| a.is_beside(b))
    }

    pub fn alignment(&self, pointer: Value) -> u64 {
        self.alignments.get(&pointer).copied().unwrap_or(1)
    }

    fn add(&mut self, node: Node, bundle: usize, (byte, address): (u64, Located), scope: Region) {
        let Bundle { count, hull, .. } = &mut self.list[bundle];
        if *count > 0 {
            *hull = hull.joined(&self.spans[&node], scope).expect("lanes lie a constant apart");
        }
        *count += 1;
        self.lanes.insert(node, Lane { bundle, byte, address });
    }
}

pub(super) fn find(
    graph: &Graph,
    ranges: &Ranges,
    accesses: &[Touch],
    layout: &Layout,
    memories: &Memories,
) -> Bundles {
    let (mut bundles, mut numbers) = (Bundles::default(), HashMap::new());
    let (mut forms, mut of_values) = (Forms::new(graph, ranges), Forms::of_values(graph, ranges));
    let mut test = DependenceTest::new(graph, ranges);
    for touch @ &Touch { node, pointer, writes, .. } in accesses {
        let reached = layout.memories(pointer);
        if !reached.iter().any(|&it| memories.list[it].is_packed) {
            continue;
        }
        let size = scalar_size(graph, touch);
        bundles.spans.extend(size.map(|size| (node, test.span(pointer, size as i64))));
        let (&[memory], Some(offset)) = (&reached[..], layout.offset(graph, &mut forms, pointer))
        else {
            continue;
        };
        let grain = grain(ranges, &offset, memories.list[memory].word);
        let byte = offset.coefficient(Atom::One).rem_euclid(grain.into()) as u64;
        bundles.alignments.insert(pointer, alignment(grain, byte));
        let fits = size.is_some_and(|size| byte + size <= grain);
        let block = offset.plus(-1, &Affine::constant(byte.into()));
        if let Some(block) = block.filter(|_| fits && !memories.list[memory].is_volatile) {
            let scope = scope(graph, node);
            let number =
                *numbers.entry(Key { scope, memory, writes, block }).or_insert_with(|| {
                    let hull = bundles.spans[&node].clone();
                    bundles.list.push(Bundle { memory, grain, leader: node, count: 0, hull });
                    bundles.list.len() - 1
                });
            bundles.add(node, number, (byte, of_values.address(pointer)), scope);
        }
    }
    bundles
}

/// The bytes of a plain load or store of one number or pointer.
fn scalar_size(graph: &Graph, touch: &Touch) -> Option<u64> {
    let ty = match *graph.op(touch.node)? {
        Op::Load(ty, _) => ty,
        Op::Store(_) => graph.ty(graph.input(touch.node, 1)),
        _ => return None,
    };
    let is_scalar = scalars(graph.types(), ty) == [(ty, 0)];
    (is_scalar && !touch.ordered).then(|| graph.types().store_size(ty))
}

impl Layout {
    /// The bytes from word 0 of its memory to `pointer`, if it is made from the start of an object.
    pub(super) fn offset(
        &self,
        graph: &Graph,
        forms: &mut Forms,
        pointer: Value,
    ) -> Option<Affine> {
        let Located { base, offset, .. } = forms.address(pointer);
        let [object] = self.objects.targets(pointer)[..] else { return None };
        let (_, tag, start) = self.homes[object];
        let is_start = match self.objects.list[object] {
            // In the shared memory, the caller says where a parameter points.
            Object::Parameter(index) => {
                tag != 0 && graph.arguments(graph.body(self.functions[0]))[index] == base
            }
            Object::Node(node) => graph.symbol_node(base).or(graph.producer(base)) == Some(node),
        };
        offset.plus(1, &Affine::constant(start.into())).filter(|_| is_start)
    }
}

fn grain(ranges: &Ranges, offset: &Affine, word: u64) -> u64 {
    let zeros = |atom: Atom| match atom {
        Atom::Value(value, _) => ranges.facts(value).map_or(0, |it| it.zeros().trailing_ones()),
        Atom::One | Atom::Iteration(_) => 0,
    };
    let varying = offset.terms().iter().filter(|it| it.0 != Term { scale: None, atom: Atom::One });
    let powers = varying.map(|&(Term { scale, atom }, coefficient)| {
        coefficient.trailing_zeros() + zeros(atom) + scale.map_or(0, zeros)
    });
    1 << powers.fold(word.ilog2(), u32::min)
}

fn scope(graph: &Graph, node: Node) -> Region {
    let around = graph.ancestors(node).skip(1).find(|&it| !graph.is_gamma(it));
    graph.body(around.expect("an access is in a function"))
}
