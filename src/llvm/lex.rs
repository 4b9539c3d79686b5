//! The tokens of LLVM's text, and a cursor over them.

use std::borrow::Cow;
use std::fmt::Display;
use std::ops::Range;
use std::str::FromStr;

use logos::{Lexer, Logos};

use super::quote::unescape;
use crate::diagnostic::excerpt;

pub(super) type Span = Range<usize>;
pub(super) type Result<T> = std::result::Result<T, Box<Fault>>;

/// A problem with a piece of the text.
#[derive(Clone, Debug)]
pub(super) struct Fault {
    pub span: Span,
    pub message: String,
    /// The text is valid, but the graph cannot model it. The message then names the construct.
    pub unmodelled: bool,
}

pub(super) fn invalid<T>(span: Span, message: impl Display) -> Result<T> {
    Err(Box::new(Fault { span, message: message.to_string(), unmodelled: false }))
}

pub(super) fn unmodelled<T>(span: Span, construct: impl Display) -> Result<T> {
    Err(Box::new(Fault { span, message: construct.to_string(), unmodelled: true }))
}

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[ \t\r\n\x0c]+")]
pub(super) enum Token {
    #[regex(r"%[-a-zA-Z$._0-9]+")]
    #[token("%\"", closing_quote)]
    Local,
    #[regex(r"@[-a-zA-Z$._0-9]+")]
    #[token("@\"", closing_quote)]
    Global,
    #[regex(r"\$[-a-zA-Z$._0-9]+")]
    #[token("$\"", closing_quote)]
    Comdat,
    /// `!12`.
    #[regex(r"![0-9]+")]
    Node,
    /// `!dbg`, `!DILocation`.
    #[regex(r"![-a-zA-Z$._\\][-a-zA-Z$._0-9\\]*")]
    Metadata,
    /// `#12`.
    #[regex(r"#[0-9]+")]
    Group,
    /// `#dbg_value`.
    #[regex(r"#dbg_[a-z_]+")]
    Record,
    /// `^12`.
    #[regex(r"\^[0-9]+")]
    Summary,
    #[regex(r"[-a-zA-Z$._0-9]+:")]
    Label,
    #[regex(r"[a-zA-Z_][a-zA-Z_0-9]*")]
    Word,
    #[regex(r"-?[0-9]+")]
    Integer,
    #[regex(r"[-+]?[0-9]+\.[0-9]*([eE][-+]?[0-9]+)?")]
    Decimal,
    #[regex(r"0x[KLMHR]?[0-9a-fA-F]+")]
    Hex,
    #[token("\"", closing_quote)]
    String,
    #[token("c\"", closing_quote)]
    Bytes,
    #[regex(r"[(\[{<]")]
    Open,
    #[regex(r"[)\]}>]")]
    Close,
    #[regex(r"[=,*!|:]|\.\.\.")]
    Mark,
    #[token(";", rest_of_line)]
    #[token("\u{feff}")]
    Comment,
    Invalid,
    End,
}

fn closing_quote(lexer: &mut Lexer<Token>) -> bool {
    lexer.remainder().find('"').map(|quote| lexer.bump(quote + 1)).is_some()
}

fn rest_of_line(lexer: &mut Lexer<Token>) {
    let rest = lexer.remainder();
    lexer.bump(rest.bytes().position(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(rest.len()));
}

/// What a value, block, type or symbol is called.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Id<'a> {
    Number(u32),
    Name(Cow<'a, str>),
}

/// A place in the text, with the token that starts there.
#[derive(Clone)]
pub(super) struct Cursor<'a> {
    lexer: Lexer<'a, Token>,
    pub token: Token,
    /// The token's text.
    pub text: &'a str,
    /// Where the token before it ends.
    pub previous_end: usize,
}

impl<'a> Cursor<'a> {
    /// A cursor over the part `span` of `text`.
    pub fn new(text: &'a str, span: Span) -> Self {
        let mut lexer = Token::lexer(&text[..span.end]);
        lexer.bump(span.start);
        let mut cursor = Cursor { lexer, token: Token::End, text: "", previous_end: 0 };
        cursor.advance();
        cursor
    }

    pub fn over(text: &'a str) -> Self {
        Cursor::new(text, 0..text.len())
    }

    pub fn span(&self) -> Span {
        match self.token {
            Token::End => self.previous_end..self.previous_end,
            _ => self.lexer.span(),
        }
    }

    /// How many bytes follow the token.
    pub fn remaining(&self) -> usize {
        self.lexer.remainder().len()
    }

    pub fn start(&self) -> usize {
        self.span().start
    }

