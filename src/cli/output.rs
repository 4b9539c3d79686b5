//! Writes results and messages. A failure leaves an existing file as it was, and a closed pipe is
//! no failure: the command still writes its other files, and its status still tells the outcome.

use std::fmt::Display;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use clap::builder::styling::AnsiColor;

use super::{Result, scratch};

/// The files that this command reads.
static INPUTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// Keeps any output from replacing the input at `path`.
pub fn protect(path: &Path) {
    INPUTS.lock().unwrap_or_else(PoisonError::into_inner).push(path.to_owned());
}

/// Fails if `path` is a name for a file that this command reads.
pub fn check_target(path: &Path) -> Result {
    let inputs = INPUTS.lock().unwrap_or_else(PoisonError::into_inner);
    let is_target = |input: &&PathBuf| same_file::is_same_file(input, path).unwrap_or(false);
    // Only a plain file can be lost, and opening a pipe to compare it would wait for a writer.
    match inputs.iter().filter(|input| path.is_file() && input.is_file()).find(is_target) {
        Some(input) => Err(format!(
            "will not write {}, as that would replace the input {}",
            path.display(),
            input.display()
        )
        .into()),
        None => Ok(()),
    }
}

pub fn create_folder(path: &Path) -> Result {
    fs::create_dir_all(path)
        .map_err(|error| format!("cannot make {}: {error}", path.display()).into())
}

/// Replaces the file at `path` in one step. `-` is standard output.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result {
    if path == "-" {
        return print(contents);
    }
    check_target(path)?;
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
    let _postponed = scratch::postpone_interrupts()?;
    let mut file = tempfile::Builder::new().make_in(folder, |path| fs::File::create_new(path))?;
    file.write_all(contents)?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.persist(&path)?;
    Ok(())
}
