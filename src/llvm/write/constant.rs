//! Folds nodes back into constants and constant expressions, and writes those.

use std::fmt::Write;

use super::code::{Fixed, Operand};
use super::{Result, WriteError, Writer};
use crate::ir::{BinaryOp, CastOp, Constant, Flags, FloatKind, Int, Node, Op, Type, eval};
use crate::llvm::quote::{identifier, quoted};
use crate::llvm::types::{Shape, Ty};

/// The most operations in an expression inside a function, where each use repeats it.
const LARGEST_EXPRESSION: usize = 8;
/// How deep the expression of an initializer may nest, which bounds the recursion that writes it.
const DEEPEST_INITIALIZER: usize = 4 * crate::ir::limits::TYPE_DEPTH;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Expression {
    Data(Type, Constant),
    Symbol(Node),
    Op(Type, Op, Flags, Box<[Fixed]>),
}

/// How big an expression is when it is written out.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    operations: usize,
    depth: usize,
}

impl Writer<'_> {
    pub(super) fn intern(&mut self, expression: Expression) -> Operand {
        let mut size = Size::default();
        if let Expression::Op(.., operands) = &expression {
            let sizes = operands.iter().map(|it| self.constants[it.0 as usize]);
            size.operations = sizes.clone().fold(1, |sum, it| it.operations.saturating_add(sum));
            size.depth = 1 + sizes.map(|it| it.depth).max().unwrap_or(0);
        }
        Operand::Fixed(Fixed(self.constants.insert_full(expression, size).0 as u32))
    }

    pub(super) fn expression(&self, fixed: Fixed) -> &Expression {
        self.constants.get_index(fixed.0 as usize).expect("the constant is interned").0
    }

    pub(super) fn data(&mut self, ty: Type, constant: Constant) -> Operand {
        self.intern(Expression::Data(ty, constant))
    }

    /// A constant of an integer or control type.
    pub(super) fn number(&mut self, ty: Type, value: u32) -> Operand {
        let width = self.graph.types().width(ty).unwrap_or(32);
        self.data(ty, Constant::Bits(Int::new(width, value.into())))
    }

    pub(super) fn as_data(&self, operand: Operand) -> Option<&Constant> {
        let Operand::Fixed(fixed) = operand else { return None };
        if let Expression::Data(_, constant) = self.expression(fixed) {
            Some(constant)
        } else {
            None
        }
    }

    pub(super) fn bits(&self, operand: Operand) -> Option<&Int> {
        self.as_data(operand)?.as_bits()
    }

    pub(super) fn is_undefined(&self, operand: Operand) -> bool {
        matches!(self.as_data(operand), Some(Constant::Undef | Constant::Poison))
    }

    /// The constant that `node` is, if every LLVM would accept it as an operand.
    pub(super) fn fold_in_function(&mut self, node: Node, operands: &[Operand]) -> Option<Operand> {
        use CastOp::{AddrSpaceCast, BitCast, IntToPtr, PtrToInt, Trunc};
        let has_address = || operands.iter().any(|&it| self.as_data(it).is_none());
        let is_expression = match self.graph.op(node)? {
            Op::Const(..) | Op::Gep(_) | Op::Aggregate(_) => true,
            Op::Cast(IntToPtr | PtrToInt | AddrSpaceCast, _) => true,
            Op::Cast(BitCast | Trunc, _)
            | Op::Binary(BinaryOp::Add | BinaryOp::Sub | BinaryOp::Xor) => {
                operands.iter().all(|it| matches!(it, Operand::Fixed(_))) && has_address()
            }
            _ => false,
        };
        let folded = is_expression.then(|| self.fold(node, operands))??;
        (self.size(folded).operations <= LARGEST_EXPRESSION).then_some(folded)
    }

    fn size(&self, operand: Operand) -> Size {
        if let Operand::Fixed(fixed) = operand {
            self.constants[fixed.0 as usize]
        } else {
            Size::default()
        }
    }

    fn fold(&mut self, node: Node, operands: &[Operand]) -> Option<Operand> {
        let (op, ty) = (self.graph.op(node)?, self.graph.ty(self.graph.output(node, 0)));
        if let Op::Const(_, constant) = op {
            return Some(self.data(ty, constant.clone()));
        }
        let fixed =
            |operand: &Operand| if let Operand::Fixed(it) = operand { Some(*it) } else { None };
        let operands = operands.iter().map(fixed).collect::<Option<_>>()?;
        Some(self.intern(Expression::Op(ty, op.clone(), self.graph.flags(node), operands)))
    }

    /// What the region of a delta or alias gives.
    pub(super) fn initializer(&mut self, owner: Node) -> Result<Operand> {
        let (graph, body) = (self.graph, self.graph.body(owner));
        self.bind_symbols(owner);
        for node in graph.top_down(body) {
            let operands: Vec<Operand> =
                graph.inputs(node).filter_map(|it| self.operands.get(it).copied()).collect();
            let data: Option<Vec<&Constant>> =
                operands.iter().map(|&it| self.as_data(it)).collect();
            if let Some(outputs) = data.and_then(|data| eval::fold(graph, node, &data)) {
                for (constant, &output) in outputs.into_iter().zip(graph.outputs(node)) {
                    let constant = self.data(graph.ty(output), constant);
                    self.operands.insert(output, constant);
                }
                continue;
            }
            let op = graph.op(node).expect("an initializer holds only operations");
            let is_expression =
                matches!(op, Op::Const(..) | Op::Aggregate(_) | Op::Gep(_) | Op::Cast(..))
                    || matches!(
                        op,
                        Op::Binary(_) | Op::Compare(_) | Op::FloatCompare(_) | Op::Select
                    );
            match self.fold(node, &operands) {
                Some(folded) if is_expression && self.size(folded).depth <= DEEPEST_INITIALIZER => {
                    self.operands.insert(graph.output(node, 0), folded);
                }
                _ => {
                    let (name, op) = (self.name(owner), op.name());
                    return Err(WriteError(format!(
                        "the `{op}` in the initializer of `{name}` is no constant expression"
                    )));
                }
            }
        }
        Ok(self.operands[graph.result(body, 0)])
    }

    /// The type that a constant has when it is written without a cast.
    pub(super) fn constant_type(&mut self, fixed: Fixed) -> Ty {
        match *self.expression(fixed) {
            Expression::Symbol(node) => self.address_type(node),
            Expression::Op(ty, Op::Gep(element), _, ref operands) if self.types.typed => {
                let indices: Vec<Operand> =
                    operands[1..].iter().copied().map(Operand::Fixed).collect();
                let base = self.constant_type(operands[0]);
                let (element, plain) = (self.pointee_like(base, element), self.lift(ty));
                self.indexed(element, &indices, plain)
            }
            Expression::Data(ty, _) | Expression::Op(ty, ..) => self.lift(ty),
        }
    }

    /// Writes `fixed` as a value of type `ty`, after that type.
    pub(super) fn typed_constant(&mut self, fixed: Fixed, ty: Ty) -> std::fmt::Result {
        write!(self.out, "{} ", self.types.display(ty))?;
        self.constant(fixed, ty)
    }

    pub(super) fn constant(&mut self, fixed: Fixed, ty: Ty) -> std::fmt::Result {
        let own = self.constant_type(fixed);
        match self.expression(fixed).clone() {
            Expression::Data(_, constant) => self.write_data(&constant, ty),
            Expression::Op(_, Op::Aggregate(_), _, elements) => {
                self.elements(ty, &elements, |this, &element, ty| this.constant(element, ty))
            }
            Expression::Op(_, op @ Op::Cast(..), _, operands) => {
                write!(self.out, "{} (", op.name())?;
                let from = self.constant_type(operands[0]);
                self.typed_constant(operands[0], from)?;
                write!(self.out, " to {})", self.types.display(ty))
            }
            _ if own != ty => {
                self.out += "bitcast (";
                self.typed_constant(fixed, own)?;
                write!(self.out, " to {})", self.types.display(ty))
            }
            Expression::Symbol(node) => write!(self.out, "@{}", identifier(self.name(node))),
            Expression::Op(_, op, flags, operands) => self.operation(&op, flags, &operands, ty),
        }
    }

    fn operation(&mut self, op: &Op, flags: Flags, operands: &[Fixed], ty: Ty) -> std::fmt::Result {
        let mut types: Vec<Ty> = operands.iter().map(|&it| self.constant_type(it)).collect();
        self.opcode(op, flags - Flags::SAMESIGN - Flags::DISJOINT, ty)?;
        self.out += " (";
        match *op {
            Op::Gep(element) => {
                let element = self.pointee_like(types[0], element);
                types[0] = self.repoint(types[0], element);
                write!(self.out, "{}, ", self.types.display(element))?;
            }
            Op::Compare(_) => types[1] = types[0],
            Op::Select => types[1..].fill(ty),
            _ => {}
        }
        for (index, (&operand, ty)) in operands.iter().zip(types).enumerate() {
            self.out += if index > 0 { ", " } else { "" };
            self.typed_constant(operand, ty)?;
        }
        self.out.write_char(')')
    }

    fn elements<T>(
        &mut self,
        ty: Ty,
        elements: &[T],
        write: impl Fn(&mut Self, &T, Ty) -> std::fmt::Result,
    ) -> std::fmt::Result {
        let (open, close) = match self.types.shape(self.types.body(ty)) {
            _ if elements.is_empty() => return self.out.write_str("zeroinitializer"),
            Shape::Array(..) => ("[", "]"),
            Shape::Vector(..) => ("<", ">"),
            Shape::Struct(_, true) => ("<{ ", " }>"),
            _ => ("{ ", " }"),
        };
        for (index, element) in elements.iter().enumerate() {
            let ty = self.types.element(ty, index).ok_or(std::fmt::Error)?;
            write!(
                self.out,
                "{}{} ",
                if index == 0 { open } else { ", " },
                self.types.display(ty)
            )?;
            write(self, element, ty)?;
        }
        self.out.write_str(close)
    }

    fn write_data(&mut self, constant: &Constant, ty: Ty) -> std::fmt::Result {
        let word = match (constant, self.types.shape(ty)) {
            (Constant::Poison, _) => "poison",
            (Constant::Undef, _) => "undef",
            (Constant::Zero, Shape::Pointer(..)) => "null",
            (Constant::Zero, _) => "zeroinitializer",
            (Constant::Bits(bits), Shape::Int(1)) => ["false", "true"][usize::from(bits.bit(0))],
            (Constant::Bits(bits), &Shape::Float(format)) => &float(bits, format),
            (Constant::Bits(bits), _) => return write!(self.out, "{bits}"),
            (Constant::Bytes(bytes), _) => return write!(self.out, "c{}", quoted(bytes)),
            (Constant::Elements(elements), _) => {
                return self.elements(ty, elements, Self::write_data);
            }
        };
        self.out.write_str(word)
    }
}

