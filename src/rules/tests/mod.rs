//! The prover against an oracle, on the library's rules with random faults put in.

mod oracle;

use proptest::prelude::*;
use proptest::sample::Index;

use super::verify::{Direction, Proof};
use super::{Options, Rule, Verdict, library, parse};
use crate::ir::mask;
use crate::prove::solve::Answer;
pub(super) use crate::prove::solve::tests::config;

/// Words that can stand in each other's place.
const KINDS: [&[&str]; 7] = [
    &[
        "add",
        "add nsw",
        "add nuw",
        "sub",
        "sub nsw",
        "sub nuw",
        "mul",
        "mul nsw",
        "mul nuw",
        "udiv",
        "udiv exact",
        "sdiv",
        "sdiv exact",
        "urem",
        "srem",
        "shl",
        "shl nsw",
        "shl nuw",
        "lshr",
        "lshr exact",
        "ashr",
        "ashr exact",
        "and",
        "or",
        "or disjoint",
        "xor",
        "smin",
        "smax",
        "umin",
        "umax",
    ],
    &["eq", "ne", "ult", "ule", "ugt", "uge", "slt", "sle", "sgt", "sge", "samesign ult"],
    &["zext", "sext", "zext nneg", "trunc", "trunc nsw", "trunc nuw"],
    &["abs", "ctpop", "ctlz", "cttz", "bitreverse"],
    &["nsw", "nuw", "exact", ""],
    &["0", "1", "-1", "2", "%x", "%y", "C", "C1", "C2"],
    &["+", "-", "*", "&", "|", "^", "<<", ">>", "u>>", "/", "%u"],
];

pub(super) fn refute(rule: &Rule, max_width: u32) -> Option<Verdict> {
    rule.refute(&Options { max_width, ..Options::default() }).unwrap()
}

pub(super) fn read(text: &str) -> Option<Rule> {
    parse("test.opt", text).ok()?.pop()?.rule.ok()
}

fn mutate(text: &str, place: Index, choice: Index) -> String {
    let spaced = text.replace(',', " ,").replace('\n', " \n ");
    let mut words: Vec<&str> = spaced.split(' ').collect();
    let kind = |at: usize| {
        Some((at, KINDS.iter().find(|kind| !words[at].is_empty() && kind.contains(&words[at]))?))
    };
    let places: Vec<_> = (0..words.len()).filter_map(kind).collect();
    if let Some(&(at, kind)) = places.get(place.index(places.len().max(1))) {
        words[at] = kind[choice.index(kind.len())];
    }
    words.join(" ")
}

/// Adds a remainder that can trap but changes no value, which one changed word seldom does.
fn endanger(text: &str) -> Option<String> {
    let (rest, last) = text.trim_end().rsplit_once('\n')?;
    let (root, value) = last.split_once(" = ")?;
    Some(format!("{rest}\n%old = {value}\n%none = urem 0, %old\n{root} = or %old, %none"))
}

/// A rule of the library with a fault or two, and the greatest width at which the oracle is quick.
fn mutants() -> impl Strategy<Value = (Rule, u32)> {
    let faults = prop::collection::vec(any::<(Index, Index)>(), 1..=2);
    let all = (any::<Index>(), faults, prop::bool::weighted(0.1));
    all.prop_filter_map("the oracle cannot run it", |(rule, faults, traps)| {
        let text = rule.get(library::tests::all()).to_string();
        let rule = read(&match traps {
            true => endanger(&text)?,
            false => faults.into_iter().fold(text, |text, (a, b)| mutate(&text, a, b)),
        })?;
        let width = *[6, 6, 4, 3, 2].get(oracle::variables(&rule)?)?;
        Some((rule, width))
    })
}

proptest! {
    #![proptest_config(config(250))]

    #[test]
    fn a_mutated_rule_is_refuted_just_if_some_input_breaks_it((rule, width) in mutants()) {
        let is_refuted = matches!(refute(&rule, width), Some(Verdict::Wrong(_)));
        prop_assert_eq!(is_refuted, !oracle::is_right(&rule, width), "{}", rule);
    }

    #[test]
    fn one_question_for_all_typings_has_the_answer_of_each((mut rule, width) in mutants()) {
        let types = &mut rule.types;
        types.widths[..types.varying].iter_mut().for_each(|widths| *widths &= mask(width));
        prop_assume!(!types.widths.contains(&0) && types.tighten());
        let proof = Proof::new(&rule, &Options::default(), Direction::Forward, true).unwrap();
        let answer = proof.check_open().unwrap();
        prop_assume!(!matches!(answer, Answer::Unknown));
        prop_assert_eq!(matches!(answer, Answer::Never), oracle::is_right(&rule, width), "{}", rule);
    }
}

#[test]
fn a_printed_rule_reads_back_the_same() {
    for rule in library::tests::all() {
        let again = read(&rule.to_string()).unwrap();
        assert_eq!(again.to_string(), rule.to_string());
        assert_eq!(again.types.widths, rule.types.widths, "{rule}");
    }
}
