//! Recurrences of the form `state = min(max(state + offset, low), high)`, with resets.
//!
//! The paths through the step show which offsets and bounds there could be, and a proof picks.

use super::super::operator::Operator;
use super::draft::Draft;
use super::fold;
use super::prove::Sum;
use super::step::Step;
use super::summary::{Family, Recurrence};
use super::terms::{Expr, Term, Terms};
use crate::analysis::Facts;
use crate::analysis::counted::read;
use crate::ir::BinaryOp::{Add, And, Mul};
use crate::ir::{Condition, Int, Words};

/// The most different results that one case of a step may have.
const MOST_OUTCOMES: usize = 6;
/// How many constants are tried as each end of the variable's range.
const MOST_ENDS: usize = 6;
/// A variable with offsets is first taken to stay this near zero, and then shown to.
const ROOM: i128 = 1 << 62;

/// What one case of the step does. Without an offset it assigns its lower bound.
#[derive(Clone, Copy)]
struct Shape {
    offset: Option<Term>,
    /// The lower bound, then the upper.
    bounds: [Option<Term>; 2],
}

/// The numbers that a clamp works on.
#[derive(Clone, Copy)]
struct Scale {
    /// Whether the variable is read as signed.
    signed: bool,
    width: u32,
    /// Whether they are the variable's own, which leaves no room for offsets.
    is_native: bool,
}

pub(super) fn recognize(step: &mut Step, count: u64) -> Option<Recurrence> {
    let [state] = &step.state[..] else { return None };
    let (leaf, reached) = (state.leaf, state.reached?);
    [step.prover.signed, !step.prover.signed].into_iter().find_map(|signed| {
        let range = invariant(step, reached, signed)?;
        [(range.width(), true), (64, false)].into_iter().find_map(|(width, is_native)| {
            let assumed = if is_native { range } else { range.within(signed, (-ROOM, ROOM))? };
            let narrow = step.terms.leaf(range.width(), Some(assumed), false);
            let next = step.terms.replace(&step.next, (&[leaf], &[narrow]), true);
            let cases = step.cases(&next)?;
            let scale = Scale { signed, width, is_native };
            let shapes = cases.iter().map(|case| scale.shape(step, narrow, case.1[0]));
            let shapes: Vec<Shape> = shapes.collect::<Option<_>>()?;
            let range = scale.reach(step, &shapes, range, count)?;
            Some(scale.summarize(step, &shapes, range, |step, values| step.choose(&cases, values)))
        })
    })
}

/// Narrows the range of the variable to constants of the step that it provably never passes.
fn invariant(step: &mut Step, mut range: Facts, signed: bool) -> Option<Facts> {
    let (leaf, width) = (step.state[0].leaf, range.width());
    let initial = step.state[0].initial.unwrap_or(range).range(signed);
    let within = step.terms.within(&step.next);
    let is_choice =
        |&term: &Term| matches!(step.terms.expr(term), Expr::Compare(..) | Expr::Binary(And, ..));
    if !within.iter().any(|term| !step.terms.is_free(*term) && is_choice(term)) {
        return None;
    }
    let constants = within.iter().filter_map(|&term| read(step.terms.value(term)?, signed));
    let mut ends: Vec<i128> = constants.flat_map(|c| [c - 1, c, c + 1]).collect();
    ends.extend([initial.0, initial.1]);
    ends.sort_unstable();
    ends.dedup();
    for is_upper in [true, false, true] {
        let (low, high) = range.range(signed);
        let tighter: Vec<(i128, i128)> = if is_upper {
            ends.iter()
                .filter(|&end| (initial.1..high).contains(end))
                .map(|&end| (low, end))
                .collect()
        } else {
            ends.iter()
                .rev()
                .filter(|&&end| low < end && end <= initial.0)
                .map(|&end| (end, high))
                .collect()
        };
        let found = tighter.into_iter().take(MOST_ENDS).find_map(|(low, high)| {
            let narrowed = range.within(signed, (low, high))?;
            let narrow = step.terms.leaf(width, Some(narrowed), false);
            let next = step.terms.replace(&step.next, (&[leaf], &[narrow]), true)[0];
            let at_most = if signed { Condition::Sle } else { Condition::Ule };
            let end = step.terms.int(width, if is_upper { high } else { low });
            let [a, b] = if is_upper { [next, end] } else { [end, next] };
            let stays = step.terms.compare(at_most, &a, &b);
            step.prover.proves(&step.terms, stays).then_some(narrowed)
        });
        range = found.unwrap_or(range);
    }
    Some(range)
}

