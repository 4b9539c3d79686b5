//! Parses what functions, variables and aliases say of themselves, up to their bodies.

use hashbrown::HashMap;
use strum::VariantNames;

use super::Reader;
use super::attributes::{Attributes, NoteList, fixes_frame};
use super::constant::is_value_word;
use super::keywords::VARIABLE_CLAUSES;
use crate::ir::{Linkage, Location, Notes, Symbol, Traits, Type, TypeKind};
use crate::llvm::lex::{Cursor, Fault, Id, Result, Span, Token, invalid, unmodelled};
use crate::llvm::notes;
use crate::llvm::types::{Shape, address_space};

pub(super) struct Header<'a> {
    pub symbol: Symbol,
    pub body: Body<'a>,
    pub notes: Notes,
    pub location: Option<Location>,
    /// Whether other modules can see the definition.
    pub is_exported: bool,
    /// Whether each module that needs the definition has it from elsewhere.
    is_redundant: bool,
    comdat: Option<String>,
}

pub(super) enum Body<'a> {
    Absent,
    Function(Box<Code<'a>>),
    /// The initializer.
    Variable(Span),
    Alias(Span),
    /// What cannot be modelled.
    Foreign(Box<Fault>),
}

pub(super) struct Code<'a> {
    pub params: Vec<Option<Id<'a>>>,
    pub blocks: Cursor<'a>,
    pub must_progress: bool,
    /// Its debug information.
    pub subprogram: Option<&'a str>,
}

/// Marks the definitions that no other module relies on. The linker takes or leaves a comdat as a
/// whole, so members that share one all stay.
pub(super) fn mark_discardable(headers: &mut [Header]) {
    let mut members: HashMap<String, usize> = HashMap::new();
    for comdat in headers.iter().filter_map(|header| header.comdat.clone()) {
        *members.entry(comdat).or_default() += 1;
    }
    for header in headers.iter_mut().filter(|header| header.is_redundant) {
        let is_alone = header.comdat.as_ref().is_none_or(|comdat| members[comdat] == 1);
        header.symbol.traits.set(Traits::DISCARDABLE, is_alone);
    }
}

fn is_prefix(word: &str) -> bool {
    matches!(word, "dso_local" | "dso_preemptable" | "default" | "hidden" | "protected")
        || matches!(word, "dllimport" | "dllexport" | "thread_local" | "externally_initialized")
        || is_unnamed(word)
}

fn is_unnamed(word: &str) -> bool {
    matches!(word, "unnamed_addr" | "local_unnamed_addr")
}

