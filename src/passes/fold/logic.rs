//! Rules for bitwise operations and shifts.

use super::comparisons;
use super::site::{Site, fits, limits};
use crate::ir::BinaryOp::{self, AShr, And, LShr, Or, Shl, Xor};
use crate::ir::{Flags, Intrinsic, Op, Value};

pub(super) fn binary(at: &mut Site, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
    match op {
        And | Or | Xor => match at.signed(b) {
            Some(constant) => with_constant(at, op, a, constant),
            None => repeated(at, op, a, b)
                .or_else(|| repeated(at, op, b, a))
                .or_else(|| rotation(at, a, b))
                .or_else(|| rotation(at, b, a))
                .or_else(|| factor(at, op, a, b))
                .or_else(|| {
                    (op != Xor).then(|| {
                        comparisons::both(at, [(a, op == And), (b, op == And)], op == And)
                    })?
                }),
        },
        Shl | LShr | AShr => shift(at, op, a, b),
        _ => None,
    }
}

fn apply(op: BinaryOp, a: i128, b: i128) -> i128 {
    match op {
        And => a & b,
        Or => a | b,
        _ => a ^ b,
    }
}

fn with_constant(at: &mut Site, op: BinaryOp, a: Value, c: i128) -> Option<Value> {
    match (op, c) {
        (And, -1) | (Or | Xor, 0) => return Some(a),
        (And, 0) | (Or, -1) => return Some(at.int(c)),
        _ => {}
    }
    // (x op d) op c = x op (d op c)
    if let Some((x, d)) = at.with_constant(op, a) {
        return Some(at.binary_with(op, x, apply(op, c, d)));
    }
    // !(x < y) = x >= y
    if let (Xor, Some((condition, x, y))) = (op, at.as_comparison(a)) {
        return Some(at.compare(condition.negated(), x, y));
    }
    if op == And
        && let Some(masked) = mask(at, a, c)
    {
        return Some(masked);
    }
    // ext(x) op c = ext(x op c), if c has no bits that x lacks
    let (x, signed) = at.as_extension(a).filter(|_| at.has_one_user(a))?;
    let is_narrow = fits(c, at.width(x)?, signed) || (op == And && !signed);
    is_narrow.then(|| {
        let narrow = at.binary_with(op, x, c);
        at.resize(narrow, at.ty, signed)
    })
}

/// Rules for `a & c`.
fn mask(at: &mut Site, a: Value, c: i128) -> Option<Value> {
    let possible = possible_bits(at, a, 3)?;
    if possible & !c == 0 {
        return Some(a);
    }
    if possible & c == 0 {
        return Some(at.int(0));
    }
    // sext(x) & low bits = zext(x)
    if let Some((x, true)) = at.as_extension(a)
        && c == limits(at.width(x)?, false).1
    {
        return Some(at.resize(x, at.ty, false));
    }
    // (x | y) & c = x & c, if y has no bit of c
    let (x, y) = at.as_binary(Or, a).or_else(|| at.as_binary(Xor, a))?;
    let misses = |value: Value| possible_bits(at, value, 2).is_some_and(|bits| bits & c == 0);
    let kept = misses(y).then_some(x).or(misses(x).then_some(y))?;
    Some(at.binary_with(And, kept, c))
}

/// The bits of `value` that may be set, as far as `depth` nodes show.
pub(super) fn possible_bits(at: &Site, value: Value, depth: u32) -> Option<i128> {
    let (width, all) = at.width(value).map(|width| (width, limits(width, false).1))?;
    let Some((node, op)) = at.defined(value).filter(|_| depth > 0) else {
        return Some(at.unsigned(value).unwrap_or(all));
    };
    let operand = |index: usize| possible_bits(at, at.graph.input(node, index), depth - 1);
    let amount = || at.unsigned(at.graph.input(node, 1)).filter(|&n| n < width.into());
    let bits = || match op {
        Op::Const(..) => at.unsigned(value),
        Op::Binary(And) => Some(operand(0)? & operand(1)?),
        Op::Binary(Or | Xor) => Some(operand(0)? | operand(1)?),
        Op::Binary(Shl) => Some(operand(0)? << amount()?),
        Op::Binary(LShr) => Some(operand(0)? >> amount()?),
        Op::Select => Some(operand(1)? | operand(2)?),
        Op::Cast(..) if at.as_extension(value).is_some_and(|(_, signed)| !signed) => operand(0),
        _ => None,
    };
    Some(bits().unwrap_or(all) & all)
}

