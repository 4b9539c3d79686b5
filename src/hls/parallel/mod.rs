//! Parallel hardware from plain loops: lanes, interleaving, tiles and line buffers, within a budget.
//!
//! A `survey` of the kernel says what is legal. A `plan` picks one of the `ways` for each innermost
//! loop, and a number of lanes. From those follows a `design`, which `emit` writes as a new kernel.
//! The `search` picks the plans. `trials` builds each as far as its estimate, and keeps the fastest
//! that fits.

mod choices;
mod design;
mod emit;
mod footprint;
mod freedom;
mod passage;
mod pivot;
mod plan;
mod polygon;
mod search;
mod sizes;
mod survey;
mod trials;
mod variants;
mod windows;

pub(super) use self::search::run;
