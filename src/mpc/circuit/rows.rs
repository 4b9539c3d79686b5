//! Tables of words, as a vector for each column, and what puts their rows in another order.

use super::{Circuit, Op, Range, View, Word};

impl Circuit {
    /// The rows in the order of their `keys`, of which the first counts most. Equal ones keep
    /// theirs.
    pub(crate) fn sorted(&mut self, keys: &[Word], columns: &[Word], rows: u32) -> Vec<Word> {
        let keys = Vec::from_iter(keys.iter().copied().filter(|&key| self[key].lanes > 1));
        if keys.is_empty() {
            return columns.to_vec();
        }
        self.reordered(columns, rows, |circuit, moving| {
            let op = Op::Sort { keys: keys.len() as u32, words: [&keys, moving].concat().into() };
            circuit.share(op, Range::ANY, rows * moving.len() as u32)
        })
    }

    /// Each row at its place. No two `places` may be the same, whatever the inputs are.
    pub(crate) fn placed(&mut self, places: Word, columns: &[Word], rows: u32) -> Vec<Word> {
        self.reordered(columns, rows, |circuit, moving| {
            let op = Op::Sort { keys: 0, words: [&[places], moving].concat().into() };
            circuit.share(op, Range::ANY, rows * moving.len() as u32)
        })
    }

    /// The rows in a new random order, which no party knows.
    pub(crate) fn shuffled(&mut self, columns: &[Word], rows: u32) -> Vec<Word> {
        self.reordered(columns, rows, |circuit, moving| {
            let op = Op::Shuffle(moving.into());
            circuit.effect(op, Range::ANY, rows * moving.len() as u32)
        })
    }

    /// Has `order` give one word with each column in turn, but for those that are alike in all
    /// rows.
    fn reordered(
        &mut self,
        columns: &[Word],
        rows: u32,
        order: impl FnOnce(&mut Circuit, &[Word]) -> Word,
    ) -> Vec<Word> {
        let moving = Vec::from_iter(columns.iter().copied().filter(|&it| self[it].lanes > 1));
        if moving.is_empty() {
            return columns.to_vec();
        }
        let (all, mut first) = (order(self, &moving), 0);
        let column = |&old: &Word| {
            if self[old].lanes == 1 {
                return old;
            }
            let view = View::run(first, rows, 1);
            first += i64::from(rows);
            let column = self.view(all, view);
            self.restrict(column, self[old].range)
        };
        columns.iter().map(column).collect()
    }

    /// Some bits of `word`, taken even where its range says that it has no others.
    pub(crate) fn bits_of(&mut self, word: Word, bits: std::ops::Range<u32>) -> Word {
        let (shift, width) = (bits.start, bits.len() as u32);
        self.add(Op::Slice { of: word, shift, width, signed: false }, Range::of_type(width, false))
    }
}
