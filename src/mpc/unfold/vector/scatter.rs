//! Stores in which lanes may collide. For each place, what the lanes bring to it is joined first.

use super::lanes::{Collision, Counter, Levels, Stores, Update};
use super::tree::Join;
use crate::analysis::Operator;
use crate::ir::{Node, Type};
use crate::mpc::circuit::{Axis, Range, Term, View, Word};
use crate::mpc::unfold::address::{Index, Pointer};
use crate::mpc::unfold::oblivious::Places;
use crate::mpc::unfold::value::Val;
use crate::mpc::unfold::{Flow, Stop, Unfolder};

/// Every lane is tried against every place. One by one, public addresses would need no trying.
const MOST_PUBLIC_PLACES: u32 = 256;

impl Unfolder<'_> {
    /// The operator of the update that `node` is the load or the store of, if lanes may collide
    /// there.
    pub(crate) fn collides(&self, node: Node) -> Option<Operator> {
        self.lanes.collision(node).map(|it| it.operator)
    }

    /// `*address = *address operator part`, in every lane.
    pub(crate) fn update_in_lanes(
        &mut self,
        node: Node,
        address: &Val,
        part: &Val,
        ty: Type,
    ) -> Flow<()> {
        let Collision { operator, level, .. } = self.lanes.collision(node).expect("lanes collide");
        let (types, size) = (self.graph.types(), self.graph.types().store_size(ty));
        let width = types.width(ty).filter(|&width| u64::from(width) == 8 * size);
        let pointer = self.as_pointer(address).filter(|pointer| self.is_shared(pointer.object));
        let (pointer, width) = pointer
            .zip(width)
            .ok_or(Stop::Scalar("it updates memory through a choice of arrays"))?;
        self.check_index(Word::ONE, &pointer, size)?;
        let guard = self.guards_since(self.frame_of(0), Word::ONE);
        let [part, identity] = self.words(part, &Val::Known(operator.identity(width)))?;
        let (join, part) =
            (Join::Operator(operator, width), self.circuit.select(guard, part, identity));
        let (place, shape, summary) = match self.distinct_places(&pointer, size, level) {
            Some((place, is_kept)) => {
                let all = self.lanes.shape.clone();
                let kept = all.iter().zip(&is_kept).filter(|it| *it.1).map(|it| *it.0).collect();
                (place, kept, self.reduce(join, vec![part], &all, |axis| !is_kept[axis])?)
            }
            None if level > 0 => {
                return Err(Stop::Scalar(
                    "it updates memory at addresses that are not evenly spaced",
                ));
            }
            None => {
                let places = self.places_in_lanes(&pointer, size)?;
                let summary = match operator {
                    Operator::Add
                        if !self.circuit[part].public || !self.circuit[places.number].public =>
                    {
                        vec![self.sums(&places, part)?]
                    }
                    _ if self.is_bulk(&places, self.lanes.count(), 2 * places.count) => {
                        vec![self.joins_in_bulk(
                            &places,
                            join,
                            [part, identity],
                            self.lanes.count(),
                        )?]
                    }
                    _ => self.by_place(join, &places, Word::ONE, |this, hits| {
                        vec![this.circuit.select(hits, part, identity)]
                    })?,
                };
                (self.all_places(&places), places.shape(), summary)
            }
        };
        self.lanes.updates.push(Update {
            level,
            place,
            shape,
            size,
            operator: Some(operator),
            summary,
            stores: None,
        });
        Ok(())
    }

    /// Stores `value` at a secret index if `guard` is set. Of the lanes that name a place, the last
    /// wins.
    pub(crate) fn scatter_in_lanes(
        &mut self,
        guard: Word,
        pointer: &Pointer,
        value: &Val,
        size: u64,
    ) -> Flow<()> {
        let (guard, value) = (self.guards_since(self.frame_of(0), guard), self.word(value)?);
        let stores = self.with_earlier_stores(pointer, size, guard, value)?;
        let (guard, value) = (stores.guard, stores.value);
        self.touch(pointer, size, Word::ONE, true);
        let places = self.places_in_lanes(pointer, size)?;
        let (lanes, counter) = (self.lanes.count(), self.counter_of(pointer));
        let wins = counter.and_then(|counter| self.last_writers(counter, guard));
        let products = if wins.is_some() { 4 * places.sides()[0] } else { 2 * places.count };
        let summary = match wins {
            Some(wins)
                if let Some(first) = counter.and_then(|it| self.first_place(&places, it))
                    && self.is_bulk_by(1, &places, lanes, products) =>
            {
                self.compacted(&places, first, [wins, value], lanes).into()
            }
            _ if self.is_bulk(&places, lanes, products) => {
                self.stores_in_bulk(&places, guard, value, lanes).into()
            }
            Some(wins) => {
                let range = self.circuit[value].range.hull(Range::exactly(0));
                let value = self.circuit.mul(wins, value, None);
                let (is_hit, value) = (self.sums(&places, wins)?, self.sums(&places, value)?);
                vec![self.circuit.restrict(is_hit, Range::BIT), self.circuit.restrict(value, range)]
            }
            None => self.by_place(Join::Latest, &places, guard, |_, hits| vec![hits, value])?,
        };
        let place = self.all_places(&places);
        self.lanes.updates.push(Update {
            level: 0,
            place,
            shape: places.shape(),
            size,
            operator: None,
            summary,
            stores: Some(stores),
        });
        Ok(())
    }

    /// A store, as one with those before it in each lane. Taken one after the other, an early
    /// lane's second store would win over a late lane's first.
    fn with_earlier_stores(
        &mut self,
        pointer: &Pointer,
        size: u64,
        mut guard: Word,
        mut value: Word,
    ) -> Flow<Stores> {
        let path = self.lanes.path.clone();
        match self.lanes.updates.iter().rev().find_map(|it| it.stores_through(pointer, size)) {
            Some(earlier) if earlier.path != path => {
                return Err(Stop::Scalar("several of its loops store at one secret index"));
            }
            Some(earlier) => {
                value = self.circuit.select(guard, value, earlier.value);
                guard = self.circuit.or(guard, earlier.guard);
            }
            None => {}
        }
        Ok(Stores { pointer: pointer.clone(), path, guard, value })
    }

    /// The running count of the only open fork-join that the index of `pointer` follows.
    fn counter_of(&self, pointer: &Pointer) -> Option<Counter> {
        let word = self.circuit.as_affine(pointer.index()?.word).1?.word;
        let counter = self.lanes.counters.iter().find(|counter| counter.before == word);
        counter.copied().filter(|_| self.lanes.shape.len() == 1)
    }

    /// The lanes whose stores at a running count no later one replaces, if the count tells that.
    fn last_writers(&mut self, counter: Counter, guard: Word) -> Option<Word> {
        let lanes = self.lanes.count();
        match guard {
            _ if guard == counter.adds => Some(guard),
            Word::ONE => {
                let (lane, last) =
                    (self.circuit.lane_numbers(lanes), self.circuit.constant((lanes - 1).into()));
                let is_last = self.circuit.equal(lane, last);
                Some(self.circuit.or(counter.adds, is_last))
            }
            _ => None,
        }
    }

    /// Where the first lane stores, if the number of its place is a running count from a constant.
    fn first_place(&self, places: &Places, counter: Counter) -> Option<u32> {
        let (offset, term) = self.circuit.as_affine(places.number);
        if term != Some(Term::scaled(1, counter.before)) {
            return None;
        }
        let first = u32::try_from(self.circuit.value(counter.first)? + i128::from(offset)).ok();
        first.filter(|&first| first < places.count)
    }

    /// Applies the updates of the fork-join that has ended at `level`.
    pub(super) fn apply_updates(&mut self, level: usize) -> Flow<()> {
        let due: Vec<Update> =
            self.lanes.updates.extract_if(.., |update| update.level == level).collect();
        for (at, update) in due.iter().enumerate() {
            let &Update { ref place, ref shape, size, operator, ref summary, .. } = update;
            let is_part_of_later = |stores: &Stores| {
                due[at + 1..].iter().any(|it| it.stores_through(&stores.pointer, size).is_some())
            };
            if update.stores.as_ref().is_some_and(is_part_of_later) {
                continue;
            }
            self.close_windows(|window| window.place.object == place.object)?;
            let (mask, new) = match operator {
                Some(operator) => {
                    let old = self.read_lanes(place, shape, size)?;
                    (
                        Word::ONE,
                        self.join(Join::Operator(operator, 8 * size as u32), &[old], summary)?[0],
                    )
                }
                None => (summary[0], summary[1]),
            };
            [false, true].into_iter().for_each(|writes| self.touch(place, size, Word::ONE, writes));
            self.write_lanes(place, shape, size, new, mask, self.frames.len())?;
            self.lanes.closed += 1;
        }
        Ok(())
    }

    /// If lanes collide only along the axes from `level` on that `pointer` does not move with: the
    /// pointer on the other axes, and which those are.
    fn distinct_places(
        &mut self,
        pointer: &Pointer,
        size: u64,
        level: usize,
    ) -> Option<(Pointer, Vec<bool>)> {
        let index = self.whole_index(pointer).unwrap_or(Index { word: Word::ZERO, stride: 1 });
        let (base, strides) = self.circuit.as_strided(index.word, &self.lanes.shape)?;
        if !self.circuit[index.word].range.is_within(self.indices_inside(pointer, index, size)) {
            return None;
        }
        let is_kept: Vec<bool> =
            strides.iter().enumerate().map(|(axis, &stride)| axis < level || stride != 0).collect();
        let axes = self.lanes.shape.iter().zip(strides).zip(&is_kept).filter(|it| *it.1);
        let view = View::new(0, axes.map(|((&count, stride), _)| Axis { count, stride }));
        view.sorted(size.div_ceil(index.stride as u64))?;
        let lanes =
            (view.len() > 1).then(|| Index { word: self.circuit.positions(&view), ..index });
        Some((pointer.with(pointer.offset + base * index.stride, lanes, None), is_kept))
    }

    fn places_in_lanes(&mut self, pointer: &Pointer, size: u64) -> Flow<Places> {
        let index = self.whole_index(pointer).ok_or_else(|| self.out_of_bounds(pointer.object))?;
        let places = self.places(&pointer.with(pointer.offset, None, None), index, size)?;
        let is_wasteful = self.circuit[index.word].public && places.count > MOST_PUBLIC_PLACES;
        match is_wasteful || (index.stride as u64) < size {
            true => Err(Stop::Scalar("several iterations update each of many places")),
            false => Ok(places),
        }
    }

    /// For each place, the sum of `part` over the lanes that name it: a product of matrices.
    fn sums(&mut self, places: &Places, part: Word) -> Flow<Word> {
        let (lanes, [rows, columns], [high, low]) =
            (self.lanes.count(), places.sides(), places.halves());
        if self.is_bulk(places, lanes, rows + 2 * columns) {
            return Ok(self.sums_in_bulk(places, part, lanes));
        }
        let (high, low) = (
            self.names(places.number, high, [rows, lanes], 0)?,
            self.names(places.number, low, [lanes, columns], 1)?,
        );
        let low = self.circuit.mul(low, part, None);
        let (lo, hi) = self.circuit[part].range.times(Range { lo: 0, hi: lanes.into() });
        let [high, low] = [(high, rows), (low, columns)]
            .map(|(word, count)| self.circuit.filled(word, count * lanes));
        let sums = self.circuit.matrix_product([high, low], lanes, Range::settle(lo, hi, None));
        Ok(self.circuit.view(sums, View::run(0, places.count, 1)))
    }

    /// For each place, the join over all lanes of what `summary` makes of whether they hit it.
    fn by_place(
        &mut self,
        join: Join,
        places: &Places,
        guard: Word,
        summary: impl FnOnce(&mut Self, Word) -> Vec<Word>,
    ) -> Flow<Vec<Word>> {
        let lanes = self.lanes.count();
        let hits = self.hits(places, guard, lanes)?;
        let (summary, shape): (_, Levels) =
            (summary(self, hits), [lanes].into_iter().chain(places.shape()).collect());
        self.reduce(join, summary, &shape, |axis| axis == 0)
    }
}
