//! The edges that structuring has come to but not yet followed.

use std::collections::BTreeMap;

use smallvec::SmallVec;

use super::cfg::EdgeId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Target {
    /// The block with this rank.
    Forward(usize),
    /// The next iteration of the loop with this header.
    Repeat(usize),
}

impl Target {
    /// A number that no other target has.
    pub fn label(self) -> usize {
        match self {
            Target::Forward(rank) => 2 * rank,
            Target::Repeat(header) => 2 * header + 1,
        }
    }
}

/// The end of a sequence, where control leaves for some target.
#[derive(Clone, Copy)]
pub(super) struct Exit {
    pub sequence: usize,
    /// The edge whose copies are still to be made.
    pub edge: Option<EdgeId>,
}

/// How control gets to one target.
#[derive(Default)]
pub(super) struct Way {
    /// Those that have not set the label.
    pub exits: SmallVec<[Exit; 2]>,
    /// How many of the function's edges lead this way.
    pub edges: usize,
}

#[derive(Default)]
pub(super) struct Open {
    pub ways: BTreeMap<Target, Way>,
    /// The targets that the walk can go on with.
    pub ready: SmallVec<[Target; 2]>,
    /// Whether some control is known only by the label that it has set.
    pub has_labels: bool,
    /// The targets whose ways have exits.
    with_exits: SmallVec<[Target; 2]>,
}

impl Open {
    /// `is_ready` is asked about a target and the number of open edges into it.
    pub fn add(&mut self, target: Target, mut more: Way, is_ready: impl Fn(Target, usize) -> bool) {
        let way = self.ways.entry(target).or_default();
        if way.exits.is_empty() {
            self.with_exits.push(target);
        }
        if more.exits.len() > way.exits.len() {
            std::mem::swap(way, &mut more);
        }
        way.exits.extend(more.exits);
        way.edges += more.edges;
        if is_ready(target, way.edges) {
            self.ready.push(target);
        }
    }

    /// Moves the smaller into the larger, which keeps deep nests from going quadratic.
    pub fn merge(&mut self, mut other: Open, is_ready: impl Fn(Target, usize) -> bool) {
        if other.ways.len() > self.ways.len() {
            std::mem::swap(self, &mut other);
        }
        self.has_labels |= other.has_labels;
        for (target, way) in other.ways {
            self.add(target, way, &is_ready);
        }
    }

    /// Takes the exits out of all ways.
    pub fn take_exits(&mut self) -> Vec<(Target, Way)> {
        let take = |target: Target| {
            Some((
                target,
                Way { exits: std::mem::take(&mut self.ways.get_mut(&target)?.exits), edges: 0 },
            ))
        };
        self.with_exits.drain(..).filter_map(take).collect()
    }
}
