//! The operations of simple nodes. They mean what they mean in LLVM; `eval` spells that out.

use strum::{Display, EnumString, IntoStaticStr, VariantArray};

use super::{Constant, Hardware, Int, Intrinsic, Math, Name, Type};

/// What a simple node does. Each variant gives its operands and, after the arrow, its outputs.
///
/// States always come last, memory before I/O. `anchor?` is an optional I/O state that only holds
/// the node back. Arithmetic, comparisons, casts and `select` also work on vectors, lane by lane.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Op {
    /// `-> constant`.
    Const(Type, Constant),
    /// `a, b -> result`; a division or remainder takes `a, b, anchor?`.
    Binary(BinaryOp),
    /// `a, b -> i1`, on integers or pointers.
    Compare(Condition),
    /// `a, b -> result`.
    Float(FloatOp),
    /// `a -> -a`.
    FloatNeg,
    /// `a, b -> i1`.
    FloatCompare(FloatCondition),
    /// `a -> result` of the given type.
    Cast(CastOp, Type),
    /// `condition, if_true, if_false -> result`.
    Select,
    /// `a -> a`, or some fixed value if `a` is poison or undefined.
    Freeze,
    /// A pure integer function; see each for its operands.
    Intrinsic(Intrinsic),
    /// `operands... -> result`: a function of `math.h`.
    Math(Math),
    /// `i64 -> i64`: a signed number over 2^`by`, rounded up or down. It is poison unless that fits
    /// in so many `bits`.
    Rescale {
        /// How many low bits go.
        by: u8,
        /// How many are left at most.
        bits: u8,
    },
    /// `integer -> predicate`.
    Match(Box<MatchTable>),
    /// `base, indices... -> pointer`: LLVM's `getelementptr` on elements of the given type.
    Gep(Type),
    /// `elements... -> aggregate`: an array, vector or struct of the given type.
    Aggregate(Type),
    /// `aggregate -> part`, at this path of indices.
    Extract(Box<[u32]>),
    /// `aggregate, part -> aggregate`, at this path of indices.
    Insert(Box<[u32]>),
    /// `vector, index -> lane`.
    ExtractLane,
    /// `vector, lane, index -> vector`.
    InsertLane,
    /// `a, b -> vector` of the given type. Each lane names a lane of `a` then `b`, or is poison.
    Shuffle(Type, Box<[Option<u32>]>),
    /// `-> pointer` to a fresh, uninitialized `ty` that lives until the function returns, or
    /// `count, mem -> pointer, mem` for an array whose length is known only at run time.
    Alloca {
        /// What is allocated.
        ty: Type,
        /// The alignment in bytes.
        align: u32,
    },
    /// `pointer, mem, anchor? -> value, mem`, or `pointer, mem, io -> value, mem, io` if ordered.
    Load(Type, Access),
    /// `pointer, value, mem, anchor? -> mem`, or `pointer, value, mem, io -> mem, io` if ordered.
    Store(Access),
    /// `to, from, length, mem, anchor? -> mem`; threads the I/O state if volatile.
    MemCopy {
        /// Whether the ranges may overlap, as for `memmove`.
        overlap: bool,
        /// Whether the accesses are volatile.
        volatile: bool,
    },
    /// `to, byte, length, mem, anchor? -> mem`; threads the I/O state if volatile.
    MemSet {
        /// Whether the accesses are volatile.
        volatile: bool,
    },
    /// `pointer, value, mem, io -> old, mem, io`.
    AtomicRmw(RmwOp, Access),
    /// `pointer, expected, new, mem, io -> old, i1, mem, io`.
    CompareExchange {
        /// The access when the exchange happens.
        access: Access,
        /// The ordering when it does not.
        failure: Ordering,
        /// Whether it may fail for no reason.
        weak: bool,
    },
    /// `mem, io -> mem, io`.
    Fence(Ordering),
    /// `list, mem, io -> value, mem, io`: the next variadic argument.
    VaArg(Type),
    /// `callee, arguments..., mem, io -> result?, mem, io`, with this function type. A state that
    /// the callee does not need may be [`Constant::Undef`], and its output unused.
    Call(Type),
    /// `operands..., mem, io -> result?, mem, io`: an operation known only by its text, such as
    /// inline assembly. It may do whatever a call may.
    Opaque(Name, Option<Type>),
    /// `mem -> mem...`: this many states for parts of memory that do not overlap.
    Split(u32),
    /// `mem... -> mem`, after all of them.
    Join,
    /// `io -> io`. Does nothing, but visibly: it keeps a loop that may never end.
    Progress,
    /// `io -> io`. A correct program never gets here.
    Unreachable,
    /// A part of an elastic circuit. [`Op::name`] tells which, and the `.rvsdg` text has the rest.
    Hardware(Hardware),
}

