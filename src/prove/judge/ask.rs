//! Puts what is left of a question to the solver: first a little of it, then more.

use hashbrown::{HashMap, HashSet};

use super::context::Frames;
use super::cut::{Cut, Opens};
use super::facts::subjects;
use super::{Effort, Judge};
use crate::ir::BinaryOp::And;
use crate::ir::Condition::{Eq, Ne};
use crate::prove::model::Function;
use crate::prove::solve::{self, Answer, Form, Prover, Term};
use crate::prove::words::Algebra;

/// Many facts turn out not to hold here, so this many are looked at for each premise.
const FACTS_PER_PREMISE: usize = 4;

#[derive(Clone, Copy)]
pub(super) enum Goal {
    Holds(Term),
    Equal(Term, Term),
}

/// How much the solver is shown, and how long it may search.
#[derive(Clone, Copy)]
struct Try {
    effort: Effort,
    size: usize,
    opens: Opens,
    /// How many premises are looked for, in how many rounds, and how deep each is shown.
    premises: usize,
    rounds: usize,
    depth: u32,
    conflicts: u64,
}

/// From the cheapest up, since most goals need only a few of their terms.
#[rustfmt::skip]
const TRIES: [Try; 6] = [
    Try { effort: Effort::Glance, size: 200, opens: Opens::Logic, premises: 200, rounds: 2, depth: 40, conflicts: 100 },
    Try { effort: Effort::Light, size: 32, opens: Opens::Differences, premises: 0, rounds: 0, depth: 0, conflicts: 100 },
    Try { effort: Effort::Light, size: 12, opens: Opens::Sums, premises: 8, rounds: 1, depth: 3, conflicts: 50 },
    Try { effort: Effort::Fair, size: 80, opens: Opens::Sums, premises: 24, rounds: 2, depth: 5, conflicts: 200 },
    Try { effort: Effort::Fair, size: 24, opens: Opens::All, premises: 12, rounds: 2, depth: 4, conflicts: 200 },
    Try { effort: Effort::Full, size: 600, opens: Opens::All, premises: 120, rounds: 3, depth: 8, conflicts: 10_000 },
];

/// The steps of a proof that take as long as one of the solver's conflicts.
const STEPS_PER_CONFLICT: u64 = 100;
const MOST_KEPT_TERMS: usize = 1 << 18;
const MOST_LEADS: usize = 8;

/// The solver, and what it has answered. The same question comes up in many functions and passes.
pub(in crate::prove) struct Oracle {
    prover: Prover,
    answers: HashMap<(Term, usize), Reply>,
}

#[derive(Clone)]
enum Reply {
    Never,
    Maybe(Option<solve::Model>),
}

/// An input of a function.
#[derive(Clone, Copy)]
pub(in crate::prove) enum Input {
    Parameter(usize),
    /// The bytes at an offset from a parameter, and how many they are.
    Memory(usize, i64, u32),
}

/// Inputs on which the programs may differ.
pub(in crate::prove) type Lead = Vec<(Input, u64)>;

impl Default for Oracle {
    fn default() -> Self {
        Oracle { prover: Prover::embedded(0), answers: HashMap::new() }
    }
}

impl Oracle {
    /// Whether `goal` can be true, and the conflicts that it took to tell, of at `most` so many.
    fn decide(&mut self, goal: Term, level: usize, most: u64) -> (Reply, u64) {
        if let Some(reply) = self.answers.get(&(goal, level)) {
            return (reply.clone(), 0);
        }
        let (prover, conflicts) = (&mut self.prover, TRIES[level].conflicts.min(most));
        prover.refill(conflicts);
        let mut answer = match prover.guess(goal, 0) {
            Some(model) => Ok(Answer::When(model)),
            None => prover.check_without_cases(goal),
        };
        let mut spent = 1 + conflicts - prover.left();
        if matches!(answer, Ok(Answer::Unknown))
            && matches!(TRIES[level].opens, Opens::Differences | Opens::All)
        {
            prover.refill(conflicts);
            answer = prover.check(goal);
            spent += conflicts - prover.left();
        }
        let reply = match answer {
            Ok(Answer::Never) => Reply::Never,
            Ok(Answer::When(model)) => Reply::Maybe(Some(model)),
            Ok(Answer::Unknown) | Err(_) => Reply::Maybe(None),
        };
        if conflicts == TRIES[level].conflicts || !matches!(reply, Reply::Maybe(None)) {
            self.answers.insert((goal, level), reply.clone());
        }
        (reply, spent)
    }
}

