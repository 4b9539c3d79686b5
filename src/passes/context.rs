//! What a pipeline gives a built-in pass besides the graph.

use super::rewrite::{CostModel, Settings};
use super::statistics::{Firings, Phases};
use crate::analysis::Analyses;
use crate::ir::Node;

pub(crate) struct Context<'a> {
    /// The functions to work on, callees first. A pass that looks at one function at a time is
    /// spared those in which it would find nothing new.
    pub(super) functions: &'a [Node],
    /// The symbols in which such a pass would find nothing new.
    pub(super) is_settled: &'a dyn Fn(Node) -> bool,
    pub(super) settings: &'a Settings,
    pub(super) analyses: &'a Analyses,
    pub(super) phases: Phases,
    pub(super) firings: Firings,
}

impl Context<'_> {
    /// The functions for a pass that only a processor gains from: none, for another target.
    pub(super) fn for_processor(&self) -> &[Node] {
        if self.settings.model == CostModel::Instructions { self.functions } else { &[] }
    }
}
