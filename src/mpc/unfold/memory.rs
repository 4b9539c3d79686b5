//! The program's memory at compile time: objects made of cells, with a journal to undo writes.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut, Range};

use smallvec::SmallVec;

use super::address::ObjectId;
use super::value::{Cell, Piece, Val};
use crate::ir::Node;
use crate::mpc::circuit::ArrayId;

#[derive(Debug)]
pub(super) struct Object {
    /// The alloca, variable or function.
    pub node: Node,
    pub size: u64,
    /// How many frames were open when it was made.
    pub depth: usize,
    pub is_live: bool,
    /// Grows whenever anything about it may have changed.
    pub changes: u64,
    /// Where it is in the machine's memory, if it has been moved there. It then has no cells.
    pub home: Option<Home>,
    /// By offset. They do not overlap; bytes between them are undefined.
    cells: BTreeMap<u64, Cell>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Home {
    pub array: ArrayId,
    /// The bytes in one of the machine's cells.
    pub unit: u64,
}

pub(super) type Pieces = SmallVec<[Piece; 1]>;

/// A write, and what it replaced.
struct Change {
    object: ObjectId,
    range: Range<u64>,
    old: Pieces,
    home: Option<Home>,
}

#[derive(Default)]
pub(super) struct Memory {
    objects: Vec<Object>,
    journal: Vec<Change>,
    /// How many callers may still undo.
    watchers: usize,
}

impl Index<ObjectId> for Memory {
    type Output = Object;

    fn index(&self, id: ObjectId) -> &Object {
        &self.objects[id.0 as usize]
    }
}

impl IndexMut<ObjectId> for Memory {
    fn index_mut(&mut self, id: ObjectId) -> &mut Object {
        let object = &mut self.objects[id.0 as usize];
        object.changes += 1;
        object
    }
}

impl Object {
    /// The cell that holds the byte at `offset`.
    pub(super) fn cell_at(&self, offset: u64) -> Option<(u64, &Cell)> {
        let (&start, cell) = self.cells.range(..=offset).next_back()?;
        (offset < start + cell.size()).then_some((start, cell))
    }

    /// What there is from `offset` to the end of its cell, or of the gap that it is in.
    pub(super) fn stretch_at(&self, offset: u64) -> Cell {
        let gap = || {
            let end = self.cells.range(offset..).next().map_or(self.size, |cell| *cell.0);
            Cell::repeat(Val::Undef, 1, end.saturating_sub(offset))
        };
        self.cell_at(offset).map_or_else(gap, |(start, cell)| cell.clip(start, offset..u64::MAX).1)
    }

    /// How far `size` bytes at `offset` lie into an element of a record of `unit` bytes, if they
    /// do.
    pub(super) fn phase_at(&self, offset: u64, unit: u64, size: u64) -> u64 {
        let record = self.cell_at(offset).filter(|(_, cell)| cell.is_record() && cell.unit == unit);
        let phase = record
            .map(|(start, cell)| ((cell.bytes.start + offset - start) % unit, offset - start));
        phase.filter(|&(phase, room)| phase <= room && phase + size <= unit).map_or(0, |it| it.0)
    }

    /// The size of the element at `offset`, and whether it is known.
    fn element_at(&self, offset: u64) -> Option<(u64, bool)> {
        if let Some(home) = self.home {
            return Some((home.unit, false));
        }
        let (start, cell) = self.cell_at(offset)?;
        let (_, cell) = cell.clip(start, offset..offset + 1).1.plain(0).next()?;
        Some((cell.unit, matches!(cell.value, Val::Known(_) | Val::Undef)))
    }

    pub(super) fn unit_at(&self, offset: u64) -> Option<u64> {
        self.element_at(offset).map(|element| element.0)
    }

    /// The same, unless the element is known, and so is as easily had in any size.
    pub(super) fn word_size_at(&self, offset: u64) -> Option<u64> {
        self.element_at(offset).filter(|element| !element.1).map(|element| element.0)
    }

