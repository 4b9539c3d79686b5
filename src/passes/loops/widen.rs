//! Makes the counters that index memory as wide as an address, so that no iteration extends them.
//!
//! The extension of an index moves up through the sums and products that cannot wrap, and out of
//! the regions that pass them on. Where it meets a counter, the loop gets a wide one in its place.

use hashbrown::HashMap;

use super::edit::add_variable;
use crate::analysis::induction::{constant_step, extended};
use crate::analysis::{Analyses, Facts, Ranges};
use crate::ir::{
    BinaryOp, CastOp, Flags, Graph, Logic, LoopVar, Node, Op, Router, Type, Use, Value, Words,
};

/// How many operations and regions may lie between an index and its counter.
const DEPTH: u32 = 10;

pub(crate) fn run(graph: &mut Graph, functions: &[Node], analyses: &Analyses) {
    let (ranges, bits) = (analyses.ranges(graph), graph.types().layout().pointer_bits(0));
    let ty = graph.types_mut().int(bits);
    for &function in functions {
        let nodes: Vec<Node> = graph.nodes_within(graph.body(function)).collect();
        if nodes.iter().any(|&node| graph.is_theta(node)) {
            let (wide, counters, router) = (HashMap::new(), Vec::new(), Router::default());
            let mut widener = Widener { graph, ranges, ty, bits, wide, counters, router };
            nodes.into_iter().for_each(|node| widener.visit(node));
            widener.retire_counters();
        }
    }
}

/// A narrow value, and whether it is read as signed.
type Reading = (Value, bool);

struct Widener<'a> {
    graph: &'a mut Graph,
    ranges: &'a Ranges,
    ty: Type,
    bits: u32,
    /// The extension of each value so far, in the value's own region.
    wide: HashMap<Reading, Value>,
    /// Each counter that has a wide twin: its loop, its index, the twin's, and how it is read.
    counters: Vec<(Node, usize, usize, bool)>,
    router: Router,
}

