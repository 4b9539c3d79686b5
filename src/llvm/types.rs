//! Types as LLVM spells them. Unlike the graph's, their pointers may say what they point to.

use std::fmt::{self, Display};

use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::IndexMap;

use super::lex::{Cursor, Id, Result, Span, Token, invalid, unmodelled};
use super::quote::identifier;
use crate::ir::limits::{LANES, TYPE_DEPTH};
use crate::ir::{FloatKind, Int, Signature, StructType, Type, TypeKind, Types};

/// A type in a [`TypeTable`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Ty(u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Shape {
    Void,
    Int(u32),
    Float(FloatKind),
    /// What it points to, if it is typed, and the address space.
    Pointer(Option<Ty>, u32),
    Array(u64, Ty),
    Vector(u32, Ty),
    /// The fields, and whether they are packed.
    Struct(Vec<Ty>, bool),
    Named(Box<str>),
    /// The result, the parameters, and whether there may be more.
    Function(Ty, Vec<Ty>, bool),
    /// A type that the graph has no counterpart for, such as `token`.
    Other(&'static str),
}

#[derive(Default)]
struct Facts {
    /// The graph's type, and how deep it nests.
    lowered: Option<(Type, usize)>,
    /// For a name that is defined, what it stands for unless it is opaque.
    body: Option<Option<Ty>>,
}

#[derive(Default)]
pub(super) struct TypeTable {
    shapes: IndexMap<Shape, Facts, DefaultHashBuilder>,
    /// Whether pointers are typed.
    pub typed: bool,
    lifted: HashMap<Type, Ty>,
    /// The named types that [`TypeTable::lift`] has had to define.
    pub introduced: Vec<Ty>,
}

const OTHER_TYPES: [&str; 5] = ["metadata", "token", "label", "x86_mmx", "x86_amx"];

pub(super) fn is_type_word(word: &str) -> bool {
    let is_int = word.strip_prefix('i').is_some_and(|width| width.parse::<u64>().is_ok());
    is_int
        || matches!(word, "void" | "ptr" | "target")
        || word.parse::<FloatKind>().is_ok()
        || OTHER_TYPES.contains(&word)
}

/// Takes `addrspace(N)` if it is there.
pub(super) fn address_space(at: &mut Cursor) -> Result<u32> {
    if !at.eat("addrspace") {
        return Ok(0);
    }
    at.expect("(")?;
    let space = at.parsed("an address space")?;
    at.expect(")")?;
    Ok(space)
}

fn too_deep<T>(span: Span) -> Result<T> {
    invalid(span, format_args!("this type contains itself, or nests more than {TYPE_DEPTH} deep"))
}

impl TypeTable {
    pub fn intern(&mut self, shape: Shape) -> Ty {
        let entry = self.shapes.entry(shape);
        let ty = Ty(entry.index() as u32);
        entry.or_default();
        ty
    }

    pub fn shape(&self, ty: Ty) -> &Shape {
        self.shapes.get_index(ty.0 as usize).expect("the type is from this table").0
    }

    /// What a name stands for. Any other type, and an opaque one, stands for itself.
    pub fn body(&self, ty: Ty) -> Ty {
        self.shapes[ty.0 as usize].body.flatten().unwrap_or(ty)
    }

    pub fn pointer(&mut self, to: Ty, space: u32) -> Ty {
        self.intern(Shape::Pointer(self.typed.then_some(to), space))
    }

    /// The type of an element of an array, vector or struct.
    pub fn element(&self, ty: Ty, index: usize) -> Option<Ty> {
        match self.shape(self.body(ty)) {
            Shape::Array(_, element) | Shape::Vector(_, element) => Some(*element),
            Shape::Struct(fields, _) => fields.get(index).copied(),
            _ => None,
        }
    }

    /// Reads `%name = type ...`.
    pub fn define(&mut self, at: &mut Cursor) -> Result<()> {
        let span = at.span();
        let name = self.named(at)?;
        at.expect("=")?;
        at.expect("type")?;
        let body = if at.eat("opaque") { None } else { Some(self.parse(at)?) };
        match self.shapes[name.0 as usize].body.replace(body) {
            Some(_) => invalid(span, "this type is defined twice"),
            None => Ok(()),
        }
    }

