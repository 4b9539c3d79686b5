//! The two programs, and what their symbols have in common.
//!
//! None of this asks the analyses of memory that the passes go by, so that their faults show.

mod alike;
mod claims;
mod order;
mod summary;
mod usage;

use std::cell::OnceCell;

use hashbrown::{HashMap, HashSet};

pub(super) use self::alike::same_type;
use self::alike::{is_untouched, same_contents};
pub(super) use self::summary::{Reach, Summary};
pub(super) use self::usage::Usage;
use crate::analysis::Ranges;
use crate::analysis::calls::{has_unknown_callers, recursive};
use crate::ir::{Attribute, Definition, Graph, Linkage, Node, NodeKind, Section, Traits, Value};

pub(super) const BEFORE: usize = 0;
pub(super) const AFTER: usize = 1;

/// A symbol that is the same in both programs, or one that only one of them has in this form.
#[derive(Default)]
pub(super) struct Shared<'g> {
    pub name: &'g str,
    pub nodes: [Option<Node>; 2],
    /// Whether it is no second name for another.
    pub is_object: bool,
    /// Whether it is a variable whose accesses all name it.
    pub is_private: bool,
    /// Whether it is private, and the second program never reads it.
    pub is_hidden: bool,
    pub is_constant: bool,
    /// Whether it is a function that may have calls which do not name it.
    pub is_open: bool,
    pub is_recursive: bool,
    pub summary: Summary,
}

pub(super) struct Programs<'g> {
    pub graphs: [&'g Graph; 2],
    /// Whether the second graph was made by editing a clone of the first, so that they share keys.
    pub is_edit: bool,
    pub symbols: Vec<Shared<'g>>,
    pub numbers: [HashMap<Node, usize>; 2],
    /// A symbol that differs, and that any function may reach without naming it.
    pub stranger: Option<&'g str>,
    pub has_hidden: bool,
    /// The symbols of each program, callees first.
    orders: [Vec<Node>; 2],
    /// What the open functions do to private variables.
    outside: Summary,
    has_hooks: bool,
    doubts_library: bool,
    ranges: OnceCell<Ranges>,
}

