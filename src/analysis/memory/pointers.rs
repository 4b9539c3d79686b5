//! Which objects each pointer may point into.
//!
//! Two answers are combined. The *root* is the one object or parameter that a pointer is derived
//! from inside its function, if there is just one. The *class* comes from Steensgaard's
//! unification over the whole program, and follows pointers through memory and calls. One class
//! holds all that has escaped: what code outside the graph can reach, and whatever a pointer led
//! to that was turned into anything else.

use hashbrown::HashSet;
use petgraph::unionfind::UnionFind;
use slotmap::SecondaryMap;

use crate::analysis::calls::{has_unknown_callers, known_callee};
use crate::analysis::flow::passed_to;
use crate::analysis::table::Table;
use crate::ir::{
    Attribute, Constant, Graph, Node, NodeKind, Op, Region, Subject, Traits, Type, TypeKind, Use,
    Value,
};

/// What a pointer is derived from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Root {
    /// A global, an `alloca`, or a call that allocates.
    Object(Node),
    /// A parameter, which is older than all that its function allocates.
    Parameter(Value),
    /// A `restrict` parameter, whose object no other root leads to while its function runs.
    Restricted(Value),
    Unknown,
}

/// A set of objects. Pointers of different classes never point into the same one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Class(u32);

/// What a pointer may point into.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Target {
    pub root: Root,
    pub class: Class,
    /// Whether the root is an object that the running function made.
    pub is_local: bool,
}

impl Target {
    pub(super) const ANYWHERE: Target =
        Target { root: Root::Unknown, class: Class(u32::MAX), is_local: false };

    pub(crate) fn object(self) -> Option<Node> {
        if let Root::Object(object) = self.root { Some(object) } else { None }
    }

    /// Whether two pointers of one function may point into the same object.
    pub(crate) fn may_overlap(self, other: Target) -> bool {
        (self.class == other.class || self == Target::ANYWHERE || other == Target::ANYWHERE)
            && match (self.root, other.root) {
                (Root::Unknown, _) | (_, Root::Unknown) => true,
                (Root::Parameter(_), Root::Parameter(_)) => true,
                (Root::Object(_), Root::Parameter(_)) => !self.is_local,
                (Root::Parameter(_), Root::Object(_)) => !other.is_local,
                (a, b) => a == b,
            }
    }
}

/// The [`Target`] of every pointer.
pub(crate) struct Pointers {
    targets: Table<Target>,
    escaped: Class,
    /// The functions that are exported or have their address taken.
    pub(super) callbacks: Vec<Node>,
}

impl Pointers {
    pub(crate) fn new(graph: &Graph) -> Pointers {
        let mut unifier = Unifier::new(graph);
        let mut pending = vec![graph.root()];
        while let Some(region) = pending.pop() {
            let outer = pending.len();
            unifier.region(region, &mut pending);
            pending[outer..].reverse();
        }
        let roots = roots(graph, std::mem::take(&mut unifier.origins));
        let Unifier { sets, members, callbacks, .. } = unifier;
        let labels = sets.into_labeling();
        let target = |value: Value, set: u32| {
            let root = roots.get(value).unwrap_or(Root::Unknown);
            let is_local = matches!(root, Root::Object(object) if graph.op(object).is_some());
            Target { root, class: Class(labels[set as usize]), is_local }
        };
        let escaped = Class(labels[ESCAPED as usize]);
        Pointers { targets: Table::derived(members, target), escaped, callbacks }
    }

    /// A pointer that a pass has made since the analysis may point anywhere.
    pub(crate) fn target(&self, pointer: Value) -> Target {
        self.targets.get(pointer).unwrap_or(Target::ANYWHERE)
    }

    /// The class that code outside the graph can reach.
    pub(crate) fn escaped(&self) -> Class {
        self.escaped
    }
}

/// Spreads each origin to the pointers derived from it. A pointer changes at most twice.
fn roots(graph: &Graph, mut pending: Vec<(Value, Root)>) -> Table<Root> {
    let mut roots = Table::default();
    while let Some((value, root)) = pending.pop() {
        let root = match roots.get(value) {
            Some(known) if known == root || known == Root::Unknown => continue,
            Some(_) => Root::Unknown,
            None => root,
        };
        roots.set(value, root);
        for &user in graph.users(value) {
            match user {
                Use::Input(node, _) if graph.op(node).is_some_and(derives) => {
                    pending.push((graph.output(node, 0), root));
                }
                _ => pending.extend(passed_to(graph, user).into_iter().map(|to| (to, root))),
            }
        }
    }
    roots
}

/// Whether the output points where the operands do.
fn derives(op: &Op) -> bool {
    matches!(op, Op::Gep(_) | Op::Select | Op::Freeze)
}

/// The set of all that has escaped.
const ESCAPED: u32 = 0;

