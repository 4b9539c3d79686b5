//! What calls and loops may read and write.
//!
//! A summary is a Bloom filter, so its size is fixed and a collision only loses precision.

use std::hash::{BuildHasher, BuildHasherDefault, Hash, Hasher};

use hashbrown::HashMap;
use slotmap::SecondaryMap;

use super::{Class, Pointers, Target, touches};
use crate::analysis::calls::known_callee;
use crate::ir::{
    Attribute, Builtin, Callbacks, Graph, Library, Node, NodeKind, Op, Ordering, Region, Traits,
    deeper,
};

/// The words of a set's Bloom filter. More tell more objects apart, and make each set dearer to
/// copy.
const WORDS: usize = 32;

/// A set of [`Target`]s that may claim to hold more than it was given.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TargetSet([u64; WORDS]);

#[derive(Hash)]
enum Key {
    Object(Node),
    /// Some known object of the class.
    Member(Class),
    /// Any object of the class.
    Whole(Class),
}

impl TargetSet {
    pub(crate) fn insert(&mut self, target: Target) {
        match target.object() {
            Some(object) => {
                self.set(Key::Object(object));
                self.set(Key::Member(target.class));
            }
            None if target == Target::ANYWHERE => self.0.fill(u64::MAX),
            None => self.set(Key::Whole(target.class)),
        }
    }

    pub(crate) fn may_overlap(&self, target: Target) -> bool {
        (target == Target::ANYWHERE && !self.is_empty())
            || self.has(Key::Whole(target.class))
            || self.has(target.object().map_or(Key::Member(target.class), Key::Object))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0 == [0; WORDS]
    }

    pub(crate) fn add(&mut self, other: &TargetSet) {
        self.0.iter_mut().zip(other.0).for_each(|(word, more)| *word |= more);
    }

    fn set(&mut self, key: Key) {
        for bit in key.bits() {
            self.0[bit / 64] |= 1 << (bit % 64);
        }
    }

    fn has(&self, key: Key) -> bool {
        key.bits().iter().all(|bit| self.0[bit / 64] >> (bit % 64) & 1 == 1)
    }
}

impl Key {
    fn bits(&self) -> [usize; 2] {
        let hash = BuildHasherDefault::<Mixer>::default().hash_one(self);
        [hash >> 48, hash >> 32].map(|part| part as usize % (WORDS * 64))
    }
}

/// A hash that is the same in every run and on every machine, because it decides the output.
#[derive(Default)]
struct Mixer(u64);

impl Hasher for Mixer {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    fn write_u32(&mut self, word: u32) {
        self.write_u64(word.into());
    }

    fn write_isize(&mut self, word: isize) {
        self.write_u64(word as u64);
    }

