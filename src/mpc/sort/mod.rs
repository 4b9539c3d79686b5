//! Sorts rows of words, which are given as a vector for each column.
//!
//! A sort by keys is one word until the circuit is finished, so that it is shared and dropped as
//! any other. It then becomes the cheapest of three methods. All are stable.

mod cost;
mod keys;
mod network;
mod pivots;
mod radix;
#[cfg(test)]
mod tests;

use std::convert::Infallible;

use hashbrown::HashMap;

pub(super) use self::cost::{Method, Task};
pub(super) use self::keys::keys_of;
pub(super) use self::network::{Body, Judge, MOST_UNROLLED, network};
use super::circuit::{Array, ArrayId, Circuit, Op, Range, View, Word};
use super::machine::Machine;

/// Spells out each sort. With no `machine`, nothing may be opened.
pub(super) fn expand(old: Circuit, machine: Option<&Machine>) -> Circuit {
    let sorts = old.words().filter(|&word| matches!(old[word].op, Op::Sort { .. })).count();
    if sorts == 0 {
        return old;
    }
    let mut results = HashMap::<Word, Vec<(Word, u32)>>::new();
    old.rebuild(|new, _, word, op| match (&old[word].op, op) {
        (_, &Op::Sort { keys, ref words }) => {
            let (by, columns) = words.split_at(keys.max(1) as usize);
            let rows = old[word].lanes / columns.len() as u32;
            // A sort that loops on the tape shares no rounds with others.
            let is_one_of_many = sorts > 2 && rows <= MOST_UNROLLED;
            let method = machine
                .filter(|it| it.can_shuffle && !is_one_of_many)
                .map(|it| Task::new(new, by, columns, rows).cheapest(it).0);
            let sorted = match method {
                Some(_) if keys == 0 => radix::to_places(new, by[0], columns, rows),
                Some(Method::Pivots) => pivots::sort(new, by, columns, rows),
                Some(Method::Radix) => radix::sort(new, by, columns, rows),
                Some(Method::Network) | None => by_network(new, by, columns, rows),
            };
            let columns =
                results.entry(word).or_insert(sorted.into_iter().map(|it| (it, rows)).collect());
            Some(new.concat(columns))
        }
        // Taken from the whole, a column would have the range and the domain of all.
        (Op::View(of, view), _) if let Some(columns) = results.get(of) => {
            let ((first, last), rows) = (view.bounds(), i64::from(columns[0].1));
            let within = View { start: view.start - first / rows * rows, ..(**view).clone() };
            (first / rows == last / rows)
                .then(|| new.view(columns[(first / rows) as usize].0, within))
        }
        _ => None,
    })
}

/// Compares rows whose first words are the keys.
struct ByKeys<'a>(&'a mut Circuit, usize);

impl Judge for ByKeys<'_> {
    type Error = Infallible;

    fn circuit(&mut self) -> &mut Circuit {
        self.0
    }

    fn is_after(&mut self, [a, b]: [&[Word]; 2], _: Word) -> Result<Word, Infallible> {
        Ok(is_less(self.0, &b[..self.1], &a[..self.1]))
    }

    fn in_loop(&mut self, body: Body<Infallible>) -> Result<(), Infallible> {
        body(self)
    }
}

fn by_network(circuit: &mut Circuit, keys: &[Word], columns: &[Word], rows: u32) -> Vec<Word> {
    // Rows with equal keys need their numbers only if they can differ.
    let is_told = |column: &Word| keys.iter().any(|&key| tells(circuit, key, *column));
    let number = (!columns.iter().all(is_told)).then(|| circuit.lane_numbers(rows));
    let keys = [keys, number.as_slice()].concat();
    let (all, places) = distinct(&[&keys, columns].concat());
    let count = places[..keys.len()].iter().max().map_or(0, |last| last + 1);
    let every = circuit.constant(rows.into());
    let Ok(sorted) = network(&mut ByKeys(circuit, count), &all, rows, every);
    places[keys.len()..].iter().map(|&at| sorted[at]).collect()
}

/// Whether rows that agree in `key` plainly agree in `column`.
fn tells(circuit: &Circuit, key: Word, column: Word) -> bool {
    key == column
        || circuit.as_affine(key).1.is_some_and(|it| it.word == column && it.scale.abs() == 1)
}

