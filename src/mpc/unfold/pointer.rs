//! Pointers: an object that is known at compile time, and an offset that need not be.

use std::rc::Rc;

use num_integer::Integer;
use smallvec::SmallVec;

use super::affine::Strides;
use super::memory::ObjectId;
use super::value::{Choice, Val};
use super::{Flow, Unfolder};
use crate::ir::{Address, BinaryOp, Condition, Graph, Int, deeper};
use crate::mpc::circuit::Word;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Pointer {
    pub object: ObjectId,
    pub offset: i64,
    motion: Option<Rc<Motion>>,
}

/// What is added to a pointer's offset.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Motion {
    strides: Strides,
    index: Option<Index>,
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

    pub(super) fn is_fixed(&self) -> bool {
        self.motion.is_none()
    }

    /// The bytes that it moves with each thread id.
    pub(super) fn strides(&self) -> Strides {
        self.motion.as_ref().map_or_else(Strides::default, |motion| motion.strides)
    }

    pub(super) fn index(&self) -> Option<Index> {
        self.motion.as_ref()?.index
    }

    pub(super) fn with(&self, offset: i64, strides: Strides, index: Option<Index>) -> Pointer {
        let motion = Some(Motion { strides, index }).filter(|motion| *motion != Motion::default());
        Pointer { object: self.object, offset, motion: motion.map(Rc::new) }
    }
}

/// A constant offset, and the stride and width of each operand after the base.
pub(super) struct Gep {
    offset: i64,
    terms: SmallVec<[(i64, u32); 2]>,
}

impl Gep {
    pub(super) fn new(graph: &Graph, address: &Address) -> Gep {
        let width = |index| graph.types().width(graph.ty(index)).unwrap_or(64);
        Gep {
            offset: address.offset,
            terms: address
                .terms
                .iter()
                .map(|&(index, stride)| (stride as i64, width(index)))
                .collect(),
        }
    }
}

