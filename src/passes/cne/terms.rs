//! A function as equations between terms, with no regions.
//!
//! A value that is only passed along shares its origin's term. A gamma's output is a choice among
//! its arms' terms. A loop variable is `carried(initial, next)` inside its theta and
//! `final(repeat, next)` after it; both are labelled with the depth of the loop and not with the
//! loop itself, which is what lets sibling loops be congruent.
//!
//! The term of a memory state stands for what memory holds, so a load does not change it. The I/O
//! state has no term: among operands that matter here it is only ever an anchor.

use std::borrow::Cow;
use std::ops::Range;

use hashbrown::HashMap;
use slotmap::SecondaryMap;
use smallvec::SmallVec;

use crate::ir::{
    Condition, FloatCondition, Graph, Node, NodeKind, Notes, Op, Region, Traits, Type, Value,
    deeper,
};
use crate::passes::effects::{callee_traits, only_observes, state_before};

/// An index into [`Terms`]. Operands come before their users, except a carried term's `next`.
pub(super) type Term = u32;
pub(super) type TermOf = SecondaryMap<Value, Term>;

/// When a term is congruent to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    /// Never, unless the other is a copy of it.
    Unique,
    /// When the labels are equal and the operands congruent.
    Ordered,
    /// Likewise, in either order.
    Commuted,
    /// `predicate, alternatives...`: likewise, and it is a copy if the alternatives are congruent.
    Choice,
    /// `alternatives...`: a choice with no predicate.
    Join,
    /// `initial, next`: a join across a loop's back edge.
    Carried,
    /// `repeat, next, initial`: a choice in which `initial` only tells whether it is a copy.
    Final,
}

#[derive(Debug)]
pub(super) struct TermData {
    pub rule: Rule,
    pub label: u32,
    /// The simple node that computes the term.
    pub node: Option<Node>,
    operands: Range<u32>,
}

#[derive(Debug, Default)]
pub(super) struct Terms {
    pub data: Vec<TermData>,
    operands: Vec<Term>,
}

impl Terms {
    /// The terms of `function`. Each of its values is entered in `term_of`.
    pub(super) fn of(graph: &Graph, function: Node, term_of: &mut TermOf) -> Terms {
        let mut reader = Reader { graph, term_of, terms: Terms::default(), labels: HashMap::new() };
        let body = graph.body(function);
        for &argument in graph.arguments(body) {
            reader.unique(argument);
        }
        reader.region(body, 0);
        reader.terms
    }

    pub(super) fn operands(&self, term: Term) -> &[Term] {
        let Range { start, end } = self.data[term as usize].operands;
        &self.operands[start as usize..end as usize]
    }

    /// The operands that `term` is a copy of if they are all congruent.
    pub(super) fn alternatives(&self, term: Term) -> &[Term] {
        match self.data[term as usize].rule {
            Rule::Choice | Rule::Final => &self.operands(term)[1..],
            Rule::Join | Rule::Carried => self.operands(term),
            Rule::Unique | Rule::Ordered | Rule::Commuted => &[],
        }
    }
}

#[derive(PartialEq, Eq, Hash)]
enum Label<'a> {
    Output(Cow<'a, Op>, usize),
    Gamma,
    Carried { depth: u32 },
    Final { depth: u32 },
}

type Operands = SmallVec<[Term; 4]>;

struct Reader<'a> {
    graph: &'a Graph,
    term_of: &'a mut TermOf,
    terms: Terms,
    labels: HashMap<(Label<'a>, Notes), u32>,
}

impl<'a> Reader<'a> {
    fn region(&mut self, region: Region, depth: u32) {
        for node in self.graph.top_down(region) {
            match self.graph.kind(node) {
                NodeKind::Simple(op) => self.simple(node, op),
                NodeKind::Theta => deeper(|| self.theta(node, depth + 1)),
                NodeKind::Loop => deeper(|| self.hardware_loop(node, depth + 1)),
                _ => deeper(|| self.gamma(node, depth)),
            }
        }
    }

    fn simple(&mut self, node: Node, op: &'a Op) {
        let graph = self.graph;
        let outputs = graph.outputs(node);
        if matches!(op, Op::Split(_)) {
            return outputs.iter().for_each(|&part| self.pass(graph.input(node, 0), part));
        }
        if !(op.is_pure() || matches!(op, Op::Join) || only_observes(graph, node)) {
            return outputs.iter().for_each(|&output| self.unique(output));
        }
        let mut operands: Operands =
            graph.inputs(node).filter_map(|input| self.term_of.get(input).copied()).collect();
        if matches!(op, Op::Call(_)) && callee_traits(graph, node).contains(Traits::NO_READ) {
            operands.pop();
        }
        let mirrored = mirrored(op).inspect(|_| operands.swap(0, 1));
        let op = mirrored.map_or(Cow::Borrowed(op), Cow::Owned);
        let rule = match *op {
            Op::Join => Rule::Join,
            Op::Select => Rule::Choice,
            _ if op.is_commutative() || is_symmetric(&op) => Rule::Commuted,
            _ => Rule::Ordered,
        };
        for (index, &output) in outputs.iter().enumerate() {
            if graph.ty(output).is_state() && !matches!(*op, Op::Join | Op::Const(..)) {
                self.pass(state_before(graph, node, output), output);
            } else if graph.ty(output) != Type::IO {
                let label = self.label(Label::Output(op.clone(), index), node);
                let term = self.add(output, rule, label, &operands);
                self.terms.data[term as usize].node = Some(node);
            }
        }
    }

