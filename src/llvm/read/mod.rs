//! From LLVM's text to a graph.
//!
//! The module is outlined, the symbols' headers are parsed, and their nodes are placed. Then each
//! function in turn is parsed into blocks, has its stack slots promoted and its blocks arranged
//! into branches and loops, and is built.

mod attributes;
mod call;
mod cfg;
mod constant;
mod construct;
mod function;
mod instruction;
mod keywords;
mod ladder;
mod lifetime;
mod link;
mod loops;
mod metadata;
mod omissions;
mod opcodes;
mod open;
mod promote;
mod records;
mod share;
mod structure;
mod switch;
mod symbol;
mod variables;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::rc::Rc;

use hashbrown::{HashMap, HashSet};

use self::attributes::{Attributes, Group, NoteList};
use self::constant::{Form, Term, is_value_word};
use self::function::{Parsed, Parser};
use self::link::Addresses;
use self::loops::Loops;
use self::symbol::{Body, Code, Header};
use super::lex::{Cursor, Fault, Id, Result, Token, invalid, unmodelled};
use super::link::link as link_texts;
use super::notes;
use super::outline::Outline;
use super::types::TypeTable;
use crate::Diagnostic;
use crate::ir::limits::{INPUT_BYTES, REGION_DEPTH};
use crate::ir::{
    Flags, Graph, Layout, Node, NodeKind, Op, Region, SourceLine, Traits, Type, Value, Values,
    with_source_names,
};

/// A module that has been read.
#[derive(Debug)]
#[non_exhaustive]
pub struct Module {
    /// The program.
    pub graph: Graph,
    /// One for each definition that cannot be modelled and each attribute that is not known. Both
    /// are carried along as they are.
    pub warnings: Vec<Diagnostic>,
}

/// What a program is read for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Purpose {
    /// To be written out again, so all that it may do is kept.
    #[default]
    Optimize,
    /// For the interpreter or a back end. Nothing is caught there, so the code for unwinding is
    /// left out. Functions get a note of the structs that they take and give.
    Execute,
    /// For [`prove::check`](crate::prove::check). The promises that a graph has no place for, such
    /// as `!range`, leave notes.
    Compare,
}

/// Reads the textual IR of LLVM 14 or later. `file` names the text in messages.
pub fn read(file: &str, text: &str) -> std::result::Result<Module, Box<Diagnostic>> {
    read_all(&[(file, text)], Purpose::Optimize)
}

/// Reads several files, each a name and a text, and links them. A symbol that none defines stays an
/// import; one that two define is an error.
pub fn read_all(
    files: &[(&str, &str)],
    purpose: Purpose,
) -> std::result::Result<Module, Box<Diagnostic>> {
    let in_file = |index: usize, span, message| {
        let (name, text) = files.get(index).copied().unwrap_or_default();
        Diagnostic::new(name, text, span, with_source_names(message))
    };
    if files.iter().map(|file| file.1.len()).sum::<usize>() > INPUT_BYTES {
        return Err(Diagnostic::new(
            files[0].0,
            "",
            0..0,
            "the input is longer than the limit of 1 GiB",
        ));
    }
    let linked = (files.len() != 1).then(|| link_texts(files)).transpose();
    let linked = linked.map_err(|(file, fault)| in_file(file, fault.span, fault.message))?;
    let locate = |fault: Box<Fault>| {
        let Fault { span, message, .. } = *fault;
        let (file, span) = linked.as_ref().map_or((0, span.clone()), |it| it.origin(span));
        in_file(file, span, message)
    };
    let text = linked.as_ref().map_or_else(|| files[0].1, |it| &it.text);
    let mut reader = Reader::new(text, purpose).map_err(locate)?;
    reader.read_module().map_err(locate)?;
    let warning = |(fault, line): (Fault, Option<SourceLine>)| {
        locate(fault.into()).compiled_from(line.map(|it| it.to_string()))
    };
    Ok(Module { warnings: reader.warnings.into_iter().map(warning).collect(), graph: reader.graph })
}

struct Reader<'a> {
    text: &'a str,
    purpose: Purpose,
    at: Cursor<'a>,
    outline: Outline<'a>,
    graph: Graph,
    types: TypeTable,
    /// For each symbol, the type of its address.
    pointers: Vec<Type>,
    /// For each symbol, what its header says.
    traits: Vec<Traits>,
    groups: HashMap<&'a str, (Rc<Attributes<'a>>, Rc<Group>)>,
    metadata: metadata::Metadata<'a>,
    dialect: BTreeSet<&'static str>,
    /// Each with the source of what it is about, if that is known.
    warnings: Vec<(Fault, Option<SourceLine>)>,
    /// The attributes that have earned a warning.
    novelties: HashSet<&'a str>,
}

