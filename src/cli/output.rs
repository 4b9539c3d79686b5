//! Writes results and messages. A failure leaves an existing file as it was, and a closed pipe is
//! no failure: the command still writes its other files, and its status still tells the outcome.

use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
use std::path::Path;

use clap::builder::styling::AnsiColor;

use super::Result;

/// Replaces the file at `path` in one step. `-` is standard output.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result {
    if path == "-" {
        return print(contents);
    }
    replace(path, contents.as_ref())
        .or_else(unless_closed)
        .map_err(|error| format!("cannot write {}: {error}", path.display()).into())
}

/// Like [`write`], with `value` as JSON.
pub fn write_json(path: &Path, value: &impl serde::Serialize) -> Result {
    write(path, serde_json::to_string_pretty(value)? + "\n")
}

/// Writes to standard output. Unlike `print!`, this does not panic on a closed pipe.
pub fn print(contents: impl AsRef<[u8]>) -> Result {
    let mut out = io::stdout().lock();
    let outcome = out.write_all(contents.as_ref()).and_then(|()| out.flush());
    outcome
        .or_else(unless_closed)
        .map_err(|error| format!("cannot write the output: {error}").into())
}

/// Writes `text` to standard error, with its colours only on a terminal.
pub fn note(text: impl Display) {
    // There is nowhere left to report a failure.
    let _ = anstream::stderr().write_all(text.to_string().as_bytes());
}

pub fn warn(message: impl Display) {
    headed(AnsiColor::Yellow, "warning", message);
}

pub fn error(message: impl Display) {
    headed(AnsiColor::Red, "error", message);
}

fn headed(colour: AnsiColor, heading: &str, message: impl Display) {
    let style = colour.on_default().bold();
    note(format_args!("{style}{heading}:{style:#} {message}\n"));
}

fn unless_closed(error: io::Error) -> io::Result<()> {
    if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) }
}

fn replace(path: &Path, contents: &[u8]) -> io::Result<()> {
    let old = fs::metadata(path).ok();
    // A device or a pipe is written to, never replaced, and so is the file behind a link.
    let path = match &old {
        Some(old) if !old.is_file() => return fs::write(path, contents),
        Some(_) => fs::canonicalize(path)?,
        None => std::path::absolute(path)?,
    };
    let folder = path.parent().unwrap_or(&path);
    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    file.write_all(contents)?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.persist(&path)?;
    Ok(())
}
