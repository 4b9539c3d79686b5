//! Applies rules to code of any kind: the graph, an e-graph, or a program that shows a cycle.

mod answer;
mod pattern;

use std::ops::ControlFlow;

pub(crate) use self::pattern::Match;
pub(super) use self::pattern::Pattern;
use super::opcode::Opcode;
use super::rule::Rule;
use crate::analysis::Facts;
use crate::ir::{Flags, Graph, Node, Value};

/// An instruction of the code. The operands beyond the opcode's own mean nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Instruction<V> {
    pub opcode: Opcode,
    pub flags: Flags,
    pub operands: [V; 3],
}

impl<V: Copy> Instruction<V> {
    pub(crate) fn new(opcode: Opcode, flags: Flags, operand: impl FnMut(usize) -> V) -> Self {
        let mut operands = (0..opcode.arity()).map(operand);
        let first = operands.next().expect("every opcode has an operand");
        let operands = [first, operands.next().unwrap_or(first), operands.next().unwrap_or(first)];
        Instruction { opcode, flags, operands }
    }

    pub(crate) fn operands(&self) -> &[V] {
        &self.operands[..self.opcode.arity()]
    }
}

impl Instruction<Value> {
    /// What `node` is, if rules can name it and it works on integers of at most 64 bits.
    pub(crate) fn of(graph: &Graph, node: Node) -> Option<Self> {
        let opcode = Opcode::of(graph.op(node)?)?;
        let instruction =
            Instruction::new(opcode, graph.flags(node), |index| graph.input(node, index));
        let is_word =
            |value: Value| graph.types().width(graph.ty(value)).is_some_and(|width| width <= 64);
        (is_word(instruction.operands[0]) && is_word(graph.output(node, 0))).then_some(instruction)
    }
}

/// A value that nothing computes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Atom {
    Bits(u64),
    Undef,
    Poison,
}

/// What a value can be matched as: a set of opcodes, and one bit more for each of these.
pub(crate) type Shape = u64;
pub(crate) const CONSTANT: Shape = 1 << 63;
const ANYTHING: Shape = 1 << 62;

/// Code that rules can look at.
pub(crate) trait Code {
    type Value: Copy + Eq;

    /// From 1 to 64.
    fn width(&self, value: Self::Value) -> u32;
    fn atom(&self, value: Self::Value) -> Option<Atom>;
    /// One of the ways to compute `value`, counted from 0, with the value that it gives. That may
    /// be one that refines `value`.
    fn definition(
        &self,
        value: Self::Value,
        index: usize,
    ) -> Option<(Self::Value, Instruction<Self::Value>)>;
    /// What holds of `value` unless it is poison. Without facts, every analysis fails.
    fn facts(&self, value: Self::Value) -> Option<Facts>;
    fn uses(&self, value: Self::Value) -> usize;

    fn shape(&self, value: Self::Value) -> Shape {
        match self.definition(value, 0) {
            Some((_, instruction)) => instruction.opcode.set(),
            None => self.atom(value).map_or(0, |_| CONSTANT),
        }
    }

    /// The flags of a value that the source leaves open.
    fn flags(&self, value: Self::Value) -> Flags {
        self.definition(value, 0).map_or(Flags::empty(), |(_, instruction)| instruction.flags)
    }
}

/// Code that a rule's target can be added to.
pub(crate) trait Build<V> {
    fn add_atom(&mut self, width: u32, atom: Atom) -> V;
    fn add_instruction(&mut self, width: u32, instruction: Instruction<V>) -> V;
}

/// Rules in order, each in every order of its commutative operands, and found by their roots.
#[derive(Clone, Debug)]
pub(crate) struct Index {
    patterns: Vec<Pattern>,
    /// For each concrete opcode, the patterns that end in it and what they want of its operands.
    by_root: Vec<Vec<([Shape; 3], usize)>>,
}

impl Index {
    pub(crate) fn new(rules: impl IntoIterator<Item = Rule>) -> Index {
        let patterns: Vec<Pattern> =
            rules.into_iter().flat_map(Rule::commuted).map(Pattern::new).collect();
        let roots: Vec<_> = patterns.iter().map(Pattern::root).collect();
        let ending_in = |bit: u32| {
            let found = roots.iter().zip(0..).filter(|(root, _)| root.0.set() >> bit & 1 == 1);
            found.map(|(root, index)| (root.1, index)).collect()
        };
        Index { by_root: (0..Opcode::COUNT).map(ending_in).collect(), patterns }
    }

    /// What the rules are called, with repeats.
    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.patterns.iter().map(Pattern::name)
    }

    /// Shows `visit` each rule that may replace `root`, which `instruction` computes.
    pub(crate) fn matches<'a, C: Code, B>(
        &'a self,
        code: &C,
        root: C::Value,
        instruction: Instruction<C::Value>,
        mut visit: impl FnMut(Match<'a, C::Value>) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        let mut shapes = [ANYTHING; 3];
        for (shape, &operand) in shapes.iter_mut().zip(instruction.operands()) {
            *shape |= code.shape(operand);
        }
        for (wanted, index) in &self.by_root[instruction.opcode.set().ilog2() as usize] {
            if wanted.iter().zip(shapes).all(|(wanted, shape)| wanted & shape != 0) {
                self.patterns[*index].matches(code, root, instruction, &mut |found| {
                    if found.lets_poison_out() { ControlFlow::Continue(()) } else { visit(found) }
                })?;
            }
        }
        ControlFlow::Continue(())
    }
}
