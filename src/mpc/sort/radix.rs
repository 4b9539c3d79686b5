//! Sorts by one bit of the keys at a time, from the least.
//!
//! Running sums give each row its place. The places are shuffled with the rows and then opened,
//! which shows a uniform permutation.

use super::{Cells, distinct, key_bits, key_width, part};
use crate::mpc::circuit::{Circuit, Op, Word};

pub(super) fn sort(circuit: &mut Circuit, keys: &[Word], columns: &[Word], rows: u32) -> Vec<Word> {
    let mut words = [columns, keys].concat();
    while words.len() > columns.len() {
        let width = key_width(circuit[words[words.len() - 1]].range);
        for place in 0..width {
            let bit = key_bits(circuit, words[words.len() - 1], place..place + 1);
            words.truncate(words.len() - usize::from(place + 1 == width));
            words = partition(circuit, bit, &words, rows);
        }
    }
    words
}

/// The rows whose `bit` is 0, then the others.
fn partition(circuit: &mut Circuit, bit: Word, columns: &[Word], rows: u32) -> Vec<Word> {
    let (lane, last) = (circuit.lane_numbers(rows), i128::from(rows - 1));
    let ones = circuit.prefix(bit, rows);
    let all_ones = part(circuit, ones, rows - 1, 1);
    let as_zero = circuit.minus(lane, ones);
    let as_one = circuit.linear(last, &[(1, ones), (-1, all_ones)], None);
    let place = circuit.select(bit, as_one, as_zero);
    to_places(circuit, place, columns, rows)
}

pub(super) fn to_places(
    circuit: &mut Circuit,
    place: Word,
    columns: &[Word],
    rows: u32,
) -> Vec<Word> {
    let (lane, (mut all, places)) = (circuit.lane_numbers(rows), distinct(columns));
    all.push(place);
    let mixed = circuit.shuffled(&all, rows);
    let place = circuit.effect(Op::Order(mixed[all.len() - 1]), circuit[lane].range, rows);
    let cells = Cells::public(circuit, rows, rows - 1);
    cells.put(circuit, place, lane);
    let order = cells.read(circuit, 0, rows);
    places.into_iter().map(|at| circuit.gather(mixed[at], order)).collect()
}
