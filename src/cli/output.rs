//! Writes results, so that a failure leaves an existing file as it was.

use std::fs;
use std::io::{self, Write};
use std::path::Path;

use super::Result;

/// Replaces the file at `path` in one step. `-` is standard output.
pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result {
    if path == "-" {
        return print(contents);
    }
    replace(path, contents.as_ref())
        .map_err(|error| format!("cannot write {}: {error}", path.display()).into())
}

/// Like [`write`], with `value` as JSON.
pub fn write_json(path: &Path, value: &impl serde::Serialize) -> Result {
    write(path, serde_json::to_string_pretty(value)? + "\n")
}

/// Writes to standard output. Unlike `print!`, this does not panic on a closed pipe.
pub fn print(contents: impl AsRef<[u8]>) -> Result {
    let mut out = io::stdout().lock();
    Ok(out.write_all(contents.as_ref()).and_then(|()| out.flush())?)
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
