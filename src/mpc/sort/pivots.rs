//! Shuffles the rows, and then runs a quicksort whose comparisons are opened, a level at a time.
//!
//! Each row's number from before the shuffle is its last key. So no two are equal, and the outcomes
//! are those of sorting a uniform permutation, whatever the keys are.
//!
//! No row moves until the end. The pivots so far form a linked list in order, and each other row
//! knows the greatest of them below it. That names its group, of which the last row is the next
//! pivot.

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::{Cells, distinct, is_less, key_bits, key_width, packed, part};
use crate::mpc::circuit::{Circuit, Op, Range, Word};

/// The average of the levels is taken over trials with about so many rows in all. A short sort
/// counts as one of `LEAST_TRIAL_ROWS`, which limits the trials.
const TRIED_ROWS: u64 = 1 << 17;
const LEAST_TRIAL_ROWS: u32 = 1 << 10;
/// The vectors shrink no further than one of the machine's words of bits.
const FEWEST_LANES: u32 = 64;

/// What the parties know. Rows are numbered as the shuffle has left them.
struct State {
    rows: u32,
    /// For each lane, its row, the pivot below that, and the pivot to compare it with.
    lanes: [Cells; 3],
    /// For each pivot the next, in a ring through [`State::head`].
    next: Cells,
    /// For each group, its last row.
    last: Cells,
    /// How many rows are no pivots yet.
    waiting: Cells,
}

pub(super) fn sort(circuit: &mut Circuit, keys: &[Word], columns: &[Word], rows: u32) -> Vec<Word> {
    let (mut all, places) = distinct(&[columns, keys].concat());
    all.push(circuit.lane_numbers(rows));
    let mixed = circuit.shuffled(&all, rows);
    let in_bits = |at: usize| key_bits(circuit, mixed[at], 0..key_width(circuit[mixed[at]].range));
    let keys = places[columns.len()..].iter().copied().chain([all.len() - 1]);
    let keys = Vec::from_iter(keys.map(in_bits));
    let ranges = Vec::from_iter(keys.iter().map(|&key| circuit[key].range));
    let keys = packed(circuit, &keys, &ranges);

    let state = State::new(circuit, rows);
    let capacities = capacities(rows);
    for (at, trips) in expected_levels(rows, &capacities).into_iter().enumerate() {
        let (lanes, fewer) = (capacities[at], capacities.get(at + 1).copied().unwrap_or(0));
        state.levels(circuit, &keys, [lanes, fewer], trips);
        if fewer > 0 {
            state.compact(circuit, lanes, fewer);
        }
    }
    let order = state.order(circuit);
    places[..columns.len()].iter().map(|&at| circuit.gather(mixed[at], order)).collect()
}

impl State {
    fn new(circuit: &mut Circuit, rows: u32) -> State {
        let mut cells = |len: u32| Cells::public(circuit, len, rows + 1);
        let lanes = [(); 3].map(|()| cells(rows + 1));
        let state =
            State { rows, lanes, next: cells(rows + 2), last: cells(rows + 2), waiting: cells(1) };
        let (all, head) = (circuit.lane_numbers(rows), state.head(circuit));
        state.lanes[0].write(circuit, 0, all, rows);
        state.next.write(circuit, rows, head, 1);
        state.lanes[1].write(circuit, 0, head, rows);
        let below = state.lanes[1].read(circuit, 0, rows);
        state.elect(circuit, all, below);
        state
    }

    /// Stands for a pivot below all rows.
    fn head(&self, circuit: &mut Circuit) -> Word {
        circuit.constant(self.rows.into())
    }

    /// The group of the lanes that have nothing to do.
    fn idle(&self, circuit: &mut Circuit) -> Word {
        circuit.constant((self.rows + 1).into())
    }

    /// Makes the last row of each group a pivot. An idle lane compares its row with itself.
    fn elect(&self, circuit: &mut Circuit, row: Word, below: Word) {
        let (lanes, idle) = (circuit[row].lanes, self.idle(circuit));
        self.last.put(circuit, below, row);
        let (last, was_idle) = (self.last.at(circuit, below), circuit.equal(below, idle));
        let pivot = circuit.select(was_idle, row, last);
        let is_idle = circuit.equal(pivot, row);
        let is_new = circuit.linear(0, &[(1, is_idle), (-1, was_idle)], Some(Range::BIT));
        let above = self.next.at(circuit, below);
        for (from, to) in [(row, above), (below, row)] {
            let from = circuit.select(is_new, from, idle);
            self.next.put(circuit, from, to);
        }
        let (below, waits) = (circuit.select(is_idle, idle, below), circuit.not(is_idle));
        self.lanes[1].write(circuit, 0, below, lanes);
        self.lanes[2].write(circuit, 0, pivot, lanes);
        let waiting = total(circuit, waits);
        self.waiting.write(circuit, 0, waiting, 1);
    }

