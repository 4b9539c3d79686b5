//! The meaning of integer operations.
//!
//! Each is computed exactly, in a number type wide enough to hold the true result, and then
//! wrapped. A flag holds if wrapping changed nothing.

use std::num::Wrapping;
use std::ops::{BitAnd, BitOr, BitXor, Shl, Shr};

use num_bigint::BigInt;
use num_traits::Num;
use smallvec::SmallVec;

use super::Fault;
use crate::ir::{BinaryOp, CastOp, Condition, Flags, FloatKind, FloatOp, Int, Intrinsic, Words};

trait Exact:
    Num
    + Clone
    + Ord
    + Shl<usize, Output = Self>
    + Shr<usize, Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
{
    fn read(int: &Int, signed: bool) -> Self;
    fn wrap(&self, width: u32) -> Int;
}

/// For up to 64 bits. Only an unsigned product can wrap here, and it keeps all its 128 bits.
impl Exact for Wrapping<i128> {
    fn read(int: &Int, signed: bool) -> Self {
        let value =
            if signed { int.to_i64().map(i128::from) } else { int.to_u64().map(i128::from) };
        Wrapping(value.expect("the integer has at most 64 bits"))
    }

    fn wrap(&self, width: u32) -> Int {
        Int::new(width, self.0)
    }
}

impl Exact for BigInt {
    fn read(int: &Int, signed: bool) -> Self {
        int.to_big(signed)
    }

    fn wrap(&self, width: u32) -> Int {
        Int::from_big(width, self)
    }
}

pub(crate) fn binary(op: BinaryOp, flags: Flags, a: &Int, b: &Int) -> Result<Int, Fault> {
    if a.width() <= 64 {
        binary_in::<Wrapping<i128>>(op, flags, a, b)
    } else {
        binary_in::<BigInt>(op, flags, a, b)
    }
}

fn binary_in<N: Exact>(op: BinaryOp, flags: Flags, a: &Int, b: &Int) -> Result<Int, Fault> {
    let fits = |exact: N, signed: bool| N::read(&exact.wrap(a.width()), signed) == exact;
    if matches!(op, BinaryOp::SDiv | BinaryOp::SRem)
        && !fits(exact(BinaryOp::SDiv, true, a, b)?, true)
    {
        return Err(Fault::DivisionOverflow);
    }
    let result = exact::<N>(op, op.is_signed(), a, b)?.wrap(a.width());
    let holds = match op {
        _ if flags.is_empty() => true,
        BinaryOp::Add | BinaryOp::Sub | BinaryOp::Mul | BinaryOp::Shl => {
            (!flags.contains(Flags::NSW) || fits(exact(op, true, a, b)?, true))
                && (!flags.contains(Flags::NUW) || fits(exact(op, false, a, b)?, false))
        }
        BinaryOp::UDiv | BinaryOp::SDiv | BinaryOp::LShr | BinaryOp::AShr => {
            let inverse = if op.is_division() { BinaryOp::Mul } else { BinaryOp::Shl };
            !flags.contains(Flags::EXACT)
                || exact::<N>(inverse, op.is_signed(), &result, b)? == N::read(a, op.is_signed())
        }
        BinaryOp::Or => {
            !flags.contains(Flags::DISJOINT) || exact::<N>(BinaryOp::And, false, a, b)?.is_zero()
        }
        _ => true,
    };
    if holds { Ok(result) } else { Err(Fault::Poison) }
}

fn exact<N: Exact>(op: BinaryOp, signed: bool, a: &Int, b: &Int) -> Result<N, Fault> {
    let (x, y) = (N::read(a, signed), N::read(b, signed));
    let amount = || match b.to_u64() {
        Some(amount) if amount < a.width().into() => Ok(amount as usize),
        _ => Err(Fault::Poison),
    };
    Ok(match op {
        _ if op.is_division() && y.is_zero() => return Err(Fault::DivisionByZero),
        BinaryOp::Add => x + y,
        BinaryOp::Sub => x - y,
        BinaryOp::Mul => x * y,
        BinaryOp::UDiv | BinaryOp::SDiv => x / y,
        BinaryOp::URem | BinaryOp::SRem => x % y,
        BinaryOp::Shl => x << amount()?,
        BinaryOp::LShr | BinaryOp::AShr => x >> amount()?,
        BinaryOp::And => x & y,
        BinaryOp::Or => x | y,
        BinaryOp::Xor => x ^ y,
    })
}

pub(crate) fn compare(condition: Condition, flags: Flags, a: &Int, b: &Int) -> Result<bool, Fault> {
    if flags.contains(Flags::SAMESIGN) && a.is_negative() != b.is_negative() {
        return Err(Fault::Poison);
    }
    let signed = condition.is_signed();
    let order = if a.width() <= 64 {
        Wrapping::read(a, signed).cmp(&Wrapping::read(b, signed))
    } else {
        a.to_big(signed).cmp(&b.to_big(signed))
    };
    Ok(condition.holds(order))
}

/// `trunc`, `zext` or `sext` to `width` bits.
pub(crate) fn convert(op: CastOp, flags: Flags, a: &Int, width: u32) -> Result<Int, Fault> {
    let result = a.resize(width, op == CastOp::SExt);
    let loses =
        |flag: Flags, signed: bool| flags.contains(flag) && result.resize(a.width(), signed) != *a;
    let broken = match op {
        CastOp::Trunc => loses(Flags::NSW, true) || loses(Flags::NUW, false),
        CastOp::ZExt => flags.contains(Flags::NNEG) && a.is_negative(),
        _ => false,
    };
    if broken { Err(Fault::Poison) } else { Ok(result) }
}

pub(crate) fn intrinsic(
    function: Intrinsic,
    flags: Flags,
    operands: &[Int],
) -> Result<SmallVec<[Int; 2]>, Fault> {
    let outputs = function.expand(&mut Known, operands[0].width(), operands);
    let irregular = match function {
        Intrinsic::Abs => outputs[0].is_negative(),
        Intrinsic::Ctlz | Intrinsic::Cttz => operands[0].is_zero(),
        _ => false,
    };
    if irregular && flags.contains(Flags::REGULAR) { Err(Fault::Poison) } else { Ok(outputs) }
}

/// Plain numbers.
pub(crate) struct Known;

impl Words for Known {
    type Word = Int;

    fn constant(&mut self, value: Int) -> Int {
        value
    }

    fn binary(&mut self, op: BinaryOp, a: &Int, b: &Int) -> Int {
        binary(op, Flags::empty(), a, b).expect("intrinsics use only defined operations")
    }

    fn compare(&mut self, condition: Condition, a: &Int, b: &Int) -> Int {
        (compare(condition, Flags::empty(), a, b) == Ok(true)).into()
    }

    fn select(&mut self, condition: &Int, yes: &Int, no: &Int) -> Int {
        if condition.is_zero() { no.clone() } else { yes.clone() }
    }

    fn resize(&mut self, a: &Int, width: u32, signed: bool) -> Int {
        a.resize(width, signed)
    }

    fn float(&mut self, op: FloatOp, kind: FloatKind, a: &Int, b: &Int) -> Int {
        super::float::arithmetic(op, Flags::empty(), kind, a, b).expect("it promises nothing")
    }
}
