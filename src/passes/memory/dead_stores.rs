//! Removes writes that nothing can read: the bytes are written again first, or are on a stack
//! frame that ends first. One walk, from the end of each function, carries what is dead.

use super::edit::remove_access;
use super::table::{Bytes, Fact, Ranges, Table, overlapping};
use crate::analysis::Analyses;
use crate::analysis::memory::{Effects, LoopFootprints, Places, Pointers, TargetSet, touches};
use crate::ir::{Constant, Graph, Node, Op, Region, deeper};

#[derive(Clone)]
struct Overwritten;

impl Fact for Overwritten {
    fn is_divisible(&self) -> bool {
        true
    }
}

/// What happens to memory after some point.
#[derive(Clone, Default)]
struct Future {
    overwritten: Table<Overwritten>,
    /// What may be read before the function returns.
    read: TargetSet,
}

impl Future {
    fn reads(&mut self, targets: &TargetSet) {
        self.overwritten.forget_all(targets);
        self.read.add(targets);
    }
}

pub(crate) fn run(graph: &mut Graph, functions: &[Node], analyses: &Analyses) {
    let (pointers, effects) = (analyses.pointers(graph), analyses.effects(graph));
    for &function in functions {
        let body = graph.body(function);
        let (loops, places) = (effects.of_loops(graph, pointers, body), Places::default());
        let mut sweeper = Sweeper { graph, pointers, effects, loops, places };
        sweeper.region(body, &mut Future::default());
    }
}

struct Sweeper<'a> {
    graph: &'a mut Graph,
    pointers: &'a Pointers,
    effects: &'a Effects,
    loops: LoopFootprints,
    places: Places,
}

impl Sweeper<'_> {
    fn region(&mut self, region: Region, future: &mut Future) {
        for node in self.graph.bottom_up(region) {
            match self.graph.op(node) {
                Some(op) if op.is_pure() => {}
                Some(_) => self.effect(node, future),
                None if self.graph.is_gamma(node) => deeper(|| self.gamma(node, future)),
                None => {
                    future.reads(&self.loops[&node].reads);
                    deeper(|| self.region(self.graph.body(node), future));
                }
            }
        }
    }

    fn gamma(&mut self, gamma: Node, future: &mut Future) {
        let (mut tables, mut read) = (Vec::new(), TargetSet::default());
        for arm in self.graph.regions(gamma).to_vec() {
            let mut in_arm = future.clone();
            self.region(arm, &mut in_arm);
            read.add(&in_arm.read);
            tables.push(in_arm.overwritten);
        }
        let common = |all: &[&Ranges<Overwritten>]| {
            all[1..].iter().fold(all[0].clone(), |common, other| intersection(&common, other))
        };
        *future = Future { overwritten: Table::meet(&tables, common), read };
    }

    fn effect(&mut self, node: Node, future: &mut Future) {
        for touch in touches(self.graph, node) {
            let bytes = Bytes::of(self.graph, self.pointers, &mut self.places, &touch);
            if touch.reads {
                future.overwritten.forget(&bytes);
                future.read.insert(bytes.target);
            } else if self.is_dead(node, &bytes, future) {
                return remove_access(self.graph, node);
            } else {
                future.overwritten.insert(&bytes, Overwritten);
            }
        }
        if let Some(footprint) = self.effects.beyond_operands(self.graph, node) {
            future.reads(&footprint.reads);
        }
    }

    fn is_dead(&self, write: Node, bytes: &Bytes, future: &Future) -> bool {
        let graph = &*self.graph;
        let object = bytes.target.object().and_then(|object| graph.op(object));
        let is_overwritten = bytes.range().is_some_and(|range| {
            let ranges = future.overwritten.ranges(bytes.place.base).into_iter();
            let parts = ranges.flat_map(|ranges| overlapping(ranges, range.clone()));
            let covered =
                parts.map(|(part, _)| part.end.min(range.end) - part.start.max(range.start));
            covered.sum::<i64>() == range.end - range.start
        });
        is_overwritten
            || graph.constant(graph.input(write, 1)) == Some(&Constant::Poison)
            || (matches!(object, Some(Op::Alloca { .. })) && !future.read.may_overlap(bytes.target))
    }
}

fn intersection(a: &Ranges<Overwritten>, b: &Ranges<Overwritten>) -> Ranges<Overwritten> {
    let shared = a.iter().flat_map(|(&start, &(end, _))| {
        overlapping(b, start..end)
            .map(move |(other, _)| (start.max(other.start), end.min(other.end)))
    });
    shared.map(|(start, end)| (start, (end, Overwritten))).collect()
}
