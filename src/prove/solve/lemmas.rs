//! Treats products and unsigned quotients as unknowns of which only some laws are known.
//!
//! If a goal is false whatever the unknowns are, it is false. The laws hold at every width.

use super::ring::{self, Ring};
use super::term::{Form, Term, Terms};
use crate::ir::BinaryOp::{LShr, Mul, Shl, Sub, UDiv, URem};
use crate::ir::Condition::{Eq, Ne, Uge, Ugt, Ule, Ult};
use crate::prove::words::{Algebra, Operator};

/// The number of the first variable that stands for an unknown. Those of a rule are lower.
const FIRST_UNKNOWN: u32 = 1 << 16;
/// Laws relate the unknowns in pairs, so a goal with more than this gets none.
const MOST_UNKNOWNS: usize = 24;

/// Goals that `goal` implies and that have no product of unknowns, the simplest first.
pub(super) fn generalizations(terms: &mut Terms, goal: Term) -> Vec<Term> {
    let found = unknowns(terms, goal);
    if found.is_empty() || found.len() > MOST_UNKNOWNS {
        return Vec::new();
    }
    let mut goals = vec![forget(terms, goal, false)];
    let (cancellations, bounds) = (cancellations(terms, goal), bounds(terms, &found));
    let both = match cancellations.is_empty() {
        true => Vec::new(),
        false => [&cancellations[..], &bounds].concat(),
    };
    for laws in [cancellations, bounds, both] {
        let stronger = terms.all(&[&[goal], &laws[..]].concat());
        if stronger != goal {
            let cone = terms.cone(stronger);
            let stronger = ring::normalize(terms, &cone);
            goals.push(forget(terms, stronger, true));
        }
    }
    goals
}

fn unknowns(terms: &mut Terms, goal: Term) -> Vec<(Term, Operator, [Term; 2])> {
    let cone = terms.cone(goal);
    let unknown = |term: Term| match terms[term] {
        Form::Apply(Operator::Binary(Mul), [_, b, _]) if terms.constant(b).is_some() => None,
        Form::Apply(
            op @ (Operator::Binary(Mul | UDiv | URem) | Operator::ProductWraps),
            [a, b, _],
        ) => Some((term, op, [a, b])),
        _ => None,
    };
    cone.terms().filter_map(unknown).collect()
}

/// Makes a variable of each unknown. With `congruence`, equal operands still give equal results.
fn forget(terms: &mut Terms, mut goal: Term, congruence: bool) -> Term {
    let found = unknowns(terms, goal);
    for (index, &(first, op, [a, b])) in found.iter().enumerate().filter(|_| congruence) {
        for &(second, other, [c, d]) in &found[..index] {
            if op == other && terms.width(a) == terms.width(c) {
                let premises = [terms.test(Eq, a, c), terms.test(Eq, b, d)];
                let same = terms.test(Eq, first, second);
                let law = terms.implies(&premises, &[same]);
                goal = terms.and(goal, law);
            }
        }
    }
    let variable = |(unknown, number): (&(Term, _, _), u32)| {
        (unknown.0, terms.variable(number, terms.width(unknown.0)))
    };
    let pairs: Vec<(Term, Term)> = found.iter().zip(FIRST_UNKNOWN..).map(variable).collect();
    let cone = terms.cone(goal);
    terms.replace(&cone, &pairs)
}

/// What can be said of each unknown alone.
fn bounds(terms: &mut Terms, found: &[(Term, Operator, [Term; 2])]) -> Vec<Term> {
    let mut laws = Vec::new();
    for &(term, op, [a, b]) in found {
        match op {
            Operator::Binary(UDiv | URem) => laws.extend(division_bounds(terms, op, term, a, b)),
            _ => laws.extend(
                [(a, b), (b, a)]
                    .into_iter()
                    .flat_map(|(a, b)| product_bounds(terms, op, term, a, b)),
            ),
        }
    }
    laws
}

