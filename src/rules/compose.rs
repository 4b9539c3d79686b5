//! Composes two rules into one that does what they do in turn.
//!
//! The second rule's source is unified with the first one's target, which may narrow what the
//! first one's inputs can be. Then the three programs are copied out of the classes: the one before
//! both rules as the source, the one after both as the target, and of the one between them what
//! the precondition asks about.

use smallvec::{SmallVec, smallvec};

use super::function::Predicate;
use super::opcode::Opcode;
use super::rule::{Id, Kind, Node, Operands, Rule, type_slots};
use super::types::{self, Ty};
use super::unify::Classes;
use crate::ir::{Condition, deeper};

/// Where the second rule meets the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Meeting {
    Roots,
    /// This instruction of the second rule's source is the first one's root.
    Above(Id),
    /// The second rule's root is this instruction of the first one's target.
    Inside(Id),
}

/// How the second of two rules lies on the result of the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Alignment {
    /// It rewrites the same value.
    Roots,
    /// It rewrites a user of that value.
    Above,
    /// It rewrites an inner instruction that the first rule made.
    Inside,
}

/// A composite, with its nodes for those of the two rules that it still has.
pub(super) struct Composite {
    pub rule: Rule,
    pub images: [Vec<Option<Id>>; 2],
}

impl Rule {
    /// The rules that each do what this rule and then `next` do, one for each way in which `next`
    /// matches the result. A composite's precondition may be one that never holds.
    pub fn compose(&self, next: &Rule) -> Vec<(Alignment, Rule)> {
        if !(self.has_one_root() && next.has_one_root()) {
            return Vec::new();
        }
        let above = next.pattern().filter(|found| found.0 != next.source);
        let above = above.map(|(id, _)| (Alignment::Above, Meeting::Above(id)));
        let inside = self.inner_created().map(|(id, _)| (Alignment::Inside, Meeting::Inside(id)));
        let all = [(Alignment::Roots, Meeting::Roots)].into_iter().chain(above).chain(inside);
        let named =
            |rule: Rule| Rule { name: format!("{}, then {}", self.name, next.name).into(), ..rule };
        all.filter_map(|(alignment, meeting)| Some((alignment, named(self.then(next, meeting)?))))
            .collect()
    }

    /// The instructions that the target makes, besides its root.
    pub(super) fn inner_created(&self) -> impl Iterator<Item = (Id, Opcode)> {
        self.cone(self.target).filter(|&(id, _)| !self.is_source(id) && id != self.target)
    }

    pub(super) fn then(&self, next: &Rule, meeting: Meeting) -> Option<Rule> {
        Graft::new(self, next, meeting)?.finish()
    }

    /// Like [`Rule::then`], and keeps a node for each symbolic constant of `next`.
    pub(super) fn then_traced(&self, next: &Rule, meeting: Meeting) -> Option<Composite> {
        let mut graft = Graft::new(self, next, meeting)?;
        let offset = self.nodes.len();
        for id in (0..next.created.start).filter(|&id| next.nodes[id].kind == Kind::Symbol) {
            graft.between(offset + id)?;
        }
        let image = |id: Id| graft.copies[graft.classes.find(id)].done();
        let images =
            [0..offset, offset..offset + next.nodes.len()].map(|ids| ids.map(image).collect());
        Some(Composite { images, rule: graft.finish()? })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Progress {
    Waiting,
    Started,
    Done(Id),
}

impl Progress {
    fn done(self) -> Option<Id> {
        if let Progress::Done(id) = self { Some(id) } else { None }
    }
}

/// Copies classes into the composite. Ids are those of [`Classes`], and results the composite's.
struct Graft<'a> {
    classes: Classes<'a>,
    meeting: Meeting,
    nodes: Vec<Node>,
    /// Each class as it is between the two rules.
    copies: SmallVec<[Progress; 48]>,
    /// The instructions that lead to the meeting, as they are before or after both rules.
    spine: SmallVec<[(Id, Id); 4]>,
    /// How many nodes the source has, once it is complete.
    source_end: Option<Id>,
    roots: [Id; 2],
}

impl<'a> Graft<'a> {
    /// Copies the source and the target.
    fn new(first: &'a Rule, second: &'a Rule, meeting: Meeting) -> Option<Self> {
        let offset = first.nodes.len();
        let classes = match meeting {
            Meeting::Roots => Classes::unify(first, first.target, second, second.source),
            Meeting::Above(id) => Classes::unify(first, first.target, second, id),
            Meeting::Inside(id) => Classes::unify(first, id, second, second.source),
        }?;
        let total = offset + second.nodes.len();
        let (nodes, copies) = (Vec::with_capacity(total), smallvec![Progress::Waiting; total]);
        let mut graft = Graft {
            classes,
            meeting,
            nodes,
            copies,
            spine: smallvec![],
            source_end: None,
            roots: [0; 2],
        };
        graft.roots[0] = graft.between(first.source)?;
        if let Meeting::Above(id) = meeting {
            graft.roots[0] = graft.respine(second, offset, (id, graft.roots[0]), second.source)?;
        }
        graft.source_end = Some(graft.nodes.len());
        graft.roots[1] = graft.between(offset + second.target)?;
        if let Meeting::Inside(id) = meeting {
            graft.roots[1] = graft.respine(first, 0, (id, graft.roots[1]), first.target)?;
        }
        Some(graft)
    }