impl Unfolder<'_> {
    pub(super) fn gep(&mut self, gep: &Gep, operands: &[Val]) -> Flow<Val> {
        let mut value = self.displace(&operands[0], gep.offset)?;
        for (index, &(stride, width)) in operands[1..].iter().zip(&gep.terms) {
            value = self.advance(&value, index, width, stride)?;
        }
        Ok(value)
    }

    pub(super) fn displace(&mut self, base: &Val, bytes: i64) -> Flow<Val> {
        if bytes == 0 {
            Ok(base.clone())
        } else {
            self.advance(base, &Val::Known(Int::new(64, 1)), 64, bytes)
        }
    }

    /// `base`, moved by `stride` bytes times a signed integer of `width` bits.
    pub(super) fn advance(
        &mut self,
        base: &Val,
        count: &Val,
        width: u32,
        stride: i64,
    ) -> Flow<Val> {
        let Some(pointer) = self.as_pointer(base) else {
            return match self.choice(base) {
                Some(choice) => {
                    self.over_choice(&choice, |this, base| this.advance(base, count, width, stride))
                }
                // No access through it can succeed, but it may be made on a path that makes none.
                None if count.known().is_some_and(Int::is_zero) => Ok(base.clone()),
                None => Ok(if *base == Val::Varying { Val::Varying } else { Val::Undef }),
            };
        };
        let moved = |count: i64| pointer.offset.wrapping_add(count.wrapping_mul(stride));
        Ok(Val::Pointer(match count {
            Val::Known(count) => Pointer {
                offset: moved(count.resize(64, true).to_i64().unwrap_or_default()),
                ..pointer
            },
            Val::Affine(count) => pointer.with(
                moved(count.base),
                pointer.strides().plus(count.strides, stride),
                pointer.index(),
            ),
            Val::Varying => return Ok(Val::Varying),
            _ if stride == 0 => pointer,
            _ => {
                let count = self.exact(count, width, true)?;
                let old = pointer.index().unwrap_or(Index { word: Word::ZERO, stride: 0 });
                let common = stride.gcd(&old.stride);
                let terms =
                    [((old.stride / common).into(), old.word), ((stride / common).into(), count)];
                let word = self.circuit.linear(0, &terms, None);
                pointer.with(
                    pointer.offset,
                    pointer.strides(),
                    Some(Index { word, stride: common }),
                )
            }
        }))
    }

    /// Applies `map` to both sides of a choice, and chooses between the results.
    fn over_choice(
        &mut self,
        choice: &Choice,
        mut map: impl FnMut(&mut Self, &Val) -> Flow<Val>,
    ) -> Flow<Val> {
        self.check_size()?;
        let (yes, no) = (deeper(|| map(self, &choice.yes))?, deeper(|| map(self, &choice.no))?);
        self.choose(choice.condition, &yes, &no, None)
    }

    /// One pointer with a selected index, for two into the same object. Otherwise the choices of
    /// a pointer that moves under secret conditions would double with each.
    pub(super) fn merge_pointers(&mut self, condition: Word, yes: &Val, no: &Val) -> Option<Val> {
        let (yes, no) = (self.as_pointer(yes)?, self.as_pointer(no)?);
        (yes.object == no.object && yes.strides() == no.strides()).then_some(())?;
        let offset = yes.offset.min(no.offset);
        let stride = stride_from(&yes, offset).gcd(&stride_from(&no, offset)).max(1);
        let [a, b] = [&yes, &no].map(|pointer| self.index_from(pointer, offset, stride));
        let word = self.circuit.select(condition, a, b);
        Some(Val::Pointer(yes.with(offset, yes.strides(), Some(Index { word, stride }))))
    }

    pub(super) fn as_pointer(&self, value: &Val) -> Option<Pointer> {
        match self.merged(value) {
            Val::Pointer(pointer) => Some(pointer.clone()),
            _ => None,
        }
    }

    /// How many steps of `stride` lead from `offset` to `pointer`.
    pub(super) fn index_from(&mut self, pointer: &Pointer, offset: i64, stride: i64) -> Word {
        let term = pointer.index().map(|index| ((index.stride / stride).into(), index.word));
        self.circuit.linear(
            (pointer.offset.wrapping_sub(offset) / stride).into(),
            term.as_slice(),
            None,
        )
    }

    /// What C does with addresses as numbers: adding to one, or subtracting two.
    pub(super) fn pointer_arithmetic(
        &mut self,
        op: BinaryOp,
        width: u32,
        a: &Val,
        b: &Val,
    ) -> Flow<Val> {
        match (op, self.as_pointer(a), self.as_pointer(b)) {
            (BinaryOp::Add, Some(_), None) => self.advance(a, b, width, 1),
            (BinaryOp::Add, None, Some(_)) => self.advance(b, a, width, 1),
            (BinaryOp::Sub, Some(_), None) => self.advance(a, b, width, -1),
            (BinaryOp::Sub, Some(a), Some(b)) if a.object == b.object => {
                let Some([a, b]) = self.offsets(&a, &b) else { return Ok(Val::Varying) };
                let difference = self.circuit.minus(a, b);
                Ok(self.of_word(difference, width))
            }
            _ => Err(self.unsupported("computing with an address as a number")),
        }
    }

    pub(super) fn compare_pointers(&mut self, condition: Condition, a: &Val, b: &Val) -> Flow<Val> {
        if let Some(choice) = self.choice(a).filter(|_| self.as_pointer(a).is_none()) {
            return self.over_choice(&choice, |this, a| this.compare_pointers(condition, a, b));
        }
        if self.choice(b).is_some() && self.as_pointer(b).is_none() {
            return self.compare_pointers(condition.swapped(), b, a);
        }
        let order = match (self.as_pointer(a), self.as_pointer(b)) {
            _ if *a == Val::Varying || *b == Val::Varying => return Ok(Val::Varying),
            (Some(a), Some(b)) if a.object == b.object && !(a.is_fixed() && b.is_fixed()) => {
                return Ok(self
                    .offsets(&a, &b)
                    .map_or(Val::Varying, |[a, b]| self.compare_words(condition, a, b)));
            }
            // Null comes first, then the objects as they were made.
            (a, b) => a.map(|a| (a.object, a.offset)).cmp(&b.map(|b| (b.object, b.offset))),
        };
        self.note_public_test();
        Ok(Val::Known(condition.holds(order).into()))
    }

    /// The offsets of two pointers as words, unless they move differently with the thread ids.
    fn offsets(&mut self, a: &Pointer, b: &Pointer) -> Option<[Word; 2]> {
        (a.strides() == b.strides()).then(|| [a, b].map(|pointer| self.index_from(pointer, 0, 1)))
    }
}

/// The longest step that leads from `offset` to every place that `pointer` may be.
pub(super) fn stride_from(pointer: &Pointer, offset: i64) -> i64 {
    pointer.offset.wrapping_sub(offset).gcd(&pointer.index().map_or(0, |index| index.stride))
}
