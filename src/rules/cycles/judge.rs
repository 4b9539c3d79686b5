//! Decides whether a sequence that matches its own result really goes on for ever.
//!
//! It does if a replay on some program comes back to where it was. It does not if no constants
//! allow some number of rounds, or if each round moves a constant or a width one way.

use std::ops::ControlFlow::{Break, Continue};

use super::program::Program;
use super::replay::{Replay, Round};
use super::search::Candidate;
use crate::ir::Condition;
use crate::prove::solve::{Answer, Model, Prover, Term, Terms};
use crate::prove::words::Algebra;
use crate::rules::apply::Pattern;
use crate::rules::compose::Composite;
use crate::rules::meaning::{Analyses, Meaning, Reading};
use crate::rules::rule::{Id, Kind, Rule};
use crate::rules::types::Typing;

/// The work for one question at all its typings, in conflicts of the SAT solver.
const BUDGET: u64 = 20_000;
/// The most rounds that are composed.
const MOST_ROUNDS: usize = 6;
/// How many programs that end are replayed for one question.
const MOST_REPLAYS: usize = 6;

pub(super) enum Outcome {
    Loops(Replay),
    Ends,
    Unknown,
}

pub(super) struct Judge<'a> {
    rules: &'a [Rule],
    patterns: Vec<Pattern>,
}

/// What is asked of a composite besides its precondition.
type Demand<'a> = &'a dyn Fn(&mut Terms, &Meaning) -> Term;

impl<'a> Judge<'a> {
    pub(super) fn new(rules: &'a [Rule]) -> Self {
        Judge { rules, patterns: rules.iter().cloned().map(Pattern::new).collect() }
    }

    pub(super) fn outcome(&self, candidate: &Candidate) -> Outcome {
        let (round, once) = Round::new(self.rules, &self.patterns, candidate);
        let Some(twice) = once.then_traced(&once, candidate.again) else { return Outcome::Ends };
        let nothing: Demand = &|terms, _| terms.truth(true);
        match find_loop(&round, &twice.rule, nothing) {
            Outcome::Unknown => {}
            outcome => return outcome,
        }
        let constants = counterparts(&once, &twice, Kind::Symbol);
        let all_stay: Demand = &|terms, meaning| {
            let stays = |&pair: &[Id; 2]| compare(terms, meaning, Condition::Eq, pair);
            let tests: Vec<Term> = constants.iter().map(stays).collect();
            terms.all(&tests)
        };
        if let Outcome::Loops(replay) = find_loop(&round, &twice.rule, all_stay) {
            return Outcome::Loops(replay);
        }
        if has_measure(&once, &twice) {
            return Outcome::Ends;
        }
        let (size, mut often) = (once.pattern().count(), twice.rule);
        for _ in 2..MOST_ROUNDS {
            match once.then(&often, candidate.again).filter(|more| more.pattern().count() <= size) {
                Some(more) => often = more,
                None => return Outcome::Ends,
            }
            match find_loop(&round, &often, nothing) {
                Outcome::Unknown => {}
                outcome => return outcome,
            }
        }
        Outcome::Unknown
    }
}

/// The nodes of `twice` for each of `once` that has this kind, in the first round and the second.
fn counterparts(once: &Rule, twice: &Composite, kind: Kind) -> Vec<[Id; 2]> {
    let ids = (0..once.created.start).filter(|&id| once.nodes[id].kind == kind);
    ids.filter_map(|id| Some([twice.images[0][id]?, twice.images[1][id]?])).collect()
}

fn compare(terms: &mut Terms, meaning: &Meaning, condition: Condition, pair: [Id; 2]) -> Term {
    let [a, b] = pair.map(|id| meaning.values[id]);
    if terms.width(a) == terms.width(b) { terms.test(condition, a, b) } else { terms.truth(false) }
}

