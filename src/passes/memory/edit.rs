//! Small edits that the memory passes share.

use crate::ir::{
    BinaryOp, CastOp, Constant, Graph, Name, Node, Op, Region, Router, Type, TypeKind, Value,
};
use crate::passes::effects::bypass_states;

/// Takes an access out of its states, and out of the graph. Its value must have no users.
pub(crate) fn remove_access(graph: &mut Graph, access: Node) {
    bypass_states(graph, access);
    graph.remove_node(access);
}

/// Removes a load, and gives its users `value`.
pub(super) fn replace_load(graph: &mut Graph, load: Node, value: Value) {
    graph.divert(graph.output(load, 0), value);
    remove_access(graph, load);
}

/// What `value` is called in `region`, which is its own or inside it. A constant is copied.
pub(super) fn bring(graph: &mut Graph, router: &mut Router, value: Value, region: Region) -> Value {
    if graph.region_of(value) == region {
        return value;
    }
    graph
        .copy_constant(value, region)
        .or_else(|| router.route(graph, value, region))
        .expect("the value is in scope")
}

/// What the source program calls the object at `pointer`.
pub(crate) fn name_of(graph: &Graph, pointer: Value) -> Option<Name> {
    let symbol = graph.symbol_node(pointer).and_then(|node| graph.symbol(node));
    symbol.map(|symbol| symbol.name).or(graph.name(pointer))
}

/// `pointer`, moved by `offset` bytes.
pub(crate) fn displace(graph: &mut Graph, pointer: Value, offset: i64) -> Value {
    if offset == 0 {
        return pointer;
    }
    let region = graph.region_of(pointer);
    let offset = graph.add_int(region, Type::I64, offset.into());
    graph.add_value(region, Op::Gep(Type::I8), &[pointer, offset])
}

/// Whether `ty` is an integer or float that fills whole bytes, so that it is nothing but its bytes.
pub(crate) fn is_plain_bytes(graph: &Graph, ty: Type) -> bool {
    let types = graph.types();
    matches!(types.kind(ty), TypeKind::Int(_) | TypeKind::Float(_))
        && types.bits(ty) == Some(8 * types.store_size(ty))
}

/// The `ty` that starts `offset` bytes into `whole`. Both are [plain bytes](is_plain_bytes), but
/// `ty` may also be an integer that leaves some bits over.
pub(super) fn extract(graph: &mut Graph, whole: Value, offset: i64, ty: Type) -> Value {
    if graph.ty(whole) == ty {
        return whole;
    }
    let shift = shift_of(graph, graph.ty(whole), offset, ty);
    let whole = as_integer(graph, whole);
    let shifted = with_constant(graph, BinaryOp::LShr, whole, shift);
    let narrow = integer_like(graph, ty);
    let part = cast(graph, CastOp::Trunc, shifted, narrow);
    same_bytes(graph, part, ty)
}

/// `whole`, which has at most 16 bytes unless `part` is as big, with `part` at `offset` bytes.
pub(super) fn insert(graph: &mut Graph, whole: Value, offset: i64, part: Value) -> Value {
    let (ty, part_ty) = (graph.ty(whole), graph.ty(part));
    let part_size = graph.types().store_size(part_ty);
    if part_size == graph.types().store_size(ty) {
        return same_bytes(graph, part, ty);
    }
    let shift = shift_of(graph, ty, offset, part_ty);
    let (whole, part) = (as_integer(graph, whole), as_integer(graph, part));
    let kept = with_constant(graph, BinaryOp::And, whole, !(((1 << (8 * part_size)) - 1) << shift));
    let part = cast(graph, CastOp::ZExt, part, graph.ty(whole));
    let placed = with_constant(graph, BinaryOp::Shl, part, shift);
    let both = graph.add_value(graph.region_of(kept), Op::Binary(BinaryOp::Or), &[kept, placed]);
    same_bytes(graph, both, ty)
}

/// `value`, or some number in its place if it is poison.
pub(super) fn without_poison(graph: &mut Graph, value: Value) -> Value {
    match graph.constant(value) {
        Some(Constant::Poison) | None => {
            graph.add_value(graph.region_of(value), Op::Freeze, &[value])
        }
        Some(_) => value,
    }
}

fn shift_of(graph: &Graph, whole: Type, offset: i64, part: Type) -> i128 {
    let types = graph.types();
    let above = (types.store_size(whole) - types.store_size(part)) as i64 - offset;
    8 * i128::from(if types.layout().is_big_endian() { above } else { offset })
}

fn integer_like(graph: &mut Graph, ty: Type) -> Type {
    let bits = 8 * graph.types().store_size(ty);
    graph.types_mut().int(bits as u32)
}

fn as_integer(graph: &mut Graph, value: Value) -> Value {
    let ty = integer_like(graph, graph.ty(value));
    same_bytes(graph, value, ty)
}

/// `value` as another type that takes as many bytes. One of the two fills them.
fn same_bytes(graph: &mut Graph, value: Value, ty: Type) -> Value {
    let widths = graph.types().width(graph.ty(value)).zip(graph.types().width(ty));
    let resizing = widths.and_then(|(from, to)| CastOp::resizing(from, to, false));
    cast(graph, resizing.unwrap_or(CastOp::BitCast), value, ty)
}

fn cast(graph: &mut Graph, op: CastOp, value: Value, ty: Type) -> Value {
    if graph.ty(value) == ty {
        return value;
    }
    graph.add_value(graph.region_of(value), Op::Cast(op, ty), &[value])
}

fn with_constant(graph: &mut Graph, op: BinaryOp, value: Value, constant: i128) -> Value {
    if constant == 0 {
        return value;
    }
    let region = graph.region_of(value);
    let constant = graph.add_int(region, graph.ty(value), constant);
    graph.add_value(region, Op::Binary(op), &[value, constant])
}
