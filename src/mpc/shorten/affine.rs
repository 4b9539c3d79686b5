//! Reads a choice between affine functions of one word as one such function.
//!
//! `s = c ? 10 * s + a : s + b` is `(c ? 10 : 1) * s + (c ? a : b)`, where neither choice waits for
//! `s`.

use std::iter::successors;

use super::link::Old;
use super::step::{Family, Step};
use crate::mpc::circuit::{Circuit, Op, Word};

/// How many nodes deep the running value is looked for.
const REACH: usize = 5;

impl Old<'_> {
    /// The word that both arms of a choice wait for, and the step from it to the choice.
    pub(super) fn affine_choice(
        &self,
        new: &mut Circuit,
        [test, yes, no]: [Word; 3],
    ) -> Option<(Word, Step)> {
        let [from_yes, from_no] = [yes, no].map(|arm| self.waits_for(new, arm));
        let x = from_yes.into_iter().find(|x| from_no.contains(x))?;
        let (factor, offset) = self.choice_in_terms_of(new, x, [test, yes, no], REACH)?;
        let step = Step::new(Family::Affine, factor, offset);
        (step.time(new) < new[self.copy(x)].time).then_some((x, step))
    }

    /// `word`, its latest operand, the latest operand of that, and so on.
    fn waits_for(&self, new: &Circuit, word: Word) -> Vec<Word> {
        let latest = |&word: &Word| {
            let op = &self.circuit[word].op;
            if !matches!(op, Op::Sum { .. } | Op::Mul(..) | Op::Select(..)) {
                return None;
            }
            op.operands().max_by_key(|&operand| new[self.copy(operand)].time)
        };
        successors(Some(word), latest).take(REACH).collect()
    }

    /// The new words for which `word` is `factor × x + offset`.
    fn in_terms_of(
        &self,
        new: &mut Circuit,
        x: Word,
        word: Word,
        reach: usize,
    ) -> Option<(Word, Word)> {
        if word == x {
            return Some((Word::ONE, Word::ZERO));
        } else if new[self.copy(word)].time < new[self.copy(x)].time {
            return Some((Word::ZERO, self.copy(word)));
        }
        let reach = reach.checked_sub(1)?;
        let mut part = |word: Word| self.in_terms_of(new, x, word, reach);
        match self.circuit[word].op {
            Op::Sum { constant, ref terms } => {
                let (mut factors, mut offsets) = (Vec::new(), Vec::new());
                for term in terms {
                    let (factor, offset) = part(term.word)?;
                    factors.push((term.scale.into(), factor));
                    offsets.push((term.scale.into(), offset));
                }
                Some((new.linear(0, &factors, None), new.linear(constant.into(), &offsets, None)))
            }
            Op::Mul(a, b) => match (part(a)?, part(b)?) {
                ((Word::ZERO, by), (factor, offset)) | ((factor, offset), (Word::ZERO, by)) => {
                    Some((new.mul(by, factor, None), new.mul(by, offset, None)))
                }
                _ => None,
            },
            Op::Select(test, yes, no) => self.choice_in_terms_of(new, x, [test, yes, no], reach),
            _ => None,
        }
    }

    fn choice_in_terms_of(
        &self,
        new: &mut Circuit,
        x: Word,
        [test, yes, no]: [Word; 3],
        reach: usize,
    ) -> Option<(Word, Word)> {
        let test = self.copy(test);
        if new[test].time >= new[self.copy(x)].time {
            return None;
        }
        let yes = self.in_terms_of(new, x, yes, reach)?;
        let no = self.in_terms_of(new, x, no, reach)?;
        Some((new.select(test, yes.0, no.0), new.select(test, yes.1, no.1)))
    }
}
