//! Loads and stores.
//!
//! An access at a secret index touches every place that the index may name. The index is decoded
//! into one bit for each place; a load is their dot product with the contents, and a store selects.

use super::memory::{Cell, ObjectId, Piece};
use super::pointer::{Index, Pointer};
use super::value::Val;
use super::{Flow, Frame, Stop, Unfolder};
use crate::ir::{Int, Type, deeper};
use crate::mpc::circuit::{View, Word};

/// The most places that one secret index may name.
const MOST_PLACES: i128 = 1 << 20;
/// Up to this many, a load takes one round from when the contents are ready, instead of two.
const MOST_PLACES_AT_ONCE: usize = 64;

/// The places that a secret index may name. The bit of place `i` is the product of
/// `high[i / low.len()]` and `low[i % low.len()]`.
pub(super) struct Places {
    pub pointers: Vec<Pointer>,
    high: Vec<Word>,
    low: Vec<Word>,
}

impl Places {
    pub(super) fn only(pointer: Pointer) -> Places {
        Places { pointers: vec![pointer], high: vec![Word::ONE], low: vec![Word::ONE] }
    }

    pub(super) fn halves(&self, place: usize) -> (Word, Word) {
        (self.high[place / self.low.len()], self.low[place % self.low.len()])
    }
}

