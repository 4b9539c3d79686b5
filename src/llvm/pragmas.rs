//! The `#pragma HLS` lines of a source, which clang leaves out of its IR.

use std::ops::RangeInclusive;

use crate::ir::SourceLine;

/// One `#pragma HLS`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pragma {
    /// Where it stands.
    pub line: SourceLine,
    /// What follows `HLS`.
    pub text: String,
    /// For each block around it, the lines from the start of its statement to its brace.
    pub(crate) heads: Vec<RangeInclusive<u32>>,
}

/// Those in the output of the preprocessor.
pub(super) fn find(preprocessed: &str) -> Vec<Pragma> {
    let (mut pragmas, mut heads) = (Vec::new(), Vec::new());
    let (mut file, mut line, mut start) = ("", 0, None);
    for text in preprocessed.lines().map(str::trim) {
        line += 1;
        if let Some((number, name)) = marker(text) {
            start = start.filter(|_| name == file);
            (file, line) = (name, number.saturating_sub(1));
        } else if let Some(directive) = text.strip_prefix("#pragma") {
            let (space, text) = directive.trim().split_once([' ', '\t']).unwrap_or_default();
            pragmas.extend(space.eq_ignore_ascii_case("HLS").then(|| Pragma {
                line: SourceLine { file: file.replace("\\\\", "\\"), line, column: 0 },
                text: text.trim().to_owned(),
                heads: heads.clone(),
            }));
        } else {
            for mark in code(text) {
                let first = *start.get_or_insert(line);
                match mark {
                    '{' => heads.push(first..=line),
                    '}' => _ = heads.pop(),
                    ';' => {}
                    _ => continue,
                }
                start = None;
            }
        }
    }
    pragmas
}

/// The line and the file that `# 12 "a.c"` announces.
fn marker(text: &str) -> Option<(u32, &str)> {
    let (number, rest) = text.strip_prefix("# ")?.split_once(" \"")?;
    Some((number.parse().ok()?, rest.rsplit_once('"')?.0))
}

/// The characters of a line, without its spaces and literals.
fn code(text: &str) -> impl Iterator<Item = char> {
    let (mut quote, mut before) = (None, ' ');
    text.chars().filter(move |&c| {
        let last = std::mem::replace(&mut before, c);
        match (quote, c) {
            (Some(_), _) if last == '\\' => before = ' ',
            (Some(open), _) if c == open => quote = None,
            // After a digit, an apostrophe only groups digits.
            (None, '"') => quote = Some(c),
            (None, '\'') if !last.is_ascii_hexdigit() => quote = Some(c),
            (None, _) => return !c.is_whitespace(),
            _ => {}
        }
        false
    })
}
