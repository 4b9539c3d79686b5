//! Finds where a program takes a float for an integer, which means nothing in fixed point.
//!
//! Copies and calling conventions do that too. But they only move whole floats, alone or beside
//! others.

use hashbrown::HashMap;

use super::{in_order, kind};
use crate::ir::BinaryOp::{And, LShr, Or, Shl};
use crate::ir::{CastOp, Graph, Node, Op, Value};

/// Which bits of an integer are those of a float, and which are worked out.
type Origins = [u128; 2];

/// The first node that computes with the bits of a float, or makes a float of computed bits.
pub(super) fn first(graph: &Graph) -> Option<Node> {
    let is_float = |value: Value| kind(graph.types(), graph.ty(value)).is_some();
    let mut origins = HashMap::<Value, Origins>::new();
    in_order(graph).into_iter().find(|&node| {
        let (Some(op), Some(&output)) = (graph.op(node), graph.outputs(node).first()) else {
            return false;
        };
        use Op::{Aggregate, Const, Extract, Insert, Load, Store};
        if matches!(op, Const(..) | Load(..) | Store(..) | Aggregate(_) | Extract(_) | Insert(_)) {
            return false;
        }
        let given = graph.inputs(node).fold([0; 2], |[floats, computed], input| {
            let own = origins.get(&graph.source(input)).copied().unwrap_or_default();
            let is_cast = is_float(input) && matches!(op, Op::Cast(CastOp::BitCast, _));
            [floats | if is_cast { all_bits(graph, input) } else { own[0] }, computed | own[1]]
        });
        match given.map(|bits| moved(graph, node, op, bits)) {
            [Some(_), Some(computed)] if is_float(output) => return computed != 0,
            [Some(floats), Some(computed)] => origins.insert(output, [floats, computed]),
            [Some(floats), None] if !is_float(output) => {
                origins.insert(output, [floats, all_bits(graph, output) & !floats])
            }
            _ if given[0] != 0 => return true,
            _ if is_float(output) => None,
            _ => origins.insert(output, [0, all_bits(graph, output)]),
        };
        false
    })
}

fn all_bits(graph: &Graph, value: Value) -> u128 {
    let types = graph.types();
    let width = kind(types, graph.ty(value)).map(|it| it.bits()).or(types.width(graph.ty(value)));
    u128::MAX >> 128u32.saturating_sub(width.unwrap_or(128))
}

/// Where `node` puts these `bits` of its operands, if each 32 of them stay together.
fn moved(graph: &Graph, node: Node, op: &Op, bits: u128) -> Option<u128> {
    let constant = graph.inputs(node).find_map(|it| graph.constant_bits(graph.source(it)));
    let constant = constant.and_then(|it| it.to_u64());
    let amount = constant.filter(|&it| it % 32 == 0 && it < 128);
    let is_whole =
        |bits: &u128| (0..4).all(|at| matches!((bits >> (32 * at)) as u32, 0 | u32::MAX));
    let moved = match op {
        Op::Cast(CastOp::BitCast | CastOp::ZExt | CastOp::Trunc, _) | Op::Freeze => bits,
        Op::Binary(Shl) => bits << amount?,
        Op::Binary(LShr) => bits >> amount?,
        Op::Binary(And) => bits & u128::from(constant?),
        Op::Binary(Or) if bits & u128::from(constant.unwrap_or(0)) == 0 => bits,
        _ => return None,
    };
    Some(moved & all_bits(graph, graph.output(node, 0))).filter(is_whole)
}
