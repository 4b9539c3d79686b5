//! Rules for comparisons of integers.

use std::cmp::Ordering;

use super::bits::possible_bits;
use super::site::{Site, fits};
use crate::ir::BinaryOp::{Add, Or, Sub, Xor};
use crate::ir::Condition::{self, Eq, Ne, Sge, Sgt, Sle, Slt, Uge, Ugt, Ule, Ult};
use crate::ir::{Flags, Value, extremes};

pub(super) fn integers(at: &mut Site, condition: Condition, a: Value, b: Value) -> Option<Value> {
    if a == b {
        return Some(at.int(condition.holds(Ordering::Equal).into()));
    }
    if let Some(c) = if condition.is_signed() { at.signed(b) } else { at.unsigned(b) } {
        return by_range(at, condition, a, c)
            .or_else(|| narrowed(at, condition, a, b))
            .or_else(|| peeled(at, condition, a, c))
            .or_else(|| strict(at, condition, a, c));
    }
    // More bits, none of them the sign, make a greater number.
    if at.with_constant(Or, a).is_some_and(|(x, c)| x == b && c > 0)
        && at.flags_of(a).contains(Flags::DISJOINT)
    {
        return Some(at.int(condition.holds(Ordering::Greater).into()));
    }
    // ext(x) < ext(y) = x < y
    let ((x, signed), (y, also_signed)) = (at.as_extension(a)?, at.as_extension(b)?);
    (signed == also_signed && at.graph.ty(x) == at.graph.ty(y))
        .then(|| at.compare(if signed { condition } else { condition.unsigned() }, x, y))
}

/// The least and greatest that `value` plainly can be.
fn bounds(at: &Site, value: Value, signed: bool) -> Option<(i128, i128)> {
    let (width, bits) = (at.width(value)?, possible_bits(at, value, 3)?);
    Some(match at.as_extension(value) {
        Some((narrow, true)) if signed => extremes(at.width(narrow)?, true),
        _ if fits(bits, width, signed) => (0, bits),
        _ => extremes(width, signed),
    })
}

/// Decides `a < c` if `c` is at or beyond an end of what `a` can be.
fn by_range(at: &mut Site, condition: Condition, a: Value, c: i128) -> Option<Value> {
    let (least, greatest) = bounds(at, a, condition.is_signed())?;
    let holds = |value: i128| condition.holds(value.cmp(&c));
    let middle = c.clamp(least, greatest);
    if holds(least) == holds(greatest) && holds(least) == holds(middle) {
        return Some(at.int(holds(least).into()));
    }
    match at.width(a)? {
        1 => Some(if holds(0) { at.not(a) } else { a }),
        _ if matches!(condition, Eq | Ne) => None,
        // Only one value differs from the others.
        _ => [(least, least + 1), (greatest, greatest - 1)]
            .into_iter()
            .find(|&(end, next)| holds(end) != holds(next))
            .map(|(end, _)| at.compare_with(if holds(end) { Eq } else { Ne }, a, end)),
    }
}

/// ext(x) < c = x < c, if c is as narrow as x.
fn narrowed(at: &mut Site, condition: Condition, a: Value, b: Value) -> Option<Value> {
    let (x, signed) = at.as_extension(a)?;
    let c = if signed { at.signed(b) } else { at.unsigned(b) }?;
    if fits(c, at.width(x)?, signed) {
        return Some(at.compare_with(if signed { condition } else { condition.unsigned() }, x, c));
    }
    match condition {
        Eq | Ne => Some(at.int((condition == Ne).into())),
        // c lies between the positive and the negative values.
        Ult | Ule if signed => Some(at.compare_with(Sgt, x, -1)),
        Ugt | Uge if signed => Some(at.compare_with(Slt, x, 0)),
        _ => None,
    }
}

/// Moves an operation from `a` over to the constant. A loop's counter has other users, and stays.
fn peeled(at: &mut Site, condition: Condition, a: Value, c: i128) -> Option<Value> {
    if !at.has_one_user(a) {
        return None;
    }
    let is_equality = matches!(condition, Eq | Ne);
    if let Some((x, d)) = at.with_constant(Add, a) {
        let is_exact = condition.is_signed() && at.flags_of(a).contains(Flags::NSW);
        return (is_equality || (is_exact && fits(c - d, at.width(a)?, true)))
            .then(|| at.compare_with(condition, x, c - d));
    }
    if !is_equality {
        return None;
    }
    if let Some((x, d)) = at.with_constant(Xor, a) {
        return Some(at.compare_with(condition, x, c ^ d));
    }
    let (x, y) = at.as_binary(Sub, a).or_else(|| at.as_binary(Xor, a))?;
    match at.signed(x) {
        Some(d) => Some(at.compare_with(condition, y, d - c)),
        None => (c == 0).then(|| at.compare(condition, x, y)),
    }
}

/// a <= c = a < c + 1, so that equal tests look alike. `by_range` took the cases that would wrap.
fn strict(at: &mut Site, condition: Condition, a: Value, c: i128) -> Option<Value> {
    let (strict, step) = match condition {
        Ule => (Ult, 1),
        Sle => (Slt, 1),
        Uge => (Ugt, -1),
        Sge => (Sgt, -1),
        _ => return None,
    };
    Some(at.compare_with(strict, a, c + step))
}

/// One test that is `result` just when both `tests` come out as given, if they compare one value
/// with constants and together accept one run of values.
pub(super) fn both(at: &mut Site, tests: [(Value, bool); 2], result: bool) -> Option<Value> {
    let [(x, first), (y, second)] = [accepted(at, tests[0])?, accepted(at, tests[1])?];
    if x != y || !tests.iter().all(|&(test, _)| at.has_one_user(test)) {
        return None;
    }
    // Counted from where the first run starts, the second may wrap around and meet it twice.
    let modulus = 1 << at.width(x)?;
    let from = (second.start - first.start).rem_euclid(modulus);
    let overlap = |from: i128| from.max(0)..(from + second.length).min(first.length);
    let run = match [overlap(from), overlap(from - modulus)] {
        [a, b] if a.is_empty() && b.is_empty() => return Some(at.int((!result).into())),
        [run, rest] | [rest, run] if rest.is_empty() => run,
        _ => return None,
    };
    let offset = at.binary_with(Add, x, -(first.start + run.start));
    Some(at.compare_with(if result { Ult } else { Uge }, offset, run.end - run.start))
}

/// Consecutive integers, which may wrap around. It is never none of them, nor all.
struct Run {
    start: i128,
    length: i128,
}

/// The value that `test` compares with a constant, and the values for which it is `outcome`.
fn accepted(at: &Site, (test, outcome): (Value, bool)) -> Option<(Value, Run)> {
    let (condition, x, c) = at.as_comparison(test)?;
    let condition = if outcome { condition } else { condition.negated() };
    let (width, signed) = (at.width(x)?, condition.is_signed());
    let (c, (least, greatest)) =
        (if signed { at.signed(c) } else { at.unsigned(c) }?, extremes(width, signed));
    let (start, last) = match condition.unsigned() {
        Eq => (c, c),
        Ne => (c + 1, c - 1 + (1 << width)),
        Ult => (least, c - 1),
        Ule => (least, c),
        Ugt => (c + 1, greatest),
        _ => (c, greatest),
    };
    let length = last - start + 1;
    (0 < length && length < 1 << width).then_some((x, Run { start, length }))
}
