//! Decides whether one value refines another, under the conditions of a place in the program.
//!
//! A question is first taken apart along the structure that its two terms share. Only what is
//! left goes to the solver. A "no" may always mean that nothing was found.

mod ask;
mod context;
mod cut;
mod facts;
mod memory;
mod signs;
mod time;

use hashbrown::{HashMap, HashSet};
use smallvec::SmallVec;

use self::ask::Goal;
pub(super) use self::ask::{Input, Lead, Oracle};
use self::context::{Context, Frames, Stamp};
pub(super) use self::facts::Fact;
use self::facts::Facts;
use super::model::{Cell, Function, Model, Place, Word};
use super::solve::{Form, Term};
use super::words::{Algebra, Operator};
use crate::ir::BinaryOp::And;
use crate::ir::Condition::Eq;
use crate::ir::deeper;

/// How many of the latest assumptions are compared with a claim, and how deep.
const MOST_TWINS: usize = 64;
const LIKENESS_DEPTH: u32 = 6;
/// The work that a glance may take.
const GLANCE_WORK: u64 = 200;
/// How many choices that only one side makes are split at a time.
const MOST_SPLITS: u32 = 10;

/// How large the questions are that the solver gets.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Effort {
    /// It gets none, unless they are of logic alone.
    Glance,
    #[default]
    Light,
    Fair,
    /// It also gets memory, byte by byte.
    Full,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Question {
    Holds(Term),
    Follows(Term),
    Same(Term, Term),
    Precedes(Term, Term, bool),
}

pub(super) struct Judge<'p> {
    pub model: Model<'p>,
    pub facts: Facts,
    pub effort: Effort,
    /// The work after which every answer is "no".
    pub budget: u64,
    /// The first term that only the second program needed.
    pub first_new_term: Term,
    /// The cells that the first program stores whole.
    pub written: HashSet<Cell>,
    /// The newest first.
    pub leads: Vec<Lead>,
    oracle: &'p mut Oracle,
    context: Context,
    /// The I/O state. Undefined behaviour after it must not be relied on.
    now: Term,
    /// How many of the facts may be used.
    horizon: usize,
    /// The conditions that the question was split on.
    splits: Vec<Term>,
    lone_splits: u32,
    is_at_guard: bool,
    /// The frames that the answer rests on so far.
    used: Frames,
    answers: HashMap<Question, (bool, Frames, Stamp)>,
    differences: HashMap<(Term, Term), (Vec<Place>, Frames, Stamp)>,
}

