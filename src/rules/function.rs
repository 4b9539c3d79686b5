//! The operators, functions and predicates of constant expressions and preconditions.

use crate::ir::BinaryOp::{self, *};
use crate::ir::Condition::{self, *};
use crate::ir::{CastOp, Flags};
use crate::prove::words::{Algebra, Operator};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Function {
    Binary(BinaryOp),
    Negate,
    Complement,
    Abs,
    /// The first operand if it compares so with the second, and otherwise the second.
    Pick(Condition),
    Cast(CastOp),
    Width,
    Log2,
    LeadingZeros,
    TrailingZeros,
    SignBits,
    KnownZeros,
    KnownOnes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Predicate {
    Not,
    And,
    Or,
    Compare(Condition),
    PowerOfTwo,
    PowerOfTwoOrZero,
    SignBit,
    ShiftedMask,
    MaskedIsZero,
    Fits {
        op: BinaryOp,
        signed: bool,
    },
    /// Whether the value has exactly this many uses.
    Uses(u8),
    Constant,
    Has(Flags),
}

/// Infix operators with how tightly they bind. Each stands before those that it starts with.
pub(super) const OPERATORS: [(&str, BinaryOp, u8); 13] = [
    ("*", Mul, 9),
    ("/u", UDiv, 9),
    ("/", SDiv, 9),
    ("%u", URem, 9),
    ("%", SRem, 9),
    ("+", Add, 8),
    ("-", Sub, 8),
    ("<<", Shl, 7),
    (">>", AShr, 7),
    ("u>>", LShr, 7),
    ("&", And, 6),
    ("^", Xor, 5),
    ("|", Or, 4),
];

pub(super) const COMPARISONS: [(&str, Condition); 10] = [
    ("==", Eq),
    ("!=", Ne),
    ("<=", Sle),
    ("<", Slt),
    (">=", Sge),
    (">", Sgt),
    ("u<=", Ule),
    ("u<", Ult),
    ("u>=", Uge),
    ("u>", Ugt),
];

pub(super) const FUNCTIONS: [(&str, Function); 18] = [
    ("abs", Function::Abs),
    ("max", Function::Pick(Sgt)),
    ("min", Function::Pick(Slt)),
    ("umax", Function::Pick(Ugt)),
    ("umin", Function::Pick(Ult)),
    ("lshr", Function::Binary(LShr)),
    ("ashr", Function::Binary(AShr)),
    ("udiv", Function::Binary(UDiv)),
    ("zext", Function::Cast(CastOp::ZExt)),
    ("sext", Function::Cast(CastOp::SExt)),
    ("trunc", Function::Cast(CastOp::Trunc)),
    ("width", Function::Width),
    ("log2", Function::Log2),
    ("countLeadingZeros", Function::LeadingZeros),
    ("countTrailingZeros", Function::TrailingZeros),
    ("ComputeNumSignBits", Function::SignBits),
    ("computeKnownZeroBits", Function::KnownZeros),
    ("computeKnownOneBits", Function::KnownOnes),
];

pub(super) const PREDICATES: [(&str, Predicate); 18] = [
    ("isPowerOf2", Predicate::PowerOfTwo),
    ("isPowerOf2OrZero", Predicate::PowerOfTwoOrZero),
    ("isSignBit", Predicate::SignBit),
    ("isShiftedMask", Predicate::ShiftedMask),
    ("MaskedValueIsZero", Predicate::MaskedIsZero),
    ("WillNotOverflowSignedAdd", Predicate::Fits { op: Add, signed: true }),
    ("WillNotOverflowUnsignedAdd", Predicate::Fits { op: Add, signed: false }),
    ("WillNotOverflowSignedSub", Predicate::Fits { op: Sub, signed: true }),
    ("WillNotOverflowUnsignedSub", Predicate::Fits { op: Sub, signed: false }),
    ("WillNotOverflowSignedMul", Predicate::Fits { op: Mul, signed: true }),
    ("WillNotOverflowUnsignedMul", Predicate::Fits { op: Mul, signed: false }),
    ("WillNotOverflowSignedShl", Predicate::Fits { op: Shl, signed: true }),
    ("WillNotOverflowUnsignedShl", Predicate::Fits { op: Shl, signed: false }),
    ("hasOneUse", Predicate::Uses(1)),
    ("isConstant", Predicate::Constant),
    ("hasNSW", Predicate::Has(Flags::NSW)),
    ("hasNUW", Predicate::Has(Flags::NUW)),
    ("isExact", Predicate::Has(Flags::EXACT)),
];

impl Function {
    pub(super) fn arity(self) -> usize {
        if matches!(self, Function::Binary(_) | Function::Pick(_)) { 2 } else { 1 }
    }

    /// Whether it tells what an analysis knows, which may be less than is true.
    pub(super) fn is_analysis(self) -> bool {
        matches!(self, Function::SignBits | Function::KnownZeros | Function::KnownOnes)
    }

    /// Whether it gives a number of bits, whose type need not be the operand's.
    pub(super) fn counts(self) -> bool {
        use Function::*;
        matches!(self, Width | Log2 | LeadingZeros | TrailingZeros | SignBits)
    }

    /// The result. That of an analysis is the most that it could say.
    pub(super) fn value<A: Algebra>(self, on: &mut A, width: u32, operands: &[A::Word]) -> A::Word {
        let (a, b, own) = (operands[0], operands[1 % operands.len()], on.width(operands[0]));
        let result = match self {
            Function::Binary(op) => on.op(op, a, b),
            Function::Negate => on.negate(a),
            Function::Complement | Function::KnownZeros => on.not(a),
            Function::Abs => on.magnitude(a),
            Function::Pick(condition) => {
                let picks_first = on.test(condition, a, b);
                on.choose(picks_first, a, b)
            }
            Function::Cast(_) | Function::KnownOnes => a,
            Function::Width => on.size(own),
            Function::Log2 => {
                let words = [on.int(own, 1), on.op_with(Or, a, 1)];
                let [top, zeros] = words.map(|word| on.apply(Operator::LeadingZeros, own, &[word]));
                on.op(Sub, top, zeros)
            }
            Function::LeadingZeros => on.apply(Operator::LeadingZeros, own, &[a]),
            Function::TrailingZeros => on.apply(Operator::TrailingZeros, own, &[a]),
            Function::SignBits => {
                let sign = on.op_with(AShr, a, u64::MAX);
                let changes = on.op(Xor, a, sign);
                on.apply(Operator::LeadingZeros, own, &[changes])
            }
        };
        on.convert(result, width, self == Function::Cast(CastOp::SExt))
    }
}

impl Predicate {
    pub(super) fn arity(self) -> usize {
        use Predicate::*;
        if matches!(self, And | Or | Compare(_) | MaskedIsZero | Fits { .. }) { 2 } else { 1 }
    }

    /// Whether it asks how the code is written, and not what it computes.
    pub(super) fn is_syntactic(self) -> bool {
        matches!(self, Predicate::Uses(_) | Predicate::Constant | Predicate::Has(_))
    }

    /// Whether a predicate that is not syntactic is true of these values.
    pub(super) fn holds<A: Algebra>(self, on: &mut A, operands: &[A::Word]) -> A::Word {
        let (a, b) = (operands[0], operands[1 % operands.len()]);
        match self {
            Predicate::Not => on.not(a),
            Predicate::And => on.and(a, b),
            Predicate::Or => on.or(a, b),
            Predicate::Compare(condition) => on.test(condition, a, b),
            Predicate::PowerOfTwoOrZero => on.apply(Operator::AtMostOneBit, 1, &[a]),
            Predicate::SignBit => {
                let least = on.least(on.width(a));
                on.test(Eq, a, least)
            }
            Predicate::PowerOfTwo | Predicate::ShiftedMask => {
                let mut single = a;
                if self == Predicate::ShiftedMask {
                    // Filling in the zeros below a run of ones leaves one less than a power of two.
                    let below = on.op_with(Sub, a, 1);
                    let filled = on.or(a, below);
                    single = on.op_with(Add, filled, 1);
                }
                let is_single = on.apply(Operator::AtMostOneBit, 1, &[single]);
                let is_nonzero = on.test_with(Ne, a, 0);
                on.and(is_single, is_nonzero)
            }
            Predicate::MaskedIsZero => {
                let masked = on.and(a, b);
                on.test_with(Eq, masked, 0)
            }
            Predicate::Fits { op, signed } => on.fits(op, signed, a, b),
            Predicate::Uses(_) | Predicate::Constant | Predicate::Has(_) => {
                unreachable!("the caller looks at the code")
            }
        }
    }
}
