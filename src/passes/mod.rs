//! Transformations of a graph, and the [`Pipeline`] that runs them.
//!
//! A pass is a function that edits the graph. It leaves what it replaces for `dne` to sweep.

mod arguments;
mod attributes;
mod branch;
mod calls;
pub(crate) mod catalog;
mod cne;
mod context;
mod cost;
mod dne;
mod effects;
mod exits;
mod factor;
mod fold;
mod history;
mod hoist;
mod inline;
mod invariant;
mod invert;
mod library;
pub(crate) mod link;
pub(crate) mod loops;
mod memory;
mod merge;
pub(crate) mod motion;
mod order;
mod pass;
mod pipeline;
mod reassociate;
mod rewrite;
mod scalarize;
mod select;
mod sink;
mod specialize;
pub(crate) mod split;
mod states;
mod statistics;
mod tail_calls;
mod values;

pub use catalog::UnknownPass;
pub(crate) use inline::{KEPT, is_kept};
pub(crate) use invert::IN_ITERATION;
pub use pass::Pass;
pub use pipeline::{Change, Level, Pipeline, PipelineError};
pub use reassociate::reassociate;
pub use rewrite::CostModel;
pub(crate) use rewrite::PINNED;
pub use statistics::{PassStatistics, Phase, Size, Statistics};
