//! Writes simple nodes and constants.

use std::fmt::{self, Write};

use super::Printer;
use crate::ir::{
    Access, Constant, FloatKind, Hardware, Int, Node, Op, Type, TypeKind, Value, quoted,
};

impl Printer<'_> {
    pub(super) fn simple(&mut self, node: Node, op: &Op) -> fmt::Result {
        self.out.write_str(op.name())?;
        self.words(self.graph.flags(node))?;
        self.modes(op)?;
        let inputs: Vec<Value> = self.graph.inputs(node).collect();
        match *op {
            Op::Const(ty, ref constant) => {
                self.out.write_char(' ')?;
                return self.typed_constant(ty, constant);
            }
            Op::Call(ty) => return self.call(ty, &inputs),
            Op::Gep(ty)
            | Op::Aggregate(ty)
            | Op::Alloca { ty, .. }
            | Op::Load(ty, _)
            | Op::VaArg(ty) => {
                let comma = if inputs.is_empty() { "" } else { "," };
                write!(self.out, " {}{comma}", self.graph.types().display(ty))?;
            }
            _ => {}
        }
        self.operands(&inputs)?;
        self.details(op, &inputs)
    }

    /// What stands between the flags and the operands.
    pub(super) fn modes(&mut self, op: &Op) -> fmt::Result {
        match *op {
            Op::Compare(condition) => write!(self.out, " {condition}"),
            Op::FloatCompare(condition) => write!(self.out, " {condition}"),
            Op::Math(function) => write!(self.out, " {function}"),
            Op::Rescale { by, bits } => write!(self.out, " by {by} bits {bits}"),
            Op::Fence(ordering) => write!(self.out, " {ordering}"),
            Op::Opaque(text, _) => {
                write!(self.out, " {}", quoted(self.graph.text(text).as_bytes()))
            }
            Op::MemCopy { volatile: true, .. } | Op::MemSet { volatile: true } => {
                self.out.write_str(" volatile")
            }
            Op::Load(_, access) | Op::Store(access) => self.access(access),
            Op::AtomicRmw(op, access) => {
                write!(self.out, " {op}")?;
                self.access(access)
            }
            Op::CompareExchange { access, failure, weak } => {
                self.out.write_str(if weak { " weak" } else { "" })?;
                self.access(access)?;
                write!(self.out, " {failure}")
            }
            Op::Hardware(op) => self.hardware(op),
            _ => Ok(()),
        }
    }

    fn hardware(&mut self, op: Hardware) -> fmt::Result {
        op.memory().iter().try_for_each(|memory| write!(self.out, " memory {memory}"))?;
        let shown = |ty| self.graph.types().display(ty);
        match op {
            Hardware::Buffer(slots) | Hardware::Hold(slots) => write!(self.out, " slots {slots}"),
            Hardware::Beat { interval, test, depth } => {
                write!(self.out, " interval {interval} test {test} depth {depth}")
            }
            Hardware::Product(ty) | Hardware::Divide(ty) => write!(self.out, " {},", shown(ty)),
            Hardware::Share { unit, op, ty } => {
                write!(self.out, " unit {unit} {op} {},", shown(ty))
            }
            Hardware::Call { function, ty } => {
                write!(self.out, " function {function} {},", shown(ty))
            }
            Hardware::Pipe { function, copy, latency, slots, ty } => {
                write!(
                    self.out,
                    " function {function} copy {copy} latency {latency} slots {slots} {},",
                    shown(ty)
                )
            }
            Hardware::Pop { peeks, ty, .. } => {
                write!(self.out, "{} {},", if peeks { " peeks" } else { "" }, shown(ty))
            }
            Hardware::Turn(memory) => write!(self.out, " memory {memory}"),
            Hardware::Load { port, yields, slots, check, forwards, ty, .. } => {
                if port > 0 {
                    write!(self.out, " port {port}")?;
                }
                write!(self.out, "{} slots {slots}", if yields { " yields" } else { "" })?;
                check.iter().try_for_each(|ignored| write!(self.out, " check {ignored}"))?;
                write!(self.out, "{} {},", if forwards { " forwards" } else { "" }, shown(ty))
            }
            Hardware::Credit(slots @ 2..) => write!(self.out, " slots {slots}"),
            Hardware::Drain { memory, distance } => {
                write!(self.out, " memory {memory} distance {distance}")
            }
            _ => Ok(()),
        }
    }

    fn access(&mut self, access: Access) -> fmt::Result {
        self.out.write_str(if access.volatile { " volatile" } else { "" })?;
        access.atomic.iter().try_for_each(|ordering| write!(self.out, " {ordering}"))
    }

    /// What follows the operands.
    pub(super) fn details(&mut self, op: &Op, inputs: &[Value]) -> fmt::Result {
        let types = self.graph.types();
        match *op {
            Op::Cast(_, ty) | Op::Opaque(_, Some(ty)) => {
                write!(self.out, " to {}", types.display(ty))
            }
            Op::Match(ref table) => {
                self.square(&table.cases, |this, (case, arm)| write!(this.out, "{case} -> {arm}"))?;
                write!(self.out, " default {} to {}", table.default, types.display(table.ty))
            }
            Op::Extract(ref path) | Op::Insert(ref path) => {
                self.square(path, |this, index| write!(this.out, "{index}"))
            }
            Op::Shuffle(_, ref mask) => self.square(mask, |this, lane| match lane {
                Some(lane) => write!(this.out, "{lane}"),
                None => this.out.write_str("poison"),
            }),
            Op::Alloca { ty, align } | Op::Load(ty, Access { align, .. }) => self.align(ty, align),
            Op::Store(access) | Op::AtomicRmw(_, access) | Op::CompareExchange { access, .. } => {
                self.align(self.graph.ty(inputs[1]), access.align)
            }
            _ => Ok(()),
        }
    }

    fn align(&mut self, ty: Type, align: u32) -> fmt::Result {
        let is_natural = self.graph.types().align(ty) == u64::from(align);
        if is_natural { Ok(()) } else { write!(self.out, " align {align}") }
    }

    fn call(&mut self, ty: Type, inputs: &[Value]) -> fmt::Result {
        let (values, states) = inputs.split_at(inputs.len() - 2);
        let symbol = self.labels.get(values[0]).filter(|label| label.is_symbol);
        if symbol.and_then(|label| self.symbol_types.get(label.name?)) != Some(&ty) {
            write!(self.out, " {},", self.graph.types().display(ty))?;
        }
        self.operands(&values[..1])?;
        self.out.write_char('(')?;
        self.commas(&values[1..], |this, &argument| this.operand(argument))?;
        self.out.write_str("),")?;
        self.operands(states)
    }

    pub(super) fn typed_constant(&mut self, ty: Type, constant: &Constant) -> fmt::Result {
        write!(self.out, "{} ", self.graph.types().display(ty))?;
        self.constant(ty, constant)
    }

    pub(super) fn constant(&mut self, ty: Type, constant: &Constant) -> fmt::Result {
        let types = self.graph.types();
        match (constant, types.kind(ty)) {
            (Constant::Poison, _) => self.out.write_str("poison"),
            (Constant::Undef, _) => self.out.write_str("undef"),
            (Constant::Zero, TypeKind::Pointer(_)) => self.out.write_str("null"),
            (Constant::Zero, _) => self.out.write_str("zero"),
            (Constant::Bits(bits), &TypeKind::Float(kind)) => self.float(kind, bits),
            (Constant::Bits(bits), _) => write!(self.out, "{bits}"),
            (Constant::Bytes(bytes), _) => write!(self.out, "{}", quoted(bytes)),
            (Constant::Elements(_), _) => {
                self.out.write_char('[')?;
                self.commas(constant.elements(types, ty), |this, (ty, part)| {
                    this.constant(ty, &part)
                })?;
                self.out.write_char(']')
            }
        }
    }

    fn float(&mut self, kind: FloatKind, bits: &Int) -> fmt::Result {
        let low = bits.to_u64().unwrap_or(0);
        match (kind, f32::from_bits(low as u32), f64::from_bits(low)) {
            (FloatKind::Float, x, _) if x.is_finite() => write!(self.out, "{x:?}"),
            (FloatKind::Double, _, x) if x.is_finite() => write!(self.out, "{x:?}"),
            _ => write!(self.out, "{:#x}", bits.to_big(false)),
        }
    }
}
