//! Moves vectors out of an object and into it, at a cost that follows its cells and not its
//! elements.

use std::rc::Rc;

use num_integer::Integer;

use super::strips::MOST_LANES;
use crate::mpc::circuit::{Axis, Extremum, View, Word};
use crate::mpc::unfold::address::{Index, ObjectId, Pointer};
use crate::mpc::unfold::value::{Cell, Field, Val};
use crate::mpc::unfold::{Flow, Stop, Unfolder};

/// Fewer elements than this are not worth a record, or a guarded store of their own.
const FEW_ELEMENTS: u64 = 16;
/// A column of this many elements is worth following, even if a longer one lies across it.
const LONG_COLUMN: u64 = 64;
/// The most words in a record, and the most columns that are merged.
const MOST_FIELDS: u64 = 1024;

/// The elements that an index may name: `count` of them, from that of the index `least` on.
struct Span {
    offset: u64,
    stride: u64,
    least: i128,
    count: u32,
}

impl Unfolder<'_> {
    /// What `place` points to in each lane of `shape`. Outside its object, that is garbage.
    pub(crate) fn read_lanes(&mut self, place: &Pointer, shape: &[u32], size: u64) -> Flow<Word> {
        if self.memory[place.object].home.is_some() || !self.is_known(place) {
            let value = self.load_spilled(place, size)?;
            return self.word(&value);
        }
        if let Some(offsets) = self.offsets_of(place, shape, size)? {
            let (first, last) = offsets.bounds();
            let step = offsets.axes.iter().fold(0, |step, axis| axis.stride.gcd(&step));
            let step = if step == 0 { size as i64 } else { step };
            let all = self.column(
                place.object,
                first as u64,
                step as u64,
                ((last - first) / step + 1) as u32,
                size,
            )?;
            let axes = offsets.axes.iter().map(|axis| Axis { stride: axis.stride / step, ..*axis });
            let is_uniform = self.circuit[all].lanes == 1;
            return Ok(if is_uniform {
                all
            } else {
                self.circuit.view(all, View::new((offsets.start - first) / step, axes))
            });
        }
        let (span, lane) = self.span(place, size)?;
        let all = self.column(place.object, span.offset, span.stride, span.count, size)?;
        Ok(self.circuit.gather(all, lane))
    }

    /// Stores `value` in the lanes of `shape` where `mask` and the guards of the first `frames` are
    /// set. Where lanes collide the last wins, unless a secret tells which count.
    pub(crate) fn write_lanes(
        &mut self,
        place: &Pointer,
        shape: &[u32],
        size: u64,
        mut value: Word,
        mask: Word,
        frames: usize,
    ) -> Flow<()> {
        let lanes = shape.iter().product();
        if self.must_be_spilled(place.object) || !self.is_known(place) {
            let mask = self.guards_in(self.memory[place.object].depth..frames, mask);
            return self.store_at_home(
                mask,
                place,
                &self.of_word(value, 8 * size as u32),
                size,
                lanes,
            );
        }
        let mask = self.guards_in(self.frame_of(0).min(frames)..frames, mask);
        let offsets = self
            .offsets_of(place, shape, size)?
            .and_then(|offsets| offsets.spread_to(lanes).sorted(size));
        if mask != Word::ONE && (offsets.is_some() || !self.circuit[mask].public) {
            let old = self.read_lanes(place, shape, size)?;
            value = self.circuit.select_low(mask, value, old, 8 * size as u32);
        }
        if let Some((offsets, order)) = offsets {
            if self.circuit[value].lanes > 1 {
                let all = self.circuit.spread(value, lanes);
                value = self.circuit.view(all, order);
            }
            self.write_sorted(place.object, &offsets, size, value);
            return Ok(());
        }
        let ((span, lane), public) = (self.span(place, size)?, self.public_part(mask));
        let (is_inside, nowhere) =
            (self.is_within(place, &span, lane), self.circuit.constant(span.count.into()));
        let counts = self.circuit.and(public, is_inside);
        let lane = self.circuit.select(counts, lane, nowhere);
        let old = self.column(place.object, span.offset, span.stride, span.count, size)?;
        let new = self.circuit.scatter(old, span.count, [lane, value], lanes);
        self.write_column(place.object, span.offset, span.stride, span.count, size, new);
        Ok(())
    }

    /// Stores most of a long `cell` at a fixed place if `guard` is set, and says how many bytes.
    pub(crate) fn store_long_cell(&mut self, guard: Word, to: &Pointer, cell: &Cell) -> Flow<u64> {
        let replaced = self.memory[to.object].word_size_at(to.offset as u64);
        let period = replaced.filter(|_| cell.unit == 1 && !cell.by_lane).unwrap_or(cell.unit);
        let count = cell.size() / period;
        // Short runs of one value stay known.
        let fewest = if cell.by_lane { FEW_ELEMENTS } else { MOST_FIELDS };
        if count < fewest || !self.holds_numbers(to.object) || !self.is_number(&cell.value) {
            return Ok(0);
        }
        self.check_bounds(to, cell.size())?;
        let count = u32::try_from(count).map_err(|_| self.too_big())?;
        let lanes = Some(Index { word: self.circuit.lane_numbers(count), stride: period as i64 });
        for Field { at, cell: field, .. } in cell.fields(period, period) {
            let size = if cell.is_record() { field.unit } else { period };
            for skip in (at..at + field.size()).step_by(size as usize) {
                let size = size.min(at + field.size() - skip);
                let value = self.every(&cell.clip(0, skip..u64::MAX).1, period, count, size)?;
                self.write_lanes(
                    &to.with(to.offset + skip as i64, lanes, None),
                    &[count],
                    size,
                    value,
                    guard,
                    self.frames.len(),
                )?;
            }
        }
        Ok(u64::from(count) * period)
    }

    fn is_known(&self, place: &Pointer) -> bool {
        place.lanes().is_none_or(|index| self.circuit[index.word].is_known)
    }

    /// The offset of each lane, if they are evenly spaced and all inside the object.
    fn offsets_of(&self, place: &Pointer, shape: &[u32], size: u64) -> Flow<Option<View>> {
        if size > 8 {
            return Err(self.too_wide());
        }
        let Some(index) = place.lanes() else {
            return Ok(Some(View::new(self.check_bounds(place, size)? as i64, [])));
        };
        let strided = self.circuit.as_strided(index.word, shape);
        let is_inside =
            self.circuit[index.word].range.is_within(self.indices_inside(place, index, size));
        let Some((base, strides)) =
            strided.filter(|_| is_inside && self.memory[place.object].is_live)
        else {
            return Ok(None);
        };
        let levels = strides.iter().rposition(|&stride| stride != 0).map_or(0, |level| level + 1);
        let axes = shape
            .iter()
            .zip(&strides[..levels])
            .map(|(&count, stride)| Axis { count, stride: stride * index.stride });
        Ok(Some(View::new(place.offset + base * index.stride, axes)))
    }

    /// The elements that `place` may point to, and for each lane the nearest of them.
    fn span(&mut self, place: &Pointer, size: u64) -> Flow<(Span, Word)> {
        let index = place.lanes().unwrap_or(Index { word: Word::ZERO, stride: size as i64 });
        let range =
            self.circuit[index.word].range.intersect(self.indices_inside(place, index, size));
        let range = range.ok_or_else(|| self.out_of_bounds(place.object))?;
        let count = u32::try_from(range.steps() + 1)
            .ok()
            .filter(|&count| u64::from(count) < MOST_LANES && index.stride as u64 >= size);
        let count = count.ok_or(Stop::Scalar("its accesses overlap in part"))?;
        let offset = (i128::from(place.offset) + range.lo * i128::from(index.stride)) as i64;
        let offset = self.check_bounds(&Pointer::new(place.object, offset), size)?;
        let circuit = &mut self.circuit;
        let [least, most] = [range.lo, range.hi].map(|end| circuit.constant(end));
        let raised = circuit.extremum(Extremum::Max, index.word, least);
        let nearest = circuit.extremum(Extremum::Min, raised, most);
        Ok((
            Span { offset, stride: index.stride as u64, least: range.lo, count },
            circuit.minus(nearest, least),
        ))
    }

    fn is_within(&mut self, place: &Pointer, span: &Span, lane: Word) -> Word {
        let index = place.lanes().map_or(Word::ZERO, |index| index.word);
        let nearest = self.circuit.linear(span.least, &[(1, lane)], None);
        self.circuit.equal(index, nearest)
    }

    /// `count` elements of `size` bytes, `step` apart from `offset` on. If they are all one word,
    /// that.
    fn column(
        &mut self,
        object: ObjectId,
        offset: u64,
        step: u64,
        count: u32,
        size: u64,
    ) -> Flow<Word> {
        Ok(match self.runs(object, offset, step, count.into(), size)?[..] {
            [(word, _)] => word,
            ref runs => self.circuit.concat(runs),
        })
    }

    /// The same, as words that each fill some lanes.
    pub(crate) fn runs(
        &mut self,
        object: ObjectId,
        offset: u64,
        step: u64,
        count: u64,
        size: u64,
    ) -> Flow<Vec<(Word, u32)>> {
        let (mut runs, mut done) = (Vec::new(), 0);
        while done < count {
            self.plan_accesses(1)?;
            let at = offset + done * step;
            self.check_written(object, at..at + size)?;
            let cell = self.memory[object].stretch_at(at);
            let inside =
                cell.size().checked_sub(size).map_or(0, |room| (room / step + 1).min(count - done));
            let phases = cell.unit.lcm(&step) / step;
            let run = if phases <= MOST_FIELDS && inside >= 2 * phases {
                let each = (inside / phases) as u32;
                (self.interleaved(&cell, step, [phases as u32, each], size)?, phases as u32 * each)
            } else {
                let value = self.assemble(&self.memory[object].pieces(at..at + size), at, size)?;
                (self.word(&value)?, 1)
            };
            runs.push(run);
            done += u64::from(run.1);
        }
        Ok(runs)
    }

    /// Elements of a cell whose pattern repeats after `phases` of them, `each` times.
    fn interleaved(
        &mut self,
        cell: &Cell,
        step: u64,
        [phases, each]: [u32; 2],
        size: u64,
    ) -> Flow<Word> {
        let phase = |phase: u64| {
            Ok((
                self.every(
                    &cell.clip(0, phase * step..u64::MAX).1,
                    step * u64::from(phases),
                    each,
                    size,
                )?,
                each,
            ))
        };
        let columns = (0..phases.into()).map(phase).collect::<Flow<Vec<_>>>()?;
        if let [(word, _)] = columns[..] {
            return Ok(word);
        }
        let all = self.circuit.concat(&columns);
        Ok(self.circuit.arranged(all, &[phases, each], &[1, 0], false))
    }

    /// The first `size` bytes of each of `count` periods of a cell.
    fn every(&mut self, cell: &Cell, period: u64, count: u32, size: u64) -> Flow<Word> {
        let mut pieces = Vec::new();
        for Field { at, cell, step } in cell.fields(period, size) {
            let (Val::Word(word), true) = (&cell.value, cell.by_lane) else {
                pieces.push((at, cell));
                continue;
            };
            for lane in cell.bytes.start / cell.unit..cell.bytes.end.div_ceil(cell.unit) {
                let lanes = self
                    .circuit
                    .view(*word, View::run(lane as i64, count, (step / cell.unit) as i64));
                let (start, part) = Cell::repeat(Val::Word(lanes), cell.unit, 1)
                    .clip(lane * cell.unit, cell.bytes.clone());
                pieces.push((at + start - cell.bytes.start, part));
            }
        }
        let value = self.assemble(&pieces, 0, size)?;
        self.word(&value)
    }

    /// Stores `value` at rising `offsets`, in as few columns as they make.
    fn write_sorted(&mut self, object: ObjectId, offsets: &View, size: u64, value: Word) {
        let is_long = |axis: &Axis| u64::from(axis.count) >= LONG_COLUMN;
        let longest = (0..offsets.axes.len()).max_by_key(|&at| offsets.axes[at].count);
        let Some(along) = offsets.axes.iter().rposition(is_long).or(longest) else {
            return self.write_column(object, offsets.start as u64, size, 1, size, value);
        };
        let Axis { count, stride } = offsets.axes[along];
        let inner: u32 = offsets.axes[along + 1..].iter().map(|axis| axis.count).product();
        for first in
            (0..offsets.len() / count).map(|column| column / inner * inner * count + column % inner)
        {
            let is_uniform = self.circuit[value].lanes == 1;
            let column = if is_uniform {
                value
            } else {
                self.circuit.view(value, View::run(first.into(), count, inner.into()))
            };
            self.write_column(
                object,
                offsets.position(first) as u64,
                stride as u64,
                count,
                size,
                column,
            );
        }
    }

    fn write_column(
        &mut self,
        object: ObjectId,
        offset: u64,
        step: u64,
        count: u32,
        size: u64,
        value: Word,
    ) {
        let (count, by_lane) = (u64::from(count), self.circuit[value].lanes > 1);
        let all =
            Cell { by_lane, ..Cell::repeat(self.of_word(value, 8 * size as u32), size, count) };
        if step == size {
            return self.memory.write(object, offset, all);
        }
        let mut done = 0;
        while done < count {
            let (at, new) = (offset + done * step, all.clip(0, done * size..(done + 1) * size).1);
            let before = self.memory[object].phase_at(at, step, size);
            let old = self.memory[object].stretch_at(at - before);
            let inside = old
                .size()
                .checked_sub(before + size)
                .map_or(0, |room| (room / step + 1).min(count - done));
            let is_regular = step.is_multiple_of(old.unit)
                && (!old.is_record() || step / old.unit <= FEW_ELEMENTS);
            let fields = (inside >= FEW_ELEMENTS && is_regular && self.is_number(&old.value))
                .then(|| old.fields(step, step));
            let Some(fields) = fields.filter(|fields| fields.len() as u64 <= MOST_FIELDS) else {
                self.memory.write(object, at, new);
                done += 1;
                continue;
            };
            let new = Field { at: before, cell: new, step: if by_lane { size } else { 0 } };
            let part = |range: std::ops::Range<u64>| {
                fields.iter().filter_map(move |field| field.within(range.clone()))
            };
            let fields: Rc<[Field]> =
                part(0..before).chain([new]).chain(part(before + size..step)).collect();
            let bytes = 0..old.size().min(inside * step);
            self.memory.write(
                object,
                at - before,
                Cell { bytes, unit: step, value: Val::Record(fields), by_lane: true },
            );
            done += inside;
        }
    }
}
