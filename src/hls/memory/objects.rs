//! Which objects each pointer of one function may lead to.
//!
//! Every value has a set of objects, integers too, since a pointer may be copied as one. Sets flow
//! along the edges and through what each object holds, until none grows. Unlike the unification in
//! `analysis`, this keeps apart the objects that outside code can see: each needs its own port.
//! It keeps the parts of an object apart where it can, and follows direct calls, with one set for
//! all the calls of a function.

use std::collections::{BTreeSet, VecDeque};

use hashbrown::{DefaultHashBuilder, HashSet};
use indexmap::{IndexMap, IndexSet};
use slotmap::SecondaryMap;

use super::reach::{Reach, is_restricted};
use crate::analysis::Ranges;
use crate::analysis::flow::passed_to;
use crate::analysis::memory::{Extent, Touch, touches};
use crate::ir::{Constant, Graph, Node, NodeKind, Op, Type, Use, Value};

/// Something that has an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(in crate::hls) enum Object {
    /// What the parameter at this index points into.
    Parameter(usize),
    /// A symbol, an `alloca`, or the call of a library function that gives a pointer.
    Node(Node),
}

/// Stands for whatever an outside object held before the call.
const UNKNOWN: usize = usize::MAX;
/// Stands for the null pointer.
const NULL: usize = usize::MAX - 1;

/// The most parts of one object that are kept apart.
const MOST_PARTS: usize = 32;

type Set = BTreeSet<usize>;
type Nodes = IndexSet<Node, DefaultHashBuilder>;

pub(in crate::hls) struct Objects {
    pub list: IndexSet<Object, DefaultHashBuilder>,
    pub reach: Vec<Reach>,
    /// The functions, and those that they call by name.
    pub functions: Nodes,
    /// The objects in the shared memory.
    shared: Vec<usize>,
    sets: SecondaryMap<Value, Set>,
    /// For each object, what its parts hold.
    contents: Vec<IndexMap<Extent, Set, DefaultHashBuilder>>,
    /// For each object, the nodes that read it.
    readers: Vec<Nodes>,
    /// The values that calls pass each value on to.
    links: SecondaryMap<Value, Vec<Value>>,
    /// The values whose sets have grown, each once and the oldest first, so that growth adds up.
    pending: VecDeque<Value>,
    is_pending: HashSet<Value>,
}

impl Objects {
    pub fn new(graph: &Graph, ranges: &Ranges, function: Node) -> Objects {
        Objects::of_all(graph, ranges, &[function])
    }

    /// For one or more functions that may run in any order. Their parameters at one index count as
    /// one.
    pub fn of_all(graph: &Graph, ranges: &Ranges, functions: &[Node]) -> Objects {
        let mut this = Objects {
            list: IndexSet::default(),
            reach: Vec::new(),
            functions: functions.iter().copied().collect(),
            shared: Vec::new(),
            sets: SecondaryMap::new(),
            contents: Vec::new(),
            readers: Vec::new(),
            links: SecondaryMap::new(),
            pending: VecDeque::new(),
            is_pending: HashSet::new(),
        };
        let arguments = |&function: &Node| graph.arguments(graph.body(function)).iter().enumerate();
        for (index, &argument) in functions.iter().flat_map(arguments) {
            if graph.ty(argument) == Type::PTR && graph.symbol_node(argument).is_none() {
                this.name(graph, argument, Object::Parameter(index));
            }
        }
        let mut entered = 0;
        while let Some(&next) = this.functions.get_index(entered) {
            this.enter(graph, next, functions);
            entered += 1;
        }
        this.initial_contents(graph, functions[0]);
        while let Some(value) = this.pending.pop_front() {
            this.is_pending.remove(&value);
            let (set, mut next) =
                (this.set(value), this.links.get(value).cloned().unwrap_or_default());
            for &user in graph.users(value) {
                match user {
                    Use::Input(node, _) if graph.op(node).is_some() => {
                        this.visit(graph, ranges, node)
                    }
                    _ => next.extend(passed_to(graph, user)),
                }
            }
            next.into_iter().for_each(|to| this.grow(graph, to, &set));
        }
        this
    }

