//! Cuts the text of a pragma into words such as `cyclic` and `factor = N / 2`.

use hashbrown::HashMap;

use super::tokens::{is_word, spans, split};

/// The keys whose values are numbers. `if` stands for the condition of `#pragma HLS if (...)`.
const NUMBERS: [&str; 11] =
    ["if", "ii", "factor", "dim", "depth", "min", "max", "avg", "limit", "latency", "distance"];

/// A macro that leads through more others than this is taken to lead back to itself.
const MOST_ALIASES: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Word {
    /// In lower case.
    pub key: String,
    pub value: Option<String>,
}

impl Word {
    /// Its value, if that must be a number.
    pub(super) fn expression(&self) -> Option<&str> {
        self.value.as_deref().filter(|_| NUMBERS.contains(&&*self.key))
    }
}

/// `macros` has the text after each `#define`, by name.
pub(super) fn read(text: &str, macros: &HashMap<&str, &str>) -> Vec<Word> {
    let tokens: Vec<(usize, &str)> = spans(text).collect();
    let (mut words, mut rest) = (Vec::<Word>::new(), &tokens[..]);
    while let [(_, key), after @ ..] = rest {
        let value = match after {
            [(_, "="), value @ ..] => value,
            [(_, "("), ..] if *key == "if" => after,
            _ => {
                // A macro may have the name of the pragma that it is a value of.
                let is_name = words.iter().all(|it| it.key == "if");
                let key = if is_name { key } else { unaliased(key, macros) };
                let word = Word { key: key.to_lowercase(), value: None };
                words.extend((key != "," && key != ";").then_some(word));
                rest = after;
                continue;
            }
        };
        let (own, later) = value.split_at(value_length(value, *key == "if"));
        let ends = own.first().zip(own.last());
        let value = ends.map_or("", |(first, last)| &text[first.0..last.0 + last.1.len()]);
        words.push(Word { key: key.to_lowercase(), value: Some(unaliased(value, macros).into()) });
        rest = later;
    }
    // No number of an interface has an effect.
    if words.iter().any(|it| it.key == "interface") {
        words.retain(|it| it.key == "if" || it.expression().is_none());
    }
    words
}

/// A value ends where a word follows a whole operand, or the next key starts.
fn value_length(tokens: &[(usize, &str)], is_bracketed: bool) -> usize {
    let text = |at: usize| tokens.get(at).map_or("", |it| it.1);
    let is_key = |at: usize| is_word(text(at)) && text(at + 1) == "=" && text(at + 2) != "=";
    let mut depth = 0;
    for (at, &(start, token)) in tokens.iter().enumerate() {
        let follows_operand = at.checked_sub(1).is_some_and(|it| {
            let is_cast = tokens[it].0 + 1 == start;
            is_word(text(it)) || text(it) == "]" || text(it) == ")" && !is_cast
        });
        let ends = is_word(token) && follows_operand
            || is_key(at)
            || token == ";"
            || token == "," && is_key(at + 1)
            || is_bracketed && at > 0;
        if depth == 0 && ends {
            return at;
        }
        depth += i32::from(matches!(token, "(" | "[")) - i32::from(matches!(token, ")" | "]"));
    }
    tokens.len()
}

/// What `text` stands for, if it is a macro of one token.
fn unaliased<'a>(text: &'a str, macros: &HashMap<&str, &'a str>) -> &'a str {
    let body = |name: &&str| match split(macros.get(*name)?).collect::<Vec<_>>()[..] {
        [_, body] => Some(body),
        _ => None,
    };
    std::iter::successors(Some(text), body).take(MOST_ALIASES).last().unwrap_or(text)
}

/// The value of a plain decimal number.
pub(super) fn literal(text: &str) -> Option<i64> {
    text.parse().ok().filter(|_| text == "0" || !text.starts_with('0'))
}
