//! Accesses at a secret index.
//!
//! Such an access touches every place that the index may name. The index is decoded into one bit
//! for each place; a load is their dot product with the contents, and a store selects.

use super::pointer::{Index, Pointer};
use super::value::Val;
use super::{Flow, Unfolder};
use crate::mpc::circuit::{Range, Word};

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
    /// The values of `index` at which an access of `size` bytes lies within its object.
    pub(super) fn indices_inside(&self, pointer: &Pointer, index: Index, size: u64) -> Range {
        let (offset, stride) = (i128::from(pointer.offset), i128::from(index.stride));
        let room = i128::from(self.memory[pointer.object].size) - i128::from(size) - offset;
        Range { lo: -offset.div_euclid(stride), hi: room.div_euclid(stride) }
    }

    pub(super) fn places(&mut self, pointer: &Pointer, index: Index, size: u64) -> Flow<Places> {
        let (range, stride) = (self.circuit[index.word].range, i128::from(index.stride));
        let inside = self.indices_inside(pointer, index, size);
        let (first, last) = (range.lo.max(inside.lo), range.hi.min(inside.hi));
        if first > last {
            return Err(self.out_of_bounds(pointer.object));
        }
        if last - first >= MOST_PLACES {
            let help = "every element is touched for each access, so use a smaller array, or reveal the index";
            return Err(self
                .refuse(format!("a secret index may name more than {MOST_PLACES} places"), help));
        }
        self.plan_accesses((last - first) as u64)?;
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

    fn contents(&mut self, places: &Places, size: u64) -> Flow<Vec<Val>> {
        places.pointers.iter().map(|pointer| self.load_at(pointer, size)).collect()
    }

    pub(super) fn load_any(&mut self, places: &Places, size: u64) -> Flow<Val> {
        let values = self.contents(places, size)?;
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

    /// Stores `value` at a secret index, if `guard` is set.
    pub(super) fn store_any(
        &mut self,
        guard: Word,
        pointer: &Pointer,
        index: Index,
        value: &Val,
        size: u64,
    ) -> Flow<()> {
        // `a[i] += x` adds to each place its bit times `x`, and so need not wait for the load.
        let places = self.places(pointer, index, size)?;
        let old = self.load_any(&places, size)?;
        let mut change = self.change(&old, value, places.pointers.len(), size)?;
        // A chosen load passes over what was never set, where a change would start from 0.
        if change.is_none()
            && let Some(old) = self.load_chosen(pointer, index, size)?
            && !self.contents(&places, size)?.contains(&Val::Undef)
        {
            change = self.change(&old, value, places.pointers.len(), size)?;
        }
        for (place, pointer) in places.pointers.iter().enumerate() {
            self.check_size()?;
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

    /// `new - old`, if that is plain without `old`, as after `a[i] += x`.
    fn change(&mut self, old: &Val, new: &Val, places: usize, size: u64) -> Flow<Option<Word>> {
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
