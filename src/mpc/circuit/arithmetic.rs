//! Sums, products and bitwise operations.

use smallvec::SmallVec;

use super::{Circuit, Logic, Op, Range, Term, Word};

/// How many nodes deep a local rewrite looks.
pub(super) const REACH: u32 = 3;

impl Circuit {
    /// `constant + Σ scale × word`. If the result is used, it lies within `promise`.
    pub(crate) fn linear(
        &mut self,
        constant: i128,
        terms: &[(i128, Word)],
        promise: Option<Range>,
    ) -> Word {
        let (mut lo, mut hi, mut constant) = (constant, constant, constant as i64);
        let mut merged: SmallVec<[Term; 2]> = SmallVec::new();
        let mut overflows = false;
        for &(scale, word) in terms {
            let (least, greatest) = self[word].range.times(Range::exactly(scale));
            // A saturated bound could cancel against another.
            overflows |= least.abs().max(greatest.abs()) >= Range::FAR / 2;
            (lo, hi) = (lo + least, hi + greatest);
            let (offset, term) = self.as_affine(word);
            constant = constant.wrapping_add(offset.wrapping_mul(scale as i64));
            merged.extend(
                term.map(|term| Term::scaled(term.scale.wrapping_mul(scale as i64), term.word)),
            );
        }
        merge_like_terms(&mut merged);
        let range =
            if overflows { promise.unwrap_or(Range::ANY) } else { Range::settle(lo, hi, promise) };
        match *merged {
            [] => {
                let constant = self.constant(constant.into());
                self.restrict(constant, range)
            }
            [Term { scale: 1, word, .. }] if constant == 0 => self.restrict(word, range),
            _ => self.add(Op::Sum { constant, terms: merged }, range),
        }
    }

    /// Brings a secret into the ring before it is multiplied, where the plan would not see the
    /// gain.
    pub(crate) fn in_ring(&mut self, word: Word) -> Word {
        if self[word].public { word } else { self.add(Op::InRing(word), self[word].range) }
    }

    pub(crate) fn plus(&mut self, a: Word, b: Word) -> Word {
        self.linear(0, &[(1, a), (1, b)], None)
    }

    pub(crate) fn minus(&mut self, a: Word, b: Word) -> Word {
        self.linear(0, &[(1, a), (-1, b)], None)
    }

    /// `word` as a constant plus at most one term.
    pub(crate) fn as_affine(&self, word: Word) -> (i64, Option<Term>) {
        match self[word].op {
            Op::Const => (self[word].range.lo as i64, None),
            Op::Sum { constant, ref terms } if terms.len() == 1 => (constant, Some(terms[0])),
            _ => (0, Some(Term::scaled(1, word))),
        }
    }

    pub(crate) fn mul(&mut self, a: Word, b: Word, promise: Option<Range>) -> Word {
        let (a, b) = (a.min(b), a.max(b));
        match (self.value(a), self.value(b)) {
            (Some(scale), _) => return self.linear(0, &[(scale, b)], promise),
            (_, Some(scale)) => return self.linear(0, &[(scale, a)], promise),
            _ if a == b && self.is_bit(a) => return a,
            _ if self.negation_of(b) == Some(a) => return Word::ZERO,
            _ if self.is_bit(a) && matches!(self[b].op, Op::Mul(x, y) if x == a || y == a) => {
                return b;
            }
            _ => {}
        }
        let (lo, hi) = self[a].range.times(self[b].range);
        self.add(Op::Mul(a, b), Range::settle(if a == b { lo.max(0) } else { lo }, hi, promise))
    }

