//! Unifies one rule's source, the pattern, with another's target, the code.

use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::opcode::Opcode;
use super::rule::{Id, Kind, Node, Rule};
use super::types::{self, Inference, Ty};
use crate::ir::CastOp;

/// Classes of the nodes of two rules, in which those of the second follow those of the first.
///
/// A class's leader is the member that says most about it.
pub(super) struct Classes<'a> {
    pub rules: [&'a Rule; 2],
    pub types: Inference,
    /// What is added to the second rule's type variables.
    type_offset: Ty,
    parents: SmallVec<[Id; 48]>,
    /// A leader's has the flags of all its members.
    kinds: SmallVec<[Kind; 48]>,
    /// What each variable condition has become.
    conditions: SmallVec<[(Opcode, Opcode); 2]>,
}

/// A quick look at the opcodes, which most pairs fail.
fn may_unify(first: &Rule, code: Id, second: &Rule, pattern: Id, depth: u32) -> bool {
    let (code, pattern) = (&first.nodes[code], &second.nodes[pattern]);
    match (code.kind, pattern.kind) {
        (Kind::Instruction(a, _), Kind::Instruction(b, _)) => {
            let mut pairs = code.operands.iter().zip(&pattern.operands);
            a.set() & b.set() != 0
                && (depth == 0 || pairs.all(|(&a, &b)| may_unify(first, a, second, b, depth - 1)))
        }
        (Kind::Input, _) | (_, Kind::Input) => true,
        (a, b) => a.is_constant() == b.is_constant(),
    }
}

impl<'a> Classes<'a> {
    /// The classes in which the first rule's node `code` is the second one's node `pattern`.
    pub(super) fn unify(first: &'a Rule, code: Id, second: &'a Rule, pattern: Id) -> Option<Self> {
        if !may_unify(first, code, second, pattern, 2) {
            return None;
        }
        let mut types = Inference::new();
        types.include(&first.types);
        let renumbered = second.nodes.iter().map(|node| match node.kind {
            Kind::Instruction(Opcode::AnyCompare(index), flags) => {
                Kind::Instruction(Opcode::AnyCompare(index.wrapping_add(first.conditions)), flags)
            }
            kind => kind,
        });
        let mut classes = Classes {
            rules: [first, second],
            type_offset: types.include(&second.types),
            types,
            parents: (0..first.nodes.len() + second.nodes.len()).collect(),
            kinds: first.nodes.iter().map(|node| node.kind).chain(renumbered).collect(),
            conditions: smallvec![],
        };
        let mut pending: SmallVec<[(Id, Id); 16]> = smallvec![(code, first.nodes.len() + pattern)];
        while let Some((a, b)) = pending.pop() {
            let mut pair = [classes.find(a), classes.find(b)];
            if pair[0] != pair[1] {
                pair.sort_by_key(|&id| (rank(classes.kinds[id]), id));
                let [leader, other] = pair;
                if !classes.merge(leader, other) {
                    return None;
                }
                if classes.kinds[other].opcode().is_some() {
                    pending.extend(classes.operands(leader).zip(classes.operands(other)));
                }
            }
        }
        Some(classes)
    }

    fn merge(&mut self, leader: Id, other: Id) -> bool {
        self.parents[other] = leader;
        if !self.types.unify(self.ty(leader), self.ty(other)) {
            return false;
        }
        match (self.kind(leader), self.kind(other)) {
            (_, Kind::Input) => true,
            // Two instructions of the code stay two, however alike they are.
            (Kind::Instruction(a, has), Kind::Instruction(b, wants)) if self.is_second(other) => {
                let Some(opcode) = self.common_opcode(leader, a, b) else { return false };
                self.kinds[leader] = Kind::Instruction(opcode, has | wants);
                // The program may have had more flags than the first rule asked for.
                has.contains(wants) || !self.is_created(leader)
            }
            // Two literals are one wherever the type cuts off their difference.
            (Kind::Literal(a), Kind::Literal(b)) => {
                self.types.restrict(self.ty(leader), !types::from((a ^ b).trailing_zeros() + 1))
            }
            (Kind::Instruction(..), _) => false,
            (a, b) => a == b || a.is_constant() && b.is_constant(),
        }
    }

    fn common_opcode(&mut self, leader: Id, a: Opcode, b: Opcode) -> Option<Opcode> {
        match (a, b) {
            _ if a == b => Some(a),
            _ if a.set() & b.set() == 0 => None,
            (Opcode::ZExtOrTrunc, cast) | (cast, Opcode::ZExtOrTrunc) => {
                let (from, to) = (self.ty(self.operands(leader).next()?), self.ty(leader));
                let (narrow, wide) =
                    if cast == Opcode::Cast(CastOp::Trunc) { (to, from) } else { (from, to) };
                self.types.narrower(narrow, wide);
                Some(cast)
            }
            (variable @ Opcode::AnyCompare(_), other) | (other, variable) => {
                self.conditions.push((variable, other));
                Some(other)
            }
        }
    }

    pub(super) fn find(&self, mut id: Id) -> Id {
        while self.parents[id] != id {
            id = self.parents[id];
        }
        id
    }

    pub(super) fn is_alone(&self, id: Id) -> bool {
        self.parents[id] == id && self.parents.iter().filter(|&&parent| parent == id).count() == 1
    }

    pub(super) fn is_second(&self, id: Id) -> bool {
        id >= self.rules[0].nodes.len()
    }

    /// Whether the first rule's target makes `id`.
    pub(super) fn is_created(&self, id: Id) -> bool {
        !self.is_second(id) && !self.rules[0].is_source(id)
    }

    fn node(&self, id: Id) -> &'a Node {
        let [first, second] = self.rules;
        first.nodes.get(id).unwrap_or_else(|| &second.nodes[id - first.nodes.len()])
    }

    pub(super) fn kind(&self, id: Id) -> Kind {
        let Kind::Instruction(opcode, flags) = self.kinds[id] else { return self.kinds[id] };
        let resolve = |opcode, &(variable, value)| if opcode == variable { value } else { opcode };
        Kind::Instruction(self.conditions.iter().fold(opcode, resolve), flags)
    }

    pub(super) fn operands(&self, id: Id) -> impl Iterator<Item = Id> + use<'a> {
        let offset = if self.is_second(id) { self.rules[0].nodes.len() } else { 0 };
        self.node(id).operands.iter().map(move |operand| operand + offset)
    }

    pub(super) fn ty(&self, id: Id) -> Ty {
        self.node(id).ty + if self.is_second(id) { self.type_offset } else { 0 }
    }

    pub(super) fn name(&self, id: Id) -> Option<Arc<str>> {
        self.node(id).name.clone()
    }
}

/// The lower, the more a node says about its class.
fn rank(kind: Kind) -> u8 {
    match kind {
        Kind::Instruction(..) | Kind::Undef | Kind::Poison => 0,
        Kind::Literal(_) => 1,
        Kind::Function(_) | Kind::Predicate(_) => 2,
        Kind::Symbol => 3,
        Kind::Input => 4,
    }
}