impl Judge<'_> {
    /// Makes the tries of this `effort`, if that is allowed.
    pub(super) fn ask(&mut self, goal: Goal, effort: Effort) -> bool {
        let mut last = None;
        let mut levels = (0..TRIES.len()).filter(|&level| TRIES[level].effort == effort);
        effort <= self.effort
            && levels.any(|level| !self.is_spent() && self.try_at(level, goal, &mut last))
    }

    /// Makes the tries that cost more.
    pub(super) fn insist(&mut self, goal: Goal) -> bool {
        // What the solver knows nothing of can be equal only where that is never reached.
        let is_opaque = |it: Term| {
            !matches!(
                self.model.function(it),
                None | Some(
                    Function::Load(_) | Function::Variable(..) | Function::Parameter { .. }
                )
            )
        };
        let is_hopeless = matches!(goal, Goal::Equal(a, b) if is_opaque(a) && is_opaque(b));
        !is_hopeless && self.ask(goal, Effort::Fair) || self.ask(goal, Effort::Full)
    }

    /// `last` is the latest question that was found to have a counterexample.
    fn try_at(&mut self, level: usize, goal: Goal, last: &mut Option<Term>) -> bool {
        let Try { size, opens, depth, .. } = TRIES[level];
        let mut cut = Cut::new(opens);
        let (goal, roots) = match goal {
            Goal::Holds(claim) => (claim, vec![claim]),
            Goal::Equal(a, b) => (self.model.test(Eq, a, b), vec![a, b]),
        };
        let outer = std::mem::take(&mut self.used);
        cut.grow(&self.model, &roots, size, |condition| {
            self.context
                .value(&self.model, condition)
                .inspect(|it| self.used |= it.1)
                .map(|it| it.0)
        });
        let mut premises = vec![(self.model.not(goal), std::mem::replace(&mut self.used, outer))];
        cut.connect(&self.model, premises[0].0, &roots);
        self.splits.iter().for_each(|&split| cut.reach(&self.model, split, depth));
        self.add_premises(level, &mut cut, &mut premises);
        if self.oracle.prover.terms.len() > MOST_KEPT_TERMS {
            (*self.oracle, *last) = (Oracle::default(), None);
        }
        let (terms, mut made) = (&mut self.oracle.prover.terms, HashMap::new());
        let copies: Vec<Term> =
            premises.iter().map(|it| cut.copy(&self.model, it.0, terms, &mut made)).collect();
        let question = terms.all(&copies);
        self.model.steps += 4 * cut.terms.len() as u64;
        if *last == Some(question) {
            return false;
        }
        let most = self.budget.saturating_sub(self.model.work()) / STEPS_PER_CONFLICT;
        let (reply, conflicts) = self.oracle.decide(question, level, most);
        self.model.steps += conflicts * STEPS_PER_CONFLICT;
        match &reply {
            Reply::Never => self.used |= premises.iter().fold(0, |all, premise| all | premise.1),
            Reply::Maybe(Some(values)) => {
                *last = Some(question);
                self.note_lead(&cut, &made, values);
            }
            Reply::Maybe(None) => {}
        }
        matches!(reply, Reply::Never)
    }

    /// Adds what is known of the terms in `cut`, and after the first try what is known of that.
    fn add_premises(&mut self, level: usize, cut: &mut Cut, premises: &mut Vec<(Term, Frames)>) {
        let Try { effort, premises: most, rounds, depth, .. } = TRIES[level];
        let mut taken = HashSet::new();
        for round in 0..rounds {
            let mut found = self.assumptions_about(cut);
            found.retain(|it| !taken.contains(&it.0));
            found.truncate(most / (round + 1));
            if effort > Effort::Glance {
                found.extend(self.facts_about(cut, most / (round + 1), &taken));
            }
            if effort > Effort::Light {
                found.extend(
                    self.laws(cut, most, effort == Effort::Full).into_iter().map(|it| (it, 0)),
                );
            }
            for (premise, frames) in found.into_iter().filter(|it| taken.insert(it.0)) {
                let is_law = effort == Effort::Full && frames == 0;
                cut.reach(&self.model, premise, if is_law { 8 * depth } else { depth });
                premises.push((premise, frames));
            }
        }
    }

    fn assumptions_about(&mut self, cut: &Cut) -> Vec<(Term, Frames)> {
        let mut found = Vec::new();
        self.model.steps += self.context.literals.len() as u64;
        for &atom in self.context.literals.iter().rev() {
            let (value, frames) = self.context.value(&self.model, atom).expect("it is assumed");
            let literal = if value { atom } else { self.model.not(atom) };
            let is_about = cut.has(atom)
                || match cut.opens {
                    Opens::Logic => {
                        !value && self.model.terms.as_binary(And, atom).is_some()
                            || self.model.as_choice(atom).is_some()
                    }
                    _ => {
                        self.speaks_of_numbers(atom)
                            && subjects(&self.model, literal).iter().any(|&it| cut.has(it))
                    }
                };
            found.extend(is_about.then_some((literal, frames)));
        }
        found.sort_by_key(|it| self.distance_from(cut, it.0));
        found
    }

    fn facts_about(
        &mut self,
        cut: &Cut,
        most: usize,
        taken: &HashSet<Term>,
    ) -> Vec<(Term, Frames)> {
        let mut parts = self.facts.about(&mut self.model, cut.terms.keys().copied());
        parts.retain(|it| {
            it.0 < self.horizon && (cut.has(it.1.claim) || self.speaks_of_numbers(it.1.claim))
        });
        parts.sort_by_cached_key(|it| self.distance_from(cut, it.1.claim));
        let (mut found, outer) = (Vec::<(Term, Frames)>::new(), self.used);
        for (_, fact) in parts.into_iter().take(FACTS_PER_PREMISE * most) {
            self.used = 0;
            let premise = match self.plainly(fact.guard) {
                Some(false) => continue,
                Some(true) => fact.claim,
                None => self.model.implies(&[fact.guard], &[fact.claim]),
            };
            let is_new = !taken.contains(&premise) && found.iter().all(|it| it.0 != premise);
            if found.len() < most && is_new && self.has_come(fact.time) {
                found.push((premise, self.used | 1));
            }
        }
        self.used = outer;
        found
    }

    /// Whether a condition can tell the solver anything, unless it is itself part of the question.
    fn speaks_of_numbers(&self, condition: Term) -> bool {
        let atom = self.model.terms.as_not(condition).unwrap_or(condition);
        matches!(self.model.function(atom), None | Some(Function::Fits(..) | Function::Inside))
    }

    /// How many operands of a condition are not part of the question.
    fn distance_from(&self, cut: &Cut, condition: Term) -> usize {
        let atom = self.model.terms.as_not(condition).unwrap_or(condition);
        let is_missing = |&&it: &&Term| !cut.has(it) && self.model.terms.constant(it).is_none();
        let is_dull = self.model.function(atom).is_some();
        if cut.has(atom) {
            0
        } else {
            1 + usize::from(is_dull)
                + 2 * self.model.operands(atom).iter().filter(is_missing).count()
        }
    }

    /// That the unknown functions in `cut` are functions, and that no variable is at null.
    fn laws(&mut self, cut: &Cut, most: usize, in_bytes: bool) -> Vec<Term> {
        let (mut laws, mut calls) = (Vec::new(), Vec::new());
        for &term in cut.terms.keys() {
            let Some(call) = self.model.application(term).cloned() else { continue };
            match call.function {
                Function::Address if self.model.extent(call.operands[0]).is_some() => {
                    laws.push(self.model.test_with(Ne, term, 0));
                }
                Function::Load(_) | Function::Operation(_) | Function::Inside => {
                    calls.push((term, call))
                }
                _ => {}
            }
            laws.extend(in_bytes.then(|| self.model.law_of_load(term)).flatten());
        }
        for (index, (a, first)) in calls.iter().enumerate() {
            for (b, second) in &calls[..index] {
                let is_alike = (first.function, first.part) == (second.function, second.part)
                    && (matches!(first.function, Function::Operation(_))
                        || first.operands[0] == second.operands[0]);
                if is_alike && laws.len() < most && (in_bytes || *a.max(b) >= self.first_new_term) {
                    let pairs = std::iter::zip(&first.operands, &second.operands);
                    let equal: Vec<Term> =
                        pairs.map(|(&a, &b)| self.model.test(Eq, a, b)).collect();
                    let agree = self.model.test(Eq, *a, *b);
                    laws.extend(
                        Some(self.model.implies(&equal, &[agree]))
                            .filter(|&it| it != self.model.yes),
                    );
                }
            }
        }
        laws
    }

    fn note_lead(&mut self, cut: &Cut, made: &HashMap<Term, Term>, values: &solve::Model) {
        let model = &self.model;
        let parameter =
            |term: Term| match model.application(term).filter(|it| it.part == 0)?.function {
                Function::Parameter { index, .. } => Some(index as usize),
                _ => None,
            };
        let input = |term: Term| {
            let Form::Variable(number) = self.oracle.prover.terms[*made.get(&term)?] else {
                return None;
            };
            let call = model.application(term).filter(|it| it.part == 0)?;
            let input = match (call.function, &call.operands[..]) {
                (Function::Load(_), &[_, address]) => {
                    let (base, offset) = model.split(address);
                    Input::Memory(parameter(base)?, offset as i64, call.width.div_ceil(8))
                }
                _ => Input::Parameter(parameter(term)?),
            };
            Some((input, values.get(&number).copied().unwrap_or(0)))
        };
        let lead: Lead = cut.terms.keys().filter_map(|&term| input(term)).collect();
        if !lead.is_empty() {
            self.leads.truncate(MOST_LEADS - 1);
            self.leads.insert(0, lead);
        }
    }
}
