//! `math.h` and LLVM's float intrinsics, as `arith` defines them.

use rustc_apfloat::ieee::{Double, Single};
use rustc_apfloat::{Float, Round};

use super::{Call, Plain};
use crate::arith::Operation;
use crate::interp::error::{Error, Result};
use crate::interp::image::{Image, Word};
use crate::ir::eval::{Fault, float};
use crate::ir::{
    CastOp, Constant, Flags, FloatKind, Int, Math, MathCall, Op, Type, TypeKind, Types,
};

/// The function that C calls `name`.
pub(super) fn find(name: &str) -> Option<MathCall> {
    MathCall::named(if name == "fabsl" { "fabs" } else { name })
}

/// An operand that is not defined gives a result that is not, since the call may be speculated.
pub(super) fn call(call: &mut Call, function: MathCall) -> Result {
    let (machine, node) = (&*call.machine, call.site.node);
    let (graph, types) = (machine.graph, machine.graph.types());
    let Some(ty) = machine.signature(call.site.ty).result else { return call.mistyped() };
    let given: Vec<(Type, Constant)> =
        machine.arguments(call.site).map(|it| (graph.ty(it), machine.constant(it))).collect();
    let ((lanes, result), operands) =
        (types.lanes(ty), Vec::from_iter(given.iter().map(|it| types.lanes(it.0).1)));
    let kind =
        operands.first().filter(|_| function.takes(&operands, result)).map(|&it| types.kind(it));
    let Some(&TypeKind::Float(kind)) = kind else { return call.mistyped() };
    let compute = |index: u64| {
        let mut known = Vec::new();
        for (ty, whole) in &given {
            match whole.element(types, *ty, index).unwrap_or_else(|| whole.clone()) {
                Constant::Bits(bits) => known.push(Ok(bits)),
                other => return Ok(other),
            }
        }
        let step = |op: Op, known: &[Result<Int, Fault>]| {
            apply(
                types,
                op,
                (kind, operands[0]),
                &known.iter().cloned().collect::<Result<Vec<_>, _>>()?,
            )
        };
        match function.spell(&known, result, step) {
            Err(Fault::Poison) => Ok(Constant::Poison),
            outcome => outcome.map(Constant::Bits).map_err(Error::from),
        }
    };
    let result =
        lanes.map_or_else(|| compute(0), |lanes| (0..lanes.into()).map(compute).collect())?;
    match result.as_bits().filter(|it| it.width() <= 64).and_then(Int::to_u64) {
        Some(bits) => call.machine.set_word(graph.output(node, 0), Word::known(bits)),
        None => call.machine.set_image(node, 0, &Image::of(types, ty, &result)),
    }
    Ok(())
}

/// One step of a function on floats of this kind and type.
fn apply(
    types: &Types,
    op: Op,
    (kind, float): (FloatKind, Type),
    known: &[Int],
) -> Result<Int, Fault> {
    let a = &known[0];
    match op {
        Op::Float(op) => float::arithmetic(op, Flags::empty(), kind, a, &known[1]),
        Op::Cast(CastOp::SiToFp, _) => float::from_integer(kind, a, true),
        Op::Cast(_, to) => float::to_integer(kind, a, types.width(to).unwrap_or(64), true),
        Op::Math(Math::Fabs) if kind != FloatKind::DoubleDouble => {
            Ok(a.resize(a.width() - 1, false).resize(a.width(), false))
        }
        _ => Operation::new(types, &op, Flags::empty(), [float; 2])
            .map(|operation| operation.compute(known))
            .ok_or(Fault::Unsupported("this function on a `long double`")),
    }
}

/// The functions that take several operations.
pub(super) fn find_plain(name: &str) -> Option<Plain> {
    Some(match name {
        "frexp" => frexp::<Double>,
        "frexpf" => frexp::<Single>,
        "modf" => modf::<Double>,
        "modff" => modf::<Single>,
        "fdim" => fdim::<Double>,
        "fdimf" => fdim::<Single>,
        "sincos" => |call| sincos(call, FloatKind::Double),
        "sincosf" => |call| sincos(call, FloatKind::Float),
        _ => return None,
    })
}

fn frexp<F: Float>(call: &mut Call) -> Result<u64> {
    let ([bits, place], mut exponent) = (call.args()?, 0);
    let x = F::from_bits(bits.into());
    let fraction = x.frexp(&mut exponent).to_bits() as u64;
    call.memory().write_number(place, 4, if x.is_finite() { exponent as u64 } else { 0 })?;
    Ok(fraction)
}

fn modf<F: Float>(call: &mut Call) -> Result<u64> {
    let [bits, place] = call.args()?;
    let x = F::from_bits(bits.into());
    let whole = x.round_to_integral(Round::TowardZero).value;
    call.memory().write_number(place, F::BITS / 8, whole.to_bits() as u64)?;
    Ok(if x == whole { F::ZERO } else { (x - whole).value }.copy_sign(x).to_bits() as u64)
}

fn fdim<F: Float>(call: &mut Call) -> Result<u64> {
    let [x, y] = call.args()?.map(|bits: u64| F::from_bits(bits.into()));
    Ok(if x <= y { 0 } else { (x - y).value.to_bits() as u64 })
}

fn sincos(call: &mut Call, kind: FloatKind) -> Result<u64> {
    let ([bits, to_sine, to_cosine], width) = (call.args()?, kind.bits());
    let types = call.machine.graph.types();
    let float = call.machine.signature(call.site.ty).params[0];
    for (function, place) in [(Math::Sin, to_sine), (Math::Cos, to_cosine)] {
        let result =
            apply(types, Op::Math(function), (kind, float), &[Int::new(width, bits.into())]);
        let result = result.map_err(Error::from)?;
        call.memory().write_number(place, width as usize / 8, result.to_u64().unwrap_or(0))?;
    }
    Ok(0)
}
