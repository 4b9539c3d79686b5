//! The meaning of floating-point operations, on encodings. The host's own floats play no part.

use std::cmp::Ordering;

use num_traits::ToPrimitive;
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert, Round, Status};

use super::Fault;
use crate::ir::{Flags, FloatCondition, FloatKind, FloatOp, Int};

/// Evaluates `$body` with `$F` as the type that computes in the format `$kind`.
macro_rules! in_format {
    ($kind:expr, $F:ident => $body:expr) => {
        in_format!($kind, $F => $body; Half Half, BFloat BFloat, Float Single, Double Double,
            X87 X87DoubleExtended, Fp128 Quad)
    };
    ($kind:expr, $F:ident => $body:expr; $($format:ident $ty:ident),*) => {
        match $kind {
            $(FloatKind::$format => {
                type $F = $ty;
                $body
            })*
            FloatKind::DoubleDouble => Err(Fault::Unsupported("arithmetic on ppc_fp128")),
        }
    };
}

pub(crate) fn arithmetic(
    op: FloatOp,
    flags: Flags,
    kind: FloatKind,
    a: &Int,
    b: &Int,
) -> Result<Int, Fault> {
    in_format!(kind, F => {
        let (a, b) = (decode::<F>(flags, a)?, decode::<F>(flags, b)?);
        let result = match op {
            FloatOp::FAdd => a + b,
            FloatOp::FSub => a - b,
            FloatOp::FMul => a * b,
            FloatOp::FDiv => a / b,
            FloatOp::FRem => a.c_fmod(b),
        };
        let nans_are_negative = [a, b].iter().all(|it| !it.is_nan() || it.is_negative());
        encode(flags, settled(result.value, nans_are_negative))
    })
}

pub(super) fn is_denormal(kind: FloatKind, a: &Int) -> bool {
    in_format!(kind, F => decode::<F>(Flags::empty(), a).map(|a| a.is_denormal())) == Ok(true)
}

pub(super) fn negate(flags: Flags, kind: FloatKind, a: &Int) -> Result<Int, Fault> {
    in_format!(kind, F => encode(flags, -decode::<F>(flags, a)?))
}

pub(crate) fn compare(
    condition: FloatCondition,
    flags: Flags,
    kind: FloatKind,
    a: &Int,
    b: &Int,
) -> Result<bool, Fault> {
    in_format!(kind, F => {
        Ok(accepts(condition, decode::<F>(flags, a)?.partial_cmp(&decode(flags, b)?)))
    })
}

/// Whether `condition` holds of floats in this order.
pub(crate) fn accepts(condition: FloatCondition, order: Option<Ordering>) -> bool {
    let bit = match order {
        Some(Ordering::Equal) => 0,
        Some(Ordering::Greater) => 1,
        Some(Ordering::Less) => 2,
        None => 3,
    };
    condition as u8 >> bit & 1 == 1
}

/// `fptrunc` or `fpext`.
pub(crate) fn reformat(
    flags: Flags,
    from: FloatKind,
    to: FloatKind,
    a: &Int,
) -> Result<Int, Fault> {
    in_format!(from, F => in_format!(to, G => {
        let a = decode::<F>(flags, a)?;
        encode::<G>(flags, settled(a.convert(&mut false).value, a.is_negative()))
    }))
}

/// `fptoui` or `fptosi`.
pub(crate) fn to_integer(kind: FloatKind, a: &Int, width: u32, signed: bool) -> Result<Int, Fault> {
    in_format!(kind, F => {
        let whole = decode::<F>(Flags::NNAN | Flags::NINF, a)?;
        let whole = whole.round_to_integral(Round::TowardZero).value;
        // No format has more than 113 digits, so those below the first 120 are all 0.
        let shift = if whole.is_zero() { 0 } else { (whole.ilogb() - 120).max(0) };
        let digits = whole.scalbn(-shift).to_i128(128);
        debug_assert!(!digits.status.contains(Status::INVALID_OP));
        let exact = num_bigint::BigInt::from(digits.value) << shift;
        let result = Int::from_big(width, &exact);
        if result.to_big(signed) == exact { Ok(result) } else { Err(Fault::Poison) }
    })
}

/// `uitofp` or `sitofp`.
pub(crate) fn from_integer(kind: FloatKind, a: &Int, signed: bool) -> Result<Int, Fault> {
    let exact = a.to_big(signed);
    // Rounding needs the leading bits, and to know whether any later one is set.
    let shift = exact.bits().saturating_sub(128);
    let sticky = exact.trailing_zeros().is_some_and(|zeros| zeros < shift);
    let digits = (exact.magnitude() >> shift).to_u128().unwrap_or(0) | u128::from(sticky);
    in_format!(kind, F => {
        let size = F::from_u128(digits).value.scalbn(shift as i32);
        encode(Flags::empty(), if signed && a.is_negative() { -size } else { size })
    })
}

/// LLVM leaves the bits of a NaN open. These are the ones that the back ends give.
fn settled<F: Float>(value: F, is_negative: bool) -> F {
    match value.is_nan() {
        true if is_negative => -F::NAN,
        true => F::NAN,
        false => value,
    }
}

fn decode<F: Float>(flags: Flags, bits: &Int) -> Result<F, Fault> {
    promised(flags, F::from_bits(bits.to_big(false).to_u128().unwrap_or(0)))
}

fn encode<F: Float>(flags: Flags, value: F) -> Result<Int, Fault> {
    Ok(Int::new(F::BITS as u32, promised(flags, value)?.to_bits() as i128))
}

fn promised<F: Float>(flags: Flags, value: F) -> Result<F, Fault> {
    let broken = flags.contains(Flags::NNAN) && value.is_nan()
        || flags.contains(Flags::NINF) && value.is_infinite();
    if broken { Err(Fault::Poison) } else { Ok(value) }
}
