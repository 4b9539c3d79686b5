//! The formulas on plain numbers, against `rustc_apfloat`, the host's library and each other.

use rand::{Rng, RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rustc_apfloat::ieee::{BFloat, Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};
use strum::VariantArray;

use super::*;
use crate::ir::eval::{self, float};
use crate::ir::{BinaryOp, Condition, FloatKind, Words};

const KINDS: [FloatKind; 4] =
    [FloatKind::Half, FloatKind::BFloat, FloatKind::Float, FloatKind::Double];
const NONE: Flags = Flags::empty();

/// How many times the usual number of cases are tried.
fn effort() -> usize {
    std::env::var("RIVUS_EFFORT").map_or(1, |it| it.parse().unwrap())
}

fn operation(function: Function, kind: FloatKind) -> Operation {
    Operation { function, format: Format::new(kind, NONE).unwrap() }
}

/// Bits in long runs, which carry far and round narrowly.
fn runs(random: &mut ChaCha8Rng, width: u32) -> i128 {
    let edge = |random: &mut ChaCha8Rng| (1i128 << random.random_range(0..=width)) - 1;
    let bits = match random.random_range(0..4) {
        0 => random.next_u64().into(),
        edges => (0..edges).fold(0, |bits, _| bits ^ edge(random)),
    };
    bits & ((1 << width) - 1)
}

/// Floats whose exponents are often extreme, or near each other.
fn floats(random: &mut ChaCha8Rng, kind: FloatKind, count: usize) -> Vec<Int> {
    let format = Format::new(kind, NONE).unwrap();
    let (mut last, most) = (format.bias(), 2 * format.bias() + 1);
    let one = |_| {
        let near = random.random_range(-3..=3)
            * if random.random() { 1 } else { random.random_range(0..20) };
        last = match random.random_range(0..8) {
            0 => near,
            1 => most + near,
            2 => random.random_range(0..=most),
            3 => format.bias() - last + near,
            _ => last + near,
        }
        .clamp(0, most);
        let sign = i128::from(random.random::<bool>()) << (format.width() - 1);
        Int::new(
            format.width(),
            sign | last << (format.precision - 1) | runs(random, format.precision - 1),
        )
    };
    (0..count).map(one).collect()
}

fn cases(kind: FloatKind, arity: usize, count: usize) -> impl Iterator<Item = Vec<Int>> {
    let mut random = ChaCha8Rng::seed_from_u64(1);
    (0..count * effort()).map(move |_| floats(&mut random, kind, arity))
}

/// With enough effort, every `half` is among them.
fn unary_cases(kind: FloatKind, count: usize) -> Vec<Vec<Int>> {
    match kind.bits() == 16 && count * effort() >= 1 << 16 {
        true => (0..1 << 16).map(|bits| vec![Int::new(16, bits)]).collect(),
        false => cases(kind, 1, count).collect(),
    }
}

fn value(kind: FloatKind, bits: &Int) -> f64 {
    f64::from_bits(float::reformat(NONE, kind, FloatKind::Double, bits).unwrap().to_u64().unwrap())
}

fn encoded(kind: FloatKind, value: f64) -> Int {
    float::reformat(NONE, FloatKind::Double, kind, &Int::new(64, value.to_bits().into())).unwrap()
}

#[test]
fn the_basic_operations_are_those_of_apfloat() {
    for (kind, &op) in
        KINDS.into_iter().flat_map(|kind| FloatOp::VARIANTS.iter().map(move |op| (kind, op)))
    {
        for it in cases(kind, 2, 600) {
            let expected = float::arithmetic(op, NONE, kind, &it[0], &it[1]).unwrap();
            assert_eq!(
                operation(Function::Basic(op), kind).compute(&it),
                expected,
                "{op} {kind} {it:?}"
            );
        }
    }
}

#[test]
fn promises_change_nothing_that_keeps_them() {
    let flags = Flags::NNAN | Flags::NINF;
    for &op in FloatOp::VARIANTS {
        let lean = Operation {
            function: Function::Basic(op),
            format: Format::new(FloatKind::Float, flags).unwrap(),
        };
        for it in cases(FloatKind::Float, 2, 300) {
            if let Ok(expected) = float::arithmetic(op, flags, FloatKind::Float, &it[0], &it[1]) {
                assert_eq!(lean.compute(&it), expected, "{op} {it:?}");
            }
        }
    }
}

#[test]
fn comparisons_and_conversions_are_those_of_apfloat() {
    let mut random = ChaCha8Rng::seed_from_u64(2);
    for kind in KINDS {
        for (it, &condition) in cases(kind, 2, 800).zip(FloatCondition::VARIANTS.iter().cycle()) {
            let expected = float::compare(condition, NONE, kind, &it[0], &it[1]).unwrap();
            assert_eq!(operation(Function::Compare(condition), kind).compute(&it), expected.into());
        }
        for it in unary_cases(kind, 400) {
            for to in KINDS.into_iter().filter(|to| to.bits() != kind.bits()) {
                let own = operation(Function::Reformat(Format::new(to, NONE).unwrap()), kind)
                    .compute(&it);
                assert_eq!(
                    own,
                    float::reformat(NONE, kind, to, &it[0]).unwrap(),
                    "{kind} {to} {it:?}"
                );
            }
            for (width, signed) in [(1, false), (8, true), (32, false), (64, true), (100, true)] {
                if let Ok(expected) = float::to_integer(kind, &it[0], width, signed) {
                    assert_eq!(
                        operation(Function::ToInteger(width), kind).compute(&it),
                        expected,
                        "{it:?}"
                    );
                }
                let number = Int::new(width, runs(&mut random, width));
                let own = operation(Function::OfInteger { width, signed }, kind)
                    .compute(std::slice::from_ref(&number));
                assert_eq!(
                    own,
                    float::from_integer(kind, &number, signed).unwrap(),
                    "{kind} {number:?}"
                );
            }
        }
    }
}

fn by_apfloat<F: Float + FloatConvert<Double>>(kind: FloatKind) {
    let decode = |bits: &Int| F::from_bits(bits.to_u64().unwrap().into());
    let check = |function: Math, operands: &[Int], expected: F| {
        let own = decode(&operation(Function::Math(function), kind).compute(operands));
        assert!(
            own.bitwise_eq(expected) || own.is_nan() && expected.is_nan(),
            "{function} {kind} {operands:?}"
        );
    };
    for (it, power) in cases(kind, 3, 600).zip((-5000..5000).step_by(37).chain(-30..30).cycle()) {
        let [a, b, c] = [0, 1, 2].map(|at| decode(&it[at]));
        check(Math::Fma, &it, a.mul_add(b, c).value);
        check(Math::Minimum, &it[..2], a.minimum(b));
        check(Math::Maximum, &it[..2], a.maximum(b));
        check(
            Math::MinNum,
            &it[..2],
            if a.is_nan() {
                b
            } else if b.is_nan() {
                a
            } else {
                a.minimum(b)
            },
        );
        check(Math::Ldexp, &[it[0].clone(), Int::new(32, power.into())], a.scalbn(power));
    }
    for it in unary_cases(kind, 600) {
        for (function, mode) in [
            (Math::Floor, Round::TowardNegative),
            (Math::Ceil, Round::TowardPositive),
            (Math::Trunc, Round::TowardZero),
            (Math::Round, Round::NearestTiesToAway),
            (Math::RoundEven, Round::NearestTiesToEven),
        ] {
            check(function, &it, decode(&it[0]).round_to_integral(mode).value);
        }
        // A double has over twice the bits of the others, so rounding its root again is exact.
        check(Math::Sqrt, &it, decode(&encoded(kind, value(kind, &it[0]).sqrt())));
    }
}

#[test]
fn the_exact_functions_are_those_of_apfloat() {
    by_apfloat::<Half>(FloatKind::Half);
    by_apfloat::<BFloat>(FloatKind::BFloat);
    by_apfloat::<Single>(FloatKind::Float);
    by_apfloat::<Double>(FloatKind::Double);
}

type Reference = fn(f64, f64) -> f64;

const ELEMENTARY: [(Math, Reference); 21] = [
    (Math::Exp, |x, _| x.exp()),
    (Math::Exp2, |x, _| x.exp2()),
    (Math::Exp10, |x, _| 10f64.powf(x)),
    (Math::Expm1, |x, _| x.exp_m1()),
    (Math::Log, |x, _| x.ln()),
    (Math::Log2, |x, _| x.log2()),
    (Math::Log10, |x, _| x.log10()),
    (Math::Log1p, |x, _| x.ln_1p()),
    (Math::Pow, f64::powf),
    (Math::Cbrt, |x, _| x.cbrt()),
    (Math::Sinh, |x, _| x.sinh()),
    (Math::Cosh, |x, _| x.cosh()),
    (Math::Tanh, |x, _| x.tanh()),
    (Math::Sin, |x, _| x.sin()),
    (Math::Cos, |x, _| x.cos()),
    (Math::Tan, |x, _| x.tan()),
    (Math::Asin, |x, _| x.asin()),
    (Math::Acos, |x, _| x.acos()),
    (Math::Atan, |x, _| x.atan()),
    (Math::Atan2, f64::atan2),
    (Math::Hypot, f64::hypot),
];

/// The host's doubles are as good as exact for the other formats. For doubles, its own error of up
/// to two units counts too.
#[test]
fn the_elementary_functions_are_within_a_unit() {
    for (kind, (function, reference)) in
        KINDS.into_iter().flat_map(|kind| ELEMENTARY.map(|it| (kind, it)))
    {
        let is_unary = function.arity() == 1;
        let all = if is_unary { unary_cases(kind, 150) } else { cases(kind, 2, 150).collect() };
        for it in all {
            let exact = reference(value(kind, &it[0]), value(kind, &it[it.len() - 1]));
            let (own, nearest) =
                (operation(Function::Math(function), kind).compute(&it), encoded(kind, exact));
            let [own_bits, nearest_bits] = [&own, &nearest].map(|it| it.to_u64().unwrap());
            let [got, best] = [&own, &nearest].map(|it| value(kind, it));
            let is_fine = match kind {
                _ if exact.is_nan() || got.is_nan() => exact.is_nan() && got.is_nan(),
                FloatKind::Double => own_bits.abs_diff(nearest_bits) <= 2,
                // It may be the other neighbour only if the two are almost as near.
                _ => {
                    own == nearest
                        || own_bits.abs_diff(nearest_bits) == 1
                            && (got - exact).abs() < 0.6 * (got - best).abs()
                }
            };
            assert!(is_fine, "{function} {kind} {it:?}: {got:e}, not {exact:e}");
        }
    }
}

#[test]
fn hard_arguments_and_exact_results() {
    let of = |function: Math, operands: &[f64]| {
        let operands = Vec::from_iter(operands.iter().map(|&it| encoded(FloatKind::Double, it)));
        value(
            FloatKind::Double,
            &operation(Function::Math(function), FloatKind::Double).compute(&operands),
        )
    };
    // The double that is nearest to a multiple of pi / 2.
    assert_eq!(of(Math::Cos, &[6381956970095103.0 * 2f64.powi(797)]), -4.687165924254628e-19);
    assert_eq!(of(Math::Sin, &[1e22]), -0.8522008497671888);
    assert_eq!([of(Math::Pow, &[-3.0, 5.0]), of(Math::Pow, &[10.0, 15.0])], [-243.0, 1e15]);
    assert_eq!(
        [of(Math::Log10, &[1000.0]), of(Math::Log2, &[0.125]), of(Math::Cbrt, &[-27.0])],
        [3.0, -3.0, -3.0]
    );
}

/// Words that take the defaults of [`Target`], and only so many bits.
struct Narrow;

impl Words for Narrow {
    type Word = Int;

    fn constant(&mut self, value: Int) -> Int {
        assert!(value.width() <= LIMB);
        value
    }

    fn binary(&mut self, op: BinaryOp, a: &Int, b: &Int) -> Int {
        Known.binary(op, a, b)
    }

    fn compare(&mut self, condition: Condition, a: &Int, b: &Int) -> Int {
        Known.compare(condition, a, b)
    }

    fn select(&mut self, test: &Int, yes: &Int, no: &Int) -> Int {
        Known.select(test, yes, no)
    }

    fn resize(&mut self, a: &Int, width: u32, signed: bool) -> Int {
        self.constant(a.resize(width, signed))
    }
}

impl Target for Narrow {}

fn split(whole: &Int) -> Vec<Int> {
    limbs(whole.width())
        .map(|(start, width)| Int::from_big(width, &(whole.to_big(false) >> start)))
        .collect()
}

#[test]
fn limbs_give_the_same() {
    let basic = FloatOp::VARIANTS.iter().map(|&op| (Function::Basic(op), 2));
    let others =
        [Math::Fma, Math::Sqrt, Math::Pow, Math::Tan].map(|it| (Function::Math(it), it.arity()));
    for (function, arity) in basic.chain(others) {
        let operation = operation(function, FloatKind::Double);
        for it in cases(FloatKind::Double, arity, 20) {
            assert_eq!(
                operation.on_limbs().apply(&mut Narrow, &it),
                [operation.compute(&it)],
                "{function:?}"
            );
        }
    }
    let mut random = ChaCha8Rng::seed_from_u64(3);
    for (width, &op) in
        [65, 128, 200].into_iter().flat_map(|it| BinaryOp::VARIANTS.iter().map(move |op| (it, op)))
    {
        let formula = Formula::of_integers(&Op::Binary(op), &[width; 2], width).unwrap().on_limbs();
        for &condition in Condition::VARIANTS {
            let mut number = |bits: u32| {
                let all = (0..4)
                    .fold(num_bigint::BigInt::ZERO, |all, _| (all << 64) + runs(&mut random, 64));
                Int::from_big(bits, &all).resize(width, false)
            };
            let is_shift = matches!(op, BinaryOp::Shl | BinaryOp::LShr | BinaryOp::AShr);
            let (a, b) = (
                number(width),
                number(if is_shift { 6 } else { width - 9 * condition as u32 % 60 }),
            );
            let given = [split(&a), split(&b)].concat();
            if let Ok(expected) = eval::binary(op, NONE, &a, &b) {
                assert_eq!(
                    formula.apply(&mut Narrow, &given),
                    split(&expected),
                    "{op} {a:?} {b:?}"
                );
            }
            let test =
                Formula::of_integers(&Op::Compare(condition), &[width; 2], 1).unwrap().on_limbs();
            assert_eq!(test.apply(&mut Narrow, &given), [Known.compare(condition, &a, &b)]);
        }
    }
}

#[test]
fn fixed_point_is_right_to_a_few_units() {
    use FixedFunction::{Divide, Logistic};
    let math = |function| {
        (FixedFunction::Math(function), ELEMENTARY.iter().find(|it| it.0 == function).unwrap().1)
    };
    let own: [(FixedFunction, Reference); 3] = [
        (Divide, |a, b| a / b),
        (Logistic, |x, _| 1.0 / (1.0 + x.exp())),
        (FixedFunction::Math(Math::Sqrt), |x, _| x.sqrt()),
    ];
    let others = [
        Math::Exp,
        Math::Exp2,
        Math::Log,
        Math::Log2,
        Math::Log10,
        Math::Pow,
        Math::Tanh,
        Math::Sin,
        Math::Cos,
    ];
    let mut random = ChaCha8Rng::seed_from_u64(4);
    for (bits, point) in [(32, 8), (32, 13), (32, 16), (36, 20), (32, 24), (36, 24)] {
        for (function, reference) in own.into_iter().chain(others.map(math)) {
            let (formula, unit) =
                (Fixed { bits, point }.formula(function).unwrap(), f64::from(1 << point));
            for _ in 0..100 * effort() {
                let mut number =
                    || i128::from(random.random::<i64>() >> random.random_range(65 - bits..64));
                let given = [number(), number()];
                let [x, y] = given.map(|it| it as f64 / unit);
                let exact = reference(x, y);
                let is_power = function == FixedFunction::Math(Math::Pow);
                if (exact * unit).abs() < 2f64.powi(bits as i32 - 2)
                    && !(is_power && (x < 0.0 || y.abs() > 4.0))
                {
                    let own =
                        formula.apply(&mut Known, &given.map(|it| Int::new(64, it))).remove(0);
                    let error = (own.to_i64().unwrap() as f64 - exact * unit).abs();
                    // An argument or a result has only so many significant bits.
                    let size = exact.abs() * if is_power { 16.0 } else { 4.0 }
                        + x.abs() * unit / 2f64.powi((ROOM - 4 - bits) as i32);
                    assert!(
                        error <= 16.0 + size,
                        "{function:?} {bits} {point} of {x} {y}: {error} units from {exact}"
                    );
                }
            }
        }
    }
}

/// `RIVUS_TESTFLOAT` is the path of Berkeley TestFloat's `testfloat_gen`. Any NaN matches any
/// other.
#[test]
#[ignore = "needs RIVUS_TESTFLOAT"]
fn testfloat_finds_no_mismatch() {
    use std::io::BufRead;
    use std::process::{Command, Stdio};

    use FloatCondition::{Oeq, Ole, Olt};
    const CASES: usize = 1_000_000;
    const INVALID: u32 = 16;
    for (kind, name) in [(FloatKind::Float, "f32"), (FloatKind::Double, "f64")] {
        let (other, other_name) = if kind == FloatKind::Float {
            (FloatKind::Double, "f64")
        } else {
            (FloatKind::Float, "f32")
        };
        let own = [
            ("add", Function::Basic(FloatOp::FAdd)),
            ("sub", Function::Basic(FloatOp::FSub)),
            ("mul", Function::Basic(FloatOp::FMul)),
            ("div", Function::Basic(FloatOp::FDiv)),
            ("sqrt", Function::Math(Math::Sqrt)),
            ("mulAdd", Function::Math(Math::Fma)),
            ("roundToInt", Function::Math(Math::RoundEven)),
            ("eq", Function::Compare(Oeq)),
            ("le", Function::Compare(Ole)),
            ("lt", Function::Compare(Olt)),
            ("to_i32", Function::ToInteger(32)),
            ("to_ui64", Function::ToInteger(64)),
            (&format!("to_{other_name}"), Function::Reformat(Format::new(other, NONE).unwrap())),
        ];
        let from = [("i32", 32, true), ("ui64", 64, false)].map(|(from, width, signed)| {
            (format!("{from}_to_{name}"), Function::OfInteger { width, signed })
        });
        for (name, function) in
            own.into_iter().map(|it| (format!("{name}_{}", it.0), it.1)).chain(from)
        {
            let (operation, mut done) = (operation(function, kind), 0);
            let is_cut = matches!(function, Function::ToInteger(_));
            let result_kind = match function {
                Function::Compare(_) | Function::ToInteger(_) => None,
                Function::Reformat(_) => Some(other),
                _ => Some(kind),
            };
            for seed in 1.. {
                let mut generator = Command::new(std::env::var("RIVUS_TESTFLOAT").unwrap());
                generator.args([
                    "-level",
                    "2",
                    "-seed",
                    &seed.to_string(),
                    if is_cut { "-rminMag" } else { "-rnear_even" },
                    &name,
                ]);
                let mut generator = generator.stdout(Stdio::piped()).spawn().unwrap();
                let lines = std::io::BufReader::new(generator.stdout.take().unwrap()).lines();
                for line in lines.take(CASES - done).map(Result::unwrap) {
                    let numbers = Vec::from_iter(
                        line.split(' ').map(|it| i128::from_str_radix(it, 16).unwrap()),
                    );
                    let [operands @ .., expected, flags] = &numbers[..] else { panic!("{line}") };
                    let widths = operation.inputs();
                    let own = operation.compute(&Vec::from_iter(
                        widths.into_iter().zip(operands).map(|it| Int::new(it.0, *it.1)),
                    ));
                    let expected = Int::new(own.width(), *expected);
                    let are_nan = || {
                        result_kind.is_some_and(|kind| {
                            [&own, &expected].iter().all(|it| value(kind, it).is_nan())
                        })
                    };
                    assert!(
                        own == expected || are_nan() || is_cut && *flags as u32 & INVALID != 0,
                        "{name} {line}: {own:?}"
                    );
                    done += 1;
                }
                generator.kill().and_then(|()| generator.wait()).unwrap();
                if done == CASES {
                    break;
                }
            }
        }
    }
}
