//! How many of each integer's low bits its users look at.

use slotmap::SecondaryMap;

use crate::analysis::flow::{passed_from, passed_to};
use crate::analysis::induction::known_int;
use crate::ir::{BinaryOp, CastOp, Graph, Node, Op, Region, Use, Value};

/// The number of low bits that matter. A value without an entry has none.
pub(super) type Demand = SecondaryMap<Value, u32>;

/// Starts from the users that look at all bits, and works back until nothing grows.
pub(super) fn demand(graph: &Graph, regions: &[Region]) -> Demand {
    let mut pending = Vec::new();
    for &region in regions {
        for node in graph.nodes(region) {
            for (operand, index) in graph.inputs(node).zip(0..) {
                let is_direct = match graph.op(node) {
                    Some(_) => operand_bits(graph, node, index as usize, 1).is_none(),
                    None => passed_to(graph, Use::Input(node, index)).is_empty(),
                };
                pending.extend(is_direct.then_some((operand, u32::MAX)));
            }
        }
        let results = graph.results(region).zip(0..);
        let direct =
            results.filter(|&(_, index)| passed_to(graph, Use::Result(region, index)).is_empty());
        pending.extend(direct.map(|(result, _)| (result, u32::MAX)));
    }

    let mut demand = Demand::new();
    while let Some((value, bits)) = pending.pop() {
        let Some(bits) = width(graph, value).map(|width| width.min(bits)) else { continue };
        if demand.get(value).is_some_and(|&known| known >= bits) {
            continue;
        }
        demand.insert(value, bits);
        pending.extend(passed_from(graph, value).into_iter().map(|from| (from, bits)));
        if let Some(node) = graph.producer(value).filter(|&node| graph.op(node).is_some()) {
            let operands = graph.inputs(node).enumerate();
            pending.extend(
                operands.filter_map(|(i, v)| Some((v, operand_bits(graph, node, i, bits)?))),
            );
        }
    }
    demand
}

/// The low bits of an operand that the low `bits` of the output come from, unless that is always
/// all of them.
pub(super) fn operand_bits(graph: &Graph, node: Node, index: usize, bits: u32) -> Option<u32> {
    use BinaryOp::*;
    let full = width(graph, graph.output(node, 0)).and(width(graph, graph.input(node, index)))?;
    let constant = |index: usize| known_int(graph, graph.input(node, index))?.to_u64();
    let amount =
        || constant(1).filter(|&amount| index == 0 && amount < full.into()).map(|a| a as u32);
    let needed = match graph.op(node)? {
        Op::Binary(And) => {
            constant(1 - index).map_or(bits, |mask| bits.min(64 - mask.leading_zeros()))
        }
        Op::Binary(Add | Sub | Mul | Or | Xor) => bits,
        Op::Binary(Shl) if index == 0 => bits.saturating_sub(amount().unwrap_or(0)),
        Op::Binary(LShr | AShr) => bits + amount()?,
        Op::Cast(CastOp::Trunc | CastOp::ZExt | CastOp::SExt, _) => bits,
        Op::Select if index > 0 => bits,
        _ => return None,
    };
    Some(needed.clamp(1, full))
}

/// The width of an integer of up to 64 bits.
pub(super) fn width(graph: &Graph, value: Value) -> Option<u32> {
    graph.types().width(graph.ty(value)).filter(|&width| width <= 64)
}