    /// The indices of the objects that `pointer` may lead to. One from outside leads into the
    /// shared memory.
    pub fn targets(&self, pointer: Value) -> Vec<usize> {
        let mut set: Set = self.named(pointer).collect();
        if self.is_from_outside(pointer) {
            set.extend(&self.shared);
        }
        set.into_iter().collect()
    }

    /// The objects whose addresses the function itself may have put into `value`.
    pub fn named(&self, value: Value) -> impl Iterator<Item = usize> {
        self.sets.get(value).into_iter().flat_map(|set| set.range(..NULL)).copied()
    }

    /// Those whose addresses it, or an initializer, may have put into the bytes that `touch` reads.
    pub fn held(&self, graph: &Graph, ranges: &Ranges, touch: &Touch) -> Vec<usize> {
        self.contents_at(touch.pointer, part(graph, ranges, touch)).range(..NULL).copied().collect()
    }

    /// Whether `value` may come from what an outside object held before the call.
    pub fn is_from_outside(&self, value: Value) -> bool {
        self.sets.get(value).is_some_and(|set| set.contains(&UNKNOWN))
    }

    /// Whether `value` may come from a null pointer that the function spells out.
    pub fn may_be_null(&self, value: Value) -> bool {
        self.sets.get(value).is_some_and(|set| set.contains(&NULL))
    }

    /// The parameters, or the results of calls, that become `value`.
    pub fn passed_on(&self, value: Value) -> &[Value] {
        self.links.get(value).map_or(&[], Vec::as_slice)
    }

    fn name(&mut self, graph: &Graph, address: Value, object: Object) {
        let index = self.list.insert_full(object).0;
        self.grow(graph, address, &Set::from([index]));
    }

    /// Names the objects of one function, and links its calls. One through a pointer may reach any
    /// other of the `roots` that has its type.
    fn enter(&mut self, graph: &Graph, function: Node, roots: &[Node]) {
        let body = graph.body(function);
        for &argument in graph.arguments(body) {
            if let Some(symbol) = graph.symbol_node(argument) {
                self.name(graph, argument, Object::Node(symbol));
            }
        }
        for node in graph.nodes_within(body) {
            if let Some(&Op::Call(ty)) = graph.op(node)
                && graph.callee(node).is_none()
            {
                let suits = |root: Node| graph.symbol(root).is_some_and(|symbol| symbol.ty == ty);
                for &root in roots.iter().filter(|&&root| root != function && suits(root)) {
                    self.link(graph, node, root);
                }
            }
            let output = || graph.output(node, 0);
            match graph.op(node) {
                Some(Op::Const(Type::PTR, Constant::Zero)) => {
                    self.grow(graph, output(), &Set::from([NULL]));
                }
                Some(Op::Alloca { .. }) => self.name(graph, output(), Object::Node(node)),
                Some(Op::Call(_)) if let Some(callee) = defined_callee(graph, node) => {
                    self.link(graph, node, callee);
                }
                Some(Op::Call(_)) if allocates(graph, node) => {
                    self.name(graph, output(), Object::Node(node));
                }
                _ => {}
            }
        }
    }

    fn link(&mut self, graph: &Graph, call: Node, callee: Node) {
        let body = graph.body(callee);
        let parameters = graph.arguments(body).iter().copied();
        let passed =
            graph.inputs(call).skip(1).zip(parameters.take_while(|&p| !graph.ty(p).is_state()));
        for (from, to) in passed.chain([(graph.result(body, 0), graph.output(call, 0))]) {
            self.links.entry(from).expect("the value is in the graph").or_default().push(to);
        }
        self.functions.insert(callee);
    }

    /// Finds the objects that only initializers name, too.
    fn initial_contents(&mut self, graph: &Graph, function: Node) {
        let exports: Nodes =
            graph.results(graph.root()).filter_map(|export| graph.symbol_node(export)).collect();
        while let Some(&object) = self.list.get_index(self.contents.len()) {
            let mut contents = Set::new();
            let reach = match object {
                Object::Parameter(index) if is_restricted(graph, function, index) => Reach::Port,
                Object::Parameter(_) => Reach::Shared,
                Object::Node(node) => {
                    if let NodeKind::Delta(_) = graph.kind(node) {
                        let named = graph.inputs(node).filter_map(|input| graph.symbol_node(input));
                        contents
                            .extend(named.map(|node| self.list.insert_full(Object::Node(node)).0));
                    }
                    Reach::of(graph, node, exports.contains(&node))
                }
            };
            contents.extend((reach != Reach::Private).then_some(UNKNOWN));
            self.contents.push(IndexMap::from_iter([(Extent::EVERYWHERE, contents)]));
            self.shared.extend((reach == Reach::Shared).then_some(self.reach.len()));
            self.reach.push(reach);
            self.readers.push(Nodes::default());
        }
    }

