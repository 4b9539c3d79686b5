//! Rules for addresses and aggregates.

use std::cmp::Ordering;

use super::bits::is_non_negative;
use super::site::{Site, fits};
use crate::ir::{
    Attribute, CastOp, Condition, Constant, Flags, Graph, Node, NodeKind, Op, Type, TypeKind,
    Value, Values,
};

pub(super) fn gep(at: &mut Site, ty: Type, base: Value, indices: &[Value]) -> Option<Value> {
    if at.graph.ty(base) != at.ty || !at.graph.types().is_pointer(at.ty) {
        return None;
    }
    if indices.iter().all(|&index| at.signed(index) == Some(0)) {
        return Some(base);
    }
    // An index is read as signed anyway.
    let unextended = |&index: &Value| match at.as_cast(index) {
        Some((CastOp::SExt, narrow)) => narrow,
        Some((CastOp::ZExt, narrow)) if at.flags_of(index).contains(Flags::NNEG) => narrow,
        Some((CastOp::ZExt, narrow)) if is_non_negative(at, narrow) => narrow,
        _ => index,
    };
    let operands: Values = [base].into_iter().chain(indices.iter().map(unextended)).collect();
    if operands[1..] != *indices {
        return Some(at.make(Op::Gep(ty), at.flags, &operands));
    }
    join(at, ty, base, indices)
}

/// Makes one `gep` of two.
fn join(at: &mut Site, ty: Type, base: Value, indices: &[Value]) -> Option<Value> {
    let (inner, &Op::Gep(outer_ty)) = at.defined(base)? else { return None };
    let flags = at.flags & at.graph.flags(inner);
    let flags = if flags.contains(Flags::INBOUNDS) { flags } else { Flags::empty() };
    let (first, second) = (at.graph.address(inner)?, at.graph.address(at.node)?);
    let is_fixed = first.terms.is_empty() && second.terms.is_empty();
    if !(is_fixed || at.has_one_user(base)) {
        return None;
    }
    if at.signed(indices[0]) == Some(0) && selected_type(at, inner, outer_ty) == Some(ty) {
        let operands: Values = at.graph.inputs(inner).chain(indices[1..].iter().copied()).collect();
        return Some(at.make(Op::Gep(outer_ty), flags, &operands));
    }
    is_fixed.then(|| {
        let offset = first.offset.wrapping_add(second.offset);
        let offset = at.graph.add_int(at.region, Type::I64, offset.into());
        at.make(Op::Gep(Type::I8), flags - Flags::NUW, &[first.base, offset])
    })
}

/// The type of what the `gep` points to.
fn selected_type(at: &Site, gep: Node, ty: Type) -> Option<Type> {
    let types = at.graph.types();
    at.graph.inputs(gep).skip(2).try_fold(ty, |ty, index| match *types.kind(ty) {
        TypeKind::Array(_, element) => Some(element),
        _ => Some(types.element(ty, at.unsigned(index)? as u64)?.0),
    })
}

pub(super) fn compare(at: &mut Site, condition: Condition, a: Value, b: Value) -> Option<Value> {
    let is_equality = matches!(condition, Condition::Eq | Condition::Ne);
    // Within one object, addresses do not wrap.
    let promise = if is_equality { Flags::empty() } else { Flags::INBOUNDS };
    let order = if a == b {
        Ordering::Equal
    } else if let Some(bytes) = distance(at.graph, a, b, promise).filter(|_| !condition.is_signed())
    {
        bytes.cmp(&0)
    } else if is_equality {
        let places = (place(at.graph, a)?, place(at.graph, b)?);
        match places {
            (a, b) if a == b => Ordering::Equal,
            (a, b) if may_coincide(at, &a, &b) || may_coincide(at, &b, &a) => return None,
            _ => Ordering::Less,
        }
    } else {
        return None;
    };
    Some(at.int(condition.holds(order).into()))
}

/// `a - b`, if both are pointers as numbers, and a constant apart. C++ measures its ranges so.
pub(super) fn difference(at: &mut Site, a: Value, b: Value) -> Option<Value> {
    let pointer = |number| match at.as_cast(at.graph.source(number))? {
        (CastOp::PtrToInt | CastOp::PtrToAddr, pointer) => Some(pointer),
        _ => None,
    };
    let (a, b, types) = (pointer(a)?, pointer(b)?, at.graph.types());
    let bytes = distance(at.graph, a, b, Flags::empty())
        .filter(|_| types.bits(at.ty) <= types.bits(at.graph.ty(a)))?;
    Some(at.int(bytes.into()))
}

