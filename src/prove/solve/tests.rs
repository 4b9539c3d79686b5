//! The laws that the prover assumes, and its answers, against trying every value.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use strum::VariantArray;

use super::lemmas::*;
use super::{Answer, Model, Prover, Term, Terms};
use crate::ir::BinaryOp::{self, Mul, UDiv, URem};
use crate::ir::Condition;
use crate::prove::words::{Algebra, Operator};

pub(crate) fn config(cases: u32) -> Config {
    let cases = std::env::var("PROPTEST_CASES").map_or(cases, |cases| cases.parse().unwrap());
    let rng_seed = RngSeed::Fixed(1);
    Config {
        cases,
        rng_seed,
        failure_persistence: None,
        max_global_rejects: u32::MAX,
        max_local_rejects: u32::MAX,
        ..Config::default()
    }
}

/// Whether some values of the variables 0 to `count`, of this width, make `goal` true.
fn can_hold(terms: &mut Terms, goal: Term, count: u32, width: u32) -> bool {
    let cone = terms.cone(goal);
    (0..1u64 << (count * width)).any(|all| {
        let model: Model = (0..count).map(|number| (number, all >> (number * width))).collect();
        terms.evaluate_cone(&cone, &model).bits == 1
    })
}

#[test]
fn the_laws_of_products_and_quotients_hold() {
    for width in 1..=4 {
        let t = &mut Terms::default();
        let [x, a, b] = [0, 1, 2].map(|number| t.variable(number, width));
        let mut laws = vec![
            rounded_quotient(t, x, b),
            divisor_cancels(t, x, a, b),
            factor_cancels(t, x, a, b),
            regrouped(t, x, a, b),
            quotient_below(t, x, a, b),
        ];
        laws.push(divisor_cancels(t, x, a, a));
        laws.extend(nested_quotient(t, x, a, b));
        for op in [UDiv, URem] {
            let term = t.op(op, a, b);
            laws.extend(division_bounds(t, Operator::Binary(op), term, a, b));
        }
        for (operator, width) in [(Operator::Binary(Mul), width), (Operator::ProductWraps, 1)] {
            let term = t.apply(operator, width, &[a, b]);
            laws.extend(product_bounds(t, operator, term, a, b));
        }
        let all = t.all(&laws);
        let broken = t.not(all);
        assert!(!can_hold(t, broken, 3, width), "at {width} bits");
    }
}

proptest! {
    #![proptest_config(config(150))]

    /// Each step makes a word from earlier ones, and the goal is three comparisons of late words.
    #[test]
    fn the_embedded_prover_agrees_with_trying_every_value(steps: [[u8; 3]; 6], tests: [[u8; 3]; 3], constant: u64) {
        const WIDTH: u32 = 4;
        let mut prover = Prover::embedded(100_000);
        let terms = &mut prover.terms;
        let mut words = vec![terms.int(WIDTH, constant), terms.variable(0, WIDTH), terms.variable(1, WIDTH)];
        let pick = |words: &[Term], index: u8| words[usize::from(index) % words.len()];
        for [op, a, b] in steps {
            let op = BinaryOp::VARIANTS[usize::from(op) % BinaryOp::VARIANTS.len()];
            words.push(terms.op(op, pick(&words, a), pick(&words, b)));
        }
        let tests = tests.map(|[test, a, b]| {
            terms.test(Condition::VARIANTS[usize::from(test) % 10], pick(&words[5..], a), pick(&words, b))
        });
        let goal = terms.all(&tests);
        let expected = can_hold(terms, goal, 2, WIDTH);
        let answer = prover.check(goal).unwrap();
        prop_assert!(matches!((answer, expected), (Answer::When(_), true) | (Answer::Never, false)));
    }
}
