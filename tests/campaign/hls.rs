//! Circuits do in Icarus what their programs do in the interpreter.

use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rivus::generate::{self, Failure, Program};
use rivus::hls::{self, Bench, Device, Interface, Interfaces, Options, Simulator};
use rivus::ir::Graph;

use crate::{replay, run, under};

const HINTS: [&str; 4] =
    ["unroll.full", "unroll.count", "pipeline.initiationinterval", "pipeline.disable"];

#[test]
fn sample() {
    run("hls", 30, trial);
}

#[test]
#[ignore = "takes minutes, with `--profile campaign`"]
fn campaign() {
    run("hls", 1_000, trial);
}

#[test]
fn earlier_finds() {
    let (mut options, mut bench) = (Options::default(), Bench::default());
    (options.memory_latency, options.max_dsps, options.max_luts) = (2, Some(8), Some(10_000));
    bench.simulator = Some(Simulator::Icarus);
    replay("hls", |it| simulate(&it.graph, (true, Interface::Bram), &options, &bench));
}

fn trial(seed: u64, rng: &mut ChaCha8Rng) -> Result<(), Failure> {
    let mut shape = generate::Options::loops();
    (shape.size, shape.max_width, shape.kernels) =
        *[(6, 64, 100), (20, 70, 0)].choose(rng).unwrap();
    shape.floats = rng.random_ratio(1, 4);
    let (mut options, mut bench) = (Options::default(), Bench::default());
    options.clock_period = *[8.0, 20.0, 100.0].choose(rng).unwrap();
    options.memory_latency = *[1, 1, 2, 3, 5, 10].choose(rng).unwrap();
    bench.simulator = Some(Simulator::Icarus);
    bench.memory_latency = Some(rng.random_range(1..12));
    bench.stalls = rng.random::<bool>().then(|| rng.random());
    let is_optimized = rng.random_ratio(4, 5);
    options.device = Device::names().choose(rng).and_then(Device::named).unwrap();
    let interface = *[Interface::Handshake, Interface::Bram, Interface::Bram, Interface::Axi]
        .choose(rng)
        .unwrap();
    options.max_dsps = *[None, None, Some(0), Some(8), Some(64)].choose(rng).unwrap();
    options.max_luts =
        options.max_dsps.and(*[None, Some(10_000), Some(50_000)].choose(rng).unwrap());
    let hints = rng.random_ratio(1, 3).then_some(seed);
    let outcome = generate::program(seed, &shape)
        .check(|it| simulate(&with_hints(it, hints), (is_optimized, interface), &options, &bench));
    let Options { device, clock_period, memory_latency, max_dsps, max_luts, .. } = &options;
    let built =
        format!("{} at {clock_period} ns, {interface} of {memory_latency} cycles", device.name());
    let built = format!("{built}, {max_dsps:?} DSPs, {max_luts:?} LUTs, hints: {hints:?}");
    outcome.map_err(|it| under(it, format!("{built}, {bench:?}, optimized: {is_optimized}")))
}

/// The graph of `program`, in which some loops get one of clang's pragmas if there is a `seed`.
fn with_hints(Program { graph, .. }: &Program, seed: Option<u64>) -> Graph {
    let (mut hinted, mut rng) = (graph.clone(), ChaCha8Rng::seed_from_u64(seed.unwrap_or(0)));
    for theta in graph.nodes_within(graph.root()).filter(|&it| seed.is_some() && graph.is_theta(it))
    {
        if let Some(name) = HINTS.get(rng.random_range(0..2 * HINTS.len())) {
            let hint = format!("!{{!\"llvm.loop.{name}\", i32 {}}}", rng.random_range(1..=4));
            hinted.set_note(theta, "loop", &hint).unwrap();
        }
    }
    hinted
}

/// The top function is `kernel` if there is one, since its arrays are outside the circuit.
fn simulate(
    graph: &Graph,
    (is_optimized, interface): (bool, Interface),
    options: &Options,
    bench: &Bench,
) -> Result<(), String> {
    let top = if graph.find_symbol("kernel").is_some() { "kernel" } else { "main" };
    let compile = || {
        let mut kernel = hls::isolate_with(graph, top, &Interfaces::new(interface))?;
        if is_optimized {
            hls::pipeline().run(&mut kernel)?;
        }
        hls::compile(kernel, top, options)
    };
    let circuit = match compile() {
        Err(error) if error.message().starts_with("no design fits") => return Ok(()),
        outcome => outcome.map_err(|error| error.to_string())?,
    };
    match circuit.cosimulate(graph, bench, &mut std::io::sink()) {
        Err(error) if error.message().contains("the circuit") => {
            Err(format!("it is wrong: {error}"))
        }
        outcome => outcome.map(drop).map_err(|error| error.to_string()),
    }
}
