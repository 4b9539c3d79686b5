//! Rules for sums, products and quotients.

use super::site::{Site, fits};
use crate::ir::BinaryOp::{self, Add, And, LShr, Mul, SDiv, SRem, Shl, Sub, UDiv, URem, Xor};
use crate::ir::{Flags, Op, Value};

pub(super) fn binary(at: &mut Site, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
    match op {
        Add => add(at, a, b).or_else(|| add(at, b, a)),
        Sub => subtract(at, a, b),
        Mul => multiply(at, a, at.signed(b)?),
        _ if op.is_division() => divide(at, op, a, b),
        _ => None,
    }
}

fn add(at: &mut Site, a: Value, b: Value) -> Option<Value> {
    if let Some(constant) = at.signed(b) {
        return add_constant(at, a, constant);
    }
    let (x, y) = at.as_binary(Sub, b)?;
    match at.signed(x) {
        // a + (x - a) = x
        _ if y == a => Some(x),
        // a + (0 - y) = a - y
        Some(0) => Some(at.binary(Sub, a, y)),
        _ => None,
    }
}

fn add_constant(at: &mut Site, a: Value, c: i128) -> Option<Value> {
    if c == 0 {
        return Some(a);
    }
    // (x + d) + c = x + (d + c)
    if let Some((x, d)) = at.with_constant(Add, a) {
        let keeps_nsw = fits(c + d, at.width(a)?, true);
        let flags = if keeps_nsw { at.flags & at.flags_of(a) & Flags::NSW } else { Flags::empty() };
        let sum = at.int(c + d);
        return Some(at.make(Op::Binary(Add), flags, &[x, sum]));
    }
    // (d - x) + c = (d + c) - x, and ~x is -1 - x
    let (x, d) = as_difference(at, a)?;
    let sum = at.int(c + d);
    Some(at.binary(Sub, sum, x))
}

/// `x` and `c`, if `value` is `c - x`.
fn as_difference(at: &Site, value: Value) -> Option<(Value, i128)> {
    let complement = at.with_constant(Xor, value).filter(|&(_, mask)| mask == -1);
    complement.or_else(|| at.as_binary(Sub, value).and_then(|(c, x)| Some((x, at.signed(c)?))))
}

fn subtract(at: &mut Site, a: Value, b: Value) -> Option<Value> {
    if a == b {
        return Some(at.int(0));
    }
    // a - c = a + -c
    if let Some(c) = at.signed(b) {
        let flags =
            if fits(-c, at.width(a)?, true) { at.flags & Flags::NSW } else { Flags::empty() };
        let negated = at.int(-c);
        return Some(at.make(Op::Binary(Add), flags, &[a, negated]));
    }
    // (x + b) - b = x
    if let Some(x) = at.other_operand(Add, a, b) {
        return Some(x);
    }
    // a - (a + x) = -x
    if let Some(x) = at.other_operand(Add, b, a) {
        return Some(at.negate(x));
    }
    // c - (x + d) = (c - d) - x
    if let (Some(c), Some((x, d))) = (at.signed(a), at.with_constant(Add, b)) {
        let difference = at.int(c - d);
        return Some(at.binary(Sub, difference, x));
    }
    // c - (d - x) = x + (c - d)
    if let (Some(c), Some((x, d))) = (at.signed(a), as_difference(at, b)) {
        return Some(at.binary_with(Add, x, c - d));
    }
    let (x, y) = at.as_binary(Sub, b)?;
    match (at.signed(a), at.signed(x)) {
        // a - (a - y) = y
        _ if x == a => Some(y),
        // a - (0 - y) = a + y
        (_, Some(0)) => Some(at.binary(Add, a, y)),
        // 0 - (x - y) = y - x
        (Some(0), _) => Some(at.binary(Sub, y, x)),
        _ => None,
    }
}

fn multiply(at: &mut Site, a: Value, c: i128) -> Option<Value> {
    match c {
        0 => return Some(at.int(0)),
        1 => return Some(a),
        -1 => return Some(at.negate(a)),
        _ => {}
    }
    // (x * d) * c = x * (d * c), and x << n is x * 2^n
    let width = at.width(a)?;
    let shifted = at.with_constant(Shl, a).filter(|(_, n)| (0..i128::from(width) - 1).contains(n));
    let (x, d) = at.with_constant(Mul, a).or(shifted.map(|(x, n)| (x, 1 << n)))?;
    let keeps_nsw = fits(c * d, width, true);
    let flags = if keeps_nsw { at.flags & at.flags_of(a) & Flags::NSW } else { Flags::empty() };
    let product = at.int(c * d);
    Some(at.make(Op::Binary(Mul), flags, &[x, product]))
}

/// A division that would trap may give anything, so none of these rules minds a divisor of 0.
fn divide(at: &mut Site, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
    let is_quotient = matches!(op, UDiv | SDiv);
    let divisor = if op.is_signed() { at.signed(b) } else { at.unsigned(b) };
    if divisor == Some(0) {
        return None;
    }
    match (op, divisor) {
        _ if at.signed(a) == Some(0) => Some(a),
        _ if a == b => Some(at.int(is_quotient.into())),
        (UDiv | SDiv, Some(1)) => Some(a),
        (URem | SRem, Some(1 | -1)) => Some(at.int(0)),
        (SDiv, Some(-1)) => Some(at.negate(a)),
        (UDiv, Some(c)) if c.count_ones() == 1 => Some(at.binary_with(LShr, a, c.ilog2().into())),
        (URem, Some(c)) if c.count_ones() == 1 => Some(at.binary_with(And, a, c - 1)),
        // It cannot trap, so it needs no anchor.
        (_, Some(_)) => {
            at.graph.retain_inputs(at.node, |index| index < 2);
            None
        }
        _ => None,
    }
}
