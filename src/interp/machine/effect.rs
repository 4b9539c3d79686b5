//! The operations that take states, in full. There is one thread, so atomic ones are plain.

use super::Machine;
use crate::interp::code::aligned;
use crate::interp::error::{Error, ErrorKind, Result, fail};
use crate::interp::image::{Image, Word};
use crate::interp::memory::Role;
use crate::ir::eval::{self, Fault, float};
use crate::ir::{
    Access, BinaryOp, Constant, Flags, FloatCondition, FloatOp, Int, Intrinsic, Node, Op, RmwOp,
    Type, TypeKind, Types,
};

impl Machine<'_, '_> {
    pub(super) fn effect(&mut self, node: Node, op: &Op) -> Result<(), Error> {
        let (graph, types) = (self.graph, self.graph.types());
        let input = |index: usize| graph.input(node, index);
        match *op {
            Op::Alloca { ty, .. } => {
                let size =
                    self.number(input(0), "an array's length is")?.saturating_mul(types.size(ty));
                let address = self.local(Role::Stack, size, true)?;
                self.set_word(graph.output(node, 0), Word::known(address));
            }
            Op::Load(ty, access) => {
                let address = self.aligned_address(node, ty, access)?;
                let loaded = self.memory.read(address, types.store_size(ty))?;
                self.set_image(node, 0, &loaded);
            }
            Op::Store(access) => {
                let address = self.aligned_address(node, graph.ty(input(1)), access)?;
                self.memory.write(address, &self.image(input(1)))?;
            }
            Op::MemCopy { .. } | Op::MemSet { .. } => self.fill(node, op)?,
            Op::AtomicRmw(op, access) => self.update(node, op, access)?,
            Op::CompareExchange { access, .. } => {
                let address = self.aligned_address(node, graph.ty(input(1)), access)?;
                let expected = self.image(input(1));
                let matches =
                    self.memory.read_bytes(address, expected.len() as u64)? == expected.bytes;
                self.number(input(1), "`cmpxchg` compares with")?;
                self.set_image(node, 0, &self.memory.read(address, expected.len() as u64)?);
                self.set_word(graph.output(node, 1), Word::known(matches.into()));
                if matches {
                    self.memory.write(address, &self.image(input(2)))?;
                }
            }
            Op::VaArg(ty) => {
                let next = self.next_argument(self.address(node, 0)?, ty)?;
                self.set_image(node, 0, &next);
            }
            Op::Unreachable => return fail(ErrorKind::Trap, "the program got to `unreachable`"),
            Op::Opaque(text, _) => {
                let text = graph.text(text).escape_debug();
                return fail(ErrorKind::Unsupported, format!("`{text}` cannot be interpreted"));
            }
            _ => unreachable!("`{}` has an instruction of its own, or none", op.name()),
        }
        Ok(())
    }

    fn address(&self, node: Node, input: usize) -> Result<u64, Error> {
        self.number(self.graph.input(node, input), "an address is")
    }

    /// The address of an access of a `ty`. One that is out of bounds is left for the access to
    /// explain.
    fn aligned_address(&self, node: Node, ty: Type, access: Access) -> Result<u64, Error> {
        let (address, size) = (self.address(node, 0)?, self.graph.types().store_size(ty));
        self.check_alignment(address, size, access.align).map(|()| address)
    }

    fn check_alignment(&self, address: u64, size: u64, align: u32) -> Result<(), Error> {
        if aligned(address, align).is_some() || self.memory.get(address, size).is_none() {
            return Ok(());
        }
        let offset = address - self.memory.start_of(address);
        let message = format!("an access is misaligned: offset {offset} is no multiple of {align}");
        fail(ErrorKind::Memory, message)
    }

    /// `memcpy`, `memmove` or `memset`.
    fn fill(&mut self, node: Node, op: &Op) -> Result<(), Error> {
        let length = self.number(self.graph.input(node, 2), "a length is")?;
        if length == 0 {
            return Ok(());
        }
        let address = |operand: usize| {
            let align = self.graph.attributes(node).alignment(operand).unwrap_or(1);
            let address = self.address(node, operand)?;
            self.check_alignment(address, length, align.min(1 << 31) as u32).map(|()| address)
        };
        let to = address(0)?;
        let Op::MemCopy { overlap, .. } = *op else {
            return self.memory.fill(to, length, self.word(self.graph.input(node, 1)).spread());
        };
        let from = address(1)?;
        self.memory.copy(to, from, length)?;
        if !overlap && (1..length).contains(&to.abs_diff(from)) {
            return fail(ErrorKind::Memory, "the ranges of `memcpy` overlap");
        }
        Ok(())
    }

    fn update(&mut self, node: Node, op: RmwOp, access: Access) -> Result<(), Error> {
        let (types, operand) = (self.graph.types(), self.graph.input(node, 1));
        let ty = self.graph.ty(operand);
        let address = self.aligned_address(node, ty, access)?;
        let old = self.memory.read(address, types.store_size(ty))?;
        let new = match (op, old.constant(types, ty), self.constant(operand)) {
            (RmwOp::Xchg, ..) => self.image(operand),
            (_, Constant::Bits(a), Constant::Bits(b)) => {
                Image::of(types, ty, &Constant::Bits(combine(types, ty, op, a, b)?))
            }
            (_, Constant::Elements(_), _) => {
                return Err(Fault::Unsupported("`atomicrmw` on vectors").into());
            }
            _ => Image::of(types, ty, &Constant::Undef),
        };
        self.set_image(node, 0, &old);
        self.memory.write(address, &new)
    }
}

fn combine(types: &Types, ty: Type, op: RmwOp, a: Int, b: Int) -> Result<Int, Fault> {
    let none = Flags::empty();
    let binary = |op: BinaryOp| eval::binary(op, none, &a, &b);
    let pick = |function| Ok(eval::intrinsic(function, none, &[a.clone(), b.clone()])?.remove(0));
    match (op, types.kind(ty)) {
        (RmwOp::Add, _) => binary(BinaryOp::Add),
        (RmwOp::Sub, _) => binary(BinaryOp::Sub),
        (RmwOp::And, _) => binary(BinaryOp::And),
        (RmwOp::Or, _) => binary(BinaryOp::Or),
        (RmwOp::Xor, _) => binary(BinaryOp::Xor),
        (RmwOp::Nand, _) => Ok(Int::from_big(a.width(), &!binary(BinaryOp::And)?.to_big(false))),
        (RmwOp::Max, _) => pick(Intrinsic::SMax),
        (RmwOp::Min, _) => pick(Intrinsic::SMin),
        (RmwOp::UMax, _) => pick(Intrinsic::UMax),
        (RmwOp::UMin, _) => pick(Intrinsic::UMin),
        (RmwOp::FAdd, &TypeKind::Float(kind)) => {
            float::arithmetic(FloatOp::FAdd, none, kind, &a, &b)
        }
        (RmwOp::FSub, &TypeKind::Float(kind)) => {
            float::arithmetic(FloatOp::FSub, none, kind, &a, &b)
        }
        (RmwOp::FMax | RmwOp::FMin, &TypeKind::Float(kind)) => {
            let beats = if op == RmwOp::FMax { FloatCondition::Ogt } else { FloatCondition::Olt };
            let is_nan = float::compare(FloatCondition::Uno, none, kind, &a, &a)?;
            Ok(if is_nan || float::compare(beats, none, kind, &b, &a)? { b } else { a })
        }
        _ => Err(Fault::Unsupported("this `atomicrmw` on this type")),
    }
}
