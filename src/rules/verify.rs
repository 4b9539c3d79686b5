//! Proves that a rule's target refines its source at every typing, or finds where it does not.
//!
//! Where the precondition holds and the source does not trap, the target must not trap. Where the
//! source is not poison either, the target must be the same value.

use std::io;
use std::ops::ControlFlow::{self, Break, Continue};

use super::counterexample::Counterexample;
use super::meaning::{self, Analyses, Meaning, Reading};
use super::open;
use super::rule::{Id, Kind, Rule};
use super::types::Typing;
use crate::ir::{BinaryOp, Condition};
use crate::prove::solve::{Answer, Model, Prover, Solver, Term, Terms};
use crate::prove::words::Algebra;

/// Enough for each built-in rule, and spent in seconds on one that is too hard.
const BUDGET: u64 = 100_000;
/// How many typings are still tried with random values once the budget is spent.
const GUESSED_TYPINGS: u64 = 4096;
/// How often the values of a source's `undef`s are chosen anew before giving up.
const MOST_CHOICES: usize = 64;

/// How to prove.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// What decides each question.
    pub solver: Solver,
    /// The work for one rule, in conflicts of the SAT solver. Other work is converted to those.
    pub budget: u64,
    /// Typings with more bits than this are left undecided.
    pub max_width: u32,
}

impl Default for Options {
    fn default() -> Self {
        Options { solver: Solver::default(), budget: BUDGET, max_width: 64 }
    }
}

/// Whether a rule is right.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Verdict {
    /// The target refines the source at every typing.
    Correct(Strength),
    /// It does not.
    Wrong(Counterexample),
    /// The budget ran out.
    #[non_exhaustive]
    Undecided {
        /// The rule is right wherever no value has more bits than this, which may be 0.
        proved_width: u32,
    },
}

/// Whether a correct rule is also right from target to source.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Strength {
    /// It is.
    Equality,
    /// It is as long as no input is poison, like `x - x => 0`.
    EqualityWithoutPoison,
    /// It is not, or that could not be proved.
    Refinement,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Direction {
    Forward,
    /// Given that the rule is correct.
    Backward,
}

impl Rule {
    /// Proves or refutes the rule. Only another program as the solver can give an error.
    pub fn verify(&self, options: &Options) -> io::Result<Verdict> {
        Ok(match self.refute(options)? {
            Some(verdict) => verdict,
            None => Verdict::Correct(self.strength(options)?),
        })
    }

    /// The verdict, unless the rule is correct.
    pub(super) fn refute(&self, options: &Options) -> io::Result<Option<Verdict>> {
        let proof = || Proof::new(self, options, Direction::Forward, true);
        let at_once = self.at_once(options, Direction::Forward, true)?;
        if let Answer::Never = at_once {
            return Ok(None);
        }
        let verdict = self.refute_in_turn(proof()?, options.max_width)?;
        // The budget may have run out before the typing at which the rule was seen to fail.
        if let (Some(Verdict::Undecided { .. }), Answer::When(model)) = (&verdict, at_once) {
            let mut typing = open::typing_in(&self.types, &model);
            typing[self.types.varying..].fill(0);
            let mut proof = proof()?;
            if self.types.complete(&mut typing)
                && let Answer::When(model) = proof.check(&typing)?
            {
                return Ok(Some(Verdict::Wrong(proof.explain(&typing, model)?)));
            }
        }
        Ok(verdict)
    }

    /// Whether the rule fails at any typing, if it has so many that one question for all pays.
    fn at_once(
        &self,
        options: &Options,
        direction: Direction,
        poison_inputs: bool,
    ) -> io::Result<Answer> {
        let (types, typing) = (&self.types, open::typing(&self.types));
        let pays =
            typing[..types.varying].iter().filter(|&&width| open::is_open(width)).count() > 1;
        let is_within = (0..types.varying).all(|ty| types.widest(ty) <= options.max_width);
        if !(pays && is_within) {
            return Ok(Answer::Unknown);
        }
        Proof::new(self, options, direction, poison_inputs)?.check_open()
    }

    /// Goes through the typings from the narrowest up.
    fn refute_in_turn(&self, mut proof: Proof, max_width: u32) -> io::Result<Option<Verdict>> {
        let (mut proved_width, mut last, mut guesses) = (0, 0, 0);
        let found = self.types.each(|widest, typing| {
            if guesses == 0 && widest != last {
                (proved_width, last) = (last, widest);
            }
            let answer = match guesses {
                _ if widest > max_width => return Break(Ok(None)),
                0 => proof.check(typing),
                GUESSED_TYPINGS => return Break(Ok(None)),
                _ => Ok(proof.guess(typing, guesses)),
            };
            match answer {
                Ok(Answer::Never) => {}
                Ok(Answer::Unknown) => guesses += 1,
                Ok(Answer::When(model)) => return Break(proof.explain(typing, model).map(Some)),
                Err(error) => return Break(Err(error)),
            }
            Continue(())
        });
        Ok(match found.break_value().transpose()? {
            Some(Some(counterexample)) => Some(Verdict::Wrong(counterexample)),
            None if guesses == 0 => None,
            _ => Some(Verdict::Undecided { proved_width }),
        })
    }

