//! Facts on loop variables: a closed form for those that count, a fixed point for the others.

use hashbrown::{HashMap, HashSet};
use slotmap::SecondaryMap;

use super::{Facts, Solver, join};
use crate::analysis::CountedLoop;
use crate::analysis::induction::{constant_step, extended, known_int};
use crate::ir::{BinaryOp, Flags, Graph, Int, LoopVar, Node, Region};

/// Only the innermost loops of a nest are iterated, because the rounds of nested loops multiply.
const ITERATED_HEIGHT: u32 = 3;
/// After this many rounds, nothing more is hoped of the variables that change.
const ROUNDS: u32 = 4;

pub(super) fn heights(graph: &Graph) -> HashMap<Node, u32> {
    let mut heights = HashMap::new();
    let mut within: SecondaryMap<Region, u32> = SecondaryMap::new();
    for region in graph.regions_within(graph.root()).into_iter().rev() {
        let Some(owner) = graph.owner(region) else { continue };
        let height = within.get(region).unwrap_or(&0) + u32::from(graph.is_theta(owner));
        if graph.is_theta(owner) {
            heights.insert(owner, height);
        }
        let around = within.get(graph.parent(owner)).map_or(height, |&other| other.max(height));
        within.insert(graph.parent(owner), around);
    }
    heights
}

/// The nodes of `theta` that its test and its `open` variables are computed from, and the others.
/// Only the first take part in the rounds, which spares most inner loops.
fn by_need(graph: &Graph, theta: Node, open: &[LoopVar]) -> (Vec<Node>, Vec<Node>) {
    let (nodes, ends) = (graph.top_down(graph.body(theta)), open.iter().map(|var| var.next));
    let mut needed: HashSet<Node> =
        ends.chain([graph.repeat(theta)]).filter_map(|it| graph.producer(it)).collect();
    for &node in nodes.iter().rev() {
        if needed.contains(&node) {
            let data = graph.inputs(node).filter(|&it| !graph.ty(it).is_state());
            needed.extend(data.filter_map(|it| graph.producer(it)));
        }
    }
    nodes.into_iter().partition(|node| needed.contains(node))
}

