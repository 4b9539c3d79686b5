//! How many tokens buffers and queues must hold, so that a pipeline keeps its best pace.
//!
//! A token that stays `d` cycles, when one comes every `p`, needs `d / p + 1` slots. Fewer would
//! only be slower, but for a queue of stores, which must hold all that one pass announces.

use super::Converter;
use super::pipe::Pipe;
use crate::ir::{Hardware, Node};

/// Every so many stages, a buffer cuts `ready`, which would otherwise run the length of a pipeline.
const READY_RUN: usize = 4;
/// Each slot of a queue costs a comparator for each load, so it has no more unless it must.
const LONG_QUEUE: u64 = 32;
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

    /// What follows `stage`.
    pub fn buffer(&self, stage: usize) -> Hardware {
        match self.slots(stage, stage + 1, 0) {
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
            let queue = &mut self.memories.list[memory as usize].queue;
            *queue = (wanted.min(LONG_QUEUE).max(needed) as u32).max(*queue);
        }
    }
}
