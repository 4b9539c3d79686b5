//! How few registers a tape takes, and what a limit costs.

use super::*;

const SECRETS: usize = Class::Secret as usize;

/// Counts `trips` down around `body`, which maps the variables to their next values.
fn repeat(
    tape: &mut Tape,
    trips: i64,
    initial: &[Reg],
    body: impl FnOnce(&mut Tape, &[Reg]) -> Vec<Reg>,
) -> Vec<Reg> {
    let count = tape.constant(Class::Int, trips, 1);
    let variables = tape.begin_loop(&[initial, &[count]].concat(), Some(trips as u64));
    let mut next = body(tape, &variables[..initial.len()]);
    let left = tape.add_constant(variables[initial.len()], -1);
    next.push(left);
    tape.end_loop(left, &next)
}

/// The loads and stores between the target of the last jump back and that jump.
fn transfers_in_loop(compiled: &Compiled) -> usize {
    let listing = compiled.listing(|_| String::new());
    let lines: Vec<&str> = listing.lines().collect();
    let end = lines.iter().rposition(|line| line.contains("jmpnz")).unwrap();
    let length: usize = lines[end].rsplit_once('-').unwrap().1.parse().unwrap();
    lines[end + 1 - length..end]
        .iter()
        .filter(|line| line.contains(" ldm") || line.contains(" stm"))
        .count()
}

#[test]
fn draws_and_constants_wait_for_their_round_and_sums_do_not() {
    let mut tape = Tape::default();
    let draws: Vec<Reg> = (0..100).map(|_| tape.dabit(1).0).collect();
    let draws: Vec<Reg> = draws.into_iter().map(|draw| tape.add_constant(draw, 1)).collect();
    let mut powers = vec![tape.input(WORD_OF_PARTY_0, 1)];
    for draw in draws {
        powers.push(tape.mul(powers[powers.len() - 1], draw));
    }
    let sum = powers.into_iter().reduce(|sum, power| tape.add(sum, power)).unwrap();
    output(&mut tape, sum);
    let figures = tape.compile(&checked()).unwrap().figures;
    assert_eq!((figures.rounds, figures.registers[SECRETS]), (102, 3));
}

#[test]
fn freed_ranges_serve_vectors_of_other_lengths() {
    let mut tape = Tape::default();
    let mut vector = tape.input(WORD_OF_PARTY_0, 100);
    for lanes in (1..100).rev() {
        vector = tape.add(vector.part(0, lanes), vector.part(1, lanes));
    }
    output(&mut tape, vector);
    assert!(tape.compile(&checked()).unwrap().figures.registers[SECRETS] <= 300);
}

#[test]
fn constants_are_recomputed_instead_of_spilled() {
    let mut tape = Tape::default();
    let constants: Vec<Reg> =
        (0..30).map(|at| tape.constant(Class::Secret, at << 40 | 1, 1)).collect();
    let start = tape.input(WORD_OF_PARTY_0, 1);
    let results = repeat(&mut tape, 3, &[start], |tape, variables| {
        vec![constants.iter().fold(variables[0], |value, &constant| tape.mul(value, constant))]
    });
    output(&mut tape, results[0]);
    let [with, without] =
        [true, false].map(|remat| tape.clone().compile(&Options { remat, ..limited(8) }).unwrap());
    assert_eq!(run(&with, &[vec![3]]), run(&without, &[vec![3]]));
    assert_eq!((with.figures.spills, with.figures.reloads), (0, 0));
    assert!(without.figures.recomputable_transfers > 40 && without.figures.recomputations == 0);
}

