//! The built-in rules, and the sets that users add to them.
//!
//! The rules in `fold/` always pay, and are applied greedily in their order. Those in `rewrite/`
//! are tried side by side in an e-graph. The tests prove them all, so nothing is proved here.

#[cfg(test)]
pub(super) mod tests;

use std::sync::LazyLock;

use rayon::prelude::*;

use super::apply::Index;
use super::rule::Kind;
use super::{Entry, Options, Rule, Verdict};

const PEEPHOLES: [&str; 5] = [
    include_str!("fold/sums.opt"),
    include_str!("fold/products.opt"),
    include_str!("fold/logic.opt"),
    include_str!("fold/shifts.opt"),
    include_str!("fold/choices.opt"),
];

const ALTERNATIVES: [&str; 6] = [
    include_str!("rewrite/factors.opt"),
    include_str!("rewrite/strength.opt"),
    include_str!("rewrite/extrema.opt"),
    include_str!("rewrite/ands.opt"),
    include_str!("rewrite/fields.opt"),
    include_str!("rewrite/tests.opt"),
];

const FOR_BACK_ENDS: [&str; 1] = [include_str!("rewrite/blends.opt")];

const FOR_CIRCUITS: [&str; 1] = [include_str!("rewrite/circuits.opt")];

fn read(files: &[&str]) -> impl Iterator<Item = Rule> {
    let entries =
        files.iter().flat_map(|text| super::parse("library", text).expect("it is tested"));
    entries.map(|entry| entry.rule.expect("it is about integers"))
}

/// The rules that are applied greedily.
pub(crate) fn peepholes() -> &'static Index {
    static INDEX: LazyLock<Index> = LazyLock::new(|| Index::new(read(&PEEPHOLES)));
    &INDEX
}

/// The rules that only an e-graph tries, whatever the target.
pub(crate) fn alternatives() -> &'static Index {
    static INDEX: LazyLock<Index> = LazyLock::new(|| Index::new(read(&ALTERNATIVES)));
    &INDEX
}

/// The rules that are right only where an undefined bit has one value.
pub(crate) fn for_back_ends() -> &'static Index {
    static INDEX: LazyLock<Index> = LazyLock::new(|| Index::new(read(&FOR_BACK_ENDS)));
    &INDEX
}

/// The rules that pay only in hardware.
pub(crate) fn for_circuits() -> &'static Index {
    static INDEX: LazyLock<Index> = LazyLock::new(|| Index::new(read(&FOR_CIRCUITS)));
    &INDEX
}

/// Rules that have been proved, for [`Pipeline::rules`](crate::passes::Pipeline::rules).
#[derive(Clone, Debug)]
pub struct RuleSet(pub(crate) Index);

/// A rule that may not be applied. It displays with its counterexample, if it has one.
#[derive(Clone, Debug, thiserror::Error)]
#[error("the rule `{name}` {reason}")]
pub struct Refusal {
    name: String,
    line: usize,
    reason: String,
}

impl Refusal {
    /// The line that the rule starts on, from 1.
    pub fn line(&self) -> usize {
        self.line
    }
}

impl RuleSet {
    /// Proves each rule, on all cores. The error is about the first one that is not proved.
    pub fn prove(entries: &[Entry], options: &Options) -> Result<RuleSet, Refusal> {
        let refusal = |entry: &Entry| {
            let reason = objection(entry, options)?;
            Some(Refusal { name: entry.name.clone(), line: entry.line, reason })
        };
        match entries.par_iter().with_max_len(1).find_map_first(refusal) {
            Some(refusal) => Err(refusal),
            None => Ok(RuleSet(Index::new(entries.iter().flat_map(|entry| entry.rule.clone())))),
        }
    }
}

fn objection(entry: &Entry, options: &Options) -> Option<String> {
    let rule = match &entry.rule {
        Ok(rule) => rule,
        Err(topic) => return Some(format!("is unsupported: rules cannot be about {topic}")),
    };
    let is_undefined = |node: &super::rule::Node| matches!(node.kind, Kind::Undef | Kind::Poison);
    Some(match rule.refute(options) {
        Ok(Some(Verdict::Wrong(counterexample))) => format!("is wrong: {counterexample}"),
        Ok(Some(Verdict::Undecided { proved_width: 0 })) => "is too hard to prove".into(),
        Ok(Some(Verdict::Undecided { proved_width })) => {
            format!(
                "is proved only up to {proved_width} bits; give it a type that it is proved for"
            )
        }
        Err(error) => format!("is not proved: {error}"),
        _ if !rule.has_one_root() => {
            "cannot be applied: the last instruction of its source must use all the others".into()
        }
        _ if rule.nodes[..rule.created.start].iter().any(is_undefined) => {
            "cannot be applied: its source has `undef` or `poison`".into()
        }
        _ => return None,
    })
}
