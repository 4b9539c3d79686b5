//! Gammas: which stay, to become branches and muxes, and how the others become selects.

use std::collections::BTreeMap;

use hashbrown::HashSet;

use super::Lowering;
use super::access::unrolled_steps;
use crate::analysis::induction::known_int;
use crate::analysis::memory::touches;
use crate::hls::memory::{Layout, Memories};
use crate::ir::{
    BinaryOp, Condition, Constant, Graph, Int, MatchTable, Node, Op, Region, Value, Words, deeper,
};

/// An access that is not enabled still takes its turn. The arms that do not run may waste so many.
const WASTED_TURNS: u32 = 4;

/// For each memory, how many turns at it a region takes if all its arms run, and at the most if
/// only one does.
type Turns = BTreeMap<usize, (u32, u32)>;

/// The gammas that hold a loop, a call or a divider, or too many accesses.
pub(super) fn branching(graph: &Graph, memories: &Memories, layout: &Layout) -> HashSet<Node> {
    let mut judge = Judge { graph, memories, layout, branching: HashSet::new() };
    layout.functions.iter().for_each(|&function| _ = judge.region(graph.body(function)));
    judge.branching
}

struct Judge<'a> {
    graph: &'a Graph,
    memories: &'a Memories,
    layout: &'a Layout,
    branching: HashSet<Node>,
}

impl Judge<'_> {
    /// The turns that `region` takes, unless it is slow.
    fn region(&mut self, region: Region) -> Option<Turns> {
        let (graph, mut total) = (self.graph, Some(Turns::new()));
        for node in graph.nodes(region) {
            let turns = match graph.op(node) {
                Some(op) => self.simple(node, op),
                None => deeper(|| self.structure(node)),
            };
            total = total.zip(turns).map(|(total, turns)| combine(total, turns, |a, b| a + b));
        }
        total
    }

    fn structure(&mut self, node: Node) -> Option<Turns> {
        let arms: Vec<_> = self.graph.regions(node).iter().map(|&arm| self.region(arm)).collect();
        let turns =
            arms.into_iter().try_fold(Turns::new(), |all, arm| Some(combine(all, arm?, u32::max)));
        let is_cheap = |turns: &Turns| {
            turns.values().all(|(all, one)| all - one <= WASTED_TURNS && *all <= 2 * WASTED_TURNS)
        };
        let turns = turns.filter(|turns| self.graph.is_gamma(node) && is_cheap(turns));
        self.branching.extend(turns.is_none().then_some(node));
        turns
    }

    fn simple(&self, node: Node, op: &Op) -> Option<Turns> {
        let graph = self.graph;
        let count = match op {
            Op::Binary(op) if op.is_division() => {
                let divisor = known_int(graph, graph.input(node, 1)).and_then(Int::to_i64)?;
                return (divisor > 0 && divisor.count_ones() == 1).then(Turns::new);
            }
            Op::Call(_) if self.layout.callee(graph, node).is_some() => return None,
            Op::Call(_) if self.layout.messages.contains_key(&node) => {
                let count = graph.inputs(node).len() as u32 - 3;
                return Some(Turns::from([(self.memories.list.len() - 1, (count, count))]));
            }
            Op::MemCopy { .. } | Op::MemSet { .. } => {
                unrolled_steps(graph, (self.layout, self.memories), node)? as u32
            }
            _ => u32::from(!self.layout.bundles.follows(node)),
        };
        let memories = touches(graph, node).into_iter().flat_map(|touch| self.layout.banks(&touch));
        let memories = memories.filter(|&it| !self.memories.list[it].is_held);
        Some(memories.map(|memory| (memory, (count, count))).collect())
    }
}

fn combine(mut total: Turns, more: Turns, if_one_runs: impl Fn(u32, u32) -> u32) -> Turns {
    for (memory, (all, one)) in more {
        let entry = total.entry(memory).or_default();
        *entry = (entry.0 + all, if_one_runs(entry.1, one));
    }
    total
}

