//! Why a program cannot be compiled or simulated.

use std::fmt;

use crate::ir::SourceLine;

/// What is wrong, where in the source, and what to write instead.
#[derive(Clone, Debug, PartialEq, Eq, Hash, thiserror::Error)]
pub struct Error {
    message: String,
    line: Option<SourceLine>,
    help: Option<String>,
}

impl Error {
    pub(super) fn new(message: impl Into<String>) -> Error {
        Error { message: message.into(), line: None, help: None }
    }

    pub(super) fn at(self, line: Option<SourceLine>) -> Error {
        Error { line, ..self }
    }

    pub(super) fn with_help(self, help: &str) -> Error {
        Error { help: Some(help.to_owned()), ..self }
    }

    /// The place and the message, on one line.
    pub(super) fn brief(&self) -> String {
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

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.line.iter().try_for_each(|line| write!(f, "\n  --> {line}"))?;
        self.help.iter().try_for_each(|help| write!(f, "\n  help: {help}"))
    }
}