/// A float or a double is written as an equal double, in decimal if that is short and exact.
fn float(bits: &Int, format: FloatKind) -> String {
    let bits = u128::try_from(bits.to_big(false)).unwrap_or_default();
    let double = match format {
        FloatKind::Half => return format!("0xH{bits:04X}"),
        FloatKind::BFloat => return format!("0xR{bits:04X}"),
        FloatKind::X87 => return format!("0xK{bits:020X}"),
        FloatKind::Fp128 => return format!("0xL{:032X}", bits.rotate_left(64)),
        FloatKind::DoubleDouble => return format!("0xM{:032X}", bits.rotate_left(64)),
        // A conversion would make a signaling NaN quiet.
        FloatKind::Float if f32::from_bits(bits as u32).is_nan() => {
            (bits as u64 >> 31 << 63) | 0x7ff << 52 | (bits as u64 & 0x7f_ffff) << 29
        }
        FloatKind::Float => f64::from(f32::from_bits(bits as u32)).to_bits(),
        FloatKind::Double => bits as u64,
    };
    let (value, decimal) = (f64::from_bits(double), format!("{:.6e}", f64::from_bits(double)));
    if value.is_finite() && decimal.parse() == Ok(value) {
        decimal
    } else {
        format!("0x{double:016X}")
    }
}
