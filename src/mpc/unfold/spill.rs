//! Objects that live in the machine's memory.
//!
//! An object is moved there when it is indexed by a revealed value, or written by a loop on the
//! tape. The move must run exactly once, so if frames have been entered since the object was made,
//! the outermost of them is taken back, and tried again after the move. The same happens when a
//! store shows that the cells must be narrower, secret, or of a wider range.

use num_integer::Integer;

use super::address::{Index, ObjectId, Pointer};
use super::memory::Home;
use super::value::{Cell, Val};
use super::{Flow, Stop, Unfolder};
use crate::mpc::circuit::{Array, ArrayId, Range, Word};

/// The most cells of one array.
const MOST_CELLS: u64 = 1 << 28;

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
        self.circuit[index.word].public
            && !self.lanes.are_open()
            && self.holds_numbers(pointer.object)
    }

    pub(super) fn holds_numbers(&self, object: ObjectId) -> bool {
        let object = &self.memory[object];
        object.pieces(0..object.size).iter().all(|(_, cell)| self.is_number(&cell.value))
    }

    pub(super) fn load_spilled(&mut self, pointer: &Pointer, size: u64) -> Flow<Val> {
        let home = self.home(pointer, size, Class::LEAST)?;
        let (first, bits) = (self.cell_index(pointer, home, size)?, 8 * home.unit as u32);
        let part = |part: u64| {
            let index = self.circuit.linear(part.into(), &[(1, first)], None);
            let word = self.circuit.load(home.array, index, self.circuit[index].lanes);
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
        self.store_at_home(guard, pointer, value, size, 1)
    }

    /// Stores in `lanes` lanes, if `guard` is set and whatever the frames are.
    pub(super) fn store_at_home(
        &mut self,
        guard: Word,
        pointer: &Pointer,
        value: &Val,
        size: u64,
        lanes: u32,
    ) -> Flow<()> {
        if self.lanes.is_rehearsal {
            return Err(Stop::Scalar(
                "it stores at revealed addresses, inside a loop with a running value",
            ));
        }
        // Lanes that are known not to count write to a spare cell, where they meet none that do.
        let mask = if lanes > 1 { self.public_part(guard) } else { Word::ONE };
        let guard = if self.circuit[guard].public && lanes > 1 { Word::ONE } else { guard };
        let old = if guard == Word::ONE { Val::Undef } else { self.load_spilled(pointer, size)? };
        let value = self.choose(guard, value, &old, Some(8 * size as u32))?;
        let (word, home) = (self.word(&value)?, self.home(pointer, size, Class::LEAST)?);
        let (first, bits) = (self.cell_index(pointer, home, size)?, 8 * home.unit as u32);
        let spare = self.circuit.constant((self.memory[pointer.object].size / home.unit).into());
        for part in 0..(size / home.unit) as u32 {
            let is_whole = size == home.unit && !self.circuit[word].public;
            let value =
                if is_whole { word } else { self.circuit.slice(word, bits * part, bits, true) };
            // If this moves the object again, its cells stay as wide, and those stored go along.
            let array = self.home(pointer, size, self.class(value))?.array;
            let index = self.circuit.linear(part.into(), &[(1, first)], None);
            let index = self.circuit.select(mask, index, spare);
            let [index, value] =
                [self.circuit.filled(index, lanes), self.circuit.spread(value, lanes)];
            self.circuit.store(array, index, value, lanes);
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
        // The cells must also cover the object, whose end may be of another type.
        let whole = self.memory[pointer.object].size;
        let unit = size.gcd(&pointer.stride_from(0).unsigned_abs()).gcd(&whole);
        loop {
            match self.memory[pointer.object].home {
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
        if let Some(old) = self.memory[object].home {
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
        let array = self.circuit.add_array(class.array((size / unit) as u32 + 1));
        let mut done = 0;
        for (value, lanes) in runs {
            let index = self.circuit.constant(done.into());
            self.circuit.store(array, index, value, lanes);
            done += lanes;
        }
        self.memory.erase(object);
        self.memory[object].home = Some(Home { array, unit });
        Ok(())
    }

    fn bring_back(&mut self, object: ObjectId, Home { array, unit }: Home) {
        let len = self.circuit.arrays[array.index()].len - 1;
        let value = Val::Word(self.circuit.load(array, Word::ZERO, len));
        self.memory.write(
            object,
            0,
            Cell { by_lane: len > 1, ..Cell::repeat(value, unit, len.into()) },
        );
        self.memory[object].home = None;
    }
}
