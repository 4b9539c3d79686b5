//! Grows an e-graph by the rules, within budgets that keep the work linear in the region.
//!
//! A rewrite is an equality, and merges two classes, if neither side makes or hides poison and
//! both depend on the same leaves. Any other is only a refinement. So no class ever comes to
//! depend on a leaf that it did not depend on, and no choice can tie a knot through one.

use std::ops::ControlFlow::{Break, Continue};

use egg::Id;
use smallvec::SmallVec;

use super::space::{Space, Summary, Term};
use crate::analysis::{Analyses, Facts};
use crate::ir::{BinaryOp, Graph};
use crate::passes::statistics::Firings;
use crate::rules::{Atom, Build, CONSTANT, Code, Index, Instruction, Known, Match, Opcode, Shape};

/// How many rules may be applied one on the result of another.
const ITERATIONS: usize = 4;
/// The e-graph may have this many terms for each that it starts with, and [`SPARE_TERMS`] more.
const GROWTH: usize = 5;
const SPARE_TERMS: usize = 200;
/// How many ways to compute one class are matched against, and how many matches it gets at a time.
const MOST_WAYS: usize = 8;
const MOST_MATCHES: usize = 12;
/// How many users deep a change wakes classes for the next iteration.
const WAKING_DEPTH: usize = 3;

/// Whether any rule applied.
pub(super) fn grow(
    space: &mut Space,
    rules: &[&Index],
    graph: &Graph,
    analyses: &Analyses,
    firings: &mut Firings,
) -> bool {
    let limit = GROWTH * space.size() + SPARE_TERMS;
    let mut awake: Vec<Id> = space.members.iter().map(|member| member.class).collect();
    for iteration in 0..ITERATIONS {
        let (view, before, mut changed) =
            (View::new(space, graph, analyses), space.size(), Vec::new());
        for &class in &awake {
            if space.size() < limit && rewrite_class(space, &view, rules, class, firings) {
                changed.push(class);
            }
        }
        if changed.is_empty() {
            return iteration > 0;
        }
        space.egraph.rebuild();
        changed.extend((before..space.size()).map(Id::from));
        awake = with_users(space, changed);
    }
    true
}

fn with_users(space: &Space, mut classes: Vec<Id>) -> Vec<Id> {
    let (mut is_awake, mut awake) = (vec![false; space.size()], Vec::new());
    for _ in 0..=WAKING_DEPTH {
        let start = awake.len();
        let canonical = classes.into_iter().map(|class| space.egraph.find(class));
        awake.extend(
            canonical.filter(|&class| !std::mem::replace(&mut is_awake[usize::from(class)], true)),
        );
        classes = awake[start..].iter().flat_map(|&class| space.egraph[class].parents()).collect();
    }
    awake
}

/// Whether that told anything new.
fn rewrite_class(
    space: &mut Space,
    view: &View,
    rules: &[&Index],
    class: Id,
    firings: &mut Firings,
) -> bool {
    let (mut is_changed, mut matches) = (false, 0);
    let mut own = view.class(class).ways.iter().filter(|way| way.0 == class);
    let _ = own.try_for_each(|&(_, instruction)| {
        rules.iter().try_for_each(|index| {
            index.matches(view, class, instruction, |found| {
                if record(space, class, &found) {
                    firings.count(found.name());
                    is_changed = true;
                }
                matches += 1;
                if matches < MOST_MATCHES { Continue(()) } else { Break(()) }
            })
        })
    });
    is_changed
}

fn record(space: &mut Space, class: Id, found: &Match<Id>) -> bool {
    let is_plain = found.keeps_inputs() && found.instructions().all(|old| is_plain(space, old));
    // A new division can trap only if the old ones do, so it may stand where they all stand.
    let mut anchors =
        found.instructions().filter(|&old| may_trap(space, old)).map(|old| old.operands[2]);
    let anchor = anchors.next().filter(|&first| anchors.all(|other| other == first));
    let mut adder = Adder { space, anchor, is_plain, lacks_anchor: false };
    let new = found.build(&mut adder);
    let (is_equality, lacks_anchor, egraph) =
        (adder.is_plain, adder.lacks_anchor, &mut space.egraph);
    if lacks_anchor || egraph.find(new) == egraph.find(class) {
        return false;
    }
    let new =
        if is_equality { new } else { egraph.add(Term::Refines { of: class.into(), by: new }) };
    egraph.union(class, new)
}

fn second_constant(space: &Space, instruction: Instruction<Id>) -> Option<Known> {
    let Summary { width, constant, .. } = space.egraph[instruction.operands[1]].data;
    Some(Known { width, bits: constant? })
}

fn may_trap(space: &Space, instruction: Instruction<Id>) -> bool {
    let is_signed = matches!(instruction.opcode, Opcode::Binary(BinaryOp::SDiv | BinaryOp::SRem));
    let is_safe = |divisor: Known| divisor.bits != 0 && !(is_signed && divisor.signed() == -1);
    instruction.opcode.is_division() && !second_constant(space, instruction).is_some_and(is_safe)
}

/// Whether the result is poison just if an operand is.
fn is_plain(space: &Space, instruction: Instruction<Id>) -> bool {
    let is_within = |amount: Known| amount.bits < amount.width.into();
    instruction.flags.is_empty()
        && instruction.opcode != Opcode::Select
        && !may_trap(space, instruction)
        && (!instruction.opcode.is_shift()
            || second_constant(space, instruction).is_some_and(is_within))
}

