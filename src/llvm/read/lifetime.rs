//! Decides which lifetime markers stay.
//!
//! Markers let LLVM give slots that take turns the same place. As calls they also keep the passes
//! from a slot, so they stay only where a frame would otherwise be dangerously big.

use hashbrown::HashMap;

use super::cfg::{Operand, Var};

/// Smaller slots are not worth their markers.
const BIG_SLOT: u64 = 128;
/// How many bytes the big slots may take side by side.
const ROOM: u64 = 256 << 10;
/// The same in a recursive function.
const RECURSIVE_ROOM: u64 = 1 << 10;

/// The big stack slots of a function.
pub(super) struct Frame {
    room: u64,
    sizes: HashMap<Var, u64>,
    /// Whether they need their markers. The first marker settles it, since all must agree.
    is_crowded: Option<bool>,
}

impl Frame {
    pub fn new(is_recursive: bool) -> Frame {
        let room = if is_recursive { RECURSIVE_ROOM } else { ROOM };
        Frame { room, sizes: HashMap::new(), is_crowded: None }
    }

    pub fn add(&mut self, slot: Var, bytes: u64) {
        if bytes >= BIG_SLOT {
            self.sizes.insert(slot, bytes);
        }
    }

    /// Whether a marker on `slot` stays. Up to LLVM 21 it states a size, and may be on a cast.
    pub fn keeps_markers(&mut self, slot: Operand, stated: Option<u64>) -> bool {
        let is_known = || matches!(slot, Operand::Var(var) if self.sizes.contains_key(&var));
        let total = || self.sizes.values().copied().fold(0, u64::saturating_add);
        stated.map_or_else(is_known, |bytes| bytes >= BIG_SLOT)
            && *self.is_crowded.get_or_insert_with(|| self.sizes.len() > 1 && total() > self.room)
    }
}
