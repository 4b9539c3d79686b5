//! The instructions that rules are about, and what they compute.

use crate::analysis::Facts;
use crate::ir::{BinaryOp, CastOp, Condition, Flags, Intrinsic, Op, Type};
use crate::prove::words::{Algebra, Expander, Known, Numbers, Operator};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Opcode {
    Binary(BinaryOp),
    Compare(Condition),
    /// An `icmp` whose condition is the rule's variable of this number.
    AnyCompare(u8),
    /// `trunc`, `zext` or `sext`.
    Cast(CastOp),
    ZExtOrTrunc,
    Select,
    Intrinsic(Intrinsic),
}

const INTRINSICS: [Intrinsic; 12] = {
    use Intrinsic::*;
    [SMin, SMax, UMin, UMax, Abs, CtPop, Ctlz, Cttz, BSwap, BitReverse, Fshl, Fshr]
};

pub(super) const FLAGS: [(&str, Flags); 6] = [
    ("nuw", Flags::NUW),
    ("nsw", Flags::NSW),
    ("exact", Flags::EXACT),
    ("disjoint", Flags::DISJOINT),
    ("nneg", Flags::NNEG),
    ("samesign", Flags::SAMESIGN),
];

impl Opcode {
    /// How many concrete opcodes there are.
    pub(super) const COUNT: u32 = 27 + INTRINSICS.len() as u32;

    /// The opcode of an operation on integers, if rules can name it.
    pub(crate) fn of(op: &Op) -> Option<Opcode> {
        Some(match *op {
            Op::Binary(op) => Opcode::Binary(op),
            Op::Compare(condition) => Opcode::Compare(condition),
            Op::Cast(op @ (CastOp::Trunc | CastOp::ZExt | CastOp::SExt), _) => Opcode::Cast(op),
            Op::Select => Opcode::Select,
            Op::Intrinsic(function) if INTRINSICS.contains(&function) => {
                Opcode::Intrinsic(function)
            }
            _ => return None,
        })
    }

    /// The operation of a concrete opcode whose result is a `ty`.
    pub(crate) fn op(self, ty: Type) -> Op {
        match self {
            Opcode::Binary(op) => Op::Binary(op),
            Opcode::Compare(condition) => Op::Compare(condition),
            Opcode::Cast(op) => Op::Cast(op, ty),
            Opcode::Select => Op::Select,
            Opcode::Intrinsic(function) => Op::Intrinsic(function),
            Opcode::AnyCompare(_) | Opcode::ZExtOrTrunc => unreachable!("a match settles these"),
        }
    }

