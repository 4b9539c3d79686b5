//! Transformations of a graph, and the [`Pipeline`] that runs them.
//!
//! A pass is a function on the whole graph. It leaves what it replaces for `dne` to sweep.

mod arguments;
mod attributes;
mod branch;
mod calls;
mod cne;
mod cost;
pub(crate) mod delays;
mod dne;
mod effects;
mod exits;
mod factor;
mod fold;
mod hoist;
mod inline;
mod invariant;
mod invert;
pub(crate) mod link;
pub(crate) mod loops;
mod memory;
mod merge;
mod motion;
mod pipeline;
mod rewrite;
mod select;
mod sink;
mod states;
mod statistics;
mod values;

pub use pipeline::{Level, Pass, Pipeline, PipelineError, UnknownPass};
pub use rewrite::CostModel;
pub use statistics::{PassStatistics, Phase, Size, Statistics};

/// Every pass that has a name in a pipeline.
#[rustfmt::skip]
const PASSES: &[Pass] = &[
    Pass::phased("cne", "moves the users of congruent values to one of them", cne::run),
    Pass::phased("dne", "removes nodes, ports, functions and globals that nothing needs", dne::run),
    Pass::plain("fold", "folds constants and applies peepholes, with `branch` and `invariant`", fold::run),
    Pass::configured("rewrite", "gives arithmetic the cheapest form that the proved rules reach", rewrite::run),
    Pass::plain("branch", "folds gammas and thetas whose predicate is known", branch::run),
    Pass::plain("invariant", "takes values around the gammas and thetas that only pass them on", invariant::run),
    Pass::plain("states", "takes states around calls and finite loops that do not need them", states::run),
    Pass::plain("inline", "replaces calls by their callees, where that pays", inline::run),
    Pass::plain("arguments", "propagates constant arguments and results, and removes dead ones", arguments::run),
    Pass::plain("invert", "turns a loop that tests first into a guarded one that tests last", invert::run),
    Pass::plain("hoist", "moves pure nodes out of the loops in which they do not change", hoist::run),
    Pass::plain("sink", "moves pure nodes into the one arm that uses them", sink::run),
    Pass::plain("factor", "moves what ends every arm of a gamma behind it", factor::run),
    Pass::plain("exits", "computes the final values of counted loops' counters", exits::run),
    Pass::plain("advance", "steps the counters of a loop ahead of its early exits", loops::advance::run),
    Pass::plain("merge", "merges a gamma into an earlier one that settles its choice", merge::run),
    Pass::plain("select", "replaces gammas with cheap arms by selects", select::run),
    Pass::costed("unroll", "unrolls short counted loops in full", loops::unroll::run),
    Pass::plain("unroll-partial", "unrolls small counted loops four times", loops::unroll::run_partial),
    Pass::costed("unroll-and-jam", "runs several iterations of an outer loop through one inner loop", loops::jam::run),
    Pass::costed("distribute", "parts the work of a loop that must wait from the rest", loops::distribute::run),
    Pass::costed("fuse", "makes one loop of neighbours with the same count", loops::fuse::run),
    Pass::costed("interchange", "swaps the two innermost loops of a nest", loops::interchange::run),
    Pass::costed("strip-mine", "cuts long loops into strips", loops::strip::run),
    Pass::plain("strength", "replaces products of counters by running sums", loops::strength::run),
    Pass::plain("surface", "brings out the recurrences of loops: cells beside indices, inner loops apart", |graph| _ = loops::surface::run(graph)),
    Pass::plain("promote", "splits allocas that are only accessed at constant offsets into values", memory::promote::run),
    Pass::plain("forward", "replaces loads by what memory is known to hold", memory::forward::run),
    Pass::plain("dse", "removes stores that nothing can read", memory::dead_stores::run),
    Pass::plain("globals", "folds what is never written, and drops what is never read", memory::globals::run),
    Pass::plain("loop-cells", "keeps cells in variables while a loop runs", loops::cells::run),
    Pass::plain("carry", "passes cells from one iteration to a later one", loops::carry::run),
    Pass::plain("heads", "moves a load that every arm makes ahead of them", memory::heads::run),
    Pass::plain("fields", "splits accesses of whole structs", memory::fields::run),
    Pass::plain("split-states", "gives memory that cannot overlap separate states", memory::split_states::run),
    Pass::plain("sccp", "propagates constants, ranges and known bits through gammas and thetas", values::sccp::run),
    Pass::plain("narrow", "gives integer operations and ports the fewest bits that do", values::narrow::run),
    Pass::plain("remat", "recomputes constants and fixed addresses where they are used", values::remat::run),
];

const O1: &str = "fold, dne, promote, states, cne, forward, sccp, fold, dse, dne";
const O2: &str = "fold, dne, promote, globals, inline, arguments, fold, dne, promote, merge, invert, \
    states, cne, forward, fold, dne, globals, dse, dne, promote, inline, arguments, hoist, loop-cells, sccp, fold, dne, \
    states, exits, unroll, cne, fold, dne, promote, forward, sccp, fold, dne, globals, dse, merge, factor, select, fold, cne, dne, \
    rewrite, dne, sink, dne";
