//! Objects that live in the machine's memory.
//!
//! An object is moved there when it is indexed by a revealed value, or written by a loop on the
//! tape. The move must run exactly once, so if frames have been entered since the object was made,
//! the outermost of them is taken back, and tried again after the move. The same happens when a
//! store shows that the cells must be narrower, secret, or of a wider range.

use num_integer::Integer;

use super::memory::{Cell, ObjectId};
use super::pointer::{Index, Pointer, stride_from};
use super::value::Val;
use super::{Flow, Stop, Unfolder};
use crate::mpc::circuit::{Array, ArrayId, Range, View, Word};

/// The most cells of one array.
const MOST_CELLS: u64 = 1 << 28;

#[derive(Clone, Copy, Debug)]
pub(super) struct Home {
    array: ArrayId,
    /// The bytes in one of the machine's cells.
    pub unit: u64,
}

/// What an access needs of an object's home.
pub(super) struct Spill {
    object: ObjectId,
    unit: u64,
    class: Class,
}

/// What a cell of the machine may hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Class {
    pub public: bool,
    pub range: Range,
}

impl Class {
    pub(super) const LEAST: Class = Class { public: true, range: Range::BIT };

    /// A class that holds both, of integers of `width` bits. Ranges grow in few steps.
    pub(super) fn join(self, other: Class, width: u32) -> Class {
        let steps = [
            Range::BIT,
            Range::of_type(width - u32::from(width > 1), false),
            Range::of_type(width, true),
            Range::of_type(width, false),
        ];
        let range = steps
            .into_iter()
            .find(|&step| self.range.is_within(step) && other.range.is_within(step));
        Class { public: self.public && other.public, range: range.unwrap_or(Range::ANY) }
    }

    /// Whether the class holds `other`. A residue stands for any integer.
    pub(super) fn holds(self, other: Class) -> bool {
        (other.public || !self.public)
            && (other.range.is_within(self.range) || self.range == Range::ANY)
    }

    pub(super) fn array(self, len: u32) -> Array {
        Array { len, public: self.public, range: self.range }
    }
}

