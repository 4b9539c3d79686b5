//! Why a back end cannot compile or simulate a program.

use std::fmt;

use crate::interp;
use crate::ir::{Graph, LookupError, Node, SourceLine, is_library_file, with_source_names};
use crate::passes::PipelineError;

pub(crate) type Result<T = (), E = Error> = std::result::Result<T, E>;

/// What is wrong, where in the source, and what to write instead.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub struct Error {
    message: String,
    line: Option<SourceLine>,
    help: Option<String>,
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Error {
        Error { message: with_source_names(message.into()), line: None, help: None }
    }

    /// A fault of rivus itself.
    pub(crate) fn bug(message: impl fmt::Display) -> Error {
        Error::new(message.to_string()).with_help("this is a bug in rivus")
    }

    pub(crate) fn at(self, line: Option<SourceLine>) -> Error {
        Error { line, ..self }
    }

    pub(crate) fn at_node(self, graph: &Graph, node: Node) -> Error {
        self.at(graph.source_line(node))
    }

    /// Blames `call` for what went wrong in the library's code that it ran.
    pub(crate) fn blame(&mut self, graph: &Graph, call: Node) {
        if self.line.as_ref().is_some_and(|line| is_library_file(&line.file)) {
            self.line = graph.source_line(call).or(self.line.take());
        }
    }

    pub(crate) fn with_help(self, help: impl Into<String>) -> Error {
        Error { help: Some(help.into()), ..self }
    }

    /// The place and the message, on one line.
    pub(crate) fn brief(&self) -> String {
        let place = self.line.as_ref().map(|line| format!("{line}: ")).unwrap_or_default();
        (place + &self.message).replace(char::is_control, " ")
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The line of the source that is to blame, if the graph knows it.
    pub fn line(&self) -> Option<&SourceLine> {
        self.line.as_ref()
    }

    /// What to do about it.
    pub fn help(&self) -> Option<&str> {
        self.help.as_deref()
    }
}

impl From<PipelineError> for Error {
    fn from(error: PipelineError) -> Error {
        Error::new(error.to_string())
    }
}

impl From<LookupError> for Error {
    fn from(LookupError { problem, help }: LookupError) -> Error {
        Error { message: problem, line: None, help: Some(help) }
    }
}

impl From<interp::Error> for Error {
    fn from(error: interp::Error) -> Error {
        let help = (error.kind() == interp::ErrorKind::StepLimit)
            .then(|| "if the program does end, --max-steps allows more".into());
        Error { help, ..Error::new(error.to_string()) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.line.iter().try_for_each(|line| write!(f, "\n  --> {line}"))?;
        self.help.iter().try_for_each(|help| write!(f, "\n  help: {help}"))
    }
}
