//! Settles who goes first at each port of a block RAM: a store, then a load in a loop that keeps a
//! beat, and then the later of two loads.

use std::collections::BTreeMap;

use super::{Binding, Occupancy};
use crate::hls::memory::Memories;
use crate::hls::schedule::Schedule;
use crate::ir::{Graph, Hardware, Node};

pub(super) fn bind(
    graph: &Graph,
    schedule: &Schedule,
    occupancy: &mut Occupancy,
    memories: &mut Memories,
    binding: &mut Binding,
) {
    let port_of = |node: Node| Some((graph.hardware(node)?.memory()?, *schedule.ports.get(node)?));
    let is_load = |node: Node| matches!(graph.hardware(node), Some(Hardware::Load { .. }));
    let mut users = BTreeMap::<(u32, u32), Vec<Node>>::new();
    for node in graph.nodes_within(graph.root()) {
        port_of(node).into_iter().for_each(|port| users.entry(port).or_default().push(node));
    }

    for body in graph.regions_within(graph.root()) {
        let Some(beat) = schedule.plans.get(body).and_then(|plan| plan.beat) else { continue };
        let is_disturbed =
            graph.nodes(body).filter_map(|it| Some((it, port_of(it)?))).any(|(own, port)| {
                users[&port].iter().any(|&other| {
                    let goes_first = !is_load(other) || occupancy.keeps_beat(graph.parent(other));
                    is_load(own)
                        && graph.parent(other) != body
                        && goes_first
                        && occupancy.may_meet(own, other)
                })
            });
        if !is_disturbed {
            occupancy.set_beat(body, beat);
        }
    }

    for (&(memory, port), all) in &users {
        let others = users.get(&(memory, 1 - port)).map_or(&[][..], |it| it);
        let needs_both =
            all.iter().any(|&own| others.iter().any(|&it| occupancy.may_meet(own, it)));
        let port = if needs_both { port } else { 0 };
        for (rank, &own) in all.iter().enumerate() {
            if !is_load(own) {
                memories.list[memory as usize].write_port = port;
                continue;
            }
            let keeps_beat = occupancy.keeps_beat(graph.parent(own));
            let yields = !keeps_beat
                && all.iter().enumerate().any(|(later, &other)| {
                    let goes_first = later > rank
                        || !is_load(other)
                        || occupancy.keeps_beat(graph.parent(other));
                    goes_first && occupancy.may_meet(own, other)
                });
            binding.ports.insert(own, port);
            binding.yielding.extend(yields.then_some(own));
        }
    }
}