struct Unifier<'a> {
    graph: &'a Graph,
    sets: UnionFind<u32>,
    /// For each set's representative, the set that the pointers stored in its objects lead to.
    contents: Vec<Option<u32>>,
    members: SecondaryMap<Value, u32>,
    origins: Vec<(Value, Root)>,
    callbacks: Vec<Node>,
    /// Whether there may be an object at address 0, which is then one that has escaped.
    is_null_valid: bool,
}

impl<'a> Unifier<'a> {
    fn new(graph: &'a Graph) -> Self {
        let types = graph.types();
        let is_null_valid = graph.may_have(|it| it == Attribute::NullIsValid)
            || types.iter().any(|ty| matches!(types.kind(ty), TypeKind::Pointer(1..)));
        Unifier {
            is_null_valid,
            graph,
            sets: UnionFind::new(1),
            contents: vec![Some(ESCAPED)],
            members: SecondaryMap::new(),
            origins: Vec::new(),
            callbacks: Vec::new(),
        }
    }

    /// Leaves the regions that its nodes hold in `inner`.
    fn region(&mut self, region: Region, inner: &mut Vec<Region>) {
        let graph = self.graph;
        for node in graph.nodes(region) {
            match graph.kind(node) {
                NodeKind::Simple(op) => self.simple(node, op),
                _ => self.structure(node),
            }
            inner.extend(graph.regions(node));
        }
        for (result, index) in graph.results(region).zip(0..) {
            if region == graph.root() {
                self.escape(result);
            }
            self.pass_on(result, Use::Result(region, index));
        }
    }

    fn structure(&mut self, node: Node) {
        let graph = self.graph;
        for (origin, index) in graph.inputs(node).zip(0..) {
            self.pass_on(origin, Use::Input(node, index));
        }
        if graph.symbol(node).is_none() {
            return;
        }
        let address = graph.output(node, 0);
        self.set_of(address);
        let is_alias = matches!(graph.kind(node), NodeKind::Alias(_) | NodeKind::Foreign(_));
        self.origins.push((address, if is_alias { Root::Unknown } else { Root::Object(node) }));
        match graph.kind(node) {
            NodeKind::Lambda(_) => return self.function(node),
            NodeKind::Delta(_) => self.initialize(address, graph.result(graph.body(node), 0)),
            _ => graph.inputs(node).chain([address]).for_each(|value| self.escape(value)),
        }
        // A linker gives any code the bounds of a section.
        if graph.is_replaceable(node) || graph.attributes(node).section().is_some() {
            self.escape(address);
        }
    }

    fn function(&mut self, lambda: Node) {
        let (graph, body) = (self.graph, self.graph.body(lambda));
        let is_open = has_unknown_callers(graph, lambda);
        let parameters = graph.arguments(body).iter().take_while(|&&a| !graph.ty(a).is_state());
        for (index, &parameter) in parameters.enumerate() {
            if self.may_hold_pointers(parameter) {
                self.set_of(parameter);
                let is_restricted = graph
                    .attributes(lambda)
                    .part_has(Subject::Parameter(index), Attribute::NoAlias);
                let root = if is_restricted { Root::Restricted } else { Root::Parameter };
                self.origins.push((parameter, root(parameter)));
            }
            if is_open {
                self.escape(parameter);
            }
        }
        if is_open {
            self.escape(graph.result(body, 0));
            self.callbacks.push(lambda);
        }
    }

    fn simple(&mut self, node: Node, op: &Op) {
        let graph = self.graph;
        let input = |index: usize| graph.input(node, index);
        // Only a part of a circuit has no output, and it takes no pointer.
        let Some(&output) = graph.outputs(node).first() else { return };
        let mut root = Some(Root::Unknown);
        match op {
            Op::Const(..) if self.may_point(output) => self.escape(output),
            Op::Const(..) | Op::Compare(_) => root = None,
            _ if derives(op) => {
                graph.inputs(node).for_each(|operand| self.link(operand, output));
                root = None;
            }
            Op::Aggregate(_) | Op::Insert(_) | Op::Extract(_) => {
                graph.inputs(node).for_each(|operand| self.link(operand, output));
            }
            Op::Alloca { .. } => {
                // Calls that restore the stack end the life of an array of run-time length.
                if graph.inputs(node).len() > 0 {
                    self.escape(output);
                }
                root = Some(Root::Object(node));
            }
            Op::Load(..) => self.access(input(0), output),
            Op::Store(_) => self.access(input(0), input(1)),
            Op::MemCopy { .. } => {
                let (to, from) = (self.contents_of(input(0)), self.contents_of(input(1)));
                self.unify(to, from);
            }
            Op::MemSet { .. } => self.access(input(0), input(1)),
            _ => match known_callee(graph, node) {
                Some(callee) => self.call(node, callee),
                None => {
                    let ports = graph.inputs(node).skip(usize::from(matches!(op, Op::Call(_))));
                    ports.chain(graph.outputs(node).iter().copied()).for_each(|v| self.escape(v));
                    let traits = graph.callee(node).and_then(|callee| graph.symbol(callee));
                    if traits.is_some_and(|symbol| symbol.traits.contains(Traits::ALLOCATES)) {
                        root = Some(Root::Object(node));
                    }
                }
            },
        }
        if self.may_hold_pointers(output) {
            self.set_of(output);
            self.origins.extend(root.map(|root| (output, root)));
        }
    }

