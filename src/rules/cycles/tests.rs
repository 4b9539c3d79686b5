//! A composite does what its two rules do in turn.

use std::ops::ControlFlow::{Break, Continue};

use proptest::prelude::*;
use proptest::sample::Index;

use super::program::Program;
use super::replay::Round;
use super::search::Candidate;
use crate::ir::Condition;
use crate::prove::solve::{Answer, Prover};
use crate::prove::words::Algebra;
use crate::rules::apply::{Code, Pattern};
use crate::rules::compose::Meeting;
use crate::rules::meaning::{Analyses, Reading};
use crate::rules::rule::{Id, Kind, Rule};
use crate::rules::tests::{config, read, refute};
use crate::rules::{Verdict, library};

/// Every composite of `first` with a rule of the library.
fn composites(first: &Rule) -> Vec<(&'static Rule, Meeting, Rule)> {
    let mut all = Vec::new();
    for second in library::tests::all() {
        let above = second
            .pattern()
            .filter(|found| found.0 != second.source)
            .map(|found| Meeting::Above(found.0));
        let inside = first.inner_created().map(|found| Meeting::Inside(found.0));
        for meeting in above.chain(inside).chain([Meeting::Roots]) {
            all.extend(first.then(second, meeting).map(|composite| (second, meeting, composite)));
        }
    }
    all
}

/// A program that `rule` applies to, whose constants come from `bits` where they can. It has no
/// poison, of which an analysis may say anything.
fn instance(rule: &Rule, bits: u64) -> Option<Program> {
    let mut prover = Prover::embedded(10_000);
    let found = rule.types.each_of([5, 1].into_iter(), |_, typing| {
        let meaning = Reading { rule, typing, analyses: Analyses::Perfect, poison_inputs: false }
            .meaning(&mut prover.terms, &[]);
        let faults = meaning.poison.iter().chain(&meaning.traps);
        let proper: Vec<_> = faults.map(|&fault| prover.terms.not(fault)).collect();
        let mut goal = prover.terms.all(&[&proper[..], &[meaning.applies]].concat());
        let Ok(Answer::When(mut model)) = prover.check(goal) else {
            return Continue(());
        };
        for id in (0..rule.created.start).filter(|&id| rule.nodes[id].kind == Kind::Symbol) {
            let wish = prover.terms.test_with(
                Condition::Eq,
                meaning.values[id],
                bits.rotate_right(5 * id as u32),
            );
            let both = prover.terms.and(goal, wish);
            if let Ok(Answer::When(better)) = prover.check(both) {
                (goal, model) = (both, better);
            }
        }
        Break(Program::new(rule, &meaning, &mut prover.terms, &model, true))
    });
    found.break_value()
}

fn tree(program: &Program, id: Id) -> String {
    let Some((_, instruction)) = program.definition(id, 0) else {
        return program.window(id, 0).to_string();
    };
    let operands: Vec<String> =
        instruction.operands().iter().map(|&id| tree(program, id)).collect();
    format!("i{} {:?} {:?} {operands:?}", program.width(id), instruction.opcode, instruction.flags)
}

/// The result of `rules`, each at the place where it meets those before it.
fn result(rules: &[Rule], meeting: Option<Meeting>, program: Program) -> Option<String> {
    let patterns: Vec<Pattern> = rules.iter().cloned().map(Pattern::new).collect();
    let rest = meeting.map(|meeting| (1, meeting)).into_iter().collect();
    let (round, mut last) = (
        Round::new(rules, &patterns, &Candidate { first: 0, rest, again: Meeting::Roots }).0,
        None,
    );
    round.run(program, |_, program| last = Some(tree(program, program.root)))?;
    last
}

proptest! {
    #![proptest_config(config(200))]

    #[test]
    fn a_composite_does_what_its_rules_do_in_turn(first: Index, second: Index, bits: u64) {
        let first = first.get(library::tests::all());
        let composites = composites(first);
        prop_assume!(!composites.is_empty());
        let (second, meeting, composite) = second.get(&composites).clone();
        let Some(program) = instance(&composite, bits) else { return Err(TestCaseError::reject("it never applies")) };
        let shown = format!("{first}\n{second}\n{composite}{program}");
        let in_turn = result(&[first.clone(), second.clone()], Some(meeting), program.clone());
        prop_assert!(in_turn.is_some(), "{shown}");
        prop_assert_eq!(result(std::slice::from_ref(&composite), None, program), in_turn, "{}", shown);
        prop_assert!(!matches!(refute(&composite, 3), Some(Verdict::Wrong(_))), "{shown}");
        prop_assert!(read(&composite.to_string()).is_some(), "{shown}");
    }
}
