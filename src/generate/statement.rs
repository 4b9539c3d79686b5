//! Runs of statements, and those that talk to the world outside.

use rand::RngExt;

use super::pool::{Place, reduce, resize};
use super::{Generator, Result};
use crate::ir::{Access, Builder, Op, Type, Value};

impl Generator<'_> {
    /// About `size` statements, counting those inside others.
    pub(super) fn statements(&mut self, b: &mut Builder, mut size: u32) -> Result<()> {
        while size > 0 {
            let nests = size > 2 && self.context.depth < self.options.depth && self.one_in(4);
            let share = if nests { 2 + self.below(u64::from(size.min(24)) - 1) as u32 } else { 1 };
            size -= share;
            if self.one_in(8) {
                self.twins(b, share)?;
            } else {
                self.statement(b, share)?;
            }
        }
        Ok(())
    }

    /// The same statement twice.
    fn twins(&mut self, b: &mut Builder, size: u32) -> Result<()> {
        let (seed, known) = (self.rng.random(), self.pool.integers.len());
        let first = self.scoped(self.context, |this| {
            this.replaying(seed, |this| this.statement(b, size))
                .map(|()| this.pool.integers.split_off(known))
        })?;
        self.replaying(seed, |this| this.statement(b, size))?;
        self.pool.integers.extend(first);
        Ok(())
    }

    fn statement(&mut self, b: &mut Builder, size: u32) -> Result<()> {
        self.cost += self.context.repeats;
        if self.context.may_touch_memory && !self.pool.places.is_empty() && self.roll(6) == 0 {
            self.revisit(b, (size - 1).min(4))?;
            return self.statements(b, size.saturating_sub(5));
        }
        if size > 1 {
            return if self.context.repeats == 1 && self.has_arrays() && self.one_in(4) {
                self.kernel(b, size - 1)
            } else if self.one_in(2) {
                self.choice(b, size - 1)
            } else {
                self.repetition(b, size - 1)
            };
        }
        let value = match self.roll(23) {
            0..=5 if self.context.may_touch_memory && !self.pool.places.is_empty() => {
                self.access(b)?
            }
            6 | 7 | 13 => self.call(b)?,
            8 | 9 if self.context.may_print => self.talk(b)?,
            10 | 11 => Some(self.recompute(b)?),
            12 if self.one_in(2) => Some(self.set_on_one_path(b)?),
            14 | 15 if self.context.may_touch_memory && !self.pool.places.is_empty() => {
                return self.store_if(b);
            }
            _ => Some(self.arithmetic(b)?),
        };
        self.pool.integers.extend(value);
        Ok(())
    }

    /// A store under a condition, or under two as `&&` leaves them, and then a load of its cell.
    fn store_if(&mut self, b: &mut Builder) -> Result<()> {
        let place = self.place();
        let cell = self.cell(b, place)?;
        let conditions =
            self.choose(&[1, 2, 2]).min(self.options.depth.saturating_sub(self.context.depth));
        self.store_under(b, cell, conditions)?;
        self.touch(b, cell, false)
    }

    fn store_under(&mut self, b: &mut Builder, cell: Place, conditions: u32) -> Result<()> {
        if conditions == 0 {
            return self.touch(b, cell, true);
        }
        let (condition, taken) = (self.condition(b)?, self.below(2) as usize);
        let arm = |b: &mut Builder, arm: usize| {
            if arm == taken {
                let context = self.inner(1, self.options.secrets);
                self.scoped(context, |this| this.store_under(b, cell, conditions - 1))?;
            }
            Ok(Vec::new())
        };
        b.gamma(condition, arm).map(drop)
    }

    fn talk(&mut self, b: &mut Builder) -> Result<Option<Value>> {
        if self.one_in(3) {
            return self.unknown(b).map(Some);
        }
        let value = self.digest(b, Type::I64)?;
        if let Some(reveal) = self.library.reveal.filter(|_| !self.one_in(3)) {
            let revealed = b.call(reveal, &[value])?;
            self.pool.public.extend(revealed);
            return Ok(revealed);
        }
        self.print(b, value).map(|()| None)
    }

    pub(super) fn print(&mut self, b: &mut Builder, value: Value) -> Result<()> {
        let signed = self.one_in(2);
        let value = resize(b, value, Type::I64, signed)?;
        b.call(self.library.output, &[value]).map(drop)
    }

    /// A value that no pass can know.
    pub(super) fn unknown(&mut self, b: &mut Builder) -> Result {
        if self.options.secrets {
            let number = self.below(self.library.parties.len() as u64) as usize;
            let party = &mut self.library.parties[number];
            party.reads += self.context.repeats;
            let number = b.int(Type::I32, number as i128)?;
            return Ok(b.call(party.input, &[number])?.expect("an input is a result"));
        }
        let ty = self.int_type();
        let index = self.integer(b, Type::I32)?;
        let index = reduce(b, index, super::entry::UNKNOWNS)?;
        let address = b.value(Op::Gep(Type::I64), &[self.library.unknowns, index])?;
        let loaded = b.value(
            Op::Load(Type::I64, Access { volatile: true, ..Access::plain(8) }),
            &[address],
        )?;
        resize(b, loaded, ty, true)
    }
}