    /// What a sum or product lies between as an integer, with no promise and no wrapping around.
    pub(crate) fn bounds(&self, op: &Op) -> Option<Range> {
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

    /// The words that `sum` adds up as they are, outermost first.
    pub(super) fn summands(&self, sum: Word, reach: u32) -> SmallVec<[Word; 4]> {
        let Op::Sum { terms, .. } = &self[sum].op else { return SmallVec::new() };
        let plain = terms.iter().filter(|term| reach > 0 && term.scale == 1).map(|term| term.word);
        plain.clone().chain(plain.flat_map(|word| self.summands(word, reach - 1))).collect()
    }

    /// `sum - part` modulo 2^64, if `part` is one of the few things that `sum` adds up.
    pub(crate) fn rest_of_sum(&mut self, sum: Word, part: Word) -> Option<Word> {
        let (offset, Some(part)) = self.as_affine(part) else { return None };
        let rest = self.without_term(sum, part, REACH)?;
        Some(self.linear(-i128::from(offset), &[(1, rest)], None))
    }

    fn without_term(&mut self, sum: Word, part: Term, reach: u32) -> Option<Word> {
        let Op::Sum { constant, terms } = self[sum].op.clone() else { return None };
        let mut rest: SmallVec<[(i128, Word); 2]> =
            terms.iter().map(|term| (term.scale.into(), term.word)).collect();
        let (at, inner) = terms.iter().enumerate().find_map(|(at, &term)| {
            let inner = match term {
                _ if term == part => Word::ZERO,
                Term { scale: 1, word, .. } if reach > 1 && word > part.word => {
                    self.without_term(word, part, reach - 1)?
                }
                _ => return None,
            };
            Some((at, inner))
        })?;
        rest[at].1 = inner;
        Some(self.linear(constant.into(), &rest, None))
    }

    pub(crate) fn logic(&mut self, logic: Logic, a: Word, b: Word) -> Word {
        let (a, b) = if self.value(a).is_some() || (a > b && self.value(b).is_none()) {
            (b, a)
        } else {
            (a, b)
        };
        let bits = self.is_bit(a) && self.is_bit(b);
        match (logic, self.value(a), self.value(b)) {
            (Logic::And, Some(a), Some(b)) => self.constant(a & b),
            (Logic::Or, Some(a), Some(b)) => self.constant(a | b),
            (Logic::Xor, Some(a), Some(b)) => self.constant(a ^ b),
            (Logic::Xor, ..) if a == b => Word::ZERO,
            (Logic::Xor, ..) if let Some(rest) = self.without_xor(a, b) => rest,
            (Logic::And, ..) if bits => self.and(a, b),
            (Logic::Or, ..) if bits => self.or(a, b),
            (Logic::Xor, _, Some(1)) if bits => self.not(a),
            (Logic::Xor, _, Some(-1)) => self.linear(-1, &[(-1, a)], None),
            (Logic::And, _, Some(0)) | (Logic::Or, _, Some(-1)) => b,
            (Logic::And, _, Some(-1)) | (_, _, Some(0)) => a,
            (Logic::And, _, Some(mask)) if mask & (mask + 1) == 0 => {
                self.wrap(a, mask.count_ones(), false)
            }
            _ if a == b => a,
            _ => self.add(Op::Logic(logic, a, b), logic_range(logic, self[a].range, self[b].range)),
        }
    }

    /// `a ^ b`, if one of them is the other's exclusive or with something.
    fn without_xor(&self, a: Word, b: Word) -> Option<Word> {
        match self[a.max(b)].op {
            Op::Logic(Logic::Xor, x, rest) | Op::Logic(Logic::Xor, rest, x)
                if x == a.min(b) && self[rest].range.is_within(self[a.max(b)].range) =>
            {
                Some(rest)
            }
            _ => None,
        }
    }
}

fn logic_range(logic: Logic, a: Range, b: Range) -> Range {
    let masks = [a, b].into_iter().filter(|range| logic == Logic::And && !range.is_signed());
    let both = a.hull(b);
    match masks.map(|mask| mask.hi).min() {
        Some(hi) => Range { lo: 0, hi },
        None => Range::of_type(both.width(), both.is_signed()),
    }
}

/// Sorts `terms`, and adds up those that differ only in scale.
pub(crate) fn merge_like_terms(terms: &mut SmallVec<[Term; 2]>) {
    terms.sort_unstable_by_key(|term| (term.word, term.times));
    terms.dedup_by(|term, kept| {
        let alike = (term.word, term.times) == (kept.word, kept.times);
        kept.scale = kept.scale.wrapping_add(if alike { term.scale } else { 0 });
        alike
    });
    terms.retain(|term| term.scale != 0);
}
