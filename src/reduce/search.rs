//! The order in which candidates are tried.
//!
//! Each step lists its edits. Those that tend to succeed together are tried all at once, then in
//! halves, and so on down to single ones. The steps repeat until none of them gains anything.

use std::hash::{DefaultHasher, Hash, Hasher};

use hashbrown::HashSet;

use super::edit::Edit;
use super::outcome::{Error, Progress};
use super::size::Size;
use super::steps::{STEPS, Subject};
use super::sweep::{Spared, sweep};
use crate::interp::Inputs;
use crate::ir::{Graph, verify};
use crate::text;

/// A reduction that its caller drives, one candidate at a time.
pub(crate) struct Search {
    best: Subject,
    size: Size,
    spared: Spared,
    /// The hashes of the candidates so far, since different edits often give the same.
    tried: HashSet<u64>,
    /// The step, and its edits that are still to be tried, `chunk` at a time.
    step: usize,
    edits: std::vec::IntoIter<Edit>,
    chunk: usize,
    /// How many steps have begun since the last gain.
    fruitless: usize,
}

impl Search {
    /// `inputs` are for the run that shows what numbers the values are.
    pub(crate) fn new(graph: Graph, inputs: Inputs) -> Search {
        Search {
            size: Size::of(&graph),
            spared: Spared::of(&graph),
            best: Subject::new(graph, inputs),
            tried: HashSet::new(),
            step: STEPS.len() - 1,
            edits: Vec::new().into_iter(),
            chunk: 1,
            fruitless: 0,
        }
    }

    pub(crate) fn best(&self) -> &Graph {
        &self.best.graph
    }

    /// The next graph to test, which is valid and smaller than the best.
    pub(crate) fn propose(&mut self) -> Option<Graph> {
        loop {
            let graph = &self.best.graph;
            let edits = self.edits.by_ref().filter(|edit| edit.suits(graph));
            let edits: Vec<Edit> = edits.take(self.chunk).collect();
            if edits.is_empty() {
                self.advance()?;
            } else if let Some(candidate) = self.candidate(&edits) {
                return Some(candidate);
            }
        }
    }

    /// Makes the last candidate the best.
    pub(crate) fn accept(&mut self, candidate: Graph) {
        (self.size, self.spared) = (Size::of(&candidate), Spared::of(&candidate));
        self.best.replace(candidate);
        self.fruitless = 0;
    }

    /// Tests every candidate, and gives the best.
    pub(crate) fn run(
        mut self,
        mut shows_fault: impl FnMut(&Graph) -> Result<bool, Error>,
        mut watch: impl FnMut(Progress),
    ) -> Result<Graph, Error> {
        for tests in 1.. {
            let Some(candidate) = self.propose() else { break };
            let is_new = shows_fault(&candidate)?;
            if is_new {
                self.accept(candidate);
            }
            watch(Progress { best: self.best(), is_new, tests });
        }
        Ok(self.best.graph)
    }

    /// Goes on to smaller chunks or to the next step, if there is anything left to try.
    fn advance(&mut self) -> Option<()> {
        if self.chunk == 1 {
            if self.fruitless >= STEPS.len() {
                return None;
            }
            (self.step, self.fruitless) = ((self.step + 1) % STEPS.len(), self.fruitless + 1);
            self.chunk = if STEPS[self.step].is_chunked { usize::MAX } else { 1 };
        }
        let edits = (STEPS[self.step].edits)(&self.best);
        self.chunk = self.chunk.div_ceil(2).min(edits.len()).max(1);
        self.edits = edits.into_iter();
        Some(())
    }

    fn candidate(&mut self, edits: &[Edit]) -> Option<Graph> {
        let (mut graph, mut spared) = (self.best().clone(), self.spared.clone());
        for edit in edits {
            if edit.suits(&graph) {
                edit.apply(&mut graph, &mut spared)?;
            }
        }
        sweep(&mut graph, &spared);
        if Size::of(&graph) >= self.size || verify(&graph).is_err() {
            return None;
        }
        let mut hasher = DefaultHasher::new();
        text::print(&graph).hash(&mut hasher);
        self.tried.insert(hasher.finish()).then_some(graph)
    }
}