    fn strength(&self, options: &Options) -> io::Result<Strength> {
        let is_reversible = |poison_inputs: bool| {
            if let Answer::Never = self.at_once(options, Direction::Backward, poison_inputs)? {
                return Ok(true);
            }
            let mut proof = Proof::new(self, options, Direction::Backward, poison_inputs)?;
            let obstacle: ControlFlow<io::Result<Answer>> =
                self.types.each(|_, typing| match proof.check(typing) {
                    Ok(Answer::Never) => Continue(()),
                    other => Break(other),
                });
            io::Result::Ok(obstacle.break_value().transpose()?.is_none())
        };
        Ok(match () {
            () if self.has_undef() => Strength::Refinement,
            () if is_reversible(true)? => Strength::Equality,
            () if is_reversible(false)? => Strength::EqualityWithoutPoison,
            () => Strength::Refinement,
        })
    }

    fn has_undef(&self) -> bool {
        self.undefs().next().is_some()
    }

    /// The source's `undef`s, whose values may be chosen to suit the target.
    fn undefs(&self) -> impl Iterator<Item = Id> {
        (0..self.created.start).filter(|&id| self.nodes[id].kind == Kind::Undef)
    }
}

pub(super) struct Proof<'a> {
    rule: &'a Rule,
    prover: Prover,
    direction: Direction,
    poison_inputs: bool,
}

impl<'a> Proof<'a> {
    pub(super) fn new(
        rule: &'a Rule,
        options: &Options,
        direction: Direction,
        poison_inputs: bool,
    ) -> io::Result<Self> {
        Ok(Proof {
            rule,
            prover: Prover::new(options.solver, options.budget)?,
            direction,
            poison_inputs,
        })
    }

    fn meaning(&mut self, typing: &Typing, chosen: &[(Id, Term)]) -> Meaning {
        let (rule, poison_inputs) = (self.rule, self.poison_inputs);
        Reading { rule, typing, analyses: Analyses::Sound, poison_inputs }
            .meaning(&mut self.prover.terms, chosen)
    }

    /// The ways in which the rule can fail.
    fn failures(&mut self, typing: &Typing, chosen: &[(Id, Term)]) -> Vec<Term> {
        let (rule, meaning) = (self.rule, self.meaning(typing, chosen));
        let terms = &mut self.prover.terms;
        let (source, target) = meaning.traps.split_at(rule.created.start);
        let mut sides = [(rule.source, any(terms, source)), (rule.target, any(terms, target))];
        if self.direction == Direction::Backward {
            // A division that the target keeps traps there too.
            let kept: Vec<Term> = rule.cone(rule.target).map(|(id, _)| meaning.traps[id]).collect();
            sides = [(rule.target, any(terms, &kept)), sides[0]];
        }
        let [(old, old_traps), (new, new_traps)] = sides;
        let runs = terms.not(old_traps);
        let mut failures = vec![new_traps, self.mismatch(&meaning, old, new)];
        let is_forward = self.direction == Direction::Forward;
        for &(old, new) in rule.redefined.iter().filter(|_| is_forward) {
            let differs = self.mismatch(&meaning, old, new);
            let is_seen = meaning::is_used_outside(&mut self.prover.terms, old);
            failures.push(self.prover.terms.and(is_seen, differs));
        }
        let terms = &mut self.prover.terms;
        failures.into_iter().map(|failure| terms.all(&[failure, runs, meaning.applies])).collect()
    }

    fn mismatch(&mut self, meaning: &Meaning, old: Id, new: Id) -> Term {
        let terms = &mut self.prover.terms;
        let differs = match self.direction {
            Direction::Forward => {
                terms.test(Condition::Ne, meaning.values[old], meaning.values[new])
            }
            Direction::Backward => terms.truth(false),
        };
        let (is_proper, is_worse) =
            (terms.not(meaning.poison[old]), terms.or(meaning.poison[new], differs));
        terms.and(is_proper, is_worse)
    }

    fn check(&mut self, typing: &Typing) -> io::Result<Answer> {
        self.prover.terms.clear();
        if self.rule.has_undef() {
            return self.check_with_undefs(typing);
        }
        for failure in self.failures(typing, &[]) {
            match self.prover.check(failure)? {
                Answer::Never => {}
                answer => return Ok(answer),
            }
        }
        Ok(Answer::Never)
    }

