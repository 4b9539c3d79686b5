//! The part of a program that becomes the circuit, and where in it a pragma stands.

use hashbrown::DefaultHashBuilder;
use indexmap::IndexSet;

use super::notes::is_same_file;
use super::options::Parsed;
use crate::ir::{Graph, Node, NodeKind, Region, deeper, source_name};
use crate::llvm::{LoopPlace, Pragma};

pub(super) struct Reached<'a> {
    pub graph: &'a Graph,
    pub top: Node,
    /// All symbols that it names, directly or through others.
    pub symbols: IndexSet<Node, DefaultHashBuilder>,
}

impl<'a> Reached<'a> {
    pub fn new(graph: &'a Graph, top: Node) -> Self {
        let (mut symbols, mut next) = (IndexSet::from_iter([top]), 0);
        while let Some(&node) = symbols.get_index(next) {
            symbols.extend(graph.inputs(node).filter_map(|input| graph.symbol_node(input)));
            next += 1;
        }
        Reached { graph, top, symbols }
    }

    pub fn functions(&self) -> impl Iterator<Item = Node> {
        self.symbols
            .iter()
            .copied()
            .filter(|&it| matches!(self.graph.kind(it), NodeKind::Lambda(_)))
    }

    /// All nodes in those.
    pub fn nodes(&self) -> impl Iterator<Item = Node> {
        self.functions().flat_map(|it| self.graph.nodes_within(self.graph.body(it)))
    }

    /// The functions that `pragma` stands in. One outside all counts as in the top one.
    pub fn around(&self, pragma: &Pragma) -> Vec<Node> {
        let graph = self.graph;
        let Some(head) = &pragma.scope.function else { return self.functions().take(1).collect() };
        let starts_there = |&function: &Node| {
            let name = plain_name(graph, function);
            graph.location(function).is_some_and(|at| {
                head.lines.contains(&at.line)
                    && is_same_file(graph.text(at.file), &pragma.line.file)
            }) && (head.names.contains(&name) || name.starts_with("operator"))
        };
        self.functions().filter(starts_there).collect()
    }

    /// The theta at `place` in `function`, unless clang has found that it never repeats.
    pub fn theta(&self, function: Node, place: LoopPlace) -> Parsed<Option<Node>> {
        let (graph, mut thetas) = (self.graph, Vec::new());
        list_thetas(graph, graph.body(function), &mut thetas);
        thetas.retain(|&it| graph.location(it).is_some_and(|at| at.line == place.line));
        thetas.sort_by_key(|&it| graph.location(it).map(|at| at.column));
        match thetas.len() {
            0 => Ok(None),
            count if count == place.count => Ok(Some(thetas[place.rank])),
            _ => Err(format!("it is not clear which of the loops at line {} it is in", place.line)),
        }
    }
}

/// The functions that a loop or function calls, directly or through others.
pub(super) fn called(graph: &Graph, node: Node) -> Vec<Node> {
    let callees = graph.nodes_within(graph.body(node)).filter_map(|it| graph.callee(it));
    let callees: IndexSet<Node, DefaultHashBuilder> = callees.collect();
    let all =
        callees.into_iter().flat_map(|it| Reached::new(graph, it).functions().collect::<Vec<_>>());
    all.collect::<IndexSet<Node, DefaultHashBuilder>>().into_iter().collect()
}

/// Each comes ahead of those inside it.
fn list_thetas(graph: &Graph, region: Region, thetas: &mut Vec<Node>) {
    for node in graph.nodes(region) {
        thetas.extend(graph.is_theta(node).then_some(node));
        graph.regions(node).iter().for_each(|&it| deeper(|| list_thetas(graph, it, thetas)));
    }
}

/// The name of a symbol without its namespaces, classes and arguments.
pub(in crate::hls) fn plain_name(graph: &Graph, symbol: Node) -> String {
    let name = source_name(graph.symbol_name(symbol));
    if name.contains("::operator") {
        return "operator".to_owned();
    }
    let mut depth = 0;
    let is_outside = |&c: &char| {
        depth += i32::from(matches!(c, '<' | '[')) - i32::from(matches!(c, '>' | ']'));
        depth == 0 && !matches!(c, '>' | ']' | '~')
    };
    let name: String = name.chars().filter(is_outside).collect();
    // C puts its function ahead of a static local, and a linker puts a number after a name.
    let mut parts =
        name.rsplit([':', '.']).filter(|it| !it.starts_with(|c: char| c.is_ascii_digit()));
    parts.next().unwrap_or_default().to_owned()
}
