//! Recognizes calls of the C library, and adds new ones.

use crate::ir::{
    Attribute, Graph, Library, Node, NodeKind, Op, Router, Symbol, Type, Value, Values,
};
use crate::passes::attributes::is_plain_call;
use crate::passes::motion::replace;

/// The library function that `call` calls, unless the program doubts that it is the library's.
pub(super) fn library(graph: &Graph, call: Node) -> Option<(Library, &str)> {
    let callee = graph.callee(call)?;
    let function = Library::imported_by(graph, callee)?;
    let is_doubted =
        [call, callee].iter().any(|&it| graph.attributes(it).has(Attribute::NoBuiltin))
            || graph.may_have(|it| matches!(it, Attribute::NoBuiltins(_)));
    let is_as_declared = graph.op(call) == Some(&Op::Call(graph.symbol(callee)?.ty));
    (!is_doubted && is_as_declared && is_plain_call(graph, call))
        .then(|| (function, graph.symbol_name(callee)))
}

/// What `call` passes, without its states.
pub(super) fn arguments(graph: &Graph, call: Node) -> Values {
    graph.inputs(call).skip(1).filter(|&it| !graph.ty(it).is_state()).collect()
}

/// What `call` returns, if anything.
pub(super) fn result(graph: &Graph, call: Node) -> Option<Value> {
    Some(graph.output(call, 0)).filter(|&it| !graph.ty(it).is_state())
}

/// The code that takes the place of a call, as it is built.
pub(super) struct Replacement<'a> {
    pub graph: &'a mut Graph,
    call: Node,
    memory: Value,
    io: Value,
}

impl<'a> Replacement<'a> {
    pub(super) fn of(graph: &'a mut Graph, call: Node) -> Self {
        let [memory, io] = [2, 1].map(|it| graph.input(call, graph.inputs(call).len() - it));
        Replacement { graph, call, memory, io }
    }

    pub(super) fn int(&mut self, ty: Type, number: i128) -> Value {
        self.graph.add_int(self.graph.parent(self.call), ty, number)
    }

    pub(super) fn add(&mut self, op: Op, operands: &[Value]) -> Node {
        let node = self.graph.add_op(self.graph.parent(self.call), op, operands);
        self.graph.set_location(node, self.graph.location(self.call));
        node
    }

    pub(super) fn copy(&mut self, to: Value, from: Value, length: usize) {
        let length = self.int(Type::I64, length as i128);
        let op = Op::MemCopy { overlap: false, volatile: false };
        let copy = self.add(op, &[to, from, length, self.memory, self.io]);
        self.memory = self.graph.output(copy, 0);
    }

    /// The address of `symbol`, a node of the root.
    pub(super) fn address(&mut self, symbol: Node) -> Value {
        let (address, region) = (self.graph.output(symbol, 0), self.graph.parent(self.call));
        Router::default().route(self.graph, address, region).expect("the root is around all")
    }

    /// Calls the function that `import` declares, and returns its result.
    pub(super) fn call(&mut self, import: Node, arguments: &[Value]) -> Value {
        let ty = self.graph.symbol(import).expect("an import has a symbol").ty;
        let operands = [&[self.address(import)], arguments, &[self.memory, self.io]].concat();
        let call = self.add(Op::Call(ty), &operands);
        [self.memory, self.io] = [1, 2].map(|index| self.graph.output(call, index));
        self.graph.output(call, 0)
    }

    pub(super) fn finish(self, result: Option<Value>) {
        let outputs: Values = result.into_iter().chain([self.memory, self.io]).collect();
        replace(self.graph, self.call, &outputs);
    }
}

/// The declaration of a library function, which is added if need be. There is none if the program
/// has something else under that name.
pub(super) fn import(graph: &mut Graph, name: &str, params: &[Type], result: Type) -> Option<Node> {
    let ty = graph.types_mut().function(params, Some(result));
    let Some(known) = graph.find_symbol(name) else {
        let symbol = Symbol::new(graph.intern(name), ty);
        return Some(graph.add_symbol(graph.root(), NodeKind::Import, symbol));
    };
    let is_library = matches!(graph.kind(known), NodeKind::Import(it) if it.ty == ty)
        && !graph.attributes(known).has(Attribute::NoBuiltin);
    is_library.then_some(known)
}
