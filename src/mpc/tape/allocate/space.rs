//! Hands out contiguous ranges of registers or of memory, and takes them back.

use std::collections::{BTreeMap, BTreeSet};

#[derive(Default)]
pub(super) struct Space {
    /// Single cells that came back. They join their neighbours only when a range is wanted, which
    /// keeps scalar code fast.
    singles: Vec<u32>,
    /// The free ranges, which never touch: each start with its length, and the reverse.
    by_start: BTreeMap<u32, u32>,
    by_length: BTreeSet<(u32, u32)>,
    /// The end of all that [`Space::take_or_grow`] has handed out.
    pub(super) end: u32,
}

impl Space {
    /// The start of `len` cells, from the shortest free range that has them.
    pub(super) fn take(&mut self, len: u32) -> Option<u32> {
        if len == 1 && !self.singles.is_empty() {
            return self.singles.pop();
        }
        self.tidy();
        let &(found, start) = self.by_length.range((len, 0)..).next()?;
        self.remove(start, found);
        if found > len {
            self.insert(start + len, found - len);
        }
        Some(start)
    }

    /// Like [`Space::take`], with new cells at the end if need be. The end stops at `u32::MAX`.
    pub(super) fn take_or_grow(&mut self, len: u32) -> u32 {
        self.take(len).unwrap_or_else(|| {
            let mut start = self.end;
            if let Some((&last, &free)) = self.by_start.last_key_value()
                && last.saturating_add(free) == self.end
            {
                self.remove(last, free);
                start = last;
            }
            self.end = start.saturating_add(len);
            self.end - len
        })
    }

    pub(super) fn give(&mut self, start: u32, len: u32) {
        if len == 1 { self.singles.push(start) } else { self.join(start, len) }
    }

    /// Joins all free neighbours, so that the next single cell comes from the end of a range.
    pub(super) fn tidy(&mut self) {
        while let Some(single) = self.singles.pop() {
            self.join(single, 1);
        }
    }

    fn join(&mut self, mut start: u32, mut len: u32) {
        if let Some((&before, &free)) = self.by_start.range(..start).next_back()
            && before + free == start
        {
            self.remove(before, free);
            (start, len) = (before, len + free);
        }
        if let Some(&free) = self.by_start.get(&(start + len)) {
            self.remove(start + len, free);
            len += free;
        }
        self.insert(start, len);
    }

    fn insert(&mut self, start: u32, len: u32) {
        self.by_start.insert(start, len);
        self.by_length.insert((len, start));
    }

    fn remove(&mut self, start: u32, len: u32) {
        self.by_start.remove(&start);
        self.by_length.remove(&(len, start));
    }
}
