//! The room between two rows, where links move sideways.
//!
//! A short move is a slant. Long ones would lie on top of each other, so they run level, on
//! *tracks*. The links that fan out from one place share a track, and so do those that meet in one.

use std::collections::{BTreeMap, BTreeSet};

use super::SPACING;

/// The longest slant.
const SLANT: i32 = 90;
/// The height of a gap with nothing but straight links.
const LEAST: i32 = 18;
const MOST: i32 = 140;
const TRACK_PITCH: i32 = 7;

/// From one position along the upper row to one along the lower.
pub(super) type Move = (i32, i32);

pub(super) struct Gap {
    pub height: i32,
    /// How far down each long move runs level.
    pub tracks: BTreeMap<Move, i32>,
}

impl Gap {
    pub(super) fn new(moves: &BTreeSet<Move>) -> Gap {
        let (long, short): (Vec<Move>, _) =
            moves.iter().partition(|(from, to)| (from - to).abs() > SLANT);
        let mut arrivals = BTreeMap::new();
        moves.iter().for_each(|&(_, to)| *arrivals.entry(to).or_insert(0) += 1);
        // Of moves in one direction, the one that leads turns first, so they need not cross.
        let key = |&(from, to): &Move| {
            let (is_meeting, direction) = (arrivals[&to] > 1, (to - from).signum());
            (direction, -direction * if is_meeting { to } else { from }, is_meeting)
        };
        let keys = Vec::from_iter(BTreeSet::from_iter(long.iter().map(key)));
        let count = keys.len() as i32;

        let slants = short.iter().map(|(from, to)| LEAST + (from - to).abs() / 8);
        let for_tracks = (count > 0).then(|| (LEAST + count * TRACK_PITCH).min(MOST));
        let height = slants.chain(for_tracks).max().unwrap_or(SPACING);
        let level = |each: &Move| {
            let rank = keys.partition_point(|other| *other < key(each)) as i32;
            (*each, LEAST / 2 + (height - LEAST) * (2 * rank + 1) / (2 * count))
        };
        Gap { height, tracks: long.iter().map(level).collect() }
    }
}
