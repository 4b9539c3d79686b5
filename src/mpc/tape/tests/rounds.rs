//! What shares a round, what keeps its order, and what it all costs.

use std::collections::HashSet;

use super::*;
use crate::ir::Graph;

fn rounds(tape: Tape) -> u64 {
    tape.compile(&checked()).unwrap().figures.rounds
}

fn squared(tape: &mut Tape, value: Reg, times: u32) -> Reg {
    (0..times).fold(value, |value, _| tape.mul(value, value))
}

#[test]
fn products_of_every_sort_and_openings_of_every_size_share_rounds() {
    let mut tape = Tape::default();
    let a = tape.input(WORD_OF_PARTY_0, 6);
    let b = tape.input(Input { party: 1, ..WORD_OF_PARTY_0 }, 4);
    let pair = [a.part(0, 2), b.part(2, 2)];
    for product in [tape.mul(a, a), tape.dot(&[pair, pair]), tape.matmul(a, b, 3, 2, 2)] {
        output(&mut tape, product);
    }
    let inputs = [vec![1, 2, 3, 4, 5, 6], vec![10, 20, 30, 40]];
    let run_with = |options| run(&tape.clone().compile(&options).unwrap(), &inputs);
    let printed = vec![36, 160, 340];
    assert_eq!(run_with(checked()), (printed.clone(), 3));
    assert_eq!(run_with(Options { merge: false, ..checked() }), (printed.clone(), 8));
    // Ten inputs, fourteen products and fourteen openings, one at a time.
    assert_eq!(run_with(Options { max_parallel: Some(1), ..checked() }), (printed, 38));
}

#[test]
fn wide_vectors_cost_the_compiler_no_more_than_narrow_ones() {
    let size = |lanes: u32| {
        let mut tape = Tape::default();
        let [a, b] = [0, 1].map(|party| tape.input(Input { party, ..WORD_OF_PARTY_0 }, lanes));
        let (product, shorter) =
            (tape.mul(a, b), tape.mul(a.part(1, lanes - 1), b.part(0, lanes - 1)));
        output(&mut tape, product);
        output(&mut tape, shorter);
        let compiled = tape.compile(&Options { check_allocation: false, ..checked() }).unwrap();
        (compiled.figures.rounds, compiled.bytecode.len())
    };
    assert!(matches!(size(1_000_000), (3, ..500)));
    assert_eq!(size(1_000_000), size(50_000_000));
}

#[test]
fn wide_openings_of_different_sizes_are_opened_as_one() {
    let mut tape = Tape::default();
    for (value, lanes) in [(7, 600_000), (8, 3)] {
        let vector = tape.constant(Class::Secret, value, lanes);
        output(&mut tape, vector);
    }
    let compiled = tape.compile(&Options { check_allocation: false, ..checked() }).unwrap();
    assert_eq!(run(&compiled, &[]), (vec![7, 8], 1));
}

/// Chains of products (0), ANDs (1) and openings of bits (2), each with an opening at its end.
fn chains(kinds: &[Vec<u8>]) -> Tape {
    let mut tape = Tape::default();
    let array = tape.array(Class::Clear, kinds.len() as u32);
    for (number, chain) in (0..).zip(kinds) {
        let mut value = tape.constant(Class::Secret, 1, 1);
        for &kind in chain {
            let bit = tape.split(value, 1)[0][0];

            let result = match kind {
                0 => tape.mul(value, value),
                1 => tape.and(bit, bit),
                _ => tape.open(bit, Opening::Deliberate),
            };
            // This tape is never run, so any local instruction will do to lead back to the ring.
            value = tape.tables.vector(Class::Secret, 1);
            tape.code.push(code::Inst {
                op: op::Op::Concat,
                results: &[value],
                args: &[result],
                site: 0,
            });
        }
        let opened = tape.open(value, Opening::Deliberate);
        tape.store(array, number, opened);
    }
    let last = tape.load(array, 0, 1);
    tape.print(last);
    tape
}

/// The length of a shortest common supersequence, by breadth-first search.
fn fewest_rounds(chains: &[Vec<u8>]) -> u64 {
    let end: Vec<usize> = chains.iter().map(Vec::len).collect();
    let (mut front, mut rounds) = (HashSet::from([vec![0; chains.len()]]), 0);
    while !front.contains(&end) {
        let advance = |(done, kind): (&Vec<usize>, u8)| {
            done.iter()
                .zip(chains)
                .map(|(&at, chain)| at + usize::from(chain.get(at) == Some(&kind)))
                .collect()
        };
        front = front
            .iter()
            .flat_map(|done| (0..3).map(move |kind| (done, kind)))
            .map(advance)
            .collect();
        rounds += 1;
    }
    rounds
}

#[test]
fn slack_lines_up_like_instructions() {
    use rand::{RngExt, SeedableRng};
    let mut random = rand_chacha::ChaCha8Rng::seed_from_u64(1);
    let (mut best, mut ours) = (0, 0);
    for _ in 0..60 {
        // Like comparisons of different widths: runs of ANDs, each with its way back to the ring.
        let mut chain = || {
            let runs = (0..random.random_range(1..4))
                .map(|_| [vec![1; random.random_range(0..7)], vec![2, 0]].concat());
            runs.flatten().collect()
        };
        let kinds = [chain(), chain(), chain()];
        let (least, got) = (fewest_rounds(&kinds) + 1, rounds(chains(&kinds)));
        assert!(got >= least);
        (best, ours) = (best + least, ours + got);
    }
    assert_eq!(best, 957);
    assert!(ours <= 961, "{ours} rounds");
}

