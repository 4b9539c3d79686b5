//! Types and constants.

use super::{Parser, ROUND, SQUARE};
use crate::ir::{Constant, FloatKind, Int, Signature, StructType, Type, TypeKind, limits};
use crate::text::lex::{Kind, Result, Token};

impl<'a> Parser<'a> {
    /// `$name = opaque` or `$name = {fields}`.
    pub(super) fn type_definition(&mut self) -> Result<()> {
        let token = self.tokens.take(Kind::TypeName, "a type's name, such as `$pair`")?;
        let name = self.tokens.name(token)?.unwrap_or_default().into();
        self.tokens.expect("=")?;
        let kind = if self.tokens.eat("opaque") {
            TypeKind::Opaque(name)
        } else {
            self.record(Some(name), 0)?
        };
        let ty = self.intern(token, kind)?;
        match self.named_types.insert(token.text, ty) {
            Some(_) => self.tokens.fail(token, format!("`{}` is defined twice", token.text)),
            None => Ok(()),
        }
    }

    pub(super) fn at_type(&self) -> bool {
        let Token { kind, text, .. } = self.tokens.next;
        kind == Kind::TypeName
            || matches!(text, "[" | "<" | "{" | "packed" | "fn")
            || simple_type(text).is_some()
    }

    pub(super) fn ty(&mut self) -> Result<Type> {
        self.nested_type(0)
    }

    pub(super) fn intern(&mut self, token: Token<'a>, kind: TypeKind) -> Result<Type> {
        self.graph.types_mut().try_intern(kind).or_else(|problem| self.tokens.fail(token, problem))
    }

    /// The parameters in brackets, each read by `param`, and the result.
    pub(super) fn signature(
        &mut self,
        depth: usize,
        mut param: impl FnMut(&mut Self) -> Result<Type>,
    ) -> Result<TypeKind> {
        let (mut params, mut variadic) = (Vec::new(), false);
        self.list(ROUND, |this| {
            if variadic {
                return this.tokens.fail(this.tokens.next, "nothing can follow `...`");
            }
            variadic = this.tokens.eat("...");
            if !variadic {
                params.push(param(this)?);
            }
            Ok(())
        })?;
        let result = self.tokens.eat("->").then(|| self.nested_type(depth + 1)).transpose()?;
        Ok(TypeKind::Function(Signature { params, result, variadic }))
    }

    fn nested_type(&mut self, depth: usize) -> Result<Type> {
        let token = self.tokens.next;
        if depth > limits::TYPE_DEPTH {
            let limit = limits::TYPE_DEPTH;
            return self.tokens.fail(token, format!("types nest more than {limit} deep"));
        }
        let kind = if token.kind == Kind::TypeName {
            let known = self.named_types.get(self.tokens.advance().text).copied();
            let missing =
                || self.tokens.fail(token, format!("`{}` is not defined yet", token.text));
            return known.map_or_else(missing, Ok);
        } else if let Some(kind) = self.tokens.eat_word(simple_type) {
            kind
        } else if self.tokens.eat("[") {
            TypeKind::Array(self.tokens.read("a length")?, self.element_type("]", depth)?)
        } else if self.tokens.eat("<") {
            TypeKind::Vector(self.tokens.read("a number of lanes")?, self.element_type(">", depth)?)
        } else if self.tokens.eat("fn") {
            self.signature(depth, |this| this.nested_type(depth + 1))?
        } else if self.tokens.at("{") || self.tokens.at("packed") {
            self.record(None, depth)?
        } else {
            return self.tokens.expected("a type");
        };
        self.intern(token, kind)
    }

    fn element_type(&mut self, close: &str, depth: usize) -> Result<Type> {
        self.tokens.expect("x")?;
        let element = self.nested_type(depth + 1)?;
        self.tokens.expect(close).map(|_| element)
    }

    fn record(&mut self, name: Option<Box<str>>, depth: usize) -> Result<TypeKind> {
        let packed = self.tokens.eat("packed");
        let fields = self.list(["{", "}"], |this| this.nested_type(depth + 1))?;
        Ok(TypeKind::Struct(StructType { name, fields, packed }))
    }

    pub(super) fn constant(&mut self, ty: Type) -> Result<Constant> {
        let token = self.tokens.next;
        let (constant, length) = match token.kind {
            Kind::Word | Kind::Number => {
                self.tokens.advance();
                return self.scalar(token, ty);
            }
            Kind::String => {
                self.tokens.advance();
                let bytes = self.tokens.unescape(token, token.text)?;
                (Constant::Bytes(bytes.as_slice().into()), bytes.len())
            }
            _ if token.text == "[" => {
                let mut indices = 0..;
                let elements = self.list(SQUARE, |this| {
                    match indices.next().and_then(|index| this.graph.types().element(ty, index)) {
                        Some((element, _)) => this.constant(element),
                        None => {
                            let ty = this.graph.types().display(ty);
                            this.tokens.fail(this.tokens.next, format!("{ty} has no such element"))
                        }
                    }
                })?;
                (Constant::Elements(elements.as_slice().into()), elements.len())
            }
            _ => return self.tokens.expected("a constant"),
        };
        let types = self.graph.types();
        if types.element_count(ty) != Some(length as u64) {
            let ty = types.display(ty);
            return self.tokens.fail(token, format!("expected {ty}, found {length} elements"));
        }
        Ok(constant)
    }

    /// The constant of type `ty` that one token spells.
    pub(super) fn scalar(&self, token: Token<'a>, ty: Type) -> Result<Constant> {
        let types = self.graph.types();
        let constant = match (token.text, types.kind(ty)) {
            ("undef", _) => Some(Constant::Undef),
            ("poison", _) => Some(Constant::Poison),
            ("zero", _) | ("null", TypeKind::Pointer(_)) => Some(Constant::zero(types, ty)),
            ("true" | "false", TypeKind::Int(1)) => {
                Some(Constant::Bits((token.text == "true").into()))
            }
            (text, &TypeKind::Float(kind)) => float(text, kind).map(Constant::Bits),
            (text, _) => Constant::scalar_width(types, ty)
                .and_then(|w| Int::parse(w, text))
                .map(Constant::Bits),
        };
        match constant.filter(|constant| constant.has_type(types, ty)) {
            Some(constant) => Ok(constant),
            None => self
                .tokens
                .fail(token, format!("this is no constant of type {}", types.display(ty))),
        }
    }
}

fn simple_type(word: &str) -> Option<TypeKind> {
    let number = |prefix: &str| {
        let digits = word.strip_prefix(prefix)?;
        digits.starts_with(|c: char| c.is_ascii_digit()).then(|| digits.parse().ok())?
    };
    match word {
        "mem" => Some(TypeKind::Mem),
        "io" => Some(TypeKind::Io),
        "ptr" => Some(TypeKind::Pointer(0)),
        _ => (number("i").map(TypeKind::Int))
            .or_else(|| number("ptr").map(TypeKind::Pointer))
            .or_else(|| number("ctl").map(TypeKind::Control))
            .or_else(|| word.parse().ok().map(TypeKind::Float)),
    }
}

/// The encoding in hexadecimal, or a finite `float` or `double` in decimal.
fn float(text: &str, kind: FloatKind) -> Option<Int> {
    let bits = match kind {
        _ if text.starts_with("0x") => return Int::parse(kind.bits(), text),
        FloatKind::Float => text.parse().ok().filter(|x: &f32| x.is_finite())?.to_bits().into(),
        FloatKind::Double => text.parse().ok().filter(|x: &f64| x.is_finite())?.to_bits().into(),
        _ => return None,
    };
    Some(Int::new(kind.bits(), bits))
}
