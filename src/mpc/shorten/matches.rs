//! Gives every spelling of a minimum or maximum the one form that chains are made of: a choice on
//! a bare comparison.
//!
//! Nothing here matches syntax. A word is worked out in each world that a nearby comparison
//! allows, and is replaced if the results show it to be:
//! - one of the two words compared, as with masks, arithmetic, or a key that is computed again;
//! - a choice whose condition is the comparison under a guard, or with ties broken by another;
//! - the next place in a sorted list;
//! - an update at a secret index that needs only the cell's own contents.

use std::cmp::{Ordering, Reverse};

use hashbrown::HashMap;
use smallvec::SmallVec;

use super::order::{Order, REACH, World};
use crate::mpc::circuit::{Circuit, Extremum, Op, Range, Word};

/// How many words are searched for comparisons, and how many of those are tried.
const MOST_SEARCHED: usize = 24;
const MOST_TESTS: usize = 3;
/// How many choices inside each other are read as one.
const DEEPEST_NEST: usize = 4;
/// An update at a secret index is done in each place if there are at most this many.
const MOST_PLACES: usize = 64;

/// The operands of a comparison, the lesser first if it holds.
type Test = (Word, Word);

pub(super) fn expose(old: &Circuit) -> Circuit {
    let (mut distances, mut is_compared) = (vec![u8::MAX; old.len()], vec![false; old.len()]);
    for word in old.words().filter(|&word| old[word].lanes == 1 && !old[word].public) {
        let op = &old[word].op;
        let nearest = op.operands().map(|operand| distances[operand.index()]).min();
        distances[word.index()] = match *op {
            Op::Less(..) | Op::Pick(_) => 0,
            _ if op.is_lanewise() => nearest.unwrap_or(u8::MAX).saturating_add(1),
            _ => u8::MAX,
        };
        if let Op::Less(a, b) = *op {
            (is_compared[a.index()], is_compared[b.index()]) = (true, true);
        }
    }
    let mut rivals = HashMap::new();
    for word in old.words().filter(|&word| matches!(old[word].op, Op::Select(..))) {
        *rivals.entry(leaves(old, word)).or_insert(false) |= is_compared[word.index()];
    }
    let mut matches = Matches::default();
    old.rebuild(|new, copies, word, op| {
        if matches!(op, Op::EndIf | Op::Repeat(_)) {
            // Its words may have been made in the block.
            matches = Matches::default();
        }
        (u32::from(distances[word.index()]) <= REACH && op.is_lanewise()).then_some(())?;
        if let Op::Less(a, b) = old[word].op
            && let Some(&plays_on) = rivals.get(&[a.min(b), a.max(b)])
        {
            matches.rivals.insert((copies[a.index()], copies[b.index()]), plays_on);
        }
        let plain = new.make(op);
        let plain = new.restrict(plain, old[word].range);
        Some(matches.improve(new, plain, is_compared[word.index()]))
    })
}

#[derive(Default)]
struct Matches {
    order: Order,
    /// The comparisons between whose operands the program chooses, and whether it compares the
    /// chosen one again.
    rivals: HashMap<Test, bool>,
    /// Each choice with a match in it: when it takes the fresh word, that word, and the held one.
    contests: HashMap<Word, [Word; 3]>,
}

impl Matches {
    fn improve(&mut self, new: &mut Circuit, word: Word, is_compared: bool) -> Word {
        if new.entrants(word).is_some() || new[word].public {
            return word;
        }
        let better = match new[word].op {
            Op::Less(a, b) => [(a, b), (b, a)].into_iter().find_map(|(choice, other)| {
                let contest = self.contests.get(&choice).filter(|_| new.value(other).is_some())?;
                settled_by_choice(new, *contest, &self.order.replaced, |new, arm| {
                    if choice == a { new.less(arm, b) } else { new.less(a, arm) }
                })
            }),
            Op::Mul(a, b) if new.is_bit(a) && new.is_bit(b) => conjunction(new, a, b),
            Op::Select(..) => self.choice(new, word),
            _ => None,
        };
        let better = better.or_else(|| self.disguised(new, word, is_compared));
        let Some(better) = better.filter(|&better| better != word) else { return word };
        self.order.replaced.insert(word, better);
        better
    }

