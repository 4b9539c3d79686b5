//! Accesses at a secret index that may name many places, as operations on the whole table.
//!
//! The table is a matrix. The low half of the index picks a column of it, and the high half an
//! entry.

use std::ops::Range;

use super::tree::Join;
use crate::analysis::Operator;
use crate::mpc::circuit::{self, Axis, Circuit, View, Word};
use crate::mpc::unfold::address::{Index, Pointer};
use crate::mpc::unfold::oblivious::Places;
use crate::mpc::unfold::value::Val;
use crate::mpc::unfold::{Flow, Unfolder};

/// With fewer places than this, each is a word of its own. In lanes, each would have to be spread.
const LEAST_PLACES: u32 = 512;
const LEAST_PLACES_IN_LANES: u32 = 16;
/// Constants need no spreading, and so many make a small circuit.
const MOST_CONSTANTS: u32 = 1024;
/// The bits of the index that one step of dot products takes.
const STEP: u32 = 3;

impl Unfolder<'_> {
    pub(crate) fn is_table(&self, places: &Places, size: u64) -> bool {
        let object = places.first.object;
        let is_constant = || {
            let pieces = self.memory[object].pieces(0..self.memory[object].size);
            self.memory[object].home.is_none()
                && pieces.iter().all(|(_, cell)| cell.value.known().is_some())
        };
        let least = if self.lanes.are_open() { LEAST_PLACES_IN_LANES } else { LEAST_PLACES };
        places.count >= least
            && !self.options.in_order
            && places.first.is_fixed()
            && places.stride as u64 >= size
            && self.is_shared(object) == self.lanes.are_open()
            && self.holds_numbers(object)
            && !(self.lanes.are_open() && places.count <= MOST_CONSTANTS && is_constant())
    }

    pub(crate) fn load_from_table(
        &mut self,
        pointer: &Pointer,
        places: &Places,
        size: u64,
    ) -> Flow<Val> {
        if self.lanes.are_open() {
            self.close_windows(|window| window.place.object == pointer.object)?;
            self.touch(pointer, size, Word::ONE, false);
        }
        let (table, [rows, columns]) = (self.all_places(places), places.sides());
        let table = self.read_lanes(&table, &[places.count], size)?;
        if self.circuit[table].lanes == 1 {
            return Ok(self.of_word(table, 8 * size as u32));
        }
        let (lanes, range) = (self.circuit[places.number].lanes, self.circuit[table].range);
        if self.is_bulk(places, lanes, rows + columns) {
            let entry = self.load_in_bulk(places, table, lanes);
            return Ok(self.of_word(entry, 8 * size as u32));
        }
        let padding =
            (rows * columns > places.count).then_some((Word::ZERO, rows * columns - places.count));
        let table = self.circuit.concat(&[&[(table, places.count)], padding.as_slice()].concat());
        let entry =
            if lanes > 1 { self.entries(places, table, lanes) } else { self.entry(places, table) }?;
        let entry = self.circuit.restrict(entry, range);
        Ok(self.of_word(entry, 8 * size as u32))
    }

    /// For one index, in the fewest rounds.
    fn entry(&mut self, places: &Places, table: Word) -> Flow<Word> {
        let ([high, low], [rows, columns], range) =
            (places.halves(), places.sides(), self.circuit[table].range);
        let (high, low) = (
            self.names(places.number, high, [rows, 1], 0)?,
            self.names(places.number, low, [columns, 1], 0)?,
        );
        let column = self.circuit.matrix_product([table, low], columns, range);
        let picked = self.circuit.mul(high, column, None);
        Ok(self
            .reduce(Join::Operator(Operator::Add, 64), vec![picked], &[rows], |axis| axis == 0)?[0])
    }

    /// For many, with the least traffic: dot products narrow each lane's column down.
    fn entries(&mut self, places: &Places, table: Word, lanes: u32) -> Flow<Word> {
        let ([high, low], [mut rows, columns]) = (places.halves(), places.sides());
        self.check_lanes(u64::from(rows.max(columns)) * u64::from(lanes))?;
        let circuit = &mut self.circuit;
        let hot =
            Vec::from_iter(one_hot(circuit, places.number, low).into_iter().map(|it| (it, lanes)));
        let hot = circuit.concat(&hot);
        let mut left = circuit.matrix_product([table, hot], columns, circuit[table].range);
        for first in high.clone().step_by(STEP as usize) {
            let hot = one_hot(circuit, places.number, first..high.end.min(first + STEP));
            let (ways, fewer) = (hot.len() as u32, rows.div_ceil(hot.len() as u32));
            let padding =
                (fewer * ways > rows).then_some((Word::ZERO, (fewer * ways - rows) * lanes));
            let all = circuit.concat(&[&[(left, rows * lanes)], padding.as_slice()].concat());
            let each = |start: u32, stride: u32| {
                let outer = Axis { count: fewer, stride: stride.into() };
                View::new(start.into(), [outer, Axis { count: lanes, stride: 1 }])
            };
            let term = |(way, bit): (u32, Word)| {
                let (bit, row) = (
                    circuit.view(bit, each(0, 0)),
                    circuit.view(all, each(way * lanes, ways * lanes)),
                );
                (1, circuit.mul(bit, row, None))
            };
            let terms = Vec::from_iter((0..).zip(hot).map(term));
            (left, rows) = (circuit.linear(0, &terms, None), fewer);
        }
        Ok(left)
    }

    /// Stores `value` if `guard` is set, outside any lanes.
    pub(crate) fn store_to_table(
        &mut self,
        guard: Word,
        places: &Places,
        value: &Val,
        size: u64,
    ) -> Flow<()> {
        let (hits, table, value) =
            (self.hits(places, guard, 1)?, self.all_places(places), self.word(value)?);
        self.write_lanes(&table, &[places.count], size, value, hits, self.frames.len())
    }

    /// A pointer with a lane for each place.
    pub(super) fn all_places(&mut self, places: &Places) -> Pointer {
        let index = Index { word: self.circuit.lane_numbers(places.count), stride: places.stride };
        places.first.with(places.first.offset, (places.count > 1).then_some(index), None)
    }

    /// Whether the `bits` of `number` spell each count along one `axis` of `shape`. Its own lanes
    /// lie along the other.
    pub(super) fn names(
        &mut self,
        number: Word,
        bits: Range<u32>,
        shape: [u32; 2],
        axis: usize,
    ) -> Flow<Word> {
        self.check_lanes(u64::from(shape[0]) * u64::from(shape[1]))?;
        if bits.is_empty() {
            return Ok(Word::ONE);
        }
        let along = |axis: usize| {
            View::new(0, [0, 1].map(|at| Axis { count: shape[at], stride: (at == axis).into() }))
        };
        let circuit = &mut self.circuit;
        let number = circuit.slice(number, bits.start, bits.len() as u32, false);
        let number = circuit.spread(number, shape[1 - axis]);
        let (number, counts) =
            (circuit.view(number, along(1 - axis)), circuit.positions(&along(axis)));
        Ok(circuit.equal(number, counts))
    }

    /// For each of `lanes` lanes and each place in turn, whether `guard` is set and the index names
    /// it.
    pub(super) fn hits(&mut self, places: &Places, guard: Word, lanes: u32) -> Flow<Word> {
        let is_named =
            self.names(places.number, 0..places.halves()[0].end, [lanes, places.count], 1)?;
        Ok(self.circuit.and(is_named, guard))
    }
}