    fn write_u64(&mut self, word: u64) {
        self.0 = (self.0.rotate_left(29) ^ (word + 1)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

/// What some code may read and write.
#[derive(Clone, Debug, Default)]
pub(crate) struct Footprint {
    pub reads: TargetSet,
    pub writes: TargetSet,
}

impl Footprint {
    pub(crate) fn may_overlap(&self, target: Target) -> bool {
        self.reads.may_overlap(target) || self.writes.may_overlap(target)
    }

    pub(crate) fn add(&mut self, other: &Footprint) {
        self.reads.add(&other.reads);
        self.writes.add(&other.writes);
    }

    fn restricted(mut self, traits: Traits) -> Footprint {
        if traits.contains(Traits::NO_READ) {
            self.reads = TargetSet::default();
        }
        if traits.contains(Traits::NO_WRITE) {
            self.writes = TargetSet::default();
        }
        self
    }
}

/// The [`Footprint`] of each function, and of code that is not known.
pub(crate) struct Effects {
    /// For each symbol that is called by name, an index into `footprints`.
    callees: SecondaryMap<Node, usize>,
    footprints: Vec<Footprint>,
    unknown: Footprint,
}

/// The [`Footprint`] of each theta of a function.
pub(crate) type LoopFootprints = HashMap<Node, Footprint>;

impl Effects {
    pub(crate) fn new(graph: &Graph, pointers: &Pointers) -> Effects {
        let mut escaped = Footprint::default();
        escaped.reads.set(Key::Whole(pointers.escaped()));
        escaped.writes = escaped.reads;

        // Unknown code may run every function that it can name. After a `longjmp` it runs the
        // rest of one that it cannot.
        let mut effects = Effects {
            callees: SecondaryMap::new(),
            footprints: Vec::new(),
            unknown: escaped.clone(),
        };
        let reaches_unknown = effects.summarize(graph, pointers, &escaped);
        let mut symbols = graph.nodes(graph.root()).filter_map(|node| graph.symbol(node));
        if symbols.any(|symbol| symbol.traits.contains(Traits::RETURNS_TWICE))
            || graph.may_have(|it| it == Attribute::ReturnsTwice)
        {
            effects.footprints.iter().for_each(|footprint| effects.unknown.add(footprint));
        }
        for &callback in &pointers.callbacks {
            effects.unknown.add(&effects.footprints[effects.callees[callback]]);
        }
        for (footprint, reaches) in effects.footprints.iter_mut().zip(reaches_unknown) {
            if let Some(traits) = reaches {
                footprint.add(&effects.unknown.clone().restricted(traits));
            }
        }
        effects
    }

    /// What `node` does besides the accesses that [`touches`] lists, if anything.
    pub(crate) fn beyond_operands(&self, graph: &Graph, node: Node) -> Option<&Footprint> {
        match self.reach(graph, node)? {
            Reach::Callee(index) => Some(&self.footprints[index]),
            Reach::Unknown => Some(&self.unknown),
        }
    }

    /// What each loop within `region` does.
    pub(crate) fn of_loops(
        &self,
        graph: &Graph,
        pointers: &Pointers,
        region: Region,
    ) -> LoopFootprints {
        let mut loops = LoopFootprints::new();
        self.gather(graph, pointers, region, &mut Footprint::default(), &mut loops);
        loops
    }

    fn gather(
        &self,
        graph: &Graph,
        pointers: &Pointers,
        region: Region,
        sum: &mut Footprint,
        loops: &mut LoopFootprints,
    ) {
        for node in graph.nodes(region) {
            if graph.is_theta(node) {
                let mut inner = Footprint::default();
                deeper(|| self.gather(graph, pointers, graph.body(node), &mut inner, loops));
                sum.add(&inner);
                loops.insert(node, inner);
                continue;
            }
            for &arm in graph.regions(node) {
                deeper(|| self.gather(graph, pointers, arm, sum, loops));
            }
            add_touches(graph, pointers, node, sum, |_| true);
            self.beyond_operands(graph, node).inspect(|footprint| sum.add(footprint));
        }
    }

    /// Sums up each symbol, callees first, leaving out unknown code. Tells which ones reach that,
    /// and with what restrictions.
    fn summarize(
        &mut self,
        graph: &Graph,
        pointers: &Pointers,
        escaped: &Footprint,
    ) -> Vec<Option<Traits>> {
        let mut reaches_unknown = Vec::new();
        let has_hooks =
            pointers.callbacks.iter().any(|&function| graph.symbol_name(function) != "main");
        for group in graph.top_down(graph.root()) {
            let (footprint, reaches) = match graph.kind(group) {
                NodeKind::Import(_) if Builtin::imported_by(graph, group).is_some() => {
                    (Footprint::default(), None)
                }
                NodeKind::Import(symbol) if graph.types().signature(symbol.ty).is_some() => {
                    let is_leaf = is_leaf(graph, group, has_hooks);
                    let traits = graph.attributes(group).restrict(symbol.traits);
                    (escaped.clone().restricted(traits), (!is_leaf).then_some(traits))
                }
                NodeKind::Lambda(_) | NodeKind::Phi => {
                    self.summarize_group(graph, pointers, group, &reaches_unknown)
                }
                _ => continue,
            };
            self.callees.insert(group, self.footprints.len());
            self.footprints.push(footprint);
            reaches_unknown.push(reaches);
        }
        reaches_unknown
    }

    /// The functions of a phi share one summary.
    fn summarize_group(
        &mut self,
        graph: &Graph,
        pointers: &Pointers,
        group: Node,
        reaches_unknown: &[Option<Traits>],
    ) -> (Footprint, Option<Traits>) {
        let own = self.footprints.len();
        for member in graph.nodes(graph.body(group)).filter(|&node| graph.symbol(node).is_some()) {
            self.callees.insert(member, own);
        }
        let (mut sum, mut reaches) = (Footprint::default(), None);
        let mut reach = |traits: Traits| reaches = Some(reaches.unwrap_or(traits) & traits);
        for node in graph.nodes_within(graph.body(group)) {
            // No caller sees a function's own stack frame.
            let is_on_stack = |object: Node| matches!(graph.op(object), Some(Op::Alloca { .. }));
            add_touches(graph, pointers, node, &mut sum, |t| !t.object().is_some_and(is_on_stack));
            match self.reach(graph, node) {
                Some(Reach::Callee(index)) if index != own => {
                    sum.add(&self.footprints[index]);
                    reaches_unknown[index].map(&mut reach);
                }
                Some(Reach::Unknown) => reach(Traits::empty()),
                _ => {}
            }
        }
        (sum, reaches)
    }

    fn reach(&self, graph: &Graph, node: Node) -> Option<Reach> {
        let synchronizes = |order: Option<Ordering>| order.is_some().then_some(Reach::Unknown);
        match graph.op(node)? {
            Op::Call(_) if is_unusual(graph, node) => Some(Reach::Unknown),
            Op::Call(_) => {
                let import =
                    || graph.callee(node).filter(|&n| matches!(graph.kind(n), NodeKind::Import(_)));
                let index =
                    known_callee(graph, node).or_else(import).and_then(|n| self.callees.get(n));
                Some(index.map_or(Reach::Unknown, |&index| Reach::Callee(index)))
            }
            Op::Load(_, access) | Op::Store(access) => synchronizes(access.atomic),
            Op::AtomicRmw(..) | Op::CompareExchange { .. } | Op::Fence(_) => Some(Reach::Unknown),
            Op::VaArg(_) | Op::Opaque(..) => Some(Reach::Unknown),
            _ => None,
        }
    }
}

/// Whether an imported function neither runs the program's own code nor waits for a thread that
/// does.
fn is_leaf(graph: &Graph, import: Node, has_hooks: bool) -> bool {
    let (name, attributes) = (graph.symbol_name(import), graph.attributes(import));
    if name.starts_with("llvm.") {
        let is_local =
            attributes.has(Attribute::NoSync) || attributes.has(Attribute::ArgumentMemory);
        return is_local && !name.starts_with("llvm.eh.");
    }
    // A program that doubts the library in one function may well bring its own.
    let is_doubted = attributes.has(Attribute::NoBuiltin)
        || graph.may_have(|it| matches!(it, Attribute::NoBuiltins(_)));
    match Library::named(name).filter(|_| !is_doubted).map(Library::callbacks) {
        Some(Callbacks::None) => true,
        Some(Callbacks::Hooks) => !has_hooks,
        Some(Callbacks::Any) | None => false,
    }
}

/// Whether a call of an import says that it does more than the declaration does.
fn is_unusual(graph: &Graph, call: Node) -> bool {
    let attributes = graph.attributes(call);
    let is_import = |callee| matches!(graph.kind(callee), NodeKind::Import(_));
    let is_library = |callee| Library::imported_by(graph, callee).is_some();
    (attributes.has(Attribute::NoBuiltin) && graph.callee(call).is_some_and(is_library))
        || (attributes.restrict(Traits::NO_READ).is_empty()
            && graph.callee(call).is_some_and(is_import))
}

/// Other code that a node runs, or that may run in another thread and be seen through it.
enum Reach {
    Callee(usize),
    Unknown,
}

fn add_touches(
    graph: &Graph,
    pointers: &Pointers,
    node: Node,
    sum: &mut Footprint,
    counts: impl Fn(Target) -> bool,
) {
    for touch in touches(graph, node) {
        let target = pointers.target(touch.pointer);
        if touch.reads && counts(target) {
            sum.reads.insert(target);
        }
        if touch.writes && counts(target) {
            sum.writes.insert(target);
        }
    }
}
