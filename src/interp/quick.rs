//! Shortcuts for the usual case of operations on scalars of up to 64 bits.
//!
//! A shortcut sees only defined operands, and gives up wherever the result might be poison, a trap
//! or a NaN. The evaluator then decides, and a property test holds the two together.

use super::image::narrow_width;
use crate::ir::eval::float::accepts;
use crate::ir::{
    BinaryOp, CastOp, Condition, Flags, FloatCondition, FloatKind, FloatOp, Graph, Intrinsic, Node,
    Op, Type, TypeKind, Types,
};

type Shortcut = fn(Shape, u64, u64) -> Option<u64>;

#[derive(Clone, Copy)]
pub(super) struct Quick {
    shortcut: Shortcut,
    shape: Shape,
}

#[derive(Clone, Copy)]
struct Shape {
    /// The bits of a word that the operands leave unused, and the result.
    spare: u8,
    result_spare: u8,
    flags: Flags,
    condition: FloatCondition,
}

impl Quick {
    /// The shortcut for a node with one output and one or two operands, if there is one.
    pub fn of(graph: &Graph, node: Node) -> Option<Quick> {
        let (types, op, flags) = (graph.types(), graph.op(node)?, graph.flags(node));
        let (from, to) = (graph.ty(graph.inputs(node).next()?), graph.ty(graph.output(node, 0)));
        let spare = |ty: Type| narrow_width(types, ty).map(|width| 64 - width as u8);
        let condition =
            if let Op::FloatCompare(condition) = *op { condition } else { FloatCondition::True };
        let shape = Shape { spare: spare(from)?, result_spare: spare(to)?, flags, condition };
        let shortcut = match *op {
            Op::Binary(op) => binary(op),
            Op::Compare(_) if flags.contains(Flags::SAMESIGN) => return None,
            Op::Compare(condition) => compare(condition),
            Op::Intrinsic(function) => intrinsic(function)?,
            Op::Cast(op, _) if let Some(shortcut) = resize(op) => shortcut,
            _ if graph.flushes_denormals(node) => return None,
            _ => match (float_kind(types, from).or(float_kind(types, to))?, op) {
                (FloatKind::Float, Op::Cast(CastOp::FpExt, _)) => {
                    |_, a, _| double::result(single::operand(a)?.into())
                }
                (FloatKind::Double, Op::Cast(CastOp::FpTrunc, _)) if shape.result_spare == 32 => {
                    |_, a, _| single::result(double::operand(a)? as f32)
                }
                (FloatKind::Float, _) => single::shortcut(op)?,
                (FloatKind::Double, _) => double::shortcut(op)?,
                _ => return None,
            },
        };
        Some(Quick { shortcut, shape })
    }

    #[inline]
    pub fn apply(self, a: u64, b: u64) -> Option<u64> {
        Some((self.shortcut)(self.shape, a, b)? & u64::MAX >> self.shape.result_spare)
    }
}

impl Shape {
    /// The operand at the top of a word, where the host's own arithmetic overflows when it does.
    fn raised(self, a: u64) -> u64 {
        a << self.spare
    }

    fn signed(self, a: u64) -> i64 {
        self.raised(a) as i64 >> self.spare
    }

    fn amount(self, b: u64) -> Option<u64> {
        (b < 64 - u64::from(self.spare)).then_some(b)
    }

    /// `result`, unless `flag` is set and its promise is `broken`.
    fn unless(self, flag: Flags, broken: bool, result: u64) -> Option<u64> {
        (!(broken && self.flags.contains(flag))).then_some(result)
    }

    fn wrapping(self, result: u64, unsigned: Option<u64>, signed: Option<i64>) -> Option<u64> {
        self.unless(
            Flags::NUW,
            unsigned.is_none(),
            self.unless(Flags::NSW, signed.is_none(), result)?,
        )
    }

    fn product(self, a: u64, b: u64) -> Option<u64> {
        let signed = (self.raised(a) as i64).checked_mul(self.signed(b));
        self.wrapping(a.wrapping_mul(b), self.raised(a).checked_mul(b), signed)
    }

    /// The quotient and remainder. Dividing by -1 can trap, and is left to the evaluator.
    fn divide(self, a: u64, b: u64) -> Option<(u64, u64)> {
        let (a, b) = (self.signed(a), Some(self.signed(b)).filter(|b| !(-1..=0).contains(b))?);
        Some(((a / b) as u64, (a % b) as u64))
    }
}

fn binary(op: BinaryOp) -> Shortcut {
    match op {
        BinaryOp::Add => |s, a, b| {
            let (x, y) = (s.raised(a), s.raised(b));
            s.wrapping(a.wrapping_add(b), x.checked_add(y), (x as i64).checked_add(y as i64))
        },
        BinaryOp::Sub => |s, a, b| {
            let (x, y) = (s.raised(a), s.raised(b));
            s.wrapping(a.wrapping_sub(b), x.checked_sub(y), (x as i64).checked_sub(y as i64))
        },
        BinaryOp::Mul => Shape::product,
        BinaryOp::UDiv => |s, a, b| s.unless(Flags::EXACT, a.checked_rem(b)? != 0, a / b),
        BinaryOp::URem => |_, a, b| a.checked_rem(b),
        BinaryOp::SDiv => {
            |s, a, b| s.divide(a, b).and_then(|(q, r)| s.unless(Flags::EXACT, r != 0, q))
        }
        BinaryOp::SRem => |s, a, b| s.divide(a, b).map(|(_, remainder)| remainder),
        BinaryOp::Shl => |s, a, b| {
            let (x, by) = (s.raised(a), s.amount(b)?);
            let result = s.unless(Flags::NUW, x << by >> by != x, a << by)?;
            s.unless(Flags::NSW, (x << by) as i64 >> by != x as i64, result)
        },
        BinaryOp::LShr => |s, a, b| s.unless(Flags::EXACT, a >> s.amount(b)? << b != a, a >> b),
        BinaryOp::AShr => {
            |s, a, b| s.unless(Flags::EXACT, a >> s.amount(b)? << b != a, (s.signed(a) >> b) as u64)
        }
        BinaryOp::And => |_, a, b| Some(a & b),
        BinaryOp::Or => |s, a, b| s.unless(Flags::DISJOINT, a & b != 0, a | b),
        BinaryOp::Xor => |_, a, b| Some(a ^ b),
    }
}

