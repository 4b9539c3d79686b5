//! Finds a rule's source in code, and builds its target there.

use std::ops::ControlFlow::{self, Continue};
use std::sync::Arc;

use smallvec::SmallVec;

use super::answer::Answers;
use super::{ANYTHING, Atom, Build, CONSTANT, Code, Instruction, Shape};
use crate::ir::{CastOp, Flags, mask};
use crate::rules::opcode::Opcode;
use crate::rules::rule::{Id, Kind, Rule};
use crate::rules::types::Typing;

/// A rule with one root, prepared for matching.
#[derive(Clone, Debug)]
pub(in crate::rules) struct Pattern {
    rule: Rule,
    /// The source's instructions, users first. For each operand, whether it is met here first.
    steps: SmallVec<[(Id, [bool; 3]); 4]>,
}

/// What a node of the source stands for in the code.
#[derive(Clone, Copy)]
pub(super) struct Slot<V> {
    /// The operand that its user has.
    pub operand: V,
    /// That operand, or the refinement of it that matched.
    pub value: V,
    pub instruction: Option<Instruction<V>>,
}

/// A place where a rule applies.
pub(crate) struct Match<'a, V> {
    pub(super) rule: &'a Rule,
    pub(super) slots: SmallVec<[Slot<V>; 8]>,
    pub(super) typing: Typing,
    /// The bits of those constant expressions and predicates that were needed.
    pub(super) constants: SmallVec<[Option<u64>; 16]>,
}

impl Pattern {
    pub(in crate::rules) fn new(rule: Rule) -> Pattern {
        let mut is_met: SmallVec<[bool; 16]> = SmallVec::from_elem(false, rule.created.start);
        let step = |(id, _): (Id, Opcode)| {
            let mut is_first = [false; 3];
            for (is_first, &operand) in is_first.iter_mut().zip(&rule.nodes[id].operands) {
                *is_first = !std::mem::replace(&mut is_met[operand], true);
            }
            (id, is_first)
        };
        let steps = rule.pattern().rev().map(step).collect();
        Pattern { rule, steps }
    }

    pub(super) fn name(&self) -> &str {
        &self.rule.name
    }

    /// The root's opcode, and the shapes that its operands must have.
    pub(super) fn root(&self) -> (Opcode, [Shape; 3]) {
        let (root, mut shapes) = (&self.rule.nodes[self.rule.source], [ANYTHING; 3]);
        for (shape, &operand) in shapes.iter_mut().zip(&root.operands) {
            *shape = match self.rule.nodes[operand].kind {
                Kind::Input => ANYTHING,
                Kind::Instruction(opcode, _) => opcode.set(),
                _ => CONSTANT,
            };
        }
        (root.kind.opcode().expect("the rule has one root"), shapes)
    }

    pub(in crate::rules) fn matches<'a, C: Code, B>(
        &'a self,
        code: &C,
        root: C::Value,
        instruction: Instruction<C::Value>,
        visit: &mut impl FnMut(Match<'a, C::Value>) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let slot = Slot { operand: root, value: root, instruction: None };
        let mut slots: SmallVec<[_; 8]> = SmallVec::from_elem(slot, self.rule.created.start);
        if self.bind(code, 0, &mut slots, root, instruction) {
            self.search(code, 1, &mut slots, visit)?;
        }
        Continue(())
    }

    /// Each step writes only the slots that it meets first, so going back needs no undoing.
    fn search<'a, C: Code, B>(
        &'a self,
        code: &C,
        step: usize,
        slots: &mut [Slot<C::Value>],
        visit: &mut impl FnMut(Match<'a, C::Value>) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let Some(&(id, _)) = self.steps.get(step) else {
            return self.accept(code, slots).map_or(Continue(()), visit);
        };
        let operand = slots[id].operand;
        for (value, instruction) in (0..).map_while(|index| code.definition(operand, index)) {
            if self.bind(code, step, slots, value, instruction) {
                self.search(code, step + 1, slots, visit)?;
            }
        }
        Continue(())
    }

    fn bind<C: Code>(
        &self,
        code: &C,
        step: usize,
        slots: &mut [Slot<C::Value>],
        value: C::Value,
        instruction: Instruction<C::Value>,
    ) -> bool {
        let (id, is_first) = self.steps[step];
        let node = &self.rule.nodes[id];
        let Kind::Instruction(opcode, flags) = node.kind else { return false };
        if opcode.set() & instruction.opcode.set() == 0 || !instruction.flags.contains(flags) {
            return false;
        }
        (slots[id].value, slots[id].instruction) = (value, Some(instruction));
        node.operands.iter().zip(instruction.operands).zip(is_first).all(
            |((&id, operand), is_first)| {
                if !is_first {
                    return is_same(code, slots[id].operand, operand);
                }
                slots[id] = Slot { operand, value: operand, instruction: None };
                match self.rule.nodes[id].kind {
                    Kind::Symbol => matches!(code.atom(operand), Some(Atom::Bits(_))),
                    Kind::Literal(bits) => {
                        code.atom(operand) == Some(Atom::Bits(bits & mask(code.width(operand))))
                    }
                    Kind::Undef => code.atom(operand) == Some(Atom::Undef),
                    Kind::Poison => code.atom(operand) == Some(Atom::Poison),
                    _ => true,
                }
            },
        )
    }

    /// Checks the types, the variable conditions and the precondition.
    fn accept<C: Code>(&self, code: &C, slots: &[Slot<C::Value>]) -> Option<Match<'_, C::Value>> {
        let rule = &self.rule;
        let mut typing = Typing::from_elem(0, rule.types.widths.len());
        for (node, slot) in rule.nodes.iter().zip(slots) {
            let width = code.width(slot.value);
            if ![0, width].contains(&std::mem::replace(&mut typing[node.ty], width)) {
                return None;
            }
        }
        if !rule.types.complete(&mut typing) {
            return None;
        }
        let constants = SmallVec::from_elem(None, rule.nodes.len());
        let mut found = Match { rule, slots: SmallVec::from_slice(slots), typing, constants };
        let agrees = |(id, opcode): (Id, Opcode)| {
            slots[id].instruction.is_some_and(|i| i.opcode == found.opcode(opcode))
        };
        if !rule.pattern().filter(|(_, opcode)| matches!(opcode, Opcode::AnyCompare(_))).all(agrees)
        {
            return None;
        }
        let mut answers = Answers { code, found: &mut found };
        if !rule.precondition.iter().all(|&test| answers.constant(test).bits == 1) {
            return None;
        }
        for id in rule.created.clone().filter(|&id| rule.nodes[id].kind.is_constant()) {
            answers.constant(id);
        }
        Some(found)
    }
}

