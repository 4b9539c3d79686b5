//! Finds that two sums differ by a constant, as `(i + 1) * 8 - 1` and `i * 8` do, at whatever
//! widths.

use smallvec::SmallVec;

use super::site::Site;
use crate::ir::BinaryOp::{Add, Mul, Or, Shl, Sub};
use crate::ir::{CastOp, Flags, Op, Value};

/// How many operations deep a sum is taken apart.
const REACH: u32 = 8;
/// How many are looked at in all, since a sum may share its parts.
const MOST_STEPS: u32 = 32;

/// A constant and multiples of values, modulo 2 to the width of the difference.
#[derive(Default)]
struct Sum {
    constant: i128,
    /// A value that is narrower than the difference is extended with its sign or without.
    terms: SmallVec<[((Value, bool), i128); 4]>,
    steps: u32,
}

/// `a - b`, if that is a constant.
pub(super) fn constant(at: &mut Site, a: Value, b: Value) -> Option<Value> {
    let (width, mut sum) = (at.width(a).filter(|&width| width <= 64)?, Sum::default());
    sum.add(at, width, a, 1, REACH);
    sum.add(at, width, b, -1, REACH);
    sum.terms.iter().all(|term| term.1 << (128 - width) == 0).then(|| at.int(sum.constant))
}

impl Sum {
    /// Adds `factor` times a `value` that has at least `width` bits.
    fn add(&mut self, at: &Site, width: u32, value: Value, factor: i128, reach: u32) {
        if let Some(number) = at.signed(value) {
            self.constant = self.constant.wrapping_add(number.wrapping_mul(factor));
            return;
        }
        self.steps += 1;
        let Some((node, op)) = at.defined(value).filter(|_| reach > 0 && self.steps <= MOST_STEPS)
        else {
            return self.add_term((value, false), factor);
        };
        let is_disjoint = at.flags_of(value).contains(Flags::DISJOINT);
        let inputs: SmallVec<[Value; 2]> = at.graph.inputs(node).collect();
        let scales = match (op, &inputs[..]) {
            (Op::Binary(Add), _) => [1, 1],
            (Op::Binary(Or), _) if is_disjoint => [1, 1],
            (Op::Binary(Sub), _) => [1, -1],
            (Op::Binary(Mul), &[_, by]) if let Some(by) = at.signed(by) => [by, 0],
            (Op::Binary(Shl), &[_, by]) if let Some(by @ 0..64) = at.signed(by) => [1 << by, 0],
            (&Op::Cast(cast @ (CastOp::ZExt | CastOp::SExt), _), &[narrow])
                if at.width(narrow) < Some(width) =>
            {
                return self.add_term((narrow, cast == CastOp::SExt), factor);
            }
            (Op::Cast(CastOp::ZExt | CastOp::SExt | CastOp::Trunc, _), _) => [1, 0],
            _ => return self.add_term((value, false), factor),
        };
        for (input, scale) in inputs.into_iter().zip(scales).filter(|it| it.1 != 0) {
            self.add(at, width, input, factor.wrapping_mul(scale), reach - 1);
        }
    }

    fn add_term(&mut self, term: (Value, bool), factor: i128) {
        match self.terms.iter_mut().find(|known| known.0 == term) {
            Some(known) => known.1 = known.1.wrapping_add(factor),
            None => self.terms.push((term, factor)),
        }
    }
}