/// Adds one rule's target.
struct Adder<'a> {
    space: &'a mut Space,
    anchor: Option<Id>,
    is_plain: bool,
    lacks_anchor: bool,
}

impl Build<Id> for Adder<'_> {
    /// Any number refines `undef` and poison.
    fn add_atom(&mut self, width: u32, atom: Atom) -> Id {
        let bits = if let Atom::Bits(bits) = atom { bits } else { 0 };
        self.is_plain &= atom == Atom::Bits(bits);
        self.space.egraph.add(Term::Constant(Known { width, bits }))
    }

    fn add_instruction(&mut self, width: u32, mut instruction: Instruction<Id>) -> Id {
        self.is_plain &= is_plain(self.space, instruction);
        let (needs_anchor, egraph) = (may_trap(self.space, instruction), &mut self.space.egraph);
        self.lacks_anchor |= needs_anchor && self.anchor.is_none();
        let known = |&id: &Id| {
            Some(Known { width: egraph[id].data.width, bits: egraph[id].data.constant? })
        };
        if let Some(operands) =
            instruction.operands().iter().map(known).collect::<Option<SmallVec<[_; 3]>>>()
        {
            return egraph.add(Term::Constant(instruction.opcode.evaluate(width, &operands)));
        }
        let anchor = self.anchor.filter(|_| needs_anchor);
        if let Some(opcode) = instruction.opcode.mirrored() {
            let [a, b, c] = instruction.operands;
            let mirrored = Instruction { opcode, operands: [b, a, c], ..instruction };
            if known(&a).is_some() || egraph.lookup(Term::apply(mirrored, width, anchor)).is_some()
            {
                instruction = mirrored;
            }
        }
        egraph.add(Term::apply(instruction, width, anchor))
    }
}

/// The classes as they were when an iteration began, which the rules match while it adds to them.
struct View<'a> {
    classes: Vec<Class>,
    graph: &'a Graph,
    analyses: &'a Analyses,
}

#[derive(Clone, Default)]
struct Class {
    summary: Summary,
    shape: Shape,
    /// The class's own instructions, then those of the classes that refine it, each with its class.
    ways: SmallVec<[(Id, Instruction<Id>); 1]>,
}

impl<'a> View<'a> {
    fn new(space: &Space, graph: &'a Graph, analyses: &'a Analyses) -> Self {
        let mut classes = vec![Class::default(); space.size()];
        for class in space.egraph.classes() {
            let Class { summary, shape, ways } = &mut classes[usize::from(class.id)];
            let (mut related, mut next) = (SmallVec::<[Id; MOST_WAYS]>::from_slice(&[class.id]), 0);
            while let Some(&id) = related.get(next) {
                next += 1;
                for term in space.egraph[id].iter().take(2 * MOST_WAYS) {
                    match *term {
                        Term::Apply { instruction, .. } if ways.len() < MOST_WAYS => {
                            ways.push((id, instruction))
                        }
                        Term::Refines { by, .. }
                            if related.len() < MOST_WAYS && !related.contains(&by) =>
                        {
                            related.push(by)
                        }
                        _ => {}
                    }
                }
            }
            *summary = class.data;
            *shape = ways.iter().fold(summary.constant.map_or(0, |_| CONSTANT), |all, way| {
                all | way.1.opcode.set()
            });
        }
        View { classes, graph, analyses }
    }

    fn class(&self, id: Id) -> &Class {
        &self.classes[usize::from(id)]
    }

    /// A class that the graph has no value of gets its facts from its operands.
    fn facts_within(&self, id: Id, depth: u32) -> Option<Facts> {
        let Class { summary: Summary { width, constant, value }, ref ways, .. } = *self.class(id);
        match (constant, value, ways.first()) {
            (Some(bits), ..) => Facts::exactly(&Known { width, bits }.int()),
            (_, Some(value), _) => self.analyses.ranges(self.graph).facts(value),
            (_, _, Some(&(class, way))) if class == id && depth > 0 => {
                let operand = |&id: &Id| {
                    self.facts_within(id, depth - 1).unwrap_or(Facts::any(self.width(id)))
                };
                let operands: SmallVec<[Facts; 3]> = way.operands().iter().map(operand).collect();
                Some(way.opcode.facts(way.flags, width, &operands))
            }
            _ => None,
        }
    }
}

impl Code for View<'_> {
    type Value = Id;

    fn width(&self, id: Id) -> u32 {
        self.class(id).summary.width
    }

    fn atom(&self, id: Id) -> Option<Atom> {
        self.class(id).summary.constant.map(Atom::Bits)
    }

    fn definition(&self, id: Id, index: usize) -> Option<(Id, Instruction<Id>)> {
        self.class(id).ways.get(index).copied()
    }

    fn facts(&self, id: Id) -> Option<Facts> {
        self.facts_within(id, 2).or(Some(Facts::any(self.width(id))))
    }

    fn uses(&self, id: Id) -> usize {
        self.class(id).summary.value.map_or(1, |value| self.graph.users(value).len())
    }

    fn shape(&self, id: Id) -> Shape {
        self.class(id).shape
    }
}
