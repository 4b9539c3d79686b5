//! Parses constants and constant expressions.

use num_bigint::BigInt;
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, X87DoubleExtended};
use rustc_apfloat::{Float, FloatConvert};

use super::Reader;
use crate::ir::limits::TYPE_DEPTH;
use crate::ir::{
    BinaryOp, CastOp, Constant, Flags, FloatKind, Graph, Int, Node, Op, Region, Type, TypeKind,
    Value,
};
use crate::llvm::lex::{Result, Span, Token, invalid, unmodelled};
use crate::llvm::quote::unescape;

/// A constant, which may hold addresses.
#[derive(Clone, Debug)]
pub(super) struct Term {
    pub ty: Type,
    pub form: Form,
}

#[derive(Clone, Debug)]
pub(super) enum Form {
    Data(Constant),
    /// The address of the symbol with this index.
    Symbol(usize),
    Op(Box<Operation>),
}

#[derive(Clone, Debug)]
pub(super) struct Operation {
    pub op: Op,
    pub operands: Vec<Term>,
    flags: Flags,
    span: Span,
}

impl Term {
    pub fn data(ty: Type, constant: Constant) -> Term {
        Term { ty, form: Form::Data(constant) }
    }

    pub fn as_data(&self) -> Option<&Constant> {
        if let Form::Data(constant) = &self.form { Some(constant) } else { None }
    }
}

impl Operation {
    /// Adds the node, whose value must be a `ty`.
    pub fn add(
        &self,
        graph: &mut Graph,
        region: Region,
        operands: &[Value],
        ty: Type,
    ) -> Result<Value> {
        let node = add_checked(graph, region, self.op.clone(), operands, &self.span)?;
        graph.set_flags(node, self.flags);
        let value = graph.output(node, 0);
        same_type(graph, graph.ty(value), ty, &self.span).map(|()| value)
    }
}

/// Adds a simple node, or says why the operation written at `span` is ill-typed.
pub(super) fn add_checked(
    graph: &mut Graph,
    region: Region,
    op: Op,
    operands: &[Value],
    span: &Span,
) -> Result<Node> {
    graph.try_add_op(region, op, operands).or_else(|error| invalid(span.clone(), error))
}

pub(super) fn same_type(graph: &Graph, found: Type, expected: Type, span: &Span) -> Result<()> {
    if found == expected {
        return Ok(());
    }
    let (found, expected) = (graph.types().display(found), graph.types().display(expected));
    invalid(span.clone(), format_args!("this value is {found}, not {expected}"))
}

const UNMODELLED: [&str; 5] = ["blockaddress", "dso_local_equivalent", "no_cfi", "ptrauth", "none"];

/// Whether a constant or an instruction starts with `word`, which then is no attribute.
pub(super) fn is_value_word(word: &str) -> bool {
    matches!(word, "true" | "false" | "null" | "undef" | "poison" | "zeroinitializer" | "splat")
        || matches!(word, "getelementptr" | "icmp" | "fcmp" | "select" | "asm")
        || UNMODELLED.contains(&word)
        || word.parse::<BinaryOp>().is_ok()
        || word.parse::<CastOp>().is_ok()
}

