//! The state of the fork-joins that are running on vectors.

use smallvec::{SmallVec, smallvec};

use super::draws::{self, Draws};
use crate::analysis::Operator;
use crate::ir::{Node, Notation};
use crate::mpc::circuit::{Field, Op, Range, Word};
use crate::mpc::unfold::address::{ObjectId, Pointer};
use crate::mpc::unfold::{Flow, Frame, Stop, Unfolder};

/// A number for each fork-join around a place, outermost first.
pub(super) type Levels = SmallVec<[u32; 4]>;

#[derive(Default)]
pub(crate) struct Lanes {
    /// The lanes of each fork-join. Those of a word are in row order, up to some level.
    pub shape: Levels,
    /// Tells each of them from its siblings.
    pub(super) path: Levels,
    pub(super) started: u32,
    /// How many lanes of the outermost one count.
    pub(super) in_use: Option<Word>,
    /// Whether the body runs only to find the operands of a scan, and so must have no effect.
    pub is_rehearsal: bool,
    pub(super) windows: Vec<Window>,
    pub(super) closed: u32,
    pub(super) colliding: Vec<Collision>,
    pub(super) updates: Vec<Update>,
    pub(super) counters: Vec<Counter>,
    pub(super) touches: Vec<Touch>,
    pub(super) inputs: Vec<Given>,
    /// How many of the inputs the present run has come to. Those after are from a rehearsal.
    pub(super) taken: usize,
    pub(super) outputs: Vec<Shown>,
    draws: Draws,
}

/// The load or the store of an update in which lanes may collide.
#[derive(Clone, Copy)]
pub(super) struct Collision {
    pub access: Node,
    pub operator: Operator,
    /// That of the fork-join whose plan says so.
    pub level: usize,
}

/// A scan that counts.
#[derive(Clone, Copy)]
pub(super) struct Counter {
    /// The count before each lane.
    pub before: Word,
    /// The bit that each lane adds.
    pub adds: Word,
    pub first: Word,
}

/// One cell for each lane, kept as an object with a single cell, whose value is a vector.
#[derive(Clone)]
pub(super) struct Window {
    pub place: Pointer,
    pub size: u64,
    /// How many fork-joins were running when it was opened.
    pub level: usize,
    pub contents: ObjectId,
    /// The lanes that may have stored: a public bit.
    pub written: Word,
    /// Whether all lanes have, so that nothing is left of what memory held.
    pub is_whole: bool,
}

/// What all lanes together do to some cells. It is applied when the fork-join at `level` ends.
pub(super) struct Update {
    pub level: usize,
    pub place: Pointer,
    pub shape: Levels,
    pub size: u64,
    /// With none, the summary is a bit and a value to store if it is set.
    pub operator: Option<Operator>,
    pub summary: Vec<Word>,
    /// The stores that it sums up, if it has no operator.
    pub stores: Option<Stores>,
}

/// All that each lane has stored through one pointer with a secret index.
#[derive(Clone)]
pub(super) struct Stores {
    pub pointer: Pointer,
    pub path: Levels,
    pub guard: Word,
    pub value: Word,
}

impl Update {
    pub(super) fn stores_through(&self, pointer: &Pointer, size: u64) -> Option<&Stores> {
        self.stores.as_ref().filter(|it| (&it.pointer, self.size) == (pointer, size))
    }
}

/// An access to memory that the lanes share.
#[derive(Clone, PartialEq)]
pub(super) struct Touch {
    pub place: Pointer,
    pub size: u64,
    /// The lanes that make it: a public bit.
    pub mask: Word,
    pub writes: bool,
    /// How many windows had been closed.
    pub closed: u32,
}

/// An input in every lane of a mask.
#[derive(Clone)]
pub(super) struct Given {
    pub party: u32,
    pub field: Field,
    pub mask: Word,
    pub path: Levels,
    /// How many levels it shares with the party's input before it, and how many rows those are.
    pub shared: Option<(usize, u32)>,
    pub read: Word,
    pub value: Word,
}

/// An output in every lane of a mask.
pub(super) struct Shown {
    pub notation: Notation,
    pub value: Word,
    pub mask: Word,
    pub shape: Levels,
    pub path: Levels,
}

/// A state to go back to.
pub(crate) struct Mark {
    depth: usize,
    started: u32,
    is_rehearsal: bool,
    windows: Vec<Window>,
    colliding: usize,
    updates: usize,
    counters: usize,
    touches: usize,
    inputs: usize,
    taken: usize,
    outputs: usize,
    draws: draws::Mark,
}