impl<'p> Judge<'p> {
    pub fn new(model: Model<'p>, oracle: &'p mut Oracle, effort: Effort, budget: u64) -> Judge<'p> {
        Judge {
            facts: Facts::default(),
            effort,
            budget,
            first_new_term: Term(u32::MAX),
            written: HashSet::new(),
            leads: Vec::new(),
            oracle,
            context: Context::default(),
            now: model.start,
            horizon: usize::MAX,
            splits: Vec::new(),
            lone_splits: 0,
            is_at_guard: false,
            used: 0,
            answers: HashMap::new(),
            differences: HashMap::new(),
            model,
        }
    }

    pub fn is_spent(&self) -> bool {
        self.model.work() > self.budget
    }

    /// Sets the I/O state and the number of facts that the next questions may go by.
    pub fn stand_at(&mut self, now: Term, horizon: usize) {
        if (now, horizon) != (self.now, self.horizon) {
            (self.now, self.horizon) = (now, horizon);
            self.forget();
        }
    }

    /// Drops the answers, for facts have changed.
    pub fn forget(&mut self) {
        (self.answers, self.differences) = Default::default();
    }

    /// Assumes `condition` until [`Judge::leave`]. Tells whether it may hold.
    pub fn enter(&mut self, condition: Term) -> bool {
        self.context.push(&mut self.model, condition);
        self.context.conflict().is_none()
    }

    pub fn leave(&mut self) {
        self.context.pop();
    }

    /// What `answer` gives when `condition` is assumed, unless that plainly cannot be.
    fn split<T>(&mut self, condition: Term, answer: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let is_possible = self.enter(condition);
        self.splits.push(condition);
        self.used |= self.context.conflict().unwrap_or(0);
        let answer = is_possible.then(|| deeper(|| answer(self)));
        self.splits.pop();
        // What rests on the newest frame rests on `condition`, which is part of the question.
        self.used &= !(self.context.newest() & !(1 << context::LAST_FRAME));
        self.leave();
        answer
    }

    /// Whether `claim` holds whenever `condition` does.
    pub fn under(&mut self, condition: Term, claim: impl FnOnce(&mut Self) -> bool) -> bool {
        if condition == self.model.yes {
            return claim(self);
        }
        self.split(condition, |this| claim(this) || this.is_doomed()).unwrap_or(true)
    }

    /// Whether the first program is sure to get to `unreachable`, or the like.
    pub fn is_doomed(&mut self) -> bool {
        self.follows_from_facts(self.model.no)
    }

    /// What the assumptions say of `condition` at a glance.
    pub fn plainly(&mut self, condition: Term) -> Option<bool> {
        let (mut pending, mut verdict): (SmallVec<[Term; 8]>, _) =
            (smallvec::smallvec![condition], Some(true));
        for _ in 0..256 {
            let Some(term) = pending.pop() else { return verdict };
            match (self.context.value(&self.model, term), self.model.terms.as_binary(And, term)) {
                (Some((value, frames)), _) => {
                    self.used |= frames;
                    if !value {
                        return Some(false);
                    }
                }
                (None, Some((a, b))) => pending.extend([a, b]),
                (None, None) => verdict = None,
            }
        }
        None
    }

    /// `term`, past the choices at its top that the assumptions settle.
    pub fn settled(&mut self, mut term: Term) -> Term {
        while let Some([condition, yes, no]) = self.model.as_choice(term)
            && let Some(holds) = self.plainly(condition)
        {
            term = if holds { yes } else { no };
        }
        term
    }

    fn recall(&mut self, question: Question, answer: impl FnOnce(&mut Self) -> bool) -> bool {
        self.model.steps += 2;
        let here = self.context.stamp(self.context.newest());
        match self.answers.get(&question) {
            Some(&(true, frames, stamp)) if self.context.is_open(stamp) => {
                self.used |= frames;
                return true;
            }
            // With more assumptions there may be another answer.
            Some(&(false, _, stamp)) if stamp == here => return false,
            _ if self.is_spent() => return false,
            _ => {}
        }
        let outer = std::mem::take(&mut self.used);
        let holds = deeper(|| answer(self));
        let stamp = if holds { self.context.stamp(self.used) } else { here };
        if holds || self.effort > Effort::Glance {
            self.answers.insert(question, (holds, self.used, stamp));
        }
        self.used = if holds { self.used | outer } else { outer };
        holds
    }

    pub fn holds(&mut self, claim: Term) -> bool {
        if claim == self.model.yes || self.plainly(claim) == Some(true) {
            return true;
        }
        self.recall(Question::Holds(claim), |this| {
            this.follows_from_facts(claim) || this.by_parts(claim)
        })
    }

    fn by_parts(&mut self, claim: Term) -> bool {
        let terms = &self.model.terms;
        if let Some((a, b)) = terms.as_binary(And, claim) {
            return self.holds(a) && self.holds(b);
        }
        match terms[claim] {
            Form::Apply(Operator::Compare(Eq), [a, b, _]) => self.same(a, b),
            Form::Apply(Operator::Select, [condition, yes, no]) => {
                self.in_both(condition, |this, holds| this.holds(if holds { yes } else { no }))
            }
            _ if let Some((a, b)) = terms.as_not(claim).and_then(|it| terms.as_binary(And, it)) => {
                let fails = self.model.not(a.max(b));
                self.under(a.min(b), |this| this.holds(fails))
            }
            _ => {
                self.is_plainly_positive(claim)
                    || self.has_assumed_twin(claim)
                    || self.ask(Goal::Holds(claim), Effort::Light)
                    || self.insist(Goal::Holds(claim))
            }
        }
    }

    /// Whether `claim` is an unknown function, and is assumed of operands that are the same.
    fn has_assumed_twin(&mut self, claim: Term) -> bool {
        let (model, context) = (&self.model, &self.context);
        let Some(call) = model.application(claim).filter(|call| !call.operands.is_empty()) else {
            return false;
        };
        let is_alike = |atom: Term| {
            model
                .application(atom)
                .is_some_and(|it| (it.function, it.part) == (call.function, call.part))
        };
        let twins =
            context.literals.iter().copied().rev().filter(|&atom| is_alike(atom)).take(MOST_TWINS);
        let mut twins =
            Vec::from_iter(twins.filter(|&atom| context.value(model, atom).is_some_and(|it| it.0)));
        twins.sort_by_cached_key(|&twin| {
            std::cmp::Reverse(model.likeness(twin, claim, None, LIKENESS_DEPTH))
        });
        twins
            .into_iter()
            .take(2)
            .any(|twin| self.are_congruent(twin, claim) && self.plainly(twin) == Some(true))
    }

    /// Whether `claim` follows from the assumptions, whatever the comparisons in them say.
    pub fn holds_by_logic(&mut self, claim: Term) -> bool {
        self.plainly(claim).unwrap_or_else(|| {
            self.recall(Question::Follows(claim), |this| {
                this.ask(Goal::Holds(claim), Effort::Glance)
            })
        })
    }

    fn in_both(&mut self, condition: Term, mut claim: impl FnMut(&mut Self, bool) -> bool) -> bool {
        let opposite = self.model.not(condition);
        self.under(condition, |this| claim(this, true))
            && self.under(opposite, |this| claim(this, false))
    }

    fn follows_from_facts(&mut self, claim: Term) -> bool {
        let mut guards = Vec::new();
        for (index, fact) in self.facts.claiming(&mut self.model, claim) {
            let is_guarded = self.plainly(fact.guard);
            if index < self.horizon && is_guarded != Some(false) && self.has_come(fact.time) {
                if is_guarded == Some(true) {
                    return true;
                }
                guards.push(fact.guard);
            }
        }
        // The facts that would prove a guard have guards too, and there the search ends.
        if guards.is_empty() || std::mem::replace(&mut self.is_at_guard, true) {
            return false;
        }
        let holds = self.any_holds(&guards);
        self.is_at_guard = false;
        holds
    }

    /// Whether one of the conditions always holds, though not always the same one.
    pub fn any_holds(&mut self, conditions: &[Term]) -> bool {
        let any = conditions.iter().fold(self.model.no, |any, &it| self.model.or(any, it));
        !conditions.is_empty() && self.holds(any)
    }

    pub fn same(&mut self, a: Term, b: Term) -> bool {
        if a == b {
            return true;
        }
        let (a, b) = (self.settled(a), self.settled(b));
        a == b
            || self.recall(Question::Same(a, b), |this| {
                this.model.distance(a, b) == Some(0)
                    || this.are_congruent(a, b)
                    || this.are_same_truth(a, b)
                    || this.are_same_unsigned(a, b)
                    || this.ask(Goal::Equal(a, b), Effort::Light)
                    || this.are_same_by_cases(a, b)
                    || this.insist(Goal::Equal(a, b))
            })
    }

    fn are_same_truth(&mut self, a: Term, b: Term) -> bool {
        let Some((known, other)) = [(a, b), (b, a)].into_iter().find_map(|(known, other)| {
            Some(((self.model.width(known) == 1).then(|| self.plainly(known))??, other))
        }) else {
            return false;
        };
        let claim = if known { other } else { self.model.not(other) };
        self.holds(claim)
    }

    fn are_congruent(&mut self, a: Term, b: Term) -> bool {
        if let (Some([c, x, y]), Some([d, u, v])) =
            (self.model.as_choice(a), self.model.as_choice(b))
        {
            return self.arms_in_step(c, d, [u, v]).is_some_and(|[u, v]| {
                self.in_both(c, |this, holds| if holds { this.same(x, u) } else { this.same(y, v) })
            });
        }
        let model = &self.model;
        let commutes =
            match (model.terms[a], model.terms[b], model.application(a), model.application(b)) {
                (Form::Apply(first, _), Form::Apply(second, _), ..) if first == second => {
                    matches!(first, Operator::Binary(op) if op.is_commutative())
                        || first == Operator::Compare(Eq)
                }
                (.., Some(first), Some(second))
                    if (first.function, first.part) == (second.function, second.part) =>
                {
                    model.commutes(first.function)
                }
                _ => return false,
            };
        let [first, mut second] =
            [a, b].map(|it| SmallVec::<[Term; 4]>::from_slice(model.operands(it)));
        if commutes
            && model.likeness(first[0], second[1], None, 2)
                + model.likeness(first[1], second[0], None, 2)
                > model.likeness(first[0], second[0], None, 2)
                    + model.likeness(first[1], second[1], None, 2)
        {
            second.swap(0, 1);
        }
        let are_alike = |(&a, &b): (&Term, &Term)| model.width(a) == model.width(b);
        first.len() == second.len()
            && first.iter().zip(&second).all(are_alike)
            && first.into_iter().zip(second).all(|(a, b)| self.same(a, b))
    }

    /// The `arms` of a choice by `other`, in the order in which `condition` picks them.
    fn arms_in_step(&mut self, condition: Term, other: Term, arms: [Term; 2]) -> Option<[Term; 2]> {
        if self.same(condition, other) {
            return Some(arms);
        }
        let opposite = self.model.not(other);
        self.same(condition, opposite).then_some([arms[1], arms[0]])
    }

    fn are_same_by_cases(&mut self, a: Term, b: Term) -> bool {
        let choice = [a, b].into_iter().filter(|&it| self.model.as_choice(it).is_some()).min();
        let Some([condition, ..]) = choice.and_then(|it| self.model.as_choice(it)) else {
            return false;
        };
        self.lone_splits += 1;
        let holds =
            self.lone_splits <= MOST_SPLITS && self.in_both(condition, |this, _| this.same(a, b));
        self.lone_splits -= 1;
        holds
    }

    /// Whether `after` may stand for `before`.
    pub fn refines(&mut self, before: Word, after: Word) -> bool {
        if before == after {
            return true;
        }
        if (before.defined, before.undef) == (after.defined, after.undef)
            && self.glance(|it| it.are_equal(before, after))
        {
            return true;
        }
        self.under(before.defined, |this| {
            let mut is_fixed = this.model.yes;
            if before.undef != this.model.no {
                let undef = this.model.call(Function::Undef, this.model.width(before.bits), &[]);
                let is_whole = this.model.is_term(before.bits, undef);
                let is_any = this.model.and(before.undef, is_whole);
                is_fixed = this.model.not(is_any);
            }
            this.holds(after.defined) && this.under(is_fixed, |this| this.are_equal(before, after))
        })
    }

    fn are_equal(&mut self, a: Word, b: Word) -> bool {
        self.same(a.origin, b.origin) && self.same(a.undef, b.undef) && self.same(a.bits, b.bits)
    }

    /// What `answer` gives without the solver, and with little work.
    pub fn glance<T>(&mut self, answer: impl FnOnce(&mut Self) -> T) -> T {
        let limits = (self.effort, self.budget);
        (self.effort, self.budget) =
            (Effort::Glance, self.budget.min(self.model.work() + GLANCE_WORK));
        let answer = answer(self);
        (self.effort, self.budget) = limits;
        answer
    }
}
