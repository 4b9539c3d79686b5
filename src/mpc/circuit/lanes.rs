//! Vectors: moving words between lanes, and summing across them.
//!
//! The lanes of nested fork-joins are in row order, the innermost loop varying fastest.

use smallvec::SmallVec;

use super::{Circuit, Op, Range, Word};

/// How many sums deep a total looks for products.
const REACH: u32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Axis {
    pub count: u32,
    pub stride: i64,
}

/// A sequence of positions: `start`, plus a multiple of each axis's stride.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct View {
    pub start: i64,
    /// Outermost first. None has a count of 1, or merely continues the next.
    pub axes: SmallVec<[Axis; 2]>,
}

impl View {
    pub(crate) fn new(start: i64, axes: impl IntoIterator<Item = Axis>) -> View {
        let mut merged: SmallVec<[Axis; 2]> = SmallVec::new();
        for axis in axes.into_iter().filter(|axis| axis.count > 1) {
            match merged.last_mut() {
                Some(outer) if outer.stride == axis.stride * i64::from(axis.count) => {
                    *outer = Axis { count: outer.count * axis.count, ..axis };
                }
                _ => merged.push(axis),
            }
        }
        View { start, axes: merged }
    }

    pub(crate) fn run(start: i64, count: u32, stride: i64) -> View {
        View::new(start, [Axis { count, stride }])
    }

    pub(crate) fn len(&self) -> u32 {
        self.axes.iter().map(|axis| axis.count).product()
    }

    /// Whether these are neighbouring lanes, from the start of one of the machine's words of bits.
    pub(crate) fn is_whole_words(&self) -> bool {
        matches!(*self.axes, [Axis { stride: 1, .. }]) && self.start % 64 == 0
    }

    pub(crate) fn position(&self, lane: u32) -> i64 {
        let step = |(at, lane): (i64, u32), axis: &Axis| {
            (at + i64::from(lane % axis.count) * axis.stride, lane / axis.count)
        };
        self.axes.iter().rev().fold((self.start, lane), step).0
    }

    /// The least and the greatest position.
    pub(crate) fn bounds(&self) -> (i64, i64) {
        let reaches = self.axes.iter().map(|axis| axis.stride * i64::from(axis.count - 1));
        reaches.fold((self.start, self.start), |(lo, hi), reach| {
            (lo + reach.min(0), hi + reach.max(0))
        })
    }

    /// The same positions with an axis for each count of `shape`, if they can be told so.
    fn along(&self, shape: &[u32]) -> Option<Vec<Axis>> {
        let (mut left, mut axes) = (self.axes.clone(), Vec::new());
        for &count in shape.iter().rev() {
            let axis = left.pop().filter(|axis| axis.count % count == 0)?;
            axes.insert(0, Axis { count, ..axis });
            let rest = Axis { count: axis.count / count, stride: axis.stride * i64::from(count) };
            left.extend((rest.count > 1).then_some(rest));
        }
        Some(axes)
    }
}

impl Circuit {
    /// The numbers from 0 to `lanes - 1`.
    pub(crate) fn lane_numbers(&mut self, lanes: u32) -> Word {
        self.add_with_lanes(Op::Lane, Range { lo: 0, hi: i128::from(lanes) - 1 }, lanes)
    }

    /// The lanes of `of` at the positions of `view`. A constant is the same in every lane.
    pub(crate) fn view(&mut self, of: Word, view: View) -> Word {
        match &self[of].op {
            Op::Const => of,
            _ if view == View::run(0, self[of].lanes, 1) => of,
            Op::View(source, inner) if inner.axes.len() <= 1 || view.axes.is_empty() => {
                let stride = inner.axes.first().map_or(0, |axis| axis.stride);
                let axes =
                    view.axes.iter().map(|axis| Axis { stride: axis.stride * stride, ..*axis });
                self.view(*source, View::new(inner.position(view.start as u32), axes))
            }
            _ => {
                let lanes = view.len();
                self.add_with_lanes(Op::View(of, Box::new(view)), self[of].range, lanes)
            }
        }
    }

