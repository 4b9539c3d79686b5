//! Transformations of a graph, and the [`Pipeline`] that runs them.
//!
//! A pass is a function on the whole graph. It leaves what it replaces for `dne` to sweep.

mod dne;
mod effects;
mod pipeline;
mod statistics;

pub use pipeline::{Level, Pass, Pipeline, PipelineError, UnknownPass};
pub use statistics::{PassStatistics, Phase, Size, Statistics};

/// Every pass that has a name in a pipeline.
#[rustfmt::skip]
const PASSES: &[Pass] = &[
    Pass::phased("dne", "removes nodes, ports, functions and globals that nothing needs", dne::run),
];

const O1: &str = "dne";
const O2: &str = "dne";
