//! Interned text: names, source locations and the notes that formats attach to nodes.

use std::fmt::{self, Write};
use std::num::NonZeroU32;

use hashbrown::DefaultHashBuilder;
use indexmap::{IndexMap, IndexSet};

use super::attributes::{Attribute, Attributes, decode};
use super::{Graph, Node};

/// A string interned in a [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Name(NonZeroU32);

/// An interned list of key and text pairs that rivus carries along. It respects those that spell
/// LLVM's attributes, linkages and loop metadata, and gives the others no meaning. Nodes with
/// different notes are different operations.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Notes(u32);

impl Notes {
    /// The empty list.
    pub const NONE: Notes = Notes(0);
}

/// Where in the source program a node comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    /// The source file's path.
    pub file: Name,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1, or 0 if it is not known.
    pub column: u32,
}

/// A [`Location`] that outlives its graph, for errors and reports.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct SourceLine {
    /// The source file's path.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
    /// The column, from 1, or 0 if it is not known.
    pub column: u32,
}

impl fmt::Display for SourceLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)?;
        if self.column > 0 {
            write!(f, ":{}", self.column)?;
        }
        Ok(())
    }
}

/// `bytes` in double quotes, with escapes for all that would not read well.
pub(crate) fn quoted(bytes: &[u8]) -> impl fmt::Display {
    fmt::from_fn(move |f| {
        f.write_char('"')?;
        for chunk in bytes.utf8_chunks() {
            for c in chunk.valid().chars() {
                if c.is_alphanumeric() || c == '\'' {
                    f.write_char(c)?;
                } else {
                    write!(f, "{}", c.encode_utf8(&mut [0; 4]).as_bytes().escape_ascii())?;
                }
            }
            write!(f, "{}", chunk.invalid().escape_ascii())?;
        }
        f.write_char('"')
    })
}

/// `name` as it stands after a sigil: bare if it is plain and not a number, or else quoted. Of
/// things with the same name, all but the first have a `serial` above 0.
pub(crate) fn spelled(name: &str, serial: u32) -> impl fmt::Display {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte))
        && !name.bytes().all(|byte| byte.is_ascii_digit());
    fmt::from_fn(move |f| {
        if is_plain { f.write_str(name) } else { write!(f, "{}", quoted(name.as_bytes())) }?;
        if serial > 0 { write!(f, "#{serial}") } else { Ok(()) }
    })
}

type NoteList = Box<[(Name, Name)]>;

#[derive(Clone, Debug, Default)]
pub(super) struct Names {
    strings: IndexSet<Box<str>, DefaultHashBuilder>,
    notes: IndexMap<NoteList, Attributes, DefaultHashBuilder>,
    /// Every attribute in any of the notes.
    attributes: IndexSet<Attribute, DefaultHashBuilder>,
}

impl Graph {
    /// Interns `text`.
    pub fn intern(&mut self, text: &str) -> Name {
        let strings = &mut self.names.strings;
        let known = strings.get_index_of(text);
        let index = known.unwrap_or_else(|| strings.insert_full(text.into()).0);
        Name(NonZeroU32::MIN.saturating_add(index as u32))
    }

    /// The name of a `text` that has been interned.
    pub(super) fn interned(&self, text: &str) -> Name {
        let index = self.names.strings.get_index_of(text).expect("it has been interned");
        Name(NonZeroU32::MIN.saturating_add(index as u32))
    }

    pub(super) fn has_name(&self, name: Name) -> bool {
        name.0.get() as usize <= self.names.strings.len()
    }

    /// The text that `name` stands for.
    pub fn text(&self, name: Name) -> &str {
        &self.names.strings[name.0.get() as usize - 1]
    }

    /// Interns a list of keys and texts, in the given order.
    pub fn intern_notes(&mut self, pairs: &[(&str, &str)]) -> Notes {
        if pairs.is_empty() {
            return Notes::NONE;
        }
        let list: NoteList =
            pairs.iter().map(|(key, text)| (self.intern(key), self.intern(text))).collect();
        let index = self.names.notes.get_index_of(&list).unwrap_or_else(|| {
            let attributes = decode(pairs, &mut |text| self.intern(text));
            self.names.attributes.extend(attributes.all());
            self.names.notes.insert_full(list, attributes).0
        });
        Notes(index as u32 + 1)
    }

    pub(super) fn meaning(&self, notes: Notes) -> &Attributes {
        notes.0.checked_sub(1).map_or(Attributes::NONE, |index| &self.names.notes[index as usize])
    }

    /// Whether anything in the graph has, or once had, an attribute that passes `test`.
    pub(crate) fn may_have(&self, test: impl Fn(Attribute) -> bool) -> bool {
        self.names.attributes.iter().copied().any(test)
    }

    /// The keys and texts of `notes`.
    pub fn read_notes(&self, notes: Notes) -> impl Iterator<Item = (&str, &str)> {
        let list =
            notes.0.checked_sub(1).and_then(|index| self.names.notes.get_index(index as usize));
        list.into_iter()
            .flat_map(|(pairs, _)| pairs)
            .map(|&(key, text)| (self.text(key), self.text(text)))
    }

    /// The first text under `key` in `notes`.
    pub fn note(&self, notes: Notes, key: &str) -> Option<&str> {
        self.read_notes(notes).find(|&(found, _)| found == key).map(|(_, text)| text)
    }

    /// Where `node` comes from or, failing that, the nearest node around it.
    pub fn source_line(&self, node: Node) -> Option<SourceLine> {
        let location = self.ancestors(node).find_map(|node| self.location(node))?;
        Some(self.resolve(location))
    }

    /// `location`, with its file's path spelled out.
    pub fn resolve(&self, Location { file, line, column }: Location) -> SourceLine {
        SourceLine { file: self.text(file).to_owned(), line, column }
    }
}
