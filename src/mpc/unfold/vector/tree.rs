//! Reduces and scans as trees of vector operations, so that the tape grows with their depth.
//!
//! While a tree is made, the lanes that it joins vary slowest. A *row* is the lanes that stay
//! apart.

use crate::analysis::{Operator, Recurrence};
use crate::mpc::circuit::{Axis, View, Word};
use crate::mpc::unfold::integer::Typed;
use crate::mpc::unfold::{Flow, Unfolder};

/// With no more lanes than this, rounds count for more than traffic.
const FEW_LANES: u32 = 1024;
/// Up to this many, a level is a tenth of the rounds, and worth several trees on the tape.
const SHORT_TREE: u32 = 512;
/// How often a long scan is halved. Each time saves half of the traffic, and adds a level.
const MOST_HALVINGS: u32 = 3;

/// How the summaries of neighbouring iterations become one.
#[derive(Clone, Copy)]
pub(super) enum Join<'p> {
    Recurrence(&'p Recurrence),
    /// On integers of this width.
    Operator(Operator, u32),
    /// On a bit and a value: the last value whose bit is set.
    Latest,
}

impl Join<'_> {
    fn operator(self) -> Option<Operator> {
        match self {
            Join::Recurrence(recurrence) => recurrence.operator(),
            Join::Operator(operator, _) => Some(operator),
            Join::Latest => None,
        }
    }

    fn is_commutative(self) -> bool {
        self.operator().is_some() || matches!(self, Join::Recurrence(it) if it.is_commutative())
    }
}

/// A summary for each lane of `count` rows of `width` lanes.
#[derive(Clone)]
struct Rows {
    words: Vec<Word>,
    count: u32,
    width: u32,
}

