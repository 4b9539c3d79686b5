//! The embedded prover's reasoning about whole words, which leaves only easy questions for gates.
//!
//! Sums, comparisons and bitwise operations are easy at any width. What is hard is split into
//! cases until it is gone: a power of two into its values, a shift into its amounts, a choice or a
//! signed division into its arms. Products and quotients that remain are compared as polynomials,
//! and then treated as unknowns that obey some laws. Only if that fails are they made of gates.

use super::blast::Blaster;
use super::term::{Cone, Form, Model, Term, Terms};
use super::{Answer, Budget, lemmas, lower, ring};
use crate::ir::BinaryOp::{AShr, Add, And, LShr, Mul, Shl, Sub, UDiv, URem, Xor};
use crate::ir::Condition::{Eq, Uge};
use crate::ir::deeper;
use crate::prove::words::{Algebra, Operator};

/// Up to this width gates decide anything quickly.
const TINY: u32 = 3;
/// More choices than this are left to the gates, for each one doubles the cases.
const MOST_CHOICES: usize = 12;
/// The number of the first variable that stands for a shifted one.
const FIRST_TWIN: u32 = 1 << 17;

pub(super) fn decide(
    terms: &mut Terms,
    blaster: &mut Blaster,
    budget: &mut Budget,
    goal: Term,
) -> Answer {
    let cone = terms.cone(goal);
    let goal = terms.rebuild(&cone, lower::division);
    Splitter { terms, blaster, budget }.decide(goal)
}

/// A variable that is `side` or an operand of it, and what it is if `side` equals `value`.
fn solve(terms: &mut Terms, side: Term, value: Term) -> Option<(Term, Term)> {
    let candidates = match terms[side] {
        Form::Apply(Operator::Binary(op @ (Add | Xor)), [a, b, _]) => {
            let inverse = if op == Add { Sub } else { Xor };
            [(a, terms.op(inverse, value, b)), (b, terms.op(inverse, value, a))]
        }
        Form::Apply(Operator::Binary(Sub), [a, b, _]) => {
            [(a, terms.op(Add, value, b)), (b, terms.op(Sub, a, value))]
        }
        _ => [(side, value); 2],
    };
    candidates.into_iter().find(|&(variable, value)| {
        matches!(terms[variable], Form::Variable(_)) && !terms.mentions(value, &[variable])
    })
}

struct Splitter<'a> {
    terms: &'a mut Terms,
    blaster: &'a mut Blaster,
    budget: &'a mut Budget,
}

/// What makes a goal hard.
#[derive(Default)]
struct Obstacles {
    /// Shifts by unknown amounts: each with what it shifts, and the amount.
    shifts: Vec<[Term; 3]>,
    /// The conditions of choices between words.
    choices: Vec<Term>,
    has_products: bool,
}

