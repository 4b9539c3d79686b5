//! Rules for conversions.

use super::addresses;
use super::bits::{is_non_negative, possible_bits};
use super::site::{Site, fits};
use crate::ir::BinaryOp::{Add, And, Mul, Or, Shl, Sub, Xor};
use crate::ir::CastOp::{self, BitCast, FpExt, FpTrunc, IntToPtr, PtrToInt, SExt, Trunc, ZExt};
use crate::ir::{Flags, Op, Value, extremes};

/// How many nodes deep a truncation looks for the extensions that it undoes.
const NARROWING_DEPTH: u32 = 6;

pub(super) fn cast(at: &mut Site, op: CastOp, a: Value) -> Option<Value> {
    if op == BitCast && at.graph.ty(a) == at.ty {
        return Some(a);
    }
    let is_integer = at.graph.types().width(at.ty).is_some();
    let returns = |x: Value| at.graph.ty(x) == at.ty;
    match (op, at.as_cast(a)) {
        (BitCast, Some((BitCast, x))) | (FpTrunc, Some((FpExt, x))) if returns(x) => Some(x),
        (PtrToInt, Some((IntToPtr, x))) if returns(x) => {
            let types = at.graph.types();
            (types.bits(at.ty) <= types.bits(at.graph.ty(a))).then_some(x)
        }
        _ if !is_integer => None,
        (PtrToInt, _) => addresses::number(at, a),
        (Trunc, Some((inner @ (Trunc | ZExt | SExt), x)))
        | (SExt, Some((inner @ (ZExt | SExt), x)))
        | (ZExt, Some((inner @ ZExt, x))) => Some(at.resize(x, at.ty, inner == SExt)),
        (ZExt | SExt, Some((Trunc, x))) => restore(at, op, a, x),
        (SExt, _) if is_non_negative(at, a) => {
            Some(at.make(Op::Cast(ZExt, at.ty), Flags::NNEG, &[a]))
        }
        (Trunc, _) if at.width(a).is_some() && can_narrow(at, a, NARROWING_DEPTH) => {
            Some(narrow(at, a))
        }
        _ => None,
    }
}

/// Rules for extending `a`, which is `x` truncated.
fn restore(at: &mut Site, op: CastOp, a: Value, x: Value) -> Option<Value> {
    let (signed, width) = (op == SExt, at.width(a)?);
    let promise = if signed { Flags::NSW } else { Flags::NUW };
    if at.flags_of(a).contains(promise) || fits(possible_bits(at, x, 3)?, width, signed) {
        return Some(at.resize(x, at.ty, signed));
    }
    // Masking replaces two nodes by one.
    (!signed && at.graph.ty(x) == at.ty && at.has_one_user(a))
        .then(|| at.binary_with(And, x, extremes(width, false).1))
}

/// Whether `value` can be computed in the narrow type with no more nodes than it takes now.
fn can_narrow(at: &Site, value: Value, depth: u32) -> bool {
    let Some((node, op)) = at.defined(value) else { return false };
    let operand = |index: usize| can_narrow(at, at.graph.input(node, index), depth - 1);
    match op {
        Op::Const(..) => true,
        Op::Cast(Trunc | ZExt | SExt, _) => {
            at.has_one_user(value) || at.graph.ty(at.graph.input(node, 0)) == at.ty
        }
        _ if depth == 0 || !at.has_one_user(value) => false,
        Op::Binary(Add | Sub | Mul | And | Or | Xor) => operand(0) && operand(1),
        Op::Binary(Shl) => {
            let width = at.graph.types().width(at.ty).map(i128::from);
            at.unsigned(at.graph.input(node, 1)).is_some_and(|n| Some(n) < width) && operand(0)
        }
        Op::Select => operand(1) && operand(2),
        _ => false,
    }
}

fn narrow(at: &mut Site, value: Value) -> Value {
    match at.defined(value).map(|(node, op)| (node, op.clone())) {
        Some((node, op @ (Op::Binary(_) | Op::Select))) => {
            let mut operands: Vec<Value> = at.graph.inputs(node).collect();
            for operand in &mut operands[usize::from(op == Op::Select)..] {
                *operand = narrow(at, *operand);
            }
            at.make(op, Flags::empty(), &operands)
        }
        _ => at.resize(value, at.ty, false),
    }
}