impl Scale {
    /// The operators that apply the lower and the upper bound.
    fn limits(self) -> [Operator; 2] {
        if self.is_signed() {
            [Operator::SMax, Operator::SMin]
        } else {
            [Operator::UMax, Operator::UMin]
        }
    }

    fn is_signed(self) -> bool {
        self.signed || !self.is_native
    }

    fn apply(self, terms: &mut Terms, shape: Shape, state: Term) -> Term {
        let start = shape.offset.map_or(state, |offset| terms.binary(Add, &state, &offset));
        let bounds = self.limits().into_iter().zip(shape.bounds);
        bounds.fold(start, |value, (limit, bound)| {
            bound.map_or(value, |b| limit.apply(terms, &value, &b))
        })
    }

    fn shape(self, step: &mut Step, state: Term, next: Term) -> Option<Shape> {
        let [wide, next] =
            [state, next].map(|term| step.terms.resize(&term, self.width, self.signed));
        if step.terms.is_free(next) {
            return Some(Shape { offset: None, bounds: [Some(next); 2] });
        }
        let zero = step.terms.int(self.width, 0);
        let (mut offsets, mut values) = (vec![zero], Vec::new());
        let exact = step.terms.resize(&next, 64, self.signed);
        for (constant, mut parts) in step.prover.outcomes(&step.terms, exact, MOST_OUTCOMES)? {
            let own = parts.iter().position(|part| part.0 == state).map(|at| parts.remove(at).2);
            let rest = self.term(&mut step.terms, (constant, parts));
            match own {
                None => values.push(rest),
                Some(1) if rest == zero => {}
                Some(1) if !self.is_native => offsets.insert(0, rest),
                Some(_) => return None,
            }
        }
        let ends = step.terms.range(state, self.signed)?;
        let [lows, highs] = [(0, ends.0), (1, ends.1)].map(|(side, end)| {
            let limit = self.limits()[side];
            let all = values.iter().copied().reduce(|a, b| limit.apply(&mut step.terms, &a, &b));
            let others = all
                .filter(|_| values.len() > 1)
                .into_iter()
                .chain([step.terms.int(self.width, end)]);
            [None]
                .into_iter()
                .chain(values.iter().copied().chain(others).map(Some))
                .collect::<Vec<_>>()
        });
        let mut all: Vec<_> =
            lows.iter().flat_map(|&low| highs.iter().map(move |&high| [low, high])).collect();
        all.sort_by_key(|bounds| bounds.iter().flatten().count());
        let mut shapes = all.into_iter().flat_map(|bounds| {
            offsets.iter().map(move |&offset| Shape { offset: Some(offset), bounds })
        });
        shapes.find(|&shape| {
            let guess = self.apply(&mut step.terms, shape, wide);
            step.are_always_equal(&[next], &[guess])
        })
    }

    fn term(self, terms: &mut Terms, (constant, parts): Sum) -> Term {
        parts.into_iter().fold(terms.int(self.width, constant), |sum, (leaf, signed, factor)| {
            let (leaf, factor) =
                (terms.resize(&leaf, self.width, signed), terms.int(self.width, factor));
            let part = terms.binary(Mul, &leaf, &factor);
            terms.binary(Add, &sum, &part)
        })
    }

