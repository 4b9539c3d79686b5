//! Accesses at a secret index that may name many places, as operations on the whole table.
//!
//! The table is a matrix. The low half of the index picks a column of it, and the high half an entry.

use std::ops::Range;

use super::tree::Join;
use crate::analysis::Operator;
use crate::mpc::circuit::{Axis, View, Word};
use crate::mpc::unfold::address::{Index, Pointer};
use crate::mpc::unfold::oblivious::Places;
use crate::mpc::unfold::value::Val;
use crate::mpc::unfold::{Flow, Unfolder};

/// With fewer places than this, each is a word of its own. In lanes, each would have to be spread.
const LEAST_PLACES: u32 = 512;
const LEAST_PLACES_IN_LANES: u32 = 16;

impl Unfolder<'_> {
    pub(crate) fn is_table(&self, places: &Places, size: u64) -> bool {
        let object = places.first.object;
        places.count >= if self.lanes.are_open() { LEAST_PLACES_IN_LANES } else { LEAST_PLACES }
            && !self.options.in_order
            && places.first.is_fixed()
            && places.stride as u64 >= size
            && self.is_shared(object) == self.lanes.are_open()
            && self.holds_numbers(object)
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
        let padding =
            (rows * columns > places.count).then_some((Word::ZERO, rows * columns - places.count));
        let table = self.circuit.concat(&[&[(table, places.count)], padding.as_slice()].concat());
        let (lanes, range) = (self.circuit[places.number].lanes, self.circuit[table].range);
        let [high, low] = places.halves();
        let (high, low) = (
            self.names(places.number, high, [rows, lanes], 0)?,
            self.names(places.number, low, [columns, lanes], 0)?,
        );
        let column = self.circuit.matrix_product([table, low], columns, range);
        let picked = self.circuit.mul(high, column, None);
        let shape: Vec<u32> = [rows, lanes].into_iter().filter(|&count| count > 1).collect();
        let entry =
            self.reduce(Join::Operator(Operator::Add, 64), vec![picked], &shape, |axis| axis == 0)?
                [0];
        let entry = self.circuit.restrict(entry, range);
        Ok(self.of_word(entry, 8 * size as u32))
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

    /// Whether the `bits` of `number` spell each count along one `axis` of `shape`. Its own lanes lie
    /// along the other.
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

    /// For each of `lanes` lanes and each place in turn, whether `guard` is set and the index names it.
    pub(super) fn hits(&mut self, places: &Places, guard: Word, lanes: u32) -> Flow<Word> {
        let is_named =
            self.names(places.number, 0..places.halves()[0].end, [lanes, places.count], 1)?;
        Ok(self.circuit.and(is_named, guard))
    }
}
