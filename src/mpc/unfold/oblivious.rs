//! Accesses at a secret index.
//!
//! Such an access touches every place that the index may name. The index is decoded into one bit
//! for each place; a load is their dot product with the contents, and a store selects.

use smallvec::SmallVec;

use super::address::{Index, Pointer};
use super::value::Val;
use super::{Flow, Unfolder};
use crate::mpc::circuit::{Range, Word};

/// Further than any object reaches, and near enough for offsets not to overflow.
const FAR: i128 = 1 << 48;
/// The most places that one secret index may name.
const MOST_PLACES: i128 = 1 << 24;
/// Up to this many, a load takes one round from when the contents are ready, instead of two.
const MOST_PLACES_AT_ONCE: usize = 64;

/// The places that an index may name, in rows of a power of two.
pub(super) struct Places {
    pub first: Pointer,
    pub stride: i64,
    pub count: u32,
    /// The number of the place, in its low bits.
    pub number: Word,
}

/// The bit of place `i` is the product of `high[i / low.len()]` and `low[i % low.len()]`.
struct OneHot {
    high: Vec<Word>,
    low: Vec<Word>,
}

impl Places {
    /// The bits of the number that tell the row, and those that tell the column.
    pub(super) fn halves(&self) -> [std::ops::Range<u32>; 2] {
        let bits = self.count.next_power_of_two().ilog2();
        [bits / 2..bits, 0..bits / 2]
    }

    /// The rows and the columns that the places fill, the last row perhaps in part.
    pub(super) fn sides(&self) -> [u32; 2] {
        let columns = 1 << self.halves()[1].end;
        [self.count.div_ceil(columns), columns]
    }

    pub(super) fn shape(&self) -> SmallVec<[u32; 4]> {
        (self.count > 1).then_some(self.count).into_iter().collect()
    }

    fn pointers(&self) -> impl Iterator<Item = Pointer> {
        (0..self.count).map(|place| self.first.displaced(i64::from(place) * self.stride))
    }
}

impl OneHot {
    fn halves(&self, place: usize) -> (Word, Word) {
        (self.high[place / self.low.len()], self.low[place % self.low.len()])
    }
}

