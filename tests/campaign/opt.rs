//! The passes: as `-O2` and `-O3`, in any order, and alone. And the writer and reader of LLVM IR.

use std::error::Error;
use std::panic::{AssertUnwindSafe, catch_unwind};

use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_chacha::ChaCha8Rng;
use rivus::generate::{self, Failure, Options, Program};
use rivus::ir::Graph;
use rivus::llvm;
use rivus::passes::{CostModel, Level, Pass, Pipeline};

use crate::{run, under};

/// These expect loops as the other passes leave them.
const ON_LOOPS: &str = "fuse, interchange, unroll-and-jam, distribute, carry, strip-mine, \
    unroll-partial, surface, strength";

#[test]
fn sample() {
    run("opt", 80, trial);
}

#[test]
#[ignore = "takes minutes, with `--profile campaign`"]
fn campaign() {
    run("opt", 20_000, trial);
}

fn trial(seed: u64, rng: &mut ChaCha8Rng) -> Result<(), Failure> {
    let mut options = if rng.random() { Options::loops() } else { Options::default() };
    options.kernels = if options.kernels < 100 { 20 } else { 100 };
    let program = generate::program(seed, &options);
    let model =
        *[CostModel::Instructions, CostModel::Hardware, CostModel::Mpc].choose(rng).unwrap();
    let pipeline = |passes: &[Pass]| {
        passes.iter().cloned().fold(Pipeline::default(), Pipeline::then).cost_model(model)
    };
    let check = |program: &Program, passes: &[Pass]| {
        in_turn(program, passes, pipeline).map_err(|it| under(it, format!("--cost {model}")))
    };
    let named = |names: &str| names.parse::<Pipeline>().unwrap().passes().to_vec();

    check(&program, Pipeline::new(Level::O3).passes())?;
    let optimized = check(&program, Pipeline::new(Level::O2).passes())?;
    through_llvm(if rng.random() { &program } else { &optimized })?;
    let mut all = Pass::all().to_vec();
    all.shuffle(rng);
    check(&program, &all)?;
    if options.kernels == 100 {
        let tidy = check(&program, &named("invariant, dne"))?;
        let tidy = if rng.random() { &tidy } else { &optimized };
        named(ON_LOOPS).into_iter().try_for_each(|pass| check(tidy, &[pass]).map(drop))?;
    }
    Ok(())
}

/// The program after `passes`. If they go wrong, it is shrunk for the first pass that does.
pub fn in_turn(
    program: &Program,
    passes: &[Pass],
    pipeline: impl Fn(&[Pass]) -> Pipeline,
) -> Result<Program, Failure> {
    let mut after = program.clone();
    let all = |graph: &mut Graph| pipeline(passes).run(graph).map(|_| after.graph = graph.clone());
    if let Ok(Ok(_)) = catch_unwind(AssertUnwindSafe(|| program.try_pass(all))) {
        return Ok(after);
    }
    let mut before = program.clone();
    for pass in passes {
        let one = pipeline(std::slice::from_ref(pass));
        let outcome = before.check(|it| it.try_pass(|graph| one.run(graph)));
        outcome.map_err(|failure| under(failure, format!("-p {}", pass.name())))?;
        one.run(&mut before.graph).unwrap();
    }
    // They go wrong only together.
    let outcome = program.check(|it| it.try_pass(|graph| pipeline(passes).run(graph)));
    let names: Vec<&str> = passes.iter().map(Pass::name).collect();
    Err(under(outcome.expect_err("the passes repeat"), format!("-p {}", names.join(","))))
}

fn through_llvm(program: &Program) -> Result<bool, Failure> {
    let trip = |graph: &mut Graph| {
        *graph = llvm::read("written.ll", &llvm::write(graph)?)?.graph;
        Ok::<(), Box<dyn Error>>(())
    };
    program.check(|it| it.try_pass(trip)).map_err(|it| under(it, "a trip through LLVM IR"))
}
