//! Lists of passes, and running them.

use std::error::Error;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Instant;

use super::catalog::{DNE, INLINE, LEVELS, O1, O2, O3, SURFACE, UNROLL, UnknownPass};
use super::context::Context;
use super::history::History;
use super::inline;
use super::motion::functions;
use super::pass::{Failure, Habits, Pass, Run};
use super::rewrite::{CostModel, Settings};
use super::statistics::{Firings, PassStatistics, Phases, Size, Statistics};
use crate::analysis::Analyses;
use crate::device::Device;
use crate::ir::{Edits, Graph, Node, VerifyError, verify};
use crate::prove::{Finding, Validator, Verdict};
use crate::rules::RuleSet;

/// How hard to optimize.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Level {
    /// No pass at all.
    O0,
    /// One round of the passes that never copy code.
    O1,
    /// Everything that makes a program smaller or shallower.
    #[default]
    O2,
    /// Also what makes a program faster on a processor, at the cost of its size and its loops'
    /// shape.
    O3,
}

/// Passes to run in order.
///
/// ```
/// use rivus::{ir::Graph, passes::Pipeline};
///
/// let pipeline: Pipeline = "dne, dne".parse()?;
/// let statistics = pipeline.verify_each(true).run(&mut Graph::default())?;
/// assert_eq!(statistics.passes.len(), 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Pipeline {
    passes: Vec<Pass>,
    verify_each: bool,
    validate: bool,
    inline_all: Option<usize>,
    takes_hardware: bool,
    settings: Settings,
    observers: Vec<Observer>,
}

/// What one pass did, as [`Pipeline::observe`] shows it. A node or value that the pass left in
/// place has the same key in both graphs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Change<'a> {
    /// The pass's name.
    pub pass: &'static str,
    /// The graph that the pass was given.
    pub before: &'a Graph,
    /// The graph that it left.
    pub after: &'a Graph,
    /// The functions and variables of `after` that it added or may have edited. The others are as
    /// they were.
    pub symbols: &'a [Node],
}

type Observe = dyn Fn(&Change) -> Result<(), Failure> + Send + Sync;

#[derive(Clone)]
struct Observer(Arc<Observe>);

impl fmt::Debug for Observer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Observer")
    }
}

impl Pipeline {
    /// The passes of an optimization level.
    pub fn new(level: Level) -> Pipeline {
        Pipeline::of(match level {
            Level::O0 => &[],
            Level::O1 => O1,
            Level::O2 => O2,
            Level::O3 => O3,
        })
    }

    /// The passes of `rivus analyze`, which suit [`ForkJoins`](crate::analysis::ForkJoins): those
    /// of [`Level::O2`] without `unroll`, then `surface`.
    pub fn for_analysis() -> Pipeline {
        Pipeline::of(O2).without(UNROLL.name()).then(SURFACE).then(DNE)
    }

    /// These passes, in order.
    pub(crate) fn of(passes: &[Pass]) -> Pipeline {
        Pipeline { passes: passes.to_vec(), ..Pipeline::default() }
    }

    /// Adds `pass` at the end.
    #[must_use]
    pub fn then(mut self, pass: Pass) -> Pipeline {
        self.passes.push(pass);
        self
    }

    /// Sets whether the graph is verified after every pass.
    #[must_use]
    pub fn verify_each(mut self, verify_each: bool) -> Pipeline {
        self.verify_each = verify_each;
        self
    }

    /// Sets whether each function that a pass changes is [checked](crate::prove) against what it
    /// was. One that is wrong stops the run, as [`PipelineError::Wrong`]. The other verdicts are in
    /// the statistics.
    #[must_use]
    pub fn validate(mut self, validate: bool) -> Pipeline {
        self.validate = validate;
        self
    }

    /// Shows `observer` the graph before and after each pass that changes it. Its error stops the
    /// run, as [`PipelineError::Rejected`]. This costs a copy of the graph for each such pass.
    #[must_use]
    pub fn observe<E: Into<Box<dyn Error + Send + Sync>>>(
        mut self,
        observer: impl Fn(&Change) -> Result<(), E> + Send + Sync + 'static,
    ) -> Pipeline {
        self.observers.push(Observer(Arc::new(move |change| observer(change).map_err(E::into))));
        self
    }

    /// Leaves out every pass called `name`, if there is one.
    #[must_use]
    pub fn without(mut self, name: &str) -> Pipeline {
        self.passes.retain(|pass| pass.name() != name);
        self
    }

