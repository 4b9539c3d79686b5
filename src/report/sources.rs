//! The lines of source that a picture refers to.

use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::IndexMap;

use super::markup::clipped;
use crate::ir::SourceLine;

const LONGEST_LINE: usize = 160;

/// Gives the text of the file with this path.
type Read<'a> = Box<dyn FnMut(&str) -> Option<String> + 'a>;

pub(super) struct Sources<'a> {
    read: Read<'a>,
    files: HashMap<String, Vec<String>>,
    /// The text of each line that has been asked for, which is empty if there is none.
    lines: IndexMap<(String, u32), String, DefaultHashBuilder>,
}

impl<'a> Sources<'a> {
    pub(super) fn new(read: impl FnMut(&str) -> Option<String> + 'a) -> Self {
        Sources { read: Box::new(read), files: HashMap::new(), lines: IndexMap::default() }
    }

    /// The line's place in [`Sources::texts`], and its text.
    pub(super) fn line(&mut self, at: &SourceLine) -> (usize, &str) {
        let entry = self.lines.entry((at.file.clone(), at.line));
        let index = entry.index();
        let text = entry.or_insert_with(|| {
            let lines = self.files.entry_ref(&at.file).or_insert_with(|| {
                let text = (self.read)(&at.file).unwrap_or_default();
                let lines = text.trim_start_matches('\u{feff}').lines();
                lines.map(|line| clipped(&line.trim().replace('\t', " "), LONGEST_LINE)).collect()
            });
            let line = (at.line as usize).checked_sub(1).and_then(|index| lines.get(index));
            line.cloned().unwrap_or_default()
        });
        (index, text)
    }

    pub(super) fn texts(&self) -> Vec<&str> {
        self.lines.values().map(String::as_str).collect()
    }
}
