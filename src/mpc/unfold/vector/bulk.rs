//! Many accesses at secret indices at once, by sorting them in among the places of their table.
//!
//! That costs n log n, where one-hot bits cost each access the root of the table's size, and the
//! parties' processors all of it.

use super::tree::Join;
use crate::mpc::circuit::{Range, View, Word};
use crate::mpc::sort::Task;
use crate::mpc::unfold::oblivious::Places;
use crate::mpc::unfold::{Flow, Unfolder};

/// A sort loops on the tape, so nothing else shares its rounds. It must save much to be worth that.
const LEAST_GAIN: f32 = 3.0;
/// A party works out about so many products of shares while a byte is sent.
const PRODUCTS_PER_BYTE: f32 = 32.0;

/// Two sets of rows that are sorted together.
#[derive(Clone, Copy)]
struct Merge {
    rows: u32,
    /// How many the first set has.
    first: u32,
    /// Where each row was.
    origin: Word,
}

impl Unfolder<'_> {
    /// Whether `lanes` accesses had better be sorted than take so many `products` each.
    pub(super) fn is_bulk(&self, places: &Places, lanes: u32, products: u32) -> bool {
        self.is_bulk_by(places.count.ilog2() + 1, places, lanes, products)
    }

    /// The same, by a key of so many bits.
    pub(super) fn is_bulk_by(
        &self,
        key_bits: u32,
        places: &Places,
        lanes: u32,
        products: u32,
    ) -> bool {
        let Some(rows) = places.count.checked_add(lanes).filter(|_| lanes.min(places.count) > 1)
        else {
            return false;
        };
        let machine = self.machine();
        let each =
            products as f32 * machine.prices.product + places.count as f32 / PRODUCTS_PER_BYTE;
        let sorting = Task { rows, key_bits, words: 3 }.cheapest(&machine).1;
        !self.circuit[places.number].public && LEAST_GAIN * sorting < each * lanes as f32
    }

    /// The entry of `table` that each of `lanes` indices names: the sum of its steps up to there.
    pub(super) fn load_in_bulk(&mut self, places: &Places, table: Word, lanes: u32) -> Word {
        let (steps, index) = (self.steps_of(table, places.count), self.index_of(places, lanes));
        let own = self.circuit.lane_numbers(places.count);
        let (merge, [steps]) = self.sort_together([(own, places.count), (index, lanes)], [steps]);
        let entries = self.circuit.prefix(steps, merge.rows);
        let [found] = self.unmerge(merge, [entries]);
        self.circuit.restrict(found, self.circuit[table].range)
    }

    /// For each place, the sum of `part` over the lanes that name it.
    pub(super) fn sums_in_bulk(&mut self, places: &Places, part: Word, lanes: u32) -> Word {
        let (merge, [parts]) = self.merge_into(places, Word::ONE, lanes, [part]);
        let sums = self.circuit.prefix(parts, merge.rows);
        let [sums] = self.unmerge(merge, [sums]);
        let (lo, hi) = self.circuit[part].range.times(Range { lo: 0, hi: lanes.into() });
        let sums = self.steps_of(sums, places.count);
        self.circuit.restrict(sums, Range::settle(lo, hi, None))
    }

    /// For each place, whether a lane with `guard` set names it, and the `value` of the last.
    pub(super) fn stores_in_bulk(
        &mut self,
        places: &Places,
        guard: Word,
        value: Word,
        lanes: u32,
    ) -> [Word; 2] {
        let (merge, columns) = self.merge_into(places, guard, lanes, [Word::ONE, value]);
        let before = columns.map(|column| self.delayed(column, 1, Word::ZERO, merge.rows));
        self.unmerge(merge, before)
    }

    /// The same, where the lanes whose `wins` is set fill the places from the `first` on.
    pub(super) fn compacted(
        &mut self,
        places: &Places,
        first: u32,
        [wins, value]: [Word; 2],
        lanes: u32,
    ) -> [Word; 2] {
        let circuit = &mut self.circuit;
        let columns = [wins, value].map(|word| circuit.spread(word, lanes));
        let loses = circuit.not(columns[0]);
        let (sorted, kept) =
            (circuit.sorted(&[loses], &columns, lanes), lanes.min(places.count - first));
        [0, 1].map(|at| {
            let head = circuit.view(sorted[at], View::run(0, kept, 1));
            let parts =
                [(Word::ZERO, first), (head, kept), (Word::ZERO, places.count - first - kept)];
            circuit.concat(&Vec::from_iter(parts.into_iter().filter(|part| part.1 > 0)))
        })
    }

    /// For each place, the `join` of `part` over the lanes that name it. Each step doubles how far
    /// back a row has joined, unless the row of another place is in the way.
    pub(super) fn joins_in_bulk(
        &mut self,
        places: &Places,
        join: Join,
        [part, identity]: [Word; 2],
        lanes: u32,
    ) -> Flow<Word> {
        let (merge, [is_access, part]) =
            self.merge_into(places, Word::ONE, lanes, [Word::ONE, part]);
        let mut joined = self.circuit.select(is_access, part, identity);
        let mut reaches = self.delayed(is_access, 1, Word::ZERO, merge.rows);
        for gap in (0..=lanes.ilog2()).map(|level| 1 << level) {
            let earlier = self.delayed(joined, gap, identity, merge.rows);
            let earlier = self.circuit.select(reaches, earlier, identity);
            joined = self.join(join, &[earlier], &[joined])?[0];
            let further = self.delayed(reaches, gap, Word::ZERO, merge.rows);
            reaches = self.circuit.and(reaches, further);
        }
        Ok(self.unmerge(merge, [joined])[0])
    }

    /// Sorts the lanes with `guard` set in ahead of the places that they name, and the others last.
    fn merge_into<const N: usize>(
        &mut self,
        places: &Places,
        guard: Word,
        lanes: u32,
        columns: [Word; N],
    ) -> (Merge, [Word; N]) {
        let (index, nowhere) =
            (self.index_of(places, lanes), self.circuit.constant(places.count.into()));
        let (index, own) =
            (self.circuit.select(guard, index, nowhere), self.circuit.lane_numbers(places.count));
        self.sort_together([(index, lanes), (own, places.count)], columns)
    }

    /// Sorts two sets of rows together by their keys. The first has these `columns`, and the second
    /// zeros.
    fn sort_together<const N: usize>(
        &mut self,
        keys @ [(_, first), (_, second)]: [(Word, u32); 2],
        columns: [Word; N],
    ) -> (Merge, [Word; N]) {
        let (circuit, rows) = (&mut self.circuit, first + second);
        let (key, origin) = (circuit.concat(&keys), circuit.lane_numbers(rows));
        let columns = columns.map(|it| circuit.concat(&[(it, first), (Word::ZERO, second)]));
        let sorted = circuit.sorted(&[key], &[&columns[..], &[origin]].concat(), rows);
        (Merge { rows, first, origin: sorted[N] }, std::array::from_fn(|at| sorted[at]))
    }

    /// The rows of the second set, in their old order.
    fn unmerge<const N: usize>(
        &mut self,
        Merge { rows, first, origin }: Merge,
        columns: [Word; N],
    ) -> [Word; N] {
        let back = self.circuit.placed(origin, &columns, rows);
        std::array::from_fn(|at| {
            self.circuit.view(back[at], View::run(first.into(), rows - first, 1))
        })
    }

    fn index_of(&mut self, places: &Places, lanes: u32) -> Word {
        let index = self.circuit.wrap(places.number, places.halves()[0].end.max(1), false);
        self.circuit.spread(index, lanes)
    }

    /// Each lane less the one before it.
    fn steps_of(&mut self, word: Word, lanes: u32) -> Word {
        let before = self.delayed(word, 1, Word::ZERO, lanes);
        self.circuit.minus(word, before)
    }

    /// For each lane the one `gap` before it, or else `blank`.
    fn delayed(&mut self, word: Word, gap: u32, blank: Word, lanes: u32) -> Word {
        let all = self.circuit.spread(word, lanes);
        let head = self.circuit.view(all, View::run(0, lanes - gap, 1));
        self.circuit.concat(&[(blank, gap), (head, lanes - gap)])
    }
}
