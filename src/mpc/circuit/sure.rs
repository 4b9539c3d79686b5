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

    /// Whether the operands alone keep a new word within `range`.
    pub(super) fn is_sure(&self, op: &Op, range: Range) -> bool {
        let covers = |(lo, hi): (i128, i128)| Range { lo, hi }.is_within(range);
        let follows = match *op {
            _ if range.steps() == Range::ANY.steps() => return true,
            Op::Less(..) | Op::Equal(..) => return true,
            Op::Slice { width, signed, .. } if range == Range::of_type(width, signed) => {
                return true;
            }
            Op::Sum { constant, ref terms } => {
                covers(terms.iter().fold((constant.into(), constant.into()), |(lo, hi), term| {
                    let part = self[term.word].range.times(Range::exactly(term.scale.into()));
                    (lo + part.0, hi + part.1)
                }))
            }
            Op::Mul(a, b) => {
                let (lo, hi) = self[a].range.times(self[b].range);
                covers((if a == b { lo.max(0) } else { lo }, hi))
            }
            Op::Quotient(_, divisor) | Op::Remainder(_, divisor) => self[divisor].range.lo > 0,
            // An index that is out of bounds picks nothing.
            Op::Pick(_) => covers((0, 0)),
            Op::Load { .. } => false,
            _ => true,
        };
        follows && op.operands().all(|operand| self[operand].is_sure)
    }
}
