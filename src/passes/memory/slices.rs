//! Splits an `alloca` that is only accessed at constant offsets into scalar slices.

use std::ops::Range;

use hashbrown::HashSet;

use super::edit::{displace, is_plain_bytes, remove_access};
use super::initializer::{Datum, filled};
use crate::analysis::flow::handed_on;
use crate::analysis::induction::known_int;
use crate::analysis::memory::{stated_alignment, touches};
use crate::ir::{Access, Graph, Node, Op, Type, TypeKind, Use, Value, Values};

/// How many copies and fills are asked where they end, which keeps the pass linear.
const MOST_ASKED: usize = 64;
/// The most loads or stores that one `memcpy` may turn into.
const COPIED_SLICES: usize = 8;

/// Bytes of the `alloca` that become one value, and the loads and stores within them.
pub(super) struct Slice {
    pub range: Range<i64>,
    pub ty: Type,
    /// Each with its offset in the slice.
    pub accesses: Vec<(Node, i64)>,
}

/// An access of the `alloca` through one of the node's operands.
struct Site {
    node: Node,
    operand: u32,
    range: Range<i64>,
}

/// The slices of `alloca`, if it can be split. Its `memcpy`s and `memset`s are then taken apart.
pub(super) fn split(graph: &mut Graph, alloca: Node) -> Option<Vec<Slice>> {
    let &Op::Alloca { ty, .. } = graph.op(alloca).filter(|_| graph.inputs(alloca).len() == 0)?
    else {
        return None;
    };
    let mut sites = sites(graph, alloca, graph.types().size(ty).try_into().ok()?)?;
    sites.sort_by_key(|site| (site.range.start, -site.range.end));
    let (scalar, bulk): (Vec<Site>, Vec<Site>) =
        sites.into_iter().partition(|site| scalar_type(graph, site.node).is_some());
    let mut slices = scalar_slices(graph, &scalar)?;
    // A copy also moves the bits that an integer leaves over in its last byte.
    for slice in slices.iter_mut().filter(|_| !bulk.is_empty()) {
        if let TypeKind::Int(bits) = *graph.types().kind(slice.ty) {
            slice.ty = graph.types_mut().int(bits.next_multiple_of(8));
        }
    }
    for site in bulk.iter().filter(|site| site.operand == 1) {
        fill_gaps(graph, ty, &mut slices, &bulk, site.range.clone())?;
    }
    let parts: Vec<Range<usize>> =
        bulk.iter().map(|site| parts(graph, &slices, site)).collect::<Option<_>>()?;
    for (site, parts) in bulk.iter().zip(parts) {
        take_apart(graph, site, &mut slices[parts]);
    }
    Some(slices)
}

/// All accesses of `alloca`, if they are plain and within it, and nothing else uses its address.
fn sites(graph: &Graph, alloca: Node, size: i64) -> Option<Vec<Site>> {
    let (mut sites, mut pending) = (Vec::new(), vec![(graph.output(alloca, 0), 0i64)]);
    let mut copies = HashSet::new();
    while let Some((pointer, offset)) = pending.pop() {
        for &user in graph.users(pointer) {
            match user {
                Use::Input(node, _) if matches!(graph.op(node), Some(Op::Gep(_))) => {
                    let address = graph.address(node)?;
                    let moved = address.terms.iter().try_fold(
                        offset.checked_add(address.offset)?,
                        |sum, term| {
                            sum.checked_add(
                                known_int(graph, term.0)?.to_i64()?.checked_mul(term.1 as i64)?,
                            )
                        },
                    )?;
                    pending.push((graph.output(node, 0), moved));
                }
                Use::Input(node, operand) if graph.op(node).is_some() => {
                    let touch =
                        *touches(graph, node).get(operand as usize).filter(|t| !t.ordered)?;
                    let range = offset..offset.checked_add(touch.size?)?;
                    let is_new = scalar_type(graph, node).is_some() || copies.insert(node);
                    let suits = is_new && 0 <= offset && !range.is_empty() && range.end <= size;
                    sites.push(suits.then_some(Site { node, operand, range })?);
                }
                _ => pending.extend(handed_on(graph, user)?.into_iter().map(|it| (it, offset))),
            }
        }
    }
    Some(sites)
}

/// What a load or store moves.
fn scalar_type(graph: &Graph, node: Node) -> Option<Type> {
    match graph.op(node)? {
        Op::Load(ty, _) => Some(*ty),
        Op::Store(_) => Some(graph.ty(graph.input(node, 1))),
        _ => None,
    }
}

fn is_number(graph: &Graph, ty: Type) -> bool {
    matches!(graph.types().kind(ty), TypeKind::Int(_)) || is_plain_bytes(graph, ty)
}

/// Groups overlapping loads and stores. If they differ, the slice is an integer that spans them.
fn scalar_slices(graph: &mut Graph, sites: &[Site]) -> Option<Vec<Slice>> {
    let mut slices: Vec<Slice> = Vec::new();
    for site in sites {
        let ty = scalar_type(graph, site.node)?;
        let Some(slice) = slices.last_mut().filter(|slice| site.range.start < slice.range.end)
        else {
            slices.push(Slice { range: site.range.clone(), ty, accesses: vec![(site.node, 0)] });
            continue;
        };
        if (&slice.range, slice.ty) != (&site.range, ty) {
            slice.range.end = slice.range.end.max(site.range.end);
            let size = slice.range.end - slice.range.start;
            // An integer of more than a word is made only where the program has one.
            let fits = size as u64 <= graph.types().size(slice.ty).clamp(8, 16);
            let can_mix = is_number(graph, slice.ty) && is_number(graph, ty) && fits;
            slice.ty = can_mix.then(|| graph.types_mut().int(8 * size as u32))?;
        }
        slice.accesses.push((site.node, site.range.start - slice.range.start));
    }
    Some(slices)
}

