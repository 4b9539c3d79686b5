//! Which variables other code can reach, and how.
//!
//! That follows from linkage, so code that could stand in another file, as a test bench does,
//! changes nothing by standing in this one.

use hashbrown::HashSet;

use crate::analysis::memory::{Pointers, touches};
use crate::hls::memory::{Reach, has_initial_value};
use crate::hls::symbol_name;
use crate::ir::{Graph, Node, NodeKind, Traits, TypeKind, Value};

/// What a program lets code other than its top function do.
pub(super) struct Exposure {
    /// The symbols that such code can get to.
    pub open: HashSet<Node>,
    /// Those of them that are more than the state of a function which the top one calls.
    public: HashSet<Node>,
}

impl Exposure {
    pub fn new(graph: &Graph, top: Node) -> Exposure {
        let exports: Vec<Node> = match symbol_name(graph, top) {
            "main" => outputs(graph),
            _ => {
                graph.results(graph.root()).filter_map(|export| graph.symbol_node(export)).collect()
            }
        };
        let own = reached(graph, vec![top], |_| true);
        let is_helper = |node: Node| own.contains(&node) && !is_variable(graph, node);
        // The static local of an inline function is exported only so that there is one of it.
        let is_meant = |&node: &Node| {
            graph.symbol(node).is_some_and(|symbol| !symbol.traits.contains(Traits::DISCARDABLE))
        };
        let meant = exports.iter().copied().filter(is_meant).collect();
        Exposure {
            public: reached(graph, meant, |node| !is_helper(node)),
            open: reached(graph, exports, |node| node != top),
        }
    }

    /// The variables that such code may write.
    pub fn variables(&self, graph: &Graph) -> Vec<Node> {
        let is_writable = |node: &Node| match graph.kind(*node) {
            NodeKind::Delta(symbol) => !symbol.traits.contains(Traits::CONSTANT),
            _ => false,
        };
        graph
            .symbol_nodes()
            .into_iter()
            .filter(|n| self.open.contains(n) && is_writable(n))
            .collect()
    }

    /// The way to one of those. A public array or struct of zeros is for data that passes through,
    /// and stays outside. The circuit holds any other, and so its initial value.
    pub fn reach(&self, graph: &Graph, variable: Node) -> Reach {
        let ty = graph.symbol(variable).map(|symbol| graph.types().kind(symbol.ty));
        let is_buffer = matches!(ty, Some(TypeKind::Array(..) | TypeKind::Struct(_)))
            && !has_initial_value(graph, variable);
        if is_buffer && self.public.contains(&variable) { Reach::Port } else { Reach::Hosted }
    }
}

/// Whether `node` defines or imports a variable or a constant.
pub(super) fn is_variable(graph: &Graph, node: Node) -> bool {
    match graph.kind(node) {
        NodeKind::Delta(_) => true,
        NodeKind::Import(symbol) => graph.types().signature(symbol.ty).is_none(),
        _ => false,
    }
}

/// The symbols that those `pending` lead to, by way of those that `enters` lets in.
fn reached(graph: &Graph, mut pending: Vec<Node>, enters: impl Fn(Node) -> bool) -> HashSet<Node> {
    let mut reached = HashSet::new();
    while let Some(node) = pending.pop() {
        if enters(node) && reached.insert(node) {
            pending.extend(graph.inputs(node).filter_map(|input| graph.symbol_node(input)));
        }
    }
    reached
}

/// The exported variables that the program writes and never reads: they are for other code.
fn outputs(graph: &Graph) -> Vec<Node> {
    let pointers = Pointers::new(graph);
    let accesses = graph.nodes_within(graph.root()).flat_map(|node| touches(graph, node));
    let targets: HashSet<_> =
        accesses.map(|touch| (pointers.target(touch.pointer), touch.reads)).collect();
    let is_output = |&export: &Value| {
        let mut own =
            targets.iter().filter(|(target, _)| target.may_overlap(pointers.target(export)));
        own.clone().next().is_some() && own.all(|&(_, reads)| !reads)
    };
    graph
        .results(graph.root())
        .filter(is_output)
        .filter_map(|export| graph.symbol_node(export))
        .filter(|&node| is_variable(graph, node))
        .collect()
}
