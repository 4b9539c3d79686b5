//! Floats. They are made from integers and go back to integers, since the pool holds only those.
//!
//! Any bits may come up, those of subnormals, infinities and NaN too. What IEEE 754 leaves open
//! never shows: the sign and payload of a NaN, and which of two zeros is the lesser.

use strum::VariantArray;

use super::pool::{resize, with};
use super::{Generator, Result};
use crate::ir::{
    BinaryOp, Builder, CastOp, FloatCondition, FloatKind, FloatOp, Math, Op, Type, TypeKind, Value,
};

const KINDS: [FloatKind; 6] = {
    use FloatKind::*;
    [Half, BFloat, Float, Float, Float, Double]
};

const FUNCTIONS: [Math; 10] = {
    use Math::*;
    [Sqrt, Fma, Fabs, Minimum, Maximum, Floor, Ceil, Trunc, Round, RoundEven]
};

impl Generator<'_> {
    pub(super) fn has_floats(&self) -> bool {
        self.options.floats || self.options.other_types
    }

    pub(super) fn float_type(&mut self, b: &mut Builder) -> Result<Type> {
        let fits = |kind: &FloatKind| kind.bits() <= self.options.max_width.max(16);
        let kinds: Vec<FloatKind> = KINDS.into_iter().filter(fits).collect();
        b.ty(TypeKind::Float(self.choose(&kinds)))
    }

    /// A few operations on floats that are made of `x` and `y`.
    pub(super) fn floats(&mut self, b: &mut Builder, x: Value, y: Value) -> Result {
        let ty = self.float_type(b)?;
        let mut values = vec![self.float_from(b, x, ty)?, self.float_from(b, y, ty)?];
        for _ in 0..=self.below(2) {
            let operands = [values[values.len() - 1], self.choose(&values), self.choose(&values)];
            values.push(self.float_operation(b, operands)?);
        }
        let last = values[values.len() - 1];
        match self.below(5) {
            0 => {
                let operands = vec![last, self.choose(&values)];
                let condition = self.choose(FloatCondition::VARIANTS);
                self.compute(b, Op::FloatCompare(condition), operands)
            }
            1 => whole_part(b, last),
            _ => as_integer(b, last),
        }
    }

    /// A float with the bits of `x`, with the value of some of them, or a small constant.
    pub(super) fn float_from(&mut self, b: &mut Builder, x: Value, ty: Type) -> Result {
        match self.below(6) {
            0 => {
                let small = b.int(Type::I8, self.below(7) as i128 - 2)?;
                b.cast(CastOp::SiToFp, small, ty)
            }
            1 | 2 => {
                let bits = bits_type(b, ty)?;
                resize(b, x, bits, true).and_then(|x| b.cast(CastOp::BitCast, x, ty))
            }
            _ => {
                let x = resize(b, x, self.choose(&[Type::I8, Type::I16, Type::I32]), true)?;
                b.cast(self.choose(&[CastOp::SiToFp, CastOp::UiToFp]), x, ty)
            }
        }
    }

    fn float_operation(&mut self, b: &mut Builder, [x, y, z]: [Value; 3]) -> Result {
        match self.below(12) {
            0 => b.value(Op::FloatNeg, &[x]),
            1 | 2 => {
                let function = self.choose(&FUNCTIONS);
                b.value(Op::Math(function), &[x, y, z][..function.arity()])
            }
            3 => {
                let (own, other) = (b.graph().ty(x), self.float_type(b)?);
                converted(b, x, other).and_then(|x| converted(b, x, own))
            }
            4 => self.float_extremum(b, x, y),
            5 | 6 => b.value(Op::Float(self.choose(FloatOp::VARIANTS)), &[x, y]),
            _ => {
                let op = self.choose(&[FloatOp::FAdd, FloatOp::FSub, FloatOp::FMul]);
                b.value(Op::Float(op), &[x, y])
            }
        }
    }

    fn float_extremum(&mut self, b: &mut Builder, s: Value, x: Value) -> Result {
        let wins = b.value(Op::FloatCompare(self.choose(FloatCondition::VARIANTS)), &[x, s])?;
        Ok(self.pick(b, wins, &[x], &[s])?[0])
    }

    /// The next value of a float that a loop carries. Most are sums, whose order must not change.
    pub(super) fn step_float(&mut self, b: &mut Builder, s: Value, x: Value) -> Result {
        let x = self.float_from(b, x, b.graph().ty(s))?;
        let mut float = |op, x, y| b.value(Op::Float(op), &[x, y]);
        match self.below(6) {
            0 => self.float_extremum(b, s, x),
            1 => float(FloatOp::FMul, x, x).and_then(|square| float(FloatOp::FSub, s, square)),
            2 => float(FloatOp::FMul, s, x),
            _ => float(FloatOp::FAdd, s, x),
        }
    }
}

/// An integer as it is, or the bits of a float. Every NaN gives the same.
pub(super) fn as_integer(b: &mut Builder, value: Value) -> Result {
    let ty = b.graph().ty(value);
    if b.graph().types().width(ty).is_some() {
        return Ok(value);
    }
    let ty = bits_type(b, ty)?;
    let is_nan = b.value(Op::FloatCompare(FloatCondition::Uno), &[value, value])?;
    let (bits, ones) = (b.cast(CastOp::BitCast, value, ty)?, b.int(ty, -1)?);
    b.select(is_nan, ones, bits)
}

/// `value` cut to an `i16`, or 0 where that would be poison.
fn whole_part(b: &mut Builder, value: Value) -> Result {
    let one = b.int(Type::I16, 1)?;
    let limit = with(b, Op::Binary(BinaryOp::Shl), one, 14)?;
    let limit = b.cast(CastOp::SiToFp, limit, b.graph().ty(value))?;
    let size = b.value(Op::Math(Math::Fabs), &[value])?;
    let fits = b.value(Op::FloatCompare(FloatCondition::Olt), &[size, limit])?;
    let (whole, zero) = (b.cast(CastOp::FpToSi, value, Type::I16)?, b.int(Type::I16, 0)?);
    b.select(fits, whole, zero)
}

/// `value` in the float type `ty`, by way of a `double`, which holds every other.
fn converted(b: &mut Builder, mut value: Value, ty: Type) -> Result {
    let double = b.ty(TypeKind::Float(FloatKind::Double))?;
    if b.graph().ty(value) != double {
        value = b.cast(CastOp::FpExt, value, double)?;
    }
    if ty == double { Ok(value) } else { b.cast(CastOp::FpTrunc, value, ty) }
}

fn bits_type(b: &mut Builder, float: Type) -> Result<Type> {
    let bits = b.graph().types().number_width(float).expect("a float is a number");
    b.ty(TypeKind::Int(bits))
}
