//! Gives every symbol an address, and every variable its first contents.

use std::cell::OnceCell;

use hashbrown::HashMap;

use super::host::{self, Host};
use crate::interp::code::Code;
use crate::interp::error::{Error, ErrorKind, Result, fail};
use crate::interp::image::Image;
use crate::interp::memory::{Memory, Role};
use crate::ir::{Builtin, Constant, Graph, Int, Node, NodeKind, Symbol, Traits, Type, Value, eval};

pub(in crate::interp) struct Program<'g> {
    pub graph: &'g Graph,
    pub functions: Vec<Function<'g>>,
    addresses: HashMap<Node, u64>,
}

pub(in crate::interp) struct Function<'g> {
    pub node: Node,
    pub name: &'g str,
    pub ty: Type,
    pub body: Body,
}

pub(in crate::interp) enum Body {
    /// It is compiled when it is first called.
    Defined(OnceCell<Code>),
    Builtin(Builtin),
    Host(Host),
    /// The hook at this index stands in.
    Intercepted(usize),
    Missing,
}

impl<'g> Program<'g> {
    /// Lays `graph` out in `memory`. Hooks stand in for the functions named in `intercepted`.
    pub fn link(
        graph: &'g Graph,
        memory: &mut Memory,
        intercepted: &[String],
    ) -> Result<Self, Error> {
        if graph.is_hardware() {
            return fail(ErrorKind::Unsupported, Graph::NOT_A_PROGRAM);
        }
        let layout = graph.types().layout();
        let (types, bits) = (graph.types(), layout.pointer_bits(0));
        let is_alike = |ty| !types.is_pointer(ty) || types.bits(ty) == Some(bits.into());
        if layout.is_big_endian() || !matches!(bits, 32 | 64) || !types.iter().all(is_alike) {
            let message =
                "only programs for little-endian targets with 32-bit or 64-bit pointers can be run";
            return fail(ErrorKind::Unsupported, message);
        }
        let mut program = Program { graph, functions: Vec::new(), addresses: HashMap::new() };
        let (mut aliases, mut deltas) = (Vec::new(), Vec::new());
        for node in graph.symbol_nodes() {
            let symbol = graph.symbol(node).expect("the node has a symbol");
            let address = match graph.kind(node) {
                NodeKind::Alias(_) => {
                    aliases.push(node);
                    continue;
                }
                _ if graph.types().signature(symbol.ty).is_some() => {
                    program.add_function(memory, node, symbol, intercepted)
                }
                NodeKind::Delta(_) => {
                    deltas.push((node, symbol.ty));
                    let is_constant = symbol.traits.contains(Traits::CONSTANT);
                    let role =
                        if is_constant { Role::Constant(node) } else { Role::Global(Some(node)) };
                    memory.allocate(role, graph.types().size(symbol.ty))
                }
                _ if let Some(stream) = host::ostream::stream(
                    memory,
                    graph.text(symbol.name),
                    Role::Global(Some(node)),
                ) =>
                {
                    stream
                }
                _ => match host::variable(graph.text(symbol.name)) {
                    Some(contents) => memory.allocate_bytes(Role::Global(Some(node)), &contents),
                    None if is_absent(graph, node) => Ok(0),
                    None => memory.allocate(Role::Missing(node), 0),
                },
            };
            program.addresses.insert(node, address.map_err(|error| error.at(graph, node))?);
        }
        program.resolve(aliases)?;
        for (node, ty) in deltas {
            let contents = program.initializer(node)?;
            memory.contents(program.addresses[&node]).put(graph.types(), ty, 0, &contents);
        }
        Ok(program)
    }

    /// The number that an address outside all functions stands for.
    pub fn address(&self, value: Value) -> Option<u64> {
        self.addresses.get(&self.graph.symbol_node(value)?).copied()
    }

    fn add_function(
        &mut self,
        memory: &mut Memory,
        node: Node,
        symbol: &Symbol,
        intercepted: &[String],
    ) -> Result<u64, Error> {
        let (graph, name) = (self.graph, self.graph.text(symbol.name));
        let body = match graph.kind(node) {
            _ if let Some(hook) = intercepted.iter().rposition(|other| other == name) => {
                Body::Intercepted(hook)
            }
            NodeKind::Lambda(_) => Body::Defined(OnceCell::new()),
            _ if let Some(builtin) = Builtin::imported_by(graph, node) => Body::Builtin(builtin),
            NodeKind::Import(_) if let Some(host) = host::function(name) => Body::Host(host),
            _ if is_absent(graph, node) => return Ok(0),
            _ => Body::Missing,
        };
        self.functions.push(Function { node, name, ty: symbol.ty, body });
        memory.allocate(Role::Function(self.functions.len() - 1), 0)
    }

    /// Within a phi, an alias may stand before the one that it names.
    fn resolve(&mut self, mut aliases: Vec<Node>) -> Result<(), Error> {
        while let Some(&first) = aliases.first() {
            let waiting = aliases.len();
            for alias in std::mem::take(&mut aliases) {
                if self.graph.inputs(alias).any(|input| self.address(input).is_none()) {
                    aliases.push(alias);
                    continue;
                }
                let address = self.initializer(alias)?.as_bits().and_then(Int::to_u64);
                self.addresses.insert(alias, address.unwrap_or(0));
            }
            if aliases.len() == waiting {
                return Err(
                    Error::new(ErrorKind::Trap, "aliases name each other").at(self.graph, first)
                );
            }
        }
        Ok(())
    }

    fn initializer(&self, symbol: Node) -> Result<Constant, Error> {
        initializer(self.graph, symbol, |input| self.address(input).unwrap_or(0))
    }
}

/// What the region of a delta or alias gives, if each of its inputs has this `address`.
fn initializer(
    graph: &Graph,
    symbol: Node,
    address: impl Fn(Value) -> u64,
) -> Result<Constant, Error> {
    let body = graph.body(symbol);
    let bits = graph.types().layout().pointer_bits(0);
    let address = |input| Constant::Bits(Int::new(bits, address(input).into()));
    let mut known: HashMap<Value, Constant> =
        graph.arguments(body).iter().copied().zip(graph.inputs(symbol).map(address)).collect();
    for node in graph.top_down(body) {
        let operands = graph.inputs(node).filter(|&input| !graph.ty(input).is_state());
        let operands: Vec<&Constant> = operands.map(|input| &known[&input]).collect();
        let outputs = eval::evaluate(graph, node, &operands);
        let outputs = outputs.map_err(|fault| Error::from(fault).at(graph, node))?;
        known.extend(graph.outputs(node).iter().copied().zip(outputs));
    }
    Ok(known[&graph.result(body, 0)].clone())
}

/// The bytes that a delta starts with, if each of its inputs has this `address`.
pub(crate) fn initial_bytes(
    graph: &Graph,
    delta: Node,
    address: impl Fn(Value) -> u64,
) -> Result<Vec<u8>, Error> {
    let ty = graph.ty(graph.result(graph.body(delta), 0));
    Ok(Image::of(graph.types(), ty, &initializer(graph, delta, address)?).bytes)
}

/// A weak import that nothing defines is null.
fn is_absent(graph: &Graph, node: Node) -> bool {
    let NodeKind::Import(symbol) = graph.kind(node) else { return false };
    symbol.traits.contains(Traits::INTERPOSABLE)
}
