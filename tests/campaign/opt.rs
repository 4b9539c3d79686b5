//! The passes: as `-O2` and `-O3`, in any order, and alone. And the writer and reader of LLVM IR.

use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_chacha::ChaCha8Rng;
use rivus::generate::{self, Failure, Options, Program};
use rivus::ir::Graph;
use rivus::llvm;
use rivus::passes::{CostModel, Pass, Pipeline};

use crate::{run, under};

/// These expect loops as the other passes leave them.
const ON_LOOPS: &str = "fuse, interchange, unroll-and-jam, distribute, carry, strip-mine, \
    unroll-partial, surface, strength";

#[test]
fn sample_of_levels() {
    run("levels", 50, levels);
}

#[test]
fn sample_of_passes() {
    run("passes", 50, passes);
}

#[test]
fn sample_of_loops() {
    run("loops", 100, loops);
}

#[test]
#[ignore = "takes minutes, with `--profile campaign`"]
fn campaign() {
    run("levels", 20_000, levels);
    run("passes", 1_000, passes);
    run("loops", 3_000, loops);
}

fn levels(seed: u64, rng: &mut ChaCha8Rng) -> Result<(), Failure> {
    let mut shape = if rng.random() { Options::loops() } else { small(rng.random_ratio(1, 8)) };
    shape.floats = rng.random_ratio(1, 4);
    let program = generate::program(seed, &shape);
    let optimized = in_turn(&program, &named("O2"), model(rng))?;
    in_turn(&program, &named("O3"), CostModel::Instructions)?;
    match rng.random_range(0..8) {
        0 => through_llvm(&program),
        1 => through_llvm(&optimized),
        _ => Ok(()),
    }
}

/// Each pass alone, where no other hides what it does, and then all in a random order.
fn passes(seed: u64, rng: &mut ChaCha8Rng) -> Result<(), Failure> {
    let (program, model, mut all) =
        (generate::program(seed, &small(false)), model(rng), Pass::all().to_vec());
    all.chunks(1).try_for_each(|pass| in_turn(&program, pass, model).map(drop))?;
    all.shuffle(rng);
    in_turn(&program, &all, model).map(drop)
}

fn loops(seed: u64, rng: &mut ChaCha8Rng) -> Result<(), Failure> {
    let (mut shape, model) = (Options::loops(), model(rng));
    (shape.size, shape.floats) = (4, rng.random_ratio(1, 4));
    let tidying = named(if rng.random_ratio(1, 4) { "O2" } else { "invariant, dne" });
    let tidy = in_turn(&generate::program(seed, &shape), &tidying, model)?;
    named(ON_LOOPS).chunks(1).try_for_each(|pass| in_turn(&tidy, pass, model).map(drop))
}

fn small(sorts: bool) -> Options {
    let mut options = Options::default();
    (options.size, options.kernels, options.sorts) = (24, 5, sorts);
    options
}

fn model(rng: &mut ChaCha8Rng) -> CostModel {
    use CostModel::{Hardware, Instructions, Mpc};
    *[Instructions, Instructions, Hardware, Mpc].choose(rng).unwrap()
}

fn named(names: &str) -> Vec<Pass> {
    names.parse::<Pipeline>().unwrap().passes().to_vec()
}

/// The program after `passes`. If they go wrong, it is shrunk for the first pass that does.
fn in_turn(program: &Program, passes: &[Pass], model: CostModel) -> Result<Program, Failure> {
    let pipeline = |passes: &[Pass]| {
        passes.iter().cloned().fold(Pipeline::default(), Pipeline::then).cost_model(model)
    };
    let mut after = program.clone();
    let all = |graph: &mut Graph| pipeline(passes).run(graph).map(|_| after.graph = graph.clone());
    if let Ok(Ok(_)) = catch_unwind(AssertUnwindSafe(|| program.try_pass(all))) {
        return Ok(after);
    }
    let mut before = program.clone();
    for pass in passes {
        let one = pipeline(std::slice::from_ref(pass));
        let outcome = before.check(|it| it.try_pass(|graph| one.run(graph)));
        outcome.map_err(|failure| under(failure, format!("--cost {model} -p {}", pass.name())))?;
        one.run(&mut before.graph).unwrap();
    }
    // They go wrong only together.
    let outcome = program.check(|it| it.try_pass(|graph| pipeline(passes).run(graph)));
    let names: Vec<&str> = passes.iter().map(Pass::name).collect();
    Err(under(
        outcome.expect_err("the passes repeat"),
        format!("--cost {model} -p {}", names.join(",")),
    ))
}

fn through_llvm(program: &Program) -> Result<(), Failure> {
    let trip = |graph: &mut Graph| {
        *graph = llvm::read("written.ll", &llvm::write(graph)?)?.graph;
        Ok::<(), Box<dyn Error>>(())
    };
    program
        .check(|it| it.try_pass(trip).map(drop))
        .map_err(|it| under(it, "a trip through LLVM IR"))
}
