//! Finds sequences of rules that can be applied for ever.
//!
//! `search` composes sequences and keeps those whose composite matches its own result. `judge`
//! looks for constants that let one go on, and `replay` runs the rules on that program.

mod judge;
mod program;
mod replay;
mod search;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use rayon::prelude::*;

use self::judge::{Judge, Outcome};
pub use self::replay::Replay;
use self::search::{Candidate, Search};
use super::Rule;

/// Distinct rules that may undo each other for ever.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Cycle {
    /// The rules' places in the list, in the order in which they apply, the least first.
    pub rules: Vec<usize>,
    /// A program on which they do. Without one, it was neither shown nor ruled out.
    pub replay: Option<Replay>,
}

/// Finds each cycle of at most `max_length` distinct rules once, the shortest first.
///
/// It uses all cores, and tells `progress` how many steps of how many are done: first those of the
/// search, then those of checking what it found. Rules without [one root](Rule::has_one_root) are
/// in no cycle.
///
/// ```
/// let text = "%r = add %x, %x \n => \n %r = shl %x, 1 \n\n %r = shl %x, 1 \n => \n %r = add %x, %x";
/// let entries = rivus::rules::parse("double.opt", text)?;
/// let rules: Vec<_> = entries.into_iter().flat_map(|entry| entry.rule).collect();
/// let cycles = rivus::rules::cycles(&rules, 2, |_, _| {});
/// assert_eq!(cycles[0].rules, [0, 1]);
/// assert!(cycles[0].replay.is_some());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn cycles(
    rules: &[Rule],
    max_length: usize,
    progress: impl Fn(usize, usize) + Sync,
) -> Vec<Cycle> {
    let search = Search::new(rules, max_length);
    let found =
        each(Vec::from_iter(0..rules.len()), &progress, |first| search.starting_with(first));
    let mut rotations: BTreeMap<(usize, Vec<usize>), Vec<Candidate>> = BTreeMap::new();
    for candidate in found.into_iter().flatten() {
        let mut order: Vec<usize> = candidate.rules().collect();
        let least = (0..order.len()).min_by_key(|&place| order[place]).unwrap_or(0);
        order.rotate_left(least);
        rotations.entry((order.len(), order)).or_default().push(candidate);
    }
    let judge = Judge::new(rules);
    let judged = each(Vec::from_iter(rotations), &progress, |((_, rules), candidates)| {
        let mut is_open = false;
        for candidate in &candidates {
            match judge.outcome(candidate) {
                Outcome::Loops(replay) => return Some(Cycle { rules, replay: Some(replay) }),
                Outcome::Unknown => is_open = true,
                Outcome::Ends => {}
            }
        }
        is_open.then_some(Cycle { rules, replay: None })
    });
    judged.into_iter().flatten().collect()
}

/// Maps `items` side by side.
fn each<T: Send, U: Send>(
    items: Vec<T>,
    progress: &(impl Fn(usize, usize) + Sync),
    work: impl Fn(T) -> U + Sync,
) -> Vec<U> {
    let (done, total) = (AtomicUsize::new(0), items.len());
    let step = |item: T| {
        let result = work(item);
        progress(done.fetch_add(1, Ordering::Relaxed) + 1, total);
        result
    };
    items.into_par_iter().with_max_len(1).map(step).collect()
}
