//! Which operands each operation takes, and the types of its outputs.

use hashbrown::HashSet;
use smallvec::{SmallVec, smallvec};

use super::{CastOp, Intrinsic, MatchTable, MathCall, Op, Type, TypeKind, Types, limits};

const MEM: Type = Type::MEM;
const IO: Type = Type::IO;

type Outputs = SmallVec<[Type; 4]>;

/// Operands that do not suit their operation.
#[derive(Clone, Debug, thiserror::Error)]
#[error("expected {expected}, found ({found})")]
pub(crate) struct TypeError {
    expected: String,
    found: String,
}

/// The output types of `op` on operands of these types.
pub(super) fn output_types(
    types: &Types,
    op: &Op,
    operands: &[Type],
) -> Result<Outputs, TypeError> {
    let outputs = match op {
        Op::Hardware(op) => op.outputs(types, operands),
        _ if op.is_pure() => pure(types, op, operands),
        _ => effect(types, op, operands),
    };
    outputs.ok_or_else(|| TypeError {
        expected: expectation(types, op),
        found: types.display_list(operands.iter().copied()),
    })
}

fn pure(types: &Types, op: &Op, operands: &[Type]) -> Option<Outputs> {
    let lane = |ty: Type| types.lanes(ty).1;
    let is_int = |ty: Type| types.width(lane(ty)).is_some();
    let is_float = |ty: Type| matches!(types.kind(lane(ty)), TypeKind::Float(_));
    let is_vector = |ty: Type| types.lanes(ty).0.is_some();
    let truth = |like: Type| with_lanes(types, types.lanes(like).0, Type::I1);
    let output = match (op, operands) {
        (Op::Const(ty, constant), []) if constant.has_type(types, *ty) => *ty,
        (Op::Binary(_), &[a, b]) if a == b && is_int(a) => a,
        (Op::Binary(op), &[a, b, IO]) if a == b && is_int(a) && op.is_division() => a,
        (Op::Compare(_), &[a, b]) if a == b && (is_int(a) || types.is_pointer(lane(a))) => {
            truth(a)?
        }
        (Op::Float(_), &[a, b]) if a == b && is_float(a) => a,
        (Op::FloatNeg, &[a]) if is_float(a) => a,
        (&Op::Math(function), &[a, ..])
            if is_float(a)
                && types.bits(lane(a)) <= Some(64)
                && MathCall::Plain(function).takes(operands, a) =>
        {
            a
        }
        (Op::Rescale { by: ..64, bits: 1..=64 }, [Type::I64]) => Type::I64,
        (Op::FloatCompare(_), &[a, b]) if a == b && is_float(a) => truth(a)?,
        (&Op::Cast(op, to), &[from]) if can_cast(types, op, from, to) => to,
        (Op::Select, &[c, a, b])
            if a == b && is_data(types, a) && (c == Type::I1 || Some(c) == truth(a)) =>
        {
            a
        }
        (Op::Freeze, &[a]) if is_data(types, a) => a,
        (Op::Intrinsic(function), &[a, ..]) if operands.len() == function.arity() => {
            let width = types.width(lane(a))?;
            let suits = operands.iter().all(|&ty| ty == a)
                && (*function != Intrinsic::BSwap || width % 16 == 0);
            let overflow = function.reports_overflow().then_some(truth(a)?);
            return suits.then(|| [a].into_iter().chain(overflow).collect());
        }
        (Op::Match(table), &[key]) if can_match(types, table, key) => table.ty,
        (&Op::Gep(ty), &[base, ref indices @ ..])
            if is_data(types, ty) && types.is_pointer(lane(base)) =>
        {
            let lanes = operands.iter().find_map(|&ty| types.lanes(ty).0);
            let suits = |&ty: &Type| is_int(ty) && (!is_vector(ty) || types.lanes(ty).0 == lanes);
            with_lanes(types, lanes, lane(base)).filter(|_| indices.iter().all(suits))?
        }
        (&Op::Aggregate(ty), _) if types.element_count(ty) == Some(operands.len() as u64) => {
            let elements = (0..).map_while(|index| types.element(ty, index)).map(|(ty, _)| ty);
            elements.eq(operands.iter().copied()).then_some(ty)?
        }
        (Op::Extract(path), &[whole]) => part(types, whole, path)?,
        (Op::Insert(path), &[whole, new]) if part(types, whole, path)? == new => whole,
        (Op::ExtractLane, &[vector, at]) if is_vector(vector) && types.width(at).is_some() => {
            lane(vector)
        }
        (Op::InsertLane, &[vector, new, at]) if is_vector(vector) && lane(vector) == new => {
            types.width(at).map(|_| vector)?
        }
        (Op::Shuffle(ty, mask), &[a, b])
            if a == b && types.lanes(*ty) == (Some(mask.len() as u32), lane(a)) =>
        {
            let lanes = types.lanes(a).0?;
            mask.iter().flatten().all(|&index| index / 2 < lanes).then_some(*ty)?
        }
        _ => return None,
    };
    Some(smallvec![output])
}

