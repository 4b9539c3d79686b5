//! What each operation makes of the facts on its operands.
//!
//! A result holds of every outcome that is not poison. Where there is none, any set will do.

use std::cmp::Ordering;

use super::facts::{Facts, Interval};
use crate::ir::{BinaryOp, CastOp, Condition, Flags, Int, Intrinsic, eval, extremes, mask};

/// So many laps of 64 bits are still far from the end of an `i128`.
const MOST_LAPS: u128 = 1 << 62;

impl Facts {
    pub(crate) fn binary(op: BinaryOp, flags: Flags, a: Facts, b: Facts) -> Facts {
        let known = a.constant().and_then(|a| eval::binary(op, flags, &a, &b.constant()?).ok());
        known
            .and_then(|known| Facts::exactly(&known))
            .or_else(|| binary(op, flags, a, b))
            .unwrap_or(Facts::any(a.width()))
    }

    /// Whether the exact sum, difference, product or left shift always fits.
    pub(crate) fn cannot_wrap(op: BinaryOp, signed: bool, a: Facts, b: Facts) -> bool {
        let (least, greatest) = extremes(a.width(), signed);
        exact(op, signed, a, b).is_some_and(|(low, high)| least <= low && high <= greatest)
    }

    /// The outcome of a comparison, if it is always the same.
    pub(crate) fn compare(condition: Condition, a: Facts, b: Facts) -> Option<bool> {
        let possible = |condition: Condition| a.given(condition, b).is_some();
        let holds = possible(condition);
        (holds != possible(condition.negated())).then_some(holds)
    }

    /// The values of which `condition` can hold against one of `other`, if there are any.
    pub(crate) fn given(self, condition: Condition, other: Facts) -> Option<Facts> {
        let signed = condition.is_signed();
        let (low, high) = other.range(signed);
        let strict = i128::from(!condition.holds(Ordering::Equal));
        match condition {
            Condition::Eq => self.meet(other),
            Condition::Ne if low != high => Some(self),
            Condition::Ne => [false, true].into_iter().try_fold(self, |facts, signed| {
                let ((low, high), (gap, _)) = (facts.range(signed), other.range(signed));
                facts.within(signed, (low + i128::from(low == gap), high - i128::from(high == gap)))
            }),
            _ if condition.holds(Ordering::Less) => self.within(signed, (i128::MIN, high - strict)),
            _ => self.within(signed, (low + strict, i128::MAX)),
        }
    }

    /// `trunc`, `zext` or `sext` to `width` bits.
    pub(crate) fn convert(self, op: CastOp, width: u32) -> Facts {
        let (any, signed) = (Facts::any(width), op == CastOp::SExt);
        let ranged = if op == CastOp::Trunc {
            wrapped(any, false, self.range(false), false)
                .and_then(|facts| wrapped(facts, true, self.range(true), false))
        } else {
            any.clamped(signed, self.range(signed))
        };
        ranged.and_then(|facts| facts.with_bits(self.zeros(), self.ones())).unwrap_or(any)
    }

