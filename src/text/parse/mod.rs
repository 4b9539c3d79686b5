//! Reads a whole file, and the parts that every statement shares.
//!
//! The graph is built in one pass, so a label is defined before it is used. What typing cannot
//! refuse on the spot is left to the verifier, whose complaint is traced back to the statement.

mod op;
mod scope;
mod structure;
mod symbol;
mod types;

use std::borrow::Cow;

use hashbrown::HashMap;
use slotmap::SecondaryMap;

use super::VERSION;
use super::lex::{Cursor, Kind, Result, Token};
use crate::Diagnostic;
use crate::ir::{Graph, Layout, Location, Name, Node, Notes, Region, Router, Type, limits, verify};
use scope::Scope;

/// Reads and verifies the graph in `text`. Messages call it `file`.
pub fn parse(file: &str, text: &str) -> std::result::Result<Graph, Box<Diagnostic>> {
    Parser::new(file, text)?.module(false)
}

/// Like [`parse`], but a node that states no location gets its own place in `text`, so that later
/// errors can point there.
pub fn parse_with_locations(file: &str, text: &str) -> std::result::Result<Graph, Box<Diagnostic>> {
    Parser::new(file, text)?.module(true)
}

/// Adds the symbols of a valid `text` of rivus's own to `graph`, and gives them in order.
pub(crate) fn append(graph: &mut Graph, text: &str) -> Vec<Node> {
    let mut parser = Parser::new("rivus", text).expect("the text has a header");
    parser.region = graph.root();
    std::mem::swap(&mut parser.graph, graph);
    let mut symbols = Vec::new();
    while parser.tokens.next.kind != Kind::End {
        symbols.push(parser.symbol(|_| true).unwrap_or_else(|fault| panic!("{fault}")).1);
    }
    *graph = parser.graph;
    symbols
}

struct Parser<'a> {
    tokens: Cursor<'a>,
    graph: Graph,
    scope: Scope<'a>,
    router: Router,
    /// The region that statements add to, and how deep it lies.
    region: Region,
    depth: usize,
    named_types: HashMap<&'a str, Type>,
    symbol_types: HashMap<Name, Type>,
    /// The word that made each node.
    keywords: SecondaryMap<Node, Token<'a>>,
}

impl<'a> Parser<'a> {
    fn new(file: &'a str, text: &'a str) -> Result<Self> {
        if text.len() > limits::INPUT_BYTES {
            let message = format!("the file is longer than {} bytes", limits::INPUT_BYTES);
            return Err(Diagnostic::new(file, "", 0..0, message));
        }
        let mut tokens = Cursor::new(file, text);
        let graph = Graph::new(header(&mut tokens)?);
        Ok(Parser {
            tokens,
            region: graph.root(),
            graph,
            scope: Scope::default(),
            router: Router::default(),
            depth: 0,
            named_types: HashMap::new(),
            symbol_types: HashMap::new(),
            keywords: SecondaryMap::new(),
        })
    }

    fn module(mut self, with_locations: bool) -> Result<Graph> {
        let notes = self.notes()?;
        self.graph.set_module_notes(notes);
        while self.tokens.next.kind != Kind::End {
            if self.tokens.eat("type") {
                self.type_definition()?;
            } else if self.tokens.eat("export") {
                for address in self.commas(Self::labelled_value)? {
                    self.graph.push_result(self.region, address);
                }
            } else if self.tokens.at("phi") {
                self.phi()?;
            } else {
                self.symbol(|_| true)?;
            }
        }
        if let Err(error) = verify(&self.graph) {
            let at = error.node().and_then(|node| self.keywords.get(node).copied());
            let at = at.unwrap_or(self.tokens.next);
            return self.tokens.fail(at, format!("invalid `{}`: {}", at.text, error.problem()));
        }
        if with_locations {
            self.locate_nodes();
        }
        Ok(self.graph)
    }

