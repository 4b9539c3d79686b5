//! What the guards around the present place tell.

use hashbrown::HashMap;

use crate::mpc::circuit::{Circuit, Op, Range, Term, Word};

/// How many conjuncts of a guard are remembered.
const MOST_CONJUNCTS: usize = 64;

#[derive(Default)]
pub(super) struct Facts {
    /// None is a negation.
    bits: HashMap<Word, bool>,
    /// What is left of a word's range, once it has been found to differ from its ends.
    ranges: HashMap<Word, Range>,
    history: Vec<Learnt>,
}

enum Learnt {
    Bit(Word),
    /// What `ranges` had for the word before.
    Range(Word, Option<Range>),
}

impl Facts {
    pub(super) fn len(&self) -> usize {
        self.history.len()
    }

    /// Forgets all but the first `len` facts.
    pub(super) fn truncate(&mut self, len: usize) {
        for learnt in self.history.drain(len..).rev() {
            match learnt {
                Learnt::Bit(bit) => drop(self.bits.remove(&bit)),
                Learnt::Range(word, Some(range)) => drop(self.ranges.insert(word, range)),
                Learnt::Range(word, None) => drop(self.ranges.remove(&word)),
            }
        }
    }

    /// What is known of a bit that is no negation.
    pub(super) fn get(&self, bit: Word) -> Option<bool> {
        self.bits.get(&bit).copied()
    }

    /// Takes `bit` to be set.
    pub(super) fn assume(&mut self, circuit: &Circuit, bit: Word) {
        let mut pending = vec![bit];
        for _ in 0..MOST_CONJUNCTS {
            let Some(bit) = pending.pop() else { return };
            let (bit, holds) = plain(circuit, bit);
            if self.bits.try_insert(bit, holds).is_ok() {
                self.history.push(Learnt::Bit(bit));
            }
            match circuit[bit].op {
                Op::Mul(a, b) if holds && circuit.is_bit(a) && circuit.is_bit(b) => {
                    pending.extend([a, b])
                }
                _ if !holds && let Some((word, value)) = equation(circuit, bit) => {
                    self.exclude(circuit, word, value)
                }
                _ => {}
            }
        }
    }

    /// `bit`, or the constant that the facts make it.
    pub(super) fn decide(&self, circuit: &Circuit, bit: Word) -> Word {
        let (plain, same) = plain(circuit, bit);
        let is_all_that_is_left = || {
            let (word, value) = equation(circuit, plain)?;
            (*self.ranges.get(&word)? == Range::exactly(value)).then_some(true)
        };
        let holds = self.get(plain).or_else(is_all_that_is_left);
        holds.map_or(bit, |holds| if holds == same { Word::ONE } else { Word::ZERO })
    }

    fn exclude(&mut self, circuit: &Circuit, word: Word, value: i128) {
        let old = self.ranges.get(&word).copied().unwrap_or(circuit[word].range);
        let new = Range {
            lo: old.lo + i128::from(old.lo == value),
            hi: old.hi - i128::from(old.hi == value),
        };
        if new != old {
            self.history.push(Learnt::Range(word, self.ranges.insert(word, new)));
        }
    }
}

/// `bit` without its negation, and whether it had none.
fn plain(circuit: &Circuit, bit: Word) -> (Word, bool) {
    circuit.negation_of(bit).map_or((bit, true), |plain| (plain, false))
}

/// The word and the number that `bit` says to be equal.
fn equation(circuit: &Circuit, bit: Word) -> Option<(Word, i128)> {
    let Op::Equal(a, b) = circuit[bit].op else { return None };
    let (side, value) =
        circuit.value(a).map(|value| (b, value)).or(circuit.value(b).map(|value| (a, value)))?;
    let (offset, Some(Term { scale: scale @ (-1 | 1), word, .. })) = circuit.as_affine(side) else {
        return None;
    };
    Some((word, (value - i128::from(offset)) * i128::from(scale)))
}
