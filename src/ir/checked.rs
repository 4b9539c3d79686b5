//! The edits of a pass outside the crate: the same that the built-in passes make, checked first.
//!
//! One that is refused leaves the graph as it was, but for entries that nothing uses.

use hashbrown::HashSet;

use super::builder::OUT_OF_REACH;
use super::{BuildError, Builder, Graph, LoopVar, Node, Op, Region, Router, Use, Value};

type Result<T> = std::result::Result<T, BuildError>;

/// How many of the values that a node depends on are looked at before a search for a cycle.
const NEARBY: usize = 32;

impl Graph {
    /// Makes every user of `old` read `new`, which may come from a region further out.
    ///
    /// `new` must have the same type, and must not depend on `old`. That is quick to see when it is
    /// made from what `old` was made from, and otherwise takes a search of the region.
    pub fn replace(&mut self, old: Value, new: Value) -> Result<()> {
        self.check_value(old)?;
        self.redirect(self.users(old).to_vec(), old, new)
    }

    /// Like [`Graph::replace`], for one use.
    pub fn reconnect(&mut self, user: Use, new: Value) -> Result<()> {
        let (ports, index) = match user {
            Use::Input(node, index) => (self.nodes.get(node).map(|it| &it.inputs), index),
            Use::Result(region, index) => (self.regions.get(region).map(|it| &it.results), index),
        };
        let port = ports.and_then(|ports| ports.get(index as usize));
        let old = port.ok_or_else(|| BuildError::new("the use is not in the graph"))?.origin;
        self.redirect(vec![user], old, new)
    }

    /// Makes the users that `value` has now read what `build` makes of it, and returns that.
    pub fn wrap(
        &mut self,
        value: Value,
        build: impl FnOnce(&mut Builder) -> Result<Value>,
    ) -> Result<Value> {
        self.check_value(value)?;
        let (region, users) = (self.region_of(value), self.users(value).to_vec());
        self.check_code(region)?;
        self.or_undo(region, |graph| {
            let mut builder = match graph.producer(value) {
                Some(node) => Builder::beside(graph, node)?,
                None => Builder::inside(graph, region)?,
            };
            let new = build(&mut builder)?;
            graph.redirect(users, value, new).map(|()| new)
        })
    }

    /// What `value` is called in `region`, further in. The entries on the way are added.
    pub fn enter(&mut self, value: Value, region: Region) -> Result<Value> {
        self.check_value(value)?;
        self.check_code(region)?;
        let is_safe = |graph: &Graph, node: Node| !graph.depends_on(value, node);
        let routed = Router::sharing().route_if(self, value, region, is_safe);
        routed.ok_or_else(|| BuildError::new(OUT_OF_REACH))
    }

    /// Gives `theta` one more variable. `next` gets its value at the start of an iteration, and
    /// builds its value at the end. It may use anything in the body.
    pub fn add_loop_var(
        &mut self,
        theta: Node,
        initial: Value,
        next: impl FnOnce(&mut Builder, Value) -> Result<Value>,
    ) -> Result<LoopVar> {
        self.check_node(theta)?;
        if !self.is_theta(theta) {
            return Err(BuildError::new("only a theta has loop variables"));
        }
        let (initial, body) = (self.enter(initial, self.parent(theta))?, self.body(theta));
        if self.depends_on(initial, theta) {
            return Err(BuildError::new("the initial value depends on the loop"));
        }
        let index = self.add_entry(theta, initial);
        let argument = self.loop_var(theta, index).argument;
        self.or_undo(body, |graph| {
            let next = next(&mut Builder::inside(graph, body)?, argument)?;
            graph.reconnect(Use::Result(body, index as u32 + 1), next)
        })?;
        Ok(self.loop_var(theta, index))
    }

    /// Removes a node whose outputs nothing uses, with all that it holds.
    pub fn remove(&mut self, node: Node) -> Result<()> {
        self.check_node(node)?;
        if self.outputs(node).iter().any(|&output| !self.users(output).is_empty()) {
            return Err(BuildError::new("the node is still used"));
        }
        self.remove_node(node);
        Ok(())
    }

    /// Makes `text` the note of `node` under `key`. Copies of the node keep it, and so does its
    /// text.
    pub fn set_note(&mut self, node: Node, key: &str, text: &str) -> Result<()> {
        self.check_node(node)?;
        let notes = self.with_note(self.notes(node), key, text);
        self.set_notes(node, notes);
        Ok(())
    }

    /// Gives `node` the notes and the source line of `model`, whose place it takes.
    pub fn inherit(&mut self, node: Node, model: Node) -> Result<()> {
        self.check_node(node).and(self.check_node(model))?;
        self.set_notes(node, self.notes(model));
        self.set_location(node, self.location(model));
        Ok(())
    }

    /// Whether `value` is computed from an output of `node`, of the same region.
    pub fn depends_on(&self, value: Value, node: Node) -> bool {
        self.reaches(value, Some(node), |found| found == node)
    }

    /// Moves `users`, which read `old`, to `new`.
    fn redirect(&mut self, users: Vec<Use>, old: Value, new: Value) -> Result<()> {
        let refuse = |problem: &str| Err(BuildError::new(problem));
        self.check_value(new)?;
        if self.ty(old) != self.ty(new) {
            let [old, new] = [old, new].map(|value| self.types.display(self.ty(value)));
            return refuse(&format!("a value of type {new} cannot replace one of type {old}"));
        }
        if self.holds_symbols(self.region_of(old)) {
            return refuse("a symbol's address can be replaced only where it is used");
        }
        let new = self.enter(new, self.region_of(old))?;
        let reader = |user: &Use| if let Use::Input(node, _) = *user { Some(node) } else { None };
        let readers: HashSet<Node> = users.iter().filter_map(reader).collect();
        if !readers.is_empty() && self.reaches(new, self.producer(old), |it| readers.contains(&it))
        {
            return refuse("the new value depends on the old one");
        }
        let geps = self.indexed_by(old);
        users.iter().for_each(|&user| self.set_origin(user, new));
        if geps.iter().any(|&gep| self.address(gep).is_none()) {
            users.into_iter().for_each(|user| self.set_origin(user, old));
            return refuse("the old value names a struct's field, which takes a constant");
        }
        Ok(())
    }

    /// Runs `edit`. If it fails, the nodes that it has added to `region` go again.
    pub(super) fn or_undo<T>(
        &mut self,
        region: Region,
        edit: impl FnOnce(&mut Graph) -> Result<T>,
    ) -> Result<T> {
        let newest = |graph: &Graph| graph.nodes(region).next_back();
        let before = newest(self);
        edit(self).inspect_err(|_| {
            while let Some(node) = newest(self).filter(|&node| Some(node) != before) {
                self.remove_node(node);
            }
        })
    }

    pub(super) fn check_node(&self, node: Node) -> Result<()> {
        if self.has_node(node) { Ok(()) } else { Err(missing("node")) }
    }

    pub(super) fn check_value(&self, value: Value) -> Result<()> {
        if self.has_value(value) { Ok(()) } else { Err(missing("value")) }
    }

    /// Refuses a region that is gone, or that holds symbols instead of operations.
    pub(super) fn check_code(&self, region: Region) -> Result<()> {
        self.regions.get(region).ok_or_else(|| missing("region"))?;
        if self.holds_symbols(region) {
            return Err(BuildError::new("the region holds symbols, not code"));
        }
        Ok(())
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

fn missing(what: &str) -> BuildError {
    BuildError::new(format!("the {what} is not in the graph"))
}
