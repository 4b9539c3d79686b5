//! Recurrences that fold one word of each iteration into a variable, with one operator.

use hashbrown::HashMap;

use super::super::operator::{Operator, Tie};
use super::draft::Draft;
use super::step::Step;
use super::summary::{Family, Recurrence, Restart};
use super::terms::{Expr, Term, Terms};
use crate::ir::{BinaryOp, Condition, Flags, FloatOp, Int, Words};

/// The fold of `operand` by `operator`.
pub(super) fn of(step: &mut Step, operator: Operator, operand: Term, identity: Int) -> Recurrence {
    let draft =
        Draft { family: Family::Fold(operator), lift: vec![operand], identity: vec![identity] };
    let apply =
        |terms: &mut Terms, a: &[Term], b: &[Term]| vec![operator.apply(terms, &a[0], &b[0])];
    draft.finish(step, &apply, &|terms, summary, state| apply(terms, state, summary))
}

/// A variable that meets one operator on every way to its next value. This takes no proof, however
/// many ways there are.
pub(super) fn spelled(step: &mut Step) -> Option<Recurrence> {
    let ([state], &[next]) = (&step.state[..], &step.next[..]) else { return None };
    let (leaf, reached, terms) = (state.leaf, state.reached, &mut step.terms);
    let (width, mut cycle) = (terms.width(leaf), terms.within(&[next]));
    cycle.retain(|&term| !terms.is_free(term));
    let mut steps =
        cycle.iter().filter(|&&it| !matches!(terms.expr(it), Expr::Leaf(_) | Expr::Select(..)));
    let cannot_wrap = |&step: &Term| match terms.expr(step) {
        Expr::Binary(BinaryOp::Add | BinaryOp::Sub, flags, ..) => flags.contains(Flags::NSW),
        _ => false,
    };
    let is_exact = steps.next().is_some_and(cannot_wrap) && steps.next().is_none();
    let operator = cycle.iter().find_map(|&term| applied(terms, term));
    let operator = operator.map_or(Operator::Add, |found| found.0);
    // The worst that the variable ever is changes nothing either, and takes fewer bits.
    let idle = reached.and_then(|reached| operator.worst(reached));
    let idle = terms.constant(idle.unwrap_or(operator.identity(width)));
    let mut changes: HashMap<Term, Term> = HashMap::from([(leaf, idle)]);
    for term in cycle {
        let change = |part: Term| changes.get(&part).copied();
        let found = match (terms.expr(term).clone(), applied(terms, term)) {
            (_, Some((applied, earlier, operand))) if applied == operator => {
                change(earlier).map(|earlier| {
                    let operand = match *terms.expr(term) {
                        Expr::Binary(op @ (BinaryOp::Sub | BinaryOp::Shl), ..) => {
                            let identity = terms.constant(operator.identity(terms.width(term)));
                            terms.binary(op, &identity, &operand)
                        }
                        _ => operand,
                    };
                    let operand = terms.resize(&operand, width, false);
                    if earlier == idle {
                        operand
                    } else {
                        operator.apply(terms, &earlier, &operand)
                    }
                })
            }
            (Expr::Select(test, yes, no), _) if terms.is_free(test) => {
                change(yes).zip(change(no)).map(|(yes, no)| terms.select(&test, &yes, &no))
            }
            // The low bits of the other operators' results come from the operands' low bits alone.
            (Expr::Resize(a, _), _) if terms.width(term) >= width && operator.beats().is_none() => {
                change(a)
            }
            _ => None,
        };
        changes.extend(found.map(|found| (term, found)));
    }
    let identity = operator.identity(width);
    let fold = of(step, operator, *changes.get(&next)?, identity.clone());
    Some(Recurrence { restart: Some(restart(operator, identity, false)), is_exact, ..fold })
}

/// The operator that `term` applies, what depends on the state in it, and its free operand.
fn applied(terms: &Terms, term: Term) -> Option<(Operator, Term, Term)> {
    let (operator, a, b) = match *terms.expr(term) {
        Expr::Binary(BinaryOp::Sub, _, a, b) if terms.is_free(b) => (Operator::Add, a, b),
        Expr::Binary(BinaryOp::Shl, _, a, b) if terms.is_free(b) => (Operator::Mul, a, b),
        Expr::Binary(op, _, a, b) => (Operator::of(op)?, a, b),
        Expr::Float(FloatOp::FMul, kind, a, b) => (Operator::FMul(kind), a, b),
        Expr::Float(_, kind, a, b) => (Operator::FAdd(kind), a, b),
        Expr::Select(test, yes, no) => match *terms.expr(test) {
            Expr::Compare(order, a, b) if (a, b) == (yes, no) => (Operator::picking(order)?, a, b),
            Expr::Compare(order, a, b) if (b, a) == (yes, no) => {
                (Operator::picking(order.swapped())?, a, b)
            }
            _ => return None,
        },
        _ => return None,
    };
    let (earlier, operand) = if terms.is_free(a) { (b, a) } else { (a, b) };
    terms.is_free(operand).then_some((operator, earlier, operand))
}

/// A variable that is only ever 0 or 1, and keeps one of them once it has it.
pub(super) fn flag(step: &mut Step) -> Option<Recurrence> {
    let [state] = &step.state[..] else { return None };
    let width = state.initial.filter(|initial| initial.range(false).1 <= 1)?.width();
    let bits = [0, 1].map(|bit| step.terms.int(width, bit));
    let after = bits.map(|bit| step.after(&[bit])[0]);
    [(Operator::Or, 0), (Operator::And, 1)].into_iter().find_map(|(operator, idle)| {
        let is_bit = step.terms.compare(Condition::Ule, &after[idle], &bits[1]);
        let sticks = step.are_always_equal(&[after[1 - idle]], &[bits[1 - idle]]);
        (sticks && step.prover.proves(&step.terms, is_bit)).then(|| {
            let identity = Int::new(width, idle as i128);
            let fold = of(step, operator, after[idle], identity.clone());
            Recurrence { restart: Some(restart(operator, identity, true)), ..fold }
        })
    })
}

fn restart(operator: Operator, neutral: Int, is_flag: bool) -> Restart {
    Restart { neutral: vec![neutral], key: 0, operator, tie: Tie::First, is_flag }
}

/// Proves that one variable is a minimum or maximum that the others follow, however many
/// candidates an iteration has.
pub(super) fn contest(step: &mut Step) -> Option<Restart> {
    let state = step.leaves();
    let tests = step.terms.within(&step.next).into_iter();
    let tests: Vec<_> =
        tests.filter(|&t| matches!(step.terms.expr(t), Expr::Compare(..))).collect();
    let (compared, next) = (step.terms.leaves(&tests), step.after(&state));
    let ties = &[Tie::First, Tie::Last][..state.len().min(2)];
    for key in (0..state.len()).filter(|&key| compared.contains(&state[key])) {
        for (operator, &tie) in
            Operator::ORDERS.into_iter().flat_map(|o| ties.iter().map(move |t| (o, t)))
        {
            let mut neutral: Vec<_> =
                state.iter().map(|&s| Int::new(step.terms.width(s), 0)).collect();
            neutral[key] = operator.identity(neutral[key].width());
            let start: Vec<_> = neutral.iter().map(|n| step.terms.constant(n.clone())).collect();
            let restart = Restart { neutral, key, operator, tie, is_flag: false };
            let alone = step.after(&start);
            let merged = restart.merge(&mut step.terms, &state, &alone);
            if step.are_always_equal(&next, &merged) {
                return Some(restart);
            }
        }
    }
    None
}
