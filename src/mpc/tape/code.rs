//! A program as a flat list of instructions, with the tables that they refer to.
//!
//! Every vector is written once, except variables, which [`Op::Assign`] sets just before a control
//! instruction. Branches and loops nest, between their control instructions.

use std::ops::Range;

use hashbrown::DefaultHashBuilder;
use indexmap::IndexSet;

use super::Error;
use super::op::{Input, Kind, Op, Pattern};
use super::register::{Array, Class, Reg};
use crate::ir::Location;
use crate::mpc;

/// The number of a location in [`Tables::locations`].
pub(super) type Site = u32;

#[derive(Clone, Copy, Debug)]
struct Stored {
    op: Op,
    /// Where the operands end in the pool. They start where those of the previous instruction end.
    end: u32,
    results: u32,
    site: Site,
    joined: bool,
}

/// A view of one instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Inst<'a> {
    pub(super) op: Op,
    pub(super) results: &'a [Reg],
    pub(super) args: &'a [Reg],
    pub(super) site: Site,
}

impl<'a> Inst<'a> {
    pub(super) fn operands(self) -> impl Iterator<Item = Reg> + Clone + 'a {
        self.results.iter().chain(self.args).copied()
    }

    /// The kind of round that this needs, if it communicates.
    #[inline]
    pub(super) fn kind(self) -> Option<Kind> {
        Some(match self.op {
            Op::Dot | Op::MatMul { .. } => Kind::Product,
            Op::And => Kind::And,
            Op::Truncate(_) => Kind::Truncate,
            Op::Permute { .. } => Kind::Permute,
            Op::Open(_) if self.results[0].class().is_bits() => Kind::OpenBits,
            Op::Open(_) => Kind::Open,
            Op::OpenTo(..) => Kind::OpenTo,
            Op::Share(_) => Kind::Share,
            Op::Input(_) if self.results[0].class().is_bits() => Kind::InputBits,
            Op::Input(_) => Kind::Input,
            _ => return None,
        })
    }

    #[inline]
    pub(super) fn access(self) -> Option<Access> {
        let (array, offsets) = match self.op {
            Op::Load { array, offset } => (array, offset..offset + self.results[0].lanes()),
            Op::Store { array, offset } => (array, offset..offset + self.args[0].lanes()),
            Op::Gather { array, from, to } | Op::Scatter { array, from, to } => (array, from..to),
            _ => return None,
        };
        Some(Access { array, offsets, writes: self.results.is_empty() })
    }

    /// Whether the machine reads all arguments of this step before it writes a result, so that they
    /// may share registers.
    #[inline]
    pub(super) fn reads_before_writing(self) -> bool {
        use Op::*;
        match self.op {
            Dot | MatMul { .. } | And => true,
            Move
            | Assign
            | Add
            | Sub
            | Mul
            | AddImmediate(_)
            | Scale { .. }
            | Clear(_)
            | Xor
            | Not => self.results[0].cells() == 1,
            _ => false,
        }
    }
}

/// The cells that a load or store may touch.
pub(super) struct Access {
    pub(super) array: Array,
    pub(super) offsets: Range<u32>,
    pub(super) writes: bool,
}

/// Instructions in order. A *step* is a run of them that the machine executes as one: the members
/// of a round, or a local instruction alone.
#[derive(Clone, Debug, Default)]
pub(super) struct Code {
    insts: Vec<Stored>,
    operands: Vec<Reg>,
}

impl Code {
    pub(super) fn len(&self) -> usize {
        self.insts.len()
    }

    /// Appends `inst` as a step of its own.
    pub(super) fn push(&mut self, inst: Inst<'_>) {
        self.push_member(inst, false);
    }

    /// Appends `inst`, as part of the last step if `joined`.
    pub(super) fn push_member(&mut self, inst: Inst<'_>, joined: bool) {
        self.operands.extend_from_slice(inst.results);
        self.operands.extend_from_slice(inst.args);
        let end = u32::try_from(self.operands.len()).expect("a tape has under 2^32 operands");
        let results = inst.results.len() as u32;
        self.insts.push(Stored { op: inst.op, end, results, site: inst.site, joined });
    }