/// The bytes from `b` to `a`, if they differ only by constant indices, and by too little to wrap.
fn distance(graph: &Graph, a: Value, b: Value, promise: Flags) -> Option<i64> {
    let ((a, near), (b, far)) = (displaced(graph, a, promise), displaced(graph, b, promise));
    let bytes = near.checked_sub(far).filter(|_| a == b && graph.ty(a) == Type::PTR)?;
    fits(bytes.into(), graph.types().layout().pointer_bits(0), true).then_some(bytes)
}

/// `pointer` as a number, if it is a constant way from null. MLIR and old C spell a size so.
pub(super) fn number(at: &mut Site, pointer: Value) -> Option<Value> {
    let (base, offset) = displaced(at.graph, pointer, Flags::empty());
    let is_null =
        at.graph.ty(base) == Type::PTR && at.graph.constant(base) == Some(&Constant::Zero);
    let is_exact =
        offset >= 0 && fits(offset.into(), at.graph.types().layout().pointer_bits(0), true);
    (is_null && is_exact && at.graph.types().width(at.ty).is_some()).then(|| at.int(offset.into()))
}

/// `pointer` as another, plus a constant number of bytes, by `gep`s that make this `promise`.
fn displaced(graph: &Graph, pointer: Value, promise: Flags) -> (Value, i64) {
    /// How many `gep`s to look past.
    const REACH: usize = 4;
    let step = |&(pointer, offset): &(Value, i64)| {
        let gep = graph.producer(pointer).filter(|&it| graph.flags(it).contains(promise))?;
        let address = graph.address(gep).filter(|it| it.terms.is_empty())?;
        Some((graph.source(address.base), offset.checked_add(address.offset)?))
    };
    let start = (graph.source(pointer), 0);
    std::iter::successors(Some(start), step).take(REACH).last().unwrap_or(start)
}

/// An address that is known.
#[derive(PartialEq)]
enum Place {
    Null,
    /// A byte within what this node defines or allocates.
    Within(Node, u64),
}

/// Whether there is a reason, in `a`, why two places may have one address.
fn may_coincide(at: &Site, a: &Place, b: &Place) -> bool {
    let graph = &*at.graph;
    match (a, b) {
        (Place::Null, _) => graph.is_under(at.node, |it| it == Attribute::NullIsValid),
        // The linker merges equal constants, and the ends of strings.
        (&Place::Within(a, _), &Place::Within(b, _)) => {
            a != b
                && graph.symbol(b).is_some()
                && graph.attributes(a).has(Attribute::UnnamedAddress)
        }
        (Place::Within(..), Place::Null) => false,
    }
}

fn place(graph: &Graph, pointer: Value) -> Option<Place> {
    let (mut base, mut offset) = (graph.source(pointer), 0);
    if graph.ty(pointer) != Type::PTR {
        return None;
    }
    if graph.constant(base) == Some(&Constant::Zero) {
        return Some(Place::Null);
    }
    if let Some(address) = graph.producer(base).and_then(|node| graph.address(node)) {
        offset = u64::try_from(address.offset).ok().filter(|_| address.terms.is_empty())?;
        base = graph.source(address.base);
    }
    let node = graph.symbol_node(base).or_else(|| graph.producer(base))?;
    let size = match graph.kind(node) {
        NodeKind::Simple(Op::Alloca { ty, .. }) if graph.inputs(node).len() == 0 => {
            graph.types().size(*ty)
        }
        NodeKind::Delta(symbol) if !graph.is_replaceable(node) => graph.types().size(symbol.ty),
        NodeKind::Lambda(_) if !graph.is_replaceable(node) => 1,
        _ => return None,
    };
    (offset < size).then_some(Place::Within(node, offset))
}

pub(super) fn extract(at: &mut Site, path: &[u32], mut whole: Value) -> Option<Value> {
    /// How many unrelated insertions to look past.
    const REACH: usize = 16;
    for _ in 0..REACH {
        let (node, op) = at.defined(whole)?;
        let (part, rest) = match op {
            Op::Aggregate(_) => (at.graph.input(node, path[0] as usize), &path[1..]),
            Op::Insert(inserted) if path.starts_with(inserted) => {
                (at.graph.input(node, 1), &path[inserted.len()..])
            }
            Op::Insert(inserted) if !inserted.starts_with(path) => {
                whole = at.graph.input(node, 0);
                continue;
            }
            _ => return None,
        };
        return Some(match rest {
            [] => part,
            _ => at.make(Op::Extract(rest.into()), Flags::empty(), &[part]),
        });
    }
    None
}
