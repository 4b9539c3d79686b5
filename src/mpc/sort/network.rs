//! Sorts with a fixed network of exchanges. It opens nothing, so any comparison is safe in it.
//!
//! A few rows go through Batcher's odd-even merges, each exchange for itself. Many go through
//! bitonic merges, whose stages are so alike that one loop on the tape does them all.

use super::{Cells, part};
use crate::mpc::circuit::{Array, Circuit, Extremum, Logic, Op, Range, Word};

/// Up to so many rows, each exchange stands on the tape for itself.
pub(in crate::mpc) const MOST_UNROLLED: u32 = 64;

pub(in crate::mpc) type Body<'a, E> = &'a dyn Fn(&mut dyn Judge<Error = E>) -> Result<(), E>;

pub(in crate::mpc) trait Judge {
    type Error;

    fn circuit(&mut self) -> &mut Circuit;

    /// Whether the first row belongs after the second, in the lanes where the public `mask` is set.
    fn is_after(&mut self, rows: [&[Word]; 2], mask: Word) -> Result<Word, Self::Error>;

    /// Runs the body of a loop on the tape.
    fn in_loop(&mut self, body: Body<Self::Error>) -> Result<(), Self::Error>;
}

/// Sorts the first `count` of the `rows`, which is public.
pub(in crate::mpc) fn network<E>(
    judge: &mut dyn Judge<Error = E>,
    columns: &[Word],
    rows: u32,
    count: Word,
) -> Result<Vec<Word>, E> {
    if rows <= MOST_UNROLLED {
        unrolled(judge, columns, rows, count)
    } else {
        looped(judge, columns, rows, count)
    }
}

pub(super) fn stages(rows: u32) -> u32 {
    let levels = rows.next_power_of_two().ilog2();
    levels * (levels + 1) / 2
}

fn exchange<E>(
    judge: &mut dyn Judge<Error = E>,
    [a, b]: [&[Word]; 2],
    mask: Word,
) -> Result<[Vec<Word>; 2], E> {
    let swaps = judge.is_after([a, b], mask)?;
    let circuit = judge.circuit();
    let swaps = circuit.and(swaps, mask);
    Ok([[b, a], [a, b]].map(|[yes, no]| {
        yes.iter().zip(no).map(|(&yes, &no)| circuit.select(swaps, yes, no)).collect()
    }))
}

fn unrolled<E>(
    judge: &mut dyn Judge<Error = E>,
    columns: &[Word],
    capacity: u32,
    count: Word,
) -> Result<Vec<Word>, E> {
    let circuit = judge.circuit();
    let row = |at: u32| Vec::from_iter(columns.iter().map(|&column| part(circuit, column, at, 1)));
    let mut rows = Vec::from_iter((0..capacity).map(row));
    for (low, high) in odd_even_pairs(capacity as usize) {
        let place = judge.circuit().constant(high as i128);
        let counts = judge.circuit().less(place, count);
        [rows[low], rows[high]] = exchange(judge, [&rows[low], &rows[high]], counts)?;
    }
    let column =
        |at: usize| judge.circuit().concat(&Vec::from_iter(rows.iter().map(|row| (row[at], 1))));
    Ok((0..columns.len()).map(column).collect())
}

/// Runs of `run` rows are merged in pairs, by exchanges over shrinking gaps.
fn odd_even_pairs(count: usize) -> Vec<(usize, usize)> {
    let mut pairs = Vec::new();
    for run in (0..count.next_power_of_two().ilog2()).map(|level| 1usize << level) {
        for gap in (0..=run.ilog2()).rev().map(|level| 1usize << level) {
            let is_low = |&low: &usize| {
                // The first exchanges start from the even blocks of `gap` rows, all later ones from
                // the odd.
                let parity = usize::from(gap != run);
                low / gap % 2 == parity && low / (2 * run) == (low + gap) / (2 * run)
            };
            pairs.extend((0..count - gap).filter(is_low).map(|low| (low, low + gap)));
        }
    }
    pairs
}

/// Every exchange puts the lesser row first, so those that would reach past the last row do
/// nothing.
fn looped<E>(
    judge: &mut dyn Judge<Error = E>,
    columns: &[Word],
    rows: u32,
    count: Word,
) -> Result<Vec<Word>, E> {
    let (circuit, size) = (judge.circuit(), rows.next_power_of_two());
    let home = |&column: &Word| {
        let range = circuit[column].range;
        let cells = Cells(circuit.add_array(Array { len: rows + 1, public: false, range }));
        cells.write(circuit, 0, column, rows);
        cells
    };
    let homes = Vec::from_iter(columns.iter().map(home));
    let [run_cell, gap_cell] = [(); 2].map(|()| Cells::public(circuit, 1, size));
    [run_cell, gap_cell].iter().for_each(|cell| cell.write(circuit, 0, Word::ONE, 1));
    circuit.statement(Op::Loop(Some(stages(rows).into())));
    judge.in_loop(&|judge| {
        let circuit = judge.circuit();
        let [run, gap] = [run_cell, gap_cell].map(|cell| cell.read(circuit, 0, 1));
        let (places, mask) = partners(circuit, [run, gap, count], rows);
        let [a, b] = places.map(|it| Vec::from_iter(homes.iter().map(|home| home.at(circuit, it))));
        let exchanged = exchange(judge, [&a, &b], mask)?;
        let circuit = judge.circuit();
        for (row, places) in exchanged.into_iter().zip(places) {
            homes.iter().zip(row).for_each(|(home, word)| home.put(circuit, places, word));
        }
        let (is_merged, longer) = (circuit.equal(gap, Word::ONE), circuit.plus(run, run));
        let (run, half) =
            (circuit.select(is_merged, longer, run), circuit.slice(gap, 1, 32, false));
        let (gap, size) = (circuit.select(is_merged, run, half), circuit.constant(size.into()));
        run_cell.write(circuit, 0, run, 1);
        gap_cell.write(circuit, 0, gap, 1);
        let again = circuit.less(run, size);
        circuit.statement(Op::Repeat(again));
        Ok(())
    })?;
    Ok(homes.iter().map(|home| home.read(judge.circuit(), 0, rows)).collect())
}

/// The two rows of each exchange of a stage, and whether both exist. If not, they are the spare
/// one.
fn partners(circuit: &mut Circuit, [run, gap, count]: [Word; 3], rows: u32) -> ([Word; 2], Word) {
    let size = rows.next_power_of_two();
    let (pair, within) = (circuit.lane_numbers(size / 2), circuit.linear(-1, &[(1, gap)], None));
    let rest = circuit.logic(Logic::And, pair, within);
    let low = circuit.linear(0, &[(2, pair), (-1, rest)], Some(Range { lo: 0, hi: size.into() }));
    // The first stage of a merge folds the two runs onto each other.
    let (folds, mirror) = (circuit.equal(gap, run), circuit.linear(-1, &[(2, gap)], None));
    let flipped = circuit.select(folds, mirror, gap);
    let (high, spare) = (circuit.logic(Logic::Xor, low, flipped), circuit.constant(rows.into()));
    let end = circuit.extremum(Extremum::Min, count, spare);
    let mask = circuit.less(high, end);
    ([low, high].map(|place| circuit.select(mask, place, spare)), mask)
}
