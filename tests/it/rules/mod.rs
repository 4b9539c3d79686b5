//! The rule language, its commands, and the pass that applies rules.

mod bad_input;
mod commands;
mod rewrite;

use rivus::rules::{self, Options, RuleSet};

#[track_caller]
fn proved(text: &str) -> RuleSet {
    RuleSet::prove(&rules::parse("test.opt", text).unwrap(), &Options::default()).unwrap()
}