impl Op {
    /// An integer constant of type `ty`.
    pub fn int(ty: Type, value: Int) -> Op {
        Op::Const(ty, Constant::Bits(value))
    }

    /// The operation's name in messages and in the `.rvsdg` text.
    pub fn name(&self) -> &'static str {
        match self {
            Op::Const(..) => "const",
            Op::Binary(op) => op.into(),
            Op::Compare(_) => "icmp",
            Op::Float(op) => op.into(),
            Op::FloatNeg => "fneg",
            Op::FloatCompare(_) => "fcmp",
            Op::Cast(op, _) => op.into(),
            Op::Select => "select",
            Op::Freeze => "freeze",
            Op::Intrinsic(function) => function.into(),
            Op::Math(_) => "math",
            Op::Rescale { .. } => "rescale",
            Op::Match(_) => "match",
            Op::Gep(_) => "gep",
            Op::Aggregate(_) => "aggregate",
            Op::Extract(_) => "extract",
            Op::Insert(_) => "insert",
            Op::ExtractLane => "extractlane",
            Op::InsertLane => "insertlane",
            Op::Shuffle(..) => "shuffle",
            Op::Alloca { .. } => "alloca",
            Op::Load(..) => "load",
            Op::Store(_) => "store",
            Op::MemCopy { overlap: false, .. } => "memcpy",
            Op::MemCopy { overlap: true, .. } => "memmove",
            Op::MemSet { .. } => "memset",
            Op::AtomicRmw(..) => "atomicrmw",
            Op::CompareExchange { .. } => "cmpxchg",
            Op::Fence(_) => "fence",
            Op::VaArg(_) => "va_arg",
            Op::Call(_) => "call",
            Op::Opaque(..) => "opaque",
            Op::Split(_) => "split",
            Op::Join => "join",
            Op::Progress => "progress",
            Op::Unreachable => "unreachable",
            Op::Hardware(op) => op.name(),
        }
    }

    /// Whether the outputs depend on the operands alone, and nothing else happens. A division is
    /// pure although it can trap; see [`Graph::is_speculatable`](super::Graph::is_speculatable).
    pub fn is_pure(&self) -> bool {
        use Op::*;
        matches!(self, Const(..) | Binary(_) | Compare(_) | Cast(..) | Select | Freeze | Match(_))
            || matches!(self, Float(_) | FloatNeg | FloatCompare(_) | Intrinsic(_) | Gep(_))
            || matches!(self, Math(_) | Rescale { .. } | Aggregate(_) | Extract(_) | Insert(_))
            || matches!(self, ExtractLane | InsertLane | Shuffle(..))
            || matches!(self, Hardware(op) if op.is_logic())
    }

    /// Whether the two operands can be exchanged.
    pub fn is_commutative(&self) -> bool {
        use Intrinsic::{SMax, SMin, UMax, UMin};
        match self {
            Op::Binary(op) => op.is_commutative(),
            Op::Compare(condition) => condition.swapped() == *condition,
            Op::Float(op) => matches!(op, FloatOp::FAdd | FloatOp::FMul),
            Op::Intrinsic(function) => matches!(function, SMin | SMax | UMin | UMax),
            Op::Hardware(op) => matches!(op, Hardware::Product(_)),
            _ => false,
        }
    }

    /// The type that the operation holds, if its operands do not tell all.
    pub(crate) fn stated_type(&mut self) -> Option<&mut Type> {
        match self {
            Op::Const(ty, _)
            | Op::Cast(_, ty)
            | Op::Gep(ty)
            | Op::Aggregate(ty)
            | Op::Shuffle(ty, _)
            | Op::Alloca { ty, .. }
            | Op::Load(ty, _)
            | Op::VaArg(ty)
            | Op::Call(ty)
            | Op::Opaque(_, Some(ty)) => Some(ty),
            Op::Match(table) => Some(&mut table.ty),
            Op::Hardware(op) => op.stated_type(),
            _ => None,
        }
    }

    /// Whether an I/O state among the operands is only an anchor.
    pub(crate) fn takes_anchor(&self) -> bool {
        match self {
            Op::Binary(op) => op.is_division(),
            Op::Load(_, access) | Op::Store(access) => !access.is_ordered(),
            Op::MemCopy { volatile, .. } | Op::MemSet { volatile } => !volatile,
            _ => false,
        }
    }
}

