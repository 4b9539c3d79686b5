//! `max(max(a, k), max(b, k))` is `max(max(a, b), k)`. So pooling after a ReLU takes about half the
//! comparisons, and the same goes for minima.

use crate::mpc::circuit::{Circuit, Extremum, Op, Word};

/// A word that is kept from passing a constant.
#[derive(Clone, Copy)]
struct Bounded {
    extremum: Extremum,
    word: Word,
    bound: Word,
}

pub(super) fn postpone(old: Circuit) -> Circuit {
    let is_pooled = |word: Word| {
        old.entrants(word)
            .is_some_and(|it| it.1.iter().all(|&it| bounded(&old, source(&old, it)).is_some()))
    };
    if !old.words().any(is_pooled) {
        return old;
    }
    let (uses, mut viewed) = (old.use_counts(), vec![(0, 0); old.len()]);
    for word in old.words().filter(|it| uses[it.index()] > 0) {
        if let Op::View(of, _) = old[word].op {
            let (count, lanes) = &mut viewed[of.index()];
            (*count, *lanes) = (*count + 1, *lanes + u64::from(old[word].lanes));
        }
    }
    // Its comparison and its choice are all that use it, and no lane of its source is used twice.
    let is_spared = |word: Word| {
        let (of, (count, lanes)) = (source(&old, word), viewed[source(&old, word).index()]);
        uses[word.index()] == 2
            && (of == word || count == uses[of.index()] && lanes <= old[of].lanes.into())
    };
    old.rebuild(|new, copies, word, _| {
        let (extremum, entrants) =
            old.entrants(word).filter(|it| it.1.into_iter().all(is_spared))?;
        let [a, b] = entrants.map(|it| seen_through(new, copies[it.index()]));
        let (a, b) = a
            .zip(b)
            .filter(|(a, b)| [a.extremum, b.extremum] == [extremum; 2] && a.bound == b.bound)?;
        let best = new.extremum(extremum, a.word, b.word);
        Some(new.extremum(extremum, best, a.bound))
    })
}

/// What `word` is a view of, or else itself.
fn source(circuit: &Circuit, word: Word) -> Word {
    if let Op::View(of, _) = circuit[word].op { of } else { word }
}

/// A view of a bounded word is a bounded view.
fn seen_through(circuit: &mut Circuit, word: Word) -> Option<Bounded> {
    let found = bounded(circuit, source(circuit, word))?;
    let Op::View(_, view) = circuit[word].op.clone() else { return Some(found) };
    Some(Bounded { word: circuit.view(found.word, *view), ..found })
}

fn bounded(circuit: &Circuit, word: Word) -> Option<Bounded> {
    // A choice between a word and 0 is a product with its test.
    let (extremum, [a, b]) = match circuit[word].op {
        Op::Mul(test, word) | Op::Mul(word, test) if circuit.is_bit(test) => {
            let (plain, sides) = circuit
                .negation_of(test)
                .map_or((test, [word, Word::ZERO]), |it| (it, [Word::ZERO, word]));
            (circuit.extremum_of(&Op::Select(plain, sides[0], sides[1]))?, sides)
        }
        _ => circuit.entrants(word)?,
    };
    let (word, bound) = if circuit.value(a).is_some() { (b, a) } else { (a, b) };
    circuit.value(bound).filter(|_| !circuit[word].public).map(|_| Bounded {
        extremum,
        word,
        bound,
    })
}
