//! Pointers: an object that is known at compile time, and an offset that need not be.

use std::rc::Rc;

use num_integer::Integer;

use crate::mpc::circuit::Word;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ObjectId(pub u32);

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Pointer {
    pub object: ObjectId,
    pub offset: i64,
    motion: Option<Rc<Motion>>,
}

/// What is added to a pointer's offset.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Motion {
    /// What is public, and differs from lane to lane.
    lanes: Option<Index>,
    index: Option<Index>,
    /// A public bit that is set if a revealed index has left its array, though perhaps not the
    /// object.
    stray: Option<Word>,
}

/// A word, times a positive number of bytes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Index {
    pub word: Word,
    pub stride: i64,
}

impl Pointer {
    pub(super) fn new(object: ObjectId, offset: i64) -> Pointer {
        Pointer { object, offset, motion: None }
    }

    pub(super) fn in_object(&self, object: ObjectId) -> Pointer {
        Pointer { object, ..self.clone() }
    }

    pub(super) fn is_fixed(&self) -> bool {
        self.motion.is_none()
    }

    pub(super) fn lanes(&self) -> Option<Index> {
        self.motion.as_ref()?.lanes
    }

    pub(super) fn index(&self) -> Option<Index> {
        self.motion.as_ref()?.index
    }

    pub(super) fn with(&self, offset: i64, lanes: Option<Index>, index: Option<Index>) -> Pointer {
        let motion = Motion { lanes, index, stray: None };
        let motion = (motion != Motion::default()).then(|| Rc::new(motion));
        Pointer { object: self.object, offset, motion }
    }

    pub(super) fn stray(&self) -> Word {
        self.motion.as_ref().and_then(|motion| motion.stray).unwrap_or(Word::ZERO)
    }

    pub(super) fn straying(self, bit: Word) -> Pointer {
        let stray = (bit != Word::ZERO).then_some(bit);
        match self.motion.as_deref() {
            Some(&motion) if motion.stray != stray => {
                Pointer { motion: Some(Rc::new(Motion { stray, ..motion })), ..self }
            }
            _ => self,
        }
    }

    pub(super) fn displaced(&self, bytes: i64) -> Pointer {
        Pointer { offset: self.offset.wrapping_add(bytes), ..self.clone() }
    }

    /// The longest step that leads from `offset` to every place that it may be.
    pub(super) fn stride_from(&self, offset: i64) -> i64 {
        self.indices()
            .fold(self.offset.wrapping_sub(offset).abs(), |stride, index| stride.gcd(&index.stride))
    }

    /// Whether no index makes `size` bytes here meet `other_size` bytes at `other`, in one object.
    pub(super) fn misses(&self, size: u64, other: &Pointer, other_size: u64) -> bool {
        let (period, gap) = (
            self.stride_from(self.offset).gcd(&other.stride_from(other.offset)),
            other.offset.wrapping_sub(self.offset),
        );
        match period {
            0 => gap >= size as i64 || gap <= -(other_size as i64),
            _ => (size as i64..=period - other_size as i64).contains(&gap.rem_euclid(period)),
        }
    }

    pub(super) fn indices(&self) -> impl Iterator<Item = Index> + use<> {
        self.lanes().into_iter().chain(self.index())
    }
}
