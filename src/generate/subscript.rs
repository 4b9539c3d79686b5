//! Subscripts that follow the counters of the loops around them.
//!
//! Most are a kernel's usual one or just beside it, so accesses often meet and often just miss.

use super::counting::{scaled, shifted};
use super::pool::{Axis, Place, reduce, resize, with};
use super::{Generator, Result};
use crate::ir::{BinaryOp, Builder, Flags, Intrinsic, Op, Type, TypeKind, Value};

/// What the subscripts of neighbouring loops have in common.
#[derive(Clone, Copy, Default)]
pub(super) struct Habit {
    /// The factors of the innermost counter, of the one around it, and so on.
    pub strides: [i64; 3],
    /// How many elements come before the first that is used.
    pub margin: i64,
    /// Of this many subscripts, one is not the usual.
    pub odds: u64,
    /// Which array a nest mostly writes, and less often reads.
    pub target: usize,
    /// Whether the nests are perfect, with nothing but assignments, as loop transforms like them.
    pub is_regular: bool,
    /// If the arrays are rings, the seed of the one way in which their subscripts wrap.
    pub ring: Option<u64>,
    /// If the length of a row is known only at run time: that stride, and the value that holds it.
    pub row: Option<(i64, Value)>,
}

impl Generator<'_> {
    /// The element of `array` at a subscript of the counters in scope.
    pub(super) fn element(
        &mut self,
        b: &mut Builder,
        array: Place,
        is_written: bool,
    ) -> Result<Place> {
        let axes: Vec<Axis> = self.pool.axes.iter().rev().take(3).copied().collect();
        let (strides, margin) = self.subscript(axes.len(), is_written);
        let terms: Vec<(Axis, i64)> =
            axes.into_iter().zip(strides).filter(|it| it.1 != 0).collect();
        let least: i64 = terms.iter().map(|(it, by)| (it.low * by).min(it.high * by)).sum();
        let span: i64 = terms.iter().map(|(it, by)| (it.high - it.low) * by.abs()).sum();
        let room = array.count as i64 - 1 - span;
        let index = self.affine(b, &terms, margin.min(room).max(0) - least)?;
        let is_odd = self.one_in(if self.context.habit.is_regular { 40 } else { 10 });
        let address = match self.context.habit.ring {
            Some(seed) => self.replaying(seed, |this| this.wrapped(b, array, index, room >= 0))?,
            None if room < 0 || is_odd => self.wrapped(b, array, index, room >= 0)?,
            None => self.indexed(b, array, index)?,
        };
        Ok(Place { address, count: 1, ..array })
    }

    /// The longest stride of `habit`, as a value of which analyses know only that it is no less.
    pub(super) fn row_at_run_time(
        &mut self,
        b: &mut Builder,
        habit: Habit,
    ) -> Result<(i64, Value)> {
        let length = habit.strides[0].max(habit.strides[1]);
        let known = b.int(self.choose(&[Type::I32, Type::I64]), length.into())?;
        let unknown = self.disguised(b, known)?;
        Ok((length, b.value(Op::Intrinsic(Intrinsic::SMax), &[unknown, known])?))
    }

    /// The strides and the margin of one subscript.
    fn subscript(&mut self, axes: usize, is_written: bool) -> ([i64; 3], i64) {
        let Habit { mut strides, margin, odds, .. } = self.context.habit;
        if odds == 0 {
            return (
                [self.choose(&[1, 1, 1, -1, 2]), self.choose(&[0, 0, 1]), 0],
                self.below(2) as i64,
            );
        }
        if !is_written && axes > 1 && self.one_in(4) {
            // A vector beside a matrix.
            strides[self.below(2) as usize] = 0;
        }
        if !self.one_in(odds) {
            return (strides, margin);
        }
        let ([x, y, _], axis) = (strides, self.below(axes.max(1) as u64) as usize);
        match self.below(10) {
            0 => strides[axis] = 0,
            1 => strides[axis] *= -1,
            2 => strides[axis] *= 2,
            3 if axes > 1 => strides.swap(0, 1),
            _ if axes > 1 => {
                return (strides, margin + self.choose(&[x, -x, y, -y, x - y, y - x, x + y]));
            }
            _ => return (strides, margin + x * self.choose(&[1, -1, 1, -1, 2, -2, 3, 8])),
        }
        (strides, margin)
    }

    /// The sum of the terms and `offset`, which is not negative.
    fn affine(&mut self, b: &mut Builder, terms: &[(Axis, i64)], mut offset: i64) -> Result {
        let row = self.context.habit.row;
        let ty = row.map_or_else(|| self.choose(&[Type::I32, Type::I64]), |it| b.graph().ty(it.1));
        let flags = if self.one_in(4) { Flags::empty() } else { Flags::NSW };
        let mut sum = None;
        for &(axis, stride) in terms {
            let term = resize(b, axis.value, ty, axis.low < 0 || self.one_in(2))?;
            let term = match row.filter(|row| row.0 == stride) {
                Some((_, length)) => {
                    let rows = shifted(b, term, offset / stride, flags)?;
                    offset %= stride;
                    b.op(Op::Binary(BinaryOp::Mul), flags, &[rows, length])?[0]
                }
                None => scaled(b, term, stride, flags)?,
            };
            sum = Some(match sum {
                Some(sum) => b.op(Op::Binary(BinaryOp::Add), flags, &[sum, term])?[0],
                None => term,
            });
        }
        match sum {
            Some(sum) => shifted(b, sum, offset, flags),
            None => b.int(ty, offset.into()),
        }
    }

    /// The address of the element at `index`, which is in bounds.
    pub(super) fn indexed(&mut self, b: &mut Builder, array: Place, index: Value) -> Result {
        let index = resize(b, index, Type::I64, self.one_in(2))?;
        let flags = if self.one_in(6) { Flags::empty() } else { Flags::INBOUNDS };
        Ok(b.op(Op::Gep(array.ty), flags, &[array.address, index])?[0])
    }

    /// An address from arithmetic that wraps around, whether or not `index` `fits` the array.
    fn wrapped(&mut self, b: &mut Builder, array: Place, index: Value, fits: bool) -> Result {
        let (size, bits) = (b.graph().types().size(array.ty), array.count.ilog2());
        let index = match self.below(5) {
            0 if fits && size > 1 && size.is_power_of_two() => {
                // The product loses what is added.
                let index = resize(b, index, Type::I64, false)?;
                let far = with(b, Op::Binary(BinaryOp::Add), index, 1u64 << (64 - size.ilog2()))?;
                let bytes = with(b, Op::Binary(BinaryOp::Mul), far, size)?;
                return b.value(Op::Gep(Type::I8), &[array.address, bytes]);
            }
            1 | 2 if bits > 0 => {
                let ty = b.ty(TypeKind::Int(1 + self.below(bits.min(3).into()) as u32))?;
                let narrow = resize(b, index, ty, false)?;
                let narrow = shifted(b, narrow, self.choose(&[0, 0, 0, 1, -1]), Flags::empty())?;
                resize(b, narrow, Type::I64, false)?
            }
            3 => reduce(b, index, 1 + self.below(array.count))?,
            _ => reduce(b, index, 1 << self.below(u64::from(bits) + 1).max(bits.min(1).into()))?,
        };
        self.indexed(b, array, index)
    }
}
