//! Holds the evaluator against Rust's own arithmetic, and against cases worked out by hand.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use strum::VariantArray;

use super::*;
use crate::ir::{BinaryOp, Condition, Flags, FloatKind, FloatOp, Int, Intrinsic};

fn config() -> ProptestConfig {
    ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
}

/// Bits that are often at an edge of whichever width they are cut to.
fn edgy() -> impl Strategy<Value = i128> {
    let edge = (prop::sample::select(&[0, 5, 7, 31, 63, 127][..]), -2..3i128);
    prop_oneof![any::<i128>(), edge.prop_map(|(bit, by)| (1i128 << bit).wrapping_add(by))]
}

macro_rules! against_rust {
    ($name:ident, $signed:ty, $unsigned:ty) => {
        proptest! {
            #![proptest_config(config())]
            #[test]
            fn $name(a in edgy(), b in edgy()) {
                use BinaryOp::*;
                use Intrinsic::*;
                const WIDTH: u32 = <$signed>::BITS;
                let (x, y, u, v) = (a as $signed, b as $signed, a as $unsigned, b as $unsigned);
                let (int, back) = (|n: $signed| Int::new(WIDTH, n as i128), |n: $unsigned| n as $signed);
                let (a, b, none) = (int(x), int(y), Flags::empty());
                let by = u32::try_from(v).ok().filter(|&by| by < WIDTH);
                for (op, flags, expected) in [
                    (Add, none, Some(x.wrapping_add(y))),
                    (Add, Flags::NSW, x.checked_add(y)),
                    (Add, Flags::NUW, u.checked_add(v).map(back)),
                    (Sub, none, Some(x.wrapping_sub(y))),
                    (Sub, Flags::NSW, x.checked_sub(y)),
                    (Sub, Flags::NUW, u.checked_sub(v).map(back)),
                    (Mul, none, Some(x.wrapping_mul(y))),
                    (Mul, Flags::NSW, x.checked_mul(y)),
                    (Mul, Flags::NUW, u.checked_mul(v).map(back)),
                    (SDiv, none, x.checked_div(y)),
                    (SDiv, Flags::EXACT, x.checked_div(y).filter(|_| x % y == 0)),
                    (SRem, none, x.checked_rem(y)),
                    (UDiv, none, u.checked_div(v).map(back)),
                    (URem, none, u.checked_rem(v).map(back)),
                    (Shl, none, by.map(|by| x << by)),
                    (Shl, Flags::NSW, by.filter(|&by| x << by >> by == x).map(|by| x << by)),
                    (Shl, Flags::NUW, by.filter(|&by| by <= u.leading_zeros()).map(|by| x << by)),
                    (LShr, none, by.map(|by| back(u >> by))),
                    (AShr, Flags::EXACT, by.filter(|&by| by <= x.trailing_zeros()).map(|by| x >> by)),
                    (And, none, Some(x & y)),
                    (Or, Flags::DISJOINT, (x & y == 0).then_some(x | y)),
                    (Xor, none, Some(x ^ y)),
                ] {
                    prop_assert_eq!(binary(op, flags, &a, &b).ok(), expected.map(int), "{} {:?}", op, flags);
                }
                let holds = [x == y, x != y, u < v, u <= v, u > v, u >= v, x < y, x <= y, x > y, x >= y];
                for (&condition, expected) in Condition::VARIANTS.iter().zip(holds) {
                    prop_assert_eq!(compare(condition, none, &a, &b), Ok(expected));
                }
                for (function, expected) in [
                    (SMin, x.min(y)),
                    (SMax, x.max(y)),
                    (UMin, back(u.min(v))),
                    (UMax, back(u.max(v))),
                    (Abs, x.wrapping_abs()),
                    (CtPop, x.count_ones() as $signed),
                    (Ctlz, x.leading_zeros() as $signed),
                    (Cttz, x.trailing_zeros() as $signed),
                    (BSwap, x.swap_bytes()),
                    (BitReverse, x.reverse_bits()),
                    (SAddSat, x.saturating_add(y)),
                    (UAddSat, back(u.saturating_add(v))),
                    (SSubSat, x.saturating_sub(y)),
                    (USubSat, back(u.saturating_sub(v))),
                ] {
                    let operands = &[a.clone(), b.clone()][..function.arity()];
                    prop_assert_eq!(&intrinsic(function, none, operands).unwrap()[0], &int(expected), "{}", function);
                }
                for (function, expected) in [(Fshl, x.rotate_left(v as u32)), (Fshr, x.rotate_right(v as u32))] {
                    let rotated = intrinsic(function, none, &[a.clone(), a.clone(), b.clone()]);
                    prop_assert_eq!(&rotated.unwrap()[0], &int(expected));
                }
                for (function, wraps) in [
                    (SAddOverflow, x.checked_add(y).is_none()),
                    (UAddOverflow, u.checked_add(v).is_none()),
                    (SSubOverflow, x.checked_sub(y).is_none()),
                    (USubOverflow, u.checked_sub(v).is_none()),
                    (SMulOverflow, x.checked_mul(y).is_none()),
                    (UMulOverflow, u.checked_mul(v).is_none()),
                ] {
                    let outputs = intrinsic(function, none, &[a.clone(), b.clone()]).unwrap();
                    prop_assert_eq!(&outputs[1], &Int::from(wraps), "{}", function);
                }
                let double = |signed| float::from_integer(FloatKind::Double, &a, signed).unwrap().to_u64();
                prop_assert_eq!([double(true), double(false)], [x as f64, u as f64].map(|f| Some(f.to_bits())));
            }
        }
    };
}

