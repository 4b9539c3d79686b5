//! Choices between words.

use super::arithmetic::REACH;
use super::{Circuit, Logic, Op, Range, Word};
use crate::ir::deeper;

/// The lesser or the greater of two words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Extremum {
    Min,
    Max,
}

impl Extremum {
    pub(crate) fn opposite(self) -> Extremum {
        if self == Extremum::Min { Extremum::Max } else { Extremum::Min }
    }
}

impl Circuit {
    /// `yes` if the bit `condition` is set, or else `no`.
    pub(crate) fn select(&mut self, condition: Word, yes: Word, no: Word) -> Word {
        if let Some(condition) = self.negation_of(condition) {
            return self.select(condition, no, yes);
        }
        let arm = |word: Word, taken: bool| match self[word].op {
            _ if word == condition => Word::bit(taken),
            _ if self.negation_of(word) == Some(condition) => Word::bit(!taken),
            Op::Select(inner, yes, no) if inner == condition => {
                if taken {
                    yes
                } else {
                    no
                }
            }
            _ => word,
        };
        let (yes, no) = (arm(yes, true), arm(no, false));
        let (a, b) = (self[yes].range, self[no].range);
        let op = Op::Select(condition, yes, no);
        match (condition, yes, no) {
            (Word::ZERO, ..) => no,
            (Word::ONE, ..) => yes,
            _ if yes == no => yes,
            _ => match self.extremum_of(&op) {
                Some(extremum) if a.hi <= b.lo || b.hi <= a.lo => {
                    let (lesser, greater) = if a.hi <= b.lo { (yes, no) } else { (no, yes) };
                    if extremum == Extremum::Min { lesser } else { greater }
                }
                Some(Extremum::Min) => {
                    self.add(op, Range::settle(a.lo.min(b.lo), a.hi.min(b.hi), None))
                }
                Some(Extremum::Max) => {
                    self.add(op, Range::settle(a.lo.max(b.lo), a.hi.max(b.hi), None))
                }
                None => self
                    .without_select(condition, yes, no)
                    .unwrap_or_else(|| self.add(op, a.hull(b))),
            },
        }
    }

    /// Like [`Circuit::select`], where only the low `width` bits matter. The arms may then be
    /// exchanged for the wrapped words that the condition compares, which shows a minimum as one.
    pub(crate) fn select_low(&mut self, condition: Word, yes: Word, no: Word, width: u32) -> Word {
        if let Op::Less(a, b) = self[self.negation_of(condition).unwrap_or(condition)].op {
            for (a, b) in [(a, b), (b, a)] {
                if self.are_congruent(a, yes, width) && self.are_congruent(b, no, width) {
                    return self.select(condition, a, b);
                }
            }
        }
        self.select(condition, yes, no)
    }

    pub(crate) fn extremum_of(&self, op: &Op) -> Option<Extremum> {
        let &Op::Select(condition, yes, no) = op else { return None };
        match self[condition].op {
            Op::Less(a, b) if (a, b) == (yes, no) => Some(Extremum::Min),
            Op::Less(a, b) if (a, b) == (no, yes) => Some(Extremum::Max),
            _ => None,
        }
    }

    /// The two words of which `word` is the lesser or the greater.
    pub(crate) fn entrants(&self, word: Word) -> Option<(Extremum, [Word; 2])> {
        let op @ &Op::Select(_, yes, no) = &self[word].op else { return None };
        Some((self.extremum_of(op)?, [yes, no]))
    }

    /// Whether `a` is strictly the lesser, or strictly the greater.
    pub(crate) fn beats(&mut self, extremum: Extremum, a: Word, b: Word) -> Word {
        match extremum {
            Extremum::Min => self.less(a, b),
            Extremum::Max => self.less(b, a),
        }
    }

    pub(crate) fn extremum(&mut self, extremum: Extremum, a: Word, b: Word) -> Word {
        let wins = self.beats(extremum, b, a);
        self.select(wins, b, a)
    }

