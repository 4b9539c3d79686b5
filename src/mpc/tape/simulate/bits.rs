//! The local instructions on bits, and the draws of preprocessing.

use rand::Rng;

use super::{Cell, Machine, Outcome};
use crate::ir::mask;
use crate::mpc::tape::bytecode::Instruction;
use crate::mpc::tape::bytecode::Opcode::{self, *};
use crate::mpc::tape::register::Class::{self, Clear, ClearBits, Int, SecretBits};

/// For each word of a vector of `bits` bits, its number and the mask of the bits in use.
pub(super) fn words(bits: i32) -> impl Iterator<Item = (usize, u64)> {
    (0..bits).step_by(64).map(move |start| mask((bits - start).min(64) as u32)).enumerate()
}

impl Machine<'_> {
    pub(super) fn word(&self, class: Class, first: i32, offset: usize) -> Outcome<u64> {
        self.public(class, first, offset)
    }

    pub(super) fn set_word(
        &mut self,
        class: Class,
        first: i32,
        offset: usize,
        word: u64,
    ) -> Outcome {
        self.set(class, first, offset, Cell::Common(word))
    }

    pub(super) fn bits(&mut self, Instruction { opcode, size, args }: Instruction<'_>) -> Outcome {
        match opcode {
            Xors => args.chunks(4).try_for_each(|group| self.by_words(SecretBits, opcode, group)),
            Nots | Andm | Movsb | Convcbit2s => self.by_words(SecretBits, opcode, args),
            Notcb | Xorcb => self.by_words(ClearBits, opcode, args),
            Ldbits => self.set_word(SecretBits, args[0], 0, args[2] as u64),
            Shrcbi => {
                self.set_word(ClearBits, args[0], 0, self.word(ClearBits, args[1], 0)? >> args[2])
            }
            Shlcbi => {
                self.set_word(ClearBits, args[0], 0, self.word(ClearBits, args[1], 0)? << args[2])
            }
            Convcbit => self.set(Int, args[0], 0, Cell::Common(self.word(ClearBits, args[1], 0)?)),
            Convcbitvec => (0..args[0] as usize).try_for_each(|lane| {
                self.set(
                    Int,
                    args[1],
                    lane,
                    Cell::Common(self.word(ClearBits, args[2], lane / 64)? >> (lane % 64) & 1),
                )
            }),
            Bitdecs => args[1..].iter().enumerate().try_for_each(|(bit, &to)| {
                self.set_word(SecretBits, to, 0, self.word(SecretBits, args[0], 0)? >> bit & 1)
            }),
            Bitcoms => {
                self.set_word(SecretBits, args[0], 0, 0)?;
                args[1..].iter().enumerate().try_for_each(|(bit, &from)| {
                    let word =
                        self.word(SecretBits, args[0], 0)? ^ self.word(SecretBits, from, 0)? << bit;
                    self.set_word(SecretBits, args[0], 0, word)
                })
            }
            Trans => {
                let (columns, rows) = args[1..].split_at(args[0] as usize);
                for (block, columns) in columns.chunks(64).enumerate() {
                    let words = rows.iter().map(|&row| self.word(SecretBits, row, block));
                    self.slice(
                        SecretBits,
                        &words.collect::<Outcome<Vec<_>>>()?,
                        columns.iter().copied(),
                    )?;
                }
                Ok(())
            }
            Convcintvec => {
                let values = (0..size).map(|lane| self.public(Clear, args[0], lane));
                self.slice(
                    ClearBits,
                    &values.collect::<Outcome<Vec<_>>>()?,
                    args[1..].iter().copied(),
                )
            }
            Split => (0..3).try_for_each(|party| {
                let shares = (0..size)
                    .map(|lane| Ok(self.get(Class::Secret, args[1], lane)?.shares()?[party]));
                let results = args[2 + party..].iter().step_by(3).copied();
                self.slice(SecretBits, &shares.collect::<Outcome<Vec<_>>>()?, results)
            }),
            _ => {
                // Above its stated length an edaBit holds carries, which no tape may rely on.
                let mask = if opcode == Dabit { 1 } else { u64::MAX };
                let values: Vec<u64> = (0..size).map(|_| self.random.next_u64() & mask).collect();
                values
                    .iter()
                    .enumerate()
                    .try_for_each(|(lane, &value)| self.share(args[0], lane, value))?;
                self.slice(SecretBits, &values, args[1..].iter().copied())
            }
        }
    }

    /// Executes a group of a number of bits, a result and one or two arguments.
    fn by_words(&mut self, class: Class, opcode: Opcode, group: &[i32]) -> Outcome {
        for (word, mask) in words(group[0]) {
            let arg = |class, position: usize| self.word(class, group[position], word);
            let result = match opcode {
                Xors | Xorcb => (arg(class, 2)? ^ arg(class, 3)?) & mask,
                Nots | Notcb => !arg(class, 2)? & mask,
                Andm => arg(class, 2)? & arg(ClearBits, 3)?,
                Convcbit2s => arg(ClearBits, 2)?,
                _ => arg(class, 2)?,
            };
            self.set_word(class, group[1], word, result)?;
        }
        Ok(())
    }

    /// Writes bit `i` of all `values` as the vector at the `i`th of `results`.
    fn slice(
        &mut self,
        class: Class,
        values: &[u64],
        results: impl Iterator<Item = i32>,
    ) -> Outcome {
        for (bit, result) in results.enumerate() {
            for (word, values) in values.chunks(64).enumerate() {
                let bits = values.iter().rev().fold(0, |bits, value| bits << 1 | value >> bit & 1);
                self.set_word(class, result, word, bits)?;
            }
        }
        Ok(())
    }
}