    fn locate_nodes(&mut self) {
        let file = self.graph.intern(self.tokens.file);
        let mut keywords: Vec<_> = self.keywords.iter().map(|(n, word)| (word.start, n)).collect();
        keywords.sort_unstable();
        let (mut place, mut offset) = (Location { file, line: 1, column: 1 }, 0);
        for (start, node) in keywords {
            for c in self.tokens.source()[offset..start].chars() {
                place.line += u32::from(c == '\n');
                place.column = if c == '\n' { 1 } else { place.column + 1 };
            }
            offset = start;
            self.graph.set_location(node, self.graph.location(node).or(Some(place)));
        }
    }

    /// The notes and the location that end the head of the statement which `keyword` began.
    fn annotate(&mut self, node: Node, keyword: Token<'a>) -> Result<()> {
        self.keywords.insert(node, keyword);
        let notes = self.notes()?;
        self.graph.set_notes(node, notes);
        if self.tokens.eat("at") {
            let file = self.graph.intern(&self.tokens.string("a file's name in quotes")?);
            self.tokens.expect(":")?;
            let line = self.tokens.read("a line number")?;
            let column = if self.tokens.eat(":") { self.tokens.read("a column")? } else { 0 };
            self.graph.set_location(node, Some(Location { file, line, column }));
        }
        Ok(())
    }

    fn notes(&mut self) -> Result<Notes> {
        let mut pairs: Vec<(Cow<str>, Cow<str>)> = Vec::new();
        while self.tokens.next.kind == Kind::NoteKey {
            let key = self.tokens.advance();
            let key = self.tokens.name(key)?.unwrap_or_default();
            pairs.push((key, self.tokens.string("the note's text in quotes")?));
        }
        let pairs: Vec<(&str, &str)> = pairs.iter().map(|(key, text)| (&**key, &**text)).collect();
        Ok(self.graph.intern_notes(&pairs))
    }

    /// As many words as name members of the set `F`.
    fn words<F: bitflags::Flags>(&mut self) -> F {
        let member = |word: &str| {
            let is_lowercase = !word.bytes().any(|byte| byte.is_ascii_uppercase());
            let flag = F::FLAGS.iter().find(|flag| flag.name().eq_ignore_ascii_case(word));
            flag.filter(|_| is_lowercase).map(|flag| F::from_bits_retain(flag.value().bits()))
        };
        std::iter::from_fn(|| self.tokens.eat_word(member)).fold(F::empty(), F::union)
    }

    fn alignment(&mut self) -> Result<Option<u32>> {
        if !self.tokens.eat("align") {
            return Ok(None);
        }
        let token = self.tokens.next;
        match self.tokens.read::<u32>("an alignment in bytes")? {
            bytes if bytes.is_power_of_two() => Ok(Some(bytes)),
            _ => self.tokens.fail(token, "an alignment is a power of two"),
        }
    }

    /// One or more items with commas between them.
    fn commas<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.tokens.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// Any number of items between two brackets.
    fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.tokens.expect(open)?;
        let items = if self.tokens.at(close) { Vec::new() } else { self.commas(item)? };
        if self.tokens.eat(close) {
            Ok(items)
        } else {
            self.tokens.expected(&format!("`,` or `{close}`"))
        }
    }
}

const ROUND: [&str; 2] = ["(", ")"];
const SQUARE: [&str; 2] = ["[", "]"];

fn header(tokens: &mut Cursor) -> Result<Layout> {
    if !tokens.eat("rvsdg") {
        return tokens.expected(&format!("the version line `rvsdg {VERSION}`"));
    }
    let token = tokens.next;
    let version: u32 = tokens.read("a version number")?;
    if version != VERSION {
        return tokens.fail(token, format!("this rivus reads version {VERSION}, not {version}"));
    }
    if !tokens.eat("layout") {
        return Ok(Layout::default());
    }
    let token = tokens.next;
    let layout = tokens.string("a data layout in quotes")?.parse::<Layout>();
    layout.or_else(|error| tokens.fail(token, error.to_string()))
}
