//! Terms over words, and the solvers that decide them.

pub(crate) mod solve;
pub(crate) mod words;
