//! Finds the stages in which a token never has to wait, from the last one back.
//!
//! A token waits for what may be *late*, such as a slow memory's answer, and is *held* by what may
//! refuse it, such as a busy port or a full buffer. A block RAM's answer, and the end of a loop that
//! keeps a beat, need no token and no buffer if nothing between their two stages does either.

use super::Converter;
use super::pipe::{Outlet, Pipe};
use crate::ir::{Hardware, Node};

impl Converter<'_> {
    /// `nodes` are those of each stage.
    pub(super) fn find_flow(&self, pipe: &mut Pipe, nodes: &[Vec<Node>]) {
        let hopeful = nodes.iter().flatten().filter(|&&node| self.fixed_end(pipe, node).is_some());
        pipe.punctual = hopeful.copied().collect();
        if pipe.test.is_some_and(|test| test.beat.is_some())
            || self.schedule.units.contains_key(pipe.old)
        {
            return pipe.is_free.fill(true);
        }
        // A loop that is not punctual after all makes later stages wait, so they are looked at again.
        let loops =
            |pipe: &Pipe| pipe.punctual.iter().filter(|&&it| self.graph.is_theta(it)).count();
        loop {
            let before = loops(pipe);
            self.sweep(pipe, nodes);
            if loops(pipe) == before {
                return;
            }
        }
    }

    fn sweep(&self, pipe: &mut Pipe, nodes: &[Vec<Node>]) {
        let (is_late, last) = (self.late_stages(pipe, nodes), nodes.len() - 1);
        let is_function =
            self.graph.owner(pipe.old).is_some_and(|it| self.graph.symbol(it).is_some());
        // The first stage after the one at hand in which a token may wait.
        let mut waits_at = usize::MAX;
        for (stage, own) in nodes.iter().enumerate().rev() {
            pipe.is_free[stage] = match stage == last {
                true => !is_function,
                false => pipe.alone_from[stage + 1] <= stage || waits_at > stage + 1,
            };
            let ends: Vec<(Node, usize)> =
                own.iter().filter_map(|&it| Some((it, self.fixed_end(pipe, it)?))).collect();
            let may_fill =
                |exit: &(_, Outlet)| matches!(exit.1, Outlet::Through(Hardware::Buffer(_)));
            let refusals = own.iter().filter(|&&it| self.may_refuse(pipe, it, waits_at)).count()
                + usize::from(!pipe.is_free[stage] || pipe.exits[stage].iter().any(may_fill));
            for (node, end) in ends {
                // A loop holds its own token until the very cycle from which its exits count.
                if end >= waits_at || refusals > usize::from(self.graph.is_theta(node)) {
                    pipe.punctual.remove(&node);
                }
            }
            if is_late[stage] || refusals > 0 {
                waits_at = stage;
            }
        }
    }

    /// The stage in which all of `node`'s results are there, if that takes a fixed time from when the
    /// token leaves, and there is a stage for each cycle.
    fn fixed_end(&self, pipe: &Pipe, node: Node) -> Option<usize> {
        let (graph, schedule) = (&*self.graph, self.schedule);
        let time = match graph.hardware(node) {
            Some(Hardware::Load { memory, check: None, .. }) => {
                let memory = &self.memories.list[memory as usize];
                (memory.is_prompt() && !self.binding.yielding.contains(&node))
                    .then_some(memory.latency)?
            }
            Some(Hardware::Pipe { .. }) => {
                schedule.ready[graph.output(node, 1)] - schedule.cycles[node]
            }
            None if graph.is_theta(node) && self.binding.beats.contains_key(graph.body(node)) => {
                schedule.exits[node].last()?.delay
            }
            _ => return None,
        };
        let [start, end] = [0, time].map(|it| pipe.plan.stage(schedule.cycles[node] + it));
        (end - start == time as usize).then_some(end)
    }

    fn may_refuse(&self, pipe: &Pipe, node: Node, waits_at: usize) -> bool {
        match self.graph.hardware(node) {
            // If its answer must be kept, there may be no room.
            Some(Hardware::Load { .. } | Hardware::Pipe { .. }) => {
                self.fixed_end(pipe, node).is_none_or(|end| {
                    let start = pipe.plan.stage(self.schedule.cycles[node]);
                    (end >= waits_at || !pipe.punctual.contains(&node))
                        && pipe.alone_from[end] > start
                })
            }
            Some(Hardware::Store(memory) | Hardware::Commit(memory)) => {
                !self.memories.list[memory as usize].is_prompt()
            }
            Some(op) => matches!(op, Hardware::Announce(_) | Hardware::Call { .. }),
            None => self.graph.op(node).is_none(),
        }
    }

    fn late_stages(&self, pipe: &Pipe, nodes: &[Vec<Node>]) -> Vec<bool> {
        let (graph, schedule, plan) = (&*self.graph, self.schedule, pipe.plan);
        let mut is_late = vec![false; nodes.len()];
        for span in plan.spans.iter().filter(|span| span.first < span.last) {
            is_late[plan.stage(span.first)] = true;
        }
        for &node in nodes.iter().flatten().filter(|node| !pipe.punctual.contains(*node)) {
            is_late[plan.stage(schedule.cycles[node])] |=
                matches!(graph.hardware(node), Some(Hardware::Pop { .. }));
            if let Some(Hardware::Load { memory, .. }) = graph.hardware(node) {
                let answered = plan.stage(schedule.ready[graph.output(node, 1)]);
                is_late[answered] |= !self.memories.list[memory as usize].is_prompt();
            }
            for exit in schedule.exits.get(node).into_iter().flatten() {
                is_late[plan.stage(schedule.cycles[node] + exit.delay)] = true;
            }
        }
        is_late
    }
}
