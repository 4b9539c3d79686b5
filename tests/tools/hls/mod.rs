//! Circuits in Icarus, Verilator and Yosys. `RIVUS_SEEDS=0..500` picks the random programs.

mod command;
mod devices;
mod interfaces;
mod kernel;
mod nests;
mod network;
mod overlap;
mod parallel;
mod ports;
mod pragmas;
mod reals;
mod sprinkle;
mod tasks;
mod words;

use std::fmt::Write;
use std::fs;
use std::ops::Range;
use std::path::Path;
use std::process::Command;

use rivus::hls::{self, Bench, Circuit, Device, Interface, Interfaces, Options, Simulator};
use rivus::ir::Graph;
use rivus::llvm;

use crate::files::{fixtures, project, snapshot};

fn read(path: &Path) -> Graph {
    llvm::read("clang's output", &llvm::Clang::default().compile(path).unwrap()).unwrap().graph
}

/// How a circuit is built and simulated.
#[derive(Clone, Copy, Debug)]
struct Trial {
    optimized: bool,
    device: &'static str,
    interface: Interface,
    port_bits: Option<u32>,
    /// The most DSP blocks and LUTs.
    budget: Option<[u64; 2]>,
    period: f64,
    built_for: u32,
    latency: u32,
    stalls: Option<u32>,
    simulator: Simulator,
}

impl Trial {
    const PLAIN: Trial = Trial {
        optimized: true,
        device: "ice40",
        interface: Interface::Handshake,
        port_bits: None,
        budget: None,
        period: 20.0,
        built_for: 10,
        latency: 10,
        stalls: None,
        simulator: Simulator::Icarus,
    };

    const XILINX: Trial = Trial {
        device: "xilinx7",
        interface: Interface::Bram,
        period: 10.0,
        built_for: 1,
        latency: 1,
        ..Trial::PLAIN
    };

    /// The choices have periods with no common factor, so seeds in a row try every combination.
    fn random(seed: u64) -> Trial {
        let targets = [
            ("ice40", Interface::Handshake),
            ("xilinx7", Interface::Bram),
            ("ecp5", Interface::Axi),
        ];
        let (device, interface) = targets[seed as usize % 13 / 5];
        let budgets =
            [None, Some([12, 20_000]), Some([40, 50_000]), Some([100, 8_000]), Some([1, 4_000])];
        Trial {
            device,
            interface,
            port_bits: (seed % 17 % 4 == 1).then(|| [256, 8, 64, 1024][seed as usize % 17 / 4]),
            budget: budgets[seed as usize % 19 % budgets.len()],
            optimized: seed % 5 != 4,
            period: [20.0, 8.0, 100.0][seed as usize % 3],
            built_for: [1, 10, 3, 1, 10, 2, 5][seed as usize % 7],
            latency: 1 + seed as u32 % 11,
            stalls: seed.is_multiple_of(2).then_some(seed as u32),
            ..Trial::PLAIN
        }
    }

    fn compile(self, program: &Graph, top: &str) -> Result<Circuit, hls::Error> {
        self.follow(program, top, &[]).map(|it| it.0)
    }

    /// Also gives the warnings for the pragmas that are left out.
    fn follow(
        self,
        program: &Graph,
        top: &str,
        pragmas: &[llvm::Pragma],
    ) -> Result<(Circuit, Vec<hls::Error>), hls::Error> {
        let mut interfaces = Interfaces::new(self.interface);
        let warnings = interfaces.follow(program, top, pragmas)?;
        let mut kernel = hls::isolate_with(program, top, &interfaces)?;
        if self.optimized {
            hls::pipeline().run(&mut kernel)?;
        }
        let mut options = Options::default();
        (options.clock_period, options.memory_latency) = (self.period, self.built_for);
        options.port_bits = self.port_bits;
        (options.max_dsps, options.max_luts) = self.budget.map(|[dsps, luts]| (dsps, luts)).unzip();
        options.device = Device::named(self.device).unwrap();
        Ok((hls::compile(kernel, top, &options)?, warnings))
    }

    /// The cycles, and what is printed.
    fn simulate(self, circuit: &Circuit, program: &Graph) -> Result<(u64, String), hls::Error> {
        let (mut bench, mut out) = (Bench::default(), Vec::new());
        (bench.simulator, bench.memory_latency, bench.stalls) =
            (Some(self.simulator), Some(self.latency), self.stalls);
        let simulation = circuit.cosimulate(program, &bench, &mut out)?;
        Ok((simulation.cycles, String::from_utf8(out).unwrap()))
    }

    fn run(self, program: &Graph, top: &str) -> Result<(u64, String), hls::Error> {
        self.simulate(&self.compile(program, top)?, program)
    }
}