impl Solver<'_> {
    pub(super) fn theta(&mut self, theta: Node) {
        let (graph, height) = (self.graph, self.heights[&theta]);
        for var in graph.loop_vars(theta) {
            self.set(var.argument, self.ranges.facts(var.initial));
        }
        let counted = CountedLoop::new(graph, theta);
        let mut open: Vec<LoopVar> = graph.loop_vars(theta).collect();
        open.retain(|var| !var.is_invariant() && self.any(var.argument).is_some());
        open.retain(|var| {
            let closed = self.closed_form(theta, var, counted.as_ref());
            closed.inspect(|&facts| self.set(var.argument, Some(facts))).is_none()
        });

        let (feeding, others) = by_need(graph, theta, &open);
        for round in if height > ITERATED_HEIGHT { ROUNDS } else { 0 }.. {
            if round == ROUNDS {
                open.iter().for_each(|var| self.set(var.argument, self.any(var.argument)));
            }
            self.nodes(&feeding);
            if round == ROUNDS || !self.widen(theta, &open, round) {
                break;
            }
        }
        if height > 1 {
            self.nodes(&others);
            self.tighten(theta, &open);
        } else if self.tighten(theta, &open) {
            self.region(graph.body(theta));
        } else {
            self.nodes(&others);
        }

        let exit = self.guards(graph.repeat(theta)).swap_remove(0).unwrap_or_default();
        for var in graph.loop_vars(theta) {
            self.set(var.output, self.ranges.facts(var.next).map(|f| exit.narrow(var.next, f)));
        }
    }

    /// Makes room in each argument for what the body gave. Tells whether any needed it.
    fn widen(&mut self, theta: Node, open: &[LoopVar], round: u32) -> bool {
        let Some(again) = self.guards(self.graph.repeat(theta)).swap_remove(1) else {
            return false;
        };
        let mut changed = false;
        for var in open {
            let before = self.ranges.facts(var.argument);
            let next = self.ranges.facts(var.next).map(|facts| again.narrow(var.next, facts));
            if join(before, next) != before {
                // At first the room ends where the loop would, or the next round could wrap.
                let room = before.zip(next).map(|(before, next)| before.widen(next));
                let room = room
                    .map(|room| if round < 2 { self.repeating(theta, var, room) } else { room });
                self.set(var.argument, join(join(before, next), room));
                changed = true;
            }
        }
        changed
    }

    /// Those of `facts` with which the loop would go on, were they the next value of `var`.
    fn repeating(&mut self, theta: Node, var: &LoopVar, facts: Facts) -> Facts {
        let actual = self.ranges.facts(var.next);
        self.set(var.next, Some(facts));
        let again = self.guards(self.graph.repeat(theta)).swap_remove(1);
        self.set(var.next, actual);
        again.map_or(facts, |again| again.narrow(var.next, facts))
    }

    /// Takes back what widening gave away needlessly. Tells whether there was anything.
    fn tighten(&mut self, theta: Node, open: &[LoopVar]) -> bool {
        let again = self.guards(self.graph.repeat(theta)).swap_remove(1);
        let mut changed = false;
        for var in open {
            let next = again.as_ref().zip(self.ranges.facts(var.next));
            let next = next.map(|(again, facts)| again.narrow(var.next, facts));
            let (before, reached) =
                (self.ranges.facts(var.argument), join(self.ranges.facts(var.initial), next));
            if let Some(tight) = before.zip(reached).and_then(|(a, b)| a.meet(b)) {
                changed |= Some(tight) != before;
                self.set(var.argument, Some(tight));
            }
        }
        changed
    }

    /// All values of a variable with a constant step, if the count is known or it cannot wrap.
    fn closed_form(
        &self,
        theta: Node,
        var: &LoopVar,
        counted: Option<&CountedLoop>,
    ) -> Option<Facts> {
        let step = constant_step(self.graph, theta, var.index)?;
        let start = self.operand(var.initial)?;
        let any = Facts::any(start.width());
        let last = counted.and_then(|counted| counted.count).map(|count| i128::from(count) - 1);
        let steps = any.within(false, (0, last.unwrap_or(i128::MAX)))?;
        let stride = Facts::exactly(&Int::new(start.width(), step.offset.into()))?;
        let travel = Facts::binary(BinaryOp::Mul, Flags::empty(), steps, stride);
        let mut facts = Facts::binary(BinaryOp::Add, Flags::empty(), start, travel);
        for signed in [true, false].into_iter().filter(|&signed| step.is_exact(signed)) {
            let (low, high) = start.range(signed);
            let side = if step.offset > 0 { (low, i128::MAX) } else { (i128::MIN, high) };
            facts = facts.within(signed, side)?;
        }
        if last.is_none() && !step.exact_signed && !step.exact_unsigned {
            return None;
        }
        let tested = counted.and_then(|counted| self.passing_test(counted, var, facts));
        Some(tested.map_or(facts, |later| start.join(later)))
    }

    /// Those of `facts` that let the loop go on, if it tests the next value of `var`.
    fn passing_test(&self, counted: &CountedLoop, var: &LoopVar, facts: Facts) -> Option<Facts> {
        let [tested, bound] = counted.compared;
        let bound = known_int(self.graph, bound).map_or(self.operand(bound), Facts::exactly)?;
        if tested == var.next {
            return facts.given(counted.condition, bound);
        }
        let (_, signed) = extended(self.graph, tested).filter(|wide| wide.0 == var.next)?;
        let passing = Facts::any(bound.width()).within(signed, facts.range(signed))?;
        facts.within(signed, passing.given(counted.condition, bound)?.range(signed))
    }
}