/// Integer arithmetic.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs, reason = "these are LLVM's instructions of the same names")]
pub enum BinaryOp {
    Add,
    Sub,
    Mul,
    UDiv,
    SDiv,
    URem,
    SRem,
    Shl,
    LShr,
    AShr,
    And,
    Or,
    Xor,
}

impl BinaryOp {
    /// Whether this is a division or remainder, which can trap.
    pub fn is_division(self) -> bool {
        matches!(self, Self::UDiv | Self::SDiv | Self::URem | Self::SRem)
    }

    /// Whether the operands can be exchanged. These operations are also the associative ones.
    pub fn is_commutative(self) -> bool {
        matches!(self, Self::Add | Self::Mul | Self::And | Self::Or | Self::Xor)
    }

    /// Whether the operands are read as signed.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::SDiv | Self::SRem | Self::AShr)
    }
}

/// A comparison of integers or pointers.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs, reason = "these are LLVM's conditions of the same names")]
pub enum Condition {
    Eq,
    Ne,
    Ult,
    Ule,
    Ugt,
    Uge,
    Slt,
    Sle,
    Sgt,
    Sge,
}

impl Condition {
    /// The condition that holds of `b, a` when this one holds of `a, b`.
    pub fn swapped(self) -> Condition {
        use Condition::*;
        match self {
            Eq | Ne => self,
            Ult => Ugt,
            Ule => Uge,
            Ugt => Ult,
            Uge => Ule,
            Slt => Sgt,
            Sle => Sge,
            Sgt => Slt,
            Sge => Sle,
        }
    }

    /// The condition that holds when this one does not.
    pub fn negated(self) -> Condition {
        use Condition::*;
        match self {
            Eq => Ne,
            Ne => Eq,
            Ult => Uge,
            Ule => Ugt,
            Ugt => Ule,
            Uge => Ult,
            Slt => Sge,
            Sle => Sgt,
            Sgt => Sle,
            Sge => Slt,
        }
    }

    /// The same order, on unsigned numbers.
    pub(crate) fn unsigned(self) -> Condition {
        use Condition::*;
        match self {
            Slt => Ult,
            Sle => Ule,
            Sgt => Ugt,
            Sge => Uge,
            other => other,
        }
    }

    /// Whether the operands are read as signed.
    pub fn is_signed(self) -> bool {
        matches!(self, Self::Slt | Self::Sle | Self::Sgt | Self::Sge)
    }

    /// Whether the condition holds of operands in this order.
    pub fn holds(self, order: std::cmp::Ordering) -> bool {
        use Condition::*;
        match self {
            Eq => order.is_eq(),
            Ne => order.is_ne(),
            Ult | Slt => order.is_lt(),
            Ule | Sle => order.is_le(),
            Ugt | Sgt => order.is_gt(),
            Uge | Sge => order.is_ge(),
        }
    }
}

/// Floating-point arithmetic.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs, reason = "these are LLVM's instructions of the same names")]
pub enum FloatOp {
    FAdd,
    FSub,
    FMul,
    FDiv,
    FRem,
}

/// A comparison of floats. As a number, bits 0 to 3 accept equal, greater, less and unordered.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs, reason = "these are LLVM's conditions of the same names")]
pub enum FloatCondition {
    False,
    Oeq,
    Ogt,
    Oge,
    Olt,
    Ole,
    One,
    Ord,
    Uno,
    Ueq,
    Ugt,
    Uge,
    Ult,
    Ule,
    Une,
    True,
}

impl FloatCondition {
    pub(crate) fn accepts_nan(self) -> bool {
        self as u8 & FloatCondition::Uno as u8 != 0
    }

