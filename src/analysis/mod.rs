//! Facts about a graph, kept in side tables. No analysis changes the graph.

mod counted;
mod induction;

pub use counted::{Bound, CountedLoop};
pub use induction::Step;
