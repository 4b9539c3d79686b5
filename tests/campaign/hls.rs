//! Circuits do in Icarus what their programs do in the interpreter.

use rand::RngExt;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand_chacha::ChaCha8Rng;
use rivus::generate::{self, Failure, Program};
use rivus::hls::{self, Bench, Device, Interface, Interfaces, Options, Simulator};

use crate::{run, under};

#[test]
fn sample() {
    run("hls", 30, trial);
}

#[test]
#[ignore = "takes minutes, with `--profile campaign`"]
fn campaign() {
    run("hls", 1_000, trial);
}

fn trial(seed: u64, rng: &mut ChaCha8Rng) -> Result<(), Failure> {
    let mut shape = generate::Options::loops();
    (shape.size, shape.max_width, shape.kernels) =
        *[(6, 64, 100), (20, 70, 0)].choose(rng).unwrap();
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
    let outcome = generate::program(seed, &shape)
        .check(|it| simulate(it, (is_optimized, interface), &options, &bench));
    let Options { device, clock_period, memory_latency, .. } = &options;
    let built =
        format!("{} at {clock_period} ns, {interface} of {memory_latency} cycles", device.name());
    outcome.map_err(|it| under(it, format!("{built}, {bench:?}, optimized: {is_optimized}")))
}

/// The top function is `kernel` if there is one, since its arrays are outside the circuit.
fn simulate(
    Program { graph, .. }: &Program,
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
    let circuit = compile().map_err(|error| error.to_string())?;
    match circuit.cosimulate(graph, bench, &mut std::io::sink()) {
        Err(error) if error.message().contains("the circuit") => {
            Err(format!("it is wrong: {error}"))
        }
        outcome => outcome.map(drop).map_err(|error| error.to_string()),
    }
}
