//! Does the work of a linker, a loader and a calling convention, for a back end that has none.
//!
//! Afterwards the graph says with plain nodes what attributes and special symbols said before.

mod aliases;
mod around_main;
mod by_value;
mod calls;
mod construct;
mod contents;
mod failures;
pub(crate) mod heap;
mod library;
mod preconditions;
pub(crate) mod reals;
mod statics;
mod variants;

use hashbrown::HashSet;

pub(crate) use self::around_main::around_main;
pub(super) use self::by_value::copy_argument;
pub(crate) use self::by_value::share_arguments;
pub(crate) use self::construct::construct;
pub(crate) use self::library::Objects;
pub(crate) use self::statics::forget_exit_handlers;
use crate::ir::{Attribute, Definition, Graph, Node, NodeKind, Traits};

/// Takes the graph for the whole program: every definition is final, no symbol has a second name
/// in use, and each copy of an argument, guard of a static local and function of the library is
/// spelled out.
pub(crate) fn close(graph: &mut Graph, objects: Objects) {
    aliases::resolve(graph);
    by_value::spell_out(graph);
    variants::make_plain(graph);
    statics::spell_out_guards(graph);
    reals::spell_out(graph);
    library::define(graph, objects);
    preconditions::drop_checks(graph);
    failures::strip(graph);
    for node in graph.symbol_nodes() {
        if !matches!(graph.kind(node), NodeKind::Lambda(_) | NodeKind::Delta(_)) {
            continue;
        }
        let is_open = graph.definition(node) != Definition::Exact;
        graph.remove_attributes(node, |attribute| match attribute {
            Attribute::Linkage(_) => is_open,
            _ => attribute == Attribute::OptNone,
        });
        if !graph.attributes(node).has(Attribute::Naked) {
            let symbol = graph.symbol_mut(node).expect("the node has a symbol");
            symbol.traits.remove(Traits::INTERPOSABLE);
        }
    }
}

/// Makes sure that the functions in these tables are not called again, within a [`Graph::relink`].
fn retire(graph: &mut Graph, tables: &[Node]) {
    let root = graph.root();
    let is_kept = |export| graph.producer(export).is_none_or(|node| !tables.contains(&node));
    let kept: Vec<bool> = graph.results(root).map(is_kept).collect();
    graph.retain_results(root, |index| kept[index]);
    for &table in tables {
        graph.remove_attributes(table, |it| matches!(it, Attribute::Section(_)));
        if graph.users(graph.output(table, 0)).is_empty() {
            graph.remove_node(table);
        }
    }
}

/// Names that start with `stem` and that no symbol has yet.
fn fresh_names(graph: &Graph, stem: &str) -> impl Iterator<Item = String> + use<> {
    let names = graph.symbol_nodes().into_iter().map(|node| graph.symbol_name(node));
    let taken: HashSet<String> =
        names.filter(|name| name.starts_with(stem)).map(str::to_owned).collect();
    let stem = stem.to_owned();
    (0u64..).map(move |number| format!("{stem}.{number}")).filter(move |it| !taken.contains(it))
}

pub(super) fn fresh_name(graph: &Graph, stem: &str) -> String {
    fresh_names(graph, stem).next().expect("the numbers do not run out")
}