    /// The first output of an intrinsic, and whether it reports overflow if that is known.
    pub(crate) fn intrinsic(function: Intrinsic, operands: &[Facts]) -> (Facts, Option<bool>) {
        use {BinaryOp::*, Intrinsic::*};
        let (a, b) = (operands[0], operands[1 % operands.len()]);
        let any = Facts::any(a.width());
        let constants: Option<Vec<Int>> = operands.iter().map(Facts::constant).collect();
        if let Some(Ok(outputs)) = constants.map(|c| eval::intrinsic(function, Flags::empty(), &c))
        {
            let overflow = outputs.get(1).map(|overflow| !overflow.is_zero());
            return (Facts::exactly(&outputs[0]).unwrap_or(any), overflow);
        }
        let pick = |signed: bool, choose: fn(i128, i128) -> i128| {
            let (x, y) = (a.range(signed), b.range(signed));
            a.join(b).within(signed, (choose(x.0, y.0), choose(x.1, y.1)))
        };
        let clamp = |op: BinaryOp, signed: bool| {
            let ((low, high), (least, most)) =
                (exact(op, signed, a, b)?, extremes(a.width(), signed));
            any.within(signed, (low.min(most), high.max(least)))
        };
        let checked = |op: BinaryOp, signed: bool| {
            let fits = Facts::cannot_wrap(op, signed, a, b);
            (Facts::binary(op, Flags::empty(), a, b), fits.then_some(false))
        };
        let count = |most: u32| any.within(false, (0, most.into()));
        let facts = match function {
            SMin | UMin => pick(function == SMin, i128::min),
            SMax | UMax => pick(function == SMax, i128::max),
            Abs => {
                let (low, high) = a.range(true);
                any.within(false, (low.max(-high).max(0), high.max(-low)))
            }
            CtPop => count(a.possible_ones().count_ones()),
            Ctlz | Cttz => count(a.width()),
            SAddSat | UAddSat => clamp(Add, function == SAddSat),
            SSubSat | USubSat => clamp(Sub, function == SSubSat),
            SAddOverflow | UAddOverflow => return checked(Add, function == SAddOverflow),
            SSubOverflow | USubOverflow => return checked(Sub, function == SSubOverflow),
            SMulOverflow | UMulOverflow => return checked(Mul, function == SMulOverflow),
            BSwap | BitReverse | Fshl | Fshr => None,
        };
        (facts.unwrap_or(any), None)
    }
}

fn binary(op: BinaryOp, flags: Flags, a: Facts, b: Facts) -> Option<Facts> {
    use BinaryOp::*;
    let any = Facts::any(a.width());
    let (x, y) = (a.range(op.is_signed()), b.range(op.is_signed()));
    let (zeros, ones) = known_bits(op, a, b)?;
    let ranged = match op {
        Add | Sub | Mul | Shl => {
            [(true, Flags::NSW), (false, Flags::NUW)].into_iter().try_fold(any, |facts, view| {
                let Some(interval) = exact(op, view.0, a, b) else { return Some(facts) };
                wrapped(facts, view.0, interval, flags.contains(view.1))
            })?
        }
        LShr | AShr => {
            any.clamped(op.is_signed(), corners(x, shift_amounts(b)?, |x, by| Some(x >> by))?)?
        }
        UDiv | SDiv => {
            let parts = [(y.0, y.1.min(-1)), (y.0.max(1), y.1)];
            let quotients = parts.into_iter().filter(|part| part.0 <= part.1);
            let hull = quotients
                .filter_map(|divisor| corners(x, divisor, i128::checked_div))
                .reduce(|p, q| (p.0.min(q.0), p.1.max(q.1)))?;
            any.clamped(op.is_signed(), hull)?
        }
        URem | SRem => {
            let most = y.1.max(-y.0) - 1;
            any.clamped(op.is_signed(), (x.0.min(0).max(-most), x.1.max(0).min(most)))?
        }
        And => any.clamped(false, (0, x.1.min(y.1)))?,
        Or => any.clamped(false, (x.0.max(y.0), x.1 + y.1))?,
        Xor => {
            let bits = a.significant_bits(true).max(b.significant_bits(true));
            any.clamped(true, extremes(bits, true))?
        }
    };
    ranged.with_bits(zeros, ones)
}

