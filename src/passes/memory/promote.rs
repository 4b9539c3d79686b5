//! Turns each `alloca` whose address is only used for accesses at constant offsets into values.
//!
//! The `alloca` is split into slices. One walk then keeps each slice's current value; a gamma gets
//! an output, and a theta a variable, for each slice that is written inside it.

use hashbrown::{HashMap, HashSet};

use super::choices::separate;
use super::edit::{bring, extract, insert, remove_access, replace_load, without_poison};
use super::slices::split;
use crate::ir::{Graph, Name, Node, Op, Region, Router, Type, Value, Values, deeper};
use crate::passes::motion::add_undef;

pub(crate) fn run(graph: &mut Graph, functions: &[Node]) {
    for &function in functions {
        let is_alloca = |&node: &Node| matches!(graph.op(node), Some(Op::Alloca { .. }));
        let allocas: Vec<Node> =
            graph.nodes_within(graph.body(function)).filter(is_alloca).collect();
        promote(graph, function, &allocas);
    }
}

/// Promotes those of `allocas`, all in `function`, that can be.
pub(crate) fn promote(graph: &mut Graph, function: Node, allocas: &[Node]) {
    let mut promoter = Promoter::default();
    for &alloca in allocas {
        let slices = split(graph, alloca)
            .or_else(|| separate(graph, alloca).then(|| split(graph, alloca))?);
        for slice in slices.into_iter().flatten() {
            promoter.add(graph, alloca, slice.ty, &slice.accesses);
        }
    }
    if !promoter.slots.is_empty() {
        promoter.region(graph, graph.body(function));
    }
}

struct Slot {
    ty: Type,
    name: Option<Name>,
    /// It may be in a region further out. There is none before the first store.
    value: Option<Value>,
    /// Whether a store writes only part of it. Poison in one part would then spread to the others.
    is_shared: bool,
}

#[derive(Default)]
struct Promoter {
    slots: Vec<Slot>,
    /// The slot of each load and store, and the offset in it.
    accesses: HashMap<Node, (usize, i64)>,
    /// For each gamma and theta, the slots that live outside it and are written inside.
    written: HashMap<Node, Vec<usize>>,
    /// The gammas and thetas that hold an access.
    holders: HashSet<Node>,
    router: Router,
}

impl Promoter {
    fn add(&mut self, graph: &Graph, alloca: Node, ty: Type, accesses: &[(Node, i64)]) {
        let slot = self.slots.len();
        let size = |ty: Type| graph.types().store_size(ty);
        let is_shared = accesses.iter().any(|&(access, _)| {
            matches!(graph.op(access), Some(Op::Store(_)))
                && size(graph.ty(graph.input(access, 1))) < size(ty)
        });
        let name = graph.name(graph.output(alloca, 0));
        self.slots.push(Slot { ty, name, value: None, is_shared });
        let scope = graph.owner(graph.parent(alloca));
        for &(access, offset) in accesses {
            self.accesses.insert(access, (slot, offset));
            graph.ancestors(access).skip(1).find(|&holder| !self.holders.insert(holder));
            if !matches!(graph.op(access), Some(Op::Store(_))) {
                continue;
            }
            for holder in graph.ancestors(access).skip(1).take_while(|&node| Some(node) != scope) {
                let written = self.written.entry(holder).or_default();
                if written.last() == Some(&slot) {
                    break;
                }
                written.push(slot);
            }
        }
    }

    fn region(&mut self, graph: &mut Graph, region: Region) {
        for node in graph.top_down(region) {
            if let Some(&(slot, offset)) = self.accesses.get(&node) {
                self.access(graph, node, slot, offset);
            } else if self.holders.contains(&node) {
                let written = self.written.remove(&node).unwrap_or_default();
                deeper(|| match graph.is_gamma(node) {
                    true => self.gamma(graph, node, &written),
                    false => self.theta(graph, node, &written),
                });
            }
        }
    }

    fn access(&mut self, graph: &mut Graph, node: Node, slot: usize, offset: i64) {
        let region = graph.parent(node);
        if let Some(&Op::Load(ty, _)) = graph.op(node) {
            let whole = self.current(graph, slot, region);
            let value = extract(graph, whole, offset, ty);
            return replace_load(graph, node, value);
        }
        let mut value = graph.input(node, 1);
        if self.slots[slot].is_shared {
            value = without_poison(graph, value);
        }
        if graph.ty(value) != self.slots[slot].ty {
            let whole = self.current(graph, slot, region);
            value = insert(graph, whole, offset, value);
        }
        self.slots[slot].value = Some(value);
        remove_access(graph, node);
    }

    fn gamma(&mut self, graph: &mut Graph, gamma: Node, written: &[usize]) {
        let mut results = vec![Values::new(); written.len()];
        let before: Vec<Option<Value>> =
            written.iter().map(|&slot| self.slots[slot].value).collect();
        for arm in graph.regions(gamma).to_vec() {
            self.region(graph, arm);
            for ((&slot, results), &before) in written.iter().zip(&mut results).zip(&before) {
                results.push(self.current(graph, slot, arm));
                self.slots[slot].value = before;
            }
        }
        for (&slot, results) in written.iter().zip(results) {
            let output = graph.add_exit(gamma, &results);
            self.name(graph, slot, output);
        }
    }

    fn theta(&mut self, graph: &mut Graph, theta: Node, written: &[usize]) {
        let (body, mut vars) = (graph.body(theta), Vec::new());
        for &slot in written {
            let initial = self.current(graph, slot, graph.parent(theta));
            let index = graph.add_entry(theta, initial);
            self.name(graph, slot, graph.arguments(body)[index]);
            vars.push((slot, index));
        }
        self.region(graph, body);
        for (slot, index) in vars {
            let next = self.current(graph, slot, body);
            graph.set_next(theta, index, next);
            self.name(graph, slot, graph.output(theta, index));
        }
    }

    /// Makes a new port the slot's value.
    fn name(&mut self, graph: &mut Graph, slot: usize, port: Value) {
        graph.set_name(port, self.slots[slot].name);
        self.slots[slot].value = Some(port);
    }

    fn current(&mut self, graph: &mut Graph, slot: usize, region: Region) -> Value {
        match self.slots[slot].value {
            Some(value) => bring(graph, &mut self.router, value, region),
            None => add_undef(graph, region, self.slots[slot].ty),
        }
    }
}
