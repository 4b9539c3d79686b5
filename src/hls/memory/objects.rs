//! Which objects each pointer of one function may lead to.
//!
//! Every value has a set of objects, integers too, since a pointer may be copied as one. Sets flow
//! along the edges and through what each object holds, until none grows. Unlike the unification in
//! `analysis`, this keeps apart the objects that outside code can see: each needs its own port.

use std::collections::BTreeSet;

use hashbrown::DefaultHashBuilder;
use indexmap::IndexSet;
use slotmap::SecondaryMap;

use crate::analysis::flow::passed_to;
use crate::ir::{Graph, Node, NodeKind, Op, Traits, Type, Use, Value};

/// Something that has an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in crate::hls) enum Object {
    /// What the parameter at this index points into.
    Parameter(usize),
    /// A symbol or an `alloca`.
    Node(Node),
}

/// Stands for whatever an outside object held before the call.
const UNKNOWN: usize = usize::MAX;

type Set = BTreeSet<usize>;

pub(in crate::hls) struct Objects {
    pub list: IndexSet<Object, DefaultHashBuilder>,
    /// For each object, whether code outside the circuit can reach it.
    pub is_outside: Vec<bool>,
    sets: SecondaryMap<Value, Set>,
    contents: Vec<Set>,
    /// For each object, the nodes that read it.
    readers: Vec<IndexSet<Node, DefaultHashBuilder>>,
    pending: Vec<Value>,
}

impl Objects {
    pub fn new(graph: &Graph, function: Node) -> Objects {
        let mut this = Objects {
            list: IndexSet::default(),
            is_outside: Vec::new(),
            sets: SecondaryMap::new(),
            contents: Vec::new(),
            readers: Vec::new(),
            pending: Vec::new(),
        };
        let body = graph.body(function);
        for (index, &argument) in graph.arguments(body).iter().enumerate() {
            if graph.ty(argument) == Type::PTR {
                let object =
                    graph.symbol_node(argument).map_or(Object::Parameter(index), Object::Node);
                this.name(graph, argument, object);
            }
        }
        for node in graph.nodes_within(body) {
            if let Some(Op::Alloca { .. }) = graph.op(node) {
                this.name(graph, graph.output(node, 0), Object::Node(node));
            }
        }
        this.initial_contents(graph);
        while let Some(value) = this.pending.pop() {
            for &user in graph.users(value) {
                match user {
                    Use::Input(node, _) if graph.op(node).is_some() => this.visit(graph, node),
                    _ => {
                        let set = this.set(value);
                        passed_to(graph, user)
                            .into_iter()
                            .for_each(|to| this.grow(graph, to, &set));
                    }
                }
            }
        }
        this
    }

    /// The indices of the objects that `pointer` may lead to.
    pub fn targets(&self, pointer: Value) -> Vec<usize> {
        let mut set = self.set(pointer);
        if set.remove(&UNKNOWN) {
            set.extend((0..self.list.len()).filter(|&object| self.is_outside[object]));
        }
        set.into_iter().collect()
    }

    /// Whether `value` may hold the address of an object that the function names.
    pub fn is_address(&self, value: Value) -> bool {
        self.sets.get(value).is_some_and(|set| set.iter().any(|&object| object != UNKNOWN))
    }

    /// Whether a `memcpy` may move the address of an object that the function names.
    pub fn copies_address(&self, graph: &Graph, copy: Node) -> bool {
        let mut held =
            self.targets(graph.input(copy, 1)).into_iter().flat_map(|o| &self.contents[o]);
        held.any(|&object| object != UNKNOWN)
    }

    /// Whether `value` may come from what an outside object held before the call.
    pub fn is_from_outside(&self, value: Value) -> bool {
        self.sets.get(value).is_some_and(|set| set.contains(&UNKNOWN))
    }

    fn name(&mut self, graph: &Graph, address: Value, object: Object) {
        let index = self.list.insert_full(object).0;
        self.grow(graph, address, &Set::from([index]));
    }

    /// Finds the objects that only initializers name, too.
    fn initial_contents(&mut self, graph: &Graph) {
        let exports: IndexSet<Node, DefaultHashBuilder> =
            graph.results(graph.root()).filter_map(|export| graph.symbol_node(export)).collect();
        while let Some(&object) = self.list.get_index(self.contents.len()) {
            let (mut contents, mut is_outside) = (Set::new(), true);
            if let Object::Node(node) = object {
                is_outside = match graph.kind(node) {
                    NodeKind::Delta(symbol) => {
                        let named = graph.inputs(node).filter_map(|input| graph.symbol_node(input));
                        contents
                            .extend(named.map(|node| self.list.insert_full(Object::Node(node)).0));
                        exports.contains(&node) && !symbol.traits.contains(Traits::CONSTANT)
                    }
                    NodeKind::Import(symbol) => graph.types().signature(symbol.ty).is_none(),
                    _ => false,
                };
            }
            contents.extend(is_outside.then_some(UNKNOWN));
            self.contents.push(contents);
            self.is_outside.push(is_outside);
            self.readers.push(IndexSet::default());
        }
    }

    fn visit(&mut self, graph: &Graph, first: Node) {
        let mut pending = vec![first];
        while let Some(node) = pending.pop() {
            let (input, output) = (|index| graph.input(node, index), graph.output(node, 0));
            let stored = match graph.op(node) {
                Some(Op::Store(_)) => self.set(input(1)),
                Some(Op::MemCopy { .. }) => self.read(node, input(1)),
                op => {
                    let set = match op {
                        Some(Op::Load(..)) => self.read(node, input(0)),
                        Some(Op::Gep(_)) => self.set(input(0)),
                        Some(Op::Call(_)) => self.set(input(1)),
                        _ => graph.inputs(node).flat_map(|input| self.set(input)).collect(),
                    };
                    self.grow(graph, output, &set);
                    continue;
                }
            };
            for object in self.targets(input(0)) {
                if !stored.is_subset(&self.contents[object]) {
                    self.contents[object].extend(&stored);
                    pending.extend(&self.readers[object]);
                }
            }
        }
    }

    fn read(&mut self, reader: Node, pointer: Value) -> Set {
        let mut set = Set::new();
        for object in self.targets(pointer) {
            self.readers[object].insert(reader);
            set.extend(&self.contents[object]);
        }
        set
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
            self.pending.push(value);
        }
    }
}
