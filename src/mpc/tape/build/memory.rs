//! Arrays in the machine's memory.

use std::ops::Range;

use super::{Tape, expect};
use crate::mpc::tape::code::Placement;
use crate::mpc::tape::op::{Op, Pattern};
use crate::mpc::tape::register::Class::{self, Int};
use crate::mpc::tape::register::{Array, Reg};

impl Tape {
    /// A new array of `len` cells that hold zeros. Offsets into one of bits count words.
    pub(crate) fn array(&mut self, class: Class, len: u32) -> Array {
        let base = self.tables.reserve(class, len);
        self.tables.arrays.push(Placement { class, base, len });
        Array(self.tables.arrays.len() as u32 - 1)
    }

    pub(crate) fn load(&mut self, array: Array, offset: u32, lanes: u32) -> Reg {
        let Placement { class, len, .. } = self.tables.array(array);
        assert!(offset + class.cells(lanes) <= len);
        self.make(Op::Load { array, offset }, class, lanes, &[])
    }

    pub(crate) fn store(&mut self, array: Array, offset: u32, value: Reg) {
        let Placement { class, len, .. } = self.tables.array(array);
        assert!(value.class() == class && offset + value.cells() <= len);
        self.emit(Op::Store { array, offset }, &[], &[value]);
    }

    /// The cells at the `ci` `offsets`. The caller sees to it that they lie `within` the given
    /// range, or else within the array: the machine does not check.
    pub(crate) fn gather(&mut self, array: Array, offsets: Reg, within: Option<Range<u32>>) -> Reg {
        let (addresses, Range { start: from, end: to }) = self.addresses(array, offsets, within);
        let class = self.tables.array(array).class;
        self.make(Op::Gather { array, from, to }, class, offsets.lanes(), &[addresses])
    }

    /// Stores `value` where [`Tape::gather`] would load, lane after lane.
    pub(crate) fn scatter(
        &mut self,
        array: Array,
        offsets: Reg,
        within: Option<Range<u32>>,
        value: Reg,
    ) {
        expect(value, self.tables.array(array).class, offsets.lanes());
        let (addresses, Range { start: from, end: to }) = self.addresses(array, offsets, within);
        self.emit(Op::Scatter { array, from, to }, &[], &[value, addresses]);
    }

    fn addresses(
        &mut self,
        array: Array,
        offsets: Reg,
        within: Option<Range<u32>>,
    ) -> (Reg, Range<u32>) {
        expect(offsets, Int, offsets.lanes());
        let Placement { base, len, .. } = self.tables.array(array);
        let within = within.unwrap_or(0..len);
        assert!(!within.is_empty() && within.end <= len);
        // Fixed addresses stay one instruction, which can be recomputed instead of spilled.
        let addresses = match self.fixed.get(&offsets).filter(|_| base > 0) {
            Some(&Op::Constant(offset)) => {
                self.constant(Int, offset + i64::from(base), offsets.lanes())
            }
            Some(&Op::Pattern(number)) => {
                let pattern = self.tables.patterns[number as usize];
                self.pattern(
                    Pattern { base: pattern.base.wrapping_add_unsigned(base), ..pattern },
                    offsets.lanes(),
                )
            }
            _ => self.add_constant(offsets, base.into()),
        };
        (addresses, within)
    }
}
