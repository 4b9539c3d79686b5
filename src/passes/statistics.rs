//! What each pass did to the graph's size, and how long it took.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Instant;

use hashbrown::HashMap;
use serde::Serialize;

use crate::ir::Graph;
use crate::prove::Finding;

/// The record of one run of a pipeline.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Statistics {
    /// An entry for each pass, in the order in which they ran.
    pub passes: Vec<PassStatistics>,
    /// How often each rule fired in all of them. A rule from
    /// [`Pipeline::rules`](super::Pipeline::rules) is here even if it never did.
    pub rules: BTreeMap<String, u64>,
}

/// The record of one pass.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct PassStatistics {
    /// The pass's name.
    pub name: &'static str,
    /// The graph's size when the pass started.
    pub before: Size,
    /// The graph's size when the pass ended.
    pub after: Size,
    /// The time that the pass took.
    pub seconds: f64,
    /// The parts of that time, if the pass has phases.
    pub phases: Vec<Phase>,
    /// Whether the pass edited the graph. One from [`Pass::new`](super::Pass::new) is taken to.
    pub changed: bool,
    /// How many functions it was spared, since it would have found nothing new in them.
    pub skipped: usize,
    /// How often each rule fired: in `fold` by replacing a node, and in `rewrite` by adding a form
    /// to choose from.
    pub rules: BTreeMap<String, u64>,
    /// With [`Pipeline::validate`](super::Pipeline::validate), the verdict on each function that
    /// it changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub findings: Vec<Finding>,
}

/// How big a graph is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Size {
    /// The nodes of all regions.
    pub nodes: usize,
    /// Their inputs, and the regions' results.
    pub inputs: usize,
}

impl Size {
    pub(super) fn of(graph: &Graph) -> Size {
        Size { nodes: graph.node_count(), inputs: graph.use_count() }
    }
}

/// A part of a pass, such as marking.
#[derive(Clone, Copy, Debug, Serialize)]
#[non_exhaustive]
pub struct Phase {
    /// The phase's name.
    pub name: &'static str,
    /// The time that it took, over all functions.
    pub seconds: f64,
}

/// The stopwatch of a running pass.
#[derive(Debug, Default)]
pub(super) struct Phases(Vec<Phase>);

impl Phases {
    /// Does `work`, and adds its time to the phase called `name`.
    pub(super) fn time<T>(&mut self, name: &'static str, work: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = work();
        let seconds = start.elapsed().as_secs_f64();
        match self.0.iter_mut().find(|phase| phase.name == name) {
            Some(phase) => phase.seconds += seconds,
            None => self.0.push(Phase { name, seconds }),
        }
        result
    }
}

impl From<Phases> for Vec<Phase> {
    fn from(phases: Phases) -> Vec<Phase> {
        phases.0
    }
}

/// How often each rule has fired in a running pass.
#[derive(Debug, Default)]
pub(super) struct Firings(HashMap<Arc<str>, u64>);

impl Firings {
    pub(super) fn count(&mut self, rule: &Arc<str>) {
        *self.0.entry(Arc::clone(rule)).or_default() += 1;
    }
}

impl From<Firings> for BTreeMap<String, u64> {
    fn from(firings: Firings) -> Self {
        firings.0.into_iter().map(|(rule, count)| (rule.to_string(), count)).collect()
    }
}
