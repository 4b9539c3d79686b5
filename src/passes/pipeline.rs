//! Lists of passes, and running them.

use std::error::Error;
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Instant;

use super::rewrite::{CostModel, Settings};
use super::statistics::{PassStatistics, Phases, Size, Statistics};
use super::{O1, O2, PASSES, inline};
use crate::ir::{Graph, VerifyError, verify};
use crate::rules::RuleSet;

/// A named transformation of a graph.
#[derive(Clone)]
pub struct Pass {
    name: &'static str,
    summary: &'static str,
    run: Run,
}

type Failure = Box<dyn Error + Send + Sync>;
type Closure = dyn Fn(&mut Graph) -> Result<(), Failure> + Send + Sync;

#[derive(Clone)]
enum Run {
    Plain(fn(&mut Graph)),
    Phased(fn(&mut Graph, &mut Phases)),
    Costed(fn(&mut Graph, CostModel)),
    Configured(fn(&mut Graph, &Settings)),
    Own(Arc<Closure>),
}

impl Pass {
    /// A pass that calls `run`, whose error stops the pipeline. The summary completes a sentence
    /// that starts with the name.
    pub fn new<E: Into<Box<dyn Error + Send + Sync>>>(
        name: &'static str,
        summary: &'static str,
        run: impl Fn(&mut Graph) -> Result<(), E> + Send + Sync + 'static,
    ) -> Pass {
        let run = Run::Own(Arc::new(move |graph| run(graph).map_err(E::into)));
        Pass { name, summary, run }
    }

    /// A pass that needs only the graph, and cannot fail.
    pub(crate) const fn plain(
        name: &'static str,
        summary: &'static str,
        run: fn(&mut Graph),
    ) -> Pass {
        Pass { name, summary, run: Run::Plain(run) }
    }

    /// A pass that times its own phases.
    pub(super) const fn phased(
        name: &'static str,
        summary: &'static str,
        run: fn(&mut Graph, &mut Phases),
    ) -> Pass {
        Pass { name, summary, run: Run::Phased(run) }
    }

    /// A pass that takes the pipeline's cost model.
    pub(super) const fn costed(
        name: &'static str,
        summary: &'static str,
        run: fn(&mut Graph, CostModel),
    ) -> Pass {
        Pass { name, summary, run: Run::Costed(run) }
    }

    /// A pass that takes the pipeline's rules and cost model.
    pub(super) const fn configured(
        name: &'static str,
        summary: &'static str,
        run: fn(&mut Graph, &Settings),
    ) -> Pass {
        Pass { name, summary, run: Run::Configured(run) }
    }

    /// The built-in passes.
    pub fn all() -> &'static [Pass] {
        PASSES
    }

    /// What the pass is called in a pipeline.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What the pass does, in a line.
    pub fn summary(&self) -> &'static str {
        self.summary
    }

    /// Whether the pass goes by [`Pipeline::cost_model`].
    pub fn weighs_costs(&self) -> bool {
        matches!(self.run, Run::Costed(_) | Run::Configured(_))
    }
}

impl fmt::Debug for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pass").field(&self.name).finish()
    }
}

impl FromStr for Pass {
    type Err = UnknownPass;

    fn from_str(name: &str) -> Result<Pass, UnknownPass> {
        PASSES.iter().find(|pass| pass.name == name).cloned().ok_or(UnknownPass(name.to_owned()))
    }
}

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
    inline_all: Option<usize>,
    takes_hardware: bool,
    settings: Settings,
}

impl Pipeline {
    /// The passes of an optimization level.
    pub fn new(level: Level) -> Pipeline {
        let names = match level {
            Level::O0 => "",
            Level::O1 => O1,
            Level::O2 => O2,
        };
        names.parse().expect("the levels name built-in passes")
    }

    /// Adds `pass` at the end.
    #[must_use]
    pub fn then(mut self, pass: Pass) -> Pipeline {
        self.passes.push(pass);
        self
    }