impl Splitter<'_> {
    fn decide(&mut self, goal: Term) -> Answer {
        self.budget.charge(std::mem::take(&mut self.terms.work));
        match self.terms.constant(goal) {
            Some(0) => Answer::Never,
            Some(_) => Answer::When(Model::new()),
            None if self.budget.is_spent() => Answer::Unknown,
            None => deeper(|| self.simplify(goal)),
        }
    }

    fn simplify(&mut self, goal: Term) -> Answer {
        let cone = self.terms.cone(goal);
        let Obstacles { shifts, choices, has_products } = self.obstacles(&cone);
        if shifts.is_empty() && choices.is_empty() && !has_products {
            return self.blaster.check(self.terms, self.budget, &cone);
        }
        let conjuncts = self.conjuncts(goal);
        let definitions = self.definitions(&conjuncts);
        if !definitions.is_empty() {
            return self.assume(&cone, &definitions);
        }
        if self.holds_without_shifts(&cone, &shifts) {
            return Answer::Never;
        }
        let power = conjuncts.iter().find_map(|&term| match self.terms[term] {
            Form::Apply(Operator::AtMostOneBit, [x, ..]) => Some(x),
            _ => None,
        });
        let is_variable = |term: &Term| matches!(self.terms[*term], Form::Variable(_));
        let mut amounts = shifts.iter().map(|shift| shift[2]);
        if let Some(power) = power.filter(|x| has_products || !shifts.is_empty() && is_variable(x))
        {
            let powers = (0..self.terms.width(power)).map(|place| 1 << place);
            self.each_value(&cone, power, powers.chain([0]))
        } else if let Some(amount) = amounts.clone().find(is_variable) {
            self.each_amount(&cone, amount)
        } else if (1..=MOST_CHOICES).contains(&choices.len()) {
            self.each_value(&cone, choices[0], 0..2)
        } else if let Some(amount) = amounts.next() {
            self.each_amount(&cone, amount)
        } else {
            self.products(&cone)
        }
    }

    fn obstacles(&self, cone: &Cone) -> Obstacles {
        let mut found = Obstacles::default();
        for term in cone.terms() {
            let Form::Apply(operator, [a, b, _]) = self.terms[term] else { continue };
            match operator {
                Operator::Binary(Shl | LShr | AShr) if self.terms.constant(b).is_none() => {
                    found.shifts.push([term, a, b]);
                }
                Operator::Select
                    if self.terms.width(term) > TINY && !found.choices.contains(&a) =>
                {
                    found.choices.push(a);
                }
                Operator::Binary(Mul | UDiv | URem) | Operator::ProductWraps => {
                    found.has_products |= self.terms.width(a) > TINY;
                }
                _ => {}
            }
        }
        found
    }

    fn conjuncts(&self, goal: Term) -> Vec<Term> {
        let (mut all, mut next) = (vec![goal], 0);
        while let Some(&term) = all.get(next) {
            next += 1;
            for operand in self.terms.as_binary(And, term).into_iter().flat_map(<[Term; 2]>::from) {
                if !all.contains(&operand) {
                    all.push(operand);
                }
            }
        }
        all
    }

    /// The variables whose values the conjuncts dictate: all that are single bits, or else one
    /// more.
    fn definitions(&mut self, conjuncts: &[Term]) -> Vec<(Term, Term)> {
        let terms = &mut *self.terms;
        let mut bits = Vec::new();
        for &term in conjuncts {
            let (bit, is_set) = terms.as_not(term).map_or((term, true), |bit| (bit, false));
            if let Form::Variable(_) = terms[bit] {
                bits.push((bit, terms.truth(is_set)));
            }
        }
        for &term in conjuncts.iter().filter(|_| bits.is_empty()) {
            let Form::Apply(Operator::Compare(Eq), [a, b, _]) = terms[term] else { continue };
            if let Some(pair) = solve(terms, a, b).or_else(|| solve(terms, b, a)) {
                return vec![pair];
            }
        }
        bits
    }

    /// Whether the goal is false even if a shifted variable that nothing else reads is any word.
    /// If it is shifted in one way by two amounts, the results need agree only if those do.
    fn holds_without_shifts(&mut self, cone: &Cone, shifts: &[[Term; 3]]) -> bool {
        let terms = &mut *self.terms;
        let stand_ins = shifts.iter().find_map(|&[shift, x, amount]| {
            let Form::Variable(number) = terms[x] else { return None };
            let is_reader = |term: &Term| *term != shift && terms.operands(*term).contains(&x);
            let others: Vec<Term> = cone.terms().filter(is_reader).collect();
            let Some(&other) = others.first() else {
                return (amount != x).then(|| vec![(shift, x)]);
            };
            let &[_, _, by] = shifts.iter().find(|found| found[..2] == [other, x])?;
            let twin = terms.variable(FIRST_TWIN + number % FIRST_TWIN, terms.width(x));
            // An amount that is a variable is better split into its values.
            let is_pair = others.len() == 1
                && [amount, by].iter().all(|&amount| !matches!(terms[amount], Form::Variable(_)))
                && terms.with(shift, &[x, by]) == other
                && !cone.terms().any(|term| term == twin)
                && [amount, by].iter().all(|&amount| !terms.mentions(amount, &[x]));
            is_pair.then(|| {
                let agree = terms.test(Eq, amount, by);
                vec![(shift, x), (other, terms.choose(agree, x, twin))]
            })
        });
        stand_ins.is_some_and(|pairs| {
            let general = self.terms.replace(cone, &pairs);
            matches!(self.decide(general), Answer::Never)
        })
    }

    /// Decides the goal for when each term has the value that it is paired with.
    fn assume(&mut self, cone: &Cone, pairs: &[(Term, Term)]) -> Answer {
        let mut goal = self.terms.replace(cone, pairs);
        for &(term, value) in pairs {
            if !matches!(self.terms[term], Form::Variable(_)) {
                let equal = self.terms.test(Eq, term, value);
                goal = self.terms.and(goal, equal);
            }
        }
        let mut answer = self.decide(goal);
        for &(term, value) in pairs.iter().rev() {
            if let (Answer::When(model), Form::Variable(number)) = (&mut answer, self.terms[term]) {
                model.insert(number, self.terms.evaluate(value, model).bits);
            }
        }
        answer
    }

    fn each_value(&mut self, cone: &Cone, term: Term, values: impl Iterator<Item = u64>) -> Answer {
        for bits in values {
            let value = self.terms.int(self.terms.width(term), bits);
            match self.assume(cone, &[(term, value)]) {
                Answer::Never => {}
                answer => return answer,
            }
        }
        Answer::Never
    }

    fn each_amount(&mut self, cone: &Cone, amount: Term) -> Answer {
        let width = self.terms.width(amount);
        let answer = self.each_value(cone, amount, 0..width.into());
        if !matches!(answer, Answer::Never) {
            return answer;
        }
        let is_beyond = self.terms.test_with(Uge, amount, width.into());
        let is_within = self.terms.not(is_beyond);
        let goal = self.terms.rebuild(cone, |terms, term, operands| match terms[term] {
            Form::Apply(Operator::Binary(op @ (Shl | LShr | AShr)), [_, by, _]) if by == amount => {
                terms.op_with(op, operands[0], width.into())
            }
            _ if term == is_within => terms.truth(false),
            _ => terms.with(term, operands),
        });
        let goal = self.terms.and(goal, is_beyond);
        self.decide(goal)
    }

    fn products(&mut self, cone: &Cone) -> Answer {
        let goal = ring::normalize(self.terms, cone);
        for general in lemmas::generalizations(self.terms, goal) {
            let cone = self.terms.cone(general);
            if let Answer::Never = self.blaster.check(self.terms, self.budget, &cone) {
                return Answer::Never;
            }
        }
        let cone = self.terms.cone(goal);
        self.blaster.check(self.terms, self.budget, &cone)
    }
}
