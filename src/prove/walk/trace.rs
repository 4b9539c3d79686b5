//! What the first function did, for the second to be held against.

use std::rc::Rc;

use hashbrown::HashMap;
use indexmap::IndexSet;
use smallvec::SmallVec;

use super::plan::Frame;
use crate::ir::{Node, Value};
use crate::prove::model::{Cell, Function, Loop, Model, Place, Sort, Word};
use crate::prove::solve::Term;

/// A node in one of its frames.
pub(super) type Site = (Frame, Node);

#[derive(Clone, Copy, PartialEq)]
pub(super) struct State {
    pub memory: Term,
    pub io: Term,
}

/// Where something happens.
#[derive(Clone, Copy)]
pub(super) struct Spot {
    pub site: Site,
    pub guard: Term,
    /// The I/O state that holds it back.
    pub time: Term,
    pub before: State,
    pub within: Loop,
}

pub(super) struct Access {
    pub spot: Spot,
    pub pointer: Word,
    pub cell: Cell,
    pub align: u64,
    pub is_write: bool,
    /// What is loaded or stored.
    pub value: Word,
}

/// A call, or another operation that is known only by what it may touch.
pub(super) struct Effect {
    pub spot: Spot,
    pub function: Function,
    pub operands: Vec<Word>,
    pub reads: Vec<Place>,
    pub writes: bool,
    pub has_io: bool,
    pub results: SmallVec<[Word; 2]>,
    pub after: State,
}

/// Something that a loop carries.
#[derive(Clone, Copy)]
pub(super) struct Course<T> {
    pub initial: T,
    /// When an iteration starts.
    pub head: T,
    /// When it ends, if the loop repeats and if not.
    pub again: T,
    pub last: T,
}

impl<T> Course<T> {
    pub fn map<U>(self, change: impl FnMut(T) -> U) -> Course<U> {
        let [initial, head, again, last] =
            [self.initial, self.head, self.again, self.last].map(change);
        Course { initial, head, again, last }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Variable {
    /// The value that stands for it in the loop.
    pub value: Value,
    pub sort: Sort,
    pub words: Course<Word>,
}

pub(super) struct Cycle {
    pub site: Site,
    pub number: Loop,
    pub parent: Loop,
    pub guard: Term,
    pub variables: Vec<Variable>,
    pub state: Course<State>,
    pub repeat: Term,
    /// Whether its `progress` counts, because it may be endless.
    pub may_hang: bool,
    /// What the trace and the facts held when an iteration started, and when it ended.
    pub start: Marks,
    pub end: Marks,
}

#[derive(Clone, Copy)]
pub(super) struct Marks {
    pub facts: usize,
    pub accesses: usize,
    pub effects: usize,
    pub cycles: usize,
    pub written: usize,
}

impl Marks {
    pub const END: Marks = {
        let all = usize::MAX;
        Marks { facts: all, accesses: all, effects: all, cycles: all, written: all }
    };
}

#[derive(Default)]
pub(super) struct Trace {
    pub accesses: Vec<Access>,
    pub effects: Vec<Rc<Effect>>,
    /// Inner loops come first.
    pub cycles: Vec<Rc<Cycle>>,
    pub written: Vec<Place>,
    /// The calls that were looked into, by the names of their callees.
    pub open_calls: HashMap<String, IndexSet<Node>>,
}

/// Ways into a finished trace.
#[derive(Default)]
pub(super) struct Index {
    /// The access, effect or loop of each site.
    pub accesses: HashMap<Site, usize>,
    pub effects: HashMap<Site, usize>,
    pub cycles: HashMap<Site, usize>,
    pub by_parent: HashMap<Loop, Vec<usize>>,
    /// By the address without its constant part.
    pub by_base: HashMap<Term, Vec<usize>>,
    pub by_function: HashMap<Function, Vec<usize>>,
    /// The access and effect after those that were last matched.
    pub next_access: usize,
    pub next_effect: usize,
}

impl Index {
    pub fn of(trace: &Trace, model: &Model) -> Index {
        let mut index = Index::default();
        for (at, access) in trace.accesses.iter().enumerate() {
            index.by_base.entry(model.split(access.cell.address).0).or_default().push(at);
            index.accesses.insert(access.spot.site, at);
        }
        for (at, effect) in trace.effects.iter().enumerate() {
            index.by_function.entry(effect.function).or_default().push(at);
            index.effects.insert(effect.spot.site, at);
        }
        for (at, cycle) in trace.cycles.iter().enumerate() {
            index.by_parent.entry(cycle.parent).or_default().push(at);
            index.cycles.insert(cycle.site, at);
        }
        index
    }
}

/// The entries of a sorted `list` from `next` on, and those before it backwards: `most` of each.
pub(super) fn around(
    list: Option<&Vec<usize>>,
    next: usize,
    most: usize,
) -> impl Iterator<Item = usize> {
    let list = list.map_or(&[][..], Vec::as_slice);
    let (earlier, later) = list.split_at(list.partition_point(|&at| at < next));
    later.iter().take(most).chain(earlier.iter().rev().take(most)).copied()
}