    fn gamma(&mut self, gamma: Node, depth: u32) {
        let graph = self.graph;
        for &arm in graph.regions(gamma) {
            for (origin, &argument) in graph.inputs(gamma).skip(1).zip(graph.arguments(arm)) {
                self.pass(origin, argument);
            }
            self.region(arm, depth);
        }
        let label = self.label(Label::Gamma, gamma);
        for (index, &output) in graph.outputs(gamma).iter().enumerate() {
            if graph.ty(output) != Type::IO {
                let results = graph.regions(gamma).iter().map(|&arm| graph.result(arm, index));
                let values = std::iter::once(graph.input(gamma, 0)).chain(results);
                let operands: Operands = values.map(|value| self.term_of[value]).collect();
                self.add(output, Rule::Choice, label, &operands);
            }
        }
    }

    fn theta(&mut self, theta: Node, depth: u32) {
        let graph = self.graph;
        let mut changing = Vec::new();
        let carried = self.label(Label::Carried { depth }, theta);
        for var in graph.loop_vars(theta).filter(|var| graph.ty(var.initial) != Type::IO) {
            if var.is_invariant() {
                self.pass(var.initial, var.argument);
                self.pass(var.initial, var.output);
            } else {
                self.add(var.argument, Rule::Carried, carried, &[self.term_of[var.initial]; 2]);
                changing.push((var, self.terms.operands.len() - 1));
            }
        }
        self.region(graph.body(theta), depth);
        let last = self.label(Label::Final { depth }, theta);
        for (var, back_edge) in changing {
            let operands = [graph.repeat(theta), var.next, var.initial].map(|v| self.term_of[v]);
            self.terms.operands[back_edge] = operands[1];
            self.add(var.output, Rule::Final, last, &operands);
        }
    }

    /// An entry is the wire that it comes from. What crosses a back edge is like nothing else.
    fn hardware_loop(&mut self, node: Node, depth: u32) {
        let (graph, body) = (self.graph, self.graph.body(node));
        let (back, entries) = graph.arguments(body).split_at(graph.back_edges(node));
        back.iter().for_each(|&edge| self.unique(edge));
        graph.inputs(node).zip(entries).for_each(|(origin, &entry)| self.pass(origin, entry));
        self.region(body, depth);
        graph.outputs(node).iter().for_each(|&output| self.unique(output));
    }

    fn label(&mut self, label: Label<'a>, node: Node) -> u32 {
        let fresh = self.labels.len() as u32;
        *self.labels.entry((label, self.graph.notes(node))).or_insert(fresh)
    }

    fn pass(&mut self, from: Value, to: Value) {
        if let Some(&term) = self.term_of.get(from) {
            self.term_of.insert(to, term);
        }
    }

    fn unique(&mut self, value: Value) {
        if self.graph.ty(value) != Type::IO {
            self.add(value, Rule::Unique, 0, &[]);
        }
    }

    fn add(&mut self, value: Value, rule: Rule, label: u32, operands: &[Term]) -> Term {
        let (term, start) = (self.terms.data.len() as Term, self.terms.operands.len() as u32);
        self.terms.operands.extend(operands);
        let operands = start..self.terms.operands.len() as u32;
        self.terms.data.push(TermData { rule, label, node: None, operands });
        self.term_of.insert(value, term);
        term
    }
}

/// The "less" comparison that a "greater" one is when its operands are exchanged.
fn mirrored(op: &Op) -> Option<Op> {
    use Condition::{Sge, Sgt, Uge, Ugt};
    use FloatCondition as F;
    Some(match op {
        Op::Compare(condition @ (Ugt | Uge | Sgt | Sge)) => Op::Compare(condition.swapped()),
        Op::FloatCompare(F::Ogt) => Op::FloatCompare(F::Olt),
        Op::FloatCompare(F::Oge) => Op::FloatCompare(F::Ole),
        Op::FloatCompare(F::Ugt) => Op::FloatCompare(F::Ult),
        Op::FloatCompare(F::Uge) => Op::FloatCompare(F::Ule),
        _ => return None,
    })
}

fn is_symmetric(op: &Op) -> bool {
    use FloatCondition::{Oeq, One, Ord, Ueq, Une, Uno};
    matches!(op, Op::FloatCompare(Oeq | One | Ord | Uno | Ueq | Une))
}
