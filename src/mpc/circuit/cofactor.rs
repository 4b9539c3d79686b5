//! What a word comes to once some comparisons or bits are settled.

use smallvec::SmallVec;

use super::{Circuit, Op, Term, Word, merge_like_terms};

impl Circuit {
    /// `word` with each word that `settle` knows replaced, as far as `reach` nodes down. `settle`
    /// is asked of each word before its operands, and again of what they make of it.
    pub(crate) fn cofactor(
        &mut self,
        word: Word,
        reach: u32,
        settle: &mut impl FnMut(&Circuit, Word) -> Option<Word>,
    ) -> Word {
        if let Some(settled) = settle(self, word) {
            return settled;
        }
        if reach == 0 || !self[word].op.is_lanewise() || self[word].op.operands().count() > 4 {
            return word;
        }
        let mut op = self[word].op.clone();
        op.map_operands(|operand| self.cofactor(operand, reach - 1, settle));
        if op == self[word].op {
            return word;
        }
        let made = self.make(&op);
        let made = self.restrict(made, self[word].range);
        settle(self, made).unwrap_or(made)
    }

    /// A word with the residue that a lanewise operation gives, folded as far as it goes.
    pub(crate) fn make(&mut self, op: &Op) -> Word {
        match *op {
            Op::Sum { constant, ref terms } => {
                let flat = self.flattened(constant, terms);
                let (constant, terms) =
                    if flat.1.len() < terms.len() { (flat.0, &flat.1) } else { (constant, terms) };
                let terms: SmallVec<[_; 4]> =
                    terms.iter().map(|term| (term.scale.into(), term.word)).collect();
                self.linear(constant.into(), &terms, None)
            }
            Op::Mul(a, b) => self.mul(a, b, None),
            Op::Slice { of, shift, width, signed } => self.slice(of, shift, width, signed),
            Op::Logic(logic, a, b) => self.logic(logic, a, b),
            Op::Less(a, b) => self.less(a, b),
            Op::Equal(a, b) => self.equal(a, b),
            Op::Select(condition, yes, no) => self.select(condition, yes, no),
            _ => unreachable!("{op:?} is not lanewise"),
        }
    }

    /// A sum with the short sums among its terms opened up, so that like terms cancel.
    pub(crate) fn flattened(
        &self,
        mut constant: i64,
        terms: &[Term],
    ) -> (i64, SmallVec<[Term; 2]>) {
        let mut flat = SmallVec::new();
        for &term in terms {
            let (offset, inner) = match self[term.word].op {
                Op::Const => (self[term.word].range.lo as i64, &[][..]),
                Op::Sum { constant, ref terms } if terms.len() <= 2 => (constant, &terms[..]),
                _ => (0, &[Term::scaled(1, term.word)][..]),
            };
            constant = constant.wrapping_add(offset.wrapping_mul(term.scale));
            let scaled =
                |inner: &Term| Term { scale: inner.scale.wrapping_mul(term.scale), ..*inner };
            flat.extend(inner.iter().map(scaled));
        }
        merge_like_terms(&mut flat);
        (constant, flat)
    }
}