/// Each of `words` once, and where each is among those.
fn distinct(words: &[Word]) -> (Vec<Word>, Vec<usize>) {
    let mut all = indexmap::IndexSet::new();
    let places = words.iter().map(|&word| all.insert_full(word).0).collect();
    (all.into_iter().collect(), places)
}

/// Whether `a` comes before `b` in a dictionary.
fn is_less(circuit: &mut Circuit, a: &[Word], b: &[Word]) -> Word {
    let [a, b] = {
        let ranges =
            Vec::from_iter(a.iter().zip(b).map(|(&a, &b)| circuit.hull([a, b].into_iter())));
        [a, b].map(|row| packed(circuit, row, &ranges))
    };
    let test = |(a, b)| [circuit.less(a, b), circuit.equal(a, b)];
    let mut tests = Vec::from_iter(a.into_iter().zip(b).map(test));
    while tests.len() > 1 {
        let join = |pair: &[[Word; 2]]| match *pair {
            [[less, equal], [next_less, next_equal]] => {
                [circuit.select(equal, next_less, less), circuit.and(equal, next_equal)]
            }
            _ => pair[0],
        };
        tests = tests.chunks(2).map(join).collect();
    }
    tests.first().map_or(Word::ZERO, |test| test[0])
}

/// The most bits of a packed key, so that the difference of two fits the ring with its sign.
const PACKED_BITS: u32 = 62;

/// `keys` side by side in as few words as hold them, which have the same order.
fn packed(circuit: &mut Circuit, keys: &[Word], ranges: &[Range]) -> Vec<Word> {
    let mut words: Vec<(Word, u32)> = Vec::new();
    for (&key, &range) in keys.iter().zip(ranges) {
        let width = key_width(range);
        match words.last_mut().filter(|last| last.1 + width <= PACKED_BITS) {
            Some((high, bits)) => {
                *high = circuit.linear(-range.lo, &[(1 << width, *high), (1, key)], None);
                *bits += width;
            }
            None => words.push((key, range.width())),
        }
    }
    words.into_iter().map(|word| word.0).collect()
}

fn key_width(range: Range) -> u32 {
    Range { lo: 0, hi: range.steps() }.width()
}

/// A key as bits that have its order. Even from garbage these are in range, so that an order on
/// them is one whatever the program does.
fn key_bits(circuit: &mut Circuit, key: Word, bits: std::ops::Range<u32>) -> Word {
    let raised = circuit.linear(-circuit[key].range.lo, &[(1, key)], None);
    circuit.bits_of(raised, bits)
}

/// Cells of the machine's memory, for the steps that all parties can follow.
#[derive(Clone, Copy)]
struct Cells(ArrayId);

impl Cells {
    /// For numbers up to `most`.
    fn public(circuit: &mut Circuit, len: u32, most: u32) -> Cells {
        Cells(circuit.add_array(Array {
            len,
            public: true,
            range: Range { lo: 0, hi: most.into() },
        }))
    }

    fn read(self, circuit: &mut Circuit, first: u32, lanes: u32) -> Word {
        let first = circuit.constant(first.into());
        circuit.load(self.0, first, lanes)
    }

    fn write(self, circuit: &mut Circuit, first: u32, value: Word, lanes: u32) {
        let (first, value) = (circuit.constant(first.into()), circuit.filled(value, lanes));
        circuit.store(self.0, first, value, lanes);
    }

    fn at(self, circuit: &mut Circuit, places: Word) -> Word {
        let places = self.inside(circuit, places);
        circuit.load(self.0, places, circuit[places].lanes)
    }

    /// Where places collide, the last lane wins.
    fn put(self, circuit: &mut Circuit, places: Word, value: Word) {
        let (places, lanes) = (self.inside(circuit, places), circuit[places].lanes);
        let value = circuit.filled(value, lanes);
        circuit.store(self.0, places, value, lanes);
    }

    fn inside(self, circuit: &mut Circuit, places: Word) -> Word {
        let last = circuit.arrays[self.0.index()].len - 1;
        circuit.restrict(places, Range { lo: 0, hi: last.into() })
    }
}

/// So many lanes of `word`, from `first` on.
fn part(circuit: &mut Circuit, word: Word, first: u32, lanes: u32) -> Word {
    circuit.view(word, View::run(first.into(), lanes, 1))
}
