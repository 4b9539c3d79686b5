//! Tests of the whole way from a tape to a run.

mod checkers;
mod machine;
mod random;
mod registers;
mod rounds;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const WORD_OF_PARTY_0: Input = Input::new(0, 64, true);

fn checked() -> Options {
    Options { check_allocation: true, ..Options::default() }
}

fn limited(registers: u32) -> Options {
    Options { max_registers: Some(registers), ..checked() }
}

/// What `compiled` prints, and how many rounds that takes.
fn run(compiled: &Compiled, inputs: &[Vec<i64>]) -> (Vec<i64>, u64) {
    let mut out = Vec::new();
    let run = compiled.simulate(&mut Inputs::from_values(inputs), 1, &mut out).unwrap();
    (numbers(out), run.rounds)
}

fn failure(compiled: &Compiled, inputs: &[Vec<i64>]) -> String {
    compiled.simulate(&mut Inputs::from_values(inputs), 1, &mut io::sink()).unwrap_err().to_string()
}

fn numbers(lines: Vec<u8>) -> Vec<i64> {
    String::from_utf8(lines).unwrap().lines().map(|line| line.parse().unwrap()).collect()
}

/// Opens an `s` or an `sb`, and prints its last lane.
fn output(tape: &mut Tape, value: Reg) {
    let mut opened = tape.open(value, Opening::Deliberate);
    if value.class().is_bits() {
        opened = tape.convert(opened, Class::Int);
        opened = tape.convert(opened, Class::Clear);
    }
    tape.print(opened.lane(value.lanes() - 1));
}

/// The least limit that `tape` accepts, by its own account.
fn least_registers(tape: &Tape) -> u32 {
    match tape.clone().compile(&limited(0)) {
        Err(Error::TooFewRegisters { least, .. }) => least,
        other => panic!("no registers give {other:?}"),
    }
}

fn check_random_program(seed: u64, options: impl Fn(&Tape) -> Options) {
    let (tape, world) = random::program(seed, true);
    let options = options(&tape);
    let compiled = tape.compile(&options).unwrap();
    let (printed, rounds) = run(&compiled, &world.inputs);
    assert_eq!(printed.len(), world.printed.len());
    for (line, (printed, (_, expected))) in printed.into_iter().zip(world.printed).enumerate() {
        assert_eq!(printed, expected, "line {line}");
    }
    let figures = &compiled.figures;
    assert!(rounds <= figures.rounds || !figures.exact);
    assert_eq!(
        figures.critical_path.iter().map(|&(_, rounds)| rounds).sum::<u64>(),
        figures.rounds
    );
    assert!(figures.registers.iter().all(|&used| used <= options.max_registers.unwrap_or(used)));
    assert!(figures.recomputable_transfers == 0 || !options.remat);
}

/// `cases` cases, unless `PROPTEST_CASES` asks for another number.
fn config(cases: u32) -> ProptestConfig {
    let cases = if std::env::var_os("PROPTEST_CASES").is_some() {
        ProptestConfig::default().cases
    } else {
        cases
    };
    ProptestConfig {
        cases,
        rng_seed: RngSeed::Fixed(1),
        max_shrink_iters: 0,
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

proptest! {
    #![proptest_config(config(12))]

    #[test]
    fn random_tapes_print_what_they_should(seed: u64, merge in prop::bool::weighted(0.8)) {
        check_random_program(seed, |_| Options { merge, ..checked() });
    }

    #[test]
    fn any_workable_limit_succeeds(seed: u64, spare in prop_oneof![0..3u32, 0..70u32, 0..400u32], remat: bool) {
        check_random_program(seed, |tape| Options { remat, ..limited(least_registers(tape) + spare) });
    }

    #[test]
    fn rounds_can_be_capped(seed: u64, cap in 1..40u32, registers in prop::option::of(64..200u32)) {
        check_random_program(seed, |_| Options { max_parallel: Some(cap), max_registers: registers, ..checked() });
    }
}
