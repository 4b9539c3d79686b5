//! The operations of the word circuit.

use std::rc::Rc;

use smallvec::SmallVec;

use super::{Range, View, Word};
use crate::ir::Notation;
use crate::mpc::Error;
use crate::mpc::tape::{Input, Rivals};

/// What a node computes. Arithmetic is modulo 2^64, and the node's range picks the integer.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Op {
    /// The only value of the node's range.
    Const,
    Sum {
        constant: i64,
        terms: SmallVec<[Term; 2]>,
    },
    Mul(Word, Word),
    /// `width` bits of the two's complement of `of`, from `shift` up.
    Slice {
        of: Word,
        shift: u32,
        width: u32,
        signed: bool,
    },
    /// The same word, as the ring has it.
    InRing(Word),
    /// A secret over this power of two, rounded up or down.
    Truncate(Word, u32),
    Logic(Logic, Word, Word),
    Less(Word, Word),
    Equal(Word, Word),
    /// Of words that are not negative. A divisor of 0 gives garbage.
    Quotient(Word, Word),
    Remainder(Word, Word),
    /// A bit, the word if it is 1, and the word if it is 0.
    Select(Word, Word, Word),
    /// Bits of which one is set, each with the word that it picks.
    Pick(Box<[(Word, Word)]>),

    /// Each lane's own number.
    Lane,
    View(Word, Box<View>),
    /// The lanes of each word in turn.
    Concat(Box<[Word]>),
    /// The lanes of the first word that the second, which is public, names.
    Gather(Word, Word),
    /// For each lane, the number from 1 of the last lane of a public word that names it, or else 0.
    Invert(Word),
    /// Whether a public bit is set in any lane.
    Any(Word),
    /// For each lane, its sum with all lanes before it.
    Prefix(Word),
    /// The sums of equally long runs of lanes, one for each lane of the node.
    Total(Word),
    /// `batch` products of matrices in row order, whose common dimension is `inner`.
    Matmul {
        a: Word,
        b: Word,
        batch: u32,
        inner: u32,
    },
    /// The lanes of each word after the first `keys` in turn, in the order of those. With none, the
    /// first word has each lane's new place.
    /// [`expand`](crate::mpc::sort::expand) spells this out.
    Sort {
        keys: u32,
        words: Box<[Word]>,
    },
    /// What party 0 has for a public word, which the others may have otherwise.
    Echo(Word),

    /// The lanes of each word in turn, all in one new order that no party knows.
    Shuffle(Box<[Word]>),
    /// Opens what a sort has found out about the order of shuffled rows.
    Order(Word),
    /// A uniform secret in each lane.
    Random,
    /// The next value of the public input.
    PublicInput,
    /// What an earlier run has stored, from a public place on.
    Recall(Word),
    /// Stores a vector for later runs, in place of what they would find.
    Keep(Word),
    /// Prints a public word, and stays on the line.
    Digits(Word),
    Text(Box<[u8]>),
    /// A party's next value for each lane. With a word, that tells how many of the rows are read.
    Input(Read, Option<Word>),
    /// The low `width` bits of `of`, made public. The bits above them stay secret.
    Reveal {
        of: Word,
        width: u32,
        signed: bool,
    },
    /// Prints a public word.
    Print(Word, Notation),
    /// Prints the low `width` bits of `of`, for one party.
    PrintTo {
        party: u32,
        of: Word,
        width: u32,
        signed: bool,
    },
    /// One cell of the machine's memory for each lane: from a constant `index` on, or at public
    /// ones.
    Load {
        array: ArrayId,
        index: Word,
    },
    Store {
        array: ArrayId,
        index: Word,
        value: Word,
    },
    /// Skips to the matching `EndIf` unless a public bit is set.
    If(Word, Rivals),
    EndIf,
    /// Starts a loop, with its number of trips if that is known.
    Loop(Option<u64>),
    /// Goes back to the matching `Loop` if a public bit is set.
    Repeat(Word),
    /// Ends the run if a bit is set. [`settle`](crate::mpc::stops::settle) makes that public.
    Stop(Word, Rc<Reason>),
}

/// Why a run ends.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Reason {
    pub error: Error,
    /// Whether nothing after it may be opened. If not, it only spoils one value.
    pub is_fence: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Logic {
    And,
    Or,
    Xor,
}

/// The type of an input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Field {
    pub width: u8,
    pub signed: bool,
    pub notation: Notation,
}

/// Where a party's values go. The lanes are `rows` equal runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Read {
    pub party: u32,
    pub field: Field,
    pub rows: u32,
    pub place: Place,
}

/// A loop that reads several values in an iteration has an input for each, and they take turns row
/// by row. Together they are a *record*.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Alone,
    First,
    Later,
}

