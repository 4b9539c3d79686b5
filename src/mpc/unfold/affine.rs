//! Integers that follow from the thread ids of the fork-joins that run on vectors.
//!
//! Where a test or a division of such an integer is not affine, it notes how the outermost loop
//! could be cut so that it is: in two at the turning point, or into groups of iterations.

use std::rc::Rc;

use num_integer::Integer;

use super::Unfolder;
use super::value::Val;
use crate::ir::{BinaryOp, Condition, Int};
use crate::mpc::circuit::{Axis, Range, View, Word};

/// How many fork-joins deep vectors go.
pub(super) const DEEPEST: usize = 4;
/// The most iterations in one lane.
const LONGEST_PERIOD: i64 = 16;

/// A factor for each thread id, outermost first.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Strides(pub [i64; DEEPEST]);

impl Strides {
    /// These plus `other` times `scale`. A stride that saturates fails every later range check.
    pub(super) fn plus(self, other: Strides, scale: i64) -> Strides {
        Strides(std::array::from_fn(|level| {
            self.0[level].saturating_add(other.0[level].saturating_mul(scale))
        }))
    }
}

/// `base + Σ stride × thread id`: exactly the signed value of an integer.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Affine {
    pub base: i64,
    pub strides: Strides,
}

impl Affine {
    fn of(value: &Val) -> Option<Affine> {
        match value {
            Val::Known(int) => Some(Affine { base: int.to_i64()?, strides: Strides::default() }),
            Val::Affine(affine) => Some(**affine),
            _ => None,
        }
    }

    pub(super) fn plus(self, other: Affine, scale: i64) -> Option<Affine> {
        let base = self.base.checked_add(other.base.checked_mul(scale)?)?;
        Some(Affine { base, strides: self.strides.plus(other.strides, scale) })
    }

    fn range(self, shape: &[u32]) -> Range {
        let reaches = shape
            .iter()
            .zip(self.strides.0)
            .map(|(&count, stride)| i128::from(count - 1) * i128::from(stride));
        reaches.fold(Range::exactly(self.base.into()), |Range { lo, hi }, reach| Range {
            lo: lo + reach.min(0),
            hi: hi + reach.max(0),
        })
    }
}

