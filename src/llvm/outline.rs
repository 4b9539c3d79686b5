//! The first look at a module: where each top-level entity is, and which symbols it mentions.
//!
//! LLVM lets anything be used before it is defined, so nothing can be parsed before this is known.

use hashbrown::HashMap;

use crate::ir::limits::TYPE_DEPTH;
use crate::llvm::lex::{Cursor, Id, Result, Span, Token, invalid};

#[derive(Default)]
pub(super) struct Outline<'a> {
    pub layout: Option<Span>,
    /// The source file's name, the triple, module assembly and comdats.
    pub headers: Vec<Span>,
    pub types: Vec<Span>,
    pub symbols: Vec<Entity<'a>>,
    pub symbol_index: HashMap<Id<'a>, usize>,
    /// The attribute groups, by their `#12`.
    pub groups: HashMap<&'a str, Span>,
    /// What stands after `!12 =`, by the `!12`.
    pub nodes: HashMap<&'a str, Span>,
    pub named_metadata: Vec<Span>,
    /// The functions whose blocks have their address taken, and where.
    pub addressed: HashMap<Id<'a>, Span>,
}

/// A function, variable or alias.
pub(super) struct Entity<'a> {
    pub span: Span,
    pub id: Id<'a>,
    pub mentions: Vec<Id<'a>>,
}

impl<'a> Outline<'a> {
    pub fn of(text: &'a str) -> Result<Self> {
        let (mut outline, mut at) = (Outline::default(), Cursor::over(text));
        while at.token != Token::End {
            if !starts_entity(&at) {
                return at.expected("a definition or a declaration");
            }
            let first = at.clone();
            let mentions = skip_entity(&mut at, &mut outline.addressed)?;
            outline.add(&first, at.since(first.start()), mentions)?;
        }
        Ok(outline)
    }

    fn add(&mut self, first: &Cursor<'a>, span: Span, mut mentions: Vec<Id<'a>>) -> Result<()> {
        let is_new = match (first.token, first.text) {
            (Token::Global, _) | (_, "define" | "declare") => {
                if mentions.is_empty() {
                    return invalid(first.span(), "this function has no name");
                }
                let id = mentions.remove(0);
                let earlier = self.symbol_index.insert(id.clone(), self.symbols.len());
                self.symbols.push(Entity { span, id, mentions });
                earlier.is_none()
            }
            (Token::Node, name) => {
                self.nodes.insert(name, first.ahead().span().end..span.end).is_none()
            }
            (_, "attributes") => self.groups.insert(first.ahead().text, span).is_none(),
            (_, "target") if first.ahead().text == "datalayout" => {
                self.layout.replace(span).is_none()
            }
            (Token::Summary, _) | (_, "uselistorder" | "uselistorder_bb") => true,
            (token, _) => {
                match token {
                    Token::Local => self.types.push(span),
                    Token::Metadata => self.named_metadata.push(span),
                    _ => self.headers.push(span),
                }
                true
            }
        };
        if is_new { Ok(()) } else { invalid(first.span(), "this is already defined") }
    }
}

fn starts_entity(at: &Cursor) -> bool {
    use Token::{Comdat, Global, Local, Metadata, Node, Summary, Word};
    match (at.token, at.text) {
        (Local | Global | Comdat | Node | Metadata | Summary, _) => at.ahead().text == "=",
        (Word, "target") => at.ahead().text != "(",
        (Word, "define" | "declare" | "attributes" | "source_filename" | "module") => true,
        (Word, "uselistorder" | "uselistorder_bb") => true,
        _ => false,
    }
}

/// Moves on to the next entity, and returns the symbols on the way.
fn skip_entity<'a>(
    at: &mut Cursor<'a>,
    addressed: &mut HashMap<Id<'a>, Span>,
) -> Result<Vec<Id<'a>>> {
    let (mut mentions, mut open) = (Vec::new(), Vec::new());
    if at.eat("attributes") && at.token != Token::Group {
        return at.expected("the number of an attribute group");
    }
    loop {
        match at.token {
            Token::Global => mentions.push(at.id()?),
            Token::Word if at.text == "blockaddress" => {
                let function = at.ahead().ahead().take_id(Token::Global, "a function")?;
                addressed.entry(function).or_insert(at.span());
            }
            // A constant and its type may each nest to the limit.
            Token::Open if open.len() > 4 * TYPE_DEPTH => {
                return invalid(at.span(), format_args!("this nests more than {TYPE_DEPTH} deep"));
            }
            Token::Open => open.push(closing(at.text)),
            Token::Close | Token::End | Token::Invalid => match open.pop() {
                Some(close) if close == at.text => {}
                Some(close) if at.token != Token::Invalid => {
                    return at.expected(format_args!("`{close}`"));
                }
                _ => return at.expected("LLVM IR"),
            },
            _ => {}
        }
        at.advance();
        if open.is_empty() && (at.token == Token::End || starts_entity(at)) {
            return Ok(mentions);
        }
    }
}

fn closing(open: &str) -> &'static str {
    match open {
        "(" => ")",
        "[" => "]",
        "{" => "}",
        _ => ">",
    }
}