fn effect(types: &Types, op: &Op, operands: &[Type]) -> Option<Outputs> {
    let (values, states) =
        operands.split_at(operands.iter().take_while(|ty| !ty.is_state()).count());
    let pointer = |ty: Type| types.is_pointer(ty);
    let int = |ty: Type| types.width(ty).is_some();
    let mut outputs: Outputs = match (op, values) {
        (&Op::Alloca { ty, .. }, _) if is_data(types, ty) => {
            return match *operands {
                [] => Some(smallvec![Type::PTR]),
                [count, MEM] if int(count) => Some(smallvec![Type::PTR, MEM]),
                _ => None,
            };
        }
        (&Op::Split(parts), []) if states == [MEM] && (1..=limits::ARMS).contains(&parts) => {
            return Some(smallvec![MEM; parts as usize]);
        }
        (Op::Join, []) if !states.is_empty() && states.iter().all(|&ty| ty == MEM) => {
            return Some(smallvec![MEM]);
        }
        (Op::Progress | Op::Unreachable, []) if states == [IO] => return Some(smallvec![IO]),
        (&Op::Load(ty, _) | &Op::VaArg(ty), &[at]) if pointer(at) && is_data(types, ty) => {
            smallvec![ty]
        }
        (Op::Store(_), &[at, _]) if pointer(at) => smallvec![],
        (Op::MemCopy { .. }, &[to, from, length])
            if pointer(to) && pointer(from) && int(length) =>
        {
            smallvec![]
        }
        (Op::MemSet { .. }, &[to, Type::I8, length]) if pointer(to) && int(length) => smallvec![],
        (Op::AtomicRmw(..), &[at, value]) if pointer(at) => smallvec![value],
        (Op::CompareExchange { .. }, &[at, old, new]) if pointer(at) && old == new => {
            smallvec![old, Type::I1]
        }
        (Op::Fence(_), []) => smallvec![],
        (&Op::Call(ty), &[callee, ref arguments @ ..]) if pointer(callee) => {
            let signature = types.signature(ty)?;
            let extra = arguments.strip_prefix(&signature.params[..])?;
            (signature.variadic || extra.is_empty())
                .then(|| signature.result.into_iter().collect())?
        }
        (Op::Opaque(_, result), _) if result.is_none_or(|ty| is_data(types, ty)) => {
            result.iter().copied().collect()
        }
        _ => return None,
    };
    match *states {
        [MEM] | [MEM, IO] if op.takes_anchor() => outputs.push(MEM),
        [MEM, IO] => outputs.extend([MEM, IO]),
        _ => return None,
    }
    Some(outputs)
}

/// Whether values can have this type, and carry data.
pub(super) fn is_data(types: &Types, ty: Type) -> bool {
    !ty.is_state() && types.signature(ty).is_none()
}

fn with_lanes(types: &Types, lanes: Option<u32>, lane: Type) -> Option<Type> {
    lanes.map_or(Some(lane), |lanes| types.find(&TypeKind::Vector(lanes, lane)))
}

fn part(types: &Types, whole: Type, path: &[u32]) -> Option<Type> {
    let step = |ty: Type, &index: &u32| {
        types.element(ty, index.into()).filter(|_| types.lanes(ty).0.is_none()).map(|(ty, _)| ty)
    };
    path.iter().try_fold(whole, step).filter(|_| !path.is_empty())
}