/// Verilator's lint and Yosys's checks find nothing: no latch, loop or undriven wire.
fn assert_clean(circuit: &Circuit) {
    let (folder, top) = (tempfile::tempdir().unwrap(), circuit.name());
    fs::write(folder.path().join("circuit.v"), circuit.verilog()).unwrap();
    let script = format!(
        "read_verilog circuit.v; hierarchy -check -top {top}; proc; flatten; \
         check -assert; select -assert-none t:$dlatch"
    );
    for (program, arguments) in
        [("verilator", ["--lint-only", "circuit.v"]), ("yosys", ["-qp", &script])]
    {
        let output = Command::new(program).args(arguments).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

/// The snapshot holds the cycles, so that a change in them is seen and judged.
#[test]
fn kernels_meet_their_targets() {
    let mut reports = String::new();
    let targets = fs::read_to_string(project("fixtures/hls/kernels/targets.csv")).unwrap();
    for (name, target) in targets.lines().skip(1).map(|line| line.split_once(',').unwrap()) {
        let path = project(format!("fixtures/hls/kernels/{name}.c"));
        let (program, expected) =
            (read(&path), fs::read_to_string(path.with_extension("expected")).unwrap());
        let circuit = Trial::PLAIN.compile(&program, "kernel").unwrap();
        assert_clean(&circuit);
        let (cycles, printed) = Trial::PLAIN.simulate(&circuit, &program).unwrap();
        assert_eq!(printed, expected, "{name}");
        assert!(target.is_empty() || cycles <= target.parse().unwrap(), "{name}: {cycles}");
        writeln!(reports, "{name}: {cycles} cycles").unwrap();

        let stalling = Trial { built_for: 1, latency: 1, stalls: Some(1), ..Trial::PLAIN };
        assert_eq!(stalling.run(&program, "kernel").unwrap().1, expected, "{name}");
    }
    snapshot("hls", "cycles", &reports);
}

#[test]
fn both_simulators_count_the_same_cycles() {
    let program = read(&project("fixtures/hls/kernels/histogram.c"));
    let run = |simulator| {
        Trial { simulator, stalls: Some(2), ..Trial::PLAIN }.run(&program, "kernel").unwrap()
    };
    assert_eq!(run(Simulator::Icarus), run(Simulator::Verilator));
}

#[test]
fn integer_c_is_covered() {
    for (path, _) in fixtures("hls/programs") {
        let program = read(&project(&path));
        let rough =
            Trial { optimized: false, period: 8.0, built_for: 2, stalls: Some(3), ..Trial::PLAIN };
        for trial in [Trial::PLAIN, rough] {
            let fail = |error: hls::Error| panic!("{}, {trial:?}: {error}", path.display());
            let circuit = trial.compile(&program, "kernel").map_err(fail).unwrap();
            trial.simulate(&circuit, &program).map_err(fail).unwrap();
            if trial.optimized {
                assert_clean(&circuit);
            }
        }
    }
}

fn seeds(sample: Range<u64>) -> Range<u64> {
    std::env::var("RIVUS_SEEDS").map_or(sample, |range| {
        let (start, end) = range.split_once("..").unwrap();
        start.parse().unwrap()..end.parse().unwrap()
    })
}

/// Tries every seed, and then names those that fail. Two in three have pragmas.
fn each_seed(name: &str, sample: Range<u64>, source: fn(u64, bool) -> String) {
    let fails = |&seed: &u64| {
        let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{seed}.c"));
        // Three seeds in a row have each clock.
        let (trial, source) = (Trial::random(seed), source(seed, seed / 3 % 3 != 0));
        fs::write(&path, &source).unwrap();
        let (program, pragmas) = (read(&path), llvm::Clang::default().pragmas(&path).unwrap());
        let circuit = trial.follow(&program, "kernel", &pragmas).or_else(|error| {
            // The budget that an error names must work.
            let flags = error.message().strip_prefix("no design fits").ok_or(error.clone())?;
            let least = flags.split([' ', '`']).filter_map(|it| it.parse().ok());
            let budget = Some(Vec::from_iter(least).try_into().unwrap());
            Trial { budget, ..trial }.follow(&program, "kernel", &pragmas)
        });
        let error = circuit.and_then(|it| trial.simulate(&it.0, &program)).err();
        match error.filter(|it| !it.message().starts_with("the promise of this pragma is false")) {
            Some(error) => println!("{}, {trial:?}: {error}", path.display()),
            None => fs::remove_file(&path).unwrap(),
        }
        path.exists()
    };
    assert_eq!(seeds(sample).filter(fails).collect::<Vec<_>>(), [0; 0]);
}

#[test]
fn random_kernels_do_what_the_c_does() {
    each_seed("kernel", 0..15, kernel::program);
}

#[test]
fn random_nests_do_what_the_c_does() {
    each_seed("nests", 0..6, nests::program);
}

/// For this seed, three designs each beat the next.
#[test]
fn the_search_ends_when_a_plan_comes_again() {
    each_seed("circle", 36..37, nests::program);
}
