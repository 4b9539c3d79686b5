//! An array that every iteration writes before it reads is only scratch, so each lane gets its own.
//!
//! That is tried for an array in which lanes have collided. Reading what the lane has not written
//! ends the try. Otherwise, what the last lane leaves goes back into the array.

use std::ops::Range;

use super::stages::Nest;
use crate::mpc::circuit::Word;
use crate::mpc::unfold::address::{ObjectId, Pointer};
use crate::mpc::unfold::value::{Cell, Piece, Val};
use crate::mpc::unfold::{Flow, Stop, Unfolder, Vals};

/// The most arrays of one loop that are tried, and the most bytes in one.
const MOST_ARRAYS: usize = 8;
const MOST_BYTES: u64 = 1 << 14;

#[derive(Default)]
pub(crate) struct Scratch {
    /// The array in which lanes have last collided.
    pub(super) collided: Option<ObjectId>,
    arrays: Vec<ObjectId>,
    /// What stands in for each, while the lanes are open.
    stand_ins: Vec<ObjectId>,
}

impl Scratch {
    pub(crate) fn stand_in(&self, object: ObjectId) -> ObjectId {
        self.arrays
            .iter()
            .zip(&self.stand_ins)
            .find(|it| *it.0 == object)
            .map_or(object, |it| *it.1)
    }
}

impl Unfolder<'_> {
    /// Runs a fork-join, and again with more arrays as scratch for as long as that may help.
    pub(super) fn with_scratch(&mut self, nest: Nest, values: &[Val], count: Word) -> Flow<Vals> {
        let run = |this: &mut Self| this.attempt(|this| this.strips(nest, values, count));
        if self.lanes.are_open() {
            return run(self);
        }
        let mut outcome = run(self);
        while outcome.is_err()
            && let Some(array) = self.scratch.collided.take()
            && self.memory[array].size <= MOST_BYTES
            && self.scratch.arrays.len() < MOST_ARRAYS
        {
            self.scratch.arrays.push(array);
            self.scratch.stand_ins.clear();
            // The collision stays the reason to give.
            match run(self) {
                Err(Stop::Scalar(_) | Stop::Error(_) | Stop::Trap(_)) => {}
                other => outcome = other,
            }
        }
        self.scratch = Scratch::default();
        outcome
    }

    /// In the frame of the outermost fork-join.
    pub(super) fn open_scratch(&mut self) {
        let (memory, depth) = (&mut self.memory, self.frames.len());
        let own =
            |&array: &ObjectId| memory.allocate(memory[array].node, memory[array].size, depth);
        self.scratch.stand_ins = self.scratch.arrays.iter().map(own).collect();
    }

    /// What the last of `count` lanes has left. No pointer into its own may outlive the loop.
    pub(super) fn close_scratch(
        &mut self,
        count: Word,
        outputs: &[Val],
    ) -> Flow<Vec<(ObjectId, Piece)>> {
        let (stand_ins, mut left) = (std::mem::take(&mut self.scratch.stand_ins), Vec::new());
        let escapes = |this: &Self, value: &Val| {
            !this.is_number(value)
                && this.as_pointer(value).is_none_or(|it| stand_ins.contains(&it.object))
        };
        for (at, &own) in stand_ins.iter().enumerate() {
            for (offset, cell) in self.memory[own].pieces(0..u64::MAX) {
                if outputs.iter().chain([&cell.value]).any(|it| escapes(self, it)) {
                    return Err(Stop::Scalar("it keeps a pointer into an array that it reuses"));
                }
                let value =
                    self.map_words(&cell.value, &mut |this, word| this.last_lane(word, count))?;
                left.push((self.scratch.arrays[at], (offset, Cell { value, ..cell })));
            }
            self.memory.free(own);
        }
        Ok(left)
    }

    pub(super) fn put_back(&mut self, left: Vec<(ObjectId, Piece)>) -> Flow<()> {
        left.into_iter().try_for_each(|(array, (offset, cell))| {
            self.store_cell(Word::ONE, &Val::Pointer(Pointer::new(array, offset as i64)), &cell)
        })
    }

    /// Fails if these bytes are scratch that the lane has not written.
    pub(crate) fn check_written(&self, object: ObjectId, bytes: Range<u64>) -> Flow<()> {
        let written =
            || self.memory[object].pieces(bytes.clone()).iter().map(|it| it.1.size()).sum::<u64>();
        match self.scratch.stand_ins.contains(&object) && written() < bytes.end - bytes.start {
            true => Err(Stop::Scalar("an iteration reads what an earlier one has left")),
            false => Ok(()),
        }
    }
}
