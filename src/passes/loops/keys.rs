//! Keeps the key by which a record is compared in a variable beside it.
//!
//! In `if (weight(x) > weight(best)) best = x`, the second key is one that an earlier iteration has
//! computed as the first. A new variable is chosen just as `best` is, which makes the loop a plain
//! extremum with `best` as its payload. The record may be several variables, or packed into one.

use hashbrown::{HashMap, HashSet};

use super::chosen::{Chosen, arms, chosen_variables};
use super::speculate::Speculator;
use crate::analysis::nest::{are_alike, holds};
use crate::analysis::{ForkJoins, Ranges, StageKind};
use crate::ir::{Flags, Graph, Logic, Node, Op, Value, Values};

/// The most operations in a key, or in the choices of its variables.
const MOST_STEPS: u32 = 64;

/// A value that follows from chosen variables alone, and the same of their candidates.
struct Key<'a> {
    own: Value,
    rival: Value,
    /// One of the variables. All are chosen together.
    model: &'a Chosen,
}

/// Adds the keys of the variables that are sequential so far, and tells if there were any.
pub(super) fn run(graph: &mut Graph, plans: &ForkJoins) -> bool {
    let mut records: Vec<Vec<Chosen>> = Vec::new();
    for chosen in chosen_variables(graph).into_iter().filter(|it| is_stuck(plans, it)) {
        match records.last_mut().filter(|others| others[0].theta == chosen.theta) {
            Some(others) => others.push(chosen),
            None => records.push(vec![chosen]),
        }
    }
    let keys: Vec<Key> = records.iter().flat_map(|fields| keys(graph, fields)).collect();
    if keys.is_empty() {
        return false;
    }
    let (ranges, mut carried) = (Ranges::new(graph), HashSet::new());
    for key in keys {
        if !carried.contains(&key.own) && key.carry(graph, &ranges).is_some() {
            carried.insert(key.own);
        }
    }
    !carried.is_empty()
}

fn is_stuck(plans: &ForkJoins, chosen: &Chosen) -> bool {
    plans.stages(chosen.theta).iter().any(|stage| {
        matches!(stage.kind, StageKind::Sequential(_)) && stage.vars.contains(&chosen.var.index)
    })
}

fn keys<'a>(graph: &Graph, fields: &'a [Chosen]) -> Vec<Key<'a>> {
    let nodes = graph.nodes_within(graph.body(fields[0].theta));
    let tests = nodes.filter(|&node| matches!(graph.op(node), Some(Op::Compare(_))));
    let sides = tests.flat_map(|test| {
        [[0, 1], [1, 0]].map(|at| at.map(|at| graph.source(graph.input(test, at))))
    });
    let key = |[own, rival]: [Value; 2]| {
        let mut mirror = Mirror { graph, fields, met: Vec::new(), steps: 0 };
        if graph.producer(own).is_none() || !mirror.reflects(own, rival) {
            return None;
        }
        let (&model, others) = mirror.met.split_first()?;
        let are_together = others.iter().all(|other| {
            move_together(
                graph,
                [model, other],
                [model.var.next, other.var.next],
                MOST_STEPS.ilog2(),
            )
        });
        are_together.then_some(Key { own, rival, model })
    };
    sides.filter_map(key).collect()
}

/// Compares two expressions, of which one has the candidates where the other has the variables.
struct Mirror<'a, 'g> {
    graph: &'g Graph,
    fields: &'a [Chosen],
    met: Vec<&'a Chosen>,
    steps: u32,
}

impl Mirror<'_, '_> {
    fn reflects(&mut self, own: Value, rival: Value) -> bool {
        let graph = self.graph;
        let (own, rival) = (graph.source(own), graph.source(rival));
        if let Some(field) = self.fields.iter().find(|field| field.var.argument == own) {
            self.met.push(field);
            return field.candidates.iter().all(|&it| are_alike(graph, it, rival));
        }
        if !holds(graph, self.fields[0].theta, own) || graph.constant(own).is_some() {
            return are_alike(graph, own, rival);
        }
        self.steps += 1;
        let Some((a, b)) = graph.producer(own).zip(graph.producer(rival)) else { return false };
        self.steps <= MOST_STEPS
            && is_plain(graph, a)
            && (graph.op(a), graph.flags(a)) == (graph.op(b), graph.flags(b))
            && graph.inputs(a).len() == graph.inputs(b).len()
            && graph.inputs(a).zip(graph.inputs(b)).all(|(own, rival)| self.reflects(own, rival))
    }
}

fn is_plain(graph: &Graph, node: Node) -> bool {
    graph.is_speculatable(node)
        && graph.op(node) != Some(&Op::Freeze)
        && graph.outputs(node).len() == 1
}

/// Whether each of two `values` is its variable as it was just when the other is.
fn move_together(graph: &Graph, pair: [&Chosen; 2], values: [Value; 2], depth: u32) -> bool {
    let is_taken = [0, 1].map(|side| pair[side].candidates.contains(&values[side]));
    let values = values.map(|value| graph.source(value));
    let stays = [0, 1].map(|side| pair[side].var.argument == values[side]);
    if is_taken.contains(&true) || stays.contains(&true) {
        return is_taken == [true; 2] || stays == [true; 2];
    }
    let [a, b] = values.map(|value| arms(graph, value));
    let [x, y] =
        values.map(|value| graph.producer(value).map(|it| graph.source(graph.input(it, 0))));
    let is_gamma = values.map(|value| graph.producer(value).is_some_and(|it| graph.is_gamma(it)));
    depth > 0
        && (x, is_gamma[0]) == (y, is_gamma[1])
        && a.into_iter().zip(b).all(|(a, b)| move_together(graph, pair, [a, b], depth - 1))
}

impl Key<'_> {
    fn carry(&self, graph: &mut Graph, ranges: &Ranges) -> Option<()> {
        let Chosen { theta, ref candidates, .. } = *self.model;
        let region = graph.body(theta);
        let rival = Speculator { graph, ranges, region, given: None }.copy(self.rival, None)?;
        let first = at_first(graph, theta, self.own, &mut HashMap::new());
        let key = self.model.add_follower(graph, first, &vec![rival; candidates.len()]);
        let name =
            graph.name(self.model.var.argument).map(|it| format!("key of {}", graph.text(it)));
        let name = name.map(|name| graph.intern(&name));
        graph.set_name(key.argument, name);
        for (old, new) in
            [(self.own, key.argument), (self.rival, rival)].into_iter().filter(|it| it.0 != it.1)
        {
            let new = Logic::new(graph, graph.region_of(old)).here(new);
            graph.divert(old, new);
        }
        Some(())
    }
}

/// What `value` is in the first iteration, computed ahead of the loop.
fn at_first(
    graph: &mut Graph,
    theta: Node,
    value: Value,
    done: &mut HashMap<Value, Value>,
) -> Value {
    let value = graph.source(value);
    if let Some(&copy) = done.get(&value) {
        return copy;
    }
    let Some(node) = graph.producer(value).filter(|_| holds(graph, theta, value)) else {
        let var = graph.loop_vars(theta).find(|var| var.argument == value);
        return var.map_or(value, |var| var.initial);
    };
    let inputs: Values = graph.inputs(node).collect();
    let operands: Values = inputs.into_iter().map(|it| at_first(graph, theta, it, done)).collect();
    let op = graph.op(node).expect("a key is made of simple nodes").clone();
    let copy = Logic::new(graph, graph.parent(theta)).node(op, Flags::empty(), &operands)[0];
    *done.entry(value).or_insert(copy)
}
