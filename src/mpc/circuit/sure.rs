//! Which words lie within their ranges in every run.
//!
//! A word whose range rests on a promise is garbage where the program does not read it. A rewrite
//! that reads a word in more cases than the program did must therefore be sure of it.

use super::{Circuit, Op, Range, Word};

impl Circuit {
    /// Records that the program computes `word` whatever the secrets are, so it keeps its promises.
    pub(crate) fn vouch(&mut self, word: Word) {
        if self.open_blocks.last().is_none_or(|&start| start < word.index()) {
            self.nodes[word.index()].is_sure = true;
        }
    }

    /// What a sum or product lies between as an integer, with no promise and no wrapping around.
    pub(super) fn bounds(&self, op: &Op) -> Option<Range> {
        match *op {
            Op::Sum { constant, ref terms } => {
                Some(terms.iter().fold(Range::exactly(constant.into()), |sum, term| {
                    let (lo, hi) = self[term.word].range.times(Range::exactly(term.scale.into()));
                    Range { lo: sum.lo + lo, hi: sum.hi + hi }
                }))
            }
            Op::Mul(a, b) => {
                let (lo, hi) = self[a].range.times(self[b].range);
                Some(Range { lo: if a == b { lo.max(0) } else { lo }, hi })
            }
            _ => None,
        }
    }

    /// Whether the operands alone keep a new word within `range`.
    pub(super) fn is_sure(&self, op: &Op, range: Range) -> bool {
        let follows = match *op {
            _ if range.steps() == Range::ANY.steps() => return true,
            Op::Less(..) | Op::Equal(..) => return true,
            Op::Slice { width, signed, .. } if range == Range::of_type(width, signed) => {
                return true;
            }
            _ if let Some(bounds) = self.bounds(op) => bounds.is_within(range),
            Op::Quotient(_, divisor) | Op::Remainder(_, divisor) => self[divisor].range.lo > 0,
            // An index that is out of bounds picks nothing.
            Op::Pick(_) => Range::exactly(0).is_within(range),
            Op::Load { .. } => false,
            _ => true,
        };
        follows && op.operands().all(|operand| self[operand].is_sure)
    }
}
