//! Kernels: sibling and nested loops over a few shared arrays.

use super::counting::{Header, Trip};
use super::floats::as_integer;
use super::pool::{Place, reduce, resize, with};
use super::recurrence::Recurrence;
use super::subscript::Habit;
use super::{Context, Generator, Result};
use crate::ir::BinaryOp::*;
use crate::ir::{Builder, Intrinsic, Op, Type, Value};

/// An array of this many integers is one that kernels work on, and that only loops go through.
pub(super) const LONG: u64 = 12;

/// The loops of one nest, outermost first. An inner header that is missing is made in each place.
type Headers<'a> = &'a [(u64, Option<Header>)];

/// Of how many loops one has each oddity.
fn odds(is_regular: bool) -> u64 {
    if is_regular { 40 } else { 6 }
}

impl Generator<'_> {
    fn arrays(&self) -> Vec<Place> {
        self.places_where(|place| place.count >= LONG)
    }

    pub(super) fn has_arrays(&self) -> bool {
        self.context.may_touch_memory && self.arrays().iter().any(|array| array.is_writable)
    }

    /// Nests in a row, which mostly count alike.
    pub(super) fn kernel(&mut self, b: &mut Builder, size: u32) -> Result<()> {
        let deepest = self.options.depth.saturating_sub(self.context.depth).max(1);
        let depth = self.choose(&[1, 1, 1, 1, 2, 2, 2, 3]).min(deepest);
        let (mut headers, is_regular) = (Vec::new(), self.one_in(2));
        for level in 0..depth {
            let trips = self.trips(depth);
            let is_shared = level == 0 || !self.one_in(odds(is_regular) / 2);
            headers.push((
                trips,
                is_shared.then(|| self.header(b, trips, odds(is_regular))).transpose()?,
            ));
        }
        let mut context = Context { habit: self.habit(&headers, is_regular), ..self.context };
        if depth > 1 && !self.options.secrets && self.one_in(3) {
            context.habit.row = Some(self.row_at_run_time(b, context.habit)?);
        }
        for _ in 0..(1 + self.below(3)).max(u64::from(size / 6).min(3)) {
            let mut own = headers.clone();
            context.habit.target = self.below(6) as usize;
            if self.one_in(8) {
                own[0] = (self.trips(depth), None);
            }
            let results = self.scoped(context, |this| this.whole_nest(b, &own))?;
            self.share(b, &results)?;
        }
        Ok(())
    }

    /// One chance in `count`, and far less in a regular kernel.
    fn is_odd(&mut self, count: u64) -> bool {
        self.one_in(if self.context.habit.is_regular { 8 * count } else { count })
    }

    fn trips(&mut self, depth: u32) -> u64 {
        match depth {
            1 => self.choose(&[2, 3, 4, 5, 7, 8, 9, 16, 17, 20]),
            2 => self.choose(&[2, 3, 4, 4, 5, 5, 6]),
            _ => self.choose(&[2, 3]),
        }
    }

    fn habit(&mut self, headers: Headers, is_regular: bool) -> Habit {
        let row = headers.iter().map(|it| it.0 as i64).max().unwrap_or(1) + self.below(2) as i64;
        let strides = match headers.len() {
            1 => [self.choose(&[1, 1, 1, 1, 2, -1]), 0, 0],
            _ => self.choose(&[[1, row, 0], [1, row, 1], [row, 1, 0], [row, 1, 0], [1, 1, 1]]),
        };
        let margin = strides[0].abs().max(strides[1]) + 1;
        Habit {
            strides,
            margin: self.choose(&[0, margin, margin]),
            odds: self.choose(&[2, 3, 5]),
            target: 0,
            ring: self.one_in(4).then(|| self.below(u64::MAX)),
            row: None,
            is_regular,
        }
    }

    /// A nest with recurrences of its own. Gives their last values.
    fn whole_nest(&mut self, b: &mut Builder, headers: Headers) -> Result<Vec<Value>> {
        let count = self.choose(&[0, 0, 0, 1, 1, 2, 3]);
        let (recurrences, initial) = self.recurrences(b, count)?;
        self.nest(b, headers, &recurrences, &initial)
    }

    fn nest(
        &mut self,
        b: &mut Builder,
        headers: Headers,
        recurrences: &[Recurrence],
        initial: &[Value],
    ) -> Result<Vec<Value>> {
        let ((trips, header), inner) = (headers[0], &headers[1..]);
        let header = header
            .map_or_else(|| self.header(b, trips, odds(self.context.habit.is_regular)), Ok)?;
        self.count(b, header, initial, |this, b, variables| {
            // A variable that other statements read makes a scan.
            let is_read = this.one_in(3);
            this.share(b, if is_read { variables } else { &[] })?;
            let (next, statements) = if inner.is_empty() {
                let next = this.advance(b, recurrences, variables, Self::term)?;
                (next, this.choose(&[0, 1, 1, 2, 3]).max(u32::from(recurrences.is_empty())))
            } else {
                (this.around(b, inner, recurrences, variables)?, u32::from(this.is_odd(4)))
            };
            this.share(b, if is_read { &next } else { &[] })?;
            let goes_on = header.breaks.then(|| {
                let ty = this.int_type();
                this.term(b, ty).and_then(|value| this.goes_on(b, value))
            });
            let goes_on = goes_on.transpose()?;
            match goes_on.filter(|_| this.one_in(2)) {
                Some(goes_on) => this.guarded(b, goes_on, statements, Self::assignment)?,
                None => (0..statements).try_for_each(|_| this.assignment(b))?,
            }
            Ok(Trip { next, goes_on })
        })
    }

    /// The body of an outer loop. The inner one goes on with its recurrences, or has its own.
    fn around(
        &mut self,
        b: &mut Builder,
        inner: Headers,
        recurrences: &[Recurrence],
        variables: &[Value],
    ) -> Result<Vec<Value>> {
        if self.is_odd(4) {
            self.assignment(b)?;
        }
        if !self.is_odd(2) {
            return self.nest(b, inner, recurrences, variables);
        }
        for _ in 0..self.choose(&[1, 1, 1, 2]) {
            for result in self.whole_nest(b, inner)? {
                let (result, cell) = (as_integer(b, result)?, self.cell_to_write(b)?);
                let value = resize(b, result, cell.ty, true)?;
                b.store(cell.address, value)?;
                self.pool.integers.push(result);
            }
        }
        self.advance(b, recurrences, variables, Self::integer)
    }

    fn guarded(
        &mut self,
        b: &mut Builder,
        condition: Value,
        statements: u32,
        statement: fn(&mut Self, &mut Builder) -> Result<()>,
    ) -> Result<()> {
        let other = u32::from(self.one_in(4));
        let arm = |b: &mut Builder, arm: usize| {
            self.scoped(self.inner(1, self.options.secrets), |this| {
                (0..[other, statements][arm]).try_for_each(|_| statement(this, b))
            })?;
            Ok(Vec::new())
        };
        b.gamma(condition, arm).map(drop)
    }

    /// An assignment under a condition, or under several as `&&` leaves them.
    fn conditional(&mut self, b: &mut Builder) -> Result<()> {
        let ty = self.int_type();
        let condition = self.term(b, ty).and_then(|value| self.about(b, value))?;
        let nests = self.context.depth < self.options.depth && self.one_in(2);
        self.guarded(b, condition, 1, if nests { Self::conditional } else { Self::assignment })
    }

    fn assignment(&mut self, b: &mut Builder) -> Result<()> {
        self.cost += self.context.repeats;
        let kind = self.roll(16);
        let cell = match kind {
            0 | 1 if self.context.depth <= self.options.depth => return self.conditional(b),
            2 if self.is_odd(1) => return self.statements(b, 1),
            3 if self.context.may_print && self.is_odd(1) => {
                return self.term(b, Type::I64).and_then(|value| self.print(b, value));
            }
            4 | 5 if self.is_odd(1) => {
                let array = self.array(true);
                self.cell_by_data(b, array)?
            }
            _ => self.cell_to_write(b)?,
        };
        let mut value = self.expression(b, cell.ty)?;
        if matches!(kind, 4 | 6..=8) {
            let ops =
                [Op::Binary(Add), Op::Binary(Add), Op::Binary(Xor), Op::Intrinsic(Intrinsic::SMax)];
            let old = b.load(cell.ty, cell.address)?;
            value = b.value(self.choose(&ops), &[old, value])?;
        }
        b.store(cell.address, value)
    }

    fn array(&mut self, is_written: bool) -> Place {
        let mut arrays = self.arrays();
        arrays.retain(|array| array.is_writable || !is_written);
        let target = self.context.habit.target % arrays.len();
        match is_written {
            true if !self.one_in(3) => return arrays[target],
            false if arrays.len() > 1 && self.one_in(2) => _ = arrays.remove(target),
            _ => {}
        }
        self.choose(&arrays)
    }

    fn cell_to_write(&mut self, b: &mut Builder) -> Result<Place> {
        let array = self.array(true);
        self.element(b, array, true)
    }

    /// One of the first few elements of `array`, as another array says.
    fn cell_by_data(&mut self, b: &mut Builder, array: Place) -> Result<Place> {
        let key = self.read(b, Type::I32)?;
        let index = reduce(b, key, self.choose(&[2, 4, 8]))?;
        Ok(Place { address: self.indexed(b, array, index)?, count: 1, ..array })
    }

    fn read(&mut self, b: &mut Builder, ty: Type) -> Result {
        let array = self.array(false);
        let cell = if self.is_odd(8) {
            self.cell_by_data(b, array)
        } else {
            self.element(b, array, false)
        }?;
        let value = b.load(cell.ty, cell.address)?;
        resize(b, value, ty, self.one_in(2))
    }

    /// Mostly an element of an array.
    fn term(&mut self, b: &mut Builder, ty: Type) -> Result {
        match self.below(8) {
            0 => self.integer(b, ty),
            1 => {
                let (x, y) = (self.read(b, ty)?, self.read(b, ty)?);
                if self.one_in(2) { self.fixed_product(b, x, y) } else { b.binary(Mul, x, y) }
            }
            2 if self.one_in(3) => {
                // A number with few values looks like a flag or a mask, and may be neither.
                let low = self.read(b, ty)?;
                let low = with(b, Op::Binary(And), low, self.choose(&[1, 1, 3]))?;
                with(b, Op::Binary(self.choose(&[Add, Sub, Or])), low, self.choose(&[0, 1, 4, -2]))
            }
            _ => self.read(b, ty),
        }
    }

    fn expression(&mut self, b: &mut Builder, ty: Type) -> Result {
        let first = self.term(b, ty)?;
        let second = match self.below(4) {
            0 => return Ok(first),
            1 => self.term(b, ty)?,
            2 => {
                let value = self.scoped(self.context, |this| {
                    this.pool.integers.push(first);
                    this.arithmetic(b)
                })?;
                resize(b, value, ty, true)?
            }
            _ => self.integer(b, ty)?,
        };
        if self.has_floats() && self.one_in(6) {
            return self.floats(b, first, second).and_then(|bits| resize(b, bits, ty, true));
        }
        b.binary(self.choose(&[Add, Add, Sub, Xor, Mul]), first, second)
    }

    /// Runs `visit` on each element of an array, in a loop that carries `initial`.
    pub(super) fn each_element(
        &mut self,
        b: &mut Builder,
        array: Place,
        initial: &[Value],
        mut visit: impl FnMut(&mut Self, &mut Builder, Value, &[Value]) -> Result<Vec<Value>>,
    ) -> Result<Vec<Value>> {
        self.count(b, Header::plain(array.count), initial, |this, b, variables| {
            let index = this.pool.axes[this.pool.axes.len() - 1].value;
            let address = this.indexed(b, array, index)?;
            Ok(Trip { next: visit(this, b, address, variables)?, goes_on: None })
        })
    }

    /// Gives each element a value that no pass knows, and that differs from its neighbours'.
    pub(super) fn fill(&mut self, b: &mut Builder, array: Place) -> Result<()> {
        let seed = self.integer(b, array.ty)?;
        let reads = self.options.secrets && self.context.may_print;
        let write = |this: &mut Self, b: &mut Builder, address: Value, last: &[Value]| {
            let value = if reads {
                this.unknown(b).and_then(|input| resize(b, input, array.ty, true))?
            } else {
                let [factor, offset] = [0x5851_f42d_4c95_7f2d, 77].map(|it| b.int(array.ty, it));
                b.binary(Mul, last[0], factor?).and_then(|scaled| b.binary(Add, scaled, offset?))?
            };
            b.store(address, value).map(|()| vec![value])
        };
        self.each_element(b, array, &[seed], write).map(drop)
    }
}
