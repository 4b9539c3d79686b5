//! Reads a word as one or two steps on its latest operand.

use super::step::{Family, Step};
use crate::mpc::circuit::{Circuit, Extremum, Op, Term, Word};

/// How many sums deep the running value is looked for.
const REACH: u32 = 3;
/// Offsets up to this width add up exactly over any chain, and values up to this one with them.
const WIDEST_OFFSET: u32 = 36;
const WIDEST_SHIFTED: u32 = 62;

/// The old circuit, and what its words have become.
#[derive(Clone, Copy)]
pub(super) struct Old<'a> {
    pub circuit: &'a Circuit,
    pub uses: &'a [u32],
    pub copies: &'a [Word],
}

impl Old<'_> {
    pub(super) fn copy(&self, word: Word) -> Word {
        self.copies[word.index()]
    }

    /// The one of `a` and `b` that arrives later, and the other.
    pub(super) fn later(&self, new: &Circuit, a: Word, b: Word) -> (Word, Word) {
        if new[self.copy(a)].time >= new[self.copy(b)].time { (a, b) } else { (b, a) }
    }

    /// Which extremum of its arms a choice is. Its comparison may be of other words that are as
    /// far apart, as in `sum < 0 ? x : sum + x`.
    fn extremum(&self, word: Word) -> Option<Extremum> {
        let Op::Select(test, yes, no) = self.circuit[word].op else { return None };
        let Op::Less(a, b) = self.circuit[test].op else { return None };
        let is_small =
            [a, b, yes, no].iter().all(|&word| self.circuit[word].range.fits(WIDEST_SHIFTED, true));
        let is_as_far = |low: Word, high: Word| {
            let terms = [(1, low), (-1, high), (-1, a), (1, b)]
                .map(|(scale, word)| Term::scaled(scale, word));
            let (constant, rest) = self.circuit.flattened(0, &terms);
            (low, high) == (a, b) || (is_small && constant == 0 && rest.is_empty())
        };
        is_as_far(yes, no).then_some(Extremum::Min).or(is_as_far(no, yes).then_some(Extremum::Max))
    }

    /// The step of `family` that plays `held`, less what is added to it exactly, against `entrant`.
    fn bounded(
        &self,
        new: &mut Circuit,
        family: Family,
        held: Word,
        entrant: Word,
    ) -> (Word, Step) {
        let (x, scale, offset) = self.peel(new, held, REACH);
        let is_small = |word: Word| self.circuit[word].range.fits(WIDEST_SHIFTED, true);
        let is_exact = scale == 1
            && new[offset].range.fits(WIDEST_OFFSET, true)
            && [x, entrant, held].into_iter().all(is_small);
        let (x, offset) = if is_exact { (x, offset) } else { (held, Word::ZERO) };
        (x, Step::new(family, offset, self.copy(entrant)))
    }

    /// `word` as `scale × x + offset`, where `x` is the latest thing that it adds up.
    fn peel(&self, new: &mut Circuit, word: Word, reach: u32) -> (Word, i64, Word) {
        let Op::Sum { constant, terms } = &self.circuit[word].op else {
            return (word, 1, Word::ZERO);
        };
        let latest =
            terms.iter().max_by_key(|term| new[self.copy(term.word)].time).filter(|_| reach > 0);
        let Some(latest) = latest else { return (word, 1, Word::ZERO) };
        let (x, scale, offset) = self.peel(new, latest.word, reach - 1);
        let term = |term: &Term| {
            (term.scale.into(), if term == latest { offset } else { self.copy(term.word) })
        };
        let rest: Vec<(i128, Word)> = terms.iter().map(term).collect();
        (x, scale.wrapping_mul(latest.scale), new.linear((*constant).into(), &rest, None))
    }
}

/// The running value that `word` is computed from, and the steps that lead from it to `word`.
pub(super) fn steps(old: Old, new: &mut Circuit, word: Word) -> Option<(Word, [Option<Step>; 2])> {
    let (x, steps) = match old.circuit[word].op {
        Op::Logic(logic, a, b) => {
            let (x, other) = old.later(new, a, b);
            (x, [None, Some(Step::new(Family::Logic(logic), Word::ZERO, old.copy(other)))])
        }
        Op::Select(_, yes, no) if let Some(extremum) = old.extremum(word) => {
            let (held, entrant) = old.later(new, no, yes);
            // A bound that only meets the opposite one is the first half of a clamp.
            let inner = old.circuit.entrants(held).filter(|inner| {
                inner.0 != extremum
                    && old.uses[held.index()] == 2
                    && old.circuit[entrant].range.fits(WIDEST_SHIFTED, true)
            });
            let (x, step) = match inner {
                Some((inner, [a, b])) => {
                    let (held, bound) = old.later(new, a, b);
                    let (x, step) = old.bounded(new, Family::Clamp(inner), held, bound);
                    (x, Step { cap: old.copy(entrant), ..step })
                }
                None => old.bounded(
                    new,
                    Family::Extremum { extremum, strict: held == no },
                    held,
                    entrant,
                ),
            };
            (x, [None, Some(step)])
        }
        Op::Select(test, yes, no)
            if let Some((x, step)) = old.affine_choice(new, [test, yes, no]) =>
        {
            (x, [None, Some(step)])
        }
        Op::Select(test, yes, no) => {
            let (held, other) = old.later(new, no, yes);
            let reset = if held == no { old.copy(test) } else { new.not(old.copy(test)) };
            after_sum(old, new, held, Step::reset(reset, old.copy(other)))
        }
        Op::Mul(a, b) => match old.later(new, a, b) {
            (held, bit) if old.circuit.is_bit(bit) && !old.circuit.is_bit(held) => {
                let reset = new.not(old.copy(bit));
                after_sum(old, new, held, Step::reset(reset, Word::ZERO))
            }
            (held, other) => {
                let (x, scale, offset) = old.peel(new, held, REACH);
                let factor = new.linear(0, &[(scale.into(), old.copy(other))], None);
                (
                    x,
                    [
                        None,
                        Some(Step::new(
                            Family::Affine,
                            factor,
                            new.mul(offset, old.copy(other), None),
                        )),
                    ],
                )
            }
        },
        _ => return None,
    };
    steps.iter().flatten().all(|step| step.time(new) < new[old.copy(x)].time).then_some((x, steps))
}

/// The steps to `held` from what it adds up, if it is a sum, and then `last`.
fn after_sum(old: Old, new: &mut Circuit, held: Word, last: Step) -> (Word, [Option<Step>; 2]) {
    let (x, scale, offset) = old.peel(new, held, REACH);
    if x == held || new[offset].time >= new[old.copy(x)].time {
        return (held, [None, Some(last)]);
    }
    (x, [Some(Step::new(Family::Affine, new.constant(scale.into()), offset)), Some(last)])
}