    fn visit(&mut self, graph: &Graph, ranges: &Ranges, first: Node) {
        let mut pending = vec![first];
        while let Some(node) = pending.pop() {
            let (input, touches) = (|index| graph.input(node, index), touches(graph, node));
            let part = |index: usize| part(graph, ranges, &touches[index]);
            let stored = match graph.op(node) {
                Some(Op::Store(_)) => self.set(input(1)),
                Some(Op::MemCopy { .. }) => self.read(node, input(1), part(1)),
                op => {
                    let set = match op {
                        Some(Op::Load(..)) => self.read(node, input(0), part(0)),
                        Some(Op::Gep(_)) => self.set(input(0)),
                        Some(Op::Call(_)) if defined_callee(graph, node).is_some() => continue,
                        Some(Op::Call(_)) => self.set(input(1)),
                        _ => graph.inputs(node).flat_map(|input| self.set(input)).collect(),
                    };
                    self.grow(graph, graph.output(node, 0), &set);
                    continue;
                }
            };
            let own = part(0);
            for object in self.targets(input(0)).into_iter().filter(|_| !stored.is_empty()) {
                let parts = &mut self.contents[object];
                let has_room = parts.len() < MOST_PARTS || parts.contains_key(&own);
                let held =
                    parts.entry(if has_room { own } else { Extent::EVERYWHERE }).or_default();
                if !stored.is_subset(held) {
                    held.extend(&stored);
                    pending.extend(&self.readers[object]);
                }
            }
        }
    }

    fn read(&mut self, reader: Node, pointer: Value, part: Extent) -> Set {
        self.targets(pointer)
            .into_iter()
            .for_each(|object| _ = self.readers[object].insert(reader));
        self.contents_at(pointer, part)
    }

    fn contents_at(&self, pointer: Value, part: Extent) -> Set {
        let parts = self.targets(pointer).into_iter().flat_map(|object| &self.contents[object]);
        parts.filter(|(other, _)| other.meets(part)).flat_map(|(_, set)| set).copied().collect()
    }

    fn set(&self, value: Value) -> Set {
        self.sets.get(value).cloned().unwrap_or_default()
    }

    fn grow(&mut self, graph: &Graph, value: Value, more: &Set) {
        let ty = graph.ty(value);
        if ty.is_state() || graph.types().arms(ty).is_some() {
            return;
        }
        let set = self.sets.entry(value).expect("the value is in the graph").or_default();
        if !more.is_subset(set) {
            set.extend(more);
            self.pending.extend(self.is_pending.insert(value).then_some(value));
        }
    }
}

/// The part of its object that `touch` is in. Subscripts are trusted for what is narrower than a
/// pointer: a wrong one would have to run into a pointer to matter.
fn part(graph: &Graph, ranges: &Ranges, touch: &Touch) -> Extent {
    let is_narrow = touch.size.is_some_and(|size| size < graph.types().size(Type::PTR) as i64);
    let is_start = |&(base, _): &(Value, Extent)| {
        let op = graph.producer(base).and_then(|node| graph.op(node));
        graph.symbol_node(base).is_some() || matches!(op, Some(Op::Alloca { .. }))
    };
    let found = Extent::of(graph, ranges, touch, is_narrow).filter(is_start);
    found.map_or(Extent::EVERYWHERE, |(_, extent)| extent)
}

fn defined_callee(graph: &Graph, call: Node) -> Option<Node> {
    graph.callee(call).filter(|&callee| matches!(graph.kind(callee), NodeKind::Lambda(_)))
}

/// Whether a call gives a pointer although it takes none, as `malloc` does.
fn allocates(graph: &Graph, call: Node) -> bool {
    graph.ty(graph.output(call, 0)) == Type::PTR
        && graph.inputs(call).skip(1).all(|argument| graph.ty(argument) != Type::PTR)
}