    /// Copies the instructions of `rule` from `old` up to `root`, with `new` in place of `old`.
    fn respine(&mut self, rule: &Rule, offset: Id, (old, new): (Id, Id), root: Id) -> Option<Id> {
        self.spine.push((offset + old, new));
        for (id, _) in rule.cone(root).filter(|&(id, _)| id > old) {
            let operands = rule.nodes[id].operands.iter().map(|operand| offset + operand);
            if operands.clone().any(|operand| self.on_spine(operand).is_some()) {
                let operands = operands
                    .map(|id| self.on_spine(id).or_else(|| self.between(id)))
                    .collect::<Option<_>>()?;
                let copy = self.push(offset + id, self.classes.kind(offset + id), operands);
                self.spine.push((offset + id, copy));
            }
        }
        self.on_spine(offset + root)
    }

    fn on_spine(&self, id: Id) -> Option<Id> {
        self.spine.iter().find(|pair| pair.0 == id).map(|pair| pair.1)
    }

    /// There is none if the classes depend on each other in a circle, or the source would hold
    /// what only the first rule makes.
    fn between(&mut self, id: Id) -> Option<Id> {
        let class = self.classes.find(id);
        match std::mem::replace(&mut self.copies[class], Progress::Started) {
            Progress::Waiting => {}
            Progress::Started => return None,
            done => {
                self.copies[class] = done;
                return done.done();
            }
        }
        let is_source = self.source_end.is_none();
        let copy = match self.classes.kind(class) {
            Kind::Instruction(..) if is_source && self.classes.is_created(class) => return None,
            Kind::Function(_) if is_source => self.push(class, Kind::Symbol, smallvec![]),
            Kind::Predicate(predicate)
                if predicate.is_syntactic() && self.classes.is_second(class) =>
            {
                self.syntactic(class, predicate)?
            }
            _ => deeper(|| self.copy(class))?,
        };
        self.copies[class] = Progress::Done(copy);
        Some(copy)
    }

    fn copy(&mut self, id: Id) -> Option<Id> {
        let operands: Operands =
            self.classes.operands(id).map(|id| self.between(id)).collect::<Option<_>>()?;
        Some(match (self.classes.kind(id), operands.first().map(|&id| self.nodes[id].kind)) {
            (Kind::Predicate(Predicate::Not), Some(Kind::Literal(bits))) => {
                self.truth(id, bits == 0)
            }
            (kind, _) => self.push(id, kind, operands),
        })
    }

    /// Adds a node with the type and name of `like`.
    fn push(&mut self, like: Id, kind: Kind, operands: Operands) -> Id {
        let (ty, name) = (self.classes.ty(like), self.classes.name(like));
        self.nodes.push(Node { kind, operands, ty, name });
        self.nodes.len() - 1
    }

    fn truth(&mut self, like: Id, holds: bool) -> Id {
        self.push(like, Kind::Literal(if holds { !0 } else { 0 }), smallvec![])
    }

