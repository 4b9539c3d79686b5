//! The checked way to add to a graph. This file has the builder's state and simple nodes.
//!
//! Each node is added, given the verifier's checks, and removed again if it fails them.

mod copy;
mod idioms;
mod structure;
mod symbol;

use hashbrown::{HashMap, HashSet};

use super::verify::check_node;
use super::{
    Access, BinaryOp, CastOp, Condition, Constant, Flags, Graph, Int, Location, Name, Node, Op,
    Region, Router, Type, TypeKind, Value, Values, limits,
};

/// A request that would have made the graph invalid, and so was not carried out.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct BuildError(String);

impl BuildError {
    /// An error of a front end's own, to abandon the node that a closure is building.
    pub fn new(message: impl Into<String>) -> BuildError {
        BuildError(message.into())
    }
}

type Result<T> = std::result::Result<T, BuildError>;

/// Adds nodes to a graph, which stays valid whatever is asked of it.
///
/// Nodes with regions are built by closures, inside which any value from further out can be used.
/// Effects happen in the order in which they are built: the builder threads the states.
///
/// ```
/// use rivus::ir::{BinaryOp, Builder, Condition, Graph, Type};
///
/// let mut graph = Graph::default();
/// let mut b = Builder::new(&mut graph);
/// let distance = b.function("distance", &[Type::I32; 2], Some(Type::I32), |b, params| {
///     let is_less = b.compare(Condition::Slt, params[0], params[1])?;
///     let results = b.gamma(is_less, |b, arm| {
///         Ok(vec![b.binary(BinaryOp::Sub, params[arm], params[1 - arm])?])
///     })?;
///     Ok(Some(results[0]))
/// })?;
/// b.export(distance)?;
/// # Ok::<(), rivus::ir::BuildError>(())
/// ```
pub struct Builder<'g> {
    graph: &'g mut Graph,
    place: Place,
    router: Router,
    location: Option<Location>,
    /// The nodes whose closures are running.
    open: HashSet<Node>,
    /// The names of all symbols, once they have been needed.
    names: Option<HashSet<Name>>,
    /// The types that recursion variables were promised to have.
    promised: HashMap<Value, Type>,
}

/// Where nodes go, and the newest states there. Those may belong to a region further out.
#[derive(Clone, Copy)]
struct Place {
    region: Region,
    depth: usize,
    mem: Option<Value>,
    io: Option<Value>,
}

impl<'g> Builder<'g> {
    /// A builder that adds symbols to the root of a valid graph.
    pub fn new(graph: &'g mut Graph) -> Self {
        Builder {
            place: Place { region: graph.root(), depth: 0, mem: None, io: None },
            graph,
            router: Router::default(),
            location: None,
            open: HashSet::new(),
            names: None,
            promised: HashMap::new(),
        }
    }

    /// A builder that adds to the region of `node`, with its location and its anchor, as a pass
    /// does. It has no states of its own, so effects must be given theirs.
    pub fn beside(graph: &'g mut Graph, node: Node) -> Result<Self> {
        graph.check_node(node)?;
        let (region, io) = (graph.parent(node), graph.anchor(node));
        let place = Place { region, depth: graph.depth(region), mem: None, io };
        Ok(Builder { place, location: graph.location(node), ..Builder::new(graph) })
    }

    /// Like [`Builder::beside`], in a region that need hold no node, with the location of its
    /// owner.
    pub fn inside(graph: &'g mut Graph, region: Region) -> Result<Self> {
        graph.check_code(region)?;
        let place = Place { region, depth: graph.depth(region), mem: None, io: None };
        let location = graph.owner(region).and_then(|owner| graph.location(owner));
        Ok(Builder { place, location, ..Builder::new(graph) })
    }

    /// The graph so far. The nodes whose closures are running are not complete.
    pub fn graph(&self) -> &Graph {
        self.graph
    }

    /// Where the next node goes.
    #[cfg(any(test, feature = "generate"))]
    pub(crate) fn region(&self) -> Region {
        self.place.region
    }

    /// Interns a type, if there can be such a one.
    pub fn ty(&mut self, kind: TypeKind) -> Result<Type> {
        self.graph.types.try_intern(kind).map_err(BuildError)
    }

