//! Cuts a line of C or C++ into names, numbers, literals and single marks.

pub(super) struct Token<'a> {
    pub text: &'a str,
    pub file: &'a str,
    pub line: u32,
}

pub(super) fn split(line: &str) -> impl Iterator<Item = &str> {
    spans(line).map(|(_, text)| text)
}

/// Each token with its offset.
pub(super) fn spans(line: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut rest = line;
    std::iter::from_fn(move || {
        rest = rest.trim_start();
        let (start, token) = (line.len() - rest.len(), &rest[..length(rest)?]);
        rest = &rest[token.len()..];
        Some((start, token))
    })
}

/// Whether `token` is a name or a number.
pub(super) fn is_word(token: &str) -> bool {
    token.starts_with(is_letter)
}

fn is_letter(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

/// The bytes in the token that `text` starts with.
fn length(text: &str) -> Option<usize> {
    let end = match text.chars().next()? {
        quote @ ('"' | '\'') => {
            let mut is_escaped = true;
            let closes = |c: char| {
                let closes = c == quote && !is_escaped;
                is_escaped = c == '\\' && !is_escaped;
                closes
            };
            text.find(closes).map(|at| at + 1)
        }
        '0'..='9' => text.find(|c| !is_letter(c) && c != '.' && c != '\''),
        c if is_letter(c) => text.find(|c| !is_letter(c)),
        c => Some(c.len_utf8()),
    };
    Some(end.unwrap_or(text.len()))
}
