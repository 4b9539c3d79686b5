//! Rewrites a circuit so that its longest path has fewer rounds.
//!
//! These rewrites see only words and when they arrive, so they hold for straight-line code, and for
//! a recurrence through memory that no loop's plan has.

mod affine;
mod bounds;
mod chains;
mod early;
mod link;
mod shown;
mod step;

pub(super) use self::shown::reuse_openings;
use super::circuit::{Circuit, Extremum, Op, Word};

/// With more lanes than this, comparing early sends more than its rounds are worth.
const MOST_EARLY_LANES: u32 = 1024;

pub(super) fn shorten(circuit: Circuit) -> Circuit {
    compare_early(&chains::balance(&early::hoist(bounds::postpone(circuit))))
}

/// In a tournament, compares with both entrants of a match instead of waiting for its winner:
/// `min(a, b) < c` is `a < c` or `b < c`. That takes two rounds where a comparison takes several.
fn compare_early(old: &Circuit) -> Circuit {
    let uses = old.use_counts();
    let mut is_match = vec![false; old.len()];
    for word in old.words().filter(|word| uses[word.index()] > 0) {
        if let (Some(_), &Op::Select(test, ..)) = (old.extremum_of(&old[word].op), &old[word].op) {
            is_match[test.index()] = !old[test].can_count && old[test].lanes <= MOST_EARLY_LANES;
        }
    }
    old.rebuild(|new, _, word, op| {
        let (&Op::Less(a, b), &Op::Less(old_a, old_b)) = (op, &old[word].op) else { return None };
        if !is_match[word.index()] {
            return None;
        }
        // A winner that goes anywhere else is not inside a tournament, and opening it up as well
        // would multiply the comparisons of a sorting network.
        let latest = new[a].time.max(new[b].time);
        let [a, b] = [(a, old_a), (b, old_b)]
            .map(|(word, was)| entrants(new, word, uses[was.index()] == 2, latest));
        (a.1.len() + b.1.len() > 2).then(|| any_or_all(new, &a, &b))
    })
}

/// The words of which `word` is the extremum, or itself if it is to be waited for.
fn entrants(circuit: &Circuit, word: Word, is_inner: bool, latest: u32) -> (Extremum, Vec<Word>) {
    match circuit.entrants(word) {
        Some((extremum, both))
            if is_inner && !circuit[word].public && circuit[word].time + 2 >= latest =>
        {
            (extremum, both.into())
        }
        _ => (Extremum::Min, vec![word]),
    }
}

fn any_or_all(circuit: &mut Circuit, a: &(Extremum, Vec<Word>), b: &(Extremum, Vec<Word>)) -> Word {
    let join = |circuit: &mut Circuit, any: bool, bits: Vec<Word>| {
        let both = |x: Word, y: Word| if any { circuit.or(x, y) } else { circuit.and(x, y) };
        bits.into_iter().reduce(both).expect("a match has entrants")
    };
    let row = |&a: &Word| {
        let bits = b.1.iter().map(|&b| circuit.less(a, b)).collect();
        join(circuit, b.0 == Extremum::Max, bits)
    };
    let rows = a.1.iter().map(row).collect();
    join(circuit, a.0 == Extremum::Min, rows)
}
