//! Pure operations, on values that have become lists of integers.

use super::{HALF, Lowering};
use crate::arith::Operation;
use crate::hls::memory::{Numbering, scalars};
use crate::hls::timing::width;
use crate::ir::{
    BinaryOp, CastOp, Condition, Constant, Node, Op, Type, Value, Values, Words, deeper,
};

impl Lowering<'_> {
    /// The widths of the integers that a value of the old type `ty` becomes.
    pub(super) fn widths(&self, ty: Type) -> Vec<u32> {
        let parts =
            |(ty, _)| if ty == Type::PTR { vec![HALF; 2] } else { vec![width(self.old, ty)] };
        scalars(self.old.types(), ty).into_iter().flat_map(parts).collect()
    }

    pub(super) fn pure(&mut self, node: Node, op: &Op) {
        let old = self.old;
        let (output, input) = (old.output(node, 0), |index| old.input(node, index));
        if old.ty(output).is_state() {
            return;
        }
        let operands = self.gather(old.inputs(node).filter(|&value| !old.ty(value).is_state()));
        let parts: Vec<Value> = match op {
            Op::Const(ty, constant) => self.constant(*ty, constant),
            &Op::Compare(condition) if old.ty(input(0)) == Type::PTR => {
                vec![self.compare_pointers(condition, &operands)]
            }
            Op::Cast(CastOp::PtrToInt | CastOp::PtrToAddr, ty) => {
                let number = self.number(&operands);
                vec![self.new.fit(number, width(old, *ty))]
            }
            Op::Cast(CastOp::IntToPtr, _) => self.pointer(operands[0]).into(),
            _ if let Some(operation) = Operation::of(old, node) => {
                vec![self.real(node, operation, operands)]
            }
            Op::Cast(CastOp::BitCast, _) | Op::Aggregate(_) => operands,
            &Op::Cast(cast, ty) => {
                let ty = self.new.int_type(width(old, ty));
                self.new.node(Op::Cast(cast, ty), old.flags(node), &operands).to_vec()
            }
            Op::Freeze => {
                operands.into_iter().map(|part| self.new.value(Op::Freeze, &[part])).collect()
            }
            Op::Select => {
                let (yes, no) = operands[1..].split_at(operands.len() / 2);
                yes.iter()
                    .zip(no)
                    .map(|(&yes, &no)| self.new.choose(operands[0], yes, no))
                    .collect()
            }
            Op::Match(table) => vec![self.arm_index(table, operands[0])],
            Op::Gep(_) => vec![operands[0], self.offset(node, operands[1])],
            Op::Extract(path) => operands[self.span(old.ty(input(0)), path)].to_vec(),
            Op::Insert(path) => {
                let mut whole = self.parts[&input(0)].to_vec();
                whole[self.span(old.ty(output), path)].copy_from_slice(&self.parts[&input(1)]);
                whole
            }
            _ => self.new.node(op.clone(), old.flags(node), &operands).to_vec(),
        };
        self.scatter(old.outputs(node).iter().copied(), &parts);
    }

    /// Poison and undefined values are 0, so that no wire is ever unknown.
    pub(super) fn constant(&mut self, ty: Type, constant: &Constant) -> Vec<Value> {
        match constant {
            Constant::Bits(bits) => vec![self.new.constant(bits.resize(self.widths(ty)[0], false))],
            Constant::Bytes(_) | Constant::Elements(_) => {
                let elements = constant.elements(self.old.types(), ty);
                elements.flat_map(|(ty, element)| deeper(|| self.constant(ty, &element))).collect()
            }
            _ => self.widths(ty).into_iter().map(|width| self.new.int(width, 0)).collect(),
        }
    }

    /// Which of the integers of an aggregate the part at `path` is.
    fn span(&self, mut ty: Type, path: &[u32]) -> std::ops::Range<usize> {
        let mut start = 0;
        for &index in path {
            let element =
                |at: u32| self.old.types().element(ty, at.into()).expect("the path is valid").0;
            start += (0..index).map(|at| self.widths(element(at)).len()).sum::<usize>();
            ty = element(index);
        }
        start..start + self.widths(ty).len()
    }

    fn offset(&mut self, gep: Node, base: Value) -> Value {
        let address = self.old.address(gep).expect("the indices follow the type");
        let mut offset = self.new.with(BinaryOp::Add, base, address.offset);
        for (index, stride) in address.terms {
            let index = self.new.resize(&self.one(index), HALF, true);
            let bytes = self.new.with(BinaryOp::Mul, index, stride);
            offset = self.new.op(BinaryOp::Add, offset, bytes);
        }
        offset
    }

    /// Offsets are signed, since a parameter may point into the middle of an array.
    fn compare_pointers(&mut self, condition: Condition, parts: &[Value]) -> Value {
        let signed = match condition {
            Condition::Ult => Condition::Slt,
            Condition::Ule => Condition::Sle,
            Condition::Ugt => Condition::Sgt,
            Condition::Uge => Condition::Sge,
            other => other,
        };
        let same_memory = self.new.compare(Condition::Eq, &parts[0], &parts[2]);
        let by_tag = self.new.compare(condition, &parts[0], &parts[2]);
        let by_offset = self.new.compare(signed, &parts[1], &parts[3]);
        self.new.choose(same_memory, by_offset, by_tag)
    }

    /// A pointer's tag and offset as one number; see [`Numbering`].
    pub(super) fn number(&mut self, pointer: &[Value]) -> Value {
        if Numbering::of(self.old) == Numbering::Narrow {
            let zero = self.new.int(HALF, 0);
            let has_tag = self.new.compare(Condition::Ne, &pointer[0], &zero);
            let marked = self.new.with(BinaryOp::Or, pointer[0], 1 << Numbering::TAG);
            let base = self.new.with(BinaryOp::Shl, marked, Numbering::OFFSET);
            let base = self.new.choose(has_tag, base, zero);
            return self.new.op(BinaryOp::Add, base, pointer[1]);
        }
        let high = self.new.placed(pointer[0], HALF, 2 * HALF);
        let low = self.new.resize(&pointer[1], 2 * HALF, true);
        self.new.op(BinaryOp::Add, high, low)
    }

    pub(super) fn pointer(&mut self, number: Value) -> [Value; 2] {
        if Numbering::of(self.old) == Numbering::Narrow {
            let (number, zero) = (self.new.fit(number, HALF), self.new.int(HALF, 0));
            let rounded = self.new.with(BinaryOp::Add, number, 1 << (Numbering::OFFSET - 1));
            let tag = self.new.bits(rounded, Numbering::OFFSET, Numbering::TAG);
            let offset = self.new.fit(number, Numbering::OFFSET);
            let (tag, offset) = (self.new.fit(tag, HALF), self.new.resize(&offset, HALF, true));
            let has_tag = self.new.bits(number, HALF - 1, 1);
            return [self.new.choose(has_tag, tag, zero), self.new.choose(has_tag, offset, number)];
        }
        let number = self.new.fit(number, 2 * HALF);
        let (high, borrow) =
            (self.new.bits(number, HALF, HALF), self.new.bits(number, HALF - 1, 1));
        let borrow = self.new.fit(borrow, HALF);
        [self.new.op(BinaryOp::Add, high, borrow), self.new.fit(number, HALF)]
    }

    /// Each scalar of a value of type `ty` as one integer, with its offset in memory.
    pub(super) fn fields(&mut self, ty: Type, parts: &[Value]) -> Vec<(Value, u64)> {
        let (old, mut parts) = (self.old, parts.iter().copied());
        let field = |(ty, offset)| {
            let own: Values = parts.by_ref().take(if ty == Type::PTR { 2 } else { 1 }).collect();
            (if ty == Type::PTR { self.number(&own) } else { own[0] }, offset)
        };
        scalars(old.types(), ty).into_iter().map(field).collect()
    }

    pub(super) fn packed_width(&self, ty: Type) -> u32 {
        let types = self.old.types();
        types.width(ty).unwrap_or(8 * types.store_size(ty).max(1) as u32)
    }

    /// A value as one integer, laid out as in memory.
    pub(super) fn pack(&mut self, ty: Type, parts: &[Value]) -> Value {
        let width = self.packed_width(ty);
        let mut packed = self.new.int(width, 0);
        for (field, offset) in self.fields(ty, parts) {
            let field = self.new.placed(field, 8 * offset as u32, width);
            packed = self.new.merge(packed, field);
        }
        packed
    }
}