    /// `word` as a plain choice, if it is an extremum that is compared again, or does by
    /// arithmetic what a choice does.
    fn disguised(&mut self, new: &mut Circuit, word: Word, is_compared: bool) -> Option<Word> {
        let op = &new[word].op;
        let mixes = matches!(op, Op::Sum { .. } | Op::Logic(..))
            && op.operands().filter(|&operand| !new[operand].public).count() > 1;
        ((mixes || is_compared) && !new.is_bit(word)).then_some(())?;
        tests(new, word).into_iter().find_map(|(a, b)| {
            let made = new.len();
            let mut arm = |holds: bool| {
                let arm = self.order.cofactor(new, word, World::of(a, b, holds));
                let is_at_hand = arm != word && (arm.index() < made || new.value(arm).is_some());
                (arm == a || arm == b || (mixes && is_at_hand)).then_some(arm)
            };
            let (yes, no) = (arm(true)?, arm(false)?);
            let test = new.less(a, b);
            Some(new.select(test, yes, no))
        })
    }

    fn choice(&mut self, new: &mut Circuit, word: Word) -> Option<Word> {
        if let Some(updated) = self.update_in_place(new, word) {
            return Some(updated);
        }
        let tests = tests(new, word);
        // A place in a list reads as an insertion from either end. The top is the one that plays on.
        let mut from_top = tests.clone();
        from_top.sort_by_key(|test| {
            (self.rivals.get(test) != Some(&true), new[test.0].time.max(new[test.1].time))
        });
        let inserted = from_top.into_iter().find_map(|test| self.insertion(new, word, test));
        inserted.or_else(|| self.contest(new, word, tests))
    }

    /// A choice between what is held and something fresh, on a condition that has a match in it.
    fn contest(
        &mut self,
        new: &mut Circuit,
        word: Word,
        mut tests: SmallVec<[Test; 4]>,
    ) -> Option<Word> {
        tests.retain(|test| self.rivals.contains_key(test));
        let [a, b] = leaves(new, word);
        let (held, fresh) = if new[a].time > new[b].time { (a, b) } else { (b, a) };
        let takes = (!tests.is_empty()).then(|| gives(new, word, fresh, held))?;
        let plain = tests.iter().find_map(|&test| self.by_order(new, takes, test));
        let better = plain
            .map(|takes| new.select(takes, fresh, held))
            .or_else(|| tests.iter().find_map(|&test| self.guarded(new, takes, test, fresh, held)));
        self.contests.insert(better.unwrap_or(word), [takes, fresh, held]);
        better
    }

    /// The bit `takes` as one comparison, if the order of `a` and `b` decides it, or leaves their
    /// ties to another comparison. That one then gives the low bits of a wider key.
    fn by_order(&mut self, new: &mut Circuit, takes: Word, (a, b): Test) -> Option<Word> {
        let [below, tied, above] =
            [(a, b, Ordering::Less), (a, b, Ordering::Equal), (b, a, Ordering::Less)]
                .map(|(a, b, order)| self.order.cofactor(new, takes, World(a, b, order, order)));
        let (a, b) = match (below, above) {
            (Word::ONE, Word::ZERO) => (a, b),
            (Word::ZERO, Word::ONE) => (b, a),
            _ => return None,
        };
        let negated = if tied == Word::ONE { Some(Word::ZERO) } else { new.negation_of(tied) };
        let (a, b) = if negated.is_some() { (b, a) } else { (a, b) };
        let (a, b) = match (negated.unwrap_or(tied), &new[negated.unwrap_or(tied)].op) {
            (Word::ZERO, _) => (a, b),
            (_, &Op::Less(c, d)) => {
                let (high, low) =
                    (new[a].range.hull(new[b].range), new[c].range.hull(new[d].range));
                (high.width() + low.width() <= 64 && new[c].is_sure && new[d].is_sure)
                    .then_some(())?;
                let low = Range::of_type(low.width(), low.is_signed());
                // Each key is made of one side's words, so a tie may have to be broken backwards.
                let is_crossed = (new[a].time > new[b].time) != (new[c].time > new[d].time);
                let (offset, sign, c, d) =
                    if is_crossed { (low.hi, -1, d, c) } else { (-low.lo, 1, c, d) };
                let mut key = |high: Word, rest: Word| {
                    let key = new.linear(offset, &[(low.steps() + 1, high), (sign, rest)], None);
                    self.improve(new, key, true)
                };
                (key(a, c), key(b, d))
            }
            _ => return None,
        };
        let less = new.less(a, b);
        Some(if negated.is_some() { new.not(less) } else { less })
    }

