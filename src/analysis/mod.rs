//! Facts about a graph, kept in side tables. No analysis changes the graph.
//!
//! - [`CountedLoop`]: a theta's thread id, step and count.
//! - [`ForkJoins`]: counted loops as threads, and the plan of [`Stage`]s in which those can run.
//! - [`Dependences`]: which pointers may alias, and which accesses may change places.
//! - [`Ranges`]: the ranges and known bits of integers.
//!
//! ```
//! use rivus::analysis::{ForkJoins, ReduceKind};
//! use rivus::passes::{Level, Pipeline};
//!
//! let mut graph = rivus::llvm::read("squares.ll", r#"
//!     define i32 @squares(i32 %n) {
//!     entry:
//!       br label %loop
//!     loop:
//!       %i = phi i32 [0, %entry], [%next, %loop]
//!       %sum = phi i32 [0, %entry], [%more, %loop]
//!       %square = mul i32 %i, %i
//!       %more = add i32 %sum, %square
//!       %next = add nsw i32 %i, 1
//!       %again = icmp slt i32 %next, %n
//!       br i1 %again, label %loop, label %done
//!     done:
//!       ret i32 %more
//!     }"#)?.graph;
//! Pipeline::new(Level::O2).run(&mut graph)?;
//!
//! let fork_joins = ForkJoins::new(&graph);
//! let mut reduces = fork_joins.iter().flat_map(|fork_join| &fork_join.reduces);
//! assert!(reduces.any(|reduce| matches!(reduce.kind, ReduceKind::Associative(_))));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod accesses;
pub(crate) mod affine;
mod cache;
pub(crate) mod calls;
pub(crate) mod closed;
mod counted;
pub(crate) mod dependence;
pub(crate) mod flow;
mod fork_join;
pub(crate) mod induction;
mod integer_system;
pub(crate) mod memory;
pub(crate) mod nest;
pub(crate) mod paths;
pub(crate) mod poison;
mod ranges;
pub(crate) mod remat;
mod report;
mod table;

pub(crate) use accesses::Accesses;
pub use accesses::Dependences;
pub(crate) use cache::Analyses;
pub use counted::{Bound, CountedLoop};
pub(crate) use fork_join::Nested;
pub use fork_join::{
    Dependence, Extremum, Fold, ForkJoin, ForkJoins, Operator, Recurrence, Reduce, ReduceKind,
    Scatter, Stage, StageKind, Tie,
};
pub use induction::Step;
pub(crate) use induction::constant_step;
pub use ranges::{Facts, Ranges};
pub use report::LoopReport;
pub(crate) use report::why_sequential;