/// Whether the top bit of `value` is plainly clear.
pub(super) fn is_non_negative(at: &Site, value: Value) -> bool {
    let known = possible_bits(at, value, 3).zip(at.width(value));
    known.is_some_and(|(bits, width)| fits(bits, width, true))
}

/// Rules for an operand that appears twice.
fn repeated(at: &mut Site, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
    if a == b {
        return Some(if op == Xor { at.int(0) } else { a });
    }
    // ~b op b
    if at.with_constant(Xor, a) == Some((b, -1)) {
        return Some(at.int(if op == And { 0 } else { -1 }));
    }
    match op {
        // (x ^ b) ^ b = x
        Xor => at.other_operand(Xor, a, b),
        // (x & b) & b = x & b, and (x | b) & b = b
        _ => (at.other_operand(op, a, b).map(|_| a))
            .or(at.other_operand(if op == And { Or } else { And }, a, b).map(|_| b)),
    }
}

/// (x << n) | (y >> (width - n)) is a funnel shift, and so is their `xor`.
fn rotation(at: &mut Site, a: Value, b: Value) -> Option<Value> {
    let ((high, left), (low, right)) = (at.with_constant(Shl, a)?, at.with_constant(LShr, b)?);
    let joins = at.graph.op(at.node) != Some(&Op::Binary(And));
    (joins && left > 0 && right > 0 && left + right == at.width(a)?.into()).then(|| {
        let amount = at.int(left);
        at.make(Op::Intrinsic(Intrinsic::Fshl), Flags::empty(), &[high, low, amount])
    })
}

/// Does once, afterwards, what was done to both operands.
fn factor(at: &mut Site, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
    if !(at.has_one_user(a) && at.has_one_user(b)) {
        return None;
    }
    // ext(x) op ext(y) = ext(x op y)
    if let (Some((x, signed)), Some((y, also_signed))) = (at.as_extension(a), at.as_extension(b)) {
        return (signed == also_signed && at.graph.ty(x) == at.graph.ty(y)).then(|| {
            let narrow = at.binary(op, x, y);
            at.resize(narrow, at.ty, signed)
        });
    }
    // (x & m) op (y & m) = (x op y) & m, and likewise for shifts
    [And, Shl, LShr, AShr].into_iter().find_map(|inner| {
        let ((x, m), (y, n)) = (at.as_binary(inner, a)?, at.as_binary(inner, b)?);
        (m == n).then(|| {
            let joined = at.binary(op, x, y);
            at.binary(inner, joined, m)
        })
    })
}

fn shift(at: &mut Site, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
    if at.signed(a) == Some(0)
        || at.signed(b) == Some(0)
        || (op == AShr && at.signed(a) == Some(-1))
    {
        return Some(a);
    }
    if op == AShr && is_non_negative(at, a) {
        return Some(at.make(Op::Binary(LShr), at.flags, &[a, b]));
    }
    let width = i128::from(at.width(a)?);
    let amount = at.unsigned(b).filter(|&amount| amount < width)?;
    if op == LShr && possible_bits(at, a, 3)? >> amount == 0 {
        return Some(at.int(0));
    }
    // (x << m) << n = x << (m + n)
    if let Some((x, first)) = at.with_constant(op, a).filter(|(_, n)| (0..width).contains(n)) {
        return Some(match first + amount {
            total if total < width || op == AShr => at.binary_with(op, x, total.min(width - 1)),
            _ => at.int(0),
        });
    }
    // Shifting there and back clears some bits.
    let all = limits(width as u32, false).1;
    let (inverse, mask) = match op {
        Shl => (LShr, all << amount),
        LShr => (Shl, all >> amount),
        _ => return None,
    };
    let (x, _) = at.with_constant(inverse, a).filter(|&(_, first)| first == amount)?;
    Some(at.binary_with(And, x, mask))
}
