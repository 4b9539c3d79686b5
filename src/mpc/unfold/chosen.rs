//! Loads at an index that is itself a choice.
//!
//! In `if (a[i] < a[best]) best = i`, the next `a[best]` is one of the two values just loaded.
//! Choosing between them takes no decoding of the index, and shows the loop to be a minimum.

use super::address::{Index, ObjectId, Pointer};
use super::value::Val;
use super::{Flow, Stop, Unfolder};
use crate::mpc::circuit::{Op, Term, Word};

/// How many choices deep an index is taken apart. Each doubles the loads.
const REACH: u32 = 2;

/// `size` bytes of an object as it is after so many changes, at `offset + index × stride`.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Place {
    object: ObjectId,
    changes: u64,
    size: u64,
    offset: i64,
    index: Word,
    stride: i64,
}

impl Unfolder<'_> {
    /// The value at `index`, if the index chooses between constants and indices that were loaded.
    pub(super) fn load_chosen(
        &mut self,
        pointer: &Pointer,
        index: Index,
        size: u64,
    ) -> Flow<Option<Val>> {
        let (object, offset) = (pointer.object, pointer.offset);
        if !self.lanes.shape.is_empty() || self.memory[object].home.is_some() {
            return Ok(None);
        }
        let changes = self.memory[object].changes;
        let place =
            Place { object, changes, size, offset, index: index.word, stride: index.stride };
        // What is remembered must hold under any guard.
        let facts = std::mem::take(&mut self.facts);
        let value = self.chosen(place, REACH);
        self.facts = facts;
        value.map(|value| value.filter(|value| *value != Val::Undef))
    }

    fn chosen(&mut self, mut place: Place, reach: u32) -> Flow<Option<Val>> {
        let (constant, term) = self.circuit.as_affine(place.index);
        place.offset = place.offset.wrapping_add(constant.wrapping_mul(place.stride));
        let Some(Term { scale, word, .. }) = term else {
            return match self.load_at(&Pointer::new(place.object, place.offset), place.size) {
                Err(Stop::Trap(_)) => Ok(Some(Val::Undef)),
                loaded => loaded.map(Some),
            };
        };
        (place.index, place.stride) = (word, place.stride.wrapping_mul(scale));
        if let Some(known) = self.loaded.get(&place) {
            return Ok(Some(known.clone()));
        }
        let (bit, yes, no) = match self.circuit[word].op {
            _ if reach == 0 => return Ok(None),
            _ if self.circuit.is_bit(word) => (word, Word::ONE, Word::ZERO),
            Op::Select(bit, yes, no) => (bit, yes, no),
            Op::Mul(bit, yes) | Op::Mul(yes, bit) if self.circuit.is_bit(bit) => {
                (bit, yes, Word::ZERO)
            }
            _ => return Ok(None),
        };
        let [yes, no] = [yes, no].map(|index| self.chosen(Place { index, ..place }, reach - 1));
        let (Some(yes), Some(no)) = (yes?, no?) else { return Ok(None) };
        let value = self.choose(bit, &yes, &no, Some(8 * place.size as u32))?;
        self.loaded.insert(place, value.clone());
        Ok(Some(value))
    }
}