impl Unfolder<'_> {
    /// Joins `summary` over the innermost fork-join, in parts that are to be applied in turn. The
    /// earlier ones are shallower, so that the initial values do not add a level to a short tree.
    pub(super) fn reduce_in_parts(
        &mut self,
        join: Join,
        summary: Vec<Word>,
    ) -> Flow<Vec<Vec<Word>>> {
        let shape = self.lanes.shape.clone();
        let is_slow = matches!(join, Join::Recurrence(recurrence) if recurrence.replays());
        if shape.len() > 1 || shape[0] > SHORT_TREE || self.is_secret_sum(join, &summary) {
            return Ok(vec![self.reduce(join, summary, &shape, |axis| axis + 1 == shape.len())?]);
        }
        let all = Rows { words: summary, count: shape[0], width: 1 };
        let (mut parts, mut left, mut levels) =
            (Vec::new(), all.count, (all.count - u32::from(is_slow)).ilog2() + 1);
        while left > 0 {
            levels = levels.saturating_sub(1);
            let count = if is_slow && !parts.is_empty() { left } else { left.min(1 << levels) };
            left -= count;
            let part = self.rows(&all, left, count, 1);
            parts.insert(0, self.reduce(join, part.words, &[count], |_| true)?);
        }
        Ok(parts)
    }

    /// Joins `summary` along the axes of `shape` that `is_joined`. The others keep their order.
    pub(super) fn reduce(
        &mut self,
        join: Join,
        summary: Vec<Word>,
        shape: &[u32],
        is_joined: impl Fn(usize) -> bool,
    ) -> Flow<Vec<Word>> {
        let (joined, kept): (Vec<usize>, Vec<usize>) =
            (0..shape.len()).partition(|&axis| is_joined(axis));
        let [count, width] =
            [&joined, &kept].map(|axes| axes.iter().map(|&axis| shape[axis]).product::<u32>());
        if count > 1 && self.is_secret_sum(join, &summary) {
            let word =
                self.circuit.arranged(summary[0], shape, &[&kept[..], &joined].concat(), true);
            let shape: Vec<u32> = kept.iter().map(|&axis| shape[axis]).chain([count]).collect();
            return Ok(vec![self.circuit.total(word, &shape)]);
        }
        let order = [joined, kept].concat();
        let words =
            summary.iter().map(|&word| self.circuit.arranged(word, shape, &order, false)).collect();
        let mut rows = self.for_halving(join, Rows { words, count, width })?;
        while rows.count > 1 {
            // The comparisons of two levels can be made at once, if no view comes between them.
            let parts = if rows.count >= 4 && rows.count * width <= FEW_LANES { 4 } else { 2 };
            let each = rows.count / parts;
            let mut parts: Vec<Rows> =
                (0..parts).map(|part| self.rows(&rows, part * each, each, 1)).collect();
            while parts.len() > 1 {
                let later = parts.split_off(parts.len() / 2);
                parts = parts
                    .iter()
                    .zip(&later)
                    .map(|(a, b)| self.join_rows(join, a, b))
                    .collect::<Flow<_>>()?;
            }
            rows = parts.remove(0);
        }
        Ok(rows.words)
    }

    /// A power of two of rows with the same join, in which neighbours are half of all apart. Halves
    /// are whole words of the machine, so no bits move after this.
    fn for_halving(&mut self, join: Join, mut rows: Rows) -> Flow<Rows> {
        let (levels, width) = (rows.count.ilog2(), rows.width);
        let (whole, extra) = (1 << levels, rows.count - (1 << levels));
        if extra > 0 {
            let [a, b, rest] = match join.is_commutative() {
                true => [(0, extra, 1), (whole, extra, 1), (extra, whole - extra, 1)],
                false => [(0, extra, 2), (1, extra, 2), (2 * extra, whole - extra, 1)],
            }
            .map(|(first, count, step)| self.rows(&rows, first, count, step));
            let pairs = self.join_rows(join, &a, &b)?;
            rows = self.stacked(&[pairs, rest]);
        }
        let reversed = (0..levels).map(|level| Axis { count: 2, stride: 1 << level });
        Ok(if join.is_commutative() {
            rows
        } else {
            self.rows_at(&rows, &View::new(0, reversed), width)
        })
    }

    /// For each lane of `width` runs of `count`, the join of its run up to and with it.
    pub(super) fn scan(
        &mut self,
        join: Join,
        summary: Vec<Word>,
        [width, count]: [u32; 2],
    ) -> Flow<Vec<Word>> {
        if width == 1 && self.is_secret_sum(join, &summary) {
            return Ok(vec![self.circuit.prefix(summary[0], count)]);
        }
        let words = summary.iter().map(|&word| self.transposed(word, [width, count])).collect();
        let rows = self.scan_rows(join, Rows { words, count, width }, MOST_HALVINGS)?;
        Ok(rows.words.iter().map(|&word| self.transposed(word, [count, width])).collect())
    }

    fn scan_rows(&mut self, join: Join, mut rows: Rows, halvings: u32) -> Flow<Rows> {
        let count = rows.count;
        if halvings == 0 || count < 4 || count * rows.width <= FEW_LANES {
            for reach in (0..count.next_power_of_two().ilog2()).map(|level| 1 << level) {
                let [done, earlier, later] =
                    [(0, reach), (0, count - reach), (reach, count - reach)]
                        .map(|(first, count)| self.rows(&rows, first, count, 1));
                let joined = self.join_rows(join, &earlier, &later)?;
                rows = self.stacked(&[done, joined]);
            }
            return Ok(rows);
        }
        let (pairs, rest) = (count / 2, (count - 1) / 2);
        let [first, even, odd, later] = [(0, 1), (0, pairs), (1, pairs), (2, rest)]
            .map(|(first, count)| self.rows(&rows, first, count, 2));
        let both = self.join_rows(join, &even, &odd)?;
        let odd = self.scan_rows(join, both, halvings - 1)?;
        let before = self.rows(&odd, 0, rest, 1);
        let even = self.join_rows(join, &before, &later)?;
        // The first row again pads the odd ones, where they are one short.
        let all = self.stacked(&[first.clone(), even, odd, first]);
        let turns = View::new(
            0,
            [Axis { count: rest + 1, stride: 1 }, Axis { count: 2, stride: i64::from(rest) + 1 }],
        );
        let all = self.rows_at(&all, &turns, rows.width);
        Ok(self.rows(&all, 0, count, 1))
    }

    /// From the value `after` each lane, the one before it and the last, in `width` runs of
    /// `count`.
    pub(super) fn shifted(
        &mut self,
        first: Word,
        after: Word,
        [width, count]: [u32; 2],
    ) -> (Word, Word) {
        let after = Rows { words: vec![self.transposed(after, [width, count])], count, width };
        let [earlier, last] = [(0, count - 1), (count - 1, 1)]
            .map(|(first, count)| self.rows(&after, first, count, 1));
        let before = self.stacked(&[Rows { words: vec![first], count: 1, width }, earlier]);
        (self.transposed(before.words[0], [count, width]), last.words[0])
    }

    /// Whether a secret `bit` is set in any lane.
    pub(crate) fn in_any_lane(&mut self, bit: Word) -> Flow<Word> {
        if self.circuit[bit].public {
            return Ok(self.circuit.any(bit));
        }
        Ok(self.reduce(
            Join::Operator(Operator::Or, 1),
            vec![bit],
            &[self.circuit[bit].lanes],
            |_| true,
        )?[0])
    }

    /// The machine adds secrets up by itself.
    fn is_secret_sum(&self, join: Join, summary: &[Word]) -> bool {
        join.operator() == Some(Operator::Add)
            && matches!(*summary, [word] if !self.circuit[word].public)
    }

    fn transposed(&mut self, word: Word, shape: [u32; 2]) -> Word {
        self.circuit.arranged(word, &shape, &[1, 0], false)
    }

    fn rows(&mut self, of: &Rows, first: u32, count: u32, step: u32) -> Rows {
        self.rows_at(of, &View::run(first.into(), count, step.into()), of.width)
    }

    fn rows_at(&mut self, of: &Rows, rows: &View, width: u32) -> Rows {
        let scaled =
            rows.axes.iter().map(|axis| Axis { stride: axis.stride * i64::from(width), ..*axis });
        let view = View::new(
            rows.start * i64::from(width),
            scaled.chain([Axis { count: width, stride: 1 }]),
        );
        let part = |&word: &Word| {
            let all = self.circuit.spread(word, of.count * width);
            self.circuit.view(all, view.clone())
        };
        Rows { words: of.words.iter().map(part).collect(), count: rows.len(), width }
    }

    fn stacked(&mut self, parts: &[Rows]) -> Rows {
        let column = |at: usize| {
            self.circuit.concat(
                &parts
                    .iter()
                    .map(|part| (part.words[at], part.count * part.width))
                    .collect::<Vec<_>>(),
            )
        };
        let words = (0..parts[0].words.len()).map(column).collect();
        Rows { words, count: parts.iter().map(|part| part.count).sum(), width: parts[0].width }
    }

    fn join_rows(&mut self, join: Join, earlier: &Rows, later: &Rows) -> Flow<Rows> {
        Ok(Rows { words: self.join(join, &earlier.words, &later.words)?, ..*later })
    }

    pub(super) fn join(&mut self, join: Join, a: &[Word], b: &[Word]) -> Flow<Vec<Word>> {
        let values = match join {
            Join::Latest => {
                return Ok(vec![
                    self.circuit.or(a[0], b[0]),
                    self.circuit.select(b[0], b[1], a[1]),
                ]);
            }
            Join::Recurrence(recurrence) => {
                let [a, b] =
                    [a, b].map(|side| self.typed_words(side, &recurrence.summary_widths()));
                self.expand(|words| recurrence.combine(words, &a, &b))?
                    .into_iter()
                    .map(|value| value.0)
                    .collect()
            }
            Join::Operator(operator, width) => {
                let [a, b] = [a, b].map(|side| (self.of_word(side[0], width), width));
                vec![self.expand(|words| operator.apply(words, &a, &b))?.0]
            }
        };
        values.iter().map(|value| self.word(value)).collect()
    }

    pub(super) fn typed_words(&self, words: &[Word], widths: &[u32]) -> Vec<Typed> {
        words.iter().zip(widths).map(|(&word, &width)| (self.of_word(word, width), width)).collect()
    }
}
