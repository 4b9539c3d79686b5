//! Runs a graph. The interpreter is the reference for every test.
//!
//! Each function is turned into a flat list of instructions when it is first called, and calls use
//! a stack on the heap. Every bit knows whether it is defined, so poison and undefined values can
//! be computed with, stored and passed around. They are reported only where they matter: in a
//! branch, an address, a divisor, a library call or the result.
//!
//! ```
//! use rivus::{interp::Interpreter, ir::Int};
//!
//! let graph = rivus::text::parse("square.rvsdg", "rvsdg 1
//!     lambda @square(%x: i8) -> i8 { %y = mul %x, %x  yield %y, %mem, %io }")?;
//! let exit = Interpreter::new(&graph).run("square", &[Int::new(8, 17)], &mut std::io::stdout())?;
//! assert_eq!(exit.value, Some(Int::new(8, 33)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod code;
mod construct;
mod error;
mod image;
mod inputs;
mod intercept;
mod machine;
mod memory;
mod outside;
mod pages;
mod partial;
mod quick;
mod start;
#[cfg(test)]
mod tests;
mod trial;
mod watch;

pub(crate) use self::machine::show_real;
use std::io::Write;

pub(crate) use construct::{Constructed, Home, construct};
pub use error::{Error, ErrorKind};
pub(crate) use image::Image;
pub use inputs::{InputError, Inputs};
pub use intercept::Intercepted;
pub(crate) use machine::initial_bytes;
pub(crate) use outside::is_unknown;
pub(crate) use trial::{Argument, Block, Outcome, Trial, shared_variables};
pub(crate) use watch::{Observed, Watch};

use crate::ir::{Graph, Int};
pub(crate) use image::little_endian;
use intercept::Hook;

/// A run of a valid graph, waiting to start.
pub struct Interpreter<'a> {
    graph: &'a Graph,
    inputs: Inputs,
    step_limit: u64,
    command_line: Vec<String>,
    hooks: Vec<(String, Hook<'a>)>,
    watch: Option<Watch<'a>>,
}

/// How a run ended well.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exit {
    /// The bits of the function's result, or the status passed to `exit`.
    pub value: Option<Int>,
    /// The steps taken: about one for each node that ran.
    pub steps: u64,
    /// What [`Inputs::warnings`] has to say, and which files were written only in memory.
    pub warnings: Vec<String>,
}

impl<'a> Interpreter<'a> {
    /// The step limit, unless another is set.
    pub const DEFAULT_STEP_LIMIT: u64 = 10_000_000_000;

    /// A run of `graph` with no inputs.
    pub fn new(graph: &'a Graph) -> Self {
        Interpreter {
            graph,
            inputs: Inputs::default(),
            step_limit: Self::DEFAULT_STEP_LIMIT,
            command_line: vec!["main".to_owned()],
            hooks: Vec::new(),
            watch: None,
        }
    }

    /// Sets what the `rv_input_*` functions read.
    #[must_use]
    pub fn inputs(self, inputs: Inputs) -> Self {
        Interpreter { inputs, ..self }
    }

    /// Sets after how many steps the run is given up.
    #[must_use]
    pub fn step_limit(self, step_limit: u64) -> Self {
        Interpreter { step_limit, ..self }
    }

    /// Sets the `argv` of a `main` that takes one, starting with the program's name.
    #[must_use]
    pub fn command_line(self, command_line: Vec<String>) -> Self {
        Interpreter { command_line, ..self }
    }

    /// Has `hook` run in place of every call of `function`, whether that is defined or imported.
    /// The hook gives the bits of the result, if there is to be one.
    #[must_use]
    pub fn intercept(
        mut self,
        function: &str,
        hook: impl FnMut(&mut Intercepted) -> Result<Option<Int>, Error> + 'a,
    ) -> Self {
        self.hooks.push((function.to_owned(), Box::new(hook)));
        self
    }

    /// Has the calls of one function recorded as they run.
    pub(crate) fn watch(self, watch: Watch<'a>) -> Self {
        Interpreter { watch: Some(watch), ..self }
    }

    /// Calls the function `entry` with the bits of its `arguments`. What the program prints goes
    /// to `out`, and what it writes to `stderr` to the process's standard error.
    pub fn run(self, entry: &str, arguments: &[Int], out: &mut dyn Write) -> Result<Exit, Error> {
        start::run(self, entry, arguments, out)
    }
}
