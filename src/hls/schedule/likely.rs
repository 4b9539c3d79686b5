//! How long a pipeline is likely to take, with the average count of each loop in it.

use hashbrown::HashMap;

use super::orders::is_turn;
use super::ports::SECOND;
use super::{Context, Plan, Schedule, callee};
use crate::hls::trips;
use crate::ir::{Hardware, Node, Region};

/// Each branch counts with its slowest arm, and no addresses collide.
#[derive(Clone, Copy, Default)]
pub(in crate::hls) struct Likely {
    /// The cycles between two tokens.
    pub interval: f64,
    /// How much longer a token takes than the plan has cycles.
    pub excess: f64,
}

impl Context<'_> {
    pub(super) fn likely(&self, schedule: &Schedule, region: Region, plan: &Plan) -> Likely {
        let mut interval =
            f64::from(self.turns(schedule, region).max(plan.rationed).max(plan.beat.unwrap_or(1)));
        let mut excesses = vec![0f64; plan.stages.len()];
        for node in self.graph.nodes(region) {
            let (own, stage) = (self.inner(schedule, node), plan.stage(schedule.cycles[node]));
            let lag = schedule.lags.get(node).unwrap_or(&0.0);
            (interval, excesses[stage]) =
                (interval.max(own.interval + lag), excesses[stage].max(own.excess + lag));
        }
        // Where buffers take turns, a stage is free again long before what it starts has ended.
        let overlaps = self.graph.nodes_within(region).any(|it| is_turn(self.graph, it));
        for span in plan.spans.iter().filter(|span| !overlaps || span.first < span.last) {
            let within = &excesses[plan.stage(span.first)..=plan.stage(span.last)];
            let cycles = f64::from(span.cycles()) + within.iter().sum::<f64>();
            interval = interval.max(cycles / f64::from(span.tokens));
        }
        Likely { interval, excess: excesses.iter().sum() }
    }

    /// The most accesses that `region` itself makes of one port, if all are enabled.
    fn turns(&self, schedule: &Schedule, region: Region) -> u32 {
        let mut turns = HashMap::<_, u32>::new();
        for node in self.graph.nodes(region) {
            let port = match self.graph.hardware(node) {
                Some(Hardware::Load { memory, .. }) => {
                    (memory, *schedule.ports.get(node).unwrap_or(&0))
                }
                Some(Hardware::Store(memory) | Hardware::Commit(memory)) => (memory, SECOND),
                _ => continue,
            };
            *turns.entry(port).or_default() += 1;
        }
        turns.into_values().max().unwrap_or(0)
    }

    /// The same for what `node` holds or calls.
    pub(super) fn inner(&self, schedule: &Schedule, node: Node) -> Likely {
        let graph = self.graph;
        let regions = graph.regions(node).iter().copied().chain(callee(graph, node));
        let slowest = |a: Likely, b: Likely| Likely {
            interval: a.interval.max(b.interval),
            excess: a.excess.max(b.excess),
        };
        let once = regions.map(|it| schedule.plans[it].likely).fold(Likely::default(), slowest);
        if !graph.is_theta(node) {
            return once;
        }
        let (count, test) = (trips::of(graph, node), schedule.ready[graph.repeat(node)]);
        Likely {
            interval: count * once.interval,
            excess: (count - 1.0).max(0.0) * once.interval + once.excess + f64::from(test),
        }
    }
}
