//! Spells out the copy that a `byval` parameter stands for.
//!
//! The callee makes it, which serves calls through pointers too. A call makes its own only if it
//! may reach a function that does not.

use hashbrown::HashMap;

use crate::analysis::calls::{Callers, lambdas};
use crate::ir::{Attribute, CastOp, Copied, Graph, Node, Op, Traits, Type, TypeKind, Use, Value};

pub(super) fn spell_out(graph: &mut Graph) {
    let is_by_value = |attribute| matches!(attribute, Attribute::ByVal(_));
    if !graph.may_have(is_by_value) {
        return;
    }
    let functions = lambdas(graph);
    let mut of_type: HashMap<Type, Vec<Node>> = HashMap::new();
    for &function in &functions {
        let symbol = graph.symbol(function).expect("a function has a symbol");
        of_type.entry(symbol.ty).or_default().push(function);
    }
    for call in graph.nodes_within(graph.root()).collect::<Vec<_>>() {
        let Some(&Op::Call(ty)) = graph.op(call) else { continue };
        for copied in graph.attributes(call).copied().to_vec() {
            let copies = |&callee: &Node| {
                graph.attributes(callee).copied().iter().any(|it| it.argument == copied.argument)
            };
            let is_copied = match graph.callee(call) {
                Some(callee) => copies(&callee),
                None => of_type.get(&ty).into_iter().flatten().all(copies),
            };
            if !is_copied {
                copy_argument(graph, call, copied);
            }
        }
        graph.remove_attributes(call, is_by_value);
    }
    for function in functions {
        for copied in graph.attributes(function).copied().to_vec() {
            copy_parameter(graph, function, copied);
        }
        graph.remove_attributes(function, is_by_value);
    }
}

/// Gives `call` a copy of what an argument points to, and returns its `alloca`.
pub(in crate::passes) fn copy_argument(
    graph: &mut Graph,
    call: Node,
    copied: Copied,
) -> Option<Node> {
    let (input, state) = (copied.argument.saturating_add(1), graph.inputs(call).len() - 2);
    if input >= state || !graph.types().is_pointer(graph.ty(graph.input(call, input))) {
        return None;
    }
    let [copy, memory] = copy(graph, call, [input, state].map(|it| graph.input(call, it)), copied);
    graph.set_origin(Use::Input(call, input as u32), copy);
    graph.set_origin(Use::Input(call, state as u32), memory);
    graph.producer(copy)
}

fn copy_parameter(graph: &mut Graph, function: Node, copied: Copied) {
    let arguments = graph.arguments(graph.body(function));
    let count = arguments.len() - graph.inputs(function).len() - 2;
    if copied.argument >= count || !graph.types().is_pointer(graph.ty(arguments[copied.argument])) {
        return;
    }
    let originals = [arguments[copied.argument], arguments[count]];
    let users = originals.map(|value| graph.users(value).to_vec());
    for (users, origin) in users.into_iter().zip(copy(graph, function, originals, copied)) {
        users.into_iter().for_each(|user| graph.set_origin(user, origin));
    }
    share_arguments(graph, function);
}

/// Makes `function` work on what its `byval` parameters point to, and no longer on copies.
pub(crate) fn share_arguments(graph: &mut Graph, function: Node) {
    graph.remove_attributes(function, |it| matches!(it, Attribute::ByVal(_)));
    let symbol = graph.symbol_mut(function).expect("a function has a symbol");
    symbol.traits.remove(Traits::FIXED_FRAME | Traits::NO_READ | Traits::NO_WRITE);
}

/// Adds a copy of what `original` points to, for `owner`. Returns its address and the new state.
fn copy(graph: &mut Graph, owner: Node, [original, memory]: [Value; 2], it: Copied) -> [Value; 2] {
    let region = graph.region_of(original);
    let ty = passed_type(graph, owner, it);
    let ty = ty.unwrap_or_else(|| graph.types_mut().intern(TypeKind::Array(it.size, Type::I8)));
    let mut copy = graph.add_value(region, Op::Alloca { ty, align: it.align.max(8) as u32 }, &[]);
    graph.set_name(copy, graph.name(original));
    let length = graph.add_int(region, Type::I64, it.size.into());
    let op = Op::MemCopy { overlap: false, volatile: false };
    let filling = graph.add_op(region, op, &[copy, original, length, memory]);
    graph.state_alignment(filling, &[0, 1], it.stated);
    graph.set_location(filling, graph.location(owner));
    if graph.ty(original) != Type::PTR {
        copy =
            graph.add_value(region, Op::Cast(CastOp::AddrSpaceCast, graph.ty(original)), &[copy]);
    }
    [copy, graph.output(filling, 0)]
}

/// The type of a local that `owner`, or a call of it, passes. With it, `promote` keeps pointers
/// whole.
fn passed_type(graph: &Graph, owner: Node, it: Copied) -> Option<Type> {
    let calls =
        if graph.is_function(owner) { Callers::of(graph, owner).calls } else { vec![owner] };
    calls.into_iter().find_map(|call| {
        let local = graph.producer(graph.source(graph.input(call, it.argument + 1)))?;
        let &Op::Alloca { ty, .. } = graph.op(local)? else { return None };
        (graph.types().size(ty) == it.size).then_some(ty)
    })
}
