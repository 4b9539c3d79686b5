//! What the parties give and see: inputs, openings and printing.

use super::{Tape, expect};
use crate::mpc::Error;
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
        let first = fields.iter().copied().max_by_key(|it| it.notation).expect("there is a field");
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

    /// Opens an `sb`, as a `c` with a lane for each of its bits.
    pub(crate) fn open_bits(&mut self, a: Reg, why: Opening) -> Reg {
        let opened = self.open(a, why);
        let opened = self.convert(opened, Int);
        self.convert(opened, Clear)
    }

    /// Opens an `s` to `party` alone. Compute on the `c` only for [`Tape::print_at`].
    pub(crate) fn open_to(&mut self, party: u32, a: Reg) -> Reg {
        self.map(Op::OpenTo(party, Opening::Deliberate), Clear, [a], [Secret])
    }

    /// Gives `party` an `s` back that holds only its own inputs.
    pub(crate) fn hand_back(&mut self, party: u32, a: Reg) -> Reg {
        self.map(Op::OpenTo(party, Opening::Own), Clear, [a], [Secret])
    }

    /// What `party` has in a `c`, as an `s`.
    pub(crate) fn share(&mut self, party: u32, a: Reg) -> Reg {
        self.map(Op::Share(party), Secret, [a], [Clear])
    }

    /// This party's copy of the next public input, as a `c`.
    pub(crate) fn public_input(&mut self) -> Reg {
        self.make(Op::PublicInput, Clear, 1, &[])
    }

    /// A uniform `s`.
    pub(crate) fn random(&mut self, lanes: u32) -> Reg {
        self.make(Op::Random, Secret, lanes, &[])
    }

    /// Puts each run of `rows` lanes of an `s` in one order, which is new and secret. The parties
    /// must follow the protocol.
    pub(crate) fn permute(&mut self, a: Reg, rows: u32) -> Reg {
        self.require_semi_honest();
        assert!(a.class() == Secret && a.lanes().is_multiple_of(rows));
        let results = [self.tables.vector(Secret, a.lanes()), self.tables.vector(Int, 1)];
        self.emit(Op::Permute { rows }, &results, &[a]);
        results[0]
    }

    /// So many stored shares from a `ci` `place` on. The run stops for the `reason` if there are
    /// none.
    pub(crate) fn recall(&mut self, place: Reg, lanes: u32, reason: &Error) -> Reg {
        let results = [self.tables.vector(Secret, lanes), self.tables.vector(Int, 1)];
        self.emit(Op::Recall, &results, &[place]);
        let no_file = self.constant(Int, -2, 1);
        let is_missing = self.equal(results[1], no_file);
        self.crash(is_missing, reason);
        results[0]
    }

    /// Stores the shares of an `s` for later runs.
    pub(crate) fn keep(&mut self, place: Reg, a: Reg) {
        expect(a, Secret, a.lanes());
        self.emit(Op::Keep, &[], &[place, a]);
    }

    /// Prints a single `c`, signed.
    pub(crate) fn print_digits(&mut self, value: Reg) {
        expect(value, Clear, 1);
        self.emit(Op::PrintDigits, &[], &[value]);
    }

    pub(crate) fn print_text(&mut self, text: &[u8]) {
        text.iter().for_each(|&byte| self.emit(Op::PrintByte(byte), &[], &[]));
    }

    /// Has machines with active security refuse the tape.
    pub(crate) fn require_semi_honest(&mut self) {
        self.tables.is_semi_honest = true;
    }

    /// Prints a single `c`, signed, on a line of its own.
    pub(crate) fn print(&mut self, value: Reg) {
        expect(value, Clear, 1);
        self.emit(Op::Print, &[], &[value]);
    }

    /// Prints a real; see [`Op::PrintReal`].
    pub(crate) fn print_real(&mut self, parts: [Reg; 6]) {
        parts.into_iter().for_each(|part| expect(part, Clear, 1));
        self.emit(Op::PrintReal, &[], &parts);
    }

    /// An `s` over 2^`by`, rounded at random. Only three parties that follow the protocol can do
    /// that.
    pub(crate) fn truncate(&mut self, a: Reg, by: u32) -> Reg {
        self.require_semi_honest();
        self.map(Op::Truncate(by as u8), Secret, [a], [Secret])
    }

    /// Like [`Tape::print`], at `party` alone.
    pub(crate) fn print_at(&mut self, party: u32, value: Reg) {
        expect(value, Clear, 1);
        let scratch = [Int, Int, Clear, Clear].map(|class| self.tables.vector(class, 1));
        self.emit(Op::PrintAt(party), &scratch, &[value]);
    }

    /// Stops the run if a single `ci` is not zero, before any later printing or deliberate opening.
    /// The parties print the `reason`.
    pub(crate) fn crash(&mut self, condition: Reg, reason: &Error) {
        expect(condition, Int, 1);
        let (reason, _) = self.tables.reasons.insert_full(reason.clone());
        self.emit(Op::Crash(reason as u32), &[], &[condition]);
    }
}
