//! Decides whether a term can be true: by the embedded prover, or by another program.

mod blast;
mod cases;
mod lemmas;
mod lower;
mod ring;
mod smt;
mod term;
#[cfg(test)]
pub(crate) mod tests;

use std::io;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use self::blast::Blaster;
pub(crate) use self::lower::shift;
use self::smt::Z3;
pub(crate) use self::term::{Form, Model, Term, Terms};
use super::words::Algebra;

/// What decides the questions that a proof asks.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[strum(serialize_all = "lowercase")]
#[non_exhaustive]
pub enum Solver {
    /// Case splits and algebra, then gates, decision diagrams and CaDiCaL.
    #[default]
    Embedded,
    /// The program `z3` on the path, which gets each question as SMT-LIB.
    Z3,
}

pub(crate) enum Answer {
    Never,
    When(Model),
    /// The budget ran out.
    Unknown,
}

/// The work that is left, in steps. A step is about one term, gate or node of a diagram.
struct Budget(u64);

impl Budget {
    /// A conflict of the SAT solver counts as this many steps.
    const CONFLICT: u64 = 1000;

    fn charge(&mut self, steps: u64) {
        self.0 = self.0.saturating_sub(steps);
    }

    fn is_spent(&self) -> bool {
        self.0 == 0
    }
}

enum Engine {
    Embedded(Box<Blaster>),
    Z3(Z3),
}

/// A solver, with one budget for all the questions that it gets.
pub(crate) struct Prover {
    pub terms: Terms,
    engine: Engine,
    budget: Budget,
}

impl Prover {
    pub(crate) fn embedded(conflicts: u64) -> Prover {
        let budget = Budget(conflicts.saturating_mul(Budget::CONFLICT));
        Prover { terms: Terms::default(), engine: Engine::Embedded(Box::default()), budget }
    }

    pub(crate) fn new(solver: Solver, conflicts: u64) -> io::Result<Prover> {
        Ok(match solver {
            Solver::Embedded => Prover::embedded(conflicts),
            Solver::Z3 => {
                Prover { engine: Engine::Z3(Z3::start()?), ..Prover::embedded(conflicts) }
            }
        })
    }

    pub(crate) fn check(&mut self, goal: Term) -> io::Result<Answer> {
        self.check_by(goal, cases::decide)
    }

    /// Splits no cases, so `goal` must have no signed division, and shift only by constants.
    pub(crate) fn check_by_gates(&mut self, goal: Term) -> io::Result<Answer> {
        self.check_by(goal, |terms, blaster, budget, goal| {
            let cone = terms.cone(goal);
            blaster.check(terms, budget, &cone)
        })
    }

    /// Gives the embedded prover a new budget, for a question that is unlike the last.
    pub(crate) fn refill(&mut self, conflicts: u64) {
        (self.budget, self.terms.work) = (Budget(conflicts * Budget::CONFLICT), 0);
        if let Engine::Embedded(blaster) = &mut self.engine {
            blaster.start_afresh();
        }
    }

    /// The conflicts that are left.
    pub(crate) fn left(&self) -> u64 {
        self.budget.0 / Budget::CONFLICT
    }

    /// Like [`Prover::check_by_gates`], for any goal. Polynomials that are equal are merged first.
    pub(crate) fn check_without_cases(&mut self, goal: Term) -> io::Result<Answer> {
        self.check_by(goal, |terms, blaster, budget, goal| {
            let goal = [lower::division, lower::any_shift].into_iter().fold(goal, |goal, step| {
                let cone = terms.cone(goal);
                terms.rebuild(&cone, step)
            });
            let cone = terms.cone(goal);
            let goal = ring::normalize(terms, &cone);
            let cone = terms.cone(goal);
            blaster.check(terms, budget, &cone)
        })
    }

    fn check_by(
        &mut self,
        goal: Term,
        embedded: fn(&mut Terms, &mut Blaster, &mut Budget, Term) -> Answer,
    ) -> io::Result<Answer> {
        let (terms, budget) = (&mut self.terms, &mut self.budget);
        budget.charge(std::mem::take(&mut terms.work));
        let answer = match &mut self.engine {
            _ if budget.is_spent() => Answer::Unknown,
            _ if terms.constant(goal) == Some(0) => Answer::Never,
            Engine::Embedded(blaster) => embedded(terms, blaster, budget, goal),
            Engine::Z3(z3) => z3.check(terms, budget, goal)?,
        };
        match &answer {
            Answer::When(model) if terms.evaluate(goal, model).bits == 0 => {
                Err(io::Error::other("the solver's answer does not satisfy the question"))
            }
            _ => Ok(answer),
        }
    }

    /// Tries some values, many of them extreme, at no charge.
    pub(crate) fn guess(&mut self, goal: Term, seed: u64) -> Option<Model> {
        /// Few enough to cost less than one question to the solver.
        const TRIES: usize = 64;
        let (cone, mut random) = (self.terms.cone(goal), ChaCha8Rng::seed_from_u64(seed));
        let mut value = |width: u32| {
            let place = random.random_range(0..width);
            let (bit, any) = (1u64 << place, random.random::<u64>());
            let top = 1 << (width - 1);
            let values = [
                0,
                1,
                !0,
                top,
                top - 1,
                bit,
                bit - 1,
                !(bit - 1),
                place.into(),
                any,
                any & (bit - 1),
            ];
            values[random.random_range(0..values.len())]
        };
        let terms = &self.terms;
        let mut models = std::iter::repeat_with(|| {
            let assign = |term: Term| match terms[term] {
                Form::Variable(number) => Some((number, value(terms.width(term)))),
                _ => None,
            };
            cone.terms().filter_map(assign).collect::<Model>()
        })
        .take(TRIES);
        models.find(|model| terms.evaluate_cone(&cone, model).bits == 1)
    }
}
