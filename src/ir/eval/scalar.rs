//! One lane of an operation: which operands poison it, and who computes the rest.

use smallvec::{SmallVec, smallvec};

use super::{Fault, Outputs, binary, compare, convert, float, intrinsic};
use crate::ir::{
    BinaryOp, CastOp, Constant, Flags, FloatKind, Graph, Int, Node, Op, Type, TypeKind, Types,
};

pub(super) fn evaluate(
    graph: &Graph,
    node: Node,
    op: &Op,
    operands: &[&Constant],
) -> Result<Outputs, Fault> {
    match (op, operands) {
        (Op::Select, [condition, yes, no]) => return Ok(smallvec![select(condition, yes, no)]),
        (Op::Binary(op), [_, divisor]) if op.is_division() => match divisor.as_bits() {
            None => return Err(Fault::UndefinedDivisor),
            Some(divisor) if divisor.is_zero() => return Err(Fault::DivisionByZero),
            Some(_) => {}
        },
        _ => {}
    }
    let types = graph.types();
    let lane_type = |value| types.lanes(graph.ty(value)).1;
    let known: Result<SmallVec<[Int; 3]>, Fault> = (operands.iter().zip(graph.inputs(node)))
        .map(|(operand, value)| bits(types, lane_type(value), operand).ok_or(Fault::Poison))
        .collect();
    let outputs = graph.outputs(node).iter().map(|&value| lane_type(value));
    match known.and_then(|known| compute_unflushed(graph, node, op, &known)) {
        Ok(results) => Ok(outputs.zip(results).map(|(ty, r)| constant(types, ty, r)).collect()),
        Err(Fault::Poison) => Ok(outputs.map(|_| Constant::Poison).collect()),
        Err(fault) => Err(fault),
    }
}

pub(super) fn select(condition: &Constant, yes: &Constant, no: &Constant) -> Constant {
    match condition {
        Constant::Poison => Constant::Poison,
        Constant::Bits(bit) if !bit.is_zero() => yes.clone(),
        _ => no.clone(),
    }
}

/// The bits of a scalar of type `ty`, unless it is poison.
pub(super) fn bits(types: &Types, ty: Type, scalar: &Constant) -> Option<Int> {
    match scalar {
        Constant::Poison => None,
        Constant::Bits(bits) => Some(bits.clone()),
        _ => Some(Int::new(types.bits(ty)? as u32, 0)),
    }
}

pub(super) fn constant(types: &Types, ty: Type, bits: Int) -> Constant {
    if bits.is_zero() && types.is_pointer(ty) { Constant::Zero } else { Constant::Bits(bits) }
}

/// Where denormal numbers may be flushed to zero, only the machine knows what comes of one.
fn compute_unflushed(
    graph: &Graph,
    node: Node,
    op: &Op,
    known: &[Int],
) -> Result<SmallVec<[Int; 2]>, Fault> {
    let (types, results) = (graph.types(), compute(graph, node, op, known)?);
    let is_denormal = |value, bits: &Int| {
        let lane = types.kind(types.lanes(graph.ty(value)).1);
        matches!(*lane, TypeKind::Float(kind) if float::is_denormal(kind, bits))
    };
    let has_denormal = graph.inputs(node).zip(known).any(|(input, bits)| is_denormal(input, bits))
        || is_denormal(graph.output(node, 0), &results[0]);
    if has_denormal && *op != Op::FloatNeg && graph.flushes_denormals(node) {
        return Err(Fault::Unsupported("a denormal number under `denormal-fp-math`"));
    }
    Ok(results)
}

fn compute(graph: &Graph, node: Node, op: &Op, known: &[Int]) -> Result<SmallVec<[Int; 2]>, Fault> {
    let (types, flags) = (graph.types(), graph.flags(node));
    let [from, to] =
        [graph.input(node, 0), graph.output(node, 0)].map(|value| types.lanes(graph.ty(value)).1);
    Ok(smallvec![match (op, known) {
        (&Op::Binary(op), [a, b]) => binary(op, flags, a, b)?,
        (&Op::Compare(condition), [a, b]) => compare(condition, flags, a, b)?.into(),
        (&Op::Float(op), [a, b]) => float::arithmetic(op, flags, format(types, from), a, b)?,
        (Op::FloatNeg, [a]) => float::negate(flags, format(types, from), a)?,
        (&Op::FloatCompare(condition), [a, b]) => {
            float::compare(condition, flags, format(types, from), a, b)?.into()
        }
        (&Op::Cast(op, _), [a]) => cast(types, op, flags, [from, to], a)?,
        (&Op::Intrinsic(function), _) => return intrinsic(function, flags, known),
        (&Op::Rescale { by, bits }, [a]) => {
            let scaled = binary(BinaryOp::AShr, Flags::empty(), a, &Int::new(64, by.into()))?;
            (scaled.resize(bits.into(), true).resize(64, true) == scaled)
                .then_some(scaled)
                .ok_or(Fault::Poison)?
        }
        // Its definition is in `arith`.
        (Op::Math(_), _) => return Err(Fault::Unsupported("a function of `math.h` in a constant")),
        (Op::Match(table), [key]) => Int::new(width(types, to), table.arm(key).into()),
        (Op::Gep(_), _) => offset(graph, node, known)?,
        _ => return Err(Fault::Unsupported("an operation on the wrong operands")),
    }])
}

fn cast(
    types: &Types,
    op: CastOp,
    flags: Flags,
    [from, to]: [Type; 2],
    a: &Int,
) -> Result<Int, Fault> {
    use CastOp::*;
    match op {
        Trunc | ZExt | SExt => convert(op, flags, a, width(types, to)),
        FpTrunc | FpExt => float::reformat(flags, format(types, from), format(types, to), a),
        FpToUi | FpToSi => {
            float::to_integer(format(types, from), a, width(types, to), op == FpToSi)
        }
        UiToFp if flags.contains(Flags::NNEG) && a.is_negative() => Err(Fault::Poison),
        UiToFp | SiToFp => float::from_integer(format(types, to), a, op == SiToFp),
        PtrToInt | PtrToAddr | IntToPtr | BitCast => Ok(a.resize(width(types, to), false)),
        // Not even null need stay null.
        AddrSpaceCast => Err(Fault::Unsupported("a cast between address spaces")),
    }
}

fn offset(graph: &Graph, node: Node, known: &[Int]) -> Result<Int, Fault> {
    let address = graph.address(node).ok_or(Fault::Unsupported("an ill-formed `gep`"))?;
    let mut sum = known[0].to_big(false) + address.offset;
    let mut operands = graph.inputs(node).zip(known).skip(1);
    for (index, stride) in address.terms {
        if let Some((_, count)) = operands.find(|&(value, _)| value == index) {
            sum += count.to_big(true) * stride;
        }
    }
    Ok(Int::from_big(known[0].width(), &sum))
}

fn width(types: &Types, scalar: Type) -> u32 {
    types.bits(scalar).expect("the type is a scalar") as u32
}

fn format(types: &Types, ty: Type) -> FloatKind {
    let TypeKind::Float(kind) = types.kind(ty) else { unreachable!("the type is a float") };
    *kind
}
