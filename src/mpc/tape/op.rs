//! The operations of a tape. Unless it says otherwise, each works lane by lane.

use super::register::Array;
use crate::ir::Notation;

/// The bits in what the machine truncates, with the sign.
pub(crate) const TRUNCATED_BITS: u32 = crate::arith::ROOM + 2;

/// An operation on two clear ring elements that has no secret counterpart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum ClearOp {
    And,
    Or,
    Xor,
    /// Signed, rounded towards zero. A zero divisor stops the machine.
    Divide,
}

/// Why a value may be opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Opening {
    /// The program outputs or reveals it.
    Deliberate,
    /// A fresh random mask hides it. The leak checker verifies that.
    Masked,
    /// It goes to the party whose input it is. The leak checker verifies that too.
    Own,
    /// It is about the order of rows that a secret permutation has mixed, and so is uniform. The
    /// leak checker verifies the mixing.
    Order,
}

/// Who gives an input, and the type that it must lie in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Input {
    pub(crate) party: u32,
    pub(crate) width: u8,
    pub(crate) signed: bool,
    pub(crate) notation: Notation,
    /// If the values have several types in turn, their list in
    /// [`Tables::records`](super::code::Tables), from 1.
    pub(super) record: Option<std::num::NonZeroU32>,
}

impl Input {
    pub(crate) const fn new(party: u32, width: u8, signed: bool) -> Input {
        Input { party, width, signed, notation: Notation::Integer, record: None }
    }

    pub(crate) fn in_notation(self, notation: Notation) -> Input {
        Input { notation, ..self }
    }

    /// Those that one value takes. A float comes as its significand, the exponent of that, whether
    /// it is 0, and its sign.
    pub(crate) fn lanes(self) -> u32 {
        if self.notation == Notation::Float { 4 } else { 1 }
    }

    /// Whether each value needs a group of its own in the instruction.
    pub(super) fn is_spelled(self) -> bool {
        self.notation == Notation::Float
            || self.notation != Notation::Integer && self.record.is_some()
    }
}

/// The integers whose lane `i` is `base + i / repeat % wrap * step`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Pattern {
    pub(crate) base: i32,
    pub(crate) step: i32,
    pub(crate) repeat: u32,
    pub(crate) wrap: u32,
}

