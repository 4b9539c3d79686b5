//! Recurrences in which only the best few iterations count, under some order of their operands.
//!
//! A summary has the operands of those iterations, and is applied by running the step on them. That
//! is right if the step passes two proofs, from any state: iterations of different rank may change
//! places, and of one more than are kept, in order, the worst changes nothing.

use super::super::operator::{Operator, Tie};
use super::draft::Draft;
use super::fold;
use super::step::Step;
use super::summary::{Family, Recurrence};
use super::terms::{Expr, Term, Terms};
use crate::analysis::Facts;
use crate::ir::BinaryOp::{Add, And, Mul, Or};
use crate::ir::{Condition, Int, Words, extremes};

/// The most iterations that are kept.
const MOST_KEPT: usize = 4;
/// The most keys in an order, and the most terms that are tried as keys.
const MOST_KEYS: usize = 3;
const MOST_CANDIDATES: usize = 6;

/// A word by which iterations are ranked, and the minimum or maximum that picks the better one.
#[derive(Clone, Copy)]
struct Key {
    word: Term,
    order: Operator,
}

/// A step without the guards under which it does nothing.
struct Contest {
    state: Vec<Term>,
    next: Vec<Term>,
    /// Whether the iteration takes part.
    enters: Term,
    /// Whether it wins whatever came before, as with `i == 0 || x < least`, and what it then
    /// assigns.
    forced: Option<(Term, Vec<Term>)>,
    /// The leaves that the step reads, and those of them that change between iterations.
    operands: Vec<Term>,
    varying: Vec<Term>,
}

pub(super) fn recognize(step: &mut Step) -> Option<Recurrence> {
    let ranked = [false, true].into_iter().find_map(|may_force| {
        let contest = Contest::new(step, may_force)?;
        let kept = contest.places(step)?;
        let (keys, tie) = contest.rank(step, &mut Vec::new(), kept)?;
        Some(contest.summarize(step, keys, kept, tie))
    });
    ranked.or_else(|| merged(step))
}

/// With several candidates in an iteration, a summary is what the variables become from nothing.
fn merged(step: &mut Step) -> Option<Recurrence> {
    let restart = fold::contest(step)?;
    let neutral: Vec<_> =
        restart.neutral.iter().map(|it| step.terms.constant(it.clone())).collect();
    let family = match neutral.len() {
        1 => Family::Fold(restart.operator),
        _ => Family::Best(1, restart.tie),
    };
    // On a tie the last would be the identity, which has no payloads.
    let has_flag = restart.tie == Tie::Last;
    let (mut lift, mut identity) = (step.after(&neutral), restart.neutral.clone());
    lift.extend(has_flag.then(|| step.terms.int(1, 1)));
    identity.extend(has_flag.then(|| false.into()));
    let count = neutral.len();
    let after = |terms: &mut Terms, later: &[Term], before: &[Term]| {
        let both = restart.merge(terms, &before[..count], &later[..count]);
        let Some(&is_real) = later.get(count) else { return both };
        either(terms, is_real, &both, before)
    };
    let combine = |terms: &mut Terms, earlier: &[Term], later: &[Term]| {
        let mut both = after(terms, later, earlier);
        both.extend(has_flag.then(|| terms.binary(Or, &earlier[count], &later[count])));
        both
    };
    let found = Draft { family, lift, identity }.finish(step, &combine, &after);
    Some(Recurrence { restart: Some(restart), ..found })
}

impl Contest {
    fn new(step: &mut Step, may_force: bool) -> Option<Contest> {
        let state = step.leaves();
        let next = step.after(&state);
        let cases = step.cases(&next)?;
        let is_idle = |next: &[Term]| next == state;
        let assigns = |next: &[Term]| may_force && next.iter().all(|&it| step.terms.is_free(it));
        let assigned = cases.iter().map(|case| &case.1).find(|next| assigns(next)).cloned();
        let is_forced = |next: &[Term]| assigned.as_deref() == Some(next);
        let plays = |next: &[Term]| !is_idle(next) && !is_forced(next);
        let usual = &cases.iter().find(|case| plays(&case.1))?.1;
        let mut when = |holds: &dyn Fn(&[Term]) -> bool| {
            let bits: Vec<_> =
                cases.iter().map(|case| step.terms.constant(holds(&case.1).into())).collect();
            step.choose(&cases, &bits)
        };
        let (enters, wins) = (when(&|next| !is_idle(next)), when(&is_forced));
        let played = |var: usize| {
            let all =
                cases.iter().map(|(_, next)| if plays(next) { next[var] } else { usual[var] });
            step.choose(&cases, &all.collect::<Vec<_>>())
        };
        let next: Vec<Term> = (0..state.len()).map(played).collect();
        if assigned.is_some() != may_force {
            return None;
        }
        let mut operands =
            step.terms.leaves(&[&next[..], assigned.as_deref().unwrap_or(&[])].concat());
        operands.retain(|leaf| !state.contains(leaf));
        let varying =
            step.operands.iter().filter(|it| !it.is_invariant && operands.contains(&it.leaf));
        let varying = varying.map(|operand| operand.leaf).collect();
        Some(Contest {
            state,
            next,
            enters,
            forced: assigned.map(|it| (wins, it)),
            operands,
            varying,
        })
    }