impl<'a> Reader<'a> {
    pub(super) fn header(&mut self, index: usize) -> Result<Header<'a>> {
        self.at = Cursor::new(self.text, self.outline.symbols[index].span.clone());
        let name = self.symbol_name(index).into_owned();
        let symbol =
            Symbol::new(self.graph.intern(&name), self.graph.types_mut().function(&[], None));
        let mut header = Header {
            symbol,
            body: Body::Absent,
            notes: Notes::NONE,
            location: None,
            is_exported: false,
            is_redundant: false,
            comdat: None,
        };
        let mut list = NoteList::default();
        let parsed = match self.at.token {
            Token::Global => self.global(&mut header, &mut list),
            _ => self.function_header(&mut header, &mut list),
        };
        match parsed {
            Err(fault) if fault.unmodelled => header.body = Body::Foreign(fault),
            _ => parsed?,
        }
        header.notes = list.intern(&mut self.graph);
        Ok(header)
    }

    /// The linkage and the words after it. Returns the linkage, if it is written.
    fn linkage(
        &mut self,
        header: &mut Header,
        list: &mut NoteList,
    ) -> Result<Option<&'static str>> {
        let linkage = Linkage::VARIANTS.iter().copied().find(|word| self.at.eat(word));
        let (mut prefix, mut space) = (Attributes::new(), 0);
        while is_prefix(self.at.text) || self.at.text == "addrspace" {
            match self.at.text {
                "addrspace" => space = address_space(&mut self.at)?,
                _ => prefix.push(self.attribute()?),
            }
        }
        let has = |word: &str| prefix.iter().any(|it| it.starts_with(word));
        let is_weak = matches!(linkage, Some("weak" | "linkonce" | "common" | "extern_weak"));
        header.symbol.traits.set(Traits::INTERPOSABLE, is_weak || has("externally_initialized"));
        header.symbol.traits.set(Traits::THREAD_LOCAL, has("thread_local"));
        header.symbol.pointer = self.graph.types_mut().intern(TypeKind::Pointer(space));
        header.is_exported = !matches!(linkage, Some("internal" | "private"));
        header.is_redundant =
            matches!(linkage, Some("linkonce" | "linkonce_odr" | "available_externally"));
        list.add(notes::LINKAGE, linkage.filter(|&it| it != "external").unwrap_or_default());
        list.add(notes::PREFIX, prefix.join(" "));
        Ok(linkage)
    }

    fn global(&mut self, header: &mut Header, list: &mut NoteList) -> Result<()> {
        self.at.advance();
        self.at.expect("=")?;
        let is_import = matches!(self.linkage(header, list)?, Some("external" | "extern_weak"));
        let (kind, kind_span) = (self.at.text, self.at.span());
        match kind {
            "global" | "constant" | "alias" | "ifunc" => self.at.advance(),
            _ => return self.at.expected("`global`, `constant` or `alias`"),
        };
        header.symbol.traits.set(Traits::CONSTANT, kind == "constant");
        let (start, ty) = (self.at.start(), self.types.parse(&mut self.at)?);
        let span = self.at.since(start);
        list.add(notes::TYPE, self.spelling(ty).unwrap_or_default());
        if kind == "ifunc" {
            header.symbol.ty = self.types.lower(self.graph.types_mut(), ty, &span)?;
            return unmodelled(kind_span, "`ifunc`");
        } else if kind == "alias" {
            header.symbol.ty = self.types.lower(self.graph.types_mut(), ty, &span)?;
            self.at.expect(",")?;
            header.body = Body::Alias(self.skip_item());
            header.symbol.pointer =
                self.aliased_pointer(&header.body)?.unwrap_or(header.symbol.pointer);
        } else {
            header.symbol.ty = self.types.lower_data(self.graph.types_mut(), ty, &span)?;
            if !is_import {
                header.body = Body::Variable(self.skip_item());
            }
        }
        let (mut suffix, mut attached) = (Vec::new(), Vec::new());
        while self.at.eat(",") {
            if self.at.eat("align") {
                header.symbol.align = self.alignment()?;
            } else if self.at.token == Token::Metadata {
                let (start, kind) = (self.at.start(), self.at.advance());
                self.at.skip_metadata()?;
                if kind != "!dbg" {
                    attached.push(self.carry(self.at.since(start))?);
                }
            } else {
                self.note_comdat(header)?;
                self.check_keyword(|word| VARIABLE_CLAUSES.contains(&word))?;
                let item = self.skip_item();
                suffix.push(self.carry(item)?);
            }
        }
        list.add(notes::SUFFIX, suffix.join(", "));
        list.add(notes::ATTACHED, attached.join(", "));
        if self.at.token == Token::Group {
            list.add_group(&*self.function_attributes()?, 0);
        }
        self.expect_end()
    }

    /// Notes the group that a `comdat` or `comdat($name)` at the cursor names.
    fn note_comdat(&self, header: &mut Header) -> Result<()> {
        if self.at.text == "comdat" {
            let next = self.at.ahead();
            let id = if next.text == "(" { Some(next.ahead()) } else { None };
            header.comdat = Some(match id.filter(|at| at.token == Token::Comdat) {
                Some(at) => match at.id()? {
                    Id::Name(name) => name.into_owned(),
                    Id::Number(number) => number.to_string(),
                },
                None => self.graph.text(header.symbol.name).to_owned(),
            });
        }
        Ok(())
    }

    /// The type that is written before the target of an alias. An expression has none.
    fn aliased_pointer(&mut self, body: &Body) -> Result<Option<Type>> {
        let Body::Alias(span) = body else { return Ok(None) };
        let resume = std::mem::replace(&mut self.at, Cursor::new(self.text, span.clone()));
        let ty = (!is_value_word(self.at.text)).then(|| self.data_type()).transpose()?;
        self.at = resume;
        match ty {
            Some(ty) if !self.graph.types().is_pointer(ty) => {
                invalid(span.clone(), "an alias must stand for an address")
            }
            _ => Ok(ty),
        }
    }

    /// Skips to the next comma outside brackets.
    fn skip_item(&mut self) -> Span {
        let start = self.at.start();
        while !matches!(self.at.token, Token::End | Token::Group) && self.at.text != "," {
            self.at.skip_tree();
        }
        self.at.since(start)
    }

    fn function_header(&mut self, header: &mut Header<'a>, list: &mut NoteList) -> Result<()> {
        let is_definition = self.at.advance() == "define";
        while self.at.token == Token::Metadata {
            self.at.advance();
            self.at.skip_metadata()?;
        }
        self.linkage(header, list)?;
        header.is_exported &= is_definition;
        let attributes = self.attributes()?;
        let (start, result) = (self.at.start(), self.types.parse(&mut self.at)?);
        self.note_result(list, &attributes, result);
        header.symbol.traits.set(Traits::ALLOCATES, attributes.iter().any(|it| it == "noalias"));
        self.at.take(Token::Global, "the function's name")?;
        self.at.expect("(")?;
        let (mut params, mut types, mut variadic) = (Vec::new(), Vec::new(), false);
        while self.at.has_item(params.is_empty(), ")")? {
            if self.at.eat("...") {
                variadic = self.at.expect(")").map(|()| true)?;
                break;
            }
            let (ty, attributes) = (self.types.parse(&mut self.at)?, self.attributes()?);
            self.note_param(list, params.len(), ty, &attributes);
            if attributes.iter().any(|it| fixes_frame(it)) {
                header.symbol.traits |= Traits::FIXED_FRAME;
            }
            let is_named = self.at.token == Token::Local;
            params.push(is_named.then(|| self.at.take_id(Token::Local, "a name")).transpose()?);
            types.push(ty);
        }
        let ty = self.types.intern(Shape::Function(result, types, variadic));
        header.symbol.ty = self.types.lower(self.graph.types_mut(), ty, &self.at.since(start))?;
        if is_unnamed(self.at.text) {
            list.add(notes::UNNAMED, self.at.advance().to_owned());
        }
        let space = address_space(&mut self.at)?;
        header.symbol.pointer = self.graph.types_mut().intern(TypeKind::Pointer(space));
        let group = self.function_attributes()?;
        list.add_group(&group, params.len());
        header.symbol.traits |= group.traits;
        let subprogram = self.clauses(header, list)?;
        if !is_definition {
            return self.expect_end();
        }
        self.at.expect("{")?;
        let code = Code {
            params,
            blocks: self.at.clone(),
            must_progress: group.must_progress,
            subprogram,
        };
        header.body = Body::Function(Box::new(code));
        Ok(())
    }

    /// What stands between a function's attributes and its body. Returns its debug information.
    fn clauses(&mut self, header: &mut Header, list: &mut NoteList) -> Result<Option<&'a str>> {
        let (mut suffix, mut attached, mut subprogram) = (Vec::new(), Vec::new(), None);
        loop {
            let (span, word) = (self.at.span(), self.at.text);
            match word {
                "align" => {
                    self.at.advance();
                    header.symbol.align = self.alignment()?;
                }
                "comdat" => {
                    self.note_comdat(header)?;
                    suffix.push(self.attribute()?.into_owned());
                }
                "section" | "partition" | "gc" => {
                    self.at.advance();
                    let text = format!("{word} {}", self.at.take(Token::String, "a string")?);
                    if word == "gc" { attached.push(text) } else { suffix.push(text) }
                }
                "prefix" | "prologue" => return unmodelled(span, format_args!("{word} data")),
                // It matters only to landing pads, and a function with those is foreign.
                "personality" => {
                    while !matches!(self.at.token, Token::Metadata | Token::End)
                        && self.at.text != "{"
                    {
                        self.at.skip_tree();
                    }
                }
                _ if self.at.token == Token::Metadata => {
                    self.at.advance();
                    let node = self.at.text;
                    self.at.skip_metadata()?;
                    match word {
                        "!dbg" => (header.location, subprogram) = (self.location(node), Some(node)),
                        "!prof" => {}
                        _ => attached.push(self.carry(self.at.since(span.start))?),
                    }
                }
                _ => break,
            }
        }
        list.add(notes::SUFFIX, suffix.join(" "));
        list.add(notes::ATTACHED, attached.join(" "));
        Ok(subprogram)
    }
}
