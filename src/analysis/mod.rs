//! Facts about a graph, kept in side tables. No analysis changes the graph.
//!
//! - [`CountedLoop`]: a theta's thread id, step and count.
//! - [`ForkJoins`]: counted loops as threads, and what keeps them from running side by side.
//! - [`Ranges`]: the ranges and known bits of integers.

pub(crate) mod affine;
pub(crate) mod calls;
mod counted;
pub(crate) mod dependence;
pub(crate) mod flow;
mod fork_join;
pub(crate) mod induction;
mod integer_system;
pub(crate) mod memory;
mod ranges;
pub(crate) mod remat;
mod report;

pub use counted::{Bound, CountedLoop};
pub use fork_join::{
    Dependence, Extremum, Fold, ForkJoin, ForkJoins, Operator, Reduce, ReduceKind, Scatter, Tie,
};
pub use induction::Step;
pub(crate) use induction::constant_step;
pub use ranges::{Facts, Ranges};
pub use report::LoopReport;
