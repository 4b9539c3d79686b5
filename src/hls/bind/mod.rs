//! Decides, from the schedule, which uses of a port, an operator or a divider can never meet.
//!
//! Those share it with no arbiter, and nobody waits. The schedule stays as it is, so sharing can
//! cost no cycle and cause no deadlock.

mod occupancy;
mod operators;
mod ports;

use hashbrown::HashSet;
use slotmap::SecondaryMap;

use self::occupancy::Occupancy;
use super::functions;
use super::memory::Memories;
use super::schedule::{Schedule, callee, unit};
use super::timing::Clock;
use crate::ir::{Graph, Hardware, Node, Region};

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
    /// The body of each module, the top one first, and the module of each call.
    pub modules: Vec<Region>,
    pub callees: SecondaryMap<Node, u32>,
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
    bind_calls(graph, &mut occupancy, memories, &mut binding);
    (binding.alone_from, binding.beats) = occupancy.finish();
    binding
}

/// The schedule keeps the calls of a function in the source apart. A divider or a pipelined
/// function is copied as often as it is needed at once.
fn bind_calls(
    graph: &Graph,
    occupancy: &mut Occupancy,
    memories: &Memories,
    binding: &mut Binding,
) {
    let mut callers: Vec<Vec<Node>> = vec![Vec::new()];
    binding.modules.push(graph.body(functions(graph)[0]));
    let mut next = 0;
    while let Some(&body) = binding.modules.get(next) {
        next += 1;
        for call in graph.nodes_within(body) {
            let (
                Some(Hardware::Call { function, .. } | Hardware::Pipe { function, .. }),
                Some(inner),
            ) = (graph.hardware(call), callee(graph, call).or(unit(graph, call)))
            else {
                continue;
            };
            let serves = |&module: &usize| {
                binding.modules[module] == inner
                    && (memories.calls.contains_key(&function)
                        || !callers[module].iter().any(|&other| occupancy.may_meet(call, other)))
            };
            let module = (0..callers.len()).find(serves).unwrap_or(callers.len());
            if module == callers.len() {
                callers.push(Vec::new());
                binding.modules.push(inner);
            }
            callers[module].push(call);
            binding.callees.insert(call, module as u32);
        }
    }
}
