//! Loads and stores in lanes, at public addresses.
//!
//! A store goes to a *window*, which branches treat like any other object. Windows are written back
//! when their fork-join ends, or when one lane may reach the same bytes in another way.

use num_integer::Integer;

use super::lanes::{Touch, Window};
use crate::mpc::circuit::{Axis, Term, View, Word};
use crate::mpc::unfold::address::{Index, ObjectId, Pointer};
use crate::mpc::unfold::value::{Cell, Val};
use crate::mpc::unfold::{Flow, Frame, Stop, Unfolder};

impl Unfolder<'_> {
    /// Loads from a shared object. What all lanes load alike from memory is left to the caller.
    pub(crate) fn load_in_lanes(&mut self, place: &Pointer, size: u64) -> Flow<Option<Val>> {
        let (place, active) = (self.canonical(place), self.active());
        if let Some(parts) = self.parts(&place, size) {
            let part = |(skip, size): (u64, u64)| {
                let value = self.load_at(&place.displaced(skip as i64), size)?;
                Ok((skip, Cell::repeat(value, size, 1)))
            };
            let pieces = parts.into_iter().map(part).collect::<Flow<Vec<_>>>()?;
            return self.assemble(&pieces, 0, size).map(Some);
        }
        let window = self.window(&place, size, active, 0)?.map(|at| self.lanes.windows[at].clone());
        if !window.as_ref().is_some_and(|window| window.is_whole) {
            self.touch(&place, size, active, false);
        }
        match window.and_then(|window| self.memory[window.contents].cell_at(0)) {
            Some((_, cell)) => Ok(Some(self.resolve(&cell.value).clone())),
            None if place.is_fixed() => Ok(None),
            None => self.read_value(&place, size).map(Some),
        }
    }

    /// Stores to a shared object, if `guard` is set.
    pub(crate) fn store_in_lanes(
        &mut self,
        guard: Word,
        place: &Pointer,
        value: &Val,
        size: u64,
    ) -> Flow<()> {
        let (place, level) = (self.canonical(place), self.lanes.shape.len());
        if let Some(parts) = self.parts(&place, size) {
            let whole = Cell::repeat(value.clone(), size, 1);
            return parts.into_iter().try_for_each(|(skip, size)| {
                let part = self.assemble(&[whole.clip(0, skip..skip + size)], skip, size)?;
                self.store_in_lanes(guard, &place.displaced(skip as i64), &part, size)
            });
        }
        let (active, public) = (self.active(), self.public_part(guard));
        let active = self.circuit.and(active, public);
        let at = self.window(&place, size, active, level)?.unwrap_or_else(|| {
            let contents = self.memory.allocate(self.node, size, 0);
            self.lanes.windows.push(Window {
                place,
                size,
                level,
                contents,
                written: Word::ZERO,
                is_whole: false,
            });
            self.lanes.windows.len() - 1
        });
        let is_whole = self.guards_since(self.frame_of(level - 1) + 1, guard) == Word::ONE;
        let window = &mut self.lanes.windows[at];
        window.written =
            if window.written == active { active } else { self.circuit.or(window.written, active) };
        window.is_whole |= is_whole;
        let contents = window.contents;
        self.store_in_window(guard, contents, value).map(drop)
    }

    /// Stores `value` if `guard` is set, and says so, if `object` is a window.
    pub(crate) fn store_in_window(
        &mut self,
        guard: Word,
        object: ObjectId,
        value: &Val,
    ) -> Flow<bool> {
        let Some(Window { place, size, .. }) =
            self.lanes.windows.iter().find(|window| window.contents == object).cloned()
        else {
            return Ok(false);
        };
        let old = match self.memory[object].cell_at(0) {
            _ if guard == Word::ONE => Val::Undef,
            Some((_, cell)) => cell.value.clone(),
            None => self.read_value(&place, size)?,
        };
        let value = self.choose(guard, value, &old, Some(8 * size as u32))?;
        self.memory.write(object, 0, Cell::repeat(value, size, 1));
        Ok(true)
    }

    /// Whether a write to `object` is that of a window that was closed, with its guards applied.
    pub(crate) fn is_written_back(&self, object: ObjectId) -> bool {
        self.is_shared(object) && self.lanes.windows.iter().all(|window| window.contents != object)
    }

    fn read_value(&mut self, place: &Pointer, size: u64) -> Flow<Val> {
        let word = self.read_lanes(place, &self.lanes.shape.clone(), size)?;
        Ok(self.of_word(word, 8 * size as u32))
    }

    /// The same pointer, spelled so that those a constant apart differ only in their offsets.
    fn canonical(&mut self, place: &Pointer) -> Pointer {
        let Some(Index { word, stride }) = place.lanes() else { return place.clone() };
        let (constant, word, scale) = match self.circuit.as_strided(word, &self.lanes.shape) {
            Some((base, strides)) => {
                let levels =
                    strides.iter().rposition(|&stride| stride != 0).map_or(0, |level| level + 1);
                let scale = strides.iter().fold(0, |scale, stride| stride.gcd(&scale)).max(1);
                let axes = self
                    .lanes
                    .shape
                    .iter()
                    .zip(&strides[..levels])
                    .map(|(&count, stride)| Axis { count, stride: stride / scale });
                let view = View::new(0, axes);
                (base, self.circuit.positions(&view), scale)
            }
            None => match self.circuit.as_affine(word) {
                (constant, Some(Term { scale: scale @ 1..=0xffff_ffff, word, .. })) => {
                    (constant, word, scale)
                }
                _ => return place.clone(),
            },
        };
        let lanes = stride.checked_mul(scale).map(|stride| Index { word, stride });
        match lanes {
            None => place.clone(),
            Some(_) => place.with(
                place.offset.wrapping_add(constant.wrapping_mul(stride)),
                lanes.filter(|_| word != Word::ZERO),
                None,
            ),
        }
    }

    /// The offsets and sizes of the words in memory that an access covers, if they are several.
    /// Kept apart, the fields of a struct that is copied whole stay words of their own.
    fn parts(&self, place: &Pointer, size: u64) -> Option<Vec<(u64, u64)>> {
        let (index, object) = (place.lanes()?, &self.memory[place.object]);
        let first =
            self.circuit[index.word].range.lo.max(self.indices_inside(place, index, size).lo);
        let start =
            u64::try_from(i128::from(place.offset) + first * i128::from(index.stride)).ok()?;
        let (mut parts, mut done) = (Vec::new(), 0);
        while done < size {
            let part = object.word_size_at(start + done).unwrap_or(size).min(size - done);
            parts.push((done, part));
            done += part;
        }
        (parts.len() > 1).then_some(parts)
    }

    /// The window on exactly this place, of `level` or deeper, once no other overlaps it.
    fn window(
        &mut self,
        place: &Pointer,
        size: u64,
        active: Word,
        level: usize,
    ) -> Flow<Option<usize>> {
        let mut found = None;
        for at in 0..self.lanes.windows.len() {
            let window = &self.lanes.windows[at];
            if (&window.place, window.size) == (place, size) && window.level >= level {
                found = Some(at);
            } else if window.place.object == place.object
                && self.may_overlap(&window.clone(), place, size, active)
            {
                return self
                    .close_windows(|window| window.place.object == place.object)
                    .map(|()| None);
            }
        }
        Ok(found)
    }

    /// Whether an `active` lane may touch what it has written to `window`.
    fn may_overlap(&mut self, window: &Window, place: &Pointer, size: u64, active: Word) -> bool {
        if place.misses(size, &window.place, window.size) {
            return false;
        }
        if place.lanes() == window.place.lanes() {
            return (1 - size as i64..window.size as i64)
                .contains(&place.offset.wrapping_sub(window.place.offset));
        }
        let [a, b] = [place, &window.place].map(|pointer| self.index_from(pointer, 0, 1));
        let circuit = &mut self.circuit;
        let (gap, [least, most]) = (
            circuit.minus(a, b),
            [-i128::from(size), window.size.into()].map(|it| circuit.constant(it)),
        );
        let tests = vec![circuit.less(least, gap), circuit.less(gap, most), active, window.written];
        circuit.all(tests).is_none_or(|overlaps| circuit.any(overlaps) != Word::ZERO)
    }

    pub(super) fn close_windows(&mut self, is_closed: impl Fn(&Window) -> bool) -> Flow<()> {
        let closed: Vec<Window> =
            self.lanes.windows.extract_if(.., |window| is_closed(window)).collect();
        for Window { place, size, level, contents, written, is_whole } in closed {
            let frames = self.frame_of(level - 1) + 1;
            if self.frames[frames..].iter().any(|frame| matches!(frame, Frame::Guard(_))) {
                return Err(Stop::Scalar(
                    "under a condition, an iteration may reach what it has stored by another \
                     address",
                ));
            }
            let Some(value) = self.memory[contents].cell_at(0).map(|(_, cell)| cell.value.clone())
            else {
                continue;
            };
            let guards = self.guards_in(self.frame_of(0)..frames, Word::ONE);
            if !is_whole || !self.circuit[guards].public {
                self.touch(&place, size, written, false);
            }
            self.touch(&place, size, written, true);
            let (shape, value) = (self.lanes.shape[..level].to_vec(), self.word(&value)?);
            self.write_lanes(&place, &shape, size, value, written, frames)?;
            self.memory.erase(contents);
        }
        self.lanes.closed += 1;
        Ok(())
    }

    pub(crate) fn touch(&mut self, place: &Pointer, size: u64, mask: Word, writes: bool) {
        self.lanes.touches.push(Touch {
            place: place.clone(),
            size,
            mask,
            writes,
            closed: self.lanes.closed,
        });
    }
}
