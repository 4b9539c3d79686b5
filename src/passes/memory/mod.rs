//! The passes on memory.
//!
//! They read a region's accesses in one top-down order, which is one of the orders that the state
//! edges allow. So they work alike on one memory state and on many.

mod choices;
pub(super) mod dead_stores;
pub(super) mod edit;
pub(super) mod fields;
pub(super) mod forward;
pub(super) mod globals;
pub(super) mod heads;
pub(super) mod initializer;
mod known;
pub(super) mod promote;
mod slices;
pub(super) mod split_states;
pub(super) mod table;
