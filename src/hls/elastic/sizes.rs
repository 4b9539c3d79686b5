//! How many tokens buffers and queues must hold, so that a pipeline keeps its best pace.
//!
//! A token that stays `d` cycles, when one comes every `p`, needs `d / p + 1` slots. Fewer would
//! only be slower, but for a queue of stores, which must hold all that one pass announces.

use super::Converter;
use super::pipe::Pipe;
use crate::hls::interface::Protocol;
use crate::hls::memory::Memory;
use crate::ir::{Hardware, Node};

/// Every so many stages, a buffer cuts `ready`, which would otherwise run the length of a pipeline.
const READY_RUN: usize = 4;
/// Each slot of a queue costs a comparator for each load, so it has no more unless it must.
const LONG_QUEUE: u64 = 32;
/// On a bus, that would leave a copy between two pointers at a third of its speed.
const BUS_QUEUE: u64 = 128;
/// The most slots in any buffer.
const MOST_SLOTS: u64 = 4096;

impl Pipe<'_> {
    /// The cycles from when a token leaves stage `first` until it leaves stage `last`.
    pub fn distance(&self, first: usize, last: usize) -> u64 {
        let waits: u64 = self.plan.pace.stays[first + 1..=last].iter().map(|stay| stay - 1).sum();
        u64::from(self.plan.stages[last] - self.plan.stages[first]) + waits
    }

    /// The slots for what leaves stage `first`, `lead` cycles before its token, and is taken in
    /// `last`.
    pub fn slots(&self, first: usize, last: usize, lead: u64) -> u32 {
        let is_alone = self.alone_from[last] <= first;
        if is_alone {
            1
        } else {
            ((self.distance(first, last) + lead) / self.pace + 1).min(MOST_SLOTS) as u32
        }
    }

    /// The buffer for what is issued in stage `first` and taken in `last`, with so many slots
    /// unless the token is alone.
    pub fn outlet(&self, first: usize, last: usize, slots: u32) -> Hardware {
        if self.alone_from[last] <= first { Hardware::Hold(1) } else { Hardware::Buffer(slots) }
    }

    /// The most tokens that can have been issued in stage `first`, and not yet have left `last`.
    pub fn capacity(&self, first: usize, last: usize) -> u32 {
        let slots = |stage: usize| match self.buffer(stage) {
            Hardware::Buffer(slots) => slots,
            _ => 1,
        };
        1 + (first..last).map(slots).sum::<u32>()
    }

    /// What follows `stage`.
    pub fn buffer(&self, stage: usize) -> Hardware {
        match self.slots(stage, stage + 1, 0) {
            _ if self.is_free[stage] => Hardware::Hold(1),
            2 if self.distance(stage, stage + 1) == self.pace
                && !(stage + 1).is_multiple_of(READY_RUN) =>
            {
                Hardware::Stage
            }
            slots => Hardware::Buffer(slots),
        }
    }
}

impl Converter<'_> {
    /// Makes the queues long enough for the stores among `nodes`, which go from the top down.
    pub(super) fn size_queues(&mut self, pipe: &Pipe, nodes: &[Node]) {
        let mut stores = std::collections::BTreeMap::<u32, [Vec<usize>; 2]>::new();
        for &node in nodes {
            if let Some(op @ (Hardware::Announce(memory) | Hardware::Commit(memory))) =
                self.graph.hardware(node)
            {
                let stage = pipe.plan.stage(self.schedule.cycles[node]);
                stores.entry(memory).or_default()[usize::from(op == Hardware::Commit(memory))]
                    .push(stage);
            }
        }
        for (memory, [announced, committed]) in stores {
            let open = |(count, &stage): (usize, &usize)| {
                count + 1 - committed.partition_point(|&other| other < stage)
            };
            let needed = announced.iter().enumerate().map(open).max().unwrap_or(1) as u64;
            let slots = announced
                .iter()
                .zip(&committed)
                .map(|(&first, &last)| u64::from(pipe.slots(first, last, 0)));
            let wanted = needed + slots.map(|slots| slots - 1).sum::<u64>();
            let Memory { store_slots: queue, protocol, .. } =
                &mut self.memories.list[memory as usize];
            let most = if *protocol == Protocol::Axi { BUS_QUEUE } else { LONG_QUEUE };
            *queue = (wanted.min(most).max(needed) as u32).max(*queue);
        }
    }
}
