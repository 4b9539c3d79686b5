//! Which words can count in unary, and their values.
//!
//! With a bit for each value that it may reach, any function of two words takes one round, and so
//! does a minimum, comparison and choice together. That pays for a word with few values that comes
//! from bits and constants, as in a table of dynamic programming or a state machine.

use smallvec::SmallVec;

use super::{Circuit, Logic, Op, Range, Word};

/// The most bits of a unary word, and the most and gates of its operation.
const MOST_STEPS: i128 = 64;
const MOST_ANDS: i128 = 256;

impl Circuit {
    pub(super) fn can_count(&self, op: &Op, range: Range) -> bool {
        let is_at_hand = |word: Word| self[word].can_count || self[word].range.steps() <= 1;
        range.steps() <= MOST_STEPS
            && op.operands().all(is_at_hand)
            && self.unary_ands(op, range).is_some_and(|ands| ands <= MOST_ANDS)
    }

    /// About how many and gates `op` takes in unary, if it can be done so.
    pub(crate) fn unary_ands(&self, op: &Op, range: Range) -> Option<i128> {
        let steps = |word: Word| self[word].range.steps();
        Some(match op {
            Op::Select(..) => range.steps(),
            Op::Pick(pairs) => pairs.iter().map(|&(_, word)| steps(word)).sum(),
            _ => range.steps() * self.two_operands(op)?.into_iter().map(steps).min()?,
        })
    }

    /// The words besides constants that `op` is a function of, lane by lane, if there are at most
    /// two. A missing one is [`Word::ZERO`].
    pub(crate) fn two_operands(&self, op: &Op) -> Option<[Word; 2]> {
        use Op::*;
        let is_function = matches!(op, Sum { .. } | Mul(..) | Slice { .. } | Logic(..))
            || matches!(op, Less(..) | Equal(..) | Quotient(..) | Remainder(..));
        let mut found: SmallVec<[Word; 2]> = is_function.then(SmallVec::new)?;
        for operand in op.operands().filter(|&operand| self.value(operand).is_none()) {
            if !found.contains(&operand) {
                (found.len() < 2).then(|| found.push(operand))?;
            }
        }
        Some([0, 1].map(|at| found.get(at).copied().unwrap_or(Word::ZERO)))
    }

    /// The value of `word` when its [two operands](Circuit::two_operands) have these values. It
    /// may lie outside the word's range where a promise is broken.
    pub(crate) fn evaluate(&self, word: Word, given: [(Word, i128); 2]) -> i128 {
        let of = |operand: Word| match given.iter().find(|pair| pair.0 == operand) {
            Some(&(_, value)) => value,
            None => self[operand].range.lo,
        };
        let residue = match self[word].op {
            Op::Sum { constant, ref terms } => terms.iter().fold(constant.into(), |sum, term| {
                let product = of(term.word).wrapping_mul(term.times.map_or(1, of));
                product.wrapping_mul(term.scale.into()).wrapping_add(sum)
            }),
            Op::Mul(a, b) => of(a).wrapping_mul(of(b)),
            Op::Slice { of: whole, shift, width, signed } => {
                let least = Range::of_type(width, signed).lo;
                ((of(whole) >> shift) - least).rem_euclid(1 << width) + least
            }
            Op::Logic(Logic::And, a, b) => of(a) & of(b),
            Op::Logic(Logic::Or, a, b) => of(a) | of(b),
            Op::Logic(Logic::Xor, a, b) => of(a) ^ of(b),
            Op::Less(a, b) => (of(a) < of(b)).into(),
            Op::Equal(a, b) => (of(a) == of(b)).into(),
            Op::Quotient(a, b) => of(a).checked_div(of(b)).unwrap_or(0),
            Op::Remainder(a, b) => of(a).checked_rem(of(b)).unwrap_or(0),
            ref op => unreachable!("{op:?} is no function of two words"),
        };
        let least = self[word].range.lo;
        least + i128::from(residue.wrapping_sub(least) as i64)
    }
}