    /// How many iterations count: one more of the same changes nothing.
    fn places(&self, step: &mut Step) -> Option<usize> {
        let most = if self.forced.is_some() { 1 } else { self.state.len().min(MOST_KEPT) };
        let mut filled = self.next.clone();
        (1..=most).find(|_| {
            let again = self.play(&mut step.terms, &filled, [&self.varying]);
            step.are_always_equal(&std::mem::replace(&mut filled, again.clone()), &again)
        })
    }

    /// Extends `keys` until they explain the step, and says which of equals wins.
    fn rank(&self, step: &mut Step, keys: &mut Vec<Key>, kept: usize) -> Option<(Vec<Key>, Tie)> {
        let mut ties = [Tie::First, Tie::Last].into_iter();
        if let Some(tie) = ties.find(|&tie| self.drops(step, keys, kept, tie)) {
            let is_proved = self.commutes(step, keys) && self.restarts(step, keys, tie);
            return is_proved.then(|| (keys.clone(), tie));
        }
        if keys.len() >= MOST_KEYS {
            return None;
        }
        let mut candidates = self.candidates(&step.terms);
        candidates.retain(|&word| keys.iter().all(|key| key.word != word));
        candidates.into_iter().take(MOST_CANDIDATES).find_map(|word| {
            Operator::ORDERS.into_iter().find_map(|order| {
                keys.push(Key { word, order });
                let found =
                    self.outranks(step, keys, kept).then(|| self.rank(step, keys, kept)).flatten();
                keys.pop();
                found
            })
        })
    }

    /// The free terms that are compared with the state, without their extensions.
    fn candidates(&self, terms: &Terms) -> Vec<Term> {
        let mut tests = terms.within(&self.next);
        tests.retain(|&term| {
            terms.width(term) == 1 || matches!(terms.expr(term), Expr::Binary(And, ..))
        });
        let mut found = Vec::new();
        for mut word in terms.frontier(&tests) {
            while let Expr::Resize(narrow, _) = *terms.expr(word)
                && terms.width(narrow) < terms.width(word)
            {
                word = narrow;
            }
            let varies = terms.leaves(&[word]).iter().any(|leaf| self.varying.contains(leaf));
            if varies && terms.width(word) <= 64 && !found.contains(&word) {
                found.push(word);
            }
        }
        found
    }

    /// The varying operands of some iteration.
    fn entrant(&self, terms: &mut Terms) -> Vec<Term> {
        self.varying.iter().map(|&it| terms.leaf(terms.width(it), terms.facts(it), true)).collect()
    }

