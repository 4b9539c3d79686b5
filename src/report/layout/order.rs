//! Orders each row so that few wires cross.
//!
//! Sweeps go down and up, and sort each row by the mean place of the neighbours in the row before.
//! A lane follows only itself, so two lanes never cross, and each can later be one straight line.

use std::collections::BTreeMap;

use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

/// A bound on the search, whose result is only ever a tidier picture.
const MOST_SWEEPS: usize = 64;
/// After this many sweeps, the rows are shuffled for a fresh start.
const RUN: usize = 4;
/// The most sweeps times segments.
const MOST_WORK: usize = 1 << 14;

/// Where a segment meets a block: the block, and how far across it, from 0 to 1.
pub(super) type End = (usize, f32);

/// A piece of wire from one row to the next: its upper end and its lower end.
pub(super) type Segment = [End; 2];

/// Reorders the `rows` of blocks, which are numbered below `blocks`. `gaps[r]` lies below row `r`.
pub(super) fn untangle(
    rows: &mut Vec<Vec<usize>>,
    gaps: &[Vec<Segment>],
    blocks: usize,
    is_fixed: impl Fn(&[usize]) -> bool,
) {
    let segments: usize = gaps.iter().map(Vec::len).sum();
    let (mut places, mut best) = (vec![0; blocks], None);
    let mut random = ChaCha8Rng::seed_from_u64(0);
    for sweep in 0..(MOST_WORK / (segments + 1)).clamp(2, MOST_SWEEPS) {
        if sweep > 0 && sweep % RUN == 0 {
            rows.iter_mut().filter(|row| !is_fixed(row)).for_each(|row| row.shuffle(&mut random));
        }
        let from = sweep % 2;
        for step in 0..gaps.len() {
            let gap = if from == 0 { step } else { gaps.len() - 1 - step };
            note_places(&rows[gap + from], &mut places);
            if !is_fixed(&rows[gap + 1 - from]) {
                follow(&mut rows[gap + 1 - from], &gaps[gap], from, &places);
            }
        }
        let in_gap = |gap: usize| crossings(&rows[gap..gap + 2], &gaps[gap], &mut places);
        let count: usize = (0..gaps.len()).map(in_gap).sum();
        if best.as_ref().is_none_or(|&(fewest, _)| count < fewest) {
            best = Some((count, rows.clone()));
        }
        if count == 0 {
            break;
        }
    }
    *rows = best.expect("there is at least one sweep").1;
}

fn note_places(row: &[usize], places: &mut [usize]) {
    row.iter().enumerate().for_each(|(place, &block)| places[block] = place);
}

fn place((block, across): End, places: &[usize]) -> f64 {
    places[block] as f64 + f64::from(across)
}

/// Sorts `row` by the ends on side `from`. A block with no segment stays where it is.
fn follow(row: &mut [usize], segments: &[Segment], from: usize, places: &[usize]) {
    let mut pulls: BTreeMap<usize, (f64, f64)> = BTreeMap::new();
    for segment in segments {
        let (sum, count) = pulls.entry(segment[1 - from].0).or_default();
        (*sum, *count) = (*sum + place(segment[from], places), *count + 1.0);
    }
    for segment in segments.iter().filter(|[upper, lower]| upper.0 == lower.0) {
        pulls.insert(segment[from].0, (place(segment[from], places), 1.0));
    }
    let mean = |&block: &usize| pulls.get(&block).map(|(sum, count)| (sum / count, block));
    let mut sorted: Vec<_> = row.iter().filter_map(mean).collect();
    sorted.sort_by(|a, b| a.0.total_cmp(&b.0));
    for (slot, (_, block)) in row.iter_mut().filter(|block| pulls.contains_key(block)).zip(sorted) {
        *slot = block;
    }
}

fn crossings(rows: &[Vec<usize>], segments: &[Segment], places: &mut [usize]) -> usize {
    let mut ends = vec![[0.0; 2]; segments.len()];
    for (side, row) in rows.iter().enumerate() {
        note_places(row, places);
        ends.iter_mut()
            .zip(segments)
            .for_each(|(end, segment)| end[side] = place(segment[side], places));
    }
    ends.sort_by(|a, b| a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1])));
    inversions(&mut ends.into_iter().map(|[_, lower]| lower).collect::<Vec<_>>())
}

/// Sorts `numbers`, and counts the pairs that were out of order.
fn inversions(numbers: &mut [f64]) -> usize {
    if numbers.is_sorted() {
        return 0;
    }
    let (left, right) = numbers.split_at_mut(numbers.len() / 2);
    let within = inversions(left) + inversions(right);
    let across: usize = left.iter().map(|a| right.partition_point(|b| b < a)).sum();
    numbers.sort_by(f64::total_cmp);
    within + across
}
