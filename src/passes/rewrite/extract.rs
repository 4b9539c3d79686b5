//! Chooses a term for each class, so that what is shared is paid for once.
//!
//! The choice starts as the region was. From the top down, each class then weighs what only it
//! keeps alive against the cheapest way to build it from what lives anyway, and switches if that
//! is strictly better. Both looks are bounded, so the whole is linear, and the cost never rises.

use egg::{Id, Language};
use smallvec::SmallVec;

use super::model::{Cost, CostModel};
use super::space::{Space, Term};
use crate::device::Device;

/// How many classes that die with one count in its favour.
const MOST_FREED: usize = 24;
/// How deep, and through how many terms, the search for one class goes.
const DEPTH: u32 = 8;
const STEPS: u32 = 400;

pub(super) struct Choices(Vec<State>);

#[derive(Clone, Copy, Default)]
struct State {
    term: Option<Term>,
    /// How many chosen terms and outside users need the class. At 0 its term means nothing.
    uses: u32,
    /// Whether its term has been weighed. Such a class depends only on others like it.
    is_settled: bool,
    arrival: u64,
}

impl Choices {
    pub(super) fn of(&self, class: Id) -> Term {
        self.at(class).term.expect("a class that is used has a term")
    }

    fn at(&self, class: Id) -> &State {
        &self.0[usize::from(class)]
    }

    fn at_mut(&mut self, class: Id) -> &mut State {
        &mut self.0[usize::from(class)]
    }
}

/// Better choices than the region's own, if there are any.
pub(super) fn improve(space: &Space, model: CostModel, device: &Device) -> Option<Choices> {
    let (mut choices, mut order) = (Choices(vec![State::default(); space.size()]), Vec::new());
    let originals = space.egraph.nodes().iter().take(space.original_size).enumerate();
    for (id, &term) in originals {
        let class = space.egraph.find(id.into());
        if choices.at(class).term.is_none() {
            choices.at_mut(class).term = Some(space.canonical(term));
            order.push(class);
        }
    }
    for member in space.members.iter().filter(|member| !member.outside.is_empty()) {
        choices.at_mut(space.egraph.find(member.class)).uses += 1;
    }
    for &class in order.iter().rev() {
        if choices.at(class).uses > 0 {
            choices.of(class).for_each(|child| choices.at_mut(child).uses += 1);
        }
    }
    // Members that turn out to be one class are a gain already.
    let mut is_better = order.len() < space.original_size;
    let mut extractor = Extractor {
        space,
        model,
        device,
        choices,
        freed: Vec::new(),
        plan: Vec::new(),
        open: Vec::new(),
        steps: 0,
    };
    for class in order {
        let state = extractor.choices.at(class);
        if state.uses > 0 && !state.is_settled {
            is_better |= extractor.settle(class);
        }
    }
    is_better.then_some(extractor.choices)
}

struct Extractor<'a> {
    space: &'a Space,
    model: CostModel,
    device: &'a Device,
    choices: Choices,
    /// The classes that only the one being settled keeps alive.
    freed: Vec<Id>,
    /// New terms for classes, each after its operands, with when its result arrives.
    plan: Vec<(Id, Term, u64)>,
    /// The classes that the search is inside of.
    open: Vec<Id>,
    steps: u32,
}