    /// Makes `inline` take every direct call that is not recursive, whatever its callee's size or
    /// wishes, and fail if the graph would outgrow `max_nodes`. This is for a back end that sees
    /// the whole program and cannot call.
    #[must_use]
    pub fn inline_all(mut self, max_nodes: usize) -> Pipeline {
        self.inline_all = Some(max_nodes);
        self
    }

    /// Lets every pass run on a graph with hardware operations, for a caller that knows they can.
    pub(crate) fn on_hardware(self) -> Pipeline {
        Pipeline { takes_hardware: true, ..self }
    }

    /// Sets the target whose costs `rewrite` and the passes on loops go by.
    #[must_use]
    pub fn cost_model(mut self, model: CostModel) -> Pipeline {
        self.settings.model = model;
        self
    }

    /// Sets the device whose logic [`CostModel::Hardware`] weighs.
    #[must_use]
    pub fn device(mut self, device: Device) -> Pipeline {
        self.settings.device = device;
        self
    }

    /// Gives `rewrite` more rules, besides the built-in ones.
    #[must_use]
    pub fn rules(mut self, rules: RuleSet) -> Pipeline {
        self.settings.rules.push(rules);
        self
    }

    /// The passes, in order.
    pub fn passes(&self) -> &[Pass] {
        &self.passes
    }

    /// Runs the passes on a valid graph.
    pub fn run(&self, graph: &mut Graph) -> Result<Statistics, PipelineError> {
        self.run_watched(graph, |_, _| {})
    }

    /// Like [`Pipeline::run`], and shows `watch` each pass's record and the graph that it leaves.
    pub fn run_watched(
        &self,
        graph: &mut Graph,
        mut watch: impl FnMut(&PassStatistics, &Graph),
    ) -> Result<Statistics, PipelineError> {
        self.run_all(graph, &mut watch)
    }

    fn run_all(
        &self,
        graph: &mut Graph,
        watch: &mut dyn FnMut(&PassStatistics, &Graph),
    ) -> Result<Statistics, PipelineError> {
        let suits_hardware = |pass: &Pass| pass.habits.contains(Habits::SUITS_HARDWARE);
        if !(self.takes_hardware || self.passes.iter().all(suits_hardware)) && graph.is_hardware() {
            return Err(PipelineError::Hardware);
        }
        graph.take_edits();
        let mut statistics = Statistics::default();
        let own_rules = self.settings.rules.iter().flat_map(|set| set.0.names());
        statistics.rules.extend(own_rules.map(|name| (name.to_owned(), 0)));
        let (mut history, mut analyses) = (History::default(), Analyses::default());
        let mut validator = (self.validate && !graph.is_hardware()).then(Validator::default);
        let mut before = (self.validate || !self.observers.is_empty()).then(|| graph.clone());
        for pass in &self.passes {
            let (mut record, edits) = self.run_pass(pass, graph, &history, &analyses)?;
            history.record(pass, graph, edits.as_ref());
            if let Some(edits) = edits {
                analyses.forget_ranges();
                if !pass.habits.contains(Habits::KEEPS_POINTERS) {
                    analyses.forget_memory();
                }
                record.findings = self.check(
                    pass.name(),
                    &mut before,
                    graph,
                    &edits.symbols,
                    validator.as_mut(),
                )?;
            }
            watch(&record, graph);
            for (rule, count) in &record.rules {
                *statistics.rules.entry(rule.clone()).or_default() += count;
            }
            statistics.passes.push(record);
        }
        Ok(statistics)
    }

    fn run_pass(
        &self,
        pass: &Pass,
        graph: &mut Graph,
        history: &History,
        analyses: &Analyses,
    ) -> Result<(PassStatistics, Option<Edits>), PipelineError> {
        let (name, before, start) = (pass.name(), Size::of(graph), Instant::now());
        let is_idle = history.is_idle(pass);
        let is_settled = |symbol: Node| is_idle || history.is_settled(pass, symbol);
        let (skipped, functions): (Vec<Node>, Vec<Node>) =
            functions(graph).into_iter().partition(|&function| is_settled(function));
        let mut context = Context {
            functions: &functions,
            is_settled: &is_settled,
            settings: &self.settings,
            analyses,
            phases: Phases::default(),
            firings: Firings::default(),
        };
        if !is_idle {
            self.call(pass, graph, &mut context)?;
        }
        let mut edits = graph.take_edits();
        // A user's pass may have put another graph in this one's place.
        if matches!(pass.run, Run::Own(_)) {
            edits = Some(Edits { symbols: graph.symbol_nodes(), declarations: Vec::new() });
        }
        let record = PassStatistics {
            name,
            before,
            seconds: start.elapsed().as_secs_f64(),
            after: Size::of(graph),
            phases: context.phases.into(),
            changed: edits.is_some(),
            skipped: skipped.len(),
            rules: context.firings.into(),
            findings: Vec::new(),
        };
        Ok((record, edits))
    }

