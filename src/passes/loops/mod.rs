//! The passes that reshape loops.

pub(crate) mod advance;
pub(super) mod cells;
pub(super) mod unroll;
