//! What is known of the order of words, and what a word comes to once two of them are ordered.

use std::cmp::Ordering;

use hashbrown::{HashMap, HashSet};

use crate::mpc::circuit::{Circuit, Extremum, Op, Word};

/// How many nodes down a cofactor goes, and how many extrema down a proof.
pub(super) const REACH: u32 = 7;
const PROOF_REACH: u32 = 3;

/// Two words, and the least and the greatest that the order of the first to the second may be.
#[derive(Clone, Copy)]
pub(super) struct World(pub Word, pub Word, pub Ordering, pub Ordering);

impl World {
    /// Where `a < b` holds, or does not.
    pub(super) fn of(a: Word, b: Word, holds: bool) -> World {
        if holds {
            World(a, b, Ordering::Less, Ordering::Less)
        } else {
            World(b, a, Ordering::Less, Ordering::Equal)
        }
    }
}

#[derive(Default)]
pub(super) struct Order {
    /// Pairs of which the first is never the greater.
    proved: HashSet<(Word, Word)>,
    /// What words have been replaced by.
    pub replaced: HashMap<Word, Word>,
}

impl Order {
    /// `word` in a world where the first word is at most the second.
    pub(super) fn cofactor(&mut self, circuit: &mut Circuit, word: Word, world: World) -> Word {
        let World(low, high, least, greatest) = world;
        let before = circuit[low].time.min(circuit[high].time);
        circuit.cofactor(word, REACH, &mut |circuit, word| {
            let mut chain = |a: Word, b: Word| {
                (a == low || b == high)
                    && self.at_most(circuit, a, low)
                    && self.at_most(circuit, high, b)
            };
            match circuit[word].op {
                Op::Less(a, b) if greatest.is_lt() && chain(a, b) => Some(Word::ONE),
                Op::Less(a, b) if chain(b, a) || (least.is_eq() && (a, b) == (low, high)) => {
                    Some(Word::ZERO)
                }
                Op::Equal(a, b)
                    if least == greatest && (a, b) == (low.min(high), low.max(high)) =>
                {
                    Some(if least.is_eq() { Word::ONE } else { Word::ZERO })
                }
                _ if word == low || word == high || circuit[word].time < before => Some(word),
                _ => self.replaced.get(&word).copied(),
            }
        })
    }

    pub(super) fn at_most(&mut self, circuit: &Circuit, a: Word, b: Word) -> bool {
        a == b
            || (circuit[a].is_sure && circuit[b].is_sure && self.prove(circuit, a, b, PROOF_REACH))
    }

    fn prove(&mut self, circuit: &Circuit, a: Word, b: Word, reach: u32) -> bool {
        if a == b || circuit[a].range.hi <= circuit[b].range.lo || self.proved.contains(&(a, b)) {
            return true;
        }
        let Some(reach) = reach.checked_sub(1) else { return false };
        let (left, right) = (circuit.entrants(a), circuit.entrants(b));
        let lefts = left.map(|(extremum, both)| (extremum == Extremum::Max, both.map(|a| (a, b))));
        let rights =
            right.map(|(extremum, both)| (extremum == Extremum::Min, both.map(|b| (a, b))));
        let holds = rights.into_iter().chain(lefts).any(|(needs_both, pairs)| {
            let prove = |&(a, b): &(Word, Word)| self.prove(circuit, a, b, reach);
            if needs_both { pairs.iter().all(prove) } else { pairs.iter().any(prove) }
        });
        self.proved.extend(holds.then_some((a, b)));
        holds
    }
}