/// Adds slices until all of `range` has one, because it is copied out. None of them reaches over
/// an end of a bulk access.
fn fill_gaps(
    graph: &mut Graph,
    whole: Type,
    slices: &mut Vec<Slice>,
    bulk: &[Site],
    range: Range<i64>,
) -> Option<()> {
    let mut at = range.start;
    for _ in 0..COPIED_SLICES {
        let index = slices.partition_point(|slice| slice.range.end <= at);
        let next = slices.get(index).map_or(range.end, |slice| slice.range.start.min(range.end));
        if at < next {
            let ends =
                bulk.iter().take(MOST_ASKED).flat_map(|site| [site.range.start, site.range.end]);
            let room = ends.filter(|&end| end > at).fold(next, i64::min) - at;
            let field = field_at(graph, whole, at as u64)
                .filter(|&ty| graph.types().store_size(ty) <= room as u64);
            let ty = field.unwrap_or_else(|| {
                // The widest integer that fits and is aligned.
                let bytes =
                    1 << room.ilog2().min(at.trailing_zeros()).min(size_of::<u64>().ilog2());
                graph.types_mut().int(8 * bytes)
            });
            let end = at + graph.types().store_size(ty) as i64;
            slices.insert(index, Slice { range: at..end, ty, accesses: Vec::new() });
        }
        at = slices[index].range.end;
        if at >= range.end {
            return Some(());
        }
    }
    None
}

/// The pointer or integer of `ty` that starts at `offset`.
fn field_at(graph: &Graph, mut ty: Type, mut offset: u64) -> Option<Type> {
    let types = graph.types();
    loop {
        let (element, start) = match *types.kind(ty) {
            TypeKind::Array(_, element) => {
                types.element(ty, offset.checked_div(types.size(element))?)?
            }
            TypeKind::Struct(_) => types.element(ty, types.field_before(ty, offset)?)?,
            _ => {
                return (offset == 0 && (types.is_pointer(ty) || is_plain_bytes(graph, ty)))
                    .then_some(ty);
            }
        };
        (ty, offset) = (element, offset - start);
    }
}

/// The slices that a `memcpy` or `memset` covers, if it cuts none and can be taken apart.
fn parts(graph: &Graph, slices: &[Slice], site: &Site) -> Option<Range<usize>> {
    let first = slices.partition_point(|slice| slice.range.end <= site.range.start);
    let count = slices[first..].partition_point(|slice| slice.range.start < site.range.end);
    let is_set = matches!(graph.op(site.node), Some(Op::MemSet { .. }));
    let suits = |slice: &Slice| {
        site.range.start <= slice.range.start
            && slice.range.end <= site.range.end
            && if is_set {
                fill(graph, site.node, slice.ty).is_some()
            } else {
                graph.types().is_pointer(slice.ty) || is_plain_bytes(graph, slice.ty)
            }
    };
    slices[first..first + count].iter().all(suits).then_some(first..first + count)
}

fn fill(graph: &Graph, memset: Node, ty: Type) -> Option<Datum> {
    filled(graph, known_int(graph, graph.input(memset, 1))?.to_u64()? as u8, ty)
}

/// Replaces a `memcpy` or `memset` by a store, and a load if it copies, for each of `slices`.
fn take_apart(graph: &mut Graph, site: &Site, slices: &mut [Slice]) {
    let (node, region) = (site.node, graph.parent(site.node));
    let (mut state, anchor) = (graph.input(node, 3), graph.anchor(node));
    let mut add = |graph: &mut Graph, op: Op, operands: &[Value]| {
        let operands: Values = operands.iter().copied().chain([state]).chain(anchor).collect();
        let access = graph.add_op(region, op, &operands);
        graph.set_location(access, graph.location(node));
        state = *graph.outputs(access).last().expect("an access gives a state");
        access
    };
    for slice in slices {
        let offset = slice.range.start - site.range.start;
        let [writing, reading] = [0, 1].map(|operand| {
            let bits = stated_alignment(graph, node, operand) | offset as u64;
            Access::plain(1 << (bits | graph.types().align(slice.ty)).trailing_zeros())
        });
        let (load, value) = match fill(graph, node, slice.ty) {
            Some(Datum::Constant(ty, constant)) => {
                (None, graph.add_value(region, Op::Const(ty, constant), &[]))
            }
            _ => {
                let from = displace(graph, graph.input(node, 1), offset);
                let load = add(graph, Op::Load(slice.ty, reading), &[from]);
                (Some(load), graph.output(load, 0))
            }
        };
        let to = displace(graph, graph.input(node, 0), offset);
        let store = add(graph, Op::Store(writing), &[to, value]);
        slice.accesses.push((load.filter(|_| site.operand == 1).unwrap_or(store), 0));
    }
    graph.set_origin(Use::Input(node, 3), state);
    remove_access(graph, node);
}