    /// The range of the variable within `count` iterations, if no summary of them can overflow.
    fn reach(
        self,
        step: &Step,
        shapes: &[Shape],
        range: Facts,
        count: u64,
    ) -> Option<(i128, i128)> {
        if self.is_native {
            return Some(range.range(self.signed));
        }
        let hull = |start: (i128, i128), term: Term| {
            step.terms.range(term, true).map(|(low, high)| (start.0.min(low), start.1.max(high)))
        };
        let initial = step.state[0].initial.unwrap_or(range).range(self.signed);
        let set = shapes.iter().flat_map(|shape| shape.bounds).flatten().try_fold(initial, hull)?;
        let each = shapes.iter().filter_map(|shape| shape.offset).try_fold((0, 0), hull)?;
        let within =
            |count: u64| each.0.checked_mul(count.into()).zip(each.1.checked_mul(count.into()));
        let (moved, run) = (within(count)?, within(count.min(Recurrence::LONGEST_RUN))?);
        let (low, high) = range.range(self.signed);
        let (low, high) =
            (low.max(set.0.checked_add(moved.0)?), high.min(set.1.checked_add(moved.1)?));
        let extremes =
            [low.min(set.0).min(0).checked_add(run.0)?, high.max(set.1).max(0).checked_add(run.1)?];
        let fits = extremes.iter().all(|&extreme| i64::try_from(extreme).is_ok());
        (fits && low >= -ROOM && high <= ROOM).then_some((low, high))
    }

    /// A summary has the offset, the bounds, and whether the variable is kept, as far as needed.
    fn summarize(
        self,
        step: &mut Step,
        shapes: &[Shape],
        range: (i128, i128),
        choose: impl Fn(&mut Step, &[Term]) -> Term,
    ) -> Recurrence {
        let zero = step.terms.int(self.width, 0);
        let kept = || shapes.iter().filter(|shape| shape.offset.is_some());
        let has_offset = kept().any(|shape| shape.offset != Some(zero));
        let [has_low, has_high] =
            [0, 1].map(|side| kept().any(|shape| shape.bounds[side].is_some()));
        let has_low = has_low || !has_high;
        // With both bounds, a reset is to make them equal.
        let has_resets = kept().count() < shapes.len() && has_low != has_high;
        let present = [has_offset, has_low, has_high, has_resets];
        let idle = [0, range.0, range.1].map(|number| Int::new(self.width, number));
        let (mut lift, mut identity) = (Vec::new(), Vec::new());
        for (part, idle) in
            idle.into_iter().chain([true.into()]).enumerate().filter(|it| present[it.0])
        {
            let value = |shape: &Shape| {
                let keeps = step.terms.constant(shape.offset.is_some().into());
                let own = [shape.offset, shape.bounds[0], shape.bounds[1], Some(keeps)][part];
                own.unwrap_or_else(|| step.terms.constant(idle.clone()))
            };
            let values: Vec<Term> = shapes.iter().map(value).collect();
            lift.push(choose(step, &values));
            identity.push(idle);
        }
        if self.is_native && lift.len() == 1 {
            let operator = self.limits()[usize::from(has_high)];
            return fold::of(step, operator, lift[0], operator.identity(self.width));
        }
        let parts = |summary: &[Term]| {
            let mut words = summary.iter().copied();
            present.map(|is_present| is_present.then(|| words.next()).flatten())
        };
        let after = |terms: &mut Terms, summary: &[Term], before: Term| {
            let [offset, low, high, keeps] = parts(summary);
            let kept = self.apply(terms, Shape { offset, bounds: [low, high] }, before);
            keeps.zip(low.or(high)).map_or(kept, |(keeps, set)| terms.select(&keeps, &kept, &set))
        };
        let combine = |terms: &mut Terms, earlier: &[Term], later: &[Term]| {
            let ([offset, low, high, keeps], [more, _, _, still]) = (parts(earlier), parts(later));
            let offset = offset.zip(more).map(|(a, b)| terms.binary(Add, &a, &b));
            let [low, high] =
                [low, high].map(|bound| bound.map(|bound| after(terms, later, bound)));
            let keeps = keeps.zip(still).map(|(a, b)| terms.binary(And, &a, &b));
            [offset, low, high, keeps].into_iter().flatten().collect()
        };
        let apply = |terms: &mut Terms, summary: &[Term], state: &[Term]| {
            let wide = terms.resize(&state[0], self.width, self.signed);
            let next = after(terms, summary, wide);
            vec![terms.resize(&next, terms.width(state[0]), false)]
        };
        Draft { family: Family::Clamp, lift, identity }.finish(step, &combine, &apply)
    }
}
