//! Recurrences on a few states, whatever they do: a summary is the next state for each state.

use hashbrown::HashSet;

use super::draft::Draft;
use super::linear;
use super::step::Step;
use super::summary::{Family, Recurrence};
use super::terms::{Expr, Term, Terms};
use crate::analysis::Facts;
use crate::ir::BinaryOp::{And, Or};
use crate::ir::{Int, Words};

/// The most values that are listed for a term.
const MOST_VALUES: usize = 16;
/// The most combinations of such values that are tried as states, each with a proof.
const MOST_COMBINATIONS: usize = 64;

/// A value for each variable.
type State = Vec<Int>;

/// A state is its number here, a word for each bit, so combining takes no comparison.
pub(super) fn recognize(step: &mut Step, most: usize) -> Option<Recurrence> {
    let (states, nexts) = explore(step, most)?;
    if nexts.iter().all(|next| *next == nexts[0]) {
        step.next.clone_from(&nexts[0]);
        return linear::recognize(step);
    }
    let bits = states.len().next_power_of_two().ilog2() as usize;
    let numbered = |terms: &mut Terms, values: &[Term]| -> Vec<Term> {
        let is_each: Vec<Term> =
            states.iter().map(|state| is_state(terms, values, state)).collect();
        let bit = |bit: usize| {
            let set = is_each.iter().enumerate().filter(|(number, _)| number >> bit & 1 == 1);
            set.fold(terms.int(1, 0), |any, (_, is_it)| terms.binary(Or, &any, is_it))
        };
        (0..bits).map(bit).collect()
    };
    let lift = nexts.iter().flat_map(|next| numbered(&mut step.terms, next)).collect();
    let own_bits = |number: usize| (0..bits).map(move |bit| Int::from(number >> bit & 1 == 1));
    let identity = (0..states.len()).flat_map(own_bits).collect();
    let combine = |terms: &mut Terms, earlier: &[Term], later: &[Term]| {
        earlier.chunks(bits).flat_map(|number| pick(terms, number, later, bits)).collect()
    };
    let apply = |terms: &mut Terms, summary: &[Term], state: &[Term]| {
        let before = numbered(terms, state);
        let after = pick(terms, &before, summary, bits);
        let values: Vec<_> = states.iter().flatten().map(|it| terms.constant(it.clone())).collect();
        pick(terms, &after, &values, state.len())
    };
    Some(
        Draft { family: Family::Table(states.len()), lift, identity }
            .finish(step, &combine, &apply),
    )
}

/// The states that the initial values can lead to, and the next values from each.
fn explore(step: &mut Step, most: usize) -> Option<(Vec<State>, Vec<Vec<Term>>)> {
    let initial = step.state.iter().map(|state| members(state.initial?));
    let (mut states, mut nexts) = (product(initial)?, Vec::new());
    while let Some(state) = states.get(nexts.len()) {
        if states.len() > most {
            return None;
        }
        let state: Vec<_> = state.iter().map(|value| step.terms.constant(value.clone())).collect();
        let next = step.after(&state);
        for found in product(next.iter().map(|&next| values(&step.terms, next)))? {
            let is_found = is_state(&mut step.terms, &next, &found);
            let is_never = step.terms.not(is_found);
            if !states.contains(&found) && !step.prover.proves(&step.terms, is_never) {
                states.push(found);
            }
        }
        nexts.push(next);
    }
    Some((states, nexts)).filter(|found| !found.1.is_empty())
}

/// All that `term` may be.
fn values(terms: &Terms, term: Term) -> Option<Vec<Int>> {
    let (mut found, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![term]);
    while let Some(term) = pending.pop() {
        match *terms.expr(term) {
            _ if !seen.insert(term) => {}
            Expr::Select(_, yes, no) => pending.extend([yes, no]),
            _ => found.extend(members(terms.facts(term)?)?),
        }
    }
    found.sort_by_key(Int::to_u64);
    found.dedup();
    Some(found)
}

fn members(facts: Facts) -> Option<Vec<Int>> {
    let mut ranges = [false, true].into_iter().map(|signed| facts.range(signed));
    let (low, high) = ranges.find(|(low, high)| high - low < MOST_VALUES as i128)?;
    let all = (low..=high).map(|number| Int::new(facts.width(), number));
    Some(all.filter(|value| facts.contains(value)).collect())
}

fn product(mut choices: impl Iterator<Item = Option<Vec<Int>>>) -> Option<Vec<State>> {
    choices.try_fold(vec![Vec::new()], |states: Vec<State>, values| {
        let values = values.filter(|values| states.len() * values.len() <= MOST_COMBINATIONS)?;
        let longer = |state: &State, value: &Int| state.iter().chain([value]).cloned().collect();
        Some(
            states
                .iter()
                .flat_map(|state| values.iter().map(|value| longer(state, value)))
                .collect(),
        )
    })
}

fn is_state(terms: &mut Terms, values: &[Term], state: &State) -> Term {
    values.iter().zip(state).fold(terms.int(1, 1), |all, (&value, own)| {
        let is_equal = terms.equals(value, own);
        terms.binary(And, &all, &is_equal)
    })
}

/// The row of `table`, each of `length` words, whose number has these bits, the lowest first.
fn pick(terms: &mut Terms, bits: &[Term], table: &[Term], length: usize) -> Vec<Term> {
    let Some((top, rest)) = bits.split_last() else { return table.to_vec() };
    let (low, high) = table.split_at(table.len().min(length << rest.len()));
    let low = pick(terms, rest, low, length);
    if high.is_empty() {
        return low;
    }
    let high = pick(terms, rest, high, length);
    high.iter().zip(&low).map(|(high, low)| terms.select(top, high, low)).collect()
}
