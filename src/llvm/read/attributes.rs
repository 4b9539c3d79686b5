//! Parses the attributes of functions, calls and parameters, into notes and traits.

use std::borrow::Cow;
use std::rc::Rc;

use super::Reader;
use super::constant::is_value_word;
use super::keywords::is_attribute;
use super::opcodes::is_opcode;
use crate::ir::{Graph, Notes, Traits};
use crate::llvm::lex::{Cursor, Result, Token, invalid};
use crate::llvm::notes;
use crate::llvm::types::{Ty, is_type_word};

/// Attributes, each as it is spelled.
pub(super) type Attributes<'a> = Vec<Cow<'a, str>>;

/// The attributes of a function or a call as a whole.
#[derive(Default)]
pub(super) struct Group {
    /// As they stand in an attribute group.
    text: String,
    pub traits: Traits,
    pub must_progress: bool,
    names_parameters: bool,
}

/// Notes in the making. Empty texts are left out.
#[derive(Default)]
pub(super) struct NoteList<'a>(Vec<(Cow<'static, str>, Cow<'a, str>)>);

impl<'a> NoteList<'a> {
    pub fn add(&mut self, key: impl Into<Cow<'static, str>>, text: impl Into<Cow<'a, str>>) {
        let text = text.into();
        if !text.is_empty() {
            self.0.push((key.into(), text));
        }
    }

    pub fn add_group(&mut self, group: &Group, arity: usize) {
        self.add(notes::ATTRIBUTES, group.text.clone());
        if group.names_parameters {
            self.add(notes::ARITY, arity.to_string());
        }
    }

    pub fn intern(&self, graph: &mut Graph) -> Notes {
        let pairs: Vec<(&str, &str)> = self.0.iter().map(|(key, text)| (&**key, &**text)).collect();
        graph.intern_notes(&pairs)
    }
}

/// Whether the callee gets a copy of what the parameter points to, or another piece of a frame.
pub(super) fn fixes_frame(attribute: &str) -> bool {
    ["byval", "inalloca", "preallocated", "swifterror"].iter().any(|it| attribute.starts_with(it))
}

fn is_convention(word: &str) -> bool {
    word.ends_with("cc")
        || ["cc ", "spir_", "ptx_", "amdgpu_", "aarch64_", "riscv_"]
            .iter()
            .any(|it| word.starts_with(it))
}

/// The words of a function's header that are not attributes.
fn is_clause(word: &str) -> bool {
    matches!(word, "section" | "partition" | "comdat" | "align" | "gc" | "prefix" | "prologue")
        || matches!(word, "personality" | "uselistorder")
}

impl<'a> Reader<'a> {
    /// One attribute: `word`, `word(...)`, `word 8`, `word=8`, `"key"` or `"key"="value"`.
    pub(super) fn attribute(&mut self) -> Result<Cow<'a, str>> {
        let start = self.at.start();
        let word = self.at.advance();
        if self.at.text == "(" || matches!(word, "align" | "cc") && self.at.token == Token::Integer
        {
            self.at.skip_tree();
        } else if self.at.eat("=") {
            self.at.advance();
        } else {
            return Ok(word.into());
        }
        self.carry(self.at.since(start)).map(Cow::Owned)
    }

    /// The attributes up to the next type, value or name.
    pub(super) fn attributes(&mut self) -> Result<Attributes<'a>> {
        let mut attributes = Vec::new();
        loop {
            let word = self.at.text;
            let goes_on = match self.at.token {
                Token::String => true,
                Token::Word => word == "noundef" || !(is_type_word(word) || is_value_word(word)),
                _ => false,
            };
            if !goes_on {
                return Ok(attributes);
            }
            attributes.push(self.known_attribute()?);
        }
    }

    fn known_attribute(&mut self) -> Result<Cow<'a, str>> {
        if self.at.token == Token::Word {
            self.check_keyword(|word| is_attribute(word) || is_convention(word))?;
        }
        self.attribute()
    }

    /// Notes the calling convention and the result's attributes, which come in one list.
    pub(super) fn note_result(&self, list: &mut NoteList, attributes: &Attributes, result: Ty) {
        let part = |convention: bool| {
            let chosen = attributes.iter().filter(|it| is_convention(it) == convention);
            chosen.map(|it| &**it).collect::<Vec<_>>().join(" ")
        };
        list.add(notes::CONVENTION, part(true));
        list.add(notes::RESULT, part(false));
        if let Some(spelling) = self.spelling(result) {
            list.add(notes::RESULT_TYPE, spelling);
        }
    }

    pub(super) fn note_param(
        &mut self,
        list: &mut NoteList,
        index: usize,
        ty: Ty,
        attributes: &Attributes,
    ) {
        if !attributes.is_empty() {
            list.add(format!("{}.{index}", notes::PARAM), attributes.join(" "));
        }
        let copied = attributes.iter().find_map(|it| it.strip_prefix("byval("));
        if let Some(ty) = copied.and_then(|text| self.types.parse(&mut Cursor::over(text)).ok())
            && let Ok(ty) = self.types.lower_data(self.graph.types_mut(), ty, &(0..0))
        {
            let bytes = self.graph.types().size(ty).to_string();
            list.add(format!("{}.{index}.{}", notes::PARAM, notes::BYVAL), bytes);
        }
        if let Some(spelling) = self.spelling(ty) {
            list.add(format!("{}.{index}.{}", notes::PARAM, notes::TYPE), spelling);
        }
    }

    /// How `ty` is spelled, if the graph's type does not tell.
    pub(super) fn spelling(&self, ty: Ty) -> Option<String> {
        let text = self.types.typed.then(|| self.types.display(ty).to_string())?;
        (text.contains('*') && text != "i8*").then_some(text)
    }

    /// The attributes after the parameters of a function or the arguments of a call.
    pub(super) fn function_attributes(&mut self) -> Result<Rc<Group>> {
        let mut parts = Vec::new();
        let mut inline = Attributes::new();
        loop {
            match (self.at.token, self.at.text) {
                (Token::Group, _) => parts.push(self.group()?),
                (Token::Word, word) if is_opcode(word) || is_clause(word) || word == "to" => break,
                // After a call, this is more likely meant as the next instruction.
                (Token::Word, word) if !is_attribute(word) && self.starts_line() => break,
                (Token::Word | Token::String, _) => inline.push(self.known_attribute()?),
                _ => break,
            }
        }
        if let ([group], []) = (&parts[..], &inline[..]) {
            return Ok(group.1.clone());
        }
        inline.extend(parts.iter().flat_map(|part| part.0.iter().cloned()));
        Ok(Rc::new(Group::of(&inline)))
    }

    fn starts_line(&self) -> bool {
        self.text[self.at.previous_end..self.at.start()].contains(['\n', '\r'])
    }

    fn group(&mut self) -> Result<(Rc<Attributes<'a>>, Rc<Group>)> {
        let (span, name) = (self.at.span(), self.at.advance());
        if let Some(known) = self.groups.get(name) {
            return Ok(known.clone());
        }
        let Some(definition) = self.outline.groups.get(name).cloned() else {
            return invalid(span, format_args!("the attribute group `{name}` is not defined"));
        };
        let resume =
            std::mem::replace(&mut self.at, Cursor::new(self.text, definition).ahead().ahead());
        self.at.expect("=")?;
        self.at.expect("{")?;
        let mut attributes = Attributes::new();
        while matches!(self.at.token, Token::Word | Token::String) {
            attributes.push(self.known_attribute()?);
        }
        self.at.expect("}")?;
        self.expect_end()?;
        self.at = resume;
        let group = Rc::new(Group::of(&attributes));
        Ok(self.groups.entry(name).or_insert((Rc::new(attributes), group)).clone())
    }
}

