//! Reads parts of a global variable's initial contents.

use num_bigint::{BigInt, Sign};

use super::edit::is_plain_bytes;
use crate::ir::{
    Constant, Graph, Int, Node, NodeKind, Op, Region, Router, Substitution, Traits, Type, TypeKind,
    Value, deeper,
};
use crate::passes::calls::address_for;

/// The longest value that is pieced together from bytes, which is the widest scalar.
const MOST_BYTES: u64 = 16;
/// The most nodes of an initializer that are copied for one load.
const EXPRESSION: usize = 16;

/// A scalar in an initializer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Datum {
    Constant(Type, Constant),
    /// A value of the delta's region that mentions a symbol.
    Expression(Value),
}

/// The variable whose address `pointer` is, if the graph has its true initial contents.
pub(crate) fn variable(graph: &Graph, pointer: Value) -> Option<Node> {
    let node = graph.symbol_node(pointer)?;
    (matches!(graph.kind(node), NodeKind::Delta(_)) && !graph.is_replaceable(node)).then_some(node)
}

/// Like [`variable`], if it is never written.
pub(crate) fn constant_variable(graph: &Graph, pointer: Value) -> Option<Node> {
    variable(graph, pointer)
        .filter(|&node| graph.symbol(node).is_some_and(|s| s.traits.contains(Traits::CONSTANT)))
}

/// The `ty` that `delta` starts with at `offset`, or wherever it is read if there is no offset.
pub(super) fn read(graph: &Graph, delta: Node, offset: Option<i64>, ty: Type) -> Option<Datum> {
    let whole = graph.result(graph.body(delta), 0);
    let Some(offset) = offset else {
        return (graph.constant(whole)? == &Constant::Zero).then(|| filled(graph, 0, ty))?;
    };
    let (offset, size) = (u64::try_from(offset).ok()?, graph.types().store_size(ty));
    if offset + size > graph.types().store_size(graph.ty(whole)) {
        return None;
    }
    match part(graph, whole, offset, ty) {
        Some((datum @ Datum::Constant(found, _), 0)) if found == ty => Some(datum),
        Some((Datum::Expression(value), 0)) if graph.ty(value) == ty => {
            is_small(graph, value).then_some(Datum::Expression(value))
        }
        _ if size > MOST_BYTES => None,
        _ => {
            let bytes: Option<Vec<u8>> =
                (offset..offset + size).map(|at| byte(graph, whole, at)).collect();
            from_bytes(graph, &bytes?, ty)
        }
    }
}

/// The bytes from `offset` on of the constant variable at `pointer`, for as long as they are known.
pub(crate) fn constant_bytes(
    graph: &Graph,
    pointer: Value,
    offset: i64,
) -> impl Iterator<Item = u8> {
    let delta = constant_variable(graph, pointer);
    (offset..).map_while(move |at| match read(graph, delta?, Some(at), Type::I8)? {
        Datum::Constant(_, byte) => Some(byte.as_bits()?.to_u64()? as u8),
        Datum::Expression(_) => None,
    })
}

/// The `ty` whose bytes are all `byte`.
pub(super) fn filled(graph: &Graph, byte: u8, ty: Type) -> Option<Datum> {
    if byte == 0 && graph.types().arms(ty).is_none_or(|arms| arms == 2) {
        return Some(Datum::Constant(ty, Constant::zero(graph.types(), ty)));
    }
    from_bytes(graph, &vec![byte; graph.types().store_size(ty).min(MOST_BYTES) as usize], ty)
}

/// Computes `datum` in `region`, which is in `function`.
pub(super) fn build(
    graph: &mut Graph,
    router: &mut Router,
    datum: &Datum,
    (function, region): (Node, Region),
) -> Value {
    let value = match datum {
        Datum::Constant(ty, constant) => {
            return graph.add_value(region, Op::Const(*ty, constant.clone()), &[]);
        }
        &Datum::Expression(value) => value,
    };
    let Some(node) = graph.producer(value) else {
        let address = address_for(graph, value, function).expect("an initializer takes symbols");
        return router.route(graph, address, region).expect("the symbol comes before the function");
    };
    let mut copies = Substitution::new();
    for operand in graph.inputs(node).collect::<Vec<_>>() {
        let copy = deeper(|| build(graph, router, &Datum::Expression(operand), (function, region)));
        copies.insert(operand, copy);
    }
    graph.copy_node(node, region, &mut copies);
    copies[&value]
}

fn is_small(graph: &Graph, value: Value) -> bool {
    let (mut pending, mut size) = (vec![value], 0);
    while let Some(value) = pending.pop().filter(|_| size <= EXPRESSION) {
        pending.extend(graph.producer(value).into_iter().flat_map(|node| graph.inputs(node)));
        size += 1;
    }
    size <= EXPRESSION
}

/// The part of `whole` around `offset`, taken apart until it is a scalar or a `wanted`, and the
/// offset within it. There is none in padding.
fn part(graph: &Graph, whole: Value, mut offset: u64, wanted: Type) -> Option<(Datum, u64)> {
    let (types, mut ty, mut datum) = (graph.types(), graph.ty(whole), Datum::Expression(whole));
    loop {
        if let Datum::Expression(value) = datum {
            datum = graph.constant(value).map_or(datum, |known| Datum::Constant(ty, known.clone()));
        }
        let index = match *types.kind(ty) {
            _ if ty == wanted => return Some((datum, offset)),
            TypeKind::Array(_, element) => offset.checked_div(types.size(element))?,
            TypeKind::Struct(_) => types.field_before(ty, offset)?,
            _ => return (offset < types.store_size(ty)).then_some((datum, offset)),
        };
        let (element, start) = types.element(ty, index)?;
        datum = match datum {
            Datum::Constant(_, constant) => {
                Datum::Constant(element, constant.element(types, ty, index)?)
            }
            Datum::Expression(value) => match graph.producer(value) {
                Some(node) if matches!(graph.op(node), Some(Op::Aggregate(_))) => {
                    Datum::Expression(graph.input(node, index as usize))
                }
                _ => return Some((datum, offset)),
            },
        };
        (ty, offset) = (element, offset - start);
    }
}

/// Padding and undefined bytes count as 0.
fn byte(graph: &Graph, whole: Value, offset: u64) -> Option<u8> {
    match part(graph, whole, offset, Type::I8) {
        None | Some((Datum::Constant(_, Constant::Zero | Constant::Undef), _)) => Some(0),
        Some((Datum::Constant(ty, Constant::Bits(bits)), at)) if is_plain_bytes(graph, ty) => {
            let last = bits.width() / 8 - 1;
            let at =
                if graph.types().layout().is_big_endian() { last - at as u32 } else { at as u32 };
            Some((0..8).map(|bit| u8::from(bits.bit(8 * at + bit)) << bit).sum())
        }
        Some(_) => None,
    }
}

fn from_bytes(graph: &Graph, bytes: &[u8], ty: Type) -> Option<Datum> {
    let types = graph.types();
    if types.is_pointer(ty) && bytes.iter().all(|&byte| byte == 0) {
        return Some(Datum::Constant(ty, Constant::Zero));
    }
    let read =
        if types.layout().is_big_endian() { BigInt::from_bytes_be } else { BigInt::from_bytes_le };
    let bits = Int::from_big(8 * bytes.len() as u32, &read(Sign::Plus, bytes));
    let fits = is_plain_bytes(graph, ty) && types.store_size(ty) == bytes.len() as u64;
    fits.then_some(Datum::Constant(ty, Constant::Bits(bits)))
}
