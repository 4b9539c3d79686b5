//! Makes each path that never returns end in one bare call: a failed `assert`, `abort`, a trap, a
//! throw, a panic.
//!
//! A back end stops there, and names the line. So the message that the path would make goes, with
//! all that it needs: its arguments, and the calls of the library that lead up to the failure.

use super::calls::operands;
use crate::analysis::calls::Callers;
use crate::ir::{Constant, Graph, Library, Node, NodeKind, Op, Region, Traits, Type, Use, Value};
use crate::passes::motion::{add_undef, add_unread};

pub(super) fn strip(graph: &mut Graph) {
    let mut imports = graph.symbol_nodes();
    imports.retain(|&node| Library::imported_by(graph, node) == Some(Library::Fail));
    let calls: Vec<Node> =
        imports.iter().flat_map(|&import| Callers::of(graph, import).calls).collect();
    imports.iter().for_each(|&import| graph.add_traits(import, Traits::NO_READ | Traits::NO_WRITE));
    for call in calls {
        if graph.has_node(call) {
            let region = graph.parent(call);
            end_region(graph, call);
            sweep(graph, region);
        }
    }
}

/// The earliest call from which nothing but a report of the failure leads to `call`.
fn start_of_report(graph: &Graph, call: Node) -> Node {
    let is_report = |&node: &Node| {
        let callee =
            matches!(graph.op(node), Some(Op::Call(_))).then(|| graph.callee(node)).flatten();
        callee.is_some_and(|callee| {
            matches!(graph.kind(callee), NodeKind::Import(_))
                && !graph.symbol_name(callee).starts_with("rv_")
                && matches!(
                    Library::imported_by(graph, callee),
                    None | Some(Library::Write | Library::Fail)
                )
        })
    };
    let earlier = |&node: &Node| graph.producer(operands(graph, node).1[1]).filter(is_report);
    std::iter::successors(Some(call), earlier).last().unwrap_or(call)
}

/// Lets the region of `call` end with it, and give nothing that anyone reads.
fn end_region(graph: &mut Graph, call: Node) {
    let (region, first) = (graph.parent(call), start_of_report(graph, call));
    let ([memory, io], arguments) = (operands(graph, first).1, operands(graph, call).0);
    let mut inputs = vec![graph.input(call, 0)];
    for ty in arguments.into_iter().map(|it| graph.ty(it)).collect::<Vec<_>>() {
        inputs.push(graph.add_value(region, Op::Const(ty, Constant::zero(graph.types(), ty)), &[]));
    }
    inputs.extend([add_undef(graph, region, Type::MEM), io]);
    let bare = graph.add_op(region, graph.op(call).expect("it is a call").clone(), &inputs);
    graph.set_location(bare, graph.location(call));
    let io = *graph.outputs(bare).last().expect("a call gives states");
    let results: Vec<Value> = graph.results(region).collect();
    let has_one_memory = results.iter().filter(|&&it| graph.ty(it) == Type::MEM).count() == 1;
    let is_loop = graph.owner(region).is_some_and(|owner| graph.is_theta(owner));
    for (index, result) in (0..).zip(results) {
        let new = match graph.ty(result) {
            Type::IO => io,
            Type::MEM if has_one_memory && graph.constant(memory).is_none() => memory,
            Type::MEM => continue,
            _ if is_loop => continue,
            ty => add_unread(graph, region, ty),
        };
        graph.set_origin(Use::Result(region, index), new);
    }
}

/// Removes what the region no longer needs. Other passes run only later, if at all.
fn sweep(graph: &mut Graph, region: Region) {
    for node in graph.bottom_up(region) {
        if graph.outputs(node).iter().all(|&output| graph.users(output).is_empty()) {
            graph.remove_node(node);
        }
    }
}