impl<'a> Reader<'a> {
    fn new(text: &'a str, purpose: Purpose) -> Result<Self> {
        let outline = Outline::of(text)?;
        let layout =
            outline.layout.clone().map(|span| layout(Cursor::new(text, span))).transpose()?;
        Ok(Reader {
            text,
            purpose,
            at: Cursor::over(""),
            outline,
            graph: Graph::new(layout.unwrap_or_default()),
            types: TypeTable::default(),
            pointers: Vec::new(),
            traits: Vec::new(),
            groups: HashMap::new(),
            metadata: metadata::Metadata::default(),
            dialect: BTreeSet::new(),
            warnings: Vec::new(),
            novelties: HashSet::new(),
        })
    }

    fn read_module(&mut self) -> Result<()> {
        let mut list = NoteList::default();
        for span in self.outline.headers.clone() {
            check_header(Cursor::new(self.text, span.clone()))?;
            list.add(notes::HEADER, self.carry(span)?);
        }
        for span in self.outline.types.clone() {
            self.at = Cursor::new(self.text, span.clone());
            self.types.define(&mut self.at)?;
            self.expect_end()?;
            list.add(notes::TYPE, self.carry(span)?);
        }
        let count = self.outline.symbols.len();
        let mut headers = (0..count).map(|index| self.header(index)).collect::<Result<Vec<_>>>()?;
        symbol::mark_discardable(&mut headers);
        (self.pointers, self.traits) =
            headers.iter().map(|it| (it.symbol.pointer, it.symbol.traits)).unzip();
        let mentions: Vec<Vec<usize>> = (0..count).map(|index| self.mentions(index)).collect();
        let mut addresses =
            Addresses::new(&mut self.graph, &mentions, &self.pointers, |graph, region, index| {
                add_node(graph, region, &headers[index])
            });
        let mut is_exported = Vec::with_capacity(count);
        for (index, header) in headers.into_iter().enumerate() {
            is_exported.push(header.is_exported && !matches!(header.body, Body::Absent));
            match self.fill(&mut addresses, index, header.body) {
                Err(fault) if fault.unmodelled => {
                    self.make_foreign(&mut addresses, index, &mentions[index], *fault)?;
                }
                filled => filled?,
            }
        }
        for symbol in self.note_metadata(&mut list)? {
            is_exported[symbol] = true;
            let symbol = self.graph.symbol_mut(addresses.node(symbol));
            symbol.expect("the node is a symbol's").traits.remove(Traits::DISCARDABLE);
        }
        self.export(&mut addresses, &is_exported);
        self.dialect.insert(if self.types.typed { notes::TYPED_POINTERS } else { "ptr" });
        list.add(notes::DIALECT, Vec::from_iter(self.dialect.iter().copied()).join(" "));
        if self.outline.layout.is_none() {
            list.add(notes::LAYOUT, "unstated");
        }
        let notes = list.intern(&mut self.graph);
        self.graph.set_module_notes(notes);
        Ok(())
    }

    /// The symbols that a symbol refers to, each once. Unknown names are reported where they stand.
    fn mentions(&self, index: usize) -> Vec<usize> {
        let ids = self.outline.symbols[index].mentions.iter();
        let mut symbols: Vec<usize> =
            ids.filter_map(|id| self.outline.symbol_index.get(id).copied()).collect();
        symbols.sort_unstable();
        symbols.dedup();
        symbols
    }

    /// Exports symbols, and removes the declarations of intrinsics that became operations.
    fn export(&mut self, addresses: &mut Addresses, is_exported: &[bool]) {
        let root = self.graph.root();
        for (index, &is_exported) in is_exported.iter().enumerate() {
            let node = addresses.node(index);
            if is_exported {
                let address = addresses.address(&mut self.graph, index, root);
                self.graph.push_result(root, address);
            } else if self.symbol_name(index).starts_with("llvm.")
                && self.graph.users(self.graph.output(node, 0)).is_empty()
            {
                self.graph.remove_node(node);
            }
        }
    }

    fn fill(&mut self, addresses: &mut Addresses, index: usize, body: Body<'a>) -> Result<()> {
        let node = addresses.node(index);
        let symbol = self.graph.symbol(node).expect("the node is a symbol's");
        let (span, ty, is_alias) = match body {
            Body::Absent => return Ok(()),
            Body::Foreign(fault) => return Err(fault),
            Body::Function(code) => return self.function(addresses, index, *code),
            Body::Variable(span) => (span, symbol.ty, false),
            Body::Alias(span) => (span, symbol.pointer, true),
        };
        self.at = Cursor::new(self.text, span);
        if is_alias && !is_value_word(self.at.text) {
            self.data_type()?;
        }
        let term = self.constant(ty, 0)?;
        self.expect_end()?;
        let value = initializer(&mut self.graph, addresses, &mut HashMap::new(), node, term)?;
        self.graph.push_result(self.graph.body(node), value);
        Ok(())
    }

