//! Whether types, variables and functions of two graphs are the same.

use std::iter::zip;

use crate::interp::Image;
use crate::ir::{Graph, Node, NodeKind, Op, Type, TypeKind, Value, deeper};

/// Whether the types are the same but for their names.
pub(in crate::prove) fn same_type(graphs: [&Graph; 2], a: Type, b: Type) -> bool {
    let all = |a: &[Type], b: &[Type]| {
        a.len() == b.len() && zip(a, b).all(|(&a, &b)| deeper(|| same_type(graphs, a, b)))
    };
    let types = graphs.map(Graph::types);
    match (types[0].kind(a), types[1].kind(b)) {
        (TypeKind::Array(m, a), TypeKind::Array(n, b)) => m == n && all(&[*a], &[*b]),
        (TypeKind::Vector(m, a), TypeKind::Vector(n, b)) => m == n && all(&[*a], &[*b]),
        (TypeKind::Struct(a), TypeKind::Struct(b)) => {
            a.packed == b.packed && all(&a.fields, &b.fields)
        }
        (TypeKind::Function(a), TypeKind::Function(b)) => {
            a.variadic == b.variadic
                && all(&a.params, &b.params)
                && all(a.result.as_slice(), b.result.as_slice())
        }
        (a, b) => a == b,
    }
}

/// Whether two values outside all functions are the same. Symbols go by their names.
pub(super) fn same_contents(graphs: [&Graph; 2], a: Value, b: Value) -> bool {
    let [before, after] = graphs;
    if let (Some(a), Some(b)) = (before.symbol_node(a), after.symbol_node(b)) {
        return before.symbol_name(a) == after.symbol_name(b);
    }
    let (Some(x), Some(y)) = (before.producer(a), after.producer(b)) else { return false };
    let (ty, other) = (before.ty(a), after.ty(b));
    let is_same_op = match (before.op(x), after.op(y)) {
        _ if !same_type(graphs, ty, other) => false,
        (Some(Op::Const(_, a)), Some(Op::Const(_, b))) => {
            a == b || {
                let (a, b) = (Image::of(before.types(), ty, a), Image::of(after.types(), other, b));
                (a.bytes, a.unknown) == (b.bytes, b.unknown)
            }
        }
        (Some(Op::Aggregate(_)), Some(Op::Aggregate(_))) => true,
        (Some(&Op::Gep(a)), Some(&Op::Gep(b))) => same_type(graphs, a, b),
        (Some(Op::Cast(a, _)), Some(Op::Cast(b, _))) => a == b,
        (Some(Op::Binary(a)), Some(Op::Binary(b))) => a == b,
        _ => false,
    };
    is_same_op
        && before.flags(x).contains(after.flags(y))
        && before.inputs(x).len() == after.inputs(y).len()
        && zip(before.inputs(x), after.inputs(y))
            .all(|(a, b)| deeper(|| same_contents(graphs, a, b)))
}

/// Whether the edits that made the second graph of the first left `node` and all in it as it was.
/// A symbol's traits do not count.
pub(super) fn is_untouched(graphs: [&Graph; 2], node: Node) -> bool {
    let [before, after] = graphs;
    let is_same_kind = || match (before.kind(node), after.kind(node)) {
        (NodeKind::Lambda(a), NodeKind::Lambda(b)) => {
            let symbols = graphs.map(|graph| {
                graph
                    .inputs(node)
                    .map(move |it| graph.symbol_node(it).map(|it| graph.symbol_name(it)))
            });
            let [old, new] = symbols;
            a.ty == b.ty && before.text(a.name) == after.text(b.name) && old.eq(new)
        }
        (a, b) => a == b && before.inputs(node).eq(after.inputs(node)),
    };
    before.has_node(node)
        && is_same_kind()
        && (before.flags(node), before.outputs(node), before.regions(node))
            == (after.flags(node), after.outputs(node), after.regions(node))
        && before.read_notes(before.notes(node)).eq(after.read_notes(after.notes(node)))
        && after.regions(node).iter().all(|&region| {
            before.arguments(region) == after.arguments(region)
                && before.results(region).eq(after.results(region))
                && before.nodes(region).eq(after.nodes(region))
                && after.nodes(region).all(|inner| deeper(|| is_untouched(graphs, inner)))
        })
}
