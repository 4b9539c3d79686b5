//! Gives the plain function to the calls that a system's headers have renamed or fortified.

use std::ops::Range;

use super::calls::{calls_of, operands, settle};
use crate::ir::{
    CastOp, Graph, Library, Node, NodeKind, Op, Router, Signature, Symbol, Type, TypeKind, Value,
};
use crate::passes::motion::replace;

pub(super) fn make_plain(graph: &mut Graph) {
    for (call, ()) in calls_of(graph, |name| name.starts_with("llvm.objectsize.").then_some(())) {
        // The size is not known, and the second argument says which way to err.
        let (arguments, states) = operands(graph, call);
        let is_least = arguments.get(1).and_then(|&it| graph.constant_bits(graph.source(it)));
        let (size, ty) =
            (i128::from(is_least.is_some_and(|it| it.bit(0))) - 1, graph.ty(graph.output(call, 0)));
        let size = graph.types().width(ty).map(|_| graph.add_int(graph.parent(call), ty, size));
        settle(graph, call, size, states);
    }
    let variant = |name: &str| {
        let (plain, added) = Library::plain(name);
        (plain != name || memory_op(plain).is_some()).then(|| (plain.to_owned(), added))
    };
    let mut router = Router::sharing();
    for (call, (plain, added)) in calls_of(graph, variant) {
        if !become_operation(graph, call, &plain, added.clone()) {
            call_instead(graph, call, &plain, added, &mut router);
        }
    }
}

fn memory_op(name: &str) -> Option<Op> {
    match name {
        "memcpy" | "memmove" => Some(Op::MemCopy { overlap: name == "memmove", volatile: false }),
        "memset" => Some(Op::MemSet { volatile: false }),
        _ => None,
    }
}

fn kept<T: Copy>(all: &[T], added: &Range<usize>) -> Vec<T> {
    all.iter().enumerate().filter(|(index, _)| !added.contains(index)).map(|it| *it.1).collect()
}

/// Whether `call` could be made the operation of that name.
fn become_operation(graph: &mut Graph, call: Node, name: &str, added: Range<usize>) -> bool {
    let ((arguments, [memory, io]), region) = (operands(graph, call), graph.parent(call));
    let (Some(op), &[to, mut from, length]) = (memory_op(name), &kept(&arguments, &added)[..])
    else {
        return false;
    };
    if graph.ty(from) == Type::I32 {
        from = graph.add_value(region, Op::Cast(CastOp::Trunc, Type::I8), &[from]);
    }
    let anchor = Some(io).filter(|&io| graph.constant(io).is_none());
    let operands: Vec<Value> = [to, from, length, memory].into_iter().chain(anchor).collect();
    let Ok(node) = graph.try_add_op(region, op, &operands) else { return false };
    graph.set_location(node, graph.location(call));
    settle(graph, call, Some(to), [graph.output(node, 0), io]);
    true
}

fn call_instead(
    graph: &mut Graph,
    call: Node,
    name: &str,
    added: Range<usize>,
    router: &mut Router,
) {
    let Some(&Op::Call(ty)) = graph.op(call) else { return };
    let old = graph.types().signature(ty).expect("a call has a signature").clone();
    let known = graph.find_symbol(name);
    // The program's own function of that name is not the library's.
    if added.end > old.params.len()
        || known.is_some_and(|it| !matches!(graph.kind(it), NodeKind::Import(_)))
    {
        return;
    }
    let signature = Signature { params: kept(&old.params, &added), ..old };
    let ty = graph.types_mut().intern(TypeKind::Function(signature));
    let import = known.unwrap_or_else(|| {
        let symbol = Symbol::new(graph.intern(name), ty);
        graph.add_symbol(graph.root(), NodeKind::Import, symbol)
    });
    let ((arguments, states), region) = (operands(graph, call), graph.parent(call));
    let Some(callee) = router.route(graph, graph.output(import, 0), region) else { return };
    let new = graph.add_op(
        region,
        Op::Call(ty),
        &[&[callee], &kept(&arguments, &added)[..], &states].concat(),
    );
    graph.set_location(new, graph.location(call));
    let outputs = graph.outputs(new).to_vec();
    replace(graph, call, &outputs);
}
