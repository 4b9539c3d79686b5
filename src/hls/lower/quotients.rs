//! Reduces a division to shifts, to a table, to a product, or to an unsigned one that stays whole until the
//! schedule shows how fast it must be.

use num_bigint::BigInt;

use super::access::table;
use super::products::{Operand, multiply};
use crate::analysis::induction::known_int;
use crate::hls::timing::Clock;
use crate::ir::BinaryOp::{self, AShr, Add, And, LShr, SDiv, SRem, Shl, Sub, UDiv, Xor};
use crate::ir::{Hardware, Int, Logic, Op, Value, Words};

/// A dividend of up to so many bits is looked up: that takes a few LUTs for each bit of the result.
const TABLE_BITS: u32 = 8;

pub(super) fn divide(
    logic: &mut Logic,
    clock: Clock,
    op: BinaryOp,
    a: Operand,
    b: Operand,
) -> Value {
    let (width, wants_quotient) = (logic.width(a.value), matches!(op, UDiv | SDiv));
    let is_signed = |x: Operand| matches!(op, SDiv | SRem) && x.unsigned == width;
    let constant = known_int(logic.graph, b.value).map(|k| k.to_big(op.is_signed()));
    if let Some(shift) =
        constant.as_ref().and_then(|k| k.trailing_zeros().filter(|&z| *k == BigInt::from(1) << z))
    {
        return divide_by_power(logic, a.value, shift as u32, is_signed(a), wants_quotient);
    }
    let (dividend, a_sign) = magnitude(logic, a, is_signed(a));
    let (divisor, b_sign) = match &constant {
        Some(constant) => {
            let size = BigInt::from(constant.magnitude().clone());
            let sign = (size != *constant).then(|| logic.int(1, 1));
            (logic.constant(Int::from_big((size.bits() as u32).max(1), &size)), sign)
        }
        None => magnitude(logic, b, is_signed(b)),
    };
    let (length, bits) = (logic.width(dividend), logic.width(divisor));
    let is_constant = constant.is_some_and(|it| it != BigInt::ZERO);
    let unsigned = if is_constant && length <= TABLE_BITS {
        by_table(logic, dividend, divisor, wants_quotient)
    } else if is_constant && clock.device.dsp().is_some() {
        by_reciprocal(logic, clock, dividend, divisor, wants_quotient)
    } else {
        let ty = logic.int_type(length + bits);
        let both = logic.value(Op::Hardware(Hardware::Divide(ty)), &[dividend, divisor]);
        if wants_quotient { logic.fit(both, length) } else { logic.bits(both, length, bits) }
    };
    let sign = match (a_sign, b_sign.filter(|_| wants_quotient)) {
        (Some(a), Some(b)) => Some(logic.op(Xor, a, b)),
        (a, b) => a.or(b),
    };
    let unsigned = logic.fit(unsigned, width);
    negated_if(logic, sign, unsigned)
}

/// `x` without its sign, in as few bits as hold it, and that sign.
fn magnitude(logic: &mut Logic, x: Operand, is_signed: bool) -> (Value, Option<Value>) {
    if !is_signed {
        return (logic.fit(x.value, x.unsigned), None);
    }
    let (narrow, sign) = (logic.fit(x.value, x.signed), logic.bits(x.value, x.signed - 1, 1));
    (negated_if(logic, Some(sign), narrow), Some(sign))
}

fn by_table(logic: &mut Logic, dividend: Value, divisor: Value, wants_quotient: bool) -> Value {
    let length = logic.width(dividend);
    let divisor = known_int(logic.graph, divisor).expect("it is a constant").to_big(false);
    let answer = |it: BigInt| if wants_quotient { it / &divisor } else { it % &divisor };
    let rows = (0..1u32 << length).map(|it| Int::from_big(length, &answer(it.into())));
    table(logic, &Vec::from_iter(rows), dividend)
}

