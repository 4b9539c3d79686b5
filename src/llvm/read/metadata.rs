//! Source locations, loop metadata, and the text that is carried along without being modelled.

use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::IndexSet;

use super::Reader;
use super::attributes::NoteList;
use super::cfg::LoopHints;
use crate::ir::{Location, Name};
use crate::llvm::lex::{Cursor, Id, Result, Span, Token, invalid};
use crate::llvm::notes;
use crate::llvm::quote::{identifier, unescape};

/// How many inlined calls are followed back. Debug information may have cycles.
const DEEPEST_INLINING: usize = 100;

#[derive(Default)]
pub(super) struct Metadata<'a> {
    /// The file of each scope.
    files: HashMap<&'a str, Option<Name>>,
    /// The nodes and attribute groups that carried text refers to.
    kept: IndexSet<&'a str, DefaultHashBuilder>,
    /// The folder that relative paths start from, once it has been looked for.
    compiled_in: Option<Option<&'a str>>,
}

impl<'a> Reader<'a> {
    /// A cursor on the definition of `!12`, after any `distinct`.
    pub(super) fn node(&self, name: &str) -> Option<Cursor<'a>> {
        let mut at = Cursor::new(self.text, self.outline.nodes.get(name)?.clone());
        at.eat("distinct");
        Some(at)
    }

    fn is_debug_info(&self, at: &Cursor) -> bool {
        let is_special = |at: &Cursor| at.token == Token::Metadata && at.ahead().text == "(";
        is_special(at)
            || at.token == Token::Node && self.node(at.text).is_some_and(|it| is_special(&it))
    }

    /// The first token of each of these fields of a `!DIThing(...)`.
    pub(super) fn fields<const N: usize>(
        &self,
        node: &str,
        labels: [&str; N],
    ) -> [Option<&'a str>; N] {
        let mut values = [None; N];
        let Some(mut at) = self.node(node) else { return values };
        while at.token != Token::End {
            let (is_label, label) = (at.token == Token::Label, at.advance());
            if is_label && let Some(index) = labels.iter().position(|&it| it == label) {
                values[index].get_or_insert(at.text);
            }
        }
        values
    }

    /// Where a `!DILocation` or a `!DISubprogram` points. What has been inlined from a library
    /// takes the line of its call.
    pub(super) fn location(&mut self, mut node: &'a str) -> Option<Location> {
        let mut location = self.own_location(node);
        for _ in 0..DEEPEST_INLINING {
            let is_library = location.is_some_and(|it| self.graph.is_in_library(it));
            let call = is_library.then(|| self.fields(node, ["inlinedAt:"])[0]).flatten();
            let Some(call) = call else { break };
            (node, location) = (call, self.own_location(call).or(location));
        }
        location
    }

    fn own_location(&mut self, node: &'a str) -> Option<Location> {
        let [line, column, scope, file] =
            self.fields(node, ["line:", "column:", "scope:", "file:"]);
        let line = line?.parse().ok().filter(|&line| line > 0)?;
        let scope = if file.is_some() { node } else { scope? };
        let file = match self.metadata.files.get(scope) {
            Some(&known) => known,
            None => {
                let file = self.path(scope).map(|path| self.graph.intern(&path));
                *self.metadata.files.entry(scope).or_insert(file)
            }
        };
        Some(Location {
            file: file?,
            line,
            column: column.and_then(|it| it.parse().ok()).unwrap_or(0),
        })
    }

    /// The value in `(ptr %x, !12, !DIExpression(), ...)`, and the name of the variable that it is.
    pub(super) fn described(&self, mut at: Cursor<'a>) -> Option<(Id<'a>, String)> {
        let mut value = None;
        if !at.eat("(") {
            return None;
        }
        while !at.eat(",") {
            if matches!(at.token, Token::Close | Token::End) {
                return None;
            }
            value = (at.token == Token::Local).then(|| at.id().ok()).flatten();
            at.skip_tree();
        }
        at.eat("metadata");
        let variable = at.advance();
        at.eat(",");
        at.eat("metadata");
        let is_whole = at.eat("!DIExpression") && at.eat("(") && at.eat(")");
        Some((value.filter(|_| is_whole)?, text(self.fields(variable, ["name:"])[0]?)?))
    }

    fn path(&mut self, scope: &str) -> Option<String> {
        let [name, folder] =
            self.fields(self.fields(scope, ["file:"])[0]?, ["filename:", "directory:"]);
        let home = self.metadata.compiled_in.unwrap_or_else(|| self.compile_folder());
        self.metadata.compiled_in = Some(home);
        let name = text(name?)?;
        Some(match folder.filter(|_| folder != home).and_then(text) {
            Some(folder) => std::path::Path::new(&folder).join(name).to_string_lossy().into_owned(),
            None => name,
        })
    }

    fn compile_folder(&self) -> Option<&'a str> {
        let mut lists =
            self.outline.named_metadata.iter().map(|it| Cursor::new(self.text, it.clone()));
        let units = lists.find(|at| at.text == "!llvm.dbg.cu")?;
        let unit = self.operands(units.ahead().ahead()).into_iter().next()?;
        self.fields(self.fields(&self.text[unit], ["file:"])[0]?, ["directory:"])[0]
    }

    /// The operands of the `!{...}` at the cursor.
    pub(super) fn operands(&self, mut at: Cursor) -> Vec<Span> {
        let mut operands = Vec::new();
        if at.eat("!") && at.eat("{") {
            while !matches!(at.token, Token::Close | Token::End) {
                let start = at.start();
                while !matches!(at.token, Token::Close | Token::End) && at.text != "," {
                    at.skip_tree();
                }
                operands.push(at.since(start));
                at.eat(",");
            }
        }
        operands
    }

    /// What the `!llvm.loop` node says. Its hints are written out in the notes.
    pub(super) fn loop_hints(&mut self, node: &'a str) -> Result<LoopHints> {
        let (mut hints, mut list) = (LoopHints::default(), NoteList::default());
        for operand in self.node(node).map(|at| self.operands(at)).unwrap_or_default() {
            let at = Cursor::new(self.text, operand.clone());
            if self.is_debug_info(&at) {
                hints.location = hints.location.or_else(|| self.location(at.text));
            } else if at.text != node {
                let definition = self.outline.nodes.get(at.text).cloned();
                let is_inline = |it: &Span| Cursor::new(self.text, it.clone()).text == "!";
                let hint = self.carry(definition.filter(is_inline).unwrap_or(operand))?;
                // The graph says this by having no `progress` in the loop.
                if hint.replace(' ', "") == notes::MUST_PROGRESS {
                    hints.must_progress = true;
                } else {
                    list.add(notes::LOOP, hint);
                }
            }
        }
        hints.notes = list.intern(&mut self.graph);
        Ok(hints)
    }

    /// A piece of the text with plain spacing, and without comments and debug information.
    /// The metadata and attribute groups that it refers to will be kept.
    pub(super) fn carry(&mut self, span: Span) -> Result<String> {
        let mut at = Cursor::new(self.text, span);
        let mut text = String::new();
        while at.token != Token::End {
            let gap = &self.text[at.previous_end..at.start()];
            if self.skip_debug_info(&mut at, &mut text)? {
                continue;
            }
            match gap.rsplit_once(['\n', '\r']) {
                _ if text.is_empty() || gap.is_empty() || at.text == "," => {}
                Some((_, indentation)) => text.extend(["\n", indentation]),
                None => text.push(' '),
            }
            match at.token {
                Token::Global if matches!(at.id()?, Id::Number(_)) => {
                    text += &format!("@{}", identifier(&self.symbol_name(self.symbol_at(&at)?)));
                }
                Token::Node | Token::Group => {
                    let table = if at.token == Token::Node {
                        &self.outline.nodes
                    } else {
                        &self.outline.groups
                    };
                    if !table.contains_key(at.text) {
                        return invalid(at.span(), format_args!("`{}` is not defined", at.text));
                    }
                    self.metadata.kept.insert(at.text);
                    text += at.text;
                }
                _ => text += at.text,
            }
            at.advance();
        }
        Ok(text)
    }

    /// Skips a record, an attachment or an operand that is debug information, with its comma.
    fn skip_debug_info(&self, at: &mut Cursor, text: &mut String) -> Result<bool> {
        let is_attachment = at.token == Token::Metadata && self.is_debug_info(&at.ahead());
        if at.token == Token::Record
            || at.text == "call" && at.ahead().ahead().text.starts_with("@llvm.dbg.")
        {
            while !matches!(at.text, "(" | "") {
                at.advance();
            }
            at.skip_tree();
            while at.token == Token::Group || at.text == "," {
                if at.advance() == "," {
                    at.advance();
                    at.skip_metadata()?;
                }
            }
            text.truncate(
                text.strip_suffix("tail").map_or(text.len(), |rest| rest.trim_end().len()),
            );
        } else if is_attachment || self.is_debug_info(at) {
            if is_attachment {
                at.advance();
            }
            at.skip_metadata()?;
            if text.ends_with(',') {
                text.pop();
            } else {
                at.eat(",");
            }
        } else {
            return Ok(false);
        }
        Ok(true)
    }

    /// Adds the named metadata and all that carried text refers to. Returns the symbols in it.
    pub(super) fn note_metadata(&mut self, list: &mut NoteList) -> Result<Vec<usize>> {
        let mut spans = self.outline.named_metadata.clone();
        spans.retain(|span| !self.text[span.clone()].starts_with("!llvm.dbg."));
        for span in &spans {
            list.add(notes::TRAILER, self.carry(span.clone())?);
        }
        let mut done = 0;
        while let Some(&name) = self.metadata.kept.get_index(done) {
            done += 1;
            let text = match self.outline.nodes.get(name).cloned() {
                Some(span) => {
                    spans.push(span.clone());
                    format!("{name} = {}", self.carry(span)?)
                }
                None => self.carry(self.outline.groups[name].clone())?,
            };
            list.add(notes::TRAILER, text);
        }
        let mut symbols = Vec::new();
        for mut at in spans.into_iter().map(|span| Cursor::new(self.text, span)) {
            while at.token != Token::End {
                if at.token == Token::Global {
                    symbols.push(self.symbol_at(&at)?);
                }
                at.advance();
            }
        }
        Ok(symbols)
    }
}

/// What a token says, if it is a string.
fn text(quoted: &str) -> Option<String> {
    (quoted.len() > 1 && quoted.starts_with('"') && quoted.ends_with('"'))
        .then(|| String::from_utf8_lossy(&unescape(quoted)).into_owned())
}
