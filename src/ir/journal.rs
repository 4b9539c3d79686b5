//! Remembers where a graph was edited, so that passes can skip the functions that were not.

use hashbrown::HashSet;

use super::{Graph, Node, Region, Use};

/// What was edited since the journal was last read. It may name what has since been removed.
#[derive(Clone, Debug, Default)]
pub(super) struct Journal {
    regions: Vec<Region>,
    symbols: Vec<Node>,
}

/// What a run of edits has changed.
#[derive(Debug, Default)]
pub(crate) struct Edits {
    /// The symbols whose contents or declaration changed, each once.
    pub symbols: Vec<Node>,
    /// Those among them whose declaration did, which their users see.
    pub declarations: Vec<Node>,
}

impl Graph {
    pub(super) fn note_region(&mut self, region: Region) {
        let data = &mut self.regions[region];
        data.order.take();
        if !std::mem::replace(&mut data.is_edited, true) {
            self.journal.regions.push(region);
        }
    }

    /// Notes a change of what `node` is or says.
    pub(super) fn note_node(&mut self, node: Node) {
        self.note_region(self.parent(node));
        if self.symbol(node).is_some() && self.journal.symbols.last() != Some(&node) {
            self.journal.symbols.push(node);
        }
    }

    /// Notes that `user` reads another value.
    pub(super) fn note_use(&mut self, user: Use) {
        match user {
            Use::Input(node, _) => self.note_node(node),
            Use::Result(region, _) => self.note_region(region),
        }
    }

    /// What has changed since the last call, if anything has.
    pub(crate) fn take_edits(&mut self) -> Option<Edits> {
        let Journal { regions, symbols: mut declarations } = std::mem::take(&mut self.journal);
        if regions.is_empty() {
            return None;
        }
        let (mut symbols, mut seen) = (Vec::new(), HashSet::new());
        declarations.retain(|&node| self.has_node(node) && seen.insert(node));
        symbols.extend(&declarations);
        for region in regions {
            let Some(data) = self.regions.get_mut(region) else { continue };
            data.is_edited = false;
            let around = self.owner(region).into_iter().flat_map(|owner| self.ancestors(owner));
            let mut unseen = around.take_while(|&node| seen.insert(node));
            symbols.extend(unseen.find(|&node| self.symbol(node).is_some()));
        }
        Some(Edits { symbols, declarations })
    }
}
