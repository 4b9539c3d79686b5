//! A pass, and what a pipeline needs to know of it.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use super::context::Context;
use crate::ir::Graph;

/// A named transformation of a graph.
#[derive(Clone)]
pub struct Pass {
    name: &'static str,
    summary: &'static str,
    pub(super) habits: Habits,
    pub(super) run: Run,
}

pub(super) type Failure = Box<dyn Error + Send + Sync>;
type Closure = dyn Fn(&mut Graph) -> Result<(), Failure> + Send + Sync;

#[derive(Clone)]
pub(super) enum Run {
    Plain(fn(&mut Graph)),
    Managed(fn(&mut Graph, &mut Context)),
    Own(Arc<Closure>),
}

bitflags::bitflags! {
    /// What a built-in pass promises, so that a pipeline can save work.
    #[derive(Clone, Copy)]
    pub(super) struct Habits: u8 {
        /// What it does to a function depends only on that, and on the declarations that it uses.
        const LOCAL = 1;
        /// A second run straight after the first finds nothing.
        const THOROUGH = 1 << 1;
        /// It only removes accesses, so what is known of pointers and effects stays true.
        const KEEPS_POINTERS = 1 << 2;
        /// It goes by the pipeline's cost model.
        const WEIGHS_COSTS = 1 << 3;
        /// It also works on a circuit.
        const SUITS_HARDWARE = 1 << 4;
    }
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
        Pass { name, summary, habits: Habits::empty(), run }
    }

    /// A pass that needs only the graph, and cannot fail.
    pub(crate) const fn plain(
        name: &'static str,
        summary: &'static str,
        run: fn(&mut Graph),
    ) -> Pass {
        Pass { name, summary, habits: Habits::empty(), run: Run::Plain(run) }
    }

    /// A pass that takes what it needs from the pipeline.
    pub(super) const fn managed(
        name: &'static str,
        summary: &'static str,
        habits: Habits,
        run: fn(&mut Graph, &mut Context),
    ) -> Pass {
        Pass { name, summary, habits, run: Run::Managed(run) }
    }

    /// What the pass is called in a pipeline.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What the pass does, in a line.
    pub fn summary(&self) -> &'static str {
        self.summary
    }

    /// Whether the pass goes by [`Pipeline::cost_model`](super::Pipeline::cost_model).
    pub fn weighs_costs(&self) -> bool {
        self.habits.contains(Habits::WEIGHS_COSTS)
    }
}

impl fmt::Debug for Pass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pass").field(&self.name).finish()
    }
}
