//! The meaning of operations that rearrange arrays, vectors and structs.

use num_bigint::BigInt;

use super::{Fault, scalar};
use crate::ir::{Constant, Int, Type, Types, limits};

pub(super) fn extract(types: &Types, ty: Type, whole: &Constant, path: &[u32]) -> Constant {
    let step = |(ty, whole): (Type, Constant), &index: &u32| {
        Some((types.element(ty, index.into())?.0, whole.element(types, ty, index.into())?))
    };
    path.iter().try_fold((ty, whole.clone()), step).map_or(Constant::Poison, |(_, part)| part)
}

pub(super) fn insert(
    types: &Types,
    ty: Type,
    whole: &Constant,
    path: &[u32],
    part: &Constant,
) -> Result<Constant, Fault> {
    let Some((&at, rest)) = path.split_first() else { return Ok(part.clone()) };
    if types.element_count(ty) > Some(limits::LANES.into()) {
        return Err(Fault::Unsupported("`insert` into so long an array"));
    }
    let replace = |((ty, old), index): ((Type, Constant), u32)| {
        if index == at { insert(types, ty, &old, rest, part) } else { Ok(old) }
    };
    whole.elements(types, ty).zip(0..).map(replace).collect()
}

/// The lane that `at` names, if the vector has it.
pub(super) fn lane_index(types: &Types, vector: Type, at: &Constant) -> Option<u32> {
    let at = scalar::bits(types, Type::I32, at)?.to_u64()?;
    (at < types.element_count(vector)?).then_some(at as u32)
}

pub(super) fn shuffle(
    types: &Types,
    ty: Type,
    sources: [&Constant; 2],
    mask: &[Option<u32>],
) -> Constant {
    let lanes = types.lanes(ty).0.unwrap_or(1);
    let pick = |at: u32| sources[(at / lanes) as usize].element(types, ty, (at % lanes).into());
    mask.iter().map(|at| at.and_then(pick).unwrap_or(Constant::Poison)).collect()
}

pub(super) fn freeze(types: &Types, ty: Type, value: &Constant) -> Constant {
    match value {
        Constant::Poison | Constant::Undef => Constant::zero(types, ty),
        Constant::Elements(_) => {
            value.elements(types, ty).map(|(ty, element)| freeze(types, ty, &element)).collect()
        }
        _ => value.clone(),
    }
}

/// `bitcast`. A lane is poison if any of its bits comes from one that is.
pub(super) fn reinterpret(types: &Types, from: Type, to: Type, value: &Constant) -> Constant {
    if from == to || matches!(value, Constant::Poison | Constant::Undef) {
        return value.clone();
    }
    let ((from_lanes, from_lane), (to_lanes, to_lane)) = (types.lanes(from), types.lanes(to));
    let [from_width, to_width] = [from_lane, to_lane].map(|lane| types.bits(lane).unwrap_or(1));
    let mut source: Vec<Option<BigInt>> = match from_lanes {
        Some(_) => value.elements(types, from).map(|(_, lane)| lane).collect(),
        None => vec![value.clone()],
    }
    .iter()
    .map(|lane| scalar::bits(types, from_lane, lane).map(|bits| bits.to_big(false)))
    .collect();
    let big_endian = types.layout().is_big_endian();
    if big_endian {
        source.reverse();
    }
    let gather = |lane: u64| {
        let start = lane * to_width;
        let mut sum = BigInt::ZERO;
        for part in (start / from_width..(start + to_width).div_ceil(from_width)).rev() {
            sum = (sum << from_width) | source[part as usize].as_ref()?;
        }
        let bits = Int::from_big(to_width as u32, &(sum >> (start % from_width)));
        Some(scalar::constant(types, to_lane, bits))
    };
    let lanes = 0..to_lanes.unwrap_or(1).into();
    let mut lanes: Vec<_> = lanes.map(|lane| gather(lane).unwrap_or(Constant::Poison)).collect();
    if big_endian {
        lanes.reverse();
    }
    if to_lanes.is_some() { lanes.into_iter().collect() } else { lanes.remove(0) }
}
