//! Cuts the top function out of its program, and optimizes it for hardware.

mod carry;
mod cells;
mod fields;
mod heads;
mod indirect;
mod refuse;
mod unroll;

use hashbrown::HashSet;

pub(super) use self::refuse::{Library, PRINTERS, library};
use super::error::{Error, Result};
use super::symbol_name;
use crate::analysis::memory::{Pointers, touches};
use crate::ir::{Graph, Node, NodeKind, Op, Traits, Type, TypeKind, Use, Value};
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
    let shared = shared_variables(&graph, function);
    let root = graph.root();
    graph.retain_results(root, |_| false);
    for node in shared.into_iter().chain([function]) {
        graph.push_result(root, outermost_address(&graph, node));
    }
    for node in graph.symbol_nodes() {
        if matches!(graph.kind(node), NodeKind::Lambda(_)) {
            copy_parameters(&mut graph, node);
        }
        if let Some(symbol) = graph.symbol_mut(node) {
            symbol.traits.remove(Traits::INTERPOSABLE | Traits::DISCARDABLE);
        }
    }
    separate_parameters(&mut graph, function);
    Pipeline::default().then("dne".parse().expect("the pass is built in")).run(&mut graph)?;
    Ok(graph)
}

/// Inlines what the passes have left, and refuses what no circuit can do.
pub(super) fn finish(graph: &mut Graph, top: &str) -> Result<Node> {
    find(graph, top)?;
    let pipeline: Pipeline = "inline, dne".parse().expect("the passes are built in");
    let pipeline = pipeline.inline_all(MOST_NODES);
    pipeline.run(graph)?;
    let function = find(graph, top)?;
    for _ in 0..MOST_INDIRECTIONS {
        if indirect::resolve(graph, function) {
            pipeline.run(graph)?;
        }
    }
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

/// Spells out the copy that a struct passed by value stands for, so that its function can be
/// inlined.
fn copy_parameters(graph: &mut Graph, function: Node) {
    let read = |(key, size): (&str, &str)| {
        let index = key.strip_prefix("param.")?.strip_suffix(".byval")?.parse::<usize>().ok()?;
        Some((index, size.parse::<u32>().ok()?))
    };
    let body = graph.body(function);
    let count = graph.arguments(body).iter().take_while(|&&a| !graph.ty(a).is_state()).count();
    let mut copied: Vec<_> = graph.read_notes(graph.notes(function)).filter_map(read).collect();
    copied
        .retain(|&(index, _)| index < count && graph.ty(graph.arguments(body)[index]) == Type::PTR);
    for (index, size) in copied {
        let (parameter, memory) = (graph.arguments(body)[index], graph.arguments(body)[count]);
        let users: [Vec<Use>; 2] = [parameter, memory].map(|value| graph.users(value).to_vec());
        let ty = graph.types_mut().intern(TypeKind::Array(size.into(), Type::I8));
        let copy = graph.add_value(body, Op::Alloca { ty, align: 8 }, &[]);
        graph.set_name(copy, graph.name(parameter));
        let length = graph.add_int(body, Type::I64, size.into());
        let op = Op::MemCopy { overlap: false, volatile: false };
        let filled = graph.add_value(body, op, &[copy, parameter, length, memory]);
        for (users, origin) in users.into_iter().zip([copy, filled]) {
            users.into_iter().for_each(|user| graph.set_origin(user, origin));
        }
        let symbol = graph.symbol_mut(function).expect("a function has a symbol");
        symbol.traits.remove(Traits::FIXED_FRAME | Traits::NO_READ | Traits::NO_WRITE);
    }
}

/// Makes each parameter `restrict`, since each is a memory of its own.
fn separate_parameters(graph: &mut Graph, function: Node) {
    let keys: Vec<String> = (0..graph.arguments(graph.body(function)).len())
        .filter(|&index| graph.ty(graph.arguments(graph.body(function))[index]) == Type::PTR)
        .map(|index| format!("param.{index}"))
        .collect();
    let others =
        graph.read_notes(graph.notes(function)).filter(|(key, _)| !key.starts_with("param."));
    let others: Vec<(String, String)> = others.map(|(k, text)| (k.into(), text.into())).collect();
    let notes: Vec<(&str, &str)> = (others.iter().map(|(key, text)| (&**key, &**text)))
        .chain(keys.iter().map(|key| (&**key, "noalias")))
        .collect();
    let notes = graph.intern_notes(&notes);
    graph.set_notes(function, notes);
}