impl Extractor<'_> {
    fn cost(&self, term: Term) -> Cost {
        let Term::Apply { instruction, .. } = term else { return Cost::default() };
        self.model.cost(self.device, instruction, |class| self.space.egraph[class].data)
    }

    fn arrival(&self, term: Term) -> u64 {
        self.cost(term).delay
            + term.fold(0, |latest, child| latest.max(self.choices.at(child).arrival))
    }

    /// Whether the class got another term.
    fn settle(&mut self, class: Id) -> bool {
        let old = self.choices.of(class);
        let (arrival, mut is_better) = (self.arrival(old), false);
        self.choices.at_mut(class).arrival = arrival;
        if self.space.egraph[class].len() > 1 {
            let score = self.free(old) + self.model.price_of_delay() * arrival;
            self.plan.clear();
            self.steps = STEPS;
            is_better = self.choose(class, score, DEPTH).is_some();
            if is_better {
                self.commit(old);
            }
        }
        self.choices.at_mut(class).is_settled = true;
        is_better
    }

    /// The area that would go with `term`.
    fn free(&mut self, term: Term) -> u64 {
        let (mut terms, mut next) = (SmallVec::<[Term; 8]>::from_slice(&[term]), 0);
        self.freed.clear();
        while let Some(&term) = terms.get(next) {
            next += 1;
            for &child in term.children() {
                self.choices.at_mut(child).uses -= 1;
                if self.choices.at(child).uses == 0 && self.freed.len() < MOST_FREED {
                    self.freed.push(child);
                    terms.push(self.choices.of(child));
                }
            }
        }
        terms
            .iter()
            .flat_map(Term::children)
            .for_each(|&child| self.choices.at_mut(child).uses += 1);
        terms.into_iter().map(|term| self.cost(term).area).sum()
    }

    /// What it adds to have `class`, and when that arrives.
    fn obtain(&mut self, class: Id, bound: u64, depth: u32) -> Option<Cost> {
        let state = *self.choices.at(class);
        if let Some(&(.., delay)) = self.plan.iter().find(|planned| planned.0 == class) {
            return Some(Cost { area: 0, delay });
        }
        match state.term.filter(|_| state.uses > 0 && !self.freed.contains(&class)) {
            _ if self.open.contains(&class) => None,
            None => self.choose(class, bound, depth.checked_sub(1)?),
            Some(_) if state.is_settled => Some(Cost { area: 0, delay: state.arrival }),
            // One that comes later will do as it is, if it plainly does not depend on this one.
            Some(term) => term
                .all(|child| self.choices.at(child).is_settled)
                .then(|| Cost { area: 0, delay: self.arrival(term) }),
        }
    }

    /// Plans the best term for `class` whose score is below `bound`.
    fn choose(&mut self, class: Id, mut bound: u64, depth: u32) -> Option<Cost> {
        let (start, mut best) = (self.plan.len(), None);
        self.open.push(class);
        for &term in &self.space.egraph[class].nodes {
            if self.steps == 0 {
                break;
            }
            self.steps -= 1;
            if let Some(cost) = self.attempt(term, bound, depth) {
                bound = cost.area + self.model.price_of_delay() * cost.delay;
                self.plan.push((class, term, cost.delay));
                best = Some((cost, self.plan.split_off(start)));
            }
            self.plan.truncate(start);
        }
        self.open.pop();
        let (cost, plan) = best?;
        self.plan.extend(plan);
        Some(cost)
    }

    fn attempt(&mut self, term: Term, bound: u64, depth: u32) -> Option<Cost> {
        let (own, price) = (self.cost(term), self.model.price_of_delay());
        let mut total = own;
        for &child in term.children() {
            let cost =
                self.obtain(child, bound.checked_sub(total.area + price * own.delay)?, depth)?;
            total = Cost {
                area: total.area + cost.area,
                delay: total.delay.max(own.delay + cost.delay),
            };
        }
        (total.area + price * total.delay < bound).then_some(total)
    }

    /// What stays is held before the old term lets go, so that no long chain dies and returns.
    fn commit(&mut self, old: Term) {
        let plan = std::mem::take(&mut self.plan);
        let children = || plan.iter().flat_map(|planned| planned.1.children()).copied();
        let is_planned = |class: &Id| plan.iter().any(|planned| planned.0 == *class);
        for child in children().filter(|child| !is_planned(child)) {
            let arrival = self.arrival(self.choices.of(child));
            let state = self.choices.at_mut(child);
            *state = State { uses: state.uses + 1, is_settled: true, arrival, ..*state };
        }
        let mut released = old.children().to_vec();
        while let Some(class) = released.pop() {
            self.choices.at_mut(class).uses -= 1;
            if self.choices.at(class).uses == 0 {
                released.extend(self.choices.of(class).children());
            }
        }
        for &(class, term, arrival) in &plan {
            let state = self.choices.at_mut(class);
            *state = State { term: Some(term), is_settled: true, arrival, ..*state };
        }
        children().filter(is_planned).for_each(|child| self.choices.at_mut(child).uses += 1);
    }
}
