//! Moves what has been placed early back to where it is used.

use hashbrown::HashMap;

use super::{Placer, Time};
use crate::hls::timing::registers;
use crate::ir::{Hardware, Node, Op, Use, Value};

impl Placer<'_> {
    /// Whether `value` comes into a loop from the function's own region, where it is latched.
    fn is_steady(&self, value: Value) -> bool {
        let owner = self.graph.owner(self.graph.region_of(self.graph.source(value)));
        self.repeats && owner.is_some_and(|owner| self.graph.symbol(owner).is_some())
    }

    /// Moves logic, the muxes of variables and the answers of memories to their first use.
    pub(super) fn postpone(&mut self) {
        let (graph, start) = (self.graph, self.clock.start());
        // By when each node of logic must have its inputs.
        let mut needs: HashMap<Node, u32> = HashMap::new();
        for index in (0..self.order.len()).rev() {
            let (node, delay) = self.order[index];
            let (delay, memory) = (self.padded(node, delay), self.context.memory(node));
            match graph.op(node) {
                Some(Op::Hardware(Hardware::Load { .. }))
                    if let Some(memory) = memory.filter(|it| !it.is_prompt())
                        && !self.schedule.forwarding.contains(&node) =>
                {
                    _ = self.put_off(graph.output(node, 1), &needs, self.answer(node, memory))
                }
                Some(Op::Hardware(Hardware::Divide(_))) => {}
                _ if registers(graph, node) > 0 => _ = needs.insert(node, self.clock.period),
                Some(op) if op.is_pure() && !matches!(op, Op::Const(..)) => {
                    let output = graph.output(node, 0);
                    let taken: u32 = graph
                        .inputs(node)
                        .filter(|&input| !self.is_steady(input))
                        .map(|input| self.carried_bits(input))
                        .sum();
                    let may_move = taken <= self.carried_bits(output)
                        && !self.rations.muxes.contains_key(&node);
                    let arrival = if may_move { start + delay } else { u32::MAX };
                    let (cycle, deadline) = self.put_off(output, &needs, arrival);
                    self.schedule.cycles.insert(node, cycle);
                    needs.insert(
                        node,
                        if self.starts_cycle(node) {
                            start
                        } else {
                            deadline.saturating_sub(delay)
                        },
                    );
                }
                _ => {}
            }
        }
        if let Some(theta) = graph.owner(self.region).filter(|&owner| graph.is_theta(owner)) {
            for var in graph
                .loop_vars(theta)
                .filter(|var| !var.is_invariant() && !graph.ty(var.argument).is_state())
            {
                self.put_off(var.argument, &needs, start);
            }
        }
    }

    /// Moves `value` to the cycle of its first use, if it is in time there at `arrival`. Gives its
    /// cycle, and by when in that cycle it is needed.
    fn put_off(&mut self, value: Value, needs: &HashMap<Node, u32>, arrival: u32) -> Time {
        let (own, period) = (self.times[&value].0, self.clock.period);
        let need = |&user: &Use| match user {
            Use::Result(..) => (own, period),
            Use::Input(node, input) => match (self.schedule.cycles[node], needs.get(&node)) {
                (cycle, Some(&deadline)) => (cycle, deadline),
                (cycle, None) if self.graph.is_theta(node) && cycle > own => (own, period),
                (cycle, None) => (cycle, self.deadline(node, input as usize)),
            },
        };
        let (cycle, deadline) =
            self.graph.users(value).iter().map(need).min().unwrap_or((own, period));
        if cycle > own && arrival > deadline {
            return (own, period);
        }
        if cycle > own {
            self.times.insert(value, (cycle, arrival));
        }
        (cycle, deadline)
    }
}
