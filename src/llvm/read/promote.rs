//! Turns stack slots into variables, where they are only ever loaded and stored whole.

use super::cfg::{Action, Function, Instruction, Operand, Var};
use super::constant::Term;
use crate::ir::{Constant, Graph, Op, Type};

pub(super) fn promote(graph: &mut Graph, function: &mut Function) {
    let slots = Slots::find(function);
    for index in 0..function.variables.len() {
        let Some(ty) = slots.contents[index] else { continue };
        let variable = &mut function.variables[index];
        (variable.ty, variable.is_cell, variable.is_slot) = (Some(ty), true, true);
        // Clang keeps the parameter `x` in the slot `x.addr`.
        let name = variable.name.and_then(|name| graph.text(name).strip_suffix(".addr"));
        if let Some(name) = name.map(str::to_owned) {
            variable.name = Some(graph.intern(&name));
        }
    }
    let mut blocks = std::mem::take(&mut function.blocks);
    for instruction in blocks.iter_mut().flat_map(|block| &mut block.instructions) {
        slots.rewrite(function, instruction);
    }
    function.blocks = blocks;
}

struct Slots {
    /// For each variable that is the address of a promotable slot, the type of the contents.
    contents: Vec<Option<Type>>,
    /// For each variable, itself or the slot that it is a pointer cast of.
    root: Vec<Var>,
}

impl Slots {
    fn find(function: &Function) -> Slots {
        let count = function.variables.len();
        let mut slots =
            Slots { contents: vec![None; count], root: (0..count as u32).map(Var).collect() };
        let instructions = || function.blocks.iter().flat_map(|block| &block.instructions);
        for instruction in instructions() {
            let is_pointer =
                |var: &Var| function.variables[var.index()].ty.is_none_or(|ty| ty == Type::PTR);
            let Some(result) = instruction.result.filter(is_pointer) else { continue };
            match (&instruction.action, &instruction.operands[..]) {
                (&Action::Op(Op::Alloca { ty, .. }), []) => {
                    slots.contents[result.index()] = Some(ty)
                }
                (Action::Copy, &[from]) => {
                    slots.root[result.index()] = slots.slot(from).map_or(result, |(slot, _)| slot);
                }
                _ => {}
            }
        }
        for instruction in instructions() {
            for (place, &operand) in instruction.operands.iter().enumerate() {
                if let Some((slot, ty)) = slots.slot(operand)
                    && !(place == 0 && slots.is_whole_access(function, instruction, ty))
                {
                    slots.contents[slot.index()] = None;
                }
            }
        }
        let edges = function.blocks.iter().flat_map(|block| &block.edges);
        for &(_, operand) in edges.flat_map(|edge| &edge.copies) {
            if let Some((slot, _)) = slots.slot(operand) {
                slots.contents[slot.index()] = None;
            }
        }
        slots
    }

    fn slot(&self, operand: Operand) -> Option<(Var, Type)> {
        let Operand::Var(var) = operand else { return None };
        let slot = self.root[var.index()];
        Some((slot, self.contents[slot.index()]?))
    }

    /// Whether `instruction`, whose first operand is a slot of type `ty`, lets it be a variable.
    fn is_whole_access(&self, function: &Function, instruction: &Instruction, ty: Type) -> bool {
        match instruction.action {
            Action::Op(Op::Load(loaded, access)) => loaded == ty && !access.is_ordered(),
            Action::Op(Op::Store(access)) => {
                let stored = match instruction.operands[1] {
                    Operand::Var(var) => function.variables[var.index()].ty,
                    Operand::Constant(index) => Some(function.constants[index as usize].ty),
                };
                stored == Some(ty) && !access.is_ordered()
            }
            Action::Copy => instruction.result.is_none_or(|var| self.root[var.index()] != var),
            Action::Lifetime => true,
            Action::Op(_) | Action::Nothing => false,
        }
    }

    fn rewrite(&self, function: &mut Function, instruction: &mut Instruction) {
        if instruction.result.is_some_and(|var| self.slot(Operand::Var(var)).is_some()) {
            instruction.action = Action::Nothing;
            return;
        }
        let Some((slot, ty)) = instruction.operands.first().and_then(|&at| self.slot(at)) else {
            return;
        };
        let (to, from) = match instruction.action {
            Action::Op(Op::Store(_)) => (Some(slot), instruction.operands[1]),
            Action::Lifetime => (Some(slot), function.constant(Term::data(ty, Constant::Undef))),
            _ => (instruction.result, Operand::Var(slot)),
        };
        instruction.action = Action::Copy;
        (instruction.result, instruction.operands) = (to, [from][..].into());
    }
}
