//! Calls of `qsort`, on tables whose rows often tie, with comparisons in the usual spellings.

use super::pool::{Place, resize, width, with};
use super::{Generator, Result};
use crate::ir::BinaryOp::*;
use crate::ir::{Builder, CastOp, Condition, FloatCondition, FloatKind, Op, Type, TypeKind, Value};

/// `qsort`, and a comparison of rows that are `fields` integers of type `ty`.
#[derive(Clone, Copy)]
pub(super) struct Order {
    qsort: Value,
    comparison: Value,
    ty: Type,
    fields: u64,
}

impl Generator<'_> {
    pub(super) fn order_of_rows(&mut self, b: &mut Builder) -> Result<Order> {
        let qsort = b.function_type(&[Type::PTR, Type::I64, Type::I64, Type::PTR], None)?;
        let qsort = b.import("qsort", qsort)?;
        let width = self.choose(&[8, 16, 32, 32, 64]).min(self.options.max_width.max(8));
        let (ty, fields) = (b.ty(TypeKind::Int(1 << width.ilog2()))?, 1 + self.below(3));
        let comparison = b.function("compare", &[Type::PTR; 2], Some(Type::I32), |b, rows| {
            self.compare_rows(b, [rows[0], rows[1]], (ty, fields)).map(Some)
        })?;
        Ok(Order { qsort, comparison, ty, fields })
    }

    /// Compares one key, and on a tie perhaps more.
    fn compare_rows(&mut self, b: &mut Builder, rows: [Value; 2], shape: (Type, u64)) -> Result {
        let keys = self.keys(b, rows, shape)?;
        let verdict = self.compare_keys(b, keys)?;
        if !self.one_in(3) {
            return Ok(verdict);
        }
        let is_tie = with(b, Op::Compare(Condition::Eq), verdict, 0)?;
        let arm = |b: &mut Builder, arm| match arm {
            0 => Ok(vec![verdict]),
            _ => Ok(vec![self.compare_rows(b, rows, shape)?]),
        };
        Ok(b.gamma(is_tie, arm)?[0])
    }

    /// The same field of both rows, or a part of it. They are swapped for an order that descends.
    fn keys(
        &mut self,
        b: &mut Builder,
        mut rows: [Value; 2],
        (ty, fields): (Type, u64),
    ) -> Result<[Value; 2]> {
        let field = b.int(Type::I64, self.below(fields).into())?;
        let (op, by) = self.choose(&[(Or, 0), (Or, 0), (And, 1), (And, 7), (AShr, 5), (Mul, 3)]);
        if self.one_in(3) {
            rows.reverse();
        }
        let mut key = |row| {
            let whole = b.value(Op::Gep(ty), &[row, field]).and_then(|at| b.load(ty, at))?;
            with(b, Op::Binary(op), whole, by)
        };
        Ok([key(rows[0])?, key(rows[1])?])
    }

    /// An `i32` with the sign of `x - y`.
    fn compare_keys(&mut self, b: &mut Builder, [x, y]: [Value; 2]) -> Result {
        let signed = self.one_in(2);
        if width(b, b.graph().ty(x)) < 32 && self.one_in(3) {
            let (x, y) = (resize(b, x, Type::I32, signed)?, resize(b, y, Type::I32, signed)?);
            return b.binary(Sub, x, y);
        }
        let (mut pair, mut less) =
            ([x, y], Op::Compare(if signed { Condition::Slt } else { Condition::Ult }));
        if self.has_floats() && self.one_in(3) {
            let half = b.ty(TypeKind::Float(FloatKind::Half))?;
            pair = [b.cast(CastOp::SiToFp, x, half)?, b.cast(CastOp::SiToFp, y, half)?];
            less = Op::FloatCompare(FloatCondition::Olt);
        }
        let (is_below, is_above) =
            (b.value(less.clone(), &pair)?, b.value(less, &[pair[1], pair[0]])?);
        let above = resize(b, is_above, Type::I32, false)?;
        if self.one_in(2) {
            return resize(b, is_below, Type::I32, false).and_then(|it| b.binary(Sub, above, it));
        }
        let minus_one = b.int(Type::I32, -1)?;
        Ok(self.pick(b, is_below, &[minus_one], &[above])?[0])
    }

    /// Sorts a variable, at times only under a condition, or else a new table that it then prints.
    pub(super) fn sort(&mut self, b: &mut Builder, order: Order) -> Result<()> {
        let variable = self.place_like(order.ty, 2 * order.fields).filter(|it| it.is_writable);
        if let Some(variable) = variable.filter(|_| self.one_in(2)) {
            let (condition, always) = (self.condition(b)?, b.int(Type::I1, 1)?);
            let sort = |b: &mut Builder, arm| match arm {
                0 => Ok(Vec::new()),
                _ => order.sort(b, variable).map(|()| Vec::new()),
            };
            return b.gamma(self.choose(&[condition, always, always]), sort).map(drop);
        }
        // Only long tables are worth a shuffle, and so a quicksort or a radix sort.
        let count = order.fields * self.choose(&[1, 2, 3, 7, 16, 33, 70, 200]);
        let whole = b.ty(TypeKind::Array(count, order.ty))?;
        let table = Place { address: b.alloca(whole)?, ty: order.ty, count, is_writable: true };
        self.fill(b, table)?;
        order.sort(b, table)?;
        self.show(b, table)
    }
}

impl Order {
    fn sort(self, b: &mut Builder, table: Place) -> Result<()> {
        let count = b.int(Type::I64, (table.count / self.fields).into())?;
        let size = b.int(Type::I64, (self.fields * b.graph().types().size(self.ty)).into())?;
        b.call(self.qsort, &[table.address, count, size, self.comparison]).map(drop)
    }
}
