//! What number a pointer is, in memory and in the result.
//!
//! The tag stands above the offset, which is signed. A pointer into the shared memory, whose tag is 0,
//! is just its address. With 32 bits those take the lower half of all numbers, and the tags share the upper.

use crate::error::{Error, Result};
use crate::ir::{Graph, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::hls) enum Numbering {
    Wide,
    Narrow,
}

impl Numbering {
    /// The bits of the offset in a narrow pointer that has a tag.
    pub const OFFSET: u32 = 24;
    /// The bits of its tag.
    pub const TAG: u32 = 7;

    pub fn of(graph: &Graph) -> Numbering {
        Numbering::with_bytes(graph.types().size(Type::PTR) as usize)
    }

    pub fn with_bytes(pointer: usize) -> Numbering {
        if pointer == 8 { Numbering::Wide } else { Numbering::Narrow }
    }

    /// The number of a pointer to offset 0 of the memory with this tag.
    pub fn base(self, tag: u32) -> u64 {
        match self {
            Numbering::Narrow if tag != 0 => u64::from(1 << Self::TAG | tag) << Self::OFFSET,
            _ => u64::from(tag) << 32,
        }
    }

    /// Refuses a memory of `size` bytes whose pointers would not all have numbers.
    pub fn check(self, name: &str, tag: u32, size: u64) -> Result {
        let (memories, bytes) = ((1 << Self::TAG) - 1, 1 << (Self::OFFSET - 1));
        if self == Numbering::Narrow && tag != 0 && (tag > memories || size >= bytes) {
            let limit = format!("{memories} memories of less than {bytes} bytes");
            return Err(Error::new(format!(
                "`{name}` is past the limit of {limit} for a 32-bit target"
            )));
        }
        Ok(())
    }
}