    /// Sets where in the source the next nodes come from. The column is 0 if it is not known.
    pub fn locate(&mut self, file: &str, line: u32, column: u32) {
        self.location = Some(Location { file: self.graph.intern(file), line, column });
    }

    /// Sets what the source calls `value`.
    pub fn name(&mut self, value: Value, name: &str) -> Result<()> {
        self.type_of(value)?;
        let name = self.graph.intern(name);
        self.graph.set_name(value, Some(name));
        Ok(())
    }

    /// Adds any simple node. If `operands` hold no state, the builder adds those that `op` takes,
    /// and returns only the outputs that are not states.
    pub fn op(&mut self, mut op: Op, flags: Flags, operands: &[Value]) -> Result<Vec<Value>> {
        self.check_parts(&mut op)?;
        let mut inputs = self.bring_all(operands)?;
        let is_threaded = !inputs.iter().any(|&input| self.graph.ty(input).is_state());
        if is_threaded {
            let states = self.states_for(&op, operands.len())?;
            inputs.extend(self.bring_all(&states)?);
        }
        let (name, is_pure) = (op.name(), op.is_pure());
        let node = self.graph.try_add_op(self.place.region, op, &inputs);
        let node = node.map_err(|error| BuildError(format!("invalid `{name}`: {error}")))?;
        self.graph.set_flags(node, flags);
        self.finish(node, name, Ok(()))?;
        let mut outputs = self.graph.outputs(node).to_vec();
        if is_threaded && !is_pure {
            while let Some(state) = outputs.pop_if(|output| self.graph.ty(*output).is_state()) {
                *self.place.state(self.graph.ty(state)) = Some(state);
            }
        }
        Ok(outputs)
    }

    /// Adds a simple node with no flags, and returns its first output.
    pub fn value(&mut self, op: Op, operands: &[Value]) -> Result<Value> {
        let name = op.name();
        let first = self.op(op, Flags::empty(), operands)?.first().copied();
        first.ok_or_else(|| BuildError(format!("`{name}` gives no value")))
    }

    /// A constant of an integer or control type. `value` wraps to the type's width.
    pub fn int(&mut self, ty: Type, value: i128) -> Result<Value> {
        self.check_type(ty)?;
        match self.graph.types.width(ty).or(self.graph.types.arms(ty).map(|_| 32)) {
            Some(width) => self.constant(ty, Constant::Bits(Int::new(width, value))),
            None => Err(BuildError(format!("{} is not an integer", self.graph.types.display(ty)))),
        }
    }

    /// Any constant.
    pub fn constant(&mut self, ty: Type, constant: Constant) -> Result<Value> {
        self.value(Op::Const(ty, constant), &[])
    }

    /// Integer arithmetic that wraps.
    pub fn binary(&mut self, op: BinaryOp, a: Value, b: Value) -> Result<Value> {
        self.value(Op::Binary(op), &[a, b])
    }

    /// A comparison of integers or pointers.
    pub fn compare(&mut self, condition: Condition, a: Value, b: Value) -> Result<Value> {
        self.value(Op::Compare(condition), &[a, b])
    }

    /// `yes` if `condition` is true, and otherwise `no`.
    pub fn select(&mut self, condition: Value, yes: Value, no: Value) -> Result<Value> {
        self.value(Op::Select, &[condition, yes, no])
    }

    /// `value` converted to the type `to`.
    pub fn cast(&mut self, op: CastOp, value: Value, to: Type) -> Result<Value> {
        self.value(Op::Cast(op, to), &[value])
    }

    /// The address of a new local variable.
    pub fn alloca(&mut self, ty: Type) -> Result<Value> {
        self.value(Op::Alloca { ty, align: self.natural(ty)?.align }, &[])
    }

    /// The `ty` at `address`, which is aligned for it.
    pub fn load(&mut self, ty: Type, address: Value) -> Result<Value> {
        self.value(Op::Load(ty, self.natural(ty)?), &[address])
    }

