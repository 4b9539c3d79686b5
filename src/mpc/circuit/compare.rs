//! Comparisons, and the logic of the bits that they give.
//!
//! On bits, "not" is a sum and "and" a product, so that either domain can compute them.

use hashbrown::HashMap;

use super::{Circuit, Op, Range, Term, Word};
use crate::ir::deeper;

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

    /// Whether all of `bits` are set, if there are any.
    pub(crate) fn all(&mut self, bits: Vec<Word>) -> Option<Word> {
        bits.into_iter().reduce(|a, b| self.and(a, b))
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

    /// Public bits that are all set whenever `bit` is. They hold 0 if `bit` never is.
    pub(crate) fn public_conjuncts(&mut self, bit: Word) -> Vec<Word> {
        self.conjuncts(bit, &mut HashMap::new())
    }

    fn conjuncts(&mut self, bit: Word, known: &mut HashMap<Word, Vec<Word>>) -> Vec<Word> {
        if self[bit].public {
            return if bit == Word::ONE { Vec::new() } else { vec![bit] };
        }
        if let Some(found) = known.get(&bit) {
            return found.clone();
        }
        let plain = self.negation_of(bit);
        let side = |circuit: &mut Circuit, word: Word| {
            if plain.is_some() { circuit.not(word) } else { word }
        };
        // The ways for `bit` to be set, each as bits that are then set too.
        let ways: Vec<[Word; 2]> = match self[plain.unwrap_or(bit)].op {
            Op::Mul(a, b) if plain.is_none() && self.is_bit(a) && self.is_bit(b) => vec![[a, b]],
            Op::Mul(a, b) if self.is_bit(a) && self.is_bit(b) => {
                [a, b].map(|word| [self.not(word), Word::ONE]).into()
            }
            Op::Select(test, yes, no) if self.is_bit(yes) && self.is_bit(no) => {
                vec![[test, side(self, yes)], [self.not(test), side(self, no)]]
            }
            _ => return Vec::new(),
        };
        let mut common: Option<Vec<Word>> = None;
        for way in ways {
            let mut all = way.map(|part| deeper(|| self.conjuncts(part, known))).concat();
            all.sort_unstable();
            all.dedup();
            if !all.contains(&Word::ZERO) {
                all.retain(|word| common.as_ref().is_none_or(|common| common.contains(word)));
                common = Some(all);
            }
        }
        known.entry(bit).or_insert(common.unwrap_or(vec![Word::ZERO])).clone()
    }

    /// The range of `a - b`, if the ring holds it exactly.
    pub(crate) fn difference_range(&self, a: Word, b: Word) -> Option<Range> {
        let (a, b) = (self[a].range, self[b].range);
        Some(Range { lo: a.lo - b.hi, hi: a.hi - b.lo }).filter(|range| range.fits(64, true))
    }
}