    pub fn parse(&mut self, at: &mut Cursor) -> Result<Ty> {
        self.parse_within(at, 0)
    }

    fn parse_within(&mut self, at: &mut Cursor, mut depth: usize) -> Result<Ty> {
        if depth > TYPE_DEPTH {
            return too_deep(at.span());
        }
        let mut ty = self.parse_head(at, depth + 1)?;
        loop {
            let shape = match at.text {
                "*" | "addrspace" => {
                    let space = address_space(at)?;
                    at.expect("*")?;
                    self.typed = true;
                    Shape::Pointer(Some(ty), space)
                }
                "(" => self.parse_parameters(at, ty, depth + 1)?,
                _ => return Ok(ty),
            };
            depth += 1;
            if depth > TYPE_DEPTH {
                return too_deep(at.span());
            }
            ty = self.intern(shape);
        }
    }

    fn named(&mut self, at: &mut Cursor) -> Result<Ty> {
        let name = match at.take_id(Token::Local, "a type's name")? {
            Id::Number(number) => number.to_string().into(),
            Id::Name(name) => name.into(),
        };
        Ok(self.intern(Shape::Named(name)))
    }

    fn parse_head(&mut self, at: &mut Cursor, depth: usize) -> Result<Ty> {
        let span = at.span();
        let shape = match at.token {
            Token::Local => return self.named(at),
            Token::Word => Self::parse_word(at)?,
            Token::Open if at.text == "[" => {
                at.advance();
                let count = at.parsed("a number of elements")?;
                at.expect("x")?;
                let element = self.parse_within(at, depth)?;
                at.expect("]").map(|()| Shape::Array(count, element))?
            }
            Token::Open if at.text == "{" => Shape::Struct(self.parse_fields(at, depth)?, false),
            Token::Open if at.text == "<" => {
                at.advance();
                let shape = match at.text {
                    "{" => Shape::Struct(self.parse_fields(at, depth)?, true),
                    _ => self.parse_vector(at, span, depth)?,
                };
                at.expect(">").map(|()| shape)?
            }
            _ => return at.expected("a type"),
        };
        Ok(self.intern(shape))
    }

    fn parse_word(at: &mut Cursor) -> Result<Shape> {
        if let Some(width) = at.text.strip_prefix('i').and_then(|width| width.parse().ok()) {
            if !(1..=Int::MAX_WIDTH).contains(&width) {
                return invalid(at.span(), format_args!("widths go from 1 to {}", Int::MAX_WIDTH));
            }
            at.advance();
            return Ok(Shape::Int(width));
        }
        if at.eat("ptr") {
            Ok(Shape::Pointer(None, address_space(at)?))
        } else if at.eat("void") {
            Ok(Shape::Void)
        } else if let Some(format) = at.eat_parsed() {
            Ok(Shape::Float(format))
        } else if at.eat("target") {
            at.skip_tree();
            Ok(Shape::Other("target"))
        } else {
            let other = OTHER_TYPES.into_iter().find(|word| at.eat(word));
            other.map_or_else(|| at.expected("a type"), |word| Ok(Shape::Other(word)))
        }
    }

    fn parse_vector(&mut self, at: &mut Cursor, span: Span, depth: usize) -> Result<Shape> {
        let is_scalable = at.eat("vscale") && at.eat("x");
        let lanes = at.parsed("a number of lanes")?;
        at.expect("x")?;
        let lane = self.parse_within(at, depth)?;
        if !(1..=LANES).contains(&lanes) {
            return invalid(span, format_args!("a vector has from 1 to {LANES} lanes"));
        }
        match self.shape(lane) {
            _ if is_scalable => Ok(Shape::Other("vscale")),
            Shape::Int(_) | Shape::Float(_) | Shape::Pointer(..) => Ok(Shape::Vector(lanes, lane)),
            _ => invalid(span, "a vector's lanes must be integers, floats or pointers"),
        }
    }

    fn parse_fields(&mut self, at: &mut Cursor, depth: usize) -> Result<Vec<Ty>> {
        at.expect("{")?;
        let mut fields = Vec::new();
        while at.has_item(fields.is_empty(), "}")? {
            fields.push(self.parse_within(at, depth)?);
        }
        Ok(fields)
    }

