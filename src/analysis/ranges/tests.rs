//! Checks every transfer function against the evaluator.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::RngSeed;
use strum::VariantArray;

use super::Facts;
use crate::ir::{BinaryOp, CastOp, Condition, Flags, Int, Intrinsic, eval};

/// A few integers, close to each other or to an edge of the type, or neither.
fn numbers() -> impl Strategy<Value = Vec<i128>> {
    let edge = (0..=64u32, -3..=3i128).prop_map(|(bit, near)| (1 << bit) + near);
    let centre = prop_oneof![-9..70i128, edge, any::<i64>().prop_map(i128::from)];
    let offsets = prop::collection::vec(prop_oneof![4 => -4..=4i128, 1 => -300..300i128], 1..5);
    (centre, offsets, 0..4u32).prop_map(|(centre, offsets, shift)| {
        offsets.iter().map(|n| centre + (n << shift)).collect()
    })
}

fn hull(width: u32, numbers: &[i128]) -> (Facts, Vec<Int>) {
    let ints: Vec<Int> = numbers.iter().map(|&number| Int::new(width, number)).collect();
    (ints.iter().filter_map(Facts::exactly).reduce(Facts::join).unwrap(), ints)
}

fn check_pair(flags: Flags, (a, x): (Facts, &Int), (b, y): (Facts, &Int)) {
    for &op in BinaryOp::VARIANTS {
        if let Ok(result) = eval::binary(op, flags, x, y) {
            assert!(Facts::binary(op, flags, a, b).contains(&result), "{op} {x:?} {y:?}");
        }
        for (signed, flag) in [(true, Flags::NSW), (false, Flags::NUW)] {
            let wraps = eval::binary(op, flag, x, y) != eval::binary(op, Flags::empty(), x, y);
            assert!(!(wraps && Facts::cannot_wrap(op, signed, a, b)), "{op} {x:?} {y:?}");
        }
    }
    for &condition in Condition::VARIANTS {
        let holds = eval::compare(condition, Flags::empty(), x, y).unwrap();
        assert_ne!(Facts::compare(condition, a, b), Some(!holds), "{condition} {x:?} {y:?}");
        assert!(!holds || a.given(condition, b).is_some_and(|facts| facts.contains(x)));
    }
    assert!(a.widen(b).contains(x) && a.widen(b).contains(y));
    assert!(!b.contains(x) || a.meet(b).is_some_and(|facts| facts.contains(x)));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1500,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn arithmetic_holds_every_result(
        width in select(&[1, 2, 3, 5, 8, 16, 32, 63, 64][..]),
        (first, second) in (numbers(), numbers()),
        flags in select(vec![Flags::empty(), Flags::NSW, Flags::NUW, Flags::NSW | Flags::NUW]),
    ) {
        let ((a, xs), (b, ys)) = (hull(width, &first), hull(width, &second));
        for x in &xs {
            ys.iter().for_each(|y| check_pair(flags, (a, x), (b, y)));
        }
    }

    #[test]
    fn conversions_hold_every_result(from in 1..=64u32, to in 1..=64u32, numbers in numbers()) {
        let (facts, ints) = hull(from, &numbers);
        let ops = if to < from { &[CastOp::Trunc][..] } else { &[CastOp::ZExt, CastOp::SExt] };
        for x in &ints {
            for &op in ops.iter().filter(|_| to != from) {
                let result = eval::convert(op, Flags::empty(), x, to).unwrap();
                prop_assert!(facts.convert(op, to).contains(&result), "{op} {x:?}");
            }
            for signed in [false, true] {
                let narrow = x.resize(facts.significant_bits(signed), false);
                prop_assert_eq!(&narrow.resize(from, signed), x);
            }
        }
    }

    #[test]
    fn intrinsics_hold_every_result(
        function in select(Intrinsic::VARIANTS),
        width in select(&[16, 32, 64][..]),
        operands in [numbers(), numbers(), numbers()],
    ) {
        let hulls = operands[..function.arity()].iter().map(|numbers| hull(width, numbers));
        let (facts, ints): (Vec<Facts>, Vec<Vec<Int>>) = hulls.unzip();
        let (value, overflow) = Facts::intrinsic(function, &facts);
        for pick in 0..4 {
            let operands: Vec<Int> = ints.iter().map(|ints| ints[pick % ints.len()].clone()).collect();
            let outputs = eval::intrinsic(function, Flags::empty(), &operands).unwrap();
            prop_assert!(value.contains(&outputs[0]));
            prop_assert!(overflow.is_none_or(|overflow| outputs[1] == overflow.into()));
        }
    }
}