    /// The word whose bit is set, given that one is.
    pub(crate) fn pick(&mut self, mut pairs: Vec<(Word, Word)>) -> Word {
        pairs.retain(|&(bit, _)| bit != Word::ZERO);
        let Some(&(_, first)) = pairs.first() else { return Word::ZERO };
        if pairs.iter().all(|&(_, word)| word == first) {
            return first;
        }
        let range = self.hull(pairs.iter().map(|&(_, word)| word));
        pairs.retain(|&(_, word)| word != Word::ZERO);
        self.add(Op::Pick(pairs.into()), range)
    }

    /// The range that covers all of `words`.
    pub(crate) fn hull(&self, words: impl Iterator<Item = Word>) -> Range {
        let bounds = words.map(|word| (self[word].range.lo, self[word].range.hi));
        let (lo, hi) = bounds.reduce(|a, b| (a.0.min(b.0), a.1.max(b.1))).unwrap_or((0, 0));
        Range::settle(lo, hi, None)
    }

    fn without_select(&mut self, condition: Word, yes: Word, no: Word) -> Option<Word> {
        if let (Some(yes), Some(no)) = (self.value(yes), self.value(no)) {
            return Some(self.linear(no, &[(yes - no, condition)], None));
        }
        self.one_sided(condition, true, yes, no)
            .or_else(|| self.one_sided(condition, false, no, yes))
            .or_else(|| self.two_sided(condition, yes, no))
    }

    /// Both arms add to one word that is no earlier than `condition`, so choose what they add.
    fn two_sided(&mut self, condition: Word, yes: Word, no: Word) -> Option<Word> {
        let mut parts = self.summands(yes, REACH);
        parts.retain(|&mut part| self[part].time >= self[condition].time.max(self[yes].time));
        let (part, from_no) =
            parts.into_iter().find_map(|part| Some((part, self.rest_of_sum(no, part)?)))?;
        let from_yes = self.rest_of_sum(yes, part)?;
        // What they add may be sums again, of any depth.
        let added = deeper(|| self.select(condition, from_yes, from_no));
        let sum = self.plus(part, added);
        Some(self.restrict(sum, self[yes].range.hull(self[no].range)))
    }

    /// The cases in which `other`, picked unless `condition` is `taken`, is trivial or a part of
    /// `word`. Choosing the operand of an update instead of its result keeps the choice off the
    /// chain of updates, which can then become a tree or a dot product.
    fn one_sided(&mut self, condition: Word, taken: bool, word: Word, other: Word) -> Option<Word> {
        let guard = |circuit: &mut Circuit| if taken { condition } else { circuit.not(condition) };
        if other == Word::ZERO {
            let guard = guard(self);
            return Some(self.mul(guard, word, None));
        }
        if other == Word::ONE && self.is_bit(word) {
            let guard = guard(self);
            let otherwise = self.not(guard);
            return Some(self.or(otherwise, word));
        }
        if self[condition].time > self[other].time {
            return None;
        }
        let choose = |circuit: &mut Circuit, operand: Word, neutral: i128| {
            let (guard, neutral) = (guard(circuit), circuit.constant(neutral));
            circuit.select(guard, operand, neutral)
        };
        let partner = |a: Word, b: Word| {
            [(a, b), (b, a)].into_iter().find(|pair| pair.0 == other).map(|pair| pair.1)
        };
        let hull = self[word].range.hull(self[other].range);
        let result = match self[word].op {
            Op::Sum { .. } => {
                let rest = self.rest_of_sum(word, other)?;
                let rest = choose(self, rest, 0);
                self.plus(other, rest)
            }
            Op::Mul(a, b) => {
                let factor = choose(self, partner(a, b)?, 1);
                self.mul(other, factor, None)
            }
            Op::Logic(logic, a, b) => {
                let operand =
                    choose(self, partner(a, b)?, if logic == Logic::And { -1 } else { 0 });
                self.logic(logic, other, operand)
            }
            Op::Select(inner, yes, no)
                if self[condition].public || self[inner].time <= self[other].time =>
            {
                let new = partner(yes, no)?;
                let (outer, inner) =
                    (guard(self), if new == yes { inner } else { self.not(inner) });
                let both = self.and(outer, inner);
                deeper(|| self.select(both, new, other))
            }
            _ => return None,
        };
        Some(self.restrict(result, hull))
    }
}