impl Group {
    fn of(attributes: &Attributes) -> Group {
        let has = |word: &str| attributes.iter().any(|it| it == word);
        let mut traits =
            Effects::of(attributes).traits(has("willreturn") && has("nounwind"), has("nosync"));
        traits.set(Traits::NO_INLINE, has("noinline") || has("noduplicate"));
        traits.set(Traits::ALWAYS_INLINE, has("alwaysinline"));
        traits.set(Traits::RETURNS_TWICE, has("returns_twice"));
        // The assembly of a naked function takes parameters and gives a result, which the IR hides.
        traits.set(Traits::FIXED_FRAME | Traits::INTERPOSABLE, has("naked"));
        let spelled = attributes.iter().map(|it| match it.strip_prefix("alignstack(") {
            Some(bytes) => format!("alignstack={}", bytes.trim_end_matches(')')).into(),
            None => Cow::Borrowed(&**it),
        });
        Group {
            text: spelled.collect::<Vec<_>>().join(" "),
            traits,
            must_progress: has("mustprogress") || has("willreturn"),
            names_parameters: attributes.iter().any(|it| notes::names_parameters(it)),
        }
    }
}

/// Whether a function reads and whether it writes.
#[derive(Clone, Copy)]
struct Touch {
    reads: bool,
    writes: bool,
}

/// What a function does to the memory that the program can reach, and to the rest.
struct Effects {
    reachable: Touch,
    hidden: Touch,
}

impl Effects {
    fn of(attributes: &Attributes) -> Effects {
        let touch =
            |mode: &str| Touch { reads: mode.contains("read"), writes: mode.contains("write") };
        let has = |word: &str| attributes.iter().any(|it| it == word);
        if let Some(list) = attributes.iter().find_map(|it| it.strip_prefix("memory(")) {
            let (mut reachable, mut hidden) = (String::new(), "");
            for part in list.split(',') {
                match part.split_once(':') {
                    Some((place, mode)) if place.trim() == "inaccessiblemem" => hidden = mode,
                    Some((_, mode)) => reachable += mode,
                    None => (reachable, hidden) = (part.to_owned(), part),
                }
            }
            return Effects { reachable: touch(&reachable), hidden: touch(hidden) };
        }
        let mode = Touch {
            reads: !(has("readnone") || has("writeonly")),
            writes: !(has("readnone") || has("readonly")),
        };
        Effects {
            reachable: if has("inaccessiblememonly") { touch("") } else { mode },
            hidden: if has("argmemonly") { touch("") } else { mode },
        }
    }

    fn traits(&self, returns: bool, is_unsynchronized: bool) -> Traits {
        let Effects { reachable, hidden } = *self;
        let no_io = returns && !hidden.writes && (is_unsynchronized || !reachable.writes);
        let mut traits = Traits::empty();
        traits.set(Traits::NO_IO, no_io);
        traits.set(Traits::NO_WRITE, !reachable.writes);
        // A call that reads hidden memory must stay on one of the two states.
        traits.set(Traits::NO_READ, !(reachable.reads || no_io && hidden.reads));
        traits
    }
}
