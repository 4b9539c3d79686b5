//! How often a pipeline can take a token, and what keeps it from doing better.

use std::collections::BTreeMap;

use super::orders::is_turn;
use super::{Cause, Context, Plan, Schedule, callee};
use crate::analysis::CountedLoop;
use crate::hls::pragmas;
use crate::ir::{Graph, Hardware, Node, Region};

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
    /// The cycles from a token's entry to its last stage with no other about, if every count is known.
    pub duration: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::hls) enum Limit {
    Span(Cause),
    /// So many accesses of one port of this memory.
    Port(u32, u64),
    Inner(Node),
}

impl Context<'_> {
    pub(super) fn pace(&self, schedule: &Schedule, region: Region, plan: &Plan) -> Pace {
        let graph = self.graph;
        let (mut stays, mut has_gamma) =
            (vec![1; plan.stages.len()], vec![false; plan.stages.len()]);
        // For each stage, how much later than planned the results of calls come.
        let mut waits = vec![0; plan.stages.len()];
        // Each bound on the interval, and whether it holds whichever arms run.
        let mut bounds: Vec<(u64, Limit, bool)> = Vec::new();
        let (mut reads, mut reads_at) = (BTreeMap::<_, u64>::new(), BTreeMap::<_, u64>::new());
        // An access that is not enabled takes no turn, unless its loop keeps a beat.
        let is_sure =
            |node: Node| graph.inputs(node).last().is_some_and(|it| graph.constant(it).is_some());
        for node in graph.nodes(region) {
            let stage = plan.stage(schedule.cycles[node]);
            if let Some(&port) = schedule.ports.get(node) {
                let memory =
                    graph.hardware(node).and_then(Hardware::memory).expect("it is an access");
                *reads.entry((memory, port)).or_default() +=
                    u64::from(plan.beat.is_some() || is_sure(node));
            } else if let Some(Hardware::Load { memory, .. }) = graph.hardware(node) {
                for count in [
                    reads.entry((memory, 0)).or_default(),
                    reads_at.entry((stage, memory)).or_default(),
                ] {
                    *count += u64::from(is_sure(node));
                }
                stays[stage] = reads_at[&(stage, memory)].max(stays[stage]);
            }
            if callee(graph, node).is_some() {
                let end = plan.stage(schedule.cycles[node] + schedule.exits[node][0].delay);
                waits[end] = extra(graph, schedule, node).unwrap_or(0).max(waits[end]);
            }
            for pace in graph.regions(node).iter().map(|&inner| &schedule.plans[inner].pace) {
                if graph.is_theta(node) {
                    let count = CountedLoop::new(graph, node)
                        .and_then(|counted| counted.count)
                        .unwrap_or(1);
                    let usual =
                        pragmas::tripcount(graph, node).filter(|_| count == 1).unwrap_or(count);
                    let [slow, quick] = [(pace.interval, usual), (pace.quickest, count)]
                        .map(|(each, count)| each.saturating_mul(count).min(LONGEST));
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
            reads.into_iter().map(|((memory, _), count)| (count, Limit::Port(memory, count), true)),
        );
        for span in &plan.spans {
            let stages = plan.stage(span.first)..=plan.stage(span.last);
            let stayed: u64 = stays[stages.clone()].iter().map(|stay| stay - 1).sum();
            let length = (u64::from(span.cycles()) + stayed).min(LONGEST);
            let with_calls = waits[stages.clone()]
                .iter()
                .skip(1)
                .fold(length, |all: u64, &it| all.saturating_add(it));
            let (limit, tokens) = (Limit::Span(span.cause), u64::from(span.tokens));
            bounds.push((with_calls.min(LONGEST).div_ceil(tokens), limit, false));
            bounds.push((length.div_ceil(tokens), limit, !has_gamma[stages].contains(&true)));
        }
        bounds.push((plan.rationed.into(), Limit::Span(Cause::Operators), true));
        let beat = plan.beat.map_or(1, u64::from);
        let quickest =
            bounds.iter().filter(|bound| bound.2).map(|bound| bound.0).fold(beat, u64::max);
        let slowest = bounds.iter().rev().filter(|bound| bound.0 > 1).max_by_key(|bound| bound.0);
        Pace {
            interval: slowest.map_or(1, |bound| bound.0).max(beat),
            limit: slowest.map(|bound| bound.1),
            quickest,
            duration: self.duration(schedule, region, plan),
            stays,
        }
    }

    /// A stage lasts as long as the slowest of the loops, branches and calls that start in it.
    fn duration(&self, schedule: &Schedule, region: Region, plan: &Plan) -> Option<u64> {
        let mut extras = vec![0; plan.stages.len()];
        for node in self.graph.nodes(region) {
            let stage = plan.stage(schedule.cycles[node]);
            let lag = schedule.lags.get(node).map_or(0, |&it| it as u64);
            extras[stage] =
                extra(self.graph, schedule, node)?.saturating_add(lag).max(extras[stage]);
        }
        Some(extras.into_iter().fold(plan.last_cycle().into(), u64::saturating_add))
    }
}

/// How much longer `node` takes than the delay of its last exit.
fn extra(graph: &Graph, schedule: &Schedule, node: Node) -> Option<u64> {
    let inner = graph.regions(node).iter().copied().chain(callee(graph, node));
    let beyond = |plan: &Plan| Some(plan.pace.duration? - u64::from(plan.last_cycle()));
    let once =
        inner.map(|it| beyond(&schedule.plans[it])).try_fold(0, |most, it| Some(it?.max(most)))?;
    if !graph.is_theta(node) {
        return Some(once);
    }
    let count = CountedLoop::new(graph, node).and_then(|counted| counted.count);
    let count = count.or_else(|| pragmas::tripcount(graph, node))?.max(1);
    let plan = &schedule.plans[graph.body(node)];
    let overlaps = graph.nodes_within(graph.body(node)).any(|it| is_turn(graph, it));
    let each =
        if overlaps { plan.likely.interval as u64 } else { once + 1 }.max(plan.pace.interval);
    let test = schedule.ready[graph.repeat(node)];
    Some((count - 1).saturating_mul(each).saturating_add(once + u64::from(test)))
}
