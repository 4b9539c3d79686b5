//! MP-SPDZ's bytecode: writing it, reading it back, and listing it.

mod decode;
mod encode;
mod frame;
mod opcode;
mod writer;

pub(super) use self::decode::{Decoded, Instruction};
pub(super) use self::encode::encode;
pub(super) use self::frame::announced;
pub(super) use self::opcode::Opcode;
use super::code::Site;
use super::op::{Input, Op};
pub(super) use opcode::input_layout;

/// What the bytes do not say, for messages and listings. Each entry starts with the number of an
/// instruction, and they are in order.
#[derive(Clone, Debug, Default)]
pub(super) struct Notes {
    /// The source of the instructions from there on.
    pub(super) sites: Vec<(usize, Site)>,
    /// The type of each group of an input instruction.
    pub(super) inputs: Vec<(usize, Input)>,
    /// Where branches and loops begin and end.
    pub(super) scopes: Vec<(usize, Op)>,
    /// The reason for a crash.
    pub(super) reasons: Vec<(usize, u32)>,
}

impl Notes {
    pub(super) fn site(&self, instruction: usize) -> Site {
        let started = self.sites.partition_point(|&(start, _)| start <= instruction);
        self.sites[..started].last().map_or(0, |&(_, site)| site)
    }
}

/// The entries of `notes` for one instruction.
pub(super) fn notes_on<T: Copy>(
    notes: &[(usize, T)],
    instruction: usize,
) -> impl Iterator<Item = T> {
    let skipped = notes.partition_point(|&(at, _)| at < instruction);
    notes[skipped..].iter().take_while(move |&&(at, _)| at == instruction).map(|&(_, note)| note)
}
