//! The rules on binary operations that are not in the library.

use super::site::{Site, fits};
use super::{comparisons, differences, library};
use crate::ir::BinaryOp::{self, And, Mul, Or, Shl, Sub, Xor};
use crate::ir::{Flags, Op, Value};

pub(super) fn binary(at: &mut Site, op: BinaryOp, a: Value, b: Value) -> Option<Value> {
    // A division that cannot trap needs no anchor.
    if op.is_division() && at.graph.is_speculatable(at.node) {
        at.graph.retain_inputs(at.node, |index| index < 2);
    }
    match op {
        Mul => exact_product(at, a, b).or_else(|| library::apply(at)),
        And | Or => library::apply(at)
            .or_else(|| comparisons::both(at, [(a, op == And), (b, op == And)], op == And)),
        Xor => library::apply(at).or_else(|| opposite_test(at, a, b)),
        Sub => library::apply(at).or_else(|| differences::constant(at, a, b)),
        _ => library::apply(at),
    }
}

/// !(x < y) = x >= y, for addresses too.
fn opposite_test(at: &mut Site, a: Value, b: Value) -> Option<Value> {
    let (condition, x, y) = at.as_comparison(a).filter(|_| at.signed(b) == Some(-1))?;
    Some(at.compare(condition.negated(), x, y))
}

/// (x * d) * c = x * (d * c), with `nsw` kept. That is beyond the prover at full width.
fn exact_product(at: &mut Site, a: Value, b: Value) -> Option<Value> {
    let (c, width) = (at.signed(b)?, at.width(a)?);
    let shifted = at.with_constant(Shl, a).filter(|(_, n)| (0..i128::from(width) - 1).contains(n));
    let (x, d) = at.with_constant(Mul, a).or(shifted.map(|(x, n)| (x, 1 << n)))?;
    let is_exact = fits(c * d, width, true) && (at.flags & at.flags_of(a)).contains(Flags::NSW);
    (is_exact && c != 1).then(|| {
        let product = at.int(c * d);
        at.make(Op::Binary(Mul), Flags::NSW, &[x, product])
    })
}
