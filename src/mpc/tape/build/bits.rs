//! Operations on bits, and the preprocessing that links them to the ring.

use super::{Tape, expect, secret_first};
use crate::mpc::tape::op::Op;
use crate::mpc::tape::register::Class::{Clear, ClearBits, Int, Secret, SecretBits};
use crate::mpc::tape::register::{Reg, WORD};

impl Tape {
    /// The exclusive or of an `sb` with an `sb` or a `cb`.
    pub(crate) fn xor(&mut self, a: Reg, b: Reg) -> Reg {
        let (a, b) = secret_first(a, b);
        let b = if b.class() == ClearBits { self.convert(b, SecretBits) } else { b };
        self.map(Op::Xor, SecretBits, [a, b], [SecretBits; 2])
    }

    pub(crate) fn not(&mut self, a: Reg) -> Reg {
        self.map(Op::Not, SecretBits, [a], [SecretBits])
    }

    /// The and of an `sb` with a `cb`, or with an `sb`, which takes a round.
    pub(crate) fn and(&mut self, a: Reg, b: Reg) -> Reg {
        let (a, b) = secret_first(a, b);
        if b.class() == SecretBits {
            return self.map(Op::And, SecretBits, [a, b], [SecretBits; 2]);
        }
        let b = self.trim(b);
        self.map(Op::AndClear, SecretBits, [a, b], [SecretBits, ClearBits])
    }

    /// One `sb` word from up to 64 single bits, the lowest first (`bitcoms`).
    pub(crate) fn compose(&mut self, bits: &[Reg]) -> Reg {
        assert!(bits.len() <= WORD as usize);
        bits.iter().for_each(|&bit| expect(bit, SecretBits, 1));
        let bits: Vec<Reg> = bits.iter().map(|&bit| self.trim(bit)).collect();
        match bits[..] {
            [bit] => bit,
            _ => self.make(Op::Compose, SecretBits, bits.len() as u32, &bits),
        }
    }

    /// Each lane of an `sb` vector as a single bit (`bitdecs`).
    pub(crate) fn decompose(&mut self, a: Reg) -> Vec<Reg> {
        expect(a, SecretBits, a.lanes());
        if a.lanes() == 1 {
            return vec![a];
        }
        let bits = self.tables.single_bits(a.lanes());
        for (bits, start) in bits.chunks(WORD as usize).zip((0..).step_by(WORD as usize)) {
            self.emit(Op::Decompose, bits, &[a.part(start, bits.len() as u32)]);
        }
        bits
    }

    /// An `sb` vector for each lane of the `rows`, with a lane for each row (`trans`).
    pub(crate) fn transpose(&mut self, rows: &[Reg]) -> Vec<Reg> {
        rows.iter().for_each(|&row| expect(row, SecretBits, rows[0].lanes()));
        let columns = self.vectors(rows[0].lanes() as usize, SecretBits, rows.len() as u32);
        self.emit(Op::Transpose, &columns, rows);
        columns
    }

    /// The low `bits` bits of a `c` vector, each as a `cb` vector (`convcintvec`).
    pub(crate) fn clear_to_bits(&mut self, a: Reg, bits: u32) -> Vec<Reg> {
        expect(a, Clear, a.lanes());
        assert!((1..=WORD).contains(&bits));
        let results = self.vectors(bits as usize, ClearBits, a.lanes());
        self.emit(Op::ClearToBits, &results, &[a]);
        results
    }

    /// The `ci` that up to 64 `cb` lanes spell, with zeros above them (`convcbit`).
    pub(crate) fn word_to_int(&mut self, a: Reg) -> Reg {
        expect(a, ClearBits, a.lanes().min(WORD));
        let a = self.trim(a);
        self.make(Op::WordToInt, Int, 1, &[a])
    }

    /// For each of the low `bits` bits, that bit of three binary numbers whose sum is the `s`
    /// vector `a`. Only three-party replicated sharing can do this.
    pub(crate) fn split(&mut self, a: Reg, bits: u32) -> Vec<[Reg; 3]> {
        expect(a, Secret, a.lanes());
        assert!((1..=WORD).contains(&bits));
        let results = self.vectors(3 * bits as usize, SecretBits, a.lanes());
        self.emit(Op::Split, &results, &[a]);
        results.as_chunks().0.to_vec()
    }

    /// Random bits, as an `s` and as an `sb` vector.
    pub(crate) fn dabit(&mut self, lanes: u32) -> (Reg, Reg) {
        let results = [Secret, SecretBits].map(|class| self.tables.vector(class, lanes));
        self.emit(Op::DaBit, &results, &[]);
        results.into()
    }

    /// An `s` vector whose low `bits` bits are random, and those bits as `sb` vectors. Its higher
    /// bits may be anything, which lets draws of different lengths come from one batch.
    pub(crate) fn edabit(&mut self, bits: u32, lanes: u32) -> (Reg, Vec<Reg>) {
        assert!((1..=WORD).contains(&bits));
        let mut results = vec![self.tables.vector(Secret, lanes)];
        results.extend(self.vectors(bits as usize, SecretBits, lanes));
        self.emit(Op::EdaBit, &results, &[]);
        (results.remove(0), results)
    }

    /// `a` with zeros in the rest of its last word, for the instructions that do not mask it.
    pub(super) fn trim(&mut self, a: Reg) -> Reg {
        let end = a.span().end;
        if !a.class().is_bits() || end.is_multiple_of(WORD) || end == self.tables.whole(a).lanes() {
            return a;
        }
        if a.class() == ClearBits {
            return self.make(Op::Field(0), ClearBits, a.lanes(), &[a]);
        }
        let inverse = self.not(a);
        self.not(inverse)
    }
}
