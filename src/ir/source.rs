//! Finds where a value that is passed into nested regions comes from.
//!
//! An `else if` ladder nests as deep as it is long, so long ways out are remembered. They are
//! forgotten as soon as an edit touches one, and so never change an answer.

use std::sync::{Mutex, PoisonError};

use hashbrown::HashMap;

use super::{Graph, Use, Value};

/// How many regions a query walks through before it turns to the shortcuts.
const NEAR: usize = 16;

/// Each value on a long way out, with one further out that it equals. The last has itself.
#[derive(Debug, Default)]
pub(super) struct Shortcuts(Mutex<HashMap<Value, Value>>);

impl Clone for Shortcuts {
    fn clone(&self) -> Self {
        Shortcuts::default()
    }
}

impl Graph {
    /// The outermost value that `value` is passed in from.
    pub fn source(&self, mut value: Value) -> Value {
        for _ in 0..NEAR {
            match self.outer(value) {
                Some(outer) => value = outer,
                None => return value,
            }
        }
        let mut shortcuts = self.shortcuts.0.lock().unwrap_or_else(PoisonError::into_inner);
        let further = |&inner: &Value| {
            shortcuts.get(&inner).copied().filter(|&to| to != inner).or_else(|| self.outer(inner))
        };
        let way: Vec<Value> = std::iter::successors(Some(value), further).collect();
        let source = way[way.len() - 1];
        shortcuts.extend(way.into_iter().map(|inner| (inner, source)));
        source
    }

    /// Notes that `user` is about to stop reading `origin`.
    pub(super) fn forget_route(&mut self, origin: Value, user: Use) {
        let shortcuts = self.shortcuts.0.get_mut().unwrap_or_else(PoisonError::into_inner);
        let passes_on = || match user {
            Use::Input(node, _) => !self.nodes[node].regions.is_empty(),
            Use::Result(..) => true,
        };
        if !shortcuts.is_empty() && passes_on() && shortcuts.contains_key(&origin) {
            *shortcuts = HashMap::new();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::NEAR;
    use crate::ir::{Graph, Router, Type, Use};

    #[test]
    fn a_source_follows_the_edits_on_its_way() {
        let mut graph = Graph::default();
        let (root, mut loops) = (graph.root(), Vec::new());
        let [first, second] = [1, 2].map(|number| graph.add_int(root, Type::I32, number));
        let innermost = (0..3 * NEAR).fold(root, |region, _| {
            loops.push(graph.add_theta(region));
            graph.body(loops[loops.len() - 1])
        });
        let inner = Router::default().route(&mut graph, first, innermost).unwrap();
        assert_eq!(graph.source(inner), first);
        graph.divert(first, second);
        assert_eq!(graph.source(inner), second);

        let (theta, body) = (loops[NEAR], graph.body(loops[NEAR]));
        let (argument, next) = (graph.arguments(body)[0], graph.add_int(body, Type::I32, 3));
        graph.set_next(theta, 0, next);
        assert_eq!(graph.source(inner), argument);
        graph.set_next(theta, 0, argument);
        assert_eq!(graph.source(inner), second);
        graph.set_origin(Use::Input(loops[0], 0), first);
        assert_eq!(graph.source(inner), first);
    }
}
