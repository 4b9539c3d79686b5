//! Vectors: moving words between lanes, and summing across them.
//!
//! The lanes of nested fork-joins are in row order, the innermost loop varying fastest.

use smallvec::SmallVec;

use super::{Circuit, Op, Range, Term, Word, truncate};
use crate::ir::deeper;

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

    /// Each of `from` lanes repeated, to make `to`.
    fn spread(from: u32, to: u32) -> View {
        View::new(0, [Axis { count: from, stride: 1 }, Axis { count: to / from, stride: 0 }])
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

    /// Each position repeated, to make `lanes`.
    pub(crate) fn spread_to(&self, lanes: u32) -> View {
        let repeat = Axis { count: lanes / self.len(), stride: 0 };
        View::new(self.start, self.axes.iter().copied().chain([repeat]))
    }

    /// The positions in rising order, and the lane of each, if they are plainly `gap` or more
    /// apart.
    pub(crate) fn sorted(&self, gap: u64) -> Option<(View, View)> {
        let (mut lanes, mut first, mut axes) = (1, 0, Vec::new());
        for &Axis { count, stride } in self.axes.iter().rev() {
            first += if stride < 0 { lanes * i64::from(count - 1) } else { 0 };
            axes.push([
                Axis { count, stride: stride.abs() },
                Axis { count, stride: lanes * stride.signum() },
            ]);
            lanes *= i64::from(count);
        }
        axes.sort_by_key(|[position, _]| -position.stride);
        let spans = |span: i64, [axis, _]: &[Axis; 2]| {
            (axis.stride >= span).then(|| span + axis.stride * i64::from(axis.count - 1))
        };
        axes.iter().rev().try_fold(gap as i64, spans)?;
        Some((
            View::new(self.bounds().0, axes.iter().map(|it| it[0])),
            View::new(first, axes.iter().map(|it| it[1])),
        ))
    }

    /// These positions and then those of `next`, if that is one evenly spaced run.
    fn followed_by(&self, next: &View) -> Option<View> {
        let stride = self
            .axes
            .first()
            .or(next.axes.first())
            .map_or(next.start - self.start, |axis| axis.stride);
        let is_run = |view: &View| *view == View::run(view.start, view.len(), stride);
        let follows = is_run(self)
            && is_run(next)
            && next.start == self.start + stride * i64::from(self.len());
        follows.then(|| View::run(self.start, self.len() + next.len(), stride))
    }

    /// The same positions with an axis for each count of `shape`, if they can be told so.
    fn along(&self, shape: &[u32]) -> Option<Vec<Axis>> {
        let (mut left, mut axes) = (self.axes.clone(), Vec::new());
        for &count in shape.iter().rev() {
            let axis = if count == 1 { Some(Axis { count, stride: 0 }) } else { left.pop() }
                .filter(|axis| axis.count % count == 0)?;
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

    /// The positions of `view`, as a word.
    pub(crate) fn positions(&mut self, view: &View) -> Word {
        let (mut outer, mut terms) = (1, Vec::new());
        for &Axis { count, stride } in &view.axes {
            let ids = self.lane_numbers(count);
            let ids = self.view(
                ids,
                View::new(0, [Axis { count: outer, stride: 0 }, Axis { count, stride: 1 }]),
            );
            terms.push((stride.into(), self.spread(ids, view.len())));
            outer *= count;
        }
        self.linear(view.start.into(), &terms, None)
    }

    /// `word`, whose lanes have `shape`, with its axes in another `order`. If it is to be added up,
    /// the factors of its products are arranged instead, so that they can become dot products.
    pub(crate) fn arranged(
        &mut self,
        word: Word,
        shape: &[u32],
        order: &[usize],
        is_added: bool,
    ) -> Word {
        match order.is_sorted() {
            true if is_added => word,
            _ => self.arranged_within(word, shape, order, if is_added { REACH } else { 0 }),
        }
    }

    fn arranged_within(&mut self, word: Word, shape: &[u32], order: &[usize], reach: u32) -> Word {
        let (lanes, range) = (shape.iter().product::<u32>(), self[word].range);
        let made = match self[word].op.clone() {
            Op::Mul(a, b) if reach > 0 && !self[word].public && self[word].lanes == lanes => {
                let reach = |other: Word| if self[other].public { reach - 1 } else { 0 };
                let [a, b] = [(a, reach(b)), (b, reach(a))]
                    .map(|(it, reach)| self.arranged_within(it, shape, order, reach));
                self.mul(a, b, None)
            }
            Op::Sum { constant, terms }
                if reach > 0 && !self[word].public && self[word].lanes == lanes =>
            {
                let term = |term: &Term| {
                    (term.scale.into(), self.arranged_within(term.word, shape, order, reach - 1))
                };
                let terms: Vec<_> = terms.iter().map(term).collect();
                self.linear(constant.into(), &terms, None)
            }
            Op::Truncate(of, by) if reach > 0 && self[word].lanes == lanes => {
                let of = self.arranged_within(of, shape, order, reach - 1);
                self.truncated(of, by, range)
            }
            _ => {
                let (source, start, axes) = self.along(word, shape);
                self.view(source, View::new(start, order.iter().map(|&axis| axes[axis])))
            }
        };
        self.restrict(made, range)
    }

    /// `word` as a view with an axis for each count of `shape`: its source, start and axes.
    fn along(&mut self, word: Word, shape: &[u32]) -> (Word, i64, Vec<Axis>) {
        let lanes = shape.iter().product();
        let word = self.spread(word, lanes);
        let (source, view) = self.as_view(word);
        let whole =
            || (word, 0, View::run(0, lanes, 1).along(shape).expect("the lanes fill the shape"));
        view.along(shape).map_or_else(whole, |axes| (source, view.start, axes))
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

    /// The lanes of `of` that the public `index` names, each of which it must have.
    pub(crate) fn gather(&mut self, of: Word, index: Word) -> Word {
        match (self.value(index), self[of].lanes) {
            (_, 1) => of,
            (Some(lane), _) => self.view(of, View::run(lane as i64, 1, 1)),
            _ => self.add_with_lanes(Op::Gather(of, index), self[of].range, self[index].lanes),
        }
    }

    /// `into`, of `len` lanes, with each lane of `values` put where the public `index` says. The
    /// last one wins, and an index of `len` puts nothing.
    pub(crate) fn scatter(
        &mut self,
        into: Word,
        len: u32,
        [index, values]: [Word; 2],
        lanes: u32,
    ) -> Word {
        let index = self.filled(index, lanes);
        let namers = self.add_with_lanes(Op::Invert(index), Range { lo: 0, hi: lanes.into() }, len);
        let is_named = self.less(Word::ZERO, namers);
        let source = self.linear(
            0,
            &[(1, namers), (-1, is_named)],
            Some(Range { lo: 0, hi: i128::from(lanes) - 1 }),
        );
        let values = if self[values].lanes > 1 { self.spread(values, lanes) } else { values };
        let moved = self.gather(values, source);
        self.select(is_named, moved, into)
    }

    /// Whether the public `bit` is set in any lane.
    pub(crate) fn any(&mut self, bit: Word) -> Word {
        if self[bit].lanes == 1 { bit } else { self.add_with_lanes(Op::Any(bit), Range::BIT, 1) }
    }

    /// For each of `lanes` lanes of a secret, its sum with all before it.
    pub(crate) fn prefix(&mut self, word: Word, lanes: u32) -> Word {
        let (lo, hi) = self[word].range.times(Range { lo: 1, hi: lanes.into() });
        let word = self.spread(word, lanes);
        self.add_with_lanes(Op::Prefix(word), Range::settle(lo, hi, None), lanes)
    }

    /// `word` as a constant and a factor for each thread id of `shape`, if it is that simple.
    pub(crate) fn as_strided(&self, word: Word, shape: &[u32]) -> Option<(i64, Vec<i64>)> {
        // A word from further out has a lane for each iteration of the outer loops.
        let levels = (0..=shape.len())
            .find(|&levels| shape[..levels].iter().product::<u32>() == self[word].lanes)?;
        let (mut base, mut strides) = (0i64, vec![0i64; shape.len()]);
        let mut add = |scale: i64, (start, steps): (i64, Vec<i64>)| {
            base = base.checked_add(start.checked_mul(scale)?)?;
            strides.iter_mut().zip(steps).try_for_each(|(stride, step)| {
                stride.checked_add(step.checked_mul(scale)?).map(|sum| *stride = sum)
            })
        };
        let of_view = |view: &View| {
            Some((
                view.start,
                view.along(&shape[..levels])?.iter().map(|axis| axis.stride).collect(),
            ))
        };
        match &self[word].op {
            Op::Const => add(1, (self[word].range.lo.try_into().ok()?, Vec::new()))?,
            Op::Lane => add(1, of_view(&View::run(0, self[word].lanes, 1))?)?,
            Op::View(of, view) if self[*of].op == Op::Lane => add(1, of_view(view)?)?,
            Op::View(of, view) if **view == View::spread(self[*of].lanes, view.len()) => {
                add(1, self.as_strided(*of, shape)?)?
            }
            op @ Op::Sum { constant, terms }
                if self.bounds(op).is_some_and(|it| it.is_within(self[word].range)) =>
            {
                add(1, (*constant, Vec::new()))?;
                terms.iter().try_for_each(|term| {
                    add(term.scale, deeper(|| self.as_strided(term.word, shape))?)
                })?;
            }
            _ => return None,
        }
        Some((base, strides))
    }

    /// `word` in a nested fork-join: each of its lanes repeated, to make `lanes`.
    pub(crate) fn spread(&mut self, word: Word, lanes: u32) -> Word {
        let (source, view) = self.as_view(word);
        self.view(source, view.spread_to(lanes))
    }

    /// The same, where even a constant must have all the lanes.
    pub(crate) fn filled(&mut self, word: Word, lanes: u32) -> Word {
        match self[word].op {
            Op::Const if lanes > 1 => self.share(
                Op::View(word, Box::new(View::run(0, lanes, 0))),
                self[word].range,
                lanes,
            ),
            _ => self.spread(word, lanes),
        }
    }

    /// The words in turn, each with the number of lanes that it fills.
    pub(crate) fn concat(&mut self, parts: &[(Word, u32)]) -> Word {
        let mut runs: Vec<(Word, View)> = Vec::new();
        for &(word, lanes) in parts {
            let (source, view) = self.as_view(word);
            let view = view.spread_to(lanes);
            match runs
                .last_mut()
                .filter(|last| last.0 == source)
                .and_then(|last| Some((last.1.followed_by(&view)?, last)))
            {
                Some((both, last)) => last.1 = both,
                None => runs.push((source, view)),
            }
        }
        if let [(source, view)] = &runs[..] {
            return self.view(*source, view.clone());
        }
        let fill = |(source, view): (Word, View)| {
            let (lanes, word) = (view.len(), self.view(source, view));
            self.filled(word, lanes)
        };
        let words: Box<[Word]> = runs.into_iter().map(fill).collect();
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
            Op::Mul(a, b) if !self[a].public && !self[b].public => self.matmul(a, b, shape, range),
            Op::Truncate(of, by) if let Some(run) = self.run_with_room(word, count) => {
                self.truncated_total(of, by, run, shape, reach)
            }
            Op::Mul(mask, term) | Op::Mul(term, mask)
                if self.is_bit(mask)
                    && let Op::Truncate(of, by) = self[term].op
                    && let Some(run) = self.run_with_room(term, count) =>
            {
                let masked = self.mul(mask, of, None);
                self.truncated_total(masked, by, run, shape, reach)
            }
            // A public factor, such as a mask, joins one of the others.
            Op::Mul(by, product) | Op::Mul(product, by)
                if self[by].public
                    && let Op::Mul(a, b) = self[product].op
                    && !self[a].public
                    && !self[b].public =>
            {
                let a = self.mul(by, a, None);
                self.matmul(a, b, shape, range)
            }
            Op::Sum { constant, terms } if reach > 0 => {
                let total = |term: &Term| {
                    (term.scale.into(), self.total_within(term.word, shape, reach - 1))
                };
                let totals: Vec<_> = terms.iter().map(total).collect();
                let sum = self.linear(i128::from(constant) * i128::from(count), &totals, None);
                self.restrict(sum, range)
            }
            _ => self.add_with_lanes(Op::Total(word), range, lanes / count),
        }
    }

    /// The greatest divisor of `count` such that so many lanes of `truncation` can be truncated as
    /// one.
    fn run_with_room(&self, truncation: Word, count: u32) -> Option<u32> {
        let most = (truncate::ROOM / self.share_of_room(truncation)).min(count.into()) as u32;
        (2..=most).rev().find(|&run| count.is_multiple_of(run))
    }

    /// The total of `of` over 2^`by`, with a truncation for each `run` of lanes.
    fn truncated_total(&mut self, of: Word, by: u32, run: u32, shape: &[u32], reach: u32) -> Word {
        let (&count, outer) = shape.split_last().expect("a fork-join is open");
        if run == count {
            let total = self.total_within(of, shape, reach);
            return self.truncated_sum(total, by);
        }
        let runs = [outer, &[count / run]].concat();
        let parts = self.truncated_total(of, by, run, &[&runs[..], &[run]].concat(), reach);
        let (lo, hi) = self[parts].range.times(Range::exactly((count / run).into()));
        self.add_with_lanes(Op::Total(parts), Range::settle(lo, hi, None), outer.iter().product())
    }

    /// Along an outer axis where `b` stands still, `a` runs through the rows of a matrix; where `a`
    /// does, `b` runs through columns. Then neither needs to be spread over all lanes.
    fn matmul(&mut self, a: Word, b: Word, shape: &[u32], range: Range) -> Word {
        let (outer, inner) = (shape.len() - 1, shape[shape.len() - 1]);
        let lanes = shape[..outer].iter().product();
        let mut factors = [a, b].map(|word| self.along(word, shape));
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

    /// The product of the matrices `a` and `b`, whose common side is `inner`. Its lanes lie in
    /// `range`.
    pub(crate) fn matrix_product(&mut self, [a, b]: [Word; 2], inner: u32, range: Range) -> Word {
        let lanes = (self[a].lanes / inner) * (self[b].lanes / inner);
        self.add_with_lanes(Op::Matmul { a, b, batch: 1, inner }, range, lanes)
    }

    fn as_view(&self, word: Word) -> (Word, View) {
        match &self[word].op {
            Op::View(source, view) => (*source, (**view).clone()),
            _ => (word, View::run(0, self[word].lanes, 1)),
        }
    }
}