pub(super) fn division_bounds(
    t: &mut Terms,
    op: Operator,
    term: Term,
    a: Term,
    b: Term,
) -> Vec<Term> {
    let is_quotient = op == Operator::Binary(UDiv);
    let [zero, one, ones] = [0, 1, !0].map(|bits| t.int(t.width(a), bits));
    let (rest, half) = (t.op(Sub, a, b), t.op_with(LShr, a, 1));
    let (reaches, once) = (t.test(Uge, a, b), t.test(Ult, rest, b));
    let cases = [
        (t.test(Eq, b, zero), ones, a),
        (t.test(Eq, b, one), a, zero),
        (t.test(Ult, a, b), zero, a),
        (t.and(reaches, once), one, rest),
    ];
    let mut laws = Vec::new();
    for (case, quotient, remainder) in cases {
        let value = t.test(Eq, term, if is_quotient { quotient } else { remainder });
        laws.push(t.implies(&[case], &[value]));
    }
    let ranges = match is_quotient {
        true => [(t.test(Ugt, b, one), t.test(Ule, term, half)), (reaches, t.test(Ne, term, zero))],
        false => [(t.test(Ne, b, zero), t.test(Ult, term, b)), (reaches, t.test(Ule, term, rest))],
    };
    laws.extend(ranges.map(|(case, range)| t.implies(&[case], &[range])));
    laws
}

pub(super) fn product_bounds(
    t: &mut Terms,
    op: Operator,
    term: Term,
    a: Term,
    b: Term,
) -> Vec<Term> {
    if op == Operator::ProductWraps {
        let (is_small, fits) = (t.test_with(Ule, a, 1), t.not(term));
        let (is_positive, product) = (t.test_with(Ne, a, 0), t.op(Mul, a, b));
        let grows = t.test(Uge, product, b);
        return vec![t.implies(&[is_small], &[fits]), t.implies(&[fits, is_positive], &[grows])];
    }
    let cases = [(0, t.int(t.width(a), 0)), (1, b), (!0, t.negate(b))];
    let law = |(factor, product): (u64, Term)| {
        let (case, value) = (t.test_with(Eq, a, factor), t.test(Eq, term, product));
        t.implies(&[case], &[value])
    };
    cases.into_iter().map(law).collect()
}

/// The laws for each division of a quotient, and each use of a product that may be exact.
fn cancellations(terms: &mut Terms, goal: Term) -> Vec<Term> {
    let (mut divisions, mut products) = (Vec::new(), Vec::new());
    for term in terms.cone(goal).terms() {
        let Form::Apply(op, [a, b, _]) = terms[term] else { continue };
        let power = terms.constant(b).map(|amount| 1u64.unbounded_shl(amount as u32));
        match (op, power) {
            (Operator::Binary(UDiv | URem), _) if !divisions.contains(&(a, b)) => {
                divisions.push((a, b))
            }
            (Operator::Binary(Shl), Some(power)) => {
                products.push((a, terms.int(terms.width(a), power)))
            }
            (Operator::ProductWraps, _) => products.push((a, b)),
            _ => {}
        }
    }
    let (mut ring, mut laws) = (Ring::default(), Vec::new());
    let products: Vec<_> = products.into_iter().flat_map(|(a, b)| [(a, b), (b, a)]).collect();
    for &(x, a) in &products {
        let product = terms.op(Mul, x, a);
        for &(inner, b) in &products {
            laws.extend(ring.are_alike(terms, inner, product).then(|| regrouped(terms, x, a, b)));
        }
    }
    for &(dividend, divisor) in &divisions {
        let shifted =
            terms.as_binary(LShr, dividend).and_then(|(x, by)| Some((x, terms.constant(by)?)));
        let shifted = shifted.map(|(x, by)| (x, terms.int(terms.width(x), 1 << by)));
        for &(x, first) in divisions.iter().chain(&shifted) {
            let quotient = terms.op(UDiv, x, first);
            if ring.are_alike(terms, dividend, quotient) {
                laws.extend(nested_quotient(terms, x, first, divisor));
            }
            let multiple = terms.op(Mul, quotient, first);
            if first == divisor && ring.are_alike(terms, dividend, multiple) {
                laws.push(rounded_quotient(terms, x, divisor));
            }
        }
        for &(x, factor) in &products {
            let product = terms.op(Mul, x, factor);
            if !ring.are_alike(terms, dividend, product) {
                let is_bound = factor == divisor && terms.constant(factor).is_none();
                laws.extend(is_bound.then(|| quotient_below(terms, dividend, divisor, x)));
                continue;
            }
            let is_asked =
                |a: Term, b: Term| divisions.contains(&(a, b)) || terms.constant(b).is_some();
            let (down, up) =
                (is_asked(factor, divisor) || factor == divisor, is_asked(divisor, factor));
            laws.extend(down.then(|| divisor_cancels(terms, x, factor, divisor)));
            laws.extend(up.then(|| factor_cancels(terms, x, factor, divisor)));
        }
    }
    laws
}