    /// Runs levels on so many `lanes`, until `fewer` would do.
    fn levels(&self, circuit: &mut Circuit, keys: &[Word], [lanes, fewer]: [u32; 2], trips: u64) {
        let goes_on = |circuit: &mut Circuit| {
            let (fewer, waiting) =
                (circuit.constant(fewer.into()), self.waiting.read(circuit, 0, 1));
            circuit.less(fewer, waiting)
        };
        let keys_at = |circuit: &mut Circuit, rows: Word| {
            Vec::from_iter(keys.iter().map(|&key| circuit.gather(key, rows)))
        };
        let starts = goes_on(circuit);
        circuit.statement(Op::If(starts, None));
        let row = self.lanes[0].read(circuit, 0, lanes);
        let own = if lanes == self.rows { keys.to_vec() } else { keys_at(circuit, row) };
        circuit.statement(Op::Loop(Some(trips)));
        let [below, pivot] = [1, 2].map(|at| self.lanes[at].read(circuit, 0, lanes));
        let rival = keys_at(circuit, pivot);
        let is_above = is_less(circuit, &rival, &own);
        let is_above = circuit.effect(Op::Order(is_above), Range::BIT, lanes);
        let below = circuit.select(is_above, pivot, below);
        self.elect(circuit, row, below);
        let again = goes_on(circuit);
        circuit.statement(Op::Repeat(again));
        circuit.statement(Op::EndIf);
    }

    /// Moves the rows that wait into the first `fewer` lanes.
    fn compact(&self, circuit: &mut Circuit, lanes: u32, fewer: u32) {
        let old = self.lanes.map(|cells| cells.read(circuit, 0, lanes));
        let (idle, spare) = (self.idle(circuit), circuit.constant(self.rows.into()));
        let waits = circuit.less(old[1], idle);
        let count = running_sums(circuit, waits, self.last);
        let place = circuit.linear(-1, &[(1, count)], None);
        let place = circuit.select(waits, place, spare);
        for ((cells, old), blank) in self.lanes.iter().zip(old).zip([Word::ZERO, idle, Word::ZERO])
        {
            cells.write(circuit, 0, blank, fewer);
            cells.put(circuit, place, old);
        }
    }

    /// The rows in order. Each step doubles how far the links reach, and how much of it is known.
    fn order(&self, circuit: &mut Circuit) -> Word {
        let (order, least) = (self.lanes[0], self.next.read(circuit, self.rows, 1));
        order.write(circuit, 0, least, 1);
        for known in (0..self.rows.next_power_of_two().ilog2()).map(|level| 1 << level) {
            let lanes = (self.rows - known).min(known);
            let from = order.read(circuit, 0, lanes);
            let more = self.next.at(circuit, from);
            order.write(circuit, known, more, lanes);
            let next = self.next.read(circuit, 0, self.rows + 1);
            let further = self.next.at(circuit, next);
            self.next.write(circuit, 0, further, self.rows + 1);
        }
        order.read(circuit, 0, self.rows)
    }
}

/// The sum of the lanes of a public word.
fn total(circuit: &mut Circuit, mut word: Word) -> Word {
    let mut odd_ones = Vec::new();
    while let lanes @ 2.. = circuit[word].lanes {
        odd_ones.extend((lanes % 2 == 1).then(|| (1, part(circuit, word, lanes - 1, 1))));
        let [low, high] = [0, lanes / 2].map(|first| part(circuit, word, first, lanes / 2));
        word = circuit.plus(low, high);
    }
    circuit.linear(0, &[&odd_ones[..], &[(1, word)]].concat(), None)
}

/// For each lane of a public word, its sum with all before it.
fn running_sums(circuit: &mut Circuit, word: Word, scratch: Cells) -> Word {
    let lanes = circuit[word].lanes;
    scratch.write(circuit, 0, word, lanes);
    for gap in (0..lanes.next_power_of_two().ilog2()).map(|level| 1 << level) {
        let [earlier, own] = [0, gap].map(|first| scratch.read(circuit, first, lanes - gap));
        let sum = circuit.plus(earlier, own);
        scratch.write(circuit, gap, sum, lanes - gap);
    }
    scratch.read(circuit, 0, lanes)
}

/// The lengths of the vectors, as fewer and fewer rows wait. Most traffic is at the great lengths,
/// so those lie close together.
fn capacities(rows: u32) -> Vec<u32> {
    let shares = [7, 5, 3].map(|eighths| u64::from(rows) * eighths / 8).map(|it| it as u32);
    let rest = std::iter::successors(Some(rows / 6), |&lanes| (lanes > 0).then_some(lanes / 4));
    let mut all = vec![rows];
    for lanes in shares.into_iter().chain(rest).map(|it| it.max(1).next_multiple_of(FEWEST_LANES)) {
        if lanes + FEWEST_LANES <= all[all.len() - 1] {
            all.push(lanes);
        }
    }
    all
}

/// How many levels run at each of the `capacities`, on average. This serves only the report.
fn expected_levels(rows: u32, capacities: &[u32]) -> Vec<u64> {
    let (trials, mut random) =
        (TRIED_ROWS / u64::from(rows.max(LEAST_TRIAL_ROWS)) + 1, ChaCha8Rng::seed_from_u64(0));
    // Up to and including each capacity.
    let mut levels = vec![0; capacities.len()];
    for _ in 0..trials {
        let mut groups = vec![rows];
        while let waiting @ 1.. = groups.iter().map(|size| size - 1).sum::<u32>() {
            let at = capacities.iter().rposition(|&lanes| lanes >= waiting).unwrap_or(0);
            levels[at..].iter_mut().for_each(|count| *count += 1);
            let split = |size: u32| {
                let below = random.random_range(0..size);
                [below, size - 1 - below]
            };
            groups = groups.into_iter().flat_map(split).filter(|&size| size > 1).collect();
        }
    }
    let mut before = 0;
    let own = |sum: u64| {
        let mean = (sum + trials / 2) / trials;
        mean - std::mem::replace(&mut before, mean)
    };
    levels.into_iter().map(own).collect()
}