    fn play<'a>(
        &self,
        terms: &mut Terms,
        start: &[Term],
        entrants: impl IntoIterator<Item = &'a Vec<Term>>,
    ) -> Vec<Term> {
        let leaves = [&self.state[..], &self.varying].concat();
        entrants.into_iter().fold(start.to_vec(), |state, entrant| {
            terms.replace(&self.next, (&leaves, &[&state[..], entrant].concat()), false)
        })
    }

    fn beats(&self, terms: &mut Terms, keys: &[Key], a: &[Term], b: &[Term]) -> Term {
        let words: Vec<Term> = keys.iter().map(|key| key.word).collect();
        let [a, b] = [a, b].map(|entrant| terms.replace(&words, (&self.varying, entrant), false));
        beats_in_turn(terms, keys, &a, &b)
    }

    /// Whether an iteration that fills all places keeps out one with worse keys. This rules out
    /// wrong keys cheaply, before those that break their ties are known.
    fn outranks(&self, step: &mut Step, keys: &[Key], places: usize) -> bool {
        let terms = &mut step.terms;
        let [a, b] = [(); 2].map(|()| self.entrant(terms));
        let is_better = self.beats(terms, keys, &a, &b);
        let filled = self.play(terms, &self.state, vec![&a; places]);
        let challenged = self.play(terms, &filled, [&b]);
        step.are_equal(is_better, &challenged, &filled)
    }

    fn commutes(&self, step: &mut Step, keys: &[Key]) -> bool {
        let terms = &mut step.terms;
        let [a, b] = [(); 2].map(|()| self.entrant(terms));
        let differ = self.beats(terms, keys, &a, &b);
        let [one, other] = [[&a, &b], [&b, &a]].map(|both| self.play(terms, &self.state, both));
        step.are_equal(differ, &one, &other)
    }

    /// Whether the worst of `kept + 1` changes nothing. The last of equals wins by coming last.
    fn drops(&self, step: &mut Step, keys: &[Key], kept: usize, tie: Tie) -> bool {
        let terms = &mut step.terms;
        let entrants: Vec<_> = (0..=kept).map(|_| self.entrant(terms)).collect();
        let never = terms.int(1, 0);
        let are_sorted = entrants.windows(2).fold(terms.int(1, 1), |rest, pair| {
            let is_swapped = self.beats(terms, keys, &pair[1], &pair[0]);
            terms.select(&is_swapped, &never, &rest)
        });
        let [all, best] = [kept + 1, kept].map(|count| match tie {
            Tie::First => self.play(terms, &self.state, &entrants[..count]),
            Tie::Last => self.play(terms, &self.state, entrants[..count].iter().rev()),
        });
        step.are_equal(are_sorted, &all, &best)
    }

    /// Whether a forced iteration and then another assign what the better of them would if forced.
    fn restarts(&self, step: &mut Step, keys: &[Key], tie: Tie) -> bool {
        let Some((_, assigned)) = &self.forced else { return true };
        let terms = &mut step.terms;
        let [a, b] = [(); 2].map(|()| self.entrant(terms));
        let [first, second] =
            [&a, &b].map(|it| terms.replace(assigned, (&self.varying, it), false));
        let played = self.play(terms, &first, [&b]);
        let ((held, stays), (rival, takes)) =
            if tie == Tie::First { ((a, first), (b, second)) } else { ((b, second), (a, first)) };
        let wins = self.beats(terms, keys, &rival, &held);
        let winner = either(terms, wins, &takes, &stays);
        step.are_always_equal(&played, &winner)
    }

    /// Each place of a summary has the keys and then the other operands. After them all comes
    /// whether one was forced.
    fn summarize(&self, step: &mut Step, mut keys: Vec<Key>, kept: usize, tie: Tie) -> Recurrence {
        let terms = &mut step.terms;
        let is_key = |leaf: &Term| keys.iter().any(|key| key.word == *leaf);
        let is_commutative = self.forced.is_none() && self.varying.iter().all(is_key);
        let mut words: Vec<Term> = keys.iter().map(|key| key.word).collect();
        words.extend(self.operands.iter().filter(|leaf| !is_key(leaf)));
        // An empty place has a first key that loses to all, or else a key of its own that says so.
        let (first, empty) =
            keys.first().and_then(|&key| beyond(terms, key)).unwrap_or_else(|| {
                let word = terms.int(1, 1);
                keys.insert(0, Key { word, order: Operator::UMax });
                words.insert(0, word);
                (keys[0], false.into())
            });
        keys[0] = first;
        let least = |&word: &Term| {
            Int::new(terms.width(word), terms.range(word, false).map_or(0, |it| it.0))
        };
        let vacant: Vec<Int> =
            [empty.clone()].into_iter().chain(words[1..].iter().map(least)).collect();
        let (length, mut identity) = (words.len(), vec![vacant; kept].concat());
        let mut lift: Vec<Term> = identity.iter().map(|it| terms.constant(it.clone())).collect();
        let nobody = lift[0];
        lift[..length].copy_from_slice(&words);
        lift[0] = terms.select(&self.enters, &first.word, &nobody);
        lift.extend(self.forced.as_ref().map(|forced| forced.0));
        identity.extend(self.forced.as_ref().map(|_| false.into()));
        let facts: Option<Vec<Facts>> = (0..keys.len())
            .map(|key| Some(terms.facts(lift[key])?.join(Facts::exactly(&identity[key])?)))
            .collect();
        let ranking = Ranking { keys, facts, length };

        let combine = |terms: &mut Terms, earlier: &[Term], later: &[Term]| {
            let (held, rival) = if tie == Tie::First { (earlier, later) } else { (later, earlier) };
            let mut both: Vec<_> =
                (0..kept).flat_map(|place| ranking.merged(terms, held, rival, place)).collect();
            if let Some(is_forced) = later.get(kept * length) {
                both = either(terms, *is_forced, later, &both);
                both.push(terms.binary(Or, &earlier[length], is_forced));
            }
            both
        };
        let apply = |terms: &mut Terms, summary: &[Term], state: &[Term]| {
            let mut places: Vec<&[Term]> = summary.chunks(length).take(kept).collect();
            if tie == Tie::Last {
                places.reverse();
            }
            places.into_iter().fold(state.to_vec(), |state, place| {
                let is_taken = beats_in_turn(terms, &[first], place, &[nobody]);
                let mut values = place.to_vec();
                values[0] = terms.resize(&place[0], terms.width(words[0]), false);
                let given = words.iter().zip(values).filter(|it| self.operands.contains(it.0));
                let (from, to): (Vec<Term>, Vec<Term>) =
                    given.chain(self.state.iter().zip(state.clone())).unzip();
                let played = terms.replace(&self.next, (&from, &to), false);
                let played = either(terms, is_taken, &played, &state);
                let Some((_, assigned)) = &self.forced else { return played };
                let assigned = terms.replace(assigned, (&from, &to), false);
                either(terms, summary[length], &assigned, &played)
            })
        };
        let draft = Draft { family: Family::Best(kept, tie), lift, identity };
        Recurrence { is_commutative, ..draft.finish(step, &combine, &apply) }
    }
}

