//! Copies a function for a function that it is given and calls in a loop, such as a sort for its
//! order.
//!
//! The copy calls that function directly, so it can be inlined there. Callers come first, and a
//! copy counts as one, so the function is followed through any number of calls.

use hashbrown::HashMap;

use super::attributes::is_plain_call;
use super::cost::copy_cost;
use super::link::fresh_name;
use crate::analysis::calls::known_callee;
use crate::ir::{Graph, Node, NodeKind, Op, Router, Substitution, Traits, Use, Value};

/// The most that all copies may cost together.
const BUDGET: usize = 4000;

pub(super) fn run(graph: &mut Graph, functions: &[Node]) {
    let mut called = Called::new();
    functions.iter().for_each(|&function| note_calls(graph, function, &mut called));
    if !called.values().any(|&is_in_loop| is_in_loop) {
        return;
    }
    let (copies, router, pending) = (HashMap::new(), Router::default(), functions.to_vec());
    let mut specializer = Specializer { graph, called, copies, router, pending, budget: BUDGET };
    while let Some(function) = specializer.pending.pop() {
        specializer.visit(function);
    }
}

/// The parameters that are called, here or further down, and whether that may be in a loop.
type Called = HashMap<Value, bool>;

fn note_calls(graph: &Graph, function: Node, called: &mut Called) {
    let body = graph.body(function);
    let mut pending = vec![(body, false)];
    while let Some((region, is_in_loop)) = pending.pop() {
        for node in graph.nodes(region) {
            let inner = graph.regions(node).iter();
            pending.extend(inner.map(|&it| (it, is_in_loop || graph.is_theta(node))));
            for (operand, is_repeated) in called_operands(graph, node, called) {
                let source = graph.source(operand);
                if graph.producer(source).is_none() && graph.region_of(source) == body {
                    *called.entry(source).or_default() |= is_in_loop || is_repeated;
                }
            }
        }
    }
}

/// The operands that `node` calls or has called, and whether that may be in a loop of its callee.
fn called_operands(graph: &Graph, node: Node, called: &Called) -> Vec<(Value, bool)> {
    if !matches!(graph.op(node), Some(Op::Call(_))) {
        return Vec::new();
    }
    let Some(callee) = known_callee(graph, node) else {
        return vec![(graph.input(node, 0), false)];
    };
    let passed = graph.inputs(node).skip(1).zip(graph.arguments(graph.body(callee)));
    passed.filter_map(|(operand, parameter)| Some((operand, *called.get(parameter)?))).collect()
}

/// A function, the index of a parameter, and the function that it gets there.
type Case = (Node, usize, Node);

struct Specializer<'a> {
    graph: &'a mut Graph,
    called: Called,
    copies: HashMap<Case, Option<Node>>,
    router: Router,
    /// The functions whose calls are yet to be visited.
    pending: Vec<Node>,
    budget: usize,
}

impl Specializer<'_> {
    fn visit(&mut self, function: Node) {
        let nodes = self.graph.nodes_within(self.graph.body(function));
        let cases: Vec<(Node, Case)> = nodes.filter_map(|it| Some((it, self.case(it)?))).collect();
        for (call, case) in cases {
            let copy = self.copies.get(&case).copied().unwrap_or_else(|| self.copy(case));
            self.copies.insert(case, copy);
            if let Some(copy) = copy {
                let (address, region) = (self.graph.output(copy, 0), self.graph.parent(call));
                let address = self.router.route(self.graph, address, region).expect("it is global");
                self.graph.set_origin(Use::Input(call, 0), address);
            }
        }
    }

    /// Neither function may be recursive, or the copy might depend on its own caller.
    fn case(&self, call: Node) -> Option<Case> {
        let graph = &*self.graph;
        let is_plain = |&function: &Node| {
            matches!(graph.kind(function), NodeKind::Lambda(_))
                && graph.parent(function) == graph.root()
        };
        let callee = known_callee(graph, call).filter(is_plain)?;
        let passed = graph.inputs(call).skip(1).zip(graph.arguments(graph.body(callee)));
        let mut busy = passed.enumerate().filter(|(_, it)| self.called.get(it.1) == Some(&true));
        busy.find_map(|(index, (operand, _))| {
            Some((callee, index, graph.symbol_node(operand).filter(is_plain)?))
        })
        .filter(|_| is_plain_call(graph, call))
    }

    fn copy(&mut self, (callee, index, given): Case) -> Option<Node> {
        let graph = &mut *self.graph;
        let is_fixed = graph.symbol(callee)?.traits.contains(Traits::FIXED_FRAME);
        // The linker takes or leaves the members of a comdat together.
        let is_grouped = graph.read_notes(graph.notes(callee)).any(|it| it.1.contains("comdat"));
        let is_slot = |&node: &Node| matches!(graph.op(node), Some(Op::Alloca { .. }));
        let code = graph.nodes(graph.body(callee)).filter(|node| !is_slot(node));
        self.budget -= copy_cost(graph, code, self.budget).filter(|_| !is_fixed && !is_grouped)?;

        let name = fresh_name(graph, graph.symbol_name(callee));
        let copy = graph.copy_node(callee, graph.root(), &mut Substitution::new());
        let name = graph.intern(&name);
        graph.symbol_mut(copy).expect("a function has a symbol").name = name;
        let body = graph.body(copy);
        let address = self.router.route(graph, graph.output(given, 0), body).expect("it is global");
        graph.divert(graph.arguments(body)[index], address);
        self.pending.push(copy);
        Some(copy)
    }
}
