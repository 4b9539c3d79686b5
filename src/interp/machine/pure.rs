//! Pure operations in full. Those that only move bytes do so here; the rest ask the evaluator.

use num_bigint::BigInt;

use super::Machine;
use crate::arith;
use crate::interp::code::strays;
use crate::interp::error::{Error, ErrorKind, Result, fail};
use crate::interp::image::{Image, Scalar, Word, narrow_width, ones};
use crate::interp::partial;
use crate::ir::eval::{self, Fault};
use crate::ir::{CastOp, Constant, Flags, Node, Op, Type, Types, Value};

impl From<Fault> for Error {
    fn from(fault: Fault) -> Error {
        let kind = match fault {
            Fault::Poison | Fault::UndefinedDivisor => ErrorKind::Poison,
            Fault::DivisionByZero | Fault::DivisionOverflow => ErrorKind::Trap,
            Fault::Unsupported(_) => ErrorKind::Unsupported,
        };
        Error::new(kind, fault.to_string())
    }
}

impl Machine<'_, '_> {
    pub(super) fn pure(&mut self, node: Node, op: &Op) -> Result<(), Error> {
        let (graph, types) = (self.graph, self.graph.types());
        let operand = |index: usize| self.image(graph.input(node, index));
        let operand_type = |index: usize| graph.ty(graph.input(node, index));
        let ty = graph.ty(graph.output(node, 0));
        let size = types.store_size(ty) as usize;
        let result = match op {
            Op::Cast(CastOp::BitCast | CastOp::AddrSpaceCast, _) => operand(0),
            Op::Extract(path) => operand(0).part(offset(types, operand_type(0), path), size),
            Op::Insert(path) => {
                let mut whole = operand(0);
                whole.set_part(offset(types, ty, path), &operand(1));
                whole
            }
            Op::Aggregate(_) if types.lanes(ty).0.is_none() => {
                let mut whole = Image::zeroed(size);
                for index in 0..graph.inputs(node).len() {
                    whole.set_part(offset(types, ty, &[index as u32]), &operand(index));
                }
                whole
            }
            Op::Freeze => {
                let Image { bytes, unknown } = operand(0);
                self.library.has_frozen |= unknown.iter().any(|&bits| bits != 0);
                let bytes =
                    bytes.iter().zip(unknown).map(|(byte, unknown)| byte & !unknown).collect();
                Image { bytes, unknown: vec![0; size] }
            }
            Op::Select if operand_type(0) == Type::I1 => match self.word(graph.input(node, 0)) {
                Word { bits, unknown: 0 } => operand(if bits == 1 { 1 } else { 2 }),
                word if word.is_poison() => Image::of(types, ty, &Constant::Poison),
                _ => either(operand(1), &operand(2)),
            },
            _ => return self.compute(node, op),
        };
        self.set_image(node, 0, &result);
        Ok(())
    }

    fn compute(&mut self, node: Node, op: &Op) -> Result<(), Error> {
        let (graph, types) = (self.graph, self.graph.types());
        let inputs: Vec<Value> = graph.inputs(node).filter(|&v| !graph.ty(v).is_state()).collect();
        let operands: Vec<Constant> = inputs.iter().map(|&value| self.constant(value)).collect();
        let given: Vec<&Constant> = operands.iter().collect();
        let outputs = match arith::evaluate(graph, node, &given) {
            Some(output) => [output].into_iter().collect(),
            None => eval::evaluate(graph, node, &given)?,
        };
        let is_scalar = types.lanes(graph.ty(graph.output(node, 0))).0.is_none()
            && inputs.iter().all(|&value| types.lanes(graph.ty(value)).0.is_none());
        let is_partial = is_scalar
            && operands.contains(&Constant::Undef)
            && !operands.contains(&Constant::Poison);
        for (index, mut output) in outputs.into_iter().enumerate() {
            let ty = graph.ty(graph.output(node, index));
            if is_partial {
                let image = self.partly_known(op, &inputs, ty);
                self.set_image(node, index, &image);
                continue;
            }
            if let (Op::Gep(_), Some(base), Some(address)) =
                (op, number(&operands[0]), number(&output))
                && strays(base, address)
                && graph.flags(node).contains(Flags::INBOUNDS)
            {
                output = Constant::Poison;
            }
            self.set_image(node, index, &Image::of(types, ty, &output));
        }
        Ok(())
    }

    /// The output of type `ty` of an operation on scalars that have undefined bits.
    fn partly_known(&self, op: &Op, inputs: &[Value], ty: Type) -> Image {
        let types = self.graph.types();
        let width = |ty: Type| types.bits(ty).unwrap_or(0);
        let scalar = |&value: &Value| self.image(value).scalar(0, width(self.graph.ty(value)));
        let operands: Vec<Scalar> = inputs.iter().map(scalar).collect();
        let result = partial::compute(op, &operands, width(self.graph.ty(inputs[0])));
        let Scalar { bits, unknown } =
            result.unwrap_or(Scalar { bits: BigInt::ZERO, unknown: (-1).into() });
        let mut image = Image::zeroed(types.store_size(ty) as usize);
        let all = ones(width(ty));
        image.put_scalar(0, &Scalar { bits: bits & !&unknown & &all, unknown: unknown & all });
        image
    }

    /// A scalar or vector of the running function, for the evaluator.
    pub(super) fn constant(&self, value: Value) -> Constant {
        let (types, ty) = (self.graph.types(), self.graph.ty(value));
        match narrow_width(types, ty).map(|width| (width, self.word(value))) {
            Some((width, Word { bits, unknown: 0 })) => {
                Constant::Bits(crate::ir::Int::new(width, bits.into()))
            }
            _ => self.image(value).constant(types, ty),
        }
    }

    /// An integer or pointer operand whose value matters. `usage` starts the complaint.
    pub(super) fn number(&self, value: Value, usage: &str) -> Result<u64, Error> {
        if narrow_width(self.graph.types(), self.graph.ty(value)).is_some() {
            return self.defined(self.word(value), usage);
        }
        match self.constant(value) {
            Constant::Bits(bits) => Ok(bits.to_u64().unwrap_or(u64::MAX)),
            _ => fail(ErrorKind::Poison, format!("{usage} a value that is poison or undefined")),
        }
    }
}

fn number(constant: &Constant) -> Option<u64> {
    constant.as_bits()?.to_u64()
}

fn offset(types: &Types, whole: Type, path: &[u32]) -> usize {
    let step = |(ty, sum): (Type, u64), &index: &u32| {
        let (part, offset) = types.element(ty, index.into()).expect("the path follows the type");
        (part, sum + offset)
    };
    path.iter().fold((whole, 0), step).1 as usize
}

/// What is known of a value that may be `a` or `b`.
fn either(mut a: Image, b: &Image) -> Image {
    for at in 0..a.len() {
        a.unknown[at] |= b.unknown[at] | (a.bytes[at] ^ b.bytes[at]);
        a.bytes[at] &= !a.unknown[at];
    }
    a
}
