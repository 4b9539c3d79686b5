//! The analyses of a whole program, computed when first asked for and kept until they go stale.

use std::cell::OnceCell;

use super::Ranges;
use super::memory::{Effects, Pointers};
use crate::ir::Graph;

/// Whoever edits the graph says what to forget.
#[derive(Default)]
pub(crate) struct Analyses {
    ranges: OnceCell<Ranges>,
    pointers: OnceCell<Pointers>,
    effects: OnceCell<Effects>,
}

impl Analyses {
    pub(crate) fn ranges(&self, graph: &Graph) -> &Ranges {
        self.ranges.get_or_init(|| Ranges::new(graph))
    }

    pub(crate) fn pointers(&self, graph: &Graph) -> &Pointers {
        self.pointers.get_or_init(|| Pointers::new(graph))
    }

    pub(crate) fn effects(&self, graph: &Graph) -> &Effects {
        self.effects.get_or_init(|| Effects::new(graph, self.pointers(graph)))
    }

    pub(crate) fn forget_ranges(&mut self) {
        self.ranges.take();
    }

    pub(crate) fn forget_memory(&mut self) {
        self.pointers.take();
        self.effects.take();
    }
}
