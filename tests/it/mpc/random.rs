//! Generated programs print the same on the tape as in the interpreter.

use rivus::generate;
use rivus::mpc::{self, Options};

use super::{PROTOCOLS, interpret, options, simulate};
use crate::common::seeds;

fn check(cases: u32, shape: impl Fn(&mut generate::Options), tune: impl Fn(&mut Options)) {
    seeds(cases, |seed| {
        let mut wanted = generate::Options::mpc();
        // Wide divisions make big circuits, and `operations` covers them.
        wanted.max_width = [8, 16, 33, 64][(seed >> 8) as usize % 4];
        shape(&mut wanted);
        let generate::Program { mut graph, inputs, .. } = generate::program(seed, &wanted);
        let expected = interpret(&graph, &inputs);
        if seed & 2 == 0 {
            mpc::pipeline().run(&mut graph).unwrap();
        }
        let mut options = options(PROTOCOLS[seed as usize % 2]);
        options.check_allocation = false;
        tune(&mut options);
        assert_eq!(simulate(&graph, &options, &inputs), expected);
    });
}

#[test]
fn secret_programs() {
    check(24, |_| {}, |_| {});
}

#[test]
fn pointers_that_alias() {
    check(12, |shape| shape.aliasing = true, |_| {});
}

#[test]
fn branches_and_loops_on_revealed_values() {
    check(16, |shape| shape.reveal = true, |_| {});
}

#[test]
fn every_fork_join_on_vectors() {
    check(12, |_| {}, |options| options.vector_threshold = 0);
}

#[test]
fn every_loop_on_the_tape() {
    check(12, |_| {}, |options| options.unroll_budget = 0);
}

#[test]
fn few_registers_and_narrow_rounds() {
    let tune = |options: &mut Options| {
        (options.max_registers, options.max_parallel, options.check_allocation) =
            (Some(64), Some(40), true);
    };
    check(6, |shape| (shape.reveal, shape.max_width) = (true, 12), tune);
}
