//! One way to build a kernel: the factors that the search picks.

use std::collections::{BTreeMap, BTreeSet};

use crate::ir::Node;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Design {
    pub shapes: BTreeMap<Node, Shape>,
    /// The innermost loops whose windows get line buffers.
    pub windows: BTreeSet<Node>,
    /// The outside memories whose data is kept on the chip where it is used again.
    pub tiles: BTreeSet<usize>,
    /// The lanes of the busiest code. Those of any other divide them, so all agree on the banks.
    pub lanes: u64,
}

/// A loop runs `turns * lanes` iterations at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    /// How many are interleaved: they take turns in one pipeline.
    pub turns: u64,
    /// How many run side by side.
    pub lanes: u64,
}

impl Shape {
    pub const PLAIN: Shape = Shape { turns: 1, lanes: 1 };

    pub fn strip(self) -> u64 {
        self.turns * self.lanes
    }
}

impl Design {
    /// The divisor of `most` lanes for code that runs `share` times as often as the busiest. For a
    /// given area, the time is least if lanes go with the square root of the work.
    pub fn lanes_for(&self, share: f64, most: u64) -> u64 {
        let wanted = (self.lanes as f64 * share.sqrt()).round().max(1.0) as u64;
        (wanted..most).find(|lanes| most.is_multiple_of(*lanes)).unwrap_or(most)
    }
}