against_rust!(bytes_agree_with_rust, i8, u8);
against_rust!(words_agree_with_rust, i32, u32);
against_rust!(long_words_agree_with_rust, i64, u64);
against_rust!(wide_words_agree_with_rust, i128, u128);

proptest! {
    #![proptest_config(config())]
    #[test]
    fn floats_agree_with_rust(x in prop::num::f64::ANY, y in prop_oneof![prop::num::f64::ANY, -1e10..1e10]) {
        let (kind, none) = (FloatKind::Double, Flags::empty());
        let [a, b] = [x, y].map(|float| Int::new(64, float.to_bits().into()));
        for (&op, expected) in FloatOp::VARIANTS.iter().zip([x + y, x - y, x * y, x / y, x % y]) {
            let found = float::arithmetic(op, none, kind, &a, &b).unwrap().to_u64().unwrap();
            prop_assert!(found == expected.to_bits() || f64::from_bits(found).is_nan() && expected.is_nan());
        }
        let short = float::reformat(none, kind, FloatKind::Float, &b).unwrap().to_u64();
        prop_assert!(y.is_nan() || short == Some((y as f32).to_bits().into()));
        let fits = y.trunc() >= -2147483648.0 && y.trunc() <= 2147483647.0;
        prop_assert_eq!(float::to_integer(kind, &b, 32, true).ok(), fits.then(|| Int::new(32, y as i128)));
    }
}

/// Each line is an operation on constants, and what it folds to.
const CASES: &str = r#"
    add i8 undef, i8 3 => i8 3
    and i8 poison, i8 0 => i8 poison
    udiv i8 poison, i8 0 => nothing
    udiv i8 1, i8 undef => nothing
    sdiv <2 x i8> [4, 4], <2 x i8> [2, 0] => nothing
    add nuw <2 x i8> [255, 1], <2 x i8> [1, 1] => <2 x i8> [poison, 2]
    icmp samesign ult i8 -1, i8 1 => i1 poison
    icmp eq ptr null, ptr null => i1 1
    select i1 1, i8 1, i8 poison => i8 1
    select i1 poison, i8 1, i8 1 => i8 poison
    select <2 x i1> [1, 0], <2 x i8> [1, 2], <2 x i8> zero => <2 x i8> [1, 0]
    freeze {i8, ptr} [poison, undef] => {i8, ptr} [0, null]
    trunc nsw i16 128 to i8 => i8 poison
    zext nneg i8 -1 to i9 => i9 poison
    sext i1 1 to i100 => i100 -1
    ctlz regular i8 0 => i8 poison
    fshl i3 1, i3 6, i3 4 => i3 3
    match i8 -1 [255 -> 2] default 0 to ctl3 => ctl3 2
    bitcast <2 x i8> [1, 2] to i16 => i16 513
    bitcast <3 x i4> [1, 2, poison] to <2 x i6> => <2 x i6> [33, poison]
    bitcast float 1.0 to i32 => i32 0x3f800000
    inttoptr i64 0 to ptr => ptr null
    inttoptr i64 8 to ptr => nothing
    gep i32, ptr null, i64 0 => ptr null
    gep i32, ptr null, i64 1 => nothing
    extract {i8, [2 x i8]} [0, "ab"] [1, 1] => i8 98
    insert [2 x {i8}] zero, i8 7 [1, 0] => [2 x {i8}] [zero, [7]]
    extractlane <2 x i8> zero, i8 2 => i8 poison
    insertlane <2 x i8> undef, i8 5, i1 1 => <2 x i8> [undef, 5]
    shuffle <2 x i8> [1, 2], <2 x i8> [3, 4] [3, poison, 0] => <3 x i8> [4, poison, 1]
    fdiv ninf double 1.0, double 0.0 => double poison
    fneg double 0.0 => double -0.0
    fcmp ult double 0x7ff8000000000000, double 0.0 => i1 1
    fcmp oge double -0.0, double 0.0 => i1 1
    fptoui double -0.5 to i8 => i8 0
    fptoui double 1.3611294676837539e39 to i131 => i131 0x400000000000000000000000000000000
    uitofp i200 0x400000000000020000000000000000001 to double => double 0x4810000000000001
    fpext half 0x3c00 to x86_fp80 => x86_fp80 0x3fff8000000000000000
    fneg ppc_fp128 zero => nothing"#;

/// What the last node of a function with this one statement folds to.
fn folded(statement: &str) -> Option<Constant> {
    let text = format!("rvsdg 1 lambda @f() {{ _ = {statement} yield %mem, %io }}");
    let graph = crate::text::parse("case", &text).unwrap_or_else(|error| panic!("{error}"));
    let node = graph.nodes_within(graph.root()).last().unwrap();
    let operands: Vec<_> = graph.inputs(node).map(|input| graph.constant(input).unwrap()).collect();
    fold(&graph, node, &operands).map(|mut outputs| outputs.remove(0))
}

#[test]
fn special_cases_fold_as_llvm_says() {
    for (statement, result) in CASES.lines().filter_map(|line| line.split_once(" => ")) {
        let expected = (result != "nothing").then(|| folded(&format!("const {result}")).unwrap());
        assert_eq!(folded(statement), expected, "{statement}");
    }
}