    fn parse_parameters(&mut self, at: &mut Cursor, result: Ty, depth: usize) -> Result<Shape> {
        at.expect("(")?;
        let mut params = Vec::new();
        while at.has_item(params.is_empty(), ")")? {
            if at.eat("...") {
                return at.expect(")").map(|()| Shape::Function(result, params, true));
            }
            params.push(self.parse_within(at, depth)?);
        }
        Ok(Shape::Function(result, params, false))
    }

    /// The graph's type for `ty`, which is written at `span`.
    pub fn lower(&mut self, types: &mut Types, ty: Ty, span: &Span) -> Result<Type> {
        Ok(self.lower_within(types, ty, span, 0)?.0)
    }

    /// As [`TypeTable::lower`], for the type of a value.
    pub fn lower_data(&mut self, types: &mut Types, ty: Ty, span: &Span) -> Result<Type> {
        let lowered = self.lower(types, ty, span)?;
        if types.signature(lowered).is_some() {
            return invalid(span.clone(), "a function is not a value; a pointer to it is");
        }
        Ok(lowered)
    }

    fn lower_within(
        &mut self,
        types: &mut Types,
        ty: Ty,
        span: &Span,
        depth: usize,
    ) -> Result<(Type, usize)> {
        let Facts { lowered, body } = self.shapes[ty.0 as usize];
        if depth + lowered.map_or(0, |(_, height)| height) > TYPE_DEPTH {
            return too_deep(span.clone());
        }
        if let Some(known) = lowered {
            return Ok(known);
        }
        let (own, shape) = (self.shape(ty).clone(), self.shape(self.body(ty)).clone());
        let name = if let Shape::Named(name) = own { Some(name) } else { None };
        let returns = !matches!(shape, Shape::Function(to, ..) if *self.shape(to) == Shape::Void);
        let mut height = 0;
        let mut part = |ty: Ty| {
            let (part, below) = self.lower_within(types, ty, span, depth + 1)?;
            height = height.max(below + 1);
            match types.signature(part) {
                Some(_) => invalid(span.clone(), "a function cannot be part of another type"),
                None => Ok(part),
            }
        };
        let kind = match shape {
            Shape::Void => return invalid(span.clone(), "`void` is not the type of any value"),
            Shape::Other(word) => return unmodelled(span.clone(), format_args!("a `{word}` type")),
            Shape::Int(width) => TypeKind::Int(width),
            Shape::Float(format) => TypeKind::Float(format),
            Shape::Pointer(_, space) => TypeKind::Pointer(space),
            Shape::Array(count, element) => TypeKind::Array(count, part(element)?),
            Shape::Vector(lanes, lane) => TypeKind::Vector(lanes, part(lane)?),
            Shape::Struct(fields, packed) => {
                let fields = fields.into_iter().map(part).collect::<Result<_>>()?;
                TypeKind::Struct(StructType { name, fields, packed })
            }
            Shape::Named(name) if body == Some(None) => TypeKind::Opaque(name),
            Shape::Named(name) => {
                return invalid(span.clone(), format_args!("`%{name}` is not defined as a struct"));
            }
            Shape::Function(result, params, variadic) => TypeKind::Function(Signature {
                result: returns.then(|| part(result)).transpose()?,
                params: params.into_iter().map(part).collect::<Result<_>>()?,
                variadic,
            }),
        };
        Ok(*self.shapes[ty.0 as usize].lowered.insert((types.intern(kind), height)))
    }