fn is_same<C: Code>(code: &C, a: C::Value, b: C::Value) -> bool {
    let are_alike = || code.atom(a) == code.atom(b) && code.width(a) == code.width(b);
    a == b || matches!(code.atom(a), Some(Atom::Bits(_))) && are_alike()
}

impl<V: Copy + Eq> Match<'_, V> {
    /// What the rule is called.
    pub(crate) fn name(&self) -> &Arc<str> {
        &self.rule.name
    }

    pub(super) fn width(&self, id: Id) -> u32 {
        self.typing[self.rule.nodes[id].ty]
    }

    /// `opcode`, with the condition that the code has in place of a variable one.
    pub(super) fn opcode(&self, opcode: Opcode) -> Opcode {
        let Opcode::AnyCompare(_) = opcode else { return opcode };
        let first = self.rule.pattern().find(|found| found.1 == opcode);
        first.and_then(|(id, _)| self.slots[id].instruction).expect("the source has it").opcode
    }

    /// The code's instructions that the source stands for.
    pub(crate) fn instructions(&self) -> impl Iterator<Item = Instruction<V>> {
        self.slots.iter().filter_map(|slot| slot.instruction)
    }

    /// Whether the rule goes on to use an arm of a `select` that has more flags than the source
    /// states. The proof did not allow for the poison of those, from which the `select` shields.
    pub(super) fn lets_poison_out(&self) -> bool {
        let rule = self.rule;
        if !rule.pattern().any(|(_, opcode)| opcode == Opcode::Select) {
            return false;
        }
        let marks = || SmallVec::<[bool; 32]>::from_elem(false, rule.nodes.len());
        let (mut is_unshielded, mut is_used) = (marks(), marks());
        (is_unshielded[rule.source], is_used[rule.target]) = (true, true);
        for (id, node) in rule.nodes.iter().enumerate().rev() {
            let is_select = node.kind.opcode() == Some(Opcode::Select);
            for (index, &operand) in node.operands.iter().enumerate() {
                is_unshielded[operand] |= is_unshielded[id] && (index == 0 || !is_select);
                is_used[operand] |= is_used[id] || !rule.is_source(id);
            }
        }
        self.slots.iter().enumerate().any(|(id, slot)| {
            match (rule.nodes[id].kind, slot.instruction) {
                (Kind::Instruction(_, flags), Some(found)) => {
                    is_used[id] && !is_unshielded[id] && found.flags != flags
                }
                _ => false,
            }
        })
    }

    /// Whether the source was found as it is, and the target depends on every input of it.
    pub(crate) fn keeps_inputs(&self) -> bool {
        let reached = self.rule.reached(self.rule.target);
        self.slots.iter().enumerate().all(|(id, slot)| {
            slot.operand == slot.value && (reached[id] || self.rule.nodes[id].kind != Kind::Input)
        })
    }

    /// Adds the target, and returns its root.
    pub(crate) fn build(&self, code: &mut impl Build<V>) -> V {
        let (rule, reached) = (self.rule, self.rule.reached(self.rule.target));
        let mut values: SmallVec<[V; 16]> = self.slots.iter().map(|slot| slot.value).collect();
        values.resize(rule.created.end, values[0]);
        for id in rule.created.clone().filter(|&id| reached[id]) {
            let (node, width) = (&rule.nodes[id], self.width(id));
            values[id] = match node.kind {
                Kind::Instruction(opcode, flags) => {
                    let mut add = |opcode: Opcode, flags: Flags| {
                        code.add_instruction(
                            width,
                            Instruction::new(opcode, flags, |at| values[node.operands[at]]),
                        )
                    };
                    match (opcode, self.width(node.operands[0])) {
                        (Opcode::ZExtOrTrunc, from) if from == width => values[node.operands[0]],
                        (Opcode::ZExtOrTrunc, from) if from < width => {
                            add(Opcode::Cast(CastOp::ZExt), flags)
                        }
                        (Opcode::ZExtOrTrunc, _) => add(Opcode::Cast(CastOp::Trunc), flags),
                        _ => add(self.opcode(opcode), flags),
                    }
                }
                Kind::Undef => code.add_atom(width, Atom::Undef),
                Kind::Poison => code.add_atom(width, Atom::Poison),
                _ => code.add_atom(width, Atom::Bits(self.constants[id].expect("it was computed"))),
            };
        }
        values[rule.target]
    }
}
