//! The bits that a value plainly lacks. Unlike the analysis of ranges, this is never out of date.

use super::site::{Site, fits};
use crate::ir::BinaryOp::{And, LShr, Or, Shl, Xor};
use crate::ir::{Op, Value, extremes};

/// The bits of `value` that may be set, as far as `depth` nodes show.
pub(super) fn possible_bits(at: &Site, value: Value, depth: u32) -> Option<i128> {
    let (width, all) = at.width(value).map(|width| (width, extremes(width, false).1))?;
    let Some((node, op)) = at.defined(value).filter(|_| depth > 0) else {
        return Some(at.unsigned(value).unwrap_or(all));
    };
    let operand = |index: usize| possible_bits(at, at.graph.input(node, index), depth - 1);
    let amount = || at.unsigned(at.graph.input(node, 1)).filter(|&n| n < width.into());
    let bits = || match op {
        Op::Const(..) => at.unsigned(value),
        Op::Binary(And) => Some(operand(0)? & operand(1)?),
        Op::Binary(Or | Xor) => Some(operand(0)? | operand(1)?),
        Op::Binary(Shl) => Some(operand(0)? << amount()?),
        Op::Binary(LShr) => Some(operand(0)? >> amount()?),
        Op::Select => Some(operand(1)? | operand(2)?),
        Op::Cast(..) if at.as_extension(value).is_some_and(|(_, signed)| !signed) => operand(0),
        _ => None,
    };
    Some(bits().unwrap_or(all) & all)
}

/// Whether the top bit of `value` is plainly clear.
pub(super) fn is_non_negative(at: &Site, value: Value) -> bool {
    let known = possible_bits(at, value, 3).zip(at.width(value));
    known.is_some_and(|(bits, width)| fits(bits, width, true))
}
