//! Gives each communicating node its round.
//!
//! A round has one kind, and takes all nodes of that kind that are ready. So a schedule is a
//! sequence of kinds, and the best is a shortest common supersequence of the graph's paths. That is
//! NP-hard. We run a list scheduler, which picks the kind of the most urgent ready node, in a few
//! ways, and stop as soon as one meets a lower bound:
//!
//! - A node's urgency is first the number of rounds on the longest path from it.
//! - A *patient* run prefers a kind whose longest remaining chains are all ready. Running any other
//!   leaves as many rounds of that kind to come as before.
//! - A run may go backwards, from the end of the block.
//! - The rounds of one run serve as the deadlines of the next, in the other direction. That drops
//!   each round whose members all have the slack to wait for another.

use super::graph::{Graph, Lists};
use crate::mpc::tape::op::Kind;

/// Returns each node's round, from 1, or 0 if it is local; and how many rounds depend on it.
pub(super) fn assign(graph: &Graph<'_>) -> (Vec<u32>, Vec<u32>) {
    let forward = Direction { graph, backwards: false };
    let backward = Direction { graph, backwards: true };
    let urgency = forward.heights(|_| true);
    let longest_path = urgency.iter().copied().max().unwrap_or(0);
    let mut best = forward.run(&urgency, None);
    if best.length == longest_path {
        return (best.rounds, urgency);
    }
    let chains = Chains::new(forward);
    let bound = longest_path.max(chains.waiting.iter().map(|levels| levels.len() as u32).sum());
    let mut improve = |attempt: &dyn Fn(&Schedule) -> Schedule| {
        if best.length > bound {
            let schedule = attempt(&best);
            if schedule.length < best.length {
                best = schedule;
            }
        }
    };
    let tighten = |best: &Schedule| forward.run(&backward.run(&best.rounds, None).rounds, None);
    improve(&|_| forward.run(&urgency, Some(chains.clone())));
    improve(&tighten);
    improve(&|_| {
        let late = backward.run(&backward.heights(|_| true), Some(Chains::new(backward)));
        forward.run(&late.rounds, None)
    });
    (best.rounds, urgency)
}

struct Schedule {
    rounds: Vec<u32>,
    length: u32,
}

#[derive(Clone, Copy)]
struct Direction<'a> {
    graph: &'a Graph<'a>,
    backwards: bool,
}

impl<'a> Direction<'a> {
    /// The edges into each node, and those out of it.
    fn edges(self) -> (&'a Lists, &'a Lists) {
        let Graph { before, after, .. } = self.graph;
        if self.backwards { (after, before) } else { (before, after) }
    }

    /// For each node, the most rounds of the kinds that count on a path from it, its own included.
    fn heights(self, counts: impl Fn(Kind) -> bool) -> Vec<u32> {
        let (graph, (_, onward)) = (self.graph, self.edges());
        let mut heights = vec![0; graph.len()];
        for step in 0..graph.len() {
            let node = if self.backwards { step } else { graph.len() - 1 - step };
            let own = u32::from(graph.kinds[node].is_some_and(&counts));
            let via = |&next: &u32| {
                heights[next as usize] + if graph.may_share(node, next as usize) { 0 } else { own }
            };
            heights[node] = onward.of(node).iter().map(via).max().unwrap_or(own);
        }
        heights
    }

    fn run(self, urgency: &[u32], chains: Option<Chains>) -> Schedule {
        let (graph, (inward, onward)) = (self.graph, self.edges());
        let mut front = Front {
            graph,
            onward,
            urgency,
            chains,
            missing: (0..graph.len()).map(|node| inward.of(node).len() as u32).collect(),
            unblocked: Vec::new(),
            ready: Default::default(),
            most_urgent: [0; Kind::ALL.len()],
        };
        front
            .unblocked
            .extend((0..graph.len() as u32).filter(|&node| front.missing[node as usize] == 0));
        let mut schedule = Schedule { rounds: vec![0; graph.len()], length: 0 };
        while let Some(kind) = front.advance() {
            schedule.length += 1;
            front.most_urgent[kind as usize] = 0;
            for node in std::mem::take(&mut front.ready[kind as usize]) {
                schedule.rounds[node as usize] = schedule.length;
                front.release(node as usize, false);
                if let Some(chains) = &mut front.chains {
                    chains.finish(kind, node as usize);
                }
            }
        }
        schedule
    }
}

