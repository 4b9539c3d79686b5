//! What a call may do, as its caller sees it.
//!
//! Only the second program's functions are summed up. Once a callee is proved, it can stand in for
//! the first program's, and so both callers call the same function.

use std::collections::BTreeSet;

use super::usage::root;
use super::{AFTER, BEFORE, Programs};
use crate::analysis::calls::known_callee;
use crate::ir::{Attribute, Builtin, Callbacks, Library, Node, NodeKind, Op, Traits, Value};

/// Some of memory.
#[derive(Clone, Default, PartialEq)]
pub(in crate::prove) struct Reach {
    pub variables: BTreeSet<usize>,
    /// Whether it holds all that is not private.
    pub is_open: bool,
}

impl Reach {
    pub fn is_empty(&self) -> bool {
        !self.is_open && self.variables.is_empty()
    }

    fn add(&mut self, other: &Reach) {
        self.variables.extend(&other.variables);
        self.is_open |= other.is_open;
    }
}

#[derive(Clone, Default, PartialEq)]
pub(in crate::prove) struct Summary {
    pub reads: Reach,
    pub writes: Reach,
    /// Whether it does something visible, or may not come back.
    pub has_io: bool,
    /// Whether it may run the functions that code outside can name.
    pub calls_back: bool,
    /// Whether two calls that get the same may give different results.
    pub freezes: bool,
}

impl Summary {
    fn unknown(calls_back: bool) -> Summary {
        let all = Reach { variables: BTreeSet::new(), is_open: true };
        Summary { reads: all.clone(), writes: all, has_io: true, calls_back, freezes: false }
    }

    fn add(&mut self, other: &Summary) {
        self.reads.add(&other.reads);
        self.writes.add(&other.writes);
        self.has_io |= other.has_io;
        self.calls_back |= other.calls_back;
        self.freezes |= other.freezes;
    }

    fn restrict(&mut self, traits: Traits) {
        if traits.contains(Traits::NO_READ) {
            self.reads = Reach::default();
        }
        if traits.contains(Traits::NO_WRITE) {
            self.writes = Reach::default();
        }
        self.has_io &= !traits.contains(Traits::NO_IO) || traits.contains(Traits::ALLOCATES);
    }
}