impl Field {
    /// That of each of its lanes.
    pub(crate) fn range(self) -> Range {
        Range::of_type(
            if self.notation == Notation::Float { 64 } else { self.width.into() },
            self.signed,
        )
    }

    pub(crate) fn input(self, party: u32) -> Input {
        Input::new(party, self.width, self.signed).in_notation(self.notation)
    }
}

/// `scale × word`, or `scale × word × times`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Term {
    pub scale: i64,
    pub word: Word,
    /// Products join sums only when the circuit is finished.
    pub times: Option<Word>,
}

impl Term {
    pub(crate) fn scaled(scale: i64, word: Word) -> Term {
        Term { scale, word, times: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ArrayId(pub(super) u32);

impl ArrayId {
    pub(crate) fn index(self) -> usize {
        self.0 as usize
    }
}

/// Cells of the machine's memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Array {
    pub len: u32,
    pub public: bool,
    /// What holds of every word that is stored.
    pub range: Range,
}

/// Visits an operation's operands, by shared or by mutable reference as `$op` is one.
macro_rules! each_operand {
    ($op:expr, $visit:expr) => {{
        let mut visit = $visit;
        match $op {
            Op::Const | Op::Lane | Op::Input(_, None) | Op::EndIf | Op::Loop(_) => {}
            Op::Random | Op::PublicInput | Op::Text(_) => {}
            Op::InRing(a)
            | Op::Echo(a)
            | Op::Order(a)
            | Op::Recall(a)
            | Op::Keep(a)
            | Op::Digits(a) => visit(a),
            Op::Input(_, Some(a)) | Op::Invert(a) | Op::Any(a) | Op::Prefix(a) => visit(a),
            Op::Slice { of: a, .. } | Op::Reveal { of: a, .. } | Op::PrintTo { of: a, .. } => {
                visit(a)
            }
            Op::View(a, _) | Op::Total(a) | Op::Load { index: a, .. } => visit(a),
            Op::Print(a, _)
            | Op::Truncate(a, _)
            | Op::If(a, _)
            | Op::Repeat(a)
            | Op::Stop(a, _) => visit(a),
            Op::Mul(a, b) | Op::Logic(_, a, b) | Op::Less(a, b) | Op::Equal(a, b) => {
                [a, b].into_iter().for_each(visit)
            }
            Op::Quotient(a, b) | Op::Remainder(a, b) | Op::Gather(a, b) => {
                [a, b].into_iter().for_each(visit)
            }
            Op::Matmul { a, b, .. } | Op::Store { index: a, value: b, .. } => {
                [a, b].into_iter().for_each(visit)
            }
            Op::Select(condition, a, b) => [condition, a, b].into_iter().for_each(visit),
            Op::Concat(parts) | Op::Shuffle(parts) | Op::Sort { words: parts, .. } => {
                parts.into_iter().for_each(visit)
            }
            Op::Pick(pairs) => {
                pairs.into_iter().flat_map(|(bit, word)| [bit, word]).for_each(visit)
            }
            Op::Sum { terms, .. } => {
                for Term { word, times, .. } in terms {
                    [word].into_iter().chain(times).for_each(&mut visit);
                }
            }
        }
    }};
}

impl Op {
    pub(crate) fn operands(&self) -> impl Iterator<Item = Word> + use<> {
        let mut operands: SmallVec<[Word; 4]> = SmallVec::new();
        each_operand!(self, |operand: &Word| operands.push(*operand));
        operands.into_iter()
    }

    pub(crate) fn map_operands(&mut self, mut map: impl FnMut(Word) -> Word) {
        each_operand!(self, |operand: &mut Word| *operand = map(*operand));
    }

    /// Whether the node keeps its place in the program, and runs even if it is not used.
    pub(crate) fn is_effect(&self) -> bool {
        use Op::*;
        matches!(self, Input { .. } | PublicInput | Reveal { .. } | Order(_) | Stop(..))
            || matches!(self, Load { .. } | Store { .. } | Random | Shuffle(_))
            || self.is_outward()
            || self.is_marker()
    }

    /// Whether the node works on what outlasts the run. Those keep their order, and wait for stops.
    pub(crate) fn is_outward(&self) -> bool {
        use Op::*;
        matches!(self, Print(..) | PrintTo { .. } | Digits(_) | Text(_) | Keep(_) | Recall(_))
    }

    /// Whether the node ends a basic block.
    pub(crate) fn is_marker(&self) -> bool {
        matches!(self, Op::If(..) | Op::EndIf | Op::Loop(_) | Op::Repeat(_))
    }

    /// Whether a party learns something by it, now or in a later run.
    pub(crate) fn discloses(&self) -> bool {
        matches!(self, Op::Reveal { .. } | Op::PrintTo { .. } | Op::Order(_) | Op::Keep(_))
    }
}