    /// Turns the second rule's question about the program between into one about the source.
    fn syntactic(&mut self, id: Id, mut predicate: Predicate) -> Option<Id> {
        let subject = self.classes.operands(id).next()?;
        let (class, [first, _]) = (self.classes.find(subject), self.classes.rules);
        let is_root = class == self.classes.find(first.target) && self.classes.is_created(class);
        let is_upper = matches!(self.meeting, Meeting::Above(_)) && class == subject;
        let copy = self.copies[class].done().filter(|&copy| Some(copy) < self.source_end);
        let subject = match (predicate, self.on_spine(subject).filter(|_| is_upper), copy) {
            (_, Some(upper), _) => upper,
            (Predicate::Uses(_), ..) if is_root => self.between(first.source)?,
            (Predicate::Uses(wanted), _, Some(copy)) => {
                let source = &self.nodes[..self.source_end?];
                let before =
                    source.iter().flat_map(|node| &node.operands).filter(|&&id| id == copy).count();
                let Some(outside) = usize::from(wanted).checked_sub(self.uses_between(class))
                else {
                    return Some(self.truth(id, false));
                };
                predicate = Predicate::Uses((before + outside).try_into().ok()?);
                copy
            }
            (_, _, Some(copy)) => copy,
            (Predicate::Uses(wanted), ..) => {
                return Some(self.truth(id, self.uses_between(class) == usize::from(wanted)));
            }
            (Predicate::Has(flag), ..) => {
                let kind = self.classes.kind(class);
                let has_it = matches!(kind, Kind::Instruction(_, flags) if flags.contains(flag));
                return Some(self.truth(id, has_it));
            }
            _ => return Some(self.truth(id, self.classes.kind(class).is_constant())),
        };
        Some(self.push(id, Kind::Predicate(predicate), smallvec![subject]))
    }

    /// How many operands of the program between the rules are in `class`.
    fn uses_between(&self, class: Id) -> usize {
        let [first, second] = self.classes.rules;
        let root = if let Meeting::Above(_) = self.meeting {
            first.nodes.len() + second.source
        } else {
            first.target
        };
        let (mut reached, mut next) = (vec![self.classes.find(root)], 0);
        let mut uses = usize::from(reached[0] == class);
        while let Some(&user) = reached.get(next) {
            next += 1;
            for operand in
                self.classes.operands(user).filter(|_| self.classes.kind(user).opcode().is_some())
            {
                let operand = self.classes.find(operand);
                uses += usize::from(operand == class);
                if !reached.contains(&operand) {
                    reached.push(operand);
                }
            }
        }
        uses
    }

    /// Both preconditions, and an equation for each constant expression that a class has besides
    /// what stands for it.
    fn precondition(&mut self) -> Option<Vec<Id>> {
        let [first, second] = self.classes.rules;
        let seconds = second.precondition.iter().map(|id| id + first.nodes.len());
        let mut tests: Vec<Id> = (first.precondition.iter().copied().chain(seconds))
            .map(|id| self.between(id))
            .collect::<Option<_>>()?;
        for id in
            first.created.clone().filter(|&id| matches!(first.nodes[id].kind, Kind::Function(_)))
        {
            if self.classes.is_alone(id) {
                continue;
            }
            let leader = self.between(id)?;
            if self.classes.find(id) != id || self.nodes[leader].kind == Kind::Symbol {
                let operands = smallvec![leader, self.copy(id)?];
                let ty: Ty = self.classes.types.fresh(types::only(1));
                let kind = Kind::Predicate(Predicate::Compare(Condition::Eq));
                tests.push(self.nodes.len());
                self.nodes.push(Node { kind, operands, ty, name: None });
            }
        }
        tests.retain(|&id| self.nodes[id].kind != Kind::Literal(!0));
        tests.iter().all(|&id| self.nodes[id].kind != Kind::Literal(0)).then_some(tests)
    }

    fn finish(mut self) -> Option<Rule> {
        let created = self.source_end?..self.nodes.len();
        let precondition = self.precondition()?;
        let (mut nodes, [source, target], [first, second]) =
            (self.nodes, self.roots, self.classes.rules);
        let types = self.classes.types.finish(type_slots(&mut nodes, created.end))?;
        let (name, conditions) =
            (first.name.clone(), first.conditions.checked_add(second.conditions)?);
        Some(Rule {
            name,
            nodes,
            created,
            source,
            target,
            redefined: Vec::new(),
            precondition,
            types,
            conditions,
        })
    }
}
