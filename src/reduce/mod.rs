//! Shrinks a program while a test still shows a fault.
//!
//! Each candidate is a valid graph that is smaller than the best so far. It need not mean the same,
//! nor be free of undefined behaviour: the test decides what counts.
//!
//! ```
//! use rivus::{reduce::reduce, text};
//!
//! let graph = text::parse("f.rvsdg", "rvsdg 1
//!     lambda @f(%x: i32, %y: i32) -> i32 {
//!       %sum = add %x, %y  %product = mul %sum, %y  %z = xor %product, 5
//!       yield %z, %mem, %io
//!     }
//!     export @f")?;
//! let small = reduce(&graph, |candidate| text::print(candidate).contains("mul"), |_| {})?;
//! assert_eq!(small.node_count(), 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod command;
mod edit;
mod observe;
mod outcome;
mod search;
mod signature;
mod size;
mod steps;
mod sweep;

pub use self::command::{Command, Format};
pub use self::outcome::{Error, Progress};
pub(crate) use self::search::Search;
use crate::interp::Inputs;
use crate::ir::Graph;

/// The smallest graph that was found from a valid `graph`, of those for which `shows_fault` holds.
/// `watch` is called after each test. With the same answers, the result is always the same.
pub fn reduce(
    graph: &Graph,
    mut shows_fault: impl FnMut(&Graph) -> bool,
    watch: impl FnMut(Progress),
) -> Result<Graph, Error> {
    if !shows_fault(graph) {
        return Err(Error::NoFault { detail: String::new() });
    }
    Search::new(graph.clone(), Inputs::default()).run(|candidate| Ok(shows_fault(candidate)), watch)
}
