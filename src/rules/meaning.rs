//! What a rule means at one typing, as terms: each value, whether it is poison, and what traps.

use std::cmp::Ordering;

use hashbrown::HashMap;
use strum::VariantArray;

use super::function::{Function, Predicate};
use super::opcode::{FLAGS, Opcode};
use super::rule::{Id, Kind, Operands, Rule};
use super::types::Typing;
use crate::ir::{BinaryOp, Condition, Flags, Intrinsic, mask};
use crate::prove::solve::{Model, Term, Terms};
use crate::prove::words::Algebra;

/// What the analyses behind a precondition are taken to say of a value that is not constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Analyses {
    /// Anything that is true, or anything at all if the value is poison. A proof must allow that.
    Sound,
    /// Anything that is true.
    Truthful,
    /// All that is true.
    Perfect,
    /// Nothing.
    Blind,
}

/// What a node's variables stand for.
#[derive(Clone, Copy)]
enum Role {
    Value,
    IsPoison,
    IsUsedOutside,
    IsConstant,
    /// The flags follow, in the order of their table.
    HasFlag,
}

fn variable(id: Id, role: Role) -> u32 {
    (id as u32 + 1) * 16 + role as u32
}

/// What the rule's variable condition of this number is in `model`.
pub(super) fn condition(index: u8, model: &Model) -> Condition {
    let number = model.get(&u32::from(index)).map_or(0, |bits| bits & mask(4));
    *Condition::VARIANTS.get(number as usize).unwrap_or(&Condition::Eq)
}

pub(super) struct Meaning {
    pub values: Vec<Term>,
    pub poison: Vec<Term>,
    /// Whether each node has undefined behaviour.
    pub traps: Vec<Term>,
    /// That the precondition holds, and that the analyses keep their word.
    pub applies: Term,
}

/// Under what assumptions a rule is read.
#[derive(Clone, Copy)]
pub(super) struct Reading<'a> {
    pub rule: &'a Rule,
    pub typing: &'a Typing,
    pub analyses: Analyses,
    pub poison_inputs: bool,
}

struct Builder<'a> {
    reading: Reading<'a>,
    terms: &'a mut Terms,
    meaning: Meaning,
    /// One question to an analysis has one answer, however often it is asked.
    answers: HashMap<(Kind, u32, [Term; 2]), Term>,
}

impl Rule {
    /// Whether the meaning can be built at open widths. That of some operations goes bit by bit.
    pub(super) fn allows_open_widths(&self) -> bool {
        use Intrinsic::*;
        self.nodes.iter().all(|node| match node.kind {
            Kind::Instruction(Opcode::Intrinsic(function), _) => {
                matches!(function, SMin | SMax | UMin | UMax | Abs)
            }
            kind => kind != Kind::Function(Function::SignBits),
        })
    }
}

impl Reading<'_> {
    /// `chosen` gives the values of the source's `undef`s. Any other is a variable.
    pub(super) fn meaning(self, terms: &mut Terms, chosen: &[(Id, Term)]) -> Meaning {
        let list = || Vec::with_capacity(self.rule.nodes.len());
        let meaning =
            Meaning { values: list(), poison: list(), traps: list(), applies: terms.truth(true) };
        let mut builder = Builder { reading: self, terms, meaning, answers: HashMap::new() };
        for id in 0..self.rule.nodes.len() {
            let [value, poison, traps] = builder.node(id);
            let choice = chosen.iter().find(|choice| choice.0 == id);
            builder.meaning.values.push(choice.map_or(value, |choice| choice.1));
            builder.meaning.poison.push(poison);
            builder.meaning.traps.push(traps);
        }
        for &test in &self.rule.precondition {
            builder.assume(builder.meaning.values[test]);
        }
        builder.meaning
    }
}

/// Whether code besides the source uses the value `id`.
pub(super) fn is_used_outside(terms: &mut Terms, id: Id) -> Term {
    terms.variable(variable(id, Role::IsUsedOutside), 1)
}

/// Whether the input `id` is in fact a constant.
pub(super) fn is_constant(terms: &mut Terms, id: Id) -> Term {
    terms.variable(variable(id, Role::IsConstant), 1)
}

