//! The parts of messages: a place in a file, a number with its noun.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

/// The most bytes of a token that a message quotes.
const EXCERPT_BYTES: usize = 40;

/// As much of `text` as a message quotes.
pub(crate) fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(EXCERPT_BYTES)]
}

/// A problem at a place in a text: the file, line and column, with the line itself.
#[derive(Clone, Debug, thiserror::Error)]
pub struct Diagnostic {
    message: String,
    file: String,
    line: usize,
    column: usize,
    excerpt: String,
    /// The offending bytes of `excerpt`.
    span: Range<usize>,
    /// The place in the source that the text was compiled from.
    origin: Option<String>,
}

impl Diagnostic {
    /// A problem with the bytes `span` of `text`. Only the first line of the span is shown.
    pub(crate) fn new(
        file: &str,
        text: &str,
        span: Range<usize>,
        message: impl Into<String>,
    ) -> Box<Self> {
        let start = text.floor_char_boundary(span.start);
        let line_start = text[..start].rfind('\n').map_or(0, |newline| newline + 1);
        let excerpt = text[line_start..].lines().next().unwrap_or("");
        let within = |offset: usize| excerpt.floor_char_boundary(offset.max(start) - line_start);
        Box::new(Diagnostic {
            message: message.into(),
            file: file.to_owned(),
            line: text[..line_start].matches('\n').count() + 1,
            column: text[line_start..start].chars().count() + 1,
            excerpt: excerpt.to_owned(),
            span: within(start)..within(span.end),
            origin: None,
        })
    }

    pub(crate) fn compiled_from(self, origin: Option<String>) -> Diagnostic {
        Diagnostic { origin, ..self }
    }

    /// The name of the text.
    pub fn file(&self) -> &str {
        &self.file
    }

    /// The message and a place in the source, for a reader who has not seen the text because a
    /// compiler made it.
    pub fn in_source(&self) -> String {
        format!("{}\n  --> {}", self.message, self.origin.as_ref().unwrap_or(&self.file))
    }

    /// What is wrong, without the place.
    pub fn message(&self) -> &str {
        &self.message
    }

    /// The line, from 1.
    pub fn line(&self) -> usize {
        self.line
    }

    /// The column in characters, from 1.
    pub fn column(&self) -> usize {
        self.column
    }
}

/// The message, then the place and the marked line. The caller says how severe it is.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let snippet = Snippet::source(&self.excerpt)
            .path(&self.file)
            .line_start(self.line)
            .annotation(AnnotationKind::Primary.span(self.span.clone()));
        let report = Level::ERROR.no_name().primary_title(&self.message).element(snippet);
        f.write_str(&Renderer::plain().render(&[report]))
    }
}

/// Such as `1 node` or `12 nodes`.
pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
