//! The arenas, and how to read them.

use std::sync::OnceLock;

use slotmap::{SlotMap, new_key_type};
use smallvec::SmallVec;

use super::journal::Journal;
use super::names::Names;
use super::source::Shortcuts;
use super::{Constant, Flags, Int, Layout, Location, Name, Notes, Op, Symbol, Type, Types};

new_key_type! {
    /// An acyclic piece of a graph, with arguments and results.
    pub struct Region;
    /// An operation, or a structure that holds regions.
    pub struct Node;
    /// A node's output or a region's argument.
    pub struct Value;
}

/// What a node is.
///
/// The inputs of a node that holds regions are its *entries*: each reappears as one of the last
/// arguments of every region, in order. A gamma's predicate is the one input that does not.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum NodeKind {
    /// An operation.
    Simple(Op),
    /// A choice. Input 0 picks the region that runs, whose results are the outputs. With two
    /// regions, false picks the first.
    Gamma,
    /// A do-while loop. It repeats while result 0 is true; the other results are the next
    /// arguments, and in the end the outputs.
    Theta,
    /// A hardware loop. The region takes `back edges..., entries...` and gives
    /// `back edges..., outputs...`; each back edge joins a result to the argument of its index.
    Loop,
    /// A function. The region takes `parameters..., mem, io, entries...` and gives
    /// `result?, mem, io`. The output is its address.
    Lambda(Box<Symbol>),
    /// A global variable. The region gives its initial contents; the output is its address.
    Delta(Box<Symbol>),
    /// Symbols that refer to each other. The region gives their addresses, which are also its
    /// first arguments, and the outputs.
    Phi,
    /// A second name for the address that the region gives.
    Alias(Box<Symbol>),
    /// A symbol that is defined elsewhere. The output is its address.
    Import(Box<Symbol>),
    /// A definition that rivus cannot model, and carries along in the node's notes. The inputs are
    /// the symbols that it mentions; the output is its address.
    Foreign(Box<Symbol>),
}

/// What defines a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Def {
    /// A node's output at this index.
    Output(Node, u32),
    /// A region's argument at this index.
    Argument(Region, u32),
}

/// A place that reads a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Use {
    /// A node's input at this index.
    Input(Node, u32),
    /// A region's result at this index.
    Result(Region, u32),
}

/// An input or result. It knows its place among its origin's users, so it can leave in O(1).
#[derive(Clone, Copy, Debug)]
pub(super) struct Port {
    pub origin: Value,
    pub slot: u32,
}

pub(super) type Ports = SmallVec<[Port; 2]>;

#[derive(Clone, Debug)]
pub(super) struct NodeData {
    pub kind: NodeKind,
    pub inputs: Ports,
    pub outputs: SmallVec<[Value; 2]>,
    pub regions: Box<[Region]>,
    pub parent: Region,
    /// The index in the parent's `nodes`.
    pub position: u32,
    pub flags: Flags,
    pub notes: Notes,
    pub location: Option<Location>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct RegionData {
    /// The node that holds the region, and the region's index there.
    pub owner: Option<(Node, u32)>,
    pub arguments: SmallVec<[Value; 2]>,
    pub results: Ports,
    /// In order of creation. A removed node leaves a gap, until the gaps are the majority.
    pub nodes: Vec<Option<Node>>,
    pub gaps: usize,
    /// Whether the journal has the region.
    pub is_edited: bool,
    /// The nodes top down, from when they are first asked for until the next edit.
    pub order: OnceLock<Vec<Node>>,
}

#[derive(Clone, Debug)]
pub(super) struct ValueData {
    pub ty: Type,
    pub def: Def,
    pub name: Option<Name>,
    pub users: SmallVec<[Use; 1]>,
}

/// A whole program. The root region holds its symbols, and its results are the exports.
///
/// Seven methods are indexing, and panic as a slice does when asked for what is not there:
/// [`input`](Graph::input), [`output`](Graph::output), [`result`](Graph::result),
/// [`origin`](Graph::origin), [`body`](Graph::body), [`repeat`](Graph::repeat) and
/// [`loop_var`](Graph::loop_var). The lists that they index, such as [`inputs`](Graph::inputs) and
/// [`regions`](Graph::regions), take any node. A key, type or name that this graph does not hold
/// is an index too, except to the edits, which give an error.
#[derive(Clone, Debug)]
pub struct Graph {
    pub(super) regions: SlotMap<Region, RegionData>,
    pub(super) nodes: SlotMap<Node, NodeData>,
    pub(super) values: SlotMap<Value, ValueData>,
    pub(super) names: Names,
    pub(super) types: Types,
    pub(super) notes: Notes,
    pub(super) shortcuts: Shortcuts,
    pub(super) journal: Journal,
    /// How many users all values have together.
    pub(super) uses: usize,
    root: Region,
}

impl Default for Graph {
    fn default() -> Self {
        Graph::new(Layout::default())
    }
}

impl Graph {
    /// An empty program for a target with this layout.
    pub fn new(layout: Layout) -> Graph {
        let mut regions = SlotMap::with_key();
        Graph {
            root: regions.insert(RegionData::default()),
            regions,
            nodes: SlotMap::with_key(),
            values: SlotMap::with_key(),
            names: Names::default(),
            types: Types::new(layout),
            notes: Notes::NONE,
            shortcuts: Shortcuts::default(),
            journal: Journal::default(),
            uses: 0,
        }
    }