    /// A candidate that a guard passes over enters as a value that cannot win. One that must be
    /// taken whatever the comparison says is a reset after the match.
    fn guarded(
        &mut self,
        new: &mut Circuit,
        takes: Word,
        (a, b): Test,
        fresh: Word,
        held: Word,
    ) -> Option<Word> {
        let [if_less, otherwise] =
            [true, false].map(|holds| self.order.cofactor(new, takes, World::of(a, b, holds)));
        let (key, rival) = if new[a].time > new[b].time { (a, b) } else { (b, a) };
        let is_early = |word: Word| new[word].time < new[key].time;
        (new[key].is_sure && [rival, if_less, otherwise].into_iter().all(is_early)).then_some(())?;
        let strict = implies(new, otherwise, if_less);
        (strict || implies(new, if_less, otherwise)).then_some(())?;
        let (may, must) = if strict { (if_less, otherwise) } else { (otherwise, if_less) };
        let (range, margin) = (new[key].range, i128::from(!strict));
        let worst = if (rival == a) == strict { range.hi + margin } else { range.lo - margin };
        let all = Range::exactly(worst).hull(new[rival].range);
        (Range::exactly(worst).is_within(all) && new[rival].range.is_within(all)).then_some(())?;
        let worst = new.constant(worst);
        let entrant = new.select(may, rival, worst);
        let less = if rival == a { new.less(entrant, b) } else { new.less(a, entrant) };
        let wins = if strict { less } else { new.not(less) };
        let winner = new.select(wins, if fresh == rival { entrant } else { fresh }, held);
        Some(new.select(must, fresh, winner))
    }

    /// A place in a sorted list takes the one above it if that loses to the candidate, and else
    /// plays the candidate itself. Either way it plays the loser of the match above.
    fn insertion(&mut self, new: &mut Circuit, word: Word, (a, b): Test) -> Option<Word> {
        let arms =
            [true, false].map(|holds| self.order.cofactor(new, word, World::of(a, b, holds)));
        [true, false].into_iter().find_map(|holds| {
            let (above, rest) = (arms[usize::from(!holds)], arms[usize::from(holds)]);
            let candidate = [(a, b), (b, a)].into_iter().find(|pair| pair.0 == above)?.1;
            let (extremum, [x, y]) = new.entrants(rest)?;
            let own = [(x, y), (y, x)].into_iter().find(|pair| pair.0 == candidate)?.1;
            let (lesser, greater) =
                if extremum == Extremum::Max { (own, above) } else { (above, own) };
            let is_beaten = ((above == a) == holds) == (extremum == Extremum::Max);
            (is_beaten && self.order.at_most(new, lesser, greater)).then_some(())?;
            let test = new.less(a, b);
            let (yes, no) = if holds { (above, candidate) } else { (candidate, above) };
            // The winner makes the match a link of its chain, even if only the loser is used.
            new.select(test, no, yes);
            let loser = new.select(test, yes, no);
            Some(new.extremum(extremum, own, loser))
        })
    }

    /// Where a cell changes only if it is the one that was loaded, the load is the cell itself.
    fn update_in_place(&mut self, new: &mut Circuit, word: Word) -> Option<Word> {
        let cells = leaves(new, word);
        let (load, chosen, cell) = nearby(new, word).into_iter().find_map(|load| {
            let Op::Pick(pairs) = &new[load].op else { return None };
            let pair = pairs.iter().take(MOST_PLACES + 1).find(|pair| cells.contains(&pair.1))?;
            (pairs.len() <= MOST_PLACES).then_some((load, pair.0, pair.1))
        })?;
        let mut given = |bit: Word| {
            new.cofactor(word, REACH, &mut |new, word| match word {
                _ if word == load && bit == Word::ONE => Some(cell),
                _ if word == cell || word == load => Some(word),
                _ => setting(new, chosen, bit, word),
            })
        };
        let updated = (given(Word::ZERO) == cell).then(|| given(Word::ONE))?;
        let op = &new[updated].op;
        let folds = matches!(op, Op::Logic(..) | Op::Mul(..)) || new.extremum_of(op).is_some();
        (folds && op.operands().any(|operand| operand == cell)).then_some(())?;
        if let Op::Select(test, ..) = *op
            && let Op::Less(a, b) = new[test].op
        {
            self.rivals.insert((a, b), true);
        }
        let choice = new.select(chosen, updated, cell);
        Some(if choice == word { word } else { self.improve(new, choice, false) })
    }
}

