//! Memory byte by byte, for the solver to decide which accesses overlap.

use super::{Cell, Function, Model, Place, Sort, Step, Word};
use crate::ir::BinaryOp::{Add, LShr, Or, Shl};
use crate::ir::Condition::Eq;
use crate::prove::solve::Term;
use crate::prove::words::Algebra;

/// How many stores and choices a byte looks back through.
const MOST_STEPS: u32 = 12;

impl Model<'_> {
    /// The byte at `offset` in `cell`. It has the origin of a pointer that it is part of.
    pub fn byte(&mut self, memory: Term, cell: Cell, offset: u64) -> Word {
        let address = self.op_with(Add, cell.address, offset);
        self.byte_within(memory, Cell { address, size: 1, sort: Sort::Bits(8), ..cell }, MOST_STEPS)
    }

    fn byte_within(&mut self, memory: Term, byte: Cell, steps: u32) -> Word {
        let is_apart = |this: &Self, cell: Cell| {
            byte.origin != this.nowhere && !this.may_overlap(Place::Cell(cell), Place::Cell(byte))
        };
        match self.step(memory) {
            Step::Choice([condition, yes, no]) if steps > 1 => {
                let [yes, no] = [yes, no].map(|arm| self.byte_within(arm, byte, steps - 2));
                self.choose_word(condition, yes, no)
            }
            Step::Store(before, cell, _) if steps > 0 && is_apart(self, cell) => {
                self.byte_within(before, byte, steps - 1)
            }
            Step::Store(before, cell, value)
                if steps > 0 && self.is_in_bytes(cell.sort) && value.undef == self.no =>
            {
                let older = self.byte_within(before, byte, steps - 1);
                (0..cell.size).fold(older, |other, offset| {
                    let address = self.op_with(Add, cell.address, offset);
                    let (is_hit, shifted) = (
                        self.test(Eq, address, byte.address),
                        self.op_with(LShr, value.bits, 8 * offset),
                    );
                    let stored = Word { bits: self.convert(shifted, 8, false), ..value };
                    self.choose_word(is_hit, stored, other)
                })
            }
            _ => {
                let (function, operands) = (Function::Load(byte.sort), [memory, byte.address]);
                let origin = self.part(function, 1, super::NAME, &operands);
                Word { origin, ..self.result(function, byte.sort, &operands) }
            }
        }
    }

    fn is_in_bytes(&self, sort: Sort) -> bool {
        matches!(sort, Sort::Bits(_) | Sort::Pointer)
            && self.bits_in(sort).is_multiple_of(8)
            && !self.is_big_endian()
    }

    /// That a `term` which is part of a loaded number is what its bytes make it.
    pub fn law_of_load(&mut self, term: Term) -> Option<Term> {
        let load = self.application(term)?.clone();
        let (Function::Load(sort @ Sort::Bits(width)), &[memory, address]) =
            (load.function, &load.operands[..])
        else {
            return None;
        };
        if !self.is_in_bytes(sort) || load.part == 1 {
            return None;
        }
        let cell = Cell { origin: self.nowhere, address, size: u64::from(width / 8), sort };
        let (mut bits, mut defined) = (self.int(width, 0), self.yes);
        for offset in 0..cell.size {
            let byte = self.byte(memory, cell, offset);
            let wide = self.convert(byte.bits, width, false);
            let placed = self.op_with(Shl, wide, 8 * offset);
            (bits, defined) = (self.op(Or, bits, placed), self.and(defined, byte.defined));
        }
        Some(self.test(Eq, term, if load.part == 0 { bits } else { defined }))
    }
}