impl Unfolder<'_> {
    pub(super) fn class(&self, word: Word) -> Class {
        Class { public: self.circuit[word].public, range: self.circuit[word].range }
    }

    /// Runs `body`, which enters a frame, again after each move that it needs made here.
    pub(super) fn with_spills<T>(&mut self, mut body: impl FnMut(&mut Self) -> Flow<T>) -> Flow<T> {
        loop {
            match self.attempt(&mut body) {
                Err(Stop::Spill(spill)) => self.spill(spill)?,
                outcome => return outcome,
            }
        }
    }

    /// Whether the machine can follow `pointer` itself.
    pub(super) fn has_direct_access(&self, pointer: &Pointer, index: Index) -> bool {
        let has_numbers = || {
            let object = &self.memory[pointer.object];
            object.pieces(0..object.size).iter().all(|(_, cell)| self.is_number(&cell.value))
        };
        self.circuit[index.word].public && self.lanes.shape.is_empty() && has_numbers()
    }

    pub(super) fn load_spilled(&mut self, pointer: &Pointer, size: u64) -> Flow<Val> {
        let home = self.home(pointer, size, Class::LEAST)?;
        let (first, bits) = (self.cell_index(pointer, home, size)?, 8 * home.unit as u32);
        let part = |part: u64| {
            let index = self.circuit.linear(part.into(), &[(1, first)], None);
            let word = self.circuit.load(home.array, index, 1);
            (
                1 << (u64::from(bits) * part),
                if size == home.unit { word } else { self.circuit.wrap(word, bits, false) },
            )
        };
        let parts: Vec<_> = (0..size / home.unit).map(part).collect();
        Ok(Val::Word(self.circuit.linear(0, &parts, None)))
    }

    pub(super) fn store_spilled(
        &mut self,
        guard: Word,
        pointer: &Pointer,
        value: &Val,
        size: u64,
    ) -> Flow<()> {
        if !self.is_number(value) {
            return Err(self.unsupported(
                "storing a pointer in a loop or at an index that is known only at run time",
            ));
        }
        // These stores are not undone and selected afterwards, so the guards apply here.
        let guard = self.guards_since(self.memory[pointer.object].depth, guard);
        let old = if guard == Word::ONE { Val::Undef } else { self.load_spilled(pointer, size)? };
        let value = self.choose(guard, value, &old, Some(8 * size as u32))?;
        let (word, home) = (self.word(&value)?, self.home(pointer, size, Class::LEAST)?);
        let (first, bits) = (self.cell_index(pointer, home, size)?, 8 * home.unit as u32);
        for part in 0..(size / home.unit) as u32 {
            let is_whole = size == home.unit && !self.circuit[word].public;
            let value =
                if is_whole { word } else { self.circuit.slice(word, bits * part, bits, true) };
            // If this moves the object again, its cells stay as wide, and those stored go along.
            let array = self.home(pointer, size, self.class(value))?.array;
            let index = self.circuit.linear(part.into(), &[(1, first)], None);
            self.circuit.store(array, index, value, 1);
        }
        Ok(())
    }

    /// The first cell of an access. One out of bounds, in an arm that is not taken, goes to 0.
    fn cell_index(&mut self, pointer: &Pointer, home: Home, size: u64) -> Flow<Word> {
        if pointer.is_fixed() {
            self.check_bounds(pointer, size)?;
        }
        let room = self.memory[pointer.object]
            .size
            .checked_sub(size)
            .ok_or_else(|| self.out_of_bounds(pointer.object))?;
        let (index, last) = (
            self.index_from(pointer, 0, home.unit as i64),
            self.circuit.constant((room / home.unit).into()),
        );
        let index = self.circuit.wrap(index, 64, false);
        let is_outside = self.circuit.less(last, index);
        let index = self.circuit.select(is_outside, Word::ZERO, index);
        Ok(self.circuit.restrict(index, Range { lo: 0, hi: (room / home.unit).into() }))
    }

    /// A home for the object that suits an access of `size` bytes, and holds words of `class`.
    fn home(&mut self, pointer: &Pointer, size: u64, class: Class) -> Flow<Home> {
        if size > 8 {
            return Err(self.too_wide());
        }
        let unit = size.gcd(&stride_from(pointer, 0).unsigned_abs());
        loop {
            match self.memory[pointer.object].home {
                _ if !self.lanes.shape.is_empty() => return Err(Stop::Scalar),
                Some(home)
                    if unit.is_multiple_of(home.unit)
                        && self.array_class(home.array).holds(class) =>
                {
                    return Ok(home);
                }
                _ => self.spill(Box::new(Spill { object: pointer.object, unit, class }))?,
            }
        }
    }

    fn array_class(&self, array: ArrayId) -> Class {
        let Array { public, range, .. } = self.circuit.arrays[array.index()];
        Class { public, range }
    }

    fn spill(&mut self, spill: Box<Spill>) -> Flow<()> {
        let (object, size) = (spill.object, self.memory[spill.object].size);
        if self.memory[object].depth < self.frames.len() {
            return Err(Stop::Spill(spill));
        }
        let (mut unit, mut class) = (spill.unit, spill.class);
        if let Some(old) = self.memory[object].home.take() {
            (unit, class) =
                (unit.gcd(&old.unit), class.join(self.array_class(old.array), 8 * old.unit as u32));
            self.bring_back(object, old);
        }
        if size / unit > MOST_CELLS {
            return Err(self.unsupported(&format!(
                "an array of more than {MOST_CELLS} elements in the machine's memory"
            )));
        }
        let mut runs = self.runs(object, 0, unit, size / unit, unit)?;
        runs.iter_mut().for_each(|(word, lanes)| *word = self.circuit.spread(*word, *lanes));
        let class = runs.iter().fold(class.join(class, 8 * unit as u32), |class, &(word, _)| {
            class.join(self.class(word), 8 * unit as u32)
        });
        let array = self.circuit.add_array(class.array((size / unit) as u32));
        let mut done = 0;
        for (value, lanes) in runs {
            let index = self.circuit.constant(done.into());
            self.circuit.store(array, index, value, lanes);
            done += lanes;
        }
        self.memory[object].replace(0..size, []);
        self.memory[object].home = Some(Home { array, unit });
        Ok(())
    }

    fn bring_back(&mut self, object: ObjectId, Home { array, unit }: Home) {
        let len = self.circuit.arrays[array.index()].len;
        let lanes = if self.array_class(array).public { 1 } else { len };
        for first in (0..len).step_by(lanes.max(1) as usize) {
            let index = self.circuit.constant(first.into());
            let value = Val::Word(self.circuit.load(array, index, lanes));
            let (offset, cell) = (
                u64::from(first) * unit,
                Cell { by_lane: lanes > 1, ..Cell::repeat(value, unit, lanes.into()) },
            );
            self.memory[object].replace(offset..offset + cell.size(), [(offset, cell)]);
        }
    }

    /// `count` elements of `size` bytes, `step` apart from `offset` on, as words that each fill
    /// some lanes. The cost follows the number of cells, not of elements.
    pub(super) fn runs(
        &mut self,
        object: ObjectId,
        offset: u64,
        step: u64,
        count: u64,
        size: u64,
    ) -> Flow<Vec<(Word, u32)>> {
        let (mut runs, mut done) = (Vec::<Run>::new(), 0);
        while done < count {
            let at = offset + done * step;
            let cell = self.memory[object]
                .cell_at(at)
                .map(|(start, cell)| cell.clip(start, at..u64::MAX).1);
            let is_regular = |cell: &Cell| {
                cell.size() >= size
                    && step.is_multiple_of(cell.unit)
                    && (!cell.by_lane
                        || (cell.unit == size && cell.bytes.start.is_multiple_of(size)))
            };
            let cell = cell.filter(is_regular);
            let lanes =
                cell.as_ref().map_or(1, |cell| ((cell.size() - size) / step + 1).min(count - done))
                    as u32;
            let run = match cell {
                Some(Cell { value: Val::Word(word), by_lane: true, bytes, .. }) => Run {
                    word,
                    lanes,
                    first: (bytes.start / size) as i64,
                    stride: (step / size) as i64,
                },
                _ => {
                    let value =
                        self.assemble(&self.memory[object].pieces(at..at + size), at, size)?;
                    Run { word: self.word(&value)?, lanes, first: 0, stride: 0 }
                }
            };
            if !runs.last_mut().is_some_and(|last| last.absorb(&run)) {
                runs.push(run);
            }
            done += u64::from(lanes);
        }
        let word = |Run { word, lanes, first, stride }| match self.circuit[word].lanes {
            1 => (word, lanes),
            _ => (self.circuit.view(word, View::run(first, lanes, stride)), lanes),
        };
        Ok(runs.into_iter().map(word).collect())
    }
}

/// Evenly spaced lanes of a word.
struct Run {
    word: Word,
    lanes: u32,
    first: i64,
    stride: i64,
}

impl Run {
    /// Takes in `next` if it is one more lane of the same pattern, as in an array of structs.
    fn absorb(&mut self, next: &Run) -> bool {
        let stride = if self.lanes == 1 { next.first - self.first } else { self.stride };
        let follows = (self.word, self.first + i64::from(self.lanes) * stride, 1)
            == (next.word, next.first, next.lanes);
        if follows {
            (self.lanes, self.stride) = (self.lanes + 1, stride);
        }
        follows
    }
}
