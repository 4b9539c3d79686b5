//! Memory as a fork-join on vectors sees it.
//!
//! An address that moves with the thread ids names one cell for each lane. Those cells are kept as
//! a *window*: an object with a single cell, whose value is a vector. Branches treat it like any
//! other. Windows are written back when the fork-join ends, or when two of them may overlap.

use num_integer::Integer;

use super::affine::Strides;
use super::memory::{Cell, ObjectId};
use super::pointer::Pointer;
use super::value::Val;
use super::{Flow, Frame, Stop, Unfolder};
use crate::mpc::circuit::{Axis, View};

#[derive(Clone)]
pub(super) struct Window {
    place: Pointer,
    size: u64,
    /// Empty until it is written.
    contents: ObjectId,
}

impl Window {
    /// Whether no lane of another access touches what the same lane of the window does. The
    /// dependence test has ruled out that different lanes do.
    fn is_apart_from(&self, place: &Pointer, size: u64) -> bool {
        let gap = place.offset.abs_diff(self.place.offset);
        place.object != self.place.object
            || (place.strides() == self.place.strides() && gap >= size.max(self.size))
    }
}

impl Unfolder<'_> {
    /// Loads what differs from lane to lane. Anything else is left to the caller.
    pub(super) fn load_in_lanes(&mut self, place: &Pointer, size: u64) -> Flow<Option<Val>> {
        if let Some(window) = self.window(place, size)?
            && let Some((_, cell)) = self.memory[window].cell_at(0)
        {
            return Ok(Some(self.resolve(&cell.value).clone()));
        }
        if place.is_fixed() { Ok(None) } else { self.gather(place, size).map(Some) }
    }

    /// The window that a store goes to, unless it goes to an object that each lane has to itself.
    pub(super) fn target_in_lanes(&mut self, place: &Pointer, size: u64) -> Flow<Option<ObjectId>> {
        let since_made = self.frames.iter().skip(self.memory[place.object].depth);
        match since_made.filter(|&&frame| frame == Frame::Lanes).count() {
            0 if place.is_fixed() => return Ok(None),
            levels
                if levels != self.lanes.shape.len() || place.strides().0[..levels].contains(&0) =>
            {
                return Err(Stop::Scalar);
            }
            _ => {}
        }
        let known = self.window(place, size)?;
        Ok(Some(known.unwrap_or_else(|| {
            let contents = self.memory.allocate(self.node, size, 0);
            self.lanes.windows.push(Window { place: place.clone(), size, contents });
            contents
        })))
    }

    /// The place that `object` stands for, if it is a window.
    pub(super) fn written_place(&self, object: ObjectId) -> Option<Pointer> {
        self.lanes
            .windows
            .iter()
            .find(|window| window.contents == object)
            .map(|window| window.place.clone())
    }

    /// The window on exactly this place, once none overlaps it otherwise.
    fn window(&mut self, place: &Pointer, size: u64) -> Flow<Option<ObjectId>> {
        match self.lanes.windows.iter().find(|window| !window.is_apart_from(place, size)) {
            Some(window) if window.place == *place && window.size == size => {
                Ok(Some(window.contents))
            }
            Some(_) => self.close_windows().map(|()| None),
            None => Ok(None),
        }
    }

    /// The offset of each lane, in the loops that `strides` moves with and those around them.
    fn lane_offsets(&self, place: &Pointer, size: u64) -> Flow<View> {
        let Strides(strides) = place.strides();
        let levels = strides.iter().rposition(|&stride| stride != 0).map_or(0, |level| level + 1);
        let object = &self.memory[place.object];
        let is_shared = self.frames.iter().take(object.depth).all(|&frame| frame != Frame::Lanes);
        if !is_shared
            || object.home.is_some()
            || size > 8
            || strides.iter().any(|stride| stride.unsigned_abs() > object.size)
        {
            return Err(Stop::Scalar);
        }
        let view = View::new(
            place.offset,
            self.lanes.shape[..levels]
                .iter()
                .zip(strides)
                .map(|(&count, stride)| Axis { count, stride }),
        );
        for offset in <[i64; 2]>::from(view.bounds()) {
            self.check_bounds(&Pointer::new(place.object, offset), size)
                .map_err(|_| Stop::Scalar)?;
        }
        Ok(view)
    }

    fn gather(&mut self, place: &Pointer, size: u64) -> Flow<Val> {
        let offsets = self.lane_offsets(place, size)?;
        let ((first, last), step) =
            (offsets.bounds(), offsets.axes.iter().fold(0, |step, axis| axis.stride.gcd(&step)));
        let runs = self.runs(
            place.object,
            first as u64,
            step as u64,
            ((last - first) / step + 1) as u64,
            size,
        )?;
        match runs[..] {
            [(word, _)] if self.circuit[word].lanes == 1 => {
                return Ok(self.of_word(word, 8 * size as u32));
            }
            // A vector is secret, and products with it would cost what they need not.
            _ if runs.iter().all(|&(word, _)| self.circuit[word].public) => {
                return Err(Stop::Scalar);
            }
            _ => {}
        }
        let (all, axes) = (
            self.circuit.concat(&runs),
            offsets.axes.iter().map(|axis| Axis { stride: axis.stride / step, ..*axis }),
        );
        Ok(Val::Word(self.circuit.view(all, View::new((offsets.start - first) / step, axes))))
    }

    /// Writes the windows back. A guard that differs from lane to lane could not be applied after.
    pub(super) fn close_windows(&mut self) -> Flow<()> {
        if self
            .frames
            .iter()
            .skip_while(|&&frame| frame != Frame::Lanes)
            .any(|&frame| frame != Frame::Lanes)
        {
            return Err(Stop::Scalar);
        }
        for window in std::mem::take(&mut self.lanes.windows) {
            if let Some(value) =
                self.memory[window.contents].cell_at(0).map(|(_, cell)| cell.value.clone())
            {
                self.scatter(&window, &value)?;
            }
            self.memory.erase(window.contents);
        }
        Ok(())
    }

    /// Stores a vector as runs of neighbouring cells, whatever the order of the loops.
    fn scatter(&mut self, Window { place, size, .. }: &Window, value: &Val) -> Flow<()> {
        let first = self.lane_offsets(place, *size)?.bounds().0;
        let (mut lane, mut start, mut axes) = (1, 0, Vec::new());
        for (&count, stride) in self.lanes.shape.iter().zip(place.strides().0).rev() {
            start += if stride < 0 { lane * i64::from(count - 1) } else { 0 };
            axes.push((
                Axis { count, stride: stride.abs() },
                Axis { count, stride: lane * stride.signum() },
            ));
            lane *= i64::from(count);
        }
        axes.sort_by_key(|(in_memory, _)| -in_memory.stride);
        let offsets = View::new(first, axes.iter().map(|axes| axes.0));
        let run = offsets
            .axes
            .last()
            .filter(|axis| axis.stride == *size as i64)
            .map_or(1, |axis| axis.count);
        let sorted = match self.merged(value).clone() {
            Val::Word(word) => {
                let word = self.circuit.spread(word, offsets.len());
                Some(self.circuit.view(word, View::new(start, axes.iter().map(|axes| axes.1))))
            }
            Val::Known(_) | Val::Undef => None,
            // Stored one by one, these stay known.
            _ => return Err(Stop::Scalar),
        };
        for lane in (0..offsets.len()).step_by(run as usize) {
            let skip = u64::from(lane) * size;
            let cell = match sorted {
                Some(word) => Cell {
                    bytes: skip..skip + u64::from(run) * size,
                    unit: *size,
                    value: Val::Word(word),
                    by_lane: true,
                },
                None => Cell::repeat(value.clone(), *size, run.into()),
            };
            self.memory.write(place.object, offsets.position(lane) as u64, cell);
        }
        Ok(())
    }
}