    /// Keeps the instructions whose entry in `keep` is true.
    pub(super) fn retain(&mut self, keep: &[bool]) {
        let (mut keep, mut start, mut kept) = (keep.iter(), 0, 0);
        self.insts.retain_mut(|inst| {
            let slots = std::mem::replace(&mut start, inst.end as usize)..inst.end as usize;
            let stays = keep.next() == Some(&true);
            if stays {
                if kept != slots.start {
                    self.operands.copy_within(slots.clone(), kept);
                }
                kept += slots.len();
                inst.end = kept as u32;
            }
            stays
        });
        self.operands.truncate(kept);
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> Inst<'_> {
        let Stored { op, results, site, .. } = self.insts[index];
        let (results, args) =
            self.operands[self.slots(index..index + 1)].split_at(results as usize);
        Inst { op, results, args, site }
    }

    pub(super) fn iter(&self) -> impl DoubleEndedIterator<Item = Inst<'_>> + ExactSizeIterator {
        (0..self.len()).map(|index| self.get(index))
    }

    /// The numbers of the operands of `insts`: for each, its results and then its arguments.
    #[inline]
    pub(super) fn slots(&self, insts: Range<usize>) -> Range<usize> {
        let end = |count: usize| count.checked_sub(1).map_or(0, |last| self.insts[last].end);
        end(insts.start) as usize..end(insts.end) as usize
    }

    /// All operands, by slot.
    pub(super) fn operands(&self) -> &[Reg] {
        &self.operands
    }

    /// The instructions of each step.
    pub(super) fn steps(&self) -> impl Iterator<Item = Range<usize>> {
        self.insts.chunk_by(|_, next| next.joined).scan(0, |start, step| {
            *start += step.len();
            Some(*start - step.len()..*start)
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Placement {
    pub(super) class: Class,
    pub(super) base: u32,
    pub(super) len: u32,
}

/// What instructions refer to by number.
#[derive(Clone, Debug, Default)]
pub(super) struct Tables {
    /// Each vector as a whole.
    pub(super) vectors: Vec<Reg>,
    pub(super) arrays: Vec<Placement>,
    pub(super) patterns: IndexSet<Pattern, DefaultHashBuilder>,
    pub(super) locations: Vec<Option<Location>>,
    /// The reasons for crashes.
    pub(super) reasons: IndexSet<mpc::Error, DefaultHashBuilder>,
    /// Whether the tape is only safe among parties that follow the protocol.
    pub(super) is_semi_honest: bool,
    /// The types that inputs go through in turn.
    pub(super) records: Vec<Vec<Input>>,
    /// The cells of memory in use, by class.
    pub(super) memory: [u32; Class::COUNT],
}

impl Tables {
    pub(super) fn vector(&mut self, class: Class, lanes: u32) -> Reg {
        assert!(lanes > 0, "a vector has at least one lane");
        let reg = Reg::new(self.vectors.len(), class, lanes);
        self.vectors.push(reg);
        reg
    }

    pub(super) fn single_bits(&mut self, count: u32) -> Vec<Reg> {
        (0..count).map(|_| self.vector(Class::SecretBits, 1)).collect()
    }

    pub(super) fn malformed(&self, site: Site, problem: String) -> Error {
        Error::Malformed { problem, location: self.locations[site as usize] }
    }

    /// Where each value starts among the lanes of `result`, and its type.
    pub(super) fn values(&self, input: Input, result: Reg) -> impl Iterator<Item = (u32, Input)> {
        let fields = input.record.map(|number| &self.records[number.get() as usize - 1]);
        let at = move |lane: u32| {
            let field =
                fields.map_or(input, |it| it[(result.span().start + lane) as usize % it.len()]);
            (lane < result.lanes()).then_some((lane, field))
        };
        std::iter::successors(at(0), move |&(lane, field)| at(lane + field.lanes()))
    }

    /// The vector that `reg` is part of.
    pub(super) fn whole(&self, reg: Reg) -> Reg {
        self.vectors[reg.vector()]
    }

    pub(super) fn array(&self, array: Array) -> Placement {
        self.arrays[array.0 as usize]
    }

    /// Sets `cells` cells of memory aside, and returns the address of the first.
    pub(super) fn reserve(&mut self, class: Class, cells: u32) -> u32 {
        let used = &mut self.memory[class as usize];
        let base = *used;
        *used = used.saturating_add(cells);
        base
    }
}
