//! Transformations of a graph, and the [`Pipeline`] that runs them.
//!
//! A pass is a function on the whole graph. It leaves what it replaces for `dne` to sweep.

mod arguments;
mod branch;
mod calls;
mod cne;
mod cost;
mod dne;
mod effects;
mod exits;
mod factor;
mod fold;
mod hoist;
mod inline;
mod invariant;
mod invert;
mod merge;
mod motion;
mod notes;
mod pipeline;
mod select;
mod sink;
mod states;
mod statistics;
mod unroll;

pub use pipeline::{Level, Pass, Pipeline, PipelineError, UnknownPass};
pub use statistics::{PassStatistics, Phase, Size, Statistics};

/// Every pass that has a name in a pipeline.
#[rustfmt::skip]
const PASSES: &[Pass] = &[
    Pass::phased("cne", "moves the users of congruent values to one of them", cne::run),
    Pass::phased("dne", "removes nodes, ports, functions and globals that nothing needs", dne::run),
    Pass::new("fold", "folds constants and applies peepholes, with `branch` and `invariant`", fold::run),
    Pass::new("branch", "folds gammas and thetas whose predicate is known", branch::run),
    Pass::new("invariant", "takes values around the gammas and thetas that only pass them on", invariant::run),
    Pass::new("states", "takes states around calls and finite loops that do not need them", states::run),
    Pass::new("inline", "replaces calls by their callees, where that pays", inline::run),
    Pass::new("arguments", "propagates constant arguments and results, and removes dead ones", arguments::run),
    Pass::new("invert", "turns a loop that tests first into a guarded one that tests last", invert::run),
    Pass::new("hoist", "moves pure nodes out of the loops in which they do not change", hoist::run),
    Pass::new("sink", "moves pure nodes into the one arm that uses them", sink::run),
    Pass::new("factor", "moves what ends every arm of a gamma behind it", factor::run),
    Pass::new("exits", "computes the final values of counted loops' counters", exits::run),
    Pass::new("merge", "merges a gamma into an earlier one that settles its choice", merge::run),
    Pass::new("select", "replaces gammas with cheap arms by selects", select::run),
    Pass::new("unroll", "unrolls short counted loops in full", unroll::full),
    Pass::new("unroll-partial", "unrolls small counted loops four times", unroll::partial),
];

const O1: &str = "fold, dne, states, cne, fold, dne";
const O2: &str = "fold, dne, inline, arguments, fold, dne, merge, invert, states, cne, fold, dne, \
    inline, arguments, hoist, states, exits, unroll, cne, fold, dne, merge, factor, select, fold, cne, dne, sink, dne";
