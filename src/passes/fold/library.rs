//! Applies the first of the library's peepholes that matches.

use std::ops::ControlFlow::Break;

use super::bits::possible_bits;
use super::site::Site;
use crate::analysis::Facts;
use crate::ir::{Constant, Op, Value};
use crate::rules::{Atom, Build, Code, Instruction, library};

pub(super) fn apply(at: &mut Site) -> Option<Value> {
    let (instruction, root) = (Instruction::of(at.graph, at.node)?, at.graph.output(at.node, 0));
    let found = library::peepholes().matches(at, root, instruction, Break).break_value()?;
    at.firings.count(found.name());
    Some(found.build(at))
}

impl Code for Site<'_> {
    type Value = Value;

    fn width(&self, value: Value) -> u32 {
        Site::width(self, value).expect("an instruction works on words")
    }

    fn atom(&self, value: Value) -> Option<Atom> {
        self.graph.constant_bits(value)?.to_u64().map(Atom::Bits)
    }

    fn definition(&self, value: Value, index: usize) -> Option<(Value, Instruction<Value>)> {
        Some((
            value,
            Instruction::of(self.graph, self.graph.producer(value).filter(|_| index == 0)?)?,
        ))
    }

    fn facts(&self, value: Value) -> Option<Facts> {
        let (any, possible) =
            (Facts::any(Code::width(self, value)), possible_bits(self, value, 3)? as u64);
        if possible == any.possible_ones() { Some(any) } else { any.with_bits(!possible, 0) }
    }

    fn uses(&self, value: Value) -> usize {
        self.graph.users(value).len()
    }
}

impl Build<Value> for Site<'_> {
    fn add_atom(&mut self, width: u32, atom: Atom) -> Value {
        let ty = self.graph.types_mut().int(width);
        match atom {
            Atom::Bits(bits) => self.graph.add_int(self.region, ty, bits.into()),
            Atom::Undef => self.graph.add_value(self.region, Op::Const(ty, Constant::Undef), &[]),
            Atom::Poison => self.graph.add_value(self.region, Op::Const(ty, Constant::Poison), &[]),
        }
    }

    /// No peephole makes a division, which would need an anchor.
    fn add_instruction(&mut self, width: u32, instruction: Instruction<Value>) -> Value {
        let op = instruction.opcode.op(self.graph.types_mut().int(width));
        self.make(op, instruction.flags, instruction.operands())
    }
}
