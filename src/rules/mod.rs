//! Rewrite rules in Alive's `.opt` language: reading, proving, composing, and finding cycles.
//!
//! ```
//! use rivus::rules::{self, Options, Verdict};
//!
//! let entries = rules::parse("half.opt", "%r = sdiv %x, 2 \n => \n %r = ashr %x, 1")?;
//! let rule = entries[0].rule.as_ref().expect("it is about integers");
//! assert!(matches!(rule.verify(&Options::default())?, Verdict::Wrong(_)));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod apply;
mod compose;
mod counterexample;
mod cycles;
mod function;
pub(crate) mod library;
mod meaning;
mod opcode;
mod open;
mod parse;
mod print;
mod rule;
#[cfg(test)]
mod tests;
mod types;
mod unify;
mod verify;

pub(crate) use self::apply::{Atom, Build, CONSTANT, Code, Index, Instruction, Match, Shape};
pub use self::compose::Alignment;
pub use self::counterexample::{Counterexample, Failure};
pub use self::cycles::{Cycle, Replay, cycles};
pub use self::library::{Refusal, RuleSet};
pub(crate) use self::opcode::Opcode;
pub use self::parse::parse;
pub use self::rule::Rule;
pub use self::verify::{Options, Strength, Verdict};
pub use crate::prove::solve::Solver;
pub(crate) use crate::prove::words::Known;

/// One rule of a file.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Entry {
    /// What the `Name:` line says, or else the rule's number in its file.
    pub name: String,
    /// The line that it starts on, from 1.
    pub line: usize,
    /// The rule, or what it is about that rivus has no rules for.
    pub rule: Result<Rule, String>,
}
