//! The functions of `math.h` that are operations, and the calls that stand for them.

use strum::{Display, EnumString, IntoStaticStr};

use super::{CastOp, FloatOp, Op, Type};

/// A pure function on floats of one type, named as LLVM's intrinsic or else as in C.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Display, EnumString, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
#[allow(missing_docs, reason = "these are C's and LLVM's functions of the same names")]
#[non_exhaustive]
pub enum Math {
    Sqrt,
    Fma,
    Fabs,
    CopySign,
    MinNum,
    MaxNum,
    Minimum,
    Maximum,
    Floor,
    Ceil,
    Trunc,
    Round,
    RoundEven,
    /// Its second operand is an `i32`.
    Ldexp,
    Exp,
    Exp2,
    Exp10,
    Expm1,
    Log,
    Log2,
    Log10,
    Log1p,
    Pow,
    Cbrt,
    Sinh,
    Cosh,
    Tanh,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Atan2,
    Hypot,
}

impl Math {
    /// The number of operands.
    pub fn arity(self) -> usize {
        use Math::*;
        match self {
            Fma => 3,
            CopySign | MinNum | MaxNum | Minimum | Maximum | Ldexp | Pow | Atan2 | Hypot => 2,
            _ => 1,
        }
    }

    /// Whether every version of LLVM that rivus reads has an intrinsic for it.
    pub(crate) fn is_intrinsic(self) -> bool {
        use Math::*;
        !matches!(self, Ldexp | Exp10 | Expm1 | Log1p | Cbrt | Sinh | Cosh | Tanh)
            && !matches!(self, Tan | Asin | Acos | Atan | Atan2 | Hypot)
    }
}

/// A function of the library that is one or two operations on floats.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum MathCall {
    Plain(Math),
    Remainder,
    /// A product and a sum, each rounded.
    MultiplyAdd,
    /// A power whose exponent is an integer.
    WholePower,
    /// The integer that this rounding gives.
    Rounded(Math),
}

impl MathCall {
    /// The function of C or of LLVM that has this name.
    pub(crate) fn named(name: &str) -> Option<MathCall> {
        match name.strip_prefix("llvm.") {
            Some(intrinsic) => MathCall::of_stem(intrinsic.split('.').next()?),
            None => {
                let stem = name
                    .strip_prefix("__")
                    .and_then(|it| it.strip_suffix("_finite"))
                    .unwrap_or(name);
                // Those are no functions of C, so a program may have its own.
                let is_free = |stem: &&str| {
                    !matches!(
                        *stem,
                        "minimum" | "maximum" | "minnum" | "maxnum" | "powi" | "fmuladd"
                    )
                };
                [Some(stem), stem.strip_suffix('f')]
                    .into_iter()
                    .flatten()
                    .filter(is_free)
                    .find_map(MathCall::of_stem)
            }
        }
    }

    fn of_stem(stem: &str) -> Option<MathCall> {
        Some(match stem {
            "fmod" => MathCall::Remainder,
            "fmuladd" => MathCall::MultiplyAdd,
            "powi" => MathCall::WholePower,
            "lround" | "llround" => MathCall::Rounded(Math::Round),
            "lrint" | "llrint" => MathCall::Rounded(Math::RoundEven),
            "rint" | "nearbyint" => MathCall::Plain(Math::RoundEven),
            "fmin" => MathCall::Plain(Math::MinNum),
            "fmax" => MathCall::Plain(Math::MaxNum),
            "scalbn" => MathCall::Plain(Math::Ldexp),
            _ => MathCall::Plain(stem.parse().ok()?),
        })
    }

    /// Whether these are the types of its operands and its result, given that the first is a float.
    pub(crate) fn takes(self, operands: &[Type], result: Type) -> bool {
        let Some(&float) = operands.first() else { return false };
        match self {
            MathCall::Rounded(_) => operands.len() == 1 && matches!(result, Type::I32 | Type::I64),
            _ if result != float => false,
            MathCall::Plain(Math::Ldexp) | MathCall::WholePower => operands == [float, Type::I32],
            MathCall::Plain(function) => operands == vec![float; function.arity()],
            MathCall::Remainder => operands == [float; 2],
            MathCall::MultiplyAdd => operands == [float; 3],
        }
    }

    /// Its result, of that type, from operations that `apply` does.
    pub(crate) fn spell<V: Clone>(
        self,
        operands: &[V],
        result: Type,
        mut apply: impl FnMut(Op, &[V]) -> V,
    ) -> V {
        match self {
            MathCall::Plain(function) => apply(Op::Math(function), operands),
            MathCall::Remainder => apply(Op::Float(FloatOp::FRem), operands),
            MathCall::MultiplyAdd => {
                let product = apply(Op::Float(FloatOp::FMul), &operands[..2]);
                apply(Op::Float(FloatOp::FAdd), &[product, operands[2].clone()])
            }
            MathCall::WholePower => {
                let exponent = apply(Op::Cast(CastOp::SiToFp, result), &operands[1..]);
                apply(Op::Math(Math::Pow), &[operands[0].clone(), exponent])
            }
            MathCall::Rounded(function) => {
                let whole = apply(Op::Math(function), operands);
                apply(Op::Cast(CastOp::FpToSi, result), &[whole])
            }
        }
    }
}