impl Unfolder<'_> {
    /// Whether the values differ from lane to lane, but depend on nothing secret.
    pub(super) fn follows_from_threads(&self, values: &[&Val]) -> bool {
        let varies = |value: &&Val| matches!(value, Val::Affine(_) | Val::Varying);
        !self.lanes.shape.is_empty()
            && values.iter().any(varies)
            && values.iter().all(|value| varies(value) || value.known().is_some())
    }

    pub(super) fn affine_binary(&mut self, op: BinaryOp, width: u32, a: &Val, b: &Val) -> Val {
        let divisor = b.known().and_then(Int::to_i64).and_then(|b| match op {
            BinaryOp::UDiv | BinaryOp::SDiv | BinaryOp::URem | BinaryOp::SRem => Some(b),
            BinaryOp::LShr | BinaryOp::AShr => (0..62).contains(&b).then(|| 1 << b),
            BinaryOp::And => b.checked_add(1).filter(|&divisor| divisor & b == 0),
            _ => None,
        });
        if let Some((a, divisor)) = Affine::of(a).zip(divisor.filter(|&divisor| divisor > 0)) {
            let is_rest = matches!(op, BinaryOp::URem | BinaryOp::SRem | BinaryOp::And);
            let quotient = self.affine_quotient(a, divisor);
            let result =
                if is_rest { quotient.and_then(|q| a.plus(q, -divisor)) } else { quotient };
            return self.of_affine(result, width);
        }
        let scaled = |value: &Val, scale: i64| Affine::default().plus(Affine::of(value)?, scale);
        let result = || match op {
            BinaryOp::Add => Affine::of(a)?.plus(Affine::of(b)?, 1),
            BinaryOp::Sub => Affine::of(a)?.plus(Affine::of(b)?, -1),
            BinaryOp::Mul if a.known().is_some() => scaled(b, a.known()?.to_i64()?),
            BinaryOp::Mul => scaled(a, b.known()?.to_i64()?),
            BinaryOp::Shl => scaled(a, 1 << b.known()?.to_u64().filter(|&amount| amount < 62)?),
            _ => None,
        };
        self.of_affine(result(), width)
    }

    fn affine_quotient(&mut self, a: Affine, divisor: i64) -> Option<Affine> {
        let range = Some(a.range(&self.lanes.shape)).filter(|range| !range.is_signed())?;
        let (base, stride) = (a.base / divisor, a.strides.0[0]);
        if range.lo / i128::from(divisor) == range.hi / i128::from(divisor) {
            return Some(Affine { base, strides: Strides::default() });
        }
        if a.strides.0.iter().all(|stride| stride % divisor == 0) {
            return Some(Affine { base, strides: Strides(a.strides.0.map(|by| by / divisor)) });
        }
        match divisor / divisor.gcd(&stride) {
            period @ 2..=LONGEST_PERIOD => self.hints.period = self.hints.period.max(period as u32),
            _ if stride > 0 => self.note_turn(a, i128::from(base + 1) * i128::from(divisor)),
            _ => self.note_turn(a, i128::from(base) * i128::from(divisor) - 1),
        }
        None
    }

    pub(super) fn affine_compare(&mut self, condition: Condition, a: &Val, b: &Val) -> Val {
        let is_exact = |value: &Affine| {
            condition.is_signed()
                || matches!(condition, Condition::Eq | Condition::Ne)
                || !value.range(&self.lanes.shape).is_signed()
        };
        let [a, b] = [a, b].map(|value| Affine::of(value).filter(is_exact));
        let Some(difference) = a.zip(b).and_then(|(a, b)| a.plus(b, -1)) else {
            return Val::Varying;
        };
        let Range { lo, hi } = difference.range(&self.lanes.shape);
        let holds = |sign: i128| condition.holds(sign.cmp(&0));
        let first = holds(difference.base.into());
        if (lo.signum()..=hi.signum()).all(|sign| holds(sign) == first) {
            return Val::Known(first.into());
        }
        let is_zero_alike = holds(0) == first;
        self.note_turn(
            difference,
            i128::from(is_zero_alike) * i128::from(difference.strides.0[0].signum()),
        );
        Val::Varying
    }

    /// Notes the first lane of the outermost loop in which `value` has come to `limit`.
    fn note_turn(&mut self, value: Affine, limit: i128) {
        let [stride, inner @ ..] = value.strides.0;
        if stride != 0 && inner.iter().all(|&stride| stride == 0) {
            let distance = (limit - i128::from(value.base)).unsigned_abs();
            let turn = distance.div_ceil(stride.unsigned_abs().into()).try_into().ok();
            self.hints.turn = [self.hints.turn, turn].into_iter().flatten().min();
        }
    }

    pub(super) fn affine_resize(&self, value: &Val, from: u32, to: u32, signed: bool) -> Val {
        let keeps_value =
            |affine: &Affine| signed || to < from || !affine.range(&self.lanes.shape).is_signed();
        self.of_affine(Affine::of(value).filter(keeps_value), to)
    }

    pub(super) fn of_affine(&self, affine: Option<Affine>, width: u32) -> Val {
        match affine {
            Some(affine) if affine.strides == Strides::default() => {
                Val::Known(Int::new(width, affine.base.into()))
            }
            Some(affine) if affine.range(&self.lanes.shape).fits(width.min(63), true) => {
                Val::Affine(Rc::new(affine))
            }
            _ => Val::Varying,
        }
    }

    pub(super) fn affine_word(&mut self, affine: &Affine) -> Word {
        let (shape, mut terms) = (self.lanes.shape.clone(), Vec::new());
        for (level, &stride) in
            affine.strides.0.iter().enumerate().filter(|&(_, &stride)| stride != 0)
        {
            let ids = self.circuit.lane_numbers(shape[level]);
            let axes = [
                Axis { count: shape[..level].iter().product(), stride: 0 },
                Axis { count: shape[level], stride: 1 },
            ];
            terms.push((stride.into(), self.circuit.view(ids, View::new(0, axes))));
        }
        self.circuit.linear(affine.base.into(), &terms, None)
    }
}