impl Unfolder<'_> {
    pub(super) fn load(&mut self, address: &Val, ty: Type) -> Flow<Val> {
        let types = self.graph.types();
        if let Some(count) = types.element_count(ty) {
            let elements =
                (0..count).filter_map(|index| types.element(ty, index)).map(|(ty, offset)| {
                    let address = self.displace(address, offset as i64)?;
                    self.load(&address, ty)
                });
            return elements.collect::<Flow<_>>().map(Val::Aggregate);
        }
        Ok(match self.load_bytes(address, types.store_size(ty))? {
            Val::Known(int) => Val::Known(int.resize(types.bits(ty).unwrap_or(64) as u32, false)),
            value => value,
        })
    }

    pub(super) fn store(&mut self, address: &Val, value: &Val, ty: Type) -> Flow<()> {
        let types = self.graph.types();
        if let Val::Zeros(_) = value {
            return self.fill(
                address,
                &Val::Known(Int::new(8, 0)),
                &Val::Known(Int::new(64, types.size(ty).into())),
            );
        }
        if let Some(count) = types.element_count(ty) {
            return (0..count)
                .filter_map(|index| Some((index, types.element(ty, index)?)))
                .try_for_each(|(index, (ty, offset))| {
                    let address = self.displace(address, offset as i64)?;
                    self.store(&address, &value.element(types, index), ty)
                });
        }
        let size = types.store_size(ty);
        let value =
            self.resize(value, types.bits(ty).unwrap_or(64) as u32, 8 * size as u32, false)?;
        self.store_bytes(address, &value, size, Word::ONE)
    }

    fn load_bytes(&mut self, address: &Val, size: u64) -> Flow<Val> {
        let Some(pointer) = self.as_pointer(address) else {
            let choice = self.choice(address).ok_or_else(|| self.bad_pointer(address))?;
            self.check_size()?;
            let [yes, no] =
                [&choice.yes, &choice.no].map(|address| deeper(|| self.load_bytes(address, size)));
            let (yes, no) = (unless_trapped(yes, Val::Undef)?, unless_trapped(no, Val::Undef)?);
            return self.choose(choice.condition, &yes, &no, Some(8 * size as u32));
        };
        match pointer.index() {
            None => self.load_at(&pointer, size),
            Some(index) if self.has_direct_access(&pointer, index) => {
                self.load_spilled(&pointer, size)
            }
            Some(index) => {
                if let Some(value) = self.load_chosen(&pointer, index, size)? {
                    return Ok(value);
                }
                let places = self.places(&pointer, index, size)?;
                self.load_any(&places, size)
            }
        }
    }

    /// Stores `value` if `guard` is set.
    fn store_bytes(&mut self, address: &Val, value: &Val, size: u64, guard: Word) -> Flow<()> {
        let Some(pointer) = self.as_pointer(address) else {
            let choice = self.choice(address).ok_or_else(|| self.bad_pointer(address))?;
            self.check_size()?;
            let otherwise = self.circuit.not(choice.condition);
            return [(choice.condition, &choice.yes), (otherwise, &choice.no)]
                .into_iter()
                .try_for_each(|(taken, address)| {
                    let guard = self.circuit.and(guard, taken);
                    unless_trapped(deeper(|| self.store_bytes(address, value, size, guard)), ())
                });
        };
        match pointer.index() {
            None => self.store_if(guard, &pointer, value, size),
            Some(index) if self.has_direct_access(&pointer, index) => {
                self.store_spilled(guard, &pointer, value, size)
            }
            Some(index) => {
                let places = self.places(&pointer, index, size)?;
                self.store_any(guard, &places, value, size)
            }
        }
    }

    fn bad_pointer(&self, address: &Val) -> Stop {
        match address {
            Val::Varying => Stop::Scalar,
            Val::Known(_) | Val::Undef => {
                self.trap("an access through a pointer that is null or points to nothing")
            }
            _ => self.unsupported("an access through an address that was computed as a number"),
        }
    }

    pub(super) fn places(&mut self, pointer: &Pointer, index: Index, size: u64) -> Flow<Places> {
        let (range, stride) = (self.circuit[index.word].range, i128::from(index.stride));
        let room = i128::from(self.memory[pointer.object].size)
            - i128::from(size)
            - i128::from(pointer.offset);
        let (first, last) = (
            range.lo.max(-i128::from(pointer.offset).div_euclid(stride)),
            range.hi.min(room.div_euclid(stride)),
        );
        if first > last {
            return Err(self.out_of_bounds(pointer.object));
        }
        if last - first >= MOST_PLACES {
            let help = "every element is touched for each access, so use a smaller array, or reveal the index";
            return Err(self
                .refuse(format!("a secret index may name more than {MOST_PLACES} places"), help));
        }
        let at = |place: i128| {
            pointer.with(
                (i128::from(pointer.offset) + place * stride) as i64,
                pointer.strides(),
                None,
            )
        };
        // The places differ in this many low bits, so those decide, counted from the first.
        let bits = ((last - first + 1) as u32).next_power_of_two().ilog2();
        let counted = self.circuit.linear(-first, &[(1, index.word)], None);
        let (high, low) =
            (self.one_hot(counted, bits / 2..bits), self.one_hot(counted, 0..bits / 2));
        Ok(Places { pointers: (first..=last).map(at).collect(), high, low })
    }

    /// For each number, whether the `bits` of `word` spell it.
    fn one_hot(&mut self, word: Word, bits: std::ops::Range<u32>) -> Vec<Word> {
        match bits.len() as u32 {
            0 => vec![Word::ONE],
            1 => {
                let bit = self.circuit.slice(word, bits.start, 1, false);
                vec![self.circuit.not(bit), bit]
            }
            count => {
                let middle = bits.start + count / 2;
                let (high, low) =
                    (self.one_hot(word, middle..bits.end), self.one_hot(word, bits.start..middle));
                high.iter()
                    .flat_map(|&high| low.iter().map(move |&low| (high, low)))
                    .map(|(high, low)| self.circuit.and(high, low))
                    .collect()
            }
        }
    }

    fn load_any(&mut self, places: &Places, size: u64) -> Flow<Val> {
        let values = places
            .pointers
            .iter()
            .map(|pointer| self.load_at(pointer, size))
            .collect::<Flow<Vec<Val>>>()?;
        let bit = |this: &mut Self, place: usize| {
            this.circuit.and(places.halves(place).0, places.halves(place).1)
        };
        if !values.iter().all(|value| self.is_number(value)) {
            return values.iter().enumerate().try_fold(Val::Undef, |others, (place, value)| {
                let bit = bit(self, place);
                self.choose(bit, value, &others, None)
            });
        }
        let words = values.iter().map(|value| self.word(value)).collect::<Flow<Vec<Word>>>()?;
        let is_public = words.iter().all(|&word| self.circuit[word].public);
        let word = if is_public || words.len() > MOST_PLACES_AT_ONCE {
            // A row costs one product, or none if it is public, where each place would cost one.
            let row = |row: &[Word]| {
                self.circuit.pick(places.low.iter().copied().zip(row.iter().copied()).collect())
            };
            let rows: Vec<Word> = words.chunks(places.low.len()).map(row).collect();
            self.circuit.pick(places.high.iter().copied().zip(rows).collect())
        } else {
            let pairs =
                words.iter().enumerate().map(|(place, &word)| (bit(self, place), word)).collect();
            self.circuit.pick(pairs)
        };
        Ok(self.of_word(word, 8 * size as u32))
    }

    fn store_any(&mut self, guard: Word, places: &Places, value: &Val, size: u64) -> Flow<()> {
        // `a[i] += x` adds to each place its bit times `x`, and so need not wait for the load.
        let old = self.load_any(places, size)?;
        let change = match (self.merged(value).clone(), old) {
            (Val::Word(new), Val::Word(old)) => self.circuit.rest_of_sum(new, old),
            (Val::Word(new), Val::Known(old)) if places.pointers.len() > 1 => {
                let old = self.word(&Val::Known(old))?;
                Some(self.circuit.minus(new, old))
            }
            (Val::Known(new), Val::Known(old)) => Some(
                self.circuit
                    .constant((new.to_big(true) - old.to_big(true)).try_into().unwrap_or(0)),
            )
            .filter(|_| size <= 8),
            _ => None,
        };
        for (place, pointer) in places.pointers.iter().enumerate() {
            let (high, low) = places.halves(place);
            let low = self.circuit.and(low, guard);
            let Some(change) = change else {
                let bit = self.circuit.and(high, low);
                self.store_if(bit, pointer, value, size)?;
                continue;
            };
            let (old, partly) = (self.load_at(pointer, size)?, self.circuit.mul(low, change, None));
            let (old, change) = (self.word(&old)?, self.circuit.mul(high, partly, None));
            let new = self.circuit.plus(old, change);
            self.store_if(Word::ONE, pointer, &self.of_word(new, 8 * size as u32), size)?;
        }
        Ok(())
    }

    /// Loads through a pointer that has no index.
    pub(super) fn load_at(&mut self, pointer: &Pointer, size: u64) -> Flow<Val> {
        if !self.lanes.shape.is_empty()
            && let Some(value) = self.load_in_lanes(pointer, size)?
        {
            return Ok(value);
        }
        let offset = self.check_bounds(pointer, size)?;
        let object = &self.memory[pointer.object];
        match object.cell_at(offset) {
            Some((start, cell))
                if start == offset
                    && cell.bytes == (0..size)
                    && cell.unit == size
                    && !cell.by_lane =>
            {
                Ok(self.resolve(&cell.value).clone())
            }
            _ if object.home.is_some() => self.load_spilled(pointer, size),
            _ => self.assemble(&object.pieces(offset..offset + size), offset, size),
        }
    }

    /// Stores through a pointer that has no index, if `guard` is set.
    pub(super) fn store_if(
        &mut self,
        guard: Word,
        pointer: &Pointer,
        value: &Val,
        size: u64,
    ) -> Flow<()> {
        if self.must_be_spilled(pointer.object) {
            return self.store_spilled(guard, pointer, value, size);
        }
        let old = if guard == Word::ONE { Val::Undef } else { self.load_at(pointer, size)? };
        let value = self.choose(guard, value, &old, Some(8 * size as u32))?;
        self.vouch(&value);
        let (object, offset) = match self.target_in_lanes(pointer, size)? {
            Some(window) => (window, 0),
            None => (pointer.object, self.check_bounds(pointer, size)?),
        };
        self.memory.write(object, offset, Cell::repeat(value, size, 1));
        Ok(())
    }

    /// Stores `cell` at `address` if `guard` is set, whole if it can and else element by element.
    pub(super) fn store_cell(&mut self, guard: Word, address: &Val, cell: &Cell) -> Flow<()> {
        let pointer = self.as_pointer(address).filter(Pointer::is_fixed);
        if let Some(pointer) = pointer.as_ref().filter(|to| {
            guard == Word::ONE && self.lanes.shape.is_empty() && !self.must_be_spilled(to.object)
        }) {
            let offset = self.check_bounds(pointer, cell.size())?;
            self.memory.write(pointer.object, offset, cell.clone());
            return Ok(());
        }
        let mut done = 0;
        while done < cell.size() {
            // Bytes that `memset` wrote go in the steps of what they replace.
            let replaced =
                pointer.as_ref().and_then(|to| self.unit_at(to.object, to.offset as u64 + done));
            let unit = if cell.unit == 1 {
                replaced.unwrap_or(1)
            } else {
                cell.unit - (cell.bytes.start + done) % cell.unit
            };
            let size = unit.min(cell.size() - done);
            let value = self.assemble(&[cell.clip(0, done..done + size)], done, size)?;
            let address = self.displace(address, done as i64)?;
            self.store_bytes(&address, &value, size, guard)?;
            done += size;
        }
        Ok(())
    }

    fn unit_at(&self, object: ObjectId, offset: u64) -> Option<u64> {
        let object = &self.memory[object];
        object.home.map(|home| home.unit).or(object.cell_at(offset).map(|(_, cell)| cell.unit))
    }

    /// The value of `size` bytes from `offset` on, which `pieces` lie within.
    pub(super) fn assemble(&mut self, pieces: &[Piece], offset: u64, size: u64) -> Flow<Val> {
        let width = 8 * size as u32;
        let (mut known, mut terms, mut is_defined) =
            (num_bigint::BigInt::default(), Vec::new(), false);
        for (start, cell) in pieces {
            let mut at = cell.bytes.start;
            while at < cell.bytes.end {
                let (element, skip) = (self.element(cell, at / cell.unit), at % cell.unit);
                let (length, place) = (
                    (cell.unit - skip).min(cell.bytes.end - at),
                    8 * (start + at - cell.bytes.start - offset),
                );
                is_defined |= element != Val::Undef;
                match element {
                    _ if length == size && cell.unit == size => {
                        return Ok(self.resolve(&element).clone());
                    }
                    Val::Undef => {}
                    Val::Known(int) => {
                        known +=
                            Int::from_big(8 * length as u32, &(int.to_big(false) >> (8 * skip)))
                                .to_big(false)
                                << place
                    }
                    _ if size > 8 => return Err(self.too_wide()),
                    _ => {
                        let word = self.word(&element)?;
                        terms.push((
                            1 << place,
                            self.circuit.slice(word, 8 * skip as u32, 8 * length as u32, false),
                        ));
                    }
                }
                at += length;
            }
        }
        if terms.is_empty() {
            return Ok(if is_defined {
                Val::Known(Int::from_big(width, &known))
            } else {
                Val::Undef
            });
        }
        let word = self.circuit.linear(known.try_into().unwrap_or_default(), &terms, None);
        Ok(self.of_word(word, width))
    }

    fn element(&mut self, cell: &Cell, index: u64) -> Val {
        match cell.value {
            Val::Word(vector) if cell.by_lane => {
                Val::Word(self.circuit.view(vector, View::run(index as i64, 1, 1)))
            }
            ref value => value.clone(),
        }
    }

    pub(super) fn check_bounds(&self, pointer: &Pointer, size: u64) -> Flow<u64> {
        let object = &self.memory[pointer.object];
        if !object.is_live {
            return Err(self.trap("an access to a variable of a function that has returned"));
        }
        let offset = u64::try_from(pointer.offset)
            .ok()
            .filter(|offset| offset.saturating_add(size) <= object.size);
        offset.ok_or_else(|| self.out_of_bounds(pointer.object))
    }

    pub(super) fn out_of_bounds(&self, object: ObjectId) -> Stop {
        self.trap(format!("an access outside an object of {} bytes", self.memory[object].size))
    }

    /// Whether `object` is in the machine's memory, or must be before a loop on the tape writes it.
    fn must_be_spilled(&self, object: ObjectId) -> bool {
        let object = &self.memory[object];
        object.home.is_some()
            || self.frames.iter().skip(object.depth).any(|&frame| frame == Frame::Loop)
    }

    pub(super) fn fill(&mut self, to: &Val, byte: &Val, length: &Val) -> Flow<()> {
        match self.length(length)? {
            0 => Ok(()),
            length => self.store_cell(Word::ONE, to, &Cell::repeat(byte.clone(), 1, length)),
        }
    }

    pub(super) fn copy(&mut self, to: &Val, from: &Val, length: &Val) -> Flow<()> {
        let length = self.length(length)?;
        let pieces = match self.as_pointer(from) {
            _ if length == 0 => return Ok(()),
            Some(from)
                if from.is_fixed()
                    && self.lanes.shape.is_empty()
                    && self.memory[from.object].home.is_none() =>
            {
                let start = self.check_bounds(&from, length)?;
                self.memory[from.object]
                    .pieces(start..start + length)
                    .into_iter()
                    .map(|(at, cell)| (at - start, cell))
                    .collect()
            }
            _ => self.load_pieces(from, length)?,
        };
        pieces.into_iter().try_for_each(|(offset, cell)| {
            let to = self.displace(to, offset as i64)?;
            self.store_cell(Word::ONE, &to, &cell)
        })
    }

    /// Loads `length` bytes, in the steps of the first element that `from` may point to.
    fn load_pieces(&mut self, from: &Val, length: u64) -> Flow<Vec<Piece>> {
        let (mut pieces, mut done) = (Vec::new(), 0);
        while done < length {
            let address = self.displace(from, done as i64)?;
            let unit =
                self.as_pointer(&address).and_then(|at| self.unit_at(at.object, at.offset as u64));
            let size = unit.unwrap_or(1).min(length - done);
            pieces.push((done, Cell::repeat(self.load_bytes(&address, size)?, size, 1)));
            done += size;
        }
        Ok(pieces)
    }

    /// The length of a copy or of an array.
    pub(super) fn length(&self, length: &Val) -> Flow<u64> {
        length
            .known()
            .and_then(Int::to_u64)
            .ok_or_else(|| self.unsupported("a length that is not known at compile time"))
    }
}

/// One side of a choice of pointers may be null, as long as it is not the one chosen.
fn unless_trapped<T>(outcome: Flow<T>, instead: T) -> Flow<T> {
    if let Err(Stop::Trap(_)) = outcome { Ok(instead) } else { outcome }
}
