//! The prover against an oracle, on the library's rules with random faults put in.

mod oracle;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

use super::{Options, Rule, Verdict, library, parse};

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

pub(super) fn config(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    let rng_seed = RngSeed::Fixed(1);
    Config {
        cases,
        rng_seed,
        failure_persistence: None,
        max_global_rejects: u32::MAX,
        ..Config::default()
    }
}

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

proptest! {
    #![proptest_config(config(250))]

    #[test]
    fn a_mutated_rule_is_refuted_just_if_some_input_breaks_it(rule: Index, faults: [(Index, Index); 2], twice: bool) {
        let faults = faults.into_iter().take(1 + usize::from(twice));
        let text = faults.fold(rule.get(library::tests::all()).to_string(), |text, (a, b)| mutate(&text, a, b));
        let mutant = read(&text).and_then(|rule| Some((oracle::variables(&rule).filter(|&n| n <= 4)?, rule)));
        let Some((variables, rule)) = mutant else { return Err(TestCaseError::reject("not a rule")) };
        let width = [6, 6, 4, 3, 2][variables];
        let verdict = refute(&rule, width);
        prop_assert_eq!(!matches!(verdict, Some(Verdict::Wrong(_))), oracle::is_right(&rule, width), "{}", text);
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