impl Unfolder<'_> {
    /// The values of `index` at which an access of `size` bytes lies within its object.
    pub(super) fn indices_inside(&self, pointer: &Pointer, index: Index, size: u64) -> Range {
        let (offset, stride) = (i128::from(pointer.offset), i128::from(index.stride));
        let room = i128::from(self.memory[pointer.object].size) - i128::from(size) - offset;
        Range { lo: -offset.div_euclid(stride), hi: room.div_euclid(stride) }
    }

    pub(super) fn places(&mut self, pointer: &Pointer, index: Index, size: u64) -> Flow<Places> {
        let (range, stride) = (self.circuit[index.word].range, i128::from(index.stride));
        // A place counts if it is inside for some lane.
        let moves = pointer.lanes().map_or((0, 0), |it| {
            self.circuit[it.word].range.times(Range::exactly(it.stride.into()))
        });
        let [from, to] = [moves.1, moves.0].map(|by| {
            self.indices_inside(&pointer.displaced(by.clamp(-FAR, FAR) as i64), index, size)
        });
        let (first, last) = (range.lo.max(from.lo), range.hi.min(to.hi));
        if first > last {
            return Err(self.out_of_bounds(pointer.object));
        }
        if last - first >= MOST_PLACES {
            let help = "every element is touched for each access, so use a smaller array, or \
                        reveal the index";
            return Err(self
                .refuse(format!("a secret index may name more than {MOST_PLACES} places"), help));
        }
        let (start, count) =
            ((i128::from(pointer.offset) + first * stride) as i64, (last - first + 1) as u32);
        let number = self.circuit.linear(-first, &[(1, index.word)], None);
        Ok(Places {
            first: pointer.with(start, pointer.lanes(), None),
            stride: index.stride,
            count,
            number,
        })
    }

    fn decode(&mut self, places: &Places) -> OneHot {
        let [high, low] = places.halves().map(|bits| self.one_hot(places.number, bits));
        OneHot { high, low }
    }

    /// A row of constants costs a gate for each of its `width` bits, so rows are longer and fewer.
    fn decode_for_constants(&mut self, places: &Places, width: u32) -> OneHot {
        let all = places.halves()[0].end;
        let middle = all.min((all + width.ilog2()) / 2);
        let [high, low] = [middle..all, 0..middle].map(|bits| self.one_hot(places.number, bits));
        OneHot { high, low }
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

    fn contents(&mut self, places: &Places, size: u64) -> Flow<Vec<Val>> {
        self.plan_accesses(places.count.into())?;
        places.pointers().map(|pointer| self.load_at(&pointer, size)).collect()
    }

    pub(super) fn load_any(&mut self, places: &Places, size: u64) -> Flow<Val> {
        let values = self.contents(places, size)?;
        let bits = match values.iter().all(|it| it.known().is_some())
            && self.circuit[places.number].lanes > 1
        {
            true => self.decode_for_constants(places, 8 * size as u32),
            false => self.decode(places),
        };
        let bit = |this: &mut Self, place: usize| {
            this.circuit.and(bits.halves(place).0, bits.halves(place).1)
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
                self.circuit.pick(bits.low.iter().copied().zip(row.iter().copied()).collect())
            };
            let rows: Vec<Word> = words.chunks(bits.low.len()).map(row).collect();
            self.circuit.pick(bits.high.iter().copied().zip(rows).collect())
        } else {
            let pairs =
                words.iter().enumerate().map(|(place, &word)| (bit(self, place), word)).collect();
            self.circuit.pick(pairs)
        };
        Ok(self.of_word(word, 8 * size as u32))
    }

    /// Stores `value` at a secret index, if `guard` is set.
    pub(super) fn store_any(
        &mut self,
        guard: Word,
        pointer: &Pointer,
        index: Index,
        value: &Val,
        size: u64,
    ) -> Flow<()> {
        if self.is_shared(pointer.object) {
            if pointer.lanes().is_none() {
                return self.scatter_in_lanes(guard, pointer, value, size);
            }
            self.touch(pointer, size, Word::ONE, true);
        }
        let places = self.places(pointer, index, size)?;
        if self.is_table(&places, size) && self.is_number(value) {
            return self.store_to_table(guard, &places, value, size);
        }
        // `a[i] += x` adds to each place its bit times `x`, and so need not wait for the load.
        let old = self.load_any(&places, size)?;
        let mut change = self.change(&old, value, places.count, size)?;
        // A chosen load passes over what was never set, where a change would start from 0.
        if change.is_none()
            && let Some(old) = self.load_chosen(pointer, index, size)?
            && !self.contents(&places, size)?.contains(&Val::Undef)
        {
            change = self.change(&old, value, places.count, size)?;
        }
        let bits = self.decode(&places);
        for (place, ref pointer) in places.pointers().enumerate() {
            self.check_size()?;
            let (high, low) = bits.halves(place);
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

    /// `new - old`, if that is plain without `old`, as after `a[i] += x`.
    fn change(&mut self, old: &Val, new: &Val, places: u32, size: u64) -> Flow<Option<Word>> {
        Ok(match (self.merged(new).clone(), self.merged(old).clone()) {
            (Val::Word(new), Val::Word(old)) => self.circuit.rest_of_sum(new, old),
            (Val::Word(new), old @ Val::Known(_)) if places > 1 => {
                let old = self.word(&old)?;
                Some(self.circuit.minus(new, old))
            }
            (Val::Known(new), Val::Known(old)) if size <= 8 => {
                let change = new.to_big(true) - old.to_big(true);
                change.try_into().ok().map(|change| self.circuit.constant(change))
            }
            _ => None,
        })
    }
}