impl Reader<'_> {
    pub(super) fn typed_constant(&mut self, depth: usize) -> Result<Term> {
        let ty = self.data_type()?;
        self.constant(ty, depth)
    }

    pub(super) fn constant(&mut self, ty: Type, depth: usize) -> Result<Term> {
        let span = self.at.span();
        if depth > TYPE_DEPTH {
            return invalid(span, format_args!("this constant nests more than {TYPE_DEPTH} deep"));
        }
        match self.at.token {
            Token::Global => {
                let symbol = self.symbol_at(&self.at)?;
                self.at.advance();
                same_type(&self.graph, self.pointers[symbol], ty, &span)?;
                Ok(Term { ty, form: Form::Symbol(symbol) })
            }
            Token::Open => self.aggregate(ty, depth + 1),
            Token::Word if UNMODELLED.contains(&self.at.text) => {
                unmodelled(span, format_args!("`{}`", self.at.text))
            }
            _ => match self.literal(ty) {
                Some(constant) => {
                    self.at.advance();
                    Ok(Term::data(ty, constant))
                }
                None => self.expression(ty, depth + 1),
            },
        }
    }

    /// The constant of type `ty` that the next token spells.
    fn literal(&self, ty: Type) -> Option<Constant> {
        let (types, text) = (self.graph.types(), self.at.text);
        let bits = match (self.at.token, types.kind(ty)) {
            (Token::Integer, &TypeKind::Int(width)) => match text.parse() {
                Ok(small) => Int::new(width, small),
                // A digit takes over three bits, so this cannot fit, and parsing it could take long.
                Err(_) if text.len() > width as usize / 3 + 2 => return None,
                Err(_) => Int::from_big(width, &text.parse::<BigInt>().ok()?),
            },
            (Token::Decimal | Token::Hex, &TypeKind::Float(format)) => {
                Int::new(format.bits(), float_bits(text, format)? as i128)
            }
            (Token::Bytes, &TypeKind::Array(length, Type::I8)) => {
                let bytes = unescape(&text[1..]);
                return (bytes.len() as u64 == length).then(|| Constant::Bytes(bytes.into()));
            }
            (Token::Word, kind) => match text {
                "true" | "false" if ty == Type::I1 => (text == "true").into(),
                "null" if types.is_pointer(ty) => return Some(Constant::Zero),
                "zeroinitializer" if !matches!(kind, TypeKind::Opaque(_)) => {
                    return Some(Constant::zero(types, ty));
                }
                "undef" => return Some(Constant::Undef),
                "poison" => return Some(Constant::Poison),
                _ => return None,
            },
            _ => return None,
        };
        Some(Constant::Bits(bits))
    }

    fn aggregate(&mut self, ty: Type, depth: usize) -> Result<Term> {
        let (span, types) = (self.at.span(), self.graph.types());
        let (open, close, packed) = match types.kind(ty) {
            TypeKind::Array(..) => ("[", "]", false),
            TypeKind::Vector(..) => ("<", ">", false),
            TypeKind::Struct(record) => ("{", "}", record.packed),
            _ => return self.at.expected(format_args!("a value of type {}", types.display(ty))),
        };
        if packed {
            self.at.expect("<")?;
        }
        self.at.expect(open)?;
        let mut elements = Vec::new();
        while self.at.has_item(elements.is_empty(), close)? {
            let (span, element) = (self.at.span(), self.typed_constant(depth)?);
            if let Some((expected, _)) = self.graph.types().element(ty, elements.len() as u64) {
                same_type(&self.graph, element.ty, expected, &span)?;
            }
            elements.push(element);
        }
        if packed {
            self.at.expect(">")?;
        }
        let count = self.graph.types().element_count(ty).unwrap_or_default();
        if count != elements.len() as u64 {
            return invalid(
                span,
                format_args!("expected {count} elements, found {}", elements.len()),
            );
        }
        Ok(assemble(ty, elements, span))
    }

    fn expression(&mut self, ty: Type, depth: usize) -> Result<Term> {
        let (span, word) = (self.at.span(), self.at.text);
        if self.at.token != Token::Word
            || !is_value_word(word)
            || self.at.ahead().token == Token::Mark
        {
            return self
                .at
                .expected(format_args!("a value of type {}", self.graph.types().display(ty)));
        }
        self.at.advance();
        let flags = self.flags();
        if self.at.eat("inrange") {
            self.at.skip_tree();
        }
        let mut op = match word {
            "icmp" => Some(Op::Compare(self.at.parsed("a condition")?)),
            "fcmp" => Some(Op::FloatCompare(self.at.parsed("a condition")?)),
            "select" => Some(Op::Select),
            _ => word.parse().ok().map(Op::Binary),
        };
        self.at.expect("(")?;
        if word == "getelementptr" {
            op = Some(Op::Gep(self.data_type()?));
            self.at.expect(",")?;
        }
        let mut operands = Vec::new();
        while operands.is_empty() || self.at.eat(",") {
            self.at.eat("inrange");
            operands.push(self.typed_constant(depth)?);
        }
        if let Ok(cast) = word.parse() {
            self.at.expect("to")?;
            op = Some(Op::Cast(cast, self.data_type()?));
        }
        self.at.expect(")")?;
        match (op, self.graph.types().lanes(ty), &operands[..]) {
            (None, (Some(lanes), lane), [one]) if word == "splat" && one.ty == lane => {
                Ok(assemble(ty, vec![one.clone(); lanes as usize], span))
            }
            (None, ..) => invalid(span, "this is not a constant of its type"),
            (Some(Op::Cast(CastOp::BitCast, to)), _, [from]) if from.ty == to && to == ty => {
                Ok(operands.swap_remove(0))
            }
            (Some(op), ..) => {
                if let Op::Gep(element) = op {
                    self.check_indices(element, operands[1..].iter().map(Some), &span)?;
                }
                self.note_flags(&op, flags);
                Ok(Term { ty, form: Form::Op(Box::new(Operation { op, operands, flags, span })) })
            }
        }
    }

    /// Checks that the indices of a `getelementptr`, given where constant, follow its type.
    pub(super) fn check_indices<'t>(
        &self,
        mut ty: Type,
        indices: impl Iterator<Item = Option<&'t Term>>,
        span: &Span,
    ) -> Result<()> {
        let types = self.graph.types();
        let field = |ty: Type, index: &Term| {
            let data = index.as_data()?;
            let lane = data.element(types, index.ty, 0);
            Some(types.element(ty, lane.as_ref().unwrap_or(data).as_bits()?.to_u64()?)?.0)
        };
        for index in indices.skip(1) {
            let part = match *types.kind(ty) {
                TypeKind::Array(_, element) | TypeKind::Vector(_, element) => Some(element),
                _ => index.and_then(|index| field(ty, index)),
            };
            let Some(part) = part else {
                let problem = format_args!("an index names no part of {}", types.display(ty));
                return invalid(span.clone(), problem);
            };
            ty = part;
        }
        Ok(())
    }
}

