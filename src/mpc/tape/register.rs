//! Virtual registers and arrays: what instructions read and write.

use std::fmt;
use std::ops::Range;

/// The bits in one register of a bit class.
pub(super) const WORD: u32 = 64;

/// The low bits of a register's id, which tell its class.
const CLASS_BITS: u32 = 3;

/// A register file of the machine. Each has a memory of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Class {
    /// `s`: secret elements of the ring of 2^64.
    Secret,
    /// `c`: clear elements of the ring.
    Clear,
    /// `ci`: clear integers, for conditions and addresses.
    Int,
    /// `sb`: secret bits, 64 lanes to a register.
    SecretBits,
    /// `cb`: clear bits, 64 lanes to a register.
    ClearBits,
}

impl Class {
    pub(crate) const COUNT: usize = 5;
    pub(crate) const ALL: [Class; Class::COUNT] =
        [Class::Secret, Class::Clear, Class::Int, Class::SecretBits, Class::ClearBits];

    /// MP-SPDZ's name for the class.
    pub(crate) fn name(self) -> &'static str {
        ["s", "c", "ci", "sb", "cb"][self as usize]
    }

    pub(crate) fn is_bits(self) -> bool {
        matches!(self, Class::SecretBits | Class::ClearBits)
    }

    /// The machine registers that `lanes` lanes take.
    pub(super) fn cells(self, lanes: u32) -> u32 {
        if self.is_bits() { lanes.div_ceil(WORD) } else { lanes }
    }
}

/// A virtual vector register, or a contiguous part of one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Reg {
    /// The vector's number, above three bits for its class.
    id: u32,
    start: u32,
    lanes: u32,
}

impl Reg {
    pub(super) fn new(vector: usize, class: Class, lanes: u32) -> Reg {
        assert!(vector < 1 << (u32::BITS - CLASS_BITS), "too many virtual registers");
        Reg { id: (vector as u32) << CLASS_BITS | class as u32, start: 0, lanes }
    }

    pub(crate) fn class(self) -> Class {
        Class::ALL[self.id as usize % (1 << CLASS_BITS)]
    }

    pub(crate) fn lanes(self) -> u32 {
        self.lanes
    }

    /// `lanes` lanes from `start` on, at no cost. A part of a bit vector starts at a multiple of
    /// 64.
    pub(crate) fn part(self, start: u32, lanes: u32) -> Reg {
        assert!(
            lanes > 0 && start + lanes <= self.lanes,
            "{self:?} lacks {lanes} lanes at {start}"
        );
        assert!(!self.class().is_bits() || start.is_multiple_of(WORD), "bit {start} is in a word");
        Reg { id: self.id, start: self.start + start, lanes }
    }

    pub(crate) fn lane(self, lane: u32) -> Reg {
        self.part(lane, 1)
    }

    /// The number of the vector that this is part of, for side tables.
    pub(super) fn vector(self) -> usize {
        self.id as usize >> CLASS_BITS
    }

    /// The lanes of the vector that this covers.
    pub(super) fn span(self) -> Range<u32> {
        self.start..self.start + self.lanes
    }

    /// How many machine registers lie between the start of the vector and this part.
    pub(super) fn first_cell(self) -> u32 {
        self.class().cells(self.start)
    }

    /// The machine registers that this takes.
    pub(super) fn cells(self) -> u32 {
        self.class().cells(self.lanes)
    }
}

impl fmt::Debug for Reg {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "%{}{}[{:?}]", self.class().name(), self.vector(), self.span())
    }
}

/// Cells in the machine's `s` or `c` memory. They start as zeros.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Array(pub(super) u32);