impl<'g> Programs<'g> {
    pub fn new(graphs: [&'g Graph; 2], is_edit: bool) -> Programs<'g> {
        let mut programs = Programs {
            graphs,
            is_edit,
            symbols: Vec::new(),
            numbers: Default::default(),
            stranger: None,
            orders: graphs.map(Graph::symbol_nodes),
            outside: Summary::default(),
            has_hidden: false,
            has_hooks: false,
            doubts_library: graphs[BEFORE].may_have(|it| matches!(it, Attribute::NoBuiltins(_))),
            ranges: OnceCell::new(),
        };
        programs.pair_symbols();
        programs.stranger = programs.find_stranger();
        programs.has_hooks = programs.symbols.iter().any(|it| it.is_open && it.name != "main");
        programs.has_hidden = programs.symbols.iter().any(|it| it.is_hidden);
        programs.summarize();
        programs
    }

    /// The functions that one program defines, callees first, with their numbers.
    pub fn functions(&self, side: usize) -> impl Iterator<Item = (usize, Node)> {
        let is_defined =
            move |node: &&Node| matches!(self.graphs[side].kind(**node), NodeKind::Lambda(_));
        self.orders[side]
            .iter()
            .filter(is_defined)
            .map(move |node| (self.numbers[side][node], *node))
    }

    /// The number of the symbol whose address `value` is.
    pub fn symbol_at(&self, side: usize, value: Value) -> Option<usize> {
        self.graphs[side].symbol_node(value).map(|node| self.numbers[side][&node])
    }

    /// The first program that has `symbol`, and its node there.
    pub fn home(&self, symbol: usize) -> (usize, Node) {
        let nodes = self.symbols[symbol].nodes;
        let side = if nodes[BEFORE].is_some() { BEFORE } else { AFTER };
        (side, nodes[side].expect("one program has the symbol"))
    }

    /// The ranges of the first program. They are only guesses here.
    pub fn ranges(&self) -> &Ranges {
        self.ranges.get_or_init(|| Ranges::new(self.graphs[BEFORE]))
    }

    /// Whether an edit has left the body of a `function` of the second program as it was.
    pub fn is_untouched(&self, function: Node) -> bool {
        self.is_edit && is_untouched(self.graphs, function)
    }

    /// Whether both programs have each symbol that a `function` of the second one names.
    pub fn shares_all_of(&self, function: Node) -> bool {
        let symbols =
            self.graphs[AFTER].inputs(function).filter_map(|it| self.symbol_at(AFTER, it));
        self.stranger.is_none() && { symbols }.all(|it| self.symbols[it].nodes[BEFORE].is_some())
    }

    fn pair_symbols(&mut self) {
        let [before, after] = self.graphs;
        let mut old: HashMap<&str, Node> =
            self.orders[BEFORE].iter().map(|&node| (before.symbol_name(node), node)).collect();
        let mut pairs = Vec::new();
        for &node in &self.orders[AFTER] {
            let name = after.symbol_name(node);
            let twin = old.get(name).copied().filter(|&twin| self.agree(twin, node));
            twin.and_then(|_| old.remove(name));
            pairs.push([twin, Some(node)]);
        }
        let is_left = |node: &&Node| old.contains_key(before.symbol_name(**node));
        pairs.extend(self.orders[BEFORE].iter().filter(is_left).map(|&node| [Some(node), None]));
        let recursive = self.graphs.map(recursive);
        for nodes in pairs {
            for (numbers, node) in self.numbers.iter_mut().zip(nodes) {
                numbers.extend(node.map(|node| (node, self.symbols.len())));
            }
            self.symbols.push(self.describe(nodes, &recursive));
        }
    }

    fn agree(&self, old: Node, new: Node) -> bool {
        let [before, after] = self.graphs;
        match (before.kind(old), after.kind(new)) {
            _ if before.definition(old) != after.definition(new) => false,
            (NodeKind::Import(_), NodeKind::Import(_)) => true,
            (NodeKind::Lambda(a), NodeKind::Lambda(b)) => same_type(self.graphs, a.ty, b.ty),
            (NodeKind::Foreign(_), NodeKind::Foreign(_)) => {
                before.read_notes(before.notes(old)).eq(after.read_notes(after.notes(new)))
            }
            (NodeKind::Delta(a), NodeKind::Delta(b)) | (NodeKind::Alias(a), NodeKind::Alias(b)) => {
                let contents =
                    [(before, old), (after, new)].map(|(it, node)| it.result(it.body(node), 0));
                let is_never_written = || {
                    let usage = usage(after, new);
                    !usage.escapes && !usage.is_written
                };
                alignment(before, old) <= alignment(after, new)
                    && !(a.traits ^ b.traits).contains(Traits::THREAD_LOCAL)
                    && (!(b.traits - a.traits).contains(Traits::CONSTANT) || is_never_written())
                    && same_contents(self.graphs, contents[BEFORE], contents[AFTER])
            }
            _ => false,
        }
    }

    fn describe(&self, nodes: [Option<Node>; 2], recursive: &[HashSet<Node>; 2]) -> Shared<'g> {
        let mut shared = Shared { nodes, is_hidden: true, is_private: true, ..Shared::default() };
        let (mut is_never_written, mut is_declared_constant) = (true, false);
        for (side, node) in nodes.iter().enumerate().filter_map(|(side, &it)| Some((side, it?))) {
            let graph = self.graphs[side];
            let (kind, usage) = (graph.kind(node), usage(graph, node));
            shared.name = graph.symbol_name(node);
            shared.is_object = !matches!(kind, NodeKind::Alias(_) | NodeKind::Foreign(_));
            shared.is_open |=
                matches!(kind, NodeKind::Lambda(_)) && has_unknown_callers(graph, node);
            shared.is_recursive |= recursive[side].contains(&node);
            shared.is_private &= usage.is_private();
            shared.is_hidden &= usage.is_private() && !(side == AFTER && usage.is_read);
            is_never_written &= !usage.escapes && !usage.is_written;
            is_declared_constant |= !graph.is_replaceable(node)
                && matches!(kind, NodeKind::Delta(it) if it.traits.contains(Traits::CONSTANT));
        }
        Shared { is_constant: is_never_written || is_declared_constant, ..shared }
    }

    /// A symbol without a twin that a shared variable holds, or such a variable that other code
    /// or the loader reads.
    fn find_stranger(&self) -> Option<&'g str> {
        let graph = self.graphs[BEFORE];
        let is_kept = |&export: &Value| {
            graph.symbol_node(export).and_then(|node| graph.symbol(node)).is_some_and(|symbol| {
                !symbol.traits.contains(Traits::DISCARDABLE)
                    && graph.types().signature(symbol.ty).is_none()
            })
        };
        let variables = self.symbols.iter().filter_map(|it| it.nodes[AFTER].and(it.nodes[BEFORE]));
        let variables = variables.filter(|&node| !matches!(graph.kind(node), NodeKind::Lambda(_)));
        let held = variables.flat_map(|node| graph.inputs(node));
        let reached = graph.results(graph.root()).filter(is_kept).chain(held);
        let symbols =
            reached.filter_map(|it| self.symbol_at(BEFORE, it)).map(|it| &self.symbols[it]);
        let is_started = |&node: &Node| {
            let attributes = self.graphs[AFTER].attributes(node);
            attributes.linkage() == Linkage::Appending
                || attributes.section().is_some_and(|it| it != Section::Plain)
        };
        let started =
            self.symbols.iter().filter(|it| it.nodes[AFTER].as_ref().is_some_and(is_started));
        symbols.chain(started).find(|symbol| symbol.nodes.contains(&None)).map(|symbol| symbol.name)
    }
}

/// What is done with the symbol `node`. Only a variable that no linker meddles with is followed.
fn usage(graph: &Graph, node: Node) -> Usage {
    let is_plain = matches!(graph.kind(node), NodeKind::Delta(_))
        && graph.definition(node) == Definition::Exact
        && graph.attributes(node).section().is_none();
    match is_plain {
        true => Usage::of(graph, graph.output(node, 0), |_| false),
        false => Usage { escapes: true, ..Usage::default() },
    }
}

/// The alignment of the variable `node`.
pub(super) fn alignment(graph: &Graph, node: Node) -> u64 {
    graph.symbol(node).map_or(1, |symbol| match symbol.align {
        0 => graph.types().align(symbol.ty),
        align => align.into(),
    })
}
