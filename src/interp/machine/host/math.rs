//! `math.h` and LLVM's float intrinsics, for `float` and `double`, as the host computes them.

use rustc_apfloat::Float;
use rustc_apfloat::ieee::Double;

use super::{Call, Plain};
use crate::interp::error::{Error, Result};
use crate::interp::image::{Image, Word};
use crate::ir::eval::float;
use crate::ir::{Constant, Flags, FloatKind, FloatOp, Int, Type, TypeKind};

/// A function in both precisions. An integer operand comes as a float, and a result goes as one.
#[derive(Clone, Copy)]
pub(in crate::interp) struct Math {
    single: fn([f32; 3]) -> f32,
    double: fn([f64; 3]) -> f64,
}

macro_rules! both {
    ($($operand:ident),* => $result:expr) => {
        Math { single: |[$($operand,)* ..]| $result, double: |[$($operand,)* ..]| $result }
    };
}

pub(super) const FUSED: Math = both!(x, y, z => x.mul_add(y, z));

/// The function that C calls `name`, with or without its `f`.
pub(super) fn find(name: &str) -> Option<Math> {
    find_stem(name).or_else(|| find_stem(name.strip_suffix('f')?))
}

pub(super) fn find_stem(name: &str) -> Option<Math> {
    Some(match name {
        "sqrt" => both!(x => x.sqrt()),
        "cbrt" => both!(x => x.cbrt()),
        "sin" => both!(x => x.sin()),
        "cos" => both!(x => x.cos()),
        "tan" => both!(x => x.tan()),
        "asin" => both!(x => x.asin()),
        "acos" => both!(x => x.acos()),
        "atan" => both!(x => x.atan()),
        "atan2" => both!(x, y => x.atan2(y)),
        "sinh" => both!(x => x.sinh()),
        "cosh" => both!(x => x.cosh()),
        "tanh" => both!(x => x.tanh()),
        "exp" => both!(x => x.exp()),
        "exp2" => both!(x => x.exp2()),
        "expm1" => both!(x => x.exp_m1()),
        "log" => both!(x => x.ln()),
        "log2" => both!(x => x.log2()),
        "log10" => both!(x => x.log10()),
        "log1p" => both!(x => x.ln_1p()),
        "pow" => both!(x, y => x.powf(y)),
        "powi" => both!(x, y => x.powi(y as i32)),
        "hypot" => both!(x, y => x.hypot(y)),
        "fmod" => both!(x, y => x % y),
        "fabs" | "fabsl" => both!(x => x.abs()),
        "copysign" => both!(x, y => x.copysign(y)),
        "floor" => both!(x => x.floor()),
        "ceil" => both!(x => x.ceil()),
        "trunc" => both!(x => x.trunc()),
        "round" | "lround" | "llround" => both!(x => x.round()),
        "rint" | "nearbyint" | "roundeven" | "lrint" | "llrint" => both!(x => x.round_ties_even()),
        "fmin" | "minnum" => both!(x, y => x.min(y)),
        "fmax" | "maxnum" => both!(x, y => x.max(y)),
        "fma" => FUSED,
        "fmuladd" => both!(x, y, z => x * y + z),
        "ldexp" | "scalbn" => Math {
            single: |[x, by, _]| scale(x.into(), by as i32) as f32,
            double: |[x, by, _]| scale(x, by as i32),
        },
        _ => return None,
    })
}

fn scale(x: f64, by: i32) -> f64 {
    f64::from_bits(Double::from_bits(x.to_bits().into()).scalbn(by).to_bits() as u64)
}