/// Whether the code that matches `id` has a flag that the source does not ask for.
pub(super) fn has_flag(terms: &mut Terms, id: Id, flag: Flags) -> Term {
    let index = FLAGS.iter().position(|known| known.1 == flag).expect("rules have these flags");
    terms.variable(variable(id, Role::HasFlag) + index as u32, 1)
}

impl Builder<'_> {
    fn assume(&mut self, fact: Term) {
        self.meaning.applies = self.terms.and(self.meaning.applies, fact);
    }

    /// The value, whether it is poison, and whether it traps.
    fn node(&mut self, id: Id) -> [Term; 3] {
        let node = &self.reading.rule.nodes[id];
        let (width, no) = (self.reading.typing[node.ty], self.terms.truth(false));
        let operands: Vec<Term> = node.operands.iter().map(|&id| self.meaning.values[id]).collect();
        let terms = &mut *self.terms;
        let value = match node.kind {
            Kind::Instruction(opcode, flags) => {
                return self.instruction(id, opcode, flags, &operands);
            }
            Kind::Poison => return [terms.int(width, 0), terms.truth(true), no],
            Kind::Input | Kind::Symbol | Kind::Undef => {
                terms.variable(variable(id, Role::Value), width)
            }
            Kind::Literal(bits) => terms.int(width, bits),
            Kind::Function(function) if !function.is_analysis() => {
                function.value(terms, width, &operands)
            }
            Kind::Function(function) => self.estimate(id, function, operands[0], width),
            Kind::Predicate(predicate) if predicate.is_syntactic() => {
                self.syntactic(predicate, node.operands[0])
            }
            Kind::Predicate(predicate) => {
                let holds = predicate.holds(terms, &operands);
                self.answer(id, holds, |terms, answer| terms.implies(&[answer], &[holds]))
            }
        };
        let may_be_poison = node.kind == Kind::Input && self.reading.poison_inputs;
        [
            value,
            if may_be_poison { self.terms.variable(variable(id, Role::IsPoison), 1) } else { no },
            no,
        ]
    }

    fn any_poison(&mut self, operands: &Operands) -> Term {
        let none = self.terms.truth(false);
        operands.iter().fold(none, |any, &id| self.terms.or(any, self.meaning.poison[id]))
    }

    fn instruction(
        &mut self,
        id: Id,
        opcode: Opcode,
        flags: Flags,
        operands: &[Term],
    ) -> [Term; 3] {
        let Reading { rule, typing, .. } = self.reading;
        let (width, mut poison) =
            (typing[rule.nodes[id].ty], self.any_poison(&rule.nodes[id].operands));
        let is_poison = |index: usize| self.meaning.poison[rule.nodes[id].operands[index]];
        let terms = &mut *self.terms;
        let mut traps = terms.truth(false);
        let value = match opcode {
            Opcode::AnyCompare(index) => any_compare(terms, index, operands),
            _ => opcode.value(terms, width, operands),
        };
        if opcode == Opcode::Select {
            let chosen = terms.choose(operands[0], is_poison(1), is_poison(2));
            poison = terms.or(is_poison(0), chosen);
        } else if opcode.is_shift() {
            let size = terms.size(width);
            let is_beyond = terms.test(Condition::Uge, operands[1], size);
            poison = terms.or(poison, is_beyond);
        } else if opcode.is_division() {
            let by_zero = terms.test_with(Condition::Eq, operands[1], 0);
            traps = terms.or(is_poison(1), by_zero);
        }
        if let Opcode::Binary(BinaryOp::SDiv | BinaryOp::SRem) = opcode {
            let least = terms.least(width);
            let is_least = terms.test(Condition::Eq, operands[0], least);
            let overflow = [
                terms.not(is_poison(0)),
                is_least,
                terms.test_with(Condition::Eq, operands[1], !0),
            ];
            let overflows = terms.all(&overflow);
            traps = terms.or(traps, overflows);
        }
        for (_, flag) in FLAGS.into_iter().filter(|flag| opcode.allowed_flags().contains(flag.1)) {
            let question = Kind::Predicate(Predicate::Has(flag));
            let is_asked =
                || rule.nodes.iter().any(|node| node.kind == question && node.operands[0] == id);
            let is_promised = match () {
                () if flags.contains(flag) => terms.truth(true),
                () if rule.is_source(id) && is_asked() => has_flag(terms, id, flag),
                () => continue,
            };
            let is_kept = opcode.keeps(terms, flag, value, operands);
            let is_broken = terms.not(is_kept);
            let matters = terms.and(is_promised, is_broken);
            poison = terms.or(poison, matters);
        }
        [value, poison, traps]
    }

    fn syntactic(&mut self, predicate: Predicate, id: Id) -> Term {
        let (rule, terms) = (self.reading.rule, &mut *self.terms);
        match (predicate, rule.nodes[id].kind) {
            (Predicate::Uses(wanted), _) => {
                let is_shared = is_used_outside(terms, id);
                match (rule.uses(id) + usize::from(id == rule.source)).cmp(&wanted.into()) {
                    Ordering::Less => is_shared,
                    Ordering::Equal => terms.not(is_shared),
                    Ordering::Greater => terms.truth(false),
                }
            }
            (Predicate::Constant, Kind::Input) => is_constant(terms, id),
            (Predicate::Constant, kind) => terms.truth(kind.is_constant()),
            (Predicate::Has(flag), Kind::Instruction(_, flags)) if flags.contains(flag) => {
                terms.truth(true)
            }
            (Predicate::Has(flag), Kind::Instruction(opcode, _))
                if rule.is_source(id) && opcode.allowed_flags().contains(flag) =>
            {
                has_flag(terms, id, flag)
            }
            (Predicate::Has(flag), Kind::Input) => has_flag(terms, id, flag),
            _ => terms.truth(false),
        }
    }

    /// Known bits, or a number of sign bits.
    fn estimate(&mut self, id: Id, function: Function, operand: Term, width: u32) -> Term {
        let best = function.value(self.terms, width, &[operand]);
        let own = self.terms.width(operand);
        let answer = self.answer(id, best, |terms, answer| match function {
            Function::SignBits if own.ilog2() >= width => terms.truth(true),
            Function::SignBits => terms.test(Condition::Ule, answer, best),
            _ => {
                let both = terms.and(answer, best);
                terms.test(Condition::Eq, both, answer)
            }
        });
        // The sign bit itself always counts.
        if function != Function::SignBits || answer == best || own.ilog2() >= width {
            return answer;
        }
        let is_zero = self.terms.test_with(Condition::Eq, answer, 0);
        let one = self.terms.convert(is_zero, width, false);
        self.terms.or(answer, one)
    }

    /// What the question `id` is answered with. `best` is the full truth, which constants get.
    fn answer(&mut self, id: Id, best: Term, is_true: impl Fn(&mut Terms, Term) -> Term) -> Term {
        let Reading { rule, analyses, .. } = self.reading;
        let (operands, width) = (&rule.nodes[id].operands, self.terms.width(best));
        if analyses == Analyses::Perfect
            || operands.iter().all(|&id| rule.nodes[id].kind.is_constant())
        {
            return best;
        }
        if analyses == Analyses::Blind {
            return self.terms.int(width, 0);
        }
        // Equal bits do not make one value, so values count by their nodes.
        let key = [operands[0], operands[operands.len() - 1]].map(|operand| {
            match rule.nodes[operand].kind.is_constant() {
                true => self.meaning.values[operand],
                false => self.terms.variable(variable(operand, Role::Value), 1),
            }
        });
        let fresh = self.terms.variable(variable(id, Role::Value), width);
        let answer = *self.answers.entry((rule.nodes[id].kind, width, key)).or_insert(fresh);
        let mut promise = is_true(self.terms, answer);
        if analyses == Analyses::Sound {
            let is_poison = self.any_poison(operands);
            promise = self.terms.or(promise, is_poison);
        }
        self.assume(promise);
        answer
    }
}

fn any_compare(terms: &mut Terms, index: u8, operands: &[Term]) -> Term {
    let number = terms.variable(index.into(), 4);
    let equal = terms.test(Condition::Eq, operands[0], operands[1]);
    Condition::VARIANTS.iter().zip(0..).fold(equal, |otherwise, (&condition, bits)| {
        let is_chosen = terms.test_with(Condition::Eq, number, bits);
        let holds = terms.test(condition, operands[0], operands[1]);
        terms.choose(is_chosen, holds, otherwise)
    })
}