#[test]
fn a_party_s_inputs_keep_their_order_across_domains() {
    let mut tape = Tape::default();
    let byte = |party| Input::new(party, 8, false);
    let values = [
        tape.input(byte(0), 1),
        tape.input_bits(byte(0)),
        tape.input_bits(byte(1)),
        tape.input(byte(1), 1),
    ];
    values.into_iter().for_each(|value| output(&mut tape, value));
    let compiled = tape.compile(&checked()).unwrap();
    assert_eq!(run(&compiled, &[vec![5, 128], vec![127, 6]]), (vec![5, 1, 0, 6], 3 + 2));
}

#[test]
fn memory_keeps_its_order_only_where_accesses_may_overlap() {
    // A store after three rounds, then a load with three rounds after it.
    let rounds_with = |same_array: bool, within: std::ops::Range<u32>| {
        let mut tape = Tape::default();
        let arrays = [(); 2].map(|()| tape.array(Class::Secret, 8));
        let two = tape.constant(Class::Secret, 2, 2);
        let late = squared(&mut tape, two, 3);
        tape.store(arrays[0], 2, late);
        let offset = tape.constant(Class::Int, within.start.into(), 1);
        let loaded = tape.gather(arrays[usize::from(!same_array)], offset, Some(within));
        let (result, stored) = (squared(&mut tape, loaded, 3), tape.load(arrays[0], 2, 1));
        let sum = tape.add(result, stored);
        output(&mut tape, sum);
        rounds(tape)
    };
    assert_eq!(
        [0..2, 4..8, 0..3, 3..4, 0..8].map(|within| rounds_with(true, within)),
        [4, 4, 7, 7, 7]
    );
    assert_eq!(rounds_with(false, 0..8), 4);
}

#[test]
fn nothing_is_revealed_past_a_crash() {
    let mut tape = Tape::default();
    let secret = tape.input(WORD_OF_PARTY_0, 1);
    let late = squared(&mut tape, secret, 2);
    let late = tape.open(late, Opening::Deliberate);
    let late = tape.convert(late, Class::Int);
    tape.crash(late, &crate::mpc::Error::new("the check failed"));
    output(&mut tape, secret);
    let compiled = tape.compile(&checked()).unwrap();
    assert_eq!(run(&compiled, &[vec![0]]), (vec![0], 5));
    assert_eq!(failure(&compiled, &[vec![1]]), "the check failed");
}

#[test]
fn dead_openings_draws_and_variables_go_but_inputs_stay() {
    let mut tape = Tape::default();
    let [unused, used] = [(); 2].map(|()| tape.input(WORD_OF_PARTY_0, 1));
    let (mask, _) = tape.edabit(64, 1);
    let masked = tape.add(unused, mask);
    tape.open(masked, Opening::Masked);
    let variables = tape.begin_loop(&[unused], Some(1));
    let (next, stop) = (squared(&mut tape, variables[0], 1), tape.constant(Class::Int, 0, 1));
    tape.end_loop(stop, &[next]);
    output(&mut tape, used);
    let compiled = tape.compile(&checked()).unwrap();
    assert_eq!(run(&compiled, &[vec![1, 2]]), (vec![2], 2));
    assert_eq!((compiled.figures.edabits, compiled.figures.multiplications), (0, 0));
}

#[test]
fn rounds_are_counted_by_line_through_loops_and_branches() {
    let file = Graph::default().intern("a.c");
    let line = |line| Some(Location { file, line, column: 0 });
    let figures = |trips| {
        let mut tape = Tape::default();
        let [secret, one] = [Class::Secret, Class::Int].map(|class| tape.constant(class, 1, 1));
        let variables = tape.begin_loop(&[secret], trips);
        tape.begin_if(one);
        tape.locate(line(1));
        let cheap = squared(&mut tape, variables[0], 1);
        tape.begin_else(&[cheap]);
        tape.locate(line(2));
        let aside = squared(&mut tape, variables[0], 1);
        tape.locate(line(3));
        let dear = squared(&mut tape, variables[0], 3);
        let sum = tape.add(aside, dear);
        let next = tape.end_if(&[sum]);
        let results = tape.end_loop(one, &next);
        tape.locate(line(4));
        output(&mut tape, results[0]);
        tape.compile(&checked()).unwrap().figures
    };
    let known = figures(Some(10));
    assert_eq!((known.exact, known.rounds, known.multiplications), (true, 31, 40));
    assert_eq!(known.critical_path, [(line(3), 30), (line(4), 1)]);
    assert_eq!((figures(None).exact, figures(None).rounds), (false, 4));
}

#[test]
fn the_listing_shows_exact_preprocessing_in_one_batch() {
    let file = Graph::default().intern("a.c");
    let mut tape = Tape::default();
    let x = tape.input(WORD_OF_PARTY_0, 3);
    for (line, bits) in [(1, 2), (2, 3)] {
        tape.locate(Some(Location { file, line, column: 0 }));
        let (mask, _) = tape.edabit(bits, 3);
        let product = tape.dot(&[[x, mask], [x, x]]);
        output(&mut tape, product);
    }
    let listing = tape.compile(&checked()).unwrap().listing(|at| format!("line {}", at.line));
    insta::assert_snapshot!(listing, @r"
         0  reqbl -64
         1  use 0, 0, 12
         2  use 0, 7, 6
         3  use_inp 0, 0, 3
         4  use_edabit 0, 3, 6
         5  inputmixed[3] 0, s0, 0
    # line 1
         6  edabit[3] s3, sb2, sb1, sb0
    # line 2
         7  edabit[3] s6, sb0, sb1, sb2
    # line 1
         8  dotprods[3] 6, s0, s0, s3, s0, s0; 6, s3, s0, s6, s0, s0
         9  check
        10  open[3] 1; c3, s0; c0, s3
        11  print_reg_plain c5
        12  print_char 10
    # line 2
        13  print_reg_plain c2
        14  print_char 10
    ");
}
