//! Checks that a graph is well formed.
//!
//! - *Edges*: every use has an origin in its own region, and is among that origin's users.
//! - *Order*: no region has a cycle.
//! - *Types*: operands suit their operation, a `gep`'s indices follow its type, and alignments are
//!   powers of two.
//! - *Structure*: the ports inside and outside a node correspond, as [`NodeKind`] describes.
//! - *Placement*: symbols and phi nodes stand in the root or a phi, and nothing else does; the
//!   region of a delta or alias holds only pure operations.
//! - *Symbols*: names are unique, and exports and a phi's results are addresses of symbols.

#[cfg(test)]
mod tests;

use std::fmt;

use hashbrown::HashSet;

use super::graph::Port;
use super::typing::{is_data, output_types};
use super::{Graph, Node, NodeKind, Op, Region, SourceLine, Type, Use, Value};

/// A broken invariant, and where it is broken.
#[derive(Clone, Debug, thiserror::Error)]
pub struct VerifyError {
    problem: String,
    place: String,
    node: Option<Node>,
    line: Option<SourceLine>,
}

impl VerifyError {
    /// What is wrong.
    pub fn problem(&self) -> &str {
        &self.problem
    }

    /// The node at fault, unless it is the root region.
    pub fn node(&self) -> Option<Node> {
        self.node
    }
}

impl fmt::Display for VerifyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.problem)?;
        self.line.iter().try_for_each(|line| write!(f, " (from {line})"))
    }
}

type Check = Result<(), String>;

/// Reports the first invariant that `graph` breaks.
pub fn verify(graph: &Graph) -> Result<(), VerifyError> {
    let regions = graph.regions_within(graph.root());
    let at =
        |node: Option<Node>, check: Check| check.map_err(|problem| locate(graph, node, problem));
    // The later checks follow edges, so those must all be sound first.
    for &region in &regions {
        let results = &graph.regions[region].results;
        at(graph.owner(region), edges(graph, region, results, |i| Use::Result(region, i)))?;
        for node in graph.nodes(region) {
            at(
                Some(node),
                edges(graph, region, &graph.nodes[node].inputs, |i| Use::Input(node, i)),
            )?;
        }
    }
    let mut names = HashSet::new();
    for &region in &regions {
        let mut done = HashSet::new();
        for node in graph.top_down(region) {
            let ready =
                graph.inputs(node).filter_map(|v| graph.producer(v)).all(|n| done.contains(&n));
            done.insert(node);
            at(Some(node), require(ready, "it depends on its own output"))?;
            at(Some(node), check_node(graph, node))?;
            let unique = graph.symbol(node).is_none_or(|symbol| names.insert(symbol.name));
            at(Some(node), require(unique, "another symbol has the same name"))?;
        }
    }
    let are_symbols = graph.results(graph.root()).all(|export| graph.symbol_node(export).is_some());
    at(None, require(are_symbols, "an export is not a symbol"))
}

/// The invariants that concern one node, whose edges are sound.
pub(super) fn check_node(graph: &Graph, node: Node) -> Check {
    placement(graph, node)?;
    ports(graph, node)?;
    let align = match graph.op(node) {
        Some(&Op::Alloca { align, .. }) => align,
        Some(
            Op::Load(_, access)
            | Op::Store(access)
            | Op::AtomicRmw(_, access)
            | Op::CompareExchange { access, .. },
        ) => access.align,
        _ => graph.symbol(node).map_or(1, |symbol| symbol.align.max(1)),
    };
    require(align.is_power_of_two(), "its alignment must be a power of two")
}

fn require(holds: bool, problem: &str) -> Check {
    if holds { Ok(()) } else { Err(problem.to_owned()) }
}

fn edges(graph: &Graph, region: Region, ports: &[Port], user: impl Fn(u32) -> Use) -> Check {
    for (port, index) in ports.iter().zip(0..) {
        let problem = if !graph.has_value(port.origin) {
            "has no origin"
        } else if graph.region_of(port.origin) != region {
            "comes from another region"
        } else if graph.users(port.origin).get(port.slot as usize) != Some(&user(index)) {
            "is not among its origin's users"
        } else {
            continue;
        };
        let what = if matches!(user(index), Use::Input(..)) { "input" } else { "result" };
        return Err(format!("{what} {index} {problem}"));
    }
    Ok(())
}

fn placement(graph: &Graph, node: Node) -> Check {
    let is_symbol = graph.symbol(node).is_some();
    let is_global = is_symbol || matches!(graph.kind(node), NodeKind::Phi);
    match graph.owner(graph.parent(node)).map(|owner| graph.kind(owner)) {
        None => require(is_global, "only symbols and phi nodes can stand in the root"),
        Some(NodeKind::Phi) => require(is_symbol, "only symbols can stand in a phi"),
        Some(NodeKind::Delta(_) | NodeKind::Alias(_)) => require(
            graph.op(node).is_some_and(Op::is_pure),
            "an initializer can hold only pure operations",
        ),
        Some(_) => require(!is_global, "symbols and phi nodes cannot stand in a function"),
    }
}