    /// The condition that holds when this one does not.
    pub(crate) fn negated(self) -> FloatCondition {
        FloatCondition::VARIANTS[FloatCondition::True as usize ^ self as usize]
    }
}

/// A conversion.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, IntoStaticStr, VariantArray,
)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs, reason = "these are LLVM's instructions of the same names")]
#[non_exhaustive]
pub enum CastOp {
    Trunc,
    ZExt,
    SExt,
    FpTrunc,
    FpExt,
    FpToUi,
    FpToSi,
    UiToFp,
    SiToFp,
    PtrToInt,
    PtrToAddr,
    IntToPtr,
    BitCast,
    AddrSpaceCast,
}

impl CastOp {
    /// What makes an integer of `to` bits from one of `from`, unless they are as wide.
    pub(crate) fn resizing(from: u32, to: u32, signed: bool) -> Option<CastOp> {
        let extension = if signed { CastOp::SExt } else { CastOp::ZExt };
        (from != to).then_some(if from > to { CastOp::Trunc } else { extension })
    }
}

/// What an atomic read-modify-write does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs, reason = "these are LLVM's operations of the same names")]
#[non_exhaustive]
pub enum RmwOp {
    Xchg,
    Add,
    Sub,
    And,
    Nand,
    Or,
    Xor,
    Max,
    Min,
    UMax,
    UMin,
    FAdd,
    FSub,
    FMax,
    FMin,
}

/// The ordering of an atomic access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString)]
#[strum(serialize_all = "snake_case")]
#[allow(missing_docs, reason = "these are LLVM's orderings of the same names")]
pub enum Ordering {
    Unordered,
    Monotonic,
    Acquire,
    Release,
    AcqRel,
    SeqCst,
}

/// How memory is accessed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Access {
    /// The alignment in bytes.
    pub align: u32,
    /// Whether the access is itself an effect.
    pub volatile: bool,
    /// The ordering, if the access is atomic.
    pub atomic: Option<Ordering>,
}

impl Access {
    /// An access that is neither volatile nor atomic.
    pub fn plain(align: u32) -> Access {
        Access { align, volatile: false, atomic: None }
    }

    /// Whether the access is volatile or atomic, and so keeps its place among other effects.
    pub fn is_ordered(self) -> bool {
        self.volatile || self.atomic.is_some()
    }
}

/// Which arm each integer picks.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct MatchTable {
    /// The predicate's type.
    pub ty: Type,
    /// Distinct integers, each with its arm.
    pub cases: Vec<(Int, u32)>,
    /// The arm of every other integer.
    pub default: u32,
}

impl MatchTable {
    /// The arm that `key` picks.
    pub fn arm(&self, key: &Int) -> u32 {
        self.cases.iter().find(|(case, _)| case == key).map_or(self.default, |&(_, arm)| arm)
    }
}

bitflags::bitflags! {
    /// Promises about a simple node. A broken one gives poison, so dropping any is always sound.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u32 {
        /// The address stays inside its object.
        const INBOUNDS = 1;
        /// The address does not wrap when the offset is read as signed.
        const NUSW = 1 << 1;
        /// No unsigned wrap.
        const NUW = 1 << 2;
        /// No signed wrap.
        const NSW = 1 << 3;
        /// A division or right shift loses nothing.
        const EXACT = 1 << 4;
        /// The operands of an `or` share no set bit.
        const DISJOINT = 1 << 5;
        /// The operand of an unsigned conversion is not negative.
        const NNEG = 1 << 6;
        /// The operands of a comparison have the same sign.
        const SAMESIGN = 1 << 7;
        /// Float operations may be reassociated.
        const REASSOC = 1 << 8;
        /// No NaN.
        const NNAN = 1 << 9;
        /// No infinity.
        const NINF = 1 << 10;
        /// The sign of zero does not matter.
        const NSZ = 1 << 11;
        /// A division may use the reciprocal.
        const ARCP = 1 << 12;
        /// Float operations may be fused.
        const CONTRACT = 1 << 13;
        /// Float functions may be approximated.
        const AFN = 1 << 14;
        /// The operand of `abs` is not the least integer, or that of `ctlz` or `cttz` is not 0.
        const REGULAR = 1 << 15;
    }
}
