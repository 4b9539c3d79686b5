//! Arithmetic on pointers, and choices between them.

use num_integer::Integer;
use smallvec::SmallVec;

use super::address::{Index, Pointer};
use super::value::{Choice, Val};
use super::{Flow, Unfolder};
use crate::ir::{Address, BinaryOp, Condition, Graph, Int, deeper};
use crate::mpc::circuit::{Op, Range, Word};

/// A constant offset, and the stride, width and array's length of each operand after the base.
pub(super) struct Gep {
    offset: i64,
    terms: SmallVec<[(i64, u32, Option<u64>); 2]>,
}

impl Gep {
    pub(super) fn new(graph: &Graph, address: &Address) -> Gep {
        let width = |index| graph.types().width(graph.ty(index)).unwrap_or(64);
        Gep {
            offset: address.offset,
            terms: address
                .terms
                .iter()
                .zip(&address.lengths)
                // An array of one, or of none, is how C spells one of any length at a struct's end.
                .map(|(&(index, stride), length)| {
                    (stride as i64, width(index), length.filter(|&length| length > 1))
                })
                .collect(),
        }
    }
}

impl Unfolder<'_> {
    pub(super) fn gep(&mut self, gep: &Gep, operands: &[Val]) -> Flow<Val> {
        let mut value = self.displace(&operands[0], gep.offset)?;
        for (index, &(stride, width, _)) in operands[1..].iter().zip(&gep.terms) {
            value = self.advance(&value, index, width, stride)?;
        }
        Ok(match value {
            Val::Pointer(pointer) if self.has_revealed => {
                Val::Pointer(pointer.straying(self.strays(gep, operands)?))
            }
            value => value,
        })
    }

    /// Whether a revealed index has led out of an array, here or on the way to the base.
    fn strays(&mut self, gep: &Gep, operands: &[Val]) -> Flow<Word> {
        // A pointer past the end may come back.
        let goes_inward = gep.offset >= 0 && gep.terms.iter().all(|term| term.2.is_some());
        let base = self.as_pointer(&operands[0]).filter(|_| goes_inward);
        let mut strays = base.map_or(Word::ZERO, |base| base.stray());
        for (index, &(_, width, length)) in operands[1..].iter().zip(&gep.terms) {
            let Some(length) = length else { continue };
            let index = self.exact(index, width, true)?;
            if self.circuit[index].public && !self.circuit[index].is_known {
                let outside = self.is_outside(index, Range { lo: 0, hi: i128::from(length) - 1 });
                strays = self.circuit.or(strays, outside);
            }
        }
        Ok(strays)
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
                None => Ok(Val::Undef),
            };
        };
        Ok(Val::Pointer(match count {
            Val::Known(count) => pointer.displaced(
                count.resize(64, true).to_i64().unwrap_or_default().wrapping_mul(stride),
            ),
            _ if stride == 0 => pointer,
            _ => {
                let count = self.exact(count, width, true)?;
                self.moved(pointer, count, stride)
            }
        }))
    }

    /// `pointer`, moved by `count` times `stride` bytes.
    pub(super) fn moved(&mut self, pointer: Pointer, count: Word, stride: i64) -> Pointer {
        let node = &self.circuit[count];
        let is_public = |word: Word| self.circuit[word].public && self.circuit[word].lanes > 1;
        let (mut lanes, mut index) = (pointer.lanes(), pointer.index());
        match &node.op {
            Op::Const => return pointer.displaced((node.range.lo as i64).wrapping_mul(stride)),
            _ if is_public(count) => lanes = self.plus_index(lanes, count, stride),
            // In `a[i * width + secret]`, only a row can be meant.
            &Op::Sum { constant, ref terms }
                if terms
                    .iter()
                    .any(|term| is_public(term.word) && !self.circuit.is_bit(term.word)) =>
            {
                let (terms, start) =
                    (terms.clone(), pointer.displaced(constant.wrapping_mul(stride)));
                return terms.iter().fold(start, |pointer, term| {
                    self.moved(pointer, term.word, stride.wrapping_mul(term.scale))
                });
            }
            _ => index = self.plus_index(index, count, stride),
        }
        pointer.with(pointer.offset, lanes, index)
    }

    fn plus_index(&mut self, index: Option<Index>, count: Word, stride: i64) -> Option<Index> {
        let old = index.unwrap_or(Index { word: Word::ZERO, stride: 0 });
        let common = Some(stride)
            .filter(|&stride| stride != i64::MIN)
            .map_or(1, |stride| stride.gcd(&old.stride))
            .max(1);
        let terms = [((old.stride / common).into(), old.word), ((stride / common).into(), count)];
        Some(Index { word: self.circuit.linear(0, &terms, None), stride: common })
    }

    /// All that is added to the pointer's offset, as one index.
    pub(super) fn whole_index(&mut self, pointer: &Pointer) -> Option<Index> {
        pointer.lanes().map_or(pointer.index(), |lanes| {
            self.plus_index(pointer.index(), lanes.word, lanes.stride)
        })
    }

    /// Applies `map` to both sides of a choice, and chooses between the results.
    pub(super) fn over_choice(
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
        let lanes = yes.lanes().filter(|_| yes.lanes() == no.lanes());
        let is_public = self.circuit[condition].public && yes.index().or(no.index()).is_none();
        if yes.object != no.object || (yes.lanes() != no.lanes() && !is_public) {
            return None;
        }
        let [yes, no] = [yes, no]
            .map(|it| it.with(it.offset, it.lanes().filter(|_| lanes.is_none()), it.index()));
        let offset = yes.offset.min(no.offset);
        let stride = yes.stride_from(offset).gcd(&no.stride_from(offset)).max(1);
        let [a, b] = [&yes, &no].map(|pointer| self.index_from(pointer, offset, stride));
        let word = self.circuit.select(condition, a, b);
        Some(Val::Pointer(self.moved(yes.with(offset, lanes, None), word, stride)))
    }

    pub(super) fn as_pointer(&self, value: &Val) -> Option<Pointer> {
        match self.merged(value) {
            Val::Pointer(pointer) => Some(pointer.in_object(self.scratch.stand_in(pointer.object))),
            _ => None,
        }
    }

    /// How many steps of `stride` lead from `offset` to `pointer`.
    pub(super) fn index_from(&mut self, pointer: &Pointer, offset: i64, stride: i64) -> Word {
        let terms: SmallVec<[_; 2]> =
            pointer.indices().map(|index| ((index.stride / stride).into(), index.word)).collect();
        self.circuit.linear((pointer.offset.wrapping_sub(offset) / stride).into(), &terms, None)
    }

    /// What C does with addresses as numbers: adding to one, or subtracting two.
    pub(super) fn pointer_arithmetic(
        &mut self,
        op: BinaryOp,
        width: u32,
        a: &Val,
        b: &Val,
    ) -> Flow<Val> {
        if let Some(choice) =
            self.choice(a).filter(|_| op == BinaryOp::Sub && self.as_pointer(a).is_none())
        {
            // The distance from null, as of a search that has found nothing, has no meaning.
            return self.over_choice(&choice, |this, a| {
                match a.known().is_some_and(Int::is_zero) {
                    true => Ok(Val::Undef),
                    false => this.pointer_arithmetic(op, width, a, b),
                }
            });
        }
        match (op, self.as_pointer(a), self.as_pointer(b)) {
            (BinaryOp::Add, Some(_), None) => self.advance(a, b, width, 1),
            (BinaryOp::Add, None, Some(_)) => self.advance(b, a, width, 1),
            (BinaryOp::Sub, Some(_), None) => self.advance(a, b, width, -1),
            (BinaryOp::Sub, Some(a), Some(b)) if a.object == b.object => {
                let [a, b] = [a, b].map(|pointer| self.index_from(&pointer, 0, 1));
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
            (Some(a), Some(b)) if a.object == b.object && !(a.is_fixed() && b.is_fixed()) => {
                let [a, b] = [a, b].map(|pointer| self.index_from(&pointer, 0, 1));
                return Ok(self.compare_words(condition, a, b));
            }
            // Null comes first, then the objects as they were made.
            (a, b) => a.map(|a| (a.object, a.offset)).cmp(&b.map(|b| (b.object, b.offset))),
        };
        self.note_public_test();
        Ok(Val::Known(condition.holds(order).into()))
    }
}