/// With the reciprocal rounded up at `length + bits` places, the product errs by less than one part
/// in the divisor, which cannot reach the next whole number.
fn by_reciprocal(
    logic: &mut Logic,
    clock: Clock,
    dividend: Value,
    divisor: Value,
    wants_quotient: bool,
) -> Value {
    let (length, bits) = (logic.width(dividend), logic.width(divisor));
    let constant = known_int(logic.graph, divisor).expect("it is a constant").to_big(false);
    let reciprocal = (BigInt::from(1) << (length + bits)) / &constant + 1;
    let times = |logic: &mut Logic, value: Value, factor: &BigInt, width: u32| {
        let operand = |value, bits: u32| Operand {
            value,
            unsigned: bits.min(width),
            signed: (bits + 1).min(width),
        };
        let own = operand(logic.fit(value, width), length);
        let factor = operand(logic.constant(Int::from_big(width, factor)), factor.bits() as u32);
        multiply(logic, clock, own, factor)
    };
    let scaled = times(logic, dividend, &reciprocal, 2 * length + bits);
    let quotient = logic.bits(scaled, length + bits, length);
    if wants_quotient {
        return quotient;
    }
    let (multiple, low) = (times(logic, quotient, &constant, bits), logic.fit(dividend, bits));
    logic.op(Sub, low, multiple)
}

fn negated_if(logic: &mut Logic, sign: Option<Value>, value: Value) -> Value {
    let Some(sign) = sign else { return value };
    let zero = logic.int(logic.width(value), 0);
    let negated = logic.op(Sub, zero, value);
    logic.choose(sign, negated, value)
}

/// A negative dividend is first raised, so that the shift rounds toward zero.
fn divide_by_power(
    logic: &mut Logic,
    a: Value,
    shift: u32,
    signed: bool,
    wants_quotient: bool,
) -> Value {
    let (width, mut raised) = (logic.width(a), a);
    if signed && shift > 0 {
        let sign = logic.with(AShr, a, width - 1);
        let bias = logic.with(LShr, sign, width - shift);
        raised = logic.op(Add, a, bias);
    }
    let quotient = logic.with(if signed { AShr } else { LShr }, raised, shift);
    let multiple = logic.with(Shl, quotient, shift);
    match (wants_quotient, signed) {
        (true, _) => quotient,
        (false, true) => logic.op(Sub, a, multiple),
        (false, false) => {
            let mask = logic.constant(Int::from_big(width, &((BigInt::from(1) << shift) - 1)));
            logic.op(And, a, mask)
        }
    }
}

/// Restoring division, under way. The dividend leaves the word as the quotient enters it.
#[derive(Clone, Copy)]
pub(in crate::hls) struct Division {
    pub remainder: Value,
    pub word: Value,
    pub divisor: Value,
}

impl Division {
    /// The same, so many bits of the quotient later.
    pub fn after(self, logic: &mut Logic, steps: u32) -> Division {
        (0..steps).fold(self, |division, _| division.step(logic))
    }

    fn step(self, logic: &mut Logic) -> Division {
        let (length, bits) = (logic.width(self.word), logic.width(self.divisor));
        let (high, next) =
            (logic.placed(self.remainder, 1, bits + 2), logic.bits(self.word, length - 1, 1));
        let (next, divisor) = (logic.fit(next, bits + 2), logic.fit(self.divisor, bits + 2));
        let trial = logic.merge(high, next);
        let difference = logic.op(Sub, trial, divisor);
        let is_short = logic.bits(difference, bits + 1, 1);
        let [kept, reduced] = [trial, difference].map(|value| logic.fit(value, bits));
        let digit = logic.not(is_short);
        let mut word = logic.fit(digit, length);
        if length > 1 {
            let shifted = logic.with(Shl, self.word, 1);
            word = logic.merge(shifted, word);
        }
        Division { remainder: logic.choose(is_short, kept, reduced), word, ..self }
    }
}
