//! Programs on secrets print the same on the tape as in the interpreter.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rivus::generate::{self, Failure, Program};
use rivus::mpc::{self, Options, Protocol, Trust};

use crate::{replay, run, under};

#[test]
fn sample() {
    run("mpc", 100, trial);
}

#[test]
#[ignore = "takes minutes, with `--profile campaign`"]
fn campaign() {
    run("mpc", 5_000, trial);
}

#[test]
fn earlier_finds() {
    let each_setting = |program: &Program| {
        (0..16).try_for_each(|seed| {
            simulate(program, &settings(&mut ChaCha8Rng::seed_from_u64(seed)).1)
        })
    };
    replay("mpc", each_setting);
}

fn trial(seed: u64, rng: &mut ChaCha8Rng) -> Result<(), Failure> {
    let (shape, options) = settings(rng);
    let mut program = generate::program(seed, &shape);
    if rng.random_ratio(2, 3) {
        let pipeline = mpc::pipeline();
        let outcome = program.check(|it| it.try_pass(|graph| pipeline.run(graph)));
        outcome.map_err(|failure| under(failure, "the passes of `mpc`"))?;
        pipeline.run(&mut program.graph).unwrap();
    }
    program.check(|it| simulate(it, &options)).map_err(|it| under(it, format!("{options:?}")))
}

fn settings(rng: &mut ChaCha8Rng) -> (generate::Options, Options) {
    let (mut shape, mut options) = (generate::Options::mpc(), Options::default());
    // Wide divisions make big circuits, and have tests of their own.
    shape.max_width = *[8, 8, 16, 16, 33, 64].choose(rng).unwrap();
    options.protocol = *[Protocol::Generic, Protocol::Rep3].choose(rng).unwrap();
    options.trust = *[Trust::Protocol, Trust::Inputs, Trust::Nothing].choose(rng).unwrap();
    (shape.floats, shape.sorts) = (rng.random_ratio(1, 6), rng.random_ratio(1, 6));
    options.check_allocation = false;
    match rng.random_range(0..12) {
        0 => shape.aliasing = true,
        1 => shape.reveal = true,
        2 => options.unroll_budget = 0,
        3 => {
            (shape.reveal, shape.max_width, options.check_allocation) = (true, 12, true);
            (options.max_registers, options.max_parallel) = (Some(64), Some(40));
        }
        4 | 5 => {}
        kind => {
            (shape.kernels, shape.size, shape.reveal) = (100, 6, kind == 6);
            options.vector_threshold = 0;
            options.max_lanes = *[2, 3, 4, 7, 1 << 22, 1 << 22].choose(rng).unwrap();
        }
    }
    (shape, options)
}

/// A shuffle needs all of its rows in registers. The number that the error then names must do.
fn compile<'p>(program: &'p Program, options: &Options) -> Result<mpc::Program<'p>, mpc::Error> {
    mpc::compile(&program.graph, options).or_else(|error| {
        let named = error.message().strip_suffix(" is the least that works");
        let least = named.and_then(|text| text.rsplit(' ').next()?.parse().ok());
        let mut roomier = options.clone();
        roomier.max_registers = least.filter(|_| program.graph.find_symbol("qsort").is_some());
        if roomier.max_registers.is_some() {
            mpc::compile(&program.graph, &roomier)
        } else {
            Err(error)
        }
    })
}

fn simulate(program: &Program, options: &Options) -> Result<(), String> {
    let expected = program.output().map_err(|error| format!("the interpreter stops: {error}"))?;
    let tape = compile(program, options).map_err(|error| error.to_string())?;
    let mut printed = Vec::new();
    let run = tape.simulate(program.inputs.clone(), &mut printed);
    run.map_err(|error| format!("the tape stops: {error}"))?;
    let [found, expected] =
        [String::from_utf8(printed).unwrap(), expected].map(|text| text.replace('\n', " "));
    match found == expected {
        true => Ok(()),
        false => Err(format!("the tape is wrong: it prints {found}and the interpreter {expected}")),
    }
}
