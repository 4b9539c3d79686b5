//! The one thing that a circuit does with a float's bits, since `printf` takes no `float`.

use crate::ir::BinaryOp::{Add, Or, Shl, Sub};
use crate::ir::{Intrinsic, Logic, Op, Value};

const FRACTION: u32 = 23;
const WIDE_FRACTION: u32 = 52;
/// What the biases of the two exponents differ by.
const REBIAS: u32 = 1023 - 127;

/// The `double` that is the same number as `float`. A NaN becomes quiet.
pub(super) fn widen(logic: &mut Logic, float: Value) -> Value {
    let (fraction, exponent) = (logic.fit(float, FRACTION), logic.bits(float, FRACTION, 8));
    let [is_tiny, is_special, is_round] = [(exponent, 0), (exponent, -1), (fraction, 0)]
        .map(|(value, constant)| logic.equals(value, constant));

    // The leading one of a subnormal number leaves at the top.
    let zeros = logic.value(Op::Intrinsic(Intrinsic::Ctlz), &[fraction]);
    let raised = logic.with(Shl, fraction, 1);
    let raised = logic.op(Shl, raised, zeros);
    let (bias, zeros, zero) = (logic.int(11, REBIAS), logic.fit(zeros, 11), logic.int(11, 0));
    let lowered = logic.op(Sub, bias, zeros);
    let tiny_exponent = logic.choose(is_round, zero, lowered);

    let (exponent, ones) = (logic.fit(exponent, 11), logic.int(11, -1));
    let exponent = logic.op(Add, exponent, bias);
    let exponent = logic.choose(is_special, ones, exponent);
    let exponent = logic.choose(is_tiny, tiny_exponent, exponent);
    let quiet = logic.with(Or, fraction, 1 << (FRACTION - 1));
    let moved = logic.choose(is_special, quiet, fraction);
    let moved = logic.choose(is_tiny, raised, moved);
    let fraction = logic.choose(is_round, fraction, moved);

    let sign = logic.bits(float, 31, 1);
    let fields = [(fraction, WIDE_FRACTION - FRACTION), (exponent, WIDE_FRACTION), (sign, 63)];
    let [low, middle, high] = fields.map(|(field, start)| logic.placed(field, start, 64));
    let magnitude = logic.merge(low, middle);
    logic.merge(magnitude, high)
}
