//! Starts the HTML page of a command, and decides which files it may quote.

use std::fs;
use std::path::Path;

use rivus::ir::limits;
use rivus::report::Page;

use super::input::extension;

/// A page gets passed around, and a program can name any file as its source. So apart from the
/// input itself, only files with these extensions are quoted.
const SOURCES: [&str; 11] = ["c", "cc", "cpp", "cxx", "c++", "h", "hh", "hpp", "hxx", "inc", "rs"];

/// An empty page for the program at `input`. A source is sought beside it if it is not in place.
pub fn new(input: &Path) -> Page<'_> {
    let title = input
        .file_name()
        .filter(|_| input != "-")
        .map_or("stdin".into(), |name| name.to_string_lossy());
    Page::new(&title, move |file| {
        let file = Path::new(file);
        let is_source = file == input || SOURCES.contains(&&*extension(file)?);
        let places =
            [file.to_owned(), input.with_file_name(file), input.with_file_name(file.file_name()?)];
        let bytes = fs::read(places.iter().find(|path| is_source && is_small_file(path))?).ok()?;
        Some(String::from_utf8_lossy(&bytes).into_owned())
    })
}

fn is_small_file(path: &Path) -> bool {
    path.metadata().is_ok_and(|file| file.is_file() && file.len() <= limits::INPUT_BYTES as u64)
}
