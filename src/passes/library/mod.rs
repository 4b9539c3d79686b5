//! Does the work of library calls whose arguments are known, and drops the blocks and copies that
//! the program can do without.

mod call;
mod heap;
mod slots;
mod strings;

use self::call::library;
use crate::ir::{Graph, Library, Node, Op};

pub(super) fn run(graph: &mut Graph, functions: &[Node]) {
    for &function in functions {
        let is_slot = |&node: &Node| matches!(graph.op(node), Some(Op::Alloca { .. }));
        for alloca in graph.nodes(graph.body(function)).filter(is_slot).collect::<Vec<_>>() {
            slots::replace_by_constant(graph, function, alloca);
        }
        let known =
            |call: Node| library(graph, call).map(|(kind, name)| (call, kind, name.to_owned()));
        let calls: Vec<_> = graph.nodes_within(graph.body(function)).filter_map(known).collect();
        for (call, kind, name) in calls {
            match kind {
                _ if !graph.has_node(call) => None,
                Library::Allocate | Library::AllocateZeros if name.ends_with("alloc") => {
                    heap::remove_if_unread(graph, call)
                }
                _ => strings::fold(graph, call, &name),
            };
        }
    }
}