    /// The outermost region.
    pub fn root(&self) -> Region {
        self.root
    }

    /// The graph's types.
    pub fn types(&self) -> &Types {
        &self.types
    }

    /// The graph's types, to intern more.
    pub fn types_mut(&mut self) -> &mut Types {
        &mut self.types
    }

    /// The notes on the program as a whole.
    pub fn module_notes(&self) -> Notes {
        self.notes
    }

    /// The number of nodes in all regions.
    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// The number of inputs and results in all regions.
    pub fn use_count(&self) -> usize {
        debug_assert_eq!(self.uses, self.values.values().map(|it| it.users.len()).sum::<usize>());
        self.uses
    }

    /// Whether `node` has not been removed.
    pub fn has_node(&self, node: Node) -> bool {
        self.nodes.contains_key(node)
    }

    /// Whether `value` has not been removed.
    pub fn has_value(&self, value: Value) -> bool {
        self.values.contains_key(value)
    }

    /// The node that holds `region`. The root has none.
    pub fn owner(&self, region: Region) -> Option<Node> {
        self.regions[region].owner.map(|(node, _)| node)
    }

    /// Which of its owner's regions this is.
    pub fn arm_index(&self, region: Region) -> usize {
        self.regions[region].owner.map_or(0, |(_, index)| index as usize)
    }

    /// The values that `region` starts with.
    pub fn arguments(&self, region: Region) -> &[Value] {
        &self.regions[region].arguments
    }

    /// The origins of the region's results.
    pub fn results(
        &self,
        region: Region,
    ) -> impl ExactSizeIterator<Item = Value> + DoubleEndedIterator + Clone {
        self.regions[region].results.iter().map(|port| port.origin)
    }

    /// The origin of one result.
    pub fn result(&self, region: Region, index: usize) -> Value {
        self.regions[region].results[index].origin
    }

    /// The nodes directly in `region`, oldest first. See also [`Graph::top_down`].
    pub fn nodes(&self, region: Region) -> impl DoubleEndedIterator<Item = Node> + Clone {
        self.regions[region].nodes.iter().flatten().copied()
    }

    /// What `node` is.
    pub fn kind(&self, node: Node) -> &NodeKind {
        &self.nodes[node].kind
    }

    /// The operation of a simple node.
    pub fn op(&self, node: Node) -> Option<&Op> {
        if let NodeKind::Simple(op) = self.kind(node) { Some(op) } else { None }
    }

    /// The symbol that `node` defines or imports.
    pub fn symbol(&self, node: Node) -> Option<&Symbol> {
        use NodeKind::*;
        match self.kind(node) {
            Lambda(symbol) | Delta(symbol) | Alias(symbol) | Import(symbol) | Foreign(symbol) => {
                Some(symbol)
            }
            Simple(_) | Gamma | Theta | Loop | Phi => None,
        }
    }