fn can_cast(types: &Types, op: CastOp, from: Type, to: Type) -> bool {
    use TypeKind::{Control, Float, Int, Pointer};
    let ((from_lanes, from_lane), (to_lanes, to_lane)) = (types.lanes(from), types.lanes(to));
    let kinds = (types.kind(from_lane), types.kind(to_lane));
    if op == CastOp::BitCast {
        let same_sort = match kinds {
            (Pointer(_), _) | (_, Pointer(_)) => from_lane == to_lane,
            (Control(_), _) | (_, Control(_)) => false,
            _ => true,
        };
        return same_sort && types.bits(from).is_some() && types.bits(from) == types.bits(to);
    }
    from_lanes == to_lanes
        && match (op, kinds) {
            (CastOp::Trunc, (Int(from), Int(to))) => from > to,
            (CastOp::ZExt | CastOp::SExt, (Int(from), Int(to))) => from < to,
            (CastOp::FpTrunc, (Float(from), Float(to))) => from.bits() > to.bits(),
            (CastOp::FpExt, (Float(from), Float(to))) => from.bits() < to.bits(),
            (CastOp::FpToUi | CastOp::FpToSi, (Float(_), Int(_)))
            | (CastOp::UiToFp | CastOp::SiToFp, (Int(_), Float(_)))
            | (CastOp::PtrToInt | CastOp::PtrToAddr, (Pointer(_), Int(_)))
            | (CastOp::IntToPtr, (Int(_), Pointer(_))) => true,
            (CastOp::AddrSpaceCast, (Pointer(from), Pointer(to))) => from != to,
            _ => false,
        }
}

fn can_match(types: &Types, table: &MatchTable, key: Type) -> bool {
    let (Some(arms), Some(width)) = (types.arms(table.ty), types.width(key)) else { return false };
    let mut seen = HashSet::new();
    table.default < arms
        && table
            .cases
            .iter()
            .all(|(case, arm)| case.width() == width && *arm < arms && seen.insert(case))
}

fn expectation(types: &Types, op: &Op) -> String {
    let text = match op {
        Op::Const(ty, _) => {
            return format!("a constant of type {}, with no operands", types.display(*ty));
        }
        Op::Cast(op, to) => {
            return format!("one operand that `{op}` can turn into {}", types.display(*to));
        }
        Op::Aggregate(ty) => return format!("the elements of {}", types.display(*ty)),
        Op::Call(ty) => {
            return format!("a callee, the arguments of {}, mem and io", types.display(*ty));
        }
        Op::Intrinsic(function) => {
            return format!("{} integers of one width that suits `{function}`", function.arity());
        }
        Op::Binary(_) => "two integers of one type",
        Op::Compare(_) => "two integers or pointers of one type",
        Op::Float(_) | Op::FloatCompare(_) => "two floats of one type",
        Op::FloatNeg => "a float",
        Op::Math(_) => "the floats of one type, of up to 64 bits, that the function takes",
        Op::Rescale { .. } => "an i64, and numbers of bits that it has",
        Op::Select => "an i1 and two values of one type",
        Op::Freeze => "a value",
        Op::Match(_) => {
            "an integer as wide as the cases, which are distinct and pick existing arms"
        }
        Op::Gep(_) => "a pointer and integer indices",
        Op::Extract(_) => "an array or struct that has this part",
        Op::Insert(_) => "an array or struct that has this part, and a new part",
        Op::ExtractLane => "a vector and an index",
        Op::InsertLane => "a vector, a lane and an index",
        Op::Shuffle(..) => "two vectors of one type that have the lanes named",
        Op::Alloca { .. } => "a data type, and either nothing or a count and mem",
        Op::Load(..) | Op::VaArg(_) => "a pointer, mem and io",
        Op::Store(_) | Op::AtomicRmw(..) => "a pointer, a value, mem and io",
        Op::MemCopy { .. } => "two pointers, a length, mem and io",
        Op::MemSet { .. } => "a pointer, an i8, a length, mem and io",
        Op::CompareExchange { .. } => "a pointer, two values of one type, mem and io",
        Op::Fence(_) => "mem and io",
        Op::Opaque(..) => "values, mem and io",
        Op::Split(_) => return format!("mem, and 1 to {} parts", limits::ARMS),
        Op::Join => "memory states",
        Op::Progress | Op::Unreachable => "io",
        Op::Hardware(op) => op.expectation(),
    };
    text.to_owned()
}
