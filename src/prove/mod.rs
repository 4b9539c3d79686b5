//! Whether one program refines another: proofs on the structure of the graph, and tests where
//! those fail.
//!
//! ```
//! use rivus::prove::{self, Verdict};
//!
//! let read = |body: &str| {
//!     let text = format!("rvsdg 1 lambda @f(%x: i32) -> i32 {{ {body} yield %y, %mem, %io }}");
//!     rivus::text::parse("f.rvsdg", &text)
//! };
//! let before = read("%y = sdiv %x, 2")?;
//! let findings = prove::check(&before, &read("%y = ashr %x, 1")?)?;
//! assert!(matches!(findings[0].verdict, Verdict::Wrong(_)));
//!
//! let after = read("%s = lshr %x, 31  %r = add %x, %s  %y = ashr %r, 1")?;
//! assert_eq!(prove::check(&before, &after)?[0].verdict, Verdict::Proved);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod check;
mod inputs;
mod judge;
mod model;
mod programs;
mod proofs;
mod show;
pub(crate) mod solve;
mod tester;
#[cfg(test)]
mod tests;
mod validate;
mod verdict;
mod walk;
pub(crate) mod words;

pub use self::check::check;
pub(crate) use self::validate::Validator;
pub use self::verdict::{Counterexample, Finding, Mismatch, Tests, Verdict};
