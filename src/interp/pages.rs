//! Addresses of 32 bits, which have no room to name their object.
//!
//! Each object gets pages of its own, with a margin on both sides. A table leads from the page back
//! to the object, so an address knows its object for as long as it stays within the margin.

use std::collections::VecDeque;

/// Small numbers, and text, do not look like addresses.
const FIRST: u64 = 0x8100_0000;
pub(super) const PAGE: u64 = 1 << 10;
const MARGIN: u64 = PAGE / 4;
/// How many pages of each size rest before they are used again, so that dangling pointers show.
const RESTING: u64 = 1 << 12;

#[derive(Default)]
pub(super) struct Pages {
    /// For each page, the start of the last object that had it, as a narrow and as a wide address.
    table: Vec<(u32, u64)>,
    /// The first pages of the runs that are free, by the logarithm of their length.
    free: [VecDeque<usize>; 32],
}

impl Pages {
    /// The narrow address for an object that starts at `wide`, if there is room.
    pub fn place(&mut self, wide: u64, size: u64) -> Option<u64> {
        let count = count(size);
        let free = self.free.get_mut(count.ilog2() as usize)?;
        let is_rested = free.len() as u64 * count > RESTING;
        let first = if is_rested { free.pop_front()? } else { self.table.len() };
        let (start, end) = (FIRST + first as u64 * PAGE + MARGIN, first + count as usize);
        u32::try_from(FIRST + end as u64 * PAGE).ok()?;
        self.table.resize(self.table.len().max(end), (0, 0));
        self.table[first..end].fill((start as u32, wide));
        Some(start)
    }

    pub fn release(&mut self, start: u64, size: u64) {
        self.free[count(size).ilog2() as usize].push_back(((start - FIRST) / PAGE) as usize);
    }

    /// The start of the object that `address` is in or near, as a narrow and as a wide address.
    #[inline]
    pub fn find(&self, address: u64) -> Option<(u64, u64)> {
        let &(narrow, wide) = self.table.get((address.checked_sub(FIRST)? / PAGE) as usize)?;
        Some((narrow.into(), wide))
    }
}

fn count(size: u64) -> u64 {
    (size + 2 * MARGIN).div_ceil(PAGE).next_power_of_two()
}