fn ports(graph: &Graph, node: Node) -> Check {
    let types = graph.types();
    let inputs: Vec<Type> = graph.inputs(node).map(|value| graph.ty(value)).collect();
    let outputs: Vec<Type> = graph.outputs(node).iter().map(|&value| graph.ty(value)).collect();
    let mut regions = graph.regions(node).iter();
    let mut expect = |arguments: &[&[Type]], results: &[&[Type]]| {
        regions.try_for_each(|&region| {
            same_types(
                graph,
                "arguments",
                graph.arguments(region).iter().copied(),
                &arguments.concat(),
            )?;
            same_types(graph, "results", graph.results(region), &results.concat())
        })
    };
    if let Some(symbol) = graph.symbol(node) {
        require(
            outputs == [symbol.pointer] && types.is_pointer(symbol.pointer),
            "its output must be its address",
        )?;
        require(inputs.iter().all(|&ty| types.is_pointer(ty)), "its inputs must be addresses")?;
    }
    let states = &[Type::MEM, Type::IO];
    match graph.kind(node) {
        NodeKind::Simple(op) => {
            let expected = output_types(types, op, &inputs).map_err(|error| error.to_string())?;
            same_types(graph, "outputs", graph.outputs(node).iter().copied(), &expected)?;
            let follows = !matches!(op, Op::Gep(_)) || graph.address(node).is_some();
            require(follows, "its indices do not follow its type; a field needs a constant index")
        }
        NodeKind::Gamma => {
            let arms = inputs.first().and_then(|&predicate| types.arms(predicate));
            let suits =
                arms.is_some_and(|arms| arms >= 2 && arms as usize == graph.regions(node).len());
            require(suits, "its predicate must have as many values as it has arms, at least two")?;
            expect(&[&inputs[1..]], &[&outputs])
        }
        NodeKind::Theta => {
            same_types(graph, "outputs", graph.outputs(node).iter().copied(), &inputs)?;
            expect(&[&inputs], &[&[Type::I1], &inputs])
        }
        NodeKind::Loop => {
            let back = &graph.arguments(graph.body(node))[..graph.back_edges(node)];
            let back: Vec<Type> = back.iter().map(|&value| graph.ty(value)).collect();
            expect(&[&back, &inputs], &[&back, &outputs])
        }
        NodeKind::Lambda(symbol) => {
            let signature = types.signature(symbol.ty).ok_or("its type must be a function type")?;
            expect(&[&signature.params, states, &inputs], &[signature.result.as_slice(), states])
        }
        NodeKind::Delta(symbol) => {
            require(is_data(types, symbol.ty), "its type must be a data type")?;
            expect(&[&inputs], &[&[symbol.ty]])
        }
        NodeKind::Alias(_) => expect(&[&inputs], &[&outputs]),
        NodeKind::Phi => {
            expect(&[&outputs, &inputs], &[&outputs])?;
            let are_defined =
                graph.results(graph.body(node)).all(|result| graph.producer(result).is_some());
            require(are_defined, "its results must be the symbols that it holds")
        }
        NodeKind::Import(_) => require(inputs.is_empty(), "an import has no inputs"),
        NodeKind::Foreign(_) => Ok(()),
    }
}

pub(super) fn same_types(
    graph: &Graph,
    what: &str,
    found: impl Iterator<Item = Value> + Clone,
    expected: &[Type],
) -> Check {
    let found = found.map(|value| graph.ty(value));
    if found.clone().eq(expected.iter().copied()) {
        return Ok(());
    }
    let (expected, found) =
        (graph.types().display_list(expected.iter().copied()), graph.types().display_list(found));
    Err(format!("its {what} must be ({expected}), but are ({found})"))
}

fn locate(graph: &Graph, node: Option<Node>, problem: String) -> VerifyError {
    let mut path: Vec<String> =
        node.iter().flat_map(|&node| graph.ancestors(node)).map(|n| describe(graph, n)).collect();
    path.reverse();
    let place = if path.is_empty() { "the root region".to_owned() } else { path.join(" > ") };
    VerifyError { problem, place, node, line: node.and_then(|node| graph.source_line(node)) }
}

/// A symbol's name, or a node's kind with its arm and its place among the region's nodes.
fn describe(graph: &Graph, node: Node) -> String {
    if let Some(symbol) = graph.symbol(node) {
        return format!("@{}", graph.text(symbol.name));
    }
    let kind = match graph.kind(node) {
        NodeKind::Simple(op) => op.name(),
        NodeKind::Gamma => "gamma",
        NodeKind::Theta => "theta",
        NodeKind::Loop => "loop",
        _ => "phi",
    };
    let region = graph.parent(node);
    let index = graph.nodes(region).take_while(|&other| other != node).count();
    match graph.owner(region).filter(|&owner| graph.is_gamma(owner)) {
        Some(_) => format!("{kind} (node {index} of arm {})", graph.arm_index(region)),
        None => format!("{kind} (node {index})"),
    }
}
