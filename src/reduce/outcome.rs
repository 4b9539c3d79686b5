//! How a reduction is going, and why it may not start.

use std::io;
use std::time::Duration;

use crate::ir::Graph;

/// Where a reduction stands.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress<'a> {
    /// The smallest graph so far that shows the fault.
    pub best: &'a Graph,
    /// Whether the last test found it.
    pub is_new: bool,
    /// How many candidates have been tested.
    pub tests: u64,
}

/// Why there is nothing to reduce, or no way to test.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The test does not hold of the first input.
    #[error("the test does not show the fault on the unreduced program{detail}")]
    #[non_exhaustive]
    NoFault {
        /// How a command ended, and what it printed last.
        detail: String,
    },
    /// The command runs out of time on the first input.
    #[error("the test does not end within {limit:?} on the unreduced program")]
    #[non_exhaustive]
    Hangs {
        /// The time that it had.
        limit: Duration,
    },
    /// The first input has no text in the command's format.
    #[error("{0}")]
    Unwritable(String),
    /// The command or its files could not be set up.
    #[error("cannot run the test: {0}")]
    Io(#[from] io::Error),
}
