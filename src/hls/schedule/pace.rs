//! How often a pipeline can take a token, and what keeps it from doing better.

use std::collections::BTreeMap;

use super::{Cause, Context, Plan, Schedule};
use crate::analysis::CountedLoop;
use crate::ir::{Hardware, Node, Region};

/// No estimate goes beyond this many cycles.
const LONGEST: u64 = 1 << 40;

#[derive(Default)]
pub(in crate::hls) struct Pace {
    /// The cycles between two tokens if every gamma takes its slowest arm, and what sets them. A
    /// loop whose count is not known counts as one iteration.
    pub interval: u64,
    pub limit: Option<Limit>,
    /// The cycles between two tokens at best. Buffers are sized for it.
    pub quickest: u64,
    /// For each stage, the least number of cycles that a token stays.
    pub stays: Vec<u64>,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::hls) enum Limit {
    Span(Cause),
    /// So many reads of this memory.
    Port(u32, u64),
    Inner(Node),
}

impl Context<'_> {
    pub(super) fn pace(&self, schedule: &Schedule, region: Region, plan: &Plan) -> Pace {
        let graph = self.graph;
        let (mut stays, mut has_gamma) =
            (vec![1; plan.stages.len()], vec![false; plan.stages.len()]);
        // Each bound on the interval, and whether it holds whichever arms run.
        let mut bounds: Vec<(u64, Limit, bool)> = Vec::new();
        let (mut reads, mut reads_at) = (BTreeMap::<u32, u64>::new(), BTreeMap::<_, u64>::new());
        for node in graph.nodes(region) {
            let stage = plan.stage(schedule.cycles[node]);
            if let Some(Hardware::Load { memory, .. }) = graph.hardware(node) {
                // A read that is not enabled takes no turn.
                let is_sure = graph.constant(graph.input(node, 2)).is_some();
                for count in
                    [reads.entry(memory).or_default(), reads_at.entry((stage, memory)).or_default()]
                {
                    *count += u64::from(is_sure);
                }
                stays[stage] = reads_at[&(stage, memory)].max(stays[stage]);
            }
            for pace in graph.regions(node).iter().map(|&inner| &schedule.plans[inner].pace) {
                if graph.is_theta(node) {
                    let count = CountedLoop::new(graph, node)
                        .and_then(|counted| counted.count)
                        .unwrap_or(1);
                    let [slow, quick] = [pace.interval, pace.quickest]
                        .map(|each| each.saturating_mul(count).min(LONGEST));
                    bounds.extend([
                        (slow, Limit::Inner(node), false),
                        (quick, Limit::Inner(node), true),
                    ]);
                    stays[stage] = quick.max(stays[stage]);
                } else {
                    has_gamma[stage] = true;
                    bounds.extend(pace.limit.map(|limit| (pace.interval, limit, false)));
                }
            }
        }
        bounds.extend(
            reads.into_iter().map(|(memory, count)| (count, Limit::Port(memory, count), true)),
        );
        for span in &plan.spans {
            let stages = plan.stage(span.first)..=plan.stage(span.last);
            let waits: u64 = stays[stages.clone()].iter().map(|stay| stay - 1).sum();
            let length = (u64::from(span.last - span.first + 1) + waits).min(LONGEST);
            bounds.push((length, Limit::Span(span.cause), !has_gamma[stages].contains(&true)));
        }
        let quickest = bounds.iter().filter(|bound| bound.2).map(|bound| bound.0).fold(1, u64::max);
        let slowest = bounds.iter().rev().filter(|bound| bound.0 > 1).max_by_key(|bound| bound.0);
        Pace {
            interval: slowest.map_or(1, |bound| bound.0),
            limit: slowest.map(|bound| bound.1),
            quickest,
            stays,
        }
    }
}
