//! Computes a matched rule's constants, and answers its precondition from the facts on the code.

use smallvec::SmallVec;

use super::{Atom, Code, Match};
use crate::analysis::Facts;
use crate::ir::BinaryOp;
use crate::prove::words::{Known, Numbers};
use crate::rules::function::{Function, Predicate};
use crate::rules::rule::{Id, Kind};

pub(super) struct Answers<'a, 'r, C: Code> {
    pub code: &'a C,
    pub found: &'a mut Match<'r, C::Value>,
}

impl<C: Code> Answers<'_, '_, C> {
    pub(super) fn constant(&mut self, id: Id) -> Known {
        let bits = self.found.constants[id].unwrap_or_else(|| self.compute(id));
        let known = Known::new(self.found.width(id), bits);
        self.found.constants[id] = Some(known.bits);
        known
    }

    fn compute(&mut self, id: Id) -> u64 {
        let rule = self.found.rule;
        let (kind, operands) = (rule.nodes[id].kind, &rule.nodes[id].operands[..]);
        match kind {
            Kind::Literal(bits) => bits,
            Kind::Function(Function::Width) => self.found.width(operands[0]).into(),
            Kind::Predicate(Predicate::And) => {
                operands.iter().all(|&id| self.constant(id).bits == 1).into()
            }
            Kind::Predicate(Predicate::Or) => {
                operands.iter().any(|&id| self.constant(id).bits == 1).into()
            }
            Kind::Predicate(predicate) if predicate.is_syntactic() => {
                self.is_written_so(predicate, operands[0]).into()
            }
            Kind::Function(function) => match self.numbers(operands) {
                Some(known) => function.value(&mut Numbers, self.found.width(id), &known).bits,
                None => estimate(function, self.facts(operands[0])),
            },
            Kind::Predicate(predicate) => match self.numbers(operands) {
                Some(known) => predicate.holds(&mut Numbers, &known).bits,
                None => {
                    let facts: Option<SmallVec<[Facts; 2]>> =
                        operands.iter().map(|&id| self.facts(id)).collect();
                    facts.is_some_and(|facts| is_implied(predicate, &facts)).into()
                }
            },
            _ => match self.code.atom(self.found.slots[id].value) {
                Some(Atom::Bits(bits)) => bits,
                _ => unreachable!("a symbolic constant matches only bits"),
            },
        }
    }

    fn numbers(&mut self, operands: &[Id]) -> Option<SmallVec<[Known; 2]>> {
        let rule = self.found.rule;
        operands
            .iter()
            .map(|&id| rule.nodes[id].kind.is_constant().then(|| self.constant(id)))
            .collect()
    }

    /// The facts on a value of the target come from those on its operands.
    fn facts(&mut self, root: Id) -> Option<Facts> {
        let rule = self.found.rule;
        if rule.is_source(root) || rule.nodes[root].kind.is_constant() {
            return self.given_facts(root);
        }
        let mut made: Vec<Option<Facts>> = vec![None; root + 1];
        for (id, _) in rule.cone(root).filter(|&(id, _)| !rule.is_source(id)) {
            let Kind::Instruction(opcode, flags) = rule.nodes[id].kind else { continue };
            let operand = |&id: &Id| made[id].or_else(|| self.given_facts(id));
            let operands: SmallVec<[Facts; 3]> =
                rule.nodes[id].operands.iter().map(operand).collect::<Option<_>>()?;
            made[id] =
                Some(self.found.opcode(opcode).facts(flags, self.found.width(id), &operands));
        }
        made[root].or_else(|| self.given_facts(root))
    }

    fn given_facts(&mut self, id: Id) -> Option<Facts> {
        match self.found.slots.get(id) {
            _ if self.found.rule.nodes[id].kind.is_constant() => {
                Facts::exactly(&self.constant(id).int())
            }
            Some(slot) => self.code.facts(slot.value),
            None => Some(Facts::any(self.found.width(id))),
        }
    }

    fn is_written_so(&self, predicate: Predicate, id: Id) -> bool {
        let (rule, slot) = (self.found.rule, self.found.slots.get(id));
        match (predicate, rule.nodes[id].kind, slot) {
            (Predicate::Uses(wanted), _, Some(slot)) => {
                rule.uses(id) + usize::from(id == rule.source) <= usize::from(wanted)
                    && self.code.uses(slot.value) == usize::from(wanted)
            }
            (Predicate::Constant, Kind::Input, Some(slot)) => {
                matches!(self.code.atom(slot.value), Some(Atom::Bits(_)))
            }
            (Predicate::Constant, kind, _) => kind.is_constant(),
            (Predicate::Has(flag), Kind::Input, Some(slot)) => {
                self.code.flags(slot.value).contains(flag)
            }
            (Predicate::Has(flag), Kind::Instruction(opcode, stated), _) => {
                let flags =
                    slot.and_then(|slot| slot.instruction).map_or(stated, |found| found.flags);
                (flags & opcode.allowed_flags()).contains(flag)
            }
            _ => false,
        }
    }
}

fn estimate(function: Function, facts: Option<Facts>) -> u64 {
    match (function, facts) {
        (Function::SignBits, Some(facts)) => {
            (facts.width() + 1 - facts.significant_bits(true)).into()
        }
        (Function::SignBits, None) => 1,
        (Function::KnownZeros, Some(facts)) => facts.zeros(),
        (_, facts) => facts.map_or(0, |facts| facts.ones()),
    }
}

/// Whether `predicate` holds of all the values that `facts` allow.
fn is_implied(predicate: Predicate, facts: &[Facts]) -> bool {
    let single = |facts: &Facts| Known::of(&facts.constant()?);
    if let Some(known) = facts.iter().map(single).collect::<Option<SmallVec<[Known; 2]>>>() {
        return predicate.holds(&mut Numbers, &known).bits == 1;
    }
    let (a, b) = (facts[0], facts[facts.len() - 1]);
    match predicate {
        Predicate::Compare(condition) => Facts::compare(condition, a, b) == Some(true),
        Predicate::PowerOfTwoOrZero => a.possible_ones().is_power_of_two(),
        Predicate::MaskedIsZero => a.possible_ones() & b.possible_ones() == 0,
        Predicate::Fits { op: BinaryOp::Shl, .. } if b.range(false).1 >= a.width().into() => false,
        Predicate::Fits { op, signed } => Facts::cannot_wrap(op, signed, a, b),
        _ => false,
    }
}
