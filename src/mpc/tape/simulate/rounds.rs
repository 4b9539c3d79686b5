//! The instructions that communicate. Each reads all its arguments before it writes a result.

use num_traits::Float;
use rand::Rng;

use super::bits::words;
use super::{Cell, Fault, Machine, Outcome};
use crate::ir::{Notation, mask};
use crate::mpc::tape::bytecode::Opcode::*;
use crate::mpc::tape::bytecode::{Instruction, input_layout, notes_on};
use crate::mpc::tape::op::Input;
use crate::mpc::tape::register::Class::{Clear, ClearBits, Int, SecretBits};

impl Machine<'_> {
    pub(super) fn round(&mut self, instruction: Instruction<'_>) -> Outcome {
        let Instruction { opcode, size, args } = instruction;
        #[cfg(test)]
        if self.spy(instruction)? {
            return Ok(());
        }
        match opcode {
            Open => {
                for (group, lane) in
                    args[1..].chunks(2).flat_map(|group| (0..size).map(move |lane| (group, lane)))
                {
                    self.set(Clear, group[0], lane, Cell::Common(self.secret(group[1], lane)?))?;
                }
            }
            Privateoutput => {
                for &[lanes, party, to, from] in args.as_chunks().0 {
                    for lane in 0..lanes as usize {
                        let (own, others) = (self.secret(from, lane)?, self.random.next_u64());
                        self.set(
                            Clear,
                            to,
                            lane,
                            Cell::Private { party: party as u32, own, others },
                        )?;
                    }
                }
            }
            Inputpersonal => {
                for &[lanes, party, to, from] in args.as_chunks().0 {
                    for lane in 0..lanes as usize {
                        let [own, _] = self.get(Clear, from, lane)?.around(party as u32)?;
                        self.share(to, lane, own)?;
                    }
                }
            }
            Reveal => {
                for &[bits, to, from] in args.as_chunks().0 {
                    for (word, mask) in words(bits) {
                        self.set_word(
                            ClearBits,
                            to,
                            word,
                            self.word(SecretBits, from, word)? & mask,
                        )?;
                    }
                }
            }
            Ands => {
                let mut results = Vec::new();
                for &[bits, to, a, b] in args.as_chunks().0 {
                    for (word, mask) in words(bits) {
                        results.push((
                            to,
                            word,
                            self.word(SecretBits, a, word)?
                                & self.word(SecretBits, b, word)?
                                & mask,
                        ));
                    }
                }
                for (to, word, bits) in results {
                    self.set_word(SecretBits, to, word, bits)?;
                }
            }
            TruncPr => {
                for (&[to, from, bits, by], lane) in
                    args.as_chunks().0.iter().flat_map(|it| (0..size).map(move |lane| (it, lane)))
                {
                    let (value, noise) = (self.secret(from, lane)? as i64, self.random.next_u64());
                    let fits = matches!(value >> (bits - 1), 0 | -1);
                    let rounded = value.wrapping_add((noise & mask(by as u32)) as i64) >> by;
                    self.share(to, lane, if fits { rounded as u64 } else { noise })?;
                }
            }
            Applyshuffle => {
                for &[rows, to, from, _, handle, _] in args.as_chunks().0 {
                    let handle = self.public(Int, handle, 0)? as usize;
                    for lane in 0..rows as usize {
                        let value = self.secret(from, self.orders[handle][lane])?;
                        self.share(to, lane, value)?;
                    }
                }
            }
            Inputmixed | Inputb => self.input(instruction)?,
            _ => {
                for (to, lane, product) in self.products(instruction)? {
                    self.share(to, lane, product)?;
                }
            }
        }
        Ok(())
    }

    /// Notes what is opened in bits, and tells whether it has done a flawed shuffle.
    #[cfg(test)]
    fn spy(&mut self, Instruction { opcode, args, .. }: Instruction<'_>) -> Outcome<bool> {
        use crate::mpc::tape::Flaw;
        if let (Reveal, &[bits, _, from]) = (opcode, args) {
            let bit = |at: usize| Ok(self.word(SecretBits, from, at / 64)? >> (at % 64) & 1 == 1);
            self.opened.push((0..bits as usize).map(bit).collect::<Outcome<_>>()?);
        }
        let (Applyshuffle, Some(flaw)) = (opcode, self.tape.flaw) else { return Ok(false) };
        let columns = args.as_chunks().0;
        for (at, &[rows, to, from, _, _, _]) in columns.iter().enumerate() {
            for lane in 0..rows as usize {
                let value = match flaw {
                    Flaw::NoShuffle => self.secret(from, lane)?,
                    Flaw::NoTieBreak if at + 1 == columns.len() => 0,
                    Flaw::NoTieBreak => self.secret(from, self.orders[0][lane])?,
                };
                self.share(to, lane, value)?;
            }
        }
        Ok(true)
    }

    fn input(&mut self, Instruction { opcode, size, mut args }: Instruction<'_>) -> Outcome {
        let mut types = notes_on(&self.tape.notes.inputs, self.next - 1);
        while let Some(&kind) = args.first() {
            let length = if opcode == Inputb { 4 } else { input_layout(kind).len() };
            let group = args.split_off(..length).ok_or(Fault::Malformed("a group is cut short"))?;
            let input = types.next().ok_or(Fault::Malformed("an input has no type"))?;
            match *group {
                [party, bits, _, to] if opcode == Inputb => {
                    let value = self.read(party, input)?;
                    self.set_word(SecretBits, to, 0, value as u64 & mask(bits as u32))?;
                }
                [_, significand, exponent, zero, sign, _, party] => {
                    let parts = parts(self.inputs.read_double(party as u32, input.width.into())?);
                    for (to, part) in [significand, exponent, zero, sign].into_iter().zip(parts) {
                        self.share(to, 0, part as u64)?;
                    }
                }
                _ => {
                    for lane in 0..size {
                        let value = self.read(group[length - 1], input)?;
                        self.share(group[1], lane, value as u64)?;
                    }
                }
            }
        }
        Ok(())
    }

    fn read(&mut self, party: i32, mut input: Input) -> Outcome<i64> {
        if let Some(record) = input.record.map(|number| number.get() as usize - 1) {
            let (fields, next) = (&self.tape.records[record], &mut self.next_fields[record]);
            (input, *next) = (fields[*next], (*next + 1) % fields.len());
        }
        Ok(match input.notation {
            Notation::Fixed(point) => {
                self.inputs.read_fixed(party as u32, input.width.into(), point)?
            }
            _ => self.inputs.read(party as u32, input.width.into(), input.signed)?,
        })
    }

    /// Each result of `muls`, `dotprods` or `matmuls`: its vector, its lane and its value.
    fn products(
        &self,
        Instruction { opcode, size, mut args }: Instruction<'_>,
    ) -> Outcome<Vec<(i32, usize, u64)>> {
        let product =
            |a, b, lane| Outcome::Ok(self.secret(a, lane)?.wrapping_mul(self.secret(b, lane)?));
        let vector = |first, lanes| {
            (0..lanes).map(|lane| self.secret(first, lane)).collect::<Outcome<Vec<_>>>()
        };
        let mut results = Vec::new();
        while !args.is_empty() {
            let length = match opcode {
                Muls => 4,
                Matmuls => 6,
                _ => args[0].max(2) as usize,
            };
            let group = args.split_off(..length).ok_or(Fault::Malformed("a group is cut short"))?;
            match (opcode, group) {
                (Muls, &[lanes, to, a, b]) => {
                    for lane in 0..lanes as usize {
                        results.push((to, lane, product(a, b, lane)?));
                    }
                }
                (Matmuls, &[to, a, b, rows, inner, columns]) => {
                    let [rows, inner, columns] = [rows, inner, columns].map(|side| side as usize);
                    let (a, b) = (vector(a, rows * inner)?, vector(b, inner * columns)?);
                    results.extend((0..rows * columns).map(|cell| {
                        let pairs = a[cell / columns * inner..]
                            .iter()
                            .zip(b[cell % columns..].iter().step_by(columns));
                        (
                            to,
                            cell,
                            pairs.map(|(a, b)| a.wrapping_mul(*b)).fold(0, u64::wrapping_add),
                        )
                    }));
                }
                _ => {
                    for lane in 0..size {
                        let mut sum = 0u64;
                        for &[a, b] in group[2..].as_chunks().0 {
                            sum = sum.wrapping_add(product(a, b, lane)?);
                        }
                        results.push((group[1], lane, sum));
                    }
                }
            }
        }
        Ok(results)
    }
}

/// A real as the machine reads it: 53 bits of which the highest is set, the exponent of the lowest,
/// whether it is 0, and whether it is below that.
fn parts(value: f64) -> [i64; 4] {
    let (digits, exponent, _) = value.integer_decode();
    let zeros = digits.leading_zeros() - (u64::BITS - f64::MANTISSA_DIGITS);
    let exponent = i64::from(exponent) - i64::from(zeros);
    [(digits << zeros) as i64, exponent, (value == 0.0).into(), (value < 0.0).into()]
}