    /// Adds `pass` at the start.
    pub(crate) fn after(mut self, pass: Pass) -> Pipeline {
        self.passes.insert(0, pass);
        self
    }

    /// Sets whether the graph is verified after every pass.
    #[must_use]
    pub fn verify_each(mut self, verify_each: bool) -> Pipeline {
        self.verify_each = verify_each;
        self
    }

    /// Leaves out every pass called `name`, if there is one.
    #[must_use]
    pub fn without(mut self, name: &str) -> Pipeline {
        self.passes.retain(|pass| pass.name != name);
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
        let suits_hardware = |pass: &Pass| matches!(pass.name, "cne" | "dne");
        if !(self.takes_hardware || self.passes.iter().all(suits_hardware)) && graph.is_hardware() {
            return Err(PipelineError::Hardware);
        }
        let mut statistics = Statistics::default();
        for pass in &self.passes {
            let before = statistics.passes.last().map_or_else(|| Size::of(graph), |p| p.after);
            let (start, mut phases) = (Instant::now(), Phases::default());
            match (&pass.run, self.inline_all.filter(|_| pass.name == "inline")) {
                (_, Some(max_nodes)) => {
                    inline::all(graph, max_nodes)
                        .then_some(())
                        .ok_or(PipelineError::TooBig { max_nodes })?;
                }
                (Run::Plain(run), None) => run(graph),
                (Run::Phased(run), None) => run(graph, &mut phases),
                (Run::Costed(run), None) => run(graph, self.settings.model),
                (Run::Configured(run), None) => run(graph, &self.settings),
                (Run::Own(run), None) => run(graph).map_err(|error| PipelineError::Failed {
                    pass: pass.name,
                    error: error.into(),
                })?,
            }
            let seconds = start.elapsed().as_secs_f64();
            if self.verify_each {
                verify(graph).map_err(|error| PipelineError::Broken {
                    pass: pass.name,
                    error: Box::new(error),
                })?;
            }
            let (name, after, phases) = (pass.name, Size::of(graph), phases.into());
            let record = PassStatistics { name, before, after, seconds, phases };
            watch(&record, graph);
            statistics.passes.push(record);
        }
        Ok(statistics)
    }
}

/// Reads names separated by commas. `O0`, `O1` and `O2` stand for the passes of those levels.
impl FromStr for Pipeline {
    type Err = UnknownPass;

    fn from_str(names: &str) -> Result<Pipeline, UnknownPass> {
        let mut passes = Vec::new();
        for name in names.split(',').map(str::trim).filter(|name| !name.is_empty()) {
            match name {
                "O0" => {}
                "O1" => passes.extend(Pipeline::new(Level::O1).passes),
                "O2" => passes.extend(Pipeline::new(Level::O2).passes),
                _ => passes.push(name.parse()?),
            }
        }
        Ok(Pipeline { passes, ..Pipeline::default() })
    }
}

/// A name that no pass has.
#[derive(Clone, Debug, thiserror::Error)]
#[error("there is no pass called `{0}`; {advice}", advice = self.advice())]
pub struct UnknownPass(String);

impl UnknownPass {
    /// The name that was probably meant, or else all names.
    fn advice(&self) -> String {
        let (typed, names) = (self.0.to_lowercase(), PASSES.iter().map(Pass::name));
        let distance = |name: &&str| strsim::osa_distance(&typed, &name.to_lowercase());
        let nearest = names.clone().chain(["O1", "O2"]).min_by_key(distance);
        match nearest.filter(|name| distance(name) <= typed.len().div_ceil(3)) {
            Some(name) if name == self.0 => "that is a level".to_owned(),
            Some(name) => format!("did you mean `{name}`?"),
            None => format!("the passes are {}", names.collect::<Vec<_>>().join(", ")),
        }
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
    /// A pass from [`Pass::new`] gave an error. The graph is as the pass left it.
    #[error("the pass `{pass}` failed: {error}")]
    #[non_exhaustive]
    Failed {
        /// The pass's name.
        pass: &'static str,
        /// What it gave.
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
