//! Chooses what the text calls each value.

use std::fmt;

use hashbrown::HashMap;
use slotmap::SecondaryMap;

use crate::ir::{Graph, Value, spelled};
use crate::text::state_name;

/// A name with a serial that tells its bearers apart, or the serial alone.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Label<'g> {
    pub is_symbol: bool,
    pub name: Option<&'g str>,
    serial: u32,
}

impl fmt::Display for Label<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sigil = if self.is_symbol { '@' } else { '%' };
        match self.name {
            Some(name) => write!(f, "{sigil}{}", spelled(name, self.serial)),
            None => write!(f, "{sigil}{}", self.serial),
        }
    }
}

pub(super) struct Labels<'g> {
    graph: &'g Graph,
    given: SecondaryMap<Value, Label<'g>>,
    /// The next serial for each name.
    locals: HashMap<Option<&'g str>, u32>,
    symbols: HashMap<Option<&'g str>, u32>,
}

impl<'g> Labels<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        Labels {
            graph,
            given: SecondaryMap::new(),
            locals: HashMap::new(),
            symbols: HashMap::new(),
        }
    }

    /// Local labels start afresh in each symbol, so that a change to one leaves the others' text.
    pub fn start_symbol(&mut self) {
        self.locals = HashMap::new();
    }

    pub fn get(&self, value: Value) -> Option<Label<'g>> {
        self.given.get(value).copied()
    }

    pub fn set(&mut self, value: Value, label: Label<'g>) {
        self.given.insert(value, label);
    }

    /// The name of `value`, unless it says nothing that the type does not.
    pub fn own_name(&self, value: Value) -> Option<&'g str> {
        let name = self.graph.name(value).map(|name| self.graph.text(name));
        name.filter(|&name| Some(name) != state_name(self.graph.ty(value)))
    }

    pub fn local(&mut self, value: Value) -> Label<'g> {
        let name = self.own_name(value).or(state_name(self.graph.ty(value)));
        self.fresh(value, false, name)
    }

    pub fn fresh(&mut self, value: Value, is_symbol: bool, name: Option<&'g str>) -> Label<'g> {
        let serials = if is_symbol { &mut self.symbols } else { &mut self.locals };
        let next = serials.entry(name).or_default();
        let label = Label { is_symbol, name, serial: *next };
        *next += 1;
        self.set(value, label);
        label
    }
}