/// What an instruction does. The comments give its results, then its arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Op {
    /// The same value in every lane.
    Constant(i64),
    /// Lanes of the program's pattern with this number: those that the result spans.
    Pattern(u32),
    /// A copy.
    Move,
    Add,
    Sub,
    /// A product with at least one clear factor, which comes last.
    Mul,
    AddImmediate(i32),
    /// A product with `factor << shift`.
    Scale {
        factor: i32,
        shift: u8,
    },
    Clear(ClearOp),
    ShiftRightImmediate(u8),
    Less,
    Equal,
    /// From `ci` to `c`, from `c` to `ci`, or from `cb` to `sb`.
    Convert,
    /// Every so many lanes of the argument, from its first, or from its last if negative.
    Pick(i32),
    Concat,
    PrefixSums,
    /// The lanes that a `c` names, counted through the sources after it. A source has an argument
    /// for each result. The assembler spells this out.
    Shuffle,
    /// From `c` positions, a `c` that has in each lane the number of the last position that names
    /// it, from 1, or else 0. The assembler spells this out.
    Invert,

    Xor,
    Not,
    /// Secret bits and clear bits.
    AndClear,
    /// One word from single bits.
    Compose,
    /// Single bits from one word.
    Decompose,
    /// Lane `j` of result `i` is lane `i` of argument `j`.
    Transpose,
    /// The bits of a clear word from this one on, as many as the result has lanes.
    Field(u8),
    /// Two clear words as one, the first lowest.
    Append,
    /// A `cb` vector for each low bit of a `c` vector.
    ClearToBits,
    /// A `ci` for each lane of a `cb` vector.
    BitsToInts,
    /// The `ci` that a `cb` word spells.
    WordToInt,
    /// Three `sb` vectors for each low bit of an `s` vector.
    Split,

    /// A random bit, in `s` and in `sb`.
    DaBit,
    /// A random `s`, then its low bits.
    EdaBit,
    /// A uniform `s`.
    Random,
    /// Each run of so many lanes of an `s`, in one fresh order that no party knows. A second result
    /// is scratch, a `ci`.
    Permute {
        rows: u32,
    },

    /// The sum of the products of pairs of arguments.
    Dot,
    /// The product of row-major matrices that share a side of this length.
    MatMul {
        inner: u32,
    },
    And,
    /// Drops so many low bits of an `s`, and adds 1 with the chance that they stand for.
    Truncate(u8),
    /// From `s` to `c`, or from `sb` to `cb`.
    Open(Opening),
    /// An opening for this party alone.
    OpenTo(u32, Opening),
    /// From what this party has in a `c`, to an `s`.
    Share(u32),
    /// Has a machine with active security verify all that was sent so far. Only the assembler
    /// makes it.
    Check,
    /// An `s` vector of as many inputs as it has lanes, or one input as an `sb` word.
    Input(Input),
    /// The next `c` of this party's copy of the public input.
    PublicInput,
    /// Stored shares, from the place that a `ci` gives. A second result, a `ci`, is -2 if there are
    /// none.
    Recall,
    /// No result; the `ci` place, and the `s` to store there.
    Keep,

    Load {
        array: Array,
        offset: u32,
    },
    Store {
        array: Array,
        offset: u32,
    },
    /// Loads from `ci` addresses whose offsets lie in `from..to`. Bits have one address in all.
    Gather {
        array: Array,
        from: u32,
        to: u32,
    },
    /// No result; values, addresses.
    Scatter {
        array: Array,
        from: u32,
        to: u32,
    },

    /// Prints a `c` on a line.
    Print,
    /// Prints a `c`, and stays on the line.
    PrintDigits,
    PrintByte(u8),
    /// Prints a line: a minus, `nan`, `inf` and a number, each if its `c` is set. Two more give the
    /// number and its power of two.
    PrintReal,
    /// Prints a `c` at this party alone. The results are scratch: two `ci` and two `c`.
    PrintAt(u32),
    /// Stops the machine if the `ci` is not zero, for the reason with this number.
    Crash(u32),

    /// Sets a variable: a result of a branch, or a value that a loop carries.
    Assign,
    If(Rivals),
    Else,
    EndIf,
    /// Starts a body that runs this many times, if that is known.
    Loop(Option<u32>),
    /// Runs the body again if the `ci` is not zero.
    EndLoop,

    /// Saves a register at this address. Only the allocator makes it.
    Spill(u32),
    /// Fetches a register from this address. Only the allocator makes it.
    Reload(u32),
}

/// What a round does. The machine never puts two kinds in one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    OpenTo,
    Share,
    Open,
    OpenBits,
    Truncate,
    Permute,
    Product,
    And,
    InputBits,
    Input,
}

impl Kind {
    /// Of equally urgent kinds, the scheduler takes the later.
    pub(super) const ALL: [Kind; 10] = [
        Kind::OpenTo,
        Kind::Share,
        Kind::Open,
        Kind::OpenBits,
        Kind::Truncate,
        Kind::Permute,
        Kind::Product,
        Kind::And,
        Kind::InputBits,
        Kind::Input,
    ];

    pub(super) fn is_input(self) -> bool {
        matches!(self, Kind::Input | Kind::InputBits)
    }
}

impl Op {
    /// Whether this ends a basic block.
    pub(super) fn is_control(self) -> bool {
        matches!(self, Op::If(_) | Op::Else | Op::EndIf | Op::Loop(_) | Op::EndLoop)
    }

    /// Whether this shows a party something that it did not know.
    pub(super) fn discloses(self) -> bool {
        use Opening::{Deliberate, Order};
        matches!(self, Op::Open(Deliberate | Order) | Op::OpenTo(_, Deliberate))
    }

    /// Whether this leaves a trace outside the run. Those keep their order.
    pub(super) fn writes(self) -> bool {
        use Op::*;
        matches!(self, Print | PrintDigits | PrintByte(_) | PrintReal | PrintAt(_) | Keep)
    }

    /// Whether this must run even if nothing reads its results.
    pub(super) fn has_effect(self) -> bool {
        let reads = matches!(self, Op::Input(_) | Op::PublicInput);
        reads || self.writes() || matches!(self, Op::Crash(_)) || self.is_control()
    }

    /// Whether the result can be made again anywhere, from nothing.
    pub(super) fn is_recomputable(self) -> bool {
        matches!(self, Op::Constant(_) | Op::Pattern(_))
    }
}

/// Names a set of branches of which at most one is taken, so that only the dearest is counted.
pub(crate) type Rivals = Option<std::num::NonZero<u32>>;