impl Lowering<'_> {
    pub(super) fn becomes_selects(&self, node: Node) -> bool {
        self.old.is_gamma(node) && !self.branching.contains(&node)
    }

    pub(super) fn gamma(&mut self, gamma: Node) {
        let old = self.old;
        let (arms, predicate) = (old.regions(gamma), old.input(gamma, 0));
        let outputs = if self.branching.contains(&gamma) {
            let index = self.one(predicate);
            let predicate =
                if arms.len() == 2 { index } else { self.predicate(index, arms.len() as u32) };
            self.branch(gamma, predicate, |this, index| this.arm(gamma, arms[index]))
        } else {
            self.selects(gamma)
        };
        let data = old.outputs(gamma).iter().copied().filter(|&value| !old.ty(value).is_state());
        self.scatter(data, &outputs);
    }

    fn arm(&mut self, gamma: Node, arm: Region) -> Vec<Value> {
        let old = self.old;
        for (origin, &argument) in old.inputs(gamma).skip(1).zip(old.arguments(arm)) {
            if let Some(parts) = self.parts.get(&origin).cloned() {
                self.parts.insert(argument, parts);
            }
        }
        self.region(arm);
        self.gather(old.results(arm).filter(|&value| !old.ty(value).is_state()))
    }

    fn selects(&mut self, gamma: Node) -> Vec<Value> {
        let (old, outer) = (self.old, self.guard);
        let index = self.one(old.input(gamma, 0));
        let mut results = Vec::new();
        for (number, &arm) in old.regions(gamma).iter().enumerate() {
            let picked = self.new.equals(index, number as u32);
            self.guard = Some(outer.map_or(picked, |outer| self.new.gated(outer, picked)));
            let parts = self.arm(gamma, arm).into_iter().zip(self.undefined_parts(arm));
            results.push(parts.collect::<Vec<_>>());
        }
        self.guard = outer;
        let choose = |output: usize| {
            let mut level: Vec<(Value, bool)> = results.iter().map(|arm| arm[output]).collect();
            for bit in 0..self.new.width(index) {
                let bit = self.new.bits(index, bit, 1);
                let either = |pair: &[(Value, bool)]| match (pair[0], pair[pair.len() - 1]) {
                    ((_, true), (own, false)) | ((own, false), (_, true)) => {
                        (self.new.value(Op::Freeze, &[own]), false)
                    }
                    ((no, is_undefined), (yes, _)) => (self.new.choose(bit, yes, no), is_undefined),
                };
                level = level.chunks(2).map(either).collect();
            }
            level[0].0
        };
        (0..results[0].len()).map(choose).collect()
    }

    /// For each integer that `arm` gives, whether any other would do as well.
    fn undefined_parts(&self, arm: Region) -> Vec<bool> {
        let old = self.old;
        let parts = |result: Value| {
            let is_undefined = matches!(
                old.constant(old.source(result)),
                Some(Constant::Undef | Constant::Poison)
            );
            vec![is_undefined; self.widths(old.ty(result)).len()]
        };
        old.results(arm).filter(|&it| !old.ty(it).is_state()).flat_map(parts).collect()
    }

    /// The control value that picks the arm with this index.
    fn predicate(&mut self, index: Value, arms: u32) -> Value {
        let ty = self.new.graph.types_mut().predicate(arms);
        let cases =
            (0..arms - 1).map(|arm| (Int::new(self.new.width(index), arm.into()), arm)).collect();
        self.new.value(Op::Match(Box::new(MatchTable { ty, cases, default: arms - 1 })), &[index])
    }

    /// The index of the arm that `key` picks. At most one case holds, so their answers are or-ed.
    pub(super) fn arm_index(&mut self, table: &MatchTable, key: Value) -> Value {
        let width = self.widths(table.ty)[0];
        let mut terms = Vec::new();
        for (case, arm) in table.cases.iter().filter(|(_, arm)| *arm != table.default) {
            let (case, answer) =
                (self.new.constant(case.clone()), self.new.int(width, arm ^ table.default));
            let holds = self.new.compare(Condition::Eq, &key, &case);
            terms.push(self.new.gated(holds, answer));
        }
        let difference =
            self.new.tree(BinaryOp::Or, &terms).unwrap_or_else(|| self.new.int(width, 0));
        self.new.with(BinaryOp::Xor, difference, table.default)
    }
}
