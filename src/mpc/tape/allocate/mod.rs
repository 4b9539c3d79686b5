//! Gives each operand its machine registers.
//!
//! The straight-line allocator goes first. Each class that then exceeds the limit is allocated
//! again: [`colour`] places the values that live across blocks, and [`local`] the rest.

mod blocks;
mod colour;
mod local;
mod space;
mod straight;
mod tags;

use super::code::{Code, Tables};
use super::op::Op;
use super::register::{Class, Reg};

/// Code on machine registers.
#[derive(Clone, Debug, Default)]
pub(super) struct Allocation {
    pub(super) code: Code,
    /// For each operand, by slot, its first register.
    pub(super) places: Vec<u32>,
    /// The registers in use, by class.
    pub(super) registers: [u32; Class::COUNT],
    /// For each vector, the operation that the allocator may recompute it by. Empty if none.
    pub(super) tags: Vec<Option<Op>>,
    pub(super) added: Added,
}

/// The instructions that the allocator has added.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Added {
    pub(super) spills: u64,
    pub(super) reloads: u64,
    pub(super) recomputations: u64,
    pub(super) recomputable_transfers: u64,
}

impl Allocation {
    /// The first register of each operand of an instruction.
    pub(super) fn places_of(&self, index: usize) -> &[u32] {
        &self.places[self.code.slots(index..index + 1)]
    }

    pub(super) fn tag(&self, reg: Reg) -> Option<Op> {
        self.tags.get(reg.vector()).copied().flatten()
    }
}

/// Allocates `code`, no step of which needs more than `limit` registers of a class.
pub(super) fn allocate(code: Code, tables: &mut Tables, limit: u32, remat: bool) -> Allocation {
    let mut allocation = straight::allocate(code, tables);
    if allocation.registers.iter().all(|&used| used <= limit) {
        return allocation;
    }
    let tags = tags::propagate(&allocation.code, tables);
    for class in Class::ALL {
        if allocation.registers[class as usize] > limit {
            allocation =
                local::allocate(&allocation, &Goal { class, limit, tags: &tags, remat }, tables);
        }
    }
    Allocation { tags: if remat { tags } else { Vec::new() }, ..allocation }
}

/// One class to fit under a limit.
struct Goal<'a> {
    class: Class,
    limit: u32,
    tags: &'a [Option<Op>],
    remat: bool,
}

impl Goal<'_> {
    /// The operation to recompute `vector` by, instead of spilling it.
    fn recipe(&self, vector: usize) -> Option<Op> {
        self.tags[vector].filter(|_| self.remat)
    }
}