/// The key, a bit wider if need be, and a value of it that is worse than all that it has.
fn beyond(terms: &mut Terms, key: Key) -> Option<(Key, Int)> {
    let (order, width) = (key.order.beats()?, terms.width(key.word));
    let (low, high) = terms.range(key.word, order.is_signed())?;
    let worst = if order.holds(std::cmp::Ordering::Less) { high + 1 } else { low - 1 };
    let (least, greatest) = extremes(width, order.is_signed());
    if (least..=greatest).contains(&worst) {
        return Some((key, Int::new(width, worst)));
    }
    let width = Some(width + 2 - u32::from(order.is_signed())).filter(|&width| width <= 64)?;
    let word = terms.resize(&key.word, width, order.is_signed());
    let order = if worst > high { Operator::SMin } else { Operator::SMax };
    Some((Key { word, order }, Int::new(width, worst)))
}

/// How the places of summaries are compared.
struct Ranking {
    keys: Vec<Key>,
    /// What each key may be, in an empty place too.
    facts: Option<Vec<Facts>>,
    /// The words in a place.
    length: usize,
}

impl Ranking {
    /// The `place` of two sorted lists together. All comparisons are of the lists' own places, so
    /// none waits for another.
    fn merged(&self, terms: &mut Terms, held: &[Term], rival: &[Term], place: usize) -> Vec<Term> {
        let length = self.length;
        let wins = match self.packed(terms, rival).zip(self.packed(terms, held)) {
            Some((rival, held)) => terms.compare(Condition::Slt, &rival, &held),
            None => beats_in_turn(terms, &self.keys, rival, held),
        };
        let Some(place) = place.checked_sub(1) else {
            return either(terms, wins, &rival[..length], &held[..length]);
        };
        let yes = self.merged(terms, held, &rival[length..], place);
        let no = self.merged(terms, &held[length..], rival, place);
        either(terms, wins, &yes, &no)
    }

    /// Several keys as one number that is less for the better, if it fits.
    fn packed(&self, terms: &mut Terms, place: &[Term]) -> Option<Term> {
        let facts = self.facts.as_ref().filter(|facts| facts.len() > 1)?;
        let (mut sum, mut scale, mut size) = (terms.int(64, 0), 1i128, 0);
        for ((key, facts), word) in self.keys.iter().zip(facts).zip(place).rev() {
            let order = key.order.beats()?;
            let (low, high) = facts.range(order.is_signed());
            size += scale.checked_mul(high.max(-low))?;
            let factor = if order.holds(std::cmp::Ordering::Less) { scale } else { -scale };
            let (word, factor) = (terms.resize(word, 64, order.is_signed()), terms.int(64, factor));
            let part = terms.binary(Mul, &word, &factor);
            sum = terms.binary(Add, &sum, &part);
            scale = scale.checked_mul(high - low + 1).filter(|_| size <= i64::MAX.into())?;
        }
        Some(sum)
    }
}

/// Whether the first key in which `a` and `b` differ is better in `a`.
fn beats_in_turn(terms: &mut Terms, keys: &[Key], a: &[Term], b: &[Term]) -> Term {
    let turns = keys.iter().zip(a.iter().zip(b)).rev().map(|(key, (a, b))| {
        let order = key.order.beats().expect("a key is a minimum or a maximum");
        (terms.compare(Condition::Eq, a, b), terms.compare(order, a, b))
    });
    let turns: Vec<_> = turns.collect();
    let Some((last, rest)) = turns.split_first() else { return terms.int(1, 0) };
    rest.iter().fold(last.1, |later, (is_tied, wins)| terms.select(is_tied, &later, wins))
}

fn either(terms: &mut Terms, test: Term, yes: &[Term], no: &[Term]) -> Vec<Term> {
    yes.iter().zip(no).map(|(yes, no)| terms.select(&test, yes, no)).collect()
}