    /// The region that `node` is in.
    pub fn parent(&self, node: Node) -> Region {
        self.nodes[node].parent
    }

    /// The regions that `node` holds.
    pub fn regions(&self, node: Node) -> &[Region] {
        &self.nodes[node].regions
    }

    /// The only region of a theta, lambda, delta, alias or phi.
    pub fn body(&self, node: Node) -> Region {
        self.regions(node)[0]
    }

    /// The origins of the node's inputs.
    pub fn inputs(
        &self,
        node: Node,
    ) -> impl ExactSizeIterator<Item = Value> + DoubleEndedIterator + Clone {
        self.nodes[node].inputs.iter().map(|port| port.origin)
    }

    /// The origin of one input.
    pub fn input(&self, node: Node, index: usize) -> Value {
        self.nodes[node].inputs[index].origin
    }

    /// The values that `node` defines.
    pub fn outputs(&self, node: Node) -> &[Value] {
        &self.nodes[node].outputs
    }

    /// One of the values that `node` defines.
    pub fn output(&self, node: Node, index: usize) -> Value {
        self.outputs(node)[index]
    }

    /// What a simple node promises.
    pub fn flags(&self, node: Node) -> Flags {
        self.nodes[node].flags
    }

    /// The notes on `node`.
    pub fn notes(&self, node: Node) -> Notes {
        self.nodes[node].notes
    }

    /// Where `node` comes from.
    pub fn location(&self, node: Node) -> Option<Location> {
        self.nodes[node].location
    }

    /// The type of `value`.
    pub fn ty(&self, value: Value) -> Type {
        self.values[value].ty
    }

    /// What defines `value`.
    pub fn def(&self, value: Value) -> Def {
        self.values[value].def
    }

    /// The node whose output `value` is.
    pub fn producer(&self, value: Value) -> Option<Node> {
        if let Def::Output(node, _) = self.def(value) { Some(node) } else { None }
    }

    /// The region that `value` is in.
    pub fn region_of(&self, value: Value) -> Region {
        match self.def(value) {
            Def::Output(node, _) => self.parent(node),
            Def::Argument(region, _) => region,
        }
    }

    /// What the source program called `value`. It is a hint, and need not be unique.
    pub fn name(&self, value: Value) -> Option<Name> {
        self.values[value].name
    }

    /// The places that read `value`.
    pub fn users(&self, value: Value) -> &[Use] {
        &self.values[value].users
    }

    /// The value that `user` reads.
    pub fn origin(&self, user: Use) -> Value {
        match user {
            Use::Input(node, index) => self.input(node, index as usize),
            Use::Result(region, index) => self.result(region, index as usize),
        }
    }

    /// The constant that defines `value`, in its own region.
    pub fn constant(&self, value: Value) -> Option<&Constant> {
        if let Op::Const(_, constant) = self.op(self.producer(value)?)? {
            Some(constant)
        } else {
            None
        }
    }

    /// The bits of the scalar constant that defines `value`, in its own region.
    pub fn constant_bits(&self, value: Value) -> Option<&Int> {
        self.constant(value)?.as_bits()
    }

    /// The I/O state that holds `node` back, if it can trap and has one.
    pub fn anchor(&self, node: Node) -> Option<Value> {
        let last = self.inputs(node).next_back()?;
        (self.op(node)?.takes_anchor() && self.ty(last) == Type::IO).then_some(last)
    }

    /// Whether `node` waits for a call or loop of its region, which may never come back.
    pub(crate) fn is_held_back(&self, node: Node) -> bool {
        self.anchor(node).is_some_and(|io| self.producer(io).is_some())
    }

    /// Whether `node` is a pure operation that cannot trap, and so may run where it would not have.
    pub fn is_speculatable(&self, node: Node) -> bool {
        match self.op(node) {
            Some(Op::Binary(op)) if op.is_division() => {
                let divisor = self.constant_bits(self.input(node, 1));
                divisor.is_some_and(|d| !(d.is_zero() || op.is_signed() && d.to_i64() == Some(-1)))
            }
            op => op.is_some_and(Op::is_pure),
        }
    }
}
