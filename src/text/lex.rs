//! The tokens of the text, and a cursor over them.

use std::borrow::Cow;
use std::ops::Range;
use std::str::FromStr;

use logos::{Lexer, Logos};

use crate::Diagnostic;
use crate::diagnostic::excerpt;

pub(super) type Result<T> = std::result::Result<T, Box<Diagnostic>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Logos)]
#[logos(skip r"[\s\u{feff}]+")]
#[logos(skip(r";[^\r\n]*", allow_greedy = true))]
#[logos(subpattern string = r#""([^"\\\n]|\\[^\n])*""#)]
#[logos(subpattern name = r"([a-zA-Z0-9_.[^\x00-\x7f]]+|(?&string))")]
pub(super) enum Kind {
    #[regex(r"[a-zA-Z_][a-zA-Z0-9_.]*")]
    Word,
    /// What a value is called: `%` before a local one, `@` before the address of a symbol.
    #[regex(r"[%@](?&name)(#[0-9]+)?")]
    Label,
    #[regex(r"\$(?&name)(#[0-9]+)?")]
    TypeName,
    #[regex(r"!(?&name)")]
    NoteKey,
    #[regex(r"-?[0-9][0-9a-zA-Z.]*([+-][0-9]+)?")]
    Number,
    #[regex(r"(?&string)")]
    String,
    #[regex(r"[\[\](){}<>,:=]|->|\.\.\.")]
    Punctuation,
    Invalid,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
}

impl Token<'_> {
    fn span(self) -> Range<usize> {
        self.start..self.start + self.text.len()
    }
}

pub(super) struct Cursor<'a> {
    pub file: &'a str,
    pub next: Token<'a>,
    lexer: Lexer<'a, Kind>,
}

impl<'a> Cursor<'a> {
    pub fn new(file: &'a str, text: &'a str) -> Self {
        let next = Token { kind: Kind::End, text: "", start: 0 };
        let mut cursor = Cursor { file, next, lexer: Kind::lexer(text) };
        cursor.advance();
        cursor
    }

    pub fn source(&self) -> &'a str {
        self.lexer.source()
    }

    pub fn advance(&mut self) -> Token<'a> {
        let following = match self.lexer.next() {
            Some(kind) => Token {
                kind: kind.unwrap_or(Kind::Invalid),
                text: self.lexer.slice(),
                start: self.lexer.span().start,
            },
            None => Token { kind: Kind::End, text: "", start: self.next.span().end },
        };
        std::mem::replace(&mut self.next, following)
    }

    pub fn at(&self, text: &str) -> bool {
        self.next.text == text
    }

    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.at(text);
        if found {
            self.advance();
        }
        found
    }

    /// Takes the next token if it is a word that `read` knows.
    pub fn eat_word<T>(&mut self, read: impl FnOnce(&str) -> Option<T>) -> Option<T> {
        let found = read(Some(self.next).filter(|next| next.kind == Kind::Word)?.text)?;
        self.advance();
        Some(found)
    }

    pub fn expect(&mut self, text: &str) -> Result<Token<'a>> {
        if self.at(text) { Ok(self.advance()) } else { self.expected(&format!("`{text}`")) }
    }

    pub fn take(&mut self, kind: Kind, what: &str) -> Result<Token<'a>> {
        if self.next.kind == kind { Ok(self.advance()) } else { self.expected(what) }
    }

    /// Takes the next token, which must spell a `T`.
    pub fn read<T: FromStr>(&mut self, what: &str) -> Result<T> {
        let Ok(found) = self.next.text.parse() else { return self.expected(what) };
        self.advance();
        Ok(found)
    }

    pub fn string(&mut self, what: &str) -> Result<Cow<'a, str>> {
        let token = self.take(Kind::String, what)?;
        self.unquote(token, token.text)
    }

    /// The name in a token that has a sigil. A label that is only a number has none.
    pub fn name(&self, token: Token<'a>) -> Result<Option<Cow<'a, str>>> {
        let text = &token.text[1..];
        if let Some(close) = text.rfind('"') {
            return self.unquote(token, &text[..=close]).map(Some);
        }
        let name = text.split_once('#').map_or(text, |(name, _)| name);
        let is_number = token.text.starts_with('%') && name.bytes().all(|b| b.is_ascii_digit());
        Ok((!is_number).then_some(name.into()))
    }

    fn unquote(&self, token: Token<'a>, quoted: &'a str) -> Result<Cow<'a, str>> {
        match String::from_utf8(self.unescape(token, quoted)?) {
            Ok(text) => Ok(text.into()),
            Err(_) => self.fail(token, "this text must be UTF-8"),
        }
    }

    pub fn unescape(&self, token: Token<'a>, quoted: &str) -> Result<Vec<u8>> {
        let mut bytes = Vec::with_capacity(quoted.len());
        let mut rest = &quoted[1..quoted.len() - 1];
        while let Some((plain, escape)) = rest.split_once('\\') {
            let hex = escape.get(1..3).filter(|digits| !digits.starts_with('+'));
            let hex = hex.and_then(|digits| u8::from_str_radix(digits, 16).ok());
            let (byte, length) = match (escape.as_bytes()[0], hex) {
                (b'x', Some(byte)) => (byte, 3),
                (b'n', _) => (b'\n', 1),
                (b'r', _) => (b'\r', 1),
                (b't', _) => (b'\t', 1),
                (byte @ (b'\\' | b'"'), _) => (byte, 1),
                _ => return self.fail(token, r#"the escapes are \n, \r, \t, \\, \" and \xHH"#),
            };
            bytes.extend(plain.bytes().chain([byte]));
            rest = &escape[length..];
        }
        bytes.extend(rest.bytes());
        Ok(bytes)
    }

    pub fn expected<T>(&self, what: &str) -> Result<T> {
        self.fail(self.next, self.mismatch(what))
    }

    fn mismatch(&self, what: &str) -> String {
        let text = self.next.text;
        let found = match self.next.kind {
            Kind::End => "the end of the file".to_owned(),
            Kind::String => "a string".to_owned(),
            Kind::Invalid if text.starts_with('"') => "a string with no closing quote".to_owned(),
            _ => format!("`{}`", excerpt(text).escape_debug()),
        };
        format!("expected {what}, found {found}")
    }

    pub fn fail<T>(&self, token: Token<'a>, message: impl Into<String>) -> Result<T> {
        Err(Diagnostic::new(self.file, self.source(), token.span(), message))
    }
}
