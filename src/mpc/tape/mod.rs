//! From a single-assignment program on virtual registers to MP-SPDZ's bytecode.

mod build;
mod code;
mod op;
mod register;

use std::io;

pub(crate) use self::build::Tape;
pub(crate) use self::op::{ClearOp, Input, Opening, Pattern};
pub(crate) use self::register::{Array, Class, Reg};
use crate::ir::Location;

/// How to schedule and allocate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Options {
    /// Whether independent instructions share rounds.
    pub(crate) merge: bool,
    /// The most values in one round. A word of up to 64 bits is one value.
    pub(crate) max_parallel: Option<u32>,
    /// The most registers of each class.
    pub(crate) max_registers: Option<u32>,
    /// Whether constants are computed again instead of spilled.
    pub(crate) remat: bool,
    /// Whether to prove the allocation right, at a cost that grows with the lanes.
    pub(crate) check_allocation: bool,
}

impl Default for Options {
    fn default() -> Self {
        Options {
            merge: true,
            max_parallel: None,
            max_registers: None,
            remat: true,
            check_allocation: cfg!(debug_assertions),
        }
    }
}

/// Why a tape has no bytecode.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Error {
    #[error(
        "{limit} registers per class are too few for this program; {least} is the least that works"
    )]
    TooFewRegisters { limit: u32, least: u32 },
    /// The program needs more registers or memory than the machine can address.
    #[error("the program needs more than 2^31 {what} of class {}", class.name())]
    TooLarge { what: &'static str, class: Class },
    /// An opening is not hidden. This is a bug in rivus.
    #[error("an opening would leak a secret: {problem}")]
    Leak { problem: &'static str, location: Option<Location> },
    /// A checker has found the tape or its allocation wrong. This is a bug in rivus.
    #[error("the tape is malformed: {problem}")]
    Malformed { problem: String, location: Option<Location> },
}

/// What a tape costs. A branch counts as its dearer arm, and a loop as its body times its trips.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Figures {
    /// False if a loop that communicates has an unknown number of trips. It then counts once.
    pub(crate) exact: bool,
    pub(crate) rounds: u64,
    /// Secret products sent. A dot product is one.
    pub(crate) multiplications: u64,
    pub(crate) ands: u64,
    /// Ring elements and bits opened.
    pub(crate) openings: u64,
    pub(crate) inputs: u64,
    pub(crate) dabits: u64,
    pub(crate) edabits: u64,
    /// Instructions in the bytecode.
    pub(crate) instructions: u64,
    /// Registers in use, in the order of [`Class::ALL`].
    pub(crate) registers: [u32; 5],
    /// Instructions that the allocator added.
    pub(crate) spills: u64,
    pub(crate) reloads: u64,
    pub(crate) recomputations: u64,
    /// The spills and reloads of values that could have been recomputed.
    pub(crate) recomputable_transfers: u64,
    /// The rounds by source line (column 0), the most first. A round is charged to its most
    /// urgent member.
    pub(crate) critical_path: Vec<(Option<Location>, u64)>,
}

/// A finished tape.
#[derive(Clone, Debug)]
pub(crate) struct Compiled {
    /// The contents of `NAME-0.bc`.
    pub(crate) bytecode: Vec<u8>,
    pub(crate) figures: Figures,
}

/// Why a simulated run stopped.
#[derive(Debug, thiserror::Error)]
pub(crate) enum RunError {
    #[error("cannot write the output: {0}")]
    Output(#[from] io::Error),
}

impl Tape {
    /// Checks, schedules, allocates and encodes the program.
    pub(crate) fn compile(self, _options: &Options) -> Result<Compiled, Error> {
        Err(Error::Malformed { problem: "there is no encoder yet".into(), location: None })
    }
}
