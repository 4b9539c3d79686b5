//! Replaces a load by what was last stored or loaded there, or by a constant's contents, and
//! removes a store of what is already there.
//!
//! One walk carries a table of what memory holds. A write, a call or a loop forgets what it may
//! change, and after a gamma the table holds what all arms know.

use std::ops::Range;
use std::rc::Rc;

use super::edit::{remove_access, replace_load};
use super::initializer::{self, constant_variable};
use super::known::{Known, Recipes};
use super::table::{Bytes, Fact, Ranges, Table, overlapping};
use crate::analysis::Analyses;
use crate::analysis::induction::known_int;
use crate::analysis::memory::{Effects, LoopFootprints, Place, Places, Pointers, Touch, touches};
use crate::ir::{Graph, Node, Op, Region, Type, deeper};

/// The most cells that one `memcpy` carries along.
const COPIED: usize = 64;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Contents {
    Value(Known),
    /// Every byte is this one.
    Filled(u8),
    /// Each byte is that of this constant variable, this much further on.
    Copied(Node, i64),
}

impl Fact for Contents {
    fn is_divisible(&self) -> bool {
        !matches!(self, Contents::Value(_))
    }
}

type Memory = Table<Contents>;

pub(crate) fn run(graph: &mut Graph, functions: &[Node], analyses: &Analyses) {
    let (pointers, effects) = (analyses.pointers(graph), analyses.effects(graph));
    for &function in functions {
        let body = graph.body(function);
        let loops = effects.of_loops(graph, pointers, body);
        let (places, recipes) = (Places::default(), Recipes::new(function));
        let mut forwarder = Forwarder { graph, pointers, effects, loops, places, recipes };
        forwarder.region(body, &mut Memory::default());
    }
}

struct Forwarder<'a> {
    graph: &'a mut Graph,
    pointers: &'a Pointers,
    effects: &'a Effects,
    loops: LoopFootprints,
    places: Places,
    recipes: Recipes,
}

