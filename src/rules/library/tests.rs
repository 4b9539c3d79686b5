//! The library is right at small widths, and its peepholes end. `.ci/run` proves every width,
//! and looks for longer cycles.

use std::sync::LazyLock;

use hashbrown::HashSet;
use rayon::prelude::*;

use super::{ALTERNATIVES, FOR_BACK_ENDS, FOR_CIRCUITS, PEEPHOLES, read};
use crate::rules::rule::{Id, Kind};
use crate::rules::tests::refute;
use crate::rules::{Rule, Verdict, cycles};

pub(in crate::rules) fn all() -> &'static [Rule] {
    static ALL: LazyLock<Vec<Rule>> = LazyLock::new(|| {
        read(&[&PEEPHOLES[..], &ALTERNATIVES, &FOR_BACK_ENDS, &FOR_CIRCUITS].concat()).collect()
    });
    &ALL
}

#[test]
fn every_rule_is_right_up_to_five_bits() {
    all().par_iter().for_each(|rule| match refute(rule, 5) {
        None | Some(Verdict::Undecided { proved_width: 5 }) => {
            assert!(rule.has_one_root(), "{rule}")
        }
        Some(verdict) => panic!("{rule}{verdict:?}"),
    });
}

#[test]
fn names_are_unique() {
    let mut seen = HashSet::new();
    all().iter().for_each(|rule| assert!(seen.insert(rule.name()), "{rule}"));
}

#[test]
fn no_peephole_makes_a_division() {
    for rule in read(&PEEPHOLES) {
        assert!(rule.cone(rule.target).all(|(_, opcode)| !opcode.is_division()), "{rule}");
    }
}

/// The proofs take an input for one number, but LLVM lets each use of an undefined bit differ.
#[test]
fn no_rule_for_llvm_reads_an_input_more_often_than_its_source() {
    fn reads(rule: &Rule, root: Id, input: Id) -> usize {
        let operands = rule.nodes[root].kind.opcode().map(|_| &rule.nodes[root].operands);
        let below = operands.into_iter().flatten().map(|&operand| reads(rule, operand, input));
        usize::from(root == input) + below.sum::<usize>()
    }
    let spreads = |rule: &Rule| {
        let mut inputs = (0..rule.created.start).filter(|&id| rule.nodes[id].kind == Kind::Input);
        inputs.any(|input| reads(rule, rule.target, input) > reads(rule, rule.source, input))
    };
    for rule in read(&[&PEEPHOLES[..], &ALTERNATIVES].concat()) {
        assert!(!spreads(&rule), "{rule}");
    }
    assert!(read(&FOR_BACK_ENDS).all(|rule| spreads(&rule)));
}

#[test]
fn the_peepholes_have_no_short_cycle_in_any_order_of_operands() {
    let rules: Vec<Rule> = read(&PEEPHOLES).flat_map(Rule::commuted).collect();
    if let Some(cycle) = cycles(&rules, 2, |_, _| {}).first() {
        let names: Vec<&str> = cycle.rules.iter().map(|&index| rules[index].name()).collect();
        panic!("{names:?}\n{}", cycle.replay.as_ref().map_or(String::new(), ToString::to_string));
    }
}
