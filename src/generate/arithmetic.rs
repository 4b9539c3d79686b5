//! Pure computations. Each gives an integer that is defined, whatever its operands are.

use strum::VariantArray;

use super::pool::{resize, width, with};
use super::{Generator, Result};
use crate::ir::BinaryOp::{self, *};
use crate::ir::{
    Builder, CastOp, Condition, Constant, Flags, Intrinsic, Op, StructType, Type, TypeKind, Value,
};

impl Generator<'_> {
    pub(super) fn arithmetic(&mut self, b: &mut Builder) -> Result {
        let [x, y] = self.operands(b)?;
        match self.roll(25) {
            0 | 1 | 14 => self.shift(b, x, y),
            2 | 3 => self.divide(b, x, y),
            4 => self.checked(b, x, y),
            5 | 6 => self.promise(b, x, y),
            7 | 8 => self.intrinsic(b, x, y),
            9 => self.condition(b),
            10 | 11 => {
                let condition = self.condition(b)?;
                self.compute(b, Op::Select, vec![condition, x, y])
            }
            12 => self.identity(b, x, y),
            13 if self.options.other_types => self.other_type(b, x, y),
            15 | 16 => self.signed_promise(b, x, y),
            17 => self.fixed_product(b, x, y),
            18 | 19 if self.has_floats() => self.floats(b, x, y),
            _ => {
                let op = self.choose(&[Add, Add, Sub, Mul, And, Or, Xor]);
                self.compute(b, Op::Binary(op), vec![x, y])
            }
        }
    }

    /// An earlier operation once more, perhaps from the other side.
    pub(super) fn recompute(&mut self, b: &mut Builder) -> Result {
        if self.pool.recipes.is_empty() {
            return self.arithmetic(b);
        }
        let index = self.below(self.pool.recipes.len() as u64) as usize;
        let (mut op, mut operands) = self.pool.recipes[index].clone();
        if self.one_in(2) && (op.is_commutative() || matches!(op, Op::Compare(_))) {
            operands.reverse();
            if let Op::Compare(condition) = &mut op {
                *condition = condition.swapped();
            }
        }
        b.value(op, &operands)
    }

    fn shift(&mut self, b: &mut Builder, x: Value, y: Value) -> Result {
        let (op, ty) = (self.choose(&[Shl, LShr, AShr]), b.graph().ty(x));
        let width = width(b, ty);
        let amount = match self.below(3) {
            0 => b.int(ty, self.below(width.into()).into())?,
            1 if width.is_power_of_two() => with(b, Op::Binary(And), y, width - 1)?,
            1 => with(b, Op::Binary(URem), y, width)?,
            _ => {
                let fits = with(b, Op::Compare(Condition::Ult), y, width)?;
                let shifted = b.binary(op, x, y)?;
                return b.select(fits, shifted, x);
            }
        };
        self.compute(b, Op::Binary(op), vec![x, amount])
    }

    /// A product as in fixed point: taken in a wider type, and then shifted down.
    pub(super) fn fixed_product(&mut self, b: &mut Builder, x: Value, y: Value) -> Result {
        let (ty, [x, y]) = (b.graph().ty(x), self.promoted(b, [x, y])?);
        let (product, half) = (b.binary(Mul, x, y)?, width(b, b.graph().ty(x)) / 2);
        let scaled = with(b, Op::Binary(self.choose(&[LShr, AShr])), product, half)?;
        resize(b, scaled, ty, false)
    }

    fn divide(&mut self, b: &mut Builder, x: Value, y: Value) -> Result {
        let (op, ty) = (self.choose(&[UDiv, URem, SDiv, SRem]), b.graph().ty(x));
        let op = if ty == Type::I1 { UDiv } else { op };
        let number = self.number(width(b, ty));
        if self.one_in(3) && !matches!(number.to_i64(), Some(-1 | 0)) {
            let divisor = b.value(Op::int(ty, number), &[])?;
            return self.compute(b, Op::Binary(op), vec![x, divisor]);
        }
        let mut safe = with(b, Op::Compare(Condition::Ne), y, 0)?;
        if op.is_signed() {
            // Only 0 and the least integer are their own negations.
            let zero = b.int(ty, 0)?;
            let negated = b.binary(Sub, zero, x)?;
            let is_regular = b.compare(Condition::Ne, x, negated)?;
            let keeps_sign = with(b, Op::Compare(Condition::Ne), y, -1)?;
            let fits = b.binary(Or, is_regular, keeps_sign)?;
            safe = b.binary(And, safe, fits)?;
        }
        if self.one_in(2) {
            return Ok(b
                .gamma(safe, |b, arm| Ok(vec![if arm == 1 { b.binary(op, x, y)? } else { x }]))?
                [0]);
        }
        let one = b.int(ty, 1)?;
        let divisor = b.select(safe, y, one)?;
        self.compute(b, Op::Binary(op), vec![x, divisor])
    }

    /// A flag that may be broken, in which case its twin without the flag is used.
    fn checked(&mut self, b: &mut Builder, x: Value, y: Value) -> Result {
        let (op, flag, check) = self.choose(&[
            (Add, Flags::NSW, Intrinsic::SAddOverflow),
            (Add, Flags::NUW, Intrinsic::UAddOverflow),
            (Sub, Flags::NSW, Intrinsic::SSubOverflow),
            (Sub, Flags::NUW, Intrinsic::USubOverflow),
            (Mul, Flags::NSW, Intrinsic::SMulOverflow),
            (Mul, Flags::NUW, Intrinsic::UMulOverflow),
        ]);
        let promised = b.op(Op::Binary(op), flag, &[x, y])?[0];
        let wraps = b.op(Op::Intrinsic(check), Flags::empty(), &[x, y])?[1];
        if self.one_in(4) {
            return self.masked(b, promised, wraps, y);
        }
        let plain = self.compute(b, Op::Binary(op), vec![x, y])?;
        let other = with(b, Op::Binary(Xor), plain, 1)?;
        b.select(wraps, other, promised)
    }

    /// `value`, but `undef` where it `is_poison`. A mask then sets every bit, as it cannot in
    /// poison.
    fn masked(&mut self, b: &mut Builder, value: Value, is_poison: Value, bits: Value) -> Result {
        let ty = b.graph().ty(value);
        let (undef, ones) = (b.constant(ty, Constant::Undef)?, b.int(ty, -1)?);
        let partial = self.pick(b, is_poison, &[undef], &[value])?[0];
        let mask = b.select(is_poison, ones, bits)?;
        b.binary(Or, partial, mask)
    }

    /// Flags that hold, because the operands are cut to size.
    fn promise(&mut self, b: &mut Builder, x: Value, y: Value) -> Result {
        let ty = b.graph().ty(x);
        let (half, [x, y]) = halved(b, x, y)?;
        let (by, wraps) = (b.int(ty, half.into())?, Flags::NSW | Flags::NUW);
        let raised = b.op(Op::Binary(Shl), wraps, &[x, by])?[0];
        let (op, flags, operands) = match self.below(9) {
            0 => (Op::Binary(Add), wraps, vec![x, y]),
            1 => (Op::Binary(Sub), Flags::NSW, vec![x, y]),
            2 => (Op::Binary(Mul), wraps, vec![x, y]),
            3 => (Op::Binary(Or), Flags::DISJOINT, vec![raised, y]),
            4 => (Op::Binary(self.choose(&[LShr, AShr])), Flags::EXACT, vec![raised, by]),
            5 => (Op::Compare(self.choose(Condition::VARIANTS)), Flags::SAMESIGN, vec![x, y]),
            6 if width(b, ty) < 64 => (Op::Cast(CastOp::ZExt, Type::I64), Flags::NNEG, vec![x]),
            7 if half > 0 => {
                (Op::Cast(CastOp::Trunc, b.ty(TypeKind::Int(half + 1))?), wraps, vec![x])
            }
            _ => (Op::Intrinsic(Intrinsic::Abs), Flags::REGULAR, vec![b.binary(Sub, x, y)?]),
        };
        self.pool.recipes.push((op.clone(), operands.clone()));
        Ok(b.op(op, flags, &operands)?[0])
    }

    /// `nsw` on a number that may be negative. It holds, but no analysis can tell why.
    fn signed_promise(&mut self, b: &mut Builder, x: Value, y: Value) -> Result {
        let (half, [x, y]) = halved(b, x, y)?;
        let small = b.binary(Sub, x, y).and_then(|difference| self.disguised(b, difference))?;
        let (op, operands) = match self.below(3) {
            0 => (Op::Binary(Shl), vec![small, b.int(b.graph().ty(x), half.into())?]),
            1 if half > 0 => (Op::Cast(CastOp::Trunc, b.ty(TypeKind::Int(half + 1))?), vec![small]),
            _ => (Op::Binary(self.choose(&[Add, Sub, Mul])), vec![small, y]),
        };
        self.pool.recipes.push((op.clone(), operands.clone()));
        Ok(b.op(op, Flags::NSW, &operands)?[0])
    }

    fn intrinsic(&mut self, b: &mut Builder, x: Value, y: Value) -> Result {
        let ty = b.graph().ty(x);
        let function = match self.choose(Intrinsic::VARIANTS) {
            Intrinsic::BSwap if !width(b, ty).is_multiple_of(16) => Intrinsic::BitReverse,
            function => function,
        };
        let operands = &[x, y, self.integer(b, ty)?][..function.arity()];
        self.pool.recipes.push((Op::Intrinsic(function), operands.to_vec()));
        b.op(Op::Intrinsic(function), Flags::empty(), operands).map(|outputs| self.choose(&outputs))
    }

    /// Something that a pass might simplify, rightly or wrongly.
    fn identity(&mut self, b: &mut Builder, x: Value, y: Value) -> Result {
        let ops: &[BinaryOp] = &[Add, Sub, Mul, And, Or, Xor];
        let (inner, outer) = (self.choose(ops), self.choose(ops));
        match self.below(5) {
            0 => with(b, Op::Binary(inner), x, self.below(3) as i128 - 1),
            1 => b.binary(inner, x, x),
            2 => b.value(Op::Freeze, &[x]),
            3 => {
                let ty = b.graph().ty(x);
                let (first, second) = (self.literal(b, ty)?, self.literal(b, ty)?);
                b.binary(inner, x, first).and_then(|part| b.binary(outer, part, second))
            }
            _ => b.binary(inner, x, y).and_then(|part| b.binary(outer, part, y)),
        }
    }

    fn other_type(&mut self, b: &mut Builder, x: Value, y: Value) -> Result {
        let ty = b.graph().ty(x);
        match self.below(2) {
            0 => {
                let pair = StructType { name: None, fields: vec![ty, ty], packed: self.one_in(2) };
                let pair = Op::Aggregate(b.ty(TypeKind::Struct(pair))?);
                let (pair, new) = (b.value(pair, &[x, y])?, self.integer(b, ty)?);
                let pair = b.value(Op::Insert([self.below(2) as u32].into()), &[pair, new])?;
                let field = self.below(2) as u32;
                self.compute(b, Op::Extract([field].into()), vec![pair])
            }
            _ => {
                let ty = b.ty(TypeKind::Vector(2, ty))?;
                let vector = b.value(Op::Aggregate(ty), &[x, y])?;
                let mask = [self.below(4), self.below(4)].map(|lane| Some(lane as u32));
                let mixed = b.value(Op::Shuffle(ty, mask.into()), &[vector, vector])?;
                let result = b.binary(self.choose(&[Add, Sub, Mul, Xor]), vector, mixed)?;
                let lane = self.integer(b, Type::I1)?;
                self.compute(b, Op::ExtractLane, vec![result, lane])
            }
        }
    }
}

/// A number of bits whose products fit the type, sign and all, and both operands cut to it.
fn halved(b: &mut Builder, x: Value, y: Value) -> Result<(u32, [Value; 2])> {
    let half = ((width(b, b.graph().ty(x)) - 1) / 2).min(60);
    let mask = (1i64 << half) - 1;
    Ok((half, [with(b, Op::Binary(And), x, mask)?, with(b, Op::Binary(And), y, mask)?]))
}