impl Math {
    /// An operand that is not defined gives a result that is not, since the call may be speculated.
    pub(super) fn call(self, call: &mut Call) -> Result {
        let (machine, node) = (&*call.machine, call.site.node);
        let (graph, types) = (machine.graph, machine.graph.types());
        let Some(ty) = machine.signature(call.site.ty).result else { return call.mistyped() };
        let (lanes, lane) = types.lanes(ty);
        let kind = |value| types.kind(types.lanes(graph.ty(value)).1);
        let (first, arguments) = (kind(call.value(0)?), || machine.arguments(call.site));
        if let &TypeKind::Float(format) = first
            && format.bits() > 64
            && lanes.is_none()
            && arguments().all(|value| graph.ty(value) == ty)
        {
            return long(call, format, ty);
        }
        let is_float = matches!(first, TypeKind::Float(FloatKind::Float | FloatKind::Double));
        let suits = |kind: &TypeKind| kind == first || matches!(kind, TypeKind::Int(..=64));
        if !(is_float && suits(types.kind(lane)) && arguments().map(kind).all(suits)) {
            return call.mistyped();
        }
        let compute = |index: u64| {
            let mut operands = [0.0; 3];
            for (operand, value) in operands.iter_mut().zip(arguments()) {
                let whole = machine.constant(value);
                match whole.element(types, graph.ty(value), index).unwrap_or(whole) {
                    Constant::Bits(bits) => *operand = decode(kind(value), &bits),
                    other => return other,
                }
            }
            Constant::Bits(encode(
                types.kind(lane),
                match first {
                    TypeKind::Float(FloatKind::Float) => {
                        (self.single)(operands.map(|x| x as f32)).into()
                    }
                    _ => (self.double)(operands),
                },
            ))
        };
        let result =
            lanes.map_or_else(|| compute(0), |lanes| (0..lanes.into()).map(compute).collect());
        match result.as_bits().and_then(Int::to_u64) {
            Some(bits) => call.machine.set_word(graph.output(node, 0), Word::known(bits)),
            None => call.machine.set_image(node, 0, &Image::of(types, ty, &result)),
        }
        Ok(())
    }
}

/// The calls that clang makes of plain expressions on `long double`.
fn long(call: &mut Call, format: FloatKind, ty: Type) -> Result {
    let machine = &mut *call.machine;
    let operands: Vec<Constant> =
        machine.arguments(call.site).map(|v| machine.constant(v)).collect();
    let compute = |op, a: &Int, b: &Int| {
        float::arithmetic(op, Flags::empty(), format, a, b).map_err(Error::from)
    };
    let result = match (call.name.split('.').nth(1).unwrap_or(call.name), &operands[..]) {
        ("fabs" | "fabsl", [Constant::Bits(x)]) if format != FloatKind::DoubleDouble => {
            Constant::Bits(x.resize(x.width() - 1, false).resize(x.width(), false))
        }
        ("fmuladd", [Constant::Bits(x), Constant::Bits(y), Constant::Bits(z)]) => {
            Constant::Bits(compute(FloatOp::FAdd, &compute(FloatOp::FMul, x, y)?, z)?)
        }
        _ if let Some(unknown) = operands.iter().find(|x| x.as_bits().is_none()) => unknown.clone(),
        _ => return call.mistyped(),
    };
    machine.set_image(call.site.node, 0, &Image::of(machine.graph.types(), ty, &result));
    Ok(())
}

/// The functions on `double` that also take a pointer.
pub(super) fn find_plain(name: &str) -> Option<Plain> {
    Some(match name {
        "frexp" => |c| {
            let ([bits, place], mut exponent) = (c.args()?, 0);
            let x = Double::from_bits(bits.into());
            let fraction = x.frexp(&mut exponent).to_bits() as u64;
            c.memory().write_number(place, 4, if x.is_finite() { exponent as u64 } else { 0 })?;
            Ok(fraction)
        },
        "modf" => |c| {
            let [bits, place] = c.args()?;
            let x = f64::from_bits(bits);
            c.memory().write_number(place, 8, x.trunc().to_bits())?;
            Ok(if x.is_infinite() { 0.0 } else { x.fract() }.copysign(x).to_bits())
        },
        _ => return None,
    })
}

fn decode(kind: &TypeKind, bits: &Int) -> f64 {
    let word = bits.to_i64().unwrap_or(0);
    match kind {
        TypeKind::Float(FloatKind::Float) => f32::from_bits(word as u32).into(),
        TypeKind::Float(_) => f64::from_bits(word as u64),
        _ => word as f64,
    }
}

fn encode(kind: &TypeKind, x: f64) -> Int {
    match *kind {
        TypeKind::Float(FloatKind::Float) => Int::new(32, (x as f32).to_bits().into()),
        TypeKind::Int(width) => Int::new(width, x as i128),
        _ => Int::new(64, x.to_bits().into()),
    }
}