    /// Writes `value` at `address`, which is aligned for it.
    pub fn store(&mut self, address: Value, value: Value) -> Result<()> {
        let op = Op::Store(self.natural(self.type_of(value)?)?);
        self.op(op, Flags::empty(), &[address, value]).map(drop)
    }

    /// Calls a function by its symbol's address, and returns its result. A call through any other
    /// pointer is an [`Op::Call`] with the type.
    pub fn call(&mut self, callee: Value, arguments: &[Value]) -> Result<Option<Value>> {
        self.type_of(callee)?;
        let declared = || Some(self.graph.symbol(self.graph.symbol_node(callee)?)?.ty);
        let ty = self.promised.get(&callee).copied().or_else(declared);
        let ty = ty.ok_or_else(|| {
            BuildError::new("the callee is not a symbol, so its type is not known")
        })?;
        let outputs = self.op(Op::Call(ty), Flags::empty(), &[&[callee], arguments].concat())?;
        Ok(outputs.first().copied())
    }

    fn natural(&self, ty: Type) -> Result<Access> {
        self.check_type(ty).map(|()| Access::plain(self.graph.types.align(ty) as u32))
    }

    fn states_for(&self, op: &Op, operands: usize) -> Result<Values> {
        let Place { mem, io, .. } = self.place;
        let states = match op {
            _ if op.is_pure() => return Ok(io.filter(|_| op.takes_anchor()).into_iter().collect()),
            Op::Alloca { .. } if operands == 0 => return Ok(Values::new()),
            Op::Alloca { .. } => &[mem][..],
            Op::Progress | Op::Unreachable => &[io.filter(|_| mem.is_some())],
            _ => &[mem, io],
        };
        let missing = || format!("`{}` needs states, and there are none here", op.name());
        states.iter().copied().collect::<Option<_>>().ok_or_else(|| BuildError(missing()))
    }

    fn type_of(&self, value: Value) -> Result<Type> {
        self.graph.check_value(value).map(|()| self.graph.ty(value))
    }

    fn check_type(&self, ty: Type) -> Result<()> {
        self.graph.types.check_interned(ty).map_err(BuildError)
    }

    /// The keys inside `op` must be this graph's before anything follows them.
    fn check_parts(&self, op: &mut Op) -> Result<()> {
        if matches!(*op, Op::Opaque(text, _) if !self.graph.has_name(text)) {
            return Err(BuildError::new("the name is not in the graph"));
        }
        op.stated_type().map_or(Ok(()), |ty| self.check_type(*ty))
    }

    /// What `value` is called in the current region.
    fn bring(&mut self, value: Value) -> Result<Value> {
        self.type_of(value)?;
        // Nothing can use the outputs of a node that is still being built.
        let is_safe = |graph: &Graph, node: Node| match self.open.contains(&node) {
            true => graph.producer(value) != Some(node),
            false => !graph.depends_on(value, node),
        };
        let routed = self.router.route_if(self.graph, value, self.place.region, is_safe);
        routed.ok_or_else(|| BuildError::new(OUT_OF_REACH))
    }

    fn bring_all(&mut self, values: &[Value]) -> Result<Values> {
        values.iter().map(|&value| self.bring(value)).collect()
    }

    /// Keeps `node` if it was built without an error and is valid, and otherwise removes it.
    fn finish<T>(&mut self, node: Node, what: &str, built: Result<T>) -> Result<T> {
        let invalid = |problem| BuildError(format!("invalid `{what}`: {problem}"));
        let checked =
            built.and_then(|built| check_node(self.graph, node).map_err(invalid).map(|()| built));
        if checked.is_err() {
            self.graph.remove_node(node);
            self.names = None;
        } else if self.graph.regions(node).is_empty() {
            self.graph.set_location(node, self.location);
        }
        checked
    }
}

pub(super) const OUT_OF_REACH: &str =
    "the value cannot be used here: it is in a region that has ended, or depends on this one";

pub(super) fn too_deep() -> BuildError {
    BuildError(format!("regions nest more than {} deep", limits::REGION_DEPTH))
}

impl Place {
    fn state(&mut self, ty: Type) -> &mut Option<Value> {
        if ty == Type::MEM { &mut self.mem } else { &mut self.io }
    }
}
