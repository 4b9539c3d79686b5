//! What holds unless the first program has undefined behaviour.

use hashbrown::HashMap;
use smallvec::SmallVec;

use crate::ir::BinaryOp::And;
use crate::prove::model::Model;
use crate::prove::solve::Term;
use crate::prove::words::Algebra;

/// How many parts of one fact are looked at.
const MOST_PARTS: usize = 48;

/// That `claim` holds if `guard` does, provided that the program gets to the I/O state `time`.
#[derive(Clone, Copy)]
pub(in crate::prove) struct Fact {
    pub guard: Term,
    pub time: Term,
    pub claim: Term,
}

/// A conjunct of the fact at an index.
pub(super) type Part = (usize, Fact);

type Index = HashMap<Term, SmallVec<[u32; 2]>>;

/// Facts in the program's order. They are indexed only when they are asked for.
#[derive(Default)]
pub(in crate::prove) struct Facts {
    all: Vec<Fact>,
    parts: Vec<Part>,
    by_claim: Index,
    by_operand: Index,
    /// How many facts are in `parts`, and how many parts in `by_operand`.
    indexed: [usize; 2],
}

impl Facts {
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn push(&mut self, fact: Fact) {
        self.all.push(fact);
    }

    pub fn truncate(&mut self, length: usize) {
        self.all.truncate(length);
        self.forget(length);
    }

    pub fn set_claim(&mut self, index: usize, claim: Term) {
        self.all[index].claim = claim;
        self.forget(index);
    }

    fn forget(&mut self, from: usize) {
        while let Some((_, part)) = self.parts.pop_if(|part| part.0 >= from) {
            self.by_claim.get_mut(&part.claim).and_then(SmallVec::pop);
        }
        // What is left in `by_operand` only suggests a part too many.
        self.indexed = [self.indexed[0].min(from), self.indexed[1].min(self.parts.len())];
    }

    /// The parts that claim just this.
    pub(super) fn claiming(&mut self, model: &mut Model, claim: Term) -> SmallVec<[Part; 2]> {
        self.take_apart(model);
        self.by_claim.get(&claim).into_iter().flatten().map(|&at| self.parts[at as usize]).collect()
    }

    /// The parts that speak of one of these terms, newest first.
    pub(super) fn about(
        &mut self,
        model: &mut Model,
        terms: impl Iterator<Item = Term>,
    ) -> Vec<Part> {
        self.take_apart(model);
        for (at, (_, part)) in self.parts.iter().enumerate().skip(self.indexed[1]) {
            for subject in subjects(model, part.claim) {
                self.by_operand.entry(subject).or_default().push(at as u32);
            }
        }
        self.indexed[1] = self.parts.len();
        let mut found: Vec<u32> =
            terms.filter_map(|it| self.by_operand.get(&it)).flatten().copied().collect();
        model.steps += found.len() as u64 / 4;
        found.sort_unstable();
        found.dedup();
        found.into_iter().rev().filter_map(|at| self.parts.get(at as usize).copied()).collect()
    }

    fn take_apart(&mut self, model: &mut Model) {
        for (index, &fact) in self.all.iter().enumerate().skip(self.indexed[0]) {
            let (first, mut next) = (self.parts.len(), self.parts.len());
            self.parts.push((index, fact));
            while let Some(&(_, part)) = self.parts.get(next) {
                self.by_claim.entry(part.claim).or_default().push(next as u32);
                (next, model.steps) = (next + 1, model.steps + 1);
                let (guard, claim) = (part.guard, part.claim);
                let inner = match (model.terms.as_binary(And, claim), model.as_choice(claim)) {
                    _ if self.parts.len() - first > MOST_PARTS => continue,
                    (Some((a, b)), _) => [(guard, a), (guard, b)],
                    (_, Some([condition, yes, no])) => {
                        let opposite = model.not(condition);
                        [(model.and(guard, condition), yes), (model.and(guard, opposite), no)]
                    }
                    // What must not be reached says something of its guard.
                    _ if claim == model.no => [(model.yes, model.not(guard)), (guard, model.yes)],
                    _ => continue,
                };
                let inner = inner.into_iter().filter(|it| it.1 != model.yes && it.1 != claim);
                self.parts
                    .extend(inner.map(|(guard, claim)| (index, Fact { guard, claim, ..fact })));
            }
        }
        self.indexed[0] = self.all.len();
    }
}

/// The terms that a condition is about. A conjunction has none, for its parts have them.
pub(super) fn subjects(model: &Model, condition: Term) -> SmallVec<[Term; 16]> {
    /// How many operations below the condition they may lie.
    const DEPTH: usize = 3;
    if model.terms.as_binary(And, condition).is_some() || model.as_choice(condition).is_some() {
        return SmallVec::new();
    }
    let mut found: SmallVec<[Term; 16]> =
        smallvec::smallvec![model.terms.as_not(condition).unwrap_or(condition)];
    let mut level = 0..1;
    for _ in 0..DEPTH {
        for at in level.clone() {
            let operands =
                if at == 0 { model.operands(found[0]) } else { model.terms.operands(found[at]) };
            for &operand in operands {
                if model.terms.constant(operand).is_none() && !found.contains(&operand) {
                    found.push(operand);
                }
            }
        }
        level = level.end..found.len();
    }
    found
}
