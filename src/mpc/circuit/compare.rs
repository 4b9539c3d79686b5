//! Comparisons, and the logic of the bits that they give.
//!
//! On bits, "not" is a sum and "and" a product, so that either domain can compute them.

use super::{Circuit, Op, Range, Term, Word};

impl Circuit {
    pub(crate) fn not(&mut self, bit: Word) -> Word {
        self.linear(1, &[(-1, bit)], None)
    }

    /// The bit that `word` is the negation of, if it is made so.
    pub(crate) fn negation_of(&self, word: Word) -> Option<Word> {
        match self.as_affine(word) {
            (1, Some(Term { scale: -1, word, .. })) if self.is_bit(word) => Some(word),
            _ => None,
        }
    }

    pub(crate) fn and(&mut self, a: Word, b: Word) -> Word {
        self.mul(a, b, None)
    }

    pub(crate) fn or(&mut self, a: Word, b: Word) -> Word {
        let (not_a, not_b) = (self.not(a), self.not(b));
        let neither = self.and(not_a, not_b);
        self.not(neither)
    }

    pub(crate) fn less(&mut self, a: Word, b: Word) -> Word {
        let (x, y) = (self[a].range, self[b].range);
        if x.hi < y.lo {
            Word::ONE
        } else if x.lo >= y.hi || a == b {
            Word::ZERO
        } else if a == Word::ZERO && self.is_bit(b) {
            b
        } else if b == Word::ONE && self.is_bit(a) {
            self.not(a)
        } else {
            self.add(Op::Less(a, b), Range::BIT)
        }
    }

    pub(crate) fn equal(&mut self, a: Word, b: Word) -> Word {
        match (a.min(b), a.max(b)) {
            _ if a == b => Word::ONE,
            _ if self[a].range.intersect(self[b].range).is_none() => Word::ZERO,
            (Word::ONE, bit) if self.is_bit(bit) => bit,
            (Word::ZERO, bit) if self.is_bit(bit) => self.not(bit),
            (a, b) => self.add(Op::Equal(a, b), Range::BIT),
        }
    }

    /// The range of `a - b`, if the ring holds it exactly.
    pub(crate) fn difference_range(&self, a: Word, b: Word) -> Option<Range> {
        let (a, b) = (self[a].range, self[b].range);
        Some(Range { lo: a.lo - b.hi, hi: a.hi - b.lo }).filter(|range| range.fits(64, true))
    }
}