    /// Like [`Proof::check`], for all typings.
    pub(super) fn check_open(mut self) -> io::Result<Answer> {
        if !self.rule.allows_open_widths() || self.rule.has_undef() {
            return Ok(Answer::Unknown);
        }
        self.prover.terms = Terms::verbatim();
        let failures = self.failures(&open::typing(&self.rule.types), &[]);
        let mut verbatim = std::mem::take(&mut self.prover.terms);
        let fails = any(&mut verbatim, &failures);
        open::check(&mut self.prover, &mut verbatim, fails, &self.rule.types)
    }

    /// The rule fails only on inputs that defeat every choice of the source's `undef`s. So this
    /// finds inputs that defeat the choices so far, then a choice that suits those, and so on.
    fn check_with_undefs(&mut self, typing: &Typing) -> io::Result<Answer> {
        let free = self.meaning(typing, &[]);
        let mut choices = self.likely_choices(typing, &free);
        let mut defeats_all = self.prover.terms.truth(true);
        for _ in 0..MOST_CHOICES {
            for choice in choices {
                let failures = self.failures(typing, &choice);
                let fails = any(&mut self.prover.terms, &failures);
                defeats_all = self.prover.terms.and(defeats_all, fails);
            }
            let inputs = match self.prover.check(defeats_all)? {
                Answer::When(inputs) => inputs,
                answer => return Ok(answer),
            };
            let (failures, terms) = (self.failures(typing, &[]), &mut self.prover.terms);
            let fails = any(terms, &failures);
            let undefs: Vec<Term> = self.rule.undefs().map(|id| free.values[id]).collect();
            let fails = terms.fix_all_but(fails, &inputs, &undefs);
            let works = terms.not(fails);
            let better = match self.prover.check(works)? {
                Answer::When(better) => better,
                Answer::Never => return Ok(Answer::When(inputs)),
                Answer::Unknown => break,
            };
            let terms = &mut self.prover.terms;
            let choose = |id: Id| (id, terms.fix_all_but(free.values[id], &better, &[]));
            choices = vec![self.rule.undefs().map(choose).collect()];
        }
        Ok(Answer::Unknown)
    }

    /// Choices that suit all inputs at once where an `undef` meets one other operand.
    fn likely_choices(&mut self, typing: &Typing, free: &Meaning) -> Vec<Vec<(Id, Term)>> {
        let rule = self.rule;
        let zero = |id: Id| (id, self.prover.terms.int(typing[rule.nodes[id].ty], 0));
        let zeros: Vec<_> = rule.undefs().map(zero).collect();
        let (at_zero, terms) = (self.meaning(typing, &zeros), &mut self.prover.terms);
        let wanted = free.values[rule.target];
        let is_given = |&id: &Id| match rule.nodes[id].kind {
            Kind::Undef => !rule.is_source(id),
            kind => rule.is_source(id) && (id == rule.source || kind.opcode().is_none()),
        };
        let mut words = vec![wanted];
        for other in (0..rule.created.end).filter(is_given).map(|id| at_zero.values[id]) {
            words.push(other);
            if terms.width(other) == terms.width(wanted) {
                words.extend(
                    [BinaryOp::Xor, BinaryOp::Sub, BinaryOp::Add]
                        .map(|op| terms.op(op, wanted, other)),
                );
                words.push(terms.op(BinaryOp::Sub, other, wanted));
            }
        }
        let undefs: Vec<Term> = rule.undefs().map(|id| free.values[id]).collect();
        words.retain(|&word| !terms.mentions(word, &undefs));
        words.extend([0, !0].map(|bits| terms.int(64, bits)));
        let mut choice = |word: Term, steers: bool| -> Vec<(Id, Term)> {
            let value = |id: Id| match terms.width(free.values[id]) {
                1 if terms.width(word) > 1 => (id, terms.truth(steers)),
                width => (id, terms.convert(word, width, false)),
            };
            rule.undefs().map(value).collect()
        };
        words.into_iter().flat_map(|word| [choice(word, false), choice(word, true)]).collect()
    }

    fn guess(&mut self, typing: &Typing, seed: u64) -> Answer {
        self.prover.terms.clear();
        let failures = self.failures(typing, &[]);
        let fails = any(&mut self.prover.terms, &failures);
        let found = self.prover.guess(fails, seed).filter(|_| !self.rule.has_undef());
        found.map_or(Answer::Unknown, Answer::When)
    }

    /// A counterexample without poison among its inputs says more, if there is one.
    fn explain(&mut self, typing: &Typing, mut model: Model) -> io::Result<Counterexample> {
        self.poison_inputs = false;
        match self.check(typing)? {
            Answer::When(plain) => model = plain,
            _ => self.poison_inputs = true,
        }
        let meaning = self.meaning(typing, &[]);
        Ok(Counterexample::new(self.rule, &meaning, &mut self.prover.terms, &model))
    }
}

fn any(terms: &mut Terms, truths: &[Term]) -> Term {
    let none = terms.truth(false);
    truths.iter().fold(none, |any, &next| terms.or(any, next))
}
