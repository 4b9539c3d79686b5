//! Priority-based colouring of the live ranges that cross blocks, after Chow and Hennessy.
//!
//! A live range is a run of per-block units. Two ranges interfere if they share a block, so the
//! interference graph is a clique for each block, and is stored that way: a range's neighbours are
//! those of its blocks, and splitting it cannot leave a stale edge. Ranges take registers in order
//! of what they save per register and block, with a mention in a loop worth ten outside it. One
//! that finds none free is split: the longest colourable piece around its best unit gets
//! registers, and what lies on either side queues again. Between its pieces a value is in memory,
//! or is recomputed.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

use super::Goal;
use super::blocks::{Block, LiveRange};

/// A loop is taken to run so often. Loops deeper than `DEEPEST` add nothing, so nothing overflows.
const TRIPS: u64 = 10;
const DEEPEST: u32 = 6;
/// A priority is a quotient of integers, in so many parts of 1.
const PRECISION: u64 = 1 << 10;

/// Registers, as sorted ranges that do not touch.
#[derive(Clone, Default)]
struct Taken(Vec<Range<u32>>);

impl Taken {
    fn insert(&mut self, mut new: Range<u32>) {
        let from = self.0.partition_point(|range| range.end < new.start);
        let to = self.0.partition_point(|range| range.start <= new.end);
        if from < to {
            new = new.start.min(self.0[from].start)..new.end.max(self.0[to - 1].end);
        }
        self.0.splice(from..to, [new]);
    }

    fn absorb(&mut self, other: &Taken) {
        other.0.iter().for_each(|range| self.insert(range.clone()));
    }

    /// The start of the highest `len` free registers below `limit`.
    fn highest_gap(&self, len: u32, limit: u32) -> Option<u32> {
        let mut end = limit;
        for range in self.0.iter().rev() {
            if end - range.end >= len {
                break;
            }
            end = range.start;
        }
        end.checked_sub(len)
    }
}

pub(super) struct Colouring {
    /// For each block, the ranges that have registers in it, each with the first of them.
    pub(super) by_block: Vec<Vec<(usize, u32)>>,
    /// For each range, whether it keeps the same registers throughout.
    pub(super) is_whole: Vec<bool>,
}

pub(super) fn colour(ranges: &[LiveRange], blocks: &[Block], goal: &Goal<'_>) -> Colouring {
    let reserved = |block: &Block| Taken(std::iter::once(0..block.reserved).collect());
    let mut graph = Interference { blocks, taken: blocks.iter().map(reserved).collect(), goal };
    let mut colouring =
        Colouring { by_block: vec![Vec::new(); blocks.len()], is_whole: vec![false; ranges.len()] };
    let mut queue = BinaryHeap::new();
    let entry = |index: usize, span: Range<usize>| {
        priority(&ranges[index], span.clone(), blocks, goal)
            .map(|rank| (rank, Reverse(index), span.start, span.end))
    };
    queue.extend(
        ranges.iter().enumerate().filter_map(|(index, range)| entry(index, range.blocks.clone())),
    );
    while let Some((_, Reverse(index), start, end)) = queue.pop() {
        let range = &ranges[index];
        let Some((piece, first)) = graph.colourable_piece(range, start..end) else { continue };
        queue.extend(
            [start..piece.start, piece.end..end].into_iter().filter_map(|rest| entry(index, rest)),
        );
        // Within one block, the local allocator does better, unless that block is a whole loop.
        if piece.len() == 1 && blocks[piece.start].jumps_back_to != Some(piece.start) {
            continue;
        }
        colouring.is_whole[index] = piece == range.blocks;
        for block in piece {
            graph.taken[block].insert(first..first + range.vector.cells());
            colouring.by_block[block].push((index, first));
        }
    }
    colouring.by_block.iter_mut().for_each(|members| members.sort_unstable());
    colouring
}

/// The blocks within `span` that mention `range`, each with what it saves to have it in a register.
fn savings(
    range: &LiveRange,
    span: Range<usize>,
    blocks: &[Block],
) -> impl Iterator<Item = (usize, u64)> {
    let skipped = range.units.partition_point(|&(block, _)| block < span.start);
    let units = range.units[skipped..].iter().take_while(move |&&(block, _)| block < span.end);
    units.map(|&(block, mentions)| {
        (block, u64::from(mentions) * TRIPS.pow(blocks[block].depth.min(DEEPEST)))
    })
}

/// What is recomputable yields to all that would have to be spilled.
fn priority(
    range: &LiveRange,
    span: Range<usize>,
    blocks: &[Block],
    goal: &Goal<'_>,
) -> Option<(bool, u64)> {
    let size = span.len() as u64 * u64::from(range.vector.cells());
    let saved = savings(range, span, blocks).map(|(_, saved)| saved).reduce(u64::saturating_add)?;
    Some((goal.recipe(range.vector.vector()).is_none(), saved.saturating_mul(PRECISION) / size))
}

struct Interference<'a> {
    blocks: &'a [Block],
    /// For each block, the registers of the coloured ranges in it, and those that it reserves.
    taken: Vec<Taken>,
    goal: &'a Goal<'a>,
}

impl Interference<'_> {
    /// Blocks of `span` in which the same registers are free for `range`, and the first of those.
    fn colourable_piece(
        &self,
        range: &LiveRange,
        span: Range<usize>,
    ) -> Option<(Range<usize>, u32)> {
        let gap = |taken: &Taken| taken.highest_gap(range.vector.cells(), self.goal.limit);
        let units = || savings(range, span.clone(), self.blocks);
        let (seed, _) = units()
            .filter(|&(block, _)| gap(&self.taken[block]).is_some())
            .max_by_key(|&(_, saved)| saved)?;
        let mut forbidden = self.taken[seed].clone();
        let mut admits = |block: &usize| {
            let mut wider = forbidden.clone();
            wider.absorb(&self.taken[*block]);
            gap(&wider).map(|_| forbidden = wider).is_some()
        };
        let mut piece =
            (span.start..seed).rev().take_while(&mut admits).last().unwrap_or(seed)..seed + 1;
        piece.end += (seed + 1..span.end).take_while(&mut admits).count();
        if piece != range.blocks {
            // A split piece holds no registers at its ends for nothing, except around its loop.
            let depth = self.blocks[seed].depth.max(1);
            let is_needed = |block: &usize| {
                self.blocks[*block].depth >= depth
                    || range.units.binary_search_by_key(block, |unit| unit.0).is_ok()
            };
            piece = piece.clone().find(is_needed)?..piece.rfind(is_needed)? + 1;
        }
        Some((piece, gap(&forbidden)?))
    }
}