fn assemble(ty: Type, operands: Vec<Term>, span: Span) -> Term {
    match operands.iter().map(|element| element.as_data().cloned()).collect() {
        Some(elements) => Term::data(ty, Constant::Elements(elements)),
        None => {
            let operation =
                Operation { op: Op::Aggregate(ty), operands, flags: Flags::empty(), span };
            Term { ty, form: Form::Op(Box::new(operation)) }
        }
    }
}

/// The encoding of a float. Without a letter after `0x`, the text spells an equal double.
fn float_bits(text: &str, format: FloatKind) -> Option<u128> {
    let hex = |digits: &str| u128::from_str_radix(digits, 16).ok();
    let double = match (text.strip_prefix("0x").map(|rest| rest.split_at(1)), format) {
        (Some(("H", digits)), FloatKind::Half)
        | (Some(("R", digits)), FloatKind::BFloat)
        | (Some(("K", digits)), FloatKind::X87) => return hex(digits),
        (Some(("L", digits)), FloatKind::Fp128)
        | (Some(("M", digits)), FloatKind::DoubleDouble) => {
            return Some(hex(digits)?.rotate_left(64));
        }
        (Some(_), _) => u64::from_str_radix(&text[2..], 16).ok()?,
        (None, _) => text.parse::<f64>().ok()?.to_bits(),
    };
    fn exactly<F: Float>(double: u64) -> Option<u128>
    where
        Double: FloatConvert<F>,
    {
        let mut is_lossy = false;
        let converted: F = Double::from_bits(double.into()).convert(&mut is_lossy).value;
        (!is_lossy).then(|| converted.to_bits())
    }
    let value = f64::from_bits(double);
    match format {
        // A conversion would make a signaling NaN quiet.
        FloatKind::Float if value.is_nan() => {
            let sign = (double >> u32::BITS) as u32 & (-0f32).to_bits();
            let payload = (double >> (f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS)) as u32;
            let payload = payload & ((1 << (f32::MANTISSA_DIGITS - 1)) - 1);
            Some((sign | f32::INFINITY.to_bits() | payload).into())
        }
        FloatKind::Float => {
            (f64::from(value as f32) == value).then(|| (value as f32).to_bits().into())
        }
        FloatKind::Double | FloatKind::DoubleDouble => Some(double.into()),
        FloatKind::Half => exactly::<Half>(double),
        FloatKind::BFloat => exactly::<BFloat>(double),
        FloatKind::X87 => exactly::<X87DoubleExtended>(double),
        FloatKind::Fp128 => exactly::<Quad>(double),
    }
}
