//! Which bits of a result are known when some bits of the operands are undefined.
//!
//! C reaches its bit fields, and passes small structs, in words whose other bits were never set.

use num_bigint::BigInt;
use num_traits::ToPrimitive;

use super::image::{Scalar, ones};
use crate::ir::{BinaryOp, CastOp, Condition, Op};

/// The result of `op` on operands of `width` bits, unless all of it is undefined. The caller cuts
/// it to its width, and clears the bits that are unknown.
pub(super) fn compute(op: &Op, operands: &[Scalar], width: u64) -> Option<Scalar> {
    match (op, operands) {
        (Op::Cast(CastOp::Trunc | CastOp::ZExt, _), [a]) => Some(a.clone()),
        (Op::Cast(CastOp::PtrToInt | CastOp::IntToPtr, _), [a]) => Some(a.clone()),
        (Op::Cast(CastOp::SExt, _), [a]) => Some(each(a, |bits| signed(bits, width))),
        (&Op::Binary(op), [a, b]) => binary(op, a, b, width),
        (&Op::Compare(condition), [a, b]) => compare(condition, a, b, width)
            .map(|holds| Scalar { bits: u8::from(holds).into(), unknown: BigInt::ZERO }),
        _ => None,
    }
}

fn binary(op: BinaryOp, a: &Scalar, b: &Scalar, width: u64) -> Option<Scalar> {
    let any = &a.unknown | &b.unknown;
    let amount = b.bits.to_u64().filter(|&amount| amount < width && b.unknown == BigInt::ZERO);
    // A carry can take the lowest unknown bit to every higher one.
    let upward = &any | -&any;
    let (bits, unknown) = match op {
        BinaryOp::And => (&a.bits & &b.bits, any & greatest(a) & greatest(b)),
        BinaryOp::Or => (&a.bits | &b.bits, any & !(&a.bits | &b.bits)),
        BinaryOp::Xor => (&a.bits ^ &b.bits, any),
        BinaryOp::Add => (&a.bits + &b.bits, upward),
        BinaryOp::Sub => (&a.bits - &b.bits, upward),
        BinaryOp::Mul => (&a.bits * &b.bits, upward),
        BinaryOp::Shl => return amount.map(|by| each(a, |bits| bits << by)),
        BinaryOp::LShr => return amount.map(|by| each(a, |bits| bits >> by)),
        BinaryOp::AShr => return amount.map(|by| each(a, |bits| signed(bits, width) >> by)),
        _ => return None,
    };
    Some(Scalar { bits, unknown })
}

fn compare(condition: Condition, a: &Scalar, b: &Scalar, width: u64) -> Option<bool> {
    if let Condition::Eq | Condition::Ne = condition {
        let differs = (&a.bits ^ &b.bits) & !(&a.unknown | &b.unknown) != BigInt::ZERO;
        return differs.then_some(condition == Condition::Ne);
    }
    // With the sign bit flipped, signed numbers are in unsigned order.
    let sign = if condition.is_signed() { ones(width - 1) + 1 } else { BigInt::ZERO };
    let [a, b] = [a, b]
        .map(|x| Scalar { bits: (&x.bits ^ &sign) & !&x.unknown, unknown: x.unknown.clone() });
    let [low, high] =
        [a.bits.cmp(&greatest(&b)), greatest(&a).cmp(&b.bits)].map(|o| condition.holds(o));
    (low == high).then_some(low)
}

fn greatest(a: &Scalar) -> BigInt {
    &a.bits | &a.unknown
}

fn signed(bits: &BigInt, width: u64) -> BigInt {
    if bits.bit(width - 1) { bits | !ones(width) } else { bits.clone() }
}

fn each(a: &Scalar, change: impl Fn(&BigInt) -> BigInt) -> Scalar {
    Scalar { bits: change(&a.bits), unknown: change(&a.unknown) }
}
