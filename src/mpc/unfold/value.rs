//! What a value of the graph is at compile time, alone or in memory.

use std::ops::Range;
use std::rc::Rc;

use super::address::Pointer;
use crate::ir::{Constant, Int, Type, Types};
use crate::mpc::circuit::Word;

/// A greater aggregate of zeros is not spelled out.
const MOST_SPELLED_BYTES: u64 = 1024;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Val {
    /// A state, or a value that was never set.
    Undef,
    /// An integer, a predicate, the bits of a float, or a pointer to no object.
    Known(Int),
    /// An integer that agrees with this word in its low bits.
    Word(Word),
    Pointer(Pointer),
    /// The index of a [`Choice`].
    Choice(u32),
    Aggregate(Rc<[Val]>),
    /// An array, vector or struct of zeros.
    Zeros(Type),
    /// Only in memory: the elements of a cell whose words come from several vectors.
    Record(Rc<[Field]>),
}

/// One of two values. Keeping both lets a later guard on the same bit undo the choice, so that a
/// counter stays known past a secret `break`.
#[derive(Clone, Debug)]
pub(super) struct Choice {
    /// Never a negation.
    pub condition: Word,
    pub yes: Val,
    pub no: Val,
    /// The same as a word or as a pointer, unless it may point into different objects.
    pub merged: Option<Val>,
    /// For nested choices that share an arm: the bit that is set unless they give it, and the arm.
    /// The `else` of `if (a && b)` knows only that bit.
    pub unless: Option<(Word, Val)>,
}

impl Val {
    pub(super) fn of_constant(types: &Types, ty: Type, constant: &Constant) -> Val {
        match constant {
            Constant::Bits(bits) => Val::Known(bits.clone()),
            Constant::Zero if types.is_pointer(ty) => {
                Val::Known(Int::new(8 * types.store_size(ty) as u32, 0))
            }
            Constant::Zero if types.size(ty) > MOST_SPELLED_BYTES => Val::Zeros(ty),
            Constant::Poison | Constant::Undef => Val::Undef,
            _ => {
                let element = |index: u64| {
                    Some((types.element(ty, index)?.0, constant.element(types, ty, index)?))
                };
                Val::Aggregate(
                    (0..)
                        .map_while(element)
                        .map(|(ty, part)| Val::of_constant(types, ty, &part))
                        .collect(),
                )
            }
        }
    }

    pub(super) fn known(&self) -> Option<&Int> {
        if let Val::Known(int) = self { Some(int) } else { None }
    }

    pub(super) fn element(&self, types: &Types, index: u64) -> Val {
        match self {
            Val::Aggregate(elements) => elements[index as usize].clone(),
            &Val::Zeros(ty) => types.element(ty, index).map_or(Val::Undef, |(ty, _)| {
                Val::of_constant(types, ty, &Constant::zero(types, ty))
            }),
            _ => Val::Undef,
        }
    }

    /// This aggregate of type `ty`, with `part` at the end of `path`.
    pub(super) fn with_part(&self, types: &Types, ty: Type, path: &[u32], part: &Val) -> Val {
        let Some((&at, rest)) = path.split_first() else { return part.clone() };
        let element = |index: u64| {
            let ((ty, _), old) = (types.element(ty, index)?, self.element(types, index));
            Some(if index == u64::from(at) { old.with_part(types, ty, rest, part) } else { old })
        };
        Val::Aggregate((0..).map_while(element).collect())
    }
}

/// Bytes out of a sequence of elements. Cutting a cell changes only which bytes.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Cell {
    pub bytes: Range<u64>,
    /// The size of an element.
    pub unit: u64,
    /// Every element. If `by_lane`, a vector with a lane for each, or a record.
    pub value: Val,
    pub by_lane: bool,
}

/// A part of each element of a record.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Field {
    pub at: u64,
    /// The part of the first element. It is no record.
    pub cell: Cell,
    /// How many bytes further on in the same value that of the next element is.
    pub step: u64,
}

impl Field {
    /// What lies in `range` of the element.
    pub(super) fn within(&self, range: Range<u64>) -> Option<Field> {
        let overlaps = range.start.max(self.at) < range.end.min(self.at + self.cell.size());
        let (at, cell) = overlaps.then(|| self.cell.clip(self.at, range))?;
        Some(Field { at, cell, step: self.step })
    }
}

impl Cell {
    pub(super) fn repeat(value: Val, unit: u64, count: u64) -> Cell {
        Cell { bytes: 0..unit * count, unit, value, by_lane: false }
    }

    pub(super) fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    /// The part in `range`, with its offset, of a cell that stands at `offset`.
    pub(super) fn clip(&self, offset: u64, range: Range<u64>) -> Piece {
        let (start, end) = (range.start.max(offset), range.end.min(offset + self.size()));
        let first = self.bytes.start + (start - offset);
        (start, Cell { bytes: first..first + (end - start), ..self.clone() })
    }

    pub(super) fn is_record(&self) -> bool {
        matches!(self.value, Val::Record(_))
    }

    /// The first `size` bytes, as fields of elements of `period` bytes, a multiple of the unit.
    pub(super) fn fields(&self, period: u64, size: u64) -> Vec<Field> {
        let (_, head) = self.clip(0, 0..size);
        let Val::Record(fields) = &self.value else {
            return vec![Field { at: 0, cell: head, step: if self.by_lane { period } else { 0 } }];
        };
        let Range { start, end } = head.bytes;
        let of_element = |element: u64| {
            let first = element * self.unit;
            fields.iter().filter_map(move |field| {
                let Field { at, mut cell, step } =
                    field.within(start.saturating_sub(first)..end - first)?;
                cell.bytes = cell.bytes.start + element * step..cell.bytes.end + element * step;
                Some(Field { at: first + at - start, cell, step: step * (period / self.unit) })
            })
        };
        (start / self.unit..end.div_ceil(self.unit)).flat_map(of_element).collect()
    }

    /// The cell at `offset`, as pieces that are no records.
    pub(super) fn plain(&self, offset: u64) -> impl Iterator<Item = Piece> + use<> {
        self.fields(self.unit, self.size())
            .into_iter()
            .map(move |field| (offset + field.at, field.cell))
    }
}

/// A cell and its offset.
pub(super) type Piece = (u64, Cell);
