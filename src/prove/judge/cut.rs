//! The part of a term that the solver is shown. All below it is unknown.

use std::collections::BinaryHeap;

use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::IndexMap;
use smallvec::SmallVec;

use crate::ir::BinaryOp::Mul;
use crate::ir::deeper;
use crate::prove::model::{Function, Model};
use crate::prove::solve::{Form, Term, Terms};
use crate::prove::words::{Algebra, Operator};

/// The most terms in a cut that opens only logic, which is meant to be quick.
const MOST_IN_LOGIC: usize = 600;

/// Which terms are shown for what they are.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Opens {
    /// Those on truth values.
    Logic,
    /// Those that only one of two roots has.
    Differences,
    /// All but products and quotients.
    Sums,
    All,
}

pub(super) struct Cut {
    /// Each term that is no constant, and whether its operands are shown.
    pub terms: IndexMap<Term, bool, DefaultHashBuilder>,
    /// The arm of each choice that is settled.
    arms: HashMap<Term, Term>,
    pub opens: Opens,
}

impl Cut {
    pub fn new(opens: Opens) -> Cut {
        Cut { terms: IndexMap::default(), arms: HashMap::new(), opens }
    }

    pub fn has(&self, term: Term) -> bool {
        self.terms.contains_key(&term)
    }

    /// Opens up to `size` terms, newest first. Two computations then end where they parted.
    /// `settle` tells which conditions are known.
    pub fn grow(
        &mut self,
        model: &Model,
        roots: &[Term],
        mut size: usize,
        mut settle: impl FnMut(Term) -> Option<bool>,
    ) {
        let mut owners: HashMap<Term, u8> = roots.iter().copied().zip([1, 2]).collect();
        let mut pending: BinaryHeap<Term> =
            roots.iter().copied().filter(|&it| self.add(model, it)).collect();
        while let Some(term) = pending.pop().filter(|_| size > 0) {
            let owner = owners[&term];
            let is_dear = roots.len() == 1 && is_product(model, term);
            if self.opens == Opens::Differences && (owner == 3 || is_dear)
                || !self.open(model, term)
            {
                continue;
            }
            let arm = model
                .as_choice(term)
                .and_then(|[condition, yes, no]| Some(if settle(condition)? { yes } else { no }));
            self.arms.extend(arm.map(|arm| (term, arm)));
            size -= usize::from(model.terms.as_not(term).is_none() && arm.is_none());
            for &operand in if arm.is_some() { arm.as_slice() } else { model.operands(term) } {
                *owners.entry(operand).or_default() |= owner;
                pending.extend(self.add(model, operand).then_some(operand));
            }
        }
    }

    /// Opens the few terms from `goal` down to the `roots` that it was made of.
    pub fn connect(&mut self, model: &Model, goal: Term, roots: &[Term]) {
        if !roots.contains(&goal)
            && self.add(model, goal)
            && model.width(goal) == 1
            && self.open(model, goal)
        {
            model.operands(goal).iter().for_each(|&operand| self.connect(model, operand, roots));
        }
    }

    /// Opens `term` down to a `depth`, and no further than to what is there already.
    pub fn reach(&mut self, model: &Model, term: Term, depth: u32) {
        let is_joint =
            model.width(term) == 1 && !self.terms.get(&term).is_some_and(|&is_open| is_open);
        if (self.add(model, term) || is_joint) && depth > 0 && self.open(model, term) {
            let depth = depth - u32::from(model.terms.as_not(term).is_none());
            model.operands(term).iter().for_each(|&operand| self.reach(model, operand, depth));
        }
    }

    fn add(&mut self, model: &Model, term: Term) -> bool {
        let is_new = model.terms.constant(term).is_none() && !self.has(term);
        is_new && self.terms.insert(term, false).is_none()
    }

    fn open(&mut self, model: &Model, term: Term) -> bool {
        let is_known = matches!(model.function(term), None | Some(Function::Fits(..)));
        let may_open = is_known
            && match self.opens {
                Opens::Logic => {
                    model.operands(term).iter().all(|&it| model.width(it) == 1)
                        && self.terms.len() < MOST_IN_LOGIC
                }
                Opens::Sums => !is_product(model, term),
                Opens::Differences | Opens::All => true,
            };
        may_open && self.terms.insert(term, true).is_some()
    }

    /// Builds `term` in another table. `made` gets the copy of each term, and numbers the unknowns.
    pub fn copy(
        &self,
        model: &Model,
        term: Term,
        into: &mut Terms,
        made: &mut HashMap<Term, Term>,
    ) -> Term {
        let width = model.width(term);
        if let Some(bits) = model.terms.constant(term) {
            return into.int(width, bits);
        }
        if let Some(&copy) = made.get(&term) {
            return copy;
        }
        let copy = if let Some(&arm) = self.arms.get(&term) {
            deeper(|| self.copy(model, arm, into, made))
        } else if self.terms.get(&term) == Some(&true) {
            let operands = model.operands(term).iter();
            let operands: SmallVec<[Term; 3]> =
                deeper(|| operands.map(|&it| self.copy(model, it, into, made)).collect());
            match (model.terms[term], model.function(term)) {
                (Form::Apply(operator, _), _) => into.apply(operator, width, &operands),
                (_, Some(Function::Fits(op, signed))) => {
                    into.fits(op, signed, operands[0], operands[1])
                }
                _ => unreachable!("no other term is opened"),
            }
        } else {
            into.variable(made.len() as u32, width)
        };
        *made.entry(term).or_insert(copy)
    }
}

fn is_product(model: &Model, term: Term) -> bool {
    match (model.terms[term], model.function(term)) {
        (Form::Apply(Operator::Binary(op), _), _) | (_, Some(Function::Fits(op, _))) => {
            op == Mul || op.is_division()
        }
        _ => false,
    }
}
