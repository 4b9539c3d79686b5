//! The program's memory at compile time: objects made of cells, with a journal to undo writes.

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut, Range};

use smallvec::SmallVec;

use super::spill::Home;
use super::value::Val;
use crate::ir::Node;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct ObjectId(u32);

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

/// Bytes out of a sequence of elements. Cutting a cell changes only which bytes.
#[derive(Clone, Debug)]
pub(super) struct Cell {
    pub bytes: Range<u64>,
    /// The size of an element.
    pub unit: u64,
    /// Every element, or a vector with a lane for each if `by_lane`.
    pub value: Val,
    pub by_lane: bool,
}

impl Cell {
    pub(super) fn repeat(value: Val, unit: u64, count: u64) -> Cell {
        Cell { bytes: 0..unit * count, unit, value, by_lane: false }
    }

    pub(super) fn size(&self) -> u64 {
        self.bytes.end - self.bytes.start
    }

    /// The part in `range`, with its offset, of a cell that stands at `offset`.
    pub(super) fn clip(&self, offset: u64, range: Range<u64>) -> Piece {
        let (start, end) = (range.start.max(offset), range.end.min(offset + self.size()));
        let first = self.bytes.start + (start - offset);
        (start, Cell { bytes: first..first + (end - start), ..self.clone() })
    }
}

/// A cell and its offset.
pub(super) type Piece = (u64, Cell);
pub(super) type Pieces = SmallVec<[Piece; 1]>;

/// A write, and what it replaced.
struct Change {
    object: ObjectId,
    range: Range<u64>,
    old: Pieces,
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
            self.journal.push(Change { object, old: self[object].pieces(range.clone()), range });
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
        for Change { object, range, old } in self.journal.split_off(mark).into_iter().rev() {
            if self[object].is_live {
                self[object].replace(range, old);
            }
        }
    }
}
