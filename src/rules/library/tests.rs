//! The library is right at small widths, and its peepholes end. `.ci/run` proves every width,
//! and looks for longer cycles.

use std::sync::LazyLock;

use hashbrown::HashSet;
use rayon::prelude::*;

use super::{ALTERNATIVES, FOR_CIRCUITS, PEEPHOLES, read};
use crate::rules::tests::refute;
use crate::rules::{Rule, Verdict, cycles};

pub(in crate::rules) fn all() -> &'static [Rule] {
    static ALL: LazyLock<Vec<Rule>> =
        LazyLock::new(|| read(&[&PEEPHOLES[..], &ALTERNATIVES, &FOR_CIRCUITS].concat()).collect());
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

#[test]
fn the_peepholes_have_no_short_cycle_in_any_order_of_operands() {
    let rules: Vec<Rule> = read(&PEEPHOLES).flat_map(Rule::commuted).collect();
    if let Some(cycle) = cycles(&rules, 2, |_, _| {}).first() {
        let names: Vec<&str> = cycle.rules.iter().map(|&index| rules[index].name()).collect();
        panic!("{names:?}\n{}", cycle.replay.as_ref().map_or(String::new(), ToString::to_string));
    }
}
