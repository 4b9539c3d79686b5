//! Why a run stops early.

use std::{fmt, io};

use crate::ir::{Graph, Node, Refusal, SourceLine, source_name, with_source_names};

/// What went wrong in a run, and where.
#[derive(Debug)]
pub struct Error(Box<Details>);

#[derive(Debug)]
struct Details {
    kind: ErrorKind,
    message: String,
    function: Option<String>,
    line: Option<SourceLine>,
    cause: Option<io::Error>,
}

/// The sorts of [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A value that is poison or undefined was used where it matters.
    Poison,
    /// A division trapped, or the program aborted, got to `unreachable` or made an ill-typed call.
    Trap,
    /// An access was out of bounds, or through a null or dangling pointer.
    Memory,
    /// A loop ran past its `rv_loop_bound`.
    LoopBound,
    /// The steps ran out.
    StepLimit,
    /// The stack or the memory ran out.
    SpaceLimit,
    /// A party's input is missing or unsuitable.
    Input,
    /// The output could not be written.
    Output,
    /// The entry function does not exist, or the arguments do not suit it.
    Entry,
    /// The program needs something that the interpreter does not have.
    Unsupported,
}

impl Error {
    /// An error with no place yet. The interpreter adds that of the node which was running.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        Error(Box::new(Details {
            kind,
            message: with_source_names(message.into()),
            function: None,
            line: None,
            cause: None,
        }))
    }

    /// What sort of error this is.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What went wrong, without the place.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// Where in the source it went wrong, if the graph knows.
    pub fn line(&self) -> Option<&SourceLine> {
        self.0.line.as_ref()
    }

    pub(super) fn at(mut self, graph: &Graph, node: Node) -> Error {
        let symbol = graph.enclosing_symbol(node).and_then(|node| graph.symbol(node));
        self.0.function = symbol.map(|symbol| source_name(graph.text(symbol.name)).into_owned());
        self.0.line = graph.source_line(node);
        self
    }

    pub(super) fn output(cause: io::Error) -> Error {
        let mut error = Error::new(ErrorKind::Output, format!("cannot write the output: {cause}"));
        error.0.cause = Some(cause);
        error
    }
}

impl From<Refusal> for Error {
    fn from(Refusal { what, line }: Refusal) -> Error {
        let mut error = Error::new(ErrorKind::Unsupported, format!("{what} cannot be interpreted"));
        error.0.line = line;
        error
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.line.iter().try_for_each(|line| write!(f, "{line}: "))?;
        self.0.function.iter().try_for_each(|name| write!(f, "in `{name}`: "))?;
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.0.cause.as_ref().map(|cause| cause as _)
    }
}

/// What keeps an instruction from being followed by the next.
pub(super) enum Stop {
    Error(Error),
    /// The program called `exit`.
    Exit(u32),
    /// A `longjmp` has cut the stack back.
    Unwound,
}

impl From<Error> for Stop {
    fn from(error: Error) -> Stop {
        Stop::Error(error)
    }
}

pub(super) type Result<T = (), E = Stop> = std::result::Result<T, E>;

pub(super) fn fail<T, E: From<Error>>(kind: ErrorKind, message: impl Into<String>) -> Result<T, E> {
    Err(Error::new(kind, message).into())
}