    fn call(
        &self,
        pass: &Pass,
        graph: &mut Graph,
        context: &mut Context,
    ) -> Result<(), PipelineError> {
        match (&pass.run, self.inline_all.filter(|_| pass.name() == INLINE.name())) {
            (Run::Own(run), _) => run(graph).map_err(|error| PipelineError::Failed {
                pass: pass.name(),
                error: error.into(),
            })?,
            (_, Some(max_nodes)) => {
                if !inline::all(graph, max_nodes) {
                    return Err(PipelineError::TooBig { max_nodes });
                }
            }
            (Run::Plain(run), None) => run(graph),
            (Run::Managed(run), None) => run(graph, context),
        }
        Ok(())
    }

    /// Has the verifier, the validator and the observers look at what `pass` changed, and brings
    /// `before` up to date.
    fn check(
        &self,
        pass: &'static str,
        before: &mut Option<Graph>,
        after: &Graph,
        symbols: &[Node],
        validator: Option<&mut Validator>,
    ) -> Result<Vec<Finding>, PipelineError> {
        if self.verify_each || self.validate {
            verify(after)
                .map_err(|error| PipelineError::Broken { pass, error: Box::new(error) })?;
        }
        let Some(before) = before else { return Ok(Vec::new()) };
        let findings = validator.map_or(Ok(Vec::new()), |it| it.check(before, after));
        let findings =
            findings.map_err(|error| PipelineError::Rejected { pass, error: Arc::new(error) })?;
        if let Some(wrong) = findings.iter().find(|it| matches!(it.verdict, Verdict::Wrong(_))) {
            return Err(PipelineError::Wrong { pass, finding: Box::new(wrong.clone()) });
        }
        for Observer(observer) in &self.observers {
            observer(&Change { pass, before, after, symbols })
                .map_err(|error| PipelineError::Rejected { pass, error: error.into() })?;
        }
        before.clone_from(after);
        Ok(findings)
    }
}

/// Reads names separated by commas. The name of a level, such as `O2`, stands for its passes.
impl FromStr for Pipeline {
    type Err = UnknownPass;

    fn from_str(names: &str) -> Result<Pipeline, UnknownPass> {
        let mut passes = Vec::new();
        for name in names.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            match LEVELS.iter().find(|level| level.0 == name) {
                Some((_, level)) => passes.extend_from_slice(level),
                None => passes.push(name.parse()?),
            }
        }
        Ok(Pipeline { passes, ..Pipeline::default() })
    }
}

/// Why a pipeline stopped.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum PipelineError {
    /// A pass has a bug.
    #[error("the pass `{pass}` left a broken graph: {error}")]
    #[non_exhaustive]
    Broken {
        /// The pass's name.
        pass: &'static str,
        /// What the verifier found.
        error: Box<VerifyError>,
    },
    /// [`Pipeline::validate`] has found a function that a pass made wrong. The graph is as the pass
    /// left it.
    #[error("the pass `{pass}` changed what a function does\n{finding}")]
    #[non_exhaustive]
    Wrong {
        /// The pass's name.
        pass: &'static str,
        /// The function, and the inputs that show it.
        finding: Box<Finding>,
    },
    /// A pass from [`Pass::new`] gave an error. The graph is as the pass left it.
    #[error("the pass `{pass}` failed: {error}")]
    #[non_exhaustive]
    Failed {
        /// The pass's name.
        pass: &'static str,
        /// What it gave.
        error: Arc<dyn Error + Send + Sync>,
    },
    /// An observer from [`Pipeline::observe`] gave an error, or [`Pipeline::validate`] found that
    /// the exported functions have changed. The graph is as the pass left it.
    #[error("after the pass `{pass}`: {error}")]
    #[non_exhaustive]
    Rejected {
        /// The pass's name.
        pass: &'static str,
        /// What the observer gave.
        error: Arc<dyn Error + Send + Sync>,
    },
    /// See [`Pipeline::inline_all`].
    #[error("inlining every call would take more than {max_nodes} nodes")]
    #[non_exhaustive]
    TooBig {
        /// The limit.
        max_nodes: usize,
    },
    /// The graph is a circuit, and a pass works only on programs.
    #[error("{}", Graph::NOT_A_PROGRAM)]
    Hardware,
}
