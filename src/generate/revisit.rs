//! Two accesses to one cell, with something between them that may or may not reach it.
//!
//! That is the question which every pass on memory asks, and chance alone would seldom pose it.

use super::counting::Trip;
use super::pool::{Place, width};
use super::{Generator, Result};
use crate::ir::{BinaryOp, Builder, Op, Type};

impl Generator<'_> {
    /// About `size` statements, between two accesses to a cell.
    pub(super) fn revisit(&mut self, b: &mut Builder, size: u32) -> Result<()> {
        let place = self.place();
        self.between_accesses(b, place, |this, b, cell| match this.below(6) {
            0 if size > 0 => this.choice(b, size),
            0..=2 if size > 0 && cell.is_writable => this.update_in_loop(b, cell, size - 1),
            0 | 3 if this.options.aliasing => this.touch_byte(b, cell),
            1 | 4 => this.call(b).map(|value| this.pool.integers.extend(value)),
            _ => {
                let other = this.place_like(place.ty, 1).unwrap_or(place);
                let other = this.cell(b, other)?;
                this.touch(b, other, true)
            }
        })
    }

    /// Runs `between` after one access to a cell of `place`, and before another.
    pub(super) fn between_accesses<T>(
        &mut self,
        b: &mut Builder,
        place: Place,
        between: impl FnOnce(&mut Self, &mut Builder, Place) -> Result<T>,
    ) -> Result<T> {
        let count = if self.one_in(3) { place.count } else { 1 };
        let cell = self.cell(b, Place { count, ..place })?;
        let [first, last] =
            self.choose(&[[true, false], [true, false], [false, false], [true, true]]);
        self.touch(b, cell, first)?;
        self.pool.places.push(cell);
        let outcome = between(self, b, cell)?;
        self.touch(b, cell, last).map(|()| outcome)
    }

    /// Stores to a cell if that `writes` and may, and otherwise loads from it.
    pub(super) fn touch(&mut self, b: &mut Builder, cell: Place, writes: bool) -> Result<()> {
        if writes && cell.is_writable {
            let value = self.digest(b, cell.ty)?;
            return b.store(cell.address, value);
        }
        b.load(cell.ty, cell.address).map(|value| self.pool.integers.push(value))
    }

    /// A byte of a cell that has only whole ones.
    fn touch_byte(&mut self, b: &mut Builder, cell: Place) -> Result<()> {
        let bits = width(b, cell.ty);
        if !bits.is_multiple_of(8) {
            return self.touch(b, cell, true);
        }
        let offset = b.int(Type::I64, self.below((bits / 8).into()).into())?;
        let address = b.value(Op::Gep(Type::I8), &[cell.address, offset])?;
        let writes = !self.one_in(4);
        self.touch(b, Place { address, ty: Type::I8, ..cell }, writes)
    }

    /// A loop that keeps a variable in memory, and sums its values. Something may reset it after.
    fn update_in_loop(&mut self, b: &mut Builder, cell: Place, size: u32) -> Result<()> {
        let trips = 2 + self.below(if self.context.repeats > 30 { 1 } else { 3 });
        let (header, zero) = (self.header(b, trips, 6)?, b.int(cell.ty, 0)?);
        let sum = self.count(b, header, &[zero], |this, b, sum| {
            let old = b.load(cell.ty, cell.address)?;
            this.statements(b, size.min(3))?;
            let goes_on = header.breaks.then(|| this.goes_on(b, old)).transpose()?;
            let new = this.digest(b, cell.ty).and_then(|it| b.binary(BinaryOp::Add, old, it))?;
            b.store(cell.address, new)?;
            Ok(Trip { next: vec![b.binary(BinaryOp::Add, sum[0], old)?], goes_on })
        })?;
        if self.one_in(3) {
            self.touch(b, cell, true)?;
        }
        self.pool.integers.extend(sum);
        Ok(())
    }
}
