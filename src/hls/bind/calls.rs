//! Gives each call a module. The schedule keeps the calls of a function in the source apart, so one
//! serves them all. A divider or a pipelined function is there as often as it is needed at once.

use slotmap::SecondaryMap;

use super::Occupancy;
use crate::hls::functions;
use crate::hls::memory::Memories;
use crate::hls::schedule::{callee, unit};
use crate::ir::{Graph, Hardware, Node, Region};

/// Only the module of a pipelined function, which reaches nothing outside itself, has several.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::hls) struct Instance {
    pub module: u32,
    pub copy: u32,
}

/// The body of each module, the top one first, and the instance of each call.
pub(super) fn bind(
    graph: &Graph,
    occupancy: &mut Occupancy,
    memories: &Memories,
) -> (Vec<Region>, SecondaryMap<Node, Instance>) {
    let mut modules = vec![graph.body(functions(graph)[0])];
    let mut users: Vec<(Instance, Vec<Node>)> = Vec::new();
    let mut next = 0;
    while let Some(&body) = modules.get(next) {
        next += 1;
        for call in graph.nodes_within(body) {
            let Some(inner) = callee(graph, call).or(unit(graph, call)) else { continue };
            let is_alone = matches!(graph.hardware(call), Some(Hardware::Call { function, .. })
                if memories.calls.contains_key(&function));
            let mut own = users.iter_mut().filter(|it| modules[it.0.module as usize] == inner);
            let mut last = None;
            let free = own.find(|(instance, others)| {
                last = Some(*instance);
                is_alone || !others.iter().any(|&other| occupancy.may_meet(call, other))
            });
            match (free, last.filter(|_| unit(graph, call).is_some())) {
                (Some((_, others)), _) => others.push(call),
                (None, Some(last)) => {
                    users.push((Instance { copy: last.copy + 1, ..last }, vec![call]))
                }
                (None, None) => {
                    users.push((Instance { module: modules.len() as u32, copy: 0 }, vec![call]));
                    modules.push(inner);
                }
            }
        }
    }
    let calls = users.iter().flat_map(|(instance, calls)| calls.iter().map(|&it| (it, *instance)));
    (modules, calls.collect())
}
