//! What the parties give and see: inputs, openings and printing.

use super::{Tape, expect};
use crate::mpc::tape::op::{Input, Op, Opening};
use crate::mpc::tape::register::Class::{Clear, ClearBits, Int, Secret, SecretBits};
use crate::mpc::tape::register::{Reg, WORD};

impl Tape {
    /// A party's next `lanes` values, as an `s` vector.
    pub(crate) fn input(&mut self, input: Input, lanes: u32) -> Reg {
        self.make(Op::Input(input), Secret, lanes, &[])
    }

    /// The same, where the values have the types of `fields` in turn.
    pub(crate) fn input_records(&mut self, fields: Vec<Input>, lanes: u32) -> Reg {
        let first = fields[0];
        self.tables.records.push(fields);
        let record = std::num::NonZeroU32::new(self.tables.records.len() as u32);
        self.input(Input { record, ..first }, lanes)
    }

    /// A party's next value, as an `sb` word with a lane for each of its bits.
    pub(crate) fn input_bits(&mut self, input: Input) -> Reg {
        assert!(u32::from(input.width) <= WORD);
        self.make(Op::Input(input), SecretBits, input.width.into(), &[])
    }

    /// Opens an `s` as a `c`, or an `sb` as a `cb`.
    ///
    /// A masked `s` is a sum or difference with an edaBit, which covers all bits that are left once
    /// the sum has been scaled. A masked `sb` is an exclusive or with a daBit. The mask is drawn in
    /// the same run of the loop body, and nothing opened so far depends on it.
    pub(crate) fn open(&mut self, a: Reg, why: Opening) -> Reg {
        match a.class() {
            Secret => self.map(Op::Open(why), Clear, [a], [Secret]),
            _ => self.map(Op::Open(why), ClearBits, [a], [SecretBits]),
        }
    }

    /// Opens an `s` to `party` alone. Compute on the `c` only for [`Tape::print_at`].
    pub(crate) fn open_to(&mut self, party: u32, a: Reg) -> Reg {
        self.map(Op::OpenTo(party), Clear, [a], [Secret])
    }

    /// Prints a single `c`, signed, on a line of its own.
    pub(crate) fn print(&mut self, value: Reg) {
        expect(value, Clear, 1);
        self.emit(Op::Print, &[], &[value]);
    }

    /// Like [`Tape::print`], at `party` alone.
    pub(crate) fn print_at(&mut self, party: u32, value: Reg) {
        expect(value, Clear, 1);
        let scratch = [Int, Int, Clear, Clear].map(|class| self.tables.vector(class, 1));
        self.emit(Op::PrintAt(party), &scratch, &[value]);
    }

    /// Stops the run if a single `ci` is not zero, before any later printing or deliberate opening.
    /// The simulator gives the `reason`.
    pub(crate) fn crash(&mut self, condition: Reg, reason: &str) {
        expect(condition, Int, 1);
        let reasons = &mut self.tables.reasons;
        if reasons.last().is_none_or(|last| last != reason) {
            reasons.push(reason.to_owned());
        }
        let reason = reasons.len() as u32 - 1;
        self.emit(Op::Crash(reason), &[], &[condition]);
    }
}
