//! Recurrences of the form `state = (factor * state + offset) % modulus`, in which nothing wraps.

use hashbrown::HashMap;

use super::draft::Draft;
use super::linear;
use super::step::Step;
use super::summary::{Family, Recurrence};
use super::terms::{Expr, Term, Terms};
use crate::analysis::Facts;
use crate::ir::BinaryOp::{Add, Mul, SRem, Shl, URem};
use crate::ir::{Int, Words};

/// Below this, a sum of offsets and one remainder fit a signed word.
const LARGEST_SUM: i128 = 1 << 62;
/// Below this, a product of two remainders and a third fit a signed word.
const LARGEST_MODULUS: u64 = 1 << 31;

pub(super) fn recognize(step: &mut Step, count: u64) -> Option<Recurrence> {
    let [state] = &step.state[..] else { return None };
    let (initial, terms) = (state.initial?, &mut step.terms);
    let modulus = terms.within(&step.next).into_iter().find_map(|term| match *terms.expr(term) {
        Expr::Binary(URem | SRem, _, a, b) if !terms.is_free(a) => terms.value(b)?.to_u64(),
        _ => None,
    });
    let modulus = modulus.filter(|&modulus| modulus <= LARGEST_MODULUS)?;
    let range = (0, i128::from(modulus) - 1);
    let [narrow, wide] = [initial.width(), 64]
        .map(|width| Some(terms.leaf(width, Some(Facts::any(width).within(false, range)?), false)));
    let next = step.after(&[narrow?])[0];
    let terms = &mut step.terms;
    if initial.range(false).1.max(terms.range(next, false)?.1) > range.1 {
        return None;
    }
    let whole = unreduced(terms, next, [narrow?, wide?], modulus)?;
    let [factor, offset] = linear::coefficients(terms, wide?, whole)?;

    let modulus = terms.int(64, modulus.into());
    let reduced = |terms: &mut Terms, word: Term| match terms.range(word, false) {
        Some((_, high)) if high <= range.1 => word,
        _ => terms.binary(URem, &word, &modulus),
    };
    let after = |terms: &mut Terms, summary: &[Term], before: Term| {
        let scaled = summary.get(1).map_or(before, |factor| terms.binary(Mul, &before, factor));
        terms.binary(Add, &scaled, &summary[0])
    };
    // A plain sum puts its remainder off to the end.
    let most = terms.range(offset, false)?.1.checked_mul(count.min(Recurrence::LONGEST_RUN).into());
    let is_sum = factor == terms.int(64, 1) && most.is_some_and(|most| most < LARGEST_SUM);
    let lift =
        if is_sum { vec![offset] } else { vec![reduced(terms, offset), reduced(terms, factor)] };
    let identity = (0..lift.len()).map(|number| Int::new(64, number as i128)).collect();
    let combine = |terms: &mut Terms, earlier: &[Term], later: &[Term]| {
        let offset = after(terms, later, earlier[0]);
        let [_, factor] = earlier else { return vec![offset] };
        let factor = terms.binary(Mul, factor, &later[1]);
        vec![reduced(terms, offset), reduced(terms, factor)]
    };
    let apply = |terms: &mut Terms, summary: &[Term], state: &[Term]| {
        let before = terms.resize(&state[0], 64, false);
        let whole = after(terms, summary, before);
        let next = reduced(terms, whole);
        vec![terms.resize(&next, initial.width(), false)]
    };
    Some(Draft { family: Family::Modular, lift, identity }.finish(step, &combine, &apply))
}

/// `next` in 64 bits and without its remainders, if neither way of computing it can wrap.
fn unreduced(
    terms: &mut Terms,
    next: Term,
    [state, wide]: [Term; 2],
    modulus: u64,
) -> Option<Term> {
    let mut wholes: HashMap<Term, Term> = HashMap::from([(state, wide)]);
    for term in terms.within(&[next]).into_iter().filter(|&term| term != state) {
        let whole = |terms: &mut Terms, part: Term| match terms.is_free(part) {
            true => Some(terms.resize(&part, 64, false)),
            false => wholes.get(&part).copied(),
        };
        let found = match *terms.expr(term) {
            _ if terms.is_free(term) => continue,
            Expr::Binary(op @ (Add | Mul | Shl), _, a, b) => {
                let (x, y) = (whole(terms, a)?, whole(terms, b)?);
                let fits =
                    |a, b| Some(Facts::cannot_wrap(op, false, terms.facts(a)?, terms.facts(b)?));
                (fits(a, b)? && fits(x, y)?).then(|| terms.binary(op, &x, &y))?
            }
            Expr::Binary(op @ (URem | SRem), _, a, b) => {
                let is_natural =
                    |it| op == URem || terms.facts(it).is_some_and(|it| it.is_non_negative());
                if terms.value(b)?.to_u64() != Some(modulus) || !is_natural(a) || !is_natural(b) {
                    return None;
                }
                whole(terms, a)?
            }
            Expr::Select(test, yes, no) if terms.is_free(test) => {
                let (yes, no) = (whole(terms, yes)?, whole(terms, no)?);
                terms.select(&test, &yes, &no)
            }
            Expr::Resize(a, signed) => {
                let (facts, width) = (terms.facts(a)?, terms.width(term));
                let keeps =
                    facts.significant_bits(false) <= width && (!signed || facts.is_non_negative());
                keeps.then(|| whole(terms, a))??
            }
            _ => return None,
        };
        wholes.insert(term, found);
    }
    wholes.get(&next).copied()
}
