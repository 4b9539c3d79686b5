//! Decides, from the schedule, which uses of a port, an operator or a divider can never meet.
//!
//! Those share it with no arbiter, and nobody waits. The schedule stays as it is, so sharing can
//! cost no cycle and cause no deadlock.

mod calls;
mod occupancy;
mod operators;
mod ports;

use hashbrown::HashSet;
use slotmap::SecondaryMap;

pub(super) use self::calls::Instance;
use self::occupancy::Occupancy;
use super::memory::Memories;
use super::schedule::Schedule;
use super::timing::Clock;
use crate::ir::{Graph, Node, Region};

#[derive(Default)]
pub(super) struct Binding {
    /// For each stage, the first one from which no second token can be on its way there.
    pub alone_from: SecondaryMap<Region, Vec<usize>>,
    /// The interval of each loop in which nothing ever waits.
    pub beats: SecondaryMap<Region, u32>,
    /// The port of each load of a block RAM, and those that may find it taken.
    pub ports: SecondaryMap<Node, u32>,
    pub yielding: HashSet<Node>,
    /// The operator of each node that shares one.
    pub units: SecondaryMap<Node, u32>,
    /// The body of each module, the top one first, and what serves each call.
    pub modules: Vec<Region>,
    pub callees: SecondaryMap<Node, Instance>,
}

/// Also gives each block RAM the port for its writes.
pub(super) fn bind(
    graph: &Graph,
    schedule: &Schedule,
    memories: &mut Memories,
    clock: Clock,
) -> Binding {
    let (mut occupancy, mut binding) = (Occupancy::new(graph, schedule), Binding::default());
    ports::bind(graph, schedule, &mut occupancy, memories, &mut binding);
    binding.units = operators::bind(graph, schedule, &mut occupancy, clock);
    (binding.modules, binding.callees) = calls::bind(graph, &mut occupancy, memories);
    (binding.alone_from, binding.beats) = occupancy.finish();
    binding
}
