//! The words that instructions start with.

use crate::ir::{BinaryOp, CastOp, FloatOp, Op};

pub(super) const MEMORY: [&str; 7] =
    ["alloca", "load", "store", "atomicrmw", "cmpxchg", "fence", "va_arg"];
pub(super) const CALLS: [&str; 4] = ["call", "tail", "notail", "musttail"];
pub(super) const UNMODELLED: [&str; 10] = [
    "invoke",
    "landingpad",
    "resume",
    "catchswitch",
    "catchpad",
    "catchret",
    "cleanuppad",
    "cleanupret",
    "indirectbr",
    "callbr",
];

/// Whether an instruction starts with `word`.
pub(super) fn is_opcode(word: &str) -> bool {
    matches!(word, "br" | "ret" | "switch" | "unreachable" | "phi" | "getelementptr")
        || [&MEMORY[..], &CALLS, &UNMODELLED].iter().any(|words| words.contains(&word))
        || matches!(word, "icmp" | "fcmp" | "extractvalue" | "insertvalue" | "shufflevector")
        || listed_op(word).is_some()
        || word.parse::<BinaryOp>().is_ok()
        || word.parse::<FloatOp>().is_ok()
        || word.parse::<CastOp>().is_ok()
}

/// The operations that are only a word and this many typed operands.
pub(super) fn listed_op(word: &str) -> Option<(Op, usize)> {
    Some(match word {
        "fneg" => (Op::FloatNeg, 1),
        "freeze" => (Op::Freeze, 1),
        "select" => (Op::Select, 3),
        "extractelement" => (Op::ExtractLane, 2),
        "insertelement" => (Op::InsertLane, 3),
        _ => return None,
    })
}