/// If x * a * b is exact from the left, it is from the right.
pub(super) fn regrouped(t: &mut Terms, x: Term, a: Term, b: Term) -> Term {
    let (left, right) = (t.op(Mul, x, a), t.op(Mul, a, b));
    let premises = [t.fits(Mul, false, x, a), t.fits(Mul, false, left, b)];
    let (vanishes, fits) = (t.test_with(Eq, x, 0), t.fits(Mul, false, a, b));
    let conclusions = [t.or(vanishes, fits), t.fits(Mul, false, x, right)];
    t.implies(&premises, &conclusions)
}

/// x / a is below b just if x is below a * b.
pub(super) fn quotient_below(t: &mut Terms, x: Term, a: Term, b: Term) -> Term {
    let (quotient, product) = (t.op(UDiv, x, a), t.op(Mul, a, b));
    let premises = [t.fits(Mul, false, a, b), t.test_with(Ne, a, 0)];
    let (before, after) = (t.test(Ult, x, product), t.test(Ult, quotient, b));
    let agree = t.test(Eq, before, after);
    t.implies(&premises, &[agree])
}

/// x / a / b is x / (a * b), which is 0 if that product is too big.
pub(super) fn nested_quotient(t: &mut Terms, x: Term, a: Term, b: Term) -> [Term; 3] {
    let (inner, product, fits) = (t.op(UDiv, x, a), t.op(Mul, a, b), t.fits(Mul, false, a, b));
    let (outer, direct) = (t.op(UDiv, inner, b), t.op(UDiv, x, product));
    let (a, b, wraps) = (t.test_with(Ne, a, 0), t.test_with(Ne, b, 0), t.not(fits));
    let joined = [t.test(Eq, outer, direct), t.test_with(Ne, product, 0)];
    let (vanishes, shrinks) = (t.test_with(Eq, outer, 0), t.test(Ule, inner, x));
    [
        t.implies(&[a, b, fits], &joined),
        t.implies(&[wraps], &[vanishes]),
        t.implies(&[a], &[shrinks]),
    ]
}

/// Rounding x down to a multiple of b leaves x / b as it is.
pub(super) fn rounded_quotient(t: &mut Terms, x: Term, b: Term) -> Term {
    let (remainder, quotient) = (t.op(URem, x, b), t.op(UDiv, x, b));
    let rounded = t.op(Sub, x, remainder);
    let again = t.op(UDiv, rounded, b);
    let facts = [t.test(Eq, again, quotient), t.test(Ule, remainder, x)];
    t.all(&facts)
}

/// If b divides a, then x * a / b is exactly x * (a / b).
pub(super) fn divisor_cancels(t: &mut Terms, x: Term, a: Term, b: Term) -> Term {
    let (product, mut ratio, mut rest) = (t.op(Mul, x, a), t.op(UDiv, a, b), t.op(URem, a, b));
    if a == b {
        (ratio, rest) = (t.int(t.width(a), 1), t.int(t.width(a), 0));
    }
    let premises = [t.fits(Mul, false, x, a), t.test_with(Ne, b, 0), t.test_with(Eq, rest, 0)];
    let (quotient, scaled) = (t.op(UDiv, product, b), t.op(Mul, x, ratio));
    let remainder = t.op(URem, product, b);
    let conclusions = [
        t.test(Eq, quotient, scaled),
        t.test_with(Eq, remainder, 0),
        t.fits(Mul, false, x, ratio),
        t.test(Ule, quotient, product),
        t.test(Ule, ratio, a),
    ];
    t.implies(&premises, &conclusions)
}

/// If a divides b, then x * a / b is x / (b / a), and both are exact or neither is.
pub(super) fn factor_cancels(t: &mut Terms, x: Term, a: Term, b: Term) -> Term {
    let (product, ratio, rest) = (t.op(Mul, x, a), t.op(UDiv, b, a), t.op(URem, b, a));
    let premises = [t.fits(Mul, false, x, a), t.test_with(Ne, b, 0), t.test_with(Eq, rest, 0)];
    let sides = [(product, b), (x, ratio)];
    let quotients = sides.map(|(a, b)| t.op(UDiv, a, b));
    let exact = sides.map(|(a, b)| t.op(URem, a, b)).map(|rest| t.test_with(Eq, rest, 0));
    let conclusions = [
        t.test(Eq, quotients[0], quotients[1]),
        t.test(Eq, exact[0], exact[1]),
        t.test_with(Ne, ratio, 0),
        t.test(Ule, ratio, b),
    ];
    t.implies(&premises, &conclusions)
}