impl Lanes {
    pub(crate) fn count(&self) -> u32 {
        self.shape.iter().product()
    }

    pub(super) fn collision(&self, access: Node) -> Option<Collision> {
        self.colliding.iter().copied().find(|it| it.access == access)
    }

    pub(crate) fn are_open(&self) -> bool {
        !self.shape.is_empty()
    }

    pub(crate) fn mark(&self) -> Mark {
        Mark {
            depth: self.shape.len(),
            started: self.started,
            is_rehearsal: self.is_rehearsal,
            windows: self.windows.clone(),
            colliding: self.colliding.len(),
            updates: self.updates.len(),
            counters: self.counters.len(),
            touches: self.touches.len(),
            inputs: self.inputs.len(),
            taken: self.taken,
            outputs: self.outputs.len(),
            draws: self.draws.mark(),
        }
    }

    /// Has going back to `mark` keep what has been read and drawn since, for the next run to take.
    pub(super) fn keep_given(&self, mark: &mut Mark) {
        mark.inputs = self.inputs.len();
        self.draws.hand_on(&mut mark.draws);
    }

    pub(crate) fn restore(&mut self, mark: Mark) {
        self.shape.truncate(mark.depth);
        self.path.truncate(mark.depth);
        self.colliding.truncate(mark.colliding);
        self.updates.truncate(mark.updates);
        self.counters.truncate(mark.counters);
        self.touches.truncate(mark.touches);
        self.inputs.truncate(mark.inputs);
        self.outputs.truncate(mark.outputs);
        self.draws.restore(mark.draws);
        (self.started, self.is_rehearsal) = (mark.started, mark.is_rehearsal);
        (self.windows, self.taken) = (mark.windows, mark.taken);
    }
}

impl Unfolder<'_> {
    /// Runs `body` outside any fork-join, once for each lane of `mask` where that is set. It may
    /// not write what they share.
    pub(crate) fn read_in_lanes<T>(
        &mut self,
        mask: Word,
        body: impl FnOnce(&mut Self) -> Flow<T>,
    ) -> Flow<T> {
        let lanes = self.circuit[mask].lanes;
        let in_use = Some(self.circuit.constant(lanes.into()));
        let (shape, path) = (smallvec![lanes], smallvec![1]);
        self.lanes = Lanes { shape, path, started: 1, in_use, ..Lanes::default() };
        let mask = if self.circuit[mask].range.lo == 1 { Word::ONE } else { mask };
        let outcome = self.within(Frame::Lanes(mask), body);
        let Lanes { windows, updates, touches, inputs, outputs, .. } =
            std::mem::take(&mut self.lanes);
        let writes = windows.len() + updates.len() > 0 || touches.iter().any(|it| it.writes);
        match outcome {
            Ok(_) if writes => Err(Stop::Scalar("it writes to memory")),
            Ok(_) if inputs.len() + outputs.len() > 0 => {
                Err(Stop::Scalar("it has inputs or outputs"))
            }
            Err(Stop::Wide(_)) => Err(Stop::Scalar("its vectors would be too long")),
            outcome => outcome,
        }
    }

    /// A new uniform word in each lane. One that a rehearsal has drawn here is new to this run.
    pub(crate) fn draw(&mut self) -> Word {
        let call @ (_, count) = (self.node, self.lanes.count());
        self.lanes.draws.take(call).unwrap_or_else(|| {
            let word = self.circuit.effect(Op::Random, Range::ANY, count);
            if self.lanes.is_rehearsal {
                self.lanes.draws.keep(call, word);
            }
            word
        })
    }

    /// Where the frame of the fork-join at `level` is, or would be.
    pub(super) fn frame_of(&self, level: usize) -> usize {
        let mut all = (0..).zip(&self.frames).filter(|(_, frame)| matches!(frame, Frame::Lanes(_)));
        all.nth(level).map_or(self.frames.len(), |found| found.0)
    }

    /// Whether `object` was there before the lanes. If not, they each have their own.
    pub(crate) fn is_shared(&self, object: ObjectId) -> bool {
        self.lanes.are_open() && self.memory[object].depth <= self.frame_of(0)
    }

    /// A public bit that is set in the lanes that may come to the present place.
    pub(super) fn active(&mut self) -> Word {
        let guard = self.guards_since(self.frame_of(0), Word::ONE);
        self.public_part(guard)
    }

    pub(crate) fn public_part(&mut self, bit: Word) -> Word {
        let bits = self.circuit.public_conjuncts(bit);
        self.circuit.all(bits).unwrap_or(Word::ONE)
    }
}
