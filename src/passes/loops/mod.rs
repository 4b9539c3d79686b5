//! The passes that reshape loops.
//!
//! Each is a thin policy, `run`, over a transform that a back end can call on one loop. They expect
//! loops as `-O2` leaves them: tested at the end, with invariants hoisted and no needless
//! `progress`.

pub(crate) mod advance;
pub(crate) mod carry;
pub(crate) mod cells;
mod chosen;
pub(crate) mod distribute;
pub(crate) mod edit;
pub(super) mod end_tests;
pub(crate) mod fuse;
pub(crate) mod idioms;
pub(crate) mod interchange;
pub(crate) mod jam;
pub(crate) mod judge;
mod keys;
pub(crate) mod nest;
mod speculate;
pub(crate) mod strength;
pub(crate) mod strip;
pub(crate) mod surface;
mod to_logic;
pub(crate) mod unroll;
pub(crate) mod unroll_fast;
pub(crate) mod unswitch;
pub(crate) mod widen;