fn compare(condition: Condition) -> Shortcut {
    match condition {
        Condition::Eq => |_, a, b| Some((a == b).into()),
        Condition::Ne => |_, a, b| Some((a != b).into()),
        Condition::Ult => |_, a, b| Some((a < b).into()),
        Condition::Ule => |_, a, b| Some((a <= b).into()),
        Condition::Ugt => |_, a, b| Some((a > b).into()),
        Condition::Uge => |_, a, b| Some((a >= b).into()),
        Condition::Slt => |s, a, b| Some((s.signed(a) < s.signed(b)).into()),
        Condition::Sle => |s, a, b| Some((s.signed(a) <= s.signed(b)).into()),
        Condition::Sgt => |s, a, b| Some((s.signed(a) > s.signed(b)).into()),
        Condition::Sge => |s, a, b| Some((s.signed(a) >= s.signed(b)).into()),
    }
}

fn intrinsic(function: Intrinsic) -> Option<Shortcut> {
    Some(match function {
        Intrinsic::SMin => |s, a, b| Some(s.signed(a).min(s.signed(b)) as u64),
        Intrinsic::SMax => |s, a, b| Some(s.signed(a).max(s.signed(b)) as u64),
        Intrinsic::UMin => |_, a, b| Some(a.min(b)),
        Intrinsic::UMax => |_, a, b| Some(a.max(b)),
        Intrinsic::Abs => |s, a, _| Some((s.raised(a) as i64).checked_abs()? as u64 >> s.spare),
        Intrinsic::CtPop => |_, a, _| Some(a.count_ones().into()),
        Intrinsic::Ctlz => |s, a, _| (a != 0).then(|| s.raised(a).leading_zeros().into()),
        Intrinsic::Cttz => |_, a, _| (a != 0).then(|| a.trailing_zeros().into()),
        Intrinsic::BSwap => |s, a, _| Some(s.raised(a).swap_bytes()),
        Intrinsic::BitReverse => |s, a, _| Some(s.raised(a).reverse_bits()),
        _ => return None,
    })
}

fn resize(op: CastOp) -> Option<Shortcut> {
    use CastOp::*;
    Some(match op {
        Trunc => |s, a, _| {
            let kept = a << s.result_spare;
            let result = s.unless(Flags::NUW, kept >> s.result_spare != a, a)?;
            s.unless(Flags::NSW, kept as i64 >> s.result_spare != s.signed(a), result)
        },
        ZExt => |s, a, _| s.unless(Flags::NNEG, s.signed(a) < 0, a),
        SExt => |s, a, _| Some(s.signed(a) as u64),
        PtrToInt | PtrToAddr | IntToPtr | BitCast | AddrSpaceCast => |_, a, _| Some(a),
        _ => return None,
    })
}

fn float_kind(types: &Types, ty: Type) -> Option<FloatKind> {
    if let TypeKind::Float(kind) = *types.kind(ty) { Some(kind) } else { None }
}

/// The shortcuts for one of the host's float types. They deal only in finite numbers.
macro_rules! floats {
    ($module:ident, $float:ty) => {
        mod $module {
            use super::*;

            pub fn operand(bits: u64) -> Option<$float> {
                Some(<$float>::from_bits(bits as _)).filter(|x| x.is_finite())
            }

            pub fn result(x: $float) -> Option<u64> {
                x.is_finite().then(|| x.to_bits().into())
            }

            pub fn shortcut(op: &Op) -> Option<Shortcut> {
                Some(match op {
                    Op::Float(FloatOp::FAdd) => |_, a, b| result(operand(a)? + operand(b)?),
                    Op::Float(FloatOp::FSub) => |_, a, b| result(operand(a)? - operand(b)?),
                    Op::Float(FloatOp::FMul) => |_, a, b| result(operand(a)? * operand(b)?),
                    Op::Float(FloatOp::FDiv) => |_, a, b| result(operand(a)? / operand(b)?),
                    Op::FloatNeg => |_, a, _| result(-operand(a)?),
                    Op::FloatCompare(_) => |s, a, b| {
                        let order = operand(a)?.partial_cmp(&operand(b)?);
                        Some(accepts(s.condition, order).into())
                    },
                    Op::Cast(CastOp::SiToFp, _) => |s, a, _| result(s.signed(a) as $float),
                    Op::Cast(CastOp::UiToFp, _) => {
                        |s, a, _| s.unless(Flags::NNEG, s.signed(a) < 0, result(a as $float)?)
                    }
                    Op::Cast(CastOp::FpToSi, _) => |s, a, _| {
                        let (whole, limit) = (operand(a)? as i64, i64::MAX >> s.result_spare);
                        (-limit < whole && whole < limit).then_some(whole as u64)
                    },
                    _ => return None,
                })
            }
        }
    };
}

floats!(single, f32);
floats!(double, f64);