    fn function(&mut self, addresses: &mut Addresses, index: usize, code: Code<'a>) -> Result<()> {
        let lambda = addresses.node(index);
        if let (Some(subprogram), Purpose::Execute) = (code.subprogram, self.purpose) {
            self.note_records(lambda, subprogram);
        }
        let ty = self.graph.symbol(lambda).expect("the node is a lambda").ty;
        let signature = self.graph.types().signature(ty).expect("it has a signature").clone();
        self.at = code.blocks;
        let is_recursive = self.graph.parent(lambda) != self.graph.root();
        let Parsed { mut function, mut flow, traits, resumes, omissions } =
            Parser::parse(self, &signature, code.params, is_recursive)?;
        if let Some(span) = self.outline.addressed.get(&self.outline.symbols[index].id) {
            return unmodelled(span.clone(), "`blockaddress`");
        }
        let (symbols, graph) = (self.mentions(index).len(), &mut self.graph);
        graph.symbol_mut(lambda).expect("the node is a lambda").traits |= traits;
        let notes = omissions::noted(graph, graph.notes(lambda), &omissions);
        graph.set_notes(lambda, notes);
        // After a second return from `setjmp`, only memory holds what was written since the first.
        if !resumes {
            promote::promote(graph, &mut function);
        }
        let rungs = ladder::rungs(&function, &flow, symbols);
        if rungs.is_some() {
            ladder::skip_empty_blocks(&mut function, &flow);
        }
        if switch::split_wide(graph.types_mut(), &mut function, symbols) || rungs.is_some() {
            flow = function.flow();
        }
        let loops = Loops::find(graph, &mut function, flow);
        share::share_phis(&mut function, &loops.flow, &loops.is_header);
        let Ok(sequences) = structure::structure(graph.types_mut(), &mut function, loops, rungs)
        else {
            let start = self.outline.symbols[index].span.start;
            let problem =
                format!("this function's branches and loops nest more than {REGION_DEPTH} deep");
            return invalid(start..start + "define".len(), problem);
        };
        construct::construct(graph, addresses, lambda, function, &sequences, code.must_progress)
    }

    /// Keeps a symbol as text. A definition of the user's own earns a warning.
    fn make_foreign(
        &mut self,
        addresses: &mut Addresses,
        index: usize,
        mentions: &[usize],
        mut fault: Fault,
    ) -> Result<()> {
        let text = self.carry(self.outline.symbols[index].span.clone())?;
        let old = addresses.node(index);
        let mut symbol = self.graph.symbol(old).expect("the node is a symbol's").clone();
        symbol.traits |= Traits::FIXED_FRAME;
        let (region, location) = (self.graph.parent(old), self.graph.location(old));
        let mut list = NoteList::default();
        for (key, spelling) in
            self.graph.read_notes(self.graph.notes(old)).filter(|it| it.0.ends_with(notes::TYPE))
        {
            list.add(key.to_owned(), spelling.to_owned());
        }
        list.add(notes::TEXT, &*text);
        let node = self.graph.add_symbol(region, NodeKind::Foreign, symbol);
        addresses.replace(&mut self.graph, index, node);
        let notes = list.intern(&mut self.graph);
        self.graph.set_notes(node, notes);
        self.graph.set_location(node, location);
        for &used in mentions {
            let address = addresses.address(&mut self.graph, used, region);
            self.graph.push_input(node, address);
        }
        // A table of labels is covered by the warning about their function.
        let is_table = text.starts_with('@') && fault.message == "`blockaddress`";
        let is_library = location.is_some_and(|it| self.graph.is_in_library(it));
        if !(text.starts_with("declare") || is_table || is_library) {
            let name = self.symbol_name(index);
            fault.message = format!(
                "`{name}` uses {}, which rivus cannot model; it is left as it is",
                in_source_words(&fault.message)
            );
            self.warnings.push((fault, self.graph.source_line(node)));
        }
        Ok(())
    }

    fn symbol_at(&self, at: &Cursor<'a>) -> Result<usize> {
        match self.outline.symbol_index.get(&at.id()?) {
            Some(&index) => Ok(index),
            None => invalid(at.span(), "there is no function or variable of this name"),
        }
    }

