//! A rule as one graph: its source, then its target, then its precondition.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::function::{Function, Predicate};
use super::opcode::Opcode;
use super::types::{Ty, Types};
use crate::ir::Flags;

/// A node's place in its rule. Operands come before their users.
pub(crate) type Id = usize;

pub(super) type Operands = SmallVec<[Id; 3]>;

/// A rewrite rule: a source pattern, the target that may replace it, and a precondition.
///
/// It displays in the `.opt` language.
#[derive(Clone, Debug)]
pub struct Rule {
    pub(super) name: Arc<str>,
    pub(super) nodes: Vec<Node>,
    /// The nodes that only the target has. Those before are the source's.
    pub(super) created: Range<Id>,
    pub(super) source: Id,
    pub(super) target: Id,
    /// The values besides the root that the target defines again, with their new definitions.
    pub(super) redefined: Vec<(Id, Id)>,
    /// Predicates that must all hold.
    pub(super) precondition: Vec<Id>,
    pub(super) types: Types,
    /// How many variables stand for conditions of `icmp`.
    pub(super) conditions: u8,
}

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub kind: Kind,
    pub operands: Operands,
    pub ty: Ty,
    /// With its `%`, if it has one. Names need not be unique.
    pub name: Option<Arc<str>>,
}

/// The type of each node, and whether it varies: those of instructions do, and the first `varying`.
pub(super) fn type_slots(nodes: &mut [Node], varying: usize) -> SmallVec<[(&mut Ty, bool); 32]> {
    let nodes = nodes.iter_mut().enumerate();
    nodes.map(|(id, node)| (&mut node.ty, id < varying || node.kind.opcode().is_some())).collect()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Kind {
    /// Any value.
    Input,
    /// Any constant.
    Symbol,
    /// These bits, cut to the width.
    Literal(u64),
    Undef,
    Poison,
    Instruction(Opcode, Flags),
    Function(Function),
    Predicate(Predicate),
}

impl Kind {
    /// Whether its bits are known when the rule is applied.
    pub(super) fn is_constant(self) -> bool {
        matches!(self, Kind::Symbol | Kind::Literal(_) | Kind::Function(_) | Kind::Predicate(_))
    }

    pub(super) fn opcode(self) -> Option<Opcode> {
        if let Kind::Instruction(opcode, _) = self { Some(opcode) } else { None }
    }
}

impl Rule {
    /// What the `Name:` line says, or else the rule's number in its file.
    pub fn name(&self) -> &str {
        &self.name
    }

    pub(super) fn is_source(&self, id: Id) -> bool {
        id < self.created.start
    }

    /// The source's instructions, each after its operands.
    pub(super) fn pattern(&self) -> impl DoubleEndedIterator<Item = (Id, Opcode)> {
        (0..self.created.start).filter_map(|id| Some((id, self.nodes[id].kind.opcode()?)))
    }

    /// How many operands of the source's instructions are `id`.
    pub(super) fn uses(&self, id: Id) -> usize {
        self.pattern()
            .flat_map(|(user, _)| &self.nodes[user].operands)
            .filter(|&&o| o == id)
            .count()
    }

    /// For each node, whether it is `root` or an operand of an instruction that is reached.
    pub(super) fn reached(&self, root: Id) -> SmallVec<[bool; 64]> {
        let mut reached = SmallVec::from_elem(false, self.nodes.len());
        reached[root] = true;
        for id in (0..=root).rev() {
            if reached[id] && self.nodes[id].kind.opcode().is_some() {
                self.nodes[id].operands.iter().for_each(|&operand| reached[operand] = true);
            }
        }
        reached
    }

    /// The instructions that compute `root`, each after its operands.
    pub(super) fn cone(&self, root: Id) -> impl Iterator<Item = (Id, Opcode)> {
        let reached = self.reached(root).into_iter().enumerate();
        reached.filter_map(|(id, is_reached)| {
            Some((id, self.nodes[id].kind.opcode().filter(|_| is_reached)?))
        })
    }

    /// Whether the root is an instruction that leads to all of the source, so that code can be
    /// searched for it. Any rule can be proved, but only these are applied or composed.
    pub fn has_one_root(&self) -> bool {
        self.nodes[self.source].kind.opcode().is_some()
            && !self.reached(self.source)[..self.created.start].contains(&false)
    }

    /// The rule, and each rule that differs from it by the order of commutative operands in the
    /// source. None has a constant moved to the front, where code never has one.
    pub(super) fn commuted(self) -> Vec<Rule> {
        /// Keeps a long pattern from making thousands.
        const MOST: usize = 64;
        let mut variants = vec![self];
        for id in (0..variants[0].created.start).rev() {
            let rule = &variants[0];
            let Kind::Instruction(opcode, flags) = rule.nodes[id].kind else { continue };
            let Some(mirrored) = opcode.mirrored() else { continue };
            let (a, b) = (rule.nodes[id].operands[0], rule.nodes[id].operands[1]);
            if a == b || rule.nodes[b].kind.is_constant() || variants.len() >= MOST {
                continue;
            }
            for index in 0..variants.len() {
                let mut variant = variants[index].clone();
                variant.nodes[id].kind = Kind::Instruction(mirrored, flags);
                variant.nodes[id].operands.swap(0, 1);
                variants.push(variant);
            }
        }
        variants
    }
}