/// The state of a list scheduler.
struct Front<'a> {
    graph: &'a Graph<'a>,
    onward: &'a Lists,
    urgency: &'a [u32],
    chains: Option<Chains>,
    /// For each node, how many of its edges still hold it back.
    missing: Vec<u32>,
    unblocked: Vec<u32>,
    ready: [Vec<u32>; Kind::ALL.len()],
    most_urgent: [u32; Kind::ALL.len()],
}

impl Front<'_> {
    /// Runs all local nodes that can, and picks the kind of the next round.
    fn advance(&mut self) -> Option<Kind> {
        while let Some(node) = self.unblocked.pop() {
            let Some(kind) = self.graph.kinds[node as usize] else {
                self.release(node as usize, false);
                continue;
            };
            self.ready[kind as usize].push(node);
            let most = &mut self.most_urgent[kind as usize];
            *most = self.urgency[node as usize].max(*most);
            if let Some(chains) = &mut self.chains {
                chains.level(kind, node as usize).blocked -= 1;
            }
            if kind.is_input() {
                self.release(node as usize, true);
            }
        }
        let kinds = Kind::ALL.into_iter().filter(|&kind| !self.ready[kind as usize].is_empty());
        kinds.max_by_key(|&kind| {
            let shortens = self.chains.as_ref().is_some_and(|chains| chains.shortens(kind));
            (shortens, self.most_urgent[kind as usize])
        })
    }

    /// Lifts the edges from `node` whose ends may share a round, or else the others.
    fn release(&mut self, node: usize, sharing: bool) {
        for &next in self.onward.of(node) {
            if self.graph.may_share(node, next as usize) == sharing {
                self.missing[next as usize] -= 1;
                if self.missing[next as usize] == 0 {
                    self.unblocked.push(next);
                }
            }
        }
    }
}

/// The nodes of one kind that start equally long chains of that kind.
#[derive(Clone, Copy, Default)]
struct Level {
    unscheduled: u32,
    blocked: u32,
}

/// How many rounds of each kind must still come.
#[derive(Clone)]
struct Chains {
    /// For each node, the most rounds of its own kind on a path from it.
    lengths: Vec<u32>,
    /// For each kind, its levels from the shortest chains to the longest that are left.
    waiting: [Vec<Level>; Kind::ALL.len()],
}

impl Chains {
    fn new(direction: Direction<'_>) -> Self {
        let kinds = &direction.graph.kinds;
        let mut chains = Chains { lengths: vec![0; kinds.len()], waiting: Default::default() };
        for kind in Kind::ALL.into_iter().filter(|&kind| kinds.contains(&Some(kind))) {
            let heights = direction.heights(|other| other == kind);
            let longest = heights.iter().copied().max().unwrap_or(0);
            chains.waiting[kind as usize] = vec![Level::default(); longest as usize];
            for node in (0..kinds.len()).filter(|&node| kinds[node] == Some(kind)) {
                chains.lengths[node] = heights[node];
                let level = chains.level(kind, node);
                level.unscheduled += 1;
                level.blocked += 1;
            }
        }
        chains
    }

    fn level(&mut self, kind: Kind, node: usize) -> &mut Level {
        &mut self.waiting[kind as usize][self.lengths[node] as usize - 1]
    }

    /// Whether a round of `kind` now would leave one fewer to come.
    fn shortens(&self, kind: Kind) -> bool {
        self.waiting[kind as usize].last().is_some_and(|level| level.blocked == 0)
    }

    fn finish(&mut self, kind: Kind, node: usize) {
        self.level(kind, node).unscheduled -= 1;
        while self.waiting[kind as usize].pop_if(|level| level.unscheduled == 0).is_some() {}
    }
}