    /// `word` in a nested fork-join: each of its lanes repeated, to make `lanes`.
    pub(crate) fn spread(&mut self, word: Word, lanes: u32) -> Word {
        let (source, view) = self.as_view(word);
        let repeat = Axis { count: lanes / self[word].lanes, stride: 0 };
        self.view(source, View::new(view.start, view.axes.into_iter().chain([repeat])))
    }

    /// The words in turn, each with the number of lanes that it fills.
    pub(crate) fn concat(&mut self, parts: &[(Word, u32)]) -> Word {
        if let [(word, lanes)] = *parts {
            return self.spread(word, lanes);
        }
        let fill = |&(word, lanes): &(Word, u32)| match self[word].op {
            Op::Const if lanes > 1 => self.share(
                Op::View(word, Box::new(View::run(0, lanes, 0))),
                self[word].range,
                lanes,
            ),
            _ => self.spread(word, lanes),
        };
        let words: Box<[Word]> = parts.iter().map(fill).collect();
        let range = self.hull(words.iter().copied());
        self.add_with_lanes(Op::Concat(words), range, parts.iter().map(|part| part.1).sum())
    }

    /// The sum of `word` over the innermost of the fork-joins whose counts are `shape`.
    pub(crate) fn total(&mut self, word: Word, shape: &[u32]) -> Word {
        self.total_within(word, shape, REACH)
    }

    fn total_within(&mut self, word: Word, shape: &[u32], reach: u32) -> Word {
        let (lanes, count) = (shape.iter().product::<u32>(), shape[shape.len() - 1]);
        let (lo, hi) = self[word].range.times(Range::exactly(count.into()));
        let range = Range::settle(lo, hi, None);
        match self[word].op.clone() {
            _ if self[word].lanes < lanes => self.linear(0, &[(count.into(), word)], None),
            Op::Mul(a, b) => self.matmul(a, b, shape, range),
            Op::Sum { constant, terms } if reach > 0 => {
                let total = |term: &super::Term| {
                    (term.scale.into(), self.total_within(term.word, shape, reach - 1))
                };
                let totals: Vec<_> = terms.iter().map(total).collect();
                let sum = self.linear(i128::from(constant) * i128::from(count), &totals, None);
                self.restrict(sum, range)
            }
            _ => self.add_with_lanes(Op::Total(word), range, lanes / count),
        }
    }

    /// Along an outer axis where `b` stands still, `a` runs through the rows of a matrix; where `a`
    /// does, `b` runs through columns. Then neither needs to be spread over all lanes.
    fn matmul(&mut self, a: Word, b: Word, shape: &[u32], range: Range) -> Word {
        let (outer, inner) = (shape.len() - 1, shape[shape.len() - 1]);
        let lanes = shape[..outer].iter().product();
        let factor = |word: Word| {
            let (source, view) = self.as_view(word);
            let whole = || {
                (
                    word,
                    0,
                    View::run(0, lanes * inner, 1).along(shape).expect("the lanes fill the shape"),
                )
            };
            view.along(shape).map_or_else(whole, |axes| (source, view.start, axes))
        };
        let mut factors = [factor(a), factor(b)];
        if outer > 0 && factors[1].2[outer - 1].stride == 0 {
            factors.reverse();
        }
        let [(a, a_start, a_axes), (b, b_start, b_axes)] = factors;
        let still_from =
            |axes: &[Axis]| axes.iter().rposition(|axis| axis.stride != 0).map_or(0, |at| at + 1);
        let columns = still_from(&a_axes[..outer]);
        let rows = still_from(&b_axes[..columns]);
        let a = self.view(a, View::new(a_start, [&a_axes[..columns], &a_axes[outer..]].concat()));
        let b = self.view(
            b,
            View::new(
                b_start,
                [&b_axes[..rows], &b_axes[outer..], &b_axes[columns..outer]].concat(),
            ),
        );
        self.add_with_lanes(
            Op::Matmul { a, b, batch: shape[..rows].iter().product(), inner },
            range,
            lanes,
        )
    }

    fn as_view(&self, word: Word) -> (Word, View) {
        match &self[word].op {
            Op::View(source, view) => (*source, (**view).clone()),
            _ => (word, View::run(0, self[word].lanes, 1)),
        }
    }
}
