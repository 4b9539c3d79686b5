//! Generated programs through `opt`, `mpc` and `hls`, against the interpreter.
//!
//! Each test takes a sample of seeds, and its ignored twin takes all of the campaign's.
//! `RIVUS_SEEDS=500..600` picks others. A program that fails is shrunk and saved.

mod hls;
mod mpc;
mod opt;

use std::ops::Range;
use std::path::Path;
use std::time::Instant;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rivus::generate::{Failure, Program};

/// What fails more often than this is one fault, most likely.
const MOST_FAILURES: usize = 5;

/// Tries each seed. `trial` also gets random numbers of the seed's, to choose its settings by.
fn run(name: &str, count: u64, trial: fn(u64, &mut ChaCha8Rng) -> Result<(), Failure>) {
    let (seeds, start) = (chosen_seeds().unwrap_or(0..count), Instant::now());
    let mut failed = Vec::new();
    for (seed, done) in seeds.zip(1..) {
        if let Err(failure) = trial(seed, &mut ChaCha8Rng::seed_from_u64(!seed)) {
            let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{seed}.rvsdg"));
            std::fs::write(&path, format!("{:?}", failure.program.as_ref().unwrap())).unwrap();
            println!("{name}, seed {seed}: {failure}\nsaved as {}\n", path.display());
            failed.push(seed);
        }
        if done % count.div_ceil(20) == 0 {
            println!("{name}: {done} programs, {} wrong, {:.0?}", failed.len(), start.elapsed());
        }
        if failed.len() == MOST_FAILURES {
            break;
        }
    }
    assert_eq!(failed, [0; 0], "these seeds fail");
}

/// Tries the programs that the campaign has found, which are in `fixtures/campaign/NAME`.
fn replay(name: &str, check: impl Fn(&Program) -> Result<(), String>) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/campaign").join(name);
    for entry in std::fs::read_dir(folder).unwrap() {
        let path = entry.unwrap().path().display().to_string();
        println!("checking {path}");
        let program = Program::parse(&path, &std::fs::read_to_string(&path).unwrap()).unwrap();
        check(&program).unwrap_or_else(|reason| panic!("{path}: {reason}"));
    }
}

fn chosen_seeds() -> Option<Range<u64>> {
    let text = std::env::var("RIVUS_SEEDS").ok()?;
    let (start, end) = text.split_once("..").expect("RIVUS_SEEDS is a range, such as 0..100");
    Some(start.parse().unwrap()..end.parse().unwrap())
}

/// `failure`, with the settings that it was found under.
fn under(mut failure: Failure, settings: impl std::fmt::Display) -> Failure {
    failure.reason = format!("with {settings}: {}", failure.reason);
    failure
}