impl Forwarder<'_> {
    /// Tells whether the end of `region` can be reached.
    fn region(&mut self, region: Region, memory: &mut Memory) -> bool {
        let mut ends = true;
        for node in self.graph.top_down(region) {
            match self.graph.op(node) {
                Some(Op::Unreachable) => ends = false,
                Some(op) if op.is_pure() => {}
                Some(_) => self.effect(node, memory),
                None if self.graph.is_gamma(node) => deeper(|| self.gamma(node, memory)),
                None => deeper(|| self.theta(node, memory)),
            }
        }
        ends
    }

    fn gamma(&mut self, gamma: Node, memory: &mut Memory) {
        let (mut tables, mut ending) = (Vec::new(), Vec::new());
        for (index, arm) in self.graph.regions(gamma).to_vec().into_iter().enumerate() {
            let mut table = memory.clone();
            if self.region(arm, &mut table) {
                tables.push(table);
                ending.push(index);
            }
        }
        *memory = Table::meet(&tables, |all| self.merge(gamma, &ending, all));
    }

    /// What one base holds after `gamma`, from what it does at the end of the arms in `ending`.
    fn merge(
        &mut self,
        gamma: Node,
        ending: &[usize],
        all: &[&Ranges<Contents>],
    ) -> Ranges<Contents> {
        let is_untouched = |start: &i64, cell: &(i64, Contents)| {
            all.len() > 1 && all[1..].iter().all(|other| other.get(start) == Some(cell))
        };
        let cells = all[0].iter().filter(|(start, cell)| is_untouched(start, cell));
        let mut merged: Ranges<Contents> = cells.map(|(&start, &cell)| (start, cell)).collect();
        for (&start, &(end, contents)) in all.iter().copied().flatten() {
            if merged.contains_key(&start) || overlapping(&merged, start..end).next().is_some() {
                continue;
            }
            let agrees = |ranges: &&Ranges<Contents>| {
                covering(ranges, start..end).is_some_and(|cell| cell.1 == contents)
            };
            let after = match contents {
                Contents::Value(known) => {
                    let ty = self.recipes.ty(known);
                    let mut values = vec![None; self.graph.regions(gamma).len()];
                    let read = std::iter::zip(all, ending).try_for_each(|(ranges, &arm)| {
                        self.read(ranges, start..end, ty).map(|known| values[arm] = Some(known))
                    });
                    read.and_then(|()| self.recipes.exit(self.graph, gamma, values))
                        .map(Contents::Value)
                }
                _ => all.iter().all(agrees).then_some(contents),
            };
            merged.extend(after.map(|contents| (start, (end, contents))));
        }
        merged
    }

    fn theta(&mut self, theta: Node, memory: &mut Memory) {
        memory.forget_all(&self.loops[&theta].writes);
        let before = memory.clone();
        self.region(self.graph.body(theta), memory);
        for entry in &mut memory.entries {
            if before.ranges(entry.base).is_some_and(|old| Rc::ptr_eq(old, &entry.ranges)) {
                continue;
            }
            Rc::make_mut(&mut entry.ranges).retain(|_, (_, contents)| match contents {
                Contents::Value(known) => {
                    self.recipes.last(self.graph, theta, *known).map(|last| *known = last).is_some()
                }
                _ => true,
            });
        }
    }

    fn effect(&mut self, node: Node, memory: &mut Memory) {
        if let Some(footprint) = self.effects.beyond_operands(self.graph, node) {
            memory.forget_all(&footprint.writes);
        }
        let touches = touches(self.graph, node);
        let Some(first) = touches.first() else { return };
        let bytes = self.bytes(first);
        match self.graph.op(node) {
            _ if first.ordered => {
                touches.iter().for_each(|touch| memory.forget(&self.bytes(touch)))
            }
            Some(&Op::Load(ty, _)) => self.load(node, ty, &bytes, memory),
            Some(Op::Store(_)) => {
                let value = self.graph.input(node, 1);
                let known = self.recipes.value(self.graph, value);
                if self.lookup(memory, &bytes, self.graph.ty(value)) == Some(known) {
                    return remove_access(self.graph, node);
                }
                memory.forget(&bytes);
                memory.insert(&bytes, Contents::Value(known));
            }
            Some(Op::MemSet { .. }) => {
                memory.forget(&bytes);
                if let Some(byte) =
                    known_int(self.graph, self.graph.input(node, 1)).and_then(|b| b.to_u64())
                {
                    memory.insert(&bytes, Contents::Filled(byte as u8));
                }
            }
            _ => {
                let from = self.bytes(&touches[1]);
                self.copy(node, &bytes, &from, memory);
            }
        }
    }

    fn load(&mut self, load: Node, ty: Type, bytes: &Bytes, memory: &mut Memory) {
        let Place { base, offset } = bytes.place;
        let constant = constant_variable(self.graph, self.places.pointer(base)).and_then(|delta| {
            initializer::read(self.graph, delta, self.places.is_plain(base).then_some(offset), ty)
        });
        let known = constant.map(|datum| self.recipes.datum(ty, datum));
        match known.or_else(|| self.lookup(memory, bytes, ty)) {
            Some(known) => {
                let value = self.recipes.build(self.graph, known, self.graph.parent(load));
                replace_load(self.graph, load, value);
            }
            None => {
                let known = self.recipes.value(self.graph, self.graph.output(load, 0));
                memory.insert(bytes, Contents::Value(known));
            }
        }
    }

    fn copy(&mut self, node: Node, to: &Bytes, from: &Bytes, memory: &mut Memory) {
        if to.place == from.place {
            return remove_access(self.graph, node);
        }
        let (base, range) = (from.place.base, from.range().unwrap_or_default());
        let constant = constant_variable(self.graph, self.places.pointer(base));
        let cells: Vec<(Range<i64>, Contents)> =
            match constant.filter(|_| self.places.is_plain(base)) {
                Some(delta) => vec![(range.clone(), Contents::Copied(delta, 0))],
                None => (memory.ranges(base).into_iter())
                    .flat_map(|ranges| overlapping(ranges, range.clone()).take(COPIED))
                    .map(|(found, &contents)| (found, contents))
                    .collect(),
            };
        memory.forget(to);
        let distance = to.place.offset - from.place.offset;
        for (found, mut contents) in cells {
            let within = found.start.max(range.start)..found.end.min(range.end);
            if let Contents::Copied(_, shift) = &mut contents {
                *shift -= distance;
            }
            if within == found || contents.is_divisible() {
                let place = Place { offset: within.start + distance, ..to.place };
                memory.insert(
                    &Bytes { place, size: Some(within.end - within.start), ..*to },
                    contents,
                );
            }
        }
    }

    fn lookup(&mut self, memory: &Memory, bytes: &Bytes, ty: Type) -> Option<Known> {
        self.read(memory.ranges(bytes.place.base)?, bytes.range()?, ty)
    }

    fn read(&mut self, ranges: &Ranges<Contents>, range: Range<i64>, ty: Type) -> Option<Known> {
        let datum = match covering(ranges, range.clone())? {
            (start, Contents::Value(whole)) => {
                return self.recipes.part(self.graph, whole, range.start - start, ty);
            }
            (_, Contents::Filled(byte)) => initializer::filled(self.graph, byte, ty),
            (_, Contents::Copied(delta, shift)) => {
                initializer::read(self.graph, delta, Some(range.start + shift), ty)
            }
        };
        Some(self.recipes.datum(ty, datum?))
    }

    fn bytes(&mut self, touch: &Touch) -> Bytes {
        Bytes::of(self.graph, self.pointers, &mut self.places, touch)
    }
}

/// The start and contents of the one cell that holds all of `range`.
fn covering(ranges: &Ranges<Contents>, range: Range<i64>) -> Option<(i64, Contents)> {
    let (found, &contents) = overlapping(ranges, range.clone()).next()?;
    (found.start <= range.start && range.end <= found.end).then_some((found.start, contents))
}