    /// What is defined in `range`, in order.
    pub(super) fn pieces(&self, range: Range<u64>) -> Pieces {
        let first = self
            .cell_at(range.start)
            .filter(|_| !range.is_empty())
            .map_or(range.start, |cell| cell.0);
        self.cells
            .range(first..range.end)
            .map(|(&offset, cell)| cell.clip(offset, range.clone()))
            .collect()
    }

    /// Puts `pieces` in place of all that `range` holds. This is not journalled.
    pub(super) fn replace(&mut self, range: Range<u64>, pieces: impl IntoIterator<Item = Piece>) {
        for edge in [range.start, range.end] {
            if let Some((offset, cell)) = self.cell_at(edge).filter(|&(offset, _)| offset < edge) {
                let halves = [cell.clip(offset, offset..edge), cell.clip(offset, edge..u64::MAX)];
                self.cells.extend(halves);
            }
        }
        self.cells.extract_if(range, |_, _| true).for_each(drop);
        self.cells.extend(pieces);
    }
}

impl Memory {
    pub(super) fn allocate(&mut self, node: Node, size: u64, depth: usize) -> ObjectId {
        self.objects.push(Object {
            node,
            size,
            depth,
            is_live: true,
            changes: 0,
            home: None,
            cells: BTreeMap::new(),
        });
        ObjectId(self.objects.len() as u32 - 1)
    }

    pub(super) fn free(&mut self, id: ObjectId) {
        (self[id].is_live, self[id].cells) = (false, BTreeMap::new());
    }

    pub(super) fn write(&mut self, object: ObjectId, offset: u64, cell: Cell) {
        let range = offset..offset + cell.size();
        self.note(object, range.clone());
        match self[object].cells.get_mut(&offset).filter(|old| old.size() == cell.size()) {
            Some(old) => *old = cell,
            None => self[object].replace(range, [(offset, cell)]),
        }
    }

    pub(super) fn erase(&mut self, object: ObjectId) {
        self.note(object, 0..self[object].size);
        self[object].cells.clear();
    }

    fn note(&mut self, object: ObjectId, range: Range<u64>) {
        if self.watchers > 0 {
            let (old, home) = (self[object].pieces(range.clone()), self[object].home);
            self.journal.push(Change { object, range, old, home });
        }
    }

    /// Keeps a journal until the matching [`Memory::end`], and returns the present place in it.
    pub(super) fn begin(&mut self) -> usize {
        self.watchers += 1;
        self.mark()
    }

    pub(super) fn end(&mut self) {
        self.watchers -= 1;
        if self.watchers == 0 {
            self.journal.clear();
        }
    }

    pub(super) fn mark(&self) -> usize {
        self.journal.len()
    }

    /// What the writes since `mark` have left in the objects that are still live.
    pub(super) fn written_since(&self, mark: usize) -> Vec<(ObjectId, Piece)> {
        let mut ranges: Vec<_> = self.journal[mark..]
            .iter()
            .map(|change| (change.object, change.range.clone()))
            .collect();
        ranges.sort_by_key(|(object, range)| (*object, range.start));
        ranges.dedup_by(|next, kept| {
            let overlaps = next.0 == kept.0 && next.1.start < kept.1.end;
            kept.1.end = kept.1.end.max(if overlaps { next.1.end } else { 0 });
            overlaps
        });
        let pieces = |(object, range): (ObjectId, Range<u64>)| {
            self[object].pieces(range).into_iter().map(move |piece| (object, piece))
        };
        ranges.into_iter().flat_map(pieces).collect()
    }

    pub(super) fn undo(&mut self, mark: usize) {
        for Change { object, range, old, home } in self.journal.split_off(mark).into_iter().rev() {
            if self[object].is_live {
                self[object].replace(range, old);
                self[object].home = home;
            }
        }
    }
}