    /// A symbol with only a number gets a name, because removing others would change the number.
    fn symbol_name(&self, index: usize) -> Cow<'a, str> {
        match &self.outline.symbols[index].id {
            Id::Name(name) => name.clone(),
            Id::Number(number) => {
                let mut name = format!("anon.{number}");
                while self.outline.symbol_index.contains_key(&Id::Name(name.clone().into())) {
                    name.push('_');
                }
                name.into()
            }
        }
    }

    /// Parses the type of a value.
    fn data_type(&mut self) -> Result<Type> {
        let (start, ty) = (self.at.start(), self.types.parse(&mut self.at)?);
        self.types.lower_data(self.graph.types_mut(), ty, &self.at.since(start))
    }

    fn flags(&mut self) -> Flags {
        let mut flags = Flags::empty();
        while let Some(&(_, flag)) = notes::FLAG_WORDS.iter().find(|it| it.0 == self.at.text) {
            self.at.advance();
            flags |= flag;
        }
        flags
    }

    fn note_flags(&mut self, op: &Op, flags: Flags) {
        if flags.intersects(notes::recent_flags(op)) {
            self.dialect.insert(op.name());
        }
    }

    /// The number after `align`.
    fn alignment(&mut self) -> Result<u32> {
        match (self.at.span(), self.at.parsed::<u64>("an alignment")?) {
            (_, bytes) if bytes.is_power_of_two() => Ok(capped_alignment(bytes)),
            (span, _) => invalid(span, "an alignment must be a power of two"),
        }
    }

    fn expect_end(&self) -> Result<()> {
        match self.at.token {
            Token::End => Ok(()),
            _ => self.at.expected("the end of the definition"),
        }
    }
}

/// LLVM allows 2^32, which a `u32` does not hold.
fn capped_alignment(bytes: u64) -> u32 {
    bytes.min(1 << (u32::BITS - 1)) as u32
}

/// What the source has written for an instruction that cannot be modelled.
fn in_source_words(construct: &str) -> &str {
    match construct {
        "`invoke`" | "`landingpad`" | "`resume`" => "exceptions",
        "`indirectbr`" | "`blockaddress`" => "a computed `goto`",
        "`callbr`" => "`asm goto`",
        _ => construct,
    }
}

fn layout(at: Cursor) -> Result<Layout> {
    let mut at = at.ahead().ahead();
    at.expect("=")?;
    let (span, text) = (at.span(), at.take(Token::String, "a data layout")?);
    if at.token != Token::End {
        return at.expected("a definition or a declaration");
    }
    text.trim_matches('"').parse().or_else(|error| invalid(span, error))
}

/// Checks the form of a line that is otherwise only carried along.
fn check_header(mut at: Cursor) -> Result<()> {
    let is_comdat = at.token == Token::Comdat;
    match at.advance() {
        "module" => at.expect("asm")?,
        "target" => at.expect("triple").and_then(|()| at.expect("="))?,
        _ => at.expect("=")?,
    }
    if is_comdat {
        at.expect("comdat")?;
        at.take(Token::Word, "a kind of comdat")?;
    } else {
        at.take(Token::String, "a string")?;
    }
    if at.token == Token::End { Ok(()) } else { at.expected("a definition or a declaration") }
}

fn add_node(graph: &mut Graph, region: Region, header: &Header) -> Node {
    let symbol = header.symbol.clone();
    let node = match header.body {
        Body::Function(_) => graph.add_lambda(region, symbol),
        Body::Variable(_) => graph.add_symbol(region, NodeKind::Delta, symbol),
        Body::Alias(_) => graph.add_symbol(region, NodeKind::Alias, symbol),
        Body::Absent | Body::Foreign(_) => graph.add_symbol(region, NodeKind::Import, symbol),
    };
    graph.set_notes(node, header.notes);
    graph.set_location(node, header.location);
    node
}

/// Builds `term` in the body of `owner`. `passed` has the addresses that are already there.
fn initializer(
    graph: &mut Graph,
    addresses: &mut Addresses,
    passed: &mut HashMap<usize, Value>,
    owner: Node,
    term: Term,
) -> Result<Value> {
    let region = graph.body(owner);
    match term.form {
        Form::Data(data) => Ok(graph.add_value(region, Op::Const(term.ty, data), &[])),
        Form::Symbol(index) => {
            Ok(*passed.entry(index).or_insert_with(|| addresses.pass(graph, index, owner)))
        }
        Form::Op(mut operation) => {
            let operands = std::mem::take(&mut operation.operands).into_iter();
            let operands = operands.map(|term| initializer(graph, addresses, passed, owner, term));
            let operands = operands.collect::<Result<Values>>()?;
            operation.add(graph, region, &operands, term.ty)
        }
    }
}