impl Widener<'_> {
    fn visit(&mut self, node: Node) {
        match self.graph.op(node) {
            Some(Op::Gep(_)) => {
                let inputs = self.graph.inputs(node).len();
                for index in 1..inputs {
                    let narrow = self.graph.input(node, index);
                    if let Some(wide) =
                        self.counting((narrow, true)).or_else(|| self.unsigned(narrow))
                    {
                        self.graph.set_origin(Use::Input(node, index as u32), wide);
                    }
                }
            }
            Some(&Op::Cast(_, ty)) if ty == self.ty => {
                let output = self.graph.output(node, 0);
                let Some(narrow) = extended(self.graph, output) else { return };
                if let Some(wide) =
                    self.counting(narrow).or_else(|| narrow.1.then(|| self.unsigned(narrow.0))?)
                {
                    self.graph.divert(output, wide);
                }
            }
            _ => {}
        }
    }

    /// The extension of a value that follows from a counter. One that is never negative may be
    /// read either way, and as signed if that will do.
    fn counting(&mut self, (value, signed): Reading) -> Option<Value> {
        self.graph.types().width(self.graph.ty(value)).filter(|&width| width < self.bits)?;
        let is_either = self.ranges.facts(value).is_some_and(|facts| facts.is_non_negative());
        let mut readings = [true, false].into_iter().filter(|&it| is_either || it == signed);
        let signed = readings.find(|&signed| self.counts((value, signed), DEPTH))?;
        Some(self.widen((value, signed), DEPTH))
    }

    /// The extension with zeros of a variable that is never negative. That is free on most
    /// processors.
    fn unsigned(&mut self, value: Value) -> Option<Value> {
        let facts =
            self.ranges.facts(value).filter(|it| it.is_non_negative() && it.width() < self.bits)?;
        if facts.constant().is_some() {
            return None;
        }
        Some(Logic::new(self.graph, self.graph.region_of(value)).resize(&value, self.bits, false))
    }

    fn counts(&self, (value, signed): Reading, depth: u32) -> bool {
        let graph = &*self.graph;
        let counts = |value: Value| depth > 0 && self.counts((value, signed), depth - 1);
        match self.exact_node((value, signed)) {
            Some(node) => graph.inputs(node).any(counts),
            None => graph.outer(value).map_or(self.counter((value, signed)).is_some(), counts),
        }
    }

    /// The operation that gives `value`, if it gives the same number on wider operands.
    fn exact_node(&self, (value, signed): Reading) -> Option<Node> {
        use BinaryOp::{Add, Mul, Shl, Sub};
        let (graph, node) = (&*self.graph, self.graph.producer(value)?);
        let &Op::Binary(op @ (Add | Sub | Mul | Shl)) = graph.op(node)? else { return None };
        let facts = |index: usize| self.ranges.facts(graph.input(node, index));
        let is_exact = graph.flags(node).contains(promise(signed))
            || op != Shl && Facts::cannot_wrap(op, signed, facts(0)?, facts(1)?);
        (is_exact && (op != Shl || graph.constant(graph.input(node, 1)).is_some())).then_some(node)
    }

    /// The loop variable that `value` is, if one exact step gives its next value.
    fn counter(&self, (value, signed): Reading) -> Option<(Node, LoopVar)> {
        let graph = &*self.graph;
        let (theta, index) = graph.entry_input(value).filter(|it| graph.is_theta(it.0))?;
        let var = graph.loop_var(theta, index);
        let step = self.exact_node((var.next, signed))?;
        let is_steady = graph.outer(graph.input(step, 1)).is_some()
            || constant_step(graph, theta, index).is_some();
        (is_steady && graph.input(step, 0) == value).then_some((theta, var))
    }

    fn widen(&mut self, reading: Reading, depth: u32) -> Value {
        if let Some(&wide) = self.wide.get(&reading) {
            return wide;
        }
        let ((value, signed), region) = (reading, self.graph.region_of(reading.0));
        let wide = if let Some((theta, var)) = self.counter(reading) {
            self.add_counter(theta, var, signed, depth)
        } else if let Some(node) = self.exact_node(reading).filter(|_| self.counts(reading, depth))
        {
            self.repeat(node, signed, depth - 1)
        } else if let Some(outer) = self.graph.outer(value).filter(|_| depth > 0) {
            let outer = self.widen((outer, signed), depth - 1);
            self.router.route(self.graph, outer, region).expect("it is from further out")
        } else {
            Logic::new(self.graph, region).resize(&value, self.bits, signed)
        };
        self.wide.insert(reading, wide);
        wide
    }

    /// Does what `node` does, on wide operands.
    fn repeat(&mut self, node: Node, signed: bool, depth: u32) -> Value {
        let operands = [0, 1].map(|it| self.widen((self.graph.input(node, it), signed), depth));
        let op = self.graph.op(node).cloned().expect("the node is simple");
        let copy = self.graph.add_op(self.graph.parent(node), op, &operands);
        self.graph.set_flags(copy, promise(signed));
        self.graph.set_location(copy, self.graph.location(node));
        self.graph.output(copy, 0)
    }

    fn add_counter(&mut self, theta: Node, var: LoopVar, signed: bool, depth: u32) -> Value {
        let initial = self.widen((var.initial, signed), depth.saturating_sub(1));
        let (index, argument) = add_variable(self.graph, theta, initial);
        self.graph.set_name(argument, self.graph.name(var.argument));
        self.wide.insert((var.argument, signed), argument);
        let next = self.repeat(self.graph.producer(var.next).expect("it steps"), signed, 1);
        self.wide.insert((var.next, signed), next);
        self.graph.set_next(theta, index, next);
        self.counters.push((theta, var.index, index, signed));
        argument
    }

    /// Gives the remaining users of the narrow counters the wide ones, so that only those are kept.
    fn retire_counters(&mut self) {
        let mut done = 0;
        while let Some(&(theta, index, _, signed)) = self.counters.get(done) {
            done += 1;
            let var = self.graph.loop_var(theta, index);
            let users = [var.argument, var.next].map(|it| self.graph.users(it)).concat();
            users.into_iter().for_each(|user| self.widen_test(user, signed));
        }
        for (theta, narrow, wide, _) in std::mem::take(&mut self.counters) {
            let [narrow, wide] = [narrow, wide].map(|index| self.graph.loop_var(theta, index));
            let cut = Op::Cast(CastOp::Trunc, self.graph.ty(narrow.argument));
            for (old, new) in [(narrow.argument, wide.argument), (narrow.output, wide.output)] {
                let new = self.graph.add_value(self.graph.region_of(new), cut.clone(), &[new]);
                self.graph.divert(old, new);
            }
        }
    }

    /// Compares wide values, if the other operand is as cheap to have wide.
    fn widen_test(&mut self, user: Use, signed: bool) {
        let Use::Input(node, index) = user else { return };
        let Some(&Op::Compare(condition)) = self.graph.op(node) else { return };
        let other = self.graph.input(node, 1 - index as usize);
        let is_cheap = self.graph.constant(other).is_some()
            || self.graph.outer(other).is_some()
            || self.counts((other, signed), DEPTH);
        if is_cheap && self.graph.ty(other) != self.ty && (signed || !condition.is_signed()) {
            for index in 0..2 {
                let wide = self.widen((self.graph.input(node, index), signed), DEPTH);
                self.graph.set_origin(Use::Input(node, index as u32), wide);
            }
            self.graph.set_flags(node, Flags::empty());
        }
    }
}

fn promise(signed: bool) -> Flags {
    if signed { Flags::NSW } else { Flags::NUW }
}
