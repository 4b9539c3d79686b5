//! Runs of a word's bits, and wrapping around.

use smallvec::SmallVec;

use super::arithmetic::REACH;
use super::{Circuit, Op, Range, Term, Word};

impl Circuit {
    /// `width` bits of `of`, from `shift` up.
    pub(crate) fn slice(&mut self, of: Word, shift: u32, width: u32, signed: bool) -> Word {
        self.slice_within(of, shift, width, signed, REACH)
    }

    fn slice_within(&mut self, of: Word, shift: u32, width: u32, signed: bool, reach: u32) -> Word {
        let Range { lo, hi } = self[of].range;
        let (shifted, range) = (
            Range { lo: lo >> shift, hi: hi >> shift },
            self[of].range.sliced(shift, width, signed),
        );
        match shift {
            0 if range == shifted => of,
            0 if width == 64 => self.restrict(of, range),
            _ if reach > 0
                && let Some((field, width, signed)) = self.field(of, shift, width, signed) =>
            {
                let field = self.slice_within(field, 0, width, signed, reach - 1);
                self.restrict(field, range)
            }
            _ => self.add(Op::Slice { of, shift, width, signed }, range),
        }
    }

    /// A simpler word of which a slice is the low bits, with their number and sign. C packs a small
    /// struct into one integer to pass it, and its fields should come out with their ranges.
    fn field(
        &mut self,
        of: Word,
        shift: u32,
        width: u32,
        signed: bool,
    ) -> Option<(Word, u32, bool)> {
        let (width, signed) = match (shift + width > 64, self[of].range.is_signed()) {
            (false, _) => (width, signed),
            (true, extends) if shift < 64 && (signed || !extends) => (64 - shift, extends),
            _ => return None,
        };
        let inner = self.unwrapped(of, shift + width);
        if shift == 0 && inner != of && self[inner].range.fits(width, signed) {
            return Some((inner, width, signed));
        }
        let Op::Sum { constant, ref terms } = self[inner].op else { return None };
        let (mut below, mut kept) =
            (Range::exactly(i128::from(constant) & ((1 << shift) - 1)), Vec::new());
        for term in terms.iter().filter(|term| term.scale.trailing_zeros() < shift + width) {
            if term.scale.trailing_zeros() >= shift {
                kept.push((i128::from(term.scale >> shift), term.word));
                continue;
            }
            let (lo, hi) = self[term.word].range.times(Range::exactly(term.scale.into()));
            below = Range { lo: below.lo + lo, hi: below.hi + hi };
            // Nothing may carry into the slice.
            if below.lo < 0 || below.hi >> shift != 0 {
                return None;
            }
        }
        (shift > 0 || kept.len() < terms.len())
            .then(|| (self.linear((constant >> shift).into(), &kept, None), width, signed))
    }

    /// The value that the low `width` bits of `word` stand for.
    pub(crate) fn wrap(&mut self, word: Word, width: u32, signed: bool) -> Word {
        self.slice(word, 0, width, signed)
    }

    /// What `word` wraps, as far as its low `width` bits go.
    pub(crate) fn unwrapped(&self, mut word: Word, width: u32) -> Word {
        loop {
            word = match (&self[word].op, self.as_affine(word)) {
                (&Op::Slice { of, shift: 0, width: kept, .. }, _) if kept >= width => of,
                (_, (0, Some(Term { scale: 1, word: inner, .. }))) if inner != word => inner,
                _ => return word,
            };
        }
    }

    /// What `word` wraps, as far as that loses nothing.
    pub(crate) fn unwrapped_whole(&self, mut word: Word) -> Word {
        while let Op::Slice { of, shift: 0, width, .. } = self[word].op
            && width >= self[of].range.width()
        {
            word = of;
        }
        word
    }

    /// Whether two words are plainly the same in their low `width` bits.
    pub(crate) fn are_congruent(&self, a: Word, b: Word, width: u32) -> bool {
        let (a, b) = (self.unwrapped(a, width), self.unwrapped(b, width));
        let residues = [a, b].map(|word| match self[word].op {
            Op::Const => Op::Sum {
                constant: (self[word].range.lo << (64 - width)) as i64,
                terms: SmallVec::new(),
            },
            ref op => op.clone(),
        });
        a == b
            || (matches!(residues[0], Op::Sum { .. } | Op::Mul(..)) && residues[0] == residues[1])
    }

    /// A word with the low `width` bits of `word`, without the wraps that cannot change them. C
    /// widens a narrow variable before each step, and each such wrap would leave the ring.
    pub(crate) fn low_bits(&mut self, word: Word, width: u32) -> Word {
        self.without_wraps(word, width, REACH)
    }

    fn without_wraps(&mut self, word: Word, width: u32, reach: u32) -> Word {
        let mut op = match self[word].op {
            Op::Slice { .. } => return self.unwrapped(word, width),
            ref op @ (Op::Sum { .. } | Op::Mul(..)) if reach > 0 => op.clone(),
            _ => return word,
        };
        if let Op::Sum { terms, .. } = &mut op {
            terms.retain(|term| term.scale.trailing_zeros() < width);
        }
        op.map_operands(|operand| self.without_wraps(operand, width, reach - 1));
        match op {
            _ if op == self[word].op => word,
            Op::Sum { constant, terms } => {
                let terms: Vec<_> =
                    terms.iter().map(|term| (term.scale.into(), term.word)).collect();
                self.linear(constant.into(), &terms, None)
            }
            Op::Mul(a, b) => self.mul(a, b, None),
            _ => word,
        }
    }
}
