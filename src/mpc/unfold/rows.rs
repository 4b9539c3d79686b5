//! An array that a function of the library works on as a whole, as a vector for each field.

use super::address::{Index, Pointer};
use super::value::Val;
use super::{Flow, Stop, Unfolder};
use crate::ir::{Int, mask};
use crate::mpc::circuit::{Extremum, Term, Word};

/// The most words in all rows together.
const MOST_WORDS: u64 = 1 << 28;
/// A greater factor of a length is not taken for the size of a row.
const MOST_ROW_BYTES: i64 = 1024;

pub(super) struct Rows {
    pub base: Pointer,
    /// A public word.
    pub count: Word,
    /// The most that it can be.
    pub capacity: u32,
    /// The bytes in a row.
    pub size: u64,
    /// The offset and the size of each word of it.
    pub fields: Vec<(u64, u64)>,
}

impl Rows {
    pub(super) fn at(&self, row: u32) -> Val {
        Val::Pointer(self.base.displaced((u64::from(row) * self.size) as i64))
    }
}

impl Unfolder<'_> {
    /// `count` rows of `size` bytes at `base`, unless there are none.
    pub(super) fn whole_array(
        &mut self,
        base: &Val,
        count: &Val,
        size: &Val,
    ) -> Flow<Option<Rows>> {
        if self.lanes.are_open() {
            return Err(Stop::Scalar("it works on a whole array"));
        }
        let (size, count) = (self.length(size)?, self.public_length(count)?);
        if size == 0 || count == Word::ZERO {
            return Ok(None);
        }
        let is_public =
            |it: &Pointer| it.index().is_none_or(|index| self.circuit[index.word].public);
        let base = self.as_pointer(base).filter(is_public);
        let base = base.ok_or_else(|| {
            self.unsupported("working on the whole of an array that a secret picks")
        })?;
        let start = if base.is_fixed() { self.check_bounds(&base, 0)? } else { 0 };
        let room = (self.memory[base.object].size - start) / size;
        let last = self.circuit.linear(-1, &[(1, count)], None);
        let last = self.circuit.extremum(Extremum::Max, last, Word::ZERO);
        if self.circuit[count].range.lo > room.into() {
            return Err(self.out_of_bounds(base.object));
        }
        let index = Index { word: last, stride: size as i64 };
        let has_rows = self.circuit.less(Word::ZERO, count);
        self.check_index(has_rows, &base.with(base.offset, Some(index), base.index()), size)?;
        let capacity @ 1.. = room.min(self.circuit[count].range.hi as u64) else { return Ok(None) };
        let fields = self.fields(&base, capacity, size)?;
        if capacity * fields.len() as u64 > MOST_WORDS {
            return Err(self.too_big());
        }
        Ok(Some(Rows { base, count, capacity: capacity as u32, size, fields }))
    }

    /// `memset` of a public length.
    pub(super) fn fill_rows(&mut self, to: &Val, byte: &Val, length: &Val) -> Flow<()> {
        let Some(rows) = self.bytes_as_rows(to, length)? else { return Ok(()) };
        let byte = self.exact(byte, 8, false)?;
        let column = |&(_, size): &(u64, u64)| {
            self.circuit.linear(0, &[((mask(8 * size as u32) / 0xff).into(), byte)], None)
        };
        let columns = Vec::from_iter(rows.fields.iter().map(column));
        self.write_rows(&rows, &columns)
    }

    /// `memcpy` or `memmove` of a public length.
    pub(super) fn copy_rows(&mut self, to: &Val, from: &Val, length: &Val) -> Flow<()> {
        let (Some(mut to), Some(mut from)) =
            (self.bytes_as_rows(to, length)?, self.bytes_as_rows(from, length)?)
        else {
            return Ok(());
        };
        from.capacity = from.capacity.min(to.capacity);
        (to.capacity, to.fields) = (from.capacity, from.fields.clone());
        let columns = self.read_rows(&from)?;
        self.write_rows(&to, &columns)
    }

    /// A length is mostly a count times the size of a row.
    fn bytes_as_rows(&mut self, base: &Val, length: &Val) -> Flow<Option<Rows>> {
        let length = self.public_length(length)?;
        let (count, size) = match self.circuit.as_affine(length) {
            (constant, Some(Term { scale: size @ 2..=MOST_ROW_BYTES, word, .. }))
                if constant % size == 0 && self.circuit[word].range.fits(32, true) =>
            {
                (self.circuit.linear((constant / size).into(), &[(1, word)], None), size as u64)
            }
            _ => (length, 1),
        };
        self.whole_array(base, &Val::Word(count), &self.size_value(size))
    }

    /// A length that is known at compile time, or is public.
    pub(super) fn public_length(&mut self, length: &Val) -> Flow<Word> {
        let word = self.exact(length, self.graph.types().layout().pointer_bits(0), false)?;
        match self.circuit[word].public {
            true => Ok(word),
            false => Err(self.refuse("a length is secret", "use a bound for it, or `rv_reveal`")),
        }
    }

    pub(super) fn size_value(&self, size: u64) -> Val {
        Val::Known(Int::new(64, size.into()))
    }

    /// Cuts a row where a few of them have their words. Any cut is right, and this one is free.
    fn fields(&mut self, base: &Pointer, count: u64, size: u64) -> Flow<Vec<(u64, u64)>> {
        self.plan_accesses(size / 8)?;
        let (object, first) = (&self.memory[base.object], base.offset.max(0) as u64);
        let word_at = |at: u64| {
            [0, count / 2, count - 1]
                .into_iter()
                .find_map(|row| object.word_size_at(first + row * size + at))
        };
        let (mut fields, mut at) = (Vec::new(), 0);
        while at < size {
            let is_free = |&width: &u64| {
                at % width == 0
                    && size.is_multiple_of(width)
                    && (1..width).all(|it| word_at(at + it).is_none())
            };
            let width = word_at(at).or_else(|| [8, 4, 2].into_iter().find(is_free)).unwrap_or(1);
            fields.push((at, width.min(size - at).min(8)));
            at += fields[fields.len() - 1].1;
        }
        Ok(fields)
    }

    /// For each row, whether it is within their count. The others are spare.
    pub(super) fn is_counted(&mut self, rows: &Rows) -> Word {
        let row = self.circuit.lane_numbers(rows.capacity);
        self.circuit.less(row, rows.count)
    }

    pub(super) fn read_rows(&mut self, rows: &Rows) -> Flow<Vec<Word>> {
        if !self.holds_numbers(rows.base.object) {
            return Err(self.refuse(
                "rows that hold pointers cannot be put in an order that is not known at compile \
                 time",
                "keep indices in their place",
            ));
        }
        let read = |&(offset, size): &(u64, u64)| {
            let place = self.field_of(rows, offset);
            self.read_lanes(&place, &[rows.capacity], size)
        };
        rows.fields.iter().map(read).collect()
    }

    /// The spare rows stay as they are.
    pub(super) fn write_rows(&mut self, rows: &Rows, columns: &[Word]) -> Flow<()> {
        let counts = self.is_counted(rows);
        rows.fields.iter().zip(columns).try_for_each(|(&(offset, size), &column)| {
            let place = self.field_of(rows, offset);
            self.write_lanes(&place, &[rows.capacity], size, column, counts, self.frames.len())
        })
    }

    fn field_of(&mut self, Rows { base, capacity, size, .. }: &Rows, offset: u64) -> Pointer {
        let index = Index { word: self.circuit.lane_numbers(*capacity), stride: *size as i64 };
        let place =
            base.with(base.offset + offset as i64, (*capacity > 1).then_some(index), base.index());
        place.with(place.offset, self.whole_index(&place), None)
    }
}
