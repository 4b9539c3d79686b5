//! What no circuit can do.

use crate::analysis::closed::check_call;
use crate::error::{Error, Result};
use crate::hls::accept::refused;
use crate::hls::library::{Library, is_allocation, library};
use crate::hls::symbol_name;
use crate::ir::{self, Graph, Node, NodeKind, Op, Type, TypeKind, Types, deeper};
use crate::passes::is_kept;

/// The most scalars in a struct or array that is a value, and not in memory.
const MOST_SCALARS: u64 = 4096;

/// Refuses the first node of `function`, by its line, that hardware has no way to do.
pub(super) fn check(graph: &Graph, function: Node) -> Result {
    let types = graph.types();
    if types.layout().is_big_endian() || !matches!(types.layout().pointer_bits(0), 32 | 64) {
        return Err(Error::new(
            "hardware is made only for little-endian targets with 32-bit or 64-bit pointers",
        ));
    }
    check_body(graph, function)?;
    let signature = graph.symbol(function).and_then(|symbol| types.signature(symbol.ty));
    let signature = signature.expect("a function has a signature");
    let is_whole = |&ty: &Type| types.element_count(ty).is_some() || types.arms(ty) > Some(2);
    let mut all = signature.params.iter().chain(&signature.result);
    match all.find_map(|&ty| scalars(types, ty).err()) {
        Some(error) => Err(error),
        None if signature.variadic || signature.params.iter().any(is_whole) => {
            Err(Error::new("the top function must take a fixed list of integers and pointers"))
        }
        None => Ok(()),
    }
    .map_err(|error| error.at_node(graph, function))
}

pub(super) fn check_body(graph: &Graph, function: Node) -> Result {
    let nodes = graph.nodes_within(graph.body(function));
    let faults = nodes.filter_map(|node| Some((node, fault(graph, node)?)));
    let place = |&(node, _): &(Node, Error)| graph.location(node).map_or(u32::MAX, |at| at.line);
    faults.min_by_key(place).map_or(Ok(()), |(node, error)| Err(error.at_node(graph, node)))
}

/// Whether `node` is sure to be refused, unless its function is inlined and it is folded away.
pub(super) fn needs_inlining(graph: &Graph, node: Node) -> bool {
    match library(graph, node) {
        Some(Library::Print) => graph
            .inputs(node)
            .any(|it| graph.ty(it) == Type::PTR && graph.symbol_node(it).is_none()),
        _ => !matches!(graph.op(node), Some(Op::Call(_))) && fault(graph, node).is_some(),
    }
}

fn fault(graph: &Graph, node: Node) -> Option<Error> {
    let refuse = |what: &str| Error::new(format!("{what} cannot become hardware"));
    match graph.op(node)? {
        Op::Call(_) => call_fault(graph, node),
        Op::Alloca { .. } if graph.inputs(node).len() > 0 => Some(dynamic_allocation()),
        Op::Load(_, access) | Op::Store(access) if access.atomic.is_some() => {
            Some(refuse("an atomic access"))
        }
        Op::AtomicRmw(..) | Op::CompareExchange { .. } | Op::Fence(_) => {
            Some(refuse("an atomic access"))
        }
        Op::VaArg(_) => Some(refuse("a variadic function")),
        Op::Opaque(..) => Some(refuse("inline assembly")),
        _ => None,
    }
    .or_else(|| {
        let mut ports = graph.inputs(node).chain(graph.outputs(node).iter().copied());
        ports.find_map(|value| scalars(graph.types(), graph.ty(value)).err())
    })
}

fn call_fault(graph: &Graph, call: Node) -> Option<Error> {
    let Some(callee) = graph.callee(call) else {
        return Some(
            Error::new("this call through a pointer cannot become hardware")
                .with_help("the top function must itself name all that it may call"),
        );
    };
    if let Err(refusal) = check_call(graph, call, callee) {
        return Some(refused(refusal));
    }
    let (name, result) = (symbol_name(graph, callee), graph.output(call, 0));
    Some(match (library(graph, call), graph.kind(callee)) {
        (Some(Library::Print), _)
            if !graph.ty(result).is_state() && !graph.users(result).is_empty() =>
        {
            Error::new(format!("hardware cannot know what `{name}` returns"))
        }
        (Some(_), _) => return None,
        _ if is_kept(graph, callee) => return None,
        (_, NodeKind::Lambda(_)) if graph.parent(callee) != graph.root() => {
            Error::new(format!("recursion cannot become hardware: `{name}` may call itself"))
                .with_help("write it as a loop, with an array for a stack")
        }
        (_, NodeKind::Lambda(_) | NodeKind::Foreign(_) | NodeKind::Alias(_)) => Error::new(
            format!("this call of `{name}` cannot be inlined, so it cannot become hardware"),
        ),
        _ if is_allocation(graph, call) => dynamic_allocation(),
        _ if let Some(what) = ir::Library::floating_state(name) => {
            Error::new(format!("{what} cannot become hardware"))
        }
        _ if let Some(error) =
            graph.inputs(call).find_map(|it| scalars(graph.types(), graph.ty(it)).err()) =>
        {
            error
        }
        _ => Error::new(format!(
            "`{name}` is defined in none of the input files, so it cannot become hardware"
        )),
    })
}

fn dynamic_allocation() -> Error {
    Error::new("dynamic allocation cannot become hardware")
        .with_help("give it a constant size, and free it in the same call and iteration")
}

/// How many scalars a value of this type has, if wires can carry it.
fn scalars(types: &Types, ty: Type) -> Result<u64> {
    let count = match types.kind(ty) {
        TypeKind::Float(kind) if kind.bits() > 64 => {
            return Err(
                Error::new("a `long double` cannot become hardware").with_help("use `double`")
            );
        }
        TypeKind::Vector(..) => return Err(Error::new("a vector cannot become hardware")),
        TypeKind::Pointer(1..) => {
            return Err(Error::new("an address space cannot become hardware"));
        }
        &TypeKind::Int(bits @ 1025..) => {
            return Err(Error::new(format!("an integer of {bits} bits is past the limit of 1024")));
        }
        &TypeKind::Array(count, of) => deeper(|| scalars(types, of))?.max(1).saturating_mul(count),
        TypeKind::Struct(record) => {
            record.fields.iter().map(|&of| deeper(|| scalars(types, of))).sum::<Result<u64>>()?
        }
        _ => 1,
    };
    let too_big = || {
        Error::new(format!("a value with more than {MOST_SCALARS} parts cannot become hardware"))
    };
    (count <= MOST_SCALARS).then_some(count).ok_or_else(too_big)
}