impl Programs<'_> {
    /// Sums up callees first, and again until recursion and callbacks add nothing.
    pub(super) fn summarize(&mut self) {
        let graph = self.graphs[AFTER];
        let functions: Vec<(usize, Node)> = self.functions(AFTER).collect();
        let mut is_stale = true;
        while std::mem::take(&mut is_stale) {
            let mut outside = self.outside.clone();
            for &(index, function) in &functions {
                let is_recursive = self.symbols[index].is_recursive;
                let mut summary = Summary { has_io: is_recursive, ..Summary::default() };
                for node in graph.nodes_within(graph.body(function)) {
                    self.add_effects(node, &mut summary);
                }
                summary.restrict(self.promised(index));
                let symbol = &mut self.symbols[index];
                if symbol.is_open {
                    for (all, own) in [
                        (&mut outside.reads, &summary.reads),
                        (&mut outside.writes, &summary.writes),
                    ] {
                        all.variables.extend(&own.variables);
                    }
                }
                is_stale |= graph.parent(function) != graph.root() && symbol.summary != summary;
                symbol.summary = summary;
            }
            for reach in [&mut outside.reads, &mut outside.writes] {
                reach.variables.retain(|&variable| self.symbols[variable].is_private);
            }
            is_stale |=
                outside != self.outside && self.symbols.iter().any(|it| it.summary.calls_back);
            self.outside = outside;
        }
    }

    fn add_effects(&self, node: Node, summary: &mut Summary) {
        let graph = self.graphs[AFTER];
        summary.freezes |= graph.op(node) == Some(&Op::Freeze);
        let Some(op) = graph.op(node).filter(|op| !op.is_pure()) else { return };
        let pointer = |index: usize| graph.input(node, index);
        match op {
            Op::Split(_) | Op::Join | Op::Unreachable => {}
            Op::Alloca { .. } if graph.inputs(node).len() == 0 => {}
            Op::Progress => summary.has_io = true,
            _ if !op.takes_anchor() => summary.add(&self.effects(AFTER, node)),
            Op::Load(..) => self.touch(pointer(0), &mut summary.reads),
            Op::MemCopy { .. } => {
                self.touch(pointer(0), &mut summary.writes);
                self.touch(pointer(1), &mut summary.reads);
            }
            _ => self.touch(pointer(0), &mut summary.writes),
        }
    }

    fn touch(&self, pointer: Value, reach: &mut Reach) {
        let graph = self.graphs[AFTER];
        let root = root(graph, pointer);
        if matches!(graph.producer(root).and_then(|node| graph.op(node)), Some(Op::Alloca { .. })) {
            return;
        }
        match self.symbol_at(AFTER, root).filter(|&index| self.symbols[index].is_object) {
            Some(index) if self.symbols[index].is_constant => {}
            Some(index) => _ = reach.variables.insert(index),
            None => reach.is_open = true,
        }
    }

    /// The traits that the first program states of a function, and that so need no proof.
    fn promised(&self, function: usize) -> Traits {
        let (side, node) = self.home(function);
        let graph = self.graphs[side];
        let traits = match graph.kind(node) {
            _ if Builtin::imported_by(graph, node).is_some() => Traits::NO_READ | Traits::NO_WRITE,
            NodeKind::Import(symbol) => symbol.traits,
            NodeKind::Lambda(symbol) if side == BEFORE => symbol.traits,
            _ => Traits::empty(),
        };
        graph.attributes(node).restrict(traits)
    }

    /// Whether a function does no more than the second program newly states.
    pub(in crate::prove) fn keeps_its_word(&self, function: usize) -> bool {
        let [old, new] = [BEFORE, AFTER].map(|side| {
            let symbol =
                self.symbols[function].nodes[side].and_then(|it| self.graphs[side].symbol(it));
            symbol.map_or(Traits::empty(), |symbol| symbol.traits)
        });
        let summary = &self.symbols[function].summary;
        let mut restricted = summary.clone();
        restricted.restrict(new - old);
        restricted == *summary && !(new - old).contains(Traits::ALLOCATES)
    }

    /// What a call may do, or any other node that threads both states.
    pub(in crate::prove) fn effects(&self, side: usize, node: Node) -> Summary {
        let graph = self.graphs[side];
        let callee = graph.callee(node);
        let index = callee.map(|callee| self.numbers[side][&callee]);
        let mut summary = match (index, graph.op(node)) {
            (Some(index), _) if known_callee(graph, node).is_some() => {
                let Some(_) = self.symbols[index].nodes[AFTER] else {
                    let mut summary = Summary::unknown(true);
                    summary.reads.variables.extend(0..self.symbols.len());
                    summary.writes = summary.reads.clone();
                    return summary;
                };
                self.symbols[index].summary.clone()
            }
            (_, Some(Op::Load(_, access) | Op::Store(access))) if access.atomic.is_none() => {
                Summary::unknown(false)
            }
            _ => {
                let mut summary = Summary::unknown(self.may_call_back(side, node));
                if summary.calls_back {
                    summary.add(&self.outside);
                }
                summary.restrict(index.map_or(Traits::empty(), |index| self.promised(index)));
                summary
            }
        };
        let is_copied = |node: Node| !graph.attributes(node).copied().is_empty();
        summary.reads.is_open |= is_copied(node) || callee.is_some_and(is_copied);
        summary
    }

    fn may_call_back(&self, side: usize, call: Node) -> bool {
        let graph = self.graphs[side];
        let is_import = |&callee: &Node| matches!(graph.kind(callee), NodeKind::Import(_));
        let Some(callee) = graph.callee(call).filter(is_import) else { return true };
        let attributes = graph.attributes(callee);
        if graph.symbol_name(callee).starts_with("llvm.") {
            return !attributes.has(Attribute::NoSync)
                && !attributes.has(Attribute::ArgumentMemory);
        }
        let is_doubted = attributes.has(Attribute::NoBuiltin)
            || graph.attributes(call).has(Attribute::NoBuiltin)
            || self.doubts_library;
        match Library::imported_by(graph, callee).filter(|_| !is_doubted).map(Library::callbacks) {
            _ if Builtin::imported_by(graph, callee).is_some() => false,
            Some(Callbacks::None) => false,
            Some(Callbacks::Hooks) => self.has_hooks,
            Some(Callbacks::Any) | None => true,
        }
    }
}