    /// The opcode of this name. That of `icmp` still lacks its condition.
    pub(super) fn named(name: &str) -> Option<Opcode> {
        Some(match name {
            "icmp" => Opcode::AnyCompare(0),
            "select" => Opcode::Select,
            "trunc" => Opcode::Cast(CastOp::Trunc),
            "zext" => Opcode::Cast(CastOp::ZExt),
            "sext" => Opcode::Cast(CastOp::SExt),
            "ZExtOrTrunc" => Opcode::ZExtOrTrunc,
            _ => match name.parse() {
                Ok(op) => Opcode::Binary(op),
                Err(_) => Opcode::of(&Op::Intrinsic(name.parse().ok()?))?,
            },
        })
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Opcode::Binary(op) => op.into(),
            Opcode::Compare(_) | Opcode::AnyCompare(_) => "icmp",
            Opcode::Cast(op) => op.into(),
            Opcode::ZExtOrTrunc => "ZExtOrTrunc",
            Opcode::Select => "select",
            Opcode::Intrinsic(function) => function.into(),
        }
    }

    pub(crate) fn arity(self) -> usize {
        match self {
            Opcode::Binary(_) | Opcode::Compare(_) | Opcode::AnyCompare(_) => 2,
            Opcode::Cast(_) | Opcode::ZExtOrTrunc => 1,
            Opcode::Select => 3,
            Opcode::Intrinsic(function) => function.arity(),
        }
    }

    pub(super) fn allowed_flags(self) -> Flags {
        use BinaryOp::*;
        match self {
            Opcode::Binary(Add | Sub | Mul | Shl) | Opcode::Cast(CastOp::Trunc) => {
                Flags::NSW | Flags::NUW
            }
            Opcode::Binary(UDiv | SDiv | LShr | AShr) => Flags::EXACT,
            Opcode::Binary(Or) => Flags::DISJOINT,
            Opcode::Cast(CastOp::ZExt) => Flags::NNEG,
            Opcode::Compare(_) | Opcode::AnyCompare(_) => Flags::SAMESIGN,
            _ => Flags::empty(),
        }
    }

    pub(crate) fn is_division(self) -> bool {
        matches!(self, Opcode::Binary(op) if op.is_division())
    }

    pub(crate) fn is_shift(self) -> bool {
        matches!(self, Opcode::Binary(BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr))
    }

    /// The opcode that gives the same on swapped operands.
    pub(crate) fn mirrored(self) -> Option<Opcode> {
        match self {
            Opcode::Compare(condition) => Some(Opcode::Compare(condition.swapped())),
            Opcode::Binary(op) => op.is_commutative().then_some(self),
            Opcode::Intrinsic(function) => Op::Intrinsic(function).is_commutative().then_some(self),
            _ => None,
        }
    }

    /// The concrete opcodes that this one stands for, as a set.
    pub(crate) fn set(self) -> u64 {
        // The first bit of each kind.
        const COMPARES: usize = <BinaryOp as strum::VariantArray>::VARIANTS.len();
        const CASTS: usize = COMPARES + <Condition as strum::VariantArray>::VARIANTS.len();
        const SELECT: usize = CASTS + 3;
        match self {
            Opcode::Binary(op) => 1 << op as u32,
            Opcode::Compare(condition) => 1 << (COMPARES + condition as usize),
            Opcode::AnyCompare(_) => (1 << CASTS) - (1 << COMPARES),
            Opcode::Cast(CastOp::Trunc) => 0b001 << CASTS,
            Opcode::Cast(CastOp::ZExt) => 0b010 << CASTS,
            Opcode::ZExtOrTrunc => 0b011 << CASTS,
            Opcode::Cast(_) => 0b100 << CASTS,
            Opcode::Select => 1 << SELECT,
            Opcode::Intrinsic(function) => 1 << (SELECT + 1 + function as usize),
        }
    }

    /// The numbers of the bits in [`Opcode::set`].
    pub(super) fn members(self) -> std::ops::RangeInclusive<usize> {
        self.set().trailing_zeros() as usize..=self.set().ilog2() as usize
    }

    /// What holds of the result, unless it is poison.
    pub(crate) fn facts(self, flags: Flags, width: u32, operands: &[Facts]) -> Facts {
        let (a, b) = (operands[0], operands[1 % operands.len()]);
        match self {
            Opcode::Binary(op) => Facts::binary(op, flags, a, b),
            Opcode::Compare(condition) => Facts::compare(condition, a, b)
                .and_then(|holds| Facts::exactly(&holds.into()))
                .unwrap_or(Facts::any(1)),
            Opcode::Cast(op) => a.convert(op, width),
            Opcode::Select => b.join(operands[2]),
            Opcode::Intrinsic(function) => Facts::intrinsic(function, operands).0,
            Opcode::AnyCompare(_) | Opcode::ZExtOrTrunc => Facts::any(width),
        }
    }

    /// The result on constants, which is some number where it would be poison or a trap.
    pub(crate) fn evaluate(self, width: u32, operands: &[Known]) -> Known {
        self.value(&mut Numbers, width, operands)
    }

    /// The result, where it is neither poison nor a trap.
    pub(super) fn value<A: Algebra>(self, on: &mut A, width: u32, operands: &[A::Word]) -> A::Word {
        match self {
            Opcode::Binary(op) => on.apply(Operator::Binary(op), width, operands),
            Opcode::Compare(condition) => on.apply(Operator::Compare(condition), 1, operands),
            Opcode::AnyCompare(_) => unreachable!("the caller picks a condition"),
            Opcode::Cast(op) => on.convert(operands[0], width, op == CastOp::SExt),
            Opcode::ZExtOrTrunc => on.convert(operands[0], width, false),
            Opcode::Select => on.apply(Operator::Select, width, operands),
            Opcode::Intrinsic(function) => function.expand(&mut Expander(on), width, operands)[0],
        }
    }

    /// Whether the promise of one flag is kept.
    pub(super) fn keeps<A: Algebra>(
        self,
        on: &mut A,
        flag: Flags,
        result: A::Word,
        operands: &[A::Word],
    ) -> A::Word {
        let (a, b, signed) = (operands[0], operands[1 % operands.len()], flag == Flags::NSW);
        let (found, wanted) = match self {
            Opcode::Binary(op @ (BinaryOp::UDiv | BinaryOp::SDiv)) => {
                let remainder = if op.is_signed() { BinaryOp::SRem } else { BinaryOp::URem };
                (on.op(remainder, a, b), on.int(on.width(a), 0))
            }
            Opcode::Binary(BinaryOp::LShr | BinaryOp::AShr) => (on.op(BinaryOp::Shl, result, b), a),
            Opcode::Binary(BinaryOp::Or) => (on.and(a, b), on.int(on.width(a), 0)),
            Opcode::Binary(op) => return on.fits(op, signed, a, b),
            Opcode::Cast(CastOp::Trunc) => (on.convert(result, on.width(a), signed), a),
            Opcode::Cast(_) => (on.is_negative(a), on.truth(false)),
            _ => (on.is_negative(a), on.is_negative(b)),
        };
        on.test(Condition::Eq, found, wanted)
    }
}
