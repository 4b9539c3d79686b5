//! Cuts the top function out of its program, and optimizes it for hardware.

mod carry;
mod cells;
mod fields;
mod heads;
mod indirect;
mod refuse;
mod unroll;

use hashbrown::HashSet;

pub(super) use self::refuse::{Library, library};
use super::error::{Error, Result};
use super::{accept, symbol_name};
use crate::analysis::closed::check_symbols;
use crate::analysis::memory::{Pointers, touches};
use crate::ir::{Graph, Node, NodeKind, Traits, Type, Value};
use crate::passes::{CostModel, Level, Pass, Pipeline};

/// The most nodes that a function may have once every call is inlined.
const MOST_NODES: usize = 1 << 20;

/// How deeply calls through pointers may nest.
const MOST_INDIRECTIONS: usize = 4;

/// The passes that suit [`compile`](super::compile), which is right after any others too.
pub fn pipeline() -> Pipeline {
    let named = |names: &str| names.parse::<Pipeline>().expect("the passes are built in");
    let own = |name, summary, run| Pipeline::default().then(Pass::plain(name, summary, run));
    let steps = [
        own("fields", "splits accesses of whole structs", fields::run as fn(&mut Graph)),
        Pipeline::new(Level::O2),
        own("heads", "moves a load that every arm makes ahead of them", heads::run),
        named("cne, forward, dne, select, hoist, loop-cells, dse, fold, cne, dne"),
        own("unroll-logic", "unrolls short loops that then need no memory", unroll::run),
        named("fold, dne, promote, sccp, fold, globals, cne, forward, hoist, fold, cne, dne"),
        own("lazy-cells", "keeps the cells of a loop in registers", cells::run),
        named("promote, sccp, fold, forward, select, fold, cne, dne"),
        own("carry", "passes cells from one iteration to a later one", carry::run),
        named("fold, cne, dne"),
    ];
    let passes = steps.iter().flat_map(Pipeline::passes).cloned();
    let pipeline = passes.fold(Pipeline::default(), Pipeline::then);
    pipeline.cost_model(CostModel::Hardware).inline_all(MOST_NODES)
}

/// A copy of a valid `program` that holds only the function `top` and what it needs.
///
/// No two pointer parameters of `top` overlap in it. It exports the variables that other code can
/// reach: code that `main` calls or, if there is no `main`, any that the program exports. A
/// variable that the program exports, writes and never reads is exported too.
pub fn isolate(program: &Graph, top: &str) -> Result<Graph> {
    let function = find(program, top)?;
    let mut graph = program.clone();
    accept::link(&mut graph, function)?;
    let shared = shared_variables(&graph, function);
    let root = graph.root();
    graph.retain_results(root, |_| false);
    for node in shared.into_iter().chain([function]) {
        graph.push_result(root, outermost_address(&graph, node));
    }
    for node in graph.symbol_nodes() {
        if let Some(symbol) = graph.symbol_mut(node) {
            symbol.traits.remove(Traits::DISCARDABLE);
        }
    }
    separate_parameters(&mut graph, function);
    Pipeline::default().then("dne".parse().expect("the pass is built in")).run(&mut graph)?;
    Ok(graph)
}

/// Inlines what the passes have left, and refuses what no circuit can do.
pub(super) fn finish(graph: &mut Graph, top: &str) -> Result<Node> {
    accept::link(graph, find(graph, top)?)?;
    let pipeline: Pipeline = "inline, dne".parse().expect("the passes are built in");
    let pipeline = pipeline.inline_all(MOST_NODES);
    pipeline.run(graph)?;
    let function = find(graph, top)?;
    for _ in 0..MOST_INDIRECTIONS {
        if indirect::resolve(graph, function) {
            pipeline.run(graph)?;
        }
    }
    check_symbols(graph, function)?;
    refuse::check(graph, function).map(|()| function)
}

fn find(graph: &Graph, top: &str) -> Result<Node> {
    if graph.is_hardware() {
        return Err(Error::new(Graph::NOT_A_PROGRAM));
    }
    let is_function = |&node: &Node| matches!(graph.kind(node), NodeKind::Lambda(_));
    graph.find_symbol(top).filter(is_function).ok_or_else(|| {
        let functions = graph.symbol_nodes().into_iter().filter(is_function);
        let names: Vec<&str> = functions.map(|node| symbol_name(graph, node)).take(20).collect();
        let error = Error::new(format!("the program defines no function `{top}`"));
        match names.is_empty() {
            true => error.with_help("a `static` function that nothing calls is left out"),
            false => error.with_help(format!("it has {}", names.join(", "))),
        }
    })
}

/// The variables that can be reached without going through `top`.
fn shared_variables(graph: &Graph, top: Node) -> Vec<Node> {
    let mut pending: Vec<Node> = match graph.find_symbol("main") {
        Some(main) => vec![main],
        None => {
            graph.results(graph.root()).filter_map(|export| graph.symbol_node(export)).collect()
        }
    };
    let mut reached = HashSet::new();
    while let Some(node) = pending.pop() {
        if node != top && reached.insert(node) {
            pending.extend(graph.inputs(node).filter_map(|input| graph.symbol_node(input)));
        }
    }
    reached.extend(outputs(graph));
    let is_variable = |node: &Node| match graph.kind(*node) {
        NodeKind::Delta(symbol) => !symbol.traits.contains(Traits::CONSTANT),
        _ => false,
    };
    graph.symbol_nodes().into_iter().filter(|n| reached.contains(n) && is_variable(n)).collect()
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
        .collect()
}

/// What the root region calls the symbol of `node`, which may stand in a phi.
fn outermost_address(graph: &Graph, node: Node) -> Value {
    let address = graph.output(node, 0);
    let Some(phi) = graph.owner(graph.parent(node)) else { return address };
    let index = graph.results(graph.body(phi)).position(|result| result == address);
    graph.output(phi, index.expect("a phi gives each of its symbols"))
}

/// Makes each parameter `restrict`, since each is a memory of its own.
fn separate_parameters(graph: &mut Graph, function: Node) {
    let arguments = graph.arguments(graph.body(function));
    let count = arguments.len() - graph.inputs(function).len();
    let pointers: Vec<usize> =
        (0..count).filter(|&it| graph.ty(arguments[it]) == Type::PTR).collect();
    graph.restrict_parameters(function, &pointers);
}
