//! Appends instructions to a bytecode file. All numbers are big-endian.

use super::opcode::{OPCODE_BITS, Opcode};

/// A jump whose target is not yet known.
#[derive(Clone, Copy)]
pub(super) struct Jump {
    /// Where its offset ends in the bytes.
    end: usize,
    /// The instruction after it, which offsets count from.
    next: usize,
}

#[derive(Default)]
pub(super) struct Writer {
    pub(super) bytes: Vec<u8>,
    /// The instructions so far.
    pub(super) count: usize,
    /// The last instruction and where its arguments start, if it can take more of them.
    list: Option<(Opcode, usize)>,
}

impl Writer {
    /// Writes an instruction whose arguments all take 32 bits.
    #[inline]
    pub(super) fn fixed(&mut self, opcode: Opcode, size: u32, args: &[u32]) {
        self.bytes
            .extend_from_slice(&(u64::from(size) << OPCODE_BITS | opcode as u64).to_be_bytes());
        args.iter().for_each(|arg| self.bytes.extend_from_slice(&arg.to_be_bytes()));
        self.count += 1;
        self.list = None;
    }

    /// Writes an instruction whose last argument takes 64 bits.
    pub(super) fn long(&mut self, opcode: Opcode, size: u32, args: &[u32], last: u64) {
        self.fixed(opcode, size, args);
        self.bytes.extend_from_slice(&last.to_be_bytes());
    }

    /// Starts an instruction that counts its arguments.
    pub(super) fn list(&mut self, opcode: Opcode, size: u32, args: &[u32]) {
        self.fixed(opcode, size, &[0]);
        self.list = Some((opcode, self.bytes.len()));
        self.extend(args.iter().copied());
    }

    /// Whether the last instruction is a list of this opcode, and no jump lands after it.
    pub(super) fn is_in(&self, opcode: Opcode) -> bool {
        self.list.is_some_and(|(open, _)| open == opcode)
    }

    /// Adds arguments to the last list.
    #[inline]
    pub(super) fn extend(&mut self, args: impl IntoIterator<Item = u32>) {
        let (_, start) = self.list.expect("a list has begun");
        args.into_iter().for_each(|arg| self.bytes.extend_from_slice(&arg.to_be_bytes()));
        self.patch(start, ((self.bytes.len() - start) / 4) as u32);
    }

    /// Writes a jump, with the `condition` register if it has one.
    pub(super) fn jump(&mut self, opcode: Opcode, condition: &[u32]) -> Jump {
        self.fixed(opcode, 1, &[condition, &[0]].concat());
        Jump { end: self.bytes.len(), next: self.count }
    }

    /// The number of the next instruction, as the target of a jump.
    pub(super) fn label(&mut self) -> usize {
        self.list = None;
        self.count
    }

    pub(super) fn aim(&mut self, jump: Jump, label: usize) {
        self.patch(jump.end, label.wrapping_sub(jump.next) as u32);
    }

    fn patch(&mut self, end: usize, value: u32) {
        self.bytes[end - 4..end].copy_from_slice(&value.to_be_bytes());
    }
}
