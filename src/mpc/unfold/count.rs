//! How often a loop runs, from the values that it has now.

use super::script::{Action, Script, Step};
use super::value::Val;
use super::{Flow, Unfolder};
use crate::analysis::{Bound, CountedLoop};
use crate::ir::Int;
use crate::mpc::circuit::{Range, Word};

/// How far the test of a loop that is not counted is followed.
const MOST_FOLLOWED: u64 = 1 << 12;

impl Unfolder<'_> {
    /// The count, if it is known at compile time.
    pub(super) fn count(&mut self, step: &Step, body: &Script, values: &[Val]) -> Option<u64> {
        let Some(plan) = self.fork_joins.get(step.node) else {
            return self.follow_test(body, values);
        };
        plan.counted.count_from(|index| match &values[index] {
            Val::Pointer(pointer) if pointer.is_fixed() => {
                Some(Int::new(64, pointer.offset.into()))
            }
            value => value.known().cloned(),
        })
    }

    /// Runs only the arithmetic on known integers, as for a loop that doubles or halves.
    fn follow_test(&mut self, body: &Script, values: &[Val]) -> Option<u64> {
        let control = body.control.as_ref()?;
        let base = self.slots.len();
        self.slots.extend_from_slice(values);
        self.slots.resize(base + body.slots, Val::Undef);
        let count = (1..=MOST_FOLLOWED).find_map(|count| {
            for step in control.iter().map(|&at| &body.steps[at]) {
                let (operands, Action::Integer(op)) =
                    (self.fetch(&step.operands, base), &step.action)
                else {
                    return Some(None);
                };
                let value = operands
                    .iter()
                    .all(|value| value.known().is_some())
                    .then(|| self.integer(op, &operands).ok());
                self.slots[base + step.first_output as usize] =
                    value.flatten().unwrap_or(Val::Undef);
            }
            let results = self.fetch(&body.results, base);
            self.slots[base..]
                .iter_mut()
                .zip(&results[1..])
                .for_each(|(slot, value)| *slot = value.clone());
            results[0].known().map_or(Some(None), |repeat| repeat.is_zero().then_some(Some(count)))
        });
        self.slots.truncate(base);
        count.flatten()
    }

    /// The count of a fork-join, if it is public.
    pub(super) fn count_word(
        &mut self,
        step: &Step,
        body: &Script,
        values: &[Val],
    ) -> Flow<Option<Word>> {
        if let Some(count) = self.count(step, body, values) {
            return Ok(Some(self.circuit.constant(count.into())));
        }
        let Some(counted) = self.fork_joins.get(step.node).map(|plan| &plan.counted) else {
            return Ok(None);
        };
        let Some((reach, ([from, to], width))) =
            counted.reach().zip(self.ends(step, counted, values)?)
        else {
            return Ok(None);
        };
        let circuit = &mut self.circuit;
        let distance = circuit.linear(-i128::from(reach.is_strict), &[(1, to), (-1, from)], None);
        let stride = circuit.constant(counted.step.unsigned_abs().into());
        let falls_short = match (reach.is_ordered, reach.is_strict) {
            (false, _) => Word::ZERO,
            (true, false) => circuit.less(to, from),
            (true, true) => {
                let goes_on = circuit.less(from, to);
                circuit.not(goes_on)
            }
        };
        // Where it counts, the distance is not negative, though a test for equality may wrap
        // around.
        let Range { hi, .. } = circuit[distance].range;
        let distance = circuit.select(falls_short, Word::ZERO, distance);
        let distance = match reach.is_ordered && circuit[distance].range != Range::ANY {
            true => circuit.restrict(distance, Range { lo: 0, hi: hi.max(0) }),
            false => circuit.wrap(distance, width, false),
        };
        let (steps, goes_on) = (circuit.divide(distance, stride).0, circuit.not(falls_short));
        let count = circuit.linear(1, &[(1, steps), (reach.is_ordered.into(), goes_on)], None);
        Ok(Some(circuit.restrict(
            count,
            Range { lo: 1, hi: (circuit[steps].range.hi + 2).min(u64::MAX.into()) },
        )))
    }

    /// What the first test of a fork-join compares, the one that is behind first, and their bits.
    /// They must be public.
    fn ends(
        &mut self,
        step: &Step,
        counted: &CountedLoop,
        values: &[Val],
    ) -> Flow<Option<([Word; 2], u32)>> {
        let Some(reach) = counted.reach() else { return Ok(None) };
        let (thread, width) = (&values[counted.thread], self.variable_width(step, counted.thread));
        let (bound, bound_width) = match &counted.bound {
            Bound::Constant(bound) => (Val::Known(bound.clone()), bound.width()),
            &Bound::Input(var) => (values[var].clone(), self.variable_width(step, var)),
        };
        let mut ends = match self.as_pointer(thread).zip(self.as_pointer(&bound)) {
            Some((a, b)) if a.object == b.object => {
                [a.displaced(reach.lead), b].map(|end| self.index_from(&end, 0, 1))
            }
            None if self.is_number(thread) && self.is_number(&bound) && bound_width <= 64 => {
                let thread = self.word(thread)?;
                let first = self.circuit.linear(reach.lead.into(), &[(1, thread)], None);
                [
                    self.circuit.wrap(first, width, reach.is_signed),
                    self.exact(&bound, bound_width, reach.is_signed)?,
                ]
            }
            _ => return Ok(None),
        };
        ends.rotate_left(usize::from(counted.step < 0));
        Ok(ends.iter().all(|&end| self.circuit[end].public).then_some((ends, bound_width)))
    }
}
