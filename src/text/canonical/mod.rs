//! The text for snapshots: it shows what a graph computes, and nothing of how it came about.
//!
//! A copy of the graph loses its lines, names and target's notes. Then `rank.rs` numbers its nodes
//! and ports by their structure alone, and all that has no order of its own is put in that one.

mod loads;
mod rank;

use super::print::print_portable;
use crate::ir::{Constant, Graph, Node, NodeKind, Op, Region, Use, Value};
use rank::{Part, Ranks};

/// Like [`print`](super::print()), for comparing graphs. The text does not depend on:
///
/// - the order of nodes that no edge orders, or of plain loads that directly follow each other;
/// - the order of symbols, entries, loop variables, a gamma's outputs and commutative operands;
/// - source lines, the names of values other than parameters, and which uses share a constant;
/// - the target: its layout, the module's notes, and attributes that only guide a code generator.
///
/// It can be parsed, but for storing a program it has lost too much.
///
/// ```
/// let text = |body: &str| {
///     let program = format!("rvsdg 1 lambda @f(%a: i8) -> i8 {{ {body} yield %r, %mem, %io }}");
///     rivus::text::parse("f.rvsdg", &program).map(|graph| rivus::text::canonical(&graph))
/// };
/// assert_eq!(
///     text("%x = add %a, 1  %y = mul %a, %a  %r = sub %x, %y")?,
///     text("%square = mul %a, %a  %next = add 1, %a  %r = sub %next, %square")?,
/// );
/// # Ok::<(), Box<rivus::Diagnostic>>(())
/// ```
pub fn canonical(graph: &Graph) -> String {
    let graph = &mut graph.clone();
    let nodes: Vec<Node> = graph.nodes_within(graph.root()).collect();
    nodes.iter().for_each(|&node| strip(graph, node));
    let runs = loads::unchain(graph, &nodes);

    let (ranks, regions) = (Ranks::new(graph), graph.regions_within(graph.root()));
    for node in graph.nodes_within(graph.root()).collect::<Vec<_>>() {
        sort_ports(graph, node, &ranks);
    }
    let mut exports: Vec<Value> = graph.results(graph.root()).collect();
    exports.sort_by_key(|&it| graph.symbol_node(it).map(|symbol| graph.symbol_name(symbol)));
    for (export, index) in exports.into_iter().zip(0..) {
        graph.set_origin(Use::Result(graph.root(), index), export);
    }
    let order = regions.into_iter().flat_map(|it| sort_nodes(graph, it, &ranks)).collect();
    loads::chain(graph, runs, order);
    nodes.into_iter().for_each(|node| rename(graph, node));
    print_portable(graph)
}

/// Takes from `node` what the text leaves out. Each use of a small constant gets its own.
fn strip(graph: &mut Graph, node: Node) {
    graph.set_location(node, None);
    graph.keep_portable_notes(node);
    let Some(Op::Const(_, constant)) = graph.op(node) else { return };
    if !matches!(constant, Constant::Bytes(_) | Constant::Elements(_)) {
        let value = graph.output(node, 0);
        for user in graph.users(value).iter().skip(1).copied().collect::<Vec<_>>() {
            let copy = graph.copy_node(node, graph.parent(node), &mut Default::default());
            graph.set_name(graph.output(copy, 0), None);
            graph.set_origin(user, graph.output(copy, 0));
        }
    }
}

fn sort_ports(graph: &mut Graph, node: Node, ranks: &Ranks) {
    if let Some(operands) = ranks.operands(node) {
        for (&operand, index) in operands.iter().zip(0..) {
            graph.set_origin(Use::Input(node, index), operand);
        }
    }
    if graph.regions(node).is_empty() {
        return;
    }
    let mut entries: Vec<usize> = (graph.is_gamma(node).into()..graph.inputs(node).len()).collect();
    let key = |graph: &Graph, value: Value, part: Part| {
        let name = graph.symbol_node(value).map(|symbol| graph.symbol_name(symbol).to_owned());
        (graph.ty(value).is_state(), name, ranks[part])
    };
    entries.sort_by_cached_key(|&it| key(graph, graph.input(node, it), Part::Entry(node, it)));
    graph.reorder_entries(node, &entries);
    if matches!(graph.kind(node), NodeKind::Gamma | NodeKind::Phi) {
        let mut exits: Vec<usize> = (0..graph.outputs(node).len()).collect();
        let outputs = graph.outputs(node);
        exits.sort_by_cached_key(|&it| key(graph, outputs[it], Part::Value(outputs[it])));
        graph.reorder_exits(node, &exits);
    }
}

/// Puts each node just ahead of the first that needs it, and returns them in that order.
fn sort_nodes(graph: &mut Graph, region: Region, ranks: &Ranks) -> Vec<Node> {
    let mut rest: Vec<Node> = graph.nodes(region).collect();
    rest.sort_by_key(|&node| (graph.symbol_name(node), ranks[Part::Node(node)]));
    let mut wanted: Vec<Node> = graph.results(region).filter_map(|it| graph.producer(it)).collect();
    if graph.holds_symbols(region) {
        wanted.clear();
    } else if graph.owner(region).is_some_and(|owner| graph.is_theta(owner)) && !wanted.is_empty() {
        // A body reads best with its test at the end.
        wanted.rotate_left(1);
    }
    for node in indexmap::IndexSet::<Node>::from_iter(wanted.into_iter().chain(rest)) {
        graph.move_node(node, region);
    }
    let order = graph.top_down(region);
    order.iter().for_each(|&node| graph.move_node(node, region));
    order
}

/// Calls each value after its operation, so that a new node renumbers only those of its kind.
fn rename(graph: &mut Graph, node: Node) {
    let call = |graph: &mut Graph, value: Value, name: &str, is_shown: bool| {
        let name = (is_shown && !graph.ty(value).is_state()).then(|| graph.intern(name));
        graph.set_name(value, name);
    };
    let name = match graph.kind(node) {
        NodeKind::Simple(op) => op.name(),
        NodeKind::Gamma => "chosen",
        _ => "last",
    };
    for output in graph.outputs(node).to_vec() {
        let least = usize::from(graph.constant(output).is_some());
        call(graph, output, name, graph.users(output).len() > least);
    }
    let is_function = matches!(graph.kind(node), NodeKind::Lambda(_));
    let arguments = graph.regions(node).iter().flat_map(|&region| graph.arguments(region));
    for argument in arguments.copied().collect::<Vec<_>>() {
        if !is_function || graph.outer(argument).is_some() || graph.ty(argument).is_state() {
            call(graph, argument, "var", graph.outer(argument).is_none());
        }
    }
}