    /// From `start` to the end of the last token that was taken.
    pub fn since(&self, start: usize) -> Span {
        start..self.previous_end.max(start)
    }

    /// Takes the token and returns its text.
    pub fn advance(&mut self) -> &'a str {
        if self.token != Token::End || self.previous_end == 0 {
            self.previous_end = self.lexer.span().end;
        }
        self.token = loop {
            match self.lexer.next() {
                Some(Ok(Token::Comment)) => {}
                Some(Ok(Token::String)) if self.lexer.remainder().starts_with(':') => {
                    self.lexer.bump(1);
                    break Token::Label;
                }
                Some(token) => break token.unwrap_or(Token::Invalid),
                None => break Token::End,
            }
        };
        let text = if self.token == Token::End { "" } else { self.lexer.slice() };
        std::mem::replace(&mut self.text, text)
    }

    /// The cursor one token further on.
    pub fn ahead(&self) -> Self {
        let mut next = self.clone();
        next.advance();
        next
    }

    /// Takes the token if it is spelled `text`.
    #[inline]
    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.text == text;
        if found {
            self.advance();
        }
        found
    }

    #[inline]
    pub fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { self.expected(format_args!("`{text}`")) }
    }

    /// Takes a token of this kind.
    pub fn take(&mut self, token: Token, what: &str) -> Result<&'a str> {
        if self.token == token { Ok(self.advance()) } else { self.expected(what) }
    }

    /// Takes the token if it spells a `T`.
    pub fn eat_parsed<T: FromStr>(&mut self) -> Option<T> {
        let value = self.text.parse().ok()?;
        self.advance();
        Some(value)
    }

    pub fn parsed<T: FromStr>(&mut self, what: &str) -> Result<T> {
        self.eat_parsed().map_or_else(|| self.expected(what), Ok)
    }

    /// Takes the comma before another item of a list, as opposed to one before an attachment.
    pub fn eat_item_comma(&mut self) -> bool {
        self.text == "," && self.ahead().token != Token::Metadata && self.eat(",")
    }

    /// Steps through a list that ends with `close`. `first` says that no item has been read.
    pub fn has_item(&mut self, first: bool, close: &str) -> Result<bool> {
        if self.eat(close) {
            Ok(false)
        } else if first || self.eat(",") {
            Ok(true)
        } else {
            self.expected(format_args!("`,` or `{close}`"))
        }
    }

    /// Takes a token or, if it opens a bracket, all up to the closing one.
    pub fn skip_tree(&mut self) {
        let mut depth = 0;
        loop {
            depth += i32::from(self.token == Token::Open) - i32::from(self.token == Token::Close);
            self.advance();
            if depth <= 0 || self.token == Token::End {
                return;
            }
        }
    }

    /// Takes `!12`, `!"text"`, `!{...}` or `!DIThing(...)`.
    pub fn skip_metadata(&mut self) -> Result<()> {
        match self.token {
            Token::Node => {}
            _ if self.token == Token::Metadata || self.text == "!" => drop(self.advance()),
            _ => return self.expected("metadata"),
        }
        self.skip_tree();
        Ok(())
    }

    /// The name in a token with a sigil, or in a label.
    pub fn id(&self) -> Result<Id<'a>> {
        let text = match self.token {
            Token::Label => &self.text[..self.text.len() - 1],
            _ => &self.text[1..],
        };
        if !text.starts_with('"') {
            return Ok(text.parse().map_or(Id::Name(text.into()), Id::Number));
        }
        match String::from_utf8(unescape(text)) {
            Ok(name) => Ok(Id::Name(name.into())),
            Err(_) => invalid(self.span(), "names that are not UTF-8 are not supported"),
        }
    }

    /// Takes a token of this kind and returns the name in it.
    pub fn take_id(&mut self, token: Token, what: &str) -> Result<Id<'a>> {
        let id = if self.token == token { self.id()? } else { return self.expected(what) };
        self.advance();
        Ok(id)
    }

    #[cold]
    pub fn expected<T>(&self, what: impl Display) -> Result<T> {
        invalid(self.span(), self.mismatch(&what))
    }

    fn mismatch(&self, what: &dyn Display) -> String {
        let shown = excerpt(self.text);
        let found = match self.token {
            Token::End => "nothing more".to_owned(),
            Token::Invalid if shown.ends_with('"') => "a quote that is never closed".to_owned(),
            Token::Invalid => format!("`{}`", shown.escape_debug()),
            _ => format!("`{}`", shown.split(char::is_control).next().unwrap_or_default()),
        };
        format!("expected {what}, found {found}")
    }
}