#[test]
fn a_tag_survives_where_paths_meet_only_if_the_operations_are_equal() {
    let tag = |first, second| {
        let mut tape = Tape::default();
        let (condition, first) =
            (tape.constant(Class::Int, 1, 1), tape.constant(Class::Clear, first, 2));
        let carried = repeat(&mut tape, 2, &[first], |tape, variables| {
            tape.begin_if(condition);
            tape.begin_else(variables);
            let second = tape.constant(Class::Clear, second, 2);
            tape.end_if(&[second])
        });
        allocate::allocate(tape.code, &mut tape.tables, 4, true).tag(carried[0])
    };
    assert_eq!([tag(5, 5), tag(5, 6)], [Some(op::Op::Constant(5)), None]);
}

#[test]
fn values_of_a_loop_outrank_those_that_only_pass_it() {
    let mut tape = Tape::default();
    let values: Vec<Reg> = (0..40).map(|_| tape.input(WORD_OF_PARTY_0, 1)).collect();
    let results = repeat(&mut tape, 5, &values[..2], |tape, variables| {
        let product = tape.mul(variables[0], values[39]);
        vec![variables[1], tape.add(product, values[20])]
    });
    let sum = values.iter().fold(results[0], |sum, &value| tape.add(sum, value));
    output(&mut tape, sum);
    let [free, tight] =
        [checked(), limited(8)].map(|options| tape.clone().compile(&options).unwrap());
    let inputs = [(1..=40).collect()];
    assert_eq!(run(&tight, &inputs).0, run(&free, &inputs).0);
    // The block that reads the inputs has no register to spare, so the loop's ranges are split.
    assert!(tight.figures.spills >= 32);
    assert_eq!(transfers_in_loop(&tight), 0);
}

#[test]
fn too_low_a_limit_names_the_least_that_works() {
    let mut tape = Tape::default();
    let (mask, bits) = tape.edabit(20, 100);
    let product = tape.matmul(mask, mask, 10, 10, 10);
    output(&mut tape, product);
    assert_eq!(
        tape.clone().compile(&limited(19)).unwrap_err(),
        Error::TooFewRegisters { limit: 19, least: 20 }
    );
    output(&mut tape, bits[19]);
    assert_eq!(tape.compile(&limited(20)).unwrap().figures.registers.into_iter().max(), Some(20));
}

#[test]
fn more_than_the_machine_can_address_is_refused() {
    let mut tape = Tape::default();
    let vectors: Vec<Reg> = (0..5).map(|_| tape.input(WORD_OF_PARTY_0, 1 << 30)).collect();
    vectors.into_iter().for_each(|vector| output(&mut tape, vector.lane(0)));
    assert_eq!(
        tape.compile(&checked()).unwrap_err(),
        Error::TooLarge { what: "registers", class: Class::Secret }
    );
}

#[test]
fn a_limit_that_the_tape_meets_changes_nothing() {
    for seed in 0..3 {
        let (tape, _) = random::program(seed, true);
        let free = tape.clone().compile(&Options { check_allocation: false, ..checked() }).unwrap();
        let needed = free.figures.registers.into_iter().max().unwrap();
        assert!(tape.compile(&limited(needed)).unwrap().bytecode == free.bytecode);
    }
}

#[test]
fn one_register_does_where_no_instruction_needs_more() {
    let mut tape = Tape::default();
    let bits = [0, 1, 1, 0].map(|_| tape.input_bits(Input::new(0, 1, false)));
    bits.into_iter().for_each(|bit| output(&mut tape, bit));
    let least = least_registers(&tape);
    assert_eq!(
        (least, run(&tape.compile(&limited(least)).unwrap(), &[vec![0, 1, 1, 0]]).0),
        (1, vec![0, 1, 1, 0])
    );
}

#[test]
fn a_limit_that_would_shred_the_program_is_refused() {
    let mut tape = Tape::default();
    let matrix = tape.input(WORD_OF_PARTY_0, 1 << 20);
    let square = tape.matmul(matrix, matrix, 1 << 10, 1 << 10, 1 << 10);
    output(&mut tape, square);
    let options = Options { check_allocation: false, ..limited(64) };
    assert_eq!(tape.compile(&options).unwrap_err(), Error::TooManyPieces { location: None });
}