/// The bits of the result that are always 0, and always 1.
fn known_bits(op: BinaryOp, a: Facts, b: Facts) -> Option<(u64, u64)> {
    let amount = || shift_amounts(b).map(|(low, high)| (low as u32, low == high));
    let spread = |bits: u64| ((bits << (64 - a.width())) as i64 >> (64 - a.width())) as u64;
    Some(match op {
        BinaryOp::And => (a.zeros() | b.zeros(), a.ones() & b.ones()),
        BinaryOp::Or => (a.zeros() & b.zeros(), a.ones() | b.ones()),
        BinaryOp::Xor => {
            let (known, bits) = (settled(a) & settled(b), a.ones() ^ b.ones());
            (known & !bits, known & bits)
        }
        BinaryOp::Add => sum_bits(a, b.zeros(), b.ones(), 0),
        BinaryOp::Sub => sum_bits(a, b.ones(), b.zeros(), 1),
        BinaryOp::Mul => {
            let (known, bits) = (settled(a) & settled(b), a.ones().wrapping_mul(b.ones()));
            let known = mask(known.trailing_ones());
            let even = (a.zeros().trailing_ones() + b.zeros().trailing_ones()).min(64);
            (known & !bits | mask(even), known & bits)
        }
        BinaryOp::Shl => match amount()? {
            (by, true) => (a.zeros() << by | mask(by), a.ones() << by),
            (by, false) => (mask((by + a.zeros().trailing_ones()).min(64)), 0),
        },
        BinaryOp::LShr | BinaryOp::AShr => match amount()? {
            (by, true) if op == BinaryOp::LShr => (a.zeros() >> by, a.ones() >> by),
            (by, true) => (spread(a.zeros()) >> by, spread(a.ones()) >> by),
            _ => (0, 0),
        },
        BinaryOp::URem | BinaryOp::SRem => {
            let kept = mask(b.zeros().trailing_ones());
            (a.zeros() & kept, a.ones() & kept)
        }
        BinaryOp::UDiv | BinaryOp::SDiv => (0, 0),
    })
}

fn settled(facts: Facts) -> u64 {
    facts.zeros() | facts.ones()
}

/// A bit of a sum is known if both operands' are, and the least and greatest sums carry alike.
fn sum_bits(a: Facts, zeros: u64, ones: u64, carry: u64) -> (u64, u64) {
    let least = a.ones().wrapping_add(ones).wrapping_add(carry);
    let greatest = (!a.zeros()).wrapping_add(!zeros).wrapping_add(carry);
    let known = settled(a) & (zeros | ones) & !(least ^ greatest);
    (known & !least, known & least)
}

/// The range of the result before it wraps, unless that is too big to compute.
fn exact(op: BinaryOp, signed: bool, a: Facts, b: Facts) -> Option<Interval> {
    let (x, y) = (a.range(signed), b.range(signed));
    match op {
        BinaryOp::Add => Some((x.0 + y.0, x.1 + y.1)),
        BinaryOp::Sub => Some((x.0 - y.1, x.1 - y.0)),
        BinaryOp::Mul => corners(x, y, i128::checked_mul),
        BinaryOp::Shl => corners(x, shift_amounts(b)?, |x, by| x.checked_mul(1 << by)),
        _ => None,
    }
}

/// The amounts that do not give poison.
fn shift_amounts(amount: Facts) -> Option<Interval> {
    let (low, high) = amount.range(false);
    let high = high.min((amount.width() - 1).into());
    (low <= high).then_some((low, high))
}

/// The range of a function that is monotonic in each operand.
fn corners(x: Interval, y: Interval, f: fn(i128, i128) -> Option<i128>) -> Option<Interval> {
    let values = [f(x.0, y.0)?, f(x.0, y.1)?, f(x.1, y.0)?, f(x.1, y.1)?];
    Some((values.into_iter().min()?, values.into_iter().max()?))
}

/// Restricts `facts` to what the numbers of `interval` wrap to.
fn wrapped(facts: Facts, signed: bool, (low, high): Interval, promised: bool) -> Option<Facts> {
    if promised {
        return facts.clamped(signed, (low, high));
    }
    let lap =
        |number: i128| number.saturating_sub(extremes(facts.width(), signed).0) >> facts.width();
    if lap(low) != lap(high) || lap(low).unsigned_abs() >= MOST_LAPS {
        return Some(facts);
    }
    let shift = lap(low) << facts.width();
    facts.clamped(signed, (low - shift, high - shift))
}