    /// The plainest spelling of one of the graph's types: a typed pointer points to bytes.
    pub fn lift(&mut self, types: &Types, ty: Type) -> Ty {
        if let Some(&known) = self.lifted.get(&ty) {
            return known;
        }
        let mut lift = |ty: Type| self.lift(types, ty);
        let lifted = match *types.kind(ty) {
            TypeKind::Mem | TypeKind::Io => self.intern(Shape::Void),
            TypeKind::Control(_) => self.intern(Shape::Int(32)),
            TypeKind::Int(width) => self.intern(Shape::Int(width)),
            TypeKind::Float(format) => self.intern(Shape::Float(format)),
            TypeKind::Pointer(space) => {
                let byte = lift(Type::I8);
                self.pointer(byte, space)
            }
            TypeKind::Array(count, element) => {
                let shape = Shape::Array(count, lift(element));
                self.intern(shape)
            }
            TypeKind::Vector(lanes, lane) => {
                let shape = Shape::Vector(lanes, lift(lane));
                self.intern(shape)
            }
            TypeKind::Struct(StructType { ref name, ref fields, packed }) => {
                let shape = Shape::Struct(fields.iter().map(|&ty| lift(ty)).collect(), packed);
                let body = self.intern(shape);
                name.as_ref().map_or(body, |name| self.introduce(name, Some(body)))
            }
            TypeKind::Opaque(ref name) => self.introduce(name, None),
            TypeKind::Function(Signature { ref params, result, variadic }) => {
                let params = params.iter().map(|&ty| lift(ty)).collect();
                let shape = Shape::Function(lift(result.unwrap_or(Type::IO)), params, variadic);
                self.intern(shape)
            }
        };
        self.lifted.insert(ty, lifted);
        lifted
    }

    fn introduce(&mut self, name: &str, body: Option<Ty>) -> Ty {
        let ty = self.intern(Shape::Named(name.into()));
        let facts = &mut self.shapes[ty.0 as usize];
        if facts.body.is_none() {
            facts.body = Some(body);
            self.introduced.push(ty);
        }
        ty
    }

    /// Whether the two types differ at most in what their pointers point to.
    pub fn alike(&self, a: Ty, b: Ty) -> bool {
        let all = |a: &[Ty], b: &[Ty]| {
            a.len() == b.len() && a.iter().zip(b).all(|(&a, &b)| self.alike(a, b))
        };
        match (self.shape(a), self.shape(b)) {
            _ if a == b => true,
            (Shape::Pointer(_, a), Shape::Pointer(_, b)) => a == b,
            (&Shape::Array(m, a), &Shape::Array(n, b)) => m == n && self.alike(a, b),
            (&Shape::Vector(m, a), &Shape::Vector(n, b)) => m == n && self.alike(a, b),
            (Shape::Struct(a, p), Shape::Struct(b, q)) => p == q && all(a, b),
            _ => false,
        }
    }

    pub fn display(&self, ty: Ty) -> impl Display {
        fmt::from_fn(move |f| self.write(ty, f))
    }

    fn write(&self, ty: Ty, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |types: &[Ty]| {
            types.iter().map(|&ty| self.display(ty).to_string()).collect::<Vec<_>>().join(", ")
        };
        match *self.shape(ty) {
            Shape::Void => f.write_str("void"),
            Shape::Other(word) => f.write_str(word),
            Shape::Int(width) => write!(f, "i{width}"),
            Shape::Float(format) => write!(f, "{format}"),
            Shape::Pointer(None, 0) => f.write_str("ptr"),
            Shape::Pointer(None, space) => write!(f, "ptr addrspace({space})"),
            Shape::Pointer(Some(to), 0) => write!(f, "{}*", self.display(to)),
            Shape::Pointer(Some(to), space) => {
                write!(f, "{} addrspace({space})*", self.display(to))
            }
            Shape::Array(count, of) => write!(f, "[{count} x {}]", self.display(of)),
            Shape::Vector(lanes, of) => write!(f, "<{lanes} x {}>", self.display(of)),
            Shape::Struct(ref fields, false) if fields.is_empty() => f.write_str("{}"),
            Shape::Struct(ref fields, false) => write!(f, "{{ {} }}", list(fields)),
            Shape::Struct(ref fields, true) => write!(f, "<{{ {} }}>", list(fields)),
            Shape::Named(ref name) if name.parse::<u32>().is_ok() => write!(f, "%{name}"),
            Shape::Named(ref name) => write!(f, "%{}", identifier(name)),
            Shape::Function(result, ref params, variadic) => {
                let more = [["", ""], [", ...", "..."]][usize::from(variadic)];
                let more = more[usize::from(params.is_empty())];
                write!(f, "{} ({}{more})", self.display(result), list(params))
            }
        }
    }
}
