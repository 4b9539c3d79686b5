//! The `#pragma HLS` lines of a source, which clang leaves out of its IR.
//!
//! They are read from the output of the preprocessor, with the code around them. Clang itself then
//! works out each value that is more than a number.

mod probe;
mod scope;
mod tokens;
mod words;

use std::collections::BTreeMap;

use hashbrown::HashMap;

use self::probe::Probe;
use self::scope::Outline;
pub(crate) use self::scope::{LoopPlace, Scope};
use self::tokens::{Token, split};
pub(crate) use self::words::Word;
use crate::ir::SourceLine;

/// One `#pragma HLS`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pragma {
    /// Where it stands.
    pub line: SourceLine,
    /// What follows `HLS`.
    pub text: String,
    pub(crate) words: Vec<Word>,
    pub(crate) scope: Scope,
    /// The value of each constant expression, by its text and the symbol of its function. A
    /// template has many.
    pub(crate) values: BTreeMap<(String, String), i64>,
}

impl Pragma {
    /// What `expression` is in the function with this symbol.
    pub(crate) fn number(&self, expression: &str, function: &str) -> Option<i64> {
        // A dot starts what a linker has added.
        let own = function.split('.').next().filter(|_| self.scope.function.is_some());
        let key = (expression.to_owned(), own.unwrap_or_default().to_owned());
        words::literal(expression).or_else(|| self.values.get(&key).copied())
    }
}

/// Those in the output of `clang -E -dD`. `compile` gives the IR of a text, or else its errors.
pub(super) fn find(
    preprocessed: &str,
    compile: impl Fn(&str) -> Result<String, String>,
) -> Vec<Pragma> {
    if !preprocessed.lines().any(|line| own_text(line.trim()).is_some()) {
        return Vec::new();
    }
    let (tokens, found) = scan(preprocessed);
    let outline = Outline::new(&tokens);
    let (mut pragmas, mut probes) = (Vec::new(), Vec::new());
    for Found { mut pragma, row, position, macros } in found {
        let array = pragma.words.iter().find(|it| it.key == "variable");
        pragma.scope = outline.scope(position, array.and_then(|it| it.value.as_deref()));
        let numbers = pragma.words.iter().filter_map(Word::expression);
        let unknown = numbers.chain(pragma.scope.length.as_deref());
        probes.extend(unknown.filter(|it| words::literal(it).is_none()).map(|it| Probe {
            owner: pragmas.len(),
            row,
            expression: it.to_owned(),
            macros: macros.clone(),
            is_in_function: pragma.scope.function.is_some(),
            is_ahead_of_body: outline.starts_bare_body(position),
        }));
        pragmas.push(pragma);
    }
    for (probe, function, value) in probe::evaluate(preprocessed, &probes, compile) {
        pragmas[probe.owner].values.insert((probe.expression.clone(), function), value);
    }
    pragmas
}

struct Found<'a> {
    pragma: Pragma,
    /// The index of its line in the preprocessor's output, and that of the token after it.
    row: usize,
    position: usize,
    /// The name and the definition of each macro that it may use.
    macros: BTreeMap<&'a str, &'a str>,
}

fn scan(preprocessed: &str) -> (Vec<Token<'_>>, Vec<Found<'_>>) {
    let (mut tokens, mut found, mut macros) = (Vec::new(), Vec::new(), HashMap::new());
    let (mut file, mut line) = ("", 0u32);
    for (row, text) in preprocessed.lines().map(str::trim).enumerate() {
        line = line.saturating_add(1);
        if let Some((number, name)) = marker(text) {
            (file, line) = (name, number.saturating_sub(1));
        } else if let Some(definition) = text.strip_prefix("#define ") {
            macros.extend(split(definition).next().map(|name| (name, definition)));
        } else if let Some(name) = text.strip_prefix("#undef ") {
            macros.remove(name);
        } else if let Some(text) = own_text(text) {
            let pragma = Pragma {
                line: SourceLine { file: file.replace("\\\\", "\\"), line, column: 0 },
                text: text.to_owned(),
                words: words::read(text, &macros),
                scope: Scope::default(),
                values: BTreeMap::new(),
            };
            found.push(Found { pragma, row, position: tokens.len(), macros: used(text, &macros) });
        } else if !text.starts_with('#') {
            tokens.extend(split(text).map(|text| Token { text, file, line }));
        }
    }
    (tokens, found)
}

/// What follows `#pragma HLS` on a line.
fn own_text(line: &str) -> Option<&str> {
    let directive = line.strip_prefix("#pragma")?.trim();
    let (space, text) = directive.split_once([' ', '\t']).unwrap_or((directive, ""));
    space.eq_ignore_ascii_case("HLS").then(|| text.trim())
}

/// The line and the file that `# 12 "a.c"` announces.
fn marker(text: &str) -> Option<(u32, &str)> {
    let (number, rest) = text.strip_prefix("# ")?.split_once(" \"")?;
    Some((number.parse().ok()?, rest.rsplit_once('"')?.0))
}

/// The macros that `text` names, directly or through others.
fn used<'a>(text: &'a str, macros: &HashMap<&'a str, &'a str>) -> BTreeMap<&'a str, &'a str> {
    let (mut used, mut pending) = (BTreeMap::new(), vec![text]);
    while let Some(text) = pending.pop() {
        for (name, &definition) in split(text).filter_map(|it| Some((it, macros.get(it)?))) {
            pending.extend(used.insert(name, definition).is_none().then_some(definition));
        }
    }
    used
}