/// A comparison of a choice with a constant, where one arm settles it and the other has been
/// compared before. That is how an index of -1 says that nothing has been found yet.
fn settled_by_choice(
    new: &mut Circuit,
    [condition, yes, no]: [Word; 3],
    replaced: &HashMap<Word, Word>,
    compare: impl Fn(&mut Circuit, Word) -> Word,
) -> Option<Word> {
    let made = new.len();
    let arms = [yes, no]
        .map(|arm| compare(new, arm))
        .map(|bit| replaced.get(&bit).copied().unwrap_or(bit));
    let is_cheap = arms.iter().all(|arm| arm.index() < made)
        && arms.iter().any(|&arm| new.value(arm).is_some());
    let bit = is_cheap.then(|| new.select(condition, arms[0], arms[1]))?;
    let Op::Mul(a, b) = new[new.negation_of(bit).unwrap_or(bit)].op else { return Some(bit) };
    let Some(simpler) = conjunction(new, a, b) else { return Some(bit) };
    Some(if new.negation_of(bit).is_some() { new.not(simpler) } else { simpler })
}

/// `a` and `b`, if the later is earlier once the other is taken to be set.
fn conjunction(new: &mut Circuit, a: Word, b: Word) -> Option<Word> {
    let (early, late) = if new[a].time <= new[b].time { (a, b) } else { (b, a) };
    let simpler = given(new, late, early, Word::ONE);
    (new[simpler].time < new[late].time).then(|| new.and(early, simpler))
}

fn implies(new: &mut Circuit, a: Word, b: Word) -> bool {
    a == Word::ZERO || b == Word::ONE || given(new, a, b, Word::ZERO) == Word::ZERO
}

/// A bit, where the bit `known` has the constant `value`.
fn given(new: &mut Circuit, word: Word, known: Word, value: Word) -> Word {
    new.cofactor(word, REACH, &mut |new, word| {
        let is_logic = matches!(new[word].op, Op::Sum { .. } | Op::Mul(..) | Op::Select(..));
        let is_opaque =
            !is_logic || !new.is_bit(word) || word < new.negation_of(known).unwrap_or(known);
        setting(new, known, value, word).or(is_opaque.then_some(word))
    })
}

/// The constant that `word` is, if it is the bit `known` or what that negates.
fn setting(new: &Circuit, known: Word, value: Word, word: Word) -> Option<Word> {
    let opposite = if value == Word::ONE { Word::ZERO } else { Word::ONE };
    (word == known).then_some(value).or((new.negation_of(known) == Some(word)).then_some(opposite))
}

/// The two words that a choice picks between, seen through the choices inside it that share one.
fn leaves(circuit: &Circuit, word: Word) -> [Word; 2] {
    let arms = |word: Word| match circuit[word].op {
        Op::Select(_, yes, no) => Some([yes.min(no), yes.max(no)]),
        _ => None,
    };
    let nest = std::iter::successors(arms(word), |&[_, inner]| arms(inner)).take(DEEPEST_NEST);
    let nest: SmallVec<[_; DEEPEST_NEST]> = nest.collect();
    let around =
        |below: [Word; 2], arms: [Word; 2]| if below.contains(&arms[0]) { below } else { arms };
    nest.into_iter().rev().reduce(around).unwrap_or([word; 2])
}

/// The bit that says that a choice gives the first of its two [`leaves`] here, not the `other`.
fn gives(new: &mut Circuit, word: Word, leaf: Word, other: Word) -> Word {
    match new[word].op {
        _ if word == leaf => Word::ONE,
        Op::Select(condition, yes, no) if word != other => {
            let [yes, no] = [yes, no].map(|arm| gives(new, arm, leaf, other));
            new.select(condition, yes, no)
        }
        _ => Word::ZERO,
    }
}

/// The latest words that `word` is made from.
fn nearby(circuit: &Circuit, word: Word) -> SmallVec<[Word; MOST_SEARCHED]> {
    let (mut found, mut pending) = (SmallVec::new(), SmallVec::<[Word; 16]>::from_slice(&[word]));
    while let Some(next) = pending.pop().filter(|_| found.len() < MOST_SEARCHED) {
        found.push(next);
        if circuit[next].op.is_lanewise() {
            pending.extend(circuit[next].op.operands().take(4));
            pending.sort_unstable();
            pending.dedup();
        }
    }
    found
}

/// The latest comparisons that `word` is made from.
fn tests(circuit: &Circuit, word: Word) -> SmallVec<[Test; 4]> {
    let mut found = nearby(circuit, word);
    found.sort_by_key(|&word| Reverse(circuit[word].time));
    let test = |word: Word| match circuit[word].op {
        Op::Less(a, b) if !circuit[word].public => Some((a, b)),
        _ => None,
    };
    found.into_iter().filter_map(test).take(MOST_TESTS).collect()
}
