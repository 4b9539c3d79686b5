//! Times the paths of a region as it is finally placed.

use hashbrown::HashMap;

use super::Placer;
use crate::hls::timing::{registers, shareable};
use crate::ir::{Node, Op, Value};

/// When in its cycle a node has its operands, and by when it must give its result.
#[derive(Clone, Copy, Debug)]
pub(in crate::hls) struct Slack {
    pub arrival: u32,
    pub deadline: u32,
    /// Whether a pragma wants it to share an operator, even if that is no smaller.
    pub is_rationed: bool,
}

impl Placer<'_> {
    /// A node gets no slack if another that may be shared feeds it within its cycle. So no path
    /// leads from one shared operator to another, and none can close a loop.
    pub(super) fn measure_slack(&mut self) {
        let (graph, deadlines) = (self.graph, self.deadlines());
        // When each result of logic is there, and whether it is behind such a node.
        let mut arrivals: HashMap<Value, (u32, bool)> = HashMap::new();
        for &(node, delay) in &self.order {
            let (mut arrival, mut is_behind) = (self.clock.start(), false);
            for (index, input) in self.fresh_inputs(node).collect::<Vec<_>>() {
                let (at, behind) =
                    arrivals.get(&input).copied().unwrap_or((self.times[&input].1, false));
                (arrival, is_behind) = (arrival.max(at), is_behind || behind);
                let lead = self.lead(node, index).filter(|_| !self.is_logic(node));
                self.schedule.longest = self.schedule.longest.max(at + lead.unwrap_or(0));
            }
            if self.is_logic(node) {
                let (output, may_share) = (graph.output(node, 0), shareable(graph, node).is_some());
                let own = (arrival + delay, is_behind || may_share);
                arrivals.extend((registers(graph, node) == 0).then_some((output, own)));
                self.schedule.longest = self.schedule.longest.max(arrival + delay);
                if may_share && !is_behind && !self.is_unit() {
                    let deadline = deadlines.get(&output).copied().unwrap_or(self.clock.period);
                    self.schedule.slacks.insert(
                        node,
                        Slack {
                            arrival,
                            deadline,
                            is_rationed: self.rations.muxes.contains_key(&node),
                        },
                    );
                }
            }
        }
        if let Some(at) = self.schedule.units.get_mut(self.region) {
            *at = arrivals.get(&graph.result(self.region, 0)).map_or(self.clock.start(), |it| it.0);
        }
    }

    /// By when each value is needed in the cycle in which it is made.
    fn deadlines(&self) -> HashMap<Value, u32> {
        let mut deadlines: HashMap<Value, u32> = HashMap::new();
        for &(node, delay) in self.order.iter().rev() {
            let own = self.graph.outputs(node).first().and_then(|it| deadlines.get(it));
            let own = own.copied().unwrap_or(self.clock.period).saturating_sub(delay);
            for (index, input) in self.fresh_inputs(node) {
                let needed = if self.is_logic(node) { own } else { self.deadline(node, index) };
                deadlines.entry(input).and_modify(|it| *it = needed.min(*it)).or_insert(needed);
            }
        }
        deadlines
    }

    fn is_logic(&self, node: Node) -> bool {
        self.graph.op(node).is_some_and(Op::is_pure)
    }

    /// The wires that `node` takes in the cycle in which they are made, with their indices.
    fn fresh_inputs(&self, node: Node) -> impl Iterator<Item = (usize, Value)> {
        let cycle = self.schedule.cycles[node];
        let inputs = self.graph.inputs(node).enumerate();
        inputs.filter(move |&(_, it)| !self.graph.ty(it).is_state() && self.times[&it].0 == cycle)
    }
}
