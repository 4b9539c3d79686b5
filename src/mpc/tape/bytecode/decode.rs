//! Reads bytecode back, and shows it as assembly.

use std::fmt;
use std::ops::Range;

use super::opcode::{OPCODE_BITS, Opcode, input_layout};

#[derive(Clone, Copy)]
pub(in crate::mpc::tape) struct Instruction<'a> {
    pub(in crate::mpc::tape) opcode: Opcode,
    pub(in crate::mpc::tape) size: usize,
    pub(in crate::mpc::tape) args: &'a [i32],
}

/// All that rivus writes in 64 bits fits 32, so each argument is kept in 32.
#[derive(Default)]
pub(in crate::mpc::tape) struct Decoded {
    instructions: Vec<(Opcode, u32, Range<usize>)>,
    args: Vec<i32>,
}

impl Decoded {
    /// Decodes `bytes`, or returns the number of the instruction that is malformed.
    pub(in crate::mpc::tape) fn new(mut bytes: &[u8]) -> Result<Decoded, usize> {
        let mut decoded = Decoded::default();
        while !bytes.is_empty() {
            decoded.read(&mut bytes).ok_or(decoded.instructions.len())?;
        }
        Ok(decoded)
    }

    fn read(&mut self, bytes: &mut &[u8]) -> Option<()> {
        let word = u64::from_be_bytes(take(bytes)?);
        let opcode = Opcode::from_repr((word % (1 << OPCODE_BITS)) as u16)?;
        let size = u32::try_from(word >> OPCODE_BITS).ok()?.max(1);
        let start = self.args.len();
        if let Some((head, group)) = opcode.layout().split_once('*') {
            let count = u32::from_be_bytes(take(bytes)?) as usize;
            count.checked_sub(head.len()).filter(|rest| rest.is_multiple_of(group.len()))?;
            for _ in 0..count {
                self.args.push(i32::from_be_bytes(take(bytes)?));
            }
        } else {
            for letter in opcode.layout().bytes() {
                self.args.push(match letter {
                    b'l' => i64::from_be_bytes(take(bytes)?).try_into().ok()?,
                    _ => i32::from_be_bytes(take(bytes)?),
                });
            }
        }
        self.instructions.push((opcode, size, start..self.args.len()));
        Some(())
    }

    pub(in crate::mpc::tape) fn get(&self, index: usize) -> Option<Instruction<'_>> {
        let (opcode, size, args) = self.instructions.get(index)?;
        Some(Instruction { opcode: *opcode, size: *size as usize, args: &self.args[args.clone()] })
    }

    pub(in crate::mpc::tape) fn iter(&self) -> impl Iterator<Item = Instruction<'_>> {
        (0..).map_while(|index| self.get(index))
    }
}

fn take<const N: usize>(bytes: &mut &[u8]) -> Option<[u8; N]> {
    let (taken, rest) = bytes.split_first_chunk()?;
    *bytes = rest;
    Some(*taken)
}

/// The name, the vector size in brackets unless it is 1, and the arguments, with `;` between
/// groups.
impl fmt::Display for Instruction<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.opcode)?;
        if self.size > 1 {
            write!(f, "[{}]", self.size)?;
        }
        let layout = self.opcode.layout();
        let (head, group) = layout.split_once('*').unwrap_or((layout, ""));
        let letters = head.chars().chain(group.chars().cycle());
        let (mut next_group, mut of_input) = (head.len(), "".chars());
        for (position, (arg, mut letter)) in self.args.iter().zip(letters).enumerate() {
            let mut separator = ", ";
            if position == next_group && self.opcode == Opcode::Dotprods {
                (separator, letter, next_group) = ("; ", 'n', position + *arg as usize);
            } else if position == next_group && self.opcode == Opcode::Inputmixed {
                let layout = input_layout(*arg);
                (separator, of_input, next_group) = ("; ", layout.chars(), position + layout.len());
            } else if position == next_group && group.len() > 1 {
                (separator, next_group) = ("; ", position + group.len());
            }
            let class = match of_input.next().unwrap_or(letter) {
                's' => "s",
                'c' => "c",
                'i' => "ci",
                'b' => "sb",
                'd' => "cb",
                _ => "",
            };
            write!(f, "{}{class}{arg}", if position == 0 { " " } else { separator })?;
        }
        Ok(())
    }
}
