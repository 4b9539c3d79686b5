//! The checked edits with which a pass outside the crate replaces and removes nodes.

use hashbrown::HashSet;

use super::builder::OUT_OF_REACH;
use super::{BuildError, Graph, Node, NodeKind, Op, Router, Use, Value};

/// How many of the values that a node depends on are looked at before a search for a cycle.
const NEARBY: usize = 32;

impl Graph {
    /// Makes every user of `old` read `new`, which may come from a region further out.
    ///
    /// `new` must have the same type, and must not depend on `old`. That is quick to see when it is
    /// made from what `old` was made from, and otherwise takes a search of the region.
    pub fn replace(&mut self, old: Value, new: Value) -> Result<(), BuildError> {
        let refuse = |problem: &str| Err(BuildError::new(problem));
        if !(self.has_value(old) && self.has_value(new)) {
            return refuse("the value is not in the graph");
        }
        let (region, [old_type, new_type]) = (self.region_of(old), [old, new].map(|v| self.ty(v)));
        if old_type != new_type {
            let [old, new] = [old_type, new_type].map(|ty| self.types.display(ty));
            return refuse(&format!("a value of type {new} cannot replace one of type {old}"));
        }
        if self.owner(region).is_none_or(|owner| *self.kind(owner) == NodeKind::Phi) {
            return refuse("a symbol's address can be replaced only where it is used");
        }
        let is_safe = |graph: &Graph, node: Node| !graph.depends_on(new, node);
        let Some(new) = Router::default().route_if(self, new, region, is_safe) else {
            return refuse(OUT_OF_REACH);
        };
        if self.reaches(new, self.producer(old), |node| self.inputs(node).any(|input| input == old))
        {
            return refuse("the new value depends on the old one");
        }
        let (users, geps) = (self.users(old).to_vec(), self.indexed_by(old));
        self.divert(old, new);
        if geps.iter().any(|&gep| self.address(gep).is_none()) {
            users.into_iter().for_each(|user| self.set_origin(user, old));
            return refuse("the old value names a struct's field, which takes a constant");
        }
        Ok(())
    }

    /// Removes a node whose outputs nothing uses, with all that it holds.
    pub fn remove(&mut self, node: Node) -> Result<(), BuildError> {
        if !self.has_node(node) {
            return Err(BuildError::new("the node is not in the graph"));
        }
        if self.outputs(node).iter().any(|&output| !self.users(output).is_empty()) {
            return Err(BuildError::new("the node is still used"));
        }
        self.remove_node(node);
        Ok(())
    }

    /// Whether `value` is computed from an output of `node`, of the same region.
    pub(super) fn depends_on(&self, value: Value, node: Node) -> bool {
        self.reaches(value, Some(node), |found| found == node)
    }

    /// Whether `value` is computed by way of a node that `is_sought`. None of the nodes that `near`
    /// depends on is, so the search stops at those.
    fn reaches(&self, value: Value, near: Option<Node>, is_sought: impl Fn(Node) -> bool) -> bool {
        let producers = |node: Node| self.inputs(node).filter_map(|input| self.producer(input));
        let mut earlier: Vec<Node> = near.into_iter().flat_map(producers).take(NEARBY).collect();
        for index in 0..NEARBY {
            let Some(&node) = earlier.get(index) else { break };
            earlier.extend(producers(node).take(NEARBY.saturating_sub(earlier.len())));
        }
        let mut seen: HashSet<Node> = earlier.into_iter().collect();
        let mut pending: Vec<Node> = self.producer(value).into_iter().collect();
        while let Some(node) = pending.pop() {
            if seen.insert(node) {
                if is_sought(node) {
                    return true;
                }
                pending.extend(producers(node));
            }
        }
        false
    }

    /// The `gep`s that read a constant `value`, in its region or further in.
    fn indexed_by(&self, value: Value) -> Vec<Node> {
        let mut pending: Vec<Value> =
            self.constant(self.source(value)).map(|_| value).into_iter().collect();
        let mut geps = Vec::new();
        while let Some(value) = pending.pop() {
            for &user in self.users(value) {
                let Use::Input(node, input) = user else { continue };
                if let Some(Op::Gep(_)) = self.op(node) {
                    geps.push(node);
                } else if input > 0 || !self.is_gamma(node) {
                    let inside = |&region| self.entry_argument(region, input as usize);
                    pending.extend(self.regions(node).iter().map(inside));
                }
            }
        }
        geps
    }
}
