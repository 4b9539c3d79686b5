//! Nodes that hold regions: making them, and how their inner and outer ports correspond.

use slotmap::Key;

use super::{Def, Graph, Node, NodeKind, Op, Region, Symbol, Type, Use, Value};

/// The four ports of one variable of a theta.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LoopVar {
    /// The index among the theta's inputs, arguments and outputs.
    pub index: usize,
    /// What it starts as, outside the loop.
    pub initial: Value,
    /// What it is when an iteration starts.
    pub argument: Value,
    /// What it is when an iteration ends.
    pub next: Value,
    /// What it is after the loop.
    pub output: Value,
}

impl LoopVar {
    /// Whether the body passes the variable on untouched.
    pub fn is_invariant(&self) -> bool {
        self.next == self.argument
    }
}

impl Graph {
    /// Adds a gamma with an empty arm for each value of `predicate`.
    pub(crate) fn add_gamma(&mut self, region: Region, predicate: Value) -> Node {
        let arms = self.types.arms(self.ty(predicate)).expect("the value is a predicate");
        let gamma = self.add_node(region, NodeKind::Gamma, arms as usize);
        self.push_input(gamma, predicate);
        gamma
    }

    /// Adds an empty theta. It is valid once [`Graph::set_repeat`] has been called.
    pub(crate) fn add_theta(&mut self, region: Region) -> Node {
        let theta = self.add_node(region, NodeKind::Theta, 1);
        self.push_result(self.body(theta), Value::null());
        theta
    }

    /// Adds a function with its parameters and states. The caller pushes the results.
    pub(crate) fn add_lambda(&mut self, region: Region, symbol: Symbol) -> Node {
        let params =
            self.types.signature(symbol.ty).expect("the symbol is a function").params.clone();
        let lambda = self.add_symbol(region, NodeKind::Lambda, symbol);
        for ty in params.into_iter().chain([Type::MEM, Type::IO]) {
            self.push_argument(self.body(lambda), ty);
        }
        lambda
    }

    /// Adds a delta, alias, import or foreign node. The caller pushes a region's result.
    pub(crate) fn add_symbol(
        &mut self,
        region: Region,
        kind: fn(Box<Symbol>) -> NodeKind,
        symbol: Symbol,
    ) -> Node {
        let (pointer, kind) = (symbol.pointer, kind(Box::new(symbol)));
        let has_body = !matches!(kind, NodeKind::Import(_) | NodeKind::Foreign(_));
        let node = self.add_node(region, kind, has_body.into());
        self.push_output(node, pointer);
        node
    }

    /// Adds a phi for symbols with these pointer types. The caller pushes the results.
    pub(crate) fn add_phi(&mut self, region: Region, pointers: &[Type]) -> Node {
        let phi = self.add_node(region, NodeKind::Phi, 1);
        for &ty in pointers {
            self.push_argument(self.body(phi), ty);
            self.push_output(phi, ty);
        }
        phi
    }

    /// Passes `origin` into every region of `node`, and returns the new input's index. For a theta
    /// this is a loop variable, invariant until [`Graph::set_next`].
    pub(crate) fn add_entry(&mut self, node: Node, origin: Value) -> usize {
        let (ty, name) = (self.ty(origin), self.name(origin));
        self.push_input(node, origin);
        for index in 0..self.regions(node).len() {
            let region = self.regions(node)[index];
            let argument = self.push_argument(region, ty);
            self.set_name(argument, name);
            if self.is_theta(node) {
                self.push_result(region, argument);
                self.push_output(node, ty);
            }
        }
        self.inputs(node).len() - 1
    }

    /// Adds an output to a gamma, from one value of each arm.
    pub(crate) fn add_exit(&mut self, gamma: Node, results: &[Value]) -> Value {
        for (index, &result) in results.iter().enumerate() {
            self.push_result(self.regions(gamma)[index], result);
        }
        self.push_output(gamma, self.ty(results[0]))
    }

    /// Sets the condition on which a theta repeats.
    pub(crate) fn set_repeat(&mut self, theta: Node, condition: Value) {
        self.set_origin(Use::Result(self.body(theta), 0), condition);
    }

    /// Sets what a loop variable is when an iteration ends.
    pub(crate) fn set_next(&mut self, theta: Node, index: usize, next: Value) {
        self.set_origin(Use::Result(self.body(theta), index as u32 + 1), next);
    }