/// Whether every round makes some constant or width less than before, or every round greater.
fn has_measure(once: &Rule, twice: &Composite) -> bool {
    let (rule, constants) = (&twice.rule, counterparts(once, twice, Kind::Symbol));
    let changes_width = |pair: &[Id; 2]| {
        let [a, b] = pair.map(|id| rule.nodes[id].ty);
        rule.types.narrower.iter().any(|&order| order == (a, b) || order == (b, a))
    };
    let always = |pair: [Id; 2], condition: Condition| {
        let fails: Demand = &|terms, meaning| {
            let holds = compare(terms, meaning, condition, pair);
            terms.not(holds)
        };
        let mut solver = Solver::new(rule, fails);
        let found =
            rule.types.each(|_, typing| match solver.solve(typing, Analyses::Truthful, false) {
                Answer::Never => Continue(()),
                _ => Break(()),
            });
        found.is_continue()
    };
    let orders = [Condition::Ugt, Condition::Ult, Condition::Sgt, Condition::Slt];
    constants.iter().chain(&counterparts(once, twice, Kind::Input)).any(changes_width)
        || constants.iter().any(|&pair| orders.into_iter().any(|order| always(pair, order)))
}

/// Replays programs that `rule` applies to. It ends if there is none at all.
fn find_loop(round: &Round, rule: &Rule, demand: Demand) -> Outcome {
    let (mut solver, mut replays) = (Solver::new(rule, demand), 0);
    // A program of 4 bits is still quick to find, and reads better than one of 1.
    let found = rule.types.each_of((4..=8).chain(1..4).chain(9..=64), |_, typing| {
        match solver.solve(typing, Analyses::Truthful, false) {
            Answer::Never => return Continue(()),
            Answer::Unknown => return Break(Outcome::Unknown),
            Answer::When(_) => replays += 1,
        }
        let views = [Analyses::Blind, Analyses::Perfect];
        for (is_proper, analyses) in
            [true, false].into_iter().flat_map(|is| views.map(|view| (is, view)))
        {
            if let Answer::When(model) = solver.solve(typing, analyses, is_proper)
                && let Some(replay) = round.replay(solver.program(typing, analyses, &model))
            {
                return Break(Outcome::Loops(replay));
            }
        }
        if replays == MOST_REPLAYS { Break(Outcome::Unknown) } else { Continue(()) }
    });
    found.break_value().unwrap_or(if replays == 0 { Outcome::Ends } else { Outcome::Unknown })
}

struct Solver<'a> {
    rule: &'a Rule,
    demand: Demand<'a>,
    prover: Prover,
}

impl<'a> Solver<'a> {
    fn new(rule: &'a Rule, demand: Demand<'a>) -> Self {
        Solver { rule, demand, prover: Prover::embedded(BUDGET) }
    }

    fn meaning(&mut self, typing: &Typing, analyses: Analyses) -> Meaning {
        self.prover.terms.clear();
        Reading { rule: self.rule, typing, analyses, poison_inputs: false }
            .meaning(&mut self.prover.terms, &[])
    }

    /// A proper program has no poison, and does not trap.
    fn solve(&mut self, typing: &Typing, analyses: Analyses, is_proper: bool) -> Answer {
        let (meaning, terms) = (self.meaning(typing, analyses), &mut self.prover.terms);
        let mut goals = vec![meaning.applies, (self.demand)(terms, &meaning)];
        for (id, _) in self.rule.pattern().filter(|_| is_proper) {
            goals.extend([terms.not(meaning.poison[id]), terms.not(meaning.traps[id])]);
        }
        let goal = terms.all(&goals);
        self.prover.check(goal).unwrap_or(Answer::Unknown)
    }

    fn program(&mut self, typing: &Typing, analyses: Analyses, model: &Model) -> Program {
        let meaning = self.meaning(typing, analyses);
        Program::new(
            self.rule,
            &meaning,
            &mut self.prover.terms,
            model,
            analyses == Analyses::Perfect,
        )
    }
}