    fn call(&mut self, call: Node, callee: Node) {
        let (graph, body) = (self.graph, self.graph.body(callee));
        let mut parameters = graph.arguments(body).iter().take_while(|&&a| !graph.ty(a).is_state());
        for argument in graph.inputs(call).skip(1) {
            match parameters.next() {
                Some(&parameter) => self.link(argument, parameter),
                None => self.escape(argument),
            }
        }
        self.link(graph.result(body, 0), graph.output(call, 0));
    }

    /// Counts each part of a variable's first contents as a store.
    fn initialize(&mut self, address: Value, contents: Value) {
        let (graph, mut pending, mut seen) = (self.graph, vec![contents], HashSet::new());
        while let Some(part) = pending.pop() {
            match graph.producer(part).filter(|&n| matches!(graph.op(n), Some(Op::Aggregate(_)))) {
                Some(whole) if seen.insert(whole) => pending.extend(graph.inputs(whole)),
                Some(_) => {}
                None => self.access(address, part),
            }
        }
    }

    /// A load or store. Memory that is used as other data may hide pointers in it.
    fn access(&mut self, pointer: Value, data: Value) {
        self.hold(pointer, data);
        let is_zero = self.graph.constant(data).is_some_and(|constant| match constant {
            Constant::Bits(bits) => bits.is_zero() && !self.is_null_valid,
            Constant::Zero => !self.is_null_valid,
            other => matches!(other, Constant::Undef | Constant::Poison),
        });
        if !self.graph.types().is_pointer(self.graph.ty(data)) && !is_zero {
            let contents = self.contents_of(pointer);
            self.unify(contents, ESCAPED);
        }
    }

    fn hold(&mut self, pointer: Value, data: Value) {
        if self.may_point(data) {
            let (contents, set) = (self.contents_of(pointer), self.set_of(data));
            self.unify(contents, set);
        }
    }

    fn pass_on(&mut self, origin: Value, user: Use) {
        if !self.may_hold_pointers(origin) {
            return;
        }
        // The ports have the origin's type.
        let (ports, may_point) = (passed_to(self.graph, user), self.may_point(origin));
        ports.into_iter().for_each(|to| self.link_pointer(may_point.then_some(origin), to));
    }

    fn link(&mut self, from: Value, to: Value) {
        if self.may_hold_pointers(to) {
            self.link_pointer(self.may_point(from).then_some(from), to);
        }
    }

    fn link_pointer(&mut self, from: Option<Value>, to: Value) {
        let Some(from) = from else {
            self.set_of(to);
            return;
        };
        let from = self.set_of(from);
        if let Some(known) = self.members.insert(to, from) {
            self.unify(known, from);
        }
    }

    fn escape(&mut self, value: Value) {
        if self.may_point(value) {
            let set = self.set_of(value);
            self.unify(set, ESCAPED);
        }
    }

    /// A constant points nowhere as a rule, so the places that share one null pointer stay apart.
    fn may_point(&self, value: Value) -> bool {
        let points = |constant: &Constant| {
            self.is_null_valid && !matches!(constant, Constant::Undef | Constant::Poison)
        };
        self.may_hold_pointers(value) && self.graph.constant(value).is_none_or(points)
    }

    fn may_hold_pointers(&self, value: Value) -> bool {
        use TypeKind::{Array, Pointer, Struct, Vector};
        let ty = self.graph.ty(value);
        ty == Type::PTR
            || matches!(
                self.graph.types().kind(ty),
                Pointer(_) | Array(..) | Vector(..) | Struct(_)
            )
    }

    fn set_of(&mut self, value: Value) -> u32 {
        self.members.get(value).copied().unwrap_or_else(|| {
            let set = self.new_set();
            self.members.insert(value, set);
            set
        })
    }

    fn contents_of(&mut self, pointer: Value) -> u32 {
        let set = self.set_of(pointer);
        let set = self.sets.find_mut(set) as usize;
        self.contents[set].unwrap_or_else(|| {
            let contents = self.new_set();
            *self.contents[set].insert(contents)
        })
    }

    fn new_set(&mut self) -> u32 {
        self.contents.push(None);
        self.sets.new_set()
    }

    fn unify(&mut self, a: u32, b: u32) {
        let mut pair = Some((a, b));
        while let Some((a, b)) = pair {
            let (a, b) = (self.sets.find_mut(a), self.sets.find_mut(b));
            if !self.sets.union(a, b) {
                break;
            }
            let (first, second) = (self.contents[a as usize], self.contents[b as usize]);
            self.contents[self.sets.find_mut(a) as usize] = first.or(second);
            pair = first.zip(second);
        }
    }
}
