//! Operations that have no gates of their own, in terms of those that have.

use super::term::{Form, Term, Terms};
use crate::ir::BinaryOp::{self, AShr, And, LShr, SDiv, SRem, Shl, UDiv, URem, Xor};
use crate::ir::Condition::{Eq, Ne, Uge};
use crate::prove::words::{Algebra, Operator};

/// A shift by any amount, as a shift by a constant for each bit of that.
pub(crate) fn shift(terms: &mut Terms, op: BinaryOp, word: Term, amount: Term) -> Term {
    let width = terms.width(word);
    let within = (0..width.next_power_of_two().ilog2()).fold(word, |word, place| {
        let bit = terms.op_with(And, amount, 1 << place);
        let (is_set, moved) = (terms.test_with(Ne, bit, 0), terms.op_with(op, word, 1 << place));
        terms.choose(is_set, moved, word)
    });
    let is_beyond = terms.test_with(Uge, amount, width.into());
    let beyond = terms.op_with(op, word, width.into());
    terms.choose(is_beyond, beyond, within)
}

/// Makes a division unsigned, and as narrow as its operands.
pub(super) fn division(terms: &mut Terms, term: Term, operands: &[Term]) -> Term {
    let term = terms.with(term, operands);
    let Form::Apply(Operator::Binary(op @ (UDiv | URem | SDiv | SRem)), [a, b, _]) = terms[term]
    else {
        return term;
    };
    if op.is_signed() {
        let (mut is_negative, other) = (terms.is_negative(a), terms.is_negative(b));
        if op == SDiv {
            is_negative = terms.op(Xor, is_negative, other);
        }
        let (a, b) = (terms.magnitude(a), terms.magnitude(b));
        let size = terms.op(if op == SDiv { UDiv } else { URem }, a, b);
        return terms.negate_if(is_negative, size);
    }
    match (terms[a], terms[b], terms.width(term)) {
        (Form::Apply(Operator::Resize, [x, ..]), Form::Apply(Operator::Resize, [y, ..]), width)
            if terms.width(x) == terms.width(y) && terms.width(x) < width =>
        {
            let (narrow, by_zero) = (terms.op(op, x, y), terms.op_with(op, a, 0));
            let (wide, is_zero) = (terms.convert(narrow, width, false), terms.test_with(Eq, y, 0));
            terms.choose(is_zero, by_zero, wide)
        }
        _ => term,
    }
}

/// Leaves only shifts by constants.
pub(super) fn any_shift(terms: &mut Terms, term: Term, operands: &[Term]) -> Term {
    let term = terms.with(term, operands);
    match terms[term] {
        Form::Apply(Operator::Binary(op @ (Shl | LShr | AShr)), [word, amount, _])
            if terms.constant(amount).is_none() =>
        {
            shift(terms, op, word, amount)
        }
        _ => term,
    }
}
