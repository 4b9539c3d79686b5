//! Reads the `.opt` language. This file cuts a text into rules, and a rule into lines.

mod cursor;
mod expression;
mod instruction;

use std::ops::Range;

use self::cursor::Cursor;
use self::instruction::Reader;
use super::{Entry, Rule};
use crate::Diagnostic;

/// The most values, constants and predicates in one rule.
const MAX_NODES: usize = 1000;

/// Why a rule was not read.
enum Problem {
    /// The file is wrong at these bytes.
    Invalid(Range<usize>, String),
    /// The rule is Alive's, but is about something that rivus has no rules for.
    Unsupported(String),
}

type Result<T> = std::result::Result<T, Problem>;

/// The lines of one rule, without comments.
#[derive(Default)]
struct Lines<'a> {
    name: Option<&'a str>,
    /// The rule's first line.
    start: Option<Cursor<'a>>,
    precondition: Option<Cursor<'a>>,
    source: Vec<Cursor<'a>>,
    arrow: Option<Cursor<'a>>,
    target: Vec<Cursor<'a>>,
    /// How many lines of the target stand before its last empty line.
    before_gap: usize,
}

/// Reads the rules in `text`. `file` is what messages call it.
///
/// A rule about memory, pointers or branches is no error: it is an entry that says so.
pub fn parse(file: &str, text: &str) -> std::result::Result<Vec<Entry>, Box<Diagnostic>> {
    let text = text.trim_start_matches('\u{feff}');
    let invalid = |(span, message)| Diagnostic::new(file, text, span, message);
    let (mut entries, mut line, mut counted) = (Vec::new(), 1, 0);
    for lines in split(text).map_err(invalid)? {
        let Some(start) = &lines.start else { continue };
        line += text[counted..start.span().start].matches('\n').count();
        counted = start.span().start;
        let name = lines.name.map_or_else(|| (entries.len() + 1).to_string(), str::to_owned);
        let rule = match read(&name, start, &lines) {
            Ok(rule) => Ok(rule),
            Err(Problem::Unsupported(what)) => Err(what),
            Err(Problem::Invalid(span, message)) => return Err(invalid((span, message))),
        };
        entries.push(Entry { name, line, rule });
    }
    Ok(entries)
}

fn split(text: &str) -> std::result::Result<Vec<Lines<'_>>, (Range<usize>, String)> {
    let (mut rules, mut rule, mut offset) = (Vec::new(), Lines::default(), 0);
    for full in text.split(['\n', '\r']) {
        let mut line = Cursor::new(full.split(';').next().unwrap_or(full), offset);
        let whole = line.clone();
        let follows_return = text[..offset].ends_with('\r');
        offset += full.len() + 1;
        if line.is_done() {
            if full.trim().is_empty() && !follows_return {
                rule.before_gap = rule.target.len();
            }
            continue;
        }
        if line.eat("Name:") {
            rules.push(std::mem::take(&mut rule));
            rule.name = full.split_once(':').map(|(_, rest)| without_comment(rest));
            rule.name.take_if(|name| name.is_empty());
        } else if line.eat("Pre:") {
            if rule.arrow.is_some() {
                rules.push(std::mem::take(&mut rule));
            } else if rule.precondition.is_some() || !rule.source.is_empty() {
                return Err((whole.span(), "a rule has one `Pre:` line, before its source".into()));
            }
            rule.precondition = Some(line);
        } else if line.eat("=>") {
            if !line.is_done() {
                return Err((line.span(), "`=>` stands on a line of its own".into()));
            }
            if rule.arrow.is_some() {
                if rule.before_gap == 0 {
                    return Err((whole.span(), "a second `=>`; start a rule with `Name:`".into()));
                }
                let source = rule.target.split_off(rule.before_gap);
                let next = Lines { start: source.first().cloned(), source, ..Lines::default() };
                rules.push(std::mem::replace(&mut rule, next));
            }
            rule.arrow = Some(whole.clone());
        } else if rule.arrow.is_some() {
            rule.target.push(line);
        } else {
            rule.source.push(line);
        }
        rule.start.get_or_insert(whole);
    }
    rules.push(rule);
    Ok(rules)
}

/// A name may hold a `;`, so a comment after one starts with a space.
fn without_comment(name: &str) -> &str {
    let is_comment = |&(at, _): &(usize, &str)| name[..at].ends_with(char::is_whitespace);
    name[..name.match_indices(';').find(is_comment).map_or(name.len(), |found| found.0)].trim()
}

fn read(name: &str, start: &Cursor, lines: &Lines) -> Result<Rule> {
    let mut reader = Reader::new();
    lines.source.iter().try_for_each(|line| reader.instruction(&mut line.clone()))?;
    let arrow = lines.arrow.as_ref().ok_or_else(|| start.error("this rule has no `=>`"))?;
    reader.end_source(arrow)?;
    lines.target.iter().try_for_each(|line| reader.instruction(&mut line.clone()))?;
    reader.finish(name, start, arrow, lines.precondition.clone())
}
