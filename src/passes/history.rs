//! When each symbol last changed and each pass last ran, and so what a pass may skip.

use hashbrown::HashMap;
use slotmap::SecondaryMap;

use super::pass::{Habits, Pass, Run};
use crate::analysis::flow::passed_to;
use crate::ir::{Edits, Graph, Node, Use};

/// Times are positions in the pipeline, counted from 1.
#[derive(Default)]
pub(super) struct History {
    now: u32,
    ran: HashMap<&'static str, u32>,
    changed: SecondaryMap<Node, u32>,
    anything_changed: u32,
    everything_changed: u32,
}

impl History {
    /// Whether `pass` would find nothing to do anywhere.
    pub(super) fn is_idle(&self, pass: &Pass) -> bool {
        self.has_seen(pass, self.anything_changed)
    }

    /// Whether `pass` would find nothing to do in `symbol`.
    pub(super) fn is_settled(&self, pass: &Pass, symbol: Node) -> bool {
        let changed = self.changed.get(symbol).copied().unwrap_or(0);
        pass.habits.contains(Habits::LOCAL)
            && self.has_seen(pass, changed.max(self.everything_changed))
    }

    fn has_seen(&self, pass: &Pass, change: u32) -> bool {
        let is_thorough = pass.habits.contains(Habits::THOROUGH);
        let ran = self.ran.get(pass.name()).filter(|_| !matches!(pass.run, Run::Own(_)));
        ran.is_some_and(|&ran| change < ran || change == ran && is_thorough)
    }

    /// Moves past a run of `pass` that made these edits.
    pub(super) fn record(&mut self, pass: &Pass, graph: &Graph, edits: Option<&Edits>) {
        self.now += 1;
        match pass.run {
            Run::Own(_) => self.everything_changed = self.now,
            _ => _ = self.ran.insert(pass.name(), self.now),
        }
        let Some(Edits { symbols, declarations }) = edits else { return };
        self.anything_changed = self.now;
        let users = declarations.iter().flat_map(|&symbol| users(graph, symbol));
        self.changed.extend(symbols.iter().copied().chain(users).map(|it| (it, self.now)));
    }
}

/// The symbols that mention `symbol`.
fn users(graph: &Graph, symbol: Node) -> Vec<Node> {
    let (mut users, mut pending) = (Vec::new(), vec![graph.output(symbol, 0)]);
    while let Some(address) = pending.pop() {
        for &user in graph.users(address) {
            match user {
                Use::Input(node, _) if graph.symbol(node).is_some() => users.push(node),
                _ => pending.extend(passed_to(graph, user)),
            }
        }
    }
    users
}
