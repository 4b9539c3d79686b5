//! A place in one line, from which words and symbols are taken.

use std::ops::Range;

use super::{Problem, Result};

#[derive(Clone)]
pub(super) struct Cursor<'a> {
    /// What is left of the line, without white space at either end.
    rest: &'a str,
    /// Where that starts in the file.
    offset: usize,
}

fn is_word(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$')
}

impl<'a> Cursor<'a> {
    pub(super) fn new(line: &'a str, offset: usize) -> Self {
        let mut cursor = Cursor { rest: line.trim_end(), offset };
        cursor.skip(0);
        cursor
    }

    fn skip(&mut self, length: usize) {
        let rest = self.rest[length..].trim_start();
        self.offset += self.rest.len() - rest.len();
        self.rest = rest;
    }

    pub(super) fn is_done(&self) -> bool {
        self.rest.is_empty()
    }

    pub(super) fn span(&self) -> Range<usize> {
        self.offset..self.offset + self.rest.len()
    }

    pub(super) fn starts_with(&self, symbol: &str) -> bool {
        self.rest.starts_with(symbol)
    }

    /// Takes `symbol`, unless that would cut a word in two.
    pub(super) fn eat(&mut self, symbol: &str) -> bool {
        let Some(after) = self.rest.strip_prefix(symbol) else { return false };
        let is_whole = !(symbol.ends_with(is_word) && after.starts_with(is_word));
        if is_whole {
            self.skip(symbol.len());
        }
        is_whole
    }

    pub(super) fn expect(&mut self, symbol: &str) -> Result<()> {
        if self.eat(symbol) { Ok(()) } else { Err(self.error_here(format!("expected `{symbol}`"))) }
    }

    pub(super) fn end(&self) -> Result<()> {
        if self.is_done() { Ok(()) } else { Err(self.error("expected the end of the line")) }
    }

    /// The name, register or number that comes next, which is empty if none does.
    pub(super) fn peek(&self) -> &'a str {
        let sigil = usize::from(self.rest.starts_with('%'));
        let length = self.rest[sigil..].find(|c| !is_word(c)).unwrap_or(self.rest.len() - sigil);
        &self.rest[..if length == 0 { 0 } else { sigil + length }]
    }

    pub(super) fn word(&mut self) -> &'a str {
        let word = self.peek();
        self.skip(word.len());
        word
    }

    /// A problem with the rest of the line.
    pub(super) fn error(&self, message: impl Into<String>) -> Problem {
        Problem::Invalid(self.span(), message.into())
    }

    /// A problem with the next word.
    pub(super) fn error_here(&self, message: impl Into<String>) -> Problem {
        Problem::Invalid(self.offset..self.offset + self.peek().len().max(1), message.into())
    }
}