    /// Whether `node` is a choice.
    pub fn is_gamma(&self, node: Node) -> bool {
        matches!(self.kind(node), NodeKind::Gamma)
    }

    /// Whether `node` is a loop.
    pub fn is_theta(&self, node: Node) -> bool {
        matches!(self.kind(node), NodeKind::Theta)
    }

    /// Whether `region` is the root or a phi's.
    pub(crate) fn holds_symbols(&self, region: Region) -> bool {
        self.owner(region).is_none_or(|owner| matches!(self.kind(owner), NodeKind::Phi))
    }

    /// The argument of `region` that receives its owner's entry at `input`.
    pub(crate) fn entry_argument(&self, region: Region, input: usize) -> Value {
        let owner = self.owner(region).expect("the root has no entries");
        let arguments = self.arguments(region);
        arguments[arguments.len() + input - self.inputs(owner).len()]
    }

    /// The node and input index that an argument enters through. Parameters and recursion
    /// variables have none.
    pub fn entry_input(&self, argument: Value) -> Option<(Node, usize)> {
        let Def::Argument(region, index) = self.def(argument) else { return None };
        let owner = self.owner(region)?;
        let input = (index as usize + self.inputs(owner).len())
            .checked_sub(self.arguments(region).len())?;
        Some((owner, input))
    }

    /// The condition on which a theta repeats.
    pub fn repeat(&self, theta: Node) -> Value {
        self.result(self.body(theta), 0)
    }

    /// One variable of a theta.
    pub fn loop_var(&self, theta: Node, index: usize) -> LoopVar {
        let body = self.body(theta);
        LoopVar {
            index,
            initial: self.input(theta, index),
            argument: self.arguments(body)[index],
            next: self.result(body, index + 1),
            output: self.output(theta, index),
        }
    }

    /// All variables of a theta. Any other node has none.
    pub fn loop_vars(&self, theta: Node) -> impl ExactSizeIterator<Item = LoopVar> {
        let count = if self.is_theta(theta) { self.inputs(theta).len() } else { 0 };
        (0..count).map(move |index| self.loop_var(theta, index))
    }

    /// The value one region further out that `value` always equals, if it is merely passed in.
    pub fn outer(&self, value: Value) -> Option<Value> {
        let (node, input) = self.entry_input(value)?;
        let varies = self.is_theta(node) && !self.loop_var(node, input).is_invariant();
        (!varies).then(|| self.input(node, input))
    }

    /// The node with the symbol whose address `value` is, through entries and phi nodes.
    pub fn symbol_node(&self, value: Value) -> Option<Node> {
        let value = self.source(value);
        let (node, index) = match self.def(value) {
            Def::Output(node, _) if self.symbol(node).is_some() => return Some(node),
            Def::Output(node, index) => (node, index),
            Def::Argument(region, index) => (self.owner(region)?, index),
        };
        let is_phi = matches!(self.kind(node), NodeKind::Phi);
        is_phi.then(|| {
            self.producer(self.regions[self.body(node)].results.get(index as usize)?.origin)
        })?
    }

    /// The node with the symbol that a direct call calls.
    pub fn callee(&self, call: Node) -> Option<Node> {
        let Op::Call(_) = self.op(call)? else { return None };
        self.symbol_node(self.input(call, 0))
    }

    /// Every node that has a symbol, each after those that it uses unless they are recursive.
    pub fn symbol_nodes(&self) -> Vec<Node> {
        let mut nodes = Vec::new();
        for node in self.top_down(self.root()) {
            match self.kind(node) {
                NodeKind::Phi => nodes.extend(self.top_down(self.body(node))),
                _ => nodes.push(node),
            }
        }
        nodes.retain(|&node| self.symbol(node).is_some());
        nodes
    }

    /// The name of the symbol that `node` has, or nothing.
    pub(crate) fn symbol_name(&self, node: Node) -> &str {
        self.symbol(node).map_or("", |symbol| self.text(symbol.name))
    }

    /// Whether `node` has a symbol with the type of a function.
    pub(crate) fn is_function(&self, node: Node) -> bool {
        self.symbol(node).is_some_and(|symbol| self.types.signature(symbol.ty).is_some())
    }

    /// The node with the symbol called `name`.
    pub fn find_symbol(&self, name: &str) -> Option<Node> {
        let is_named =
            |&node: &Node| self.symbol(node).is_some_and(|symbol| self.text(symbol.name) == name);
        self.symbol_nodes().into_iter().find(is_named)
    }
}