/// For each number, whether the `bits` of `word` spell it. Those with a half of 0 take no product.
fn one_hot(circuit: &mut Circuit, word: Word, bits: Range<u32>) -> Vec<Word> {
    let rest = |circuit: &mut Circuit, whole: Word, others: &[Word]| {
        let terms = Vec::from_iter(others.iter().map(|&it| (-1, it)).chain([(1, whole)]));
        circuit.linear(0, &terms, Some(circuit::Range::BIT))
    };
    if bits.len() == 1 {
        let bit = circuit.slice(word, bits.start, 1, false);
        let bit = circuit.in_ring(bit);
        return vec![circuit.not(bit), bit];
    }
    let middle = bits.start + bits.len() as u32 / 2;
    let [low, high] = [bits.start..middle, middle..bits.end].map(|it| one_hot(circuit, word, it));
    let row = |&high: &Word| {
        let product = |&low: &Word| {
            let both = circuit.and(high, low);
            circuit.in_ring(both)
        };
        let others = Vec::from_iter(low[1..].iter().map(product));
        [&[rest(circuit, high, &others)], &others[..]].concat()
    };
    let rows = Vec::from_iter(high[1..].iter().map(row));
    let first = |(at, &low): (usize, &Word)| {
        rest(circuit, low, &Vec::from_iter(rows.iter().map(|row| row[at])))
    };
    low.iter().enumerate().map(first).chain(rows.concat()).collect()
}
