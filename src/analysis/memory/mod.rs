//! What pointers point to, and what each node does to memory.
//!
//! - [`Pointers`] gives each pointer a [`Target`]: the objects that it may point into.
//! - [`Places`] spells an address as a base and a constant offset, to tell cells apart.
//! - [`Effects`] sums up what calls and loops read and write.

mod effects;
mod extent;
mod places;
mod pointers;
mod touch;

pub(crate) use effects::{Effects, Footprint, LoopFootprints, TargetSet};
pub(crate) use extent::Extent;
pub(crate) use places::{Base, Place, Places};
pub(crate) use pointers::{Class, Pointers, Target};
pub(crate) use touch::{Touch, is_plain_load, stated_alignment, touches};
